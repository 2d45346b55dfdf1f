"""Maps a pair's signals to a calibrated score, without torch. Also holds the weights used before training."""

import json
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import safetensors.numpy
from numpy import float32
from scipy.special import expit

from peerscope_model.errors import BadSnapshotError
from peerscope_model.numeric.jit import compile_kernel, compile_subroutine, freeze_array
from peerscope_model.ranking.signals import SIGNAL_NAMES
from peerscope_model.retrieval.features import CANDIDATE_SIGNALS
from peerscope_model.snapshot import REBUILD_REMEDY, Snapshot, SnapshotWriter

HeadName = Literal["similarity", "competition"]
HEAD_NAMES: tuple[HeadName, HeadName] = ("similarity", "competition")
TILE_SIZE = 64
MAX_PRIOR_POPULARITY = 3.0

# The prior is the scorer for a dataset with too few links to train on, which is how most start. It was fitted
# with no competitor link in the graph, to find the competitors of startups in CrunchBase (June 2013, CC-BY)
# and the peers of US-listed companies, with and without their attributes. The weights of the walk signals
# were fitted with the links restored. Training on a dataset's own links starts from the linear weights.
PRIOR_SIMILARITY_WEIGHTS = {
    "text business cosine": 4.95,
    "topics cosine": 1.1,
    "terms cosine": 6.65,
    "graph cosine": 3.17,
    "expansion common neighbors": 0.43,
    "expansion density of candidate": -9.1,
    "groups parties": 0.38,
    "attributes different sector": -0.21,
    "attributes voted sector": 0.1,
    "attributes related sector": 0.21,
    "attributes voted industry": 0.23,
    "attributes rare industry": 0.21,
    "attributes related industry": 1.29,
    "attributes rare country": 0.11,
    "attributes gap margin": -0.42,
    "attributes gap productivity": -0.38,
    "attributes gap turnover": -0.47,
    "walk three steps": 0.9,
    "walk peers among neighbors": 0.4,
    "graph peer centroid cosine": 2.4,
    # Chosen, not fitted: about what terms and topics add to a pair in one language.
    "text cosine across languages": 4.0,
}
# Added for `/competitors`: of two equally similar companies, an analyst names the more popular, and the one
# of similar size.
PRIOR_POPULARITY_WEIGHTS = {
    "popularity mentions": 0.23,
    "popularity has founded": 0.38,
    "popularity employees": 0.14,
    "popularity funding": 0.19,
    "popularity revenue": 0.32,
    "popularity shared revenue": 0.52,
    "popularity people": 0.16,
    "popularity investors": 0.12,
    "popularity parties": 0.23,
    "popularity non-peer edges": 0.42,
    "terms length of candidate": 0.83,
    "attributes candidate older": 0.25,
    "attributes gap revenue": -0.8,
    "attributes voted country": 0.47,
    "attributes rare country": 0.11,
    "walk from neighbors_with_peers": 1.0,
}
# The residual network of the prior's competition head. Its metadata lists its input signals.
PRIOR_NETWORK_PATH = Path(__file__).with_name("prior_network.safetensors")
# Each head's (slope, intercept) on the CrunchBase data. A dataset's intercept is searched for near this one.
PRIOR_SIMILARITY_CALIBRATION = (0.9, -4.7)
PRIOR_COMPETITION_CALIBRATION = (0.72, -9.2)


def compute_prior_popularity(static_features: np.ndarray) -> np.ndarray:
    """Return each company's prior log odds of being named as a competitor, relative to the mean."""
    weights = np.array([PRIOR_POPULARITY_WEIGHTS.get(name, 0) for name in CANDIDATE_SIGNALS], np.float32)
    logits = static_features[:, : len(weights)] @ weights
    return (logits - logits.mean()).clip(-MAX_PRIOR_POPULARITY, MAX_PRIOR_POPULARITY)


@dataclass(frozen=True)
class ScorerHead:
    """A linear model plus a residual network with two hidden layers. Its output is in log odds."""

    linear_weights: np.ndarray  # [signals]
    first_weights: np.ndarray  # [first hidden, signals]
    first_bias: np.ndarray
    second_weights: np.ndarray  # [second hidden, first hidden]
    second_bias: np.ndarray
    output_weights: np.ndarray  # [second hidden]
    calibration: np.ndarray  # slope, intercept

    @classmethod
    def from_linear_weights(cls, linear_weights: np.ndarray) -> Self:
        """Return an uncalibrated head with no network."""
        return cls(
            linear_weights,
            first_weights=np.zeros((0, len(linear_weights))),
            first_bias=np.zeros(0),
            second_weights=np.zeros((0, 0)),
            second_bias=np.zeros(0),
            output_weights=np.zeros(0),
            calibration=np.array([1.0, 0.0]),
        )

    def with_prior_network(self, gain: float) -> Self:
        """Return this head with the pretrained network, whose output is scaled by `gain`."""
        with safetensors.safe_open(PRIOR_NETWORK_PATH, "numpy") as file:
            names = json.loads(file.metadata()["signal_names"])
        arrays = safetensors.numpy.load_file(PRIOR_NETWORK_PATH)
        first_weights = np.zeros((len(arrays["first_bias"]), len(SIGNAL_NAMES)))
        first_weights[:, list(map(SIGNAL_NAMES.index, names))] = arrays["first_weights"]
        return replace(
            self,
            **arrays | {"first_weights": first_weights, "output_weights": gain * arrays["output_weights"]},
        )

    @cached_property
    def _kernel_parameters(self) -> tuple[np.ndarray, ...]:
        """The indexes of the signals in use, then the weights, zero-padded to multiples of 4."""
        used_signals = np.flatnonzero((self.linear_weights != 0) | self.first_weights.any(axis=0))
        parameters = (
            self.linear_weights[used_signals],
            self.first_weights[:, used_signals],
            self.first_bias,
            self.second_weights,
            self.second_bias,
            self.output_weights,
        )
        padded = (np.pad(array, [(0, -size % 4) for size in array.shape]) for array in parameters)
        return used_signals, *(freeze_array(array, np.float32) for array in padded)

    def compute_logits(self, signals: np.ndarray) -> np.ndarray:
        """Return the uncalibrated log odds for [signals, pairs]."""
        return _compute_logits(np.ascontiguousarray(signals, np.float32), *self._kernel_parameters)

    def compute_scores(self, signals: np.ndarray) -> np.ndarray:
        """Return the calibrated probabilities for [signals, pairs]."""
        slope, intercept = self.calibration
        return expit(slope * self.compute_logits(signals) + intercept).astype(np.float32)


@dataclass(frozen=True)
class Scorer:
    """One head for `/similar` and one for `/competitors`."""

    similarity: ScorerHead
    competition: ScorerHead
    is_learned: bool  # True if trained on the dataset's links, False for the prior

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        document = snapshot.read_document("scorer")
        if tuple(document["signal_names"]) != SIGNAL_NAMES:
            message = f"Snapshot {snapshot.id} was trained on different signals than this version computes."
            raise BadSnapshotError(message, remedy=REBUILD_REMEDY)
        similarity, competition = (
            ScorerHead(**safetensors.numpy.load_file(snapshot.get_path(f"{head_name}.safetensors")))
            for head_name in HEAD_NAMES
        )
        return cls(similarity, competition, document["is_learned"])

    def save_to_snapshot(self, writer: SnapshotWriter) -> None:
        writer.write_document("scorer", {"signal_names": SIGNAL_NAMES, "is_learned": self.is_learned})
        for head_name in HEAD_NAMES:
            head = self.get_head(head_name)
            arrays = {
                field.name: np.ascontiguousarray(getattr(head, field.name), np.float64)
                for field in fields(head)
            }
            writer.get_path(f"{head_name}.safetensors").write_bytes(safetensors.numpy.save(arrays))

    def get_head(self, head_name: HeadName) -> ScorerHead:
        return self.similarity if head_name == "similarity" else self.competition

    def compute_scores(self, signals: np.ndarray, head_name: HeadName) -> np.ndarray:
        return self.get_head(head_name).compute_scores(signals)


@compile_kernel
def _compute_logits(
    signals: np.ndarray,
    used_signals: np.ndarray,
    linear_weights: np.ndarray,
    first_weights: np.ndarray,
    first_bias: np.ndarray,
    second_weights: np.ndarray,
    second_bias: np.ndarray,
    output_weights: np.ndarray,
) -> np.ndarray:
    """Run a head on whole tiles, without BLAS, so that rounding doesn't depend on a pair's batch index."""
    pair_count = signals.shape[1]
    padded_count = -(-pair_count // TILE_SIZE) * TILE_SIZE
    inputs, logits = np.zeros((len(linear_weights), padded_count), float32), np.zeros(padded_count)
    first_hidden = np.zeros((len(first_weights), padded_count), float32)
    second_hidden = np.zeros((len(second_weights), padded_count), float32)
    for k in range(len(used_signals)):
        source, destination = signals[used_signals[k]], inputs[k]
        for i in range(pair_count):
            destination[i] = source[i]
    _apply_relu_layer(first_weights, first_bias, inputs, first_hidden)
    _apply_relu_layer(second_weights, second_bias, first_hidden, second_hidden)
    for weights, activations in ((linear_weights, inputs), (output_weights, second_hidden)):
        for k in range(len(weights)):
            weight = np.float64(weights[k])
            for i in range(padded_count):
                logits[i] += weight * activations[k, i]
    return logits[:pair_count]


@compile_subroutine
def _apply_relu_layer(weights: np.ndarray, bias: np.ndarray, inputs: np.ndarray, out: np.ndarray) -> None:
    """Write `relu(weights @ inputs + bias)` to `out`.

    Unrolled to four inputs and two outputs per step, which keeps the CPU's multiply-add units busy.
    """
    for j in range(0, len(weights), 2):
        out_0, out_1 = out[j], out[j + 1]
        for i in range(len(out_0)):
            out_0[i], out_1[i] = bias[j], bias[j + 1]
        for k in range(0, len(inputs), 4):
            w00, w01, w02, w03 = weights[j, k], weights[j, k + 1], weights[j, k + 2], weights[j, k + 3]
            w10, w11 = weights[j + 1, k], weights[j + 1, k + 1]
            w12, w13 = weights[j + 1, k + 2], weights[j + 1, k + 3]
            for i in range(len(out_0)):
                x0, x1, x2, x3 = inputs[k, i], inputs[k + 1, i], inputs[k + 2, i], inputs[k + 3, i]
                out_0[i] = out_0[i] + w00 * x0 + w01 * x1 + w02 * x2 + w03 * x3
                out_1[i] = out_1[i] + w10 * x0 + w11 * x1 + w12 * x2 + w13 * x3
        for i in range(len(out_0)):
            out_0[i], out_1[i] = max(out_0[i], float32(0)), max(out_1[i], float32(0))
