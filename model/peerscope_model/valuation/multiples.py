"""The statistics of a comps table. The exported workbook repeats them in formulas.

They are continuous in the peers' weights, including the exclusion of outliers. The subroutines work on one
company's table, and `order` is a scratch buffer with one entry per peer.
"""

import math
from typing import Literal, NamedTuple, get_args

import numpy as np

from peerscope_model.numeric.jit import compile_subroutine
from peerscope_model.valuation.curve import (
    BOOK_VALUE,
    EARNINGS,
    FIGURE_COUNT,
    FIGURE_SOURCES,
    NET_INCOME,
    REVENUE,
)
from peerscope_model.valuation.financials import (
    FIGURE_FIELDS,
    Financials,
    NumberField,
    has_inconsistent_figures,
)
from peerscope_model.valuation.types import MultipleName, MultipleStatus

MULTIPLES: tuple[MultipleName, ...] = get_args(MultipleName)
EV_REVENUE, EV_EBITDA, PRICE_EARNINGS, PRICE_BOOK, VALUE_MULTIPLE = range(len(MULTIPLES))
METRIC_COLUMNS = np.array([REVENUE, EARNINGS, NET_INCOME, BOOK_VALUE])
# The table also has one hidden multiple per figure of the curve, from which the typical peer is derived.
FIRST_FIGURE_MULTIPLE = len(MULTIPLES)
MULTIPLE_COUNT = FIRST_FIGURE_MULTIPLE + FIGURE_COUNT

STATUSES: tuple[MultipleStatus, ...] = get_args(MultipleStatus)
USED, MISSING, NOT_MEANINGFUL, OUTLIER, SUSPECT, UNSUITABLE = range(len(STATUSES))

# The columns of `build_comps_inputs`: the figures, these, and the traits whose median the table reports.
LENDER, INCONSISTENT, EQUITY, ENTERPRISE, FIRST_TRAIT = range(FIGURE_COUNT, FIGURE_COUNT + 5)
TRAIT_FIELDS: tuple[NumberField | Literal["day", "description"], ...] = (
    "revenue_growth",
    "employees",
    "funding_total",
    "founded_year",
    "day",
    "description",
    "revenue",
    "total_assets",
)
TRAIT_COUNT = len(TRAIT_FIELDS) + 1  # the last is the number of links
# The planes of a table's `cells`, each [multiples, peers].
RATIO, USE, DEVIATION = range(3)
# The columns of a table's `statistics`, as in `MultipleStatistics`.
LOWER_QUARTILE, MEDIAN, UPPER_QUARTILE, HARMONIC_MEAN, PEER_COUNT, POSITIVE_WEIGHT, KNOWN_WEIGHT = range(7)

MIN_AMOUNT = 1e-3  # a smaller one counts as not positive, so that no ratio overflows
# An outlier lies this many interquartile ranges outside the quartiles, and this ratio from the median.
OUTLIER_IQR_FACTOR = 2.0
OUTLIER_MIN_RATIO = 3.0
# Ratios to the peers' median that suggest a unit or currency error: on all of a peer's multiples, on its
# only multiple, or on its value, which varies widely in any case.
SUSPECT_RATIO_ALL = 8.0
SUSPECT_RATIO_SINGLE = 50.0
SUSPECT_RATIO_VALUE = 5_000.0
MIN_FLAGGING_PEER_COUNT = 3
FADE_WIDTH = 0.1  # a multiple's `USE` falls from 1 to 0 over this log distance beyond a limit


class MultipleStatistics(NamedTuple):
    """One multiple across the used peers, weighted."""

    lower_quartile: float
    median: float
    upper_quartile: float
    harmonic_mean: float
    peer_count: float
    positive_weight: float  # of the peers for which it is meaningful
    known_weight: float  # adds those for which it is not


def build_comps_inputs(
    financials: Financials | np.ndarray,
    equity: np.ndarray | float,
    enterprise: np.ndarray | float,
    edge_count: np.ndarray | float,
) -> np.ndarray:
    """Return the columns that a table reads of each company. The subject's own values are never read."""
    figures = [financials[name] for name in FIGURE_FIELDS]
    traits = [financials[name] for name in TRAIT_FIELDS]  # type: ignore[literal-required]
    flags = [financials["lender"], has_inconsistent_figures(financials)]
    return np.ascontiguousarray(
        np.array([*figures, *flags, equity, enterprise, *traits, edge_count], float).T
    )


@compile_subroutine
def compute_multiples(
    is_lender: int, peers: np.ndarray, weights: np.ndarray, cells: np.ndarray, statuses: np.ndarray
) -> None:
    """Fill `RATIO`, `USE` and `statuses`, before any outlier is flagged."""
    for peer in range(len(peers)):
        has_lender = is_lender + peers[peer, LENDER] > 0
        for multiple in range(MULTIPLE_COUNT):
            is_equity_multiple = multiple in (PRICE_EARNINGS, PRICE_BOOK)
            numerator = peers[peer, EQUITY if has_lender or is_equity_multiple else ENTERPRISE]
            denominator, is_suitable = 1.0, True
            if multiple < VALUE_MULTIPLE:
                denominator = peers[peer, METRIC_COLUMNS[multiple]]
                is_suitable = is_equity_multiple or not has_lender
            elif multiple > VALUE_MULTIPLE:
                figure = FIGURE_SOURCES[is_lender, multiple - FIRST_FIGURE_MULTIPLE]
                denominator = peers[peer, figure]
                is_suitable = is_lender >= peers[peer, LENDER] or figure in (NET_INCOME, BOOK_VALUE)
            is_meaningful = numerator > MIN_AMOUNT and denominator > MIN_AMOUNT
            status = USED if is_meaningful else NOT_MEANINGFUL
            status = MISSING if math.isnan(numerator + denominator) else status
            status = status if is_suitable and (weights[peer] > 0 or status != USED) else UNSUITABLE
            cells[RATIO, multiple, peer] = (
                numerator / denominator if is_meaningful and is_suitable else np.nan
            )
            cells[USE, multiple, peer], statuses[multiple, peer] = status == USED, status


@compile_subroutine
def _compute_fade(excess: float) -> float:
    """Return 1 up to an `excess` of 0 and for NaN, and 0 from `FADE_WIDTH` on."""
    return max(1 - excess / FADE_WIDTH, 0.0) if excess > 0 else 1.0


@compile_subroutine
def flag_outliers(weights: np.ndarray, cells: np.ndarray, statuses: np.ndarray, order: np.ndarray) -> None:
    """Fade out the multiples beyond Tukey's fences in log space, and fill `DEVIATION`."""
    for multiple in range(MULTIPLE_COUNT):
        logs, uses = cells[DEVIATION, multiple], cells[USE, multiple]
        for peer in range(len(weights)):
            logs[peer] = math.log(cells[RATIO, multiple, peer]) if uses[peer] else math.nan
        lower, median, upper = compute_quartiles(logs, weights, uses, order)
        fence = OUTLIER_IQR_FACTOR * (upper - lower)
        for peer in range(len(weights)):
            if uses[peer] and multiple != VALUE_MULTIPLE:
                excess = max(lower - fence - logs[peer], logs[peer] - upper - fence)
                uses[peer] = _compute_fade(
                    min(excess, abs(logs[peer] - median) - math.log(OUTLIER_MIN_RATIO))
                )
                statuses[multiple, peer] = USED if uses[peer] else OUTLIER
            logs[peer] -= median if len(weights) >= MIN_FLAGGING_PEER_COUNT else math.nan


@compile_subroutine
def flag_suspect_peers(peers: np.ndarray, cells: np.ndarray, statuses: np.ndarray) -> None:
    """Fade out all multiples of a peer that probably has a unit or currency error."""
    for peer in range(len(peers)):
        known_count, lowest, highest = 0, math.inf, -math.inf
        for multiple in range(VALUE_MULTIPLE):
            deviation = cells[DEVIATION, multiple, peer]
            if not math.isnan(deviation):
                known_count, lowest, highest = (
                    known_count + 1,
                    min(lowest, deviation),
                    max(highest, deviation),
                )
        limit = math.log(SUSPECT_RATIO_ALL if known_count > 1 else SUSPECT_RATIO_SINGLE)
        use = _compute_fade(max(lowest, -highest) - limit) if known_count else 1.0
        use *= _compute_fade(abs(cells[DEVIATION, VALUE_MULTIPLE, peer]) - math.log(SUSPECT_RATIO_VALUE))
        use *= 1 - peers[peer, INCONSISTENT]
        for multiple in range(MULTIPLE_COUNT if use < 1 else 0):
            cells[USE, multiple, peer] *= use
            if not use and statuses[multiple, peer] in (USED, OUTLIER):
                statuses[multiple, peer] = SUSPECT


@compile_subroutine
def summarize_multiples(
    weights: np.ndarray, cells: np.ndarray, statuses: np.ndarray, statistics: np.ndarray, order: np.ndarray
) -> None:
    for multiple in range(MULTIPLE_COUNT):
        ratios, uses, row = cells[RATIO, multiple], cells[USE, multiple], statistics[multiple]
        count, total_weight, reciprocal_sum, non_positive_weight = 0, 0.0, 0.0, 0.0
        for peer in range(len(weights)):
            if uses[peer]:
                count += 1
                total_weight += weights[peer] * uses[peer]
                reciprocal_sum += weights[peer] * uses[peer] / ratios[peer]
            non_positive_weight += weights[peer] * (statuses[multiple, peer] == NOT_MEANINGFUL)
        row[LOWER_QUARTILE], row[MEDIAN], row[UPPER_QUARTILE] = compute_quartiles(
            ratios, weights, uses, order
        )
        row[HARMONIC_MEAN], row[PEER_COUNT] = total_weight / reciprocal_sum, count
        row[POSITIVE_WEIGHT], row[KNOWN_WEIGHT] = total_weight, total_weight + non_positive_weight


@compile_subroutine
def compute_quartiles(
    values: np.ndarray, weights: np.ndarray, uses: np.ndarray, order: np.ndarray
) -> tuple[float, float, float]:
    """Return the weighted quartiles of the used `values` that are not NaN, or NaN if there are none.

    Each is the mean of the quantile function over a window as wide as the mean weight. For equal weights
    this is a spreadsheet's QUARTILE, and unlike the usual weighted quantile it is continuous in the weights.
    """
    count, total_weight, squared_sum = 0, 0.0, 0.0
    for peer in range(len(values)):
        weight = weights[peer] * uses[peer]
        if weight > 0 and not math.isnan(values[peer]):
            order[count] = peer
            count, total_weight, squared_sum = count + 1, total_weight + weight, squared_sum + weight * weight
    if not count:
        return math.nan, math.nan, math.nan
    _sort_indexes(values, order, count)
    width, start, lower, median, upper = squared_sum / total_weight, 0.0, 0.0, 0.0, 0.0
    step = (total_weight - width) / 4
    for rank in range(count):
        value, stop = values[order[rank]], start + weights[order[rank]] * uses[order[rank]]
        lower += value * max(min(stop, step + width) - max(start, step), 0.0)
        median += value * max(min(stop, 2 * step + width) - max(start, 2 * step), 0.0)
        upper += value * max(min(stop, 3 * step + width) - max(start, 3 * step), 0.0)
        start = stop
    return lower / width, median / width, upper / width


@compile_subroutine
def _sort_indexes(values: np.ndarray, order: np.ndarray, count: int) -> None:
    """Shell-sort the first `count` of `order` by value. It compiles much faster than `np.argsort`."""
    gap = count
    while gap > 1:
        gap = gap // 3 if gap > 16 else 1
        for start in range(gap, count):
            index, peer = start, order[start]
            while index >= gap and values[order[index - gap]] > values[peer]:
                order[index] = order[index - gap]
                index -= gap
            order[index] = peer
