"""Parse the amounts, headcount and growth of a company table. Amounts end up in whole currency units."""

import polars as pl

from peerscope.ingest import currencies, headers, periods, plausibility
from peerscope.ingest.column_mapping import MappedColumn
from peerscope.ingest.currencies import AmountFrames
from peerscope.ingest.report import quote_value
from peerscope.ingest.units import SCALE_NAMES
from peerscope.ingest.validation import ColumnParser, list_distinct, map_cells
from peerscope_model.data import schema

# A row's equity value is the first of these fields that it has.
_EQUITY_FIELDS = ("equity_value", "market_value", "deal_value", "round_value")
# A row's currency is that of the first of these fields that it has.
_FIELDS_BY_CURRENCY_PRIORITY = (
    *_EQUITY_FIELDS,
    *(name for name in schema.MONEY_COLUMNS if name not in ("equity_value", "funding_total")),
    "funding_total",
    "share_price",
)
_VALUE_BASIS_BY_TEXT = {
    "market": "market",
    "market cap": "market",
    "round": "round",
    "post money": "round",
    "deal": "deal",
}
# Few tables have a median absolute growth above 300% or below 3%.
_MAX_MEDIAN_GROWTH_FRACTION = 3


def parse_value_basis(text: str) -> str | None:
    return _VALUE_BASIS_BY_TEXT.get(text.lower().replace("-", " "))


def parse_figures(parser: ColumnParser) -> dict[str, pl.Series]:
    """Return the columns that `schema.COMPANIES` and `schema.HISTORY` share, except `id`."""
    periods.align_fiscal_years(parser.table)
    columns = {
        "employees": _parse_employees(parser),
        "revenue_growth": _parse_revenue_growth(parser),
        **periods.parse_date_fields(parser),
    }
    return columns | _parse_money_columns(parser, columns)


def _parse_money_columns(parser: ColumnParser, figures: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Return the schema's monetary columns, `currency` and `value_basis`, given the other `figures`."""
    table = parser.table
    if (equity_column := table.find_column("equity_value")) and equity_column.is_explicit:
        for column in table.find_columns(*headers.VALUE_BASES):
            column.demote_to_attribute(f"equity_value is taken from {quote_value(equity_column.name)}")
    frames: AmountFrames = {}
    for column in table.find_columns(*_FIELDS_BY_CURRENCY_PRIORITY):
        if (frame := _parse_amount_column(parser, column)) is not None:
            frames[column.target_field] = frame
    plausibility.demote_implausible_columns(parser, frames, figures["employees"])
    periods.exclude_partial_flows(parser, frames, figures["financials_as_of"].fill_null(figures["as_of"]))
    rate_dates = figures["as_of"].fill_null(figures["financials_as_of"])
    columns = {"currency": currencies.convert_to_row_currency(parser, frames, rate_dates)}
    plausibility.check_market_values(parser, frames)
    columns |= {name: frames[name]["value"] for name in schema.HISTORY if name in frames}
    return columns | _coalesce_equity_values(parser, frames)


def _parse_amount_column(parser: ColumnParser, column: MappedColumn) -> pl.DataFrame | None:
    """Return the `value` and `currency` of each cell, or None if `column` was demoted."""
    scale = column.unit.scale or parser.table.scale_override or parser.table.raw.title_unit.scale or 1
    if column.target_field == "share_price":  # A table's scale applies to totals only.
        scale = 1
    amounts = parser.parse_numbers(column, scale)
    if amounts is None:
        return None
    if not parser.handle_failures(column, amounts["percent"], "an amount", "Write it like 1200 or $1.2B"):
        return None
    values = amounts["value"].set(amounts["percent"].fill_null(False), None)
    values = parser.exclude_out_of_range(column, values, headers.get_schema_column(column.target_field))
    frame = currencies.assign_currencies(parser, column, values, amounts["currency"], scale)
    if scale > 1:
        column.notes.append(f"in {SCALE_NAMES[scale]}")
    column.notes += sorted(list_distinct(frame["currency"]))[:6]
    return frame


def _parse_basis_column(parser: ColumnParser) -> pl.Series:
    cells = parser.parse_text("value_basis")
    bases = map_cells(cells, {text: parse_value_basis(text) for text in list_distinct(cells)})
    if column := parser.table.find_column("value_basis"):
        parser.handle_failures(
            column, cells.is_not_null() & bases.is_null(), "a basis", "Write market, round or deal"
        )
    return bases


def _coalesce_equity_values(parser: ColumnParser, frames: AmountFrames) -> dict[str, pl.Series]:
    """Merge the `_EQUITY_FIELDS` into `equity_value` and `value_basis`."""
    equity_values, bases = parser.table.build_null_series(pl.Float64), _parse_basis_column(parser)
    for column in parser.table.find_columns(*_EQUITY_FIELDS):
        amounts = frames[column.target_field]["value"]
        if basis := headers.VALUE_BASES.get(column.target_field):
            bases = bases.set(bases.is_null() & equity_values.is_null() & amounts.is_not_null(), basis)
            column.notes.append(f"basis {basis}")
        if (superseded_mask := equity_values.is_not_null() & amounts.is_not_null()).any():
            parser.preserve_originals(column, superseded_mask)
        equity_values = equity_values.fill_null(amounts)
    return {"equity_value": equity_values, "value_basis": bases}


def _parse_employees(parser: ColumnParser) -> pl.Series:
    column = parser.table.find_column("employees")
    if column is None or (amounts := parser.parse_numbers(column, column.unit.scale or 1)) is None:
        return parser.table.build_null_series(pl.Int64)
    counts = parser.exclude_out_of_range(column, amounts["value"], "employees")
    return counts.round(mode="half_away_from_zero").cast(pl.Int64)


def _parse_revenue_growth(parser: ColumnParser) -> pl.Series:
    """Return growth as a fraction. Demote a column that could hold either fractions or percentages."""
    column = parser.table.find_column("revenue_growth")
    if column is None or (amounts := parser.parse_numbers(column)) is None:
        return parser.table.build_null_series(pl.Float64)
    growth, unitless = amounts["value"], amounts.filter(~pl.col("percent"))["value"]
    median = plausibility.compute_median_magnitude(unitless)
    if median is not None and not column.is_fraction:
        is_percent = _infer_percent_unit(
            column,
            median,
            has_percent_majority=2 * len(unitless) < growth.count(),
            is_workbook=parser.table.raw.sheet_name is not None and not parser.table.raw.has_typed_numbers,
        )
        if is_percent is None:
            option = f"--map '{column.name}=revenue_growth:percent'"
            column.demote_to_attribute(f"percent or fraction? Say which: {option}")
            return parser.table.build_null_series(pl.Float64)
        if is_percent:
            growth = growth.zip_with(amounts["percent"].fill_null(True), (growth / 100).round(12))
        column.notes.append("in percent" if is_percent else "0.1 is 10%")
    return parser.exclude_out_of_range(column, growth, "revenue_growth")


def _infer_percent_unit(
    column: MappedColumn, median: float, *, has_percent_majority: bool, is_workbook: bool
) -> bool | None:
    """Return whether the cells without a percent sign, of `median` magnitude, are percentages.

    Return None if that is ambiguous.
    """
    if column.unit.percent and column.is_overridden:
        return True
    if median > _MAX_MEDIAN_GROWTH_FRACTION:
        if column.unit.percent or has_percent_majority:
            return True
        return False if column.is_explicit else None
    if not column.unit.percent:
        return False
    # Under the header "Growth %", a spreadsheet displays 12% but stores 0.12, and often exports 0.12.
    if median >= 1:
        return None if is_workbook else True
    return False if median < 0.5 or is_workbook else None
