"""The summary figures of a market segment: totals, growth, multiples and leaders."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.data import schema
from peerscope_model.data.records import CompanyFields
from peerscope_model.valuation.financials import is_lender

MAX_LEADERS = 5
MIN_MULTIPLE_COUNT = 3
# A column ranks the leaders only if at least this fraction of the segment has a value in it.
MIN_LEADER_COVERAGE = 0.5
_TOTAL_COLUMNS = ("revenue", "equity_value", "funding_total", "employees")
_LEADER_COLUMNS = ("revenue", "equity_value")


class Statistic(TypedDict):
    median: float
    lower_quartile: float
    upper_quartile: float
    count: int


class Total(TypedDict):
    total: float
    count: int


class SegmentFigures(TypedDict):
    totals: dict[str, Total]
    growth: Statistic | None
    founded_year: Statistic | None
    multiples: dict[str, Statistic]


class MarketFigures:
    """The figures of a market's companies. A segment is an array of indexes into `rows`."""

    def __init__(
        self, catalog: Catalog, rows: np.ndarray, companies: Sequence[CompanyFields], currency: str
    ) -> None:
        self._columns = {
            column: catalog.table.get_numbers(column, currency if column in schema.MONEY_COLUMNS else None)[
                rows
            ]
            for column in (*_TOTAL_COLUMNS, "revenue_growth", "founded_year")
        }
        self._multiples = _compute_multiples(catalog, rows, np.array(list(map(is_lender, companies)), bool))
        self._inverse_popularity = catalog.overlay.inverse_popularity[rows]

    def summarize_segment(self, indexes: np.ndarray) -> SegmentFigures:
        totals: dict[str, Total] = {}
        for column in _TOTAL_COLUMNS:
            if len(values := _drop_unknown(self._columns[column][indexes])):
                totals[column] = {"total": round(float(values.sum()), 2), "count": len(values)}
        return {
            "totals": totals,
            "growth": _compute_statistic(self._columns["revenue_growth"][indexes]),
            "founded_year": _compute_statistic(self._columns["founded_year"][indexes]),
            "multiples": {
                name: statistic
                for name, values in self._multiples.items()
                if (statistic := _compute_statistic(values[indexes], MIN_MULTIPLE_COUNT))
            },
        }

    def select_leaders(self, indexes: np.ndarray) -> tuple[np.ndarray, str]:
        """Return the largest of `indexes`, and what ranks them. Ties keep the order of `indexes`."""
        for column in _LEADER_COLUMNS:
            values = self._columns[column][indexes]
            if (known_count := len(_drop_unknown(values))) >= MIN_LEADER_COVERAGE * len(indexes):
                return indexes[np.argsort(-values, kind="stable")[: min(known_count, MAX_LEADERS)]], column
        return indexes[
            np.argsort(self._inverse_popularity[indexes], kind="stable")[:MAX_LEADERS]
        ], "prominence"


def _compute_multiples(catalog: Catalog, rows: np.ndarray, lender_mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return each company's multiples, in its own currency. One that is not meaningful is NaN."""

    def read_column(column: str) -> np.ndarray:
        return catalog.table.get_numbers(column, None)[rows]

    def divide_by(values: np.ndarray, column: str) -> np.ndarray:
        metric = read_column(column)
        return np.divide(values, metric, out=np.full(len(rows), np.nan), where=(values > 0) & (metric > 0))

    equity, enterprise, debt, cash = map(read_column, ("equity_value", "enterprise_value", "debt", "cash"))
    net_debt = np.nan_to_num(debt) - np.nan_to_num(cash)
    enterprise = np.where(np.isnan(enterprise), equity + net_debt, enterprise)
    enterprise[lender_mask] = np.nan
    return {
        "ev_revenue": divide_by(enterprise, "revenue"),
        "ev_ebitda": divide_by(enterprise, "ebitda"),
        "pe": divide_by(equity, "net_income"),
        "pb": divide_by(equity, "book_value"),
    }


def _drop_unknown(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _compute_statistic(values: np.ndarray, min_count: int = 1) -> Statistic | None:
    if len(values := _drop_unknown(values)) < min_count:
        return None
    lower, median, upper = np.quantile(values, (0.25, 0.5, 0.75)).round(4).tolist()
    return {"median": median, "lower_quartile": lower, "upper_quartile": upper, "count": len(values)}
