"""The 80% interval around an estimate, and the estimate's position in its population."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from peerscope_model.data.money import format_amount
from peerscope_model.valuation.adjustments import Step
from peerscope_model.valuation.comparables import DEFAULT_PEER_COUNT
from peerscope_model.valuation.comps_table import CompsTable
from peerscope_model.valuation.context import ValuationContext
from peerscope_model.valuation.ensemble import Calibration, compute_uncertainty_features
from peerscope_model.valuation.estimate import Estimate
from peerscope_model.valuation.financials import PROFILE_FIELDS, NumberField, format_day, has_any_field
from peerscope_model.valuation.pool import MEDIAN, is_listed
from peerscope_model.valuation.prediction import Prediction
from peerscope_model.valuation.types import BandResult, IntervalResult, LevelResult, PopulationResult

# Half-width per unit of extrapolation.
EXTRAPOLATION_WIDENING_WITH_STATEMENTS = 0.6
EXTRAPOLATION_WIDENING_WITHOUT_STATEMENTS = 1.1
OUTSIDE_EXTRAPOLATION_THRESHOLD = 0.4  # above it, the result sets `population.outside`
# Within this many half-widths of a truncated population's floor, the lower half-width grows at this slope.
TRUNCATION_RANGE = 2.2
TRUNCATION_WIDENING = 1.5
# Factors on the half-width for a figure that most examples have, and that is imputed for the company.
IMPUTATION_WIDENINGS: frozendict[tuple[NumberField, ...], float] = frozendict(
    {("revenue",): 1.25, ("ebitda", "net_income"): 1.25, ("revenue_growth",): 1.05}
)
# The lower bound falls to this fraction if the curve's floor is all that gives the company a scale.
ASSUMED_SCALE_FRACTION = 0.01
# With no sign of size, the lower bound is this fraction of the population's floor. The upper bound is then
# one-sided, which for 80% coverage is that of a two-sided 60% interval.
UNSIZED_FLOOR_FRACTION = 1e-3
UNSIZED_COVERAGE = 0.6

_POPULATION_LABELS = frozendict(
    market="listed companies' market caps",
    round="companies' values at a funding round",
    deal="prices paid for companies that found a buyer",
    unstated="companies' recorded values (the data gives no value_basis)",
)


class Range(NamedTuple):
    value: IntervalResult  # of enterprise value, or of a lender's equity value
    steps: list[Step]  # from the `Estimate` to `value`
    is_outside: bool  # the company is at or beyond the edge of the population
    calibration: Calibration


def find_missing_figure(context: ValuationContext, table: CompsTable) -> str | None:
    """Return the figure to ask for if none that the models can use shows the company's size."""
    financials, pool = context.financials, context.pool
    if table.chain.curve_scale:
        if table.chain.curve_scale > 2 * table.scale_floor:
            return None
        # The figures that it has are near 0, or small beside those of its pre-revenue neighbors.
        names = pool.filter_fields(("revenue", "total_assets"))
        return next((name for name in names if math.isnan(financials[name])), None)
    usable_fields = pool.filter_fields(PROFILE_FIELDS) if context.request.peers is None else []
    if has_any_field(financials, *usable_fields):
        return None
    figure: NumberField = "book_value" if financials["lender"] else "revenue"
    has_multiples = pool.is_established or context.request.peers is not None
    return figure if has_multiples and math.isnan(financials[figure]) else next(reversed(usable_fields), None)


def compute_range(
    context: ValuationContext, prediction: Prediction, table: CompsTable, estimate: Estimate
) -> Range:
    """Return the conformal interval, widened for what the calibration examples do not represent."""
    record, pool, log_rate = prediction.record, context.pool, math.log(context.exchange_rate)
    median_log_value = pool.quantiles.item(prediction.fold, MEDIAN) + log_rate
    floor, truncation_confidence = pool.truncations[prediction.fold].tolist()
    floor += log_rate
    calibration, width = _compute_conformal_width(context, prediction, table, estimate, median_log_value)

    has_statements = prediction.feature_set.has_statements
    widening = (
        EXTRAPOLATION_WIDENING_WITH_STATEMENTS
        if has_statements
        else EXTRAPOLATION_WIDENING_WITHOUT_STATEMENTS
    )
    is_found = context.request.peers is None
    above = math.hypot(width, record.extrapolation * widening * is_found)
    # Models that were fitted above a floor estimate every smaller company just above it.
    affected_range = min(TRUNCATION_RANGE * width, median_log_value - floor) * is_found
    shortfall = min(max(floor + affected_range - estimate.log_value, 0), affected_range)
    truncation_width = truncation_confidence * TRUNCATION_WIDENING * shortfall
    is_outside = record.extrapolation > OUTSIDE_EXTRAPOLATION_THRESHOLD or truncation_width > width

    value, steps = math.exp(estimate.log_value), list[Step]()
    low, high = value / math.exp(math.hypot(above, truncation_width)), value * math.exp(above)
    if has_statements and is_found:
        floor_share = table.scale_floor / table.chain.curve_scale
        low *= 1 - (1 - ASSUMED_SCALE_FRACTION) * floor_share**2
        high += record.assumed_share * math.exp(floor)
    elif is_found and _is_unsized_outsider(context, table):
        high = value * math.exp(width * calibration.compute_quantile(UNSIZED_COVERAGE) / calibration.quantile)
        low = min(UNSIZED_FLOOR_FRACTION * math.exp(floor), low)
        text = (
            f"No figure shows its size, against a value of {context.currency} {format_amount(value)} that is "
            "typical of similar companies here. Most companies are far smaller, so the estimate is only the "
            "geometric middle of the interval."
        )
        steps.append(("unknown_size", math.log(math.sqrt(low * high) / value), text))
        value, is_outside = math.sqrt(low * high), True

    if discount := context.request.private_discount:
        text = f"The request takes {discount:.0%} off for a private company, against none for its peers."
        steps.append(("private_discount", math.log1p(-discount), text))
    factor = 1 - discount
    return Range(
        {"estimate": value * factor, "low": low * factor, "high": high * factor},
        steps,
        is_outside,
        calibration,
    )


def _is_unsized_outsider(context: ValuationContext, table: CompsTable) -> bool:
    """Return whether nothing shows that a company is as large as the established ones in the population."""
    pool, row = context.pool, context.subject.row
    if not pool.is_established or is_listed(context.fields.get("ownership")):
        return False
    is_represented = (
        pool.has_unsized_examples and row is not None and row < context.sources.catalog.base_row_count
    )
    return not is_represented and find_missing_figure(context, table) is not None


def _compute_conformal_width(
    context: ValuationContext,
    prediction: Prediction,
    table: CompsTable,
    estimate: Estimate,
    median_log_value: float,
) -> tuple[Calibration, float]:
    record, financials, shares = prediction.record, context.financials, context.pool.field_shares
    features = compute_uncertainty_features(
        estimate.method_values, table.chain, record.risk_features.tolist(), median_log_value
    )
    if estimate.uses_ensemble:
        calibration = estimate.ensemble.calibration
        scale = calibration.predict_scale(features) * record.exclusion_factor
    else:
        # Agreement among a few selected peers is no evidence of accuracy, so the scale is at least 1.
        calibration = estimate.ensemble.comps_calibration
        scale = max(calibration.predict_scale(features), 1)
        scale *= max(math.sqrt((1 + 1 / table.used_peer_count) / (1 + 1 / DEFAULT_PEER_COUNT)), 1)
    if prediction.feature_set.has_statements:
        for names, widening in IMPUTATION_WIDENINGS.items():
            if shares[names[0]] > 0.4 and not has_any_field(financials, *names):
                scale *= widening
    return calibration, calibration.quantile * scale


class _ValueRange(NamedTuple):
    """A population's values, in the result's currency."""

    minimum: float
    quartiles: list[float]
    maximum: float
    label: str
    bands: list[tuple[str, float | None, float | None]]  # label, lower bound and upper bound


def build_level(
    context: ValuationContext, fold: int, equity: IntervalResult, calibration: Calibration
) -> LevelResult:
    """Return the probability that the equity value lies in each quartile of the population."""
    value_range, estimate = _get_value_range(context, fold), equity["estimate"]
    below, above = (
        max(math.log(ratio), 1e-9) for ratio in (estimate / equity["low"], equity["high"] / estimate)
    )
    boundaries = [
        math.log(quartile / estimate) / (below if quartile < estimate else above)
        for quartile in value_range.quartiles
    ]
    probabilities = calibration.compute_band_probabilities(boundaries)
    bands: list[BandResult] = [
        {"label": label, "low": low, "high": high, "probability": probability}
        for (label, low, high), probability in zip(value_range.bands, probabilities, strict=True)
    ]
    return {"most_likely": probabilities.index(max(probabilities)), "bands": bands}


def build_population(context: ValuationContext, fold: int, *, is_outside: bool) -> PopulationResult:
    pool, value_range = context.pool, _get_value_range(context, fold)
    count, first_date, last_date = (
        len(pool.comps_index.rows),
        format_day(pool.first_day),
        format_day(pool.last_day),
    )
    description = f"{count:,} {_POPULATION_LABELS[pool.basis]}"
    if first_date is not None:
        description += (
            f", dated {first_date}" if first_date == last_date else f", dated {first_date} to {last_date}"
        )
    return {
        "description": f"{description}, from {context.currency} {value_range.label}",
        "basis": pool.basis,
        "count": count,
        "smallest": value_range.minimum,
        "largest": value_range.maximum,
        "first_date": first_date,
        "last_date": last_date,
        "outside": is_outside,
    }


def _get_value_range(context: ValuationContext, fold: int) -> _ValueRange:
    return _build_value_range(context.exchange_rate, *context.pool.quantiles[fold].tolist())


@lru_cache(maxsize=4096)
def _build_value_range(exchange_rate: float, *log_quantiles: float) -> _ValueRange:
    minimum, *quartiles, maximum = (math.exp(quantile) * exchange_rate for quantile in log_quantiles)
    amounts = [format_amount(quartile) for quartile in quartiles]
    labels = [f"under {amounts[0]}", *map(" to ".join, pairwise(amounts)), f"over {amounts[-1]}"]
    bands = list(zip(labels, [None, *quartiles], [*quartiles, None], strict=True))
    return _ValueRange(
        minimum, quartiles, maximum, f"{format_amount(minimum)} to {format_amount(maximum)}", bands
    )
