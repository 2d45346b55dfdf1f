"""Measures each company's change in value between two days, and its features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.data.money import ExchangeRates
from peerscope_model.valuation.financials import format_day
from peerscope_model.valuation.roll_forward.features import compute_scores, compute_statement_measures
from peerscope_model.valuation.roll_forward.series import MarketSeries, Series

LOOKBACK_MONTHS = 36
MIN_RETURN_COUNT = 3
MAX_MONTHLY_RETURN = 0.4
DEFAULT_VOLATILITY = 0.09  # the mean absolute monthly log return, less the market's
PRIOR_MONTH_COUNT = 3  # the weight of the default volatility, beta and correlation
MAX_MONTH_END_AGE_DAYS = 20
MAX_VALUE_AGE_DAYS = 45
MAX_INTERPOLATION_DAYS = 400
MAX_STATEMENT_AGE_DAYS = 730


@dataclass(frozen=True)
class Period:
    """The arrays are aligned with `MarketSeries.rows`, and NaN where unknown."""

    # The part of the requested period that the recorded values cover.
    start_day: float
    end_day: float
    changes: np.ndarray  # of the log value, in each company's own currency
    measures: np.ndarray  # [companies, features]
    scores: np.ndarray
    # Standardized monthly returns before the start, less the market's. Dot products are correlations.
    return_vectors: np.ndarray
    earlier_statements: np.ndarray

    @classmethod
    def from_series(
        cls, series: MarketSeries, rates: ExchangeRates, start: float, end: float, allowed_mask: np.ndarray
    ) -> Self:
        """Only the companies in `allowed_mask` define the market and the covered dates."""
        rows, sources = series.rows, (series.values, series.prices)
        covered_start, covered_end = _find_covered_days(sources, rows[allowed_mask], start, end)
        changes = _coalesce(*[_compute_changes(each, rows, covered_start, covered_end) for each in sources])
        returns = _coalesce(*[_compute_monthly_returns(each, rows, start) for each in sources])
        volatilities, betas, return_vectors = _summarize_returns(returns, allowed_mask)

        values, statements = series.values, series.statements
        value_indexes = _find_recent_indexes(values, rows, start, MAX_VALUE_AGE_DAYS)
        earlier = _find_recent_indexes(statements, rows, start, MAX_STATEMENT_AGE_DAYS)
        later = statements.find_latest_indexes(rows, end)
        earlier[statements.currencies[earlier] != statements.currencies[later]] = -1
        sizes = np.log(_convert_to_usd(values, value_indexes, rates, start))
        revenues = np.maximum(_convert_to_usd(statements, earlier, rates, start), 1)
        measures = np.column_stack(
            [
                *(sizes, volatilities, betas, returns[:, -12:].sum(axis=1), sizes - np.log(revenues)),
                compute_statement_measures(statements.amounts[earlier], statements.amounts[later]),
            ]
        )
        scores = compute_scores(measures)
        return cls(
            covered_start, covered_end, changes, measures, scores, return_vectors, statements.amounts[earlier]
        )


def _coalesce(preferred: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(preferred), other, preferred)


def _find_recent_indexes(series: Series, rows: np.ndarray, days: np.ndarray | float, age: int) -> np.ndarray:
    indexes = series.find_latest_indexes(rows, days)
    return np.where(days - series.days[indexes] <= age, indexes, -1)


def _convert_to_usd(series: Series, indexes: np.ndarray, rates: ExchangeRates, day: float) -> np.ndarray:
    codes = series.currency_codes
    code_rates = rates.get_rates(codes, pl.Series([format_day(day)] * len(codes)), "USD")
    return series.amounts[indexes, 0] * code_rates[series.currencies[indexes]]


def _find_covered_days(
    sources: tuple[Series, ...], rows: np.ndarray, start: float, end: float
) -> tuple[float, float]:
    """Return the days between which at least about a quarter of the companies have values."""
    first_days = np.fmin(
        *[each.days[each.find_next_indexes(rows, start - MAX_INTERPOLATION_DAYS)] for each in sources]
    )
    last_days = np.fmax(*[each.days[each.find_latest_indexes(rows, end)] for each in sources])
    moved_mask = last_days > np.maximum(first_days, start)
    if not moved_mask.any():
        return start, start
    first_day = np.quantile(first_days[moved_mask], 0.25, method="lower")
    return max(start, first_day), float(np.quantile(last_days[moved_mask], 0.75, method="higher"))


def _compute_changes(series: Series, rows: np.ndarray, start: float, end: float) -> np.ndarray:
    """Return the log change from `start`, where the value is interpolated, to `end`."""
    previous, following = series.find_latest_indexes(rows, start), series.find_next_indexes(rows, start)
    last = _find_recent_indexes(series, rows, end, MAX_VALUE_AGE_DAYS)
    gaps = series.days[following] - series.days[previous]
    fractions = (start - series.days[previous]) / np.maximum(gaps, 1)
    changes = series.compute_log_changes(previous, last)
    changes -= fractions * series.compute_log_changes(previous, following)
    return np.where((gaps <= MAX_INTERPOLATION_DAYS) & (series.days[last] > start), changes, np.nan)


def _compute_monthly_returns(series: Series, rows: np.ndarray, day: float) -> np.ndarray:
    """Return [companies, months] log returns between the month ends up to `day`."""
    months = np.datetime64(int(day) + 1, "D").astype("datetime64[M]") + np.arange(-LOOKBACK_MONTHS, 1)
    month_ends = months.astype("datetime64[D]").astype(np.int64) - 1
    indexes = _find_recent_indexes(series, rows[:, None], month_ends, MAX_MONTH_END_AGE_DAYS)
    return series.compute_log_changes(indexes[:, :-1], indexes[:, 1:])


def _summarize_returns(returns: np.ndarray, allowed_mask: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each company's volatility, beta and return vector."""
    market = np.zeros(returns.shape[1])
    month_mask = ~np.isnan(returns[allowed_mask]).all(axis=0)
    market[month_mask] = [np.nanmedian(column) for column in returns[allowed_mask].T[month_mask]]
    known_mask = ~np.isnan(returns) & month_mask
    counts = known_mask.sum(axis=1)
    deviations = np.where(known_mask, returns - market, 0).clip(-MAX_MONTHLY_RETURN, MAX_MONTHLY_RETURN)
    volatilities = np.abs(deviations).sum(axis=1) + PRIOR_MONTH_COUNT * DEFAULT_VOLATILITY
    volatilities /= counts + PRIOR_MONTH_COUNT
    betas = 1 + deviations @ market / (known_mask @ market**2 + PRIOR_MONTH_COUNT * 0.05**2)
    vectors = (deviations / volatilities[:, None]).clip(-3, 3)
    vectors /= np.sqrt((vectors**2).sum(axis=1, keepdims=True) + PRIOR_MONTH_COUNT)
    volatilities[counts < MIN_RETURN_COUNT] = betas[counts < MIN_RETURN_COUNT] = np.nan
    return volatilities, betas, vectors
