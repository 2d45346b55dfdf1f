"""Divides any set of companies into labelled segments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from peerscope_model.catalog import Catalog
from peerscope_model.data.records import CompanyFields
from peerscope_model.numeric.strings import factorize_strings
from peerscope_model.segments.clustering import cluster_vectors, compute_typicality, embed_market
from peerscope_model.segments.labels import (
    SegmentTerm,
    choose_labels,
    find_segment_terms,
    find_synonymous_clusters,
)
from peerscope_model.segments.phrases import PhraseTable
from peerscope_model.text.similarity import TextFeatures


@dataclass(frozen=True)
class Segment:
    label: str
    term_statistics: list[SegmentTerm]  # most distinctive first
    indexes: list[int]  # of its companies, most typical first

    @property
    def terms(self) -> list[str]:
        return [term.text for term in self.term_statistics]


def segment_companies(
    catalog: Catalog,
    companies: Sequence[CompanyFields],
    features: TextFeatures,
    segment_count: int | None = None,
) -> list[Segment]:
    """Return segments that partition `companies`, largest first. `features` is parallel to `companies`.

    The result does not depend on the order of `companies`, which need not be stored.
    """
    if not companies:
        return []
    sort_keys = [(fields.get("id") or "", fields.get("description") or "") for fields in companies]
    order = np.array(sorted(range(len(companies)), key=sort_keys.__getitem__))
    companies = [companies[index] for index in order]
    _, industry_codes = factorize_strings(
        pl.Series([fields.get("industry") for fields in companies], dtype=pl.String)
    )
    vectors = embed_market(features.take_rows(order), industry_codes)
    clusters = cluster_vectors(vectors, segment_count)
    min_count = min(2, int(np.bincount(clusters).min()))
    phrases = PhraseTable.from_companies(companies, catalog.overlay.base.term_index, min_count)
    while True:
        clusters = _renumber_by_size(clusters)
        terms = find_segment_terms(phrases, clusters)
        if segment_count or not (pair := find_synonymous_clusters(terms)):
            break
        clusters[clusters == pair[1]] = pair[0]

    by_typicality = np.argsort(-compute_typicality(vectors, clusters), kind="stable")
    return [
        Segment(label, terms[cluster], order[by_typicality[clusters[by_typicality] == cluster]].tolist())
        for cluster, label in enumerate(choose_labels(companies, clusters, terms))
    ]


def _renumber_by_size(clusters: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]
