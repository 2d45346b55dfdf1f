"""The snapshots that `samples/make.py` wrote: the current format opens, and an older one is rebuilt."""

import json

import pytest
from deployment import Deployment
from sample_files import restore_snapshot_sample, restore_store_sample
from servers import find_free_port

from peerscope import demo
from peerscope.pipeline.publishing import open_live_snapshot
from peerscope.settings import Settings
from peerscope_model.data.dataset import Company
from peerscope_model.errors import BadSnapshotError
from peerscope_model.snapshot import FORMAT, MANIFEST_FILE, Snapshot
from peerscope_model.valuation.types import ValuationRequest


def test_the_sample_of_this_snapshot_format_answers(tmp_path, open_engine):
    """If this fails, the files have changed: increment `snapshot.FORMAT` and write a new sample."""
    directory = restore_snapshot_sample(Settings(home=tmp_path), FORMAT)
    engine = open_engine(Snapshot.open(directory))
    catalog = engine.catalog
    row = catalog.resolve_row(demo.LISTED)
    fields = catalog.get_fields(row)
    modified_company = Company({"id": demo.LISTED, "employees": 900})
    for subject in (engine.get_stored_subject(row), *engine.encode_subjects([modified_company])):
        (nearest,) = engine.find_similar([subject], limit=1, allowed_mask=catalog.live_mask)
        assert catalog.get_fields(nearest.row)["industry"] == fields["industry"]
        estimate = engine.value_company(subject, ValuationRequest())["equity_value"]["estimate"]
        assert 1 / 3 < estimate / fields["equity_value"] < 3

    (directory / MANIFEST_FILE).write_text(json.dumps(engine.snapshot.manifest | {"format": FORMAT + 1}))
    with pytest.raises(BadSnapshotError, match="Upgrade"):
        Snapshot.open(directory)


def test_serve_rebuilds_a_released_home_once_for_all_replicas(tmp_path):
    # The sample store has vectors, so no text model is loaded, and stored companies need no worker.
    worker_url = f"http://127.0.0.1:{find_free_port()}"
    with Deployment(tmp_path, text_model="not/recorded", worker_url=worker_url) as deployment:
        restore_store_sample(deployment.settings, "0001")
        outdated_directory = restore_snapshot_sample(deployment.settings, 1, seed=7)
        outdated_manifest = json.loads((outdated_directory / MANIFEST_FILE).read_text())
        store = deployment.open_store()
        store.publish_snapshot(outdated_manifest["id"])

        replicas = [deployment.start_command("serve", "--port", 0) for _ in range(2)]
        clients = [deployment.create_client(replica.wait_for_address()) for replica in replicas]

        manifest = open_live_snapshot(deployment.settings, store).manifest
        assert store.list_published_snapshots() == [outdated_manifest["id"], manifest["id"]]
        assert (manifest["text_model"], manifest["seed"]) == (outdated_manifest["text_model"], 7)
        assert not manifest["training"]["reused"]
        logs = [replica.log_path.read_text() for replica in replicas]
        assert all("Rebuilding" in log for log in logs)
        assert sorted("Reading the store" in log for log in logs) == [False, True]
        for client in clients:
            response = client.get("/similar", params={"company": "alder"}).raise_for_status().json()
            assert response["snapshot"] == manifest["id"]
            assert {result["id"] for result in response["results"]} == {"birch", "douglas"}

        entries = clients[0].get("/snapshots").json()["results"]
        assert {entry["id"]: entry["state"] for entry in entries} == {
            manifest["id"]: "live",
            outdated_manifest["id"]: "outdated",
        }
        assert clients[0].post("/snapshots/rollback", json={"id": outdated_manifest["id"]}).status_code == 422
