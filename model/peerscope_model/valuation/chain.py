"""Carries the peers' multiples to a company along the value curve, batched over companies.

The multiples define a typical peer: its figures are the peers' value divided by each multiple. The
comparables' estimate is that value times the curve's ratio between the company and the typical peer, so it
is as monotone as the curve. The base value and the steps only divide that ratio for the reader.
"""

import math
from typing import NamedTuple

import numpy as np

from peerscope_model.numeric.jit import compile_kernel, compile_subroutine
from peerscope_model.valuation import multiples
from peerscope_model.valuation.curve import (
    CASH_FLOW,
    EARNINGS,
    FIGURE_COUNT,
    FIGURE_SOURCES,
    GROSS_PROFIT,
    NET_INCOME,
    REVENUE,
    TYPICAL_GROWTH,
    compute_scale,
    evaluate_figures,
    evaluate_growth,
    impute_figures,
)
from peerscope_model.valuation.multiples import (
    EV_EBITDA,
    EV_REVENUE,
    FIRST_FIGURE_MULTIPLE,
    FIRST_TRAIT,
    KNOWN_WEIGHT,
    LENDER,
    LOWER_QUARTILE,
    METRIC_COLUMNS,
    MIN_AMOUNT,
    MULTIPLE_COUNT,
    POSITIVE_WEIGHT,
    PRICE_BOOK,
    PRICE_EARNINGS,
    TRAIT_COUNT,
    UPPER_QUARTILE,
    USE,
    VALUE_MULTIPLE,
    MultipleStatistics,
    compute_multiples,
    compute_quartiles,
    flag_outliers,
    flag_suspect_peers,
    summarize_multiples,
)
from peerscope_model.valuation.types import Statistic

# The earnings multiple's weight in the base value, as a fraction of the curve's elasticity to earnings. It is
# below 1, so that the margin adjustment has the sign of the company's difference from its peers.
EARNINGS_WEIGHT_FRACTION = 0.8
# The first multiple gives way to the peers' value as it departs from the estimate between these ratios.
ANCHOR_RATIO_RANGE = (5.0, 20.0)
MIN_KNOWN_WEIGHT = 0.1  # a figure that less of the peers' weight has is partly imputed
_NORMAL_IQR = 1.35  # in standard deviations

# The multiples that can anchor the base value, in order of preference, for a non-lender and a lender.
_ANCHORS = np.array([[EV_REVENUE, EV_EBITDA, PRICE_EARNINGS, PRICE_BOOK], [PRICE_BOOK, PRICE_EARNINGS] * 2])
_IS_PROFIT = np.isin(range(FIGURE_COUNT), (GROSS_PROFIT, EARNINGS, NET_INCOME, CASH_FLOW))
SUBJECT, TYPICAL_PEER, _REFERENCE = range(3)  # rows of `Comps.figures`


class Chain(NamedTuple):
    """Values are logarithms. `log_value` is the sum of `base_value` and the five steps."""

    log_value: float  # NaN if no peer is usable
    base_value: float
    margin: float
    gross_margin: float
    conversion: float
    scale: float
    growth: float
    curve_value: float  # of the company; 0 if it has no figures
    curve_scale: float  # its scale S, not a logarithm
    peer_value: float
    dispersion: float  # the standard deviation of the peers' log multiples


LOG_VALUE, _BASE, _MARGIN, _GROSS, _CONVERSION, _SCALE, _GROWTH = range(7)
CURVE_VALUE, _CURVE_SCALE, PEER_VALUE, DISPERSION = range(7, 11)


class Comps(NamedTuple):
    """One comps table per company, along the first axis."""

    cells: np.ndarray  # [3, multiples, peers]
    statuses: np.ndarray  # [multiples, peers]: indexes into `STATUSES`
    statistics: np.ndarray  # [multiples, fields of `MultipleStatistics`]
    traits: np.ndarray  # the peers' medians
    figures: np.ndarray  # [3, figures]: imputed
    base_weights: np.ndarray  # of each displayed multiple's log implied value
    chains: np.ndarray  # the fields of `Chain`


def compute_comps(
    subjects: np.ndarray,
    curves: np.ndarray,
    peers: np.ndarray,
    weights: np.ndarray,
    statistic: Statistic = "median",
    *,
    has_named_peers: bool = False,
) -> Comps:
    """Compute one table per subject. Each row of `weights` sums to 1; a peer with 0 is left out.

    `subjects` is [companies, columns] and `peers` is [companies, peers, columns], from `build_comps_inputs`.
    A curve of zeros ignores the subject's figures. With named peers, only the figures they have are used.
    """
    count, peer_count = weights.shape
    comps = Comps(
        np.empty((count, 3, MULTIPLE_COUNT, peer_count)),
        np.empty((count, MULTIPLE_COUNT, peer_count), np.int8),
        np.empty((count, MULTIPLE_COUNT, len(MultipleStatistics._fields))),
        np.empty((count, TRAIT_COUNT)),
        np.empty((count, 3, FIGURE_COUNT)),
        np.zeros((count, FIRST_FIGURE_MULTIPLE)),
        np.zeros((count, len(Chain._fields))),
    )
    column = multiples.HARMONIC_MEAN if statistic == "harmonic_mean" else multiples.MEDIAN
    _fill_comps(subjects, curves, peers, weights, column, has_named_peers, *comps)
    return comps


@compile_kernel
def _fill_comps(
    subjects: np.ndarray,
    curves: np.ndarray,
    peers: np.ndarray,
    weights: np.ndarray,
    column: int,
    has_named_peers: bool,
    cells: np.ndarray,
    statuses: np.ndarray,
    statistics: np.ndarray,
    traits: np.ndarray,
    figures: np.ndarray,
    base_weights: np.ndarray,
    chains: np.ndarray,
) -> None:
    order, scratch = np.empty(weights.shape[1], np.int64), np.empty(weights.shape[1])
    for i in range(len(subjects)):
        subject, curve, table, chain = subjects[i], curves[i], statistics[i], chains[i]
        compute_multiples(int(subject[LENDER]), peers[i], weights[i], cells[i], statuses[i])
        flag_outliers(weights[i], cells[i], statuses[i], order)
        flag_suspect_peers(peers[i], cells[i], statuses[i])
        summarize_multiples(weights[i], cells[i], statuses[i], table, order)
        for trait in range(TRAIT_COUNT):
            for peer in range(len(scratch)):
                scratch[peer] = peers[i, peer, FIRST_TRAIT + trait]
            traits[i, trait] = compute_quartiles(scratch, weights[i], cells[i, USE, VALUE_MULTIPLE], order)[1]

        chain[LOG_VALUE] = chain[_BASE] = chain[PEER_VALUE] = math.log(table[VALUE_MULTIPLE, column])
        base_weights[i, VALUE_MULTIPLE] = 1.0
        if _fill_figures(subject, curve, table, column, has_named_peers, figures[i], chain):
            _evaluate_subject(subject, curve, traits[i, 0], figures[i], chain)
            _fill_steps(subject, curve, table, column, has_named_peers, figures[i], base_weights[i], chain)


@compile_subroutine
def _compute_spread(statistics: np.ndarray, multiple: int) -> float:
    return math.log(statistics[multiple, UPPER_QUARTILE] / statistics[multiple, LOWER_QUARTILE]) / _NORMAL_IQR


@compile_subroutine
def _compute_profitable_share(statistics: np.ndarray, figure: int, has_named_peers: bool) -> float:
    """Return the factor on a typical profit: a multiple ignores the peers that make a loss."""
    row = statistics[FIRST_FIGURE_MULTIPLE + figure]
    if has_named_peers or not _IS_PROFIT[figure]:
        return 1.0
    return (
        min(max(2 * row[POSITIVE_WEIGHT] / row[KNOWN_WEIGHT] - 0.5, 0.0), 1.0) if row[KNOWN_WEIGHT] else 0.0
    )


@compile_subroutine
def _fill_figures(
    subject: np.ndarray,
    curve: np.ndarray,
    statistics: np.ndarray,
    column: int,
    has_named_peers: bool,
    figures: np.ndarray,
    chain: np.ndarray,
) -> bool:
    """Fill `figures` and the dispersion. Return whether the subject has any usable figure."""
    own, typical, reported = figures[SUBJECT], figures[TYPICAL_PEER], figures[_REFERENCE]
    known_count, spread_sum, spread_weight = 0, 0.0, 0.0
    for figure in range(FIGURE_COUNT):
        row = statistics[FIRST_FIGURE_MULTIPLE + figure]
        own[figure] = subject[FIGURE_SOURCES[int(subject[LENDER]), figure]]
        if not curve[figure] or (has_named_peers and not row[POSITIVE_WEIGHT]):
            own[figure] = math.nan
        known_count += not math.isnan(own[figure])
        reported[figure], typical[figure] = 0.0, math.nan
        if row[POSITIVE_WEIGHT]:
            share = _compute_profitable_share(statistics, figure, has_named_peers)
            reported[figure] = share * statistics[VALUE_MULTIPLE, column] / row[column]
        if not math.isnan(own[figure]) or (figure == REVENUE and not has_named_peers):
            if _compute_coverage(statistics, figure, has_named_peers) == 1:
                typical[figure] = reported[figure]
            if row[POSITIVE_WEIGHT]:
                spread_sum += row[POSITIVE_WEIGHT] * _compute_spread(
                    statistics, FIRST_FIGURE_MULTIPLE + figure
                )
                spread_weight += row[POSITIVE_WEIGHT]
        else:
            reported[figure] = math.nan

    chain[DISPERSION] = (
        spread_sum / spread_weight if known_count else _compute_spread(statistics, VALUE_MULTIPLE)
    )
    if known_count:
        impute_figures(own, curve)
        impute_figures(typical, curve)
        for figure in range(FIGURE_COUNT):
            if not math.isnan(reported[figure]):
                coverage = _compute_coverage(statistics, figure, has_named_peers)
                typical[figure] += coverage * (reported[figure] - typical[figure])
    return known_count > 0


@compile_subroutine
def _compute_coverage(statistics: np.ndarray, figure: int, has_named_peers: bool) -> float:
    weight = statistics[
        FIRST_FIGURE_MULTIPLE + figure, KNOWN_WEIGHT if _IS_PROFIT[figure] else POSITIVE_WEIGHT
    ]
    return 1.0 if has_named_peers else min(weight / MIN_KNOWN_WEIGHT, 1.0)


@compile_subroutine
def _evaluate_subject(
    subject: np.ndarray, curve: np.ndarray, peer_growth: float, figures: np.ndarray, chain: np.ndarray
) -> None:
    is_lender, growth = int(subject[LENDER]), subject[FIRST_TRAIT]
    figure_value = evaluate_figures(figures[SUBJECT], curve, is_lender)
    growth_value = evaluate_growth(curve[TYPICAL_GROWTH] if math.isnan(growth) else growth, curve)
    chain[CURVE_VALUE] = figure_value + growth_value
    chain[_CURVE_SCALE] = compute_scale(figures[SUBJECT], curve, is_lender)
    if not math.isnan(growth):
        peer_growth = curve[TYPICAL_GROWTH] if math.isnan(peer_growth) else peer_growth
        chain[_GROWTH] = growth_value - evaluate_growth(peer_growth, curve)
    chain[LOG_VALUE] += figure_value - evaluate_figures(figures[TYPICAL_PEER], curve, is_lender)


@compile_subroutine
def _fill_steps(
    subject: np.ndarray,
    curve: np.ndarray,
    statistics: np.ndarray,
    column: int,
    has_named_peers: bool,
    figures: np.ndarray,
    base_weights: np.ndarray,
    chain: np.ndarray,
) -> None:
    """Scale the typical peer to the anchor multiple's value, then give it the subject's figures in turn."""
    is_lender, own, reference = int(subject[LENDER]), figures[SUBJECT], figures[_REFERENCE]
    for anchor in _ANCHORS[is_lender]:
        implied = statistics[anchor, column] * subject[METRIC_COLUMNS[anchor]]
        if not math.isnan(implied):
            if implied > MIN_AMOUNT:
                distance = 0.0 if has_named_peers else abs(math.log(implied) - chain[LOG_VALUE])
                near, far = math.log(ANCHOR_RATIO_RANGE[0]), math.log(ANCHOR_RATIO_RANGE[1])
                base_weights[anchor] = min(max((far - distance) / (far - near), 0.0), 1.0)
                base_weights[VALUE_MULTIPLE] -= base_weights[anchor]
                chain[_BASE] += base_weights[anchor] * (math.log(implied) - chain[PEER_VALUE])
            break
    for figure in range(FIGURE_COUNT):
        reference[figure] = figures[TYPICAL_PEER, figure] * math.exp(chain[_BASE] - chain[PEER_VALUE])
    previous = evaluate_figures(reference, curve, is_lender)

    ratio = max(own[EARNINGS], 0.0) / reference[EARNINGS] if reference[EARNINGS] > 0 else math.nan
    reference[EARNINGS] = own[EARNINGS]
    for figure in (NET_INCOME, CASH_FLOW):
        reference[figure] = own[figure] if is_lender or math.isnan(ratio) else reference[figure] * ratio
    current = evaluate_figures(reference, curve, is_lender)
    chain[_MARGIN] = current - previous

    multiple = PRICE_EARNINGS if is_lender else EV_EBITDA
    implied = statistics[multiple, column] * subject[METRIC_COLUMNS[multiple]]
    if implied > MIN_AMOUNT and ratio > 0:
        elasticity = min(chain[_MARGIN] / math.log(ratio), 1.0) if abs(ratio - 1) > 1e-9 else 0.5
        weight = EARNINGS_WEIGHT_FRACTION * max(elasticity, 0.0) * min(2 * ratio, 1.0)
        weight *= _compute_profitable_share(statistics, EARNINGS, has_named_peers)
        for other in range(len(base_weights)):
            base_weights[other] = base_weights[other] * (1 - weight) + weight * (other == multiple)
        shift = weight * (math.log(implied) - chain[_BASE])
        chain[_BASE], chain[_MARGIN] = chain[_BASE] + shift, chain[_MARGIN] - shift

    reference[GROSS_PROFIT] = own[GROSS_PROFIT]
    previous, current = current, evaluate_figures(reference, curve, is_lender)
    chain[_GROSS] = current - previous
    reference[NET_INCOME], reference[CASH_FLOW] = own[NET_INCOME], own[CASH_FLOW]
    chain[_CONVERSION] = evaluate_figures(reference, curve, is_lender) - current
    chain[_SCALE] = chain[LOG_VALUE] - chain[_BASE] - chain[_MARGIN] - chain[_GROSS] - chain[_CONVERSION]
    chain[LOG_VALUE] += chain[_GROWTH]
