"""Estimate how shocks to some companies move the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import msgspec
import numpy as np

from peerscope.services.fields import serialize_with_fields
from peerscope.services.resolution import (
    build_subjects,
    identify_company,
    list_state_warnings,
    resolve_subjects,
    serialize_subject,
)
from peerscope.services.results import compute_allowed_mask, encode_summary
from peerscope.serving.state import ServingState
from peerscope_client.schemas.queries import SearchRequest
from peerscope_client.schemas.scenarios import MAX_SHOCKED_COMPANIES, ScenarioRequest
from peerscope_model.catalog.ids import NO_ROW
from peerscope_model.catalog.summaries import ResultColumn
from peerscope_model.engine import Engine, Subject
from peerscope_model.errors import InvalidInputError, PeerscopeError
from peerscope_model.ranking.explanations import Reason
from peerscope_model.scenarios.simulation import ScenarioResult, simulate_shocks

CHANGE_DECIMALS = 6
REASONS_PER_LINK = 2
UNCALIBRATED_WARNING = (
    "The data has too few share prices, so the estimates and their wider intervals are uncalibrated. "
    "Import a `history` table with `share_price`."
)


@dataclass
class _Nodes:
    """Numbers the request's companies: a stored one by its row, and an inline one after all rows."""

    engine: Engine
    inline_subjects: list[Subject] = field(default_factory=list)
    inline_labels: list[str] = field(default_factory=list)

    def add_subject(self, subject: Subject, request_field: str) -> int:
        if subject.row is not None:
            return subject.row
        fields = self.engine.get_company(subject).fields
        self.inline_subjects.append(subject)
        self.inline_labels.append(fields.get("id") or fields.get("name") or request_field)
        return self.engine.catalog.row_count + len(self.inline_subjects) - 1

    def get_subject(self, node: int) -> Subject:
        index = node - self.engine.catalog.row_count
        return self.engine.get_stored_subject(node) if index < 0 else self.inline_subjects[index]

    def get_id(self, node: int) -> str:
        index = node - self.engine.catalog.row_count
        return self.engine.catalog.get_id(node) if index < 0 else self.inline_labels[index]

    def get_name(self, node: int) -> str:
        catalog = self.engine.catalog
        return catalog.get_name(node) if node < catalog.row_count else self.get_id(node)


def simulate_scenario(state: ServingState, request: ScenarioRequest) -> dict[str, object]:
    engine, catalog, nodes = state.engine, state.engine.catalog, _Nodes(state.engine)
    allowed_mask, unknown_count = compute_allowed_mask(catalog, request)
    changes_by_node, shock_summaries = _resolve_shocks(request, nodes)
    subjects = resolve_subjects(engine, request.companies or [], "companies")
    portfolio = [nodes.add_subject(subject, f"companies[{index}]") for index, subject in enumerate(subjects)]

    graph = engine.create_scenario_graph(nodes.inline_subjects)
    shocked = np.array(sorted(changes_by_node))
    shocks = np.array([changes_by_node[node] for node in shocked.tolist()])
    result = simulate_shocks(graph, shocked, shocks, request.days)
    if portfolio:
        candidates = np.unique(portfolio)
        if request.filter or request.terms or request.exclude:
            candidates = candidates[np.append(allowed_mask, True).take(candidates, mode="clip")]
    else:
        candidates = result.nodes[result.nodes < catalog.row_count]
        candidates = candidates[allowed_mask[candidates]]
    changes, calibrated_mask = result.estimate_changes(candidates)
    shocked_mask = np.isin(candidates, shocked)
    changes[shocked_mask] = shocks[shocked.searchsorted(candidates[shocked_mask]), None]
    order = np.argsort(-np.abs(changes[:, 0]), kind="stable")
    if not portfolio:  # A company is listed once, whatever its number of ids.
        _, first_indexes = np.unique(catalog.canonical_rows[candidates[order]], return_index=True)
        order = order[np.sort(first_indexes)[: request.k]]

    warnings = [] if graph.model.is_calibrated else [UNCALIBRATED_WARNING]
    if graph.model.is_calibrated and (count := np.count_nonzero(~calibrated_mask[order])):
        warnings.append(
            f"{count:,} of the results have no share prices, so their intervals are uncalibrated."
        )
    columns: dict[bytes, ResultColumn] = {
        b"change": [
            {"estimate": estimate, "low": low, "high": high}
            for estimate, low, high in changes[order].round(CHANGE_DECIMALS).tolist()
        ],
        b"calibrated": calibrated_mask[order],
        **_describe_paths(
            result, nodes, candidates[order].tolist(), shocked_mask[order].tolist(), request.explain
        ),
    }
    return {
        "snapshot": state.snapshot_id,
        "shocks": shock_summaries,
        "results": _encode_results(request, nodes, candidates[order], columns),
        "days": request.days,
        "calibrated": graph.model.is_calibrated,
        "adaptation_order": graph.model.adaptation_order,
        "excluded_unknown": unknown_count,
        "warnings": [*warnings, *list_state_warnings(state)],
    }


def _resolve_shocks(
    request: ScenarioRequest, nodes: _Nodes
) -> tuple[dict[int, float], list[dict[str, object]]]:
    """Return each shocked node's change, and the `ShockSummary` of each shock."""
    engine, catalog = nodes.engine, nodes.engine.catalog
    filter_changes, company_changes = np.full(catalog.row_count, np.nan), dict[int, float]()
    summaries: list[dict[str, object]] = []
    for index, shock in enumerate(request.shocks):
        if shock.company is None:
            mask = _select_shocked_rows(engine, request, index)
            filter_changes[mask] = shock.change
            summaries.append(
                {"company": None, "company_count": np.count_nonzero(mask), "change": shock.change}
            )
            continue
        request_field = f"shocks[{index}].company"
        (subject,) = build_subjects(engine, [identify_company(catalog, shock.company, request_field)])
        for node in (nodes.add_subject(subject, request_field), *engine.find_seed_rows([subject])):
            company_changes[node] = shock.change
        summary = encode_summary(serialize_subject(catalog, subject))
        summaries.append({"company": summary, "company_count": 1, "change": shock.change})
    rows = np.flatnonzero(np.isfinite(filter_changes))
    if len(rows) > MAX_SHOCKED_COMPANIES:
        message = f"The filters shock {len(rows):,} companies, and the limit is {MAX_SHOCKED_COMPANIES:,}."
        raise InvalidInputError(message, remedy="Narrow them.", field="shocks")
    return dict(zip(rows.tolist(), filter_changes[rows].tolist(), strict=True)) | company_changes, summaries


def _select_shocked_rows(engine: Engine, request: ScenarioRequest, index: int) -> np.ndarray:
    request_field = f"shocks[{index}].filter"
    selection = SearchRequest(filter=request.shocks[index].filter, currency=request.currency)
    try:
        mask, _ = compute_allowed_mask(engine.catalog, selection)
    except PeerscopeError as error:
        error.field = f"shocks[{index}].{error.field or 'filter'}"
        raise
    if not mask.any():
        remedy = "See /facets for the values of each column."
        raise InvalidInputError("No company passes this filter.", remedy=remedy, field=request_field)
    return mask


def _describe_paths(
    result: ScenarioResult,
    nodes: _Nodes,
    targets: Sequence[int],
    shocked_flags: Sequence[bool],
    explain: bool,
) -> dict[bytes, ResultColumn]:
    paths = [
        ([node], []) if is_shocked else result.trace_path(node)
        for node, is_shocked in zip(targets, shocked_flags, strict=True)
    ]
    columns: dict[bytes, ResultColumn] = {b"path": [list(map(nodes.get_id, path)) for path, _ in paths]}
    if explain:
        columns[b"reasons"] = [
            [
                _explain_link(result, nodes, *link, weight)
                for link, weight in zip(pairwise(path), weights, strict=True)
            ]
            for path, weights in paths
        ]
    return columns


def _explain_link(result: ScenarioResult, nodes: _Nodes, source: int, target: int, weight: float) -> Reason:
    has_prices = np.isfinite(result.graph.get_volatility(np.array([source, target]))).all()
    is_adapted = has_prices and result.graph.model.adaptation_order > 0
    basis = "their past co-movement and similarity" if is_adapted else "their similarity and links"
    reasons = nodes.engine.create_explainer(nodes.get_subject(source))(nodes.get_subject(target))
    sentences = [
        f"{nodes.get_name(source)} moves {nodes.get_name(target)} with weight {weight:.2f}, from {basis}"
    ]
    sentences += [reason["text"].rstrip(".") for reason in reasons[:REASONS_PER_LINK]]
    return {
        "kind": "link",
        "text": ". ".join(sentences) + ".",
        "items": [nodes.get_id(source), nodes.get_id(target)],
    }


def _encode_results(
    request: ScenarioRequest, nodes: _Nodes, targets: np.ndarray, columns: dict[bytes, ResultColumn]
) -> msgspec.Raw:
    engine, catalog = nodes.engine, nodes.engine.catalog
    inline_mask = targets >= catalog.row_count
    subjects = {
        index: nodes.get_subject(targets.item(index)) for index in np.flatnonzero(inline_mask).tolist()
    }
    return msgspec.Raw(
        serialize_with_fields(
            catalog,
            np.where(inline_mask, NO_ROW, targets),
            columns,
            request.fields,
            request.currency,
            {index: serialize_subject(catalog, subject) for index, subject in subjects.items()},
            {index: engine.get_company(subject).fields for index, subject in subjects.items()},
        )
    )
