"""Normalization of company names, URLs and tickers into keys that can be compared for equality."""

import re
import unicodedata

_TRANSLITERATIONS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i", "þ": "th"})
_ACCENTS = re.compile("[\u0300-\u036f]")
_IGNORED_PUNCTUATION = re.compile("[.'’`]")
# Indic and Thai vowel signs and Japanese voicing marks are parts of words, though not letters.
_WORD_SEPARATORS = re.compile("(?:[^\\w\u0900-\u0e7f\u3099\u309a]|_)+")
_LEGAL_FORMS = re.compile(
    "inc|incorporated|corp|corporation|co|company|companies|ltd|limited|llc|llp|lp|plc|pbc|gmbh|mbh|ag|kg|kgaa"
    "|ug|se|sa|sas|sarl|srl|spa|sl|sab|nv|bv|ab|publ|as|asa|aps|oy|oyj|kk|pte|pty|pvt|ltda|bhd|sdn|tbk|pjsc"
    "|jsc|ooo|berhad|aktiengesellschaft|the"
)
# A single letter is a share class only after a legal form: Volvo AB B, but not Plan B.
_SHARE_CLASS = re.compile(
    r" (?:(?:class|cl|series|ser) [a-k]|[a-c] (?:shares?|shs)|pref|preferred|non voting|vz)"
    r"(?: (?:common|capital|ordinary|subordinate|non|voting|stock|shares?))*$"
    r"|(?:(?<= inc)|(?<= corp)|(?<= plc)|(?<= ltd)|(?<= ab)|(?<= asa)|(?<= oyj)) [a-c]$"
)
_LISTING_SUFFIX = re.compile(
    r" (?:(?:common|ordinary|registered) (?:stock|shares?)|american deposit[ao]ry (?:shares?|receipts?))\b.*"
    r"| (?:sponsored )?ad[rs]$"
)
_MULTIWORD_LEGAL_FORMS = re.compile(r" (?:a s|s a|n v|b v|s p a|l l c|sa de cv|sab de cv|sp z oo)$")
_URL = re.compile(
    r"(?:[a-z]+:/+)?(?:(?:www\d?|m|en|ir|investors?|corporate|about)\.(?=[^./]+\.[^./]))?"
    r"((?:[\w-]+\.)+[^\W\d_][\w-]+)\.?(?::\d+)?(?:(/[^?#\s]*)?(?:[?#]\S*)?)"
)
_HOME_PAGE_PATH = re.compile(r"(?:/(?:[a-z]{2}(?:[-_][a-z]{2})?|home|(?:index|default|home)\.\w+))*/*$")
# Hosts whose pages describe companies other than the owner of the host.
PROFILE_HOSTS = frozenset(
    re.findall(
        r"\S+",
        """angel.co app.dealroom.co apps.apple.com apps.facebook.com bit.ly crunchbase.com
        etsy.com facebook.com finance.yahoo.com github.com indiamart.com instagram.com itunes.apple.com
        linkedin.com linktr.ee medium.com pitchbook.com play.google.com sites.google.com twitter.com
        wellfound.com wikipedia.org x.com ycombinator.com youtube.com""",
    )
)


def fold_text(text: str) -> str:
    """Return `text` in lower case and compatibility decomposition, without accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text.replace("™", "")).casefold()
        text = _ACCENTS.sub("", text).translate(_TRANSLITERATIONS)
    return text.lower()


def normalize_text(text: str) -> str:
    """Return `text` as space-separated lower-case words without accents or punctuation."""
    text = _IGNORED_PUNCTUATION.sub("", fold_text(text)).replace("&", " and ").replace("+", " plus ")
    return _WORD_SEPARATORS.sub(" ", text).strip()


def compact_text(text: str) -> str:
    """Normalize `text` and remove its spaces, so that "Wal-Mart" equals "Walmart"."""
    return normalize_text(text).replace(" ", "")


def extract_core_words(name: str) -> list[str]:
    """Return the normalized words of `name` without its share class and legal form."""
    return strip_legal_form(_SHARE_CLASS.sub("", _strip_listing_suffix(name)))


def strip_legal_form(normalized_name: str) -> list[str]:
    """Return the words of a result of `normalize_text`, without trailing legal forms and a leading "the"."""
    words = _MULTIWORD_LEGAL_FORMS.sub("", normalized_name).split()
    if len(words) > 2 and words[-2] in ("private", "public") and words[-1] in ("limited", "ltd"):
        del words[-2]
    while len(words) > 1 and (_LEGAL_FORMS.fullmatch(words[-1]) or words[-1] == "and"):
        if words[:-1] == ["the"]:
            break
        words.pop()
    return words[1:] if len(words) > 1 and words[0] == "the" else words


def build_name_key(name: str) -> str:
    return "".join(extract_core_words(name)) or name.strip()


def has_share_class(name: str) -> bool:
    return _SHARE_CLASS.search(_strip_listing_suffix(name)) is not None


def _strip_listing_suffix(name: str) -> str:
    return _LISTING_SUFFIX.sub("", normalize_text(name))


def parse_website(url: str | None) -> tuple[str, str]:
    """Return the host and path of `url`. A home page has an empty path; an invalid URL has both empty."""
    match = _URL.fullmatch(url.strip().lower()) if url and len(url) < 2_000 else None
    return (match[1], _HOME_PAGE_PATH.sub("", match[2] or "")) if match else ("", "")


def build_site_key(url: str | None) -> str:
    """Return the part of `url` that identifies a company: the host, plus the path on PROFILE_HOSTS."""
    host, path = parse_website(url)
    return host + path if host in PROFILE_HOSTS else host


def build_exchange_key(ticker: str) -> str:
    """Return the first three letters of the exchange in a ticker such as NYSE:BRK.B, or "".

    Data vendors agree only on the prefix: NASDAQ, NasdaqGS.
    """
    return ticker.rpartition(":")[0].strip().lower()[:3]


def build_ticker_key(ticker: str) -> str:
    """Normalize `ticker`, so that NYSE:BRK.B, $brk-b and BRK/B are equal."""
    return re.sub("[-/ ]", ".", ticker.rpartition(":")[2].strip().removeprefix("$").lower())
