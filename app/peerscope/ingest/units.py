"""Parse the currencies, scales and percent signs in cells, headers, titles and unit rows."""

import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from peerscope.ingest.dates import replace_year_spans
from peerscope_model.data import money


class SharedSymbol(NamedTuple):
    """A symbol that several currencies use."""

    codes: tuple[str, ...]
    default_code: str | None


SHARED_SYMBOLS = {
    "$": SharedSymbol(
        ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "TWD", "BRL", "ARS", "CLP", "COP"), "USD"
    ),
    "¥": SharedSymbol(("JPY", "CNY"), None),
    "kr": SharedSymbol(("SEK", "NOK", "DKK", "ISK"), None),
}
# Hundredths of a currency, such as pence, with the ISO 4217 code of the whole unit.
MINOR_UNITS = {
    "GBp": "GBP",
    "GBX": "GBP",
    "GBx": "GBP",
    "ZAc": "ZAR",
    "ZAC": "ZAR",
    "ILA": "ILS",
    "ILa": "ILS",
}

# The first word of each scale is its display name.
_SCALE_WORDS = {
    10**3: "thousands thousand k 000 000s th ths thsd tsd tausend milliers miles 千",
    10**4: "myriads 万 만",
    10**5: "lakhs lakh lac lacs",
    10
    ** 6: "millions million m mm mn mil mill mln mio millionen millones milhões milioni miljoen mi 百万 백만",
    10**7: "crores crore cr",
    10**8: "hundred-millions 億 亿 억",
    10**9: "billions billion b bn bil bill bln bi mrd mld md mds milliarden milliard milliards",
    10**12: "trillions trillion t tn trn 兆 조",
}
SCALES = {word: scale for scale, words in _SCALE_WORDS.items() for word in words.split()}
SCALE_NAMES = {scale: words.split()[0].replace("-", " ") for scale, words in _SCALE_WORDS.items()}


_CURRENCY_WORDS = {
    "AUD": "a$ au$",
    "BRL": "r$",
    "CAD": "c$ ca$ can$",
    "CNY": "rmb cn¥ yuan 元",
    "CZK": "kč",
    "EUR": "€ €eur euro euros",
    "GBP": "£ £gbp pounds",
    "HKD": "hk$",
    "IDR": "rp",
    "ILS": "₪ nis",
    "INR": "₹ rs rupees",
    "JPY": "jp¥ yen 円",
    "KRW": "₩ 원",
    "MXN": "mx$",
    "MYR": "rm",
    "NGN": "₦",
    "NZD": "nz$",
    "PHP": "₱",
    "PLN": "zł",
    "RUB": "₽",
    "SGD": "s$ sg$",
    "THB": "฿",
    "TRY": "₺",
    "TWD": "nt$",
    "USD": "us$ $us $usd usd$ usdollar usdollars",
    "VND": "₫",
    "$": "$ dollar dollars",
    "¥": "¥",
    "kr": "kr",
}
_CURRENCY_BY_WORD = {word: code for code, words in _CURRENCY_WORDS.items() for word in words.split()}
# ISO 4217 codes that are more likely English words when they appear in a header.
_WORD_LIKE_CODES = frozenset({"ALL", "TOP", "CUP", "PEN", "TRY", "MAD", "GEL", "BOB", "SOS", "MOP", "XXX"})

WORD_PATTERN = re.compile(r"[^\s_()\[\]{},:;/|'’\"*.%#?-]+")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z]{2})(?=[A-Z$€£])|(?<=[A-Za-z]{3})(?=(?:19|20)\d\d)|_")
_SCALE_SUBSTITUTIONS = (
    (re.compile(r"(?i)(?:(?:\bx ?)?(?<!\d)1[,.' ]?|(?<!\d))000[,.' ]?000s?\b"), " mn"),
    (re.compile(r"(?i)(?:\bx ?)?(?<!\d)1[,.' ]?000s?\b"), " k"),
    # "T" in German and "mil" in Portuguese mean thousand.
    (re.compile(r"\bT (?=€|EUR|CHF)"), "T"),
    (re.compile(r"(?i)R\$ mil\b"), "R$ k"),
)
_STOP_WORDS = ("in", "of", "x", "us", "en")
_MAX_HEADER_LENGTH = 200


@dataclass(frozen=True)
class Unit:
    """The unit of a number. `a | b` takes each part from `a`, or from `b` if `a` lacks it."""

    currency: str | None = None  # An ISO 4217 code, or a key of `SHARED_SYMBOLS`.
    scale: int | None = None
    percent: bool = False

    def __or__(self, other: Unit) -> Unit:
        return Unit(self.currency or other.currency, self.scale or other.scale, self.percent or other.percent)

    def __bool__(self) -> bool:
        return self != Unit()


def parse_currency(text: str) -> str | None:
    """Return the ISO 4217 code or shared symbol that `text` names, or None."""
    word = unicodedata.normalize("NFKC", text).replace(" ", "").replace(".", "")
    if word in MINOR_UNITS:
        return None
    if word.lower() in _CURRENCY_BY_WORD:
        return _CURRENCY_BY_WORD[word.lower()]
    return word.upper() if len(word) == 3 and money.is_currency(word.upper()) else None


def parse_unit_word(word: str, *, in_header: bool = False) -> Unit | None:
    """Parse a word such as `bn`, `€`, `$m` or `MEUR`. Return None if it is not a unit."""
    lowercase = word.lower()
    if in_header and lowercase in ("pct", "percent"):
        return Unit(percent=True)
    if lowercase in SCALES:
        return Unit(scale=SCALES[lowercase])
    if currency := parse_currency(word):
        return None if in_header and word.upper() in _WORD_LIKE_CODES else Unit(currency)
    for index in range(1, min(len(word), 12)):
        for symbol, scale_word in ((word[:index], lowercase[index:]), (word[index:], lowercase[:index])):
            if scale_word not in SCALES or symbol.upper() in _WORD_LIKE_CODES:
                continue
            if currency := parse_currency(symbol):
                # Before a currency, T is German for thousand: TEUR.
                is_thousand = scale_word == "t" and lowercase[0] == "t"
                return Unit(currency, 10**3 if is_thousand else SCALES[scale_word])
    return None


def normalize_header(text: str) -> str:
    """Split camelCase and snake_case into words, and rewrite scales such as `x 1,000` as words."""
    text = unicodedata.normalize("NFKC", text[:_MAX_HEADER_LENGTH]).replace("'s ", "s ").replace("YoY", "yoy")
    for pattern, replacement in _SCALE_SUBSTITUTIONS:
        text = pattern.sub(replacement, text)
    return _WORD_BOUNDARY.sub(" ", replace_year_spans(text))


def extract_unit(text: str) -> Unit:
    """Combine all the units in a header or title."""
    text = normalize_header(text)
    unit = Unit(percent="%" in text)
    for word in WORD_PATTERN.findall(text):
        word_unit = parse_unit_word(word, in_header=True) or Unit()
        # A code takes precedence over a shared symbol: "$ CAD".
        unit = word_unit | unit if unit.currency in SHARED_SYMBOLS else unit | word_unit
    return unit


def has_only_units(text: str) -> bool:
    """Return whether every word of `text` is a unit or a stop word."""
    words = WORD_PATTERN.findall(normalize_header(text))
    return all(word.lower() in _STOP_WORDS or parse_unit_word(word, in_header=True) for word in words)
