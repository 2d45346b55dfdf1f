import pytest

from peerscope import demo
from peerscope_model.text.passages import ENGLISH_TEXT_MODEL

pytest_plugins = ["servers"]


@pytest.fixture(scope="session")
def text_model():
    return ENGLISH_TEXT_MODEL


@pytest.fixture(scope="session")
def text_cache(pytestconfig):
    """Persists between runs. It is keyed by content, so it cannot be stale."""
    return pytestconfig.cache.mkdir("text")


@pytest.fixture(scope="session")
def market():
    return demo.generate_dataset(300)


@pytest.fixture(scope="session")
def build(text_model, text_cache, tmp_path_factory):
    from peerscope_model.build import BuildOptions, build_snapshot

    def build(dataset, **options):
        options = BuildOptions(text_model, text_cache, "cpu", **options)
        return build_snapshot(dataset, tmp_path_factory.mktemp("snapshots"), options, revision=0)

    return build


@pytest.fixture(scope="session")
def open_engine():
    from peerscope_model.engine import Engine
    from peerscope_model.inference import Inference

    return lambda snapshot: Engine.from_snapshot(snapshot, Inference(snapshot, "cpu").run_task)


@pytest.fixture(scope="session")
def snapshot(build, market):
    return build(market)


@pytest.fixture(scope="session")
def engine(open_engine, snapshot):
    return open_engine(snapshot)
