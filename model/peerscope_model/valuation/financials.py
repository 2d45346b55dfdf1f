"""Extracts the model inputs and recorded values from company fields, converted to one currency.

`Financials` holds one company's inputs, and an array of `FINANCIALS_DTYPE` holds many. Neither contains
the company's value, so no model can read it by accident.
"""

import math
import re
import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple, TypedDict, cast, overload

import numpy as np
import polars as pl

from peerscope_model.data.money import ExchangeRates
from peerscope_model.data.records import CompanyFields
from peerscope_model.data.schema import parse_day_range
from peerscope_model.errors import InvalidInputError
from peerscope_model.valuation.types import PoolBasis

type MetricField = Literal["revenue", "ebitda", "net_income", "book_value"]
type StatementField = Literal[MetricField, "gross_profit", "free_cash_flow", "total_assets", "debt", "cash"]
type NumberField = Literal[StatementField, "funding_total", "revenue_growth", "employees", "founded_year"]

STATEMENT_FIELDS: tuple[StatementField, ...] = (
    *("revenue", "gross_profit", "ebitda", "net_income", "free_cash_flow"),
    *("book_value", "total_assets", "debt", "cash"),
)
# The statement lines that enterprise value depends on. Debt and cash enter only the bridge to equity.
FIGURE_FIELDS = STATEMENT_FIELDS[:-2]
FLOW_FIELDS, BALANCE_FIELDS = FIGURE_FIELDS[:-2], FIGURE_FIELDS[-2:]
PROFILE_FIELDS: tuple[NumberField, ...] = ("employees", "funding_total")
# The denominators of the multiples, in the order of `multiples.MULTIPLES`.
METRIC_FIELDS: tuple[MetricField, ...] = ("revenue", "ebitda", "net_income", "book_value")
CATEGORY_FIELDS: tuple[Literal["sector", "industry", "country"], ...] = ("sector", "industry", "country")
_MONEY_FIELDS: tuple[NumberField, ...] = (*STATEMENT_FIELDS, "funding_total")
_UNITLESS_FIELDS: tuple[NumberField, ...] = ("revenue_growth", "employees", "founded_year")
_LENGTH_FIELDS: tuple[Literal["description", "keywords", "name", "website"], ...] = (
    "description",
    "keywords",
    "name",
    "website",
)
# The company columns that `extract_records` reads.
SOURCE_COLUMNS = [*_MONEY_FIELDS, *_UNITLESS_FIELDS, *CATEGORY_FIELDS, *_LENGTH_FIELDS, "currency", "as_of"]

FINANCIALS_DTYPE = np.dtype(
    [(name, "f8") for name in (*_MONEY_FIELDS, *_UNITLESS_FIELDS, "day", "last_day")]
    + [(name, "u4") for name in (*CATEGORY_FIELDS, *_LENGTH_FIELDS, "checksum")]
    + [("lender", "?")],
    align=True,
)
_RECORD_FIELDS = FINANCIALS_DTYPE.names or ()
VALUES_DTYPE = np.dtype([("equity", "f8"), ("enterprise", "f8")])
HAS_VALUE = pl.coalesce("equity_value", "enterprise_value") > 0

BASIS_LABELS: frozendict[PoolBasis, str] = frozendict(
    {
        "market": "market cap",
        "round": "funding round",
        "deal": "deal price",
        "unstated": "value of unstated basis",
    }
)

# One multiple per figure. They are constants, so that the size estimate depends on no recorded value.
SIZE_MULTIPLES = np.array([0.15, 1.0, 2.5, 3.0, 3.0, 0.3, 0.1])

_LENDER_LABEL = re.compile(r"\bban[kcq]|insur|assur|versicher|seguro|thrift|savings")
_NON_LENDER_LABEL = re.compile(r"software|tech|broker|data|rating|platform|bankrupt|quality")
# These labels also cover card networks, advisers and fund managers, so the description decides.
_FINANCE_LABEL = re.compile(r"mortgage|lend|credit|capital mark|asset manage|financ")
_LENDER_ACTIVITY = re.compile(
    r"\b(loans|lending|lender|deposits|custod\w+|annuities|closed.ended|closed-end \w+ company"
    r"|(bank|financial) holding|financial institution,|business development company)(?!\w)"
)
_LENDER_DESCRIPTION = re.compile(
    r"\b(bank|financial) holding|holding company for [^.]*\bbank|\bcustod(y|ian) bank|\bglobal custod"
    r"|\b(is|as) an? ([\w-]+,? ){0,3}(bank|insurer|insurance company)\b"
    r"|^(an? |the )?([\w-]+,? ){0,2}(bank|insurer|insurance company)\b"
    r"(?! (account|software|card|statement))"
)
_CUSTODY_SERVICES = re.compile(r"\bcustody\b.{0,1000}\b(deposit|securities lending)")


class Converter(NamedTuple):
    """Converts a company's amounts to `currency`, all at one rate so that its multiples are preserved."""

    rates: ExchangeRates
    currency: str
    default_currency: str  # of a company that names none
    default_date: str | None = None  # of a company that has no `as_of`

    def get_rate(self, fields: CompanyFields) -> float:
        """Return the rate for the amounts in `fields`, or NaN if there is none."""
        source_currency = fields.get("currency") or self.default_currency
        if source_currency == self.currency:
            return 1.0
        try:
            date = fields.get("as_of") or self.default_date
            return self.rates.convert_amount(1.0, source_currency, self.currency, date)
        except InvalidInputError:
            return math.nan


class Financials(TypedDict):
    """One `FINANCIALS_DTYPE` record as a dict, because each NumPy scalar operation costs a microsecond."""

    # NaN if unknown.
    revenue: float
    gross_profit: float
    ebitda: float
    net_income: float
    free_cash_flow: float
    book_value: float
    total_assets: float
    debt: float
    cash: float
    funding_total: float
    revenue_growth: float
    employees: float
    founded_year: float
    # The first and last day of `as_of`, in days since 1970.
    day: float
    last_day: float
    # Checksums of the labels; 0 if unknown.
    sector: int
    industry: int
    country: int
    # Lengths of the text fields.
    description: int
    keywords: int
    name: int
    website: int
    checksum: int  # of the start of the description, or else of the name
    lender: bool


def extract_financials(fields: CompanyFields, converter: Converter) -> Financials:
    """Return one company's financials. Amounts with no exchange rate are NaN."""
    return cast(Financials, dict(zip(_RECORD_FIELDS, _build_record(fields, converter), strict=True)))


def extract_records(companies: Iterable[CompanyFields], converter: Converter) -> np.ndarray:
    """Return `extract_financials` of each company, as a record array."""
    return np.array([_build_record(fields, converter) for fields in companies], FINANCIALS_DTYPE)


def to_record_array(financials: Financials) -> np.ndarray:
    return np.array([tuple(financials.values())], FINANCIALS_DTYPE)


def _build_record(fields: CompanyFields, converter: Converter) -> tuple[float, ...]:
    rate = converter.get_rate(fields)
    return (
        *[math.nan if (amount := fields.get(name)) is None else amount * rate for name in _MONEY_FIELDS],
        *[math.nan if (number := fields.get(name)) is None else number for name in _UNITLESS_FIELDS],
        *parse_day_range(fields.get("as_of")),
        *[compute_checksum(fields.get(name)) for name in CATEGORY_FIELDS],
        *[len(fields.get(name) or "") for name in _LENGTH_FIELDS],
        compute_checksum((fields.get("description") or fields.get("name") or "")[:100]),
        is_lender(fields),
    )


def extract_values(fields: CompanyFields, converter: Converter) -> tuple[float, float]:
    """Return the recorded equity and enterprise values, deriving a missing one through net debt.

    Both are NaN unless the equity value is positive.
    """
    equity, enterprise = fields.get("equity_value"), fields.get("enterprise_value")
    net_debt = (fields.get("debt") or 0.0) - (fields.get("cash") or 0.0)
    if equity is None:
        equity = math.nan if enterprise is None else enterprise - net_debt
    rate = converter.get_rate(fields) if equity > 0 else math.nan
    return equity * rate, (equity + net_debt if enterprise is None else enterprise) * rate


def has_value(fields: CompanyFields) -> bool:
    return (fields.get("equity_value") or fields.get("enterprise_value") or 0) > 0


def get_basis(fields: CompanyFields) -> PoolBasis:
    return cast(PoolBasis, fields.get("value_basis") or "unstated")  # validated on import


def is_lender(fields: CompanyFields) -> bool:
    """Return whether the company is a bank, lender, custodian or insurer. These have no enterprise value.

    No figure is read, because a threshold on one would make the estimate discontinuous in it.
    """
    industry, description = fields.get("industry"), fields.get("description")
    is_lender_label, is_finance_label = _classify_label(industry or fields.get("sector") or "")
    if is_lender_label or (industry and not is_finance_label):
        return is_lender_label
    if not description:
        return bool(industry)
    text = description[:2000].lower()
    if is_finance_label and _LENDER_ACTIVITY.search(text):
        return True
    if "custod" in text:
        return bool(_CUSTODY_SERVICES.search(text) or _LENDER_DESCRIPTION.search(text[:200]))
    # The substring tests are much faster than the pattern, and reject most descriptions.
    has_keyword = "bank" in text or "insur" in text or "financial holding" in text
    return has_keyword and bool(_LENDER_DESCRIPTION.search(text[:200]))


@lru_cache(maxsize=4096)
def _classify_label(label: str) -> tuple[bool, bool]:
    """Return whether `label` names lenders, and whether it names finance in general."""
    label = label.lower()
    if _NON_LENDER_LABEL.search(label):
        return False, False
    return bool(_LENDER_LABEL.search(label)), bool(_FINANCE_LABEL.search(label))


def stack_fields(financials: np.ndarray, names: Iterable[str]) -> np.ndarray:
    """Return the named fields as a [companies, names] matrix."""
    return np.array([financials[name] for name in names]).T


def view_statements(financials: np.ndarray) -> np.ndarray:
    """Return `stack_fields` of `STATEMENT_FIELDS` without a copy: they are the first fields of a record."""
    return financials[..., None].view(float)[..., : len(STATEMENT_FIELDS)]


def estimate_size(financials: np.ndarray) -> np.ndarray:
    """Return a rough value from the positive figures at fixed multiples, or NaN if none is positive."""
    size = np.fmax(view_statements(financials)[..., : len(FIGURE_FIELDS)], 0) @ SIZE_MULTIPLES
    return np.where(size > 0, size, np.nan)


def compute_net_debt(financials: Financials) -> float:
    """Return debt minus cash, treating an unknown amount as zero."""
    debt, cash = financials["debt"], financials["cash"]
    return (0.0 if math.isnan(debt) else debt) - (0.0 if math.isnan(cash) else cash)


@overload
def has_any_field(financials: Financials, *names: NumberField) -> bool: ...
@overload
def has_any_field(financials: np.ndarray, *names: NumberField) -> np.ndarray: ...
def has_any_field(financials: Financials | np.ndarray, *names: NumberField) -> bool | np.ndarray:
    """Return whether any of the named fields is not NaN."""
    is_known: bool | np.ndarray = False
    for name in names:
        is_known |= financials[name] == financials[name]
    return is_known


@overload
def has_inconsistent_figures(financials: Financials) -> bool: ...
@overload
def has_inconsistent_figures(financials: np.ndarray) -> np.ndarray: ...
def has_inconsistent_figures(financials: Financials | np.ndarray) -> bool | np.ndarray:
    """Return whether the figures cannot all be in the same unit, currency and period."""
    max_flow, max_balance = 3 * financials["revenue"], 3 * financials["total_assets"]
    exceeds_revenue = (2 * financials["gross_profit"] > max_flow) | (financials["ebitda"] > max_flow)
    exceeds_assets = (financials["cash"] > max_balance) | (financials["book_value"] > max_balance)
    return ((max_flow > 0) & exceeds_revenue) | ((max_balance > 0) & exceeds_assets)


def compute_checksum(text: str | None) -> int:
    """Return a case-insensitive CRC-32, or 0 for empty `text`."""
    return zlib.crc32(text.casefold().encode(errors="replace")) if text else 0


@lru_cache(maxsize=65_536)
def format_day(day: float) -> str | None:
    """Format days since 1970 as an ISO date. Return None for NaN."""
    return None if math.isnan(day) else str(np.datetime64(int(day), "D"))


def drop_non_finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def round_fraction(fraction: float) -> float:
    """Round to four decimals, five times faster than `round(fraction, 4)`."""
    return round(fraction * 10_000) / 10_000
