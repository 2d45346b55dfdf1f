"""TF-IDF over words and bigrams. Unlike the text model, it covers a whole description and its rare words."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse
lazy from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from peerscope_model.numeric.sparse import normalize_sparse_rows, remap_columns, stack_matrices
from peerscope_model.numeric.strings import find_sorted_indexes
from peerscope_model.text.languages import get_stop_words
from peerscope_model.text.normalization import HAN, UNSPACED_SCRIPTS
from peerscope_model.text.terms import TermCounter, TermCounts, is_bigram, singularize_word, tokenize_text

BIGRAM_WEIGHT = 0.75
BLANK_TEXT_WEIGHT = 0.5  # Without text, a company's few terms would match too strongly.
# A language counts as having at least this many companies, since two of two are not evidence of boilerplate.
MIN_LANGUAGE_SIZE = 10
CHUNK_SIZE = 5_000

# These are in scikit-learn's stop word list, but describe businesses.
_BUSINESS_WORDS = frozenset({"bill", "call", "fire", "system", "mill", "mine", "interest"})
# One character of a phonetic script has no meaning.
_PHONETIC_CHARACTER = f"^[[{UNSPACED_SCRIPTS}]--[{HAN}]]$"
_NAME_SUFFIX = r"(?i)(\.com|,? (inc|ltd|llc|corp|corporation|plc)\.?)$"
_NAME_TOKENS = tokenize_text(pl.first().str.replace(_NAME_SUFFIX, ""))


def _count_documents(chunks: list[TermCounts]) -> pl.DataFrame:
    """Return each term's key, its document frequency, and the number of companies in its language.

    IDF is relative to that number: in a mixed dataset, one language's boilerplate is rare overall.
    """
    language_sizes = Counter(language for counts in chunks for language in counts.languages)
    min_size = min(MIN_LANGUAGE_SIZE, language_sizes.total())
    tables = (
        pl.DataFrame(
            {
                "key": counts.keys,
                "companies": counts.sum_by_term(np.ones(len(counts.languages))).astype(np.uint32),
                "population": counts.sum_by_term(
                    np.maximum([language_sizes[language] for language in counts.languages], min_size)
                ),
            }
        )
        for counts in chunks
    )
    totals = pl.concat(tables).group_by("key").sum().sort("key")
    # A term of several languages gets the mean of their sizes, weighted by its companies in each.
    return totals.with_columns(pl.max_horizontal(pl.col("population") / pl.col("companies"), "companies"))


def _find_stop_terms(terms: pl.Series) -> pl.Series:
    """Return the mask of `terms` that are a phonetic character, or a stop word of an unspaced script."""
    stop_words = (word for language in ("ja", "ko", "th", "zh") for word in get_stop_words(language))
    stop_bigrams = [" ".join(word) for word in stop_words if len(word) == 2 and not word.isascii()]
    return terms.str.contains(_PHONETIC_CHARACTER) | terms.is_in(stop_bigrams)


@dataclass(frozen=True)
class TfidfVectorizer:
    """A fitted vocabulary with its inverse document frequencies."""

    table: pl.DataFrame  # columns: term (sorted), weight (IDF), companies (document frequency)
    stop_words: list[str]  # English

    @classmethod
    def fit_transform(cls, companies: pl.DataFrame) -> tuple[Self, sparse.csr_array]:
        """Fit a vectorizer, and return it with the matrix that its `transform_companies` would return."""
        stop_words = sorted(ENGLISH_STOP_WORDS - _BUSINESS_WORDS)
        counter = TermCounter(stop_words)
        chunks = [counter.count_terms(chunk) for chunk in companies.iter_slices(CHUNK_SIZE)]
        totals = _count_documents(chunks)
        # A bigram must occur in at least two companies.
        totals = totals.filter(totals["companies"].to_numpy() > is_bigram(totals["key"].to_numpy()))
        totals = totals.with_columns(term=counter.decode_keys(totals["key"].to_numpy()))
        totals = totals.filter(~_find_stop_terms(totals["term"]))
        keys = totals["key"].to_numpy()
        idf = ((pl.col("population") + 1) / pl.col("companies")).log()
        weights = idf * pl.Series(np.where(is_bigram(keys), BIGRAM_WEIGHT, 1))
        table = totals.select("term", weights.cast(pl.Float32).alias("weight"), "companies")
        del totals
        order = table["term"].arg_sort()
        vectorizer, columns = cls(table[order], stop_words), order.arg_sort().to_numpy().astype(np.int32)
        matrices = []
        while chunks:  # Frees each chunk's counts once they are converted.
            counts = chunks.pop(0)
            matrices.append(vectorizer._weight_counts(counts, counts.find_columns(keys, columns)))
        return vectorizer, stack_matrices(matrices)

    def transform_companies(self, companies: pl.DataFrame) -> sparse.csr_array:
        """Return a TF-IDF row per company, of norm 1, or of norm `BLANK_TEXT_WEIGHT` if it has no text."""
        matrices = []
        for chunk in companies.iter_slices(CHUNK_SIZE):
            counter = TermCounter(self.stop_words)
            counts = counter.count_terms(chunk)
            matrices.append(self._weight_counts(counts, self.find_columns(counter.decode_keys(counts.keys))))
        return stack_matrices(matrices)

    def find_columns(self, terms: pl.Series) -> np.ndarray:
        """Return each term's column, or -1."""
        return find_sorted_indexes(self.table["term"], terms)

    def find_name_columns(self, names: pl.Series) -> np.ndarray:
        """Return the column of each one- or two-word company name, or -1. Mentions are detected by it."""
        if names.null_count() == len(names):
            return np.full(len(names), -1, dtype=np.int32)
        tokens = names.to_frame().select(_NAME_TOKENS).to_series()
        chunks = (tokens.slice(start, CHUNK_SIZE).to_list() for start in range(0, len(tokens), CHUNK_SIZE))
        terms = [" ".join(map(singularize_word, words or ())) for chunk in chunks for words in chunk]
        return self.find_columns(pl.Series(terms, dtype=pl.String))

    def get_frequencies(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the number of companies that have each term of `columns`, and the number in its language."""
        terms, weights, frequencies = self.table[columns].select("term", "weight", "companies")
        idf = weights.to_numpy() / np.where(terms.str.contains(" ", literal=True), BIGRAM_WEIGHT, 1)
        return frequencies.to_numpy(), np.rint(frequencies.to_numpy() * np.exp(idf)) - 1

    @cached_property
    def _idf_weights(self) -> np.ndarray:
        return self.table["weight"].to_numpy()

    def _weight_counts(self, counts: TermCounts, columns: np.ndarray) -> sparse.csr_array:
        matrix = remap_columns(counts.matrix, columns, self.table.height)
        frequencies = np.minimum(matrix.data, 1) + np.log(np.maximum(matrix.data, 1))
        matrix.data = frequencies * self._idf_weights[matrix.indices]
        matrix = normalize_sparse_rows(matrix)
        matrix.data[np.repeat(counts.blank_mask, np.diff(matrix.indptr))] *= BLANK_TEXT_WEIGHT
        return matrix
