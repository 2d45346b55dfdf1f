"""Unicode normalization, and the character classes of scripts that are tokenized by character."""

import re
import unicodedata

# Regular expression ranges, valid in both Python and Polars.
HIRAGANA = "\u3041-\u309f"
KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff"
HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
HANGUL = "\uac00-\ud7a3"
THAI = "\u0e01-\u0e3a\u0e40-\u0e4e"
_LAO_MYANMAR_KHMER = "\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
# These scripts don't delimit words by spaces. Korean does, but attaches its particles to them.
UNSPACED_SCRIPTS = HIRAGANA + KATAKANA + HAN + HANGUL + THAI + _LAO_MYANMAR_KHMER
# Invisible characters, and the symbols that NFKC would append to the preceding word as letters.
IGNORED_CHARACTERS = "[\u00ad\u200b-\u200f\u2060\ufeff™℠]"

_IGNORED_PATTERN = re.compile(IGNORED_CHARACTERS)
_UNSPACED_PATTERN = re.compile(f"[{UNSPACED_SCRIPTS}]")


def normalize_text(text: str) -> str:
    """Return `text` in NFKC, which unifies full-width, half-width and decomposed forms."""
    return text if text.isascii() else unicodedata.normalize("NFKC", _IGNORED_PATTERN.sub("", text))


def is_unspaced(text: str) -> bool:
    """Return whether `text` starts with a character of `UNSPACED_SCRIPTS`."""
    return _UNSPACED_PATTERN.match(text) is not None


def is_word_character(character: str) -> bool:
    """Return whether `character` would extend an adjacent word."""
    return character.isalnum() and not is_unspaced(character)
