"""Compares the website, ticker, country and description of a row with a stored company's."""

import math
from collections.abc import Iterable

import numpy as np

from peerscope_model.catalog.profiles import Profile
from peerscope_model.catalog.term_index import TermIndex
from peerscope_model.catalog.tokens import split_tokens
from peerscope_model.matching.weights import Evidence
from peerscope_model.text.terms import singularize_word

MAX_COMPARED_TEXT_LENGTH = 600
# Descriptions of unrelated companies rarely have a higher cosine, and those of one company rarely a lower.
UNRELATED_COSINE = 0.05
RELATED_COSINE = 0.25
INFORMATIVE_NORM = 200  # about that of two descriptions of two sentences each
# A word that a larger fraction of the companies have says nothing about a business.
MAX_WORD_SHARE = 0.2


def compare_identifiers(query: Profile, stored: Profile) -> Evidence:
    evidence: Evidence = {}
    if query.host and stored.host and (kind := _compare_websites(query, stored)):
        evidence[kind] = 1
    if query.ticker and stored.ticker:
        evidence[_compare_tickers(query, stored)] = 1
    if query.country and stored.country:
        evidence["same_country" if query.country == stored.country else "other_country"] = 1
    if query.id == stored.id:
        evidence["same_id"] = 1
    if query.fingerprint and query.fingerprint == stored.fingerprint:
        evidence["same_description"] = 1
    return evidence


def _compare_websites(query: Profile, stored: Profile) -> str | None:
    if query.host == stored.host and query.path == stored.path and (query.domain or query.path):
        return "same_website"
    if not (query.domain and stored.domain):
        # A profile page, such as one on LinkedIn, conflicts only with another page of the same host.
        return "other_website" if query.host == stored.host else None
    if query.domain == stored.domain:
        is_home_page = stored.host == stored.domain and not stored.path
        return "page_of_website" if is_home_page else "same_domain"
    return "other_domain_suffix" if query.domain_label == stored.domain_label else "other_website"


def _compare_tickers(query: Profile, stored: Profile) -> str:
    if query.exchange and stored.exchange and query.exchange != stored.exchange:
        return "other_listing"
    if query.ticker.replace(".", "") == stored.ticker.replace(".", ""):
        return "same_ticker"
    is_related = query.ticker_root.startswith(stored.ticker_root) or stored.ticker_root.startswith(
        query.ticker_root
    )
    return "other_listing" if is_related else "other_ticker"


class DescriptionComparer:
    """Compares descriptions by the IDF-weighted cosine of their sets of words."""

    def __init__(self, term_index: TermIndex) -> None:
        self._term_index = term_index
        self._weighted_stems: dict[str, tuple[str, float]] = {}

    def weight_words(self, text: str, name_words: Iterable[str]) -> dict[str, float]:
        """Return the squared weight of each word. Companies with one name share `name_words` in any case."""
        words, known = (
            set(split_tokens(text[:MAX_COMPARED_TEXT_LENGTH])).difference(name_words),
            self._weighted_stems,
        )
        if new_words := [word for word in words if word not in known]:
            shares = (self._term_index.count_companies(new_words) + 1) / (self._term_index.row_count + 20)
            weights = np.log(MAX_WORD_SHARE / shares).clip(0, 6) ** 2
            known.update(
                zip(
                    new_words,
                    zip(map(singularize_word, new_words), weights.tolist(), strict=True),
                    strict=True,
                )
            )
        # Sorted, so that a singular and a plural resolve to the same weight in every process.
        return dict(sorted(map(known.__getitem__, words)))


def compare_descriptions(query: dict[str, float], stored: dict[str, float]) -> Evidence:
    """Compare two results of `DescriptionComparer.weight_words`."""
    if not (norm := math.sqrt(sum(query.values()) * sum(stored.values()))):
        return {}
    cosine = sum([min(weight, stored[word]) for word, weight in query.items() if word in stored]) / norm
    if cosine > UNRELATED_COSINE:
        return {
            "similar_description": min((cosine - UNRELATED_COSINE) / (RELATED_COSINE - UNRELATED_COSINE), 1.5)
        }
    # Two short texts about one company often share no word.
    return {"other_description": (1 - cosine / UNRELATED_COSINE) * min(norm / INFORMATIVE_NORM, 1) ** 0.5}
