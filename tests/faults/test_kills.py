"""SIGKILL at seeded steps leaves either the old state or the new. KILL_POINTS=100 runs the full set."""

import os
import random
import signal

import kill_points
import pytest
import sqlalchemy as sa
from deployment import Deployment, install_snapshot_copy

from peerscope import demo
from peerscope.pipeline import publishing
from peerscope.store import Store, tables
from peerscope.store.backup import back_up_store
from peerscope_model.snapshot import Snapshot

KILL_POINT_COUNT = int(os.environ.get("KILL_POINTS", "10"))
# The share of the kill points for each operation and database.
POINT_SHARES = {
    ("import_update", "sqlite"): 0.14,
    ("import_update", "postgres"): 0.14,
    ("put_companies", "sqlite"): 0.1,
    ("put_companies", "postgres"): 0.1,
    ("delete_companies", "sqlite"): 0.05,
    ("delete_companies", "postgres"): 0.05,
    ("restore_backup", "sqlite"): 0.05,
    ("restore_backup", "postgres"): 0.05,
    ("publish_and_prune", "sqlite"): 0.1,
    ("publish_and_prune", "postgres"): 0.1,
    ("build_snapshot", "sqlite"): 0.12,
}
# Timestamps and random values, which differ between two runs of one operation.
VOLATILE_COLUMNS = ("replaced", "imported", "created", "published", "time", "token", "snapshot_id")


def read_verified_state(settings):
    """Verify every snapshot, and return all rows without timestamps and the live snapshot's index."""
    with Store.open(settings) as store, store.database.begin_read() as connection:
        rows = {}
        for table in set(tables.metadata.sorted_tables) - {tables.state}:
            columns = [column for column in table.c if column.name not in VOLATILE_COLUMNS]
            rows[table.name] = sorted(map(repr, connection.execute(sa.select(*columns))))
        state, published_ids = store.read_state(), store.list_published_snapshots()
        for entry in publishing.list_snapshots(settings, store):
            Snapshot.open(settings.snapshots_directory / entry.id)
        assert publishing.open_live_snapshot(settings, store)
        return rows, state.revision, published_ids.index(state.snapshot_id), len(published_ids)


@pytest.mark.parametrize(("operation_name", "database"), POINT_SHARES)
def test_killed_operation_is_atomic(operation_name, database, request, tmp_path, snapshot):
    operation, dataset = getattr(kill_points, operation_name), demo.generate_dataset(24)

    def create_home(index):
        server = request.getfixturevalue("postgres_server") if database == "postgres" else None
        deployment = Deployment(tmp_path / str(index), database_url=server and server.create_database())
        settings = deployment.populate_store(dataset, snapshot).settings
        install_snapshot_copy(settings, snapshot, revision=1)
        demo.write_dataset(settings.home / "update", 20)
        if operation is kill_points.restore_backup:
            back_up_store(settings, settings.home / "backup")
            with Store.open(settings) as store:
                kill_points.put_companies(settings, store)
        if index:  # Sharing the first run's cache avoids encoding the text again.
            settings.cache_directory.symlink_to(tmp_path / "0/home/cache")
        else:
            settings.cache_directory.mkdir()
        return settings

    settings = create_home(0)
    old_state = read_verified_state(settings)
    step_count, exit_code = kill_points.run_with_kill_point(operation, settings)
    new_state = read_verified_state(settings)
    assert exit_code == 0
    assert old_state != new_state

    point_count = max(1, round(KILL_POINT_COUNT * POINT_SHARES[operation_name, database]))
    kill_steps = random.Random(f"{operation_name} {database}").sample(range(1, step_count + 1), point_count)
    for index, kill_step in enumerate(kill_steps, 1):
        settings = create_home(index)
        assert kill_points.run_with_kill_point(operation, settings, kill_step) == (kill_step, -signal.SIGKILL)
        assert read_verified_state(settings) in (old_state, new_state), f"step {kill_step} of {step_count}"
        with Store.open(settings) as store:  # No lock remains held, and pruning deletes partial snapshots.
            publishing.prune_snapshots(settings, store, keep=5)
            store.delete_companies([min(store.read_company_ids())])
        assert not list(settings.snapshots_directory.glob(".*.partial"))
