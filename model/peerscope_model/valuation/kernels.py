"""The base kernels of the learned model: two text cosines, three labels, lender status and shared parties."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from peerscope_model.numeric.sparse import multiply_to_dense
from peerscope_model.valuation.features import ModelInputs, extract_stakes
from peerscope_model.valuation.financials import CATEGORY_FIELDS, stack_fields

FIRST_LABEL_KERNEL, LENDER_KERNEL, PARTY_KERNEL = 2, 5, 6  # the last is only in feature sets with edges
DEFAULT_STAKE = 0.003  # for a party with no recorded stake


@dataclass(frozen=True)
class KernelInputs:
    """The training examples' side of the base kernels."""

    categories: np.ndarray  # [examples, labels]
    parties: sparse.csr_array  # [nodes, examples]

    @classmethod
    def from_inputs(cls, examples: ModelInputs, node_count: int) -> Self:
        return cls(_stack_categories(examples), _build_party_matrix(examples, node_count).T.tocsr())

    def compute_kernels(self, inputs: ModelInputs, cosines: np.ndarray, *, has_edges: bool) -> np.ndarray:
        """Return the [kernels, companies, examples] base kernels, starting with the text `cosines`."""
        parties = _build_party_matrix(inputs, self.parties.shape[0]) if has_edges else None
        return self._stack_kernels(cosines, _stack_categories(inputs), parties)

    def compute_training_kernels(self, cosines: np.ndarray, *, has_edges: bool) -> np.ndarray:
        """Return `compute_kernels` among the training examples."""
        return self._stack_kernels(cosines, self.categories, self.parties.T.tocsr() if has_edges else None)

    def _stack_kernels(
        self, cosines: np.ndarray, categories: np.ndarray, parties: sparse.csr_array | None
    ) -> np.ndarray:
        kernels = np.empty((PARTY_KERNEL + (parties is not None), *cosines.shape[1:]), np.float32)
        kernels[:FIRST_LABEL_KERNEL] = cosines
        labels = np.where(categories > 0, categories, 1).T[:, :, None]  # an unknown label matches nothing
        kernels[FIRST_LABEL_KERNEL:PARTY_KERNEL] = labels == self.categories.T.copy()[:, None, :]
        if parties is not None:
            kernels[PARTY_KERNEL] = multiply_to_dense(parties, self.parties)
        return kernels


def _stack_categories(inputs: ModelInputs) -> np.ndarray:
    categories = stack_fields(inputs.financials, (*CATEGORY_FIELDS, "lender"))
    categories[:, -1] += 1  # 0 is an unknown label
    return categories


def _build_party_matrix(inputs: ModelInputs, node_count: int) -> sparse.csr_array:
    """Return [companies, nodes] unit rows over each company's parties, weighted by stake."""
    edges = inputs.edges[(inputs.edges["kind"] > 0) & (inputs.edges["node"] >= 0)]
    company_indexes, stakes = edges["company_index"], extract_stakes(edges)
    weights = np.where(stakes > 0, stakes, DEFAULT_STAKE)
    weights = np.sqrt(weights / np.bincount(company_indexes, weights, len(inputs))[company_indexes])
    # With int64 indexes, every product would first copy the stored matrix to int32.
    offsets = np.searchsorted(company_indexes, np.arange(len(inputs) + 1)).astype(np.int32)
    return sparse.csr_array(
        (weights.astype(np.float32), edges["node"].copy(), offsets), (len(inputs), node_count)
    )
