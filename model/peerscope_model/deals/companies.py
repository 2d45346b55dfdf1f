"""What the deal model reads about companies: a few numbers each, and the similarities between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.catalog import Catalog
from peerscope_model.deals.summaries import list_entries
from peerscope_model.graph.vocabulary import KEYWORD_KIND
from peerscope_model.numeric.arrays import expand_ranges
from peerscope_model.numeric.jit import compile_kernel
from peerscope_model.numeric.sparse import CsrMatrix, build_vector_batch, compute_dot_products, copy_row
from peerscope_model.numeric.vectors import compute_cosines, get_unit_vector, normalize_vectors
from peerscope_model.retrieval.features import (
    CATEGORY_NAMES,
    NUMERIC_FEATURE_COLUMNS,
    CompanyFeatures,
)
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.text.similarity import TextArrays

# Amounts and counts are log1p values, and money is in US dollars. An unknown value is NaN.
_COPIED_NAMES = (
    "founded",
    "employees",
    "funding",
    "revenue",
    "words",
    "keywords",
    "people",
    "investors",
    "parties",
)
PROFILE_NAMES = (*_COPIED_NAMES, "competitors", "equity", "size", "acquired", *CATEGORY_NAMES)
PROFILE = {name: column for column, name in enumerate(PROFILE_NAMES)}
# The rows of `CompanyIndex.compare_companies`.
TEXT, TOPIC, TERMS, SHARED_COMPETITORS, SHARED_PARTIES, SHARED_PEOPLE = range(6)
_KIND_COUNT = 6

MAX_COMPETITORS = 20  # per company
# Rough equity value per unit of each figure. They only put companies with different data on one scale.
_SIZE_MULTIPLES = {"revenue": 2.0, "employees": 250_000.0, "funding": 3.0}

# Text vectors and topic vectors, then the CSR arrays of terms, competitors and groups.
type _KernelArrays = tuple[np.ndarray, np.ndarray, *tuple[tuple[np.ndarray, ...], ...]]


def build_profiles(catalog: Catalog, companies: pl.DataFrame, features: CompanyFeatures) -> np.ndarray:
    """Return the [companies, PROFILE_NAMES] matrix of `companies`, which is parallel to `features`."""
    profiles = np.empty((len(features), len(PROFILE_NAMES)), np.float32)
    copied_columns = [NUMERIC_FEATURE_COLUMNS[name] for name in _COPIED_NAMES]
    profiles[:, : len(_COPIED_NAMES)] = features.numeric_features[:, copied_columns]
    profiles[:, -len(CATEGORY_NAMES) :] = features.categories
    profiles[:, PROFILE["competitors"]] = np.log1p(np.diff(features.peers.indptr))
    currencies = companies["currency"].fill_null(catalog.currency)
    rates = catalog.exchange_rates.get_rates(currencies, companies["as_of"], "USD")
    profiles[:, PROFILE["equity"]] = np.log1p(companies["equity_value"].to_numpy().clip(0) * rates)
    profiles[:, PROFILE["size"]] = estimate_sizes(profiles)
    is_acquired = (pl.col("status").str.to_lowercase() == "acquired") | pl.col("attributes").str.contains(
        '"acquirer":"', literal=True
    )
    profiles[:, PROFILE["acquired"]] = (
        companies.select(is_acquired.fill_null(value=False)).to_series().to_numpy()
    )
    return profiles


def estimate_sizes(profiles: np.ndarray) -> np.ndarray:
    """Return each company's log equity value, or else the largest one that its other figures suggest."""
    columns = {name: profiles[:, PROFILE[name]] for name in ("equity", *_SIZE_MULTIPLES)}
    estimates = [
        np.where(columns[name] > 0, columns[name] + np.log(multiple), np.nan)
        for name, multiple in _SIZE_MULTIPLES.items()
    ]
    # Without revenue or headcount, only the number of its known people shows that a company is large.
    people, is_unsized = (
        profiles[:, PROFILE["people"]],
        ~(columns["revenue"] > 0) & ~(columns["employees"] > 0),
    )
    estimates.append(np.where(is_unsized & (people > 0), np.log(1e6) + 1.8 * people, np.nan))
    return np.where(columns["equity"] > 0, columns["equity"], np.fmax.reduce(estimates))


def compute_party_weights(search_index: SearchIndex) -> np.ndarray:
    """Return the [2, groups] weights of sharing each group, for SHARED_PARTIES and for SHARED_PEOPLE."""
    vocabulary = search_index.encoder.graph_vocabulary
    kinds = np.array([*vocabulary.group_kinds, ""])[vocabulary.groups["kind"].to_numpy()]
    party_weights = vocabulary.groups["rarity"].to_numpy() ** 2 * ~np.isin(kinds, [KEYWORD_KIND, "person"])
    return np.array([party_weights, kinds == "person"], np.float32)


@dataclass(frozen=True, eq=False)
class CompanyBlock:
    """The data of some companies, with one index each."""

    text: TextArrays
    competitors: CsrMatrix
    groups: CsrMatrix
    profiles: np.ndarray

    @classmethod
    def from_features(cls, features: CompanyFeatures, profiles: np.ndarray) -> Self:
        competitors, groups = map(CsrMatrix.from_scipy, (features.peers, features.groups))
        return cls(features.build_text_arrays(), competitors, groups, profiles)

    @cached_property
    def arrays(self) -> _KernelArrays:
        """Numba dispatches on plain tuples faster than on named ones."""
        text = self.text
        return (
            text.text_vectors,
            text.topic_vectors,
            tuple(text.terms),
            tuple(self.competitors),
            tuple(self.groups),
        )


@dataclass(frozen=True, eq=False)
class CompanyIndex:
    """Reads companies by catalog row. The row after the last one is the company supplied in a request."""

    search_index: SearchIndex
    party_weights: np.ndarray
    base: CompanyBlock
    changed: CompanyBlock | None = None  # parallel to `Overlay.changed_rows`
    changed_indexes: np.ndarray | None = None  # `Overlay.row_indexes`
    supplied: CompanyBlock | None = None

    @property
    def supplied_row(self) -> int:
        return len(self.base.profiles if self.changed_indexes is None else self.changed_indexes)

    def take_profiles(self, rows: np.ndarray) -> np.ndarray:
        profiles = np.empty((len(rows), len(PROFILE_NAMES)), np.float32)
        for positions, block, indexes in self._group_rows(rows):
            profiles[positions] = block.profiles.take(indexes, axis=0)
        return profiles

    def take_topic_vectors(self, rows: np.ndarray) -> np.ndarray:
        vectors = np.empty((len(rows), self.base.text.topic_vectors.shape[1]), np.float32)
        for positions, block, indexes in self._group_rows(rows):
            vectors[positions] = block.text.topic_vectors[indexes]
        return normalize_vectors(vectors)

    def compare_topics(self, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        """Return the [rows, other_rows] topic cosines."""
        if len(rows) < len(other_rows):  # Each of `other_rows` costs a kernel call.
            return self.compare_topics(other_rows, rows).T
        return self.compute_topic_cosines(rows, self.take_topic_vectors(other_rows))

    def compute_topic_cosines(self, rows: np.ndarray, unit_vectors: np.ndarray) -> np.ndarray:
        """Return the [rows, unit_vectors] cosines."""
        cosines = np.empty((len(unit_vectors), len(rows)), np.float32)
        for positions, block, indexes in self._group_rows(rows):
            for output, vector in zip(cosines, unit_vectors, strict=True):
                output[positions] = compute_cosines(block.text.topic_vectors, indexes, vector)
        return cosines.T

    def list_competitors(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the concatenated rows of each company's first competitors, and their count per company."""
        counts, parts = np.empty(len(rows), np.int64), []
        for positions, block, indexes in self._group_rows(rows):
            entries, counts[positions] = list_entries(block.competitors.indptr, indexes, MAX_COMPETITORS)
            parts.append((positions, block.competitors.indices[entries]))
        if len(parts) == 1:
            return parts[0][1], counts
        competitors, starts = np.empty(counts.sum(), np.int32), counts.cumsum() - counts
        for positions, part in parts:
            competitors[expand_ranges(starts[positions], counts[positions])] = part
        return competitors, counts

    def compare_companies(self, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        """Return the [6, rows, other_rows] similarities, in the order TEXT to SHARED_PEOPLE."""
        if len(rows) > len(other_rows):  # They are symmetric, and each of `rows` costs a kernel call.
            return self.compare_companies(other_rows, rows).swapaxes(1, 2)
        similarities = np.empty((_KIND_COUNT, len(rows), len(other_rows)), np.float32)
        other_groups, scratch = list(self._group_rows(other_rows)), self.search_index.scratch_table
        for positions, block, indexes in self._group_rows(rows):
            for position, index in zip(np.arange(len(rows))[positions], indexes.tolist(), strict=True):
                for other_positions, other, other_indexes in other_groups:
                    similarities[:, position, other_positions] = _compare_company(
                        block.arrays, index, other.arrays, other_indexes, self.party_weights, scratch
                    )
        return similarities

    def _group_rows(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray | slice, CompanyBlock, np.ndarray]]:
        """Yield the positions in `rows` that each block holds, with their int32 indexes in it."""
        rows = np.array(rows, np.int32)
        if self.changed is None and self.supplied is None:
            yield slice(None), self.base, rows
            return
        supplied_mask = rows == self.supplied_row
        base_mask = ~supplied_mask
        if self.supplied and supplied_mask.any():
            yield np.flatnonzero(supplied_mask), self.supplied, np.zeros(supplied_mask.sum(), np.int32)
        if self.changed and self.changed_indexes is not None:
            indexes = self.changed_indexes.take(rows, mode="clip")
            if len(positions := np.flatnonzero(base_mask & (indexes >= 0))):
                yield positions, self.changed, indexes[positions]
                base_mask[positions] = False
        yield np.flatnonzero(base_mask), self.base, rows[base_mask]


@compile_kernel
def _compare_company(
    arrays: _KernelArrays,
    index: int,
    others: _KernelArrays,
    other_indexes: np.ndarray,
    party_weights: np.ndarray,
    scratch: np.ndarray,
) -> np.ndarray:
    """Return the [6, other_indexes] similarities of the company at `index` of `arrays`."""
    similarities = np.empty((_KIND_COUNT, len(other_indexes)), np.float32)
    vectors, other_vectors, matrices, other_matrices = arrays[:2], others[:2], arrays[2:], others[2:]
    for kind in range(_KIND_COUNT):
        if kind < TERMS:
            values = compute_cosines(
                other_vectors[kind], other_indexes, get_unit_vector(vectors[kind], index)
            )
        else:
            matrix_index = min(kind, SHARED_PARTIES) - TERMS
            row = copy_row(CsrMatrix(*matrices[matrix_index]), index)
            for i in range(len(row.indices) if kind >= SHARED_PARTIES else 0):
                row.values[i] *= party_weights[kind - SHARED_PARTIES, row.indices[i]]
            other_matrix, batch = CsrMatrix(*other_matrices[matrix_index]), build_vector_batch([row], scratch)
            values = compute_dot_products(other_matrix, other_indexes, batch, scratch)[0]
        for i in range(len(other_indexes)):
            similarities[kind, i] = values[i]
    return similarities
