"""The caches that valuation keeps for one snapshot, and for each set of writes on it."""

import math
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from peerscope_model.catalog import Catalog
from peerscope_model.data.records import CompanyFields
from peerscope_model.data.schema import parse_day_range
from peerscope_model.messages import Worker
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.valuation import curve
from peerscope_model.valuation.backtest import Backtests, DatedPool
from peerscope_model.valuation.chain import compute_comps
from peerscope_model.valuation.comparables import add_trait_scores, score_businesses
from peerscope_model.valuation.context import Sources, ValuationContext
from peerscope_model.valuation.features import TEASER
from peerscope_model.valuation.financials import Converter, get_basis, has_value
from peerscope_model.valuation.hm2 import HM2Estimator
from peerscope_model.valuation.live_index import Candidate, ChangedCompanies, LiveIndex
from peerscope_model.valuation.multiples import build_comps_inputs
from peerscope_model.valuation.neighbors import VOTES_DTYPE
from peerscope_model.valuation.peer_records import PeerReader, PeerRecord
from peerscope_model.valuation.pool import Pool, ValuationModels
from peerscope_model.valuation.precedents import PrecedentReader, is_deal
from peerscope_model.valuation.prediction import Indexes, Prediction
from peerscope_model.valuation.types import PrecedentResult, TextFeatureReader


class _OverlayState:
    """The caches of one catalog. They must not reference it, because it is their weak key."""

    def __init__(self, peer_reader: PeerReader) -> None:
        self.peer_reader, self.precedent_reader = peer_reader, PrecedentReader()
        self.changed: dict[str, tuple[ChangedCompanies, ChangedCompanies]] = {}  # peers and deals, by basis
        self.indexes: dict[str, Indexes] = {}  # by basis, for requests without `as_of`


class SnapshotState:
    """Thread-safe: a race only repeats work."""

    def __init__(
        self,
        models: ValuationModels,
        catalog: Catalog,
        worker: Worker,
        read_text_features: TextFeatureReader,
        seed: int,
    ) -> None:
        assert models.market is not None
        self._models, self._market = models, models.market
        self._base_catalog = base_catalog = catalog.apply_changes([], ())
        self._converter = converter = Converter(catalog.exchange_rates, models.currency, models.currency)
        self._backtests = Backtests(base_catalog, self._market, converter, read_text_features, seed)
        self._base_reader = PeerReader(base_catalog.get_fields, converter, self._market.graph)
        self._dated_readers: WeakKeyDictionary[Pool, PeerReader] = WeakKeyDictionary()
        self._overlay_states: WeakKeyDictionary[Catalog, _OverlayState] = WeakKeyDictionary()
        self.hm2_estimator = HM2Estimator(worker, base_catalog, self._market.graph)

    def get_sources(self, catalog: Catalog, read_text_features: TextFeatureReader) -> Sources:
        return Sources(catalog, self._base_catalog, read_text_features, self._market, self._converter)

    def get_pools(self, as_of: str | None) -> dict[str, Pool]:
        return self._backtests.get_pools(parse_day_range(as_of)[1]) if as_of else self._models.pools

    def get_indexes(self, context: ValuationContext) -> Indexes:
        catalog, pool, deals = context.sources.catalog, context.pool, self._models.deals
        state = self._get_overlay_state(catalog)
        if not context.request.as_of and (indexes := state.indexes.get(pool.basis)):
            return indexes
        if pool.basis not in state.changed:
            state.changed[pool.basis] = (
                _select_changed(context, lambda _, fields: get_basis(fields) == pool.basis),
                _select_changed(context, lambda row, _: is_deal(catalog, row)),
            )
        (changed_peers, changed_deals), last_day = state.changed[pool.basis], context.last_allowed_day
        indexes = Indexes(
            LiveIndex(pool.comps_index, changed_peers, catalog.overlay, last_day),
            LiveIndex(deals, changed_deals, catalog.overlay, last_day),
            deals,
        )
        return indexes if context.request.as_of else state.indexes.setdefault(pool.basis, indexes)

    def read_peers(self, context: ValuationContext, prediction: Prediction, count: int) -> list[PeerRecord]:
        """Return the records of the first `count` peers found."""
        base_reader, pool = self._base_reader, context.pool
        if isinstance(pool, DatedPool):
            base_reader = self._dated_readers.get(pool) or self._dated_readers.setdefault(
                pool, PeerReader(pool.create_field_reader(), self._converter, self._market.graph)
            )
        overlay_reader, currency = (
            self._get_overlay_state(context.sources.catalog).peer_reader,
            context.currency,
        )
        return [
            (overlay_reader if slot < 0 else base_reader).read_peer(row, currency, prediction.date)
            for row, _, _, slot in prediction.peers[:count]
        ]

    def list_precedents(self, context: ValuationContext, deals: list[Candidate]) -> list[PrecedentResult]:
        catalog = context.sources.catalog
        return self._get_overlay_state(catalog).precedent_reader.list_precedents(
            deals, catalog, context.converter
        )

    def _get_overlay_state(self, catalog: Catalog) -> _OverlayState:
        if (state := self._overlay_states.get(catalog)) is None:
            overlay = catalog.overlay
            reader = PeerReader(overlay.get_fields, self._converter, self._market.graph, overlay.private_rows)
            state = self._overlay_states.setdefault(catalog, _OverlayState(reader))
        return state


def _select_changed(
    context: ValuationContext, predicate: Callable[[int, CompanyFields], bool]
) -> ChangedCompanies:
    overlay = context.sources.catalog.overlay
    fields_by_row = {
        row: fields
        for row in sorted(overlay.changed_rows.tolist())
        if has_value(fields := overlay.get_fields(row)) and predicate(row, fields)
    }
    return ChangedCompanies(fields_by_row, context.sources.converter, context.sources.read_text_features)


def warm_up_kernels(pool: Pool) -> None:
    """Load or compile the kernels, which would otherwise block the first requests."""
    index, ones, curves = pool.comps_index, np.ones(1), curve.build_default_curve()[None]
    financials = index.financials[:1]
    empty_text = TextFeatures(np.zeros_like(index.vectors[:1]), sparse.csr_array((1, index.terms.shape[0])))
    scores = score_businesses(financials, np.zeros(1, VOTES_DTYPE), index, index.compute_cosines(empty_text))
    add_trait_scores(scores, financials, math.nan, TEASER, index, index.trait_references)
    inputs = build_comps_inputs(financials, ones, ones, ones)
    compute_comps(inputs, curves, inputs[None], ones[None])
    curve.compute_terms(curve.extract_figures(financials), ones, financials["lender"], curves)
