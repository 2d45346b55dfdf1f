"""Compare a current portfolio with a target one."""

from typing import NotRequired, TypedDict

import numpy as np
from scipy import sparse

from peerscope.services.portfolios import (
    Portfolio,
    list_relations,
    resolve_portfolios,
    resolve_successors,
    suggest_successors,
)
from peerscope.services.resolution import list_state_warnings
from peerscope.serving.state import ServingState
from peerscope_client.schemas.gaps import GapsRequest
from peerscope_model.engine import Engine
from peerscope_model.portfolios.gaps import (
    GapAttribute,
    GapRelation,
    GapSegment,
    GapSets,
    SuccessorGroup,
    compare_attributes,
    compare_segments,
    compare_sets,
    group_related_companies,
    group_successors,
)
from peerscope_model.ranking.explanations import Reason
from peerscope_model.segments import segment_companies
from peerscope_model.text.similarity import TextFeatures

MAX_UNDIVIDED_SIZE = 50  # A larger group of related companies is divided into several segments.


class GapResponse(TypedDict):
    """The `GapResponse` schema."""

    snapshot: str
    companies: GapSets[str]
    relations: GapSets[GapRelation]
    attributes: GapSets[GapAttribute]
    segments: GapSets[GapSegment]
    successors: list[SuccessorGroup]
    warnings: list[str]


class _SuggestedEntry(TypedDict):
    predecessor: str
    successor: str
    score: float
    reasons: NotRequired[list[Reason]]


class GapsResponse(GapResponse):
    """The `GapsAnswer` schema."""

    suggested_successors: list[_SuggestedEntry]
    names: dict[str, str]


def analyze_gaps(state: ServingState, request: GapsRequest) -> GapsResponse:
    engine, catalog = state.engine, state.engine.catalog
    current, target = resolve_portfolios(engine, current=request.current, target=request.target)
    companies, suggestions = compare_sets(current, target), list[_SuggestedEntry]()
    pairs = resolve_successors(catalog, request.successors or [], current, target)
    if request.successors is None:
        for predecessor, successor, score in suggest_successors(engine, companies, current, target):
            pairs.append((predecessor, successor))
            suggestions.append({"predecessor": predecessor, "successor": successor, "score": score})
            if request.explain:
                explain = engine.create_explainer(current[predecessor].subject)
                suggestions[-1]["reasons"] = explain(target[successor].subject)
    current_fields, target_fields = (
        {company_id: member.fields for company_id, member in portfolio.items()}
        for portfolio in (current, target)
    )
    return {
        "snapshot": state.snapshot_id,
        "companies": companies,
        "relations": compare_sets(list_relations(catalog, current), list_relations(catalog, target)),
        "attributes": compare_attributes(current_fields, target_fields),
        "segments": compare_segments(_find_segments(engine, current, target)),
        "successors": group_successors(companies, pairs),
        "suggested_successors": suggestions,
        "names": {key: fields.get("name") or key for key, fields in (current_fields | target_fields).items()},
        "warnings": list_state_warnings(state),
    }


def _find_segments(engine: Engine, current: Portfolio, target: Portfolio) -> list[GapSegment]:
    """Segment both portfolios together, so that their segments are comparable."""
    if not (members := dict(sorted({**current, **target}.items()))):
        return []
    features = [member.subject.text_features for member in members.values()]
    stacked = TextFeatures(
        np.vstack([part.vectors for part in features]),
        sparse.vstack([part.terms for part in features], "csr"),
    )
    ids, companies, segments = list(members), [member.fields for member in members.values()], []
    # `segment_companies` divides one market, and would put unrelated companies together.
    for indexes in group_related_companies(companies, stacked):
        segment_count = 1 if len(indexes) <= MAX_UNDIVIDED_SIZE else None
        group = [companies[index] for index in indexes]
        for segment in segment_companies(engine.catalog, group, stacked.take_rows(indexes), segment_count):
            member_ids = [ids[indexes[index]] for index in segment.indexes]
            counts = (sum(name in portfolio for name in member_ids) for portfolio in (current, target))
            segments.append(GapSegment(segment.label, segment.terms, member_ids, *counts))
    return sorted(segments, key=lambda segment: (-len(segment.companies), segment.label))
