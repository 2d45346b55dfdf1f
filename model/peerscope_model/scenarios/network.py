"""Temporal-causal networks with self-model states, on sparse arrays.

Treur, "On the dynamics and adaptivity of mental processes: Relating adaptive dynamical systems and
self-modeling network models by mathematical analysis" (2021). Each state Y follows its equation 3:

    Y(t + Δt) = Y(t) + η[Y] (c[Y](ω[X1, Y] X1(t), …, ω[Xk, Y] Xk(t)) − Y(t)) Δt

A connection weight ω or a speed factor η may itself be a state, which makes the network adaptive.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Maps the impacts ω X of a group's connections to one value for each of its states.
type CombinationFunction = Callable[[np.ndarray], np.ndarray]


class SelfModel(NamedTuple):
    """A network characteristic whose values are those of the states `indexes`."""

    indexes: np.ndarray


type Characteristic = float | np.ndarray | SelfModel


@dataclass(frozen=True)
class StateGroup:
    """Consecutive states with one combination function. The fields are the paper's role matrices."""

    states: slice
    # Each connection's source state: [inputs, states], or flat with the offsets bound to `combine`.
    sources: np.ndarray
    combine: CombinationFunction
    weights: Characteristic | None = None  # ω, shaped like `sources`. None means 1.
    speeds: Characteristic = 1.0  # η


@dataclass(frozen=True)
class Network:
    """A state that is in no group is an input, which only the caller changes."""

    groups: Sequence[StateGroup]

    def advance_states(self, values: np.ndarray, time_step: float = 1.0) -> None:
        """Apply the difference equation once, in place. Every state reads the values from before the step."""
        derivatives = [_compute_derivative(group, values) for group in self.groups]
        for group, derivative in zip(self.groups, derivatives, strict=True):
            values[group.states] += derivative * time_step

    def is_stationary(self, values: np.ndarray, tolerance: float) -> bool:
        """Return whether every state has a speed factor of 0 or equals its aggregated impact."""
        return all(np.all(np.abs(_compute_derivative(group, values)) <= tolerance) for group in self.groups)


def compute_impacts(group: StateGroup, values: np.ndarray) -> np.ndarray:
    impacts = values.take(group.sources)
    return impacts if group.weights is None else impacts * _get_values(group.weights, values)


def _compute_derivative(group: StateGroup, values: np.ndarray) -> np.ndarray:
    aggregated = group.combine(compute_impacts(group, values))
    return _get_values(group.speeds, values) * (aggregated - values[group.states])


def _get_values(characteristic: Characteristic, values: np.ndarray) -> float | np.ndarray:
    return values.take(characteristic.indexes) if isinstance(characteristic, SelfModel) else characteristic
