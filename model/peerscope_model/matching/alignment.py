"""Aligns the words of two names, allowing for spacing, order, abbreviations, initials and typing errors."""

from dataclasses import dataclass, field

from rapidfuzz.distance import OSA, LCSseq

from peerscope_model.text.terms import singularize_word

MIN_TYPO_LENGTH = 5
_VOWELS = frozenset("aeiou")
# Abbreviations that are not a prefix of their word, and have a vowel after their first letter.
_CONTRACTIONS = frozenset({"intl", "natl", "finl", "coml", "dept", "labs", "bros", "govt", "assn", "mngt"})
_BANK_WORDS = frozenset({"bank", "banks", "bancorp", "bancorporation", "bancshares", "bankshares"})
# Truncations that are also words or names, so that only a list can tell them from a different word.
_TRUNCATIONS = frozenset(
    {"tech", "pharma", "pharm", "lab", "sys", "fin", "ind", "inds", "amer", "elec", "comm", "chem", "auto"}
)


@dataclass(slots=True)
class Alignment:
    matched_words: list[str]  # of the query
    query_extra: list[str]  # the words that only the query has
    stored_extra: list[str]
    is_reordered: bool = False
    abbreviations: list[str] = field(default_factory=list)
    initials: list[str] = field(default_factory=list)
    misspellings: list[str] = field(default_factory=list)  # as the query spells them


def align_words(query: tuple[str, ...], stored: tuple[str, ...]) -> Alignment:
    alignment, stored_words = Alignment([], [], []), list(stored)
    index, last_match = 0, -1
    while index < len(query):
        match = _match_exactly(query, index, stored_words) or _match_loosely(
            query, index, stored_words, alignment
        )
        if match is None:
            alignment.query_extra.append(query[index])
            index += 1
            continue
        query_count, start, stop = match
        alignment.matched_words += query[index : index + query_count]
        alignment.is_reordered |= start < last_match
        stored_words[start:stop] = [""] * (stop - start)
        index, last_match = index + query_count, start
    alignment.stored_extra = [word for word in stored_words if word]
    return alignment


def _match_exactly(query: tuple[str, ...], index: int, stored: list[str]) -> tuple[int, int, int] | None:
    """Match query words from `index` with consecutive unmatched `stored` words that have the same letters.

    Returns the number of query words, and the start and stop of the stored ones.
    """
    word = query[index]
    if word in stored:
        start = stored.index(word)
        return 1, start, start + 1
    for start, stored_text in enumerate(stored):
        query_text, query_stop, stop = word, index + 1, start + 1
        while stored_text and query_text != stored_text:
            if query_stop < len(query) and stored_text.startswith(query_text):
                query_text, query_stop = query_text + query[query_stop], query_stop + 1
            elif stop < len(stored) and stored[stop] and query_text.startswith(stored_text):
                stored_text, stop = stored_text + stored[stop], stop + 1
            else:
                break
        if query_text == stored_text:
            return query_stop - index, start, stop
    return None


def _match_loosely(
    query: tuple[str, ...], index: int, stored: list[str], alignment: Alignment
) -> tuple[int, int, int] | None:
    """Match one query word by an inexact rule, and record the rule in `alignment`."""
    word = query[index]
    for start, other in enumerate(stored):
        if not other or other[0] != word[0] or other in query:
            continue
        shorter, longer = (word, other) if len(word) < len(other) else (other, word)
        is_abbreviated = len(query) > 1 and _is_abbreviation(shorter, longer, is_first_word=index == 0)
        if is_abbreviated or (len(shorter) > 3 and singularize_word(longer) == shorter):
            alignment.abbreviations.append(shorter)
            return 1, start, start + 1
        if (
            len(longer) >= MIN_TYPO_LENGTH
            and word.isalpha()
            and OSA.distance(word, other, score_cutoff=1) <= 1
        ):
            alignment.misspellings.append(word)
            return 1, start, start + 1
        spanned = stored[start : start + len(word)]
        if len(word) > 1 and word == "".join([spanned_word[:1] for spanned_word in spanned]):
            alignment.initials.append(word)
            return 1, start, start + len(word)
    return None


def _is_abbreviation(short: str, full: str, *, is_first_word: bool) -> bool:
    """Return whether `short` stands for `full`. A first word is usually a brand, so it needs a known form."""
    if not is_first_word and _BANK_WORDS.issuperset((short, full)):
        return True
    if len(short) < 2 or not short.isalpha() or LCSseq.similarity(short, full) < len(short):
        return False
    if short in _CONTRACTIONS or (short in _TRUNCATIONS and full.startswith(short.removesuffix("s"))):
        return True
    has_no_vowels = len(short) > 2 and len(full) > len(short) + 1 and _VOWELS.isdisjoint(short[1:])
    return has_no_vowels or (not is_first_word and len(short) > 2 and full.startswith(short))
