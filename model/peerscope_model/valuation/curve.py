"""The value curve: log value as a monotone, continuous function of a company's figures.

    log S + Σ slopeₖ · ½ log(1 + (multiplierₖ · profitₖ⁺ / S)²) - loss term + growth terms

The scale S is a weighted sum of total assets, book value and revenue, or revenue alone in a teaser. The
slopes are positive and the profit slopes sum to at most 1, so the curve increases in every figure. Its
parameters are one vector per company, which depends on the company's business and never on its profits.
"""

import math

import numpy as np

from peerscope_model.numeric.jit import compile_kernel, compile_subroutine
from peerscope_model.valuation.financials import FIGURE_FIELDS, view_statements

FIGURE_COUNT = len(FIGURE_FIELDS)
REVENUE, GROSS_PROFIT, EARNINGS, NET_INCOME, CASH_FLOW, BOOK_VALUE, ASSETS = range(FIGURE_COUNT)
# The statement line behind each figure. A lender has no gross profit, EBITDA or free cash flow.
FIGURE_SOURCES = np.array(
    [range(FIGURE_COUNT), [REVENUE, REVENUE, NET_INCOME, NET_INCOME, NET_INCOME, BOOK_VALUE, ASSETS]]
)
PROFIT_TERM_COUNT, TERM_COUNT = 4, 6  # the last two terms are decline and growth

# The parameter vector starts with the figures of a typical similar company, in any unit.
TYPICAL_GROWTH, SCALE_FLOOR, IS_TEASER, MULTIPLIERS = range(FIGURE_COUNT, FIGURE_COUNT + 4)
SLOPES = MULTIPLIERS + PROFIT_TERM_COUNT
PARAMETER_COUNT = SLOPES + TERM_COUNT

# These four are indexed by `IS_TEASER`. A teaser has two terms, both on earnings.
TERM_FIGURES = np.array([[GROSS_PROFIT, EARNINGS, NET_INCOME, CASH_FLOW], [EARNINGS] * PROFIT_TERM_COUNT])
MEDIAN_TERM_ARGUMENTS = np.array([[1.5, 1.6, 1.4, 1.2], [1.0, 2.5, 0.0, 0.0]])  # these set the multipliers
PRIOR_SLOPES = np.array([[0.3, 0.25, 0.25, 0.15, 1.0, 1.0], [0.6, 0.3, 0.0, 0.0, 1.0, 1.0]])
_SCALE_WEIGHTS = np.array([[[0.05, 0.3, 0.5], [0.05, 0.8, 0.02]], [[1.0, 0.0, 0.0]] * 2])  # then by lender

MIN_SLOPE = 0.02
# These two are not fitted: in market data, losses and extreme growth mostly indicate a company's type.
LOSS_ELASTICITY = 0.1
FAST_GROWTH_ELASTICITY = 0.1
_GROWTH_LIMIT = 0.3  # of the fitted terms, in either direction
_MAX_GROWTH = 3.0
_MAX_TYPICAL_RATIO = 50.0  # of an imputed figure to the figure that it is imputed from
DEFAULT_FIGURES = np.array([1.0, 0.4, 0.15, 0.08, 0.08, 0.6, 1.5])
_DEFAULT_GROWTH = 0.05


def build_default_curve() -> np.ndarray:
    """Return a teaser's parameters for a population that has no statements to fit them on."""
    multipliers = MEDIAN_TERM_ARGUMENTS[1] / DEFAULT_FIGURES[EARNINGS]
    return np.r_[DEFAULT_FIGURES, _DEFAULT_GROWTH, 1.0, True, multipliers, PRIOR_SLOPES[1]]


def extract_figures(financials: np.ndarray) -> np.ndarray:
    """Return the [companies, FIGURE_COUNT] inputs of the curve. NaN is unknown."""
    return np.take_along_axis(view_statements(financials), FIGURE_SOURCES[1 * financials["lender"]], axis=1)


def constrain_slopes(slopes: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    """Return [companies, TERM_COUNT] `slopes` within the bounds that make the curve monotone."""
    slopes = np.maximum(slopes, MIN_SLOPE)
    profit_slopes = slopes[:, :PROFIT_TERM_COUNT]
    profit_slopes *= multipliers > 0
    profit_slopes /= np.maximum(profit_slopes.sum(axis=1, keepdims=True), 1)
    return slopes


@compile_subroutine
def _transfer_figure(amount: float, curve: np.ndarray, source: int, target: int) -> float:
    """Return the `target` figure of a typical company whose `source` figure is `amount`."""
    return amount * min(curve[target] / curve[source], _MAX_TYPICAL_RATIO) if curve[source] > 0 else 0.0


@compile_subroutine
def impute_figures(figures: np.ndarray, curve: np.ndarray) -> None:
    """Fill each NaN in place, as a non-negative multiple of known figures."""
    for figure in range(FIGURE_COUNT):
        figures[figure] = figures[figure] if curve[figure] else math.nan  # no example has this figure
    for source in (ASSETS, GROSS_PROFIT, EARNINGS, NET_INCOME, CASH_FLOW, BOOK_VALUE):
        if math.isnan(figures[REVENUE]) and not math.isnan(figures[source]):
            figures[REVENUE] = _transfer_figure(max(figures[source], 0.0), curve, source, REVENUE)
    figures[REVENUE] = figures[REVENUE] if figures[REVENUE] > 0 else 0.0
    for target, source in (
        (EARNINGS, NET_INCOME),
        (EARNINGS, CASH_FLOW),
        (EARNINGS, REVENUE),
        (GROSS_PROFIT, REVENUE),
        (NET_INCOME, EARNINGS),
        (CASH_FLOW, EARNINGS),
        (BOOK_VALUE, ASSETS),
        (BOOK_VALUE, REVENUE),
    ):
        if math.isnan(figures[target]) and not math.isnan(figures[source]):
            figures[target] = _transfer_figure(figures[source], curve, source, target)
    if math.isnan(figures[ASSETS]):
        # Book value can be negative in a large company, so revenue contributes too.
        from_book = _transfer_figure(max(figures[BOOK_VALUE], 0.0), curve, BOOK_VALUE, ASSETS)
        figures[ASSETS] = (from_book + _transfer_figure(figures[REVENUE], curve, REVENUE, ASSETS)) / 2


@compile_subroutine
def compute_scale(figures: np.ndarray, curve: np.ndarray, is_lender: int) -> float:
    weights = _SCALE_WEIGHTS[int(curve[IS_TEASER]), is_lender]
    scale = weights[0] * figures[REVENUE] + weights[1] * max(figures[BOOK_VALUE], 0.0)
    return math.hypot(scale + weights[2] * max(figures[ASSETS], 0.0), curve[SCALE_FLOOR])


@compile_subroutine
def _compute_offset(figures: np.ndarray, scale: float) -> float:
    return math.log(scale) - LOSS_ELASTICITY * math.log1p(max(-figures[EARNINGS], 0.0) / scale)


@compile_subroutine
def _compute_profit_term(figures: np.ndarray, curve: np.ndarray, scale: float, term: int) -> float:
    profit = max(figures[TERM_FIGURES[int(curve[IS_TEASER]), term]], 0.0)
    return math.log(math.hypot(1.0, curve[MULTIPLIERS + term] * profit / scale))


@compile_subroutine
def _split_growth(growth: float) -> tuple[float, float, float]:
    """Return the two fitted growth terms, and the fixed effect of growth beyond their range."""
    fitted = min(max(growth, -_GROWTH_LIMIT), _GROWTH_LIMIT)
    excess = min(max(growth, -1.0), _MAX_GROWTH) - fitted
    return min(fitted, 0.0), max(fitted, 0.0), FAST_GROWTH_ELASTICITY * math.asinh(excess)


@compile_subroutine
def evaluate_figures(figures: np.ndarray, curve: np.ndarray, is_lender: int) -> float:
    """Return the curve at the imputed `figures`, without the growth terms."""
    scale = compute_scale(figures, curve, is_lender)
    log_value = _compute_offset(figures, scale)
    for term in range(PROFIT_TERM_COUNT):
        log_value += curve[SLOPES + term] * _compute_profit_term(figures, curve, scale, term)
    return log_value


@compile_subroutine
def evaluate_growth(growth: float, curve: np.ndarray) -> float:
    decline, rise, fixed_effect = _split_growth(growth)
    return curve[SLOPES + TERM_COUNT - 2] * decline + curve[SLOPES + TERM_COUNT - 1] * rise + fixed_effect


def compute_terms(
    figures: np.ndarray, growth: np.ndarray, lender_mask: np.ndarray, curves: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each company's scale, the part of its curve that has no slope, and its [TERM_COUNT] terms."""
    scales, offsets, terms = np.empty(len(curves)), np.empty(len(curves)), np.empty((len(curves), TERM_COUNT))
    figures, growth, lender_mask, curves = (
        np.array(array, float, order="C") for array in (figures, growth, lender_mask, curves)
    )
    _fill_terms(figures, growth, lender_mask, curves, scales, offsets, terms)
    return scales, offsets, terms


@compile_kernel
def _fill_terms(
    figures: np.ndarray,
    growth: np.ndarray,
    lender_mask: np.ndarray,
    curves: np.ndarray,
    scales: np.ndarray,
    offsets: np.ndarray,
    terms: np.ndarray,
) -> None:
    for i in range(len(curves)):
        impute_figures(figures[i], curves[i])
        scales[i] = compute_scale(figures[i], curves[i], int(lender_mask[i]))
        for term in range(PROFIT_TERM_COUNT):
            terms[i, term] = _compute_profit_term(figures[i], curves[i], scales[i], term)
        known_growth = curves[i, TYPICAL_GROWTH] if math.isnan(growth[i]) else growth[i]
        terms[i, TERM_COUNT - 2], terms[i, TERM_COUNT - 1], fixed_effect = _split_growth(known_growth)
        offsets[i] = _compute_offset(figures[i], scales[i]) + fixed_effect
