"""Parsing, evaluation and explanation of a request's `terms`, over the snapshot and later writes."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypedDict
from weakref import WeakKeyDictionary

import numpy as np

from peerscope_model.catalog.overlay import ChangedCompany, Overlay
from peerscope_model.catalog.term_index import Phrase
from peerscope_model.catalog.tokens import CLAUSE_BREAK, list_searched_texts, split_tokens, tokenize_company
from peerscope_model.data.records import CompanyFields
from peerscope_model.errors import InvalidInputError

MIN_PREFIX_LENGTH = 3
MAX_EXCERPT_LENGTH = 240
_SENTENCE_END = re.compile(r"(?<=\w{3}[.;!?])\s+|(?<=[。！？])|\n")

# The tokens of each written company, joined by `_join_tokens`. There are few, so they are scanned.
_changed_texts: WeakKeyDictionary[ChangedCompany, str] = WeakKeyDictionary()


class TermQuery(NamedTuple):
    """Each dict maps a phrase to its text in the request."""

    required: dict[Phrase, str]
    alternatives: dict[Phrase, str]
    excluded: dict[Phrase, str]


class TermReason(TypedDict):
    kind: str
    text: str
    items: list[str]


def parse_terms(required: Sequence[str], alternatives: Sequence[str], excluded: Sequence[str]) -> TermQuery:
    """Tokenize the lists `all`, `any` and `none` of a request."""
    lists = {"all": required, "any": alternatives, "none": excluded}
    phrases = (
        {_parse_phrase(text, f"terms.{name}[{index}]"): text for index, text in enumerate(texts)}
        for name, texts in lists.items()
    )
    return TermQuery(*phrases)


def match_terms(overlay: Overlay, query: TermQuery) -> np.ndarray:
    """Return a mask of the rows that satisfy `query`. It does not exclude deleted rows."""
    changed_texts = [_get_changed_text(overlay.changes[row]) for row in overlay.changed_rows.tolist()]

    def match_any(phrases: Iterable[Phrase]) -> np.ndarray:
        mask, changed_mask = np.zeros(overlay.row_count, bool), np.zeros(len(changed_texts), bool)
        for phrase in phrases:
            mask[overlay.base.term_index.find_rows(phrase)] = True
            substring = _format_substring(phrase)
            changed_mask |= np.array([substring in text for text in changed_texts], bool)
        mask[overlay.changed_rows] = changed_mask
        return mask

    mask = ~match_any(query.excluded)
    for phrase in query.required:
        mask &= match_any([phrase])
    if query.alternatives:
        mask &= match_any(query.alternatives)
    return mask


def describe_term_matches(fields: CompanyFields, query: TermQuery) -> list[TermReason]:
    """Quote the first sentence, keyword or name in which each term occurs. A quotation may have several."""
    pending = {
        _format_substring(phrase): text for phrase, text in (query.required | query.alternatives).items()
    }
    reasons: list[TermReason] = []
    for column, text in list_searched_texts(fields):
        # The whole text comes last, for a phrase that spans sentences.
        for passage in dict.fromkeys([*_SENTENCE_END.split(text), text]) if pending else ():
            searched_text = _join_tokens(split_tokens(passage))
            if substrings := [substring for substring in pending if substring in searched_text]:
                terms = list(map(pending.pop, substrings))
                excerpt = _cut_excerpt(passage, searched_text.index(substrings[0]) / len(searched_text))
                quoted_terms = ", ".join(f"“{term}”" for term in terms)
                reasons.append(
                    {
                        "kind": "terms",
                        "text": f"Has {quoted_terms} in its {column}: {excerpt}",
                        "items": terms,
                    }
                )
    return reasons


def _parse_phrase(text: str, field: str) -> Phrase:
    tokens = " ".join(split_tokens(text)).strip(f" {CLAUSE_BREAK}").split()
    if not tokens:
        raise InvalidInputError(
            f"The term {text!r} has no word.", remedy="Give a word or a phrase.", field=field
        )
    stem = text.rstrip(" \"'")
    is_prefix = stem.endswith("*")
    if "*" in stem.rstrip("*") or (is_prefix and len(tokens[-1].encode()) < MIN_PREFIX_LENGTH):
        remedy = f"Put * only at the end, after at least {MIN_PREFIX_LENGTH} letters, as in robot*."
        raise InvalidInputError(f"The term {text!r} has an unsupported wildcard.", remedy=remedy, field=field)
    return Phrase(tuple(tokens), is_prefix)


def _join_tokens(tokens: Iterable[str]) -> str:
    return f" {' '.join(tokens)} "


def _format_substring(phrase: Phrase) -> str:
    """Return the substring that `_join_tokens` of a text contains if the text has `phrase`."""
    substring = _join_tokens(phrase.tokens)
    return substring[:-1] if phrase.is_prefix else substring


def _get_changed_text(change: ChangedCompany) -> str:
    if (text := _changed_texts.get(change)) is None:
        text = _changed_texts[change] = _join_tokens(tokenize_company(change.company.fields))
    return text


def _cut_excerpt(passage: str, relative_position: float) -> str:
    """Return at most `MAX_EXCERPT_LENGTH` characters around a position, given as a fraction of the length."""
    start = int(relative_position * len(passage)) - MAX_EXCERPT_LENGTH // 2
    start = max(0, min(start, len(passage) - MAX_EXCERPT_LENGTH))
    stop = start + MAX_EXCERPT_LENGTH
    return ("…" if start else "") + passage[start:stop].strip() + ("…" if stop < len(passage) else "")
