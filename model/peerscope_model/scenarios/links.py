"""The initial connection weights, which estimate the correlation of two companies' returns without prices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from peerscope_model.retrieval.features import CATEGORY_NAMES, CompanyFeatures

# A linear regression of US-listed companies' daily return correlations in 2021.
INTERCEPT = -0.03
SIMILARITY_WEIGHT = 0.78
SHARED_PARTY_WEIGHT = 0.07
CATEGORY_WEIGHTS = frozendict(sector=0.05, industry=0.08)
# That data has no relations, so these two are assumptions.
PEER_WEIGHT = 0.2
RELATION_WEIGHT = 0.1
MAX_WEIGHT = 0.85


@dataclass(frozen=True)
class LinkPrior:
    """Initial weights between any companies and the snapshot's, whose features are `base`."""

    base: CompanyFeatures

    @cached_property
    def _group_rarity(self) -> np.ndarray:
        """A party of two companies counts 1, and an index fund almost nothing."""
        groups = self.base.groups
        return 1 / np.maximum(np.bincount(groups.indices, minlength=groups.shape[1]) - 1, 1)

    def find_links(
        self, features: CompanyFeatures, indexes: np.ndarray, base_mask: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the links from the companies `indexes` of `features` to their text neighbors and relations.

        They are indexes into `indexes`, base rows and weights. `base_mask` restricts the base rows.
        """
        links = (SIMILARITY_WEIGHT * features.neighbors[indexes] + weigh_relations(features, indexes)).tocoo()
        keep_mask = slice(None) if base_mask is None else base_mask[links.col]
        sources, rows, evidence = links.row[keep_mask], links.col[keep_mask], links.data[keep_mask]
        return sources, rows, self.compute_weights(features, indexes[sources], self.base, rows, evidence)

    def compute_weights(
        self,
        features: CompanyFeatures,
        indexes: np.ndarray,
        other_features: CompanyFeatures,
        other_indexes: np.ndarray,
        evidence: np.ndarray,
    ) -> np.ndarray:
        """Return each pair's weight. `evidence` is the part that text similarity and relations contribute."""
        shared_groups = features.groups[indexes].multiply(other_features.groups[other_indexes])
        weights = (
            INTERCEPT + evidence + SHARED_PARTY_WEIGHT * np.minimum(shared_groups @ self._group_rarity, 1)
        )
        for name, weight in CATEGORY_WEIGHTS.items():
            column = CATEGORY_NAMES.index(name)
            codes = features.categories[indexes, column]
            weights += weight * ((codes > 0) & (codes == other_features.categories[other_indexes, column]))
        return np.clip(weights, 0, MAX_WEIGHT).astype(np.float32)


def weigh_relations(features: CompanyFeatures, indexes: np.ndarray) -> sparse.csr_array:
    """Return the part of the weights that relations contribute, as [indexes, base rows]."""
    return PEER_WEIGHT * (features.peers[indexes] != 0) + RELATION_WEIGHT * (
        features.non_peer_edges[indexes] != 0
    )
