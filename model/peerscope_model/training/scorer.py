"""Fits the scorer's two heads on training examples, starting from the prior weights.

The competition head ranks held-out peers above the negatives. The similarity head learns from the same
examples but must not learn popularity, although popular companies are linked more often. It therefore ranks
with an auxiliary popularity network that is discarded afterwards, and must also separate peers from equally
popular random negatives.
"""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from peerscope_model.progress import ProgressCallback
from peerscope_model.ranking.scorer import PRIOR_POPULARITY_WEIGHTS, PRIOR_SIMILARITY_WEIGHTS, ScorerHead
from peerscope_model.ranking.signals import SIGNAL_NAMES, SignalFamily, get_signal_family
from peerscope_model.training.examples import (
    HARD_NEGATIVE_COUNT,
    HARD_NEGATIVES,
    POSITIVES,
    RANDOM_NEGATIVES,
    TrainingExamples,
)

HIDDEN_WIDTH = 32
BATCH_SIZE = 32
MIN_STEPS = 80
EPOCHS = 16
VALIDATION_COUNT = 10
LEARNING_RATE = 8e-3
DROPOUT = 0.15
WEIGHT_DECAY = 0.15
RANDOM_NEGATIVE_LOSS_WEIGHT = 1.5
PAIR_LOSS_WEIGHT = 0.2
STATISTICS_SAMPLE_SIZE = 500


def build_prior_weights(signal_names: Sequence[str], *tables: Mapping[str, float]) -> np.ndarray:
    """Return each signal's weight, summed over `tables`. A signal that is in no table has weight 0."""
    if unknown := sorted({*table for table in tables} - set(SIGNAL_NAMES)):
        raise ValueError(f"The prior has weights for unknown signals: {unknown}.")
    return np.array([sum(table.get(name, 0.0) for table in tables) for name in signal_names])


class HeadNetwork(nn.Module):
    """A linear term and a two-layer MLP over the standardized signals in `signal_mask`."""

    def __init__(
        self, prior_weights: np.ndarray, signal_mask: np.ndarray, scale: Tensor, hidden_width: int
    ) -> None:
        super().__init__()
        self.prior_weights = torch.tensor(prior_weights * signal_mask, dtype=torch.float32)
        # A signal that is constant in the training data cannot be learned, so it keeps its prior weight.
        self.trainable_mask, self.scale = torch.tensor(signal_mask) & (scale > 0), scale
        self.linear_offsets = nn.Parameter(torch.zeros(len(prior_weights)))
        self.first = nn.Linear(len(prior_weights), hidden_width)
        self.second = nn.Linear(hidden_width, hidden_width // 2)
        self.output_weights = nn.Parameter(torch.zeros(hidden_width // 2))

    def forward(self, x: Tensor) -> Tensor:
        hidden = functional.linear(x, self.first.weight * self.trainable_mask, self.first.bias).relu_()
        if self.training:  # One mask per example, or the noise would exceed the differences between columns.
            hidden = hidden * functional.dropout(torch.ones_like(hidden[:, :1]), DROPOUT)
        linear = torch.where(self.trainable_mask, self.prior_weights / self.scale + self.linear_offsets, 0)
        return x @ linear + self.second(hidden).relu_() @ self.output_weights

    @torch.no_grad()
    def export_head(self, mean: Tensor) -> ScorerHead:
        """Fold the standardization into the weights. Calibration restores the constant term that is lost."""
        scale = self.scale * self.trainable_mask
        first_weights = self.first.weight * scale
        tensors = (
            self.prior_weights + self.linear_offsets * scale,
            first_weights,
            self.first.bias - first_weights @ mean,
            self.second.weight,
            self.second.bias,
            self.output_weights,
        )
        identity_calibration = np.array([1.0, 0.0])
        return ScorerHead(*[*(tensor.double().numpy() for tensor in tensors), identity_calibration])


@dataclass(frozen=True)
class ExampleBatch:
    """Some rows of `TrainingExamples` as tensors, with the losses of logits [examples, columns] on them."""

    signals: Tensor
    valid_mask: Tensor
    retrieved_mask: Tensor
    sampling_rates: Tensor

    @classmethod
    def from_examples(cls, examples: TrainingExamples, rows: np.ndarray) -> Self:
        arrays = (examples.signals, examples.valid_mask, examples.retrieved_mask, examples.sampling_rates)
        signals, *rest = (torch.from_numpy(array[rows]) for array in arrays)
        return cls(signals.float(), *rest)

    def average_over_positives(self, losses: Tensor) -> Tensor:
        """Average `losses` so that each example has the same weight, whatever its number of positives."""
        is_positive = self.valid_mask[:, POSITIVES]
        return ((losses * is_positive).sum(1) / is_positive.sum(1)).mean()

    def compute_ranking_loss(self, logits: Tensor) -> Tensor:
        """Return the softmax loss of the retrieved positives. The others would reward dissimilarity."""
        negatives = logits[:, POSITIVES.stop :].masked_fill(~self.valid_mask[:, POSITIVES.stop :], -1e4)
        hard_total = (negatives[:, :HARD_NEGATIVE_COUNT] - self.sampling_rates.log()[:, None]).logsumexp(1)
        negative_total = torch.logaddexp(hard_total, negatives[:, HARD_NEGATIVE_COUNT:].logsumexp(1))
        losses = functional.softplus(negative_total[:, None] - logits[:, POSITIVES])
        # Compress large losses, so that a link between dissimilar companies does not distort the top ranks.
        return self.average_over_positives(8 * torch.log1p(losses / 8) * self.retrieved_mask)

    def compute_pair_loss(self, logits: Tensor) -> Tensor:
        """Return a logistic loss that makes scores comparable across queries, unlike the ranking loss."""
        positive_losses = functional.softplus(-logits[:, POSITIVES]).clamp(max=10) * self.retrieved_mask
        negative_losses = functional.softplus(logits[:, HARD_NEGATIVES]) * self.valid_mask[:, HARD_NEGATIVES]
        total = positive_losses.sum() + (negative_losses.sum(1) / self.sampling_rates).sum()
        return total / self.valid_mask[:, POSITIVES].sum()

    def compute_random_negative_loss(self, logits: Tensor) -> Tensor:
        """Return the logistic loss of the positives against the random negatives."""
        negative_losses = functional.softplus(logits[:, RANDOM_NEGATIVES])[
            self.valid_mask[:, RANDOM_NEGATIVES]
        ]
        positive_loss = self.average_over_positives(functional.softplus(-logits[:, POSITIVES]))
        return positive_loss + 2 * negative_losses.sum() / max(len(negative_losses), 1)


class ScorerNetwork(nn.Module):
    """Both heads and the auxiliary popularity network, with the standardization that they share."""

    def __init__(self, examples: TrainingExamples) -> None:
        super().__init__()
        sample_rows = np.arange(0, len(examples), len(examples) // STATISTICS_SAMPLE_SIZE + 1)
        sample = ExampleBatch.from_examples(examples, sample_rows)
        valid_signals = sample.signals[sample.valid_mask]
        self.mean, std = valid_signals.mean(0), valid_signals.std(0)
        self.scale = (std > 0) / std.clamp(min=0.1)

        names = examples.signal_names
        is_popularity = np.array([get_signal_family(name) is SignalFamily.POPULARITY for name in names])
        similarity_prior = build_prior_weights(names, PRIOR_SIMILARITY_WEIGHTS)
        popularity_prior = build_prior_weights(names, PRIOR_POPULARITY_WEIGHTS)
        self.similarity = HeadNetwork(similarity_prior, ~is_popularity, self.scale, HIDDEN_WIDTH)
        self.popularity = HeadNetwork(popularity_prior, is_popularity, self.scale, HIDDEN_WIDTH // 4)
        self.competition = HeadNetwork(
            similarity_prior + popularity_prior, np.ones_like(is_popularity), self.scale, HIDDEN_WIDTH
        )

        # The logistic losses need intercepts: estimates under the prior, and learned corrections.
        with torch.no_grad():
            x = (sample.signals - self.mean) * self.scale
            positive_logits = self.similarity(x)[:, POSITIVES][sample.valid_mask[:, POSITIVES]]
            self.similarity_offset = positive_logits.quantile(0.1)
            self.competition_offset = self.competition(x)[:, : HARD_NEGATIVES.stop].logsumexp(1).quantile(0.9)
        self.intercepts = nn.Parameter(torch.zeros(2))

    def compute_losses(self, batch: ExampleBatch) -> Tensor:
        """Return the losses of the similarity head and the competition head."""
        x = (batch.signals - self.mean).mul_(self.scale)
        similarity, competition = self.similarity(x), self.competition(x)
        random_negative_loss = batch.compute_random_negative_loss(
            similarity - self.similarity_offset + 10 * self.intercepts[0]
        )
        pair_loss = batch.compute_pair_loss(competition - self.competition_offset + 10 * self.intercepts[1])
        similarity_loss = (
            batch.compute_ranking_loss(similarity + self.popularity(x))
            + RANDOM_NEGATIVE_LOSS_WEIGHT * random_negative_loss
        )
        competition_loss = batch.compute_ranking_loss(competition) + PAIR_LOSS_WEIGHT * pair_loss
        return torch.stack([similarity_loss, competition_loss])


def fit_heads(
    training: TrainingExamples,
    validation: TrainingExamples,
    rng: np.random.Generator,
    progress: ProgressCallback,
) -> tuple[ScorerHead, ScorerHead]:
    """Return the similarity and competition heads with the lowest `validation` loss, possibly the prior."""
    network = ScorerNetwork(training)
    validation_interval = max(MIN_STEPS, EPOCHS * len(training) // BATCH_SIZE) // VALIDATION_COUNT
    step_count = validation_interval * VALIDATION_COUNT
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, LEARNING_RATE, total_steps=step_count, pct_start=0.1
    )
    validation_batch = ExampleBatch.from_examples(validation, np.arange(len(validation)))
    heads = (network.similarity, network.competition)
    best_heads, best_losses = list(heads), [math.inf, math.inf]
    for step in range(step_count + 1):
        if step % validation_interval == 0:
            with torch.no_grad():
                losses = network.eval().compute_losses(validation_batch).tolist()
            for index, (head, loss) in enumerate(zip(heads, losses, strict=True)):
                if loss < best_losses[index]:
                    best_heads[index], best_losses[index] = deepcopy(head), loss
            network.train()
            progress("Training the scorer", step, step_count)
        if step < step_count:
            batch = ExampleBatch.from_examples(training, rng.choice(len(training), BATCH_SIZE))
            optimizer.zero_grad()
            network.compute_losses(batch).sum().backward()
            optimizer.step()
            scheduler.step()
    similarity, competition = (head.export_head(network.mean) for head in best_heads)
    return similarity, competition
