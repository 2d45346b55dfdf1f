"""`/changes` across builds, dated data, writes and saved lists."""

import json
import shutil
from random import Random
from types import SimpleNamespace

import polars as pl
import pytest
from hosting import assert_json, assert_problem

from peerscope.demo import BANK, LISTED, PEER, STARTUP
from peerscope.services.changes import report_changes
from peerscope.services.results import encode_json
from peerscope_client.schemas.gaps import ChangesAnswer, ChangesRequest
from peerscope_model.catalog import Catalog, write_catalog
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company, Dataset
from peerscope_model.errors import NotFoundError
from peerscope_model.portfolios import journal
from peerscope_model.snapshot import SnapshotWriter


@pytest.fixture
def refresh(tmp_path):
    """A function that builds the next snapshot's catalog and journal, and deletes the previous snapshot."""
    snapshots = []

    def build_next(day, companies, relations=(), history=()):
        writer = SnapshotWriter(tmp_path)
        writer.manifest["created"] = f"{day}T06:00:00+00:00"
        dataset = Dataset.from_tables(
            schema.build_table([{"name": row["id"].title(), **row} for row in companies], schema.COMPANIES),
            schema.build_table(
                [dict(zip(("source", "target", "type", "date"), row, strict=False)) for row in relations],
                schema.RELATIONS,
            ),
            history=schema.build_table(history, schema.HISTORY),
        )
        write_catalog(writer, dataset)
        journal.write_journal(writer, snapshots[-1] if snapshots else None)
        if snapshots:
            shutil.rmtree(snapshots[-1].directory)
        snapshots.append(writer)
        return writer

    return build_next


def report(snapshot, since, written=(), **options):
    engine = SimpleNamespace(snapshot=snapshot, catalog=Catalog.open(snapshot).apply_changes(written, ()))
    state = SimpleNamespace(engine=engine, snapshot_id=snapshot.id, is_degraded=False, overlay_overflow=False)
    body = encode_json(report_changes(state, ChangesRequest(since=since, **options)))
    ChangesAnswer.model_validate_json(body)
    return json.loads(body)


def list_events(body):
    return [(event["type"], event["id"]) for event in body["events"]]


def test_weekly_refresh_is_reported_after_its_snapshots_are_pruned(refresh):
    stable = {"id": "buyer", "industry": "Banks", "country": "US", "equity_value": 900.0}
    first = refresh(
        "2025-03-03",
        [
            stable,
            {"id": "sold", "industry": "Banks"},
            {"id": "dropped", "industry": "Mining", "country": "DE"},
            {"id": "rising", "equity_value": 100.0, "country": "DE"},
            {"id": "failing", "country": "DE"},
            {"id": "old-id", "name": "Renumbered"},
        ],
        [("buyer", "dropped", "competitor"), ("buyer", "rising", "supplier")],
    )
    companies = [
        stable,
        {"id": "sold", "industry": "Banks", "status": "acquired", "equity_value": 50.0},
        {"id": "rising", "equity_value": 120.0, "country": "DE"},
        {"id": "failing", "country": "DE", "status": "Out of business"},
        {"id": "new-id", "name": "Renumbered", "industry": "Drones"},
    ]
    relations = [("buyer", "rising", "supplier"), ("buyer", "sold", "acquisition", "2025-03-05")]
    second = refresh(
        "2025-03-10", [*companies, {"id": "transient"}], [*relations, ("buyer", "transient", "supplier")]
    )
    companies[2]["equity_value"] = 150.0
    third = refresh("2025-03-17", companies, relations)

    body = report(third, first.id)
    assert list_events(body) == [
        ("acquired", "sold"),
        ("closed", "failing"),
        ("entered", "new-id"),
        ("left", "dropped"),
        ("left", "old-id"),
        ("revalued", "rising"),
    ]
    assert body["events"][0]["text"] == "Sold was acquired by Buyer (2025-03-05)."
    assert body["events"][-1]["text"] == "Rising rose 50.0% in value, from 100 to 150 USD."
    assert body["companies"] == {
        "only_current": ["dropped", "old-id"],
        "only_target": ["new-id"],
        "stable": ["buyer", "failing", "rising", "sold"],
    }
    assert {name: [link["target"] for link in links] for name, links in body["relations"].items()} == {
        "only_current": ["dropped"],
        "only_target": ["sold"],
        "stable": ["rising"],
    }
    assert {name: [entry["label"] for entry in entries] for name, entries in body["segments"].items()} == {
        "only_current": ["Mining"],
        "only_target": ["Drones"],
        "stable": ["Banks"],
    }
    assert {"company": "rising", "name": "equity_value", "value": 100.0} in body["attributes"]["only_current"]
    assert [tuple(group.values()) for group in body["successors"]] == [
        ("one_to_one", ["old-id"], ["new-id"]),
        ("one_to_one", ["sold"], ["buyer"]),
        ("no_successor", ["dropped"], []),
    ]

    assert report(third, "2025-03-09")["events"] == body["events"] and not body["warnings"]
    for since in (second.id, "2025-03-10", "2025-03-16"):
        assert list_events(report(third, since)) == [("left", "transient"), ("revalued", "rising")]
    assert not report(third, third.id)["events"]
    assert list_events(report(third, first.id, filter={"country": ["DE"]}, min_change=0.6)) == [
        ("closed", "failing"),
        ("left", "dropped"),
    ]
    assert list_events(report(third, first.id, companies=["Buyer", "dropped"])) == [
        ("acquired", "sold"),
        ("left", "dropped"),
    ]
    truncated = report(third, first.id, k=1)
    assert (truncated["event_counts"]["left"], len(truncated["events"])) == (
        2,
        5,
    ) and "`k` is 1" in truncated["warnings"][0]


def test_sets_equal_a_direct_comparison_of_any_two_builds(refresh, monkeypatch):
    monkeypatch.setattr(journal, "_CHUNK_ROW_COUNT", 3)
    rng, states = Random(0), {}
    for day in range(1, 7):
        sizes = {name: rng.choice([None, 1, 2]) for name in rng.sample("abcdefghij", 7)}
        links = {(*rng.sample(list(sizes), 2), rng.choice(["supplier", f"type{day % 2}"])) for _ in range(25)}
        snapshot = refresh(
            f"2025-03-0{day}", [{"id": name, "employees": size} for name, size in sizes.items()], links
        )
        states[snapshot.id] = {
            "companies": set(sizes),
            "relations": links,
            "attributes": {(name, "employees", size) for name, size in sizes.items() if size},
        }
    for snapshot_id, state in states.items():
        body = report(snapshot, snapshot_id)
        for kind, before in state.items():
            after = states[snapshot.id][kind]
            actual = [
                {
                    entry if kind == "companies" else tuple(entry.values())
                    for entry in entries
                    if kind != "attributes" or entry["name"] != "name"
                }
                for entries in body[kind].values()
            ]
            assert actual == [before - after, after - before, before & after]


def test_journal_drops_its_oldest_builds_past_the_row_limit(refresh, monkeypatch):
    monkeypatch.setattr(journal, "MAX_ROW_COUNT", 2)
    snapshots = [refresh(f"2025-03-0{day}", [{"id": "a", "employees": day}]) for day in range(1, 5)]
    assert report(snapshots[3], snapshots[1].id)["attributes"]["only_current"][0]["value"] == 2
    with pytest.raises(NotFoundError, match="not among the recorded builds"):
        report(snapshots[3], snapshots[0].id)


def test_company_whose_values_start_later_has_entered(refresh):
    history = [
        {"id": name, "as_of": f"2024-{month:02}", "equity_value": 10.0 * month}
        for name, first_month in (("a", 1), ("b", 1), ("listing", 9))
        for month in range(first_month, 13)
    ]
    snapshot = refresh("2025-03-03", [row for row in history if row["as_of"] == "2024-12"], history=history)
    body = report(snapshot, "2024-06-30")
    assert list_events(body) == [("entered", "listing"), ("revalued", "a"), ("revalued", "b")]
    assert body["events"][1]["change"] == 1
    assert not report(snapshot, "2020")["companies"]["only_target"]


def test_written_value_is_compared_with_the_latest_one_before_the_date(refresh):
    history = [{"id": "a", "as_of": "2022", "equity_value": 10.0}]
    snapshot = refresh("2025-03-03", [{"id": "a", "as_of": "2023", "equity_value": 20.0}], history=history)
    written = [Company({"id": "a", "as_of": "2025", "equity_value": 40.0})]
    changes = [report(snapshot, since, written)["events"][0]["change"] for since in ("2023-06-30", "2024")]
    assert changes == [3, 1]


def test_date_before_the_first_build_uses_the_dated_data(api, market):
    body = assert_json(api.get("/changes", params={"since": "2024-06-30"}))
    events = {(event["type"], event["id"]): event for event in body["events"]}
    deals = market.relations.filter(pl.col("date").cast(pl.String) > "2024-06-30", type="acquisition")
    assert (
        {(event["buyer"], event["id"]) for event in body["events"] if event["type"] == "acquired"}
        == set(deals.select("source", "target").rows())
        != set()
    )
    earlier_value, value = (
        market.history.filter(id=LISTED, as_of=day)["equity_value"].item()
        for day in ("2024-06-30", "2025-03-31")
    )
    event = events["revalued", LISTED]
    assert (event["previous_value"], event["value"], event["change"]) == pytest.approx(
        (earlier_value, value, value / earlier_value - 1)
    )
    assert not body["companies"]["only_target"] and "only where the data dates them" in body["warnings"][0]


def test_writes_are_changes_and_a_saved_list_limits_the_report(start_replica, snapshot):
    api = start_replica()
    saved = assert_json(
        api.post(
            "/lists",
            json={"name": "Watch", "seeds": [PEER], "verdicts": {BANK: "approved", STARTUP: "rejected"}},
        ),
        201,
    )
    assert api.delete(f"/companies/{BANK}").is_success and api.delete(f"/companies/{STARTUP}").is_success
    assert api.post(
        "/relations", json={"relations": [{"source": LISTED, "target": PEER, "type": "acquisition"}]}
    ).is_success
    assert api.put("/workspace/companies/secret", json={"name": "Secret"}).is_success

    body = assert_json(api.get("/changes", params={"since": snapshot.id}))
    assert list_events(body) == [("acquired", PEER), ("entered", "secret"), ("left", BANK), ("left", STARTUP)]
    assert body["events"][1]["private"] and body["events"][2]["name"] == "Fennmoor Bank"
    assert "secret" in assert_json(api.get("/changes", params={"since": "2999"}))["companies"]["stable"]
    body = assert_json(api.get("/changes", params={"since": snapshot.id, "list": saved["id"]}))
    assert list_events(body) == [("acquired", PEER), ("left", BANK)] and body["companies"]["stable"] == [PEER]
    assert_problem(api.get("/changes", params={"since": snapshot.id, "list": "other"}), 404, "list")


@pytest.mark.parametrize(
    ("since", "status"), [("last week", 422), ("2025-02-30", 422), ("20200101-000000-abcdef", 404)]
)
def test_invalid_since_is_rejected(api, since, status):
    assert_problem(api.get("/changes", params={"since": since}), status, "since")
