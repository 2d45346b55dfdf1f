"""Generate demo companies with consistent financials: value depends on size, growth, margin and niche."""

import math
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from peerscope.demo.examples import EXAMPLE_IDS, CompanyProfile
from peerscope.demo.templates import COUNTRIES, NameGenerator, Niche, build_slug

LAST_YEAR = 2024
MARKET_DATE = "2025-03-31"

# The share of companies that lack each column, as in a real export.
_MISSING_SHARES = {
    "description": 0.01,
    "keywords": 0.1,
    "employees": 0.06,
    "founded_year": 0.04,
    "country": 0.02,
}
_CONTROL_PREMIUM = 1.2


class BusinessModel(NamedTuple):
    """The typical ratios of the companies in a niche."""

    revenue_per_employee: float
    gross_margin: float
    ebitda_margin: float
    growth: float
    revenue_multiple: float
    listed_share: float


BUSINESS_MODELS = {
    "software": BusinessModel(230e3, 0.75, 0.27, 0.20, 4.8, 0.28),
    "hardware": BusinessModel(310e3, 0.42, 0.17, 0.16, 2.4, 0.30),
    "services": BusinessModel(210e3, 0.36, 0.14, 0.11, 1.5, 0.28),
    "consumer": BusinessModel(380e3, 0.38, 0.12, 0.09, 1.2, 0.28),
    "industrial": BusinessModel(290e3, 0.30, 0.16, 0.06, 1.5, 0.40),
    "science": BusinessModel(160e3, 0.80, -0.25, 0.25, 9.0, 0.35),
    "bank": BusinessModel(340e3, 0.0, 0.30, 0.05, 2.8, 0.60),
}


@dataclass(frozen=True)
class Financials:
    amounts: dict[str, float]  # By schema column, in `currency`.
    currency: str
    revenue_growth: float | None
    value_basis: str | None
    as_of: str | None


@dataclass(frozen=True)
class DemoCompany:
    profile: CompanyProfile
    niche: Niche
    segment: int  # An index into `niche.customers`.
    keywords: list[str]
    status: str
    financials: Financials

    @property
    def id(self) -> str:
        return self.profile["id"]

    @property
    def is_example(self) -> bool:
        return self.id in EXAMPLE_IDS

    @property
    def is_listed(self) -> bool:
        return self.profile["ownership"] == "public"

    @property
    def acquisition_date(self) -> str | None:
        return self.financials.as_of if self.status == "acquired" else None

    def build_row(self, rng: Random) -> dict[str, object]:
        """Build a row of `schema.COMPANIES`. Except in an example, some columns are randomly null."""
        financials = self.financials
        row: dict[str, object] = {
            **self.profile,
            **financials.amounts,
            "keywords": self.keywords,
            "website": f"https://{self.id}.example",
            "sector": self.niche.sector,
            "status": self.status,
            "currency": financials.currency,
            "revenue_growth": financials.revenue_growth,
            "value_basis": financials.value_basis,
            "as_of": financials.as_of,
            "financials_as_of": f"{LAST_YEAR}-12-31" if "revenue" in financials.amounts else None,
        }
        if not self.is_example:
            row |= {column: None for column, share in _MISSING_SHARES.items() if rng.random() < share}
        return row


def sample_date(rng: Random, first_year: int, last_year: int = LAST_YEAR) -> str:
    year = rng.randint(min(first_year, last_year), last_year)
    return f"{year}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"


def generate_example(rng: Random, niche: Niche, profile: CompanyProfile) -> DemoCompany:
    """Generate the financials of the example company `profile`."""
    financials = _generate_financials(rng, niche, profile, "operating")
    return DemoCompany(profile, niche, 0, niche.keywords[:4], "operating", financials)


def generate_company(rng: Random, name_generator: NameGenerator, niche: Niche) -> DemoCompany:
    has_suffix = rng.random() >= 0.25
    name = name_generator.generate_word()
    if has_suffix:
        name += f" {rng.choice(niche.name_suffixes)}"
    is_listed = rng.random() < BUSINESS_MODELS[niche.business_model].listed_share
    country_code = rng.choices(list(COUNTRIES), [country.weight for country in COUNTRIES.values()])[0]
    founded_year = rng.randint(1985, 2014) if is_listed else rng.randint(2010, LAST_YEAR - 3)
    segment = rng.randrange(len(niche.customers))
    status = "operating" if is_listed else rng.choices(("operating", "acquired", "closed"), (80, 14, 6))[0]
    city = rng.choice(COUNTRIES[country_code].cities)
    description = niche.generate_description(rng, name, segment, city, founded_year)
    keywords = rng.sample(niche.keywords, rng.randint(2, 4))
    profile = CompanyProfile(
        id=build_slug(name),
        name=name,
        industry=niche.industry,
        country=country_code,
        founded_year=founded_year,
        employees=3 + round(rng.lognormvariate(7.2 if is_listed else 4.1, 0.9)),
        ownership="public" if is_listed else "private",
        description=description,
    )
    return DemoCompany(
        profile, niche, segment, keywords, status, _generate_financials(rng, niche, profile, status)
    )


def _generate_financials(rng: Random, niche: Niche, profile: CompanyProfile, status: str) -> Financials:
    """Generate amounts in USD and convert them. Except in an example, some are randomly omitted."""
    model = BUSINESS_MODELS[niche.business_model]
    is_listed, is_example = profile["ownership"] == "public", profile["id"] in EXAMPLE_IDS
    revenue = profile["employees"] * model.revenue_per_employee * rng.lognormvariate(0, 0.25)
    growth = rng.gauss(model.growth, 0.08) + (0 if is_listed else 0.2)
    # The examples are typical of their niche, so that the docs show ordinary figures.
    margin_noise = rng.gauss(0, 0.05 if is_example else 0.25)
    margin = model.ebitda_margin + abs(model.ebitda_margin) * math.expm1(margin_noise)
    niche_premium = Random(niche.industry).lognormvariate(0, 0.2)
    log_premium = 1.5 * (growth - model.growth) + 0.6 * margin_noise
    value = revenue * model.revenue_multiple * niche_premium * math.exp(log_premium + rng.gauss(0, 0.15))

    value_basis = as_of = None
    if is_listed:
        amounts = _generate_statements(rng, niche.business_model, revenue, margin, value)
        value_basis, as_of = "market", MARKET_DATE
        if not is_example and rng.random() < 0.15:
            amounts.pop(rng.choice(["gross_profit", "free_cash_flow", "ebitda"]), None)
    else:
        amounts = {"funding_total": value * rng.uniform(0.12, 0.3)}
        if status == "acquired":
            amounts["equity_value"] = value * _CONTROL_PREMIUM
            value_basis, as_of = "deal", sample_date(rng, profile["founded_year"] + 3)
        elif status == "operating" and (is_example or rng.random() < 0.6):
            amounts["equity_value"] = value
            value_basis, as_of = "round", sample_date(rng, LAST_YEAR - 1)
        if not is_example and status == "operating" and rng.random() < 0.3:
            amounts["revenue"] = revenue

    country = COUNTRIES[profile["country"]]
    amounts = {column: round(amount * country.units_per_usd, -4) for column, amount in amounts.items()}
    if "debt" in amounts:
        amounts["enterprise_value"] = amounts["equity_value"] + amounts["debt"] - amounts["cash"]
    revenue_growth = round(growth, 3) if "revenue" in amounts else None
    return Financials(amounts, country.currency, revenue_growth, value_basis, as_of)


def _generate_statements(
    rng: Random, business_model: str, revenue: float, margin: float, value: float
) -> dict[str, float]:
    """Generate a listed company's amounts. `value` is its enterprise value, or a bank's equity value."""
    if business_model == "bank":
        book_value = value / rng.uniform(1.0, 1.5)
        return {
            "revenue": revenue,
            "net_income": revenue * margin * 0.78,
            "book_value": book_value,
            "total_assets": book_value * rng.uniform(8, 12),
            "equity_value": value,
        }
    model = BUSINESS_MODELS[business_model]
    debt, cash = value * rng.uniform(0, 0.2), revenue * rng.uniform(0.05, 0.35)
    book_value = revenue * rng.uniform(0.4, 0.9) * math.sqrt(model.revenue_multiple)
    return {
        "revenue": revenue,
        "gross_profit": revenue * rng.gauss(model.gross_margin, 0.03),
        "ebitda": revenue * margin,
        "net_income": revenue * (margin - 0.04) * 0.75,
        "free_cash_flow": revenue * (margin - rng.uniform(0.02, 0.07)),
        "book_value": book_value,
        "total_assets": book_value + debt + revenue * 0.25,
        "debt": debt,
        "cash": cash,
        "equity_value": value - debt + cash,
    }
