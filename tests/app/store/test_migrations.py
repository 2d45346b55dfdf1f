"""Creating, upgrading and restoring a store. The samples were written by the release of each format."""

import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sample_files import SAMPLES_DIRECTORY, restore_store_sample
from small_tables import dump_store, make_companies, make_competitor_relation, make_tables

from peerscope.pipeline.importing import import_paths
from peerscope.settings import Settings
from peerscope.store import Store, tables
from peerscope.store.migrate import STORE_FORMAT, build_alembic_config
from peerscope_model.errors import InvalidInputError, UnavailableError

RELEASED_FORMATS = sorted(
    path.stem.removeprefix("store-") for path in SAMPLES_DIRECTORY.glob("store-????.sql")
)


def test_migrations_create_the_declared_tables(store):
    with store.database.begin_read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        assert ScriptDirectory.from_config(build_alembic_config(connection)).get_heads() == [STORE_FORMAT]


def test_open_rejects_a_newer_format(store, settings):
    with store.database.begin_write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InvalidInputError, match=r"format 9999.*Upgrade"):
        Store.open(settings)


def test_concurrent_replicas_migrate_an_empty_database(settings):
    def read_revision(_):
        with Store.open(settings) as store:
            return store.read_state().revision

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(read_revision, range(4))) == [0] * 4


def test_open_rejects_a_file_that_is_not_a_database(tmp_path):
    (tmp_path / "store.db").write_text("not a database " * 100)
    with pytest.raises(UnavailableError, match="not a database"):
        Store.open(Settings(home=tmp_path))


def test_native_backup_restores_data_keys_and_edits(store, settings, tmp_path, request):
    vendor_tables = make_tables(make_companies(20), [make_competitor_relation("c000", "c001")])
    store.import_source(vendor_tables, "vendor")
    store.delete_companies(["c002"])
    store.publish_snapshot("first")
    key, secret = store.keys.create_key("frontend")

    restored_settings = Settings(home=tmp_path)
    if settings.database_url:
        server, dump_path = request.getfixturevalue("postgres_server"), tmp_path / "store.dump"
        restored_settings.database_url = server.create_database()
        for program, *arguments in (
            ("pg_dump", "--format=custom", f"--file={dump_path}", settings.database_url),
            ("pg_restore", "--no-owner", f"--dbname={restored_settings.database_url}", dump_path),
        ):
            subprocess.run([server.bin_directory / program, *arguments], check=True)
    else:
        with closing(sqlite3.connect(settings.home / "store.db")) as connection:
            connection.execute("VACUUM INTO ?", [str(tmp_path / "store.db")])

    with Store.open(restored_settings) as restored:
        assert (dump_store(restored), restored.read_state()) == (dump_store(store), store.read_state())
        assert restored.keys.find_key(secret) == key
        restored.import_source(vendor_tables, "vendor")
        restored.publish_snapshot("second")
        assert "c002" not in restored.read_company_ids()
        assert restored.list_published_snapshots() == ["first", "second"]


@pytest.fixture(params=RELEASED_FORMATS)
def released_store(request, settings):
    """The store that `populate_store` in samples/make.py wrote, in each format and on both databases."""
    restore_store_sample(settings, request.param)
    with Store.open(settings) as store:
        yield store


def test_released_store_has_the_declared_tables(released_store):
    with released_store.database.begin_read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_released_store_keeps_imported_data(released_store):
    dataset, state = released_store.read_dataset()
    assert (dataset.companies["id"].to_list(), state.revision) == (["alder", "birch", "douglas"], 9)
    assert dataset.vectors.tolist() == [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
    assert dataset.parties.rows() == [("ada", "Ada", "person", '{"school":"Umeå"}')]
    fields = released_store.read_company("alder").fields
    assert (fields["keywords"], fields["equity_value"]) == (["timber", "sawmills"], 2e6)
    assert fields["attributes"] == {
        "defect_ratio": 1e-7,
        "log_count": 1e16,
        "mill_manager": "Åsa Öberg",
        "moisture": 12.5,
    }


def test_released_store_keeps_edits_and_deletions(released_store):
    dataset, _ = released_store.read_export()
    assert dataset.relations.rows() == [
        ("alder", "birch", "competitor", None, None),
        ("birch", "alder", "supplier", 0.5, None),
        ("douglas", "birch", "investment", 0.25, "2019-06"),
    ]
    assert dataset.affiliations.select("company", "role").rows() == [("alder", "CEO"), ("birch", "Founder")]
    birch = released_store.read_company("birch")
    assert birch.fields == {"id": "birch", "name": "Birch", "attributes": {"owner": "Ada"}}
    assert len(birch.relations) == 3
    changes = released_store.read_changes(2, limit=10)
    assert [company.id for company in changes.changed_companies] == ["alder", "birch", "douglas"]
    assert changes.deleted_ids == {"cedar"}


def test_released_store_keeps_history(released_store):
    (entry,) = released_store.read_history("alder")
    assert (entry["equity_value"], entry["currency"], entry["as_of"]) == (1e6, "EUR", "2020")


def test_released_store_keeps_keys(released_store):
    key = released_store.keys.find_key("psk_active")
    assert (key.name, key.scopes, key.workspace, key.rate) == ("active", ("read", "write"), "deals", 6000)
    assert released_store.keys.find_key("psk_revoked") is None
    assert len(released_store.keys.list_keys(include_revoked=True)) == 2


def test_released_store_keeps_lists(released_store):
    (shared_list,) = released_store.lists.read_lists("deals")
    assert (shared_list.seeds, shared_list.verdicts) == (["alder"], {"birch": "approved"})
    (private_list,) = released_store.lists.read_lists("own")
    assert (private_list.filter, private_list.verdicts) == ({"country": ["SE"]}, {"douglas": "rejected"})
    relations = released_store.read_dataset()[0].relations
    assert relations.filter(type="similar").select("source", "target").rows() == [("alder", "birch")]


def test_reimport_into_released_store_changes_nothing(released_store, settings):
    """Attributes are compared as JSON text, so this also fixes their serialization."""
    original_data, original_history = dump_store(released_store), released_store.read_export()[1].rows()
    report = "\n".join(import_paths(settings, released_store, [SAMPLES_DIRECTORY / "vendor"]))
    for table, count in (("companies", 2), ("relations", 2), ("affiliations", 1), ("parties", 1)):
        assert f"{table}: 0 added, 0 changed, 0 removed, {count} unchanged" in report
    assert "companies: 2 left as they were edited or deleted over HTTP" in report
    assert dump_store(released_store) == original_data
    assert released_store.read_export()[1].rows() == original_history
    assert released_store.read_state().revision == 9


def test_released_store_accepts_writes(released_store):
    assert released_store.put_relations([make_competitor_relation("douglas", "birch", date="2024")]) == 10
    assert released_store.delete_companies(["alder"]) == 11
    assert [link["type"] for link in released_store.read_company("birch").relations] == [
        "competitor",
        "investment",
    ]
    released_store.publish_snapshot("first")
    assert released_store.list_published_snapshots() == ["first"]
