"""Find a company's competitors: those recorded in the data, then the predicted ones."""

from typing import TypedDict

import msgspec
import numpy as np

from peerscope.services.resolution import (
    list_state_warnings,
    list_unknown_column_warnings,
    resolve_subject,
    serialize_subject,
)
from peerscope.services.results import compute_allowed_mask, encode_results, encode_summary
from peerscope.serving.state import ServingState
from peerscope_client.schemas.queries import CompetitorsRequest


class CompetitorsResponse(TypedDict):
    """The `CompetitorsAnswer` schema, with its companies already encoded."""

    snapshot: str
    company: msgspec.Raw
    results: msgspec.Raw
    excluded_unknown: int
    warnings: list[str]


def find_competitors(state: ServingState, request: CompetitorsRequest) -> CompetitorsResponse:
    engine = state.engine
    allowed_mask, unknown_count = compute_allowed_mask(engine.catalog, request)
    subject = resolve_subject(engine, request.company)
    hits = engine.find_competitors(
        subject, limit=request.k, allowed_mask=allowed_mask, include_known=request.include_known
    )
    extra_columns = {b"known": np.arange(len(hits)) < hits.known_count}
    column_warnings = list_unknown_column_warnings([request.company])
    return {
        "snapshot": state.snapshot_id,
        "company": encode_summary(serialize_subject(engine.catalog, subject)),
        "results": encode_results(engine, hits, [subject], extra_columns, request),
        "excluded_unknown": unknown_count,
        "warnings": engine.build_warnings(subject) + column_warnings + list_state_warnings(state),
    }
