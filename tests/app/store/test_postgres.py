"""The store behind PgBouncer in transaction mode, and its timeouts when Postgres hangs."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import sqlalchemy as sa
from servers import PgBouncer, Postgres, wait_until
from small_tables import dump_store, make_companies, make_competitor_relation, make_tables

from peerscope.settings import Settings
from peerscope.store import Store
from peerscope.store.backup import back_up_store, restore_store
from peerscope.store.guards import WriteGuard
from peerscope_model.data.dataset import Company
from peerscope_model.errors import UnavailableError


@pytest.fixture
def pooled_settings(postgres_server, tmp_path):
    with PgBouncer(postgres_server) as pooler:
        yield Settings(home=tmp_path, database_url=pooler.url)


def test_replicas_migrate_import_write_and_restore_through_pgbouncer(pooled_settings, tmp_path):
    tables = make_tables(make_companies(600), [make_competitor_relation("c000", "c001")])

    def run_replica(replica_index):
        with Store.open(pooled_settings) as store:
            store.import_source(tables, "vendor")
            _, secret = store.keys.create_key(f"key-{replica_index}")
            for index in range(8):  # psycopg would prepare a statement on its sixth execution.
                company = Company({"id": f"new-{replica_index}-{index}", "name": "New"})
                store.put_companies([company])
                assert store.read_company(company.id) == company
                assert store.keys.find_key(secret)

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(run_replica, range(4)))
    back_up_store(pooled_settings, tmp_path / "backup")
    with Store.open(pooled_settings) as store:
        expected_data = dump_store(store)
        assert len(expected_data["companies"]) == 632
        store.delete_companies(["c000"])
        restore_store(pooled_settings, tmp_path / "backup", force=True)
        assert dump_store(store) == expected_data


def test_lock_timeout_applies_through_pgbouncer_and_does_not_leak(pooled_settings):
    with Store.open(pooled_settings.model_copy(update={"database_timeout": 0.05})) as store:
        with store.database.begin_revision(), pytest.raises(UnavailableError, match="busy"):
            store.put_companies([Company({"id": "new", "name": "New"})])
        for _ in range(3):
            with store.database.engine.connect() as connection:
                assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "0"


def test_only_a_bulk_transaction_may_be_silent_beyond_the_timeout(postgres_url, tmp_path):
    slow_query = sa.select(sa.func.pg_sleep(1.5))
    with Store.open(Settings(home=tmp_path, database_url=postgres_url, database_timeout=1)) as store:
        with store.database.begin_read(is_bulk=True) as connection:
            connection.execute(slow_query)
        with (
            pytest.raises(UnavailableError, match="did not respond"),
            store.database.begin_read() as connection,
        ):
            connection.execute(slow_query)


@pytest.mark.parametrize("is_pooled", [False, True], ids=["direct", "pgbouncer"])
def test_hang_times_out_once_and_aborts_the_open_write(is_pooled, tmp_path, request):
    def read_revision():
        with suppress(UnavailableError):
            return store.read_state().revision

    with Postgres() as postgres:
        url = postgres.get_url()
        if is_pooled:
            pooler = PgBouncer(postgres).__enter__()
            request.addfinalizer(pooler.__exit__)
            url = pooler.url
        with Store.open(Settings(home=tmp_path, database_url=url, database_timeout=1)) as store:
            store.import_source(make_tables(make_companies(2)), "vendor")
            with pytest.raises(UnavailableError, match="did not respond"):
                store.delete_companies(["c001"], guard=WriteGuard(steps=[lambda _: postgres.suspend()]))

            connection_attempts = []
            sa.event.listen(store.database.engine, "engine_connect", connection_attempts.append)
            assert [read_revision() for _ in range(100)] == [None] * 100
            assert not connection_attempts
            postgres.resume()
            assert wait_until(read_revision, "the store") == 1
            assert store.delete_companies(["c000"]) == 2
