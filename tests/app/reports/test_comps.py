"""Tests of the xlsx and CSV reports. LibreOffice recalculates each workbook after its results are erased."""

import csv
import io
import math
import re
import shutil
import subprocess
import zipfile

import fastexcel
import pytest

from peerscope import demo
from peerscope.reports.delimited import render_csv
from peerscope.reports.workbook import render_xlsx
from peerscope_client.schemas.valuation import Valuation
from peerscope_model.data.dataset import Company
from peerscope_model.valuation.types import ValuationRequest

FORMULA_NAME = '=HYPERLINK("http://example.test","x")'
CASES = (
    "default",
    "named_peers",
    "harmonic_mean",
    "bank",
    "inline",
    "startup",
    "invalid_peers",
    "insolvent",
    "description",
)


def compute_valuation(engine, company, **options):
    """Value `company`, which is a stored company's id or an inline company's fields."""
    if isinstance(company, str):
        subject = engine.get_stored_subject(engine.catalog.resolve_row(company))
    else:
        subject = engine.encode_subjects([Company(company)])[0]
    return Valuation.model_validate(engine.value_company(subject, ValuationRequest(**options)))


def transform_sheet_xml(workbook, transform):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            text = source.read(name).decode()
            target.writestr(name, transform(text) if "worksheets/" in name else text)
    return buffer.getvalue()


def parse_cell(text):
    try:
        return float(text)
    except TypeError, ValueError:
        return text or None


def read_sheet(workbook, name):
    table = fastexcel.read_excel(workbook).load_sheet(name, header_row=None, dtypes="string").to_polars()
    return [[parse_cell(text) for text in row] for row in table.rows()]


def read_summary(workbook):
    return {label: cells for label, *cells in read_sheet(workbook, "Valuation")}


def list_interval(interval):
    return [interval.estimate, interval.low, interval.high] if interval else []


@pytest.fixture(scope="module")
def valuations(engine):
    default = compute_valuation(engine, demo.LISTED)
    peer_rows = [engine.catalog.resolve_row(peer.id) for peer in default.comparables]
    first, second, third = (engine.catalog.get_fields(row) for row in peer_rows[:3])
    invalid_peers = [
        Company(first | {"name": FORMULA_NAME, "net_income": -1e6, "ebitda": None}),
        Company(second | {"equity_value": second["equity_value"] * 100, "enterprise_value": None}),
        Company(third | {"equity_value": None, "enterprise_value": None}),
    ]
    return {
        "default": default,
        "named_peers": compute_valuation(engine, demo.LISTED, peers=peer_rows[:6], currency="JPY"),
        "harmonic_mean": compute_valuation(
            engine, demo.LISTED, peers=peer_rows[:5], statistic="harmonic_mean", private_discount=0.2
        ),
        "bank": compute_valuation(engine, demo.BANK),
        "inline": compute_valuation(engine, {"description": demo.DESCRIPTION, "revenue": 4e8, "ebitda": 6e7}),
        "insolvent": compute_valuation(
            engine, {"description": demo.DESCRIPTION, "revenue": 4e7, "debt": 4e9}
        ),
        "description": compute_valuation(engine, {"description": demo.DESCRIPTION}, basis="market"),
        "peer_struck": compute_valuation(engine, demo.LISTED, peers=peer_rows[1:6], currency="JPY"),
        "startup": compute_valuation(engine, demo.STARTUP),
        "invalid_peers": compute_valuation(
            engine.apply_changes(invalid_peers, ()), demo.LISTED, peers=peer_rows
        ),
    }


@pytest.fixture(scope="module")
def recalculated_workbooks(valuations, tmp_path_factory):
    if not (soffice := shutil.which("soffice")):
        pytest.skip("LibreOffice is not installed")
    directory = tmp_path_factory.mktemp("sheets")
    workbooks = {case: render_xlsx(valuation) for case, valuation in valuations.items()}
    # Cell Y2 is the switch of the first peer's P/B, and H2 is its weight.
    workbooks["peer_disabled"] = transform_sheet_xml(
        workbooks["named_peers"], lambda xml: re.sub(r'(r="Y2"[^>]*><v>)1', r"\g<1>0", xml)
    )
    workbooks["peer_struck"] = transform_sheet_xml(
        workbooks["named_peers"], lambda xml: re.sub(r'(r="H2"[^>]*><v>)0\.1\d+', r"\g<1>0", xml)
    )
    for case, workbook in workbooks.items():
        without_results = transform_sheet_xml(workbook, lambda xml: re.sub(r"</f><v>[^<]*</v>", "</f>", xml))
        assert b"</f><v>" not in without_results
        (directory / f"{case}.xlsx").write_bytes(without_results)
    command = [soffice, f"-env:UserInstallation={(directory / 'profile').as_uri()}", "--headless"]
    command += ["--convert-to", "xlsx", "--outdir", directory / "out", *directory.glob("*.xlsx")]
    subprocess.run(command, check=True, capture_output=True, timeout=600)
    return {case: (directory / "out" / f"{case}.xlsx").read_bytes() for case in workbooks}


@pytest.mark.parametrize("case", CASES)
def test_recalculated_formulas_reproduce_the_valuation(valuations, recalculated_workbooks, case):
    valuation, summary = valuations[case], read_summary(recalculated_workbooks[case])
    for multiple in valuation.multiples:
        quartiles = [multiple.lower_quartile, multiple.median, multiple.upper_quartile]
        implied_values = [multiple.enterprise_value, multiple.equity_value and multiple.equity_value.estimate]
        expected = [multiple.count, *quartiles, multiple.harmonic_mean, *implied_values]
        assert summary[multiple.label][:5] + summary[multiple.label][6:8] == pytest.approx(expected)
    assert summary["Base value"][0] == pytest.approx(valuation.base_value)
    for adjustment in valuation.adjustments:
        assert summary[f"× {adjustment.name}"][1:3] == [pytest.approx(adjustment.factor), adjustment.text]
    assert summary["Equity value"][:3] == pytest.approx(list_interval(valuation.equity_value))
    assert summary.get("Enterprise value", [])[:3] == pytest.approx(list_interval(valuation.enterprise_value))


@pytest.mark.parametrize("case", CASES)
def test_stored_results_equal_recalculated_results(valuations, recalculated_workbooks, case):
    for name in ("Valuation", "Comparables"):
        stored_rows = read_sheet(render_xlsx(valuations[case]), name)
        recalculated_rows = read_sheet(recalculated_workbooks[case], name)
        for stored_row, recalculated_row in zip(stored_rows, recalculated_rows, strict=True):
            assert stored_row == pytest.approx(recalculated_row)
    with zipfile.ZipFile(io.BytesIO(recalculated_workbooks[case])) as archive:
        # The attribute t="e" marks a cell with an error value.
        assert not any(b't="e"' in archive.read(name) for name in archive.namelist() if "worksheets/" in name)


def test_disabling_a_peer_changes_the_statistics(valuations, recalculated_workbooks):
    multiples = [peer.multiples["pb"] for peer in valuations["named_peers"].comparables[1:]]
    ratios = [multiple.value for multiple in multiples if multiple.status == "used"]
    peer_count, *_, harmonic_mean = read_summary(recalculated_workbooks["peer_disabled"])["P/B"][:5]
    assert peer_count == len(ratios) == read_summary(recalculated_workbooks["named_peers"])["P/B"][0] - 1
    assert harmonic_mean == pytest.approx(len(ratios) / sum(1 / ratio for ratio in ratios))


def test_striking_a_peer_recomputes_the_value(valuations, recalculated_workbooks):
    before, summary = valuations["named_peers"], read_summary(recalculated_workbooks["peer_struck"])
    implied_values = [multiple.enterprise_value or 0 for multiple in valuations["peer_struck"].multiples]
    base_value = math.sumprod(implied_values, [multiple.weight for multiple in before.multiples])
    assert summary["Base value"][0] == pytest.approx(base_value)
    assert base_value != pytest.approx(before.base_value)
    enterprise_value = base_value * math.prod(adjustment.factor for adjustment in before.adjustments)
    assert summary["Equity value"][0] == pytest.approx(enterprise_value - before.net_debt)


def test_workbook_stores_a_formula_like_name_as_a_string(valuations):
    workbook = render_xlsx(valuations["invalid_peers"])
    assert read_sheet(workbook, "Comparables")[1][0] == FORMULA_NAME
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        members = [name for name in archive.namelist() if b"HYPERLINK" in archive.read(name)]
    assert members == ["xl/sharedStrings.xml"]


def test_csv_lists_each_peer_with_its_multiples_and_escapes_formulas(valuations):
    valuation = valuations["invalid_peers"]
    unprofitable, misscaled, unvalued, *valid_rows = csv.DictReader(io.StringIO(render_csv(valuation)))
    assert (unprofitable["name"], unprofitable["net_income"][0]) == (f"'{FORMULA_NAME}", "-")
    assert (unprofitable["pe"], unprofitable["pe_status"]) == ("", "not_meaningful")
    assert unprofitable["ev_ebitda_status"] == "missing"
    assert misscaled["pb_status"] == "suspect"
    assert (unvalued["weight"], unvalued["notes"]) == ("0.0", "It has no recorded value.")
    for row, peer in zip(valid_rows, valuation.comparables[3:], strict=True):
        assert (row["id"], row["as_of"], row["currency"]) == (peer.id, peer.as_of, valuation.currency)
        assert math.isclose(float(row["pb"]), peer.equity_value / peer.book_value)
