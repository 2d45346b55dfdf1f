"""Rank the companies that would acquire a company, or that it would acquire."""

from collections.abc import Mapping
from typing import TypedDict

import msgspec
import numpy as np

from peerscope.services.fields import serialize_with_fields
from peerscope.services.resolution import (
    list_state_warnings,
    list_unknown_column_warnings,
    resolve_subject,
    serialize_subject,
)
from peerscope.services.results import compute_allowed_mask, encode_summary
from peerscope.serving.state import ServingState
from peerscope_client.schemas.deals import BuyersRequest, TargetsRequest
from peerscope_client.schemas.queries import SearchRequest
from peerscope_model.catalog.summaries import ResultColumn
from peerscope_model.deals.companies import PROFILE
from peerscope_model.deals.ranker import DealMethod, DealRanking
from peerscope_model.deals.reasons import explain_pairs
from peerscope_model.engine import Engine, Subject
from peerscope_model.ranking.explanations import Reason

_METHOD_WARNINGS: Mapping[DealMethod, list[str]] = {
    "learned": [],
    "deal_history": [
        "The data has too few dated acquisitions to learn a better model from, so fixed weights rank by "
        "earlier deals, fit and ability to pay."
    ],
    "fit": ["The data has no deal history, so the results are ranked by fit and ability to pay."],
}


class DealResponse(TypedDict):
    """The `BuyersAnswer` and `TargetsAnswer` schemas, with their companies already encoded."""

    snapshot: str
    company: msgspec.Raw
    method: DealMethod
    results: msgspec.Raw
    excluded_unknown: int
    warnings: list[str]


def find_buyers(state: ServingState, request: BuyersRequest) -> DealResponse:
    engine = state.engine
    allowed_mask, unknown_count = compute_allowed_mask(engine.catalog, request)
    subject = resolve_subject(engine, request.company)
    ranking = engine.deal_ranker.find_buyers(
        subject, request.k, allowed_mask, engine.find_seed_rows([subject])
    )
    market, rows = ranking.market, ranking.hits.rows
    deal_counts = market.acquisitions.count_deals(rows)
    reasons = explain_pairs(engine.catalog, market, rows, np.array([ranking.subject_row]), ranking.features)
    columns: dict[bytes, ResultColumn] = {b"deal_count": deal_counts, b"first_time": deal_counts == 0}
    response = _build_response(state, request, subject, ranking, reasons, columns, unknown_count)
    if subject.row is not None and engine.deal_ranker.acquired_mask[subject.row]:
        response["warnings"].append("It has been acquired already. These are buyers other than its owner.")
    own_size, *sizes = market.companies.take_profiles(np.append(ranking.subject_row, rows))[
        :, PROFILE["size"]
    ]
    if any(size < own_size for size in sizes[:1]):
        response["warnings"].append(
            "The first result is smaller than this company, so it may have no plausible buyer."
        )
    return response


def find_targets(state: ServingState, request: TargetsRequest) -> DealResponse:
    engine = state.engine
    allowed_mask, unknown_count = compute_available_mask(engine, request)
    subject = resolve_subject(engine, request.company)
    ranking = engine.deal_ranker.find_targets(
        subject, request.k, allowed_mask, engine.find_seed_rows([subject])
    )
    buyers = np.array([ranking.subject_row])
    reasons = explain_pairs(engine.catalog, ranking.market, buyers, ranking.hits.rows, ranking.features)
    return _build_response(state, request, subject, ranking, reasons, {}, unknown_count)


def compute_available_mask(engine: Engine, request: SearchRequest) -> tuple[np.ndarray, int]:
    """Return `compute_allowed_mask` without the acquired companies, unless the filter is on `status`."""
    allowed_mask, unknown_count = compute_allowed_mask(engine.catalog, request)
    if not (request.filter and request.filter.get("status")):
        allowed_mask = allowed_mask & ~engine.deal_ranker.acquired_mask
    return allowed_mask, unknown_count


def _build_response(
    state: ServingState,
    request: BuyersRequest | TargetsRequest,
    subject: Subject,
    ranking: DealRanking,
    reasons: list[list[Reason]],
    extra_columns: Mapping[bytes, ResultColumn],
    unknown_count: int,
) -> DealResponse:
    engine, hits, method = state.engine, ranking.hits, state.engine.deal_ranker.method
    if request.explain:
        explain = engine.create_explainer(subject)
        for row, result_reasons in zip(hits.rows.tolist(), reasons, strict=True):
            result_reasons += explain(engine.get_stored_subject(row))
    columns = {b"score": hits.scores, **extra_columns, b"reasons": reasons}
    results = serialize_with_fields(engine.catalog, hits.rows, columns, request.fields, request.currency)
    return {
        "snapshot": state.snapshot_id,
        "company": encode_summary(serialize_subject(engine.catalog, subject)),
        "method": method,
        "results": msgspec.Raw(results),
        "excluded_unknown": unknown_count,
        "warnings": [
            *_METHOD_WARNINGS[method],
            *engine.build_warnings(subject),
            *list_unknown_column_warnings([request.company]),
            *list_state_warnings(state),
        ],
    }
