"""Chooses each segment's distinctive terms, and a label that no other segment has."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from peerscope_model.catalog.tokens import split_tokens
from peerscope_model.data.records import CompanyFields
from peerscope_model.segments.phrases import PhraseTable
from peerscope_model.text.normalization import is_unspaced
from peerscope_model.text.terms import singularize_word

MAX_TERMS = 8
MAX_CANDIDATE_PHRASES = 60
MIN_TERM_COVERAGE = 0.08
# An industry names a segment if each has this fraction of the other's companies.
MIN_INDUSTRY_OVERLAP = 0.6
MIN_WHOLE_INDUSTRY_SHARE = 0.75  # of an industry's companies, for its name alone
# A label gets a second term if its first is one word, or covers less than this fraction of the segment.
MIN_LABEL_COVERAGE = 0.6
MIN_SECOND_TERM_RATIO = 0.4  # of the first term's score
FALLBACK_LABEL = "Other"


class SegmentTerm(NamedTuple):
    text: str
    score: float
    inside_count: int  # the segment's companies that have it
    outside_count: int  # the other segments' companies that have it


def find_segment_terms(phrases: PhraseTable, clusters: np.ndarray) -> list[list[SegmentTerm]]:
    """Return each cluster's terms, most distinctive first."""
    sizes = np.bincount(clusters)[:, None]
    membership = np.eye(len(sizes), dtype=np.float32)[clusters].T
    inside_counts = membership @ phrases.occurrences
    outside_counts = inside_counts.sum(axis=0) - inside_counts
    coverages = inside_counts / sizes
    outside_rates = outside_counts / np.maximum(len(clusters) - sizes, 1)
    log_lifts = np.log((coverages + 0.02) / (outside_rates + 0.02)).clip(0, 2)
    # A description opens with what the company is, and goes on to details.
    scores = (
        (coverages + 2 * (membership @ phrases.opening_occurrences) / sizes) * log_lifts * phrases.qualities
    )
    scores[(inside_counts < np.minimum(sizes, 2)) | (coverages < MIN_TERM_COVERAGE)] = 0

    terms: list[list[SegmentTerm]] = []
    for cluster, cluster_scores in enumerate(scores):
        terms.append([])
        for phrase in np.argsort(-cluster_scores, kind="stable")[:MAX_CANDIDATE_PHRASES].tolist():
            if cluster_scores[phrase] <= 0 or len(terms[-1]) == MAX_TERMS:
                break
            text = phrases.format_phrase(phrase)
            if not any(_is_redundant(text, term.text) for term in terms[-1]):
                counts = int(inside_counts[cluster, phrase]), int(outside_counts[cluster, phrase])
                terms[-1].append(SegmentTerm(text, float(cluster_scores[phrase]), *counts))
    return terms


def find_synonymous_clusters(terms: Sequence[Sequence[SegmentTerm]]) -> tuple[int, int] | None:
    """Return two clusters with the same leading term, which a reader could not tell apart."""
    leading_terms = {cluster: found[0].text for cluster, found in enumerate(terms) if found}
    pairs = combinations(leading_terms, 2)
    return next((pair for pair in pairs if _are_synonyms(*map(leading_terms.__getitem__, pair))), None)


def _are_synonyms(first: str, second: str) -> bool:
    """Return whether two terms differ only in spacing or word endings, or one extends the other's phrase."""
    first_words, second_words = (list(map(singularize_word, split_tokens(text))) for text in (first, second))
    shorter, longer = sorted(({word[:3] for word in words} for words in (first_words, second_words)), key=len)
    return "".join(first_words) == "".join(second_words) or (len(shorter) > 1 and shorter <= longer)


def choose_labels(
    companies: Sequence[CompanyFields], clusters: np.ndarray, terms: Sequence[Sequence[SegmentTerm]]
) -> list[str]:
    """Return a distinct label for each cluster."""
    industry_sizes = Counter(fields.get("industry") for fields in companies)
    labels: list[str] = []
    for cluster, cluster_terms in enumerate(terms):
        members = [companies[index] for index in np.flatnonzero(clusters == cluster).tolist()]
        industries = [fields.get("industry") for fields in members]
        options = _list_industry_labels(industries, industry_sizes, cluster_terms)
        options += _list_term_labels(cluster_terms, len(industries))
        sector, sector_count = Counter(fields.get("sector") for fields in members).most_common(1)[0]
        fallback = (
            f"{FALLBACK_LABEL} {sector}" if sector and 2 * sector_count > len(industries) else FALLBACK_LABEL
        )
        options += [fallback, *(f"{fallback} {number}" for number in range(2, len(terms) + 1))]
        used_labels = set(map(str.casefold, labels))
        labels.append(next(option for option in options if option.casefold() not in used_labels))
    return labels


def _list_industry_labels(
    industries: Sequence[str | None], market_counts: Counter[str | None], terms: Sequence[SegmentTerm]
) -> list[str]:
    """Return the labels that a segment's `industries` support. One that segments share needs a term too."""
    counts = Counter(filter(None, industries)).most_common(2)
    min_count = MIN_INDUSTRY_OVERLAP * len(industries)
    is_exclusive = [count >= MIN_INDUSTRY_OVERLAP * market_counts[industry] for industry, count in counts]
    if counts and counts[0][1] >= min_count:
        industry, industry_stems = counts[0][0], _split_stems(counts[0][0])
        labels = [
            f"{industry}: {term.text}" for term in terms if not _split_stems(term.text) <= industry_stems
        ]
        is_whole = counts[0][1] >= MIN_WHOLE_INDUSTRY_SHARE * market_counts[industry]
        return [industry, *labels] if is_whole else [*labels, industry]
    if sum(count for _, count in counts) >= min_count and all(is_exclusive):
        return [" / ".join(industry for industry, _ in counts)]
    return []


def _list_term_labels(terms: Sequence[SegmentTerm], size: int) -> list[str]:
    """Return the labels that `terms` can form, best first."""
    if not terms:
        return []
    first, *others = terms
    labels = [first.text, *(f"{first.text} / {other.text}" for other in others)]
    if first.inside_count < MIN_LABEL_COVERAGE * size or (first.text.isalpha() and first.text.islower()):
        first_words = _split_stems(first.text)
        for other in others:
            if other.score >= MIN_SECOND_TERM_RATIO * first.score and first_words.isdisjoint(
                _split_stems(other.text)
            ):
                labels.insert(0, f"{first.text} / {other.text}")
                break
    return [label[0].upper() + label[1:] if label.split()[0].islower() else label for label in labels]


def _split_stems(text: str) -> set[str]:
    return set(map(singularize_word, split_tokens(text)))


def _is_redundant(text: str, chosen_text: str) -> bool:
    """Return whether `text` adds too little to a term that was already chosen."""
    stems, chosen_stems = _split_stems(text), _split_stems(chosen_text)
    return (
        stems <= chosen_stems or len(stems & chosen_stems) > 1 or (is_unspaced(text) and chosen_stems < stems)
    )
