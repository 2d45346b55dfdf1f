"""Open input files within size limits, and translate read failures into errors that name the file."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from xml.etree import ElementTree

import fastexcel
import polars as pl
lazy import chardet

from peerscope_model.errors import InvalidInputError
from peerscope_model.progress import ProgressCallback

MAX_LINE_LENGTH = 64_000_000
MAX_COLUMNS = 5_000
# Tables compress 5 to 20 times. The ratio is checked only above `MAX_UNCHECKED_SIZE` decompressed bytes.
MAX_COMPRESSION_RATIO = 200
MAX_UNCHECKED_SIZE = 100_000_000
_PROGRESS_INTERVAL = 2_000_000  # In characters.
_MIN_CELLS_PER_ROW = 10
# The most cells of a file. It is set where a file is read inside the API process.
cell_limit: ContextVar[int | None] = ContextVar("cell_limit", default=None)

UTF_8 = "utf-8-sig"  # This codec also reads a file without a byte-order mark.
# Unicode, and the code pages in which Windows saves a CSV file.
_ENCODINGS = (
    *("ascii", "utf-8", UTF_8, "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030", "big5hkscs"),
)
_ENCODING_SAMPLE_SIZE = 100_000_000
# Accented letters and punctuation in UTF-8. A Latin code page would decode them without an error.
_UTF_8_SEQUENCE = re.compile(rb"[a-z]\xc3[\x9f-\xbc]|\xe2\x80[\x93-\x9d]")


def build_file_error(path: Path, problem: str, remedy: str, row: int | None = None) -> InvalidInputError:
    location = path.name if row is None else f"{path.name}, row {row}"
    return InvalidInputError(f"{location}: {problem}", remedy=remedy, file=path.name, row=row)


def split_filename(path: Path) -> tuple[str, str]:
    """Return the lowercase stem and extension of `path`, ignoring `.gz`."""
    name = Path(path.name.lower().removesuffix(".gz"))
    return name.stem, name.suffix


def check_decompressed_size(path: Path, size: int) -> None:
    """Reject a decompression bomb."""
    if size > MAX_UNCHECKED_SIZE and size > MAX_COMPRESSION_RATIO * path.stat().st_size:
        problem = f"the file decompresses to over {MAX_COMPRESSION_RATIO} times its size."
        raise build_file_error(path, problem, "If that is expected, import it as uncompressed CSV.")


def check_column_count(path: Path, column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        problem = f"the table has over {MAX_COLUMNS:,} columns."
        raise build_file_error(path, problem, "Export fewer columns, with one company per row.")


def check_cell_count(path: Path, row_count: int, column_count: int) -> None:
    """Reject a table that has grown past `cell_limit`. Short rows count in full, as they are padded."""
    limit = cell_limit.get()
    if limit is not None and row_count * max(column_count, _MIN_CELLS_PER_ROW) > limit:
        problem = f"it has over {limit:,} cells, or over {limit // _MIN_CELLS_PER_ROW:,} rows."
        raise build_file_error(path, problem, "Export fewer rows or columns.")


def detect_encoding(path: Path) -> str:
    """Return the text encoding of `path`, which may be gzipped."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        sample = file.read(_ENCODING_SAMPLE_SIZE)
    # A longer input tells chardet that the last character may be cut off.
    result = chardet.detect(sample, max_bytes=_ENCODING_SAMPLE_SIZE - 1, include_encodings=_ENCODINGS)
    encoding = result["encoding"] or UTF_8
    # Decoding a file of mixed encodings as UTF-8 reports its first invalid byte.
    is_mixed = encoding.startswith("Windows") and _UTF_8_SEQUENCE.search(sample)
    return UTF_8 if is_mixed or encoding.lower() in ("ascii", "utf-8", UTF_8) else encoding


def iter_lines(path: Path, encoding: str, progress: ProgressCallback) -> Iterator[str]:
    """Yield the lines of a text file, which may be gzipped, with their line endings."""
    file_size, stage = path.stat().st_size, f"Reading {path.name}"
    character_count = next_report_count = 0
    with path.open("rb") as binary_file:
        is_gzipped = path.suffix.lower() == ".gz"
        stream = gzip.GzipFile(fileobj=binary_file) if is_gzipped else binary_file
        text_file = io.TextIOWrapper(stream, encoding, newline="")
        while line := text_file.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH:
                problem = f"a line has over {MAX_LINE_LENGTH:,} characters."
                raise build_file_error(path, problem, "Put each row on its own line.")
            character_count += len(line)
            if character_count >= next_report_count:
                next_report_count = character_count + _PROGRESS_INTERVAL
                check_decompressed_size(path, character_count)
                progress(stage, min(binary_file.tell(), file_size - 1), file_size)
            yield line
    progress(stage, file_size, file_size)


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Raise `InvalidInputError` for the I/O, decoding and format errors of reading `path`."""
    try:
        yield
    except UnicodeDecodeError as error:
        context = error.object[max(error.start - 20, 0) : error.end + 10].decode(errors="replace")
        problem = f"the text is not valid {error.encoding}, near {context!r}."
        raise build_file_error(path, problem, "Save it as 'CSV UTF-8' or as xlsx.") from error
    except (
        OSError,
        EOFError,
        zlib.error,
        zipfile.BadZipFile,
        NotImplementedError,  # An unknown compression method.
        ElementTree.ParseError,
        fastexcel.FastExcelError,
        pl.exceptions.PolarsError,
    ) as error:
        cause = str(error).partition("\n")[0]
        remedy = "Check that the file is complete and that its extension matches its format."
        raise build_file_error(path, f"the file can't be read ({cause}).", remedy) from error
