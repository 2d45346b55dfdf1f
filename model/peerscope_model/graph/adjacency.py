"""The HGT's graph as CSR arrays of each node's incoming edges."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from peerscope_model.graph.hetero import (
    EDGE_SCHEMA,
    assign_group_nodes,
    iter_edge_chunks,
    select_strongest_edges,
)
from peerscope_model.graph.vocabulary import GraphVocabulary
from peerscope_model.numeric.arrays import expand_ranges, split_row_ranges


@dataclass(frozen=True)
class HeteroGraph:
    """A pruned projection of the relation graph, with keyword nodes and text-neighbor edges added.

    The edge arrays are sorted by target and relation.
    """

    company_count: int
    node_type: np.ndarray  # [nodes], ascending
    year: np.ndarray  # [nodes]: a company's founding year; NaN if unknown, and for groups
    indptr: np.ndarray  # [nodes + 1], into the edge arrays below
    source: np.ndarray
    relation: np.ndarray
    weight: np.ndarray
    edge_year: np.ndarray
    drop_level: np.ndarray

    @classmethod
    def from_edges(
        cls, company_count: int, node_type: np.ndarray, year: np.ndarray, edges: pl.DataFrame
    ) -> Self:
        """Build a graph from an `EDGE_SCHEMA` table."""
        return cls._from_chunks(company_count, node_type, year, [edges])

    @classmethod
    def from_links(
        cls,
        vocabulary: GraphVocabulary,
        founding_years: np.ndarray,
        text_neighbors: sparse.csr_array,
        memberships: pl.DataFrame,
        links: pl.DataFrame,
    ) -> Self:
        """Build a snapshot's graph from the `memberships` and `links` that `vocabulary` encoded."""
        company_count = len(founding_years)
        group_nodes, node_type = assign_group_nodes(vocabulary, company_count)
        year = np.concatenate([founding_years, np.full(len(node_type) - company_count, np.nan)])
        chunks = iter_edge_chunks(vocabulary, group_nodes, text_neighbors, memberships, links)
        return cls._from_chunks(company_count, node_type, year.astype(np.float32), chunks)

    @classmethod
    def _from_chunks(
        cls, company_count: int, node_type: np.ndarray, year: np.ndarray, chunks: Iterable[pl.DataFrame]
    ) -> Self:
        edges = pl.concat(map(select_strongest_edges, chunks), rechunk=False)
        # Free each column as it is copied, to limit peak memory.
        target, *columns = (edges.drop_in_place(name).to_numpy() for name in EDGE_SCHEMA)
        indptr = np.searchsorted(target, np.arange(len(node_type) + 1, dtype=target.dtype))
        return cls(company_count, node_type, year, indptr, *columns)

    def drop_edges(self, edges: np.ndarray) -> Self:
        """Return a copy without the sorted edge indexes `edges`."""
        keep_mask = np.ones(len(self.source), dtype=bool)
        keep_mask[edges] = False
        return replace(
            self,
            indptr=self.indptr - np.searchsorted(edges, self.indptr),
            source=self.source[keep_mask],
            relation=self.relation[keep_mask],
            weight=self.weight[keep_mask],
            edge_year=self.edge_year[keep_mask],
            drop_level=self.drop_level[keep_mask],
        )

    def get_incoming_edges(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indexes of the edges into `nodes`, and the index in `nodes` of each edge's target."""
        starts = self.indptr[nodes]
        counts = self.indptr[nodes + 1] - starts
        return expand_ranges(starts, counts), np.repeat(np.arange(len(nodes)), counts)

    def count_degrees(
        self, edges: np.ndarray, target_indexes: np.ndarray, shape: tuple[int, int]
    ) -> np.ndarray:
        """Count the output of `get_incoming_edges` into an array of `shape` (targets, relations)."""
        cells = target_indexes * shape[1] + self.relation[edges]
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def impute_years(self, source_year: np.ndarray | None = None) -> np.ndarray:
        """Return each node's year. An undated node gets the mean of the years it could inherit in sampling.

        Pass `source_year` if the edges' sources are the nodes of another graph.
        """
        if source_year is None:
            source_year = self.year
        imputed = self.year.astype(np.float32)
        for start, stop in split_row_ranges(len(self.year), len(self.source)):
            undated_nodes = start + np.flatnonzero(np.isnan(self.year[start:stop]))
            edges, target = self.get_incoming_edges(undated_nodes)
            edge_year = self.edge_year[edges]
            years = np.where(np.isnan(edge_year), source_year[self.source[edges]], edge_year)
            is_dated = ~np.isnan(years)
            totals = np.bincount(target[is_dated], years[is_dated], len(undated_nodes))
            counts = np.bincount(target[is_dated], minlength=len(undated_nodes))
            imputed[undated_nodes] = np.divide(
                totals, counts, out=np.full(len(totals), np.nan), where=counts > 0
            )
        return imputed
