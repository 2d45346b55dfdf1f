"""Determine the currency of each amount, and convert the amounts of each row to one currency."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from peerscope.ingest import currency_evidence, headers
from peerscope.ingest.column_mapping import MappedColumn, MappedTable
from peerscope.ingest.report import format_count, format_examples, quote_value
from peerscope.ingest.text import nullify_missing
from peerscope.ingest.units import MINOR_UNITS, SHARED_SYMBOLS, parse_currency
from peerscope.ingest.validation import MAX_INVALID_SHARE, ColumnParser, list_distinct, map_cells
from peerscope_model.data import money, schema

# Target field -> a frame with the `value` and `currency` of each row.
type AmountFrames = dict[str, pl.DataFrame]

_MARKET_FIELDS = ("equity_value", "enterprise_value", "share_price", *headers.VALUE_BASES)
_RATES_REMEDY = "To supply rates, import exchange_rates.csv with the columns currency, base, date and rate"


def describe_invalid_currency(text: str) -> tuple[str, str]:
    """Return the problem and the remedy for the unsupported currency `text`."""
    if text in MINOR_UNITS:
        return (
            f"{quote_value(text)} is a hundredth of a currency, used for prices but not always for totals.",
            "Give amounts in whole units, with that currency's code, such as GBP.",
        )
    return f"{quote_value(text)} is not a known currency.", "Use an ISO 4217 code such as USD, EUR or GBP."


def describe_missing_rates(companies: pl.DataFrame, rates: money.ExchangeRates) -> str | None:
    """Return a warning that names the `companies` whose amounts `rates` cannot convert, or None."""
    rows = companies.filter(pl.any_horizontal(pl.col(schema.MONEY_COLUMNS).is_not_null())).drop_nulls(
        "currency"
    )
    rows = rows.filter(np.isnan(rates.get_rates(rows["currency"], rows["as_of"], money.DEFAULT_CURRENCY)))
    if rows.is_empty():
        return None
    examples = format_examples(
        f"{quote_value(name)} ({code})"
        for name, code in rows.select(pl.coalesce("name", "id"), "currency").rows()
    )
    return (
        f"No exchange rate covers {', '.join(sorted(list_distinct(rows['currency'])))}, so the amounts of "
        f"{len(rows):,} of the companies cannot be compared with those in other currencies: {examples}. "
        f"{_RATES_REMEDY}."
    )


def _parse_currency_cells(column: MappedColumn) -> pl.Series:
    """Parse `column` into ISO codes and shared symbols. Other text is unchanged."""
    cells = nullify_missing(column.cells)
    return map_cells(cells, {text: parse_currency(text) or text for text in list_distinct(cells)})


def _list_invalid_codes(currencies: pl.Series) -> list[str]:
    return sorted(code for code in list_distinct(currencies) if not money.is_currency(code))


def _find_currency_columns(table: MappedTable, amount_field: str) -> list[MappedColumn]:
    """Return the columns that may hold the currency of `amount_field`, best first.

    Shares often trade in a currency other than that of the financial statements.
    """
    shared_fields = ("currency", "reporting_currency")
    if amount_field not in _MARKET_FIELDS:
        shared_fields = shared_fields[::-1]
    return table.find_columns(headers.get_currency_field(amount_field), *shared_fields)


def _coalesce_currencies(table: MappedTable, sources: Sequence[pl.Series | str | None]) -> pl.Series:
    """Take each row's first non-null currency. A later code replaces a shared symbol that it fits."""
    currencies = table.build_null_series()
    for source in sources:
        if source is None:
            continue
        candidates = source if isinstance(source, pl.Series) else table.build_null_series().fill_null(source)
        for symbol, (codes, _) in SHARED_SYMBOLS.items():
            currencies = currencies.set(
                (currencies.eq(symbol) & candidates.is_in(codes)).fill_null(False), None
            )
        currencies = currencies.fill_null(candidates)
    return currencies


def _limit_currency_override(
    parser: ColumnParser, column: MappedColumn, row_currencies: pl.Series
) -> pl.Series | str | None:
    """Return the currency of the header or mapping of `column`. Report the rows that contradict a mapping.

    If some of `row_currencies` are unsupported, a mapping applies only to the rows without a valid one.
    """
    currency = column.unit.currency
    if not (column.is_overridden and currency and money.is_currency(currency)):
        return currency
    invalid_mask = row_currencies.is_in(_list_invalid_codes(row_currencies))
    other_mask = ((row_currencies != currency) & ~invalid_mask & column.cells.is_not_null()).fill_null(False)
    if not other_mask.any():
        return currency
    outcome = (
        "keep that currency, despite the mapping to" if invalid_mask.any() else "are read, as mapped, as"
    )
    other_codes = sorted(list_distinct(row_currencies.filter(other_mask)))
    problem = f"in rows of {', '.join(other_codes)} {outcome} {currency}"
    issue = parser.table.raw.build_cell_issue(column.name, other_mask.arg_true(), problem)
    parser.report.warnings.append(issue.format_message())
    return (
        parser.table.build_null_series().fill_null(currency).set(other_mask, None)
        if invalid_mask.any()
        else currency
    )


def _find_currencies(
    parser: ColumnParser, column: MappedColumn, amounts: pl.Series, cell_currencies: pl.Series, scale: int
) -> pl.Series:
    """Take each currency from the first of: its cell, the header, a currency column, the title, the scale."""
    table = parser.table
    currency_columns = _find_currency_columns(table, column.target_field)
    row_currencies = [_parse_currency_cells(other) for other in currency_columns]
    is_market_field = column.target_field in ("market_value", "enterprise_value")
    has_only_reporting = is_market_field and [other.target_field for other in currency_columns] == [
        "reporting_currency"
    ]
    stated_currencies = _coalesce_currencies(table, [] if has_only_reporting else row_currencies)
    sources = [cell_currencies, _limit_currency_override(parser, column, stated_currencies)]
    if has_only_reporting:
        sources.append(table.raw.title_unit.currency)
        unstated_mask = _coalesce_currencies(table, sources).is_null() & amounts.is_not_null()
        sources.append(row_currencies[0].set(~unstated_mask, None))
        currency_evidence.check_trading_currency(table, column, row_currencies[0].set(~unstated_mask, None))
    currencies = _coalesce_currencies(table, [*sources, stated_currencies, table.raw.title_unit.currency])
    if (currencies.is_null() & amounts.is_not_null()).any() and not table.is_canonical:
        currencies = currencies.fill_null(
            currency_evidence.infer_regional_currency(table, column, scale) or currencies
        )
    return currencies.set(amounts.is_null(), None)


def _resolve_minor_units(
    table: MappedTable, column: MappedColumn, amounts: pl.Series, currencies: pl.Series
) -> tuple[pl.Series, pl.Series]:
    """Convert the `amounts` labeled as hundredths, such as GBp, where the table shows their real unit."""
    if not (minor_mask := currencies.is_in(list(MINOR_UNITS)).fill_null(False)).any():
        return amounts, currencies
    if column.target_field == "share_price":
        divisors = table.build_null_series(pl.Int64).fill_null(100)
    else:
        divisors = currency_evidence.infer_minor_divisors(table, minor_mask)
    if column.target_field not in _MARKET_FIELDS:  # A market cap in pence says nothing about the statements.
        divisors = divisors.replace(100, None)
    resolved_mask = minor_mask & divisors.is_not_null()
    for divisor in divisors.filter(resolved_mask).unique().sort():
        column.notes.append(
            "hundredths are converted" if divisor > 1 else "totals are whole units, though prices are not"
        )
    return (amounts / divisors).zip_with(resolved_mask, amounts), currencies.replace(MINOR_UNITS).zip_with(
        resolved_mask, currencies
    )


def assign_currencies(
    parser: ColumnParser, column: MappedColumn, amounts: pl.Series, cell_currencies: pl.Series, scale: int
) -> pl.DataFrame:
    """Return the `value` and `currency` of each of `amounts`, whose cells name `cell_currencies`."""
    table = parser.table
    currency_columns = _find_currency_columns(table, column.target_field)
    currencies = _find_currencies(parser, column, amounts, cell_currencies, scale)
    amounts, currencies = _resolve_minor_units(table, column, amounts, currencies)
    for symbol, (codes, default_code) in SHARED_SYMBOLS.items():
        if default_code is None and len(indexes := (currencies == symbol).arg_true()):
            problem = f"{symbol} is ambiguous: it may be {' or '.join(codes)}."
            remedy = f"Specify the currency, as in --map currency={codes[0]}."
            raise table.raw.build_cell_error(column.name, indexes[0], problem, remedy)
        currencies = currencies.replace(symbol, default_code)

    invalid_codes = _list_invalid_codes(currencies)
    invalid_mask = currencies.is_in(invalid_codes).fill_null(False)
    if column.is_explicit and invalid_mask.sum() > MAX_INVALID_SHARE * amounts.count():
        index = invalid_mask.arg_true()[0]
        source = next(other for other in currency_columns if other.cells[index] == currencies[index])
        raise table.raw.build_cell_error(source.name, index, *describe_invalid_currency(currencies[index]))
    examples = ", ".join(map(quote_value, invalid_codes[:5]))
    code = MINOR_UNITS.get(invalid_codes[0], "CODE") if invalid_codes else "CODE"
    option = f"--map '{column.name}={column.target_field}:{code}'"
    problem = f"in {examples}, which is not a supported currency; {option} reads them as whole {code}"
    amounts = parser.exclude_values(column, amounts, invalid_mask, problem)
    return pl.DataFrame({"value": amounts, "currency": currencies.set(invalid_mask, None)})


def _select_row_currencies(parser: ColumnParser, frames: AmountFrames) -> pl.Series:
    """Take the currency of each row's first amount, else of a currency column, else the most frequent."""
    table = parser.table
    currencies, has_amount_mask = table.build_null_series(), table.build_false_mask()
    for frame in frames.values():
        currencies = currencies.fill_null(frame["currency"])
        has_amount_mask |= frame["value"].is_not_null()
    default_codes = {symbol: default_code for symbol, (_, default_code) in SHARED_SYMBOLS.items()}
    currency_columns = table.find_columns("currency", "reporting_currency")
    for column in currency_columns:
        codes = _parse_currency_cells(column).replace(default_codes | MINOR_UNITS)
        invalid_mask = codes.is_in(_list_invalid_codes(codes))
        currencies = currencies.fill_null(
            parser.exclude_values(column, codes, invalid_mask, "not a supported currency")
        )
    # In a history and in a partial row, a null currency stands for that of the company.
    needs_currency = table.kind == "companies" and not table.allows_partial_rows
    if needs_currency and (missing_mask := has_amount_mask & currencies.is_null()).any():
        main_currency = money.find_main_currency(currencies)
        # An empty cell of an explicit currency column stays null, which the model reads as the main currency.
        if not any(column.is_explicit for column in currency_columns):
            currencies = currencies.set(missing_mask, main_currency)
        parser.report.notes.append(
            f"{table.raw.file}: no currency is named in {format_count(missing_mask.sum(), 'row')}, so "
            f"{main_currency} is assumed. --map currency=CODE says otherwise."
        )
    return currencies


def convert_to_row_currency(parser: ColumnParser, frames: AmountFrames, rate_dates: pl.Series) -> pl.Series:
    """Return each row's currency, and convert `frames` to it in place at the rates of `rate_dates`."""
    row_currencies = _select_row_currencies(parser, frames)
    for target_field, frame in frames.items():
        column = parser.table.require_column(target_field)
        foreign_mask = (frame["currency"] != row_currencies).fill_null(False)
        if not foreign_mask.any():
            continue
        amounts = frame["value"].to_numpy().copy()
        for currency in list_distinct(row_currencies.filter(foreign_mask)):
            rows = (foreign_mask & (row_currencies == currency)).arg_true()
            amounts[rows] *= parser.rates.get_rates(frame["currency"][rows], rate_dates[rows], currency)
        converted = pl.Series(amounts, nan_to_null=True)
        no_rate_mask = foreign_mask & converted.is_null()
        if no_rate_mask.any():
            pairs = (frame["currency"] + " to " + row_currencies).filter(no_rate_mask)
            problem = f"with no exchange rate from {', '.join(sorted(list_distinct(pairs)))}"
            parser.exclude_values(column, converted, no_rate_mask, problem)
            note = f"{_RATES_REMEDY}. Then import {parser.table.raw.file} again."
            if note not in parser.report.notes:
                parser.report.notes.append(note)
        parser.preserve_originals(column, foreign_mask)
        if len(converted_rows := (foreign_mask & ~no_rate_mask).arg_true()):
            problem = "in another currency than their row, and converted"
            issue = parser.table.raw.build_cell_issue(column.name, converted_rows, problem)
            parser.report.notes.append(issue.format_message())
        frames[target_field] = frame.with_columns(value=converted)
    return row_currencies
