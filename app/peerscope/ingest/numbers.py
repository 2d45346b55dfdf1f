"""Parse amounts and ranges such as `$1.2B`, `(45)`, `12%`, `1.234,5 €` and `11-50`."""

import math
import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from peerscope.ingest.text import strip_annotations
from peerscope.ingest.units import SCALES, SHARED_SYMBOLS, Unit, parse_unit_word


def _build_unambiguous_pattern(decimal: str, group: str) -> str:
    """Build a regex for digits that are valid only with these `decimal` and `group` separators."""
    return (
        rf"^(?:\d{{1,3}}(?:{group}\d{{2,3}})*{group}\d{{3}}{decimal}\d+"
        rf"|\d{{1,3}}(?:{group}\d{{2,3}})+{group}\d{{3}}"
        rf"|\d*{decimal}(?:\d{{1,2}}|\d{{4,}})|(?:0|\d{{4,}})?{decimal}\d{{3}})$"
    )


# Keyed by decimal mark.
_UNAMBIGUOUS_DIGITS = {
    ".": _build_unambiguous_pattern(r"\.", ","),
    ",": _build_unambiguous_pattern(",", r"\."),
}
_AMBIGUOUS_DIGITS = r"^[1-9]\d{0,2}[.,]\d{3}$"
_GROUP_SEPARATOR = "[ '’]"
_DIGITS = rf"(?:\d{{1,3}}(?:{_GROUP_SEPARATOR}\d{{3}})+(?:[.,]\d+)?|[.,]?\d(?:[\d.,]*\d)?)"
_AMOUNT = re.compile(rf"(\D{{0,20}}?)({_DIGITS})([eE][-+]?\d{{1,3}})?(\D{{0,30}})")
_RANGE = re.compile(r"(\D{0,5}\d[\d.,]*[^\d-]{0,10}?) ?(?:-|\bto\b) ?(\D{0,5}\d[\d.,]*\D{0,12})")
_CRUNCHBASE_RANGE = re.compile(r"c_(\d+)_(\d+|max)")
# Precedes a currency that comes from a workbook's number format, until the reader has resolved it.
FORMAT_MARK = "¤"
# Japanese, Chinese and Korean amounts may have several scales: 1兆2,000億円.
_COMPOUND_TERM = re.compile(r"([\d,.]+)([兆億亿万조억만]?)")
_COMPOUND_AMOUNT = re.compile(r"(\D*)((?:[\d,.]+[兆億亿万조억만] ?)+[\d,.]+[兆億亿万조억만]?)(\D*)")
# In Japanese and Korean accounts a triangle is a minus sign.
_DASH_TRANSLATION = str.maketrans(dict.fromkeys("−–—‒‐△▲▼▽", "-"))
_IGNORED_WORDS = frozenset(
    {"about", "approx", "around", "c", "ca", "circa", "est", "estimated", "over", FORMAT_MARK}
    | {"employee", "employees", "fte", "ftes", "people", "staff"}
)
_MAX_LENGTH = 80


class Amount(NamedTuple):
    value: float  # In whole units, or a fraction if `percent`.
    currency: str | None = None
    percent: bool = False


def _normalize_number(text: str) -> str:
    return strip_annotations(unicodedata.normalize("NFKC", text).translate(_DASH_TRANSLATION))


def _parse_digits(digits: str, decimal_mark: str) -> Decimal | None:
    """Parse `digits`. `decimal_mark` applies only if they are ambiguous."""
    digits = re.sub(_GROUP_SEPARATOR, "", digits)
    if not digits.isdigit() and not re.match(_AMBIGUOUS_DIGITS, digits):
        marks = [mark for mark, pattern in _UNAMBIGUOUS_DIGITS.items() if re.match(pattern, digits)]
        if not marks:
            return None
        decimal_mark = marks[0]
    return Decimal(digits.replace("," if decimal_mark == "." else ".", "").replace(decimal_mark, "."))


def _parse_affixes(prefix: str, suffix: str, *, is_parenthesized: bool) -> Unit | None:
    """Parse the text around a number. Return None if a word is not a unit or two units conflict."""
    currency = scale = None
    punctuation = r"[-+~≈>%.]" + ("|[()]" if is_parenthesized else "")
    words = re.sub(punctuation, " ", f"{prefix} | {suffix}").split()
    for index, word in enumerate(words):
        if word == "|" or word.lower() in _IGNORED_WORDS:
            continue
        if (unit := parse_unit_word(word)) is None:
            return None
        # A scale without a currency must follow the digits: B2 and M3 are codes.
        if unit.scale and (scale or (index < words.index("|") and not unit.currency)):
            return None
        if unit.currency and currency in (None, unit.currency, *SHARED_SYMBOLS):
            currency = unit.currency
        elif unit.currency and unit.currency not in SHARED_SYMBOLS:
            return None
        scale = unit.scale or scale
    return Unit(currency, scale, "%" in suffix)


def parse_amount(text: str, decimal_mark: str = ".", default_scale: float = 1) -> Amount | None:
    """Parse an amount, or return None.

    `decimal_mark` disambiguates `1,234` and `1.234`. `default_scale` applies if `text` has no scale.
    """
    if len(text) > _MAX_LENGTH:
        return None
    text = _normalize_number(text)
    if text.lower().lstrip("+-") in ("inf", "infinity", "∞"):
        return Amount(math.inf)
    if match := _COMPOUND_AMOUNT.fullmatch(text):
        terms = [
            (_parse_digits(digits, "."), SCALES.get(word, 1))
            for digits, word in _COMPOUND_TERM.findall(match[2])
        ]
        if any(value is None for value, _ in terms):
            return None
        text, default_scale = f"{match[1]}{sum((value or 0) * scale for value, scale in terms)}{match[3]}", 1
    if not (match := _AMOUNT.fullmatch(text)):
        return None
    prefix, digits, exponent, suffix = match.groups()
    if digits[0] == "." and prefix[-1:].isalpha():  # The period ends an abbreviation: Rs.500.
        digits = digits[1:]
    if exponent:
        decimal_mark = "." if "." in digits else ","
    if (value := _parse_digits(digits, decimal_mark)) is None:
        return None
    is_parenthesized = "(" in prefix and ")" in suffix
    negation_count = prefix.count("-") + suffix.count("-") + is_parenthesized
    if negation_count > 1:
        return None
    if (unit := _parse_affixes(prefix, suffix, is_parenthesized=is_parenthesized)) is None:
        return None
    value = value.scaleb(int(exponent[1:]) if exponent else 0)
    value *= Decimal("0.01") if unit.percent else Decimal(str(unit.scale or default_scale))
    # Adding 0.0 converts negative zero to zero.
    return Amount(float(-value if negation_count else value) + 0.0, unit.currency, unit.percent)


def parse_range(text: str, decimal_mark: str = ".") -> tuple[float, float] | None:
    """Return the bounds of a range such as `11-50`, `$1M to $10M` or `c_00011_00050`, or None."""
    if len(text) > _MAX_LENGTH:
        return None
    if match := _CRUNCHBASE_RANGE.fullmatch(text):
        return float(match[1]), float(match[2].replace("max", match[1]))
    if not (match := _RANGE.fullmatch(_normalize_number(text))):
        return None
    low_text, high_text = match[1].strip(), match[2].strip()
    low, high = parse_amount(low_text, decimal_mark), parse_amount(high_text, decimal_mark)
    if low is None or high is None:
        return None
    # In 1-5K the scale applies to both bounds.
    if high_text[-1:] in "kK" and low_text[-1:].isdigit() and low.value * 1000 < high.value:
        return low.value * 1000, high.value
    return (low.value, high.value) if low.value <= high.value else None


def resolve_trend_arrows(cells: pl.Series) -> pl.Series:
    """Remove the ▲ that screeners put before a rise, where it cannot be a Japanese minus sign."""
    if not (arrow_mask := cells.str.contains("[▲△]")).any():
        return cells
    is_trend = cells.name.isascii() and cells.filter(arrow_mask).str.contains("%").all()
    return cells.str.replace("[▲△]", "") if is_trend or cells.str.contains("[▼▽]").any() else cells


def _extract_digits(cells: pl.Series) -> pl.Series:
    return cells.str.extract(rf"^\D{{0,8}}?({_DIGITS})\D{{0,12}}$").str.replace_all(_GROUP_SEPARATOR, "")


def detect_decimal_marks(cells: pl.Series) -> set[str]:
    """Return the decimal marks of the unambiguous cells, if at least half of `cells` are numeric."""
    digits = _extract_digits(cells)
    if 2 * digits.count() < cells.count():
        return set()
    return {mark for mark, pattern in _UNAMBIGUOUS_DIGITS.items() if digits.str.contains(pattern).any()}


def find_ambiguous_indexes(cells: pl.Series) -> pl.Series:
    """Return the indexes of cells such as `1,234`, whose value depends on the decimal mark."""
    # Few cells pass this filter, and `_extract_digits` makes two copies of its input.
    indexes = cells.str.contains(r"[.,]\d{3}\D*$").arg_true()
    return indexes.filter(_extract_digits(cells[indexes]).str.contains(_AMBIGUOUS_DIGITS))
