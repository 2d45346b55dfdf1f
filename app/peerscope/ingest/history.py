"""Parse the `history` table: the figures and share price of each company on each date."""

from collections.abc import Sequence

import polars as pl

from peerscope.ingest import financials
from peerscope.ingest.links import CompanyLookup, resolve_company_column
from peerscope.ingest.report import ParseReport, format_count, quote_value
from peerscope.ingest.text import nullify_missing
from peerscope.ingest.validation import ColumnParser
from peerscope_model.data import schema
from peerscope_model.errors import InvalidInputError

FIGURE_COLUMNS = tuple(name for name, dtype in schema.HISTORY.items() if dtype.is_numeric())

_KEY_COLUMNS = ("id", "as_of")


def parse_history_table(parser: ColumnParser, lookup: CompanyLookup) -> pl.DataFrame:
    """Convert `parser.table` to `schema.HISTORY`, without rows that lack a figure or a valid date."""
    table = parser.table
    date_column = table.find_column("as_of") or table.find_column("financials_as_of")
    date_column = date_column or table.require_column("as_of")
    table.check_no_nulls(date_column, nullify_missing(date_column.cells))
    columns = {"id": resolve_company_column(parser, "id", lookup), **financials.parse_figures(parser)}
    if not table.find_column("as_of"):
        table.require_column("financials_as_of").notes.append("also as_of")
        columns["as_of"] = columns["financials_as_of"]
    history = schema.conform_table(pl.DataFrame(columns), schema.HISTORY).drop_nulls("as_of")
    history = history.filter(pl.any_horizontal(pl.col(FIGURE_COLUMNS).is_not_null()))
    if history.is_empty() and len(table):
        raise InvalidInputError(
            f"{table.raw.file}: no row of this history has a valid date and a figure.",
            remedy=f"Map a column with --map 'COLUMN=FIELD' to one of: {', '.join(FIGURE_COLUMNS)}.",
            file=table.raw.file,
        )
    table.mark_attributes_unused()
    return history


def merge_history(
    frames: Sequence[pl.DataFrame], companies: pl.DataFrame | None, report: ParseReport
) -> pl.DataFrame | None:
    """Combine `frames` into one sorted row per id and date. A null currency becomes that of `companies`."""
    if not frames:
        return None
    history = pl.concat(frames)
    if companies is not None:
        currencies = pl.col("id").replace_strict(companies["id"], companies["currency"], default=None)
        history = history.with_columns(pl.col("currency").fill_null(currencies))
    history = history.sort(_KEY_COLUMNS)
    repeats_previous = pl.all_horizontal(pl.col(_KEY_COLUMNS).eq_missing(pl.col(_KEY_COLUMNS).shift()))
    repeated_mask = history.select(
        repeats_previous | repeats_previous.shift(-1, fill_value=False)
    ).to_series()
    if not repeated_mask.any():
        return history
    merged = _merge_repeated_rows(history.filter(repeated_mask))
    row_count = format_count(repeated_mask.sum(), "row")
    report.notes.append(
        f"{row_count} of history share an id and a date, and were merged into {len(merged):,}."
    )
    return pl.concat([history.filter(~repeated_mask), merged]).sort(_KEY_COLUMNS)


def _merge_repeated_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Merge the rows of each id and date. The latest fiscal period wins, and other conflicts are errors."""
    period = pl.col("financials_as_of")
    groups = rows.filter(period.is_null() | (period == period.max().over(_KEY_COLUMNS))).group_by(
        _KEY_COLUMNS
    )
    values = groups.agg(pl.all().drop_nulls().unique()).sort(_KEY_COLUMNS)
    for name in values.drop(_KEY_COLUMNS).columns:
        if len(conflicts := values.filter(pl.col(name).list.len() > 1)):
            company_id, as_of, cells = conflicts.select(*_KEY_COLUMNS, pl.col(name).list.sort()).row(0)
            raise InvalidInputError(
                f"The history of {quote_value(company_id)} has {name} {cells[0]} and {cells[1]} on {as_of}.",
                remedy="Keep one value for each id and as_of.",
                field=name,
            )
    return values.with_columns(pl.exclude(_KEY_COLUMNS).list.first())
