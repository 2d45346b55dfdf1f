"""Integer codes for relation types and groups, and the projection of the relation graph onto them.

A group is anything that companies share: a keyword, a person, an investor or an event. It is a node of its
own, so a group of 50,000 companies costs 50,000 edges and not a billion.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from peerscope_model.graph.links import (
    DENSE_RELATIONS_PER_COMPANY,
    MAX_NON_PEER_LINKS_DENSE,
    MAX_NON_PEER_LINKS_SPARSE,
    PEER_TYPES,
    build_links,
)
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.numeric.arrays import EDGE_CHUNK_SIZE
from peerscope_model.numeric.strings import find_sorted_indexes
from peerscope_model.snapshot import Snapshot, SnapshotWriter, load_dataclass, save_dataclass

KEYWORD_KIND = "keyword"
DEFAULT_PARTY_KIND = "party"
# The most common kinds and types get their own model parameters. The rest share one more set.
MAX_GROUP_KINDS = 6
MAX_RELATION_TYPES = 16

KEYWORD_PREFIX, PARTY_PREFIX = "k:", "p:"
_SNAPSHOT_KEY = "graph-vocabulary"


class EdgeTypeNames(NamedTuple):
    """The group kinds and relation types that have their own model parameters, in code order."""

    group_kinds: list[str]
    relation_types: list[str]


def normalize_keyword(keyword: pl.Expr) -> pl.Expr:
    return keyword.str.to_lowercase().str.replace_all(r"[\s_-]+", " ").str.strip_chars()


def _parse_year(date_column: str) -> pl.Expr:
    return pl.col(date_column).cast(pl.String).str.slice(0, 4).cast(pl.Float32, strict=False)


def _list_memberships(companies: pl.DataFrame, affiliations: pl.DataFrame) -> pl.DataFrame:
    """Return (row, key, kind, weight, year) for each keyword and affiliation."""
    rows = companies.select("id", "keywords").with_row_index("row")
    keywords = rows.explode("keywords", empty_as_null=True).select(
        "row", key=KEYWORD_PREFIX + normalize_keyword(pl.col("keywords")), kind=pl.lit(KEYWORD_KIND)
    )
    parties = affiliations.join(rows, left_on="company", right_on="id").select(
        "row",
        "weight",
        key=PARTY_PREFIX + pl.col("party"),
        kind=pl.col("kind").fill_null(DEFAULT_PARTY_KIND),
        year=_parse_year("date"),
    )
    is_named = pl.col("key").str.len_chars() > len(KEYWORD_PREFIX)
    return pl.concat([keywords, parties], how="diagonal").filter(is_named)


def _select_most_common(values: pl.Series, limit: int, excluded: tuple[str, ...]) -> list[str]:
    counts = values.rename("value").value_counts().drop_nulls().cast({"value": pl.String})
    counts = counts.filter(~pl.col("value").is_in(excluded))
    return counts.sort("count", "value", descending=[True, False])["value"].head(limit).to_list()


def _encode_column(column: str, names: list[str]) -> pl.Expr:
    """Return each value's index in `names`, or `len(names)` for any other value."""
    codes, text = list(range(len(names))), pl.col(column).cast(pl.String)
    return text.replace_strict(names, codes, default=len(names), return_dtype=pl.Int32)


def _normalize_weight(medians: dict[str, float], type_column: str) -> pl.Expr:
    """Divide each weight by the median of its type, because imported weights can have any unit."""
    text = pl.col(type_column).cast(pl.String)
    median = text.replace_strict(medians, default=None, return_dtype=pl.Float64) if medians else pl.lit(None)
    return (pl.col("weight") / median).fill_null(1).clip(0.05, 20).cast(pl.Float32)


def _compute_median_weights(table: pl.DataFrame, type_column: str) -> dict[str, float]:
    weighted = table.select(type_column, "weight").filter(
        pl.col("weight") > 0, pl.col(type_column).is_not_null()
    )
    return dict(sorted(weighted.group_by(type_column).agg(pl.col("weight").median()).iter_rows()))


def select_edge_type_names(graph: RelationGraph) -> EdgeTypeNames:
    """Return the built-in group kinds and relation types, followed by the most common ones in `graph`."""
    party_kinds = graph.affiliations["kind"].fill_null(DEFAULT_PARTY_KIND)
    relation_types = graph.get_relation_table()["type"]
    return EdgeTypeNames(
        [KEYWORD_KIND, *_select_most_common(party_kinds, MAX_GROUP_KINDS, (KEYWORD_KIND,))],
        [*PEER_TYPES, *_select_most_common(relation_types, MAX_RELATION_TYPES, PEER_TYPES)],
    )


@dataclass(frozen=True)
class GraphVocabulary:
    """The groups, group kinds and relation types of a build. It encodes stored and new companies alike."""

    groups: pl.DataFrame  # key (sorted), kind, members, rarity
    group_kinds: list[str]
    relation_types: list[str]
    median_kind_weights: dict[str, float]
    median_type_weights: dict[str, float]
    max_non_peer_links: int

    @classmethod
    def from_graph(
        cls, graph: RelationGraph, companies: pl.DataFrame, names: EdgeTypeNames | None = None
    ) -> Self:
        """Fit the vocabulary. `companies` supplies the keywords. Pass `names` to keep earlier codes."""
        memberships = _list_memberships(companies, graph.affiliations)
        group_kinds, relation_types = names or select_edge_type_names(graph)
        total = pl.lit(graph.company_count + 1.0)
        groups = (
            memberships.group_by("key")
            .agg(kind=_encode_column("kind", group_kinds).min(), members=pl.col("row").n_unique())
            .with_columns(rarity=((total / pl.col("members")).log() / total.log()).cast(pl.Float32))
            .sort("key")
        )
        is_dense = graph.relation_count > DENSE_RELATIONS_PER_COMPANY * graph.company_count
        return cls(
            groups=groups,
            group_kinds=group_kinds,
            relation_types=relation_types,
            median_kind_weights=_compute_median_weights(memberships, "kind"),
            median_type_weights=_compute_median_weights(graph.get_relation_table(), "type"),
            max_non_peer_links=MAX_NON_PEER_LINKS_DENSE if is_dense else MAX_NON_PEER_LINKS_SPARSE,
        )

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        return load_dataclass(snapshot, _SNAPSHOT_KEY, cls)

    def save_to_snapshot(self, writer: SnapshotWriter) -> None:
        save_dataclass(writer, _SNAPSHOT_KEY, self)

    @property
    def edge_type_names(self) -> EdgeTypeNames:
        return EdgeTypeNames(self.group_kinds, self.relation_types)

    def select_parties(self, groups: np.ndarray) -> list[tuple[int, str, int]]:
        """Return (group, party id, company count) for each of `groups` that is a party."""
        indexes = pl.Series(groups, dtype=pl.UInt32)
        keys, member_counts = (self.groups[column].gather(indexes) for column in ("key", "members"))
        return [
            (group, key.removeprefix(PARTY_PREFIX), member_count)
            for group, key, member_count in zip(indexes, keys, member_counts, strict=True)
            if key.startswith(PARTY_PREFIX)
        ]

    def encode_memberships(self, companies: pl.DataFrame, affiliations: pl.DataFrame) -> pl.DataFrame:
        """Return (row, kind, weight, year, group) per company and group. An unknown group is -1."""
        memberships = (
            _list_memberships(companies, affiliations)
            .group_by("row", "key")
            .agg(
                kind=_encode_column("kind", self.group_kinds).min(),
                weight=_normalize_weight(self.median_kind_weights, "kind").max(),
                year=pl.col("year").min(),
            )
            .sort("row", "key")
        )
        groups = find_sorted_indexes(self.groups["key"], memberships["key"])
        return memberships.with_columns(group=groups).drop("key")

    def encode_links(
        self, relations: pl.DataFrame, query_ids: pl.Series, base_ids: pl.Series
    ) -> pl.DataFrame:
        """Return the link table of the companies `query_ids`, for `relations` that are not in the graph.

        Both id series are sorted. `row` indexes into `query_ids`, and `other` into `base_ids`.
        """
        endpoints = [
            (
                find_sorted_indexes(query_ids, relations[end]),
                find_sorted_indexes(base_ids, relations[other_end]),
            )
            for end, other_end in (("source", "target"), ("target", "source"))
        ]
        return build_links(
            self._encode_relations(relations), endpoints, len(query_ids), self.max_non_peer_links
        )

    def project_links(self, graph: RelationGraph) -> pl.DataFrame:
        """Return the link table of every company in `graph`."""
        source, target = graph.get_endpoint_rows()
        chunk_size = 4 * EDGE_CHUNK_SIZE
        chunks = (
            self._encode_relations(graph.get_relation_table(start, start + chunk_size))
            for start in range(0, max(1, graph.relation_count), chunk_size)
        )
        endpoints = [(source, target), (target, source)]
        return build_links(
            pl.concat(chunks, rechunk=True), endpoints, graph.company_count, self.max_non_peer_links
        )

    def _encode_relations(self, relations: pl.DataFrame) -> pl.DataFrame:
        return relations.select(
            type=_encode_column("type", self.relation_types).cast(pl.Int8),
            weight=_normalize_weight(self.median_type_weights, "type"),
            year=_parse_year("date").fill_null(np.nan),
        )
