"""The storage format of imported history: one row of `imported_history` for each company and source.

One SQL row per date would take minutes at millions of daily prices. Instead, a block is compressed text with
one line per date, which holds the `schema.HISTORY` columns. `latest_entries` repeats the few lines that
`latest_figures` needs, so reading a company never unpacks its whole history.
"""

import zlib
from collections.abc import Collection, Iterator
from itertools import pairwise

import polars as pl
import sqlalchemy as sa

from peerscope.store import bulk, tables
from peerscope.store.diff import TableDiff
from peerscope.store.rows import SEPARATOR
from peerscope_model.data import schema
from peerscope_model.data.latest_figures import select_latest_entries

# The order of a line's fields is part of the format. The id is the block's key.
_LINE_COLUMNS = (
    *("as_of", "share_price", "financials_as_of", "currency", "value_basis", "employees", "revenue_growth"),
    *("funding_total", "revenue", "gross_profit", "ebitda", "net_income", "free_cash_flow", "book_value"),
    *("total_assets", "debt", "cash", "equity_value", "enterprise_value"),
)
_LINE_SCHEMA = pl.Schema({name: schema.HISTORY[name] for name in _LINE_COLUMNS})
_KEY = tables.get_key_columns(tables.imported_history)
_COMPANY_CHUNK_SIZE = 250  # Bounds the memory of unpacked rows.


def _split_before_ids(rows: pl.DataFrame, sorted_ids: pl.Series) -> list[pl.DataFrame]:
    """Split `rows`, which are sorted by id, before every `_COMPANY_CHUNK_SIZE`-th of `sorted_ids`."""
    first_ids = sorted_ids[_COMPANY_CHUNK_SIZE::_COMPANY_CHUNK_SIZE]
    offsets = [0, *rows["id"].search_sorted(first_ids, "left"), rows.height]
    return [rows[start:stop] for start, stop in pairwise(offsets)]


def _compare_rows(old_rows: pl.DataFrame, new_rows: pl.DataFrame) -> TableDiff:
    """Compare only the columns in use: daily prices leave all the others null."""
    columns = [
        name for name in schema.HISTORY if name in _KEY or old_rows[name].count() or new_rows[name].count()
    ]
    return TableDiff.from_tables(old_rows.select(columns), new_rows.select(columns), _KEY)


def _pack_blocks(history: pl.DataFrame, column: str) -> pl.DataFrame:
    """Return each `id` of `history`, which is sorted by its key, with its block as `column`."""
    fields = (pl.col(name).cast(pl.String).fill_null("") for name in _LINE_COLUMNS)
    texts = (
        history.select("id", line=pl.concat_str(fields, separator=SEPARATOR) + "\n")
        .group_by("id", maintain_order=True)
        .agg(pl.col("line").str.join(""))
    )
    blocks = [zlib.compress(text, 1) for text in texts["line"].cast(pl.Binary)]
    return texts.select("id").with_columns(pl.Series(column, blocks, pl.Binary))


def _unpack_blocks(blocks: pl.DataFrame, column: str) -> pl.DataFrame:
    """Return one row per line of the blocks in `column`, with the `revision` of its block."""
    texts = [zlib.decompress(block) for block in blocks[column]]
    lines = _LINE_SCHEMA.to_frame()
    if texts:
        lines = pl.read_csv(
            b"".join(texts), has_header=False, separator=SEPARATOR, quote_char=None, schema=_LINE_SCHEMA
        )
    line_counts = pl.Series([text.count(b"\n") for text in texts], dtype=pl.UInt32)
    block_indexes = line_counts.to_frame("count").select(pl.int_range(pl.len()).repeat_by("count"))
    keys = blocks.select("id", "revision")[block_indexes.to_series().explode().drop_nulls()]
    return lines.with_columns(keys).select(*schema.HISTORY, "revision")


def _read_blocks(
    connection: sa.Connection, column: str, ids: Collection[str] | None, *conditions: bulk.Condition
) -> pl.DataFrame:
    block = tables.imported_history.c
    query = sa.select(block.id, block.revision, block[column]).where(*conditions)
    id_conditions = None if ids is None else bulk.build_in_conditions(block.id, ids)
    return bulk.read_frame(connection, query, id_conditions).sort("id", "revision")


def iter_entries(
    connection: sa.Connection, companies: pl.DataFrame
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Yield chunks of `companies`, which are sorted by id, each with its history, oldest import first."""
    blocks = _read_blocks(
        connection, "entries", companies["id"].to_list() if companies.height < bulk.CHUNK_SIZE else None
    )
    for chunk in _split_before_ids(companies, blocks["id"].unique(maintain_order=True)):
        chunk_blocks = blocks.join(chunk, on="id", how="semi", maintain_order="left")
        yield chunk, _unpack_blocks(chunk_blocks, "entries")


def read_latest_entries(connection: sa.Connection, ids: Collection[str] | None = None) -> pl.DataFrame:
    """Return the rows that hold the latest figures of `ids`, by default of all companies."""
    return _unpack_blocks(_read_blocks(connection, "latest_entries", ids), "latest_entries")


class HistoryUpdate:
    """Compares an import's history with that of its source, and rewrites the blocks that differ.

    `diff` has no `rows_to_write`: whole blocks are rewritten.
    """

    def __init__(self, connection: sa.Connection, source: str, history: pl.DataFrame) -> None:
        self._connection, self._source = connection, source
        self._history = history.drop_nulls(_KEY).sort(_KEY, maintain_order=True)
        self._in_source = tables.imported_history.c.origin == source
        chunks = _split_before_ids(self._history, self._history["id"].unique(maintain_order=True))
        self._blocks = pl.concat(_pack_blocks(chunk, "entries") for chunk in chunks)
        self.diff = self._compute_diff()

    def _compute_diff(self) -> TableDiff:
        """Compare the rows of the companies whose blocks are not identical."""
        old_blocks = _read_blocks(self._connection, "entries", None, self._in_source)
        identical_ids = old_blocks.join(self._blocks, on=["id", "entries"], how="semi")["id"]
        ids = pl.concat([old_blocks["id"], self._blocks["id"]]).unique().sort()
        ids = ids.filter(~ids.is_in(identical_ids.implode()))
        diffs = []
        for index, new_rows in enumerate(_split_before_ids(self._history, ids)):
            in_chunk = pl.col("id").is_in(
                ids.slice(index * _COMPANY_CHUNK_SIZE, _COMPANY_CHUNK_SIZE).implode()
            )
            old_rows = _unpack_blocks(old_blocks.filter(in_chunk), "entries")
            diffs.append(_compare_rows(old_rows, new_rows.filter(in_chunk)))
        key_count = self._history.select(pl.struct(_KEY).n_unique()).item()
        return TableDiff.from_chunks(diffs, key_count, self._history.clear())

    def write_blocks(self, revision: int) -> set[str]:
        """Rewrite the affected blocks, and return the ids of the companies whose latest figures changed."""
        ids = self.diff.affected_keys["id"].unique()
        is_affected = pl.col("id").is_in(ids.implode())
        old_latest = _read_blocks(self._connection, "latest_entries", ids.to_list(), self._in_source)
        latest = _pack_blocks(select_latest_entries(self._history.filter(is_affected)), "latest_entries")
        blocks = (
            self._blocks.filter(is_affected)
            .join(latest, on="id", how="left", maintain_order="left")
            .with_columns(
                pl.col("latest_entries").fill_null(zlib.compress(b"", 1)),
                origin=pl.lit(self._source),
                revision=revision,
            )
        )
        stale_keys = old_latest.select("id", origin=pl.lit(self._source))
        bulk.delete_rows(self._connection, tables.imported_history, stale_keys)
        bulk.insert_rows(self._connection, tables.imported_history, blocks)
        old_rows, new_rows = (_unpack_blocks(frame, "latest_entries") for frame in (old_latest, blocks))
        return set(_compare_rows(old_rows, new_rows).affected_keys["id"])
