"""Read a file of any supported format as tables of text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
import polars as pl

from peerscope.ingest import headers
from peerscope.ingest.files import (
    UTF_8,
    build_file_error,
    check_cell_count,
    check_column_count,
    detect_encoding,
    iter_lines,
    split_filename,
    translate_read_errors,
)
from peerscope.ingest.json_reader import read_json
from peerscope.ingest.table import RawTable
from peerscope.ingest.table_detection import (
    HEADER_SEARCH_ROWS,
    HeaderPredicate,
    count_known_headers,
    detect_table,
)
from peerscope.ingest.text import unescape_column
from peerscope.ingest.typed_values import convert_typed_frame
from peerscope.ingest.workbooks import read_workbook
from peerscope_model.errors import InvalidInputError
from peerscope_model.progress import ProgressCallback, ignore_progress

MAX_CELL_LENGTH = 1_000_000

_CSV_EXTENSIONS = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON_EXTENSIONS = (".jsonl", ".ndjson", ".json")
_EXTENSIONS = (*_CSV_EXTENSIONS, *_WORKBOOK_EXTENSIONS, *_JSON_EXTENSIONS, ".parquet")

_DELIMITERS = ",;\t|"
_SAMPLE_LINE_COUNT = 60
_CSV_BATCH_CELLS = 200_000

csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))


def is_table_file(path: Path) -> bool:
    """Return whether `path` has a supported extension and is not hidden or a spreadsheet's lock file."""
    return split_filename(path)[1] in _EXTENSIONS and not path.name.startswith((".", "~$")) and path.is_file()


def read_tables(
    path: Path,
    is_known_header: HeaderPredicate = headers.is_known_header,
    progress: ProgressCallback = ignore_progress,
) -> list[RawTable]:
    """Read the table of a file, or one table per sheet. `is_known_header` helps to locate the header."""
    if not path.exists():
        raise InvalidInputError(f"{path} doesn't exist.", remedy="Check the path.", file=str(path))
    extension = split_filename(path)[1]
    if extension not in _EXTENSIONS:
        remedy = "Use CSV, TSV, xlsx, Parquet or JSON Lines, with the matching extension."
        raise InvalidInputError(f"{path.name} is not in a supported format.", remedy=remedy, file=path.name)
    with translate_read_errors(path):
        if extension in _WORKBOOK_EXTENSIONS:
            tables = read_workbook(path, is_known_header, progress)
        elif extension == ".parquet":
            tables = _read_parquet(path)
        else:
            tables = _read_text(path, is_known_header, progress)
    if not tables:
        raise InvalidInputError(f"{path.name} is empty.", remedy="Export it again.", file=path.name)
    return tables


def _read_text(path: Path, is_known_header: HeaderPredicate, progress: ProgressCallback) -> list[RawTable]:
    encoding = detect_encoding(path)
    lines = iter_lines(path, encoding, progress)
    is_json = split_filename(path)[1] in _JSON_EXTENSIONS
    tables = read_json(path, lines) if is_json else _read_csv(path, lines, is_known_header)
    for table in tables if encoding != UTF_8 else ():
        table.notes.append(f"{table.file}: read as {encoding}. If names look wrong, save it as 'CSV UTF-8'.")
    return tables


def _read_csv(path: Path, lines: Iterator[str], is_known_header: HeaderPredicate) -> list[RawTable]:
    sample = list(islice(lines, _SAMPLE_LINE_COUNT))
    if directive := re.fullmatch(r'(?i)"?sep=([,;\t|])"?\s*', sample[0] if sample else ""):
        delimiter, sample[0] = directive[1], "\n"  # An empty line preserves the row numbers.
    else:
        non_empty = [line for line in sample if line.strip(_DELIMITERS + " \r\n")]
        delimiter = max(_DELIMITERS, key=lambda option: _score_delimiter(non_empty, option, is_known_header))
    is_quoted = delimiter != "\t" or _is_quoted_tsv(sample)
    grid = _build_grid(path, _iter_csv_rows(path, chain(sample, lines), delimiter, is_quoted=is_quoted))
    if not grid.width:
        return []
    row_widths = grid.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    grid = pl.DataFrame([unescape_column(cells) for cells in grid])
    # Locales that delimit with semicolons may use the period as the thousands separator.
    default_decimal_mark = None if delimiter == ";" else "."
    table = detect_table(path.name, grid, is_known_header, default_decimal_mark, row_widths)
    return [] if table is None else [table]


def _score_delimiter(
    lines: list[str], delimiter: str, is_known_header: HeaderPredicate
) -> tuple[int, float, int, int]:
    """Score `delimiter` by the number of known column names, then by the share of rows of equal width."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The rows before the error are still scored.
        rows.extend(filter(any, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    if not rows:
        return 0, 0, 0, 0
    known_count = max(count_known_headers(row, is_known_header) for row in rows[:HEADER_SEARCH_ROWS])
    width, row_count = Counter(map(len, rows)).most_common(1)[0]
    return known_count, row_count / len(rows) if known_count or width > 1 else 0, width, row_count


def _is_quoted_tsv(lines: list[str]) -> bool:
    """Return False if a cell continues after a closing quote: many programs write TSV without quoting."""
    return not any(re.search(r'(?:^|\t)"[^"\t]*"[^"\t\r\n]', line) for line in lines)


def _iter_csv_rows(
    path: Path, lines: Iterable[str], delimiter: str, *, is_quoted: bool
) -> Iterator[list[str]]:
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
    )
    row_number = 1
    try:
        for row in reader:
            yield row
            row_number += 1
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"a cell has over {MAX_CELL_LENGTH:,} characters."
            remedy = "Shorten the cell, or close its quotation mark."
        else:
            problem = "a quotation mark is not closed where its cell ends."
            remedy = 'Put the whole cell in quotation marks, and double any inside it ("").'
        raise build_file_error(path, problem, remedy, row_number) from error


def _build_grid(path: Path, rows: Iterator[list[str]]) -> pl.DataFrame:
    """Collect `rows` in batches of bounded size. Short rows are padded with null."""
    frames, batch_size, row_count, max_width = [], 100, 0, 0
    while batch := list(islice(rows, batch_size)):
        width = max(1, *map(len, batch))
        check_column_count(path, width)
        row_count, max_width = row_count + len(batch), max(max_width, width)
        check_cell_count(path, row_count, max_width)
        columns = enumerate(zip_longest(*(row or [""] for row in batch)))
        frames.append(pl.DataFrame([pl.Series(str(index), cells, pl.String) for index, cells in columns]))
        batch_size = _CSV_BATCH_CELLS // width
    return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()


def _read_parquet(path: Path) -> list[RawTable]:
    scan = pl.scan_parquet(path, glob=False)
    check_cell_count(path, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
    frame = scan.collect().drop("^__index_level_\\d+__$", strict=False)  # A pandas index.
    return convert_typed_frame(path, frame, np.arange(1, len(frame) + 1, dtype=np.uint32))
