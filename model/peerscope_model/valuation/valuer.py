"""The entry point of valuation: runs each step from request to result. HM² runs in the worker, not here."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.data.records import CompanyFields, iter_company_fields
from peerscope_model.data.schema import parse_day_range
from peerscope_model.errors import InsufficientDataError
from peerscope_model.messages import Worker
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.snapshot import Snapshot, load_dataclass
from peerscope_model.valuation import curve
from peerscope_model.valuation.bridge import compute_equity_value
from peerscope_model.valuation.comparables import DEFAULT_PEER_COUNT, compute_peer_weights
from peerscope_model.valuation.comps_table import CompsTable, Peers
from peerscope_model.valuation.context import ValuationContext
from peerscope_model.valuation.estimate import build_methods, compute_estimate
from peerscope_model.valuation.financials import (
    FIGURE_FIELDS,
    compute_net_debt,
    extract_values,
    get_basis,
    has_any_field,
    has_value,
)
from peerscope_model.valuation.intervals import (
    build_level,
    build_population,
    compute_range,
    find_missing_figure,
)
from peerscope_model.valuation.known_figures import apply_overrides, select_known_figures
from peerscope_model.valuation.named_peers import (
    NamedPeer,
    compute_similarities,
    filter_named_peers,
    read_named_peers,
)
from peerscope_model.valuation.peer_records import PeerRecord, build_figures
from peerscope_model.valuation.pool import MODELS_KEY, ValuationModels, select_pool
from peerscope_model.valuation.prediction import Prediction, build_too_few_values_error
from peerscope_model.valuation.state import SnapshotState, warm_up_kernels
from peerscope_model.valuation.types import (
    InfluenceResult,
    KnownValueResult,
    SubjectCompany,
    TextFeatureReader,
    ValuationRequest,
    ValuationResult,
)
from peerscope_model.valuation.warnings import collect_warnings


class Valuer:
    """Values companies with one snapshot's models. Thread-safe."""

    def __init__(self, models: ValuationModels, create_state: Callable[[Catalog], SnapshotState]) -> None:
        self._models, self._create_state = models, create_state
        self._state: SnapshotState | None = None

    @classmethod
    def from_snapshot(
        cls, snapshot: Snapshot, worker: Worker, read_text_features: TextFeatureReader | None = None
    ) -> Self:
        """`read_text_features` must not include later writes. By default it reads the snapshot's."""

        def create_state(catalog: Catalog) -> SnapshotState:
            reader = read_text_features or CompanyFeatures.from_snapshot(snapshot).text_features.take_rows
            return SnapshotState(models, catalog, worker, reader, snapshot.manifest.get("seed", 0))

        models = load_dataclass(snapshot, MODELS_KEY, ValuationModels)
        if pool := next(iter(models.pools.values()), None):
            warm_up_kernels(pool)
        return cls(models, create_state)

    def value_company(
        self,
        catalog: Catalog,
        subject: SubjectCompany,
        request: ValuationRequest,
        read_text_features: TextFeatureReader,
    ) -> ValuationResult:
        """Value `subject`. `catalog` and `read_text_features` must include the writes since the snapshot."""
        # 1. Select the figures and the pool that were known on the date.
        models = self._models
        if models.market is None:
            raise build_too_few_values_error(f"Too few companies have a value: {models.valued_count}", None)
        self._state = state = self._state or self._create_state(catalog)
        sources, pools = state.get_sources(catalog, read_text_features), state.get_pools(request.as_of)
        if not pools:
            raise build_too_few_values_error("Too few companies have a value", request.as_of)
        fields = _read_known_fields(catalog, subject, request)
        named_peers = read_named_peers([*(request.peers or ()), *request.add_peers], catalog, request.as_of)
        peer_bases = [get_basis(peer.fields) for peer in named_peers if request.peers and _states_basis(peer)]
        pool = select_pool(pools, fields, sources.converter, request.basis, peer_bases)
        context = ValuationContext.from_request(request, subject, fields, sources, pool)

        # 2. Find the company's curve and peers, and compute the comps table.
        indexes, records = state.get_indexes(context), models.precomputed
        prediction = None if records is None else Prediction.from_precomputed(context, indexes, records)
        prediction = prediction or Prediction.from_subject(context, indexes)
        warnings: list[str] = []
        named_peers = (
            filter_named_peers(named_peers, context, prediction.identity, warnings) if named_peers else []
        )
        table, found_table = _build_tables(context, prediction, state, named_peers, warnings)

        # 3. Adjust the base value for each difference from the peers, and by the two models.
        hm2_value, influences = math.nan, list[InfluenceResult]()
        if (
            pool.hm2
            and prediction.feature_set.has_edges
            and request.peers is None
            and prediction.identity.fold is not None
        ):
            hm2_value, influences = state.hm2_estimator.estimate_value(context, prediction, warnings)
        estimate = compute_estimate(context, prediction, table, found_table, hm2_value)

        # 4. Compute the interval, and bridge to equity.
        value_range = compute_range(context, prediction, found_table, estimate)
        value, is_lender = value_range.value, context.financials["lender"]
        net_debt = 0.0 if is_lender else compute_net_debt(context.financials)
        equity = compute_equity_value(value["estimate"], net_debt)
        equity_value = value | {
            "estimate": equity,
            "low": compute_equity_value(value["low"], net_debt),
            "high": compute_equity_value(value["high"], net_debt),
        }

        # 5. Assemble the result.
        result: ValuationResult = {
            "company": {
                **build_figures(context.financials),
                "id": fields.get("id"),
                "name": fields.get("name"),
            },
            "currency": context.currency,
            "as_of": prediction.date,
            "basis": pool.basis,
            "equity_value": equity_value,
            "enterprise_value": None if is_lender else value,
            "base_value": math.exp(table.chain.base_value),
            "adjustments": [
                {"name": name, "factor": math.exp(step), "text": text}
                for name, step, text in (*estimate.steps, *value_range.steps)
            ],
            "missing_figure": find_missing_figure(context, table),
            "net_debt": None if is_lender else net_debt,
            "assumes_no_net_debt": not is_lender and not has_any_field(context.financials, "debt", "cash"),
            "private_discount": request.private_discount,
            "statistic": request.statistic,
            "level": build_level(context, prediction.fold, equity_value, value_range.calibration),
            "methods": build_methods(estimate, value["estimate"], net_debt),
            "multiples": table.build_summaries(),
            "comparables": table.build_comparables(prediction.record.day),
            "precedents": state.list_precedents(context, prediction.deals),
            "influences": influences,
            "population": build_population(context, prediction.fold, is_outside=value_range.is_outside),
            "known_value": _find_known_value(context, prediction, equity),
            "warnings": warnings,
        }
        warnings[:0] = collect_warnings(context, prediction, table, result)
        return result


def _read_known_fields(catalog: Catalog, subject: SubjectCompany, request: ValuationRequest) -> CompanyFields:
    fields = subject.company.fields if subject.company else catalog.get_fields(subject.row or 0)
    if not request.as_of or subject.row is None:
        return fields
    day = parse_day_range(request.as_of)[1]
    (known,) = iter_company_fields(select_known_figures(catalog, np.array([subject.row]), day))
    return apply_overrides(known, fields, request.supplied_columns)


def _states_basis(peer: NamedPeer) -> bool:
    """Return False for an object with no `value_basis`, which takes that of the valuation."""
    return has_value(peer.fields) and (peer.supplied is None or "value_basis" in peer.fields)


def _build_tables(
    context: ValuationContext,
    prediction: Prediction,
    state: SnapshotState,
    named_peers: list[NamedPeer],
    warnings: list[str],
) -> tuple[CompsTable, CompsTable]:
    """Return the comps table, and the table without `add_peers`."""
    request, financials, basis = context.request, context.financials, context.pool.basis
    parameters = prediction.record.curve.astype(float)
    parameters[curve.SCALE_FLOOR] *= context.exchange_rate
    if request.peers is not None:
        if not named_peers:
            remedy = " ".join([*warnings[:5], "Name other peers, or leave out `peers`."])
            raise InsufficientDataError("No peer is left to compare with.", remedy=remedy, field="peers")
        # Named peers may have figures that no stored company has.
        if any(
            not typical and has_any_field(financials, name)
            for name, typical in zip(FIGURE_FIELDS, parameters, strict=False)
        ):
            parameters = curve.build_default_curve()
        peers = _read_named_records(context, prediction, named_peers, 1.0)
        table = CompsTable(financials, parameters, peers, basis, request.statistic, has_named_peers=True)
        return table, table

    rows, scores, similarities, _ = map(list, zip(*prediction.peers, strict=True))
    weights = compute_peer_weights(scores, request.k or DEFAULT_PEER_COUNT)
    found = Peers(state.read_peers(context, prediction, len(weights)), weights, similarities[: len(weights)])
    found_table = CompsTable(financials, parameters, found, basis, request.statistic)
    if not named_peers:
        return found_table, found_table
    # An added peer has the weight of the best one found, and replaces its own entry among those.
    canonical_rows = context.sources.catalog.canonical_rows
    added_rows = {canonical_rows.item(peer.row) for peer in named_peers if peer.row is not None}
    kept = [index for index in range(len(weights)) if canonical_rows.item(rows[index]) not in added_rows]
    records, added_weights, added_similarities = _read_named_records(
        context, prediction, named_peers, max(weights)
    )
    peers = Peers(
        [found.records[index] for index in kept] + records,
        [weights[index] for index in kept] + added_weights,
        [similarities[index] for index in kept] + added_similarities,
    )
    return CompsTable(financials, parameters, peers, basis, request.statistic), found_table


def _read_named_records(
    context: ValuationContext, prediction: Prediction, peers: list[NamedPeer], weight: float
) -> Peers:
    records, converter = [], context.converter._replace(default_date=prediction.date)
    for peer in peers:
        is_private = peer.row is not None and context.sources.catalog.is_private(peer.row)
        fields = peer.fields if _states_basis(peer) else peer.fields | {"value_basis": context.pool.basis}
        record = PeerRecord.from_fields(fields, converter, is_private=is_private)
        records.append(
            record._replace(flags=("The request gave its figures.", *record.flags))
            if peer.supplied
            else record
        )
    return Peers(records, [weight] * len(peers), compute_similarities(peers, context))


def _find_known_value(
    context: ValuationContext, prediction: Prediction, estimate: float
) -> KnownValueResult | None:
    """Return the recorded value of the company, or else of its first valued duplicate."""
    get_fields, last_day = context.sources.catalog.get_fields, context.last_allowed_day
    duplicates = [get_fields(row) for row in prediction.identity.duplicates if row != context.subject.row]
    for fields in (context.fields, *duplicates):
        equity, _ = extract_values(fields, context.converter)
        if equity >= 1 and not parse_day_range(fields.get("as_of"))[1] > last_day:
            return {
                "equity_value": equity,
                "as_of": fields.get("as_of"),
                "basis": get_basis(fields),
                "gap": estimate / equity - 1,
            }
    return None
