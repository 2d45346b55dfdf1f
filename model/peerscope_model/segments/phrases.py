"""Extracts the phrases that could name a segment from companies' descriptions and keywords."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
from scipy import sparse

from peerscope_model.catalog.term_index import TermIndex
from peerscope_model.catalog.tokens import TOKEN_PATTERN, split_tokens
from peerscope_model.data.records import CompanyFields
from peerscope_model.segments.stop_words import (
    CONNECTORS,
    GENERIC_WORDS,
    collect_stop_words,
    detect_market_languages,
)
from peerscope_model.text.normalization import HIRAGANA, is_unspaced
from peerscope_model.text.terms import singularize_word

MAX_PHRASE_WORDS = 3
MAX_UNSPACED_LENGTH = 6  # in characters
MAX_TEXT_LENGTH = 1_500  # of a description; the business comes first, and its history later
MAX_KEYWORDS = 20
MAX_WORD_LENGTH = 40
OPENING_LENGTH = 50
# A word is a proper noun if this fraction of its occurrences inside sentences is capitalized.
PROPER_NOUN_SHARE = 0.8
# Addresses, and clauses about a company's customers, channels or history.
_OFF_TOPIC = re.compile(
    r"\b(?:https?://\S+|www\.\S+"
    r"|(?:serves|(?:sells|markets) its|founded in|headquartered|formerly known)\b[^.|]*)"
)
_HIRAGANA = re.compile(f"[{HIRAGANA}]")


@dataclass(frozen=True)
class _Tokens:
    """The tokens of all companies, concatenated. Each array has one entry per token."""

    forms: list[str]  # the distinct tokens as written; "" is a clause break
    form_ids: np.ndarray
    company_indexes: np.ndarray

    @classmethod
    def from_companies(cls, companies: Sequence[CompanyFields]) -> Self:
        ids_by_form: dict[str, int] = defaultdict(count().__next__)
        form_ids, lengths = list[int](), list[int]()
        for fields in companies:
            description = (fields.get("description") or "")[:MAX_TEXT_LENGTH]
            text = _OFF_TOPIC.sub(
                "|", "|".join([*(fields.get("keywords") or ())[:MAX_KEYWORDS], description])
            )
            forms = TOKEN_PATTERN.findall(f"|{text[: 2 * MAX_TEXT_LENGTH]}|")
            form_ids += map(ids_by_form.__getitem__, forms)
            lengths.append(len(forms))
        return cls(list(ids_by_form), np.array(form_ids), np.repeat(np.arange(len(companies)), lengths))


@dataclass(frozen=True)
class PhraseTable:
    """Candidate phrases. Spellings that differ only in case or plural are one phrase."""

    occurrences: sparse.csc_array  # [companies, phrases]: 1 if the company has the phrase
    opening_occurrences: sparse.csc_array  # the same, within the first `OPENING_LENGTH` tokens
    qualities: np.ndarray  # how well each phrase would read as a label, apart from its frequency
    _tokens: _Tokens
    _lengths: np.ndarray  # in tokens
    _starts: sparse.csr_array  # [phrases, tokens]: where each phrase starts

    @classmethod
    def from_companies(
        cls, companies: Sequence[CompanyFields], term_index: TermIndex, min_count: int
    ) -> Self:
        """Find the phrases that at least `min_count` of `companies` have."""
        tokens = _Tokens.from_companies(companies)
        words = _Words.from_tokens(tokens, term_index, detect_market_languages(companies))
        phrase_ids, starts, lengths, qualities = [], [], [], []
        ngram_ids, active_starts, phrase_count = words.ids.copy(), np.flatnonzero(words.can_start), 0
        for length in range(1, MAX_UNSPACED_LENGTH + 1):
            ends = active_starts + length - 1
            keys = ngram_ids[active_starts] * len(tokens.forms) + words.ids[ends]
            _, first_indexes, ids = np.unique(keys, return_index=True, return_inverse=True)
            ngram_ids[active_starts] = ids
            is_frequent = np.bincount(ids)[ids] >= min_count
            is_phrase = is_frequent & words.can_end[ends] & ((length > 1) | ~words.is_unspaced[ends])
            phrase_ids.append(ids[is_phrase] + phrase_count)
            starts.append(active_starts[is_phrase])
            lengths.append(np.full(len(first_indexes), length))
            qualities.append(words.score_ngrams(active_starts, ids, active_starts[first_indexes], length))
            phrase_count += len(first_indexes)
            can_extend = words.can_continue[ends + 1] & (
                words.is_unspaced[ends + 1] | (length < MAX_PHRASE_WORDS)
            )
            active_starts = active_starts[is_frequent & can_extend]

        used_ids, columns = np.unique(np.concatenate(phrase_ids), return_inverse=True)
        positions = np.concatenate(starts)
        ones = np.ones(len(columns), bool)
        owners, shape = tokens.company_indexes[positions], (len(companies), len(used_ids))
        opening_mask = positions - tokens.company_indexes.searchsorted(owners) < OPENING_LENGTH
        return cls(
            sparse.csc_array((ones, (owners, columns)), shape=shape).astype(np.float32),
            sparse.csc_array((opening_mask, (owners, columns)), shape=shape).astype(np.float32),
            np.concatenate(qualities)[used_ids],
            tokens,
            np.concatenate(lengths)[used_ids],
            sparse.csr_array((ones, (columns, positions)), shape=(len(used_ids), len(tokens.form_ids))),
        )

    def format_phrase(self, phrase: int) -> str:
        """Return the most frequent spelling, in lower case except for acronyms."""
        starts = self._starts.indices[self._starts.indptr[phrase] : self._starts.indptr[phrase + 1]]
        spellings = self._tokens.form_ids[starts[:, None] + np.arange(self._lengths[phrase])].tolist()
        text, forms = "", self._tokens.forms
        lower_counts = Counter(tuple(forms[form_id].lower() for form_id in ids) for ids in spellings)
        for index, word in enumerate(lower_counts.most_common(1)[0][0]):
            cased_counts = Counter(
                forms[ids[index]] for ids in spellings if forms[ids[index]].lower() == word
            )
            acronyms = [form for form, total in cased_counts.most_common() if not form[1:].islower()]
            is_acronym = bool(acronyms) and 4 * cased_counts[acronyms[0]] >= cased_counts.total()
            separator = "" if not text or (is_unspaced(word) and is_unspaced(text[-1])) else " "
            text += separator + (acronyms[0] if is_acronym else word)
        return re.sub(r"\b([eE]) (?=\w)", r"\1-", text)


@dataclass(frozen=True)
class _Words:
    """The properties of each token's word. Each array has one entry per token."""

    ids: np.ndarray
    can_start: np.ndarray
    can_continue: np.ndarray
    can_end: np.ndarray
    is_unspaced: np.ndarray
    is_boundary: np.ndarray  # punctuation or a function word, which delimits a noun phrase
    specificities: np.ndarray  # from 0 for a generic word to 1 for one that is rare in the whole catalog

    @classmethod
    def from_tokens(cls, tokens: _Tokens, term_index: TermIndex, languages: set[str]) -> Self:
        stop_words = collect_stop_words(languages)
        forms, form_ids = tokens.forms, tokens.form_ids
        words = ["".join(split_tokens(form[:MAX_WORD_LENGTH])) for form in forms]
        stems, stem_ids = np.unique(list(map(singularize_word, words)), return_inverse=True)
        is_stop = np.array([not word or word in stop_words or word.isdigit() for word in words])
        is_stop |= [_HIRAGANA.match(word) is not None for word in words]
        unspaced = np.array(list(map(is_unspaced, words)))
        is_letter = (np.strings.str_len(np.array(words)) == 1) & ~unspaced
        is_connector = np.array([word in CONNECTORS for word in words])
        is_modifier = np.array(
            [re.search(r"[a-z]{2}(?:[^e]ed|[aelstu]ly)$", word) is not None for word in words]
        )

        ids = stem_ids[form_ids]
        is_inner = np.append(False, form_ids[:-1] != 0)  # Form 0 is the clause break.
        is_capitalized = np.array([form.istitle() and form[-1].islower() for form in forms])[form_ids]
        capitalized_counts = np.bincount(ids[is_inner & is_capitalized], minlength=len(stems))
        is_proper = capitalized_counts > PROPER_NOUN_SHARE * np.bincount(ids[is_inner], minlength=len(stems))
        is_proper &= "de" not in languages  # German capitalizes every noun.

        shares = (term_index.count_companies(words) + 1) / (term_index.row_count + 20)
        specificities = np.clip(np.log(0.5 / shares) / np.log(50), 0.1, 1)
        specificities[unspaced] = 1  # A character's frequency says little about the words that have it.
        specificities[is_stop | [stem in GENERIC_WORDS for stem in stems[stem_ids].tolist()]] = 0
        is_content = ~is_stop[form_ids] & ~is_proper[ids]
        return cls(
            ids,
            is_content & (~is_letter | (np.array(words) == "e"))[form_ids],
            is_content | is_connector[form_ids],
            is_content & ~(is_letter | is_modifier)[form_ids],
            unspaced[form_ids],
            is_stop[form_ids],
            specificities[form_ids],
        )

    def score_ngrams(
        self, starts: np.ndarray, ids: np.ndarray, examples: np.ndarray, length: int
    ) -> np.ndarray:
        """Return the quality of each n-gram, given all `starts` with their n-gram `ids`, and one of each."""
        totals = np.bincount(ids)
        # The head of a noun phrase precedes a boundary. Verbs, adjectives and fragments rarely do.
        end_shares = (np.bincount(ids, self.is_boundary[starts + length]) + 0.3) / (totals + 1)
        start_shares = (np.bincount(ids, self.is_boundary[starts - 1]) + 0.3) / (totals + 1)
        completeness = np.minimum(end_shares / 0.5, 1) * np.minimum(start_shares / 0.2, 1)
        specificities = self.specificities[examples[:, None] + np.arange(length)]
        length_factors = np.where(self.is_unspaced[examples], length**0.5, (1, 2.0, 2.2)[min(length, 3) - 1])
        # Text without spaces has few boundaries, so a longer phrase with the same frequency is preferred.
        completeness = np.where(self.is_unspaced[examples], np.maximum(completeness, 0.6), completeness)
        return completeness * length_factors * (specificities.max(axis=1) + specificities.mean(axis=1)) / 2
