"""The relation graph: the one lossless copy of a snapshot's relations and affiliations.

The catalog answers link queries from it, and valuation reads its date-ordered index. The HGT's graph, the
link matrices of the company features and the baselines' graph are projections that prune or reweight it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypedDict, cast

import numpy as np
import polars as pl

from peerscope_model.data import schema
from peerscope_model.data.dataset import Dataset
from peerscope_model.data.records import Affiliation, Relation
from peerscope_model.graph.dated_edges import (
    DAY_BITS,
    DatedEdges,
    encode_days,
    encode_node_kind,
    encode_relation_type,
    encode_role,
)
from peerscope_model.graph.interleaving import argsort_round_robin
from peerscope_model.numeric.arrays import (
    argsort_columns,
    compute_offsets,
    find_run_starts,
    isin_sorted,
    mark_repeats,
)
from peerscope_model.numeric.strings import factorize_strings
from peerscope_model.snapshot import Snapshot, SnapshotWriter, load_dataclass, save_dataclass

_SNAPSHOT_KEY = "relation-graph"


@dataclass(frozen=True, eq=False)
class RelationGraph:
    """A directed multigraph of companies, with their affiliations to party nodes.

    Relations are stored as columns, sorted by source and then target, and identified by their index. There
    may be 50 million, so each takes 14 to 18 bytes: its source is implied by `outgoing_offsets`.
    """

    # One element per relation.
    targets: np.ndarray
    type_codes: np.ndarray  # indexes into `type_names`
    weights: np.ndarray  # NaN if unknown; float32 if that is lossless
    date_codes: np.ndarray  # indexes into `dates`
    # Sorted distinct values, after a leading None.
    type_names: list[str | None]
    dates: list[str | None]

    # CSR indexes by company row.
    outgoing_offsets: np.ndarray
    incoming_offsets: np.ndarray
    incoming_indexes: np.ndarray  # relation indexes, sorted by target
    competitor_offsets: np.ndarray
    competitor_rows: np.ndarray  # in either direction, sorted and distinct per company

    affiliations: pl.DataFrame  # sorted by company
    affiliation_offsets: np.ndarray
    # Party nodes, numbered after the companies.
    party_ids: pl.Series  # sorted
    party_kinds: np.ndarray  # indexes into NODE_KINDS

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        relations, affiliations = dataset.relations, dataset.affiliations
        company_count = dataset.companies.height
        sources, targets = dataset.get_endpoint_rows()
        type_names, type_codes = _encode_column(relations["type"])
        dates, date_codes = _encode_column(relations["date"])
        competitor_mask = _match_codes(type_names, type_codes, [schema.COMPETITOR])
        party_ids, party_kinds = _collect_parties(affiliations)
        return cls(
            targets=targets,
            type_codes=type_codes,
            weights=_downcast_weights(relations["weight"].to_numpy()),
            date_codes=date_codes,
            type_names=type_names,
            dates=dates,
            affiliations=affiliations,
            affiliation_offsets=compute_offsets(dataset.find_rows(affiliations["company"]), company_count),
            party_ids=party_ids,
            party_kinds=party_kinds,
            **_build_indexes(sources, targets, competitor_mask, company_count),
        )

    @classmethod
    def open(cls, snapshot: Snapshot) -> Self:
        """Memory-map the graph of a snapshot, or of one that is still being written."""
        return load_dataclass(snapshot, _SNAPSHOT_KEY, cls)

    def save(self, writer: SnapshotWriter) -> None:
        save_dataclass(writer, _SNAPSHOT_KEY, self)

    @property
    def company_count(self) -> int:
        return len(self.outgoing_offsets) - 1

    @property
    def relation_count(self) -> int:
        return len(self.targets)

    # Whole-graph access, for building projections.

    def get_endpoint_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the int32 source and target row of each relation. The sources are a new array."""
        rows = np.arange(self.company_count, dtype=np.int32)
        return rows.repeat(np.diff(self.outgoing_offsets)), self.targets

    def get_relation_table(self, start: int = 0, stop: int | None = None) -> pl.DataFrame:
        """Return the `type`, `weight` and `date` columns of the relations from `start` to `stop`."""
        return pl.DataFrame(
            {
                "type": _decode_column(self.type_names, self.type_codes[start:stop]),
                "weight": pl.Series(self.weights[start:stop], nan_to_null=True).cast(pl.Float64),
                "date": _decode_column(self.dates, self.date_codes[start:stop]),
            }
        )

    def get_affiliation_rows(self) -> np.ndarray:
        """Return the company row of each affiliation."""
        return np.arange(self.company_count).repeat(np.diff(self.affiliation_offsets))

    def match_types(self, types: Collection[str]) -> np.ndarray:
        """Return a mask of the relations that have one of `types`."""
        return _match_codes(self.type_names, self.type_codes, types)

    def count_links(self) -> np.ndarray:
        """Count each company's relations and affiliations."""
        return np.diff(self.outgoing_offsets + self.incoming_offsets + self.affiliation_offsets)

    def find_latest_acquisitions(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the latest acquirer's row and the target's row for each acquired company.

        An undated acquisition counts as the oldest, and the highest row breaks a tie.
        """
        indexes = np.flatnonzero(self.match_types([schema.ACQUISITION]))
        indexes = indexes[np.lexsort((self.date_codes[indexes], self.targets[indexes]))][::-1]
        indexes = indexes[find_run_starts(self.targets[indexes])]
        return self._find_sources(indexes), self.targets[indexes]

    def filter_relations(self, keep_mask: np.ndarray) -> Self:
        """Return an in-memory graph with only the relations in `keep_mask`."""
        sources, targets = (rows[keep_mask] for rows in self.get_endpoint_rows())
        competitor_mask = self.match_types([schema.COMPETITOR])[keep_mask]
        indexes = _build_indexes(sources, targets, competitor_mask, self.company_count)
        return replace(
            self,
            targets=targets,
            type_codes=self.type_codes[keep_mask],
            weights=self.weights[keep_mask],
            date_codes=self.date_codes[keep_mask],
            **indexes,
        )

    def sort_by_date(self) -> DatedEdges:
        """Index relations and affiliations by node and date, in both directions.

        The index takes 34 bytes per link, so a build creates it only if there are valuation models to fit.
        """
        affiliations = self.affiliations
        sources, targets = self.get_endpoint_rows()
        companies = self.get_affiliation_rows()
        parties = self.party_ids.search_sorted(affiliations["party"]).to_numpy() + self.company_count
        nodes = np.concatenate([sources, targets, companies, parties], dtype=np.int32, casting="unsafe")
        neighbors = np.concatenate([targets, sources, parties, companies], dtype=np.int32, casting="unsafe")
        del sources

        forward_types = np.array([*map(encode_relation_type, self.type_names)], np.int8)[self.type_codes]
        roles = _encode_roles(affiliations)
        edge_types = np.concatenate([forward_types, forward_types + 1, roles, roles])
        day_codes = _mirror_values(
            _encode_dates(self.dates, self.date_codes), _encode_dates(*_encode_column(affiliations["date"]))
        )
        node_kinds = np.concatenate([np.zeros(self.company_count, np.int8), self.party_kinds])

        order = argsort_columns(nodes, day_codes, neighbors, edge_types)
        offsets = compute_offsets(nodes, len(node_kinds))
        keys = np.repeat(np.arange(len(node_kinds)) << DAY_BITS, np.diff(offsets))
        keys |= day_codes[order]
        del nodes, day_codes  # Each may take hundreds of megabytes.
        with np.errstate(over="ignore"):
            relation_weights = self.weights.astype(np.float32, copy=False)
        weights = _mirror_values(relation_weights, affiliations["weight"].cast(pl.Float32).to_numpy())
        return DatedEdges(
            keys, offsets, neighbors[order], edge_types[order], weights[order], node_kinds, self.party_ids
        )

    # Per-company access, for answering requests.

    def find_relations(self, row: int, relation_type: str | None = None) -> np.ndarray:
        """Return the indexes of a company's outgoing and then incoming relations, optionally of one type."""
        outgoing = self._get_outgoing_slice(row)
        indexes = np.concatenate([np.arange(outgoing.start, outgoing.stop), self._get_incoming_indexes(row)])
        if relation_type is None:
            return indexes
        return indexes[self.type_codes[indexes] == self._codes_by_type.get(relation_type, -1)]

    def find_top_relations(self, row: int, keep_mask: np.ndarray, limit: int) -> np.ndarray:
        """Select up to `limit` relations in round-robin order. `keep_mask` is over `find_relations(row)`."""
        indexes = self.find_relations(row)[keep_mask]
        order = argsort_round_robin(self.type_codes[indexes], self.weights[indexes])
        return indexes[np.sort(order[:limit])]

    def find_relations_between(self, row: int, other_row: int) -> np.ndarray:
        """Return the indexes of the relations from `row` to `other_row`, and then of those in reverse."""
        indexes: list[int] = []
        for source, target in ((row, other_row), (other_row, row)):
            outgoing = self._get_outgoing_slice(source)
            bounds = np.array([target, target + 1], np.int32)
            start, stop = self.targets[outgoing].searchsorted(bounds).tolist()
            indexes += range(outgoing.start + start, outgoing.start + stop)
        return np.array(indexes, np.int64)

    def decode_relations(self, indexes: np.ndarray, ids: Sequence[str]) -> list[Relation]:
        """Return the relations at `indexes` as records. `ids` holds the id of each company row."""
        if not len(indexes):
            return []
        type_names, dates = self.type_names, self.dates
        columns = (self.targets, self.type_codes, self.weights, self.date_codes)
        values = (column[indexes].tolist() for column in columns)
        return [
            {
                "source": ids[source],
                "target": ids[target],
                "type": type_names[type_code],
                "weight": weight if weight == weight else None,
                "date": dates[date_code],
            }
            for source, target, type_code, weight, date_code in zip(
                self._find_sources(indexes).tolist(), *values, strict=True
            )
        ]

    def get_neighbor_rows(self, row: int) -> np.ndarray:
        """Return the other endpoint of each relation in `find_relations(row)`."""
        sources = self._find_sources(self._get_incoming_indexes(row))
        return np.concatenate([self.targets[self._get_outgoing_slice(row)], sources])

    def get_competitor_rows(self, row: int) -> np.ndarray:
        """Return the sorted, distinct rows that have a competitor relation to or from `row`."""
        get_offset = self.competitor_offsets.item
        return self.competitor_rows[get_offset(row) : get_offset(row + 1)]

    def get_degree(self, row: int) -> int:
        outgoing, incoming = self.outgoing_offsets.item, self.incoming_offsets.item
        return outgoing(row + 1) - outgoing(row) + incoming(row + 1) - incoming(row)

    def filter_linked_rows(self, row: int, candidates: np.ndarray, competitors_only: bool) -> np.ndarray:
        """Return the `candidates` that have a relation with `row`, in time logarithmic in its degree."""
        if competitors_only:
            return candidates[isin_sorted(self.get_competitor_rows(row), candidates)]
        # A candidate's outgoing relations are contiguous, so a range search finds any that point to `row`.
        incoming = self._get_incoming_indexes(row)
        starts, stops = (
            incoming.searchsorted(self.outgoing_offsets[rows].astype(incoming.dtype))
            for rows in (candidates, candidates + 1)
        )
        target_mask = isin_sorted(self.targets[self._get_outgoing_slice(row)], candidates)
        return candidates[(starts < stops) | target_mask]

    def get_affiliations(self, row: int) -> list[Affiliation]:
        start, stop = self.affiliation_offsets[row : row + 2].tolist()
        if stop == start:
            return []
        return cast("list[Affiliation]", self.affiliations.slice(start, stop - start).rows(named=True))

    def find_party_affiliations(self, party_ids: Collection[str]) -> tuple[np.ndarray, pl.DataFrame]:
        """Return the company rows and the table rows of all affiliations with `party_ids`."""
        indexes = self.affiliations["party"].is_in(list(party_ids)).arg_true().to_numpy()
        return self.affiliation_offsets.searchsorted(indexes, side="right") - 1, self.affiliations[indexes]

    @cached_property
    def _codes_by_type(self) -> dict[str | None, int]:
        return {name: code for code, name in enumerate(self.type_names)}

    def _get_outgoing_slice(self, row: int) -> slice:
        return slice(*self.outgoing_offsets[row : row + 2].tolist())

    def _get_incoming_indexes(self, row: int) -> np.ndarray:
        start, stop = self.incoming_offsets[row : row + 2].tolist()
        return self.incoming_indexes[start:stop]

    def _find_sources(self, indexes: np.ndarray) -> np.ndarray:
        return self.outgoing_offsets.searchsorted(indexes, side="right") - 1


class _Indexes(TypedDict):
    outgoing_offsets: np.ndarray
    incoming_offsets: np.ndarray
    incoming_indexes: np.ndarray
    competitor_offsets: np.ndarray
    competitor_rows: np.ndarray


def _build_indexes(
    sources: np.ndarray, targets: np.ndarray, competitor_mask: np.ndarray, company_count: int
) -> _Indexes:
    endpoints = [sources[competitor_mask], targets[competitor_mask]]
    rows, competitors = np.concatenate(endpoints), np.concatenate(endpoints[::-1])
    order = argsort_columns(rows, competitors)
    order = order[~mark_repeats(rows[order], competitors[order])]
    return _Indexes(
        outgoing_offsets=compute_offsets(sources, company_count),
        incoming_offsets=compute_offsets(targets, company_count),
        incoming_indexes=argsort_columns(targets),
        competitor_offsets=compute_offsets(rows[order], company_count),
        competitor_rows=competitors[order],
    )


def _encode_column(column: pl.Series) -> tuple[list[str | None], np.ndarray]:
    """Dictionary-encode a string column with the smallest integer dtype. Code 0 is null."""
    values, codes = factorize_strings(column)
    return [None, *values], (codes + 1).astype(np.min_scalar_type(len(values)))


def _decode_column(values: list[str | None], codes: np.ndarray) -> pl.Series:
    categories = pl.Series(values, dtype=pl.String)
    return categories.cast(pl.Enum(categories.drop_nulls())).gather(codes)


def _match_codes(values: list[str | None], codes: np.ndarray, selected: Collection[str]) -> np.ndarray:
    return np.array([value in selected for value in values])[codes]


def _downcast_weights(weights: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        single = weights.astype(np.float32)
    return single if ((single == weights) | np.isnan(weights)).all() else weights


def _collect_parties(affiliations: pl.DataFrame) -> tuple[pl.Series, np.ndarray]:
    """Return the sorted party ids and their node kinds. A party of several kinds gets the lowest code."""
    kinds, codes = _encode_column(affiliations["kind"])
    node_kinds = np.array([*map(encode_node_kind, kinds)], np.int8)[codes]
    parties = pl.DataFrame({"party": affiliations["party"], "kind": node_kinds})
    parties = parties.group_by("party").min().sort("party")
    return parties["party"], parties["kind"].to_numpy()


def _encode_roles(affiliations: pl.DataFrame) -> np.ndarray:
    """Return the edge type of each affiliation, classifying each distinct kind and role once."""
    roles = affiliations.select("kind", "role")
    distinct = roles.unique()
    edge_types = pl.Series([encode_role(kind, role) for kind, role in distinct.iter_rows()], dtype=pl.Int8)
    distinct = distinct.with_columns(edge_type=edge_types)
    return roles.join(distinct, on=roles.columns, nulls_equal=True, maintain_order="left")[
        "edge_type"
    ].to_numpy()


def _encode_dates(dates: list[str | None], codes: np.ndarray) -> np.ndarray:
    """Return the day code of the last day of each link's period, or 0 if the link is undated."""
    last_days = np.array([schema.parse_day_range(date)[1] for date in dates])
    return encode_days(last_days, 0).astype(np.int32)[codes]


def _mirror_values(relation_values: np.ndarray, affiliation_values: np.ndarray) -> np.ndarray:
    """Repeat per-link values for both directions, in the edge order that `sort_by_date` starts from."""
    return np.concatenate([relation_values, relation_values, affiliation_values, affiliation_values])
