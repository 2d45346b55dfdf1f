"""Typed records for one company, relation or affiliation, and conversion to and from table rows."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypedDict, cast

import msgspec
import polars as pl

from peerscope_model.data import schema

type JsonValue = bool | int | float | str | Sequence[JsonValue] | Mapping[str, JsonValue] | None

_UNSIGNED_EXPONENT = re.compile(rb"e(?<=\de)(?=\d)")  # The leading literal makes the scan fast.
_STRING_OR_UNSIGNED_EXPONENT = re.compile(rb'("(?:[^"\\]|\\.)*+")|' + _UNSIGNED_EXPONENT.pattern)


class CompanyFields(TypedDict, total=False):
    """A row of `schema.COMPANIES`, with `attributes` parsed. A missing key is an unknown value."""

    id: str
    name: str
    description: str
    keywords: list[str]
    website: str
    sector: str
    industry: str
    country: str
    founded_year: int
    employees: int
    currency: str
    as_of: str
    revenue_growth: float
    funding_total: float
    revenue: float
    gross_profit: float
    ebitda: float
    net_income: float
    free_cash_flow: float
    book_value: float
    total_assets: float
    debt: float
    cash: float
    equity_value: float
    enterprise_value: float
    value_basis: str
    financials_as_of: str
    status: str
    ownership: str
    attributes: dict[str, JsonValue]


class Relation(TypedDict, total=False):
    """A row of `schema.RELATIONS`. The endpoint of an inline company that has no id is None."""

    source: str | None
    target: str | None
    type: str | None
    weight: float | None
    date: str | None
    private: bool  # Present, and true, only in a workspace's own link.


class Affiliation(TypedDict, total=False):
    """A row of `schema.AFFILIATIONS`. `company` is None for an inline company that has no id."""

    company: str | None
    party: str
    kind: str | None
    role: str | None
    weight: float | None
    date: str | None
    private: bool  # Present, and true, only in a workspace's own link.


def parse_company_row(row: Mapping[str, object]) -> CompanyFields:
    """Convert a row of the companies table: drop nulls, and parse the `attributes` JSON."""
    fields = {column: value for column, value in row.items() if value is not None}
    if isinstance(attributes := fields.get("attributes"), str):
        fields["attributes"] = msgspec.json.decode(attributes)
    return cast(CompanyFields, fields)


def iter_company_fields(companies: pl.DataFrame) -> Iterator[CompanyFields]:
    populated_columns = [column.name for column in companies if column.null_count() < len(column)]
    return map(parse_company_row, companies.select(populated_columns or pl.all()).iter_rows(named=True))


def build_company_table(companies: Iterable[CompanyFields]) -> pl.DataFrame:
    """Build a companies table. This is the inverse of `iter_company_fields`."""
    rows = ({**fields, "attributes": serialize_attributes(fields.get("attributes"))} for fields in companies)
    return schema.build_table(rows, schema.COMPANIES)


def serialize_attributes(attributes: Mapping[str, object] | None) -> str | None:
    """Return the text of the `attributes` column, or None if there are no attributes."""
    return serialize_canonical_json(attributes) if attributes else None


def serialize_canonical_json(value: object, *, sort_keys: bool = True) -> str:
    """Return compact JSON with signed exponents (`1e+16`) and, unless `sort_keys` is false, sorted keys.

    Stores compare this text byte for byte to detect changes, so its form must not vary between versions.
    """
    data = msgspec.json.encode(value, order="sorted" if sort_keys else None)
    if _UNSIGNED_EXPONENT.search(data):
        data = _STRING_OR_UNSIGNED_EXPONENT.sub(lambda match: match[1] or b"e+", data)
    return data.decode()


def get_number(fields: CompanyFields, column: str) -> float | None:
    """Return the value of a numeric column whose name is known only at run time."""
    return cast("float | None", fields.get(column))


def get_attribute(fields: CompanyFields, name: str) -> JsonValue:
    return (fields.get("attributes") or {}).get(name)


def get_ticker(fields: CompanyFields) -> str:
    """Return the `ticker` attribute, or else an upper-case id (probably a ticker), or else ""."""
    company_id = fields.get("id") or ""
    is_upper_case = company_id.rpartition(":")[2].isupper()
    return str(get_attribute(fields, "ticker") or (company_id if is_upper_case else ""))


def get_other_endpoint(relation: Relation, company_id: str | None) -> str:
    """Return the id at the opposite end of `relation` from `company_id`."""
    return (relation["target"] if relation["source"] == company_id else relation["source"]) or ""
