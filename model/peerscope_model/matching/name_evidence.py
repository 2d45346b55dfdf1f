"""Compares a queried name with a stored one. `weights.py` describes each kind of evidence."""

import math
import re
from collections.abc import Mapping

from peerscope_model.catalog.name_parsing import CIVIL_LAW_FORMS, STRUCTURAL_WORDS, US_LEGAL_FORMS, ParsedName
from peerscope_model.catalog.profiles import Profile
from peerscope_model.matching.alignment import Alignment, align_words
from peerscope_model.matching.weights import Evidence
from peerscope_model.text.normalization import is_unspaced

# These say what kind of business a company is, so broadly that everyday names omit them.
DESCRIPTIVE_WORDS = frozenset(
    re.findall(
        r"\w+",
        """ai airlines airways app automotive bancorp bancorporation bancshares bank biosciences biotech
        brands communications computer electronics energy enterprises entertainment financial foods health
        healthcare industries insurance interactive laboratories labs manufacturing media motor motors network
        networks online pharma pharmaceutical pharmaceuticals platforms products resources
        semiconductor services software solutions stores systems tech technologies technology
        therapeutics trust us usa""",
    )
)
DISTINCTIVE_LENGTH = 6
MIN_PHRASE_RARITY = 0.3
LONG_NAME_LENGTH = 12
_SERIES_NUMBER = re.compile(r"\d+|[ivx]+")
# Added to the catalog's size, because a small catalog lacks even common words.
_PRIOR_COMPANY_COUNT = 2_000
_UNSEEN_COUNT = 0.2
_RARITY_SCALE = 4.0


class NameComparer:
    """Compares names, given the number of stored companies that have each word of the queries."""

    def __init__(self, word_counts: Mapping[str, int], company_count: int) -> None:
        self._word_counts = word_counts
        self._log_total = math.log(company_count + _PRIOR_COMPANY_COUNT)

    def compare_names(
        self, query: ParsedName, stored: ParsedName, profile: Profile, prominence: float
    ) -> Evidence | None:
        """Return the evidence that `query` is the name `stored` of `profile`; None if they share no word."""
        if query.key == stored.key:
            evidence: Evidence = {"same_name": 1, "name_rarity": self._measure_rarity(query.words)}
            if query.words != stored.words:
                evidence["other_spacing"] = 1
            elif query.is_formal and query.text == stored.text:
                evidence["same_spelling"] = 1
        elif len(stored.key) > 2 and len(query.words) > 2 and stored.key == query.initials:
            evidence = {"similar_name": 1, "stored_acronym": 1}
        elif not (evidence := self._compare_words(query, stored, profile, prominence)):
            return None
        if query.legal_forms and stored.legal_forms:
            evidence[_compare_legal_forms(query.legal_forms, stored.legal_forms)] = 1
        if query.is_formal and "same_name" in evidence and "foreign_legal_form" not in evidence:
            evidence["formal_name"] = 1
        if query.share_class and query.share_class == stored.share_class:
            evidence["same_share_class"] = 1
        return evidence

    def _compare_words(
        self, query: ParsedName, stored: ParsedName, profile: Profile, prominence: float
    ) -> Evidence:
        alignment = align_words(query.words, stored.words)
        if STRUCTURAL_WORDS.issuperset(alignment.matched_words):
            return {}
        evidence: Evidence = {"similar_name": 1}
        query_is_longer = _add_extra_words(evidence, alignment.query_extra, "query", query, stored.is_formal)
        stored_is_longer = _add_extra_words(
            evidence, alignment.stored_extra, "stored", stored, query.is_formal
        )
        if query_is_longer and stored_is_longer:
            evidence["conflicting_words"] = 1
        self._add_operations(evidence, alignment, query)
        rarity = self._measure_rarity(alignment.matched_words)
        if not (query_is_longer or stored_is_longer or "acronym" in evidence):
            return evidence | {"name_rarity": rarity}
        evidence["shared_word_rarity"] = min(rarity, 0) if "acronym" in evidence else rarity
        if query.key in (profile.domain_label, profile.ticker):
            evidence["name_in_identifier"] = 1
        short_name, long_name = (stored, query) if query_is_longer else (query, stored)
        if not (short_name.is_formal or "conflicting_words" in evidence):
            # A well-known name with a distinctive word added is a subsidiary or a product.
            is_extended = "query_distinctive_word" in evidence
            evidence["short_name_prominence"] = min(prominence, 0) if is_extended else prominence
            # Frequent words are distinctive as a phrase: Air Products, Capital One.
            is_phrase = len(short_name.words) > 1 and len(short_name.key) >= DISTINCTIVE_LENGTH
            if is_phrase and long_name.key.startswith(short_name.key):
                evidence["shared_word_rarity"] = max(rarity, MIN_PHRASE_RARITY)
        return evidence

    def _add_operations(self, evidence: Evidence, alignment: Alignment, query: ParsedName) -> None:
        if alignment.is_reordered:
            evidence["reordered_words"] = 1
        if alignment.abbreviations:
            evidence["abbreviation"] = len(alignment.abbreviations)
        if alignment.initials:
            evidence["acronym" if len(query.stem_words) == 1 else "initials"] = 1
        if alignment.misspellings:
            evidence["misspelling"] = len(alignment.misspellings)
            evidence["misspelled_name_length"] = (
                min(len(query.key), 2 * LONG_NAME_LENGTH) / LONG_NAME_LENGTH - 1
            )
            if query.is_formal and query.words[0] in alignment.misspellings:
                evidence["misspelled_formal_name"] = 1
            if any(self._word_counts[word] > 1 for word in alignment.misspellings):
                evidence["misspelling_is_word"] = 1

    def _measure_rarity(self, words: tuple[str, ...] | list[str]) -> float:
        """Return 1 if no other company is expected to have all of `words`, down to -1 if very many are."""
        # The candidate itself accounts for one occurrence of each word.
        log_shares = [
            math.log(max(self._word_counts[word] - 1, _UNSEEN_COUNT)) - self._log_total for word in words
        ]
        # Words in names are correlated, so all but the rarest count for less. A short string is reused more.
        log_expected_count = self._log_total + (min(log_shares) + sum(log_shares)) / 2
        log_expected_count += max(DISTINCTIVE_LENGTH - len("".join(words).encode()), 0)
        return max(-1.0, min(-log_expected_count / _RARITY_SCALE, 1.0))


def _add_extra_words(
    evidence: Evidence, words: list[str], side: str, name: ParsedName, is_other_formal: bool
) -> bool:
    """Record the `words` that only one side has. Returns whether any is more than structural.

    A formal name is complete, so a word that it lacks counts more heavily.
    """
    if not words:
        return False
    significant_words = [word for word in words if word in name.stem_words]
    if structural_count := len(words) - len(significant_words):
        evidence[f"{side}_structural_word"] = structural_count
    if distinctive_words := [word for word in significant_words if word not in DESCRIPTIVE_WORDS]:
        has_number = any(map(_SERIES_NUMBER.fullmatch, distinctive_words))
        evidence[f"{side}_number_word" if has_number else f"{side}_distinctive_word"] = 1
        # The characters of a script without spaces count as one word.
        if (further_count := sum([not is_unspaced(word) for word in distinctive_words]) - 1) > 0:
            evidence["further_word"] = evidence.get("further_word", 0) + further_count
    elif significant_words:
        evidence[f"{side}_descriptive_word"] = 1
    if name.stem_words[0] in words:
        evidence["first_word_missing"] = 1
    if is_other_formal:
        evidence[f"{side}_extends_formal_name" if significant_words else "formal_names_differ"] = 1
    return bool(significant_words)


def _compare_legal_forms(first: tuple[str, ...], second: tuple[str, ...]) -> str:
    if not set(first).isdisjoint(second):
        return "same_legal_form"
    for one, other in ((first, second), (second, first)):
        if US_LEGAL_FORMS.issuperset(one) and not CIVIL_LAW_FORMS.isdisjoint(other):
            return "foreign_legal_form"
    return "other_legal_form"
