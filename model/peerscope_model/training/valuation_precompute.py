"""Runs the fitted valuation models on every stored company in batches, so that requests can skip them.

A company's record equals `Prediction.from_subject` for its own date and its default pool.
"""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from typing import cast

import numpy as np

from peerscope_model.data.records import CompanyFields
from peerscope_model.progress import ProgressCallback
from peerscope_model.text.similarity import compute_text_similarity
from peerscope_model.training.hm2 import HM2Ensemble
from peerscope_model.training.valuation_corpus import ValuationCorpus
from peerscope_model.valuation.comparables import DEFAULT_PEER_COUNT, CompsIndex
from peerscope_model.valuation.features import FEATURE_SETS, FeatureSet, ModelInputs
from peerscope_model.valuation.financials import STATEMENT_FIELDS, format_day, view_statements
from peerscope_model.valuation.leakage import MIN_SHARED_FIGURES, StatementIndex, find_near_duplicates
from peerscope_model.valuation.learned import Batch, build_prediction_dtype, predict_batch, shortlist_deals
from peerscope_model.valuation.pool import UNSEEN_FOLD, Pool, classify_stage, select_default_pools

SHORTLIST_SIZE = DEFAULT_PEER_COUNT + 5  # enough remain after a few peers are written or deleted
# Limit on a pool's default companies times its valued companies. Above it, predictions run at request time.
MAX_PAIR_COUNT = 20_000_000_000
_BATCH_PAIR_COUNT = 250_000


class PrecomputedPredictions:
    """Builds `records`, which becomes `ValuationModels.precomputed`."""

    def __init__(self, corpus: ValuationCorpus, pools: Mapping[str, Pool], deals: CompsIndex | None) -> None:
        """Assign each company to its default pool. `pools` need not be fitted yet."""
        self._corpus, self._deals, company_count = corpus, deals, corpus.companies.height
        self.records = np.zeros(company_count, build_prediction_dtype(SHORTLIST_SIZE))

        # The basis to precompute for each company; empty to skip it.
        self._bases, stages = np.zeros(company_count, "S8"), classify_stage(corpus.financials)
        labels = corpus.companies.select("value_basis", "ownership").with_row_index()
        for basis, ownership, rows in (
            labels.group_by("value_basis", "ownership").all().iter_rows() if pools else ()
        ):
            bases_by_stage = np.array(
                [pool.basis for pool in select_default_pools(pools, basis, ownership)], "S8"
            )
            self._bases[rows] = bases_by_stage[stages[rows]]
        for pool in pools.values():
            rows = np.flatnonzero(self._bases == pool.basis.encode())
            exceeds_limit = len(rows) * self._count_candidates(pool) > MAX_PAIR_COUNT
            self._bases[rows if exceeds_limit else self._find_statement_copies(rows, pool)] = b""

    def _count_candidates(self, pool: Pool) -> int:
        return max(len(index.rows) for index in (pool.comps_index, self._deals) if index)

    def _find_statement_copies(self, rows: np.ndarray, pool: Pool) -> list[int]:
        """Return those `rows` that have the statements of a different company in `pool`."""
        canonical_rows, pool_rows = self._corpus.market.canonical_rows, pool.comps_index.rows
        statements = self._corpus.companies.select(STATEMENT_FIELDS)

        def iterate_statements(rows: np.ndarray) -> Iterator[CompanyFields]:
            return cast(Iterator[CompanyFields], statements[rows].iter_rows(named=True))

        index = StatementIndex(
            zip(canonical_rows[pool_rows].tolist(), iterate_statements(pool_rows), strict=True)
        )
        figure_counts = np.isfinite(view_statements(self._corpus.financials)).sum(axis=1)
        rows = rows[figure_counts[rows] >= MIN_SHARED_FIGURES]
        return [
            row
            for row, fields in zip(rows.tolist(), iterate_statements(rows), strict=True)
            if set(index.find_matches(fields)) - {canonical_rows[row]}
        ]

    def add_pool(
        self, pool: Pool, hm2: HM2Ensemble | None, executor: Executor, progress: ProgressCallback
    ) -> None:
        """Fill the records of the companies assigned to the fitted `pool`, and run `hm2` on all companies."""
        corpus, canonical_rows = self._corpus, self._corpus.market.canonical_rows
        # Both are indexed by canonical row, so that duplicates share an entry.
        folds, pool_indexes = np.full(len(canonical_rows), UNSEEN_FOLD), np.full(len(canonical_rows), -1)
        folds[canonical_rows[list(pool.fold_by_row)]] = list(pool.fold_by_row.values())
        pool_indexes[canonical_rows[pool.comps_index.rows]] = np.arange(len(pool.comps_index.rows))

        def process_chunk(rows: np.ndarray) -> int:
            inputs = corpus.build_inputs(rows, format_day(pool.last_day)).fill_dates(pool.last_day)
            chunk_folds = folds[canonical_rows[rows]]
            if hm2:
                hm2.precompute_rows(rows, inputs, chunk_folds)
            self._add_chunk(pool, rows, inputs, chunk_folds, pool_indexes[canonical_rows[rows]])
            return int(rows[-1]) + 1

        for completed_count in executor.map(process_chunk, corpus.iterate_chunks()):
            progress(
                f"Valuing every company against {pool.basis} values", completed_count, len(canonical_rows)
            )

    def _add_chunk(
        self, pool: Pool, rows: np.ndarray, inputs: ModelInputs, folds: np.ndarray, pool_indexes: np.ndarray
    ) -> None:
        """Predict in batches of one feature set and fold."""
        assigned_mask = self._bases[rows] == pool.basis.encode()
        set_indexes = pool.select_feature_sets(inputs, is_stored=True)
        groups = set(zip(set_indexes[assigned_mask].tolist(), folds[assigned_mask].tolist(), strict=True))
        for set_index, fold in groups:
            group = np.flatnonzero(assigned_mask & (set_indexes == set_index) & (folds == fold))
            batch_count = min(len(group) * self._count_candidates(pool) // _BATCH_PAIR_COUNT + 1, len(group))
            for batch in np.array_split(group, batch_count):
                self.records[rows[batch]] = self._predict_batch(
                    pool, inputs.take_rows(batch), FEATURE_SETS[set_index], fold, pool_indexes[batch]
                )

    def _predict_batch(
        self, pool: Pool, inputs: ModelInputs, feature_set: FeatureSet, fold: int, pool_indexes: np.ndarray
    ) -> np.ndarray:
        """Return one record per company. `pool_indexes` has its index in `pool.comps_index`, or -1."""
        cosines = pool.comps_index.compute_cosines(inputs.text_features)
        own_mask = pool_indexes[:, None] == np.arange(len(pool.comps_index.rows))
        batch = Batch(inputs, feature_set, fold, cosines, own_mask)
        records = predict_batch(pool, self._corpus.market.graph, batch, SHORTLIST_SIZE)
        if deals := self._deals:
            shortlist_deals(
                records, inputs.financials, deals, deals.compute_cosines(inputs.text_features), np.array(True)
            )
        # A company with a near duplicate in the pool must be estimated without it, at request time.
        records["basis"][find_near_duplicates(compute_text_similarity(cosines) * ~own_mask) >= 0] = b""
        return records
