"""A valuation as of a date equals that of a store which was cut off on that date."""

from random import Random

import polars as pl
import pytest

from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.latest_figures import fill_latest_figures
from peerscope_model.data.records import iter_company_fields

DATES, CUTOFF = ("2020-12-31", "2021-12-31", "2022-12-31"), "2021-12-31"
AMOUNTS = ("revenue", "ebitda", "net_income", "book_value", "debt", "cash")
PROFILE = ("id", "name", "description", "industry", "currency")


@pytest.fixture(scope="module")
def panel(generate_tables):
    """Companies with no figures of their own, and their history. Prices triple in the last year."""
    rng, companies, history = Random(0), generate_tables(listed_count=48, startup_count=0)[0], []
    for index, company in enumerate(companies):
        for date in DATES[2 * (index >= 44) :]:  # The last four are listed after the cutoff.
            factor = rng.lognormvariate(0, 0.2)
            entry = {name: company[name] * factor for name in AMOUNTS} | {"employees": rng.randrange(900)}
            equity_value = company["equity_value"] * factor * (3 if date > CUTOFF else 1)
            history.append(
                entry
                | {
                    "id": company["id"],
                    "as_of": date,
                    "currency": company["currency"],
                    "equity_value": equity_value,
                }
            )
    return [{name: company[name] for name in PROFILE} for company in companies], history


@pytest.fixture(scope="module")
def harnesses(make_harness, panel):
    def build_harness(history):
        entries = schema.build_table(history, schema.HISTORY).with_columns(revision=pl.lit(0))
        companies = fill_latest_figures(schema.build_table(panel[0], schema.COMPANIES), entries)
        return make_harness(list(iter_company_fields(companies)), (), (), history)

    return build_harness(panel[1]), build_harness([entry for entry in panel[1] if entry["as_of"] <= CUTOFF])


def test_result_equals_that_of_a_store_cut_off_on_the_date(harnesses, inline_company):
    full, cut_off = harnesses
    for company in [
        "listed-000",
        "listed-003",
        "listed-014",
        "listed-029",
        inline_company | {"as_of": CUTOFF},
    ]:
        backtest = full.compute_result(company, as_of=CUTOFF)
        assert backtest == cut_off.compute_result(company, as_of=CUTOFF)
        assert backtest["equity_value"] == pytest.approx(
            cut_off.compute_result(company)["equity_value"], rel=0.01
        )
        assert {peer["as_of"] for peer in backtest["comparables"]} == {CUTOFF}
        assert full.estimate_equity(company) > 1.5 * backtest["equity_value"]["estimate"]


def test_company_has_the_figures_of_the_date_unless_overridden(harnesses, panel):
    full, entry = harnesses[0], panel[1][0]
    valuation = full.value_company("listed-000", as_of="2021-06-30")
    assert (valuation.company.revenue, valuation.known_value.equity_value) == (
        entry["revenue"],
        entry["equity_value"],
    )
    # The override equals the latest figure, so only `supplied_columns` shows that it is one.
    latest = full.companies["listed-000"]
    overridden = full.value_company(latest, as_of="2021-06-30", supplied_columns=["debt"]).company
    assert (overridden.revenue, overridden.debt) == (entry["revenue"], latest["debt"])


def test_company_listed_later_has_no_statements_and_is_no_peer(harnesses):
    valuation = harnesses[0].value_company("listed-045", as_of=CUTOFF, k=100)
    assert (valuation.company.revenue, valuation.known_value) == (None, None)
    assert any(warning.startswith("No statement of the company was known") for warning in valuation.warnings)
    assert len(valuation.comparables) == valuation.population.count == 44


def test_named_peer_has_the_figures_of_the_date(harnesses, panel):
    valuation = harnesses[0].value_company(
        "listed-004", as_of="2021-06-30", currency="USD", peers=["listed-000", "listed-044"]
    )
    assert [peer.equity_value for peer in valuation.comparables] == [panel[1][0]["equity_value"]]
    assert "Listed 044 is left out: its value is dated after as_of." in valuation.warnings


def test_write_takes_part_only_if_it_is_dated_up_to_the_date(harnesses):
    full = harnesses[0]
    expected = full.value_company("listed-000", as_of=CUTOFF)
    stored = full.companies[expected.comparables[0].id]

    def value_after_write(date):
        catalog = full.catalog.apply_changes([Company(stored | {"as_of": date, "equity_value": 7e9})], ())
        return full.value_company("listed-000", as_of=CUTOFF, catalog=catalog, currency=stored["currency"])

    assert value_after_write("2023-01-31") == full.value_company(
        "listed-000", as_of=CUTOFF, currency=stored["currency"]
    )
    assert 7e9 in [peer.equity_value for peer in value_after_write(CUTOFF).comparables]
