"""Join a header that spans two rows: wrapped names such as Market / Cap, and groups such as EV / Revenue."""

import re
from collections.abc import Sequence

from peerscope.ingest import headers
from peerscope.ingest.numbers import parse_amount

type Row = Sequence[str | None]

# Group names that do not change the meaning of the columns below them.
_SECTION_LABEL = re.compile(
    r"(?i)(?:(?:key|market|company|general|basic|trading) )?(?:financials?|valuation|capitali[sz]ation|size"
    r"|figures|metrics|data|info|information|overview|profile|details|statistics|income statement|p&l"
    r"|balance sheet)(?: (?:data|figures|metrics|information))?(?: ?\(.*\))?"
)
# Group names that make a multiple of each amount below them.
_MULTIPLE_LABEL = re.compile(
    r"(?i)^(?:t?ev|enterprise value|price|p)\b|(?:/|\bto|\bof)$|\b(?:multiple|ratio)s\b"
)
# Words that form another metric with the one name directly below them.
_MODIFIER = re.compile(r"(?i)net|gross|operating|current|other|deferred|interest|cost|retained|intangible")
_PERIOD_LABEL = re.compile(r"(?i)(?:(?:fy|cy) ?'?\d\d|(?:fy|cy)? ?(?:19|20)\d\d)[aefp]?|ltm|ttm|ntm")


def _match_field(text: str | None) -> str | None:
    match = headers.match_header(text) if text else None
    return match.target_field if match and not match.is_partial else None


def _is_wrapped(upper_row: Row, lower_row: Row) -> bool:
    """Return whether some column's name is known only when both of its parts are joined."""
    return any(
        upper and lower and _match_field(f"{upper} {lower}") not in (None, *map(_match_field, (upper, lower)))
        for upper, lower in zip(upper_row, lower_row, strict=True)
    )


def is_lower_header(row: Row, header: Row) -> bool:
    """Return whether `row`, which is below `header` and has no company name, continues the header."""
    cells = [cell for cell in row if cell]
    if any(parse_amount(cell) and not _PERIOD_LABEL.fullmatch(cell) for cell in cells):
        return False
    has_periods = sum(_PERIOD_LABEL.fullmatch(cell) is not None for cell in cells) > 1
    return (
        has_periods
        or _is_wrapped(header, row)
        or any(_match_field(cell) in headers.AMOUNT_FIELDS for cell in cells)
    )


def _qualifies_column(group: str, name: str, *, is_direct: bool, is_wrapped: bool) -> bool:
    """Return whether `group`, directly above `name` or to its left, is part of that column's name."""
    own_field, joined_field = _match_field(name), _match_field(f"{group} {name}")
    if _PERIOD_LABEL.fullmatch(name):
        return True
    if own_field is None:
        is_amount_group = _match_field(group) in headers.AMOUNT_FIELDS and not _SECTION_LABEL.fullmatch(group)
        return is_amount_group or (is_direct and (is_wrapped or joined_field is not None))
    if own_field not in (*headers.AMOUNT_FIELDS, "revenue_growth") or _SECTION_LABEL.fullmatch(group):
        return is_direct and is_wrapped and joined_field is not None
    if _MULTIPLE_LABEL.search(group) or _PERIOD_LABEL.fullmatch(group) or headers.names_other_metric(group):
        return True
    if own_field == "revenue_growth":
        return _match_field(group) in headers.AMOUNT_FIELDS
    return is_direct and (is_wrapped or _MODIFIER.fullmatch(group) is not None)


def join_header_rows(upper_row: Row, lower_row: Row) -> list[str | None]:
    """Prefix each name of `lower_row` with the cell of `upper_row` that spans it, if that qualifies it."""
    names, group, is_wrapped = [], None, _is_wrapped(upper_row, lower_row)
    for upper, lower in zip(upper_row, lower_row, strict=True):
        # A vertically merged cell spans no other column.
        group = (upper or group) if lower else None
        if group and lower and _qualifies_column(group, lower, is_direct=bool(upper), is_wrapped=is_wrapped):
            lower = f"{group} {lower}"
        names.append(lower)
    return names
