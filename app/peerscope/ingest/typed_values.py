"""Convert the typed values of Parquet and JSON to text, so that one set of parsers serves every format."""

import math
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from peerscope.ingest import headers
from peerscope.ingest.files import check_column_count
from peerscope.ingest.table import RawTable
from peerscope.ingest.table_detection import build_column_names
from peerscope.ingest.text import clean_column
from peerscope_model.data.records import serialize_canonical_json

# Each step of converting floats to text copies its input, and a column may have 50 million rows.
_FLOAT_CHUNK_SIZE = 1 << 18


def convert_typed_frame(path: Path, frame: pl.DataFrame, row_numbers: np.ndarray) -> list[RawTable]:
    check_column_count(path, frame.width)
    frame.columns = build_column_names(frame.columns)
    columns = []
    for values in frame:
        # Vectors stay numeric: they are too large to convert to text.
        is_vector = values.dtype in (pl.List, pl.Array) and headers.matches_field(values.name, "vector")
        columns.append(values if is_vector else clean_column(_format_column(values)))
    return (
        [RawTable(path.name, pl.DataFrame(columns), row_numbers, has_typed_numbers=True)] if columns else []
    )


def _format_column(values: pl.Series) -> pl.Series:
    if values.dtype == pl.Binary:
        return values.bin.encode("hex")
    if values.dtype.is_nested() or values.dtype == pl.Duration:
        texts = [format_value(_convert_to_json_types(value)) for value in values.to_list()]
        return pl.Series(values.name, texts, pl.String)
    if values.dtype.is_float():
        starts = range(0, len(values) or 1, _FLOAT_CHUNK_SIZE)
        chunks = (values[start : start + _FLOAT_CHUNK_SIZE] for start in starts)
        return pl.concat(chunk.fill_nan(None).cast(pl.String).str.strip_suffix(".0") for chunk in chunks)
    return (values.dt.date() if values.dtype == pl.Datetime else values).cast(pl.String)


def _convert_to_json_types(value: object) -> object:
    """Replace the Parquet values that JSON has no type for with their text, recursively."""
    if isinstance(value, list):
        return [_convert_to_json_types(item) for item in value]
    if isinstance(value, dict):
        return {key: _convert_to_json_types(item) for key, item in value.items()}
    if isinstance(value, datetime):
        return value.isoformat()
    return str(value) if isinstance(value, bytes | timedelta) else value


def format_value(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else repr(value).removesuffix(".0")
    return serialize_canonical_json(value, sort_keys=False)
