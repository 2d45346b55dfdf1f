"""Divide the market around the seeds into labelled segments, each with its summary figures."""

from collections import Counter
from collections.abc import Sequence
from typing import NotRequired, TypedDict

import msgspec
import numpy as np

from peerscope.services.fields import serialize_with_fields
from peerscope.services.resolution import (
    list_state_warnings,
    list_unknown_column_warnings,
    resolve_subjects,
    serialize_subject,
)
from peerscope.services.results import compute_allowed_mask, encode_summaries
from peerscope.services.segment_figures import MarketFigures, SegmentFigures
from peerscope.serving.state import ServingState
from peerscope_client.schemas.segments import SegmentsRequest
from peerscope_model.data.records import CompanyFields, iter_company_fields
from peerscope_model.engine import Subject
from peerscope_model.segments import Segment, segment_companies
from peerscope_model.text.similarity import TextFeatures

# A seed is assigned to a segment by the weighted votes of this many companies with the closest text.
SEED_VOTER_COUNT = 10
MAX_EXPLAINED_ITEMS = 3


class SegmentEntry(SegmentFigures):
    """The `MarketSegment` schema."""

    label: str
    terms: list[str]
    size: int
    share: float
    companies: list[str]
    leaders: msgspec.Raw
    leaders_by: str
    seeds: list[int]
    reasons: NotRequired[list[dict[str, object]]]


class SegmentsResponse(TypedDict):
    """The `SegmentsAnswer` schema."""

    snapshot: str
    seeds: msgspec.Raw
    segments: list[SegmentEntry]
    currency: str
    excluded_unknown: int
    warnings: list[str]


def find_segments(state: ServingState, request: SegmentsRequest) -> SegmentsResponse:
    engine, catalog = state.engine, state.engine.catalog
    allowed_mask, unknown_count = compute_allowed_mask(catalog, request)
    seeds = resolve_subjects(engine, request.companies, "companies")
    rows = engine.find_similar(seeds, limit=request.k, allowed_mask=allowed_mask).rows.astype(np.int64)
    currency = (request.currency or catalog.currency).upper()
    entries = _build_entries(state, request, seeds, rows, currency) if len(rows) else []

    warnings = list(dict.fromkeys(warning for seed in seeds for warning in engine.build_warnings(seed)))
    if len(entries) < (request.segment_count or 0):
        warnings.append(f"The {len(rows)} companies form only {len(entries)} distinct segments.")
    return {
        "snapshot": state.snapshot_id,
        "seeds": encode_summaries([serialize_subject(catalog, seed) for seed in seeds]),
        "segments": entries,
        "currency": currency,
        "excluded_unknown": unknown_count,
        "warnings": warnings + list_unknown_column_warnings(request.companies) + list_state_warnings(state),
    }


def _build_entries(
    state: ServingState, request: SegmentsRequest, seeds: Sequence[Subject], rows: np.ndarray, currency: str
) -> list[SegmentEntry]:
    catalog = state.engine.catalog
    companies = list(iter_company_fields(catalog.get_table(rows)))
    features = state.engine.ranker.get_text_features(rows)
    segments = segment_companies(catalog, companies, features, request.segment_count)
    seed_segments = [_find_closest_segment(seed, segments, features) for seed in seeds]
    figures, entries = MarketFigures(catalog, rows, companies, currency), list[SegmentEntry]()
    for segment_index, segment in enumerate(segments):
        indexes = np.array(segment.indexes)
        leader_indexes, leader_column = figures.select_leaders(indexes)
        fields = request.fields if leader_column == "prominence" else [*request.fields, leader_column]
        entry: SegmentEntry = {
            "label": segment.label,
            "terms": segment.terms,
            "size": len(indexes),
            "share": round(len(indexes) / len(rows), 4),
            "companies": [companies[index]["id"] for index in segment.indexes],
            "leaders": msgspec.Raw(
                serialize_with_fields(catalog, rows[leader_indexes], {}, fields, currency)
            ),
            "leaders_by": leader_column,
            "seeds": [index for index, closest in enumerate(seed_segments) if closest == segment_index],
            **figures.summarize_segment(indexes),
        }
        if request.explain:
            entry["reasons"] = _explain_segment(segment, companies)
        entries.append(entry)
    return entries


def _find_closest_segment(seed: Subject, segments: Sequence[Segment], features: TextFeatures) -> int:
    similarities = seed.text_features.compute_similarities(features)[0]
    similarities[np.argsort(-similarities, kind="stable")[SEED_VOTER_COUNT:]] = 0
    return int(np.argmax([similarities[segment.indexes].sum() for segment in segments]))


def _explain_segment(segment: Segment, companies: Sequence[CompanyFields]) -> list[dict[str, object]]:
    members = [companies[index] for index in segment.indexes]
    size, other_count = len(members), len(companies) - len(members)
    reasons: list[dict[str, object]] = []
    for term in segment.term_statistics[:MAX_EXPLAINED_ITEMS]:
        text = f"“{term.text}” describes {term.inside_count} of its {size} companies"
        text += f", and {term.outside_count} of the other {other_count}" if other_count else ""
        reasons.append({"kind": "terms", "text": text, "items": [term.text]})
    industry, count = Counter(fields.get("industry") for fields in members).most_common(1)[0]
    if industry:
        text = f"{count} of its {size} companies are in the industry {industry}"
        reasons.append({"kind": "industry", "text": text, "items": [industry]})
    typical = members[:MAX_EXPLAINED_ITEMS]
    names = ", ".join(fields.get("name") or fields["id"] for fields in typical)
    reasons.append(
        {"kind": "members", "text": f"Most typical: {names}", "items": [fields["id"] for fields in typical]}
    )
    return reasons
