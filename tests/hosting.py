"""Run the API and the worker on loopback sockets in threads of the test process, and check responses."""

import json
import threading
from contextlib import contextmanager

import httpx
from deployment import read_lineage
from servers import wait_until

from peerscope.api.app import create_app
from peerscope.api.server import ApiHttpProtocol
from peerscope.server import Server, format_listener_url, open_listener
from peerscope.store import Store


@contextmanager
def host_app(app, settings, port=0):
    """Serve `app` on a thread, and yield its URL."""
    with open_listener("127.0.0.1", port) as listener:
        server = Server(app, settings, http=ApiHttpProtocol)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        wait_until(lambda: server.started or not thread.is_alive(), "the server")
        assert server.started
        try:
            yield format_listener_url(listener)
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def open_api_client(settings, **options):
    """Start a replica and yield a client of it. `client.context` is the replica's `AppContext`."""
    app = create_app(settings, **options)
    with host_app(app, settings) as url, httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
        client.context = app.state.context
        yield client


def copy_snapshot(source_directory, settings, snapshot_id, revision):
    """Copy a snapshot under another id, as if it were built at `revision`, and return its directory."""
    settings.snapshots_directory.mkdir(parents=True, exist_ok=True)
    directory = source_directory.copy(settings.snapshots_directory / snapshot_id)
    manifest_path = directory / "manifest.json"
    manifest = json.loads(manifest_path.read_text()) | {"id": snapshot_id} | read_lineage(settings, revision)
    manifest_path.write_text(json.dumps(manifest))
    return directory


def publish_snapshot(settings, dataset, snapshot):
    """Populate `settings.home` as an import and a build of `dataset` would."""
    with Store.open(settings) as store:
        revision = store.import_source(dataset, "demo").revision
        copy_snapshot(snapshot.directory, settings, snapshot.id, revision)
        store.publish_snapshot(snapshot.id)


def assert_json(response, status=200):
    """Check the status, and return the parsed body."""
    assert response.status_code == status, response.text
    return response.json()


def assert_problem(response, status, field=None):
    """Check that the response is a complete problem document about `field`, and return it."""
    problem = assert_json(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert (problem["status"], problem["field"]) == (status, field)
    assert problem["type"] and problem["title"] and problem["remedy"]
    assert problem["remedy"] in problem["detail"]
    return problem


def get_result_ids(body):
    return [result["id"] for result in body["results"]]
