"""Finds the direct links, and the paths of two or three links, between one company and others."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import Relation
from peerscope_model.numeric.arrays import isin_sorted
from peerscope_model.numeric.sparse import get_sparse_row
from peerscope_model.retrieval.features import CompanyFeatures

HUB_DEGREE = 500  # above this, a company's links are searched and never enumerated
MAX_PATHS = 2
MAX_FIRST_HOPS = 20
MAX_SKIPPED_HUBS = 20
_NO_ROWS = np.empty(0, np.int64)

# A relation's type, and whether it is outgoing from the company at the start of the step.
type PathStep = tuple[str, bool]
# The intermediate rows, and the steps from one end to the other.
type LinkPath = tuple[list[int], list[PathStep]]
type LinkLookup = StoredLinkLookup | SuppliedLinkLookup


class Connection(NamedTuple):
    """How two companies are linked."""

    direct_steps: list[PathStep]
    common_competitors: np.ndarray
    paths: list[LinkPath]  # through companies other than `common_competitors`


class StoredLinkLookup:
    """The links of a company in the catalog. Row arguments and results are sorted, and results are live."""

    def __init__(self, catalog: Catalog, base_features: CompanyFeatures, row: int) -> None:
        self._catalog, self._base_features, self.row = catalog, base_features, row
        self.degree = catalog.get_degree(row)
        self.is_hub = self.degree > HUB_DEGREE and row < len(base_features)

    @cached_property
    def rows(self) -> np.ndarray:
        """All linked rows, or for a hub only its competitors and its strongest other links."""
        if not self.is_hub:
            return self._catalog.get_linked_rows(self.row)
        strongest_rows = np.sort(get_sparse_row(self._base_features.non_peer_edges, self.row).indices)
        competitor_rows = np.array(self._catalog.get_competitor_rows(self.row), np.int64)
        return np.union1d(self.filter_linked(strongest_rows), competitor_rows)

    def filter_linked(self, rows: np.ndarray) -> np.ndarray:
        if self.is_hub:
            return self._catalog.filter_linked_rows(self.row, rows)
        return rows[isin_sorted(self.rows, rows)]

    def filter_competitors(self, rows: np.ndarray) -> np.ndarray:
        return self._catalog.filter_linked_rows(self.row, rows, competitors_only=True)

    def get_steps(self, other_row: int | None) -> list[PathStep]:
        """Return one step for each relation with `other_row`."""
        if other_row is None or not self.degree:
            return []
        if not (relations := self._catalog.get_relations_between(self.row, other_row)):
            return []
        (steps,) = group_steps_by_company(self._catalog.get_id(self.row), relations).values()
        return steps


class SuppliedLinkLookup:
    """The links of a company that a request supplies, with the interface of `StoredLinkLookup`."""

    is_hub = False

    def __init__(self, catalog: Catalog, company: Company, row: int | None) -> None:
        self._steps_by_row = {
            other_row: steps
            for other_id, steps in group_steps_by_company(company.id, company.relations).items()
            if (other_row := catalog.find_row(other_id)) is not None and other_row != row
        }
        self.row, self.degree = row, len(self._steps_by_row)
        self.rows = np.array(sorted(self._steps_by_row), np.int64)

    def filter_linked(self, rows: np.ndarray) -> np.ndarray:
        return rows[isin_sorted(self.rows, rows)]

    def filter_competitors(self, rows: np.ndarray) -> np.ndarray:
        return rows[[has_competitor_step(self.get_steps(row)) for row in rows.tolist()]]

    def get_steps(self, other_row: int | None) -> list[PathStep]:
        return [] if other_row is None else self._steps_by_row.get(other_row, [])


class PathFinder:
    """Finds connections from one `source` company, caching what all its targets share.

    No path passes through a company with over `max_degree` links, such as a fund that holds most companies.
    """

    def __init__(
        self,
        catalog: Catalog,
        base_features: CompanyFeatures,
        source: LinkLookup,
        max_degree: float = math.inf,
    ) -> None:
        self._catalog, self._base_features, self._source = catalog, base_features, source
        self._max_degree = max_degree

    def find_connection(self, target: LinkLookup) -> Connection:
        """Return the direct links and two-link paths. Only if there are none, try a three-link path."""
        source = self._source
        direct_steps = (
            source.get_steps(target.row) if source.is_hub or target.row in self._linked_rows else []
        )
        is_supplied = isinstance(source, SuppliedLinkLookup) or isinstance(target, SuppliedLinkLookup)
        if not direct_steps and is_supplied:  # A supplied link is recorded at only one of its ends.
            direct_steps = _reverse_steps(target.get_steps(source.row))
        if not (source.degree and target.degree):
            return Connection(direct_steps, _NO_ROWS, [])
        common_rows = self._drop_endpoints(find_common_neighbors(source, target), target)
        if not len(common_rows):
            return Connection(direct_steps, _NO_ROWS, [] if direct_steps else self._find_long_path(target))
        competitors = source.filter_competitors(common_rows)
        competitors = target.filter_competitors(competitors) if len(competitors) else competitors
        other_rows = common_rows[~isin_sorted(competitors, common_rows)]
        paths = [
            ([row], [source.get_steps(row)[0], _reverse_steps(target.get_steps(row))[0]])
            for row in self._select_intermediates(other_rows, MAX_PATHS)
        ]
        return Connection(direct_steps, competitors, paths)

    @cached_property
    def _linked_rows(self) -> set[int]:
        return set(self._source.rows.tolist())

    @cached_property
    def _first_hops(self) -> list[StoredLinkLookup]:
        rows = self._select_intermediates(self._source.rows, MAX_FIRST_HOPS)
        return [StoredLinkLookup(self._catalog, self._base_features, row) for row in rows]

    @cached_property
    def _second_hop_rows(self) -> np.ndarray:
        """The rows that are linked to a first hop that is not a hub."""
        return np.unique(
            np.concatenate([_NO_ROWS, *(hop.rows for hop in self._first_hops if not hop.is_hub)])
        )

    def _select_intermediates(self, sorted_rows: np.ndarray, limit: int) -> list[int]:
        rows = select_first_by_id(self._catalog, sorted_rows, limit + MAX_SKIPPED_HUBS)
        return list(islice((row for row in rows if self._catalog.get_degree(row) <= self._max_degree), limit))

    def _drop_endpoints(self, rows: np.ndarray, target: LinkLookup) -> np.ndarray:
        return rows[(rows != self._source.row) & (rows != target.row)] if len(rows) else rows

    def _find_long_path(self, target: LinkLookup) -> list[LinkPath]:
        """Return the first three-link path to `target` in id order, or an empty list."""
        reachable_rows = target.filter_linked(self._second_hop_rows)
        for hop in self._first_hops:
            if not (hop.is_hub or len(reachable_rows)):
                continue
            rows = find_common_neighbors(hop, target) if hop.is_hub else hop.filter_linked(reachable_rows)
            for row in self._select_intermediates(self._drop_endpoints(rows, target), 1):
                last_step = _reverse_steps(target.get_steps(row))[0]
                return [
                    ([hop.row, row], [self._source.get_steps(hop.row)[0], hop.get_steps(row)[0], last_step])
                ]
        return []


def group_steps_by_company(
    company_id: str | None, relations: Sequence[Relation]
) -> dict[str, list[PathStep]]:
    """Map the id of each company that `company_id` has `relations` with to the steps that lead to it."""
    steps_by_id: dict[str, list[PathStep]] = {}
    for relation in relations:
        is_outgoing = relation.get("source") in (None, company_id)
        other_id = relation["target"] if is_outgoing else relation["source"]
        steps_by_id.setdefault(other_id or "", []).append((relation.get("type") or "related", is_outgoing))
    return steps_by_id


def has_competitor_step(steps: list[PathStep]) -> bool:
    return any(relation_type == schema.COMPETITOR for relation_type, _ in steps)


def find_common_neighbors(first: LinkLookup, second: LinkLookup) -> np.ndarray:
    """Return the rows linked to both, enumerating only the company with fewer links."""
    smaller, larger = sorted((first, second), key=lambda lookup: (lookup.is_hub, lookup.degree))
    return larger.filter_linked(smaller.rows)


def select_first_by_id(catalog: Catalog, sorted_rows: np.ndarray, limit: int) -> list[int]:
    """Return the `limit` rows with the smallest ids. Row order is id order only among base rows."""
    base_row_count = catalog.base_row_count
    if not len(sorted_rows) or sorted_rows[-1] < base_row_count:
        return sorted_rows[:limit].tolist()
    rows = {*sorted_rows[:limit].tolist(), *sorted_rows[sorted_rows >= base_row_count].tolist()}
    return sorted(rows, key=catalog.get_id)[:limit]


def _reverse_steps(steps: list[PathStep]) -> list[PathStep]:
    return [(relation_type, not is_outgoing) for relation_type, is_outgoing in steps]
