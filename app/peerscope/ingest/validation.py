"""Parse mapped columns as numbers, dates or text, and exclude or reject the invalid cells."""

import re
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import polars as pl

from peerscope.ingest import dates, numbers
from peerscope.ingest.column_mapping import MappedColumn, MappedTable
from peerscope.ingest.report import ParseReport, quote_value
from peerscope.ingest.text import nullify_missing, to_snake_case
from peerscope_model.catalog.columns import build_category_key
from peerscope_model.data import money, schema

AMOUNT_SCHEMA = pl.Schema({"value": pl.Float64(), "currency": pl.String(), "percent": pl.Boolean()})
# The import fails if a larger share of a vendor's column cannot be parsed.
MAX_INVALID_SHARE = 0.25

_MAX_AMOUNT = 1e17  # The largest companies are worth 1e16 rupiah.
_MIN_POSITIVE_AMOUNT = 1e-9
_MIN_DATE_YEAR = 1700
# Spreadsheets convert the ranges 1-10 and 11-50 to dates.
_RANGE_AS_DATE = re.compile(r"(?i)\d{1,2}[- .]+[a-z]{3}|[a-z]{3}[- .]+\d\d|\d{4}-\d\d-\d\d")


class ValidRange(NamedTuple):
    """The inclusive bounds of a numeric field."""

    low: float
    high: float

    def describe_violation(self) -> str:
        if self.high < 1e7:
            return f"outside {self.low:.0f} to {self.high:.0f}"
        if self.low < 0:
            return "too large"
        return "negative or too large" if self.low == 0 else "zero, negative or too large"


_VALID_RANGES = {
    **dict.fromkeys(schema.MONEY_COLUMNS, ValidRange(-_MAX_AMOUNT, _MAX_AMOUNT)),
    **dict.fromkeys(("funding_total", "revenue", "total_assets", "debt", "cash"), ValidRange(0, _MAX_AMOUNT)),
    **dict.fromkeys(("equity_value", "share_price", "rate"), ValidRange(_MIN_POSITIVE_AMOUNT, _MAX_AMOUNT)),
    "employees": ValidRange(0, 5_000_000),
    "revenue_growth": ValidRange(-1, 1e6),
    "weight": ValidRange(0, 1e15),
}


def get_valid_range(field: str) -> ValidRange:
    return ValidRange(1200, date.today().year + 1) if field == "founded_year" else _VALID_RANGES[field]


def is_valid_date(iso_date: str) -> bool:
    """Return whether `iso_date` exists and lies between 1700 and next year."""
    return dates.is_calendar_date(iso_date) and _MIN_DATE_YEAR <= int(iso_date[:4]) <= date.today().year + 1


def get_original_attribute(name: str) -> str:
    """Return the name of the attribute that preserves the original text of the field `name`."""
    return f"{name}_as_given"


def list_distinct(cells: pl.Series) -> list[str]:
    """List the distinct non-null values of `cells`, in no particular order."""
    return cells.drop_nulls().unique().to_list()


def map_cells(
    cells: pl.Series, results: Mapping[str, object], dtype: type[pl.DataType] = pl.String
) -> pl.Series:
    """Replace each cell with its entry in `results`, or with null. Each distinct cell is parsed only once."""
    if not results:
        return pl.Series(cells.name, dtype=dtype).extend_constant(None, len(cells))
    keys, values = pl.Series(list(results), dtype=pl.String), pl.Series(list(results.values()), dtype=dtype)
    return cells.replace_strict(keys, values, default=None, return_dtype=dtype)


def unify_spellings(cells: pl.Series) -> pl.Series:
    """Replace values that differ only in case or punctuation with their most frequent spelling."""
    counts = cells.drop_nulls().rename("text").value_counts().sort("count", "text", descending=[True, False])
    spellings: dict[str, str] = {}
    return map_cells(
        cells, {text: spellings.setdefault(build_category_key(text), text) for text in counts["text"]}
    )


def infer_decimal_mark(table: MappedTable, cells: pl.Series) -> str | None:
    """Return the decimal mark for ambiguous `cells` such as `1,234`, or None if nothing determines it."""
    if table.decimal_mark_override:
        return table.decimal_mark_override
    if numbers.find_ambiguous_indexes(cells).is_empty():
        return "."
    # Extracting the digits of a million prices takes a second, and a sample of them usually suffices.
    if numbers.detect_decimal_marks(cells.head(1_000)) == {"."} and not cells.str.contains(r",|\..*\.").any():
        return "."
    if not (marks := numbers.detect_decimal_marks(cells)):
        return table.raw.decimal_mark
    return marks.pop() if len(marks) == 1 else None


def describe_ambiguous_number(text: str) -> str:
    return f"{quote_value(text)} is ambiguous: its separator may be for decimals or for thousands."


def parse_amount_cells(cells: pl.Series, decimal_mark: str, default_scale: float = 1) -> pl.DataFrame:
    """Parse `cells` into a frame of `AMOUNT_SCHEMA`. `value` is null where a cell is not an amount."""
    floats = pl.Series(dtype=pl.Float64).extend_constant(None, len(cells))
    if decimal_mark == "." and default_scale == 1:
        floats = cells.cast(pl.Float64, strict=False).fill_nan(None)
    cells = cells.set(floats.is_not_null(), None)
    texts = pl.Series("text", list_distinct(cells), pl.String)
    rows = [numbers.parse_amount(text, decimal_mark, default_scale) or (None, None, None) for text in texts]
    amounts = pl.DataFrame(rows, AMOUNT_SCHEMA, orient="row").with_columns(texts)
    amounts = cells.to_frame("text").join(amounts, on="text", how="left", maintain_order="left").drop("text")
    return amounts.with_columns(pl.col("value").fill_null(floats), pl.col("percent").fill_null(False))


def parse_context_amounts(
    table: MappedTable, column: MappedColumn | None, max_row_count: int | None = None
) -> pl.Series:
    """Parse `column` as evidence about other columns. Invalid cells, or a missing column, give null."""
    if column is None:
        return table.build_null_series(pl.Float64)
    cells = column.cells[:max_row_count]
    return parse_amount_cells(cells, infer_decimal_mark(table, cells) or ".", column.unit.scale or 1)["value"]


def parse_date_cells(table: MappedTable, column: MappedColumn, cells: pl.Series) -> pl.Series:
    """Parse `cells` into ISO text or null, with the date order of `column` or else that of `table`."""
    texts = cells.drop_nulls().unique(maintain_order=True).to_list()
    try:
        order = column.date_order or dates.detect_date_order(texts)
        return map_cells(cells, {text: dates.parse_date(text, order) for text in texts})
    except dates.AmbiguousDateError:
        return map_cells(cells, {text: dates.parse_date(text, table.raw.date_order) for text in texts})


class ColumnParser:
    """Parses the columns of `table`, and records invalid cells in `report`."""

    def __init__(
        self, table: MappedTable, report: ParseReport, rates: money.ExchangeRates = money.ECB_RATES
    ) -> None:
        self.table = table
        self.report = report
        self.rates = rates
        # Attributes that are not columns of the file, such as the original text of excluded cells.
        self.derived_attributes: dict[str, pl.Series] = {}

    def preserve_originals(self, column: MappedColumn, mask: pl.Series) -> None:
        """Store the cells of `column` where `mask` is true in the attribute `FIELD_as_given`."""
        originals = column.cells.set(~mask.fill_null(False), None)
        name = get_original_attribute(column.target_field)
        previous = self.derived_attributes.get(name)
        self.derived_attributes[name] = originals if previous is None else previous.fill_null(originals)

    def exclude_values(
        self, column: MappedColumn, values: pl.Series, mask: pl.Series, problem: str
    ) -> pl.Series:
        """Return `values` with null where `mask` is true. Report those cells and preserve their text."""
        mask = mask.fill_null(False)
        if not mask.any():
            return values
        self.report.invalid_values.append(
            self.table.raw.build_cell_issue(column.name, mask.arg_true(), problem)
        )
        self.preserve_originals(column, mask)
        return values.set(mask, None)

    def exclude_out_of_range(self, column: MappedColumn, values: pl.Series, field: str) -> pl.Series:
        """Exclude the `values` outside the valid range of `field`."""
        bounds = get_valid_range(field)
        valid_mask = (values >= bounds.low) & (values <= bounds.high)
        return self.exclude_values(column, values, ~valid_mask, bounds.describe_violation())

    def handle_failures(
        self, column: MappedColumn, failed_mask: pl.Series, expected: str, remedy: str
    ) -> bool:
        """Handle the cells that could not be parsed as `expected`. Return False if `column` was demoted.

        An inferred column in which most cells failed is demoted to an attribute. Otherwise the
        cells are excluded, unless the column is explicit or their share exceeds `MAX_INVALID_SHARE`.
        """
        failed_count, cell_count = failed_mask.sum(), column.cells.count()
        if not failed_count:
            return True
        is_guess = not column.is_explicit and to_snake_case(column.name) != column.target_field
        if is_guess and 2 * failed_count > cell_count:
            column.demote_to_attribute(f"named like {column.target_field}, but its cells are not {expected}")
            return False
        if column.is_explicit or failed_count > MAX_INVALID_SHARE * cell_count:
            index = failed_mask.arg_true()[0]
            problem = f"{quote_value(column.cells[index])} is not {expected}."
            if failed_count > 1:
                problem += f" The column has {failed_count - 1:,} more like it."
            remedy = f"{remedy}, leave the cell empty, or use --map '{column.name}=attribute'."
            raise self.table.raw.build_cell_error(column.name, index, problem, remedy)
        self.exclude_values(column, column.cells, failed_mask, f"not {expected}")
        return True

    def parse_text(self, target_field: str) -> pl.Series:
        column = self.table.find_column(target_field)
        return nullify_missing(column.cells) if column else self.table.build_null_series()

    def parse_numbers(self, column: MappedColumn, default_scale: float = 1) -> pl.DataFrame | None:
        """Parse `column` into a frame of `AMOUNT_SCHEMA`. Return None if the column was demoted."""
        cells = numbers.resolve_trend_arrows(nullify_missing(column.cells))
        decimal_mark = self._require_decimal_mark(column, cells)
        amounts = parse_amount_cells(cells, decimal_mark, default_scale)
        if decimal_mark == ",":
            column.notes.append("decimal comma")
        unparsed = cells.set(amounts["value"].is_not_null(), None)
        texts = list_distinct(unparsed)
        ranges = {text: bounds for text in texts if (bounds := numbers.parse_range(text, decimal_mark))}
        if column.target_field == "employees":
            midpoints = map_cells(
                unparsed, {text: sum(bounds) / 2 for text, bounds in ranges.items()}, pl.Float64
            )
            amounts = amounts.with_columns(pl.col("value").fill_null(midpoints))
            if ranges:
                column.notes.append("a range counts as its midpoint")
                self.preserve_originals(column, midpoints.is_not_null())
            unusable = [text for text in texts if text not in ranges and _RANGE_AS_DATE.fullmatch(text)]
            problem = "turned into dates by a spreadsheet"
        else:
            unusable = [text for text in texts if text in ranges or re.match(r"(?i)<|less than", text)]
            problem = "ranges, not amounts"
        cells = self.exclude_values(column, cells, unparsed.is_in(unusable), problem)
        failed_mask = cells.is_not_null() & amounts["value"].is_null()
        is_usable = self.handle_failures(column, failed_mask, "a number", "Write it like 1200, $1.2B or 12%")
        return amounts if is_usable else None

    def parse_dates(self, target_field: str) -> pl.Series:
        column = self.table.find_column(target_field)
        if column is None:
            return self.table.build_null_series()
        cells = nullify_missing(column.cells)
        cells = self.exclude_values(column, cells, cells.str.contains(dates.FORECAST_YEAR), "for a forecast")
        try:
            iso_dates = parse_date_cells(self.table, column, cells)
        except dates.AmbiguousDateError as error:
            index = (cells == error.text).arg_true()[0]
            problem = f"{quote_value(error.text)} is ambiguous: the day or the month may come first."
            remedy = "Add --map dates=dmy or --map dates=mdy."
            raise self.table.raw.build_cell_error(column.name, index, problem, remedy) from None
        failed_mask = cells.is_not_null() & iso_dates.is_null()
        if not self.handle_failures(
            column, failed_mask, "a date", "Write it like 2011, 2011-06 or 2011-06-30"
        ):
            return self.table.build_null_series()
        invalid = [iso_date for iso_date in list_distinct(iso_dates) if not is_valid_date(iso_date)]
        return self.exclude_values(
            column, iso_dates, iso_dates.is_in(invalid), "not a calendar date, or out of range"
        )

    def parse_years(self, target_field: str) -> pl.Series:
        column = self.table.find_column(target_field)
        if column is None:
            return self.table.build_null_series(pl.Int64)
        cells = nullify_missing(column.cells)
        years = map_cells(cells, {text: dates.parse_year(text) for text in list_distinct(cells)}, pl.Int64)
        if not self.handle_failures(
            column, cells.is_not_null() & years.is_null(), "a year", "Write it like 2011"
        ):
            return self.table.build_null_series(pl.Int64)
        return self.exclude_out_of_range(column, years, target_field)

    def _require_decimal_mark(self, column: MappedColumn, cells: pl.Series) -> str:
        if column.target_field == "employees" and not (column.unit.scale or self.table.decimal_mark_override):
            indexes = numbers.find_ambiguous_indexes(cells)
            if len(indexes) and not numbers.detect_decimal_marks(cells):
                # A headcount is an integer, so the separator in 1.234 groups thousands.
                return "." if "," in cells[indexes[0]] else ","
        if decimal_mark := infer_decimal_mark(self.table, cells):
            return decimal_mark
        index = numbers.find_ambiguous_indexes(cells)[0]
        problem = describe_ambiguous_number(cells[index])
        remedy = "Add --map decimal=comma or --map decimal=point."
        raise self.table.raw.build_cell_error(column.name, index, problem, remedy)
