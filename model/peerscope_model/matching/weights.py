"""The weight and the wording of each kind of evidence.

A candidate's weighted evidence sums to the log-odds that a row is that company rather than one that is not
stored. docs/screening.md says how the weights were set and measured.
"""

from typing import NamedTuple, TypedDict

# The strength of each kind of evidence: 1 for a fact, or a signed measure.
type Evidence = dict[str, float]


class _Kind(NamedTuple):
    weight: float
    text: str = ""  # empty for a measure that only adjusts another kind


class MatchReason(TypedDict):
    kind: str
    text: str
    items: list[str]


_KINDS: frozendict[str, _Kind] = frozendict(
    same_name=_Kind(4.0, "Same name as “{name}”, apart from legal form and punctuation"),
    similar_name=_Kind(3.2, "Similar name to “{name}”"),
    other_name=_Kind(-4.5, "The name differs from “{name}”"),
    former_name=_Kind(-1.1, "That is a former or trading name"),
    name_now_taken=_Kind(-4.0, "Another stored company has that name now"),
    inexact_former_name=_Kind(-1.2),
    formal_name=_Kind(1.6),
    formal_name_is_ticker=_Kind(-2.2),
    misspelled_formal_name=_Kind(-2.0),
    other_spacing=_Kind(-1.7, "The words are spaced differently"),
    same_spelling=_Kind(1.5),
    name_rarity=_Kind(1.9),
    shared_word_rarity=_Kind(3.9),
    prominence=_Kind(0.3),
    short_name_prominence=_Kind(0.5),
    name_in_identifier=_Kind(3.2, "The name is its domain or ticker"),
    name_is_domain=_Kind(2.4, "The name is its domain"),
    name_is_ticker=_Kind(2.0, "The name is its ticker"),
    name_in_description=_Kind(3.3, "Its description uses the name"),
    domain_is_name=_Kind(1.5, "The domain spells its name"),
    query_structural_word=_Kind(-0.5, "The row's name adds a word such as Holdings or Group"),
    stored_structural_word=_Kind(-0.8, "The row's name lacks a word such as Holdings or Group"),
    query_descriptive_word=_Kind(-1.2, "The row's name adds a word such as Technologies"),
    stored_descriptive_word=_Kind(-2.5, "The row's name lacks a word such as Technologies"),
    query_distinctive_word=_Kind(-5.5, "The row's name adds a distinctive word"),
    stored_distinctive_word=_Kind(-3.5, "The row's name lacks a distinctive word"),
    query_number_word=_Kind(-7.0, "The row's name adds a number"),
    stored_number_word=_Kind(-6.0, "The row's name lacks a number"),
    further_word=_Kind(-1.0),
    conflicting_words=_Kind(-2.0),
    formal_names_differ=_Kind(-1.5),
    query_extends_formal_name=_Kind(-2.1),
    stored_extends_formal_name=_Kind(-2.0),
    first_word_missing=_Kind(-1.2, "The names start differently"),
    reordered_words=_Kind(-2.1, "The words are in another order"),
    abbreviation=_Kind(-1.2, "A word is abbreviated"),
    initials=_Kind(-2.0, "Some words are given as initials"),
    acronym=_Kind(-5.1, "The name is its initials"),
    stored_acronym=_Kind(-4.9, "Its name is the initials of the row's"),
    misspelling=_Kind(-2.8, "A word differs by one letter"),
    misspelled_name_length=_Kind(2.0),
    misspelling_is_word=_Kind(-2.5),
    same_legal_form=_Kind(0.6, "Same legal form"),
    other_legal_form=_Kind(-1.8, "The legal forms differ"),
    foreign_legal_form=_Kind(-4.5, "The legal forms are of different jurisdictions"),
    same_share_class=_Kind(0.5, "Same share class"),
    same_website=_Kind(8.1, "Same website"),
    page_of_website=_Kind(4.0, "The address is part of its website"),
    same_domain=_Kind(2.0, "Its website is on the same domain"),
    other_domain_suffix=_Kind(-3.4, "Its domain has another suffix"),
    other_website=_Kind(-5.4, "The websites differ"),
    same_ticker=_Kind(4.3, "Same ticker"),
    other_listing=_Kind(-0.5, "Its ticker is of another share class or exchange"),
    other_ticker=_Kind(-4.0, "The tickers differ"),
    same_id=_Kind(4.0, "Same id"),
    same_country=_Kind(0.7, "Same country"),
    other_country=_Kind(-3.7, "The countries differ"),
    same_description=_Kind(4.0, "The descriptions start with the same text"),
    similar_description=_Kind(4.3, "The descriptions share distinctive words"),
    other_description=_Kind(-2.9, "The descriptions share almost no distinctive word"),
)
WEIGHTS: frozendict[str, float] = frozendict({name: kind.weight for name, kind in _KINDS.items()})


def compute_log_odds(evidence: Evidence) -> float:
    return sum([WEIGHTS[name] * strength for name, strength in evidence.items()])


def describe_evidence(evidence: Evidence, compared_name: str) -> list[MatchReason]:
    """Return a reason for each fact in `evidence`. `compared_name` is the stored name that it is about."""
    return [
        {
            "kind": "match" if kind.weight > 0 else "mismatch",
            "text": kind.text.format(name=compared_name),
            "items": [name],
        }
        for name in evidence
        if (kind := _KINDS[name]).text
    ]
