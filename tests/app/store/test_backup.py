"""Backup and restore, within and across SQLite and Postgres."""

import gzip
import itertools
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa
from sample_files import restore_store_sample
from small_tables import make_companies, make_competitor_relation, make_tables
from typer.testing import CliRunner

from peerscope.cli import app
from peerscope.settings import Settings
from peerscope.store import Store, tables
from peerscope.store.backup import back_up_store, restore_store
from peerscope.store.database import Database
from peerscope.store.migrate import read_stored_format
from peerscope_model.data.dataset import Company
from peerscope_model.errors import InvalidInputError, UnavailableError

EDGE_VALUES = {
    str: ["", 'a "b",\n\\.\n\r\\N 東京', "NULL"],
    int: [1, 2**31 - 2, 7],
    float: [5e-324, -1.7976931348623157e308, 1e15 / 3],
    bytes: [b"", bytes(range(256)), b"\\x00"],
    bool: [True, False, True],
    sa.JSON: [{"a": [2**64, 0.1, None, "é\n"]}, 5, None],
}


@pytest.fixture(params=["sqlite", "postgres"])
def target_settings(request, tmp_path):
    url = (
        request.getfixturevalue("postgres_server").create_database() if request.param == "postgres" else None
    )
    return Settings(home=tmp_path / "target", database_url=url)


@pytest.fixture
def backup_path(tmp_path):
    return tmp_path / "backups" / "store.backup"


def dump_tables(settings):
    with Store.open(settings) as store, store.database.begin_read() as connection:
        return {
            name: sorted(map(repr, connection.execute(table.select())))
            for name, table in tables.metadata.tables.items()
        }


def make_edge_row(table, index):
    return {
        column.name: EDGE_VALUES[sa.JSON if isinstance(column.type, sa.JSON) else column.type.python_type][
            index
        ]
        for column in table.c
        if index < 2 or not column.nullable
    }


def test_every_value_of_every_table_survives(store, settings, target_settings, backup_path):
    with store.database.begin_write() as connection:
        for table, index in itertools.product(tables.metadata.sorted_tables, range(3)):
            connection.execute(table.insert().values(make_edge_row(table, index)))
    back_up_store(settings, backup_path)
    row_counts = restore_store(target_settings, backup_path)
    assert row_counts.keys() == tables.metadata.tables.keys()
    assert dump_tables(target_settings) == dump_tables(settings)
    assert backup_path.stat().st_mode & 0o077 == 0
    assert list(backup_path.parent.iterdir()) == [backup_path]


def test_backup_omits_later_writes_and_the_restored_store_works(
    store, settings, target_settings, backup_path
):
    vectors = np.eye(20, dtype=np.float32)
    vendor_tables = make_tables(
        make_companies(20), [make_competitor_relation("c000", "c001")], vectors=vectors
    )
    store.import_source(vendor_tables, "vendor")
    store.delete_companies(["c002"])
    store.publish_snapshot("first")
    key, secret = store.keys.create_key("frontend")
    expected_tables, write_counter = dump_tables(settings), itertools.count()

    def write_company(*_):
        links = [make_competitor_relation(None, "c000")]
        store.put_companies([Company({"id": f"new-{next(write_counter)}", "name": "New"}, links)])

    back_up_store(settings, backup_path, progress=write_company)
    assert next(write_counter) > 5
    restore_store(target_settings, backup_path)
    assert dump_tables(target_settings) == expected_tables
    with Store.open(target_settings) as restored:
        assert restored.keys.find_key(secret) == key
        assert not restored.import_source(vendor_tables, "vendor").has_changes
        restored.publish_snapshot("second")
        assert restored.list_published_snapshots() == ["first", "second"]


def test_older_format_is_backed_up_unchanged_and_upgraded_on_restore(settings, target_settings, backup_path):
    restore_store_sample(settings, "0001")
    back_up_store(settings, backup_path)
    with closing(Database(settings)) as database, database.begin_read() as connection:
        assert read_stored_format(connection) == "0001"
    restore_store(target_settings, backup_path)
    restored_tables, upgraded_tables = dump_tables(target_settings), dump_tables(settings)
    for dump in (restored_tables, upgraded_tables):  # The ids of a log entry are in no particular order.
        dump["import_log"] = len(dump["import_log"])
    assert restored_tables == upgraded_tables


def test_restore_needs_force_and_is_atomic(store, settings, backup_path):
    store.import_source(make_tables(make_companies(3)), "vendor")
    back_up_store(settings, backup_path)
    with pytest.raises(InvalidInputError, match="exists"):
        back_up_store(settings, backup_path)
    backed_up_tables = dump_tables(settings)
    store.keys.create_key("later")
    current_tables = dump_tables(settings)

    def interrupt_copy(stage, done, total):
        if stage == "Copying the store" and done == total:
            raise KeyboardInterrupt

    with pytest.raises(InvalidInputError, match="--force"):
        restore_store(settings, backup_path)
    with pytest.raises(KeyboardInterrupt):
        restore_store(settings, backup_path, force=True, progress=interrupt_copy)
    assert dump_tables(settings) == current_tables
    restore_store(settings, backup_path, force=True)
    assert dump_tables(settings) == backed_up_tables


def test_only_an_intact_backup_of_a_known_format_is_restored(tmp_path, backup_path):
    settings = Settings(home=tmp_path / "home")
    with pytest.raises(InvalidInputError, match="no store to back up"):
        back_up_store(settings, backup_path)
    with Store.open(settings) as store:
        store.import_source(make_tables(make_companies(3)), "vendor")
    back_up_store(settings, backup_path)
    content, expected_tables = backup_path.read_bytes(), dump_tables(settings)
    database_content = gzip.decompress(content)
    flipped_content = content[:500] + bytes([content[500] ^ 1]) + content[501:]
    for invalid_content in (
        b"",
        b"id,name",
        content[:-9],
        flipped_content,
        gzip.compress(b"x" * 999),
        database_content[:50_000],
    ):
        backup_path.write_bytes(invalid_content)
        with pytest.raises(InvalidInputError, match="not a complete backup"):
            restore_store(settings, backup_path, force=True)

    backup_path.write_bytes(database_content)  # What SQLite's `VACUUM INTO` writes.
    restore_store(settings, backup_path, force=True)
    with closing(sqlite3.connect(backup_path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InvalidInputError, match="format 9999"):
        restore_store(settings, backup_path, force=True)
    assert dump_tables(settings) == expected_tables

    backup_path.write_bytes(content)
    (settings.home / "store.db").write_text("not a database " * 100)
    with pytest.raises(UnavailableError, match=r"move store\.db\* out"):
        restore_store(settings, backup_path, force=True)


def test_commands_back_up_and_restore_a_home(tmp_path, backup_path):
    def run_command(home_name, *arguments):
        environment = Settings(home=tmp_path / home_name).export_environment()
        return CliRunner().invoke(app, arguments, env=environment, catch_exceptions=False).stdout

    with Store.open(Settings(home=tmp_path / "old")) as store:
        store.import_source(make_tables(make_companies(3)), "vendor")
    assert "Wrote" in run_command("old", "backup", str(backup_path))
    assert "peerscope build" in run_command("new", "restore", str(backup_path))
    assert dump_tables(Settings(home=tmp_path / "new")) == dump_tables(Settings(home=tmp_path / "old"))
