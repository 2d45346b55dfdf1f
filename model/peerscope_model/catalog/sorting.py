"""A total order of companies by one column, with keyset pagination."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl


class SortKey(NamedTuple):
    value: str | float | None
    id: str


@dataclass(frozen=True)
class SortOrder:
    """Unknown values come last in both directions, and ties break by ascending id."""

    values: pl.Series  # by row
    ids: pl.Series  # by row
    descending: bool
    rows: np.ndarray  # in sorted order
    ranks: np.ndarray  # each row's index in `rows`

    @classmethod
    def from_values(cls, values: pl.Series, ids: pl.Series, descending: bool) -> Self:
        order = pl.arg_sort_by("value", "id", descending=[descending, False], nulls_last=True)
        rows = pl.DataFrame({"value": values, "id": ids}).select(order).to_series().to_numpy()
        ranks = np.empty_like(rows)
        ranks[rows] = np.arange(len(rows))
        return cls(values, ids, descending, rows, ranks)

    def get_key(self, row: int) -> SortKey:
        return SortKey(self.values[row], self.ids[row])

    def accepts_key(self, key: SortKey) -> bool:
        """Return whether `key` can be compared with this column's values."""
        return key.value is None or isinstance(key.value, str) == (self.values.dtype == pl.String)

    def select_page(self, allowed_mask: np.ndarray, after: SortKey | None, limit: int) -> np.ndarray:
        """Return the first `limit` rows of `allowed_mask` that sort after the key `after`."""
        ranks = self.ranks[np.flatnonzero(allowed_mask)]
        if after:
            ranks = ranks[
                ranks >= bisect_left(self.rows, True, key=lambda row: self._follows(int(row), after))
            ]
        if len(ranks) > limit:
            ranks = np.partition(ranks, limit)[:limit]
        return self.rows[np.sort(ranks)].astype(np.int64)

    def _follows(self, row: int, key: SortKey) -> bool:
        value = self.values[row]
        if value == key.value:
            return (self.ids[row] or "") > key.id
        if value is None or key.value is None:
            return value is None
        return value < key.value if self.descending else value > key.value
