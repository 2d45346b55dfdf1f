"""A positional inverted index of the snapshot's names, descriptions and keywords."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from peerscope_model.catalog.keys import KEY_DTYPE, encode_key, find_prefix_range
from peerscope_model.catalog.tokens import tokenize_company
from peerscope_model.data.records import iter_company_fields
from peerscope_model.numeric.arrays import argsort_columns, compute_offsets, isin_sorted


class Phrase(NamedTuple):
    """Consecutive tokens."""

    tokens: tuple[str, ...]
    is_prefix: bool  # whether the last token matches every word that starts with it


@dataclass(frozen=True)
class TermIndex:
    """A position is an index into the concatenation of all companies' tokens, in row order."""

    words: np.ndarray  # the sorted keys of the distinct tokens
    word_offsets: np.ndarray  # into `positions`
    positions: np.ndarray  # grouped by word, then ascending
    row_offsets: np.ndarray  # the first position of each row, then the number of tokens
    company_counts: np.ndarray  # the number of companies that have each word

    @classmethod
    def from_table(cls, companies: pl.DataFrame) -> Self:
        ids_by_word: dict[str, int] = defaultdict(count().__next__)
        word_ids, distinct_word_ids, row_offsets = array("I"), array("I"), [0]
        for fields in iter_company_fields(companies.select("name", "description", "keywords")):
            company_word_ids = list(map(ids_by_word.__getitem__, tokenize_company(fields)))
            word_ids.extend(company_word_ids)
            distinct_word_ids.extend(set(company_word_ids))
            row_offsets.append(len(word_ids))
        words = np.array(list(map(encode_key, ids_by_word)), KEY_DTYPE)
        order = np.argsort(words)
        word_indexes = np.argsort(order).astype(np.int32)[np.frombuffer(word_ids, np.uint32)]
        company_counts = np.bincount(np.frombuffer(distinct_word_ids, np.uint32), minlength=len(words))
        return cls(
            words[order],
            compute_offsets(word_indexes, len(words)),
            argsort_columns(word_indexes),
            np.array(row_offsets, np.uint32),
            company_counts[order].astype(np.int32),
        )

    @property
    def row_count(self) -> int:
        return len(self.row_offsets) - 1

    def count_companies(self, words: Sequence[str]) -> np.ndarray:
        """Return the number of companies that have each of `words`, which are tokens."""
        keys = np.array(list(map(encode_key, words)), KEY_DTYPE)
        if not len(self.words):
            return np.zeros(len(keys), np.int32)
        indexes = self.words.searchsorted(keys).clip(max=len(self.words) - 1)
        return np.where(self.words[indexes] == keys, self.company_counts[indexes], 0)

    def find_rows(self, phrase: Phrase) -> np.ndarray:
        """Return the row of each occurrence of `phrase`."""
        last_index = len(phrase.tokens) - 1
        postings = [
            (index, self._get_positions(token, phrase.is_prefix and index == last_index))
            for index, token in enumerate(phrase.tokens)
        ]
        # Starting from the rarest token keeps the binary searches few.
        (rarest_index, positions), *others = sorted(postings, key=lambda posting: len(posting[1]))
        starts = positions[positions >= rarest_index] - rarest_index
        for index, positions in others:
            starts = starts[isin_sorted(positions, starts + index)]
        return self.row_offsets.searchsorted(starts, side="right") - 1

    def _get_positions(self, token: str, is_prefix: bool) -> np.ndarray:
        key = encode_key(token)
        if is_prefix:
            start, stop = find_prefix_range(self.words, key)
        else:
            start, stop = int(self.words.searchsorted(key)), int(self.words.searchsorted(key, side="right"))
        positions = self.positions[self.word_offsets[start] : self.word_offsets[stop]]
        return np.sort(positions) if stop - start > 1 else positions
