"""User-supplied company vectors. They move in chunks, so that memory never holds a second copy."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import polars as pl
import sqlalchemy as sa

from peerscope.store import bulk, tables
from peerscope_model.errors import InvalidInputError
from peerscope_model.numeric.strings import find_sorted_indexes

_VECTOR_CHUNK_SIZE = 4_000
_STORED_DTYPE = np.dtype("<f4")


def _iter_vector_chunks(
    connection: sa.Connection, companies: pl.DataFrame, *conditions: bulk.Condition
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield row indexes into `companies` with their stored vectors.

    `companies` must be sorted by `id`. Its `origin` column selects among the sources that hold an id.
    """
    columns = tables.companies.c
    query = sa.select(columns.id, columns.origin, columns.vector).where(
        columns.vector.is_not(None), *conditions
    )
    for ids, origins, blobs in bulk.iter_column_chunks(connection, query, _VECTOR_CHUNK_SIZE):
        rows = find_sorted_indexes(companies["id"], pl.Series(ids))
        origin_mask = (companies["origin"].gather(rows) == pl.Series(origins)).to_numpy()
        if origin_mask.any():
            buffer = b"".join(compress(blobs, origin_mask))
            yield rows[origin_mask], np.frombuffer(buffer, _STORED_DTYPE).reshape(origin_mask.sum(), -1)


def read_vectors(connection: sa.Connection, companies: pl.DataFrame) -> np.ndarray | None:
    """Return one vector per row of `companies`, zero where it has none; None if no company has one."""
    vectors = None
    for rows, chunk in _iter_vector_chunks(connection, companies):
        if vectors is None:
            vectors = np.zeros((companies.height, chunk.shape[1]), np.float32)
        vectors[rows] = chunk
    return vectors


def validate_dimensions(connection: sa.Connection, source: str, vectors: np.ndarray) -> None:
    """Reject `vectors` if another source has stored vectors of a different dimension."""
    columns = tables.companies.c
    query = sa.select(columns.vector).where(columns.origin != source, columns.vector.is_not(None))
    if (blob := connection.scalar(query.limit(1))) is None:
        return
    if (stored_dimensions := len(blob) // _STORED_DTYPE.itemsize) != vectors.shape[1]:
        raise InvalidInputError(
            f"These vectors have {vectors.shape[1]} dimensions; the stored ones have {stored_dimensions}.",
            remedy="Use one embedding model per store, or import these into another PEERSCOPE_HOME.",
        )


def match_stored_vectors(
    connection: sa.Connection,
    source: str,
    old_rows: pl.DataFrame,
    new_rows: pl.DataFrame,
    vectors: np.ndarray | None,
) -> pl.DataFrame:
    """Add to `old_rows` a `vector` column that can be compared with that of `new_rows`.

    `new_rows["vector"]` holds row indexes into `vectors`. The new column has the same index where the stored
    vector is equal, -1 where it differs, and null where none is stored.
    """
    old_rows = old_rows.sort("id")
    if old_rows.is_empty():
        return old_rows.with_columns(vector=pl.lit(None, pl.Int64))
    joined = old_rows.select("id").join(
        new_rows.select("id", "vector"), on="id", how="left", maintain_order="left"
    )
    new_indexes = joined["vector"].fill_null(-1).to_numpy()
    matched_indexes = np.full(old_rows.height, np.nan)
    companies = old_rows.select("id", origin=pl.lit(source))
    for rows, chunk in _iter_vector_chunks(connection, companies, tables.companies.c.origin == source):
        matched_indexes[rows] = -1
        if vectors is not None and len(vectors) and vectors.shape[1] == chunk.shape[1]:
            equal_rows = rows[
                (vectors[new_indexes[rows]].astype(_STORED_DTYPE, copy=False) == chunk).all(axis=1)
            ]
            matched_indexes[equal_rows] = new_indexes[equal_rows]
    return old_rows.with_columns(vector=pl.Series(matched_indexes).fill_nan(None).cast(pl.Int64))


def iter_serialized_chunks(rows: pl.DataFrame, vectors: np.ndarray | None) -> Iterator[pl.DataFrame]:
    """Yield chunks of `rows`. With `vectors`, each index in the `vector` column is replaced by bytes."""
    for chunk in rows.iter_slices(_VECTOR_CHUNK_SIZE):
        if vectors is not None:
            chunk_vectors = vectors[chunk["vector"].to_numpy()].astype(_STORED_DTYPE, copy=False)
            blobs = pl.Series([vector.tobytes() for vector in chunk_vectors], dtype=pl.Binary)
            chunk = chunk.with_columns(vector=blobs)
        yield chunk
