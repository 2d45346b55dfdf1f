"""Encodes company tables as features. A build and a request for a new company run the same steps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from peerscope_model.data.money import ExchangeRates
from peerscope_model.graph.links import IS_PEER, split_sorted_table
from peerscope_model.graph.vocabulary import GraphVocabulary
from peerscope_model.numeric.arrays import find_run_starts, split_row_ranges
from peerscope_model.numeric.sparse import stack_matrices
from peerscope_model.numeric.vectors import VECTOR_CHUNK_SIZE, quantize_vectors
from peerscope_model.retrieval.attributes import AttributeEncoder
from peerscope_model.retrieval.features import (
    AMOUNT_FEATURE_NAMES,
    CATEGORY_NAMES,
    NUMERIC_FEATURE_COLUMNS,
    OPTIONAL_FEATURE_NAMES,
    RATIO_FEATURE_NAMES,
    STATIC_FEATURE_NAMES,
    CompanyFeatures,
)
from peerscope_model.snapshot import Snapshot, SnapshotWriter, load_dataclass, save_dataclass
from peerscope_model.text.tfidf import TfidfVectorizer
from peerscope_model.text.topics import TopicModel

DENSITY_NEIGHBOR_RANK = 9  # zero-based: density is the similarity of the tenth nearest neighbor

_PEER_WEIGHT = pl.when(IS_PEER).then("weight").sqrt()
_NON_PEER_WEIGHT = pl.when(~IS_PEER).then("weight").sqrt()
_MEMBERSHIP_WEIGHT = pl.when(pl.col("group") >= 0).then(1)


@dataclass(frozen=True)
class FeatureEncoder:
    """All the transforms that a build fits, except the graph model."""

    tfidf: TfidfVectorizer
    topic_model: TopicModel
    graph_vocabulary: GraphVocabulary
    attribute_encoder: AttributeEncoder
    mean_text_vector: np.ndarray
    projection: np.ndarray  # from dense text vectors to their principal components
    business_projection: np.ndarray  # from text vectors to business vectors

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        return cls(
            load_dataclass(snapshot, "tfidf", TfidfVectorizer),
            load_dataclass(snapshot, "topic-model", TopicModel),
            GraphVocabulary.from_snapshot(snapshot),
            AttributeEncoder.from_snapshot(snapshot),
            snapshot.read_array("mean-text-vector"),
            snapshot.read_array("projection"),
            snapshot.read_array("business-projection"),
        )

    def save_to_snapshot(self, writer: SnapshotWriter) -> None:
        save_dataclass(writer, "tfidf", self.tfidf)
        save_dataclass(writer, "topic-model", self.topic_model)
        self.graph_vocabulary.save_to_snapshot(writer)
        self.attribute_encoder.save_to_snapshot(writer)
        writer.write_array("mean-text-vector", self.mean_text_vector)
        writer.write_array("projection", self.projection)
        writer.write_array("business-projection", self.business_projection)

    def encode_companies(
        self,
        companies: pl.DataFrame,
        affiliations: pl.DataFrame,
        text_vectors: np.ndarray,
        terms: sparse.csr_array,
        memberships: pl.DataFrame,
        links: pl.DataFrame,
        base_row_count: int,
        exchange_rates: ExchangeRates,
    ) -> CompanyFeatures:
        """Return features whose `neighbors` and `graph_vectors` are empty: both derive from the rest.

        `memberships` and `links` come from `graph_vocabulary`. In a build they are its projection of the
        `RelationGraph`, so the link matrices are that graph, pruned and reweighted.
        """
        row_count = companies.height
        link_shape, group_shape = (
            (row_count, base_row_count),
            (row_count, self.graph_vocabulary.groups.height),
        )
        text_vectors = quantize_vectors(text_vectors)
        return CompanyFeatures(
            peers=_build_incidence_matrix(links, "other", link_shape, _PEER_WEIGHT),
            non_peer_edges=_build_incidence_matrix(links, "other", link_shape, _NON_PEER_WEIGHT),
            text_vectors=text_vectors,
            business_vectors=self.compute_business_vectors(text_vectors),
            topic_vectors=quantize_vectors(self.topic_model.transform_terms(terms)),
            graph_vectors=np.zeros((row_count, 0), dtype=np.int8),
            embedding_norms=np.ones(row_count, dtype=np.float32),
            numeric_features=self.attribute_encoder.encode_numeric_features(
                companies, affiliations, exchange_rates
            ),
            categories=self.attribute_encoder.encode_categories(companies),
            name_terms=self.tfidf.find_name_columns(companies["name"]),
            terms=terms,
            groups=_build_incidence_matrix(memberships, "group", group_shape, _MEMBERSHIP_WEIGHT),
            neighbors=sparse.csr_array(link_shape, dtype=np.float32),
        )

    def compute_business_vectors(self, text_vectors: np.ndarray) -> np.ndarray:
        """Project the quantized `text_vectors`, in float64 so that a row doesn't depend on its batch."""
        chunks = np.split(text_vectors, range(VECTOR_CHUNK_SIZE, len(text_vectors), VECTOR_CHUNK_SIZE))
        return np.concatenate([quantize_vectors(chunk @ self._float64_projection) for chunk in chunks])

    @cached_property
    def _float64_projection(self) -> np.ndarray:
        return self.business_projection.astype(np.float64)

    @cached_property
    def _document_frequencies(self) -> np.ndarray:
        return self.tfidf.table["companies"].to_numpy()

    def compute_static_features(self, features: CompanyFeatures) -> np.ndarray:
        """Return the [companies, STATIC_FEATURE_NAMES] values that don't depend on the query."""
        raw, feature_columns = features.numeric_features, NUMERIC_FEATURE_COLUMNS
        standardized = ((raw - np.array(self.attribute_encoder.mean)) / self.attribute_encoder.std).T
        clipped = np.nan_to_num(standardized).clip(-4, 4)
        peer_counts, has_name_term = np.diff(features.peers.indptr), features.name_terms >= 0
        mention_counts = np.zeros(len(features))
        mention_counts[has_name_term] = self._document_frequencies[features.name_terms[has_name_term]]
        optional = {name: standardized[feature_columns[name]] for name in OPTIONAL_FEATURE_NAMES}
        columns = {
            **{f"popularity {name}": clipped[feature_columns[name]] for name in AMOUNT_FEATURE_NAMES},
            "terms length of candidate": np.log1p(np.diff(features.terms.indptr)) / 4,
            "expansion density of candidate": _compute_neighbor_density(features.neighbors),
            **{f"popularity has {name}": ~np.isnan(values) for name, values in optional.items()},
            "popularity embedding norm": np.log(features.embedding_norms),
            "popularity non-peer edges": np.log1p(np.diff(features.non_peer_edges.indptr)),
            "popularity mentions": np.log1p(mention_counts),
            # In two families: the similarity head reads no popularity signal, but needs the peer count to
            # interpret the walk signals.
            **dict.fromkeys(("popularity peers", "walk peers of candidate"), np.log1p(peer_counts)),
            **dict.fromkeys(("popularity has peers", "walk candidate has peers"), peer_counts > 0),
            **optional,
            **{name: raw[:, feature_columns[name]] for name in (*RATIO_FEATURE_NAMES, "language")},
            **dict(zip(CATEGORY_NAMES, features.categories.T, strict=True)),
            "blank": raw[:, feature_columns["words"]] + raw[:, feature_columns["keywords"]] == 0,
            # A mention counts for less when the name is also a common word.
            "name rarity": 1 / np.log2(2 + mention_counts),
        }
        ordered_columns = [columns[name] for name in STATIC_FEATURE_NAMES]
        return np.stack(ordered_columns, axis=1, dtype=np.float32, casting="unsafe")


def _build_incidence_matrix(
    table: pl.DataFrame, column_name: str, shape: tuple[int, int], weight: pl.Expr
) -> sparse.csr_array:
    """Build a matrix from `table`, which is sorted by "row" and has column indexes in `column_name`.

    A repeated pair takes its maximum `weight`, and a null weight omits the pair.
    """
    if table.is_empty():
        return sparse.csr_array(shape, dtype=np.float32)
    row_ranges, matrices = list(split_row_ranges(shape[0], table.height)), []
    for (start, stop), chunk in zip(row_ranges, split_sorted_table(table, "row", row_ranges), strict=True):
        entries = chunk.select("row", column_name, value=weight.cast(pl.Float32)).drop_nulls()
        rows, columns, values = (series.to_numpy() for series in entries)
        keys = rows.astype(np.int64) << 32 | columns
        order = np.argsort(keys)
        run_starts = find_run_starts(keys[order])
        first_entries = order[run_starts]
        data = np.maximum.reduceat(values[order], run_starts)
        indices = columns[first_entries].astype(np.int32)
        indptr = np.searchsorted(rows[first_entries], np.arange(start, stop + 1)).astype(np.int32)
        matrices.append(sparse.csr_array((data, indices, indptr), shape=(stop - start, shape[1])))
    return stack_matrices(matrices)


def _compute_neighbor_density(neighbors: sparse.csr_array) -> np.ndarray:
    """Return each company's local density. In a dense region, a high cosine is weaker evidence."""
    starts, counts = neighbors.indptr[:-1], np.diff(neighbors.indptr)
    entries = starts + np.minimum(DENSITY_NEIGHBOR_RANK, counts - 1)
    density = np.zeros(len(counts))
    density[counts > 0] = neighbors.data[entries[counts > 0]]
    return density
