"""A workspace's private data, as its owner sees it. test_workspace_isolation.py covers everyone else."""

import gc
import io
import secrets
import shutil
import threading
import weakref
import zipfile
from contextlib import ExitStack

import httpx
import polars as pl
import pytest
from hosting import (
    assert_json,
    assert_problem,
    copy_snapshot,
    get_result_ids,
    open_api_client,
    publish_snapshot,
)
from servers import find_free_port, wait_until

from peerscope.demo import BANK, COMPETITOR, DESCRIPTION, LISTED, PEER, STARTUP, UNRELATED
from peerscope.serving import workspaces
from peerscope.store import Store

SECRET = "Zanthor"
TEASER = {"name": f"{SECRET} Depots", "description": DESCRIPTION, "country": "DE", "stage": f"{SECRET} stage"}
SIMILAR_URL = f"/similar?company={STARTUP}&k=30&explain=true"
PIPELINE_CSV = "id,name,description\n" + "".join(
    f"p{i},{SECRET} {i},Sells tin toys {i}.\n" for i in range(12)
)


@pytest.fixture
def connect():
    """A function that returns a client of `api` with a new key of a workspace."""
    with ExitStack() as stack:

        def connect(api, workspace="fund", scope="read"):
            _, secret = api.context.store.keys.create_key(f"{workspace} key", [scope], 10**6, workspace)
            headers = {"authorization": f"Bearer {secret}"}
            client = httpx.Client(base_url=api.base_url, headers=headers, timeout=120, trust_env=False)
            return stack.enter_context(client)

        yield connect


@pytest.fixture
def replica(start_replica):
    return start_replica(run_jobs=False)


@pytest.fixture
def fund(replica, connect):
    return connect(replica)


@pytest.fixture
def next_snapshot_id(settings, snapshot):
    with Store.open(settings) as store:
        directory = copy_snapshot(
            snapshot.directory, settings, secrets.token_hex(4), store.read_state().revision
        )
    yield directory.name
    shutil.rmtree(directory)


def upload_file(client, content, filename="pipeline.csv", **options):
    return client.post("/workspace/import", params={"filename": filename, **options}, content=content)


def list_private_ids(client):
    return get_result_ids(assert_json(client.get("/workspace/companies")))


def test_private_data_gives_the_answers_of_the_same_shared_writes_and_is_marked(replica, fund):
    peer = assert_json(fund.get(f"/companies/{LISTED}")) | {"id": "twin", "name": "Twin", "website": None}
    peer |= {
        name: peer[name] * 1.1 for name in ("revenue", "ebitda", "net_income", "equity_value", "total_assets")
    }
    rows = [{"id": "teaser", **TEASER}, peer | {"description": peer["description"] + " Also expenses."}]
    writes = {"companies": rows, "relations": [{"source": BANK, "target": UNRELATED, "type": "competitor"}]}
    urls = [
        f"/similar?company={STARTUP}&k=30",
        "/similar?company=teaser&k=400",
        f"/competitors?company={BANK}",
    ]
    urls += [f"/valuation?company={PEER}&basis=market", "/facets", f"/companies?q={SECRET[:4]}"]
    for table, values in writes.items():
        assert assert_json(fund.post(f"/workspace/{table}", json={table: values}))["count"] == len(values)
    similar, _, competitors, valuation, facets, search = private = [
        assert_json(fund.get(url)) for url in urls
    ]

    assert [result["id"] for result in similar["results"] if result.get("private")] == ["teaser"]
    assert next(result for result in competitors["results"] if result["id"] == UNRELATED)["known"]
    assert "stage" in [facet["column"] for facet in facets["facets"]]
    assert search["results"][0]["private"]
    edges = assert_json(fund.get(f"/companies/{BANK}/graph?limit=1000"))["edges"]
    assert [edge["target"] for edge in edges if edge.get("private")] == [f"company:{UNRELATED}"]

    for table, values in writes.items():
        assert_json(replica.post(f"/{table}", json={table: values}))
    for url, answer in zip(urls, private, strict=True):
        expected = assert_json(replica.get(url))
        assert [(row["id"], row.get("score")) for row in answer.get("results", ())] == [
            (row["id"], row.get("score")) for row in expected.get("results", ())
        ]
        assert all(answer.get(name) == expected.get(name) for name in ("equity_value", "facets"))
    assert [row["id"] for row in valuation["comparables"] if row.get("private")] == ["twin"]


def test_private_fields_override_shared_ones_until_they_are_deleted(replica, fund):
    url, private_url = f"/companies/{LISTED}?links=true", f"/workspace/companies/{LISTED}"
    shared, valuation = fund.get(url), fund.get(f"/valuation?company={LISTED}")
    row = {
        "revenue": 3 * shared.json()["revenue"],
        "ebitda": None,
        "relations": [{"target": BANK, "type": "client"}],
    }
    etag = fund.put(private_url, json=row).raise_for_status().headers["etag"]

    merged = assert_json(fund.get(url))
    assert (merged["revenue"], merged["ebitda"]) == (row["revenue"], shared.json()["ebitda"])
    assert (merged["private"], merged["private_fields"]) == (True, ["revenue"])
    assert [link["target"] for link in merged["relations"] if link.get("private")] == [BANK]
    assert assert_json(fund.get(private_url))["ebitda"] is None
    estimate = assert_json(fund.get(f"/valuation?company={LISTED}"))["equity_value"]["estimate"]
    assert estimate > valuation.json()["equity_value"]["estimate"]
    assert_problem(
        replica.put(f"/companies/{LISTED}", json=fund.get(f"/companies/{LISTED}").json()),
        422,
        "private_fields",
    )

    assert_problem(fund.delete(private_url, headers={"if-match": '"stale"'}), 412, "If-Match")
    assert_json(fund.delete(private_url, headers={"if-match": etag}))
    assert fund.get(url).content == shared.content
    assert fund.get(f"/valuation?company={LISTED}").content == valuation.content
    assert_problem(fund.delete(private_url), 404, "id")


def test_private_row_follows_shared_refreshes_and_outlives_its_shared_company(replica, fund):
    assert_json(fund.put(f"/workspace/companies/{PEER}", json={"revenue": 5e6}), 201)
    assert_json(replica.put(f"/companies/{PEER}", json={"name": "Renamed", "revenue": 1e6}))
    company = assert_json(fund.get(f"/companies/{PEER}"))
    assert (company["name"], company["revenue"]) == ("Renamed", 5e6)
    assert_json(replica.delete(f"/companies/{PEER}"))
    company = assert_json(fund.get(f"/companies/{PEER}?links=true"))
    assert (company["name"], company["revenue"], company["relations"]) == (None, 5e6, [])
    assert_problem(replica.get(f"/companies/{PEER}"), 404, "id")
    archive = fund.get("/workspace/export").content
    assert fund.delete("/workspace").status_code == 204
    assert_json(upload_file(fund, archive, "workspace.zip"))


def test_invalid_writes_name_the_field_and_store_nothing(replica, fund, connect):
    assert_json(connect(replica, "other").put("/workspace/companies/theirs", json=TEASER), 201)
    link = {"source": STARTUP, "target": "theirs", "type": "competitor"}
    assert_problem(fund.post("/workspace/relations", json={"relations": [link]}), 404, "relations")
    assert_problem(fund.put("/workspace/companies/unnamed", json={"revenue": 1e6}), 422, "name")
    shared_link = {"source": STARTUP, "target": COMPETITOR}
    assert_problem(
        fund.post("/workspace/relations/delete", json={"relations": [shared_link]}), 404, "relations[0]"
    )
    assert not any(assert_json(fund.get("/workspace"))["usage"].values())
    assert assert_json(fund.get("/workspace/audit"))["results"] == []


def test_shared_list_rejects_a_private_company(replica, connect):
    fund = connect(replica, scope="write")
    assert_json(fund.put("/workspace/companies/teaser", json=TEASER), 201)
    body = {"name": "Pipeline", "seeds": [STARTUP], "verdicts": {"teaser": "approved"}}
    assert assert_json(fund.post("/lists", json=body), 201)["names"]["teaser"] == TEASER["name"]
    assert_problem(fund.post("/lists", json=body | {"shared": True}), 422, "verdicts")
    dataset, _ = replica.context.store.read_dataset()
    assert "teaser" not in dataset.companies["id"]


def test_upload_replaces_its_source_and_spares_edits_made_over_http(fund):
    assert "12 added" in assert_json(upload_file(fund, PIPELINE_CSV, dry_run=True))["report"][-1]
    assert list_private_ids(fund) == []
    assert_json(upload_file(fund, PIPELINE_CSV))
    assert "p0" in get_result_ids(assert_json(fund.get("/similar?company=p1")))
    assert_json(fund.put("/workspace/companies/p0", json={"name": "Edited"}))
    assert_json(fund.delete("/workspace/companies/p1"))

    lines = PIPELINE_CSV.splitlines()
    assert_problem(upload_file(fund, "\n".join(lines[:6])), 422, "force")
    report = assert_json(upload_file(fund, "\n".join(lines[:-1])))["report"]
    assert "1 removed, 9 unchanged" in report[-2] and "2 left as they were" in report[-1]
    assert assert_json(fund.get("/companies/p0"))["name"] == "Edited"
    assert set(list_private_ids(fund)) == {f"p{index}" for index in range(11)} - {"p1"}

    shared_currency = assert_json(fund.get(f"/companies/{BANK}"))["currency"]
    assert_json(upload_file(fund, f"id,currency,revenue\n{LISTED},,7000000\n{BANK},JPY,\n", "data-room.csv"))
    assert assert_json(fund.get(f"/companies/{BANK}"))["currency"] == shared_currency
    company = assert_json(fund.get(f"/companies/{LISTED}"))
    assert (company["name"], company["revenue"], company["private_fields"]) == ("Paylark", 7e6, ["revenue"])
    assert "/tmp" not in assert_problem(upload_file(fund, "id,revenue\n", "empty.csv"), 422)["detail"]


def test_export_imports_back_whole(replica, fund, connect):
    affiliation = {"party": "Ada Quill", "kind": "person", "role": "founder"}
    teaser = TEASER | {"keywords": ["a", "b"], "note": "=1+1", "affiliations": [affiliation]}
    teaser["relations"] = [{"target": STARTUP, "type": "competitor", "date": "2024-05", "weight": 0.5}]
    rows = [{"id": "007", **teaser}, {"id": LISTED, "revenue": 7e6}]
    assert_json(fund.post("/workspace/companies", json={"companies": rows}))
    assert_json(fund.post("/lists", json={"name": "Pipeline", "seeds": ["007"]}), 201)
    archive = fund.get("/workspace/export").raise_for_status().content
    assert b"Pipeline" in zipfile.ZipFile(io.BytesIO(archive)).read("lists.json")

    successor = connect(replica, "successor")
    assert_json(upload_file(successor, archive, "workspace.zip"))
    for url in ("/workspace/companies", "/workspace/companies/007?links=true", SIMILAR_URL):
        assert successor.get(url).content == fund.get(url).content


def test_erasure_leaves_nothing_on_disk_or_in_memory(replica, fund, settings):
    shared_answer = fund.get(SIMILAR_URL).content
    assert_json(upload_file(fund, PIPELINE_CSV, f"{SECRET}.csv"))
    assert_json(
        fund.put(f"/workspace/companies/{SECRET}", json=TEASER, headers={"idempotency-key": SECRET}), 201
    )
    assert_json(fund.post("/lists", json={"name": SECRET, "seeds": [SECRET]}), 201)
    assert SECRET in fund.get(SIMILAR_URL).text
    overlay = weakref.ref(
        replica.context.workspace_states._entries["fund"].loaded.state.engine.catalog.overlay
    )

    def list_files_with_secret():
        paths = (path for path in settings.home.rglob("*") if path.is_file())
        return [path.name for path in paths if SECRET.encode() in path.read_bytes()]

    assert list_files_with_secret()
    gc.disable()  # The server seldom collects, so reference counts alone must free the state.
    try:
        assert fund.delete("/workspace").status_code == 204
        wait_until(lambda: overlay() is None, "the state to be freed", timeout=10)
    finally:
        gc.enable()
    assert list_files_with_secret() == []
    assert not any(SECRET.encode() in body for body in replica.context.cache._entries.values())
    assert fund.get(SIMILAR_URL).content == shared_answer
    assert assert_json(fund.get("/lists"))["results"] == []
    assert assert_json(fund.get("/workspace/audit"))["results"][0]["action"] == "erase"


def test_audit_log_records_each_key_and_pages_by_number(replica, fund, connect):
    admin, other = connect(replica, scope="admin"), connect(replica, "other", "admin")
    assert_json(fund.put("/workspace/companies/teaser", json=TEASER), 201)
    assert_json(other.put("/workspace/companies/theirs", json=TEASER), 201)
    assert_json(admin.delete(f"/companies/{BANK}"))
    assert_json(upload_file(fund, PIPELINE_CSV))
    assert_json(admin.post("/jobs/import?filename=vendor.csv", content=PIPELINE_CSV), 202)
    fund.get("/workspace/export").raise_for_status()

    entries = assert_json(fund.get("/workspace/audit"))["results"]
    assert [
        (e["number"], e["action"], e["private"], e["table"] or e["source"], e["id_count"]) for e in entries
    ] == [
        (5, "export", True, None, 13),
        (4, "import", False, "vendor.csv", 0),
        (3, "import", True, "pipeline.csv", 12),
        (2, "delete", False, "companies", 1),
        (1, "write", True, "companies", 1),
    ]
    assert (entries[3]["ids"], entries[4]["ids"]) == ([BANK], ["teaser"])
    assert entries[0]["key_id"] == entries[4]["key_id"] != entries[3]["key_id"]
    assert assert_json(fund.get("/workspace/audit?k=2&before=4"))["results"] == entries[2:4]


def test_write_past_a_quota_is_refused_whole(start_replica, connect):
    fund = connect(start_replica(workspace_limit=2))
    rows = [{"id": name, "name": name} for name in "abc"]
    problem = assert_problem(fund.post("/workspace/companies", json={"companies": rows}), 422, "body")
    assert (problem["quota"], problem["limit"], list_private_ids(fund)) == ("companies", 2, [])
    links = [{"source": STARTUP, "target": target, "type": "client"} for target in (BANK, PEER)]
    assert fund.post("/workspace/relations", json={"relations": links}).json()["quota"] == "linked_companies"
    assert (
        fund.put("/workspace/companies/a", json={"name": "A", "description": "x" * 20_000}).json()["quota"]
        == "bytes"
    )
    assert_problem(upload_file(fund, "name\n" + "x" * 3_000), 413, "body")
    assert_json(fund.post("/workspace/companies", json={"companies": rows[:2]}))


def test_upload_with_too_many_cells_is_refused_in_every_format(start_replica, connect):
    fund, table = connect(start_replica(workspace_limit=20)), pl.DataFrame({"name": ["a"] * 1_001})
    writers = {
        "csv": table.write_csv,
        "jsonl": table.write_ndjson,
        "parquet": table.write_parquet,
        "xlsx": table.write_excel,
    }
    for extension, write_table in writers.items():
        write_table(buffer := io.BytesIO())
        problem = assert_problem(upload_file(fund, buffer.getvalue(), f"large.{extension}"), 422)
        assert "over 1,000 rows" in problem["detail"]


def test_replicas_agree_and_a_restart_needs_no_worker(
    base_settings, database_url, market, snapshot, tmp_path, connect
):
    settings = base_settings.model_copy(update={"home": tmp_path, "database_url": database_url})
    publish_snapshot(settings, market, snapshot)
    with open_api_client(settings) as first, open_api_client(settings) as second:
        fund, second_fund = connect(first), connect(second)
        row = TEASER | {"relations": [{"target": COMPETITOR, "type": "competitor"}]}
        assert_json(fund.put("/workspace/companies/teaser", json=row), 201)
        expected = fund.get(SIMILAR_URL).content
        assert SECRET.encode() in expected
        wait_until(lambda: second_fund.get(SIMILAR_URL).content == expected, "the second replica")

        with open_api_client(
            settings.model_copy(update={"worker_url": f"http://127.0.0.1:{find_free_port()}"})
        ) as third:
            assert connect(third).get(SIMILAR_URL).content == expected
        assert fund.delete("/workspace").status_code == 204
        wait_until(lambda: SECRET not in second_fund.get(SIMILAR_URL).text, "the erasure")


def test_write_without_a_worker_is_served_approximately_and_encoded_later(start_replica, connect):
    api = start_replica(worker_url=f"http://127.0.0.1:{find_free_port()}")
    fund = connect(api)
    assert_json(fund.put("/workspace/companies/teaser", json=TEASER), 201)
    answer = assert_json(fund.get("/similar?company=teaser"))
    assert answer["results"] and "roughly" in answer["warnings"][-1]
    start_replica()  # It finds the workspace without any request.
    wait_until(lambda: api.context.workspaces.read_versions()["fund"].encoded_snapshot, "the encoding")


def test_new_snapshot_encodes_no_text_again_and_delays_no_large_workspace(
    replica, connect, snapshot, next_snapshot_id, monkeypatch
):
    monkeypatch.setattr(workspaces, "MAX_QUICK_ROWS", 1)
    small_fund, large_fund = connect(replica, "small"), connect(replica, "large")
    for fund in (small_fund, large_fund):
        assert_json(fund.put("/workspace/companies/teaser", json=TEASER), 201)
    assert_json(upload_file(large_fund, PIPELINE_CSV))
    expected_answers = {fund: assert_json(fund.get(SIMILAR_URL)) for fund in (small_fund, large_fund)}

    def read_snapshot_id(fund):
        answer = assert_json(fund.get(SIMILAR_URL))
        assert (get_result_ids(answer), answer["warnings"]) == (get_result_ids(expected_answers[fund]), [])
        return answer["snapshot"]

    tasks, unblocked, run_task = set(), threading.Event(), replica.context.worker.run_task

    def run_blocked_task(snapshot_id, task, items, **options):
        tasks.update([task] if items else [])
        unblocked.wait(120)
        return run_task(snapshot_id, task, items, **options)

    monkeypatch.setattr(replica.context.worker, "run_task", run_blocked_task)
    replica.context.store.publish_snapshot(next_snapshot_id)
    try:
        wait_until(lambda: replica.context.state_manager.snapshot_id == next_snapshot_id, "the swap")
        assert read_snapshot_id(large_fund) == snapshot.id
    finally:
        unblocked.set()
    assert read_snapshot_id(small_fund) == next_snapshot_id
    wait_until(lambda: read_snapshot_id(large_fund) == next_snapshot_id, "the encoding")
    assert tasks == {"graph"}
