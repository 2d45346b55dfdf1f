"""The data behind the page's views: the market map, the filter facets and the graph around a company."""

from collections.abc import Iterable
from typing import TypedDict

import numpy as np

from peerscope.services.companies import MAX_LINKS, load_company_with_links, require_row
from peerscope.services.resolution import RELATION_ENDPOINTS, resolve_subjects, summarize_subjects
from peerscope.serving.state import ServingState
from peerscope_client.schemas.views import MapRequest
from peerscope_model.catalog import Catalog
from peerscope_model.catalog.filters import Facet
from peerscope_model.data.records import Affiliation, Relation
from peerscope_model.graph.interleaving import interleave_links

# A node's key is "company:ID" or "party:ID".
COMPANY_KIND = "company"
PARTY_KIND = "party"
MAX_COMPANIES_PER_PARTY = 5  # An investor may have hundreds; the most popular are kept.


class MapResponse(TypedDict):
    snapshot: str
    points: list[dict[str, object]]  # A company's summary, with `x` and `y`.


class FacetsResponse(TypedDict):
    snapshot: str
    companies: int
    facets: list[Facet]


class _PrivateMark(TypedDict, total=False):
    private: bool  # Present, and true, only for a workspace's own row or link.


class GraphNode(_PrivateMark):
    key: str
    id: str
    name: str
    kind: str


class GraphEdge(_PrivateMark):
    source: str
    target: str
    type: str
    role: str | None
    weight: float | None
    date: str | None


class GraphResponse(TypedDict):
    snapshot: str
    nodes: list[GraphNode]
    edges: list[GraphEdge]
    omitted: int


def build_market_map(state: ServingState, request: MapRequest) -> MapResponse:
    subjects = resolve_subjects(state.engine, request.companies, "companies")
    summaries = summarize_subjects(state.engine.catalog, subjects)
    positions = state.engine.compute_map_positions(subjects).tolist()
    points = [{**summary, "x": x, "y": y} for summary, (x, y) in zip(summaries, positions, strict=True)]
    return {"snapshot": state.snapshot_id, "points": points}


def list_facets(state: ServingState) -> FacetsResponse:
    catalog = state.engine.catalog
    company_count = int(catalog.live_mask.sum())
    return {"snapshot": state.snapshot_id, "companies": company_count, "facets": catalog.get_facets()}


def build_company_graph(state: ServingState, company_id: str, limit: int, depth: int) -> GraphResponse:
    """Return up to `limit` edges: the company's own, then at `depth` 2 those of its neighbors.

    The second hop omits the parties and holders that many companies share, such as index funds.
    """
    catalog = state.engine.catalog
    graph = _GraphBuilder(catalog, company_id, limit)
    edges, unread_count = _read_edges(catalog, [require_row(catalog, company_id)])
    graph.add_edges(interleave_links(edges))
    if depth > 1:
        _, *neighbors = graph.nodes.values()
        common_values = state.engine.ranker.search_index.common_values
        rows = [
            require_row(catalog, node["id"]) for node in neighbors if node["key"].startswith(COMPANY_KIND)
        ]
        rows = [row for row in rows if not _is_common_holder(catalog, row, common_values.max_link_count)]
        party_ids = {node["id"] for node in neighbors if node["key"].startswith(PARTY_KIND)}
        party_ids -= common_values.party_ids
        edges, neighbor_unread_count = _read_edges(catalog, rows)
        unread_count += neighbor_unread_count
        common_keys = {f"{PARTY_KIND}:{party_id}" for party_id in common_values.party_ids}
        edges = [edge for edge in edges if edge["target"] not in common_keys]
        affiliations = catalog.find_party_affiliations(party_ids, MAX_COMPANIES_PER_PARTY)
        edges += (_convert_affiliation(affiliation, affiliation["company"]) for affiliation in affiliations)
        # Edges between existing nodes come first.
        graph.add_edges(sorted(interleave_links(edges), key=graph.needs_new_node))
    return {
        "snapshot": state.snapshot_id,
        "nodes": list(graph.nodes.values()),
        "edges": list(graph.edges.values()),
        "omitted": len(graph.omitted_edges) + unread_count,
    }


class _GraphBuilder:
    """Collects up to `limit` distinct edges, with their nodes. The first node is the central company."""

    def __init__(self, catalog: Catalog, company_id: str, limit: int) -> None:
        self._catalog = catalog
        self._limit = limit
        self.nodes: dict[str, GraphNode] = {}
        # An edge is identified by all of its values.
        self.edges: dict[tuple[object, ...], GraphEdge] = {}
        self.omitted_edges: set[tuple[object, ...]] = set()
        self._add_node(f"{COMPANY_KIND}:{company_id}", party_kind="")

    def add_edges(self, edges: Iterable[GraphEdge]) -> None:
        for edge in edges:
            # An endpoint may be an imported company that is not served until the next build.
            if not all(self._is_served(edge[endpoint]) for endpoint in RELATION_ENDPOINTS):
                continue
            identity = tuple(edge.values())
            if len(self.edges) < self._limit:
                self.edges[identity] = edge
                for endpoint in RELATION_ENDPOINTS:
                    self._add_node(edge[endpoint], party_kind=edge["type"])
            elif identity not in self.edges:
                self.omitted_edges.add(identity)

    def needs_new_node(self, edge: GraphEdge) -> bool:
        return edge["source"] not in self.nodes or edge["target"] not in self.nodes

    def _is_served(self, key: str) -> bool:
        kind, _, node_id = key.partition(":")
        return kind != COMPANY_KIND or self._catalog.find_row(node_id) is not None

    def _add_node(self, key: str, party_kind: str) -> None:
        if key in self.nodes:
            return
        kind, _, node_id = key.partition(":")
        if kind == COMPANY_KIND:
            row = require_row(self._catalog, node_id)
            name, is_private = self._catalog.get_name(row), self._catalog.is_private(row)
        else:
            name, kind, is_private = self._catalog.get_party_name(node_id), party_kind, False
        self.nodes[key] = {"key": key, "id": node_id, "name": name, "kind": kind, **_mark_private(is_private)}


def _is_common_holder(catalog: Catalog, row: int, max_link_count: float) -> bool:
    """Return whether the company has over `max_link_count` links besides its competitors."""
    return catalog.get_degree(row) - len(catalog.get_competitor_rows(row)) > max_link_count


def _read_edges(catalog: Catalog, rows: list[int]) -> tuple[list[GraphEdge], int]:
    """Return the edges of `rows` and the number not read. Hubs share the quota that other rows leave."""
    quotas: dict[int, int] = {}
    remaining_quota = MAX_LINKS
    for index, row in enumerate(sorted(rows, key=catalog.get_degree)):
        quotas[row] = remaining_quota // (len(rows) - index)
        remaining_quota -= min(quotas[row], catalog.get_degree(row))

    edges: list[GraphEdge] = []
    unread_count = 0
    sorted_rows = np.array(sorted(rows))
    for row in rows:
        limit = MAX_LINKS if catalog.get_degree(row) <= quotas[row] else quotas[row]
        company, omitted_count = load_company_with_links(catalog, row, limit)
        edges += map(_convert_relation, company.relations)
        if omitted_count:  # Relations among `rows` are always included, however weak.
            for other_row in catalog.filter_linked_rows(row, sorted_rows).tolist():
                edges += map(_convert_relation, catalog.get_relations_between(row, other_row))
        edges += (_convert_affiliation(affiliation, company.id) for affiliation in company.affiliations)
        unread_count += omitted_count
    return edges, unread_count


def _mark_private(is_private: bool) -> _PrivateMark:
    return {"private": True} if is_private else {}


def _convert_relation(relation: Relation) -> GraphEdge:
    return {
        "source": f"{COMPANY_KIND}:{relation['source']}",
        "target": f"{COMPANY_KIND}:{relation['target']}",
        "type": relation.get("type") or "",
        "role": None,
        "weight": relation.get("weight"),
        "date": relation.get("date"),
        **_mark_private(relation.get("private", False)),
    }


def _convert_affiliation(affiliation: Affiliation, company_id: str | None) -> GraphEdge:
    return {
        "source": f"{COMPANY_KIND}:{company_id}",
        "target": f"{PARTY_KIND}:{affiliation['party']}",
        "type": affiliation.get("kind") or PARTY_KIND,
        "role": affiliation.get("role"),
        "weight": affiliation.get("weight"),
        "date": affiliation.get("date"),
        **_mark_private(affiliation.get("private", False)),
    }
