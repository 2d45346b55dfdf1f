"""The niches, countries, name fragments and sentence templates that demo companies are sampled from."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from random import Random
from typing import NamedTuple

_PREFIXES = (
    "Al Bel Bram Cal Cor Dal Dor El Fal Fen Gal Hal Hes Il Jor Kel Kor Lum Mar Mel Nor Ol Or Pel Quil Ros "
    "Sel Sor Tal Tor Ul Vel Ver Wil Yar Zan"
)
_INFIXES = "a e i o an en ar er is ov um ad"
_SUFFIXES = (
    "bry dale dra fin holt lio low mere mont nix nor quist ra rick sby sel tide ton va vane via wick wyn"
)
_FIRST_NAMES = (
    "Ada Amir Anika Bruno Carmen Chen Dara Elif Emeka Farah Felix Greta Hana Hugo Imani Ines Ivan Jonas "
    "Kenji Lars Leila Lucia Malik Maya Nadia Noor Omar Oskar Priya Rafael Ravi Sana Sofia Tariq Theo Yuki"
)

_OPENING_TEMPLATES = (
    "{name} offers {product} to {customer}.",
    "{name} provides {product}, mainly to {customer}.",
    "Serving {customer}, {name} specialises in {product}.",
    "{name} is known among {customer} for {product}.",
    "{name} brings {product} to {customer}.",
)
_FEATURE_TEMPLATES = (
    "It {0}. The company {1}, and also {2}.",
    "The company {0}, {1}, and {2}.",
    "It {0} and it {1}. The company also {2}.",
    "The company {0}. It {1}, and also {2}.",
)
_CLOSING_TEMPLATES = ("", "", "It is based in {city}.", "It was founded in {city} in {year}.")


class Country(NamedTuple):
    weight: int  # The percentage of companies.
    currency: str
    units_per_usd: float  # Approximate: it only scales fictional amounts.
    cities: tuple[str, ...]


COUNTRIES = {
    "US": Country(42, "USD", 1.0, ("Austin", "Boston", "Chicago", "Denver", "New York", "Seattle")),
    "GB": Country(12, "GBP", 0.77, ("London", "Bristol", "Manchester")),
    "DE": Country(9, "EUR", 0.89, ("Berlin", "Hamburg", "Munich")),
    "FR": Country(6, "EUR", 0.89, ("Lyon", "Paris")),
    "NL": Country(4, "EUR", 0.89, ("Amsterdam", "Utrecht")),
    "SE": Country(5, "SEK", 10.0, ("Gothenburg", "Stockholm")),
    "CA": Country(6, "CAD", 1.38, ("Toronto", "Vancouver")),
    "IN": Country(6, "INR", 85.0, ("Bengaluru", "Pune")),
    "JP": Country(5, "JPY", 148.0, ("Osaka", "Tokyo")),
    "AU": Country(5, "AUD", 1.55, ("Melbourne", "Sydney")),
}


@dataclass(frozen=True)
class Niche:
    """One industry, with the phrases that describe its companies."""

    industry: str
    sector: str
    business_model: str
    name_suffixes: list[str]
    products: list[str]
    customers: list[str]
    features: list[str]
    keywords: list[str]

    def generate_description(self, rng: Random, name: str, segment: int, city: str, founded_year: int) -> str:
        """Generate about 40 words. `segment` is an index into `customers`."""
        sentences = (
            rng.choice(_OPENING_TEMPLATES).format(
                name=name, product=rng.choice(self.products), customer=self.customers[segment]
            ),
            rng.choice(_FEATURE_TEMPLATES).format(*rng.sample(self.features, 3)),
            rng.choice(_CLOSING_TEMPLATES).format(city=city, year=founded_year),
        )
        return " ".join(sentences).strip()


def load_niches() -> list[Niche]:
    tables = tomllib.loads(files("peerscope.demo").joinpath("niches.toml").read_text("utf-8"))
    return [
        Niche(
            industry,
            table.pop("sector"),
            table.pop("business_model"),
            **{key: text.split("|") for key, text in table.items()},
        )
        for industry, table in tables.items()
    ]


class NameGenerator:
    """Generates names from invented words, each of which is used once."""

    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._used_words: set[str] = set()

    def generate_word(self) -> str:
        stem, suffix = self._rng.choice(_PREFIXES.split()), self._rng.choice(_SUFFIXES.split())
        while stem + suffix in self._used_words:
            stem += self._rng.choice(_INFIXES.split())
        self._used_words.add(stem + suffix)
        return stem + suffix

    def generate_person_name(self) -> str:
        return f"{self._rng.choice(_FIRST_NAMES.split())} {self.generate_word()}"


def build_slug(name: str) -> str:
    return name.lower().replace(" ", "-")
