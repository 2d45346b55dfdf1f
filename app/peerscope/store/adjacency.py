"""The storage format of relations: dictionary-encoded strings, packed into adjacency blocks.

One SQL row per relation would take minutes to write, index and read back at 50 million relations. Instead:

- The `words` table gives each company id, relation type and date an integer code, which never changes.
- An adjacency block is one row of the `relations` table. It packs, as an array of `ENTRY_DTYPE`, all the
  relations from one origin that have one company on one side. Each relation is therefore stored twice.

An encoded table has the schema `ENCODED_SCHEMA`. Its null date is `NULL_CODE`, and its null weight is NaN.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl
import sqlalchemy as sa

from peerscope.store import bulk, tables
from peerscope_model.numeric.arrays import argsort_columns, mark_repeats
from peerscope_model.numeric.strings import factorize_strings, find_sorted_indexes

NULL_CODE = 0
STRING_COLUMNS = ("source", "target", "type", "date")
SIDES = ("source", "target")
OPPOSITE_SIDE = frozendict(source="target", target="source")
ENTRY_DTYPE = np.dtype([("other", "<u4"), ("type", "<u4"), ("date", "<u4"), ("weight", "<f8")])
ENCODED_SCHEMA = pl.Schema(
    {
        "source": pl.UInt32(),
        "target": pl.UInt32(),
        "type": pl.UInt32(),
        "weight": pl.Float64(),
        "date": pl.UInt32(),
    }
)
COMPANY_CHUNK_SIZE = 4_000


def read_max_code(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(tables.words.c.number))) or NULL_CODE


def _find_dictionary_rows(connection: sa.Connection, column: sa.Column, values: pl.Series) -> pl.DataFrame:
    """Return the rows of `words` whose `column` is in `values`."""
    # A full scan beats lookups for a large share of the table.
    use_lookups = len(values) < read_max_code(connection) / 4
    conditions = bulk.build_in_conditions(column, values) if use_lookups else None
    rows = bulk.read_frame(connection, sa.select(tables.words), conditions).cast({"number": pl.UInt32})
    return rows if use_lookups else rows.filter(pl.col(column.name).is_in(values.implode()))


def find_codes(connection: sa.Connection, strings: pl.Series) -> pl.Series:
    """Return the codes of the `strings` that have one, in no particular order."""
    return _find_dictionary_rows(connection, tables.words.c.text, strings)["number"]


def read_used_dictionary(connection: sa.Connection, encoded: pl.DataFrame) -> pl.DataFrame:
    """Return the `number` and `text` of every code that occurs in `encoded`."""
    codes = pl.concat(encoded[name] for name in STRING_COLUMNS if name in encoded.columns).unique()
    return _find_dictionary_rows(connection, tables.words.c.number, codes)


def read_full_dictionary(connection: sa.Connection) -> pl.Series:
    """Return every string, indexed by its code."""
    query = sa.select(tables.words.c.text).order_by(tables.words.c.number)
    strings = bulk.read_frame(connection, query)["text"]
    return pl.concat([pl.Series("text", [None], pl.String), strings], rechunk=True)


def encode_strings(connection: sa.Connection, relations: pl.DataFrame) -> pl.DataFrame:
    """Replace the string columns of `relations` by codes, and add new strings to the dictionary."""
    factorized = {name: factorize_strings(relations[name]) for name in STRING_COLUMNS if name in relations}
    strings = pl.concat(values for values, _ in factorized.values()).unique().sort()
    existing = _find_dictionary_rows(connection, tables.words.c.text, strings)
    indexes = find_sorted_indexes(strings, existing["text"])
    codes = np.full(len(strings), NULL_CODE, np.uint32)
    codes[indexes[indexes >= 0]] = existing["number"].to_numpy()[indexes >= 0]

    new_indexes = np.flatnonzero(codes == NULL_CODE)
    codes[new_indexes] = read_max_code(connection) + 1 + np.arange(len(new_indexes))
    new_rows = pl.DataFrame({"number": codes[new_indexes], "text": strings.gather(new_indexes)})
    bulk.insert_rows(connection, tables.words, new_rows)

    def encode_column(values: pl.Series, value_indexes: np.ndarray) -> np.ndarray:
        return np.append(codes[find_sorted_indexes(strings, values)], np.uint32(NULL_CODE))[value_indexes]

    return relations.with_columns(pl.Series(name, encode_column(*pair)) for name, pair in factorized.items())


def encode_relations(connection: sa.Connection, relations: pl.DataFrame) -> pl.DataFrame:
    """Convert `relations` to `ENCODED_SCHEMA`."""
    return encode_strings(connection, relations.with_columns(pl.col("weight").fill_null(np.nan)))


def decode_strings(connection: sa.Connection, encoded: pl.DataFrame) -> pl.DataFrame:
    """Reverse `encode_strings`."""
    dictionary = read_used_dictionary(connection, encoded)
    decoded = pl.col([name for name in STRING_COLUMNS if name in encoded.columns]).replace_strict(
        dictionary["number"], dictionary["text"], default=None, return_dtype=pl.String
    )
    return encoded.with_columns(decoded.cast(pl.String))


def _map_entry_fields(side: str) -> dict[str, str]:
    """Map each field of `ENTRY_DTYPE` to its column in an encoded table."""
    return {"other": OPPOSITE_SIDE[side], "type": "type", "date": "date", "weight": "weight"}


def build_company_conditions(company_codes: pl.Series) -> list[bulk.Condition]:
    """Build conditions that together select the blocks of `company_codes`."""
    unique_codes = company_codes.unique().sort()
    return bulk.build_in_conditions(tables.relations.c.company, unique_codes, COMPANY_CHUNK_SIZE)


def read_blocks(connection: sa.Connection, side: str, *conditions: bulk.Condition) -> pl.DataFrame:
    """Unpack the blocks of `side` that meet all `conditions` into an encoded table, sorted by that side."""
    block = tables.relations.c
    query = sa.select(block.company, block.entries).where(block.side == side, *conditions)
    # The allocator returns one large buffer to the system when it is freed, but not thousands of small ones.
    company_codes, byte_counts, buffer = list[int](), list[int](), bytearray()
    for codes, blocks in bulk.iter_column_chunks(
        connection, query.order_by(block.company), COMPANY_CHUNK_SIZE
    ):
        company_codes += codes
        byte_counts += map(len, blocks)
        buffer += b"".join(blocks)
    entries = np.frombuffer(buffer, ENTRY_DTYPE)
    columns = {name: entries[field].copy() for field, name in _map_entry_fields(side).items()}
    entry_counts = np.array(byte_counts, np.int64) // ENTRY_DTYPE.itemsize
    columns[side] = np.repeat(np.array(company_codes, np.uint32), entry_counts)
    return pl.DataFrame({name: columns[name] for name in ENCODED_SCHEMA})


def replace_blocks(
    connection: sa.Connection,
    origin: str,
    side: str,
    company_codes: pl.Series,
    encoded: pl.DataFrame,
    on_progress: Callable[[int], None] | None = None,
) -> None:
    """Rewrite the blocks of `company_codes` from the rows of `encoded` that have them on `side`.

    Rows keep their order within a block. `on_progress` receives the number of companies in each chunk.
    """
    side_codes = encoded[side].to_numpy()
    order = np.flatnonzero(np.isin(side_codes, company_codes.to_numpy())).astype(np.uint32)
    order = order[argsort_columns(side_codes[order])]
    side_codes, company_codes = side_codes[order], company_codes.unique().sort()
    columns = {field: encoded[name].to_numpy() for field, name in _map_entry_fields(side).items()}
    block = tables.relations.c
    for offset in range(0, len(company_codes), COMPANY_CHUNK_SIZE):
        chunk = company_codes.slice(offset, COMPANY_CHUNK_SIZE)
        conditions = (block.side == side, block.origin == origin, *build_company_conditions(chunk))
        connection.execute(tables.relations.delete().where(*conditions))
        start, stop = side_codes.searchsorted(np.array([chunk[0], chunk[-1] + 1], side_codes.dtype))
        if start < stop:
            entries = np.empty(stop - start, ENTRY_DTYPE)
            for field, values in columns.items():
                entries[field] = values[order[start:stop]]
            blocks = _pack_blocks(side_codes[start:stop], entries)
            blocks = blocks.with_columns(origin=pl.lit(origin), side=pl.lit(side))
            bulk.insert_rows(connection, tables.relations, blocks)
        if on_progress:
            on_progress(len(chunk))


def _pack_blocks(sorted_codes: np.ndarray, entries: np.ndarray) -> pl.DataFrame:
    run_starts, buffer = np.flatnonzero(~mark_repeats(sorted_codes)), entries.tobytes()
    offsets = [*(run_starts * ENTRY_DTYPE.itemsize).tolist(), len(buffer)]
    blocks = [buffer[start:stop] for start, stop in pairwise(offsets)]
    return pl.DataFrame({"company": sorted_codes[run_starts], "entries": blocks})
