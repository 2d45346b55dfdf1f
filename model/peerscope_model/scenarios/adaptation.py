"""Learning the connection weights from co-movement, by simulating the network's self-model over the history.

| States | Level | Role |
| X | base | A company's standardized return. It is the input |
| W | first order | A connection's weight, which follows the Hebbian rule |
| H | second order | The speed factor of the W states of one source: their learning rate |
"""

from functools import partial

import numpy as np

from peerscope_model.scenarios.combination import adapt_learning_rate, apply_hebbian_rule
from peerscope_model.scenarios.network import Network, SelfModel, StateGroup
from peerscope_model.scenarios.returns import estimate_volatility

ADAPTATION_ORDERS = (0, 1, 2)
PLASTICITY = 0.6
CONSTANT_LEARNING_RATE = 1 / 200
INITIAL_LEARNING_RATE = 1 / 30
LEARNING_RATE_DRIFT = 1e-5
MAX_STANDARD_SCORE = 3.0


def standardize_returns(returns: np.ndarray) -> np.ndarray:
    """Return `returns` with outliers clipped and unit variance, so that a mean product is a correlation."""
    scores = (returns / estimate_volatility(returns, np.inf)).clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
    variances = np.nansum(scores**2, axis=0) / np.maximum(np.isfinite(scores).sum(axis=0), 1)
    return (scores / np.sqrt(np.maximum(variances, 0.01))).astype(np.float32)


def adapt_weights(
    scores: np.ndarray, sources: np.ndarray, targets: np.ndarray, initial_weights: np.ndarray, order: int
) -> np.ndarray:
    """Return the connections' weights after the periods of `scores`, with adaptation up to `order`."""
    if order == 0:
        return initial_weights
    company_count = scores.shape[1]
    companies = np.arange(company_count)
    rate_states = slice(company_count, 2 * company_count)
    weight_states = slice(rate_states.stop, rate_states.stop + len(sources))
    groups = [
        StateGroup(
            weight_states,
            np.stack([sources, targets, np.arange(weight_states.start, weight_states.stop)]),
            partial(apply_hebbian_rule, initial_weights=initial_weights, plasticity=PLASTICITY),
            speeds=CONSTANT_LEARNING_RATE if order == 1 else SelfModel(rate_states.start + sources),
        )
    ]
    if order == 2:
        adapt_rate = partial(adapt_learning_rate, drift=LEARNING_RATE_DRIFT)
        groups.append(
            StateGroup(rate_states, np.stack([companies, rate_states.start + companies]), adapt_rate)
        )
    network, values = Network(groups), np.full(weight_states.stop, INITIAL_LEARNING_RATE, np.float32)
    values[weight_states] = initial_weights
    for period_scores in scores:
        values[:company_count] = period_scores
        network.advance_states(values)
    return values[weight_states]
