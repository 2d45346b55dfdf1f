"""Computes features for companies that are not in the snapshot, or have changed since it was built."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import batched
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from peerscope_model.batching import MicroBatcher
from peerscope_model.catalog import Catalog
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import Affiliation, CompanyFields, Relation, build_company_table
from peerscope_model.graph.hetero import assign_group_nodes, build_company_edges, select_strongest_edges
from peerscope_model.messages import GraphItem, NearestItem, TextItem, VectorResult, Worker
from peerscope_model.numeric.vectors import center_vectors, normalize_vectors
from peerscope_model.retrieval.features import NUMERIC_FEATURE_COLUMNS, CompanyFeatures
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.retrieval.text_search import BatchSearch
from peerscope_model.retrieval.vector_index import MIN_GPU_BATCH
from peerscope_model.text.passages import split_passages
from peerscope_model.text.similarity import build_dense_text_vectors

BATCH_SIZE = 64

# A batch of features, and one company's index in it.
type FeatureLocation = tuple[CompanyFeatures, int]


class _EncodedText(NamedTuple):
    company: Company
    base_row: int  # -1 if the company is not in the snapshot
    text_vector: np.ndarray


BATCHER: MicroBatcher[Worker, _EncodedText, FeatureLocation] = MicroBatcher(10_000, BATCH_SIZE)


@dataclass(frozen=True)
class ColdStartEncoder:
    """Encodes companies against a snapshot. In a request, the result doesn't depend on the batch."""

    search_index: SearchIndex
    base_catalog: Catalog  # without later writes
    has_text_model: bool  # False if the build used the user's vectors, which no text model can reproduce

    def encode_companies(self, companies: Sequence[Company], worker: Worker | None) -> CompanyFeatures:
        """Return the features of `companies`.

        Without a `worker` they are approximate: from TF-IDF, and from stored vectors where those exist.
        """
        is_bulk = len(companies) >= MIN_GPU_BATCH
        search_batch = partial(_search_in_worker, worker) if worker and is_bulk else None
        return self._build_features(self._encode_text(companies, worker), worker, search_batch)

    def encode_in_shared_batches(self, companies: Sequence[Company], worker: Worker) -> list[FeatureLocation]:
        """Encode a request's `companies`, in batches that are shared with concurrent requests.

        After text encoding, a batch of sixteen companies costs little more than one of two.
        """
        locations: list[FeatureLocation] = []
        for batch in batched(self._encode_text(companies, worker), BATCH_SIZE, strict=False):
            locations += BATCHER.submit(self._run_batch, worker, list(batch), math.inf).result()
        return locations

    def find_base_row(self, company: Company) -> int:
        """Return the company's row in the snapshot, or -1."""
        row = None if company.id is None else self.base_catalog.find_row(company.id)
        return -1 if row is None else row

    @cached_property
    def _group_nodes(self) -> np.ndarray:
        index = self.search_index
        return assign_group_nodes(index.encoder.graph_vocabulary, len(index.features))[0]

    @cached_property
    def _empty_memberships_and_links(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Cached because a bare description has neither, and encoding empty tables takes milliseconds."""
        vocabulary = self.search_index.encoder.graph_vocabulary
        table, relations, affiliations = _build_tables([Company({})])
        links = vocabulary.encode_links(relations, table["id"], self.base_catalog.base_ids)
        return vocabulary.encode_memberships(table, affiliations), links

    def _run_batch(self, worker: Worker, batch: list[_EncodedText]) -> list[FeatureLocation]:
        features = self._build_features(batch, worker)
        return [(features, index) for index in range(len(batch))]

    def _encode_text(self, companies: Sequence[Company], worker: Worker | None) -> list[_EncodedText]:
        """Reuse each company's stored text vector, unless its text is new and there is a `worker`."""
        base_rows = [self.find_base_row(company) for company in companies]
        vectors = normalize_vectors(self.search_index.features.text_vectors[base_rows])
        vectors[np.less(base_rows, 0)] = 0
        if worker is not None:
            indexes = [i for i, row in enumerate(base_rows) if self._has_new_text(companies[i], row)]
            # Called even with no items, so that a thread that must not block on the worker fails early.
            if results := worker("text", [_build_text_item(companies[i].fields) for i in indexes]):
                mean_vector = self.search_index.encoder.mean_text_vector
                vectors[indexes] = center_vectors(_decode_vectors(results), mean_vector)
        return list(map(_EncodedText, companies, base_rows, vectors, strict=True))

    def _has_new_text(self, company: Company, base_row: int) -> bool:
        if not self.has_text_model:
            return False
        return base_row < 0 or (
            split_passages(company.fields) != split_passages(self.base_catalog.get_fields(base_row))
        )

    def _build_features(
        self, batch: Sequence[_EncodedText], worker: Worker | None, search_batch: BatchSearch | None = None
    ) -> CompanyFeatures:
        encoder, text_index = self.search_index.encoder, self.search_index.text_index
        vocabulary, companies = encoder.graph_vocabulary, [item.company for item in batch]
        base_rows = np.array([item.base_row for item in batch])
        text_vectors = np.stack([item.text_vector for item in batch])
        table, relations, affiliations = _build_tables(companies)
        memberships, links = self._empty_memberships_and_links
        if any(company.affiliations or company.fields.get("keywords") for company in companies):
            memberships = vocabulary.encode_memberships(table, affiliations)
        if relations.height:
            links = vocabulary.encode_links(relations, table["id"], self.base_catalog.base_ids)
        terms = encoder.tfidf.transform_companies(table)
        features = encoder.encode_companies(
            table,
            affiliations,
            text_vectors,
            terms,
            memberships,
            links,
            len(self.search_index.features),
            self.base_catalog.exchange_rates,
        )
        search_batch = search_batch or text_index.vector_index.search_batch
        features = replace(features, neighbors=text_index.find_neighbors(features, base_rows, search_batch))
        if worker is None:
            return features.with_embeddings(self._approximate_embeddings(features, base_rows))
        edges = build_company_edges(vocabulary, self._group_nodes, features.neighbors, memberships, links)
        items = _build_graph_items(features, select_strongest_edges(edges))
        return features.with_embeddings(_decode_vectors(worker("graph", items)))

    def _approximate_embeddings(self, features: CompanyFeatures, base_rows: np.ndarray) -> np.ndarray:
        """Use a base company's stored embedding, or else the centroid of its neighbors and peers."""
        base = self.search_index.features
        neighbor_sums = _sum_unit_vectors(features.neighbors, base.graph_vectors)
        centroids = normalize_vectors(neighbor_sums + _sum_unit_vectors(features.peers, base.graph_vectors))
        stored = normalize_vectors(base.graph_vectors[base_rows]) * base.embedding_norms[base_rows, None]
        return np.where(base_rows[:, None] >= 0, stored, centroids)


def _build_tables(companies: Sequence[Company]) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Return the companies, relations and affiliations tables.

    They use placeholder ids, because these companies may have no id, or share one.
    """
    fields: list[CompanyFields] = []
    relations: list[Relation] = []
    affiliations: list[Affiliation] = []
    for index, company in enumerate(companies):
        placeholder_id = f"\0{index:06}"
        fields.append(company.fields | {"id": placeholder_id})
        for relation in company.relations:
            if relation.get("source") in (None, company.id):
                relations.append(relation | {"source": placeholder_id})
            else:
                relations.append(relation | {"target": placeholder_id})
        affiliations += [affiliation | {"company": placeholder_id} for affiliation in company.affiliations]
    return (
        build_company_table(fields),
        schema.build_table(relations, schema.RELATIONS),
        schema.build_table(affiliations, schema.AFFILIATIONS),
    )


def _sum_unit_vectors(weights: sparse.csr_array, vectors: np.ndarray) -> np.ndarray:
    """Return `weights @ normalize_vectors(vectors)`, reading only the rows that have a weight."""
    rows, columns = np.unique(weights.indices, return_inverse=True)
    compact = sparse.csr_array((weights.data, columns, weights.indptr), shape=(weights.shape[0], len(rows)))
    return compact @ normalize_vectors(vectors[rows])


def _search_in_worker(worker: Worker, queries: np.ndarray, k: int) -> np.ndarray:
    """Search the text index in the worker, which may have a GPU."""
    items = [NearestItem(key=query.tobytes(), k=k) for query in queries]
    return np.array([result["rows"] for result in worker("nearest", items)])


def _build_text_item(fields: CompanyFields) -> TextItem:
    return TextItem(
        name=fields.get("name"),
        description=fields.get("description"),
        keywords=fields.get("keywords"),
        sector=fields.get("sector"),
        industry=fields.get("industry"),
    )


def _build_graph_items(features: CompanyFeatures, edges: pl.DataFrame) -> list[GraphItem]:
    """`edges` must be sorted by target, which is an index in `features`."""
    offsets = np.searchsorted(edges["target"].to_numpy(), np.arange(len(features) + 1))
    columns = edges.drop("target").to_dict(as_series=False)
    return [
        GraphItem(
            features=vector.tobytes(),
            categories=features.categories[index].tolist(),
            year=float(features.numeric_features[index, NUMERIC_FEATURE_COLUMNS["founded"]]),
            edges={name: values[offsets[index] : offsets[index + 1]] for name, values in columns.items()},
        )
        for index, vector in enumerate(
            build_dense_text_vectors(features.text_vectors, features.topic_vectors)
        )
    ]


def _decode_vectors(results: list[VectorResult]) -> np.ndarray:
    return np.stack([np.frombuffer(result["vector"], dtype=np.float32) for result in results])
