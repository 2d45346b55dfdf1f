"""A company's identifiers in normalized form, and the blocking keys that retrieve it for record linkage."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from peerscope_model.catalog.name_parsing import (
    MAX_FORMER_NAMES,
    ParsedName,
    extract_former_names,
    parse_names,
)
from peerscope_model.data import names
from peerscope_model.data.records import CompanyFields, get_attribute, get_ticker

# Keys that tolerate one typing error are built for names in this range of lengths.
FUZZY_KEY_LENGTHS = range(6, 19)
MAX_PARTIAL_WORDS = 6
MAX_ACRONYM_LENGTH = 5
FINGERPRINT_LENGTH = 80
_SECOND_LEVEL_DOMAINS = frozenset({"co", "com", "net", "org", "ac", "gov", "edu", "or", "ne", "gob"})
# Each subdomain of these belongs to a different company.
_HOSTING_DOMAINS = re.compile(
    r"(?:blogspot|wordpress|tumblr|weebly|wixsite|squarespace|myshopify|herokuapp|appspot|github|gitlab"
    r"|netlify|vercel|substack|webflow|notion|typepad|ning|alibaba|launchrock|zendesk|medium)\.\w+"
)
_EMAIL_PROVIDERS = re.compile(
    r"(?:gmail|googlemail|yahoo|hotmail|outlook|live|msn|aol|icloud|me|proton|protonmail|gmx|web|mail|qq|163"
    r"|126|yandex|naver|comcast)\.[\w.]+"
)
# Bloomberg's and Reuters' marks of a US listing, which most other vendors omit.
_US_TICKER_SUFFIX = re.compile(r"(?: U[SNWQ])?(?: Equity)?$|\.(?:US|OQ?|N)$", re.IGNORECASE)


class Profile(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """An unknown value is empty."""

    id: str
    names: tuple[ParsedName, ...]  # the current name, then former and trading names
    host: str
    path: str  # of the website
    domain: str  # the registered part of `host`; empty if other companies have pages on it
    ticker: str
    exchange: str
    country: str
    fingerprint: str  # the start of a long description
    is_name_only: bool

    @property
    def domain_label(self) -> str:
        return self.domain.partition(".")[0].replace("-", "")

    @property
    def ticker_root(self) -> str:
        """The ticker without a share class or an exchange suffix."""
        return self.ticker.partition(".")[0]


def build_stored_profile(fields: CompanyFields) -> Profile:
    attribute = get_attribute(fields, "former_names") or []
    former_names = [*map(str, attribute if isinstance(attribute, list) else [attribute])]
    former_names += extract_former_names(fields.get("description") or "")
    return build_profile(fields, get_ticker(fields), former_names[:MAX_FORMER_NAMES])


def build_profile(fields: CompanyFields, ticker: str, former_names: Iterable[str] = ()) -> Profile:
    parsed_names = parse_names(fields.get("name") or "")
    for former_name in former_names:
        parsed_names += parse_names(former_name)
    host, path = _parse_website(fields.get("website") or "")
    ticker = ticker and _US_TICKER_SUFFIX.sub("", ticker.strip())
    description = fields.get("description")
    fingerprint = names.compact_text(description[: 2 * FINGERPRINT_LENGTH]) if description else ""
    return Profile(
        fields.get("id") or "",
        tuple(parsed_names),
        host,
        path,
        _find_domain(host),
        ticker and names.build_ticker_key(ticker),
        ticker and names.build_exchange_key(ticker),
        fields.get("country") or "",
        fingerprint[:FINGERPRINT_LENGTH] if len(fingerprint) >= FINGERPRINT_LENGTH else "",
        not (description or host or ticker or fields.get("country")),
    )


def list_stored_keys(profile: Profile) -> set[str]:
    """Return the keys under which a stored company is indexed. A key's first character is its kind."""
    keys = {*_generate_identifier_keys(profile), f"n{profile.domain_label}"}
    for name in profile.names:
        stem_words = name.stem_words
        keys |= {f"n{name.key}", *_generate_approximate_keys(stem_words)}
        keys.update(f"p{prefix}" for prefix in _list_prefixes(name.words))
        keys.update(f"p{''.join(stem_words[start:])}" for start in range(1, min(len(stem_words), 4)))
        keys.update(f"p{word}" for word in stem_words[1:MAX_PARTIAL_WORDS] if len(word) > 3)
        keys.add(f"n{''.join(stem_words)}")
        if len(name.words) > 1:
            keys.add(f"p{name.initials}")
    return {key for key in keys if len(key) > 1}


def list_exact_keys(profile: Profile) -> list[str]:
    """Return the keys that retrieve the stored companies with a name or an identifier of `profile`."""
    return [*(f"n{name.key}" for name in profile.names), *_generate_identifier_keys(profile)]


def list_query_keys(profile: Profile) -> list[str]:
    """Return the keys that retrieve all stored companies that `profile` may be."""
    keys = list_exact_keys(profile)
    for name in profile.names:
        stem_words = name.stem_words
        stem = "".join(stem_words)
        keys += f"n{stem}", f"p{stem}", *_generate_approximate_keys(stem_words)
        if stem.endswith("s"):  # A possessive or plural: Campbell's.
            keys += f"n{stem[:-1]}", f"p{stem[:-1]}"
        keys += [f"n{prefix}" for prefix in _list_prefixes(stem_words)]
        if len(stem_words) > 2:
            keys += f"p{''.join(stem_words[:-1])}", f"n{name.initials}"
        elif len(stem_words[0]) <= MAX_ACRONYM_LENGTH:  # "BNY Mellon" is found by its second word.
            keys += f"t{stem}", f"p{stem_words[-1]}"
    if profile.domain and not profile.names:
        keys.append(f"n{profile.domain_label}")
    return [key for key in dict.fromkeys(keys) if len(key) > 1]


def _generate_identifier_keys(profile: Profile) -> Iterator[str]:
    if profile.host:
        yield f"s{profile.host}{profile.path}"
    if profile.domain:
        yield f"d{profile.domain}"
    if profile.ticker:
        yield from (f"t{profile.ticker}", f"t{profile.ticker_root}", f"t{profile.ticker.replace('.', '')}")
    if profile.fingerprint:
        yield f"f{profile.fingerprint}"


def _generate_approximate_keys(words: tuple[str, ...]) -> list[str]:
    """Return keys that are equal despite word order and abbreviations, or despite one typing error."""
    stem, keys = "".join(words), []
    if len(words) > 1:
        keys.append(f"a{' '.join(sorted([word[:3] for word in words]))}")
    if len(stem) in FUZZY_KEY_LENGTHS:
        keys += [f"e{stem[:index]}{stem[index + 1 :]}" for index in range(1, len(stem) + 1)]
    return keys


def _list_prefixes(words: tuple[str, ...]) -> list[str]:
    return ["".join(words[:stop]) for stop in range(1, min(len(words), MAX_PARTIAL_WORDS + 1))]


def _parse_website(text: str) -> tuple[str, str]:
    """Return the host and path of a URL or of a company's email address."""
    if not text:
        return "", ""
    if "@" in text and "/" not in text:
        text = text.rpartition("@")[2].strip().lower()
        if _EMAIL_PROVIDERS.fullmatch(text):
            return "", ""
    return names.parse_website(text)


def _find_domain(host: str) -> str:
    if not host or host in names.PROFILE_HOSTS:
        return ""
    labels = host.split(".")
    label_count = 3 if len(labels[-1]) == 2 and labels[-2] in _SECOND_LEVEL_DOMAINS else 2
    domain = ".".join(labels[-label_count:])
    return host if _HOSTING_DOMAINS.fullmatch(domain) else domain
