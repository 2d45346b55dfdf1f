"""Find the companies most similar to the seeds, one page at a time."""

from typing import TypedDict

import msgspec

from peerscope.services.pagination import (
    MAX_CURSOR_SHIFT,
    Cursor,
    decode_cursor,
    encode_cursor,
    find_cursor_offset,
    hash_company_id,
    hash_request,
)
from peerscope.services.resolution import (
    list_state_warnings,
    list_unknown_column_warnings,
    resolve_subjects,
    serialize_subject,
    summarize_subjects,
)
from peerscope.services.results import compute_allowed_mask, encode_results, encode_summaries
from peerscope.serving.state import ServingState
from peerscope_client.schemas.queries import SimilarRequest


class SimilarResponse(TypedDict):
    """The `SimilarAnswer` schema, with its lists already encoded."""

    snapshot: str
    seeds: msgspec.Raw
    results: msgspec.Raw
    next_cursor: str | None
    excluded_unknown: int
    warnings: list[str]


def find_similar(state: ServingState, request: SimilarRequest) -> SimilarResponse:
    engine, catalog, snapshot_id = state.engine, state.engine.catalog, state.snapshot_id
    request_hash = hash_request(request)
    cursor = decode_cursor(request.cursor, snapshot_id, request_hash) if request.cursor else None
    allowed_mask, unknown_count = compute_allowed_mask(catalog, request)
    seeds = resolve_subjects(engine, request.companies, "companies")
    negative_seeds = resolve_subjects(engine, request.unlike, "unlike") if request.unlike else []

    start = cursor.offset if cursor else 0
    may_have_shifted = cursor is not None and cursor.revision != state.revision
    # One extra result shows whether there is a next page.
    limit = min(start + request.k + 1 + (MAX_CURSOR_SHIFT if may_have_shifted else 0), catalog.row_count)
    hits = engine.find_similar(
        seeds, negative_seeds, limit=limit, allowed_mask=allowed_mask, min_score=request.min_score
    )
    if cursor and may_have_shifted:
        start = find_cursor_offset(catalog, hits.rows, cursor)
    end = start + request.k
    page = hits.take_indexes(slice(start, end))

    extra_columns = {}
    if len(seeds) == 1:
        warnings = engine.build_warnings(seeds[0])
    else:
        labels = [
            summary["id"] or summary["name"] or f"companies[{index}]"
            for index, summary in enumerate(summarize_subjects(catalog, seeds))
        ]
        warnings = [
            f"{label}: {warning}"
            for label, seed in zip(labels, seeds, strict=True)
            for warning in engine.build_warnings(seed)
        ]
        extra_columns[b"matched_seed"] = [labels[hit.seed_index] for hit in page]
    next_cursor = None
    if len(hits.rows) > end:
        last_id_hash = hash_company_id(catalog, page.rows.item(-1))
        next_cursor = encode_cursor(Cursor(snapshot_id, state.revision, request_hash, end, last_id_hash))
    column_warnings = list_unknown_column_warnings(request.companies + request.unlike)
    return {
        "snapshot": snapshot_id,
        "seeds": encode_summaries([serialize_subject(catalog, seed) for seed in seeds]),
        "results": encode_results(engine, page, seeds, extra_columns, request),
        "next_cursor": next_cursor,
        "excluded_unknown": unknown_count,
        "warnings": warnings + column_warnings + list_state_warnings(state),
    }
