"""Determine the period of each row's figures: their date, their fiscal year and the months covered."""

import re
from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from peerscope.ingest import dates, headers
from peerscope.ingest.column_mapping import MappedColumn, MappedTable
from peerscope.ingest.overrides import ATTRIBUTE
from peerscope.ingest.report import quote_value
from peerscope.ingest.text import nullify_missing
from peerscope.ingest.validation import (
    ColumnParser,
    is_valid_date,
    list_distinct,
    map_cells,
    parse_date_cells,
)
from peerscope_model.data import schema

_PARTIAL_PERIOD = (
    r"(?i)(?:\b|\d|_)(?:f?q[1-4]|[1-4]q|[hs][12]|[12]h|hy)(?:\b|\d|fy|_)|\b(?:q|qtr|quarter(?:ly)?|interim|ytd|monthly"
    r"|half|semi.?annual|year.to.date|(?:[1-9]|1[01]|three|six|nine)[ -]?(?:m|mos?|months?))\b"
)
_ANNUAL_PERIOD = r"(?i)(?:\b|_)(?:ltm|ttm|t12m|12 ?m(?:onths)?|trailing|annuali[sz]ed|arr)(?:\b|_)"
_PARTIAL_TITLE = re.compile(
    r"(?i)\b(?:(?:three|six|nine|[369]) months|quarter|half.year) (?:ended|ending|to)\b"
    r"|\b(?:quarterly|half.year(?:ly)?|q[1-4](?: \d{4})?) (?:results|income|earnings)\b"
)
# By value field, the context columns that may hold its date.
_DATE_FIELDS_BY_VALUE = {
    "market_value": ("date",),
    "deal_value": ("deal_date", "date"),
    "round_value": ("round_date",),
    "equity_value": (),
}
# By context column, the lengths of a fiscal year.
_ANNUAL_LENGTHS = {"period_months": (12, 12), "period_weeks": (52, 53), "period_start": (357, 372)}


def align_fiscal_years(table: MappedTable) -> None:
    """Give each row the figures of one year, if the column names have years: `Revenue 2024`.

    A row takes whichever of its last two years has more flows, or else the later one.
    """
    columns_by_field = _group_columns_by_year(table)
    flow_columns = [columns_by_field[field] for field in headers.FLOW_FIELDS if field in columns_by_field]
    if not flow_columns:
        return
    years = sorted({*columns for columns in flow_columns})
    counts = pl.DataFrame(
        {
            str(year): sum(_mark_amounts(columns[year].cells) for columns in flow_columns if year in columns)
            for year in years
        }
    )
    latest_year = pl.max_horizontal(pl.when(pl.col(str(year)) > 0).then(year) for year in years)
    scores = (pl.when(year >= latest_year - 1).then(pl.col(str(year)) * 10_000 + year) for year in years)
    row_years = counts.select(pl.max_horizontal(scores) % 10_000).to_series()
    selected_years = set(row_years.drop_nulls())
    for field, columns in columns_by_field.items():
        # A balance of another year is still the latest known one.
        if selected_years and (field not in headers.BALANCE_SHEET_FIELDS or selected_years <= set(columns)):
            _select_year_cells(table, field, columns, row_years)
    has_undated_flows = len(table.find_columns(*headers.FLOW_FIELDS)) > len(flow_columns)
    if not has_undated_flows and not table.find_column("financials_as_of"):
        table.add_column("Year of the figures", row_years.cast(pl.String), "financials_as_of")


def _mark_amounts(cells: pl.Series) -> pl.Series:
    return cells.str.contains(r"\d").fill_null(False).cast(pl.Int64)


def _group_columns_by_year(table: MappedTable) -> dict[str, dict[int, MappedColumn]]:
    """Return, for each field that is mapped to a column with a year, its columns of that name and unit."""
    columns_by_field: dict[str, dict[int, MappedColumn]] = defaultdict(dict)
    for best in table.find_columns(*headers.FLOW_FIELDS, *headers.BALANCE_SHEET_FIELDS, "revenue_growth"):
        best_match = headers.match_header(best.name)
        if best.is_overridden or best_match is None or best_match.year is None:
            continue
        for column in (*table.find_columns(ATTRIBUTE), best):
            match = headers.match_header(column.name)
            is_same_field = match and match.target_field == best.target_field and column.unit == best.unit
            if match and match.year and is_same_field and not column.is_overridden:
                columns_by_field[best.target_field][match.year] = column
    return columns_by_field


def _select_year_cells(
    table: MappedTable, field: str, columns: Mapping[int, MappedColumn], row_years: pl.Series
) -> None:
    best, cells = table.require_column(field), table.build_null_series()
    for year, column in columns.items():
        cells = column.cells.zip_with(row_years.eq_missing(year), cells)
    if not cells.equals(best.cells):
        best.demote_to_attribute("each row takes its figures from one year")
        table.add_column(f"{field} of that year", cells, field).unit = best.unit


def _parse_context_dates(table: MappedTable, column: MappedColumn) -> pl.Series:
    """Parse `column` without rejecting any cell. If the day and the month are ambiguous, keep the year."""
    cells = nullify_missing(column.cells)
    try:
        iso_dates = parse_date_cells(table, column, cells)
    except dates.AmbiguousDateError:
        iso_dates = map_cells(
            cells, {text: (dates.parse_date(text, "dmy") or "")[:4] for text in list_distinct(cells)}
        )
    return map_cells(iso_dates, {text: text for text in list_distinct(iso_dates) if is_valid_date(text)})


def parse_date_fields(parser: ColumnParser) -> dict[str, pl.Series]:
    """Return `as_of` and `financials_as_of`. A column such as Last Funding Date fills their empty cells."""
    table = parser.table
    columns = {name: parser.parse_dates(name) for name in ("as_of", "financials_as_of")}

    def fill_dates(name: str, column: MappedColumn | None, mask: pl.Series | None = None) -> None:
        if column is not None and column.target_field == ATTRIBUTE:
            iso_dates = _parse_context_dates(table, column)
            iso_dates = iso_dates if mask is None else iso_dates.set(~mask, None)
            if (columns[name].is_null() & iso_dates.is_not_null()).any():
                column.notes.append(f"gives {name}")
                columns[name] = columns[name].fill_null(iso_dates)

    # A date belongs to the row's first value, which becomes its `equity_value`.
    has_value_mask = table.build_false_mask()
    for column in table.find_columns("market_value", "deal_value", "round_value", "equity_value"):
        value_mask = _mark_amounts(column.cells).cast(pl.Boolean) & ~has_value_mask
        has_value_mask |= value_mask
        for context_field in _DATE_FIELDS_BY_VALUE[column.target_field]:
            fill_dates("as_of", table.find_context_column(context_field), value_mask)
    # Elsewhere, a column named Year or Date may be about anything.
    key_column = next(iter(table.find_columns("id", "ticker", "name")), None)
    has_repeated_keys = key_column and 2 * key_column.cells.drop_nulls().is_duplicated().sum() >= len(table)
    if has_repeated_keys or table.find_context_column("period"):
        name = "financials_as_of" if table.find_columns(*headers.FLOW_FIELDS) else "as_of"
        for context_field in ("date", "year"):
            fill_dates(name, table.find_context_column(context_field))
    return columns


def _mark_partial_rows(table: MappedTable, period_ends: pl.Series) -> tuple[pl.Series, str]:
    """Return a mask of the rows whose period is not a past year, and the source of that evidence."""
    mask, evidence = table.build_false_mask(), ""
    fields = ("period", *_ANNUAL_LENGTHS)
    for field, column in ((name, found) for name in fields for found in table.find_context_columns(name)):
        cells = column.cells
        column_mask = cells.str.contains(_PARTIAL_PERIOD) & ~cells.str.contains(_ANNUAL_PERIOD)
        if field == "period_start":
            days = pl.select(
                schema.parse_last_day(pl.lit(period_ends))
                - schema.parse_first_day(pl.lit(_parse_context_dates(table, column)))
            )
            lengths = days.to_series().dt.total_days()
            # A start date over two years earlier is not that of the period.
            column_mask = ~lengths.is_between(*_ANNUAL_LENGTHS[field]) & lengths.is_between(1, 730)
        elif field in _ANNUAL_LENGTHS:
            column_mask |= ~cells.str.extract(r"^(\d{1,2})\b").cast(pl.Int64, strict=False).is_between(
                *_ANNUAL_LENGTHS[field]
            )
        elif "quarter" in column.name.lower():
            column_mask |= cells.str.contains("^[1-4]$")
        if (column_mask := column_mask.fill_null(False)).any():
            mask, evidence = mask | column_mask, f"column {quote_value(column.name)}"
    for column in table.find_columns("financials_as_of") + table.find_context_columns("year"):
        if (column_mask := column.cells.str.contains(dates.FORECAST_YEAR).fill_null(False)).any():
            mask, evidence = mask | column_mask, f"column {quote_value(column.name)}"
    return mask, evidence


def exclude_partial_flows(
    parser: ColumnParser, frames: dict[str, pl.DataFrame], period_ends: pl.Series
) -> None:
    """Exclude from `frames` the flows of rows that cover a quarter or any period other than a year."""
    table = parser.table
    row_mask, row_evidence = _mark_partial_rows(table, period_ends)
    for column in table.find_columns(*headers.FLOW_FIELDS):
        mask, evidence = row_mask, row_evidence
        if _PARTIAL_TITLE.search(table.raw.title) and not column.is_overridden:
            mask, evidence = ~table.build_false_mask(), "the title"
        if not re.search(_ANNUAL_PERIOD, column.name):
            frame = frames[column.target_field]
            problem = f"for a forecast or a period other than twelve months, according to {evidence}"
            values = parser.exclude_values(
                column, frame["value"], mask & frame["value"].is_not_null(), problem
            )
            frames[column.target_field] = frame.with_columns(value=values)
