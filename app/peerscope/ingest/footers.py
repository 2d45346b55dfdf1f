"""Recognize the totals, notes and trailers below the last data row of a table."""

import re
from collections.abc import Sequence

from peerscope.ingest import headers
from peerscope.ingest.header_rows import Row
from peerscope.ingest.numbers import parse_amount
from peerscope.ingest.text import is_missing_marker

FOOTER_SEARCH_ROWS = 30

_MAX_NAME_LENGTH = 100
_SUMMARY_LABEL = re.compile(
    r"(?i)(?:(?:grand |sub)?totals?|summe?|gesamt|average|avg|mean|median|high|low|min(?:imum)?|max(?:imum)?"
    r"|count|(?:upper|lower|1st|3rd) quartile|\d\dth percentile)(?: ?\(.*\)|:.*)?"
)
_FOOTNOTE = re.compile(
    r"(?i)^(?:```|\*|(?:data )?(?:sources?|notes?|disclaimer) ?:|confidential info|data (?:provided|as of)"
    r"|(?:generated|exported|downloaded|created|printed) (?:by|on|at|from)\b|copyright \W?[c\d]"
    r"|\d[\d,]* (?:rows|records|results)\b)|©|all rights reserved"
)
_TRAILER = re.compile(
    r"(?i)\W*(?:eof|end of (?:file|report|data|list|export)|page \d+(?: ?(?:of|/) ?\d+)?|trailer \d+"
    r"|(?:\w+ )?(?:rows?|records?|results?)(?: count\w*)?[:= ]+[\d,]+|\(?[\d,]+ rows? \w*\)?"
    r"|(?:last (?:updated?|refreshed)|as (?:of|at)|generated|exported|run (?:date|time))\b.*\d.*"
    r"|[^:]{2,40}: ?(?:\d{6,}|\d+[-/.]\d+[-/.]\d|\w+ \d+,? \d{4}|\d+ \w+ \d{4}).*"
    r"|.*\b\d\d?:\d\d(?::\d\d)?(?: \w+)?)\W*"
)


def _is_summary_row(cells: list[str]) -> bool:
    """Return whether `cells` are a label such as Total and only numbers. The company Total has more text."""
    labels = [cell for cell in cells if not (parse_amount(cell.rstrip("x")) or is_missing_marker(cell))]
    return labels == cells[:1] and len(cells) > 1 and _SUMMARY_LABEL.fullmatch(labels[0]) is not None


def _is_trailer(row: Row, rows_above: Sequence[Row], header: Row) -> bool:
    """Return whether `row` is a timestamp, a row count or other text that an export program appends."""
    cells = [cell for cell in row if cell]
    if len(row) < 2 or len(cells) > 2 or 2 * len(cells) > len(row):
        return False
    if _TRAILER.fullmatch(" ".join(cells)):
        return True
    # A phrase in a column of ids or tickers, in a row without a name.
    index = row.index(cells[0])
    is_id_column = any(headers.matches_field(header[index] or "", field) for field in ("id", "ticker"))
    ids = [other[index] or "" for other in rows_above if sum(map(bool, other)) > 1]
    return (
        len(cells) == 1
        and is_id_column
        and " " in cells[0]
        and bool(ids)
        and not any(" " in text for text in ids)
    )


def count_footer_rows(rows: Sequence[Row], row_numbers: Sequence[int], header: Row) -> int:
    """Count the totals and notes at the end of `rows`."""
    footer_start, has_notes = len(rows), False
    for index in reversed(range(len(rows))):
        cells, column_count = [cell for cell in rows[index] if cell], len(rows[index])
        follows_empty_row = index > 0 and row_numbers[index] > row_numbers[index - 1] + 1
        is_paragraph = follows_empty_row and column_count > 2 and len(cells[0]) > _MAX_NAME_LENGTH
        is_note = len(cells) == 1 and (is_paragraph or _FOOTNOTE.search(cells[0]) is not None)
        is_note = is_note or _is_trailer(rows[index], rows[:index], header)
        if is_note or _is_summary_row(cells):
            footer_start, has_notes = index, has_notes or is_note
        elif len(cells) > 1 or column_count < 3:
            break
        elif has_notes and follows_empty_row:
            footer_start = index  # The first line of a block of notes.
    return len(rows) - footer_start
