"""Tokenizes companies' text, and counts its words and bigrams."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
from scipy import sparse

from peerscope_model.text.languages import ENGLISH, detect_language, get_stop_words
from peerscope_model.text.normalization import HIRAGANA, IGNORED_CHARACTERS, UNSPACED_SCRIPTS, is_unspaced

KEYWORD_REPEATS = 2
# Without text, a company's name would match too strongly: Delta Air Lines is not like Air Products.
LABEL_REPEATS = 8
# A token's weight is that of its clause, which the last of these markers started. What a company sells
# outweighs whom it sells to, and its history and address.
CLAUSE_WEIGHTS = (1.0, 0.6, 0.3)
_CLAUSE_MARKERS = (
    (".", ";", "|", "!", "?", ":", "that", "which"),
    ("for", "serves", "serving", "für", "para", "pour", "voor"),
    ("founded", "headquartered", "formerly", "gegründet", "sitz", "fondée", "siège", "fundada", "sede"),
)

# Scripts without spaces are tokenized by character, so their bigrams act as words.
_CHARACTER = f"[{UNSPACED_SCRIPTS}]"
_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_CHARACTER}]+"
# Punctuation that occurs inside a phrase of a spaced script. All other punctuation is a token.
_JOINER = r"[-‐'’&/_]"
_TOKEN = rf"{_CHARACTER}|{_WORD}|[[\p{{P}}|]--{_JOINER}]"
# Punctuation, Japanese particles and inflections, which are in hiragana, and Chinese particles.
SEPARATOR = re.compile(rf"(?!{_CHARACTER})[\W_]$|[{HIRAGANA}的了和与與及或是在等为為于於之]")
# A term's key is `first_word_id * _KEY_BASE + second_word_id`. A word's id is positive.
_KEY_BASE = 2**32
_STOP_WORD_ID = -len(_CLAUSE_MARKERS)  # A marker's id is minus its index in `_CLAUSE_MARKERS`.


def tokenize_text(text: pl.Expr) -> pl.Expr:
    """Return the lowercase NFKC tokens of `text`: words, characters of unspaced scripts, and punctuation."""
    normalized = text.str.replace_all(IGNORED_CHARACTERS, "").str.normalize("NFKC").str.to_lowercase()
    delimited = normalized.str.replace_all(rf"({_CHARACTER}) ?(?:{_JOINER}|\p{{S}}|\n)", "$1,")
    return delimited.str.extract_all(_TOKEN)


_IS_BLANK = pl.col("description").is_null() & (pl.col("keywords").list.len().fill_null(0) == 0)
_KEYWORDS = pl.col("keywords").list.join(" | ")
_FALLBACK_LABEL = pl.when(_IS_BLANK).then(pl.coalesce("industry", "sector"))
_TEXT_PARTS = ["name", "description", *[_KEYWORDS] * KEYWORD_REPEATS, *[_FALLBACK_LABEL] * LABEL_REPEATS]
_TEXT_TOKENS = tokenize_text(pl.concat_str(_TEXT_PARTS, separator=" | ", ignore_nulls=True))


def singularize_word(word: str) -> str:
    if len(word) < 4 or word[-1] != "s" or word[-2] in "su" or word[-2].isdecimal():
        return word
    return f"{word[:-3]}y" if len(word) > 4 and word.endswith("ies") else word[:-1]


def is_bigram(keys: np.ndarray) -> np.ndarray:
    return keys % _KEY_BASE > 0


@dataclass(frozen=True)
class TermCounts:
    """The term frequencies of some companies."""

    keys: np.ndarray  # the distinct terms, ascending
    matrix: sparse.csr_array  # [companies, keys]: each occurrence counts by the weight of its clause
    blank_mask: np.ndarray  # the companies with no description or keywords
    languages: list[str]  # of each company's description

    def sum_by_term(self, company_values: np.ndarray) -> np.ndarray:
        """Return for each term the sum of `company_values` over the companies that have it."""
        entry_values = np.repeat(company_values, np.diff(self.matrix.indptr))
        return np.bincount(self.matrix.indices, entry_values, len(self.keys))

    def find_columns(self, sorted_keys: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Look up each of `self.keys` in `sorted_keys`, and return the matching `columns` value, or -1."""
        indexes = np.searchsorted(sorted_keys, self.keys).clip(max=len(sorted_keys) - 1)
        return np.where(sorted_keys[indexes] == self.keys, columns[indexes], np.int32(-1))


class _WordIds(dict[str, int]):
    """Maps one language's words to ids on first lookup, so that each distinct word is processed only once."""

    def __init__(self, stop_words: Collection[str], singular_ids: dict[str, int]) -> None:
        # A one-character stop word of an unspaced script is also a part of other words.
        super().__init__({word: _STOP_WORD_ID for word in stop_words if not is_unspaced(word)})
        for index, markers in enumerate(_CLAUSE_MARKERS):
            self.update(dict.fromkeys(markers, -index))
        self._singular_ids = singular_ids

    def __missing__(self, word: str) -> int:
        if SEPARATOR.match(word):
            self[word] = 0 if word == "。" else _STOP_WORD_ID
        else:
            self[word] = self._singular_ids.setdefault(singularize_word(word), len(self._singular_ids))
        return self[word]


class TermCounter:
    """Counts terms, without the stop words of English and of each company's language.

    A plural shares the id of its singular.
    """

    def __init__(self, english_stop_words: Collection[str]) -> None:
        self._english_stop_words = english_stop_words
        self._singular_ids = {"": 0}
        self._word_ids: dict[str, _WordIds] = {}

    def count_terms(self, companies: pl.DataFrame) -> TermCounts:
        """Count each company's words and bigrams. No bigram spans a stop word or punctuation."""
        token_column, blank_column = companies.select(tokens=_TEXT_TOKENS, is_blank=_IS_BLANK)
        texts, languages = token_column.to_list(), list(map(detect_language, companies["description"]))
        id_lists = (
            map(self._get_word_ids(language).__getitem__, tokens)
            for language, tokens in zip(languages, texts, strict=True)
        )
        word_ids = np.fromiter(chain.from_iterable(id_lists), np.int64)
        rows = np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, texts)))
        word_starts = np.flatnonzero(word_ids > 0)
        bigram_starts = word_starts[:-1][(np.diff(word_starts) == 1) & (np.diff(rows[word_starts]) == 0)]
        bigram_keys = word_ids[bigram_starts] * _KEY_BASE + word_ids[bigram_starts + 1]
        keys, columns = np.unique(
            np.append(word_ids[word_starts] * _KEY_BASE, bigram_keys), return_inverse=True
        )
        starts = np.append(word_starts, bigram_starts)
        coordinates, shape = (rows[starts], columns.astype(np.int32)), (len(texts), len(keys))
        weights = _compute_token_weights(word_ids, rows)[starts]
        matrix = sparse.csr_array((weights, coordinates), shape=shape)
        return TermCounts(keys, matrix, blank_column.to_numpy(), languages)

    def decode_keys(self, keys: np.ndarray) -> pl.Series:
        """Return the text of each term key, in the singular."""
        words, (first_ids, second_ids) = list(self._singular_ids), np.divmod(keys, _KEY_BASE)
        terms = [
            f"{words[first]} {words[second]}" if second else words[first]
            for first, second in zip(first_ids.tolist(), second_ids.tolist(), strict=True)
        ]
        return pl.Series(terms, dtype=pl.String)

    def _get_word_ids(self, language: str) -> _WordIds:
        if language not in self._word_ids:
            # The published English list holds business words, such as "web" and "computer".
            stop_words = [
                *self._english_stop_words,
                *(() if language == ENGLISH else get_stop_words(language)),
            ]
            self._word_ids[language] = _WordIds(stop_words, self._singular_ids)
        return self._word_ids[language]


def _compute_token_weights(word_ids: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the weight of each token's clause. `rows` holds each token's company."""
    is_marker = (word_ids <= 0) & (word_ids > _STOP_WORD_ID)
    is_clause_start = is_marker | (np.diff(rows, prepend=-1) > 0)
    clause_starts = np.maximum.accumulate(np.arange(len(word_ids)) * is_clause_start)
    return np.array(CLAUSE_WEIGHTS, np.float32)[(-word_ids * is_marker)[clause_starts]]
