"""Integer codes for string columns, by sorting and binary search, so that start-up builds no dict."""

import numpy as np
import polars as pl


def is_categorical(dtype: pl.DataType) -> bool:
    """Return whether `dtype` stores strings as integer codes, as large relation tables do."""
    return isinstance(dtype, pl.Enum | pl.Categorical)


def find_sorted_indexes(sorted_values: pl.Series, queries: pl.Series) -> np.ndarray:
    """Return the int32 index of each query in `sorted_values`, or -1 if it is absent."""
    if sorted_values.is_empty() or queries.is_empty():
        return np.full(len(queries), -1, dtype=np.int32)
    if is_categorical(queries.dtype):
        values, codes = factorize_strings(queries)
        return np.append(find_sorted_indexes(sorted_values, values), np.int32(-1))[codes]
    indexes = sorted_values.search_sorted(queries.fill_null("")).clip(upper_bound=len(sorted_values) - 1)
    match_mask = (sorted_values.gather(indexes) == queries).fill_null(False).to_numpy()
    return np.where(match_mask, indexes.to_numpy().astype(np.int32), np.int32(-1))


def factorize_strings(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """Return the sorted distinct strings of `column`, and each cell's index in them (-1 for null)."""
    distinct = column.unique().drop_nulls()
    values = distinct.cast(pl.String)
    if not is_categorical(column.dtype):
        column, distinct = (series.cast(pl.Enum(values)) for series in (column, values))
    order, physical_codes = values.arg_sort(), distinct.to_physical().to_numpy()
    null_code = int(physical_codes.max(initial=0)) + 1
    sorted_indexes = np.full(null_code + 1, -1, np.int32)
    sorted_indexes[physical_codes[order.to_numpy()]] = np.arange(len(physical_codes))
    cell_codes = column.to_physical().cast(pl.UInt32).fill_null(null_code).to_numpy()
    return values.gather(order), sorted_indexes[cell_codes]
