"""Resolve the rows of another list to stored companies."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import msgspec
import numpy as np

from peerscope.services.fields import serialize_with_fields
from peerscope.services.resolution import list_state_warnings, resolve_excluded_rows
from peerscope.services.results import compute_allowed_mask
from peerscope.serving.state import ServingState
from peerscope_client.schemas.matching import MatchRequest, MatchRow
from peerscope_model.catalog import Catalog
from peerscope_model.catalog.summaries import ResultColumn
from peerscope_model.matching import Candidate, Matcher, MatchQuery, parse_text_query
from peerscope_model.matching.weights import MatchReason, describe_evidence

# `confidence` is rounded down to four decimals, and never claims certainty.
CONFIDENCE_STEP = 10_000


class MatchEntry(TypedDict):
    """The `MatchResult` schema, with its candidates already encoded."""

    index: int
    query: str | None
    id: str | None
    name: str | None
    confidence: float
    candidates: list[msgspec.Raw]
    private: NotRequired[bool]
    reasons: NotRequired[list[MatchReason]]


class MatchResponse(TypedDict):
    """The `MatchAnswer` schema."""

    snapshot: str
    results: list[MatchEntry]
    matched: int
    warnings: list[str]


_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


def match_rows(state: ServingState, request: MatchRequest) -> MatchResponse:
    catalog = state.engine.catalog
    queries = [_build_query(catalog, row) for row in request.rows]
    candidate_lists = Matcher(catalog).match_queries(queries, _select_rows(catalog, request))
    encoded_candidates = iter(_encode_candidates(catalog, request, [*found for found in candidate_lists]))
    results: list[MatchEntry] = []
    for index, (query, candidates) in enumerate(zip(queries, candidate_lists, strict=True)):
        confidence = _round_confidence(candidates[0]) if candidates else 0.0
        row = candidates[0].row if confidence >= request.min_confidence else None
        entry: MatchEntry = {
            "index": index,
            "query": query.name or query.website or query.ticker or query.id,
            "id": None if row is None else catalog.get_id(row),
            "name": None if row is None else catalog.get_name(row),
            "confidence": confidence,
            "candidates": [next(encoded_candidates) for _ in candidates],
        }
        if row is not None and catalog.is_private(row):
            entry["private"] = True
        if request.explain:
            entry["reasons"] = _explain_result(catalog, candidates, is_match=row is not None)
        results.append(entry)
    return {
        "snapshot": state.snapshot_id,
        "results": results,
        "matched": sum(entry["id"] is not None for entry in results),
        "warnings": list_state_warnings(state),
    }


def _select_rows(catalog: Catalog, request: MatchRequest) -> np.ndarray:
    """Return a mask of the rows that may match. Without a filter it includes closed companies."""
    if request.filter:
        return compute_allowed_mask(catalog, request)[0]
    allowed_mask = catalog.live_mask.copy()
    allowed_mask[resolve_excluded_rows(catalog, request.exclude)] = False
    return allowed_mask


def _build_query(catalog: Catalog, row: MatchRow | str) -> MatchQuery:
    return parse_text_query(catalog, row) if isinstance(row, str) else MatchQuery(**vars(row))


def _round_confidence(candidate: Candidate) -> float:
    return min(int(candidate.probability * CONFIDENCE_STEP), CONFIDENCE_STEP - 1) / CONFIDENCE_STEP


def _encode_candidates(
    catalog: Catalog, request: MatchRequest, candidates: Sequence[Candidate]
) -> list[msgspec.Raw]:
    rows = np.array([candidate.row for candidate in candidates], np.int64)
    columns: dict[bytes, ResultColumn] = {b"confidence": list(map(_round_confidence, candidates))}
    if request.explain:
        columns[b"reasons"] = [describe_evidence(entry.evidence, entry.compared_name) for entry in candidates]
    return _decode_array(serialize_with_fields(catalog, rows, columns, request.fields, request.currency))


def _explain_result(
    catalog: Catalog, candidates: Sequence[Candidate], *, is_match: bool
) -> list[MatchReason]:
    """Return the best candidate's evidence, after the cause of a null `id`."""
    if not candidates:
        text = "No stored company has a similar name, or the same website or ticker"
        return [{"kind": "unmatched", "text": text, "items": []}]
    best = candidates[0]
    reasons = describe_evidence(best.evidence, best.compared_name)
    if is_match:
        return reasons
    rival_ids = [
        catalog.get_id(entry.row) for entry in candidates if 3 * entry.probability > best.probability
    ]
    if len(rival_ids) > 1 and best.log_odds > 0:
        text = f"Several companies fit: {', '.join(rival_ids)}. A website, ticker or description would decide"
        return [{"kind": "ambiguous", "text": text, "items": rival_ids}]
    text = f"The evidence for {catalog.get_name(best.row)} is too weak"
    return [{"kind": "unmatched", "text": text, "items": [catalog.get_id(best.row)]}, *reasons]
