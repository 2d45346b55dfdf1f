"""The screening and deal queries give the same table over HTTP, in a batch and on the command line."""

import io
import json

import polars as pl
import pytest
from running import parse_csv_rows

from peerscope import demo
from peerscope_client import Client

CASES = {
    "screen": (
        "--any payroll --sort=-revenue --field debt -k 3",
        {"terms": {"any": ["payroll"]}, "sort": "-revenue", "fields": ["debt"], "k": 3},
    ),
    "match": ("names.csv", {"rows": [{"name": demo.LISTED}, {"name": "=1+1"}]}),
    "segments": (f"{demo.LISTED} -k 60", {"companies": [demo.LISTED], "k": 60}),
    "buyers": (f"{demo.STARTUP} -k 3", {"company": demo.STARTUP, "k": 3}),
    "targets": (f"{demo.LISTED} -k 3", {"company": demo.LISTED, "k": 3}),
    "gaps": (
        f"--current {demo.STARTUP} --target {demo.PEER} --successor {demo.STARTUP}={demo.PEER}",
        {"current": [demo.STARTUP], "target": [demo.PEER], "successors": [[demo.STARTUP, demo.PEER]]},
    ),
    "changes": ("2025-01-01 -k 3", {"since": "2025-01-01", "k": 3}),
    "scenario": (
        f"{demo.LISTED}:-20% country=DE:0.05 --days 5 -k 3",
        {
            "shocks": [
                {"company": demo.LISTED, "change": -0.2},
                {"filter": {"country": ["DE"]}, "change": 0.05},
            ],
            "days": 5,
            "k": 3,
        },
    ),
    "plan": (
        f"--current {demo.LISTED} --like {demo.STARTUP} --annual-budget 50B --years 2",
        {"current": [demo.LISTED], "goals": [{"company": demo.STARTUP}], "annual_budget": 50e9, "years": 2},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_every_interface_returns_the_same_table(name, run_cli, service, tmp_path):
    options, body = CASES[name]
    (tmp_path / "names.csv").write_text(f"name\n{demo.LISTED}\n=1+1\n")
    download = service.post(f"/{name}", json=body | {"format": "csv"}).raise_for_status()
    assert download.headers["content-disposition"].endswith(f'{name}.csv"')
    rows = parse_csv_rows(download.content.decode("utf-8-sig"))
    assert rows
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    assert parse_csv_rows(run_cli(f"{name} {options} --format csv").out) == rows
    assert "─" in run_cli(f"{name} {options}").out

    workbook = service.post(f"/{name}", json=body | {"format": "xlsx"}).content
    table = pl.read_excel(io.BytesIO(workbook), drop_empty_cols=False)
    assert (table.columns, table.height) == (list(rows[0]), len(rows))

    with Client(str(service.base_url)) as client:
        entries = [{"endpoint": name, "body": body}, {"endpoint": name, "body": body | {"format": "csv"}}]
        result, rejected = client.batch(entries)
    assert result.to_frame().height == len(rows)
    assert json.loads(json.dumps(result.to_dict()["body"])) == service.post(f"/{name}", json=body).json()
    assert rejected.error.problem.field == "format"


def test_get_form_accepts_the_members_of_an_object_field(service):
    body = {"terms": {"all": ["payroll"], "none": ["bank", "tax filing"]}, "filter": {"country": ["US"]}}
    parameters = {"terms.all": "payroll", "terms.none": ["bank", "tax filing"], "country": "US"}
    expected = service.post("/screen", json=body).json()
    assert expected["total"]
    assert service.get("/screen", params=parameters).json() == expected
