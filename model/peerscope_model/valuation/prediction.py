"""Finds a company's curve, peers and precedents, from the build's precomputed record or at request time."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.errors import InsufficientDataError
from peerscope_model.text.similarity import compute_text_similarity
from peerscope_model.valuation.comparables import (
    DEFAULT_PEER_COUNT,
    CompsIndex,
    add_competitor_scores,
    add_trait_scores,
    score_businesses,
)
from peerscope_model.valuation.context import ValuationContext
from peerscope_model.valuation.features import FEATURE_SETS, FeatureSet, ModelInputs
from peerscope_model.valuation.financials import BASIS_LABELS, format_day, to_record_array
from peerscope_model.valuation.leakage import Identity
from peerscope_model.valuation.learned import Batch, predict_batch, shortlist_deals
from peerscope_model.valuation.live_index import Candidate, LiveIndex
from peerscope_model.valuation.market import BlockedRows
from peerscope_model.valuation.pool import MIN_VALUED_COMPANIES, TOO_FEW_VALUES_REMEDY, UNSEEN_FOLD

MIN_PEER_COUNT = 3
PRECEDENT_COUNT = 5


class Indexes(NamedTuple):
    """The companies that a request selects from."""

    peers: LiveIndex
    deals: LiveIndex
    base_deals: CompsIndex | None


class Record(NamedTuple):
    """The fields of `learned.build_prediction_dtype`."""

    basis: bytes
    feature_set: int
    day: float
    edge_count: float
    intercept: float
    exclusion_factor: float
    extrapolation: float
    assumed_share: float
    risk_features: np.ndarray
    curve: np.ndarray
    votes: tuple[np.ndarray, np.ndarray, int]
    own_effects: np.ndarray
    peers: np.ndarray
    deals: np.ndarray
    effects: np.ndarray


@dataclass(frozen=True)
class PredictionInputs:
    """Intermediate results of a request-time prediction, which HM² reuses."""

    model_inputs: ModelInputs  # in the models' currency
    node_ids: dict[int, str]  # of the company's neighbors
    blocked_rows: np.ndarray  # snapshot rows that are excluded or may be the company


class Prediction(NamedTuple):
    identity: Identity
    record: Record
    feature_set: FeatureSet
    fold: int  # selects the ensemble, the calibration and the value bands
    date: str | None  # of the estimate
    peers: list[Candidate]  # the best, and the next one if any is left; empty if the request names them
    deals: list[Candidate]
    inputs: PredictionInputs | None  # None if precomputed

    @classmethod
    def from_precomputed(
        cls, context: ValuationContext, indexes: Indexes, records: np.ndarray
    ) -> Self | None:
        """Return the build's prediction, or None if it has none or it does not apply to this request."""
        request, row, (catalog, base_catalog, *_) = context.request, context.subject.row, context.sources
        stale_rows = catalog.overlay.stale_rows
        if request.as_of or request.exclude or row is None or row in stale_rows:
            return None
        record = Record(*records[row].item())
        if record.basis.decode() != context.pool.basis or not context.has_stored_context():
            return None
        # Writing another company can change this one's duplicates or relations.
        duplicates = catalog.get_duplicate_rows(row)
        if stale_rows and not (
            duplicates == base_catalog.get_duplicate_rows(row) and catalog.has_base_relations(row)
        ):
            return None
        identity = Identity.from_duplicates(duplicates, context.pool)
        masks = _build_allowed_masks(context, indexes, identity)
        return cls._from_record(context, indexes, identity, masks, records[row : row + 1], record, None)

    @classmethod
    def from_subject(cls, context: ValuationContext, indexes: Indexes) -> Self:
        request, row, pool = context.request, context.subject.row, context.pool
        catalog, base_catalog, _, market, converter = context.sources
        company, text_features = context.get_identifying_company(), context.get_text_features()
        cosines = pool.comps_index.compute_cosines(text_features)
        identity = Identity.from_company(
            company, row, converter, compute_text_similarity(cosines)[0], pool, catalog, base_catalog
        )
        masks = peer_mask, deal_mask = _build_allowed_masks(context, indexes, identity)

        excluded_rows = np.zeros(0, np.int64)
        if request.exclude:
            canonical_rows = catalog.canonical_rows
            excluded_rows = np.flatnonzero(np.isin(canonical_rows, canonical_rows[request.exclude]))
        blocked_rows = np.concatenate([excluded_rows, identity.near_duplicates]).astype(np.int32)
        # Rows added since the snapshot have no node, and their numbers would collide with party nodes.
        blocked_rows = blocked_rows[blocked_rows < market.graph.company_count]

        financials = to_record_array(context.extract_model_financials())
        edges, node_ids = market.graph.encode_company_edges(
            company, catalog.find_row, financials["day"].item()
        )
        inputs = market.build_inputs(
            financials,
            text_features,
            market.text_regressor.predict_targets(text_features, financials["checksum"]),
            _drop_excluded_edges(edges, node_ids, excluded_rows, catalog),
            BlockedRows(np.array([-1]), blocked_rows),
        ).fill_dates(pool.last_day)

        batch = Batch(
            inputs,
            FEATURE_SETS[pool.select_feature_sets(inputs, is_stored=row is not None)[0]],
            UNSEEN_FOLD if identity.fold is None else identity.fold,
            cosines,
            np.isin(pool.comps_index.rows, blocked_rows)[None],
            indexes.peers.view_base_mask(peer_mask),
        )
        shortlist_size = min(_get_peer_limit(context), len(pool.comps_index.rows) + 1)
        records = predict_batch(pool, market.graph, batch, max(shortlist_size, 1))
        if deals := indexes.base_deals:
            allowed_mask = indexes.deals.view_base_mask(deal_mask)
            shortlist_deals(records, financials, deals, deals.compute_cosines(text_features), allowed_mask)
        prediction_inputs = PredictionInputs(inputs, node_ids, blocked_rows)
        record = Record(*records.item())
        prediction = cls._from_record(context, indexes, identity, masks, records, record, prediction_inputs)
        assert prediction is not None
        return prediction

    @classmethod
    def _from_record(
        cls,
        context: ValuationContext,
        indexes: Indexes,
        identity: Identity,
        masks: tuple[bytearray, bytearray],
        records: np.ndarray,
        record: Record,
        inputs: PredictionInputs | None,
    ) -> Self | None:
        """Merge the written companies into the shortlists. Return None if too few entries are allowed."""
        limit, feature_set = _get_peer_limit(context), FEATURE_SETS[record.feature_set]
        peers = indexes.peers.filter_shortlist(record.peers, masks[0], limit)
        deals = indexes.deals.filter_shortlist(record.deals, masks[1], PRECEDENT_COUNT)
        if peers is None or deals is None:
            return None
        scorer = _ChangedScorer(context, records, inputs)
        peers = indexes.peers.merge_changed(peers, scorer.score_peers, masks[0], limit) if limit else []
        deals = indexes.deals.merge_changed(deals, scorer.score_businesses, masks[1], PRECEDENT_COUNT)
        fold = UNSEEN_FOLD if identity.fold is None else identity.fold
        return cls(
            identity, record, feature_set, fold, context.as_of or format_day(record.day), peers, deals, inputs
        )


class _ChangedScorer:
    """Scores the companies written since the snapshot as `learned` scores the snapshot's."""

    def __init__(
        self, context: ValuationContext, records: np.ndarray, inputs: PredictionInputs | None
    ) -> None:
        self._context, self._records, self._inputs = context, records, inputs

    @cached_property
    def _financials(self) -> np.ndarray:
        financials = to_record_array(self._context.extract_model_financials())
        financials["day"] = self._records["day"]
        return financials

    def score_businesses(self, index: CompsIndex) -> tuple[np.ndarray, np.ndarray]:
        subject = self._context.subject
        if subject.company:
            cosines = index.compute_cosines(self._context.get_text_features())
        else:
            query_range = range(subject.feature_index, subject.feature_index + 1)
            cosines = index.compute_cosines(subject.features.text_features, query_range)
        scores = score_businesses(self._financials, self._records["votes"], index, cosines)
        return scores[0], compute_text_similarity(cosines)[0]

    def score_peers(self, index: CompsIndex) -> tuple[np.ndarray, np.ndarray]:
        context, records = self._context, self._records
        if self._inputs:
            edges = self._inputs.model_inputs.edges
        else:
            cutoff_days = np.array([context.financials["day"]])
            edges = context.sources.market.graph.get_edges(np.array([context.subject.row]), cutoff_days)
        scores, similarities = self.score_businesses(index)
        feature_set, references = (
            FEATURE_SETS[records["feature_set"].item()],
            context.pool.comps_index.trait_references,
        )
        add_trait_scores(
            scores[None], self._financials, records["edge_count"], feature_set, index, references
        )
        add_competitor_scores(scores[None], edges, index)
        return scores, similarities


def _get_peer_limit(context: ValuationContext) -> int:
    """Return the number of candidates to find: one more than `k`, which sets the weights' cutoff."""
    return (context.request.k or DEFAULT_PEER_COUNT) + 1 if context.request.peers is None else 0


def _build_allowed_masks(
    context: ValuationContext, indexes: Indexes, identity: Identity
) -> tuple[bytearray, bytearray]:
    """Return the masks of peers and of deals, without the company's duplicates and `exclude`."""
    request, basis_label = context.request, BASIS_LABELS[context.pool.basis]
    own_rows = identity.near_duplicates + indexes.peers.find_changed_copies(context.fields)
    deal_mask = indexes.deals.build_allowed_mask(own_rows + request.exclude)
    peer_mask = indexes.peers.build_allowed_mask(identity.possible_duplicates)
    if request.peers is not None:
        return peer_mask, deal_mask
    if (count := peer_mask.count(1)) < MIN_VALUED_COMPANIES:
        raise build_too_few_values_error(f"Only {count} other companies have a {basis_label}", request.as_of)
    if own_rows != identity.possible_duplicates or request.exclude:
        peer_mask = indexes.peers.build_allowed_mask(own_rows + request.exclude)
    if (count := peer_mask.count(1)) < MIN_PEER_COUNT:
        message = (
            f"Only {count} companies with a {basis_label} are left by exclude; {MIN_PEER_COUNT} are needed."
        )
        raise InsufficientDataError(message, remedy="Exclude fewer.", field="exclude")
    return peer_mask, deal_mask


def build_too_few_values_error(message: str, as_of: str | None) -> InsufficientDataError:
    if as_of:
        remedy = "Use a later as_of, or import a `history` of earlier values."
        return InsufficientDataError(f"{message} dated up to {as_of}.", remedy=remedy, field="as_of")
    return InsufficientDataError(f"{message}.", remedy=TOO_FEW_VALUES_REMEDY)


def _drop_excluded_edges(
    edges: np.ndarray, node_ids: dict[int, str], excluded_rows: np.ndarray, catalog: Catalog
) -> np.ndarray:
    if not len(excluded_rows):
        return edges
    rows = [
        -1 if kind else catalog.find_row(node_ids[node]) for node, kind in edges[["node", "kind"]].tolist()
    ]
    return edges[~np.isin(np.array(rows, np.int64), excluded_rows)]
