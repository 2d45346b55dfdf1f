"""Fixtures that run the API and its worker, for tests of the client, the CLI, the page and the docs."""

import csv
import io
import shlex
import sys
from types import SimpleNamespace

import pytest
from hosting import host_app, open_api_client, publish_snapshot
from servers import wait_until

from peerscope.cli import main
from peerscope.settings import Settings
from peerscope.worker.server import create_worker_app

# Values that a page, terminal or spreadsheet would interpret as markup or code if they were not escaped.
UNSAFE_COMPANY = {
    "id": "007/a?b#c",
    "name": '=1+1 <img src=x onerror="document.title=1"> [red]Volt',
    "description": "@SUM(1) <b>Fast</b> charging stations for electric vehicles at bus depots.",
    "website": "javascript:document.title=1",
    "industry": "{=1+1}",
}


@pytest.fixture(scope="session")
def service(tmp_path_factory, market, snapshot):
    """An HTTP client of the running service, with the extra attributes `url`, `settings` and `store`."""
    settings = Settings(home=tmp_path_factory.mktemp("home"), worker_token="token", log_level="error")
    publish_snapshot(settings, market, snapshot)
    with host_app(create_worker_app(settings, "token"), settings) as worker_url:
        settings = settings.model_copy(update={"worker_url": worker_url, "worker_timeout": 120})
        with open_api_client(settings) as api:
            wait_until(lambda: api.context.worker.state == "up", "the worker")
            api.url, api.settings, api.store = str(api.base_url).rstrip("/"), settings, api.context.store
            yield api


@pytest.fixture
def unsafe_company(service):
    """`UNSAFE_COMPANY`, stored for the duration of the test."""
    service.post("/companies", json={"companies": [UNSAFE_COMPANY]}).raise_for_status()
    yield UNSAFE_COMPANY
    service.post("/companies/delete", json={"ids": [UNSAFE_COMPANY["id"]]})


@pytest.fixture
def run_cli(service, monkeypatch, capsys, tmp_path):
    """A function that runs a `peerscope` command in-process against the service, in an empty directory."""
    monkeypatch.setenv("PEERSCOPE_URL", service.url)
    monkeypatch.setenv("PEERSCOPE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("PEERSCOPE_API_KEY", raising=False)
    monkeypatch.chdir(tmp_path)

    def run_command(line, status=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["peerscope", *shlex.split(line, comments=True)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capsys.readouterr()
        assert exit_info.value.code == status, f"peerscope {line}\n{err}"
        return SimpleNamespace(out=out, err=err)

    return run_command


def parse_csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))
