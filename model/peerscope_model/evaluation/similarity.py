"""The CompanyKG tasks, and adapters that evaluate Peerscope on them through the serving engine.

The tasks are similarity prediction (SP), similarity ranking (SR) and competitor retrieval (CR).
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.stats import rankdata

from peerscope_model.baselines import Method
from peerscope_model.engine import Engine
from peerscope_model.evaluation.bootstrap import MetricEstimate, bootstrap_mean, bootstrap_metric
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.progress import ProgressCallback, ignore_progress

# The paper's cutoffs, and 10 for the first page of results.
K_VALUES = (10, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
SLICE_K = 50
UNLINKED_SLICE = "unlinked"


def compute_auc(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """Return the ROC AUC, or NaN if there is only one class."""
    positive_count, negative_count = is_positive.sum(), (~is_positive).sum()
    if not positive_count or not negative_count:
        return float("nan")
    u_statistic = rankdata(scores)[is_positive].sum() - positive_count * (positive_count + 1) / 2
    return float(u_statistic / (positive_count * negative_count))


def group_competitors(pairs: np.ndarray) -> dict[int, set[int]]:
    """Map each row in the undirected `pairs` to the rows of its competitors."""
    competitors = defaultdict(set)
    for first, second in pairs.tolist():
        competitors[first].add(second)
        competitors[second].add(first)
    return dict(competitors)


@dataclass(frozen=True)
class SimilarityTasks:
    """Label tables that identify companies by row. A task without labels is None."""

    sp: pl.DataFrame | None  # a, b, label
    sr: pl.DataFrame | None  # target, candidate0, candidate1, label
    cr: pl.DataFrame | None  # target, competitor, slice
    known_competitors: Mapping[int, set[int]]  # the competitor links in the dataset itself

    def evaluate_method(
        self, method: Method, max_k: int, progress: ProgressCallback = ignore_progress
    ) -> dict[str, MetricEstimate]:
        """Return the metrics of every task that has labels, with recall up to the cutoff `max_k`."""
        metrics = {}
        if self.sp is not None:
            a_rows, b_rows, labels = (self.sp[name].to_numpy().copy() for name in ("a", "b", "label"))
            scores = method.score_pairs(a_rows, b_rows)
            metrics["sp_auc"] = bootstrap_metric(
                lambda indexes: compute_auc(scores[indexes], labels[indexes] == 1), len(scores)
            )
        if self.sr is not None:
            rows = (self.sr[name].to_numpy().copy() for name in ("target", "candidate0", "candidate1"))
            metrics["sr_accuracy"] = bootstrap_mean(
                method.choose_candidates(*rows) == self.sr["label"].to_numpy()
            )
        if self.cr is not None:
            metrics |= self._evaluate_retrieval(self.cr, method, max_k, progress)
        return metrics

    def _evaluate_retrieval(
        self, labels: pl.DataFrame, method: Method, max_k: int, progress: ProgressCallback
    ) -> dict[str, MetricEstimate]:
        recalls: dict[str, list[float]] = defaultdict(list)
        labels_by_target = labels.partition_by("target", maintain_order=True)
        for completed_count, target_labels in enumerate(labels_by_target):
            progress("Retrieving competitors", completed_count, len(labels_by_target))
            expected_rows = target_labels["competitor"].to_list()
            ranks = self._rank_competitors(method, target_labels["target"][0], expected_rows, max_k)
            for k in (k for k in K_VALUES if k <= max_k):
                recalls[f"recall@{k}"].append((ranks < k).mean())
            slice_names = target_labels["slice"]
            slice_masks = {name: (slice_names == name).fill_null(False) for name in slice_names.drop_nulls()}
            is_unlinked = pl.Series([row not in self.known_competitors for row in expected_rows])
            slice_masks.setdefault(UNLINKED_SLICE, is_unlinked)
            for name, mask in slice_masks.items():
                if mask.any():
                    recalls[f"recall@{SLICE_K} {name}"].append((ranks[mask.to_numpy()] < SLICE_K).mean())
        # The overall metrics come first, and then the slices by name.
        return {
            name: bootstrap_mean(recalls[name])
            for name in sorted(recalls, key=lambda key: key.partition(" ")[2])
        }

    def _rank_competitors(
        self, method: Method, target: int, expected_rows: list[int], max_k: int
    ) -> np.ndarray:
        """Return the zero-based rank of each of `expected_rows`, or infinity if `method` omits it."""
        # Competitors that the dataset already records are not predictions, so they do not occupy a rank.
        skipped_rows = self.known_competitors.get(target, set()) - set(expected_rows)
        results = method.find_nearest(target, max_k + len(skipped_rows)).tolist()
        ranks = {row: rank for rank, row in enumerate(row for row in results if row not in skipped_rows)}
        return np.array([ranks.get(row, np.inf) for row in expected_rows])


class CompetitorsMethod(Method):
    """Peerscope's `/rank` for pairs, and `/competitors` for retrieval."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def score_pairs(self, a_rows: np.ndarray, b_rows: np.ndarray) -> np.ndarray:
        scores = np.empty(len(a_rows))
        for row in np.unique(a_rows).tolist():
            indexes = np.flatnonzero(a_rows == row)
            scores[indexes] = self.engine.score_candidates(
                self.engine.get_stored_subject(row), b_rows[indexes]
            )
        return scores

    def find_nearest(self, row: int, k: int) -> np.ndarray:
        subject = self.engine.get_stored_subject(row)
        return self.engine.find_competitors(subject, limit=k, allowed_mask=self.engine.catalog.live_mask).rows


class SimilarMethod(CompetitorsMethod):
    """Peerscope's `/rank` for pairs, and `/similar` for retrieval."""

    def find_nearest(self, row: int, k: int) -> np.ndarray:
        subject = self.engine.get_stored_subject(row)
        return self.engine.find_similar([subject], limit=k, allowed_mask=self.engine.catalog.live_mask).rows


class GraphEmbeddingMethod(Method):
    """The graph embeddings without the scorer: cosines for pairs, and the FAISS index for retrieval."""

    def __init__(self, engine: Engine) -> None:
        search_index = engine.ranker.search_index
        self._index, self._embeddings = search_index.graph_index, search_index.features.graph_vectors

    def score_pairs(self, a_rows: np.ndarray, b_rows: np.ndarray) -> np.ndarray:
        a_vectors, b_vectors = (normalize_vectors(self._embeddings[rows]) for rows in (a_rows, b_rows))
        return np.einsum("ij,ij->i", a_vectors, b_vectors)

    def find_nearest(self, row: int, k: int) -> np.ndarray:
        rows = self._index.find_nearest(normalize_vectors(self._embeddings[row]), k + 1)
        return rows[rows != row][:k]


PRODUCT_METHODS: dict[str, Callable[[Engine], Method]] = {
    "peerscope": CompetitorsMethod,
    "peerscope-similar": SimilarMethod,
    "peerscope-gnn": GraphEmbeddingMethod,
}
