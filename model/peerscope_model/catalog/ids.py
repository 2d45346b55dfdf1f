"""Company ids in memory-mapped arrays, with a hash index from id to row.

A list and a dict of a million ids would cost each process 150 MB and a second to build.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import compress
from typing import overload

import numpy as np
from xxhash import xxh3_64_intdigest

from peerscope_model.numeric.arrays import compute_offsets, expand_ranges
from peerscope_model.snapshot import Snapshot, SnapshotWriter

# Marks a company that has no row. Like the row of an added company, it sorts after the snapshot's rows.
NO_ROW = 2**31 - 1
_LOOKUP_CACHE_SIZE = 512


def write_packed_strings(writer: SnapshotWriter, name: str, strings: Iterable[bytes]) -> None:
    """Store `strings` concatenated in one array, and their offsets in another."""
    data, offsets = bytearray(), [0]
    for string in strings:
        data += string
        offsets.append(len(data))
    writer.write_array(name, np.frombuffer(data, np.uint8))
    writer.write_array(f"{name}.offsets", np.array(offsets, np.int64))


def read_packed_strings(snapshot: Snapshot, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return `data` and `offsets`, where string `i` is `data[offsets[i] : offsets[i + 1]]`."""
    return snapshot.read_array(name), snapshot.read_array(f"{name}.offsets")


def write_ids(writer: SnapshotWriter, ids: Iterable[str]) -> None:
    """Store the ids, their rows sorted by hash, and the offset of each bucket of leading hash bits."""
    encoded_ids = list(map(str.encode, ids))
    write_packed_strings(writer, "catalog.ids", encoded_ids)
    hashes = _hash_ids(encoded_ids)
    order = np.argsort(hashes, kind="stable")
    bucket_bits = max(1, len(hashes).bit_length())
    buckets = (hashes >> (64 - bucket_bits)).astype(np.int64)
    writer.write_array("catalog.ids.hashes", hashes[order])
    writer.write_array("catalog.ids.rows", order.astype(np.int32))
    writer.write_array("catalog.ids.buckets", compute_offsets(buckets, 1 << bucket_bits).astype(np.int32))


class IdIndex(Sequence[str]):
    """The id of each row of a snapshot, and the reverse lookup."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._data, self._offsets = read_packed_strings(snapshot, "catalog.ids")
        self._hashes, self._rows, buckets = (
            snapshot.read_array(f"catalog.ids.{part}") for part in ("hashes", "rows", "buckets")
        )
        # A memoryview is faster than NumPy for a single element.
        self._data_view, self._offset_view = self._data.data, self._offsets.data
        lookup = _build_lookup(self._data_view, self._offset_view, self._rows.data, buckets.data)
        # A request's ids are looked up twice: to choose its queue, and to answer it.
        self.find_row: Callable[[str], int | None] = lru_cache(_LOOKUP_CACHE_SIZE)(lookup)

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, row: int) -> str: ...
    @overload
    def __getitem__(self, row: slice) -> list[str]: ...
    def __getitem__(self, row: int | slice) -> str | list[str]:
        if isinstance(row, slice):
            return [self[index] for index in range(len(self))[row]]
        return str(self._data_view[self._offset_view[row] : self._offset_view[row + 1]], "utf-8")

    def find_rows(self, ids: Sequence[str]) -> np.ndarray:
        """Return the int32 row of each id, or NO_ROW. For 100 ids this is 4 times as fast as `find_row`."""
        encoded_ids = list(map(str.encode, ids))
        hashes = _hash_ids(encoded_ids)
        indexes = self._hashes.searchsorted(hashes)
        rows = self._rows.take(indexes, mode="clip")
        if self._are_ids_of_rows(encoded_ids, rows):
            return rows
        match_mask = self._hashes.take(indexes, mode="clip") == hashes
        if self._are_ids_of_rows(list(compress(encoded_ids, match_mask.tolist())), rows[match_mask]):
            rows[~match_mask] = NO_ROW
            return rows
        # Two different ids have the same hash.
        return np.array([NO_ROW if row is None else row for row in map(self.find_row, ids)], np.int32)

    def _are_ids_of_rows(self, encoded_ids: list[bytes], rows: np.ndarray) -> bool:
        starts = self._offsets.take(rows)
        lengths = self._offsets.take(rows + 1) - starts
        if lengths.tolist() != list(map(len, encoded_ids)):
            return False
        return self._data.take(expand_ranges(starts, lengths)).tobytes() == b"".join(encoded_ids)


def _hash_ids(encoded_ids: list[bytes]) -> np.ndarray:
    return np.fromiter(map(xxh3_64_intdigest, encoded_ids), np.uint64, len(encoded_ids))


def _build_lookup(
    data: memoryview, offsets: memoryview, rows: memoryview, buckets: memoryview
) -> Callable[[str], int | None]:
    """Return a closure, since a cached bound method would form a reference cycle with its object."""
    shift = 64 - (len(buckets) - 2).bit_length()

    def find_row(company_id: str) -> int | None:
        encoded_id = company_id.encode("utf-8", "surrogatepass")
        bucket = xxh3_64_intdigest(encoded_id) >> shift
        index, stop = buckets[bucket], buckets[bucket + 1]
        while index < stop:
            row = rows[index]
            if data[offsets[row] : offsets[row + 1]] == encoded_id:
                return row
            index += 1
        return None

    return find_row
