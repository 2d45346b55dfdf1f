"""The input files of `batch` and `rank --file`."""

import json
from pathlib import Path

from running import parse_csv_rows

from peerscope import demo
from peerscope.cli import batch


def test_rank_reads_a_file_and_reports_unresolved_rows(run_cli):
    Path("longlist.csv").write_text("Company\nAmpervale\nNo Such Firm\n")
    output = run_cli(f"rank {demo.STARTUP} {demo.BANK} --file longlist.csv --format csv")
    assert [row["id"] for row in parse_csv_rows(output.out)] == [demo.COMPETITOR, demo.BANK]
    assert "Not ranked" in output.err
    assert "No Such Firm" in output.err


def test_batch_outputs_a_result_or_an_error_for_each_row(run_cli):
    Path("crm.csv").write_text(f"Id,Company name\n{demo.PEER},Paylark\n2,No Such Firm\n3,Fennmoor Bank\n")
    output = run_cli("batch crm.csv --ask valuation --format csv")
    rows = parse_csv_rows(output.out)
    assert [(row["request"], row["id"]) for row in rows] == [
        ("Paylark", demo.LISTED),
        ("No Such Firm", ""),
        ("Fennmoor Bank", demo.BANK),
    ]
    assert float(rows[0]["low"]) < float(rows[0]["equity_value"]) < float(rows[0]["high"])
    assert rows[1]["error"]
    assert "1 of 3 requests failed" in output.err


def test_batch_distinguishes_stored_companies_from_name_matches_and_new_companies(run_cli, service):
    Path("crm.csv").write_text(
        "Id,Company,Website,Description,Revenue (USD)\n"
        "1,Paylark Inc.,www.paylark.example,Our notes on payroll software,9000000\n"
        "2,Paylark,paylark-drones.example,Drones that spray vineyards,\n"
        f"{demo.BANK},Newco,,Chargers for bus depots,\n"
    )
    output = run_cli("batch crm.csv --ask valuation --format csv")
    stored_row, name_match_row, new_row = parse_csv_rows(output.out)
    assert [row["id"] for row in (stored_row, name_match_row, new_row)] == [demo.LISTED, "", ""]
    estimate = service.get("/valuation", params={"company": demo.LISTED}).json()["equity_value"]["estimate"]
    assert float(stored_row["equity_value"]) == estimate
    assert "stored data: 1." in output.err
    assert "It may be Paylark (id paylark)" in name_match_row["warnings"]
    overridden_row = parse_csv_rows(run_cli("batch crm.csv --ask valuation --as-given --format csv").out)[0]
    assert overridden_row["id"] == demo.LISTED
    assert float(overridden_row["equity_value"]) != estimate


def test_batch_resolves_rows_as_match_does_across_chunks(run_cli, monkeypatch):
    monkeypatch.setattr(batch, "MATCH_CHUNK_SIZE", 2)
    Path("crm.csv").write_text(
        "Company,Website\nPaylark,paylark-drones.example\nPaylark Inc. Common Stock,\nFennmoor,\n"
    )
    matches = json.loads(run_cli("match crm.csv --format json").out)["results"]
    assert [(match["index"], match["id"]) for match in matches] == [
        (0, None),
        (1, demo.LISTED),
        (2, demo.BANK),
    ]
    rows = parse_csv_rows(run_cli("batch crm.csv --ask valuation --format csv").out)
    assert [row["id"] for row in rows] == ["", demo.LISTED, demo.BANK]
    assert "It may be Paylark" in rows[0]["error"]


def test_batch_accepts_json_lines_of_requests(run_cli):
    requests = [
        {"endpoint": "rank", "body": {"company": demo.BANK, "candidates": [demo.PEER]}},
        {"endpoint": "unknown"},
    ]
    Path("requests.jsonl").write_text("\r\n".join(map(json.dumps, requests)), encoding="utf-8-sig")
    results = json.loads(run_cli("batch requests.jsonl --format json").out)
    assert [result["status"] for result in results] == [200, 422]
