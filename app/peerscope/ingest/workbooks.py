"""Read the sheets of a workbook as tables of text, with the units that their number formats display.

fastexcel reads stored values only, and fails on error values newer than `#REF!`. The affected cells
of an xlsx file are therefore rewritten as text before it is read.
"""

import io
import re
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import fastexcel
import polars as pl
from xlsxwriter.utility import xl_cell_to_rowcol

from peerscope.ingest import headers
from peerscope.ingest.files import (
    MAX_COLUMNS,
    build_file_error,
    check_cell_count,
    check_column_count,
    check_decompressed_size,
)
from peerscope.ingest.numbers import FORMAT_MARK
from peerscope.ingest.table import RawTable
from peerscope.ingest.table_detection import HeaderPredicate, detect_table
from peerscope.ingest.units import SCALE_NAMES, SHARED_SYMBOLS, Unit, extract_unit, has_only_units
from peerscope_model.progress import ProgressCallback

_STYLES_MEMBER = "xl/styles.xml"
_SHEET_MEMBER = re.compile(r"xl/worksheets/[^/]+\.xml")
_BUILTIN_FORMATS = {"9": "0%", "10": "0.00%"}
# The Windows locale ids that determine the currency of a shared symbol, as in `[$$-C09]`.
_CURRENCY_BY_LOCALE = {
    **{0x411: "JPY", 0x804: "CNY", 0x41D: "SEK", 0x414: "NOK", 0x406: "DKK", 0x40F: "ISK"},
    **{0xC09: "AUD", 0x1009: "CAD", 0xC0C: "CAD", 0x1409: "NZD", 0x4809: "SGD", 0x80A: "MXN"},
    **{0x2C0A: "ARS", 0x340A: "CLP", 0x240A: "COP", 0xC04: "HKD", 0x404: "TWD"},
}
_FORMAT_TOKEN = re.compile(
    r'"(?P<text>[^"]*)"|\\(?P<character>.)|\[\$(?P<symbol>[^\]-]*)(?:-(?P<locale>[0-9a-fA-F]{1,8})\b)?[^\]]*\]'
    r"|\[[^\]]*\]|[_*].|(?P<code>General|[\x00-\x23\x25-\x7f])|(?P<sign>.)"
)
_NEW_ERROR_VALUE = re.compile(rb'( t="e"[^<>]{0,200}>(?:<[^<>]{1,200}>[^<]*){0,2}?<(?:\w+:)?v>)#[^<]*')
# A cell with a numeric value, and possibly a formula before it.
_NUMERIC_CELL = re.compile(
    rb'<((?:\w+:)?)c( r="\w+")?(?: t="n")? s="(\d+)"(?: t="n")?>'
    rb"(?:<\1f\b[^<>]*/>|<\1f\b[^<>]*>[^<]*</\1f>)?<\1v>(-?[\d.]{1,30}(?:[eE][-+]?\d\d?)?)</\1v>"
)
_FILLED_CELL = r'<(?:\w+:)?c (?:[^<>]* )?r="[A-Z]{1,3}\d{1,7}"(?:[^<>]*[^<>/])?><(?:\w+:)?(?:v|f|is)\b'
# fastexcel allocates every cell of the rectangle around a sheet's values.
_MAX_EMPTY_CELLS = 20_000_000


class _NumberFormat(NamedTuple):
    """The parts of a number format that change the meaning of a stored value."""

    suffix: str = ""
    exponent: int = 0  # The text shows the value times this power of ten.
    width: int = 0  # An identifier is padded with zeros to this many digits.


def _parse_number_format(format_code: str) -> _NumberFormat | None:
    """Return None if `format_code` displays no currency, scale, percentage, multiple or leading zeros."""
    codes, literal, locale = "", "", None
    for token in _FORMAT_TOKEN.finditer(format_code):
        if token["code"] == ";":  # The later sections format negative numbers and zero.
            break
        codes += token["code"] or ""
        literal += token["text"] or token["character"] or token["symbol"] or token["sign"] or ""
        literal += " " if token["code"] else ""
        locale = int(token["locale"], 16) & 0xFFFF if token["locale"] else locale
    if "%" in codes or literal.strip() == "%":
        return _NumberFormat("%", exponent=2 if "%" in codes else 0)
    if re.fullmatch("00+", codes) and not literal.strip():
        return _NumberFormat(width=len(codes))
    if not re.search("[0#]|General", codes) or re.search("(?i)[dyhs]", codes):
        return None
    if literal.strip() in ("x", "X", "×") or "x" in codes:
        return _NumberFormat("x")
    unit = extract_unit(literal) if has_only_units(literal) else Unit()
    currency, locale_currency = unit.currency, _CURRENCY_BY_LOCALE.get(locale or 0)
    if currency in SHARED_SYMBOLS and locale_currency in SHARED_SYMBOLS[currency].codes:
        currency = locale_currency
    # Each trailing comma divides the displayed value by 1,000, so the stored one is in whole units.
    scale = None if re.search(r"[0#],+(?![0#,])", codes) else unit.scale
    suffix = f" {SCALE_NAMES[scale]}" if scale in (10**3, 10**5, 10**6, 10**7, 10**9) else ""
    suffix += f" {FORMAT_MARK} {currency}" if currency else ""
    return _NumberFormat(suffix) if suffix else None


def _read_number_formats(styles_xml: bytes) -> dict[bytes, _NumberFormat]:
    """Return the meaningful number formats by cell style index."""
    styles = ElementTree.fromstring(styles_xml)
    codes = _BUILTIN_FORMATS | {
        element.get("numFmtId", ""): element.get("formatCode", "")
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    formats = {format_id: _parse_number_format(code) for format_id, code in codes.items()}
    return {
        str(index).encode(): number_format
        for index, element in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if (number_format := formats.get(element.get("numFmtId", "")))
    }


def _apply_number_formats(sheet_xml: bytes, formats: Mapping[bytes, _NumberFormat]) -> bytes:
    def format_cell(match: re.Match[bytes]) -> bytes:
        prefix, reference, style, digits = match.groups(b"")
        if (number_format := formats.get(style)) is None or digits.count(b".") > 1 or digits.endswith(b"."):
            return match[0]
        value = Decimal(repr(float(digits))).scaleb(number_format.exponent).normalize()
        text = f"{value:f}".zfill(number_format.width) + number_format.suffix
        return b'<%bc%b t="str"><%bv>%b</%bv>' % (prefix, reference, prefix, text.encode(), prefix)

    return _NUMERIC_CELL.sub(format_cell, sheet_xml) if formats else sheet_xml


def _check_sheet_extent(path: Path, sheet_xml: bytes) -> None:
    """Reject a sheet with a value so far from the others that it would exceed the size limits."""
    tags = pl.Series([sheet_xml.decode(errors="replace")]).str.extract_all(_FILLED_CELL)[0]
    cells = tags.str.extract_groups(r'r="(?<column>[A-Z]+)(?<row>\d+)"').struct.unnest()
    if cells.is_empty():
        return
    last_column = max(cells["column"].unique(), key=lambda letters: (len(letters), letters))
    rightmost = "".join(cells.filter(column=last_column).row(0))
    lowest = "".join(cells.row(cells["row"].cast(pl.Int64).arg_max() or 0))
    column_count, row_count = xl_cell_to_rowcol(rightmost)[1] + 1, xl_cell_to_rowcol(lowest)[0] + 1
    if column_count > MAX_COLUMNS:
        problem = f"cell {rightmost} has a value beyond column {MAX_COLUMNS:,}."
    elif column_count * row_count > _MAX_EMPTY_CELLS + 10 * len(cells):
        problem = f"the values reach cells {rightmost} and {lowest}, with mostly empty cells between them."
    else:
        return
    raise build_file_error(path, problem, "Clear the stray cell, or move it next to the table.")


def _rewrite_archive(path: Path) -> bytes:
    """Return the workbook at `path` with number formats applied and every error value as `#N/A`."""
    output = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(output, "w") as rewritten:
        check_decompressed_size(path, sum(member.file_size for member in archive.infolist()))
        member_names = dict.fromkeys(archive.namelist())
        formats = _read_number_formats(archive.read(_STYLES_MEMBER)) if _STYLES_MEMBER in member_names else {}
        for name in member_names:
            content = archive.read(name)
            if _SHEET_MEMBER.fullmatch(name):
                _check_sheet_extent(path, content)
                content = _apply_number_formats(_NEW_ERROR_VALUE.sub(rb"\1#N/A", content), formats)
            rewritten.writestr(name, content)
    return output.getvalue()


def _resolve_format_currencies(table: RawTable) -> RawTable:
    """Keep the currency of a number format only where the table states none: formats are often stale."""
    has_currency_column = any(
        headers.matches_field(name, field)
        for name in table.cells.columns
        for field in ("currency", "reporting_currency")
    )
    columns, units = [], dict(table.column_units)
    for cells in table.cells:
        pattern = f" {FORMAT_MARK} (.+)$"
        if currencies := cells.str.extract(pattern).drop_nulls().unique().to_list():
            unit = units.get(cells.name, Unit())
            has_stated_currency = (extract_unit(cells.name) | unit | table.title_unit).currency
            if has_stated_currency or (len(currencies) == 1 and has_currency_column):
                cells = cells.str.replace(pattern, "")
            elif len(currencies) == 1:
                cells, units[cells.name] = cells.str.replace(pattern, ""), unit | Unit(currencies[0])
        columns.append(cells.str.replace(f" {FORMAT_MARK}", "", literal=True))
    return replace(table, cells=pl.DataFrame(columns), column_units=units)


def read_workbook(path: Path, is_known_header: HeaderPredicate, progress: ProgressCallback) -> list[RawTable]:
    """Read the table of each visible sheet."""
    workbook, tables = fastexcel.read_excel(_rewrite_archive(path) if zipfile.is_zipfile(path) else path), []
    sheet_count, row_count, max_width = len(workbook.sheet_names), 0, 0
    for index, sheet_name in enumerate(workbook.sheet_names):
        progress(f"Reading {path.name}", index, sheet_count)
        sheet = workbook.load_sheet(sheet_name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible != "visible" or not sheet.width:
            continue
        check_column_count(path, sheet.width)
        row_count, max_width = row_count + sheet.height, max(max_width, sheet.width)
        check_cell_count(path, row_count, max_width)
        grid = sheet.to_polars().select(pl.all().str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))
        file = f"{path.name}, sheet {sheet_name}" if sheet_count > 1 else path.name
        if (table := detect_table(file, grid, is_known_header, default_decimal_mark=".")) is not None:
            tables.append(replace(_resolve_format_currencies(table), sheet_name=sheet_name))
    progress(f"Reading {path.name}", sheet_count, sheet_count)
    return tables
