"""Reuses the Gaussian processes' hyperparameters across builds while the training examples change little.

Tuning takes most of the fitting time. Hyperparameters depend on the examples' values, so every company
that they were tuned on keeps its fold, and is still estimated with hyperparameters tuned without it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.data.records import iter_company_fields
from peerscope_model.snapshot import Snapshot, load_dataclass
from peerscope_model.training.valuation_corpus import ValuationCorpus
from peerscope_model.valuation.financials import compute_checksum
from peerscope_model.valuation.leakage import MIN_SHARED_FIGURES, extract_exact_figures

TUNINGS_KEY = "valuation.tunings"
MAX_DRIFT_FRACTION = 0.1  # of the examples, that may be added, removed or revalued since the tuning
REVALUATION_THRESHOLD = 0.25  # change in log value, relative to the median change
# The text model is unchanged if the median cosine between old and new probe vectors is at least this.
MIN_PROBE_COSINE = 0.9
PROBE_COUNT = 32
_ID, _TEXT, _FIGURES = range(3)  # rows of `Tuning.fingerprints`


@dataclass(frozen=True)
class Hyperparameters:
    """The tuned hyperparameters of one feature set."""

    columns: np.ndarray  # the feature columns that have a relevance
    by_fold: np.ndarray  # [folds, hyperparameters], ending with the relevances

    def align_to_columns(self, columns: np.ndarray, fold: int) -> np.ndarray:
        """Return the vector of `fold` for other feature `columns`. A new column gets the median relevance."""
        kernel_weights, relevances = np.split(self.by_fold[fold], [self.by_fold.shape[1] - len(self.columns)])
        relevance_by_column, median = dict(zip(self.columns, relevances, strict=True)), np.median(relevances)
        aligned_relevances = [relevance_by_column.get(column, median) for column in columns]
        return np.array([*kernel_weights, *aligned_relevances], np.float32)


@dataclass(frozen=True)
class Tuning:
    """One pool's hyperparameters, and a summary of the examples that they were tuned on."""

    fingerprints: np.ndarray  # [3, examples]: checksums of the id, the text and the figures; 0 if absent
    folds: np.ndarray
    log_values: np.ndarray
    probe_vectors: np.ndarray  # the text vectors of the first `PROBE_COUNT` examples
    text_targets: np.ndarray  # `TextRegressor.target_columns`, which determine the feature columns
    hyperparameters: dict[str, Hyperparameters]  # by feature set name

    @classmethod
    def from_examples(
        cls, corpus: ValuationCorpus, rows: np.ndarray, folds: np.ndarray, log_values: np.ndarray
    ) -> Self:
        """Return a tuning with no hyperparameters yet."""
        probe_vectors = corpus.text_features.take_rows(rows[:PROBE_COUNT]).vectors
        text_targets = corpus.market.text_regressor.target_columns
        return cls(_compute_fingerprints(corpus, rows), folds, log_values, probe_vectors, text_targets, {})

    def carry_forward(
        self, corpus: ValuationCorpus, rows: np.ndarray, log_values: np.ndarray
    ) -> tuple[Self, dict[int, int]] | None:
        """Return this tuning for the examples at `rows`, and the fold that each canonical row must keep.

        Return None if the hyperparameters must be tuned again.
        """
        fingerprints, example_count = _compute_fingerprints(corpus, rows), len(self.folds)
        _, old_indexes, new_indexes = np.intersect1d(
            self.fingerprints[_ID], fingerprints[_ID], return_indices=True
        )
        if not self._has_same_text_features(corpus, old_indexes, rows[new_indexes]):
            return None
        changes = log_values[new_indexes] - self.log_values[old_indexes]
        stable_count = np.count_nonzero(np.abs(changes - np.nanmedian(changes)) <= REVALUATION_THRESHOLD)
        added_or_removed_count = example_count + len(rows) - 2 * len(new_indexes)
        max_drift_count = MAX_DRIFT_FRACTION * example_count
        if added_or_removed_count + len(changes) - stable_count > max_drift_count:
            return None

        removed_mask = ~np.isin(np.arange(example_count), old_indexes)
        matches = self._match_examples(corpus, rows, fingerprints, removed_mask)
        pinned_folds = matches.select("canonical_row", "fold").unique().sort("canonical_row")
        has_conflict = pinned_folds["canonical_row"].is_duplicated().any()
        if has_conflict or len(pinned_folds) > example_count + max_drift_count:
            return None
        # Nothing of a deleted company is retained except its fold, which counts toward the drift.
        tuning = replace(
            self,
            fingerprints=self.fingerprints * np.isin(np.arange(example_count), matches["index"].to_numpy()),
            log_values=np.where(removed_mask, np.nan, self.log_values),
            probe_vectors=self.probe_vectors * ~removed_mask[: len(self.probe_vectors), None],
        )
        return tuning, dict(pinned_folds.iter_rows())

    def _has_same_text_features(
        self, corpus: ValuationCorpus, old_indexes: np.ndarray, rows: np.ndarray
    ) -> bool:
        """Compare the text model and targets. The examples at `old_indexes` are now at `rows`."""
        probe_mask = old_indexes < len(self.probe_vectors)
        vectors = corpus.text_features.take_rows(rows[probe_mask]).vectors
        if not probe_mask.any() or vectors.shape[1] != self.probe_vectors.shape[1]:
            return False
        cosines = (vectors * self.probe_vectors[old_indexes[probe_mask]]).sum(axis=1)
        has_same_targets = np.array_equal(self.text_targets, corpus.market.text_regressor.target_columns)
        return has_same_targets and bool(np.median(cosines) >= MIN_PROBE_COSINE)

    def _match_examples(
        self, corpus: ValuationCorpus, rows: np.ndarray, fingerprints: np.ndarray, removed_mask: np.ndarray
    ) -> pl.DataFrame:
        """Join the tuned examples (`index`, `fold`) to the current companies (`canonical_row`).

        A removed example may have lost its value or changed id, so it is also matched by text and figures.
        """
        canonical_rows = corpus.market.canonical_rows
        id_checksums = np.fromiter(
            map(compute_checksum, corpus.companies["id"]), np.uint32, len(canonical_rows)
        )
        joins = (
            (id_checksums, canonical_rows, self.fingerprints[_ID]),
            (corpus.financials["checksum"], canonical_rows, self.fingerprints[_TEXT] * removed_mask),
            (fingerprints[_FIGURES], canonical_rows[rows], self.fingerprints[_FIGURES] * removed_mask),
        )
        return pl.concat(
            pl.DataFrame({"checksum": new_checksums, "canonical_row": new_rows}).join(
                pl.DataFrame({"checksum": old_checksums, "fold": self.folds})
                .with_row_index()
                .filter(old_checksums > 0),
                on="checksum",
            )
            for new_checksums, new_rows, old_checksums in joins
        )


def load_tunings(snapshot: Snapshot | None) -> dict[str, Tuning]:
    """Return the tunings in `snapshot`, by basis."""
    if snapshot is None or not snapshot.has_entry(TUNINGS_KEY):
        return {}
    return load_dataclass(snapshot, TUNINGS_KEY, dict[str, Tuning])


def _compute_fingerprints(corpus: ValuationCorpus, rows: np.ndarray) -> np.ndarray:
    figure_checksums = [
        compute_checksum(repr(sorted(figures))) if len(figures) >= MIN_SHARED_FIGURES else 0
        for figures in map(extract_exact_figures, iter_company_fields(corpus.companies[rows]))
    ]
    id_checksums = [compute_checksum(company_id) for company_id in corpus.companies["id"].gather(rows)]
    return np.array([id_checksums, corpus.financials["checksum"][rows], figure_checksums], np.uint32)
