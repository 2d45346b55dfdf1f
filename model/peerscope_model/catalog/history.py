"""The dated figures and share prices of a snapshot's companies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.data import schema
from peerscope_model.data.dataset import Dataset

FIGURE_COLUMNS = ("employees", "revenue_growth", *schema.MONEY_COLUMNS)


@dataclass(frozen=True)
class DatedEntries:
    """A table sorted by company and date. Those of row `r` are `table[offsets[r] : offsets[r + 1]]`."""

    table: pl.DataFrame
    days: np.ndarray  # The last day of each entry's `as_of`, counted from 1970.
    offsets: np.ndarray

    @classmethod
    def from_table(cls, table: pl.DataFrame, row_count: int) -> Self:
        """`table` has the columns `row` and `day`, which are sorted and then dropped."""
        table = table.sort("row", "day", maintain_order=True)
        offsets = np.searchsorted(table["row"].to_numpy(), np.arange(row_count + 1))
        return cls(table.drop("row", "day"), table["day"].to_numpy(), offsets)

    def get_slice(self, row: int) -> slice:
        """Return the range of a company's entries. It is empty for a row that the snapshot lacks."""
        if not 0 <= row < len(self.offsets) - 1:
            return slice(0, 0)
        return slice(self.offsets.item(row), self.offsets.item(row + 1))

    def find_latest_indexes(self, day: float, column: str | None = None) -> np.ndarray:
        """Return for each company the index of its last entry up to `day` that has `column`, or -1."""
        known_mask = self.days <= day
        if column:
            known_mask &= self.table[column].is_not_null().to_numpy()
        indexes = np.concatenate([[-1], np.flatnonzero(known_mask)])
        latest_indexes = indexes[np.searchsorted(indexes, self.offsets[1:]) - 1]
        return np.where(latest_indexes >= self.offsets[:-1], latest_indexes, -1)


@dataclass(frozen=True)
class History:
    """The `history` table, split in two because daily prices far outnumber statements and values."""

    figures: DatedEntries  # The columns of `schema.HISTORY`, except `id` and `share_price`.
    prices: DatedEntries  # `share_price` alone.

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        table = dataset.history.with_columns(
            row=dataset.find_rows(dataset.history["id"]),
            day=schema.parse_last_day(pl.col("as_of")).to_physical(),
        ).drop_nulls("day")
        figures = table.filter(pl.any_horizontal(pl.col(FIGURE_COLUMNS).is_not_null()))
        prices = table.filter(pl.col("share_price") > 0).select("row", "day", "share_price")
        row_count = dataset.companies.height
        return cls(
            DatedEntries.from_table(figures.drop("id", "share_price"), row_count),
            DatedEntries.from_table(prices, row_count),
        )
