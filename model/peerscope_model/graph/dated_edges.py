"""The date-ordered index of the relation graph, which gives each node's edges as of any day.

`RelationGraph.sort_by_date` creates it. This module also defines its node kinds and edge types.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import Affiliation, Relation
from peerscope_model.numeric.arrays import expand_ranges

NODE_KINDS = ("company", "person", "investor", "adviser", "other")
# The first pattern that matches a person's role gives the edge type.
_ROLE_PATTERNS = {
    "angel": r"investor|angel|owner of|shareholder",
    "founder": r"founder",
    "chief executive": r"\bceo\b|chief exec|managing director",
    "finance chief": r"\bcfo\b|financ|treasurer",
    "vice president": r"\b[se]?vp\b|vice",
    "president": r"president",
    "other chief": r"\bc[a-z]o\b|chief|counsel",
    "board member": r"board|chair|director$|trustee",
}
# An edge type describes the neighbor relative to the node. Each relation type is followed by its reverse.
COMPETITOR_EDGE_TYPES = ("competitor", "names it as a competitor")
RELATION_EDGE_TYPES = (
    *COMPETITOR_EDGE_TYPES,
    *("acquired by it", "acquirer"),
    *("investee", "corporate investor"),
    *("related", "related to it"),
)
EDGE_TYPES = (*RELATION_EDGE_TYPES, *_ROLE_PATTERNS, *NODE_KINDS[1:])
_RELATION_CODES = {schema.COMPETITOR: 0, schema.ACQUISITION: 2, schema.INVESTMENT: 4}
_OTHER_RELATION_CODE = 6

# One edge of a company in a batch.
EDGE_DTYPE = np.dtype(
    [
        ("company_index", "i4"),  # the company's index in the batch
        ("node", "i4"),  # the neighbor; negative if it is not in the snapshot
        ("edge_type", "i1"),  # index in EDGE_TYPES
        ("kind", "i1"),  # the neighbor's index in NODE_KINDS
        ("stake", "f4"),  # weight; NaN if unknown
        ("day", "f4"),  # days since 1970; NaN if undated
    ]
)
# A day code is a day plus _DAY_OFFSET, which makes it a positive integer of DAY_BITS bits.
DAY_BITS = 19
_DAY_OFFSET = 300_000
_MAX_DAY_CODE = (1 << DAY_BITS) - 1


def encode_node_kind(kind: str | None) -> int:
    """Return the index in NODE_KINDS of an affiliation's `kind`."""
    kind = (kind or "").lower().replace("advisor", "adviser")
    return NODE_KINDS.index(kind if kind in NODE_KINDS[1:] else "other")


@lru_cache(maxsize=65_536)
def encode_role(kind: str | None, role: str | None) -> int:
    """Return the index in EDGE_TYPES of an affiliation."""
    edge_type = NODE_KINDS[encode_node_kind(kind)]
    if edge_type == "person" and role:
        matches = (name for name, pattern in _ROLE_PATTERNS.items() if re.search(pattern, role.lower()))
        edge_type = next(matches, edge_type)
    return EDGE_TYPES.index(edge_type)


def encode_relation_type(relation_type: str | None) -> int:
    """Return the index in EDGE_TYPES of an outgoing relation. An incoming one has the next index."""
    return _RELATION_CODES.get(relation_type or "", _OTHER_RELATION_CODE)


def encode_days(days: np.ndarray, undated_code: int) -> np.ndarray:
    """Convert days since 1970 to day codes, and NaN to `undated_code`."""
    codes = np.minimum(np.maximum(days + _DAY_OFFSET, 1), _MAX_DAY_CODE - 1)
    return np.where(np.isnan(days), undated_code, codes).astype(np.int64)


def encode_cutoffs(days: np.ndarray) -> np.ndarray:
    """Convert cutoff days to exclusive upper bounds on day codes. A NaN cutoff admits every edge."""
    return encode_days(days, _MAX_DAY_CODE)


@dataclass(frozen=True)
class DatedEdges:
    """Symmetric CSR adjacency with each node's edges sorted by date, undated edges first.

    Nodes are the company rows, followed by the parties.
    """

    keys: np.ndarray  # [edges], sorted: node << DAY_BITS | day code
    offsets: np.ndarray  # [nodes + 1]
    neighbors: np.ndarray  # [edges]
    edge_types: np.ndarray  # [edges]
    weights: np.ndarray  # [edges]
    node_kinds: np.ndarray  # [nodes]
    party_ids: pl.Series  # sorted

    @cached_property
    def company_count(self) -> int:
        return len(self.node_kinds) - len(self.party_ids)

    def count_edges(self, nodes: np.ndarray, cutoff_days: np.ndarray) -> np.ndarray:
        """Count each node's edges dated before its cutoff day. A negative node has none."""
        valid_nodes = np.maximum(nodes, 0).astype(np.int64)
        stops = self.offsets[valid_nodes + 1]
        # The binary search over all edges is dominated by cache misses, so NaN cutoffs skip it.
        if np.count_nonzero(dated_mask := cutoff_days == cutoff_days):
            dated_mask = dated_mask & (nodes >= 0)
            bounds = valid_nodes << DAY_BITS | encode_cutoffs(cutoff_days)
            stops[dated_mask] = self.keys.searchsorted(bounds[dated_mask])
        return np.where(nodes < 0, 0, stops - self.offsets[valid_nodes])

    def get_edges(self, rows: np.ndarray, cutoff_days: np.ndarray) -> np.ndarray:
        """Return the EDGE_DTYPE records of `rows` dated before their cutoffs."""
        counts = self.count_edges(rows, cutoff_days)
        indexes = expand_ranges(self.offsets[rows], counts)
        day_codes = self.keys[indexes] & _MAX_DAY_CODE
        edges = np.empty(len(indexes), EDGE_DTYPE)
        edges["company_index"] = np.arange(len(rows)).repeat(counts)
        edges["node"] = self.neighbors[indexes]
        edges["edge_type"] = self.edge_types[indexes]
        edges["kind"] = self.node_kinds[edges["node"]]
        edges["stake"] = self.weights[indexes]
        edges["day"] = np.where(day_codes > 0, day_codes - _DAY_OFFSET, np.nan)
        return edges

    def encode_company_edges(
        self, company: Company, find_row: Callable[[str], int | None], cutoff_day: float
    ) -> tuple[np.ndarray, dict[int, str]]:
        """Encode the links of an inline or changed company that are dated before `cutoff_day`.

        Returns records ordered like those of `get_edges`, and the id of each neighbor node.
        """
        # (neighbor id, node or None if it is not in the snapshot, edge type, node kind, link)
        candidates: list[tuple[str, int | None, int, int, Relation | Affiliation]] = []
        for relation in company.relations:
            is_outgoing = relation.get("source") in (None, company.id)
            other_id = relation.get("target") if is_outgoing else relation.get("source")
            if other_id is not None and (row := find_row(other_id)) is not None:
                edge_type = encode_relation_type(relation.get("type")) + (not is_outgoing)
                candidates.append(
                    (other_id, row if row < self.company_count else None, edge_type, 0, relation)
                )
        party_nodes = self._find_party_nodes([affiliation["party"] for affiliation in company.affiliations])
        for node, affiliation in zip(party_nodes, company.affiliations, strict=True):
            kind = encode_node_kind(affiliation.get("kind")) if node is None else self.node_kinds[node]
            edge_type = encode_role(affiliation.get("kind") or NODE_KINDS[kind], affiliation.get("role"))
            candidates.append((affiliation["party"], node, edge_type, kind, affiliation))

        records, node_ids, unseen_nodes = [], {}, dict[str, int]()
        for neighbor_id, node, edge_type, kind, link in candidates:
            day = schema.parse_day_range(link.get("date"))[1]
            if day >= cutoff_day:  # False if either is NaN.
                continue
            if node is None:  # Numbered from -2 down, because -1 marks an empty slot in HM².
                node = unseen_nodes.setdefault(neighbor_id, -2 - len(unseen_nodes))
            weight = link.get("weight")
            records.append((0, node, edge_type, kind, np.nan if weight is None else weight, day))
            node_ids[node] = neighbor_id
        edges = np.array(records, EDGE_DTYPE)
        return edges[np.lexsort((edges["edge_type"], edges["node"], encode_days(edges["day"], 0)))], node_ids

    def _find_party_nodes(self, ids: list[str]) -> list[int | None]:
        party_ids = self.party_ids
        if not ids or party_ids.is_empty():
            return [None] * len(ids)
        indexes = party_ids.search_sorted(pl.Series(ids)).to_list()
        return [
            self.company_count + index if index < len(party_ids) and party_ids[index] == party_id else None
            for party_id, index in zip(ids, indexes, strict=True)
        ]
