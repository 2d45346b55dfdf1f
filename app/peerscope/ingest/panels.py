"""Recognize a company table with a row per fiscal year or date, and select each company's current row."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from peerscope.ingest import headers
from peerscope.ingest.column_mapping import MappedTable
from peerscope.ingest.history import FIGURE_COLUMNS
from peerscope.ingest.text import nullify_missing_tickers
from peerscope.ingest.validation import list_distinct, map_cells
from peerscope_model.data import names, schema

# If this share of rows repeats a name, the table has a row per period. Otherwise they may be namesakes.
_MIN_REPEATED_SHARE = 0.2
_DESCRIPTIVE_COLUMNS = ("description", "sector", "industry", "founded_year")


def _select_company_ids(table: MappedTable, rows: pl.DataFrame) -> pl.Series:
    """Return the ids or tickers that identify a company in all its `rows`, or nulls."""
    for column in table.find_columns("id", "ticker"):
        # A vendor's table of statements may number its rows instead of its companies.
        numbers_rows = (
            column.target_field == "id"
            and not table.is_canonical
            and rows["financials_as_of"].count() == column.cells.n_unique() == len(rows)
            and 2 * rows["name"].is_duplicated().sum() > len(rows)
        )
        if not numbers_rows:
            return nullify_missing_tickers(column.cells)
    return table.build_null_series()


def find_current_indexes(table: MappedTable, columns: Mapping[str, pl.Series]) -> pl.Series:
    """Return for each row the index of the latest row of its company, given the parsed `columns`."""
    indexes = pl.int_range(len(table), dtype=pl.UInt32, eager=True)
    rows = schema.conform_table(pl.DataFrame(columns), schema.COMPANIES).with_columns(index=indexes)
    if not (rows["as_of"].count() or rows["financials_as_of"].count()):
        return indexes
    rows = rows.with_columns(id=_select_company_ids(table, rows))
    has_id = pl.col("id").is_not_null()
    if not table.is_canonical:
        rows = rows.with_columns(
            name=map_cells(
                rows["name"], {name: names.build_name_key(name) for name in list_distinct(rows["name"])}
            )
        )
    rows = rows.with_columns(
        key=pl.col("index").min().over("id", pl.when(~has_id).then("name"), "country"),
        has_flows=pl.any_horizontal(pl.col(headers.FLOW_FIELDS).is_not_null()),
    ).filter(
        pl.col("key").is_duplicated(), has_id | (pl.col("website").drop_nulls().n_unique().over("key") <= 1)
    )
    has_one_name = pl.col("name").n_unique().over("key") == 1
    if rows.select(has_one_name.sum()).item() < _MIN_REPEATED_SHARE * len(table):
        is_consistent = (
            pl.col(name).drop_nulls().n_unique().over("key") <= 1 for name in _DESCRIPTIVE_COLUMNS
        )
        rows = rows.filter(has_one_name, has_id | pl.all_horizontal(is_consistent))
    # Two rows of one period conflict, unless they are exact repeats or one covers only a quarter.
    periods = pl.struct("as_of", "financials_as_of", "has_flows")
    figures = pl.struct("name", *(name for name in FIGURE_COLUMNS if name in schema.COMPANIES))
    rows = rows.filter(
        (figures.n_unique().over("key", periods) == 1).all().over("key"),
        periods.n_unique().over("key") > 1,
    )
    is_forecast = (pl.col("financials_as_of") > date.today().isoformat()).fill_null(False)
    is_dated = pl.col("as_of").is_not_null() | pl.col("financials_as_of").is_not_null()
    order = (~is_forecast, is_dated, "as_of", "has_flows", "financials_as_of")
    current = rows.select("index", current=pl.col("index").sort_by(order).last().over("key"))
    return indexes.scatter(current["index"], current["current"])


def extract_history(earlier_rows: pl.DataFrame) -> pl.DataFrame:
    """Convert `earlier_rows` of companies to `schema.HISTORY`. `as_of` defaults to `financials_as_of`."""
    rows = schema.conform_table(earlier_rows, schema.HISTORY)
    rows = rows.with_columns(pl.col("as_of").fill_null(pl.col("financials_as_of")))
    rows = rows.filter(
        pl.col("as_of") <= date.today().isoformat(), pl.any_horizontal(pl.col(FIGURE_COLUMNS).is_not_null())
    )
    return rows.sort(pl.sum_horizontal(pl.all().is_null()), maintain_order=True).unique(
        ["id", "as_of", "financials_as_of"], keep="first", maintain_order=True
    )
