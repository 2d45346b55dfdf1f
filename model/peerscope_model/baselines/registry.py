"""The baseline methods by name."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np

from peerscope_model.baselines.base import EmbeddingMethod, Method, MethodInputs, TfIdfMethod
from peerscope_model.baselines.heuristics import (
    NeighborMethod,
    ShortestPathMethod,
    embed_new_with_fastrp,
    fit_fastrp,
)
from peerscope_model.baselines.prompting import PromptingMethod
from peerscope_model.data.dataset import Dataset
from peerscope_model.errors import InvalidInputError
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.text.similarity import TextFeatures
lazy from peerscope_model.baselines.gnn.training import embed_star_graph, fit_network

NETWORK_NAMES = ("graphsage", "grace", "mvgrl", "graphmae", "egraphmae")


def _fit_named_network(name: str, inputs: MethodInputs, **options: int) -> EmbeddingMethod:
    # Naming `fit_network` in METHODS would resolve the lazy import, and load torch with this module.
    return fit_network(name, inputs, **options)


METHODS: dict[str, Callable[..., Method]] = {
    "embedding": lambda inputs: EmbeddingMethod(inputs, inputs.text_features.vectors),
    "tfidf": TfIdfMethod,
    "shortest-path": partial(ShortestPathMethod, weighted=False),
    "weighted-shortest-path": partial(ShortestPathMethod, weighted=True),
    "neighbours": partial(NeighborMethod, weighted=False),
    "weighted-neighbours": partial(NeighborMethod, weighted=True),
    "fastrp": fit_fastrp,
    # Shared keywords dominate FastRP's unweighted mean, so the stronger variant without them is listed too.
    "fastrp-relations": partial(fit_fastrp, include_groups=False),
    **{name: partial(_fit_named_network, name) for name in NETWORK_NAMES},
    "prompting": PromptingMethod,
}
# The methods that return an `EmbeddingMethod`, and so can be a build's encoder.
ENCODERS = ("embedding", "fastrp", "fastrp-relations", *NETWORK_NAMES)


def _validate_name(name: str, valid_names: Collection[str], category: str) -> None:
    if name not in valid_names:
        remedy = f"Choose from {', '.join(valid_names)}."
        raise InvalidInputError(f"There is no {category} called {name!r}.", remedy=remedy)


def fit_method(
    name: str,
    dataset: Dataset,
    text_features: TextFeatures,
    *,
    graph: RelationGraph | None = None,
    device: str = "cpu",
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    **options: object,
) -> Method:
    """Fit the method `name` on the companies of `dataset` and on `graph`, which defaults to the dataset's.

    The `options` are `steps` and `width` for a network, and `url`, `model`, `api_key` and `shots` for
    prompting.
    """
    _validate_name(name, METHODS, "method")
    graph = graph or RelationGraph.from_dataset(dataset)
    return METHODS[name](
        MethodInputs(dataset.companies, graph, text_features, device, seed, progress), **options
    )


def embed_new_company(
    name: str,
    state: Mapping[str, np.ndarray],
    vector: np.ndarray,
    neighbor_vectors: np.ndarray,
    neighbor_weights: np.ndarray,
) -> np.ndarray:
    """Embed a company that is not in the graph, from its text `vector` and its neighbors' text vectors.

    It may have no neighbors. A weight of 1 is an average link. The neighbors' own links are not used.
    """
    _validate_name(name, ENCODERS, "encoder")
    neighbor_vectors = np.reshape(neighbor_vectors, (-1, len(vector)))
    if name in NETWORK_NAMES:
        return embed_star_graph(
            name, state, np.vstack([vector, neighbor_vectors]), np.asarray(neighbor_weights)
        )
    return (
        normalize_vectors(vector) if name == "embedding" else embed_new_with_fastrp(vector, neighbor_vectors)
    )
