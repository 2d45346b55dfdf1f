"""The subject's own statements on the start and end dates, and the sentences that describe its features."""

import math
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.data.money import format_amount
from peerscope_model.data.records import CompanyFields
from peerscope_model.valuation.financials import Converter, is_lender
from peerscope_model.valuation.known_figures import apply_overrides, is_known_later
from peerscope_model.valuation.roll_forward import features
from peerscope_model.valuation.roll_forward.series import MAX_DAY, STATEMENT_COLUMNS, STATEMENT_FIELDS, Series
from peerscope_model.valuation.types import SubjectCompany, ValuationRequest

MAX_GROWTH_YEARS = 2.0  # `revenue_growth` is extrapolated no further
_NON_LENDER_FEATURES = [
    features.FEATURE_INDEXES[name] for name in ("cash_generation", "free_cash_flow", "net_debt")
]


@dataclass(frozen=True)
class OwnFigures:
    fields: CompanyFields  # as known on the end date
    earlier: np.ndarray  # `STATEMENT_COLUMNS`, in the currency of `fields`
    later: np.ndarray
    is_stale: bool  # both are of one fiscal period, so they differ only by overrides

    @classmethod
    def from_subject(
        cls,
        catalog: Catalog,
        statements: Series,
        subject: SubjectCompany,
        options: ValuationRequest,
        start: float,
        end: float,
    ) -> Self:
        fields = subject.company.fields if subject.company else catalog.get_fields(subject.row or 0)
        earlier = CompanyFields()
        if subject.row is not None:
            earlier = _read_known_fields(catalog, statements, subject.row, start)
            if options.as_of:
                known = _read_known_fields(catalog, statements, subject.row, end)
                fields = apply_overrides(known, fields, options.supplied_columns)
        currency = fields.get("currency") or catalog.currency
        rate = Converter(catalog.exchange_rates, currency, catalog.currency).get_rate(earlier)
        earlier_date, later_date = (
            each.get("financials_as_of") or each.get("as_of") for each in (earlier, fields)
        )
        # Undated figures count as the current ones.
        earlier_statements = _read_statements(earlier) * (rate if earlier_date else math.nan)
        is_stale = earlier_date == later_date and not np.isnan(earlier_statements).all()
        return cls(fields, earlier_statements, _read_statements(fields), is_stale)

    def compute_measures(self, traits: np.ndarray, years: float) -> np.ndarray:
        """Return a measure for each feature, or NaN. `traits` are the first of them."""
        measures = np.append(
            traits, features.compute_statement_measures(self.earlier[None], self.later[None])
        )
        if (
            math.isnan(measures[features.REVENUE])
            and (growth := self.fields.get("revenue_growth")) is not None
        ):
            measures[features.REVENUE] = math.log1p(max(growth, -0.99)) * min(years, MAX_GROWTH_YEARS)
        if is_lender(self.fields):
            measures[_NON_LENDER_FEATURES] = math.nan
        return measures

    def mark_share_classes(self, earlier_statements: np.ndarray) -> np.ndarray:
        """Return a mask of the companies with the subject's revenue and EBITDA. Their values are its own."""
        return (earlier_statements[:, :2] == self.earlier[:2]).all(axis=1) & (self.earlier[0] > 0)

    def get_amounts(self, name: str) -> np.ndarray:
        """Return the earlier and the later amount of the feature `name`, which is a change."""
        statements = np.array([self.earlier, self.later])
        if name == "net_debt":
            return features.compute_net_debts(statements)
        return statements[:, STATEMENT_COLUMNS.index(name)]

    def describe_feature(self, feature: features.Feature, measure: float, peer_measure: float) -> str:
        """Return a sentence with the company's measure, beside `peer_measure` unless that is NaN."""
        own = feature.format_measure(measure)
        peers = (
            ""
            if math.isnan(peer_measure)
            else f", against {feature.format_measure(peer_measure)} for its peers"
        )
        if not feature.prior:
            return f"{feature.label} is {own}{peers}."
        earlier, later = self.get_amounts(feature.name)
        if math.isnan(earlier + later) or (feature.name == "revenue" and earlier < 1):
            return f"`revenue_growth` implies a change in revenue of {own}{peers}."
        if feature.name != "net_debt" and earlier > 0:
            own = features.format_change(later / max(earlier, 1) - 1)
        return f"{feature.label} went from {format_amount(earlier)} to {format_amount(later)} ({own}){peers}."


def _read_known_fields(catalog: Catalog, statements: Series, row: int, day: float) -> CompanyFields:
    """Return the stored fields, with the statements known on `day`. `select_known_figures` takes 30 ms."""
    fields = catalog.get_fields(row)
    index, last_index = statements.find_latest_indexes(np.array([row]), np.array([day, MAX_DAY])).tolist()
    if last_index < 0 and not is_known_later(fields, day):
        return fields
    entry = statements.table.row(index, named=True) if index >= 0 else {}
    known = {name: entry.get(name) for name in STATEMENT_FIELDS if name != "currency" or entry}
    return cast(CompanyFields, {name: value for name, value in (fields | known).items() if value is not None})


def _read_statements(fields: CompanyFields) -> np.ndarray:
    return np.array([fields.get(name) for name in STATEMENT_COLUMNS], float)
