"""The connections and volatility of the companies in one scenario: stored, written and inline ones."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from peerscope_model.catalog import Catalog
from peerscope_model.numeric.arrays import mark_repeats
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.scenarios.links import PEER_WEIGHT, SIMILARITY_WEIGHT, LinkPrior
from peerscope_model.scenarios.model import ShockModel
from peerscope_model.snapshot import Snapshot

MIN_WEIGHT = 0.02
# Features link only to the snapshot's companies, so the others are compared with each other directly.
MIN_DIRECT_SIMILARITY = 0.25
DIRECT_CHUNK_SIZE = 256


class Edges(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_parts(cls, parts: Sequence[Edges]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take_edges(self, indexes: np.ndarray) -> Self:
        return type(self)(*(array[indexes] for array in self))


class ScenarioGraph:
    """Its nodes are the catalog's rows, followed by the request's inline companies."""

    def __init__(
        self,
        model: ShockModel,
        prior: LinkPrior,
        catalog: Catalog,
        overlay_features: CompanyFeatures,
        inline_features: Sequence[CompanyFeatures],
    ) -> None:
        self.model, self._prior, self._catalog = model, prior, catalog
        inline_nodes = catalog.row_count + np.arange(len(inline_features))
        self.live_mask = np.concatenate([catalog.live_mask, np.ones(len(inline_nodes), bool)])
        # The nodes whose features are not the snapshot's.
        self._extra_nodes = np.concatenate([catalog.overlay.changed_rows, inline_nodes])
        self._extra_features = (
            CompanyFeatures.from_parts([overlay_features, *inline_features])
            if inline_features
            else overlay_features
        )

    def get_volatility(self, nodes: np.ndarray) -> np.ndarray:
        """Return each node's daily volatility, or NaN if it has no prices."""
        volatility = self.model.volatility
        return np.where(nodes < len(volatility), volatility.take(nodes, mode="clip"), np.nan)

    def find_edges(self, nodes: np.ndarray) -> Edges:
        """Return the connections from the distinct `nodes` to live nodes, sorted by target."""
        adapted = self._find_adapted_edges(nodes[nodes < self._catalog.base_row_count])
        initial = Edges.from_parts(list(self._iter_initial_edges(nodes)))
        initial = initial._replace(weights=initial.weights * self.model.initial_weight_scale)
        # Two companies with prices are connected only as the build found them to be.
        has_prices = np.isfinite(self.get_volatility(initial.sources) + self.get_volatility(initial.targets))
        edges = Edges.from_parts([adapted, initial.take_edges(~has_prices)])
        keep_mask = (
            (edges.weights >= MIN_WEIGHT) & self.live_mask[edges.targets] & (edges.sources != edges.targets)
        )
        edges = edges.take_edges(keep_mask)
        edges = edges.take_edges(np.lexsort((-edges.weights, edges.sources, edges.targets)))
        return edges.take_edges(~mark_repeats(edges.targets, edges.sources))

    def _find_adapted_edges(self, rows: np.ndarray) -> Edges:
        weights: sparse.coo_array = self.model.weights[rows].tocoo()
        return Edges(rows[weights.row], weights.col, weights.data)

    def _iter_initial_edges(self, nodes: np.ndarray) -> Iterator[Edges]:
        prior, extra_nodes, extra_features = self._prior, self._extra_nodes, self._extra_features
        rows = nodes[~np.isin(nodes, extra_nodes)]
        sources, targets, weights = prior.find_links(prior.base, rows)
        yield Edges(rows[sources], targets, weights)
        if not len(extra_nodes):
            return

        base_mask = np.zeros(self._catalog.base_row_count, bool)
        base_mask[rows] = True
        targets, sources, weights = prior.find_links(extra_features, np.arange(len(extra_nodes)), base_mask)
        yield Edges(sources, extra_nodes[targets], weights)

        indexes = np.flatnonzero(np.isin(extra_nodes, nodes))
        sources, targets, weights = prior.find_links(extra_features, indexes)
        yield Edges(extra_nodes[indexes[sources]], targets, weights)
        for start in range(0, len(indexes), DIRECT_CHUNK_SIZE):
            yield self._find_extra_edges(indexes[start : start + DIRECT_CHUNK_SIZE])

    def _find_extra_edges(self, indexes: np.ndarray) -> Edges:
        """Return the connections from the extra nodes `indexes` to other extra nodes."""
        features, nodes, catalog = self._extra_features, self._extra_nodes, self._catalog
        similarities = features.text_features.take_rows(indexes).compute_similarities(features.text_features)
        evidence = SIMILARITY_WEIGHT * similarities
        for source, node in enumerate(nodes[indexes].tolist()):
            if node < catalog.row_count and (competitor_rows := catalog.get_competitor_rows(node)):
                evidence[source, np.isin(nodes, competitor_rows)] += PEER_WEIGHT
        sources, targets = np.nonzero(evidence >= SIMILARITY_WEIGHT * MIN_DIRECT_SIMILARITY)
        weights = self._prior.compute_weights(
            features, indexes[sources], features, targets, evidence[sources, targets]
        )
        return Edges(nodes[indexes[sources]], nodes[targets], weights)


class ScenarioGraphFactory:
    """Creates the graphs of one snapshot. It holds nothing of an overlay, so all workspaces share it."""

    def __init__(self, snapshot: Snapshot, base_features: CompanyFeatures) -> None:
        self._snapshot, self._prior = snapshot, LinkPrior(base_features)

    @cached_property
    def _model(self) -> ShockModel:
        return ShockModel.from_snapshot(self._snapshot)

    def create_graph(
        self, catalog: Catalog, overlay_features: CompanyFeatures, inline_features: Sequence[CompanyFeatures]
    ) -> ScenarioGraph:
        return ScenarioGraph(self._model, self._prior, catalog, overlay_features, inline_features)
