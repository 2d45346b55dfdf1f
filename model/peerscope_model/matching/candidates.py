"""Candidate retrieval by blocking keys, over the snapshot and later writes."""

from array import array
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from peerscope_model.catalog.match_index import KeyIndex, hash_keys
from peerscope_model.catalog.overlay import ChangedCompany, Overlay
from peerscope_model.catalog.profiles import Profile, build_stored_profile, list_stored_keys

# The most rows that one key retrieves, by its kind. A whole name, site or ticker identifies a company, so all
# its holders compete. Of the many companies that share part of a name, only a well-known one can be meant.
_ROW_LIMITS = frozendict({"n": 30, "s": 30, "t": 30, "d": 10, "f": 5, "p": 6, "a": 4, "e": 3})


class _IndexedProfile(NamedTuple):
    profile: Profile
    key_hashes: array[int]


_changed_profiles: WeakKeyDictionary[ChangedCompany, _IndexedProfile] = WeakKeyDictionary()
_changed_indexes: WeakKeyDictionary[Overlay, KeyIndex] = WeakKeyDictionary()


def get_profile(overlay: Overlay, row: int) -> Profile:
    change = overlay.changes.get(row)
    return _index_profile(change).profile if change else overlay.base.profiles.get_profile(row)


def retrieve_candidates(overlay: Overlay, key_lists: Sequence[list[str]]) -> list[list[int]]:
    """Return, for each list of blocking keys, the sorted live rows that have one of them."""
    keys = [*query_keys for query_keys in key_lists]
    hashes = np.frombuffer(hash_keys(keys), np.uint64)
    limits = np.array([_ROW_LIMITS[key[0]] for key in keys], np.int64)
    rows, key_indexes = overlay.base.profiles.key_index.find_rows(hashes, limits)
    current_mask = ~overlay.stale_mask[rows]
    changed_rows, changed_key_indexes = _get_changed_index(overlay).find_rows(hashes, limits)
    rows = np.append(rows[current_mask], changed_rows)
    key_indexes = np.append(key_indexes[current_mask], changed_key_indexes)

    query_indexes = np.repeat(np.arange(len(key_lists)), list(map(len, key_lists)))[key_indexes]
    pairs = np.unique(query_indexes << 32 | rows)
    offsets = pairs.searchsorted(np.arange(len(key_lists) + 1) << 32).tolist()
    row_list = (pairs & 0xFFFFFFFF).tolist()
    return [row_list[start:stop] for start, stop in pairwise(offsets)]


def _index_profile(change: ChangedCompany) -> _IndexedProfile:
    if (indexed := _changed_profiles.get(change)) is None:
        profile = build_stored_profile(change.company.fields)
        indexed = _changed_profiles[change] = _IndexedProfile(profile, hash_keys(list_stored_keys(profile)))
    return indexed


def _get_changed_index(overlay: Overlay) -> KeyIndex:
    if (index := _changed_indexes.get(overlay)) is None:
        companies = (
            (row, _index_profile(overlay.changes[row]).key_hashes) for row in overlay.changed_rows.tolist()
        )
        index = _changed_indexes[overlay] = KeyIndex.from_hashes(companies, overlay.inverse_popularity)
    return index
