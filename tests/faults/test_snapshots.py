"""Snapshot switches, corruption and a full disk, under load."""

import resource

from deployment import corrupt_snapshot, install_snapshot_copy, run_background_load
from servers import wait_until

from peerscope import demo
from peerscope.pipeline import publishing
from peerscope_model.data.dataset import Company


def get_served_snapshot(client):
    return client.get("/readyz").json()["snapshot"]


def create_snapshot_query(client, company_ids):
    """Return a load function that sends a query and returns the id of the snapshot that answered it."""

    def query_snapshot(index):
        return client.get("/similar", params={"company": company_ids[index % len(company_ids)]}).json()[
            "snapshot"
        ]

    return query_snapshot


def test_snapshot_switch_fails_no_request_and_mixes_no_response(create_deployment, snapshot, company_ids):
    deployment = create_deployment()
    settings, store = deployment.settings, deployment.open_store()
    old_id = store.read_state().snapshot_id
    # The new snapshot has this write's revision but not its data, so the name reveals which one answered.
    fields = store.read_company(demo.COMPETITOR).fields
    revision = store.put_companies([Company(fields | {"name": "Renamed"})])
    new_id = install_snapshot_copy(settings, snapshot, revision)
    _, client = deployment.start_server()
    page_query = {"companies": [demo.STARTUP], "k": 3}
    page_query["cursor"] = client.post("/similar", json=page_query).json()["next_cursor"]
    second_page = client.post("/similar", json=page_query).json()["results"]

    def rank_competitor(index):
        body = {
            "company": demo.STARTUP,
            "candidates": [demo.COMPETITOR, company_ids[index % len(company_ids)]],
        }
        response = client.post("/rank", json=body).raise_for_status().json()
        name = next(result["name"] for result in response["results"] if result["id"] == demo.COMPETITOR)
        return response["snapshot"], name

    with run_background_load(rank_competitor) as load:
        for snapshot_id in (new_id, old_id, new_id):
            publishing.publish_snapshot(settings, store, snapshot_id)
            wait_until(lambda expected=snapshot_id: get_served_snapshot(client) == expected, "the switch")
            load.wait_for_requests(10)
        assert publishing.prune_snapshots(settings, store, keep=1) == [old_id]
    assert set(load.results) == {(old_id, "Renamed"), (new_id, fields["name"])}

    response = client.post("/similar", json=page_query)
    if response.is_success:
        assert response.json()["results"] == second_page
    else:
        assert response.is_client_error
        assert response.json()["field"] == "cursor"


def test_corrupt_snapshot_is_rejected_and_the_previous_one_serves(create_deployment, snapshot, company_ids):
    deployment = create_deployment()
    store = deployment.open_store()
    valid_id = store.read_state().snapshot_id
    corrupt_id = install_snapshot_copy(deployment.settings, snapshot, store.read_state().revision)
    corrupt_snapshot(deployment.settings, corrupt_id)
    process, client = deployment.start_server()

    with run_background_load(create_snapshot_query(client, company_ids)) as load:
        assert "is damaged" in deployment.run_command("snapshots", "publish", corrupt_id, check=False).stderr
        store.publish_snapshot(corrupt_id)  # Simulates corruption after publication.
        wait_until(lambda: "damaged" in str(client.get("/readyz").json()["warnings"]), "the warning")
    assert set(load.results) == {valid_id}
    assert f"Snapshot {corrupt_id} is damaged" in process.log_path.read_text()
    assert get_served_snapshot(deployment.start_server()[1]) == valid_id
    assert valid_id in deployment.run_command("snapshots", "rollback").stdout


def test_full_disk_is_reported_and_changes_nothing(create_deployment, company_ids, tmp_path):
    """A file size limit makes writes fail: filling a real file system would need privileges."""
    deployment = create_deployment()
    store = deployment.open_store()
    original_state = store.read_state()
    _, client = deployment.start_server()
    csv_path = tmp_path / "more.csv"
    csv_path.write_text(
        "name,description\n" + "".join(f"Firm {index},{'word ' * 100}\n" for index in range(1000))
    )

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    with run_background_load(create_snapshot_query(client, company_ids), threads=1) as load:
        for command in (["import", csv_path], ["build"]):
            result = deployment.run_command(*command, check=False, preexec_fn=limit_file_size)
            assert result.returncode == 1
            assert "free disk space" in result.stderr, result.stderr
    assert set(load.results) == {original_state.snapshot_id}
    assert (store.read_state(), store.read_company_ids()) == (original_state, set(company_ids))
    snapshot_ids = [path.name for path in deployment.settings.snapshots_directory.glob("*/")]
    assert snapshot_ids == [original_state.snapshot_id]
