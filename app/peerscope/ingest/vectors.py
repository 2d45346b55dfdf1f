"""Read and validate user-supplied vectors, which replace the text embeddings."""

from pathlib import Path

import numpy as np
import polars as pl

from peerscope.ingest.column_mapping import MappedTable
from peerscope.ingest.files import build_file_error
from peerscope_model.errors import InvalidInputError

MAX_DIMENSIONS = 8_192
_VALIDATION_BATCH_ROWS = 65_536


def read_vectors(tables: list[MappedTable], vector_paths: list[Path]) -> np.ndarray | None:
    """Return one vector per row of the company `tables`, from their columns or from one `.npy` file."""
    arrays = [array for table in tables if (array := _parse_vector_column(table)) is not None]
    if vector_paths:
        if arrays or len(vector_paths) > 1 or not tables:
            raise InvalidInputError(
                f"It is unclear which companies {vector_paths[0].name} belongs to.",
                remedy="Give one file of vectors, together with its companies and with no vector column.",
            )
        return _load_vector_file(vector_paths[0], company_count=sum(map(len, tables)))
    if not arrays:
        return None
    if len(arrays) < len(tables) or len({array.shape[1] for array in arrays}) > 1:
        remedy = "Give every file of companies vectors of the same dimension, or none."
        raise InvalidInputError("The files differ in their vectors.", remedy=remedy)
    return np.concatenate(arrays)


def validate_vectors(path: Path, vectors: np.ndarray, company_count: int | None = None) -> np.ndarray:
    """Check the shape and values of the `vectors` read from `path`, and return them as float32."""
    if vectors.ndim != 2 or not 0 < vectors.shape[1] <= MAX_DIMENSIONS or vectors.dtype.kind not in "fiu":
        problem = f"the array has dtype {vectors.dtype} and shape {vectors.shape}."
        raise build_file_error(
            path, problem, f"Give one row per company, of up to {MAX_DIMENSIONS:,} numbers."
        )
    if company_count is not None and len(vectors) != company_count:
        problem = f"the file has {len(vectors):,} vectors for {company_count:,} companies."
        raise build_file_error(
            path, problem, "Give one for each row of the companies file, in the same order."
        )
    vectors = vectors.astype(np.float32, copy=False)
    for start in range(0, len(vectors), _VALIDATION_BATCH_ROWS):
        finite_mask = np.isfinite(vectors[start : start + _VALIDATION_BATCH_ROWS]).all(axis=1)
        if not finite_mask.all():
            row = start + int(finite_mask.argmin()) + 1
            remedy = "Use zeros for a company that has no vector."
            raise build_file_error(path, "a vector holds NaN or infinity.", remedy, row)
    return vectors


def _load_vector_file(path: Path, company_count: int) -> np.ndarray:
    try:
        vectors = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        problem = f"the file is not an array of numbers ({error})."
        raise build_file_error(path, problem, "Write it with numpy.save.") from error
    return validate_vectors(path, np.asarray(vectors), company_count)


def _parse_vector_column(table: MappedTable) -> np.ndarray | None:
    """Parse lists of numbers, or text such as `[0.1, 0.2]`. An empty cell is the zero vector."""
    column = table.find_column("vector")
    if column is None or not column.cells.count():
        return None
    is_text = column.cells.dtype == pl.String
    lists = column.cells.str.extract_all(r"[^\s\[\],;|]+") if is_text else column.cells
    lists = lists.cast(pl.List(pl.Float32), strict=False)
    lengths = lists.list.len()
    dimension = lengths.drop_nulls().mode().max()
    invalid_mask = (lengths != dimension) | ~lists.list.eval(
        pl.element().is_finite().fill_null(False)
    ).list.all()
    if is_text and not column.is_overridden and 2 * invalid_mask.sum() > lists.count():
        column.demote_to_attribute("named like a vector, but its cells are not lists of numbers")
        return None
    if invalid_mask.any() or not isinstance(dimension, int) or not 0 < dimension <= MAX_DIMENSIONS:
        problem = f"the cell is not a vector of {dimension!r} numbers."
        remedy = f"Give every company the same count of finite numbers, up to {MAX_DIMENSIONS:,}."
        raise table.raw.build_cell_error(column.name, invalid_mask.arg_max() or 0, problem, remedy)
    vectors = np.zeros((len(lists), dimension), np.float32)
    vectors[lists.is_not_null().to_numpy()] = lists.drop_nulls().list.to_array(dimension).to_numpy()
    column.notes.append(f"{dimension} dimensions, used in place of text")
    return vectors
