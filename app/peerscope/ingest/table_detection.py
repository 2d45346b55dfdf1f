"""Locate the table in a grid of cells: skip titles, unit rows, empty rows, totals and footnotes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl

from peerscope.ingest import headers
from peerscope.ingest.footers import FOOTER_SEARCH_ROWS, count_footer_rows
from peerscope.ingest.header_rows import Row, is_lower_header, join_header_rows
from peerscope.ingest.numbers import parse_amount
from peerscope.ingest.report import quote_value
from peerscope.ingest.table import RawTable
from peerscope.ingest.text import clean_column, clean_text, to_snake_case
from peerscope.ingest.units import Unit, extract_unit, has_only_units
from peerscope_model.errors import InvalidInputError

# Returns whether a cell is a known column name.
type HeaderPredicate = Callable[[str], bool]

HEADER_SEARCH_ROWS = 40
_SHORT_TEXT = re.compile(r"(?s)(?=.{1,120}$).*[^\W\d]")
# A title must state a unit explicitly: "Top 100 M&A targets" is not in millions.
_TITLE_UNIT = re.compile(r"(?i)(?:\b(?:in|currency|units?)\b:?|\()([^()]{1,40})")


def count_known_headers(row: Row, is_known_header: HeaderPredicate) -> int:
    """Count the distinct cells of `row` that are known column names."""
    return len({cell for cell in row if cell and _SHORT_TEXT.match(cell) and is_known_header(cell.strip())})


def build_column_names(header: Row) -> list[str]:
    """Convert the cells of `header` to non-empty, single-line names that are unique in snake_case."""
    column_names, name_counts = [], Counter[str]()
    for column_number, cell in enumerate(header, 1):
        name = base_name = " ".join((clean_text(cell or "") or f"column {column_number}").split())
        if re.fullmatch(r"\*|\^.*\$", name):  # Polars would interpret the name as a column selector.
            name = base_name = f"column {column_number} {name}"
        while name_counts[to_snake_case(name)]:
            name_counts[to_snake_case(base_name)] += 1
            name = f"{base_name} ({name_counts[to_snake_case(base_name)]})"
        name_counts[to_snake_case(name)] += 1
        column_names.append(name)
    return column_names


def _drop_empty_cells(row: Row) -> list[str]:
    return [cell for cell in row if cell]


def _is_comment_row(row: Row) -> bool:
    return re.search(r"^#|: ", _drop_empty_cells(row)[0]) is not None


def _find_single_column_header(rows: Sequence[Row], row_numbers: np.ndarray) -> int:
    """Return the header's index in a list of names. Further down, "Target" and "Domain" are companies."""
    for index, row in enumerate(rows):
        if any(map(headers.is_identifier_header, _drop_empty_cells(row))) and (
            index < 2 or row_numbers[index] > row_numbers[index - 1] + 1 or _is_comment_row(rows[index - 1])
        ):
            return index
    return 0


def _find_header_index(rows: Sequence[Row], row_numbers: np.ndarray, is_known_header: HeaderPredicate) -> int:
    max_cell_count = max(len(_drop_empty_cells(row)) for row in rows)
    if max_cell_count == 1:
        return _find_single_column_header(rows, row_numbers)

    def score_row(row: Row) -> tuple[int, bool]:
        known_count = count_known_headers(row, is_known_header)
        is_wide = 2 * len(_drop_empty_cells(row)) > max_cell_count
        # A narrow row with one known name is a title, such as "Companies".
        return known_count if is_wide or known_count > 1 else 0, is_wide

    scores = [score_row(row) for row in rows]
    best_index = scores.index(max(scores))
    # If no header name is known, a data row with a cell such as "Other company" has the best score.
    if scores[best_index][0] < 2 and any(map(parse_amount, _drop_empty_cells(rows[best_index]))):
        return next(index for index, (_, is_wide) in enumerate(scores) if is_wide)
    return best_index


def _extract_title_unit(rows: Iterable[Row]) -> Unit:
    """Return the currency and scale that titles or footnotes state."""
    unit = Unit()
    for row in rows:
        text = " ".join(_drop_empty_cells(row))
        for candidate in (*re.findall(r"^[^()]{1,20}$", text), *_TITLE_UNIT.findall(text)):
            phrase = re.split(r"(?i)[,;]|\b(?:except|unless|as of|at)\b", candidate)[0]
            if has_only_units(phrase):
                unit |= extract_unit(phrase)
        for currency in re.findall(r"([$€£]|\b[A-Z]{3}) in [a-z]+s\b", text):
            unit |= extract_unit(currency)
    return Unit(unit.currency, unit.scale)


def _extract_group_units(group_row: Row) -> list[Unit]:
    """Return each column's unit from a row of group names, each of which spans the empty cells after it."""
    units, unit = [], Unit()
    for cell in group_row:
        unit = _extract_title_unit([[cell]]) if cell else unit
        units.append(unit)
    return units


def _get_name_cell(row: Row, header: Row) -> str | None:
    """Return the cell of `row` in the column of names, or else in the first column."""
    indexes = (index for index, name in enumerate(header) if name and headers.matches_field(name, "name"))
    return row[next(indexes, 0)]


def _continues_header(row: Row, header: Row) -> bool:
    name_cell = _get_name_cell(row, header)
    return (name_cell is None or name_cell.lower() == "name") and is_lower_header(row, header)


def _merge_header_rows(upper_row: Row, lower_row: Row, body: pl.DataFrame) -> list[str | None]:
    """Join two header rows. A vertically merged cell above a column with data has its text in `upper_row`."""
    names = join_header_rows(upper_row, lower_row)
    return [
        name or (upper if cells.count() else None)
        for name, upper, cells in zip(names, upper_row, body, strict=True)
    ]


def _is_unit_row(row: Row, header: Row, rows_below: Sequence[Row]) -> bool:
    """Return whether `row` holds units instead of data.

    If its name cell is filled, every cell must be a known unit. Otherwise any short text
    counts as a unit above a mostly numeric column.
    """
    if name_cell := _get_name_cell(row, header):
        cells = _drop_empty_cells(row)
        # An alphanumeric unit such as T or Euro may be a company name.
        return not name_cell.isalnum() and len(cells) > 1 and all(map(has_only_units, cells))
    for index, cell in enumerate(row):
        if cell and not has_only_units(cell):
            cells_below = _drop_empty_cells([row_below[index] for row_below in rows_below])
            numeric_count = sum(re.search(r"\d", text) is not None for text in cells_below)
            if len(cell) > 20 or re.search(r"\d", cell) or 2 * numeric_count < max(len(cells_below), 1):
                return False
    return True


def _check_row_widths(
    file: str, body: pl.DataFrame, row_numbers: np.ndarray, row_widths: np.ndarray, header_width: int
) -> None:
    """Reject a row with more cells than the header: an unquoted delimiter has shifted its values.

    Surplus cells are allowed if they are empty and most rows have them.
    """
    if not len(row_numbers):
        return
    body_widths = row_widths[row_numbers - 1]
    median_width = np.sort(body_widths)[(len(row_numbers) - 1) // 2]
    too_wide_mask = body_widths > max(header_width, median_width)
    for cells in body.get_columns()[header_width:]:
        too_wide_mask |= cells.is_not_null().to_numpy()
    if too_wide_mask.any():
        row = int(row_numbers[too_wide_mask.argmax()])
        raise InvalidInputError(
            f"{file}, row {row}: the row has {row_widths[row - 1]} cells, and the header has {header_width}.",
            remedy="Name every column, and put values that contain the delimiter in quotation marks.",
            file=file,
            row=row,
        )


def detect_table(
    file: str,
    grid: pl.DataFrame,
    is_known_header: HeaderPredicate,
    default_decimal_mark: str | None,
    row_widths: np.ndarray | None = None,
) -> RawTable | None:
    """Extract the table from `grid`, or return None if all cells are empty.

    `row_widths` is the cell count of each grid row, for formats in which it can vary.
    """
    if grid.is_empty():
        return None
    grid = pl.DataFrame([clean_column(cells) for cells in grid])
    non_empty_mask = grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if not non_empty_mask.any():
        return None
    grid, row_numbers = grid.filter(non_empty_mask), non_empty_mask.arg_true().to_numpy() + 1

    top_rows = grid.head(HEADER_SEARCH_ROWS).rows()
    header_index = _find_header_index(top_rows, row_numbers, is_known_header)
    if header_index + 2 < len(top_rows) and _continues_header(
        top_rows[header_index + 1], top_rows[header_index]
    ):
        header_index += 1
    header_row_number, body_start = row_numbers[header_index], header_index + 1
    header, title_rows = list(top_rows[header_index]), top_rows[:header_index]
    units, notes = [Unit()] * len(header), []
    if title_rows:
        notes.append(f"{file}: the header is row {header_row_number}; the rows above it are not data.")
        group_row = title_rows[-1]
        if len(_drop_empty_cells(group_row)) > 1 and row_numbers[header_index - 1] + 1 == header_row_number:
            units = _extract_group_units(group_row)
            header = _merge_header_rows(group_row, header, grid[body_start:])
            # A unit that only some groups have does not apply to the whole table.
            if any(units[1:]) and not all(units[1:]):
                title_rows = title_rows[:-1]
    if body_start < len(top_rows) and _is_unit_row(top_rows[body_start], header, top_rows[body_start + 1 :]):
        units = [
            extract_unit(cell or "") | unit for cell, unit in zip(top_rows[body_start], units, strict=True)
        ]
        notes.append(f"{file}: row {row_numbers[body_start]} gives units.")
        body_start += 1

    body, row_numbers = grid[body_start:], row_numbers[body_start:]
    last_rows = body.tail(FOOTER_SEARCH_ROWS).rows()
    if footer_count := count_footer_rows(last_rows, row_numbers[-FOOTER_SEARCH_ROWS:].tolist(), header):
        label = quote_value(_drop_empty_cells(last_rows[-footer_count])[0])
        notes.append(
            f"{file}: row {row_numbers[-footer_count]} ({label}) and any below are totals or notes, not data."
        )
        title_rows = [*title_rows, *last_rows[-footer_count:]]
        body, row_numbers = body[:-footer_count], row_numbers[:-footer_count]
    if len(_drop_empty_cells(header)) > 1:  # Concatenated files repeat the header.
        matches = (
            pl.nth(index).eq_missing(cell) for index, cell in enumerate(top_rows[header_index]) if cell
        )
        keep_mask = ~body.select(pl.all_horizontal(matches)).to_series()
        body, row_numbers = body.filter(keep_mask), row_numbers[keep_mask.to_numpy()]
    if row_widths is not None:
        _check_row_widths(file, body, row_numbers, row_widths, int(row_widths[header_row_number - 1]))

    body.columns = column_names = build_column_names(header)
    return RawTable(
        file,
        body.select(cells for cells, name in zip(body, header, strict=True) if name or cells.count()),
        row_numbers,
        default_decimal_mark,
        column_units=dict(zip(column_names, units, strict=True)),
        title_unit=_extract_title_unit(title_rows),
        title=" ".join(
            _drop_empty_cells(row)[0] for row in top_rows[:header_index] if len(_drop_empty_cells(row)) == 1
        ),
        notes=notes,
    )
