"""The first half of a build: the feature encoder, the company features, text neighbors and the HGT's graph.

Nothing here is learned from peer links, so links can be held out afterwards with `hide_links`.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import torch
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from torch.nn import functional

from peerscope_model.data.money import ECB_RATES, ExchangeRates
from peerscope_model.graph.adjacency import HeteroGraph
from peerscope_model.graph.hetero import TEXT_NEIGHBOR_RELATION
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.graph.sampling import match_pairs
from peerscope_model.graph.vocabulary import GraphVocabulary
from peerscope_model.numeric.arrays import split_row_ranges
from peerscope_model.numeric.sparse import normalize_sparse_rows, remap_columns
from peerscope_model.numeric.vectors import (
    VECTOR_CHUNK_SIZE,
    center_vectors,
    compute_mean_vector,
    quantize_vectors,
)
from peerscope_model.progress import ProgressCallback
from peerscope_model.ranking.scorer import compute_prior_popularity
from peerscope_model.retrieval.attributes import AttributeEncoder, find_common_labels
from peerscope_model.retrieval.encoder import FeatureEncoder
from peerscope_model.retrieval.features import (
    NUMERIC_FEATURE_COLUMNS,
    CompanyFeatures,
    mask_non_text_features,
)
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.retrieval.text_search import TextSearchIndex
from peerscope_model.retrieval.vector_index import VectorIndex
from peerscope_model.text.business import compute_principal_components, select_business_projection
from peerscope_model.text.similarity import build_dense_text_vectors
from peerscope_model.text.tfidf import TfidfVectorizer
from peerscope_model.text.topics import TopicModel

EMBEDDING_WIDTH = 256
PCA_SAMPLE_SIZE = 50_000
CENTER_SAMPLE_SIZE = 200_000
SVD_SAMPLE_SIZE = 100_000
MAX_TOPIC_TERMS = 45_000
MAX_TOPIC_WIDTH = 256
TOPIC_BATCH_SIZE = 2048
TOPIC_EPOCHS = 6
MAX_TOPIC_STEPS = 400
TOPIC_LEARNING_RATE = 1.2e-3
TOPIC_TEMPERATURE = 0.1
POPULARITY_NORM_GAIN = 0.1


@dataclass(frozen=True)
class PreprocessedData:
    feature_encoder: FeatureEncoder
    features: CompanyFeatures  # without graph embeddings
    text_search: TextSearchIndex
    graph: HeteroGraph

    def hide_links(self, pairs: np.ndarray, text_only_rows: np.ndarray | None = None) -> Self:
        """Return a copy with no relation between `pairs`, and with only the text of `text_only_rows`."""
        if text_only_rows is None:
            text_only_rows = np.zeros(0, dtype=np.int64)
        if not len(pairs) + len(text_only_rows):
            return self
        features, graph = self.features, self.graph
        is_text_only = np.zeros(len(graph.year), dtype=bool)
        is_text_only[text_only_rows] = True

        edges = _find_hidden_entries(graph.indptr, graph.source, pairs, is_text_only)
        graph = graph.drop_edges(edges[graph.relation[edges] != TEXT_NEIGHBOR_RELATION])
        peers, non_peer_edges = (
            _drop_entries(matrix, _find_hidden_entries(matrix.indptr, matrix.indices, pairs, is_text_only))
            for matrix in (features.peers, features.non_peer_edges)
        )
        features = replace(features, peers=peers, non_peer_edges=non_peer_edges)
        if len(text_only_rows):
            features = _hide_attributes(features, is_text_only[: len(features)])
            graph = replace(graph, year=np.where(is_text_only, np.float32(np.nan), graph.year))
        return replace(self, features=features, graph=graph)

    def build_search_index(
        self, embeddings: np.ndarray, *, use_prior_popularity: bool = False
    ) -> SearchIndex:
        """Index `embeddings`. Their norms, which learn popularity from links, can take it from the prior."""
        features = self.features.with_embeddings(embeddings)
        if use_prior_popularity:
            popularity = compute_prior_popularity(self.feature_encoder.compute_static_features(features))
            embeddings = embeddings * np.exp(POPULARITY_NORM_GAIN * popularity)[:, None]
        return SearchIndex(
            self.feature_encoder, features, self.text_search, VectorIndex.from_vectors(embeddings)
        )


def _find_hidden_entries(
    indptr: np.ndarray, indices: np.ndarray, pairs: np.ndarray, is_text_only: np.ndarray
) -> np.ndarray:
    """Return the sorted entries of a CSR structure that join one of `pairs` or touch a text-only node."""
    is_affected = is_text_only.copy()
    is_affected[pairs] = True
    entries = []
    for start, stop in split_row_ranges(len(indptr) - 1, len(indices)):
        rows = np.repeat(np.arange(start, stop), np.diff(indptr[start : stop + 1]))
        columns = indices[indptr[start] : indptr[stop]]
        candidates = np.flatnonzero(is_affected[rows] | is_text_only[columns])
        rows, columns = rows[candidates], columns[candidates]
        is_hidden = is_text_only[rows] | is_text_only[columns] | match_pairs(pairs, rows, columns)
        entries.append(indptr[start] + candidates[is_hidden])
    return np.concatenate(entries)


def _drop_entries(matrix: sparse.csr_array, entries: np.ndarray) -> sparse.csr_array:
    """Return `matrix` without the sorted indexes `entries` of its data array."""
    indptr = (matrix.indptr - np.searchsorted(entries, matrix.indptr)).astype(matrix.indptr.dtype)
    data, indices = np.delete(matrix.data, entries), np.delete(matrix.indices, entries)
    return sparse.csr_array((data, indices, indptr), shape=matrix.shape)


def _hide_attributes(features: CompanyFeatures, row_mask: np.ndarray) -> CompanyFeatures:
    """Return `features` without the attributes, names and groups of the companies in `row_mask`."""
    numeric_features = features.numeric_features.copy()
    numeric_features[row_mask] = mask_non_text_features(numeric_features[row_mask])
    categories, name_terms = features.categories.copy(), features.name_terms.copy()
    categories[row_mask], name_terms[row_mask] = 0, -1
    memberships = np.flatnonzero(row_mask.repeat(np.diff(features.groups.indptr)))
    return replace(
        features,
        numeric_features=numeric_features,
        categories=categories,
        name_terms=name_terms,
        groups=_drop_entries(features.groups, memberships),
    )


def fit_topics(
    terms: sparse.csr_array, device: str, rng: np.random.Generator, progress: ProgressCallback
) -> TopicModel:
    """Learn term vectors by latent semantic analysis, then fine-tune them with a contrastive loss.

    The two random halves of a company's terms form a positive pair.
    """
    company_count = terms.shape[0]
    document_frequencies = np.bincount(terms.indices, minlength=terms.shape[1])
    columns = np.argsort(-document_frequencies, kind="stable")[:MAX_TOPIC_TERMS]
    columns = np.sort(columns[document_frequencies[columns] > 1])
    term_rows = _number_selected(columns, len(document_frequencies))
    # With as many dimensions as companies, the model would not generalize.
    width = min(MAX_TOPIC_WIDTH, company_count // 8, len(columns) // 2)
    if width < 2:
        return TopicModel(term_rows, np.zeros((len(columns), 1), dtype=np.float32))

    matrix = normalize_sparse_rows(remap_columns(terms, term_rows, len(columns)))
    sample = matrix[rng.permutation(company_count)[:SVD_SAMPLE_SIZE]]
    components = randomized_svd(sample, width + 1, n_iter=2, random_state=int(rng.integers(2**31)))[2]
    # Skip the first component, which all companies share.
    term_vectors = torch.nn.Parameter(torch.tensor(components[1:].T.copy(), device=device))
    optimizer = torch.optim.Adam([term_vectors], TOPIC_LEARNING_RATE, fused=True)
    batch_size = min(TOPIC_BATCH_SIZE, company_count)
    step_count = min(MAX_TOPIC_STEPS, TOPIC_EPOCHS * company_count // batch_size)
    for step in range(step_count):
        batch = matrix[rng.choice(company_count, batch_size, replace=False)].tocoo()
        half_rows = batch.row + batch_size * rng.integers(2, size=batch.nnz)
        halves = sparse.csr_array((batch.data, (half_rows, batch.col)), shape=(2 * batch_size, len(columns)))
        indices, offsets = (
            torch.tensor(array, device=device).long() for array in (halves.indices, halves.indptr[:-1])
        )
        weights = torch.tensor(halves.data, device=device)
        sums = functional.embedding_bag(
            indices, term_vectors, offsets, mode="sum", per_sample_weights=weights
        )
        anchors, positives = functional.normalize(sums).split(batch_size)
        logits = anchors @ positives.T / TOPIC_TEMPERATURE
        optimizer.zero_grad()
        functional.cross_entropy(logits, torch.arange(batch_size, device=device)).backward()
        optimizer.step()
        progress("Learning the market's terms", step + 1, step_count)
    return TopicModel(term_rows, term_vectors.detach().cpu().numpy())


def _number_selected(selected: np.ndarray, size: int) -> np.ndarray:
    """Map each of `size` indexes to its position in `selected`, or to -1."""
    positions = np.full(size, -1, dtype=np.int32)
    positions[selected] = np.arange(len(selected))
    return positions


def _reuse_topics(previous: FeatureEncoder, tfidf: TfidfVectorizer) -> TopicModel:
    """Keep the vectors of the terms that several companies still use, so deleted companies leave no trace."""
    previous_columns = previous.tfidf.find_columns(tfidf.table["term"])
    previous_rows = np.append(previous.topic_model.term_rows, -1)[previous_columns]
    columns = np.flatnonzero((previous_rows >= 0) & (tfidf.table["companies"].to_numpy() > 1))
    term_vectors = previous.topic_model.term_vectors[previous_rows[columns]]
    return TopicModel(_number_selected(columns, len(previous_rows)), term_vectors)


def fit_feature_encoder(
    companies: pl.DataFrame,
    graph: RelationGraph,
    vectors: np.ndarray,
    tfidf: TfidfVectorizer,
    terms: sparse.csr_array,
    device: str,
    rng: np.random.Generator,
    progress: ProgressCallback,
    text_model: str | None,
    exchange_rates: ExchangeRates,
) -> FeatureEncoder:
    topic_model = fit_topics(terms, device, rng, progress)
    shuffled_rows = rng.permutation(len(vectors))
    mean_vector = compute_mean_vector(vectors[np.sort(shuffled_rows[:CENTER_SAMPLE_SIZE])])
    sample_rows = shuffled_rows[:PCA_SAMPLE_SIZE]
    sample = center_vectors(vectors[sample_rows], mean_vector)
    dense_sample = build_dense_text_vectors(sample, topic_model.transform_terms(terms[sample_rows]))
    return FeatureEncoder(
        tfidf=tfidf,
        topic_model=topic_model,
        graph_vocabulary=GraphVocabulary.from_graph(graph, companies),
        attribute_encoder=AttributeEncoder.from_companies(companies, graph.affiliations, exchange_rates),
        mean_text_vector=mean_vector,
        projection=compute_principal_components(dense_sample, EMBEDDING_WIDTH),
        business_projection=select_business_projection(text_model, sample),
    )


def reuse_feature_encoder(
    companies: pl.DataFrame, graph: RelationGraph, tfidf: TfidfVectorizer, previous: FeatureEncoder
) -> FeatureEncoder:
    """Update the terms, groups and labels of `previous`, and keep everything that model weights depend on."""
    return replace(
        previous,
        tfidf=tfidf,
        topic_model=_reuse_topics(previous, tfidf),
        graph_vocabulary=GraphVocabulary.from_graph(
            graph, companies, previous.graph_vocabulary.edge_type_names
        ),
        attribute_encoder=replace(previous.attribute_encoder, labels=find_common_labels(companies)),
    )


def _center_and_quantize(vectors: np.ndarray, mean_vector: np.ndarray) -> np.ndarray:
    quantized = np.empty(vectors.shape, dtype=np.int8)
    for start in range(0, len(vectors), VECTOR_CHUNK_SIZE):
        chunk = slice(start, start + VECTOR_CHUNK_SIZE)
        quantized[chunk] = quantize_vectors(center_vectors(vectors[chunk], mean_vector))
    return quantized


def preprocess_companies(
    companies: pl.DataFrame,
    graph: RelationGraph,
    vectors: np.ndarray,
    device: str,
    rng: np.random.Generator,
    progress: ProgressCallback,
    previous_encoder: FeatureEncoder | None = None,
    *,
    text_model: str | None = None,
    exchange_rates: ExchangeRates = ECB_RATES,
) -> PreprocessedData:
    """Encode `companies`, whose `vectors` are from `text_model`. `previous_encoder` skips training."""
    company_count = companies.height
    progress("Counting terms", 0, 1)
    tfidf, terms = TfidfVectorizer.fit_transform(companies)
    progress("Counting terms", 1, 1)
    if previous_encoder:
        encoder = reuse_feature_encoder(companies, graph, tfidf, previous_encoder)
    else:
        encoder = fit_feature_encoder(
            companies, graph, vectors, tfidf, terms, device, rng, progress, text_model, exchange_rates
        )
    text_vectors, vocabulary = (
        _center_and_quantize(vectors, encoder.mean_text_vector),
        encoder.graph_vocabulary,
    )

    progress("Reading links", 0, 1)
    memberships = vocabulary.encode_memberships(companies, graph.affiliations)
    links = vocabulary.project_links(graph)
    features = encoder.encode_companies(
        companies, graph.affiliations, text_vectors, terms, memberships, links, company_count, exchange_rates
    )
    progress("Reading links", 1, 1)

    progress("Finding neighbors", 0, company_count)
    text_search = TextSearchIndex.from_features(features, encoder.projection)
    neighbors = text_search.find_neighbors(
        features, np.arange(company_count), text_search.vector_index.to_device(device).search_batch, progress
    )
    features = replace(features, neighbors=neighbors)
    founding_years = features.numeric_features[:, NUMERIC_FEATURE_COLUMNS["founded"]]
    hetero_graph = HeteroGraph.from_links(vocabulary, founding_years, neighbors, memberships, links)
    return PreprocessedData(encoder, features, replace(text_search, base_features=features), hetero_graph)
