"""A stateful property: a workspace gets the bytes that it would if the others had written nothing private.

One service receives every request. Each workspace also has a reference service, which receives only its own
requests and everyone's shared writes. ISOLATION_SEED and ISOLATION_ROUNDS select other and longer runs.
"""

import io
import os
import re
import secrets
import shutil
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis
from hosting import assert_json, copy_snapshot, open_api_client
from random_requests import SECRET_WORDS, RequestGenerator, list_operations
from servers import wait_until

from peerscope.api import routes
from peerscope.serving import state, workspace_loader
from peerscope.store import Store, tables

# "gamma" never writes private data, and has the admin scope.
SCOPES = {"alpha": "admin", "beta": "read", "gamma": "admin"}
MAX_ATTEMPTS = 100
# Equal responses prove little unless private data took part in many.
MIN_MARKED_OPERATIONS = 5
VARYING_HEADERS = ("date", "x-request-id", "content-length")
TIMESTAMP_PATTERN = re.compile(rb"\d{4}-\d\d-\d\dT[\d:.]+")


class Services:
    """Sends each request to the service and to the references that must see it, and compares them."""

    def __init__(self, main, references, keys):
        self.main, self._references, self._keys = main, references, keys
        self.request_count = 0
        self.marked_operations = set()

    def send_request(self, operation, workspace, request):
        self.request_count += 1
        request = request | {
            "headers": request["headers"] | {"authorization": f"Bearer {self._keys[workspace]}"}
        }
        response, expected = (api.request(**request) for api in (self.main, self._references[workspace]))
        assert response.status_code < 500, (workspace, request, response.text)
        assert normalize_response(response) == normalize_response(expected), (workspace, request)
        if operation.is_shared_write:
            for other_workspace in SCOPES.keys() - {workspace}:
                assert (
                    self._references[other_workspace].request(**request).status_code == response.status_code
                )
        if b'"private":true' in response.content and not operation.path.startswith("/workspace"):
            assert workspace in SECRET_WORDS
            self.marked_operations.add(str(operation))
        return response


def normalize_response(response):
    """Return the status, headers and body, without what depends on the clock or on the process."""
    headers = {name: value for name, value in response.headers.items() if name not in VARYING_HEADERS}
    body = response.content
    if response.url.path == "/metrics":  # Its counters depend on the traffic, so it must only hold no secret.
        body = [word for word in SECRET_WORDS.values() if word.lower() in response.text.lower()]
    elif response.url.path == "/readyz":  # Only the main service uses Redis.
        body = response.json() | {"cache": None}
    elif response.url.path.startswith("/jobs"):
        body = TIMESTAMP_PATTERN.sub(b"", body)
    elif headers.get("content-type") == "application/zip":
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            body = {name: archive.read(name) for name in archive.namelist()}
    return response.status_code, headers, body


@pytest.fixture
def snapshot_ids(settings, snapshot):
    """The live snapshot and a copy of it, for rollbacks."""
    with Store.open(settings) as store:
        directory = copy_snapshot(snapshot.directory, settings, "isolation", store.read_state().revision)
    yield [snapshot.id, directory.name]
    shutil.rmtree(directory)


@pytest.fixture
def services(settings, snapshot_ids, redis_url, tmp_path, monkeypatch):
    with Store.open(settings) as store:
        keys = {name: store.keys.create_key(name, [scope], 10**6, name)[1] for name, scope in SCOPES.items()}
    for module in (state, workspace_loader):  # A slow machine must not make one service's answer approximate.
        monkeypatch.setattr(module, "WORKER_GRACE_SECONDS", 120)

    with ExitStack() as stack:

        def start_service(name, **overrides):
            home = shutil.copytree(settings.home, tmp_path / name, symlinks=True)
            overrides |= {"home": home, "run_jobs": False, "poll_seconds": 0.5}
            api = stack.enter_context(open_api_client(settings.model_copy(update=overrides)))
            wait_until(lambda: api.context.worker.state == "up", "the worker")
            return api

        # The main service has room for one workspace, so it keeps evicting and reloading them.
        main = start_service("main", redis_url=redis_url, workspace_cache_rows=1, log_level="debug")
        services = Services(main, {name: start_service(name) for name in SCOPES}, keys)
        # Generated ids and times must be equal in all services.
        monkeypatch.setattr(secrets, "token_hex", lambda size: f"{services.request_count:0{2 * size}x}")
        monkeypatch.setattr(
            tables, "format_current_time", lambda: f"2099-01-01T00:00:00.{services.request_count:06}+00:00"
        )
        yield services


def attempt_operation(services, generator, operation):
    """Send one random request, with its next page if it has one. Return the responses."""
    if operation.is_shared_write:
        workspaces = [generator.random.choice(["alpha", "gamma"])]
    elif operation.is_private_write:
        workspaces = [generator.random.choice(list(SECRET_WORDS))]
    else:  # The same request from all, which would expose a cache key without the workspace.
        workspaces = generator.random.sample(list(SCOPES), len(SCOPES))
    request = generator.generate_request(operation, workspaces[0])
    responses = [services.send_request(operation, workspace, request) for workspace in workspaces]
    for workspace, response in zip(workspaces, responses, strict=True):
        if response.is_success:
            generator.record_success(operation, request, response)
        if operation.path != "/batch" and b'"next_cursor":"' in response.content:
            location = "json" if "json" in request else "params"
            page = request[location] | {"cursor": response.json()["next_cursor"]}
            assert services.send_request(operation, workspace, request | {location: page}).is_success
    return responses


def run_operation(services, generator, operations, name):
    """Send random requests until one succeeds. Failures are compared too, but reach less of the code."""
    creation = operations.get("POST " + operations[name].path.partition("/{")[0].removesuffix("/delete"))
    for attempt in range(1, MAX_ATTEMPTS):
        responses = attempt_operation(services, generator, operations[name])
        if any(response.is_success for response in responses):
            return
        if creation and attempt % 3 == 0:  # An earlier operation may have deleted all that this one needs.
            attempt_operation(services, generator, creation)
    pytest.fail(f"No request for {name} succeeded, so extend tests/random_requests.py: {responses[0].text}")


def test_no_response_depends_on_the_private_data_of_another_workspace(
    services, snapshot_ids, redis_url, capfd
):
    specification = assert_json(services.main.get("/openapi.json"))
    generator = RequestGenerator(specification, int(os.environ.get("ISOLATION_SEED", "1")), snapshot_ids)
    operations = {str(operation): operation for operation in list_operations(specification)}
    population = [
        f"POST /workspace/{name}" for name in ("import", "companies", "relations", "affiliations")
    ] * 3
    population += ["POST /companies", "POST /lists", "POST /jobs/build"]
    # Erasure comes last, so that the other operations run with private data.
    erasure = "DELETE /workspace"
    for _ in range(int(os.environ.get("ISOLATION_ROUNDS", "1"))):
        names = [
            name for name in generator.random.sample(list(operations), len(operations)) if name != erasure
        ]
        for name in [*population, *names, erasure, "GET /similar"]:
            run_operation(services, generator, operations, name)

    assert len(services.marked_operations) >= MIN_MARKED_OPERATIONS, services.marked_operations
    services.main.context.request_log.flush()
    log, cache = capfd.readouterr().err, redis.Redis.from_url(redis_url)
    cached_bodies = b"".join(cache.mget(cache.keys()))
    assert "/workspace/import" in log and b'"results"' in cached_bodies
    assert not re.search("|".join(SECRET_WORDS.values()), log, re.IGNORECASE)
    assert b'"private":true' not in cached_bodies


def test_only_probes_and_shared_writes_read_the_shared_state():
    """Any other route would ignore the caller's private data."""
    paths = Path(routes.__file__).parent.glob("*.py")
    names = {
        path.name for path in paths if re.search(r"state_manager\.(require_state|state\b)", path.read_text())
    }
    assert names <= {"health.py", "companies.py", "lists.py"}
