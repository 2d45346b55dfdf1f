"""Returns against the market, from the share prices in the history."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.catalog.history import DatedEntries
from peerscope_model.numeric.arrays import expand_ranges

# Three years of trading days. Older dates would have almost no weight.
MAX_PERIODS = 756
MIN_PERIODS = 12
# With fewer companies, their median is no measure of the market.
MIN_COMPANIES = 5
VOLATILITY_HALF_LIFE = 125
MIN_VOLATILITY = 0.002
_TRADING_DAYS_PER_DAY = 5 / 7


@dataclass(frozen=True)
class ExcessReturns:
    """Each company's return in each period, less the median company's."""

    rows: np.ndarray  # The companies that have at least `MIN_PERIODS` returns.
    values: np.ndarray  # [periods, rows]; NaN where unknown
    days: np.ndarray  # The last day of each period.
    period_days: float  # The usual length of a period, in trading days.

    @classmethod
    def from_prices(
        cls, prices: DatedEntries, last_day: float = np.inf, max_periods: int = MAX_PERIODS
    ) -> Self | None:
        """Return None if there are too few prices. A period ends on each day that most companies share."""
        days, price_counts = np.unique(prices.days[prices.days <= last_day], return_counts=True)
        days = (
            days[price_counts >= np.quantile(price_counts, 0.9) / 2][-max_periods - 1 :]
            if len(days)
            else days
        )
        counts = np.diff(prices.offsets)
        rows = np.flatnonzero(counts > MIN_PERIODS)
        if len(days) <= MIN_PERIODS or len(rows) < MIN_COMPANIES:
            return None
        entries = expand_ranges(prices.offsets[rows], counts[rows])
        day_indexes = np.minimum(days.searchsorted(prices.days[entries]), len(days) - 1)
        keep_mask = days[day_indexes] == prices.days[entries]
        table = np.full((len(days), len(rows)), np.nan, np.float32)
        columns = np.repeat(np.arange(len(rows)), counts[rows])
        table[day_indexes[keep_mask], columns[keep_mask]] = prices.table["share_price"].to_numpy()[
            entries[keep_mask]
        ]
        returns = table[1:] / table[:-1] - 1
        # A price that never changes is stale, and says nothing about volatility.
        keep_mask = np.count_nonzero(np.nan_to_num(returns), axis=0) >= MIN_PERIODS
        if keep_mask.sum() < MIN_COMPANIES:
            return None
        returns = returns[:, keep_mask]
        medians = pl.DataFrame(returns.T, nan_to_null=True).median().to_numpy().T.astype(np.float32)
        period_days = max(float(np.median(np.diff(days))) * _TRADING_DAYS_PER_DAY, 1.0)
        return cls(rows[keep_mask], returns - medians, days[1:], period_days)


def estimate_volatility(returns: np.ndarray, half_life: float = VOLATILITY_HALF_LIFE) -> np.ndarray:
    """Return each column's standard deviation, from absolute returns so that one jump changes it little.

    Later periods weigh more. A column with no returns gets the median.
    """
    weights = 0.5 ** (np.arange(len(returns))[::-1] / half_life)
    weight_sums = weights @ np.isfinite(returns)
    known_mask = weight_sums > 0
    means = (weights @ np.nan_to_num(np.abs(returns)))[known_mask] / weight_sums[known_mask]
    volatility = np.full(len(known_mask), np.median(means))
    volatility[known_mask] = means
    return np.maximum(volatility * np.sqrt(np.pi / 2), MIN_VOLATILITY).astype(np.float32)
