"""Compute what an import adds, changes and removes in the stored tables of its source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import sqlalchemy as sa

from peerscope.store import adjacency, tables
from peerscope_model.numeric.arrays import argsort_columns, mark_repeats
from peerscope_model.progress import ProgressCallback

_RELATION_KEY = tables.get_key_columns(tables.relations)


@dataclass(frozen=True)
class TableDiff:
    """The difference between two versions of a table. Several rows may share a key."""

    added_keys: pl.DataFrame
    changed_keys: pl.DataFrame
    removed_keys: pl.DataFrame
    unchanged_count: int
    rows_to_write: pl.DataFrame  # The new rows of the added and changed keys.

    @classmethod
    def from_tables(cls, old_rows: pl.DataFrame, new_rows: pl.DataFrame, key: tuple[str, ...]) -> Self:
        old_keys, new_keys = old_rows.select(key).unique(), new_rows.select(key).unique()
        if old_rows.is_empty():
            return cls(new_keys, old_keys, old_keys, 0, new_rows)
        differing_keys = pl.concat(
            left.join(right, on=new_rows.columns, how="anti", nulls_equal=True).select(key)
            for left, right in ((new_rows, old_rows), (old_rows, new_rows))
        ).unique()
        added_keys = new_keys.join(old_keys, on=key, how="anti")
        changed_keys = differing_keys.join(old_keys, on=key, how="semi").join(new_keys, on=key, how="semi")
        return cls(
            added_keys,
            changed_keys,
            removed_keys=old_keys.join(new_keys, on=key, how="anti"),
            unchanged_count=new_keys.height - added_keys.height - changed_keys.height,
            rows_to_write=new_rows.join(differing_keys, on=key, how="semi"),
        )

    @classmethod
    def from_chunks(cls, diffs: Sequence[Self], new_key_count: int, rows_to_write: pl.DataFrame) -> Self:
        """Combine the `diffs` of disjoint parts of a table, which may omit unchanged keys."""
        added_keys = pl.concat(diff.added_keys for diff in diffs)
        changed_keys = pl.concat(diff.changed_keys for diff in diffs)
        return cls(
            added_keys,
            changed_keys,
            removed_keys=pl.concat(diff.removed_keys for diff in diffs),
            unchanged_count=new_key_count - added_keys.height - changed_keys.height,
            rows_to_write=rows_to_write,
        )

    @property
    def old_key_count(self) -> int:
        return self.unchanged_count + self.changed_keys.height + self.removed_keys.height

    @property
    def stale_keys(self) -> pl.DataFrame:
        """The keys whose stored rows must be deleted."""
        return pl.concat([self.changed_keys, self.removed_keys])

    @property
    def affected_keys(self) -> pl.DataFrame:
        return pl.concat([self.added_keys, self.stale_keys])


def _pack_endpoints(encoded: pl.DataFrame) -> np.ndarray:
    return encoded["source"].to_numpy().astype(np.uint64) << 32 | encoded["target"].to_numpy()


def _drop_identical_pairs(
    old_rows: pl.DataFrame, new_rows: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Drop from two sorted tables the company pairs whose relations are identical in both."""
    if new_rows.is_empty():
        return old_rows, new_rows
    old_pairs, new_pairs = _pack_endpoints(old_rows), _pack_endpoints(new_rows)
    # The n-th old row of a pair is compared with the n-th new row of that pair.
    new_indexes = (
        new_pairs.searchsorted(old_pairs) + np.arange(len(old_pairs)) - old_pairs.searchsorted(old_pairs)
    ).clip(max=len(new_pairs) - 1)
    equal_mask = np.logical_and.reduce(
        [(old_rows[name] == new_rows[name].gather(new_indexes)).to_numpy() for name in old_rows.columns]
    )
    differing_pairs = pl.Series(
        np.concatenate([old_pairs[~equal_mask], np.delete(new_pairs, new_indexes[equal_mask])])
    ).implode()
    return (
        old_rows.filter(pl.Series(old_pairs).is_in(differing_pairs)),
        new_rows.filter(pl.Series(new_pairs).is_in(differing_pairs)),
    )


def _select_unique_keys(sorted_rows: pl.DataFrame) -> pl.DataFrame:
    repeat_mask = mark_repeats(*(sorted_rows[name].to_numpy() for name in _RELATION_KEY))
    return sorted_rows.select(_RELATION_KEY).filter(~repeat_mask)


class RelationUpdate:
    """Compares an import's relations with those of its source, and rewrites the blocks that differ.

    The keys in `diff` are dictionary-encoded, and it has no `rows_to_write`: whole blocks are rewritten.
    """

    def __init__(self, connection: sa.Connection, source: str, relations: pl.DataFrame) -> None:
        self._connection, self._source = connection, source
        encoded = adjacency.encode_relations(connection, relations)
        self._relations = encoded[argsort_columns(*(encoded[name].to_numpy() for name in _RELATION_KEY))]
        self.diff = self._compute_diff()

    def _compute_diff(self) -> TableDiff:
        """Compare one range of source codes at a time, so that the stored relations never load at once."""
        block, range_size = tables.relations.c, 5 * adjacency.COMPANY_CHUNK_SIZE
        code_limit = adjacency.read_max_code(self._connection) + 1 + range_size
        first_codes = np.arange(0, code_limit, range_size, dtype=np.uint32)
        offsets = self._relations["source"].to_numpy().searchsorted(first_codes).tolist()
        diffs, key_count = [], 0
        for first_code, start, stop in zip(first_codes.tolist(), offsets, offsets[1:], strict=False):
            in_range = block.company.between(first_code, first_code + range_size - 1)
            old_rows = adjacency.read_blocks(
                self._connection, "source", block.origin == self._source, in_range
            )
            new_rows = self._relations[start:stop]
            new_keys = _select_unique_keys(new_rows)
            key_count += new_keys.height
            if old_rows.is_empty():
                diffs.append(TableDiff(new_keys, new_keys.clear(), new_keys.clear(), 0, new_rows))
            else:
                diffs.append(TableDiff.from_tables(*_drop_identical_pairs(old_rows, new_rows), _RELATION_KEY))
        return TableDiff.from_chunks(diffs, key_count, self._relations.clear())

    def write_blocks(self, progress: ProgressCallback) -> set[str]:
        """Rewrite the affected blocks, and return the ids at the endpoints of the affected relations."""
        codes_by_side = {side: self.diff.affected_keys[side].unique() for side in adjacency.SIDES}
        written_count, total_count = 0, sum(map(len, codes_by_side.values()))

        def report_progress(company_count: int) -> None:
            nonlocal written_count
            written_count += company_count
            progress("Writing relations", written_count, total_count)

        for side, codes in codes_by_side.items():
            adjacency.replace_blocks(
                self._connection, self._source, side, codes, self._relations, report_progress
            )
        endpoints = pl.concat(codes_by_side.values()).unique().to_frame("source")
        return set(adjacency.decode_strings(self._connection, endpoints)["source"])
