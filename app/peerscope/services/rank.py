"""Rank the caller's own candidates. An unresolvable candidate is reported without failing the request."""

from typing import NamedTuple, TypedDict, cast

import msgspec
import numpy as np

from peerscope.services.fields import serialize_with_fields
from peerscope.services.resolution import (
    MAX_QUICK_NAMES,
    are_all_references,
    build_subjects,
    identify_company,
    list_state_warnings,
    list_unknown_column_warnings,
    serialize_subject,
)
from peerscope.services.results import encode_summary
from peerscope.serving.queues import require_thread
from peerscope.serving.state import ServingState
from peerscope_client.schemas.companies import CompanyRef
from peerscope_client.schemas.queries import RankRequest
from peerscope_model.catalog import Catalog
from peerscope_model.catalog.ids import NO_ROW
from peerscope_model.catalog.summaries import ResultColumn
from peerscope_model.data.dataset import Company
from peerscope_model.errors import AmbiguousNameError, InvalidInputError, NotFoundError
from peerscope_model.ranking.topk import argsort_by_score


class UnresolvedCandidate(TypedDict):
    """The `Unresolved` schema. The error's `details` add `matches` or `suggestions`."""

    index: int
    candidate: str | None
    reason: str


class RankResponse(TypedDict):
    """The `RankAnswer` schema, with its companies already encoded."""

    snapshot: str
    company: msgspec.Raw
    results: msgspec.Raw
    unresolved: list[UnresolvedCandidate]
    warnings: list[str]


class _Candidates(NamedTuple):
    rows: np.ndarray  # Of the resolved candidates; `NO_ROW` for an inline company.
    request_indexes: np.ndarray  # Parallel to `rows`.
    inline_companies: dict[int, Company]  # By index in `rows`.
    unresolved: list[UnresolvedCandidate]


def _resolve_candidates(catalog: Catalog, candidates: list[CompanyRef]) -> _Candidates:
    if are_all_references(candidates):
        references = candidates
    else:
        references = [candidate if isinstance(candidate, str) else "" for candidate in candidates]
    rows = catalog.find_base_rows(references)
    missing_indexes = (rows == NO_ROW).nonzero()[0].tolist()
    if len(missing_indexes) > MAX_QUICK_NAMES:
        name_count = sum(catalog.find_row(references[index]) is None for index in missing_indexes)
        if name_count > MAX_QUICK_NAMES:
            require_thread()

    inline_companies: dict[int, Company] = {}
    unresolved: list[UnresolvedCandidate] = []
    for index in missing_indexes:
        candidate = candidates[index]
        try:
            identified = identify_company(catalog, candidate, "candidates", index)
        except (AmbiguousNameError, InvalidInputError, NotFoundError) as error:
            label = candidate if isinstance(candidate, str) else candidate.id or candidate.name
            entry = {"index": index, "candidate": label, "reason": str(error), **error.details}
            unresolved.append(cast(UnresolvedCandidate, entry))
            continue
        if isinstance(identified, Company):
            inline_companies[index - len(unresolved)] = identified
        else:
            rows[index] = identified

    request_indexes = np.arange(len(rows))
    if unresolved:
        request_indexes = np.delete(request_indexes, [candidate["index"] for candidate in unresolved])
        rows = rows[request_indexes]
    return _Candidates(rows, request_indexes, inline_companies, unresolved)


def rank_candidates(state: ServingState, request: RankRequest) -> RankResponse:
    engine, catalog = state.engine, state.engine.catalog
    company = identify_company(catalog, request.company, "company")
    rows, request_indexes, inline_companies, unresolved = _resolve_candidates(catalog, request.candidates)
    subject, *other_subjects = build_subjects(engine, [company, *inline_companies.values()])
    inline_subjects = dict(zip(inline_companies, other_subjects, strict=True))
    scores = engine.score_candidates(subject, rows, request.by, inline_subjects) if len(rows) else np.empty(0)

    def get_candidate_id(index: int) -> str | None:
        return inline_companies[index].id if index in inline_companies else catalog.get_id(rows.item(index))

    order = argsort_by_score(scores, rows, catalog.base_row_count, get_candidate_id)
    columns: dict[bytes, ResultColumn] = {b"score": scores[order], b"index": request_indexes[order]}
    if request.explain:
        explain = engine.create_explainer(subject)
        columns[b"reasons"] = [
            explain(inline_subjects.get(index) or engine.get_stored_subject(rows.item(index)))
            for index in order
        ]
    ranks = order.argsort().tolist() if inline_subjects else []
    inline_fields = {
        ranks[index]: engine.get_company(candidate).fields for index, candidate in inline_subjects.items()
    }
    inline_summaries = {
        ranks[index]: serialize_subject(catalog, candidate) for index, candidate in inline_subjects.items()
    }
    results = serialize_with_fields(
        catalog, rows[order], columns, request.fields, request.currency, inline_summaries, inline_fields
    )
    column_warnings = list_unknown_column_warnings([request.company, *request.candidates])
    return {
        "snapshot": state.snapshot_id,
        "company": encode_summary(serialize_subject(catalog, subject)),
        "results": msgspec.Raw(results),
        "unresolved": unresolved,
        "warnings": engine.build_warnings(subject) + column_warnings + list_state_warnings(state),
    }
