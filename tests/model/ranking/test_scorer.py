import numpy as np
import pytest

from peerscope_model.ranking.scorer import PRIOR_POPULARITY_WEIGHTS, PRIOR_SIMILARITY_WEIGHTS, ScorerHead
from peerscope_model.ranking.signals import SIGNAL_NAMES, SignalFamily, compute_signals, get_signal_family
from peerscope_model.retrieval.query import Query
from peerscope_model.training import calibration
from peerscope_model.training.calibration import build_prior_scorer


def test_signal_names_are_unique_and_cover_every_family():
    assert len(set(SIGNAL_NAMES)) == len(SIGNAL_NAMES) == 88
    assert set(map(get_signal_family, SIGNAL_NAMES)) == set(SignalFamily)


def test_prior_weights_name_existing_signals():
    assert {*PRIOR_SIMILARITY_WEIGHTS, *PRIOR_POPULARITY_WEIGHTS} <= set(SIGNAL_NAMES)


def test_popularity_family_has_every_popularity_signal():
    """`/similar` excludes popularity signals by family, so one outside the family would leak into it."""
    family = {name for name in SIGNAL_NAMES if get_signal_family(name) is SignalFamily.POPULARITY}
    pair_signals = {
        "attributes candidate older",
        "attributes gap revenue",
        "attributes rare country",
        "attributes voted country",
        "terms length of candidate",
        "walk from neighbors_with_peers",
    }
    assert len(family) == 28
    assert set(PRIOR_POPULARITY_WEIGHTS) - family == pair_signals
    assert not family & set(PRIOR_SIMILARITY_WEIGHTS)


@pytest.mark.parametrize(
    "signal_name", ["text business cosine", "terms cosine", "attributes related industry"]
)
def test_prior_competition_head_increases_with_similarity(engine, signal_name):
    index = engine.ranker.search_index
    head = build_prior_scorer(index, np.random.default_rng(0)).competition
    signals = compute_signals(Query(index, index.features, 0, 0), index.arrays, np.arange(1, 300))
    logits = head.compute_logits(signals)
    signals[SIGNAL_NAMES.index(signal_name)] += 0.1
    assert head.first_weights.any() and (head.compute_logits(signals) > logits).all()


def test_prior_ignores_topics_and_neighbors_of_a_small_dataset(engine, monkeypatch):
    monkeypatch.setattr(calibration, "RELIABLE_CORPUS_SIZES", (1000, 2000))
    scorer = build_prior_scorer(engine.ranker.search_index, np.random.default_rng(0))
    weights = dict(zip(SIGNAL_NAMES, scorer.similarity.linear_weights, strict=True))
    assert (
        not any(map(weights.get, calibration.CORPUS_SIGNALS)) and not scorer.competition.output_weights.any()
    )
    assert weights["text business cosine"] > PRIOR_SIMILARITY_WEIGHTS["text business cosine"]


def test_head_matches_formula_and_is_independent_of_batch():
    rng = np.random.default_rng(0)
    head = ScorerHead(*(rng.normal(size=shape) for shape in (30, (7, 30), 7, (5, 7), 5, 5, 2)))
    signals = rng.normal(size=(30, 200))
    first_hidden = (signals.T @ head.first_weights.T + head.first_bias).clip(0)
    second_hidden = (first_hidden @ head.second_weights.T + head.second_bias).clip(0)
    expected = head.linear_weights @ signals + second_hidden @ head.output_weights
    logits = head.compute_logits(signals)
    assert logits == pytest.approx(expected, abs=1e-3)
    assert [head.compute_logits(signals[:, [index]])[0] for index in range(200)] == logits.tolist()
