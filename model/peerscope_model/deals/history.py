"""Dated acquisitions and investments, as arrays that are grouped by buyer."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.data import schema
from peerscope_model.data.records import Relation
from peerscope_model.deals.summaries import list_entries
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.numeric.arrays import mark_repeats
from peerscope_model.numeric.jit import freeze_array

DAYS_PER_YEAR = 365.25
UNDATED_AGE = 5.0  # The assumed age of an undated deal, in years.
# Ages count from this quantile of the dates, so that a few wrong dates in the future change nothing.
_PRESENT_QUANTILE = 0.99


@dataclass(frozen=True, eq=False)
class Deals:
    """The relations of one type, one per pair of companies, sorted by buyer and then from the latest."""

    buyers: np.ndarray
    targets: np.ndarray
    years: np.ndarray  # Fractional calendar years; NaN if undated.

    @classmethod
    def from_arrays(cls, buyers: np.ndarray, targets: np.ndarray, years: np.ndarray) -> Self:
        order = np.lexsort((years, targets, buyers))
        order = order[~mark_repeats(buyers[order], targets[order])]
        order = order[np.lexsort((-years[order], buyers[order]))]
        return cls(buyers[order].astype(np.int32), targets[order].astype(np.int32), years[order])

    @classmethod
    def from_graph(cls, graph: RelationGraph, relation_type: str) -> Self:
        indexes = np.flatnonzero(graph.match_types([relation_type]))
        buyers = graph.outgoing_offsets.searchsorted(indexes, side="right") - 1
        return cls.from_arrays(
            buyers, graph.targets[indexes], _parse_years(graph.dates)[graph.date_codes[indexes]]
        )

    def __len__(self) -> int:
        return len(self.buyers)

    @cached_property
    def present_year(self) -> float:
        years = self.years[~np.isnan(self.years)]
        return float(np.quantile(years, _PRESENT_QUANTILE, method="lower")) if len(years) else np.nan

    @cached_property
    def _offsets(self) -> np.ndarray:
        """The CSR offsets by buyer row, up to the last buyer."""
        return freeze_array(np.append(0, np.bincount(self.buyers).cumsum()), np.int32)

    def compute_ages(self, year: float) -> np.ndarray:
        return np.nan_to_num((year - self.years).clip(0), nan=UNDATED_AGE).astype(np.float32)

    def select_deals(self, keep_mask: np.ndarray) -> Self:
        return type(self)(self.buyers[keep_mask], self.targets[keep_mask], self.years[keep_mask])

    def count_deals(self, buyers: np.ndarray) -> np.ndarray:
        return self._offsets.take(buyers + 1, mode="clip") - self._offsets.take(buyers, mode="clip")

    def find_indexes(self, buyers: np.ndarray, limit: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the concatenated indexes of each buyer's latest `limit` deals, and their count per buyer."""
        return list_entries(self._offsets, np.array(buyers, np.int32), limit or len(self))

    def apply_overlay(self, catalog: Catalog, relation_type: str) -> Self:
        """Return the snapshot's deals as the writes in `catalog` have changed them."""
        stale_mask = catalog.overlay.stale_mask
        if not stale_mask.any():
            return self
        relations = [
            *catalog.get_relations(row, relation_type) for row in catalog.overlay.changed_rows.tolist()
        ]
        unchanged = self.select_deals(~stale_mask[self.buyers] & ~stale_mask[self.targets])
        return unchanged.add_relations(catalog, relations)

    def add_relations(
        self,
        catalog: Catalog,
        relations: Iterable[Relation],
        own_id: str | None = None,
        own_row: int | None = None,
    ) -> Self:
        """Add `relations`. If `own_row` is given, it is the row of the endpoint `own_id`."""

        def find_row(company_id: str | None) -> int | None:
            return (
                own_row
                if own_row is not None and company_id == own_id
                else catalog.find_row(company_id or "")
            )

        added = [
            (buyer, target, relation.get("date"))
            for relation in relations
            if (buyer := find_row(relation.get("source"))) is not None
            and (target := find_row(relation.get("target"))) is not None
        ]
        if not added:
            return self
        buyers, targets, dates = zip(*added, strict=True)
        return self.from_arrays(
            np.append(self.buyers, buyers),
            np.append(self.targets, targets),
            np.append(self.years, _parse_years(dates)),
        )


def _parse_years(dates: Iterable[str | None]) -> np.ndarray:
    """Return the middle of each date's period, so that its whole part is the calendar year."""
    days = np.array([sum(schema.parse_day_range(date)) / 2 for date in dates])
    years = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]").astype("datetime64[Y]")
    day_of_year = days - years.astype("datetime64[D]").astype(np.int64)
    return 1970 + years.astype(np.int64) + day_of_year / DAYS_PER_YEAR
