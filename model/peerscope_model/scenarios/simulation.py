"""Simulates a scenario on the part of the network that its shocks reach.

| States | Value, in the company's own standard deviations | Combination function |
| shock | The input | |
| direct | The move that the shocked companies cause themselves | scaled sum |
| total | That, or a stronger move passed on by another company | strongest |

The weights are correlations, which already include shared causes. A sum over paths would count those again.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from peerscope_model.numeric.arrays import find_run_starts
from peerscope_model.scenarios.combination import compute_scaled_sum, select_strongest
from peerscope_model.scenarios.graph import Edges, ScenarioGraph
from peerscope_model.scenarios.model import (
    UNCALIBRATED_WIDENING,
    compute_response,
    scale_errors,
)
from peerscope_model.scenarios.network import Network, StateGroup, compute_impacts

# The most affected companies pass a shock on, for this many links beyond the first.
RELAY_COUNT = 100
RELAY_DEPTH = 2
STEPS_PER_DAY = 2
MIN_CHANGE = -0.99  # A total loss has no logarithm.
STATIONARY_TOLERANCE = 1e-6


@dataclass(frozen=True)
class ScenarioResult:
    graph: ScenarioGraph
    days: int
    nodes: np.ndarray  # The nodes reached, sorted. It excludes the shocked ones.
    scores: np.ndarray  # Their moves, in standard deviations.
    parents: np.ndarray  # The node before each one on its path.
    parent_weights: np.ndarray
    max_move: float  # The largest shock, as a log return.

    def estimate_changes(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return [nodes, (estimate, low, high)], and whether each interval is calibrated."""
        model, indexes = self.graph.model, self._find_indexes(nodes)
        scores = np.append(self.scores, 0)[indexes]
        calibrated_mask = np.isfinite(self.graph.get_volatility(nodes)) & model.is_calibrated
        volatility = get_horizon_volatility(self.graph, nodes, self.days)
        moves = (scores * volatility).clip(-self.max_move, self.max_move)
        widths = model.interval_width * scale_errors(moves / volatility) * volatility
        widths *= np.where(calibrated_mask, 1, UNCALIBRATED_WIDENING)
        return np.expm1(np.stack([moves, moves - widths, moves + widths], axis=1)), calibrated_mask

    def trace_path(self, node: int) -> tuple[list[int], list[float]]:
        """Return the nodes from a shocked one to `node`, and the weights between them. Both may be empty."""
        nodes, weights = [node], list[float]()
        while (index := self._find_indexes(np.array(nodes[:1])).item()) >= 0:
            nodes.insert(0, self.parents.item(index))
            weights.insert(0, self.parent_weights.item(index))
        return (nodes if weights else []), weights

    def _find_indexes(self, nodes: np.ndarray) -> np.ndarray:
        indexes = self.nodes.searchsorted(nodes)
        found_mask = self.nodes.take(indexes, mode="clip") == nodes if len(self.nodes) else False
        return np.where(found_mask, indexes, -1)


def get_horizon_volatility(graph: ScenarioGraph, nodes: np.ndarray, days: int) -> np.ndarray:
    return np.nan_to_num(graph.get_volatility(nodes), nan=graph.model.default_volatility) * np.sqrt(days)


def simulate_shocks(
    graph: ScenarioGraph, nodes: np.ndarray, changes: np.ndarray, days: int
) -> ScenarioResult:
    """Simulate relative `changes` to the sorted `nodes`, which happen over `days` trading days."""
    moves = np.log1p(np.maximum(changes, MIN_CHANGE))
    shock_scores = moves / get_horizon_volatility(graph, nodes, days)
    direct, direct_scores = _compute_direct_moves(graph, nodes, shock_scores)
    relays = _find_relays(graph, nodes, direct.targets, direct_scores)

    reached = np.union1d(direct.targets, relays.targets)
    # The states are the direct moves, then the total moves. Each connection remembers its company and weight.
    total_states = slice(len(direct_scores), len(direct_scores) + len(reached))
    sources = np.concatenate(
        [np.arange(total_states.start), total_states.start + reached.searchsorted(relays.sources)]
    )
    order = np.argsort(np.concatenate([direct.targets, relays.targets]), kind="stable")
    edges = Edges.from_parts([direct, relays]).take_edges(order)
    is_direct = order < len(direct_scores)
    values = np.zeros(total_states.stop)
    values[: total_states.start] = values[total_states.start + reached.searchsorted(direct.targets)] = (
        direct_scores
    )
    strongest = order[:0]
    if len(reached):
        starts = find_run_starts(edges.targets)
        weights = np.where(is_direct, 1, _compute_relay_weights(edges.weights))
        group = StateGroup(total_states, sources[order], partial(select_strongest, starts=starts), weights)
        network = Network([group])
        for _ in range(days * STEPS_PER_DAY):
            if network.is_stationary(values, STATIONARY_TOLERANCE):
                break
            network.advance_states(values, 1 / STEPS_PER_DAY)
        strongest = _find_strongest_edges(edges, compute_impacts(group, values))
    keep_mask = values[total_states] != 0
    parents = edges.take_edges(strongest[keep_mask])
    scores, max_move = values[total_states][keep_mask], float(np.abs(moves).max())
    return ScenarioResult(graph, days, parents.targets, scores, parents.sources, parents.weights, max_move)


def _compute_direct_moves(
    graph: ScenarioGraph, nodes: np.ndarray, shock_scores: np.ndarray
) -> tuple[Edges, np.ndarray]:
    """Return the strongest connection into each neighbor of the shocked `nodes`, and that neighbor's move."""
    edges = graph.find_edges(nodes)
    sources, inner_mask = nodes.searchsorted(edges.sources), np.isin(edges.targets, nodes)

    # A shock that related companies share is a common factor, which passes on in proportion.
    inner_sources, inner_weights = sources[inner_mask], edges.weights[inner_mask]
    other_scores = shock_scores[nodes.searchsorted(edges.targets[inner_mask])]
    own_scores = shock_scores[inner_sources]
    agreement = np.divide(other_scores, own_scores, np.zeros(len(own_scores)), where=own_scores != 0).clip(
        0, 1
    )
    support = np.bincount(inner_sources, inner_weights * agreement, len(nodes))
    common_shares = support / (1 + support)
    inner_counts = np.bincount(inner_sources, minlength=len(nodes))
    cohesion = np.bincount(inner_sources, inner_weights, len(nodes)) / np.maximum(inner_counts, 1)

    outer_mask = ~inner_mask & (shock_scores[sources] != 0)
    edges, sources = edges.take_edges(outer_mask), sources[outer_mask]
    if not len(sources):
        return edges, np.zeros(0)
    scores, shares = shock_scores[sources], common_shares[sources]
    own_weights = compute_response(edges.weights, scores, graph.model.gain) / scores
    weights = shares * edges.weights + (1 - shares) * own_weights
    strongest, starts = _find_strongest_edges(edges, weights * scores), find_run_starts(edges.targets)

    # Correlated sources carry the same news, so each one after the strongest adds to the divisor.
    strongest_weights = np.repeat(edges.weights[strongest], np.diff(starts, append=len(sources)))
    redundancy = np.maximum(cohesion[sources], edges.weights * strongest_weights)
    redundancy[strongest] = 1
    combine = partial(compute_scaled_sum, starts=starts, scale=np.add.reduceat(redundancy, starts))
    values = np.concatenate([shock_scores, np.zeros(len(starts))])
    Network([StateGroup(slice(len(nodes), None), sources, combine, weights)]).advance_states(values)
    return edges.take_edges(strongest), values[len(nodes) :]


def _find_relays(graph: ScenarioGraph, shocked: np.ndarray, nodes: np.ndarray, scores: np.ndarray) -> Edges:
    """Return the connections by which the most affected `nodes` and their neighbors pass a shock on."""
    parts: list[Edges] = []
    visited, sizes = shocked, np.abs(scores)
    for _ in range(RELAY_DEPTH):
        relays = np.sort(np.argsort(-sizes, kind="stable")[:RELAY_COUNT])
        nodes, sizes = nodes[relays], sizes[relays]
        visited = np.union1d(visited, nodes)
        edges = graph.find_edges(nodes)
        parts.append(edges.take_edges(~np.isin(edges.targets, shocked)))
        edges = edges.take_edges(~np.isin(edges.targets, visited))
        impacts = sizes[nodes.searchsorted(edges.sources)] * _compute_relay_weights(edges.weights)
        strongest = _find_strongest_edges(edges, impacts)
        nodes, sizes = edges.targets[strongest], impacts[strongest]
    return Edges.from_parts(parts)


def _compute_relay_weights(weights: np.ndarray) -> np.ndarray:
    """Return the share of a move that a connection passes on. It is below 1, so no path has a cycle."""
    return weights**2


def _find_strongest_edges(edges: Edges, impacts: np.ndarray) -> np.ndarray:
    """Return the index of each target's edge with the largest impact. `edges` are sorted by target."""
    return np.lexsort((-np.abs(impacts), edges.targets))[find_run_starts(edges.targets)]
