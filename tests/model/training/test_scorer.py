import numpy as np
import pytest
import torch

from peerscope_model.progress import ignore_progress
from peerscope_model.ranking.scorer import PRIOR_POPULARITY_WEIGHTS, PRIOR_SIMILARITY_WEIGHTS
from peerscope_model.ranking.signals import SIGNAL_NAMES, SignalFamily, get_signal_family
from peerscope_model.training.examples import COLUMN_COUNT, POSITIVE_COUNT, POSITIVES, TrainingExamples
from peerscope_model.training.scorer import build_prior_weights, fit_heads


def test_prior_weight_for_unknown_signal_is_rejected():
    with pytest.raises(ValueError, match="no such signal"):
        build_prior_weights(
            SIGNAL_NAMES, PRIOR_SIMILARITY_WEIGHTS, PRIOR_POPULARITY_WEIGHTS, {"no such signal": 1.0}
        )


def test_only_the_competition_head_depends_on_popularity_signals():
    torch.manual_seed(0)
    rng, example_count = np.random.default_rng(0), 16
    is_popularity = np.array([get_signal_family(name) is SignalFamily.POPULARITY for name in SIGNAL_NAMES])
    signals = rng.random((example_count, COLUMN_COUNT, len(SIGNAL_NAMES))).astype(np.float16)
    signals[:, POSITIVES] += is_popularity  # Only popularity identifies the positives.
    examples = TrainingExamples(
        signal_names=list(SIGNAL_NAMES),
        signals=signals,
        valid_mask=np.ones((example_count, COLUMN_COUNT), dtype=bool),
        retrieved_mask=np.ones((example_count, POSITIVE_COUNT), dtype=bool),
        sampling_rates=np.ones(example_count, dtype=np.float32),
    )
    similarity, competition = fit_heads(examples, examples, rng, ignore_progress)
    obscure = signals[0, POSITIVE_COUNT:].T
    popular = obscure + is_popularity[:, None]
    assert (similarity.compute_logits(popular) == similarity.compute_logits(obscure)).all()
    assert (competition.compute_logits(popular) > competition.compute_logits(obscure)).all()
