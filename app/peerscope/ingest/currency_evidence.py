"""Infer from a table's other columns what its currency labels leave ambiguous, such as pence or rupees."""

import re

import polars as pl

from peerscope.ingest.column_mapping import MappedColumn, MappedTable
from peerscope.ingest.report import quote_value
from peerscope.ingest.validation import list_distinct, map_cells, parse_context_amounts
from peerscope_model.data import countries, money
from peerscope_model.errors import InvalidInputError

_US_LISTING = r"(?i)^(?:nyse|nasdaq|amex|otc|new york stock|xnys|xnas|nyq|nms|ngm|ncm|pnk)"
_DEPOSITARY_NAME = r"\bAD[RS]s?\b|(?i)american deposit[ao]ry"
# Most companies are worth less than this multiple of revenue, and a hundredth of it is implausibly low.
_MAX_REVENUE_MULTIPLE = 10
# The largest error in log10 between a market cap and price times shares, from share classes and dates.
_MAX_LOG_ERROR = 0.35

_SOUTH_ASIAN_SCALES = (10**5, 10**7)
_SOUTH_ASIAN_AMOUNT = r"(?i)\d ?(?:cr|crores?|lakhs?|lacs?)\b|\b\d\d?,\d\d,\d{3}\b"
_SOUTH_ASIAN_CURRENCIES = {"IN": "INR", "PK": "PKR", "BD": "BDT", "NP": "NPR", "LK": "LKR"}
_EAST_ASIAN_CURRENCIES = {"JP": "JPY", "CN": "CNY", "TW": "TWD", "HK": "HKD", "KR": "KRW"}
# Characters that only one language's column names and amounts have.
_CURRENCY_BY_SCRIPT = {"[ぁ-ヿ売価総従会]": "JPY", "[亿营净总]": "CNY", "[가-힣]": "KRW"}


def infer_minor_divisors(table: MappedTable, minor_mask: pl.Series) -> pl.Series:
    """For rows priced in hundredths (`minor_mask`), return 100 if the totals are too, 1 if not, or null."""
    value_column = next(iter(table.find_columns("market_value", "equity_value")), None)
    price_column = table.find_column("share_price") or table.find_context_column("price")
    shares_column, revenue_column = table.find_context_column("shares"), table.find_column("revenue")
    values, prices, share_counts, revenues = (
        parse_context_amounts(table, column).set(~minor_mask, None)
        for column in (value_column, price_column, shares_column, revenue_column)
    )
    # Modulo 3, a missing scale of thousands or millions has no effect.
    log_ratios = ((values / (prices * share_counts)).log10() + 0.5) % 3 - 0.5
    divisors = pl.select(
        pl.when(log_ratios.abs() < _MAX_LOG_ERROR)
        .then(100)
        .when((log_ratios - 1).abs() < _MAX_LOG_ERROR)
        .then(1)
    ).to_series()
    if divisors.drop_nulls().n_unique() == 1:
        return divisors.fill_null(divisors.drop_nulls()[0])
    multiple = (values / revenues).median()
    has_major_revenue = table.find_column("reporting_currency") or (
        revenue_column and revenue_column.unit.currency
    )
    if (
        not divisors.count()
        and has_major_revenue
        and isinstance(multiple, float)
        and multiple < _MAX_REVENUE_MULTIPLE
    ):
        return divisors.fill_null(1)
    return divisors


def mark_us_listings(table: MappedTable) -> pl.Series:
    """Return a mask of the rows whose exchange, ticker or name shows that they trade in US dollars."""
    mask = table.build_false_mask()
    for column in (*table.find_context_columns("exchange"), *table.find_columns("ticker")):
        mask |= column.cells.str.contains(_US_LISTING).fill_null(False)
    for column in table.find_columns("name"):
        mask |= column.cells.str.contains(_DEPOSITARY_NAME).fill_null(False)
    return mask


def check_trading_currency(table: MappedTable, column: MappedColumn, currencies: pl.Series) -> None:
    """Reject market values that would take the reporting `currencies`, if the shares may trade in another."""
    if ((currencies != "USD") & mark_us_listings(table)).any() or currencies.drop_nulls().n_unique() > 1:
        reporting_name = table.require_column("reporting_currency").name
        raise InvalidInputError(
            f"{table.raw.file}: {quote_value(column.name)} has no stated currency. "
            f"{quote_value(reporting_name)} is that of the statements, and shares may trade in another.",
            remedy=f"State it, as in --map '{column.name}={column.target_field}:USD', or add "
            f"--map '{reporting_name}=currency' if it applies to every amount.",
            field=column.name,
            file=table.raw.file,
        )


def infer_regional_currency(table: MappedTable, column: MappedColumn, scale: int) -> str | None:
    """Return the currency that crores, lakhs or East Asian scales imply for `column`, or None."""
    sample = " ".join([column.name, *column.cells.drop_nulls().head(100)])
    if scale in _SOUTH_ASIAN_SCALES or re.search(_SOUTH_ASIAN_AMOUNT, sample):
        currency_by_country, default_currency = _SOUTH_ASIAN_CURRENCIES, "INR"
    elif re.search("[千万億亿兆만억조]", sample):
        text = " ".join([*table.raw.cells.columns, sample])
        codes = [code for script, code in _CURRENCY_BY_SCRIPT.items() if re.search(script, text)]
        # Without evidence, the shared symbol makes the import ask for the currency.
        currency_by_country, default_currency = _EAST_ASIAN_CURRENCIES, codes[0] if len(codes) == 1 else "¥"
    else:
        return None
    country_column = table.find_column("country")
    cells = country_column.cells if country_column else table.build_null_series()
    codes_by_text = {
        text: currency_by_country.get(countries.find_code(text) or "") for text in list_distinct(cells)
    }
    # One table has one unit, even if a few of its companies are foreign.
    local_codes = map_cells(cells, codes_by_text).drop_nulls()
    return money.find_main_currency(local_codes) if 2 * len(local_codes) > len(cells) else default_currency
