"""The change journal: what each build changed, carried from snapshot to snapshot.

It lets the live snapshot reconstruct an earlier one's companies and relations after that one is pruned.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.data import schema
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.numeric.arrays import isin_sorted
from peerscope_model.portfolios.gaps import TEXT_COLUMNS
from peerscope_model.snapshot import Snapshot, SnapshotWriter, load_dataclass, save_dataclass

# The oldest builds are dropped beyond either limit, but the latest build's changes are always kept.
MAX_BUILD_COUNT = 1_000
MAX_ROW_COUNT = 1_000_000

COMPANY_COLUMNS = [column for column in schema.COMPANIES if column not in TEXT_COLUMNS]
RELATION_KEY = ["source", "target", "type"]
RELATION_COLUMNS = [*RELATION_KEY, "date"]

_SNAPSHOT_KEY = "journal"
_CHUNK_ROW_COUNT = 50_000


@dataclass(frozen=True)
class ChangeJournal:
    """Each table row is an item's state in `snapshot`, and the next build changed that item.

    `was_present` is false for an item that the next build added. Rows are in the order of `build_times`.
    """

    build_times: dict[str, str]  # By snapshot id, oldest first. Loading adds the snapshot's own.
    companies: pl.DataFrame  # COMPANY_COLUMNS, `was_present` and `snapshot`.
    relations: pl.DataFrame  # RELATION_COLUMNS, `was_present` and `snapshot`.

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        journal = load_dataclass(snapshot, _SNAPSHOT_KEY, cls)
        return replace(journal, build_times=journal.build_times | {snapshot.id: snapshot.manifest["created"]})

    def select_since(self, snapshot_id: str) -> Self:
        """Return the journal from `snapshot_id` on."""
        snapshot_ids = list(self.build_times)
        snapshot_ids = snapshot_ids[snapshot_ids.index(snapshot_id) :]
        is_selected = pl.col("snapshot").is_in(snapshot_ids)
        build_times = {selected_id: self.build_times[selected_id] for selected_id in snapshot_ids}
        return type(self)(build_times, self.companies.filter(is_selected), self.relations.filter(is_selected))


def write_journal(
    writer: SnapshotWriter, previous: Snapshot | None, erased_ids: Collection[str] = ()
) -> None:
    """Store the journal of `previous`, extended by its differences from the catalog in `writer`."""
    baseline = previous or writer
    companies, relations = (
        table.with_columns(snapshot=pl.lit(baseline.id))
        for table in (_diff_companies(baseline, writer), _diff_relations(baseline, writer))
    )
    journal = ChangeJournal({}, companies, relations)
    if previous:
        earlier = ChangeJournal.from_snapshot(previous)
        companies, relations = earlier.companies.vstack(companies), earlier.relations.vstack(relations)
        erased = pl.Series(list(erased_ids), dtype=pl.String).implode()
        companies = companies.remove(pl.col("id").is_in(erased))
        relations = relations.remove(pl.col("source").is_in(erased) | pl.col("target").is_in(erased))
        row_counts = dict(pl.concat([companies["snapshot"], relations["snapshot"]]).value_counts().rows())
        snapshot_ids = list(earlier.build_times)[-MAX_BUILD_COUNT:]
        while len(snapshot_ids) > 1 and sum(row_counts.get(name, 0) for name in snapshot_ids) > MAX_ROW_COUNT:
            del snapshot_ids[0]
        journal = ChangeJournal(earlier.build_times, companies, relations).select_since(snapshot_ids[0])
    save_dataclass(writer, _SNAPSHOT_KEY, journal)


def decode_relation_table(graph: RelationGraph, ids: pl.Series, indexes: np.ndarray) -> pl.DataFrame:
    """Return the RELATION_COLUMNS of the relations at `indexes`. `ids` has the id of each company row."""
    columns = (
        ids.gather(graph.outgoing_offsets.searchsorted(indexes, side="right") - 1),
        ids.gather(graph.targets[indexes]),
        pl.Series(graph.type_names, dtype=pl.String).gather(graph.type_codes[indexes]),
        pl.Series(graph.dates, dtype=pl.String).gather(graph.date_codes[indexes]),
    )
    return pl.DataFrame(dict(zip(RELATION_COLUMNS, columns, strict=True)))


def _diff_companies(earlier: Snapshot, later: Snapshot) -> pl.DataFrame:
    before, after = (
        snapshot.read_table("catalog.companies")[COMPANY_COLUMNS] for snapshot in (earlier, later)
    )
    replaced = before.join(after, on=COMPANY_COLUMNS, how="anti", nulls_equal=True)
    added = after.select("id").join(before, on="id", how="anti")
    return pl.concat(
        [replaced.with_columns(was_present=True), added.with_columns(was_present=False)], how="diagonal"
    )


def _diff_relations(earlier: Snapshot, later: Snapshot) -> pl.DataFrame:
    """Compare relations as integer keys, in chunks of source companies: there may be 50 million."""
    graphs = [RelationGraph.open(snapshot) for snapshot in (earlier, later)]
    id_columns = [snapshot.read_table("catalog.companies")["id"] for snapshot in (earlier, later)]
    all_ids = pl.concat(id_columns).unique().sort()
    all_types = list(dict.fromkeys([*graph.type_names for graph in graphs]))
    # Both snapshots are sorted by id, so these numbers ascend with the row.
    company_numbers = [all_ids.search_sorted(ids).to_numpy().astype(np.int64) for ids in id_columns]
    type_numbers = {name: number for number, name in enumerate(all_types)}

    def compute_keys(side: int, first_number: int) -> tuple[int, np.ndarray]:
        graph, numbers = graphs[side], company_numbers[side]
        start, stop = numbers.searchsorted([first_number, first_number + _CHUNK_ROW_COUNT])
        offsets = graph.outgoing_offsets[start : stop + 1]
        entries = slice(offsets[0], offsets[-1])
        pair_keys = (
            numbers[start:stop].repeat(np.diff(offsets)) * len(all_ids) + numbers[graph.targets[entries]]
        )
        types = np.array([type_numbers[name] for name in graph.type_names])[graph.type_codes[entries]]
        return offsets[0], pair_keys * len(all_types) + types

    tables = []
    for first_number in range(0, len(all_ids), _CHUNK_ROW_COUNT):
        chunks = [compute_keys(side, first_number) for side in (0, 1)]
        for side, (start, keys) in enumerate(chunks):
            is_unmatched = ~isin_sorted(np.sort(chunks[1 - side][1], kind="stable"), keys)
            table = decode_relation_table(
                graphs[side], id_columns[side], start + np.flatnonzero(is_unmatched)
            )
            tables.append(table.with_columns(was_present=side == 0))
    return pl.concat(tables)
