"""The network engine against the equations of Treur (2021), and the adaptation of weights."""

from functools import partial

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from peerscope_model.scenarios.adaptation import PLASTICITY, adapt_weights
from peerscope_model.scenarios.combination import (
    compute_scaled_sum,
    compute_weighted_average,
    select_strongest,
)
from peerscope_model.scenarios.network import Network, SelfModel, StateGroup


def build_state(index, sources, function, **characteristics):
    return StateGroup(
        slice(index, index + 1), np.array(sources)[:, None], lambda v: function(*v), **characteristics
    )


def test_one_step_follows_the_difference_equation():
    sources, weights, speeds = np.array([0, 1, 0, 2]), np.array([0.5, -1, 0.2, 0.4]), np.array([0.3, 2])
    combine = partial(compute_scaled_sum, starts=np.array([0, 2]), scale=2)
    values = np.array([1.0, 2, 3, 4])
    Network([StateGroup(slice(2, 4), sources, combine, weights, speeds)]).advance_states(values, 0.1)
    third = 3 + 0.3 * ((0.5 * 1 - 1 * 2) / 2 - 3) * 0.1
    fourth = 4 + 2 * ((0.2 * 1 + 0.4 * 3) / 2 - 4) * 0.1
    assert values == pytest.approx([1, 2, third, fourth])


def test_basic_functions_combine_as_a_weighted_average():
    functions = [
        partial(function, starts=np.array([0, 2])) for function in (compute_scaled_sum, select_strongest)
    ]
    result = compute_weighted_average(np.array([1.0, -3, 2, 1]), functions, weights=[1, 3])
    assert result == pytest.approx([(-2 + 3 * -3) / 4, (3 + 3 * 2) / 4])


@pytest.mark.parametrize("adaptation_speed", [0, 1])
def test_the_papers_example_network_solves_its_differential_equations(adaptation_speed):
    """Sections 5.2 and 6.2: equations 8, whose four parameters are constant or follow equations 20."""

    def compute_derivatives(time, values):
        x1, x2, x3, x4, x5, alpha, beta, gamma, delta = values
        base = [x1 * (x5 - alpha), x1 - x2 + x3, x2 * (beta - x3), x3 - x4 * (gamma - x5), x5 * (delta - x4)]
        return [*base, *(adaptation_speed * np.array([x1 + x5, x2 + x3, x3 + x4, x4 + x5]))]

    network = Network(
        [
            build_state(0, [0, 4, 5], lambda v1, v5, alpha: (1 - alpha) * v1 + v1 * v5),
            build_state(1, [0, 2], lambda v1, v3: v1 + v3),
            build_state(2, [1, 2, 6], lambda v2, v3, beta: beta * v2 + v3 - v2 * v3),
            build_state(3, [2, 3, 4, 7], lambda v3, v4, v5, gamma: v3 + (1 - gamma) * v4 + v4 * v5),
            build_state(4, [3, 4, 8], lambda v4, v5, delta: (1 + delta) * v5 - v4 * v5),
            StateGroup(
                slice(5, 9),
                np.array([[0, 1, 2, 3], [4, 2, 3, 4], [5, 6, 7, 8]]),
                partial(np.sum, axis=0),
                speeds=adaptation_speed,
            ),
        ]
    )
    values = np.array([0.5, 0.2, 0.1, 0.3, 0.4, 1, 1, 1, 1])
    expected = solve_ivp(compute_derivatives, (0, 1), values, rtol=1e-9).y[:, -1]
    for _ in range(1000):
        network.advance_states(values, 1e-3)
    assert values == pytest.approx(expected, abs=3e-3)


def test_a_state_is_stationary_if_its_speed_is_zero_or_it_equals_its_aggregated_impact():
    # State 1 follows state 0, with state 2 as its weight and state 3 as its speed factor.
    weights, speeds = SelfModel(np.array([[2]])), SelfModel(np.array([3]))
    network = Network([build_state(1, [0], lambda impact: impact, weights=weights, speeds=speeds)])
    assert network.is_stationary(np.array([2, 9, 0.25, 0]), 0)
    assert network.is_stationary(np.array([2, 0.5, 0.25, 0.7]), 0)
    values = np.array([2, 9, 0.25, 0.7])
    assert not network.is_stationary(values, 1)
    while not network.is_stationary(values, 1e-9):
        network.advance_states(values)
    assert values[1] == pytest.approx(0.5)


def generate_scores(period_count, correlation=0.8):
    """Columns 0 and 1 are correlated, column 2 is independent, and column 3 has no prices."""
    covariance = np.eye(4)
    covariance[0, 1] = covariance[1, 0] = correlation
    scores = np.random.default_rng(0).multivariate_normal(np.zeros(4), covariance, period_count)
    scores[:, 3] = np.nan
    return scores.astype(np.float32)


def adapt_first_column(scores, order):
    return adapt_weights(scores, np.zeros(3, int), np.array([1, 2, 3]), np.full(3, 0.2, np.float32), order)


@pytest.mark.parametrize("order", [1, 2])
def test_hebbian_weights_approach_their_stationary_points(order):
    retained = (1 - PLASTICITY) * 0.2
    expected = [PLASTICITY * 0.8 + retained, retained, 0.2]
    assert adapt_first_column(generate_scores(2000), order) == pytest.approx(expected, abs=0.07)


def test_an_adaptive_learning_rate_learns_sooner():
    none, first, second = (adapt_first_column(generate_scores(60), order)[0] for order in range(3))
    assert none == pytest.approx(0.2)
    assert none < first < second
