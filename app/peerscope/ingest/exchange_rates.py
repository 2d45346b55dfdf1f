"""Parse the `exchange_rates` table in its long and wide layouts, and check the direction of each rate."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from peerscope.ingest.column_mapping import MappedColumn, MappedTable
from peerscope.ingest.currencies import describe_invalid_currency
from peerscope.ingest.overrides import ATTRIBUTE
from peerscope.ingest.report import ParseReport, quote_value
from peerscope.ingest.text import nullify_missing, to_snake_case
from peerscope.ingest.units import parse_currency
from peerscope.ingest.validation import MAX_INVALID_SHARE, ColumnParser, list_distinct, map_cells
from peerscope_model.data import money, schema
from peerscope_model.errors import InvalidInputError

_KEY_COLUMNS = ("currency", "base", "date")
# Applied to the snake_case text of a header or cell. A group that is absent comes from another column.
_PAIR_PATTERNS = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?P<currency>[a-z]{3})_per_(?:1_)?(?P<base>[a-z]{3})",
        r"(?:1_)?(?P<base>[a-z]{3})(?:_|_to_|_in_)?(?P<currency>[a-z]{3})(?:_x|_curncy)?",
        r"(?:(?:currency_)?units?_)?per_(?:1_)?(?P<base>[a-z]{3})",
        r"(?P<currency>[a-z]{3})_per_(?:currency_)?unit",
        r"(?:value_)?(?:to|in)_(?P<currency>[a-z]{3})",
    )
)
_RATE_WORDS = re.compile(r"^(?:(?:exchange|fx|spot)_)?rate_|_(?:(?:exchange|fx|spot)_)?rate$")
# The Kuwaiti dinar, the most valuable currency, is worth about 3.3. Codes in X, such as gold, are exempt.
_MAX_UNIT_VALUE_USD = 4
# The largest factor between a pair's median rate and the reference rate. A budget rate is well within it.
_MAX_REFERENCE_RATIO = 3
# Beyond this factor, a rate whose inverse is three times closer to the reference rate is inverted.
_MIN_INVERTED_RATIO = 1.15
_DIRECTION_REMEDY = (
    "Use the columns currency, base, date and rate, where 1 base buys `rate` of currency (TWD, USD, "
    "2025-06-30, 29.2), or add --map base=USD if the rates are units per dollar."
)


class _CurrencyPair(NamedTuple):
    """One unit of `base` buys a rate's units of `currency`. None stands for each row's own currency."""

    currency: str | None
    base: str | None


def _parse_pair(text: str) -> _CurrencyPair | None:
    """Parse `USD/TWD`, `USDTWD=X`, `TWD per USD`, `units per USD` or `USD per unit`."""
    key = _RATE_WORDS.sub("", to_snake_case(text))
    for pattern in _PAIR_PATTERNS:
        if match := pattern.fullmatch(key):
            codes = {name: code.upper() for name, code in match.groupdict().items()}
            if all(map(money.is_currency, codes.values())):
                return _CurrencyPair(codes.get("currency"), codes.get("base"))
    return None


def _parse_header_pair(column_name: str) -> _CurrencyPair | None:
    if money.is_currency(column_name):
        return _CurrencyPair(column_name, None)
    return _parse_pair(column_name)


def is_rate_header(column_name: str) -> bool:
    """Return whether `column_name` is a currency code or names a currency pair."""
    return _parse_header_pair(column_name) is not None


def has_currency_pairs(cells: pl.Series) -> bool:
    """Return whether the first of `cells` is a pair such as `USD/TWD`."""
    return any(map(_parse_pair, cells.drop_nulls().head(1)))


def _parse_code_column(parser: ColumnParser, target_field: str) -> pl.Series | None:
    """Parse ISO codes. A provider's full list has a few others, such as BTC, which are excluded."""
    table = parser.table
    if (column := table.find_column(target_field)) is None:
        return None
    table.check_no_nulls(column, column.cells)
    codes = {text: parse_currency(text) or "" for text in list_distinct(column.cells)}
    cells = map_cells(column.cells, {text: code for text, code in codes.items() if money.is_currency(code)})
    if cells.null_count() > MAX_INVALID_SHARE * len(cells):
        index = cells.is_null().arg_true()[0]
        raise table.raw.build_cell_error(column.name, index, *describe_invalid_currency(column.cells[index]))
    return parser.exclude_values(column, cells, cells.is_null(), "not a supported currency")


def _parse_row_pairs(parser: ColumnParser) -> tuple[pl.Series | None, pl.Series | None]:
    """Return each row's currency and base, or None for one that the table has no column for."""
    table = parser.table
    column = table.find_column("pair")
    if column is None or table.find_column("currency"):
        return _parse_code_column(parser, "currency"), _parse_code_column(parser, "base")
    table.check_no_nulls(column, column.cells)
    pairs = {text: pair for text in list_distinct(column.cells) if (pair := _parse_pair(text)) and all(pair)}
    if len(invalid_indexes := (~column.cells.is_in(list(pairs))).arg_true()):
        problem = f"{quote_value(column.cells[invalid_indexes[0]])} is not a currency pair."
        remedy = "Write it like USD/TWD, for the units of TWD that 1 USD buys."
        raise table.raw.build_cell_error(column.name, invalid_indexes[0], problem, remedy)
    return (
        map_cells(column.cells, {text: pair.currency for text, pair in pairs.items()}),
        map_cells(column.cells, {text: pair.base for text, pair in pairs.items()}),
    )


def _find_rate_columns(table: MappedTable) -> list[tuple[MappedColumn, _CurrencyPair]]:
    """Return each column of rates, with the currencies that its header names."""
    columns = [
        (column, pair)
        for column in table.find_columns("rate", ATTRIBUTE)
        if (pair := _parse_header_pair(column.name))
    ]
    rate_column = table.find_column("rate")
    if not columns or (rate_column and rate_column.is_explicit and not is_rate_header(rate_column.name)):
        return [(table.require_column("rate"), _CurrencyPair(None, None))]
    # A long table often gives each rate in both directions.
    return columns[:1] if table.find_column("currency") else columns


def parse_rate_table(table: MappedTable, report: ParseReport) -> pl.DataFrame:
    """Convert `table` to `schema.EXCHANGE_RATES`. Reject rates of an unstated or implausible direction."""
    parser, frames = ColumnParser(table, report), []
    row_currencies, row_bases = _parse_row_pairs(parser)
    date_column = table.require_column("date")
    table.check_no_nulls(date_column, nullify_missing(date_column.cells))
    dates = parser.parse_dates("date")
    for column, pair in _find_rate_columns(table):
        currency, base = pair.currency or row_currencies, pair.base or row_bases
        # Under "USD per unit", the row's currency is the base. A bare "USD" could be either direction.
        if base is None and pair.currency and not money.is_currency(column.name):
            base = row_currencies
        if currency is None or base is None:
            raise InvalidInputError(
                f"{table.raw.file}, column {quote_value(column.name)}: the direction of the rates is "
                "ambiguous, since the table does not state both a currency and a base.",
                remedy=_DIRECTION_REMEDY,
                field=column.name,
                file=table.raw.file,
            )
        column.target_field, column.is_explicit = "rate", True
        if (amounts := parser.parse_numbers(column)) is not None:
            rates = parser.exclude_out_of_range(column, amounts["value"], "rate")
            frame = pl.select(currency=pl.lit(currency), base=pl.lit(base), date=dates, rate=rates)
            frames.append(frame.drop_nulls().filter(pl.col("currency") != pl.col("base")))
            _check_direction(table, column, frames[-1])
    table.mark_attributes_unused()
    return schema.conform_table(pl.concat(frames), schema.EXCHANGE_RATES)


def _check_direction(table: MappedTable, column: MappedColumn, rates: pl.DataFrame) -> None:
    """Reject a pair of `rates` that contradicts the reference rates or makes a currency too valuable."""
    for (currency, base), rows in rates.group_by("currency", "base", maintain_order=True):
        currency_values, base_values = (
            money.ECB_RATES.get_rates(rows[name], rows["date"], "USD") for name in ("currency", "base")
        )
        log_rates, problem = np.log(rows["rate"].to_numpy()), None
        log_references = np.log(base_values / currency_values)
        if not np.isnan(log_references).any():
            error, inverse_error = (np.median(abs(sign * log_rates - log_references)) for sign in (1, -1))
            is_inverted = error > max(np.log(_MIN_INVERTED_RATIO), 3 * inverse_error)
            if is_inverted or error > np.log(_MAX_REFERENCE_RATIO):
                problem = f"the reference rate is {np.exp(log_references[-1]):.6g}"
        for code, log_values in (
            (currency, np.log(base_values) - log_rates),
            (base, np.log(currency_values) + log_rates),
        ):
            if not str(code).startswith("X") and np.median(log_values) > np.log(_MAX_UNIT_VALUE_USD):
                problem = problem or f"1 {code} would be worth {np.exp(log_values[-1]):,.0f} USD"
        if problem:
            raise InvalidInputError(
                f"{table.raw.file}, column {quote_value(column.name)}: 1 {base} buys {rows['rate'][-1]:.6g} "
                f"{currency} on {rows['date'][-1]}, but {problem}.",
                remedy="Swap the currency and the base if the rates are inverted, and quote them for 1 unit.",
                field=column.name,
                file=table.raw.file,
            )


def merge_rates(frames: Sequence[pl.DataFrame]) -> pl.DataFrame | None:
    """Combine `frames` into one sorted row per pair and date. Two different rates for one are an error."""
    if not frames:
        return None
    rates = pl.concat(frames).unique().sort(*_KEY_COLUMNS, "rate")
    if len(conflicts := rates.filter(pl.struct(_KEY_COLUMNS).is_duplicated())):
        currency, base, date, rate = conflicts.row(0)
        raise InvalidInputError(
            f"On {date}, 1 {base} buys both {rate:g} and {conflicts['rate'][1]:g} {currency}.",
            remedy="Keep one rate for each currency, base and date.",
            field="rate",
        )
    return rates
