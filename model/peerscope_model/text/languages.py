"""Identifies the language of a description by its script and its stop words."""

import re
from collections import Counter, defaultdict
from functools import cache

import stopwordsiso

from peerscope_model.text.normalization import HAN, HANGUL, HIRAGANA, KATAKANA, THAI, normalize_text

ENGLISH = "en"
UNDETERMINED = "und"  # not English, and with no stop word list
SAMPLE_CHARS = 400
MIN_STOP_WORD_COUNT = 2
MIN_ASCII_STOP_WORD_COUNT = 3  # higher, because "AI" and "care" are both Romanian stop words
MIN_STOP_WORD_RATIO = 0.12
# Text with this ratio of `_ENGLISH_MARKERS` is English, without a count for each other language.
MIN_MARKER_RATIO = 0.1

_ENGLISH_MARKERS = frozenset({"the", "and", "that", "with", "its", "which", "from", "their", "your", "of"})
_SHORT_ENGLISH_WORDS = frozenset(
    {"a", "an", "as", "at", "be", "by", "in", "is", "it", "of", "on", "to", "we"}
)
_WORD = re.compile(r"[^\s\d!-@\[-`{-~’“”«»„¿¡]+")
_LATIN_LETTER = re.compile("[a-z\u00df-\u024f\u1e00-\u1eff]")
_SCRIPT_LANGUAGES = {
    language: re.compile(f"[{script}]")
    for language, script in (("ja", HIRAGANA + KATAKANA), ("ko", HANGUL), ("th", THAI), ("zh", HAN))
}
# An ideograph or syllable holds as much text as about this many Latin letters.
_SCRIPT_WEIGHT = 3


@cache
def get_stop_words(language: str) -> frozenset[str]:
    """Return the stop words of an ISO 639-1 `language`, or none if it has no list."""
    return frozenset(map(normalize_text, stopwordsiso.stopwords(language)))


@cache
def _get_english_words() -> frozenset[str]:
    """Return the English stop words, without the list's country codes, such as "de" and "la"."""
    return frozenset(word for word in get_stop_words(ENGLISH) if len(word) > 2) | _SHORT_ENGLISH_WORDS


@cache
def _get_languages_by_stop_word() -> dict[str, list[str]]:
    """Map each stop word that is not also English to its languages."""
    languages_by_word = defaultdict(list)
    # Ties go to the first language counted, and a longer list has better coverage.
    for language in sorted(stopwordsiso.langs(), key=lambda code: (-len(get_stop_words(code)), code)):
        for word in () if language == ENGLISH else get_stop_words(language) - _get_english_words():
            languages_by_word[word].append(language)
    return dict(languages_by_word)


def detect_language(text: str | None) -> str:
    """Return the ISO 639-1 code of the language of `text`. Latin text with no evidence is English."""
    sample = normalize_text((text or "")[:SAMPLE_CHARS]).lower()
    is_latin = True
    if not sample.isascii():
        latin_count = len(_LATIN_LETTER.findall(sample))
        counts = {language: len(script.findall(sample)) for language, script in _SCRIPT_LANGUAGES.items()}
        if _SCRIPT_WEIGHT * sum(counts.values()) > latin_count:
            return next(language for language, count in counts.items() if count)
        is_latin = 2 * latin_count >= sum(map(str.isalpha, sample))
    words = _WORD.findall(sample)
    if is_latin and sum(map(_ENGLISH_MARKERS.__contains__, words)) >= MIN_MARKER_RATIO * len(words):
        return ENGLISH
    # Only distinct words count, so that one repeated name or abbreviation is not evidence.
    distinct_words = dict.fromkeys(words)
    languages_by_word, english_words = _get_languages_by_stop_word(), _get_english_words()
    votes = Counter(language for word in distinct_words for language in languages_by_word.get(word, ()))
    language, count = next(iter(votes.most_common(1)), (UNDETERMINED, 0))
    if not is_latin:
        return language
    min_count = MIN_ASCII_STOP_WORD_COUNT if sample.isascii() else MIN_STOP_WORD_COUNT
    is_significant = count >= max(min_count, MIN_STOP_WORD_RATIO * len(distinct_words))
    return language if is_significant and count > len(english_words.intersection(words)) else ENGLISH
