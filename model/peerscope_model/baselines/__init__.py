"""The methods of the CompanyKG benchmark (Cao et al., 2023) behind one interface.

Importing this package does not import torch. Fitting or running a graph neural network does.
"""

from peerscope_model.baselines.base import EmbeddingMethod, Method
from peerscope_model.baselines.registry import (
    ENCODERS,
    METHODS,
    NETWORK_NAMES,
    embed_new_company,
    fit_method,
)

__all__ = [
    "ENCODERS",
    "METHODS",
    "NETWORK_NAMES",
    "EmbeddingMethod",
    "Method",
    "embed_new_company",
    "fit_method",
]
