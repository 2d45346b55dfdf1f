"""The blocking index of record linkage: hashed keys that lead to candidate rows, and each row's profile."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from peerscope_model.catalog.ids import read_packed_strings, write_packed_strings
from peerscope_model.catalog.profiles import Profile, build_stored_profile, list_stored_keys
from peerscope_model.data.records import iter_company_fields
from peerscope_model.numeric.arrays import expand_ranges, isin_sorted
from peerscope_model.snapshot import Snapshot, SnapshotWriter, load_dataclass, save_dataclass

_PROFILE_COLUMNS = ("id", "name", "description", "website", "country", "attributes")
_decode_profile = msgspec.msgpack.Decoder(Profile).decode


def hash_keys(keys: Iterable[str]) -> array[int]:
    return array("Q", [xxh3_64_intdigest(key.encode(errors="replace")) for key in keys])


@dataclass(frozen=True)
class KeyIndex:
    """Sorted key hashes. The rows of one key are in order of popularity."""

    hashes: np.ndarray
    rows: np.ndarray

    @classmethod
    def from_hashes(cls, companies: Iterable[tuple[int, array[int]]], inverse_popularity: np.ndarray) -> Self:
        """Build the index from each company's row and key hashes."""
        hash_buffer, row_buffer = array("Q"), array("i")
        for row, company_hashes in companies:
            hash_buffer += company_hashes
            row_buffer += array("i", [row]) * len(company_hashes)
        hashes, rows = np.frombuffer(hash_buffer, np.uint64), np.frombuffer(row_buffer, np.int32)
        order = np.lexsort((inverse_popularity[rows], hashes))
        return cls(hashes[order], rows[order])

    def find_rows(self, hashes: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return up to `limits[i]` rows for each of `hashes`, and the index of each row's hash."""
        order = np.argsort(hashes)  # Sorted queries share cache lines.
        starts = self.hashes.searchsorted(hashes[order])
        counts = np.minimum(self.hashes.searchsorted(hashes[order], side="right") - starts, limits[order])
        return self.rows[expand_ranges(starts, counts)], np.repeat(order, counts)


@dataclass(frozen=True)
class WordCounts:
    """How many companies have each word in their name, or in lower case in their description.

    Capitalized mentions are not counted: they make a name famous, and no less distinctive.
    """

    hashes: np.ndarray  # sorted
    counts: np.ndarray

    @classmethod
    def from_counter(cls, counter: Counter[str]) -> Self:
        hashes = np.frombuffer(hash_keys(counter), np.uint64)
        order = np.argsort(hashes)
        return cls(hashes[order], np.array(list(counter.values()), np.int32)[order])

    def count_companies(self, words: Sequence[str]) -> np.ndarray:
        hashes, counts = np.frombuffer(hash_keys(words), np.uint64), np.zeros(len(words), np.int32)
        known_mask = isin_sorted(self.hashes, hashes)
        counts[known_mask] = self.counts[self.hashes.searchsorted(hashes[known_mask])]
        return counts


def write_match_index(
    writer: SnapshotWriter, companies: pl.DataFrame, inverse_popularity: np.ndarray
) -> None:
    encoded_profiles, word_counter = list[bytes](), Counter[str]()

    def generate_hashes() -> Iterator[tuple[int, array[int]]]:
        for row, fields in enumerate(iter_company_fields(companies.select(_PROFILE_COLUMNS))):
            profile = build_stored_profile(fields)
            encoded_profiles.append(msgspec.msgpack.encode(profile))
            description_words = set(filter(str.islower, fields.get("description", "").split()))
            word_counter.update(description_words.union(*(name.words for name in profile.names[:1])))
            yield row, hash_keys(list_stored_keys(profile))

    save_dataclass(writer, "catalog.match_index", KeyIndex.from_hashes(generate_hashes(), inverse_popularity))
    save_dataclass(writer, "catalog.match_index.words", WordCounts.from_counter(word_counter))
    write_packed_strings(writer, "catalog.match_index.profiles", encoded_profiles)


class BaseProfiles:
    """The profiles and blocking keys of a snapshot's companies."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.key_index = load_dataclass(snapshot, "catalog.match_index", KeyIndex)
        self.word_counts = load_dataclass(snapshot, "catalog.match_index.words", WordCounts)
        data, offsets = read_packed_strings(snapshot, "catalog.match_index.profiles")
        self._data_view, self._offset_view = data.data, offsets.data

    def get_profile(self, row: int) -> Profile:
        return _decode_profile(self._data_view[self._offset_view[row] : self._offset_view[row + 1]])
