"""Currency conversion of the subject company, its peers and the result."""

import pytest

from peerscope_model.data import money, schema
from peerscope_model.errors import InvalidInputError


def rescale_amounts(company, currency, rate):
    amounts = {name: company[name] * rate for name in schema.MONEY_COLUMNS if company.get(name)}
    return company | amounts | {"currency": currency}


def assert_interval_scaled(actual, original, rate, **tolerance):
    expected = {name: value * rate for name, value in original.model_dump().items()}
    assert actual.model_dump() == pytest.approx(expected, **tolerance)


def test_requested_currency_only_rescales_result(harness, inline_company):
    inline_company["as_of"] = "2020-03-31"
    rate = 118.9 / 1.0956  # the ECB's JPY and USD rates on that date
    usd = harness.value_company(inline_company, as_of="2020-03-31")
    jpy = harness.value_company(inline_company, as_of="2020-03-31", currency="jpy")
    assert jpy.currency == "JPY"
    assert_interval_scaled(jpy.equity_value, usd.equity_value, rate)
    assert jpy.net_debt == pytest.approx(usd.net_debt * rate)
    assert jpy.level.bands[1].low == pytest.approx(usd.level.bands[1].low * rate)


def test_requested_currency_rescales_result_when_peer_dates_differ(harness, make_startup):
    usd, jpy = (harness.value_company(make_startup(), currency=currency) for currency in ("USD", "JPY"))
    rate = money.ECB_RATES.convert_amount(1, "USD", "JPY", usd.as_of)
    assert len({peer.as_of for peer in usd.comparables}) > 3
    assert jpy.equity_value.estimate == pytest.approx(usd.equity_value.estimate * rate, rel=0.03)


def test_reporting_currency_does_not_affect_estimate(harness, inline_company):
    rate = money.ECB_RATES.convert_amount(1, "USD", "GBP", inline_company["as_of"])
    gbp_company, expected = (
        rescale_amounts(inline_company, "GBP", rate),
        harness.estimate_equity(inline_company),
    )
    assert harness.estimate_equity(gbp_company, currency="USD") == pytest.approx(expected, rel=1e-5)
    assert harness.value_company(gbp_company).currency == "GBP"


def test_each_peer_converts_at_rate_of_its_date(harness, inline_company):
    valuation = harness.value_company(inline_company, peers=["listed-008", "listed-017"], currency="EUR")
    earlier, later = valuation.comparables
    stored = harness.companies["listed-008"]
    assert earlier.equity_value == pytest.approx(stored["equity_value"] / 1.0956)
    assert later.equity_value == pytest.approx(harness.companies["listed-017"]["equity_value"] / 1.0817)
    assert earlier.multiples["pe"].value == pytest.approx(stored["equity_value"] / stored["net_income"])


@pytest.mark.parametrize(
    ("source", "requested"), [("USD", "XYZ"), ("XYZ", "USD"), ("USD", "VND"), ("VND", None)]
)
def test_unknown_currency_or_missing_rate_is_rejected(harness, inline_company, source, requested):
    with pytest.raises(InvalidInputError, match=r"XYZ|VND") as error:
        harness.value_company(inline_company | {"currency": source}, currency=requested)
    assert error.value.field == "currency"


def test_estimate_is_invariant_to_dataset_currency_unit(make_harness, generate_tables, inline_company):
    """VND has no ECB rate, so this also checks that a single-currency dataset needs none."""
    companies = generate_tables(listed_count=40, startup_count=0)[0]

    def estimate_interval(currency, rate):
        harness = make_harness([rescale_amounts(company, currency, rate) for company in companies])
        return harness.value_company(rescale_amounts(inline_company, currency, rate)).equity_value

    assert_interval_scaled(estimate_interval("VND", 25_000), estimate_interval("USD", 1), 25_000, rel=1e-3)
