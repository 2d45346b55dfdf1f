"""Serving across the restore of a backup, after which the store uses revision numbers again."""

import secrets
import shutil

from hosting import assert_json, copy_snapshot
from servers import wait_until

from peerscope.demo import LISTED, STARTUP
from peerscope.store.backup import back_up_store, restore_store
from peerscope_model.data.dataset import Company


def test_running_replica_drops_the_writes_that_a_restore_discarded(start_replica, settings, tmp_path):
    api = start_replica(poll_seconds=3600)
    store, state_manager = api.context.store, api.context.state_manager
    back_up_store(settings, tmp_path / "backup")
    assert_json(api.delete(f"/companies/{STARTUP}"))
    restore_store(settings, tmp_path / "backup", force=True)
    assert store.delete_companies([LISTED]) == state_manager.state.revision
    assert_json(api.post("/snapshots/rollback", json={"id": state_manager.snapshot_id}))  # Forces a poll.
    assert [api.get(f"/companies/{name}").status_code for name in (STARTUP, LISTED)] == [200, 404]


def test_diverged_snapshot_is_never_served(start_replica, settings, snapshot, tmp_path, request):
    running_api = start_replica()
    store = running_api.context.store
    back_up_store(settings, tmp_path / "backup")
    revision = store.put_companies([Company({"id": "lost", "name": "Lost"})])
    directory = copy_snapshot(snapshot.directory, settings, secrets.token_hex(4), revision)
    request.addfinalizer(lambda: shutil.rmtree(directory))
    store.publish_snapshot(directory.name)

    def wait_for_snapshot(api, snapshot_id):
        wait_until(lambda: api.get("/readyz").json().get("snapshot") == snapshot_id, "the swap")

    wait_for_snapshot(running_api, directory.name)
    restore_store(settings, tmp_path / "backup", force=True)
    assert store.put_companies([Company({"id": "kept", "name": "Kept"})]) == revision
    wait_for_snapshot(running_api, snapshot.id)
    assert running_api.post("/snapshots/rollback", json={"id": directory.name}).status_code == 422

    store.publish_snapshot(directory.name)  # As an earlier version, which compares only the numbers, would.
    wait_until(lambda: running_api.get("/readyz").json()["status"] == "degraded", "the fault")
    for api in (running_api, start_replica()):
        assert assert_json(api.get("/companies/kept"))["snapshot"] == snapshot.id
