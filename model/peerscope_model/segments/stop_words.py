"""Words that cannot name a segment. They are listed in lower case, without accents."""

from collections import Counter
from collections.abc import Sequence

from peerscope_model.data.names import fold_text
from peerscope_model.data.records import CompanyFields
from peerscope_model.text.languages import ENGLISH, detect_language, get_stop_words
from peerscope_model.text.normalization import is_unspaced

LANGUAGE_SAMPLE_SIZE = 100
MIN_LANGUAGE_SHARE = 0.1


def _split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These may occur inside a phrase: oil and gas, point of sale, gestion de paie.
CONNECTORS = _split_words("and of de und et y")

# Function words, and the verbs and adjectives of any company's description. No phrase has one.
_STOP_WORDS = CONNECTORS | _split_words(
    """a about accepts across after against all allow allowing allows along also among an any anyone
    approximately are around as at based be because been before being best better between bietet billion
    both builds but by can com companies company comprising connects consists corp could create creates
    creating currently deliver delivering delivers designs develop developing develops discovers
    distributes do does each easiest easy either empresa enable enables enabling engaged engages
    entreprise entwickelt etc every featuring find first five focused focuses focusing for formerly
    founded four from get give gives had has have he headquartered helping helps her here his how if in
    inc include includes including incorporated innovative into is it its itself just known largest
    leader leading let lets like ll llc ltd make makes manages manufactures many may me million more
    most much must my need needs new no nor not now oferece off offer offering offers ofrece on one only
    onto operates or other others our out over own owns per primarily produces propose provide provides
    providing re related s same segment segments sells serves serving she should since six so societe
    some specializes specializing subsidiaries such supplies t than that the their them then there these
    they this those three through throughout to together too treat treating two under unique unmet
    unternehmen up upon us use used uses using various ve very via was we well were what when where
    whether which while who whose why will with within without world worldwide would you your
    компания 的 了 和 与 及 是 在 为 等 或 其 们 这 该 于 의 를 을 는 은 와 에"""
)

# These may be part of a phrase, but a phrase needs another word too. They are listed in the singular.
GENERIC_WORDS = _split_words(
    """ability access activity addition application area brand business client corporation country customer
    day experience feature firm group help industry information line manufacturer market mission name
    number operation opportunity organization part patient people platform portfolio product provider
    range service site solution state subsidiary suite supplier system technology time tool type user
    variety way website year"""
)


def detect_market_languages(companies: Sequence[CompanyFields]) -> set[str]:
    """Return the languages that are frequent among the descriptions of `companies`."""
    sample = companies[:: len(companies) // LANGUAGE_SAMPLE_SIZE + 1]
    counts = Counter(detect_language(fields.get("description")) for fields in sample)
    return {language for language, count in counts.items() if count >= MIN_LANGUAGE_SHARE * len(sample)}


def collect_stop_words(languages: set[str]) -> frozenset[str]:
    """Return the words that no phrase may have."""
    # The general English list has words such as "home" and "web", and Chinese ones are parts of words.
    words = {*get_stop_words(language) for language in languages - {ENGLISH}}
    return _STOP_WORDS.union(fold_text(word) for word in words if not is_unspaced(word))
