"""The query commands, their options and their output formats."""

import csv
import io
import json
import re
import shlex
import zipfile

import polars as pl
import pytest
from deployment import install_snapshot_copy
from hypothesis import given, settings
from hypothesis import strategies as st
from running import parse_csv_rows

from peerscope import demo
from peerscope.cli.output import format_table
from peerscope.cli.query_options import parse_filter
from peerscope.reports.tables import format_csv
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope_model.errors import InvalidInputError


def read_worksheet_xml(path):
    with zipfile.ZipFile(path) as workbook:
        return workbook.read("xl/worksheets/sheet1.xml")


def test_all_output_formats_have_the_same_results(run_cli, service):
    body = {
        "companies": [demo.STARTUP],
        "k": 4,
        "filter": {"country": ["US", "DE"], "employees": {"min": 20}},
    }
    expected = service.post("/similar", json=body).json()
    expected_ids = [result["id"] for result in expected["results"]]
    command = f"similar {demo.STARTUP} -k 4 -f country=US,DE -f employees=20.."
    assert json.loads(run_cli(f"{command} --format json").out) == expected
    assert [row["id"] for row in parse_csv_rows(run_cli(f"{command} --format csv").out)] == expected_ids
    assert [word for word in run_cli(command).out.split() if word in expected_ids] == expected_ids
    run_cli(f"{command} -o out.xlsx")
    assert pl.read_excel("out.xlsx")["id"].to_list() == expected_ids


def test_competitors_accepts_a_description(run_cli):
    rows = parse_csv_rows(run_cli(f"competitors -d '{demo.DESCRIPTION}' -k 3 --explain --format csv").out)
    assert [row["industry"] for row in rows] == ["EV charging"] * 3
    assert all(row["reasons"] for row in rows)


def test_valuation_prints_a_report_or_writes_a_workbook_with_formulas(run_cli):
    report = run_cli(f"valuation {demo.LISTED}").out
    assert re.search(r"Equity value: [\d.]+[MB] \(80% interval .*EV/revenue", report, re.DOTALL)
    run_cli(f"valuation {demo.LISTED} -o comps.xlsx")
    assert b"<f>" in read_worksheet_xml("comps.xlsx")


def test_valuation_accepts_financials_and_peer_filters(run_cli):
    command = "valuation -d 'Cloud payroll software' --revenue €40M --debt €9M --cash €2M --basis market"
    response = json.loads(run_cli(f"{command} -k 4 -f country=US --format json").out)
    assert (response["currency"], response["company"]["revenue"], response["net_debt"]) == ("EUR", 40e6, 7e6)
    assert [peer["country"] for peer in response["comparables"]] == ["US"] * 4


def test_table_does_not_truncate_ids_and_prints_reasons_below_their_row(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    row = {
        "score": 0.5,
        "name": "東京\nGas\x1b",
        "id": "x" * 50,
        "reasons": "Both mention: gas, pipes, heat.",
    }
    assert format_table([row], ("score", "name", "id", "country")).splitlines() == [
        "Score  Name       Id",
        "─────  ─────────  " + "─" * 50,
        " 0.50  東京 Gas?  " + "x" * 50,
        "       Both mention: gas,",
        "       pipes, heat.",
    ]


def test_no_output_format_interprets_text(run_cli, unsafe_company):
    name, industry = unsafe_company["name"], unsafe_company["industry"]
    command = f"rank {demo.STARTUP} {shlex.quote(unsafe_company['id'])}"
    assert name[:39] in run_cli(command).out
    assert parse_csv_rows(run_cli(f"{command} --format csv").out)[0]["name"] == "'" + name
    run_cli(f"{command} -o out.xlsx")
    assert b"<f" not in read_worksheet_xml("out.xlsx")
    assert pl.read_excel("out.xlsx").select("name", "industry").row(0) == (name, industry)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("=+-@\t\r\n ,\"'a1", min_size=1))
def test_csv_escapes_formulas_without_losing_text(text):
    _, (text_cell, number_cell) = csv.reader(io.StringIO(format_csv([{"a": text, "b": -1.5}]), newline=""))
    assert not text_cell.lstrip().startswith(tuple("=+-@"))
    assert text_cell in (text, "'" + text)
    assert number_cell == "-1.5"


def test_query_without_url_uses_the_local_snapshot(run_cli, service, monkeypatch):
    expected = run_cli(f"similar {demo.BANK} --format json").out
    monkeypatch.delenv("PEERSCOPE_URL")
    monkeypatch.setattr("peerscope_client.client.DEFAULT_URL", "none")
    for name, value in service.settings.export_environment().items():
        monkeypatch.setenv(name, value)
    assert run_cli(f"similar {demo.BANK} --format json").out == expected
    assert "EV charging" in run_cli(f"similar -d '{demo.DESCRIPTION}'").out


def test_query_rejects_an_outdated_local_snapshot(run_cli, snapshot, monkeypatch):
    monkeypatch.delenv("PEERSCOPE_URL")
    monkeypatch.setattr("peerscope_client.client.DEFAULT_URL", "none")
    with Store.open(Settings()) as store:
        store.publish_snapshot(install_snapshot_copy(Settings(), snapshot, 0, format=1))
    stderr = run_cli(f"similar {demo.BANK}", status=1).err
    assert "has format 1" in stderr
    assert "peerscope build" in stderr


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("similar", "no seed"),
        ("competitors Voltwern", "Voltwren (id voltwren)"),
        ("competitors voltwren -d text", "exactly one company"),
        ("valuation paylark --revenue 5M", "only with --describe"),
        ("rank voltwren", "no candidates"),
        ("similar voltwren -f colour=red", "colour"),
        ("similar voltwren -o out.pdf", "--format"),
        ("similar voltwren -o missing/out.csv", "not writable"),
        ("similar voltwren --key wrong", "unknown or revoked"),
    ],
)
def test_invalid_query_prints_an_error_and_exits_with_status_1(run_cli, command, expected_message):
    assert expected_message in run_cli(command, status=1).err


def test_parse_filter_reads_values_and_ranges():
    expressions = [
        "country=US,DE",
        "country=FR",
        "industry=Hotels, resorts",
        "revenue=-5e6..1.5B",
        "growth=..9%",
    ]
    assert parse_filter(expressions) == {
        "country": ["US", "DE", "FR"],
        "industry": ["Hotels, resorts"],
        "revenue": {"min": -5e6, "max": 1.5e9},
        "growth": {"max": 0.09},
    }


@pytest.mark.parametrize(
    "expressions",
    [
        "country",
        "a=",
        "a>=5",
        "a=x..",
        "a=nan..",
        "a=€5M..",
        "a=1...5",
        "a=1..2..3",
        "a=1.. a=..2",
        "a=1.. a=2",
    ],
)
def test_parse_filter_rejects_ambiguous_expressions(expressions):
    with pytest.raises(InvalidInputError, match="is invalid"):
        parse_filter(expressions.split())
