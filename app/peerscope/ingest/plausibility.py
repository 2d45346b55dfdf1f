"""Check a table's amounts against each other, and demote the columns that cannot be what their names say."""

import re

import polars as pl

from peerscope.ingest import headers
from peerscope.ingest.column_mapping import MappedColumn
from peerscope.ingest.currencies import AmountFrames
from peerscope.ingest.currency_evidence import mark_us_listings
from peerscope.ingest.overrides import ATTRIBUTE
from peerscope.ingest.report import quote_value
from peerscope.ingest.text import to_snake_case
from peerscope.ingest.validation import ColumnParser, parse_context_amounts

_VALUE_FIELDS = ("equity_value", *headers.VALUE_BASES, "enterprise_value")
# Fields that grow with a company's size. Profit and cash can be near zero at any size.
_SIZE_FIELDS = ("revenue", "total_assets", "funding_total", *_VALUE_FIELDS)
# A size field with a lower median, in total or per employee, is probably not in whole units.
_MIN_MEDIAN_SIZE = 20_000
_MIN_MEDIAN_SIZE_PER_EMPLOYEE = 50
# Higher minimums, which detect thousands too: in total for a listed company, and per employee.
_MIN_MEDIAN_MARKET_VALUE = 500_000
_MIN_MEDIAN_OUTPUT_PER_EMPLOYEE = 1_000
# Without other evidence, a column with at least this median is taken to be in whole units.
_WHOLE_UNITS_MEDIAN = 1_000_000
_MIN_ROW_COUNT = 3
# A median ratio of value to revenue outside these bounds means different units, or that one is a multiple.
_MEDIAN_MULTIPLE_BOUNDS = (0.005, 300)
_MIN_ROW_MULTIPLE = 0.01
# Share classes and depositary ratios explain a smaller factor between market cap and price times shares.
_MAX_PRICE_FACTOR = 30
_TRADING_TURNOVER_NAME = re.compile(r"(?i)turnover|umsatz|omsättning|omzet")
_VALUE_NAME = re.compile(r"val|worth|cap|price|money|wert")
_OTHER_AMOUNT_NAME = re.compile(
    r"(?:^|_)(?:id|code|zip|phone|cik|volume|shares|date|time|users|number|count|column|notional|funding"
    r"|financing|debt|assets|venture|seed|amount|size|income|revenue|sales|ebitda|ebit|profit)(?:_|$)"
)


def demote_implausible_columns(parser: ColumnParser, frames: AmountFrames, employees: pl.Series) -> None:
    """Demote the columns that the rest of the table contradicts, and remove them from `frames`."""
    _demote_traded_value(parser, frames)
    _demote_unscaled_columns(parser, frames, employees)
    if not parser.table.is_canonical:
        _demote_multiples(parser, frames)


def _demote_column(column: MappedColumn, frames: AmountFrames, reason: str) -> None:
    del frames[column.target_field]
    column.demote_to_attribute(f"named like {headers.get_schema_column(column.target_field)}, but {reason}")


def compute_median_magnitude(values: pl.Series) -> float | None:
    """Return the median of the finite, non-zero absolute `values`, or None if there are none."""
    median = values.filter(values.is_finite() & (values != 0)).abs().median()
    return median if isinstance(median, float) else None


def _demote_traded_value(parser: ColumnParser, frames: AmountFrames) -> None:
    """In a table of quotes, Turnover is the value of the shares traded in a day."""
    table = parser.table
    column, volume_column = table.find_column("revenue"), table.find_context_column("volume")
    if column is None or column.is_explicit or volume_column is None:
        return
    prices = parse_context_amounts(
        table, table.find_column("share_price") or table.find_context_column("price")
    )
    log_ratios = (frames["revenue"]["value"] / (prices * parse_context_amounts(table, volume_column))).log10()
    log_ratios = log_ratios.filter(log_ratios.is_finite())
    # Pence, board lots and unstated scales multiply every row by the same power of ten.
    is_traded_value = len(log_ratios) >= _MIN_ROW_COUNT and (
        ((log_ratios - log_ratios.round().mode().sort()[0]).abs() < 0.05).sum() >= 0.8 * len(log_ratios)
    )
    has_statements = any(field in frames for field in headers.FLOW_FIELDS if field != "revenue")
    is_unverifiable = len(log_ratios) < _MIN_ROW_COUNT and not has_statements
    if is_traded_value or (is_unverifiable and _TRADING_TURNOVER_NAME.search(column.name)):
        _demote_column(column, frames, f"beside {quote_value(volume_column.name)} it is the value traded")


def _is_too_small(field: str, amounts: pl.Series, median: float, employees: pl.Series) -> bool:
    per_employee = amounts / employees
    is_output = field in ("revenue", "market_value") and per_employee.count() >= _MIN_ROW_COUNT
    min_per_employee = _MIN_MEDIAN_OUTPUT_PER_EMPLOYEE if is_output else _MIN_MEDIAN_SIZE_PER_EMPLOYEE
    min_median = _MIN_MEDIAN_MARKET_VALUE if field == "market_value" else _MIN_MEDIAN_SIZE
    return (
        median < min_median or (compute_median_magnitude(per_employee) or min_per_employee) < min_per_employee
    )


def _demote_unscaled_columns(parser: ColumnParser, frames: AmountFrames, employees: pl.Series) -> None:
    """Screeners export amounts in millions or per share under the same names as totals, with no unit."""
    table = parser.table
    if table.raw.title_unit.scale or table.scale_override:
        return
    medians = {
        field: median
        for field, frame in frames.items()
        if field != "share_price" and (median := compute_median_magnitude(frame["value"]))
    }
    columns = {field: column for field in medians if not (column := table.require_column(field)).unit.scale}
    small_fields = [
        field
        for field, column in columns.items()
        if field in _SIZE_FIELDS
        and _is_too_small(field, frames[field]["value"], medians[field], employees)
        and not column.cells.head(100).str.contains(r"(?i)\d ?[kmb]").any()
    ]
    if not small_fields:
        book_column = columns.get("book_value")
        max_per_share = min(max(medians.values(), default=0) / 1e5, _WHOLE_UNITS_MEDIAN)
        if book_column and not book_column.is_explicit and medians["book_value"] < max_per_share:
            option = f"--map '{book_column.name}=book_value'"
            _demote_column(book_column, frames, f"it may be per share; if it is a total, use {option}")
        return

    example = columns[small_fields[0]]
    max_median = max(_WHOLE_UNITS_MEDIAN, *(10 * medians[field] for field in small_fields))
    # The schema's own column names promise whole units, unless the headcounts refute that.
    per_employee = frames[small_fields[0]]["value"] / employees
    is_refuted = per_employee.count() >= _MIN_ROW_COUNT and not table.find_column("attributes")
    is_refuted = is_refuted and (compute_median_magnitude(per_employee) or 0) < _MIN_MEDIAN_SIZE_PER_EMPLOYEE
    outcome = "read as whole units"
    for field, column in columns.items():
        if medians[field] < max_median and (is_refuted or not (column.is_explicit and table.is_native)):
            _demote_column(column, frames, "its scale is unclear")
            outcome = "kept out of the models"
    parser.report.notes.append(
        f"{table.raw.file}: {quote_value(example.name)} is typically only {medians[small_fields[0]]:,.0f} "
        f"and names no scale. Such amounts are {outcome}. Add --map scale=millions (or thousands, billions, "
        "crores), or --map scale=units if they are right as they stand."
    )


def _divide_amounts(frames: AmountFrames, numerator: str, denominator: str) -> pl.Series:
    """Return the ratio of two fields in each row where both are positive and in one currency, or null."""
    if numerator not in frames or denominator not in frames:
        return pl.Series(dtype=pl.Float64)
    first, second = frames[numerator], frames[denominator]
    mask = (
        (first["value"] > 0)
        & (second["value"] > 0)
        & (first["currency"] == second["currency"]).fill_null(True)
    )
    return (first["value"] / second["value"]).set(~mask.fill_null(False), None)


def _demote_multiples(parser: ColumnParser, frames: AmountFrames) -> None:
    """Demote the flows whose ratios to other columns show them to be multiples or in another unit."""
    table, reason = parser.table, None
    fields = ["revenue"]
    for field in ("ebitda", "gross_profit"):
        margins = _divide_amounts(frames, field, "revenue")
        if margins.count() >= _MIN_ROW_COUNT and (margins > 1.01).sum() > 0.7 * margins.count():
            reason = f"{field} would exceed revenue in most rows"
            fields.append(field)
    for field in ("market_value", "enterprise_value"):
        multiples = _divide_amounts(frames, field, "revenue")
        median = compute_median_magnitude(multiples) if multiples.count() >= _MIN_ROW_COUNT else None
        if median and not _MEDIAN_MULTIPLE_BOUNDS[0] < median < _MEDIAN_MULTIPLE_BOUNDS[1]:
            reason = f"{headers.get_schema_column(field)} would typically be {median:,.3g} times revenue"
            fields = list(headers.FLOW_FIELDS)
    columns = [column for column in table.find_columns(*fields) if not column.is_overridden]
    if reason and not table.require_column("revenue").is_overridden:
        parser.report.warnings.append(
            f"{table.raw.file}: kept {', '.join(quote_value(column.name) for column in columns)} out of the "
            f"models, since {reason}. If they are amounts, map each with its unit, as in "
            f"--map '{columns[0].name}=revenue:millions'."
        )
        for column in columns:
            _demote_column(column, frames, reason)


def check_market_values(parser: ColumnParser, frames: AmountFrames) -> None:
    """Report the market caps that contradict their row. `frames` is in the currency of each row."""
    table = parser.table
    if (column := table.find_column("market_value")) is None:
        return
    values, masks = frames["market_value"]["value"], {}
    if "revenue" in frames:
        problem = f"under {_MIN_ROW_MULTIPLE:.0%} of revenue, which may be in another currency"
        low_mask = (values < _MIN_ROW_MULTIPLE * frames["revenue"]["value"]).fill_null(False)
        # For a US listing in another currency, the market cap is almost certainly in dollars.
        dollar_mask = (
            low_mask & mark_us_listings(table) & (frames["market_value"]["currency"] != "USD")
        ).fill_null(False)
        option = f"--map '{column.name}=market_value:USD'"
        values = parser.exclude_values(column, values, dollar_mask, f"probably in USD; if so, add {option}")
        frames["market_value"] = frames["market_value"].with_columns(value=values)
        masks[problem] = low_mask & ~dollar_mask
    if (price_column := table.find_context_column("price")) and (
        shares_column := table.find_context_column("shares")
    ):
        ratios = values / (
            parse_context_amounts(table, price_column) * parse_context_amounts(table, shares_column)
        )
        # A price in pence gives a ratio of 0.01, and shares in millions shift every ratio alike.
        ratios = (ratios * 100).zip_with(ratios.is_between(0.008, 0.012).fill_null(False), ratios)
        ratios /= compute_median_magnitude(ratios) or 1
        problem = f"over {_MAX_PRICE_FACTOR} times more or less than price times shares"
        masks[problem] = ratios.is_finite() & ~ratios.is_between(1 / _MAX_PRICE_FACTOR, _MAX_PRICE_FACTOR)
    for problem, mask in masks.items():
        if mask.any():
            parser.report.warnings.append(
                table.raw.build_cell_issue(column.name, mask.arg_true(), problem).format_message()
            )


def suggest_value_column(parser: ColumnParser) -> None:
    """Name the attribute that most probably holds the companies' values, if no column is mapped to them."""
    table, candidates = parser.table, []
    if table.find_columns(*_VALUE_FIELDS):
        return
    for column in table.find_columns(ATTRIBUTE):
        name = to_snake_case(column.name)
        is_other_field = (
            column.is_overridden or headers.match_header(column.name) or _OTHER_AMOUNT_NAME.search(name)
        )
        if is_other_field or column.cells.dtype != pl.String:
            continue
        amounts = parse_context_amounts(table, column, max_row_count=200)
        median = compute_median_magnitude(amounts) or 0
        has_value_name = _VALUE_NAME.search(name) is not None
        is_value_sized = median >= _WHOLE_UNITS_MEDIAN or (median and has_value_name and "price" not in name)
        if is_value_sized and 2 * amounts.count() > column.cells.head(200).count():
            candidates.append((has_value_name, median, column.name))
    if candidates:
        name = max(candidates)[-1]
        field = "market_value" if table.find_column("ticker") else "round_value"
        parser.report.notes.append(
            f"{table.raw.file}: no column is mapped to a company value, which valuation needs. "
            f"The likeliest is {quote_value(name)}: if so, add --map '{name}={field}'."
        )
