"""Relations and affiliations as they are now: the snapshot's relation graph merged with the overlay."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import cast

import numpy as np
import polars as pl

from peerscope_model.catalog.overlay import Overlay
from peerscope_model.data import schema
from peerscope_model.data.records import Affiliation, Relation, get_other_endpoint
from peerscope_model.graph.interleaving import select_top_links
from peerscope_model.numeric.arrays import find_run_starts


class LiveRelations:
    """Link queries by company row. `Catalog` documents the methods that it forwards.

    A hub has tens of thousands of relations, so only `get_relations` creates a record for each of them.
    """

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        self._base, self._graph = overlay.base, overlay.base.graph
        # By row, then by the other company's id: the relations that replace the snapshot's for that pair.
        self._replaced: dict[int, dict[str, list[Relation]]] = defaultdict(dict)
        for row, change in overlay.changes.items():
            for other_id, relations in change.replaced_relations.items():
                self._replaced[row][other_id] = relations
                other_row = overlay.find_row(other_id)
                if other_row is not None and other_row not in overlay.changes:
                    self._replaced[other_row][change.id] = relations

    def get_relations(self, row: int, relation_type: str | None) -> list[Relation]:
        if change := self._overlay.changes.get(row):
            return self._drop_deleted(_filter_by_type(change.company.relations, relation_type))
        relations = self._base.get_relations(row, relation_type)
        if replaced := self._replaced.get(row):
            company_id = self._overlay.get_id(row)
            relations = [link for link in relations if get_other_endpoint(link, company_id) not in replaced]
            relations += [*_filter_by_type(links, relation_type) for links in replaced.values()]
        return self._drop_deleted(relations)

    def get_top_relations(self, row: int, limit: int) -> tuple[list[Relation], int]:
        overlay, graph, skipped_count = self._overlay, self._graph, 0
        if row in overlay.changes or self.get_degree(row) <= limit:
            relations = self.get_relations(row, None)
        else:
            neighbors, replaced = graph.get_neighbor_rows(row), self._replaced.get(row, {})
            replaced_rows = [other for other in map(overlay.find_row, replaced) if other is not None]
            keep_mask = overlay.live_mask[neighbors] & ~np.isin(neighbors, replaced_rows)
            relations = graph.decode_relations(
                graph.find_top_relations(row, keep_mask, limit), self._base.ids
            )
            skipped_count = int(keep_mask.sum()) - len(relations)
            relations += self._drop_deleted([*links for links in replaced.values()])
        return select_top_links(relations, limit), skipped_count + max(0, len(relations) - limit)

    def get_relations_between(self, row: int, other_row: int) -> list[Relation]:
        replaced = self._replaced.get(row)
        relations = replaced.get(self._overlay.get_id(other_row)) if replaced else None
        if relations is None:
            if max(row, other_row) >= self._base.row_count:
                return []
            indexes = self._graph.find_relations_between(row, other_row)
            relations = self._graph.decode_relations(indexes, self._base.ids)
        return self._drop_deleted(relations)

    def has_base_relations(self, row: int) -> bool:
        if row >= self._base.row_count or row in self._replaced:
            return False
        overlay = self._overlay
        return not overlay.deleted_ids or bool(overlay.live_mask[self._graph.get_neighbor_rows(row)].all())

    def get_linked_rows(self, row: int) -> np.ndarray:
        base_rows = (
            self._graph.get_neighbor_rows(row) if row < self._base.row_count else np.zeros(0, np.int64)
        )
        rows = np.sort(self._update_neighbors(row, base_rows, None))
        return rows[find_run_starts(rows)]

    def get_competitor_rows(self, row: int) -> list[int]:
        rows = self._graph.get_competitor_rows(row).tolist() if row < self._base.row_count else []
        if row in self._replaced or (rows and self._overlay.deleted_ids):
            return sorted(set(self._update_neighbors(row, rows, schema.COMPETITOR).tolist()))
        return rows

    def get_degree(self, row: int) -> int:
        base_degree = self._graph.get_degree(row) if row < self._base.row_count else 0
        return base_degree + len(self._replaced.get(row, ()))

    def filter_linked_rows(self, row: int, candidates: np.ndarray, competitors_only: bool) -> np.ndarray:
        if row < self._base.row_count:
            base_candidates = candidates[: candidates.searchsorted(self._base.row_count)]
            base_rows = self._graph.filter_linked_rows(row, base_candidates, competitors_only)
        else:
            base_rows = candidates[:0]
        rows = self._update_neighbors(row, base_rows, schema.COMPETITOR if competitors_only else None)
        return np.intersect1d(rows, candidates) if row in self._replaced else rows

    def iter_acquisition_rows(self) -> Iterator[int]:
        """Yield the rows that may have a new acquirer."""
        for row, replaced in self._replaced.items():
            if any(_filter_by_type(relations, schema.ACQUISITION) for relations in replaced.values()):
                yield row

    def get_affiliations(self, row: int) -> list[Affiliation]:
        change = self._overlay.changes.get(row)
        return change.company.affiliations if change else self._graph.get_affiliations(row)

    def find_party_affiliations(self, party_ids: Collection[str], limit_per_party: int) -> list[Affiliation]:
        overlay, party_ids = self._overlay, set(party_ids)
        base_rows, base_table = self._graph.find_party_affiliations(party_ids)
        current_mask = ~overlay.stale_mask[base_rows]
        changed = [
            (row, affiliation)
            for row, company in zip(overlay.changed_rows.tolist(), overlay.changed_companies, strict=True)
            for affiliation in company.affiliations
            if affiliation["party"] in party_ids
        ]
        changed_table = schema.build_table((affiliation for _, affiliation in changed), schema.AFFILIATIONS)
        table = base_table.filter(current_mask).vstack(changed_table)
        rows = np.append(base_rows[current_mask], np.array([row for row, _ in changed], np.int64))
        table = table[np.lexsort((rows, overlay.inverse_popularity[rows]))]
        table = table.filter(pl.int_range(pl.len()).over("party") < limit_per_party)
        return cast("list[Affiliation]", table.rows(named=True))

    def _drop_deleted(self, relations: list[Relation]) -> list[Relation]:
        if not (deleted_ids := self._overlay.deleted_ids):
            return relations
        return [link for link in relations if deleted_ids.isdisjoint((link["source"], link["target"]))]

    def _update_neighbors(
        self, row: int, base_rows: np.ndarray | list[int], relation_type: str | None
    ) -> np.ndarray:
        """Return the live rows linked to `row` by `relation_type`, given those linked in the snapshot."""
        overlay, rows = self._overlay, np.asarray(base_rows, np.int64)
        if replaced := self._replaced.get(row):
            relations_by_row = {
                other_row: relations
                for other_id, relations in replaced.items()
                if (other_row := overlay.find_row(other_id)) is not None
            }
            linked = [
                other for other, links in relations_by_row.items() if _filter_by_type(links, relation_type)
            ]
            rows = np.append(rows[~np.isin(rows, list(relations_by_row))], np.array(linked, np.int64))
        return rows[overlay.live_mask[rows]]


def _filter_by_type(relations: list[Relation], relation_type: str | None) -> list[Relation]:
    if relation_type is None:
        return relations
    return [relation for relation in relations if relation.get("type") == relation_type]
