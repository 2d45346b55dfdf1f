"""List the companies that pass a filter and terms, sorted by a column, one page at a time."""

from typing import TypedDict

import msgspec
import numpy as np

from peerscope.services.fields import serialize_with_fields
from peerscope.services.pagination import (
    ExpiredCursorError,
    KeysetCursor,
    decode_keyset_cursor,
    encode_cursor,
    hash_request,
)
from peerscope.services.resolution import list_state_warnings
from peerscope.services.results import compute_allowed_mask, parse_request_terms
from peerscope.serving.state import ServingState
from peerscope_client.schemas.queries import Range
from peerscope_client.schemas.screening import ScreenRequest
from peerscope_model.catalog import Catalog
from peerscope_model.catalog.sorting import SortKey, SortOrder
from peerscope_model.catalog.summaries import ResultColumn
from peerscope_model.catalog.terms import describe_term_matches
from peerscope_model.data import money, schema


class ScreenResponse(TypedDict):
    """The `ScreenAnswer` schema, with its results already encoded."""

    snapshot: str
    results: msgspec.Raw
    total: int
    next_cursor: str | None
    excluded_unknown: int
    warnings: list[str]


def screen_companies(state: ServingState, request: ScreenRequest) -> ScreenResponse:
    catalog = state.engine.catalog
    allowed_mask, unknown_count = compute_allowed_mask(catalog, request)
    sort_column = catalog.table.resolve_column(request.sort.removeprefix("-"), "sort")
    currency = (request.currency or catalog.currency).upper()
    order = catalog.table.get_sort_order(sort_column, request.sort.startswith("-"), currency)
    # One extra result shows whether there is a next page.
    rows = order.select_page(allowed_mask, _decode_sort_key(request, order), request.k + 1)
    next_cursor = None
    if len(rows) > request.k:
        rows = rows[: request.k]
        next_cursor = encode_cursor(KeysetCursor(hash_request(request), *order.get_key(rows.item(-1))))
    columns: dict[bytes, ResultColumn] = {}
    if request.explain:
        columns[b"reasons"] = _explain_results(catalog, request, rows, currency)
    results = serialize_with_fields(catalog, rows, columns, [*request.fields, sort_column], request.currency)
    return {
        "snapshot": state.snapshot_id,
        "results": msgspec.Raw(results),
        "total": int(np.count_nonzero(allowed_mask)),
        "next_cursor": next_cursor,
        "excluded_unknown": unknown_count,
        "warnings": list_state_warnings(state),
    }


def _decode_sort_key(request: ScreenRequest, order: SortOrder) -> SortKey | None:
    if not request.cursor:
        return None
    cursor = decode_keyset_cursor(request.cursor, hash_request(request))
    key = SortKey(cursor.last_value, cursor.last_id)
    if not order.accepts_key(key):
        message = f"The type of the column in sort {request.sort!r} changed after the cursor was issued."
        raise ExpiredCursorError.from_message(message)
    return key


def _explain_results(
    catalog: Catalog, request: ScreenRequest, rows: np.ndarray, currency: str
) -> list[list[object]]:
    """Return, for each row, the passages that have the terms and its value in each filtered column."""
    terms = parse_request_terms(request)
    reasons: list[list[object]] = [
        [*describe_term_matches(catalog.get_fields(row), terms)] if terms else [] for row in rows.tolist()
    ]
    for name, condition in (request.filter or {}).items():
        if condition in ([], Range()):  # An empty condition is ignored.
            continue
        column = catalog.table.resolve_column(name, f"filter.{name}")
        unit = f" {currency}" if column in schema.MONEY_COLUMNS else ""
        values = catalog.table.get_values(column, rows, currency if unit else None)
        for row_reasons, value in zip(reasons, values, strict=True):
            text = "unknown" if value is None else _format_value(value, unit)
            row_reasons.append({"kind": "filter", "text": f"{column}: {text}", "items": [column]})
    return reasons


def _format_value(value: object, unit: str) -> str:
    if unit and isinstance(value, float):
        return money.format_amount(value) + unit
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
