"""Conversion between country names, in several languages, and ISO 3166 alpha-2 codes."""

import gettext
from functools import cache

import pycountry

from peerscope_model.data.names import normalize_text

_LANGUAGES = ("de", "es", "fr", "it", "ja", "nl", "pl", "pt", "pt_BR", "sv", "zh_CN")
# Common names that ISO 3166 does not list, separated by "|".
_ALIASES = {
    "AE": "UAE|Emirates",
    "BN": "Brunei",
    "CD": "DR Congo|DRC|Democratic Republic of the Congo|Congo Kinshasa",
    "CG": "Congo Brazzaville",
    "CI": "Ivory Coast",
    "CN": "Mainland China|China Mainland|PRC",
    "CV": "Cape Verde",
    "GB": "UK|Great Britain|Britain|England|Scotland|Wales|Northern Ireland|Großbritannien",
    "HK": "Hong Kong SAR|Hong Kong SAR China|Hong Kong China",
    "IE": "Republic of Ireland|Ireland Republic of",
    "KR": "Korea|Republic of Korea|Korea South|Korea Rep|S Korea|Südkorea",
    "MK": "Macedonia",
    "MM": "Burma",
    "MO": "Macau|Macao SAR|Macau SAR",
    "NL": "Holland",
    "PS": "Palestine|Palestinian Territory|Palestinian Territories",
    "RU": "Russia",
    "SZ": "Swaziland",
    "TR": "Turkey",
    "TW": "Taiwan ROC|Chinese Taipei",
    "US": "Etats Unis d'Amérique|EEUU|美国|米国",
    "VA": "Vatican|Vatican City",
    "VI": "US Virgin Islands",
    "XK": "Kosovo|XK|XKX",
}


def find_code(text: str) -> str | None:
    """Return the alpha-2 code for a country name or code, or None. Retired codes are not recognized."""
    key = _build_key(text)
    return _load_codes().get(key) or _load_translated_codes().get(key)


def get_name(code: str) -> str:
    """Return the English display name for `code`, or `code` itself if it is unknown."""
    return _load_names().get(code, code)


def _build_key(text: str) -> str:
    words = ("saint" if word == "st" else word for word in normalize_text(text).split() if word != "the")
    return "".join(words)


@cache
def _load_codes() -> dict[str, str]:
    codes = {_build_key(alias): code for code, aliases in _ALIASES.items() for alias in aliases.split("|")}
    for country in pycountry.countries:
        for attribute in ("alpha_2", "alpha_3", "name", "official_name", "common_name"):
            if text := getattr(country, attribute, None):
                codes[_build_key(text)] = country.alpha_2
    return codes


@cache
def _load_translated_codes() -> dict[str, str]:
    codes = {}
    for language in _LANGUAGES:
        translate = gettext.translation("iso3166-1", pycountry.LOCALES_DIR, [language]).gettext
        for country in pycountry.countries:
            for name in (country.name, getattr(country, "common_name", country.name)):
                codes[_build_key(translate(name))] = country.alpha_2
    return codes


@cache
def _load_names() -> dict[str, str]:
    names = {
        country.alpha_2: getattr(country, "common_name", country.name) for country in pycountry.countries
    }
    return names | {"XK": "Kosovo", "RU": "Russia"}
