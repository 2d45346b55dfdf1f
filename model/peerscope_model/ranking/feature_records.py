"""Serialize `CompanyFeatures` one company at a time, so that a store can keep and delete each separately."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from peerscope_model.retrieval.features import CompanyFeatures

# One company's row of each array, in field order. A sparse matrix has two items: indices, then values.
type FeatureRecord = list[bytes]


def serialize_features(features: CompanyFeatures, index: int, template: CompanyFeatures) -> FeatureRecord:
    """Return the row `index` of `features`, in the dtypes of `template`."""
    record = []
    for name, expected in vars(template).items():
        values = getattr(features, name)
        if sparse.issparse(values):
            entries = slice(values.indptr[index], values.indptr[index + 1])
            record.append(values.indices[entries].astype(np.int32).tobytes())
            row = values.data[entries]
        else:
            row = values[index]
        record.append(row.astype(expected.dtype, casting="safe").tobytes())
    return record


def parse_features(records: Sequence[FeatureRecord], template: CompanyFeatures) -> CompanyFeatures:
    """Return one row per record, with the dtypes and widths of `template`. `records` must not be empty."""
    columns: Iterator[tuple[bytes, ...]] = zip(*records, strict=True)
    fields = {}
    for name, expected in vars(template).items():
        shape = (len(records), *expected.shape[1:])
        if sparse.issparse(expected):
            index_rows, value_rows = next(columns), next(columns)
            indices = _join_rows(index_rows, np.dtype(np.int32))
            indptr = np.cumsum([0, *map(len, index_rows)], dtype=np.int32) // indices.itemsize
            fields[name] = sparse.csr_array((_join_rows(value_rows, expected.dtype), indices, indptr), shape)
        else:
            fields[name] = _join_rows(next(columns), expected.dtype).reshape(shape)
    return CompanyFeatures(**fields)


def _join_rows(rows: Sequence[bytes], dtype: np.dtype) -> np.ndarray:
    return np.frombuffer(bytearray().join(rows), dtype)
