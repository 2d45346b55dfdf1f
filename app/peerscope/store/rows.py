"""Row operations shared by imports, edits and reads: conversion, id lookup, pins and change records."""

from collections.abc import Collection
from functools import cache

import numpy as np
import polars as pl
import sqlalchemy as sa

from peerscope.store import bulk, tables
from peerscope_model.data import schema
from peerscope_model.numeric.strings import find_sorted_indexes

# Joins a company's keywords, and the columns of a pinned key, into one stored string.
SEPARATOR = "\x1f"
DEFAULT_RELATION_TYPE = "related"


def convert_to_stored(table: sa.Table, frame: pl.DataFrame | None) -> pl.DataFrame:
    """Convert one of the model's tables to the column types that `table` stores. None is an empty table."""
    if table is tables.relations:
        return schema.conform_relations(frame).with_columns(pl.col("type").fill_null(DEFAULT_RELATION_TYPE))
    frame = schema.conform_table(frame, tables.get_frame_schema(table))
    if table is tables.companies:
        return frame.with_columns(pl.col("keywords").list.join(SEPARATOR).replace("", None))
    return frame


def split_keywords(companies: pl.DataFrame) -> pl.DataFrame:
    """Reverse `convert_to_stored` for companies."""
    return companies.with_columns(pl.col("keywords").str.split(SEPARATOR))


@cache
def build_select(table: sa.Table, *extra_columns: str) -> sa.Select:
    """Build a query for the columns of `table` that the model reads, followed by `extra_columns`."""
    return sa.select(*(table.c[name] for name in (*tables.get_frame_schema(table), *extra_columns)))


def select_latest_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the row with the highest revision for each id, sorted by id."""
    return rows.sort("id", "revision").filter(pl.col("id").is_last_distinct())


def read_company_ids(connection: sa.Connection, candidate_ids: Collection[str] | None = None) -> set[str]:
    """Return the `candidate_ids` that are stored, or all stored ids if it is None."""
    id_column = tables.companies.c.id
    query = sa.select(id_column)
    if candidate_ids is None:
        return set(bulk.read_frame(connection, query)["id"])
    candidates = pl.Series(list(candidate_ids), dtype=pl.String)
    count_query = sa.select(sa.func.count()).select_from(tables.companies)
    # A full scan beats lookups for a large share of the table. Counting scans too, so small sets skip it.
    if (
        len(candidates) > 5 * bulk.CHUNK_SIZE
        and len(candidates) > connection.execute(count_query).scalar_one() / 4
    ):
        stored_ids = bulk.read_frame(connection, query)["id"]
        return set(stored_ids.filter(stored_ids.is_in(candidates.implode())).to_list())
    conditions = bulk.build_in_conditions(id_column, candidates.sort())
    return set(bulk.read_frame(connection, query, conditions)["id"].to_list())


def build_pin_expression(table: sa.Table) -> pl.Expr:
    """Build the expression that formats a row's key as the `pins` table stores it."""
    return pl.concat_str(tables.get_key_columns(table), separator=SEPARATOR).alias("key")


def compute_pinned_mask(table: sa.Table, rows: pl.DataFrame, pinned_keys: pl.Series) -> np.ndarray:
    """Return which `rows` have a key in `pinned_keys`."""
    # There may be millions of rows, so keys are formatted only where the first column is a prefix of a pin.
    split_keys = (key.split(SEPARATOR) for key in pinned_keys)
    prefixes = {SEPARATOR.join(parts[: count + 1]) for parts in split_keys for count in range(len(parts))}
    mask = compute_membership_mask(rows[tables.get_key_columns(table)[0]], prefixes)
    is_pinned = build_pin_expression(table).is_in(pinned_keys.implode())
    mask[mask.copy()] = rows.filter(mask).select(is_pinned).to_series().to_numpy()
    return mask


def compute_membership_mask(column: pl.Series, values: Collection[str]) -> np.ndarray:
    """Return which entries of `column`, which may be categorical, are in `values`."""
    return find_sorted_indexes(pl.Series(sorted(values), dtype=pl.String), column) >= 0


def collect_endpoint_ids(table: sa.Table, links: pl.DataFrame) -> set[str]:
    """Return the ids of the companies that `links`, rows of `table`, refer to."""
    return {*links[column].unique() for column in tables.ENDPOINT_COLUMNS[table]}


def record_changes(connection: sa.Connection, ids: Collection[str], revision: int, *, is_edit: bool) -> None:
    """Record that the companies changed in `revision`. `is_edit` marks a write over HTTP."""
    changes = pl.DataFrame({"id": sorted(ids)}, schema={"id": pl.String}).with_columns(
        revision=pl.lit(revision), edited=pl.lit(revision if is_edit else 0)
    )
    if revision == 1:  # The table is empty, so the first import can use the faster plain insert.
        bulk.insert_rows(connection, tables.changes, changes)
    else:
        bulk.upsert_rows(
            connection, tables.changes, changes, preserved_columns=() if is_edit else ("edited",)
        )


def record_removals(connection: sa.Connection, ids: Collection[str], revision: int) -> None:
    """Record that `revision` removed the companies, whose changes are already recorded."""
    for condition in bulk.build_in_conditions(tables.changes.c.id, ids):
        connection.execute(tables.changes.update().where(condition).values(removed=revision))


def record_history(
    connection: sa.Connection, old_rows: pl.DataFrame, new_rows: pl.DataFrame, revision: int
) -> None:
    """Copy to `history` the figures of `old_rows` that differ from those of `new_rows`."""
    columns = ["id", *tables.HISTORY_COLUMNS]
    replaced_rows = (
        old_rows.select(columns)
        .filter(pl.any_horizontal(pl.col(tables.FIGURE_COLUMNS).is_not_null()))
        .join(new_rows.select(columns), on=columns, how="anti", nulls_equal=True)
        .with_columns(revision=revision, replaced=pl.lit(tables.format_current_time()))
    )
    bulk.insert_rows(connection, tables.history, replaced_rows)
