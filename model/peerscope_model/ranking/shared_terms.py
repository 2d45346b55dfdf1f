"""Finds the most informative terms that two companies' texts share."""

import math
import re
from bisect import bisect_left
from functools import cache
from operator import itemgetter

import numpy as np

from peerscope_model.data.records import CompanyFields
from peerscope_model.numeric.sparse import get_sparse_row
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.text.normalization import is_unspaced, is_word_character, normalize_text
from peerscope_model.text.terms import SEPARATOR

STEM_LENGTH = 5  # Words with the same prefix of this length are redundant to a reader.
BIGRAM_BONUS = 1.6
MIN_TOPIC_COSINE = 0.08
MIN_RELATIVE_WEIGHT = 0.15  # of the best shared term's weight
# A bare number, a part of a domain or legal name, or a phrase cut at an apostrophe or an adverb.
_FRAGMENT = re.compile(r"^([\d ]+|com|www|inc|llc|ltd)$|\b[st]\b|\w{4}(ally|ely|tly|sly|ily)$")

# A term's stems, and the forms in which it occurs in the query's text.
type _TermForms = tuple[list[str], list[str]]


class SharedTermFinder:
    """Compares one query company's terms with those of its results.

    Two companies share few terms, and for so few plain Python is faster than NumPy.
    """

    def __init__(
        self, index: SearchIndex, fields: CompanyFields, features: CompanyFeatures, feature_index: int
    ) -> None:
        encoder, terms = index.encoder, get_sparse_row(features.terms, feature_index)
        is_distinctive = ~index.common_values.find_common_terms(terms.indices)
        columns, weights = terms.indices[is_distinctive], terms.values[is_distinctive]
        self._text, self._weights = _build_search_text(fields), weights.tolist()
        self._indexes_by_column = {column: index for index, column in enumerate(columns.tolist())}
        self._get_term = cache(encoder.tfidf.table["term"].__getitem__)
        topic_rows, term_vectors = encoder.topic_model.term_rows[columns], encoder.topic_model.term_vectors
        self._term_topics = np.zeros((len(columns), term_vectors.shape[1]), np.float32)
        self._term_topics[topic_rows >= 0] = normalize_vectors(term_vectors[topic_rows[topic_rows >= 0]])
        self._topic_vector = normalize_vectors(features.topic_vectors[feature_index])
        self._forms_by_column: dict[int, _TermForms] = {}

    def find_shared_terms(
        self, fields: CompanyFields, features: CompanyFeatures, feature_index: int, limit: int
    ) -> list[str]:
        """Return up to `limit` terms, most informative first, each in a form that occurs in both texts."""
        if not (weighted_terms := self._weight_shared_terms(features, feature_index)):
            return []
        text, terms, used_stems = _build_search_text(fields), list[str](), set[str]()
        for weight, column in weighted_terms[: 6 * limit]:
            if len(terms) == limit or weight < MIN_RELATIVE_WEIGHT * weighted_terms[0][0]:
                break
            stems, forms = self._forms_by_column.get(column) or self._find_term_forms(column)
            for form in forms if used_stems.isdisjoint(stems) else ():
                if is_unspaced(form):
                    if form in text and not any(form in term for term in terms):
                        terms.append(_extend_unspaced_term(form, self._text, text))
                elif _contains_phrase(text, form):
                    terms.append(form)
                    used_stems.update(stems)
                    break
        return terms

    def _weight_shared_terms(self, features: CompanyFeatures, feature_index: int) -> list[tuple[float, int]]:
        """Return (weight, vocabulary column) for each shared term, by descending weight."""
        matrix, indexes_by_column = features.terms, self._indexes_by_column
        entries = slice(matrix.indptr.item(feature_index), matrix.indptr.item(feature_index + 1))
        columns = matrix.indices[entries].tolist()
        if not (shared_columns := sorted(indexes_by_column.keys() & columns)):
            return []
        query_indexes = [indexes_by_column[column] for column in shared_columns]
        # Names of towns and founders are rare too. Terms aligned with the pair's topic describe the business.
        result_topic = _normalize_one_vector(features.topic_vectors[feature_index].astype(np.float32))
        pair_topic = _normalize_one_vector(self._topic_vector + result_topic)
        topic_cosines = self._term_topics.take(query_indexes, 0).dot(pair_topic).tolist()
        get_result_weight = matrix.data[entries].item
        weighted_terms = [
            (
                math.sqrt(self._weights[index] * get_result_weight(bisect_left(columns, column)))
                * (cosine if cosine > MIN_TOPIC_COSINE else MIN_TOPIC_COSINE)
                * (BIGRAM_BONUS if " " in self._get_term(column) else 1),
                column,
            )
            for column, index, cosine in zip(shared_columns, query_indexes, topic_cosines, strict=True)
        ]
        return sorted(weighted_terms, key=itemgetter(0), reverse=True)

    def _find_term_forms(self, column: int) -> _TermForms:
        """Find and cache how the query's text spells a term, which the vocabulary holds in the singular."""
        term, text = self._get_term(column), self._text
        if is_unspaced(term) or is_unspaced(term[-1]):
            # One character is only a part of a word.
            is_bigram = len(term) == 3 and is_unspaced(term) and is_unspaced(term[-1])
            form = term.replace(" ", "")
            return [], [form] if is_bigram and form in text else []
        variants = (term, f"{term}s", f"{term[:-1]}ies", term.replace(" ", "-"), term.replace(" ", "s "))
        forms = [form for form in dict.fromkeys(variants) if form in text and _contains_phrase(text, form)]
        is_usable = forms and not _FRAGMENT.search(term)
        result = ([word[:STEM_LENGTH] for word in term.split()], forms) if is_usable else ([], [])
        self._forms_by_column[column] = result
        return result


def _build_search_text(fields: CompanyFields) -> str:
    """Return the lowercase description and keywords, padded so that every word has a character each side."""
    text = " | ".join([fields.get("description") or "", *(fields.get("keywords") or ())])
    return f" {normalize_text(text).lower()} "


def _extend_unspaced_term(term: str, first_text: str, second_text: str) -> str:
    """Extend the bigram `term`, which both texts contain, to the longest word or phrase that they share."""
    start = first_text.index(term)
    stop = start + len(term)

    def can_add(index: int) -> bool:
        character, phrase = first_text[index], first_text[min(start, index) : max(stop, index + 1)]
        return is_unspaced(character) and not SEPARATOR.match(character) and phrase in second_text

    while can_add(start - 1):
        start -= 1
    while can_add(stop):
        stop += 1
    return first_text[start:stop]


def _contains_phrase(text: str, phrase: str) -> bool:
    """Return whether `phrase` occurs in `text` as whole words."""
    start = text.find(phrase)
    while start >= 0 and (is_word_character(text[start - 1]) or is_word_character(text[start + len(phrase)])):
        start = text.find(phrase, start + 1)
    return start >= 0


def _normalize_one_vector(vector: np.ndarray) -> np.ndarray:
    # Runs twice for every result, where `normalize_vectors` would take several times as long.
    return vector / max(math.sqrt(vector.dot(vector)), 1e-9)
