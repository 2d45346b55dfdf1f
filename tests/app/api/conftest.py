import shutil
from contextlib import ExitStack

import pytest
from hosting import host_app, open_api_client, publish_snapshot
from servers import wait_until

from peerscope.settings import Settings
from peerscope.worker.server import create_worker_app

WORKER_TOKEN = "test-token"


@pytest.fixture(scope="session")
def base_settings(tmp_path_factory, market, snapshot):
    """Settings for a published home directory that no test modifies. All replicas share one worker."""
    settings = Settings(home=tmp_path_factory.mktemp("home"), worker_token=WORKER_TOKEN, log_level="error")
    publish_snapshot(settings, market, snapshot)
    with host_app(create_worker_app(settings, WORKER_TOKEN), settings) as url:
        yield settings.model_copy(update={"worker_url": url, "poll_seconds": 0.05, "worker_timeout": 120})


@pytest.fixture
def settings(base_settings, tmp_path):
    """Settings with a private copy of the store. The snapshots directory is shared with the worker."""
    home = tmp_path / "home"
    shutil.copytree(base_settings.home, home, ignore=shutil.ignore_patterns("snapshots", "*-shm"))
    (home / "snapshots").symlink_to(base_settings.snapshots_directory)
    return base_settings.model_copy(update={"home": home})


@pytest.fixture(scope="session")
def api(base_settings):
    """A client of a shared replica, for read-only tests."""
    with open_api_client(base_settings) as client:
        wait_until(lambda: client.context.worker.state == "up", "the worker")
        yield client


@pytest.fixture
def start_replica(settings):
    """A function that starts a replica on the test's private store, with setting overrides."""
    with ExitStack() as stack:
        yield lambda **overrides: stack.enter_context(open_api_client(settings.model_copy(update=overrides)))
