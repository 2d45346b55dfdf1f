"""Runs the Compose upgrade script outside a container, from Debian's Postgres to the one on PATH."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from servers import find_free_port, find_program

from peerscope import demo
from peerscope.settings import Settings
from peerscope.store import Store

SCRIPT = Path(__file__).parents[3] / "docker/upgrade-postgres"
USER = "nobody" if os.geteuid() == 0 else None  # Postgres does not run as root.
PASSWORD = "secret"


def run_command(*command, check=True, **options):
    return subprocess.run(command, user=USER, cwd="/", check=check, capture_output=True, text=True, **options)


def read_major_version(bin_directory):
    return int(run_command(bin_directory / "pg_ctl", "--version").stdout.split()[2].split(".")[0])


@pytest.fixture
def environment():
    """The upgrade-postgres service's variables, with a volume as the Postgres 15 image initializes it."""
    new_programs = find_program("initdb").resolve().parent
    old_programs = min(Path("/usr/lib/postgresql").glob("*/bin"), default=new_programs)
    if not read_major_version(old_programs) < 18 <= read_major_version(new_programs):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Needs Postgres 18 and an older version")
    with tempfile.TemporaryDirectory() as directory:
        volume = Path(directory)
        if USER:
            shutil.chown(volume, USER)
        options = ["--username=peerscope", "--auth-local=trust", "--auth-host=scram-sha-256", "--no-sync"]
        run_command(old_programs / "initdb", "--pgdata", volume, "--locale=C.UTF-8", *options)
        statements = f"ALTER ROLE peerscope PASSWORD '{PASSWORD}'\nCREATE DATABASE peerscope\n"
        run_command(old_programs / "postgres", "--single", "-D", volume, "postgres", input=statements)
        yield {
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "PGUSER": "peerscope",
            "PGBINOLD": old_programs,
            "PGBINNEW": new_programs,
            "PGDATAOLD": volume,
            "PGDATA": volume / "18/docker",
        }


@contextmanager
def run_server(bin_directory, data_directory, stop_mode="fast"):
    port = find_free_port()
    pg_ctl = (bin_directory / "pg_ctl", "--pgdata", data_directory)
    run_command(*pg_ctl, "start", "--log", os.devnull, "--options", f"-h 127.0.0.1 -p {port} -k ''")
    try:
        yield f"postgresql://peerscope:{PASSWORD}@127.0.0.1:{port}/peerscope"
    finally:
        run_command(*pg_ctl, "stop", "--mode", stop_mode)


def run_upgrade(environment, *arguments):
    return run_command(
        "bash", "-c", SCRIPT.read_text(), SCRIPT.name, *arguments, env=environment, check=False
    )


def read_all_rows(url):
    with psycopg.connect(url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        return {name: sorted(connection.execute(f'SELECT t::text FROM "{name}" t')) for (name,) in tables}


@pytest.mark.parametrize("stop_mode", ["fast", "immediate"])
def test_upgrade_keeps_every_row_and_the_password(environment, tmp_path, stop_mode):
    with run_server(environment["PGBINOLD"], environment["PGDATAOLD"], stop_mode) as url:
        with Store.open(Settings(home=tmp_path, database_url=url)) as store:
            store.import_source(demo.generate_dataset(50), "market")
        expected_rows = read_all_rows(url)
        assert len(expected_rows["companies"]) == 50
        assert "is running" in run_upgrade(environment).stderr
        assert not environment["PGDATA"].exists()

    result = run_upgrade(environment, *(["--recover"] if stop_mode == "immediate" else []))
    assert result.returncode == 0, result.stdout + result.stderr
    assert run_upgrade(environment).stdout == "Nothing to upgrade.\n"

    with run_server(environment["PGBINNEW"], environment["PGDATA"]) as url:
        assert read_all_rows(url) == expected_rows
        with Store.open(Settings(home=tmp_path, database_url=url)) as store:
            assert store.delete_companies([demo.LISTED])
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(url.replace(PASSWORD, "wrong"))
    with run_server(environment["PGBINOLD"], environment["PGDATAOLD"]) as url:
        assert read_all_rows(url) == expected_rows
