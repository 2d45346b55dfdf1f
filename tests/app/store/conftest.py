import pytest

from peerscope.settings import Settings
from peerscope.store import Store


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(home=tmp_path / "home", database_url=database_url)


@pytest.fixture
def store(settings):
    with Store.open(settings) as store:
        yield store
