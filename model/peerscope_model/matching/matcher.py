"""Scores each row's candidates, and converts the scores to probabilities with a multinomial logit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.catalog.name_parsing import IGNORED_WORDS
from peerscope_model.catalog.profiles import Profile, build_profile, list_exact_keys, list_query_keys
from peerscope_model.data import countries, names
from peerscope_model.data.records import CompanyFields
from peerscope_model.matching.candidates import get_profile, retrieve_candidates
from peerscope_model.matching.identifier_evidence import (
    DescriptionComparer,
    compare_descriptions,
    compare_identifiers,
)
from peerscope_model.matching.name_evidence import NameComparer
from peerscope_model.matching.name_pairs import compare_all_names
from peerscope_model.matching.weights import Evidence, compute_log_odds

MAX_CANDIDATES = 5
# A candidate with lower log-odds is dropped. No description could make it a match.
MIN_LOG_ODDS = -4.5
# With these log-odds from exact keys alone, no company with a merely similar name is a rival.
SETTLED_LOG_ODDS = 4.5
# Stored text is not read for a row whose best candidate is this far ahead of every alternative.
DECISIVE_MARGIN = 6.0
MAX_READ_DESCRIPTIONS = 10
# The rank by popularity at which a company is as likely as not to be known by a short name.
NEUTRAL_RANK = 1_000
MAX_PROMINENCE = 3.0
_QUERY_EXTRA_KINDS = frozenset(
    {"query_structural_word", "query_descriptive_word", "query_distinctive_word", "stored_acronym"}
)
_OPENING_LENGTH = 150


class MatchQuery(NamedTuple):
    """A row of another list, as written."""

    name: str | None = None
    website: str | None = None
    ticker: str | None = None
    country: str | None = None
    description: str | None = None
    id: str | None = None


@dataclass(slots=True)
class Candidate:
    row: int
    evidence: Evidence
    compared_name: str  # its current or former name that is closest to the query's
    log_odds: float
    probability: float = 0.0


def parse_text_query(catalog: Catalog, text: str) -> MatchQuery:
    """Interpret `text` as an id, or else as a website, a ticker with an exchange, or a name."""
    text = text.strip()
    if catalog.find_row(text) is not None:
        return MatchQuery(id=text)
    if text.islower() and ("@" in text or names.parse_website(text)[0]):
        return MatchQuery(website=text)
    if text.isupper() and " " not in text and (":" in text or text.startswith("$")):
        return MatchQuery(ticker=text)
    return MatchQuery(name=text, website=text if "://" in text else None)


class Matcher:
    """Resolves rows against one version of the catalog. A row's result does not depend on the other rows."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._overlay = catalog, catalog.overlay
        self._base_descriptions = catalog.overlay.base.companies["description"]
        self._description_comparer = DescriptionComparer(catalog.overlay.base.term_index)
        # The mean rank of the companies with each popularity.
        counts = np.bincount(self._overlay.inverse_popularity)
        ranks = np.maximum(counts.cumsum() - counts / 2, 1)
        self._prominences = np.log(NEUTRAL_RANK / ranks).clip(-MAX_PROMINENCE, MAX_PROMINENCE)

    def match_queries(self, queries: Sequence[MatchQuery], allowed_mask: np.ndarray) -> list[list[Candidate]]:
        """Return each query's most probable companies in `allowed_mask`, best first."""
        base, profiles = self._overlay.base, list(map(_build_query_profile, queries))
        words = list({*name.words for profile in profiles for name in profile.names})
        word_counts = dict(zip(words, base.profiles.word_counts.count_companies(words).tolist(), strict=True))
        name_comparer = NameComparer(word_counts, base.row_count)
        candidate_lists: list[list[Candidate]] = [[] for _ in queries]
        # Most rows are settled by an exact key, and need no comparison with the many similar names.
        for list_keys in (list_exact_keys, list_query_keys):
            pending = [index for index, found in enumerate(candidate_lists) if not _is_settled(found)]
            retrieved = retrieve_candidates(self._overlay, [list_keys(profiles[index]) for index in pending])
            for index, rows in zip(pending, retrieved, strict=True):
                profile, compared = profiles[index], {entry.row: entry for entry in candidate_lists[index]}
                candidate_lists[index] = [
                    compared.get(row) or self._compare_profiles(profile, row, stored, name_comparer)
                    for row, stored in self._load_profiles(rows, profile.id, allowed_mask).items()
                ]
        return list(map(self._rank_candidates, queries, profiles, candidate_lists, strict=True))

    def _load_profiles(self, rows: list[int], query_id: str, allowed_mask: np.ndarray) -> dict[int, Profile]:
        """Return the profiles of the allowed `rows`, and of the company with `query_id`."""
        id_row = self._catalog.find_row(query_id) if query_id else None
        rows = rows if id_row is None else [*rows, id_row]
        profiles = {row: get_profile(self._overlay, row) for row in rows if allowed_mask[row]}
        return _drop_placeholders(profiles, id_row) if len(profiles) > 1 else profiles

    def _compare_profiles(
        self, query: Profile, row: int, stored: Profile, name_comparer: NameComparer
    ) -> Candidate:
        prominence = self._prominences.item(self._overlay.inverse_popularity.item(row))
        evidence, compared_name = compare_all_names(query, stored, prominence, name_comparer)
        evidence |= compare_identifiers(query, stored)
        evidence["prominence"] = prominence
        return Candidate(row, evidence, compared_name, compute_log_odds(evidence))

    def _rank_candidates(
        self, query: MatchQuery, profile: Profile, candidates: list[Candidate]
    ) -> list[Candidate]:
        former_holders = [candidate for candidate in candidates if "former_name" in candidate.evidence]
        if former_holders and any(_has_current_name(candidate.evidence) for candidate in candidates):
            for candidate in former_holders:
                _add_evidence(candidate, {"name_now_taken": 1})
        candidates = self._select_distinct(candidates)
        rival_log_odds = max(candidates[1].log_odds, 0) if len(candidates) > 1 else 0
        if candidates and candidates[0].log_odds - rival_log_odds < DECISIVE_MARGIN:
            self._add_text_evidence(query, profile, candidates)
            candidates = self._select_distinct(candidates)
        # The 1 stands for a company that is not stored.
        total_odds = 1 + sum([math.exp(candidate.log_odds) for candidate in candidates])
        for candidate in candidates:
            candidate.probability = math.exp(candidate.log_odds) / total_odds
        return candidates[:MAX_CANDIDATES]

    def _select_distinct(self, candidates: list[Candidate]) -> list[Candidate]:
        """Sort the plausible candidates, keeping one row of a company that is stored several times."""
        plausible = [candidate for candidate in candidates if candidate.log_odds > MIN_LOG_ODDS]
        if len(plausible) < 2:
            return plausible
        plausible.sort(key=lambda candidate: (-candidate.log_odds, self._catalog.get_id(candidate.row)))
        by_company: dict[int, Candidate] = {}
        for candidate in plausible:
            by_company.setdefault(self._catalog.canonical_rows.item(candidate.row), candidate)
        return list(by_company.values())

    def _add_text_evidence(self, query: MatchQuery, profile: Profile, candidates: list[Candidate]) -> None:
        name_words = profile.names[0].words if profile.names else ()
        weight_words = self._description_comparer.weight_words
        query_weights = weight_words(query.description, name_words) if query.description else None
        for candidate in candidates[:MAX_READ_DESCRIPTIONS]:
            has_longer_name = not _QUERY_EXTRA_KINDS.isdisjoint(candidate.evidence)
            if not (query_weights or has_longer_name):
                continue
            description = self._get_description(candidate.row)
            # A description starts with the company's own name. Later, it names products and subsidiaries.
            if has_longer_name and profile.names[0].key in _compact_opening(description):
                _add_evidence(candidate, {"name_in_description": 1})
            if query_weights:
                _add_evidence(
                    candidate, compare_descriptions(query_weights, weight_words(description, name_words))
                )

    def _get_description(self, row: int) -> str:
        change = self._overlay.changes.get(row)
        return (change.company.fields.get("description") if change else self._base_descriptions[row]) or ""


def _compact_opening(description: str) -> str:
    return "".join(
        word
        for word in names.normalize_text(description[:_OPENING_LENGTH]).split()
        if word not in IGNORED_WORDS
    )


def _build_query_profile(query: MatchQuery) -> Profile:
    country = countries.find_code(query.country) if query.country else None
    return build_profile(cast(CompanyFields, query._asdict() | {"country": country}), query.ticker or "")


def _drop_placeholders(profiles: dict[int, Profile], kept_row: int | None) -> dict[int, Profile]:
    """Drop each record that has only a name if a fuller record has that name: they are one company."""
    full_keys = {
        profile.names[0].key for profile in profiles.values() if profile.names and not profile.is_name_only
    }
    return {
        row: profile
        for row, profile in profiles.items()
        if row == kept_row
        or not (profile.is_name_only and profile.names and profile.names[0].key in full_keys)
    }


def _is_settled(candidates: list[Candidate]) -> bool:
    return any(candidate.log_odds >= SETTLED_LOG_ODDS for candidate in candidates)


def _has_current_name(evidence: Evidence) -> bool:
    return "same_name" in evidence and "former_name" not in evidence


def _add_evidence(candidate: Candidate, evidence: Evidence) -> None:
    candidate.evidence |= evidence
    candidate.log_odds += compute_log_odds(evidence)
