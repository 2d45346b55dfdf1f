"""Lays the writes since a snapshot over one of its indexes of valued companies."""

import math
from collections.abc import Callable, Mapping
from operator import itemgetter

import numpy as np

from peerscope_model.catalog.overlay import Overlay
from peerscope_model.data.records import CompanyFields
from peerscope_model.valuation.comparables import CompsIndex, select_top_indexes
from peerscope_model.valuation.financials import Converter, extract_records, extract_values
from peerscope_model.valuation.known_figures import is_known_later
from peerscope_model.valuation.leakage import StatementIndex
from peerscope_model.valuation.types import TextFeatureReader

# A catalog row, its score, its text similarity, and its slot in the shortlist, or -1 for a written company.
type Candidate = tuple[int, float, float, int]
type IndexScorer = Callable[[CompsIndex], tuple[np.ndarray, np.ndarray]]  # scores and text similarities


class ChangedCompanies:
    """The written companies that belong in one kind of index."""

    def __init__(
        self, fields_by_row: Mapping[int, CompanyFields], converter: Converter, read_text: TextFeatureReader
    ) -> None:
        valued = {
            row: fields for row, fields in fields_by_row.items() if extract_values(fields, converter)[0] > 0
        }
        self.rows = np.array(list(valued), np.int64)
        self.statements = StatementIndex(valued.items())
        self.index = None
        if valued:
            financials = extract_records(valued.values(), converter)
            self.index = CompsIndex.from_financials(self.rows, financials, read_text(self.rows))


class LiveIndex:
    """Masks are indexed by the snapshot's index, followed by the changed companies."""

    def __init__(
        self, base: CompsIndex | None, changed: ChangedCompanies, overlay: Overlay, last_day: float = math.nan
    ) -> None:
        """Leave out what is dated after `last_day`, unless it is NaN. A later write then replaces nothing."""
        base_rows = base.rows if base else np.zeros(0, np.int64)
        rows = np.concatenate([base_rows, changed.rows])
        self._changed, self._canonical_rows = changed, overlay.canonical_rows
        self._base_count, self._rows = len(base_rows), rows.tolist()

        current_mask = np.r_[~overlay.stale_mask[base_rows], np.ones(len(changed.rows), bool)]
        if not math.isnan(last_day):
            later_rows = [
                row
                for row in overlay.changed_rows.tolist()
                if is_known_later(overlay.get_fields(row), last_day)
            ]
            current_mask ^= np.isin(rows, later_rows)
            if base:
                current_mask[: len(base_rows)] &= ~(base.financials["last_day"] > last_day)
        # Keep the last entry of each duplicate group, which is the changed company if there is one.
        indexes = np.flatnonzero(current_mask)[::-1]
        canonical_rows, first_occurrences = np.unique(self._canonical_rows[rows[indexes]], return_index=True)
        indexes = indexes[first_occurrences]
        self._index_by_canonical_row = dict(zip(canonical_rows.tolist(), indexes.tolist(), strict=True))
        self._eligible_mask = np.zeros(len(rows), bool)
        self._eligible_mask[indexes] = True

    def find_changed_copies(self, fields: CompanyFields) -> list[int]:
        """Return the rows written since the snapshot that have the same statements as `fields`."""
        return self._changed.statements.find_matches(fields)

    def build_allowed_mask(self, blocked_rows: list[int]) -> bytearray:
        """Mask out `blocked_rows` and their duplicates."""
        allowed_mask = bytearray(self._eligible_mask)
        for row in self._index_by_canonical_row.keys() & map(self._canonical_rows.item, blocked_rows):
            allowed_mask[self._index_by_canonical_row[row]] = 0
        return allowed_mask

    def view_base_mask(self, allowed_mask: bytearray) -> np.ndarray:
        return np.frombuffer(allowed_mask, bool, self._base_count)

    def filter_shortlist(
        self, shortlist: np.ndarray, allowed_mask: bytearray, limit: int
    ) -> list[Candidate] | None:
        """Return the first `limit` allowed entries, or None if better ones may lie beyond the shortlist."""
        indexes, scores, similarities = shortlist.tolist()
        candidates = [
            (self._rows[index], scores[slot], similarities[slot], slot)
            for slot, index in enumerate(map(int, indexes))
            if scores[slot] > -math.inf and allowed_mask[index]
        ]
        is_complete = len(candidates) >= limit or scores[-1] == -math.inf
        return candidates[:limit] if is_complete else None

    def merge_changed(
        self, candidates: list[Candidate], score_index: IndexScorer, allowed_mask: bytearray, limit: int
    ) -> list[Candidate]:
        """Return the best `limit` of `candidates` and the allowed changed companies."""
        if (index := self._changed.index) is None:
            return candidates
        (allowed,) = np.frombuffer(allowed_mask, bool, offset=self._base_count).nonzero()
        scores, similarities = score_index(index)
        top = allowed[select_top_indexes(scores[allowed][None], limit)[0]]
        columns = index.rows[top].tolist(), scores[top].tolist(), similarities[top].tolist(), [-1] * len(top)
        return sorted([*candidates, *zip(*columns, strict=True)], key=itemgetter(1), reverse=True)[:limit]
