"""Render rows of results as CSV or xlsx, in which text is never evaluated as a formula."""

import csv
import io
from collections.abc import Mapping, Sequence

lazy from xlsxwriter import Workbook

from peerscope_model.errors import InvalidInputError

MAX_WORKSHEET_ROWS = 1_048_576
_FORMULA_PREFIXES = tuple("=+-@\t\r\n")

type Rows = Sequence[Mapping[str, object]]


def escape_formula[T](cell: T) -> T | str:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_PREFIXES) else cell


def render_table(rows: Rows, file_format: str) -> bytes:
    """Return an xlsx or CSV file. Excel needs a byte order mark to detect UTF-8."""
    return build_xlsx(rows) if file_format == "xlsx" else format_csv(rows).encode("utf-8-sig")


def format_csv(rows: Rows) -> str:
    """Format `rows` as CSV, escaping text that a spreadsheet would evaluate as a formula."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(escape_formula, row) for row in _build_grid(rows))
    return buffer.getvalue()


def build_xlsx(rows: Rows) -> bytes:
    """Build a workbook in which every string is a text cell, never a formula or a link."""
    grid = _build_grid(rows)
    if len(grid) > MAX_WORKSHEET_ROWS:
        raise InvalidInputError(
            f"{len(grid):,} rows exceed the worksheet limit of {MAX_WORKSHEET_ROWS:,}.",
            remedy="Write CSV, or lower `k`.",
        )
    header, *cell_rows = grid
    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as workbook:
        worksheet = workbook.add_worksheet("Results")
        worksheet.add_write_handler(str, lambda worksheet, *args: worksheet.write_string(*args))
        worksheet.write_row(0, 0, header, workbook.add_format({"bold": True}))
        for row_index, row in enumerate(cell_rows, 1):
            worksheet.write_row(row_index, 0, row)
        worksheet.freeze_panes(1, 0)
        worksheet.autofilter(0, 0, len(rows), len(header) - 1)
        worksheet.autofit(400)
    return buffer.getvalue()


def _build_grid(rows: Rows) -> list[Sequence[object]]:
    """Return a header with every column of `rows`, then their cells."""
    columns = list(dict.fromkeys(*row for row in rows)) or ["id", "name", "score"]
    return [columns, *([row.get(column) for column in columns] for row in rows)]
