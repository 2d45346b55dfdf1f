"""The state of one valuation request: the company's fields, pool, date and currency."""

import math
from typing import NamedTuple, Self, cast

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.data import money
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import CompanyFields
from peerscope_model.data.schema import parse_day_range
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.valuation.financials import (
    FLOW_FIELDS,
    STATEMENT_FIELDS,
    Converter,
    Financials,
    extract_financials,
    format_day,
)
from peerscope_model.valuation.market import MarketFeatures
from peerscope_model.valuation.pool import Pool
from peerscope_model.valuation.types import SubjectCompany, TextFeatureReader, ValuationRequest

_TEXT_COLUMNS = frozenset({"name", "description", "keywords", "sector", "industry", "attributes"})
_VALUE_COLUMNS = frozenset({"equity_value", "enterprise_value"})
_STATEMENT_COLUMNS = frozenset({*STATEMENT_FIELDS, "revenue_growth"})
# No prediction depends on these. It depends on whether the other flows are known only if revenue is not.
_UNREAD_COLUMNS = _VALUE_COLUMNS | {"debt", "cash", "revenue_growth"}
_PROFIT_COLUMNS = frozenset(FLOW_FIELDS) - {"revenue"}


class Sources(NamedTuple):
    """The data that a request reads."""

    catalog: Catalog  # with the writes since the snapshot
    base_catalog: Catalog  # without them, as the models were fitted
    read_text_features: TextFeatureReader  # of `catalog`
    market: MarketFeatures
    converter: Converter  # to the models' currency, which is also that of a company that names none


class ValuationContext(NamedTuple):
    request: ValuationRequest
    subject: SubjectCompany
    fields: CompanyFields  # as known on `request.as_of`
    sources: Sources
    pool: Pool
    as_of: str | None  # of the request, or else of the company; its links precede this date
    converter: Converter  # to the result's currency
    financials: Financials  # in the result's currency
    exchange_rate: float  # from the models' currency to the result's

    @classmethod
    def from_request(
        cls,
        request: ValuationRequest,
        subject: SubjectCompany,
        fields: CompanyFields,
        sources: Sources,
        pool: Pool,
    ) -> Self:
        rates, model_currency = sources.converter.rates, sources.converter.currency
        source_currency = money.validate_currency(fields.get("currency") or model_currency)
        currency = money.validate_currency((request.currency or source_currency).upper())
        as_of = request.as_of or fields.get("as_of")

        # Both conversions use the same date, so that `request.currency` only rescales the result.
        rate_date = as_of or format_day(pool.last_day)
        source_to_result = rates.convert_amount(1, source_currency, currency, rate_date)
        source_to_model = rates.convert_amount(1, source_currency, model_currency, rate_date)
        converter = Converter(rates, currency, model_currency, rate_date)
        financials = extract_financials(_replace_date(fields, as_of), converter)
        exchange_rate = source_to_result / source_to_model
        return cls(request, subject, fields, sources, pool, as_of, converter, financials, exchange_rate)

    @property
    def currency(self) -> str:
        return self.converter.currency

    @property
    def last_allowed_day(self) -> float:
        """The latest date that a comparable's value may have, or NaN for no limit."""
        return parse_day_range(self.request.as_of)[1] if self.request.as_of else math.nan

    def extract_model_financials(self) -> Financials:
        """Return the financials in the models' currency. Their `day` is the cutoff for links, or NaN."""
        converter = self.converter._replace(currency=self.sources.converter.currency)
        return extract_financials(_replace_date(self.fields, self.as_of), converter)

    def has_stored_context(self) -> bool:
        """Return whether the company is a stored one, overridden in nothing that a prediction depends on."""
        company, row = self.subject.company, self.subject.row
        if company is None or row is None:
            return company is None
        stored = self.sources.catalog.get_company(row)
        profit_columns = (
            _PROFIT_COLUMNS if "revenue" in stored.fields else _PROFIT_COLUMNS & stored.fields.keys()
        )
        has_same_links = (company.relations, company.affiliations) == (stored.relations, stored.affiliations)
        return (
            has_same_links
            and _find_changed_columns(company.fields, stored.fields) <= _UNREAD_COLUMNS | profit_columns
        )

    def get_identifying_company(self) -> Company:
        """Return the company to match duplicates with. Overridden amounts do not change who it is."""
        company, row = self.subject.company, self.subject.row
        if row is None:
            assert company is not None
            return company
        stored = self.sources.catalog.get_company(row)
        if company is None:
            return stored
        changed_columns = (
            _find_changed_columns(company.fields, stored.fields) - _STATEMENT_COLUMNS - _VALUE_COLUMNS
        )
        overrides = {name: value for name, value in company.fields.items() if name in changed_columns}
        return Company(
            cast(CompanyFields, stored.fields | overrides), company.relations, company.affiliations
        )

    def get_text_features(self) -> TextFeatures:
        """Return the stored features unless the text is overridden: encoding it again would add noise."""
        company, row = self.subject.company, self.subject.row
        if company and row is not None:
            changed_columns = _find_changed_columns(company.fields, self.sources.catalog.get_fields(row))
            if changed_columns.isdisjoint(_TEXT_COLUMNS):
                return self.sources.read_text_features(np.array([row]))
        return self.subject.text_features


def _replace_date(fields: CompanyFields, as_of: str | None) -> CompanyFields:
    return fields if as_of is None or as_of == fields.get("as_of") else fields | {"as_of": as_of}


def _find_changed_columns(fields: CompanyFields, stored: CompanyFields) -> set[str]:
    def normalize_value(value: object) -> object:
        return None if value == {} else value

    return {
        name
        for name in fields.keys() | stored.keys()
        if normalize_value(fields.get(name)) != normalize_value(stored.get(name))
    }
