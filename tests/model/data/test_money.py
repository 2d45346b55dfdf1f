import numpy as np
import polars as pl
import pytest

from peerscope_model.data import money, schema
from peerscope_model.errors import InvalidInputError


@pytest.mark.parametrize(
    ("date", "dollars"),
    [
        ("2022-04-22", 1.0817),
        ("2022-04-24", 1.0817),  # A Sunday has Friday's rate.
        ("2021", 1.1326),
        ("2021-12", 1.1326),
        ("1980-01-01", 1.1789),  # The euro's first day.
    ],
)
def test_conversion_uses_published_ecb_rate(date, dollars):
    assert money.ECB_RATES.convert_amount(1, "EUR", "USD", date) == pytest.approx(dollars)


def test_conversion_is_independent_of_intermediate_currency():
    via_yen = money.ECB_RATES.convert_amount(
        money.ECB_RATES.convert_amount(100, "GBP", "JPY", "2015"), "JPY", "INR", "2015"
    )
    assert via_yen == pytest.approx(money.ECB_RATES.convert_amount(100, "GBP", "INR", "2015"))
    assert money.ECB_RATES.convert_amount(3.75, "SAR", "USD") == pytest.approx(1)


def test_missing_rate_is_nan_in_column_and_error_for_scalar():
    currencies, dates = pl.Series(["USD", "NGN", None, "EUR"]), pl.Series([None, None, None, "2021"])
    np.testing.assert_allclose(
        money.ECB_RATES.get_rates(currencies, dates, "USD"), [1, np.nan, np.nan, 1.1326]
    )
    assert money.ECB_RATES.convert_amount(5, "NGN", "NGN") == 5
    with pytest.raises(InvalidInputError, match="No exchange rate from NGN to USD"):
        money.ECB_RATES.convert_amount(5, "NGN", "USD")
    with pytest.raises(InvalidInputError, match="not a known currency"):
        money.ECB_RATES.convert_amount(5, "USD", "GBX")


def test_main_currency_is_most_frequent():
    assert money.find_main_currency(pl.Series(["USD", "EUR", None, None, None, "EUR"])) == "EUR"
    assert money.find_main_currency(pl.Series([None], dtype=pl.String)) == "USD"


@pytest.mark.parametrize(
    "date", [None, "1000", "1999-01", "2012", "2020-02", "2020-02-29", "2021-12-31", "9999"]
)
def test_scalar_conversion_equals_column_conversion(date):
    column = money.ECB_RATES.get_rates(pl.Series(["GBP"]), pl.Series([date], dtype=pl.String), "JPY")
    assert money.ECB_RATES.convert_amount(1, "GBP", "JPY", date) == column[0]


def test_imported_rates_cover_only_what_the_ecb_lacks():
    rows = [
        ("VND", "USD", "2021-01-31", 23_000.0),
        ("VND", "USD", "2022-01-31", 25_000.0),
        ("VND", "KHR", "2021-01-31", 5.0),
        ("USD", "RUB", "2021-06-01", 1.0),  # The ECB quoted the rouble until March 2022.
        ("USD", "RUB", "2023-06-01", 0.0125),
    ]
    rates = money.ExchangeRates(pl.DataFrame(rows, schema.EXCHANGE_RATES, orient="row"))
    for date, expected in [("1990", 23_000), ("2021-07-15", 23_000), ("2022-02", 25_000), (None, 25_000)]:
        assert rates.convert_amount(1, "USD", "VND", date) == pytest.approx(expected)
    assert rates.convert_amount(1, "USD", "KHR", "2021-07-15") == pytest.approx(4_600)
    assert rates.convert_amount(1, "USD", "RUB", "2023-07") == pytest.approx(80)
    for date in ("2000", "2021-06-01", "2021-06-05", "2022-06"):
        expected = money.ECB_RATES.convert_amount(1, "USD", "RUB", date)
        assert rates.convert_amount(1, "USD", "RUB", date) == expected
    column = rates.get_rates(pl.Series(["VND", "NGN"]), pl.Series(["2022", None]), "USD")
    assert column.tolist() == pytest.approx([1 / 25_000, float("nan")], nan_ok=True)
