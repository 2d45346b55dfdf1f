"""A sorted index of company names, tickers and websites, with exact, prefix and fuzzy matching."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from rapidfuzz import fuzz, process

from peerscope_model.catalog.duplicates import compute_fingerprints
from peerscope_model.catalog.keys import KEY_BYTES, KEY_DTYPE, encode_key, find_prefix_range
from peerscope_model.data import names
from peerscope_model.data.records import CompanyFields, get_attribute, get_ticker
from peerscope_model.numeric.arrays import expand_ranges

MIN_FUZZY_SCORE = 65
FUZZY_SAMPLE_SIZE = 2000
_MAX_NAME_SUFFIXES = 4
_BITSET_CHUNK_SIZE = 8192


class KeyKind(IntEnum):
    """The source of a key, in descending order of search priority."""

    NAME = 0  # without legal form or share class
    FULL_NAME = 1
    TICKER = 2  # also the lower-case id
    SITE = 3  # host and path
    WORD = 4  # a suffix of the name that starts at a word, or a former name
    HOST = 5  # the host of a site that has a path
    FINGERPRINT = 6


class PackedKeys(NamedTuple):
    """One company's keys, concatenated at fixed width, and one `KeyKind` byte for each."""

    keys: bytes
    kinds: bytes

    def select_name_keys(self) -> np.ndarray:
        return np.frombuffer(self.keys, KEY_DTYPE)[np.frombuffer(self.kinds, np.int8) == KeyKind.NAME]


def pack_keys(fields: CompanyFields) -> PackedKeys:
    entries = [(key, kind) for key, kind in dict.fromkeys(_generate_keys(fields)) if key]
    keys = b"".join(_encode_key(key, kind).ljust(KEY_BYTES, b"\0") for key, kind in entries)
    return PackedKeys(keys, bytes(kind for _, kind in entries))


@dataclass(frozen=True)
class NameIndex:
    """Sorted keys, with the company row and `KeyKind` of each."""

    keys: np.ndarray
    rows: np.ndarray
    kinds: np.ndarray
    # The subset of kind NAME.
    name_keys: np.ndarray
    name_rows: np.ndarray

    @classmethod
    def from_keys(cls, companies: Iterable[tuple[int, PackedKeys]]) -> Self:
        """Build the index from each company's row and keys."""
        key_buffer, kind_buffer, company_rows, key_counts = bytearray(), bytearray(), [], []
        for row, packed in companies:
            key_buffer += packed.keys
            kind_buffer += packed.kinds
            company_rows.append(row)
            key_counts.append(len(packed.kinds))
        keys = np.frombuffer(key_buffer, KEY_DTYPE)
        rows = np.repeat(np.array(company_rows, np.int32), np.array(key_counts, np.int64))
        order = np.argsort(keys, kind="stable")
        keys, rows, kinds = keys[order], rows[order], np.frombuffer(kind_buffer, np.int8)[order]
        name_mask = kinds == KeyKind.NAME
        return cls(keys, rows, kinds, keys[name_mask], rows[name_mask])

    def find_exact(self, key: str, kind: KeyKind) -> list[int]:
        encoded = _encode_key(key, kind)
        start, stop = self.keys.searchsorted(encoded), self.keys.searchsorted(encoded, side="right")
        return self.rows[start:stop][self.kinds[start:stop] == kind].tolist() if stop > start else []

    def find_prefix(self, prefix: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the row and tier of each key that starts with `prefix`.

        The tiers, best first: 0 is a whole name, ticker or site; 1 a name prefix; 2 any other whole key;
        3 any other prefix.
        """
        encoded = _encode_key(prefix, KeyKind.NAME)
        start, stop = find_prefix_range(self.keys, encoded)
        kinds = self.kinds[start:stop]
        tiers = np.where(kinds <= KeyKind.FULL_NAME, 1, 3).astype(np.int8)
        exact = slice(*(self.keys.searchsorted(encoded, side=side) - start for side in ("left", "right")))
        tiers[exact] = 2 * (kinds[exact] > KeyKind.SITE)
        return self.rows[start:stop], tiers

    def find_names(self, name_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that have one of the encoded `name_keys`, and the index of each row's key."""
        starts = self.name_keys.searchsorted(name_keys)
        counts = self.name_keys.searchsorted(name_keys, side="right") - starts
        return self.name_rows[expand_ranges(starts, counts)], np.repeat(np.arange(len(name_keys)), counts)


class FuzzyMatcher:
    """Finds the names closest to a misspelled one by `fuzz.ratio`, pruning with an upper bound."""

    def __init__(self, index: NameIndex) -> None:
        self._keys, self._rows = index.name_keys, index.name_rows
        self._bitsets = _compute_letter_bitsets(self._keys)
        self._lengths = np.strings.str_len(self._keys).astype(np.uint8)

    def find_matches(
        self, key: bytes, limit: int, excluded_mask: np.ndarray | None = None
    ) -> list[tuple[float, int]]:
        """Return up to `limit` (score, row) pairs, best first, skipping the rows in `excluded_mask`.

        Only names with the same first byte are compared: that one is rarely misspelled.
        """
        start, stop = self._keys.searchsorted(key[:1]), self._keys.searchsorted(key[:1] + b"\xff")
        upper_bounds = self._compute_upper_bounds(key, slice(start, stop))
        indexes = start + np.flatnonzero(upper_bounds >= MIN_FUZZY_SCORE)
        if excluded_mask is not None:
            indexes = indexes[~excluded_mask[self._rows[indexes]]]
        if len(indexes) > 2 * FUZZY_SAMPLE_SIZE:
            # The alphabetically adjacent names set a score threshold that prunes most of the others.
            middle = int(indexes.searchsorted(self._keys.searchsorted(key[:KEY_BYTES])))
            sample = indexes[max(0, middle - FUZZY_SAMPLE_SIZE // 2) :][:FUZZY_SAMPLE_SIZE]
            if len(matches := self._score_names(key, sample, limit)) == limit:
                indexes = indexes[upper_bounds[indexes - start] >= matches[-1][0] - 1e-3]
        return self._score_names(key, indexes, limit)

    def _compute_upper_bounds(self, key: bytes, span: slice) -> np.ndarray:
        """Bound `fuzz.ratio`: a letter that occurs in only one name is not in their common subsequence."""
        bitsets, lengths = self._bitsets[span], self._lengths[span]
        key_bitset, key_length = _compute_letter_bitsets(np.array([key])), np.float32(len(key))
        max_common = np.minimum(
            key_length - np.bitwise_count(key_bitset & ~bitsets),
            lengths - np.bitwise_count(bitsets & ~key_bitset),
        )
        return 200 * max_common / (key_length + lengths)

    def _score_names(self, key: bytes, indexes: np.ndarray, limit: int) -> list[tuple[float, int]]:
        choices = self._keys[indexes].tolist()
        matches = process.extract(key, choices, scorer=fuzz.ratio, limit=limit, score_cutoff=MIN_FUZZY_SCORE)
        return [(score, int(self._rows[indexes[choice_index]])) for _, score, choice_index in matches]


def _encode_key(key: str, kind: KeyKind) -> bytes:
    if kind == KeyKind.FINGERPRINT:  # UTF-8 never contains 0xFF, so a prefix search cannot match these.
        return b"\xff" + hashlib.blake2b(key.encode(errors="replace"), digest_size=16).digest()
    return encode_key(key)


def _generate_keys(fields: CompanyFields) -> Iterator[tuple[str, KeyKind]]:
    name = fields.get("name") or ""
    words = names.extract_core_words(name)
    core_name, full_name = "".join(words) or name.strip(), names.compact_text(name)
    yield core_name, KeyKind.NAME
    if full_name != core_name:
        yield full_name, KeyKind.FULL_NAME
    for start in range(1, min(len(words), _MAX_NAME_SUFFIXES + 1)):
        yield "".join(words[start:]), KeyKind.WORD
    if former_names := get_attribute(fields, "former_names"):
        for former_name in former_names if isinstance(former_names, list) else [former_names]:
            yield names.build_name_key(str(former_name)), KeyKind.WORD
    yield (fields.get("id") or "").lower(), KeyKind.TICKER
    yield names.build_ticker_key(get_ticker(fields)), KeyKind.TICKER
    host, path = names.parse_website(fields.get("website"))
    yield host + path, KeyKind.SITE
    if path:
        yield host, KeyKind.HOST
    for fingerprint in compute_fingerprints(fields):
        yield fingerprint, KeyKind.FINGERPRINT


def _compute_letter_bitsets(keys: np.ndarray) -> np.ndarray:
    """Set one bit per byte value modulo 32 that occurs in each key. Zero padding sets none."""
    key_bytes, bitsets = keys.view(np.uint8).reshape(-1, keys.itemsize), np.empty(len(keys), np.uint32)
    for start in range(0, len(keys), _BITSET_CHUNK_SIZE):
        chunk = slice(start, start + _BITSET_CHUNK_SIZE)
        transposed = np.ascontiguousarray(key_bytes[chunk].T)
        bitsets[chunk] = np.bitwise_or.reduce(np.uint32(1) << (transposed & 31), axis=0)
    return bitsets >> 1
