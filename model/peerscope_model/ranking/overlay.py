"""Ranking features of the companies that were written since the snapshot.

`catalog.overlay.Overlay` says which rows changed or were deleted. This module adds only their features.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, repeat
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from peerscope_model.catalog.overlay import Overlay
from peerscope_model.data.dataset import Company
from peerscope_model.errors import UnavailableError
from peerscope_model.messages import Worker
from peerscope_model.ranking.cold_start import ColdStartEncoder
from peerscope_model.retrieval.candidates import retrieve_candidates
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.retrieval.query import Query

ENCODING_BATCH_SIZE = 64


@dataclass(frozen=True)
class OverlayFeatures:
    """The features of one overlay's changed companies, and a reverse index of their candidates."""

    features: CompanyFeatures  # parallel to `Overlay.changed_rows`
    entry_indexes: Mapping[EncodedCompany, int]  # in `features`
    # Each segment, with each of its entries' current row, or -1 if it is obsolete.
    segments: list[tuple[_Segment, np.ndarray]]
    is_degraded: bool = False  # whether some features are approximate, because the worker was unavailable

    def find_reverse_candidates(self, base_row: int) -> np.ndarray:
        """Return the changed rows that have `base_row` as a candidate.

        Similarity is roughly symmetric, so these are the rows that may enter its precomputed ranking.
        """
        matches = [
            entry_rows.take(entry_indexes[offsets.item(base_row) : offsets.item(base_row + 1)])
            for (_, offsets, entry_indexes), entry_rows in self.segments
        ]
        rows = np.concatenate(matches)
        return rows[rows >= 0]


@dataclass(eq=False)
class EncodedCompany:
    """The cached encoding of one version of a company."""

    company: Company
    features: CompanyFeatures
    feature_index: int
    is_approximate: bool
    candidate_rows: np.ndarray

    def matches_company(self, company: Company) -> bool:
        if is_match := self.company is company or self.company == company:
            self.company = company  # The next call then matches by identity, without comparing relations.
        return is_match


class _Segment(NamedTuple):
    """A reverse index from base rows to the entries that have them as candidates."""

    entries: dict[EncodedCompany, None]  # an ordered set
    # The entries of base row `r` are `entry_indexes[offsets[r] : offsets[r + 1]]`.
    offsets: np.ndarray
    entry_indexes: np.ndarray

    @classmethod
    def from_entries(cls, entries: Sequence[EncodedCompany], base_row_count: int) -> Self:
        rows = np.concatenate([np.empty(0, np.int32), *(entry.candidate_rows for entry in entries)])
        offsets = np.cumsum([0, *(len(entry.candidate_rows) for entry in entries)], dtype=np.int32)
        matrix = sparse.csr_array((np.ones(len(rows), bool), rows, offsets), (len(entries), base_row_count))
        transposed = matrix.tocsc()
        return cls(dict.fromkeys(entries), transposed.indptr, transposed.indices)


class OverlayFeatureBuilder:
    """Builds `OverlayFeatures`, with caches so that a write costs little more than encoding its companies.

    It is thread-safe: each call reads each cache once, so a race only repeats work.
    """

    def __init__(self, encoder: ColdStartEncoder, worker: Worker) -> None:
        self._encoder, self._worker = encoder, worker
        self._entries_by_id: dict[str, EncodedCompany] = {}
        # The latest result of `_assemble_features`, and each entry's index in it.
        self._assembled: tuple[CompanyFeatures, dict[EncodedCompany, int]]
        self._assembled = encoder.search_index.features.take_rows([]), {}
        self._base_row_count = len(encoder.search_index.features)
        self._main_segment = _Segment.from_entries([], self._base_row_count)

    def build_features(self, overlay: Overlay, inherited: OverlayFeatures | None = None) -> OverlayFeatures:
        """Encode the changed companies. If the worker is unavailable, new features are approximate.

        A company that is unchanged from the `inherited` features keeps those, and their reverse index.
        """
        companies = {company.fields["id"]: company for company in overlay.changed_companies}
        inherited_indexes = inherited.entry_indexes if inherited else {}
        cached_entries = [*self._entries_by_id.copy().values(), *inherited_indexes]
        entries = {
            company_id: entry
            for entry in cached_entries
            if (company := companies.get(company_id := entry.company.fields["id"]))
            and entry.matches_company(company)
        }
        pending_ids = [
            company_id
            for company_id in companies
            if not (entry := entries.get(company_id))
            or (entry.is_approximate and entry not in inherited_indexes)
        ]
        try:
            self._encode_entries([companies[company_id] for company_id in pending_ids], self._worker, entries)
        except UnavailableError:
            missing = [companies[company_id] for company_id in pending_ids if company_id not in entries]
            self._encode_entries(missing, None, entries)

        entry_rows = dict(
            zip(map(entries.__getitem__, companies), overlay.changed_rows.tolist(), strict=True)
        )
        segments = self._update_segments([entry for entry in entry_rows if entry not in inherited_indexes])
        if inherited and inherited_indexes:
            segments += [segment for segment, _ in inherited.segments]
        return OverlayFeatures(
            *self._assemble_features(entry_rows, inherited),
            segments=[(segment, _look_up_entries(segment.entries, entry_rows)) for segment in segments],
            is_degraded=any(entry.is_approximate for entry in entry_rows),
        )

    def find_exact_entry(self, company: Company) -> EncodedCompany | None:
        """Return the cached encoding of `company`, unless it is approximate."""
        entry = self._entries_by_id.get(company.fields["id"])
        return entry if entry and not entry.is_approximate and entry.matches_company(company) else None

    def add_entry(self, entry: EncodedCompany) -> None:
        self._entries_by_id[entry.company.fields["id"]] = entry

    def retain_companies(self, ids: Collection[str]) -> None:
        """Evict every other company from the cache."""
        self._entries_by_id = {id: entry for id, entry in self._entries_by_id.items() if id in ids}

    def _encode_entries(
        self, companies: Sequence[Company], worker: Worker | None, entries: dict[str, EncodedCompany]
    ) -> None:
        """Add each finished batch to `entries` and the cache, so that a failure loses only one batch."""
        search_index = self._encoder.search_index
        for batch in batched(companies, ENCODING_BATCH_SIZE, strict=False):
            features = self._encoder.encode_companies(batch, worker)
            for index, company in enumerate(batch):
                query = Query(search_index, features, index, self._encoder.find_base_row(company))
                candidate_rows = retrieve_candidates(query, 1.0, search_index.unfiltered_mask)
                entry = EncodedCompany(company, features, index, worker is None, candidate_rows)
                entries[company.fields["id"]] = self._entries_by_id[company.fields["id"]] = entry

    def _assemble_features(
        self, entries: Collection[EncodedCompany], inherited: OverlayFeatures | None
    ) -> tuple[CompanyFeatures, dict[EncodedCompany, int]]:
        """Return the features of `entries` in order, reusing the previous result for all but the new ones."""
        features, indexes = self._assembled
        batches = defaultdict[CompanyFeatures, dict[EncodedCompany, int]](dict)
        for entry in entries:
            if entry in indexes:
                continue
            if inherited and entry in inherited.entry_indexes:
                batches[inherited.features][entry] = inherited.entry_indexes[entry]
            else:
                batches[entry.features][entry] = entry.feature_index
        if new_entries := [*batch for batch in batches.values()]:
            parts = [source.take_rows(list(batch.values())) for source, batch in batches.items()]
            indexes = indexes | {entry: index for index, entry in enumerate(new_entries, len(features))}
            features = CompanyFeatures.from_parts([features, *parts])
        order = _look_up_entries(entries, indexes)
        if not np.array_equal(order, np.arange(len(features))):
            features = features.take_rows(order)
            indexes = {entry: index for index, entry in enumerate(entries)}
        self._assembled = features, indexes
        return features, indexes

    def _update_segments(self, entries: Collection[EncodedCompany]) -> list[_Segment]:
        """Return segments that cover `entries`.

        Indexing a million candidates is slow, so recent entries form a second segment until there are many.
        """
        main_segment = self._main_segment
        recent_entries = [entry for entry in entries if entry not in main_segment.entries]
        if len(recent_entries) ** 2 <= 8 * len(entries):
            return [main_segment, _Segment.from_entries(recent_entries, self._base_row_count)]
        self._main_segment = main_segment = _Segment.from_entries(list(entries), self._base_row_count)
        return [main_segment]


def _look_up_entries(entries: Collection[EncodedCompany], values: Mapping[EncodedCompany, int]) -> np.ndarray:
    """Return each entry's value, or -1 if it has none."""
    return np.fromiter(map(values.get, entries, repeat(-1), strict=False), np.int32, len(entries))
