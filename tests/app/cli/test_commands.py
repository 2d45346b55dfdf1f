"""The administrative commands, error reporting and progress output."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from deployment import Deployment, install_snapshot_copy
from servers import find_free_port

from peerscope import demo
from peerscope.cli import console, main
from peerscope.settings import ENVIRONMENT_PREFIX, Settings
from peerscope.store import Store


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """A function that runs a command in-process, with no service, and returns `status`, `out` and `err`."""
    monkeypatch.setenv("PEERSCOPE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)

    def run_main(*arguments):
        monkeypatch.setattr(sys, "argv", ["peerscope", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=exit_info.value.code, out=out, err=err)

    return run_main


def test_help_imports_no_heavy_package():
    code = (
        "import sys, peerscope.cli; peerscope.cli.app(['--help'], standalone_mode=False); "
        "print(*{name.partition('.')[0] for name in sys.modules}, file=sys.stderr)"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    imported_packages = set(process.stderr.split())
    assert "typer" in imported_packages
    assert not imported_packages & {"torch", "polars", "numpy", "sqlalchemy", "fastapi", "faiss", "pydantic"}


def test_import_supports_dry_run_mapping_and_force(run_command):
    Path("crm.csv").write_text("id,name,blurb\na,A,Tin toys\nb,B,Tin cans\n")
    assert "2 added" in run_command("import", "crm.csv", "--dry-run").out
    assert "2 added" in run_command("import", "crm.csv", "--map", "blurb=industry").out
    Path("later.csv").write_text("id,name,industry\na,A,Tin toys\n")
    rejected = run_command("import", "later.csv", "--source", "crm.csv")
    assert rejected.status == 1
    assert "--force" in rejected.err
    assert "0 changed, 1 removed" in run_command("import", "later.csv", "--source", "crm.csv", "--force").out
    assert run_command("export", "out").out == "Wrote 1 companies to out.\n"


@pytest.mark.parametrize(
    ("arguments", "environment", "expected_message"),
    [
        (["import", "[/red]\x1b[2J.csv"], {}, "[/red]?[2J.csv is not a file"),
        (["build"], {}, "peerscope import"),
        (["serve", "missing.csv"], {"REQUIRE_KEYS": "true"}, "peerscope keys create"),
        (["snapshots", "rollback"], {}, "no earlier snapshot"),
        (["keys", "create", "--scope", "root"], {}, "read, write, admin"),
        (["migrate"], {"DEVICE": "tpu"}, "PEERSCOPE_DEVICE"),
        (["migrate"], {"DATABASE_URL": "mysql://user:hunter2@127.0.0.1/db"}, "PEERSCOPE_DATABASE_URL"),
        (
            ["migrate"],
            {"DATABASE_URL": "postgresql://user:hunter2@127.0.0.1:{port}/db"},
            "database is running",
        ),
    ],
)
def test_error_prints_a_remedy_and_no_password(
    run_command, monkeypatch, arguments, environment, expected_message
):
    for name, value in environment.items():
        monkeypatch.setenv(ENVIRONMENT_PREFIX + name, value.format(port=find_free_port()))
    result = run_command(*arguments)
    assert result.status == 1
    assert expected_message in result.err
    assert "hunter2" not in result.err


def test_key_secret_is_printed_once_as_the_only_output(run_command):
    secret = run_command("keys", "create", "[bold]site", "--scope", "read,write").out.strip()
    with Store.open(Settings()) as store:
        assert store.keys.find_key(secret).scopes == ("read", "write")
    listing = run_command("keys", "list").out
    assert "[bold]site" in listing
    assert secret not in listing
    assert run_command("keys", "revoke", secret).status == 0
    assert "site" not in run_command("keys", "list").out


def test_progress_log_includes_the_remaining_time(monkeypatch, capsys):
    timestamps = iter([0, 1, 30])
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: next(timestamps)))
    with console.show_progress() as progress:
        for completed in (0, 1, 25):
            progress("Training", completed, 100)
    assert capsys.readouterr().err == "Training...\nTraining: 25 of 100, 0:01:30 remaining\n"


def test_progress_bars_are_shown_in_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with console.show_progress() as progress:
        progress("[red]Reading", 0, 1)
        progress("Training", 25, 100)
    stderr = capsys.readouterr().err
    assert all(text in stderr for text in ("[red]Reading", "Training", "100%"))


def test_serve_builds_once_and_the_home_directory_is_relocatable(tmp_path):
    demo.write_dataset(tmp_path / "data", size=30)

    def serve_and_query(deployment):
        process = deployment.start_command("serve", tmp_path / "data/companies.csv", "--port", 0)
        client = deployment.create_client(process.wait_for_address())
        response = client.get("/similar", params={"company": demo.STARTUP})
        return response.raise_for_status().json(), process.log_path.read_text()

    with Deployment(tmp_path / "data") as original:
        expected_body, log = serve_and_query(original)
        assert "Published snapshot" in log
    shutil.move(original.settings.home, tmp_path / "home")
    with Deployment(tmp_path) as relocated:
        body, log = serve_and_query(relocated)
        assert "unchanged since its last import" in log
        assert body == expected_body


def test_demo_does_not_use_the_configured_store(tmp_path, snapshot):
    demo_settings = Settings(home=tmp_path / "home/demo")
    with Store.open(demo_settings) as store:  # Simulates a previous run, which saves a one-minute build.
        revision = store.import_source(demo.generate_dataset(), "demo").revision
        store.publish_snapshot(
            install_snapshot_copy(demo_settings, snapshot, revision, text_model=demo_settings.text_model)
        )
    with Deployment(tmp_path, database_url=f"sqlite:///{tmp_path}/user.db", require_keys=True) as deployment:
        process = deployment.start_command("demo", "--port", 0)
        client = deployment.create_client(process.wait_for_address())
        assert client.post("/similar", json={"companies": [demo.STARTUP]}).is_success
        log = process.log_path.read_text()
        assert "fictional" in log
        assert "Published" not in log
    assert not [*tmp_path.glob("*.db"), *tmp_path.glob("home/*.db")]


def test_serve_starts_even_if_the_format_upgrade_fails(tmp_path, snapshot):
    with Deployment(tmp_path) as deployment:
        with Store.open(deployment.settings) as store:  # The build fails because the store is empty.
            store.publish_snapshot(install_snapshot_copy(deployment.settings, snapshot, 0, format=1))
        process = deployment.start_command("serve", "--port", 0)
        client = deployment.create_client(process.wait_for_address())
        assert client.get("/similar", params={"company": demo.STARTUP}).status_code == 503
        assert "The rebuild failed" in process.log_path.read_text()
