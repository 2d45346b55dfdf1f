"""Dated values, share prices and statements, indexed for lookups of many companies on one day."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.catalog import Catalog
from peerscope_model.catalog.history import DatedEntries
from peerscope_model.valuation.known_figures import KNOWN_DAY

STATEMENT_COLUMNS = (
    *("revenue", "ebitda", "net_income", "free_cash_flow"),
    *("book_value", "total_assets", "debt", "cash"),
)
STATEMENT_FIELDS = (*STATEMENT_COLUMNS, "revenue_growth", "as_of", "financials_as_of", "currency")
MAX_DAY = 2**22  # Later than the year 9999.
_ROW_STRIDE = 4 * MAX_DAY


@dataclass(frozen=True)
class Series:
    """Entries sorted by row and day. Index -1 is a sentinel whose day and amounts are NaN."""

    table: pl.DataFrame  # without the sentinel
    keys: np.ndarray
    rows: np.ndarray
    days: np.ndarray
    amounts: np.ndarray  # [entries, columns]
    currencies: np.ndarray  # indexes into `currency_codes`
    currency_codes: pl.Series

    @classmethod
    def from_table(cls, table: pl.DataFrame, columns: tuple[str, ...]) -> Self:
        """`table` has `row`, `day`, `currency` and `columns`. Of the entries of one day, the last is kept."""
        table = (
            table.with_columns(key=pl.col("row") * _ROW_STRIDE + pl.col("day"))
            .filter(pl.any_horizontal(pl.col(columns).is_not_null()))
            .sort("key", maintain_order=True)
            .filter(pl.col("key").ne_missing(pl.col("key").shift(-1)))
        )
        codes = table["currency"].unique().sort()
        return cls(
            table,
            table["key"].to_numpy(),
            np.append(table["row"].to_numpy(), -1),
            np.append(table["day"].to_numpy(), np.nan),
            np.vstack([table.select(columns).to_numpy(), np.full(len(columns), np.nan)]),
            np.append(table["currency"].cast(pl.Enum(codes)).to_physical().to_numpy(), len(codes)),
            codes.extend_constant(None, 1),
        )

    def find_latest_indexes(self, rows: np.ndarray, days: np.ndarray | float) -> np.ndarray:
        """Return the index of each row's last entry up to its day, or -1. The arguments are broadcast."""
        indexes = self.keys.searchsorted(rows * _ROW_STRIDE + np.asarray(days, np.int64), side="right") - 1
        return np.where(self.rows[indexes] == rows, indexes, -1)

    def find_next_indexes(self, rows: np.ndarray, day: float) -> np.ndarray:
        """Return the index of each row's first entry on or after `day`, or -1."""
        indexes = self.keys.searchsorted(rows * _ROW_STRIDE + int(day))
        return np.where(self.rows[indexes] == rows, indexes, -1)

    def compute_log_changes(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """Return the log ratio of the first column between entries, or NaN if their currencies differ."""
        ratios = np.log(self.amounts[later, 0]) - np.log(self.amounts[earlier, 0])
        return np.where(self.currencies[earlier] == self.currencies[later], ratios, np.nan)


@dataclass(frozen=True)
class MarketSeries:
    """The series of the live companies that have a history, including their current rows."""

    rows: np.ndarray
    labels: pl.DataFrame  # the `industry` and `sector` of `rows`
    values: Series
    prices: Series
    statements: Series

    @classmethod
    def from_catalog(cls, catalog: Catalog) -> Self:
        figures, prices = catalog.history.figures, catalog.history.prices
        rows = np.flatnonzero(np.diff(figures.offsets) + np.diff(prices.offsets))
        rows = rows[catalog.live_mask[rows]]
        companies = catalog.get_table(rows)
        current = (
            companies.with_columns(row=rows, day=KNOWN_DAY.cast(pl.Int64))
            .with_columns(is_written=catalog.overlay.stale_mask[rows])
            .drop_nulls("day")
        )
        # On one day a later write replaces the history, which replaces a row that was filled from it.
        parts = current.filter(~pl.col("is_written")), _add_keys(figures), current.filter("is_written")
        table = pl.concat(part.select("row", "day", "equity_value", *STATEMENT_FIELDS) for part in parts)
        table = table.with_columns(pl.col("currency").fill_null(catalog.currency))
        values = table.select("row", "day", "currency", "equity_value").filter(pl.col("equity_value") > 0)
        return cls(
            rows,
            companies.select("industry", "sector"),
            Series.from_table(values, ("equity_value",)),
            Series.from_table(_add_keys(prices).with_columns(currency=pl.lit("")), ("share_price",)),
            Series.from_table(table.drop("equity_value"), STATEMENT_COLUMNS),
        )


def _add_keys(entries: DatedEntries) -> pl.DataFrame:
    counts = np.diff(entries.offsets)
    return entries.table.with_columns(
        row=np.arange(len(counts)).repeat(counts), day=entries.days.astype(np.int64)
    )
