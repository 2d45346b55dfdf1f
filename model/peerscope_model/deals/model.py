"""The scoring functions of deals, and what a snapshot stores for them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from peerscope_model.deals.features import EXCESS_SIZE, SHARED_PERSON, Features, stack_features
from peerscope_model.deals.history import Deals
from peerscope_model.snapshot import Snapshot, SnapshotWriter, load_dataclass, save_dataclass

# The log odds that a buyer acquires a target, where there are too few deals to learn from.
PRIOR_BIAS = -5.0
PRIOR_WEIGHTS = frozendict(
    {
        "text": 2.5,
        "topic": 2.0,
        "terms": 4.0,
        "same industry": 1.0,
        "same sector": 0.6,
        "same country": 0.3,
        "competitor": 0.7,
        "stake": 2.0,
        "deals in three years": 0.8,
        "deal similarity": 0.6,
        "closest deal": 2.0,
        "buyer size": 0.2,
        "buyer acquired": -2.0,
        "size strain": -1.5,
        "size shortfall": -2.0,
        EXCESS_SIZE: -5.0,
    }
)
# A network never extrapolates beyond this many standard deviations. The prior alone does.
MAX_STANDARD_SCORE = 5.0
PRIOR_SHARE = 0.5  # The weight of the prior in a learned model, whose network fits the remainder.
SHARED_PERSON_WEIGHT = 1.5  # In a learned model.

_SNAPSHOT_KEY = "deals"


def compute_prior_logits(features: Features) -> np.ndarray:
    """Return the prior's log odds for each pair, flattened."""
    weights = np.fromiter(PRIOR_WEIGHTS.values(), np.float32)
    return PRIOR_BIAS + weights @ stack_features(features, list(PRIOR_WEIGHTS))


def add_squares(features: Features) -> Features:
    """Let a linear function peak: the smallest and the largest companies are both sold less often."""
    return features | {
        f"{name} squared": values * values for name, values in features.items() if values.dtype != bool
    }


@dataclass(frozen=True)
class Network:
    """A linear function of standardized features, plus one hidden layer."""

    feature_names: list[str]
    means: np.ndarray
    scales: np.ndarray
    input_weights: np.ndarray  # [1 + hidden units, features]; the first row is the linear function
    input_biases: np.ndarray
    output_weights: np.ndarray  # [hidden units]

    def compute_outputs(self, features: Features) -> np.ndarray:
        inputs = (stack_features(features, self.feature_names) - self.means[:, None]) / self.scales[:, None]
        units = self.input_weights @ inputs.clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
        units += self.input_biases[:, None]
        return units[0] + self.output_weights @ units[1:].clip(0)


@dataclass(frozen=True)
class DealModel:
    """Both networks are None unless they ranked later deals better than the prior did."""

    pair_network: Network | None  # Which company buys a target, given that the target is sold.
    sale_network: Network | None  # Whether a company is sold at all.
    training_deal_count: int = 0

    def compute_pair_logits(self, features: Features) -> np.ndarray:
        logits = compute_prior_logits(features)
        if self.pair_network is None:
            return logits
        fixed_logits = PRIOR_SHARE * logits + SHARED_PERSON_WEIGHT * features[SHARED_PERSON].ravel()
        return fixed_logits + self.pair_network.compute_outputs(features)

    def compute_sale_logits(self, company_features: Features) -> np.ndarray:
        """Without a network, a larger company counts as the more significant target."""
        if self.sale_network:
            return self.sale_network.compute_outputs(add_squares(company_features))
        return 0.3 * company_features["size"].clip(max=1)


@dataclass(frozen=True)
class DealEntries:
    """The snapshot's part of deal ranking. Arrays of companies are by base row."""

    model: DealModel
    acquisitions: Deals
    investments: Deals
    profiles: np.ndarray
    buyer_priors: np.ndarray
    party_weights: np.ndarray
    typical_size: float
    large_deal_size: float

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        return load_dataclass(snapshot, _SNAPSHOT_KEY, cls)

    def save_to_snapshot(self, writer: SnapshotWriter) -> None:
        save_dataclass(writer, _SNAPSHOT_KEY, self)
