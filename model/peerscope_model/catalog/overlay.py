"""The overlay: the companies that were written or deleted since a snapshot, as an immutable value.

A changed company keeps its row, and a new one is appended after the snapshot's rows. The catalog, ranking and
valuation all read these rows from the one overlay, and derive only their own features from it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from peerscope_model.catalog.base import MAX_INVERSE_POPULARITY, BaseCatalog
from peerscope_model.catalog.duplicates import cluster_name_matches
from peerscope_model.catalog.name_index import NameIndex, PackedKeys, pack_keys
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import (
    CompanyFields,
    Relation,
    build_company_table,
    get_other_endpoint,
    parse_company_row,
)
from peerscope_model.numeric.arrays import mark_repeats


class PrivateCompany(NamedTuple):
    """A workspace's own fields of a company, and the UTC times of their first and last write."""

    fields: CompanyFields
    created: str
    updated: str


@dataclass(frozen=True, eq=False)
class ChangedCompany:
    """A written company, with the data derived from comparing it with the snapshot."""

    id: str
    company: Company
    base_row: int | None  # None if it is not in the snapshot
    keys: PackedKeys
    has_name_match: bool  # whether another company in the snapshot has its name
    # By the other company's id: all current relations of each pair that differs from the snapshot.
    replaced_relations: dict[str, list[Relation]]


@dataclass(frozen=True, eq=False)
class Overlay:
    """The writes on top of `base`. It is thread-safe, and its arrays are read-only."""

    base: BaseCatalog
    changes: Mapping[int, ChangedCompany]  # by row, in input order; includes any that are also deleted
    added_rows: Mapping[str, int]  # by id, for the companies that are not in the snapshot
    deleted_ids: frozenset[str]
    changed_rows: np.ndarray  # the rows of `changes` that are not deleted
    live_mask: np.ndarray  # false for deleted rows
    stale_mask: np.ndarray  # true for changed and deleted rows, whose snapshot data no longer applies
    canonical_rows: np.ndarray  # for each row, the first row that is the same company
    name_index: NameIndex  # of `changed_rows`
    private_rows: Mapping[int, PrivateCompany] = frozendict()  # of `changed_rows`; only in a workspace
    party_names: Mapping[str, str] = frozendict()  # by id; only in a workspace

    @property
    def base_row_count(self) -> int:
        return self.base.row_count

    @property
    def row_count(self) -> int:
        return len(self.live_mask)

    @cached_property
    def changed_companies(self) -> list[Company]:
        """The company of each of `changed_rows`."""
        return [self.changes[row].company for row in self.changed_rows.tolist()]

    @cached_property
    def deleted_rows(self) -> np.ndarray:
        """The tombstones, sorted."""
        return _make_read_only(np.flatnonzero(~self.live_mask))

    @cached_property
    def stale_rows(self) -> frozenset[int]:
        return frozenset(np.flatnonzero(self.stale_mask).tolist())

    @cached_property
    def row_indexes(self) -> np.ndarray:
        """Each row's index in `changed_rows`, or -1."""
        indexes = np.full(self.row_count, -1, np.int32)
        indexes[self.changed_rows] = np.arange(len(self.changed_rows))
        return _make_read_only(indexes)

    @cached_property
    def inverse_popularity(self) -> np.ndarray:
        """The search order of each row. Added companies come last."""
        if not self.added_rows:
            return self.base.inverse_popularity
        added = np.full(len(self.added_rows), MAX_INVERSE_POPULARITY, np.int16)
        return _make_read_only(np.append(self.base.inverse_popularity, added))

    @cached_property
    def duplicate_groups(self) -> dict[int, list[int]]:
        """The sorted group of each row that has duplicates."""
        groups: dict[int, list[int]] = {}
        for row in np.flatnonzero(self.canonical_rows != np.arange(self.row_count)).tolist():
            canonical_row = self.canonical_rows.item(row)
            groups[row] = groups.setdefault(canonical_row, [canonical_row])
            groups[row].append(row)
        return groups

    def get_index(self, row: int) -> int:
        """Return the index of `row` in `changed_rows`, or -1. `row` may be out of range."""
        return self.row_indexes.item(row) if row in self.changes else -1

    def find_row(self, company_id: str) -> int | None:
        """Return the row of `company_id`, or None if it is unknown or deleted."""
        if company_id in self.deleted_ids:
            return None
        row = self.base.ids.find_row(company_id)
        return self.added_rows.get(company_id) if row is None else row

    def get_id(self, row: int) -> str:
        return self.base.ids[row] if row < self.base.row_count else self.changes[row].id

    def get_name(self, row: int) -> str:
        """Return the company's name, or its id if it has none."""
        if change := self.changes.get(row):
            return change.company.fields.get("name") or change.id
        return self.base.summaries.get_name(row)

    def get_fields(self, row: int) -> CompanyFields:
        return _get_fields(self.base, self.changes, row)


class OverlayBuilder:
    """Builds overlays on one snapshot.

    Every write rebuilds the overlay from all changes so far, so this class caches the work per company.
    It is thread-safe: a race only repeats work.
    """

    def __init__(self, base: BaseCatalog) -> None:
        self._base = base
        self._changes_by_id: dict[str, ChangedCompany] = {}
        # The latest result of `cluster_name_matches` for each affected group, keyed by its members.
        self._clusters: dict[tuple[int | ChangedCompany, ...], list[int]] = {}
        # The latest result of `build_changed_table`, and the index of each company in it.
        self._cached_table: tuple[pl.DataFrame, dict[ChangedCompany, int]] = build_company_table([]), {}

    def build_overlay(self, changed: Iterable[Company] = (), deleted_ids: Collection[str] = ()) -> Overlay:
        """Build the overlay for all companies that were `changed` or deleted since the snapshot."""
        return self.assemble_overlay(map(self.analyze_company, changed), deleted_ids)

    def assemble_overlay(self, changed: Iterable[ChangedCompany], deleted_ids: Collection[str]) -> Overlay:
        """Like `build_overlay`, for companies that any builder on this snapshot has analyzed."""
        base, deleted_ids = self._base, frozenset(deleted_ids)
        changes: dict[int, ChangedCompany] = {}
        added_rows: dict[str, int] = {}
        for change in changed:
            row = change.base_row
            if row is None:
                row = added_rows.setdefault(change.id, base.row_count + len(added_rows))
            changes[row] = change

        live_mask = np.ones(base.row_count + len(added_rows), bool)
        deleted_rows = (added_rows.get(id, base.ids.find_row(id)) for id in deleted_ids)
        live_mask[[row for row in deleted_rows if row is not None]] = False
        live_changes = {row: change for row, change in changes.items() if change.id not in deleted_ids}
        changed_rows = np.fromiter(live_changes, np.int64, len(live_changes))
        stale_mask = ~live_mask
        stale_mask[changed_rows] = True

        name_index = NameIndex.from_keys((row, change.keys) for row, change in live_changes.items())
        canonical_rows = base.canonical_rows
        if stale_mask.any():
            canonical_rows = self._update_canonical_rows(live_changes, stale_mask, name_index)
        return Overlay(
            base=base,
            changes=changes,
            added_rows=added_rows,
            deleted_ids=deleted_ids,
            changed_rows=_make_read_only(changed_rows),
            live_mask=_make_read_only(live_mask),
            stale_mask=_make_read_only(stale_mask),
            canonical_rows=_make_read_only(canonical_rows),
            name_index=name_index,
        )

    def build_changed_table(self, overlay: Overlay) -> pl.DataFrame:
        """Return the fields of `overlay.changed_rows` as a table, reusing rows from the previous call."""
        changes = [overlay.changes[row] for row in overlay.changed_rows.tolist()]
        table, indexes = self._cached_table
        uncached = [change for change in changes if change not in indexes]
        indexes = indexes | {change: index for index, change in enumerate(uncached, len(table))}
        table = table.vstack(build_company_table(change.company.fields for change in uncached))
        table = table[pl.Series([indexes[change] for change in changes], dtype=pl.UInt32)]
        self._cached_table = table, {change: index for index, change in enumerate(changes)}
        return table

    def retain_companies(self, ids: Collection[str]) -> None:
        """Evict every other company from the cache."""
        self._changes_by_id = {id: change for id, change in self._changes_by_id.items() if id in ids}

    def add_change(self, change: ChangedCompany) -> None:
        """Cache the result of an earlier `analyze_company` on this snapshot."""
        self._changes_by_id[change.id] = change

    def analyze_company(self, company: Company) -> ChangedCompany:
        """Compare `company` with the snapshot, or return the cached result."""
        base, company_id = self._base, company.fields["id"]
        change = self._changes_by_id.get(company_id)
        if change is None or change.company is not company:
            row, keys = base.ids.find_row(company_id), pack_keys(company.fields)
            matching_rows, _ = base.name_index.find_names(keys.select_name_keys())
            has_name_match = any(other_row != row for other_row in matching_rows.tolist())
            base_relations = [] if row is None else base.get_relations(row)
            replaced_relations = _diff_relations(company_id, base_relations, company.relations)
            change = ChangedCompany(company_id, company, row, keys, has_name_match, replaced_relations)
            self._changes_by_id[company_id] = change
        return change

    def _update_canonical_rows(
        self, changes: Mapping[int, ChangedCompany], stale_mask: np.ndarray, changed_index: NameIndex
    ) -> np.ndarray:
        """Repeat duplicate detection for the names that a change or deletion affects."""
        base = self._base
        # Most names belong to one company only, and need no lookup.
        shared_keys, shared_rows = base.shared_names
        changed_keys = changed_index.name_keys
        matching_rows = [row for row, change in changes.items() if change.has_name_match]
        match_mask = np.isin(changed_index.name_rows, matching_rows) | mark_repeats(changed_keys)
        affected_keys = np.union1d(shared_keys[stale_mask[shared_rows]], changed_keys[match_mask])

        base_rows, base_groups = base.name_index.find_names(affected_keys)
        changed_rows, changed_groups = changed_index.find_names(affected_keys)
        current_mask = ~stale_mask[base_rows]
        rows = np.append(base_rows[current_mask], changed_rows)
        groups = np.append(base_groups[current_mask], changed_groups)

        added_rows = np.arange(base.row_count, len(stale_mask), dtype=np.int32)
        canonical_rows = np.append(base.canonical_rows, added_rows)
        reset_rows = np.append(np.flatnonzero(stale_mask), rows)
        canonical_rows[reset_rows] = reset_rows

        shared_mask = np.bincount(groups)[groups] > 1
        memberships = sorted(zip(groups[shared_mask].tolist(), rows[shared_mask].tolist(), strict=True))
        cached_clusters, clusters = self._clusters, {}
        for _, group in groupby(memberships, itemgetter(0)):
            members = [row for _, row in group]
            key = tuple(changes.get(row, row) for row in members)
            fields = (_get_fields(base, changes, row) for row in members)
            clusters[key] = cached_clusters.get(key) or cluster_name_matches(fields)
            canonical_rows[members] = [members[index] for index in clusters[key]]
        self._clusters = clusters
        return canonical_rows


def _get_fields(base: BaseCatalog, changes: Mapping[int, ChangedCompany], row: int) -> CompanyFields:
    if change := changes.get(row):
        return change.company.fields
    return parse_company_row(base.companies.row(int(row), named=True))


def _diff_relations(
    company_id: str, before: Sequence[Relation], after: Sequence[Relation]
) -> dict[str, list[Relation]]:
    """Return the relations in `after` by the other company's id, for the pairs that differ from `before`."""
    columns = schema.RELATIONS.names()
    old, new = (
        {tuple(map(relation.get, columns)): relation for relation in relations}
        for relations in (before, after)
    )
    differing = (old.get(values) or new[values] for values in old.keys() ^ new.keys())
    replaced: dict[str, list[Relation]] = {
        get_other_endpoint(relation, company_id): [] for relation in differing
    }
    for relation in after if replaced else ():
        if (other_id := get_other_endpoint(relation, company_id)) in replaced:
            replaced[other_id].append(relation)
    return replaced


def _make_read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
