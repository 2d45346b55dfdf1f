import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from peerscope_model.baselines import Method
from peerscope_model.evaluation.bootstrap import MetricEstimate, bootstrap_metric
from peerscope_model.evaluation.similarity import SimilarityTasks, compute_auc, group_competitors


class RowDistanceMethod(Method):
    """Scores pairs by the distance between their rows, and always retrieves rows 0, 1, 2 and so on."""

    def score_pairs(self, a_rows, b_rows):
        return -np.abs(a_rows - b_rows)

    def find_nearest(self, row, k):
        return np.array([other for other in range(k + 1) if other != row][:k])


@pytest.mark.parametrize("seed", range(5))
def test_auc_matches_scikit_learn_with_tied_scores(seed):
    rng = np.random.default_rng(seed)
    scores, labels = rng.integers(6, size=80), rng.random(80) < 0.4
    assert compute_auc(scores, labels) == pytest.approx(roc_auc_score(labels, scores))


def test_bootstrap_interval_matches_the_normal_approximation():
    values = np.arange(400) % 2
    estimate = bootstrap_metric(lambda indexes: values[indexes].mean(), 400)
    assert estimate.value == 0.5
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * 0.025, abs=0.012)


def test_estimate_fields_are_the_documented_json_keys():
    assert MetricEstimate._fields == ("value", "low", "high", "labels")


def test_ranking_ties_go_to_the_first_candidate():
    labels = pl.DataFrame(
        {"target": [5, 5, 5], "candidate0": [4, 4, 9], "candidate1": [6, 6, 6], "label": [0, 1, 1]}
    )
    metrics = SimilarityTasks(None, labels, None, {}).evaluate_method(RowDistanceMethod(), 50)
    assert metrics["sr_accuracy"].value == pytest.approx(2 / 3)


def test_recall_is_averaged_over_targets_and_skips_known_competitors():
    labels = pl.DataFrame(
        {"target": [0, 0, 0, 500], "competitor": [11, 12, 400, 3], "slice": ["warm", "warm", "warm", "cold"]}
    )
    known_competitors = group_competitors(np.array([[0, 1], [11, 900], [3, 500]]))
    metrics = SimilarityTasks(None, None, labels, known_competitors).evaluate_method(RowDistanceMethod(), 100)
    assert {name: estimate.value for name, estimate in metrics.items()} == pytest.approx(
        {
            "recall@10": (1 / 3 + 1) / 2,
            "recall@50": (2 / 3 + 1) / 2,
            "recall@100": (2 / 3 + 1) / 2,
            "recall@50 cold": 1,
            "recall@50 warm": 2 / 3,
            "recall@50 unlinked": 1 / 2,
        }
    )
