"""Answers queries from one snapshot and the writes since. Models that need torch run in the worker."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from peerscope_model.catalog import Catalog
from peerscope_model.data.dataset import Company
from peerscope_model.data.merging import merge_fields
from peerscope_model.messages import Worker
from peerscope_model.numeric.vectors import compute_2d_layout
from peerscope_model.ranking.cold_start import ColdStartEncoder
from peerscope_model.ranking.explanations import CompanyContext, Explainer, Reason, build_data_warnings
from peerscope_model.ranking.overlay import OverlayFeatureBuilder, OverlayFeatures
from peerscope_model.ranking.paths import group_steps_by_company, has_competitor_step
from peerscope_model.ranking.precomputed import PrecomputedRankings
from peerscope_model.ranking.ranker import Ranker
from peerscope_model.ranking.scorer import HeadName, Scorer
from peerscope_model.ranking.search import TieredSearch, rescale_competitor_scores
from peerscope_model.ranking.topk import Hits, round_scores
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.retrieval.query import Query
from peerscope_model.scenarios.graph import ScenarioGraph, ScenarioGraphFactory
from peerscope_model.snapshot import Snapshot
from peerscope_model.text.similarity import TextFeatures, build_dense_text_vectors
from peerscope_model.valuation.types import ValuationRequest, ValuationResult
from peerscope_model.valuation.valuer import Valuer
lazy from peerscope_model.deals.model import DealEntries
lazy from peerscope_model.deals.ranker import DealRanker
lazy from peerscope_model.valuation.roll_forward.model import RollForwardModel

__all__ = ["Engine", "Hits", "Subject"]

MAX_NAME_MATCHES_SHOWN = 3


@dataclass
class Subject:
    """A company that a query is about."""

    row: int | None  # the stored company that it is, or overrides
    company: Company | None  # None for a stored company with no overrides
    features: CompanyFeatures
    feature_index: int

    @cached_property
    def text_features(self) -> TextFeatures:
        return self.features.text_features.take_rows([self.feature_index])


@dataclass(frozen=True)
class Engine:
    """The model's query interface. It is immutable and thread-safe."""

    snapshot: Snapshot
    catalog: Catalog
    valuer: Valuer
    ranker: Ranker
    _encoder: ColdStartEncoder
    _overlay_builder: OverlayFeatureBuilder
    _worker: Worker
    _scenario_factory: ScenarioGraphFactory

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, worker: Worker) -> Self:
        catalog, search_index = Catalog.open(snapshot), SearchIndex.from_snapshot(snapshot)
        encoder = ColdStartEncoder(search_index, catalog, has_text_model=not snapshot.manifest["own_vectors"])
        overlay_builder = OverlayFeatureBuilder(encoder, worker)
        ranker = Ranker(
            search_index,
            Scorer.from_snapshot(snapshot),
            PrecomputedRankings.from_snapshot(snapshot),
            catalog.overlay,
            overlay_builder.build_features(catalog.overlay),
        )
        valuer = Valuer.from_snapshot(snapshot, worker)
        scenario_factory = ScenarioGraphFactory(snapshot, search_index.features)
        engine = cls(snapshot, catalog, valuer, ranker, encoder, overlay_builder, worker, scenario_factory)
        engine._warm_up_kernels()
        return engine

    def apply_changes(self, changed: list[Company], deleted: Collection[str]) -> Self:
        """Return an engine for the snapshot plus these writes.

        `changed` and `deleted` must hold every write since the snapshot, with one entry per id.
        """
        catalog = self._encoder.base_catalog.apply_changes(changed, deleted)
        return self.replace_overlay(catalog, self._overlay_builder.build_features(catalog.overlay))

    def create_feature_builder(self, worker: Worker) -> OverlayFeatureBuilder:
        """Return a builder with empty caches, for overlays whose companies must stay out of this engine's."""
        return OverlayFeatureBuilder(self._encoder, worker)

    def replace_overlay(self, catalog: Catalog, overlay_features: OverlayFeatures) -> Self:
        """Return an engine for `catalog`, which has another overlay on the same snapshot."""
        ranker = replace(self.ranker, overlay=catalog.overlay, overlay_features=overlay_features)
        return replace(self, catalog=catalog, ranker=ranker)

    @property
    def base_ids(self) -> pl.Series:
        """The ids of the snapshot's companies, by row."""
        return self.catalog.base_ids

    @cached_property
    def is_degraded(self) -> bool:
        """Whether some written companies have approximate features, because the worker was unavailable."""
        return self.ranker.overlay_features.is_degraded

    @cached_property
    def deal_ranker(self) -> DealRanker:
        """Ranks buyers and targets. It is loaded on first use, so that a write doesn't pay for it."""
        entries, ranker = DealEntries.from_snapshot(self.snapshot), self.ranker
        return DealRanker(entries, self.catalog, ranker.search_index, ranker.overlay_features.features)

    @cached_property
    def roll_forward_model(self) -> RollForwardModel:
        """Carries earlier values forward. It indexes the history on first use."""
        return RollForwardModel(self.catalog, self.ranker.get_text_features)

    def get_stored_subject(self, row: int) -> Subject:
        return Subject(row, None, *self.ranker.locate_features(row))

    def encode_subjects(self, companies: Sequence[Company]) -> list[Subject]:
        """Encode `companies` through the worker.

        One with a stored id overrides that company's fields, and adds to its relations and affiliations.
        """
        rows = [None if company.id is None else self.catalog.find_row(company.id) for company in companies]
        merged = [
            company if row is None else _merge_company(self.catalog, row, company)
            for company, row in zip(companies, rows, strict=True)
        ]
        locations = self._encoder.encode_in_shared_batches(merged, self._worker)
        return [
            Subject(row, company, *location)
            for row, company, location in zip(rows, merged, locations, strict=True)
        ]

    def get_company(self, subject: Subject) -> Company:
        if subject.company is not None:
            return subject.company
        assert subject.row is not None
        return self.catalog.get_company(subject.row)

    def has_precomputed_ranking(self, row: int, limit: int, allowed_mask: np.ndarray) -> bool:
        """Return whether a precomputed ranking is likely to answer this query, in microseconds."""
        ranker = self.ranker
        if limit >= ranker.precomputed.length:
            return False
        return ranker.has_precomputed_ranking(row, ranker.get_scope(allowed_mask))

    def find_similar(
        self,
        seeds: Sequence[Subject],
        negative_seeds: Sequence[Subject] = (),
        *,
        limit: int,
        allowed_mask: np.ndarray,
        min_score: float | None = None,
    ) -> Hits:
        """Return the companies in `allowed_mask` that are most like `seeds` and unlike `negative_seeds`."""
        seed_rows = self.find_seed_rows([*seeds, *negative_seeds])
        search = TieredSearch(self.catalog, self.ranker, allowed_mask, seed_rows)
        queries = list(map(self._build_query, seeds))
        return search.find_similar(queries, list(map(self._build_query, negative_seeds)), limit, min_score)

    def find_competitors(
        self, subject: Subject, *, limit: int, allowed_mask: np.ndarray, include_known: bool = True
    ) -> Hits:
        """Return the recorded competitors in `allowed_mask` if `include_known`, then the predicted ones."""
        search = TieredSearch(self.catalog, self.ranker, allowed_mask, self.find_seed_rows([subject]))
        query, known_rows = self._build_query(subject), self._find_known_competitors(subject)
        return search.find_competitors(query, known_rows, limit, include_known)

    def score_candidates(
        self,
        subject: Subject,
        rows: ArrayLike,
        head_name: HeadName = "similarity",
        supplied_candidates: Mapping[int, Subject] = frozendict(),
    ) -> np.ndarray:
        """Return the rounded score of each of `rows`.

        `supplied_candidates` maps an index in `rows` to a company to score instead of that row.
        """
        query, rows = self._build_query(subject), np.asarray(rows, np.int64)
        stored_indexes = (
            np.delete(np.arange(len(rows)), list(supplied_candidates)) if supplied_candidates else slice(None)
        )
        scores = np.empty(len(rows))
        scores[stored_indexes] = self.ranker.score_rows(query, rows[stored_indexes], head_name)
        indexes_by_batch: dict[CompanyFeatures, list[int]] = {}
        for index, candidate in supplied_candidates.items():
            indexes_by_batch.setdefault(candidate.features, []).append(index)
        for features, indexes in indexes_by_batch.items():
            feature_indexes = np.array(
                [supplied_candidates[index].feature_index for index in indexes], np.int64
            )
            scores[indexes] = self.ranker.score_features(query, features, feature_indexes, head_name)
        if head_name == "competition":
            known_rows = set(self._find_known_competitors(subject))
            is_known = [row in known_rows for row in rows.tolist()]
            for index, candidate in supplied_candidates.items():
                is_known[index] = candidate.row in known_rows or subject.row in self._find_known_competitors(
                    candidate
                )
            known_scores = rescale_competitor_scores(scores, is_known=True)
            scores = np.where(is_known, known_scores, rescale_competitor_scores(scores, is_known=False))
        return round_scores(scores)

    def create_explainer(self, subject: Subject) -> Callable[[Subject], list[Reason]]:
        """Return a function that explains any of `subject`'s results. Its calls share most of the work."""
        explainer = Explainer(self._build_context(subject), has_text_model=self._encoder.has_text_model)
        return lambda result: explainer.explain_result(self._build_context(result))

    def build_warnings(self, subject: Subject) -> list[str]:
        """Return warnings about too little data, and about stored companies that `subject` may duplicate."""
        has_text_model, catalog = self._encoder.has_text_model, self.catalog
        warnings = build_data_warnings(subject.features, subject.feature_index, has_text_model=has_text_model)
        if subject.row is None:
            fields = self.get_company(subject).fields
            name_matches = set(catalog.find_duplicates(fields, include_possible=True))
            name_matches -= set(catalog.find_duplicates(fields))
            if ids := sorted(map(catalog.get_id, name_matches))[:MAX_NAME_MATCHES_SHOWN]:
                warnings.append(
                    f"It may be the stored company {' or '.join(ids)}. If so, give that `id` too."
                )
        return warnings

    def compute_map_positions(self, subjects: Sequence[Subject]) -> np.ndarray:
        """Return [subjects, 2] coordinates in [-1, 1], from their graph and text embeddings."""
        vectors = [
            build_dense_text_vectors(
                subject.features.graph_vectors[subject.feature_index],
                subject.features.text_vectors[subject.feature_index],
            )
            for subject in subjects
        ]
        return compute_2d_layout(np.stack(vectors))

    def create_scenario_graph(self, inline_subjects: Sequence[Subject] = ()) -> ScenarioGraph:
        """Return the network of the catalog's companies, followed by `inline_subjects`."""
        inline_features = [subject.features.take_rows([subject.feature_index]) for subject in inline_subjects]
        overlay_features = self.ranker.overlay_features.features
        return self._scenario_factory.create_graph(self.catalog, overlay_features, inline_features)

    def value_company(self, subject: Subject, request: ValuationRequest) -> ValuationResult:
        """Estimate the value of `subject` from comparable companies and the learned models."""
        return self.valuer.value_company(self.catalog, subject, request, self.ranker.get_text_features)

    def _warm_up_kernels(self) -> None:
        """Load or compile the kernels now, so that the first request or write doesn't wait for them."""
        index = self.ranker.search_index
        stored, written = self.get_stored_subject(0), Subject(0, None, index.features.take_rows([0]), 0)
        for seeds in ([stored], [stored, written]):
            self.find_similar(seeds, limit=1, allowed_mask=self.catalog.select_rows().allowed_mask)
        index.graph_index.find_nearest(self._build_query(stored).graph_vector, 1)
        text_index = index.text_index
        text_index.find_neighbors(written.features, np.array([0]), text_index.vector_index.search_batch)

    def _build_query(self, subject: Subject) -> Query:
        row = -1 if subject.row is None or subject.row >= self.catalog.base_row_count else subject.row
        return Query(self.ranker.search_index, subject.features, subject.feature_index, row)

    def _build_context(self, subject: Subject) -> CompanyContext:
        index, catalog = self.ranker.search_index, self.catalog
        return CompanyContext(
            index, catalog, subject.row, subject.company, subject.features, subject.feature_index
        )

    def find_seed_rows(self, subjects: Sequence[Subject]) -> list[int]:
        """Return the rows of `subjects` and their duplicates: no company is its own result under any id."""
        catalog, seed_rows = self.catalog, []
        for subject in subjects:
            if subject.row is None:
                rows = catalog.find_duplicates(self.get_company(subject).fields)
            else:
                rows = [subject.row]
            for row in rows:
                seed_rows += catalog.get_duplicate_rows(row)
        return seed_rows

    def _find_known_competitors(self, subject: Subject) -> list[int]:
        """Return the sorted rows of `subject`'s recorded competitors and their duplicates."""
        catalog = self.catalog
        if subject.company is None and subject.row is not None:
            rows = catalog.get_competitor_rows(subject.row)
        else:
            company = self.get_company(subject)
            rows = [
                row
                for other_id, steps in group_steps_by_company(company.id, company.relations).items()
                if has_competitor_step(steps) and (row := catalog.find_row(other_id)) is not None
            ]
        return sorted({*catalog.get_duplicate_rows(row) for row in rows})


def _merge_company(catalog: Catalog, row: int, supplied: Company) -> Company:
    stored = catalog.get_company(row)
    fields = merge_fields(stored.fields, supplied.fields, catalog.currency, catalog.exchange_rates)
    return Company(fields, stored.relations + supplied.relations, stored.affiliations + supplied.affiliations)
