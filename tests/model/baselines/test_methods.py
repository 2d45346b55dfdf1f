"""The test suite for every baseline method. Prompting runs against a mock that knows the planted groups."""

import subprocess
import sys
from functools import cache

import numpy as np
import polars as pl
import pytest
from language_model import MockLanguageModel
from planted import generate_planted_dataset
from sklearn.metrics import roc_auc_score

from peerscope_model.baselines import ENCODERS, METHODS, NETWORK_NAMES, embed_new_company, fit_method
from peerscope_model.baselines.gnn.networks import NETWORKS, Mvgrl
from peerscope_model.data.dataset import Dataset
from peerscope_model.errors import InvalidInputError
from peerscope_model.numeric.vectors import normalize_vectors

DATASET, TEXT_FEATURES, GROUPS = generate_planted_dataset()
COMPANY_COUNT = len(GROUPS)
GRAPH_ENCODERS = [name for name in ENCODERS if name != "embedding"]


@pytest.fixture(scope="module")
def fit_baseline():
    with MockLanguageModel(DATASET) as server:

        def fit_baseline(name, dataset=DATASET, text_features=TEXT_FEATURES, steps=30):
            options = {"steps": steps, "width": 32} if name in NETWORK_NAMES else {}
            if name == "prompting":
                options = {"url": server.url, "model": "mock"}
            return fit_method(name, dataset, text_features, **options)

        yield fit_baseline


@pytest.fixture(scope="module")
def get_method(fit_baseline):
    return cache(fit_baseline)


def sample_triplets(count=150):
    """Return target rows, a row from each target's group, and a row from another group."""
    rng, rows = np.random.default_rng(1), np.arange(COMPANY_COUNT)
    targets = rng.integers(COMPANY_COUNT, size=count)
    positives = [rng.choice(np.flatnonzero((GROUPS[row] == GROUPS) & (rows != row))) for row in targets]
    negatives = [rng.choice(np.flatnonzero(GROUPS[row] != GROUPS)) for row in targets]
    return targets, np.array(positives), np.array(negatives)


def measure_precision(method, k=10):
    return np.mean([GROUPS[method.find_nearest(row, k)] == GROUPS[row] for row in range(0, COMPANY_COUNT, 6)])


@pytest.mark.parametrize("name", METHODS)
class TestEveryMethod:
    def test_retrieves_the_group_of_the_target(self, get_method, name):
        assert measure_precision(get_method(name)) > 0.85  # Chance is 0.16.

    def test_returns_distinct_other_companies_in_an_order_independent_of_k(self, get_method, name):
        rows = get_method(name).find_nearest(5, 25).tolist()
        assert len(set(rows)) == 25
        assert 5 not in rows
        assert get_method(name).find_nearest(5, 7).tolist() == rows[:7]

    def test_scores_pairs_within_a_group_higher(self, get_method, name):
        targets, positives, negatives = sample_triplets()
        scores = get_method(name).score_pairs(np.tile(targets, 2), np.r_[positives, negatives])
        # A neighbor method has no information on the 60% of pairs without an edge.
        assert roc_auc_score(np.repeat([1, 0], len(targets)), scores) > (0.65 if "neigh" in name else 0.9)

    def test_chooses_the_candidate_from_the_same_group(self, get_method, name):
        method, (targets, positives, negatives) = get_method(name), sample_triplets()
        is_correct = np.r_[
            1 - method.choose_candidates(targets, positives, negatives),
            method.choose_candidates(targets, negatives, positives),
        ]
        assert is_correct.mean() > (0.65 if "neigh" in name else 0.85)

    def test_pair_scores_are_symmetric(self, get_method, name):
        method, (a_rows, b_rows, _) = get_method(name), sample_triplets(20)
        assert method.score_pairs(a_rows, b_rows) == pytest.approx(
            method.score_pairs(b_rows, a_rows), abs=1e-5
        )

    def test_is_deterministic_for_a_seed(self, fit_baseline, name):
        first, second = (fit_baseline(name, steps=2).find_nearest(3, 20).tolist() for _ in range(2))
        assert first == second

    def test_handles_three_companies_without_links(self, fit_baseline, name):
        dataset = Dataset.from_tables(DATASET.companies[:3])
        method = fit_baseline(name, dataset, TEXT_FEATURES.take_rows([0, 1, 2]), steps=2)
        assert np.isfinite(method.score_pairs(np.array([0, 1]), np.array([1, 2]))).all()
        assert set(method.find_nearest(0, 10)) <= {1, 2}


@pytest.mark.parametrize("name", GRAPH_ENCODERS)
def test_graph_encoder_outperforms_noisy_text_embeddings(fit_baseline, name):
    dataset, text_features, _ = generate_planted_dataset(noise=3)
    text_precision = measure_precision(fit_baseline("embedding", dataset, text_features))
    assert measure_precision(fit_baseline(name, dataset, text_features)) > text_precision + 0.15


@pytest.mark.parametrize("name", ["graphsage", "grace", "graphmae", "egraphmae"])
def test_training_improves_precision(fit_baseline, name):
    dataset, text_features, _ = generate_planted_dataset(links_per_company=2, noise=3)
    trained, untrained = (fit_baseline(name, dataset, text_features, steps=steps) for steps in (80, 1))
    assert measure_precision(trained) > measure_precision(untrained)


def test_mvgrl_loss_decreases(fit_baseline, monkeypatch):
    # Its objective does not improve precision on groups that untrained convolutions already separate.
    losses, compute_loss = [], Mvgrl.compute_loss

    def record_loss(network, batch):
        loss = compute_loss(network, batch)
        losses.append(loss.item())
        return loss

    monkeypatch.setattr(Mvgrl, "compute_loss", record_loss)
    fit_baseline("mvgrl", steps=100)
    assert sum(losses[-10:]) < 0.8 * sum(losses[:10])


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize("link_count", [0, 5])
def test_new_company_is_embedded_near_its_group(get_method, name, link_count):
    method = get_method(name)
    for group in range(3):
        members = TEXT_FEATURES.vectors[group == GROUPS]
        text_vector = normalize_vectors(members.mean(0))
        vector = embed_new_company(
            name, method.get_state(), text_vector, members[:link_count], np.ones(link_count)
        )
        assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-4)
        assert (GROUPS[np.argsort(-method.embeddings @ vector)[:10]] == group).mean() >= 0.9


@pytest.mark.parametrize("name", ENCODERS)
def test_isolated_company_has_the_same_embedding_whether_new_or_stored(fit_baseline, name):
    relations = DATASET.relations.filter(pl.col("source") != "c00000", pl.col("target") != "c00000")
    method = fit_baseline(name, Dataset.from_tables(DATASET.companies, relations), steps=2)
    vector = embed_new_company(
        name, method.get_state(), TEXT_FEATURES.vectors[0], np.zeros((0, 32)), np.zeros(0)
    )
    assert vector == pytest.approx(method.embeddings[0], abs=1e-4)


def test_egraphmae_uses_edge_weights_and_graphmae_does_not(get_method):
    def measure_weight_effect(name):
        state, vectors = get_method(name).get_state(), TEXT_FEATURES.vectors
        uniform, skewed = (
            embed_new_company(name, state, vectors[0], vectors[1:3], np.array(weights))
            for weights in ([1, 1], [1, 9])
        )
        return np.abs(uniform - skewed).max()

    assert measure_weight_effect("graphmae") == 0
    assert measure_weight_effect("egraphmae") > 1e-3


def test_unknown_method_error_lists_the_valid_names():
    with pytest.raises(InvalidInputError, match="Choose from embedding, tfidf"):
        fit_method("node2vec", DATASET, TEXT_FEATURES)


def test_registry_names_every_network():
    assert tuple(NETWORKS) == NETWORK_NAMES


def test_importing_the_package_does_not_import_torch():
    code = "import sys, peerscope_model.baselines; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
