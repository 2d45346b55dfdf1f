"""The part of a comps table's row that depends on no other company, and so can be cached."""

import math
from collections.abc import Callable, Container
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from peerscope_model.data.records import CompanyFields
from peerscope_model.data.schema import parse_day_range
from peerscope_model.graph.dated_edges import DatedEdges
from peerscope_model.valuation.financials import (
    Converter,
    Financials,
    drop_non_finite,
    extract_financials,
    extract_values,
    get_basis,
    has_any_field,
    has_inconsistent_figures,
)
from peerscope_model.valuation.multiples import build_comps_inputs
from peerscope_model.valuation.types import ComparableResult, FiguresResult, PoolBasis

MAX_STATEMENT_AGE_DAYS = 550
PEER_CACHE_SIZE = 20_000


def build_figures(financials: Financials) -> FiguresResult:
    return {
        "revenue": drop_non_finite(financials["revenue"]),
        "revenue_growth": drop_non_finite(financials["revenue_growth"]),
        "ebitda": drop_non_finite(financials["ebitda"]),
        "net_income": drop_non_finite(financials["net_income"]),
        "book_value": drop_non_finite(financials["book_value"]),
        "debt": drop_non_finite(financials["debt"]),
        "cash": drop_non_finite(financials["cash"]),
    }


def compute_revenue_per_employee(financials: Financials) -> float | None:
    revenue, employees = financials["revenue"], financials["employees"]
    return revenue / employees if revenue >= 1 and employees > 0 else None


class PeerRecord(NamedTuple):
    comps_inputs: bytes  # from `build_comps_inputs`; bytes concatenate much faster than arrays
    template: ComparableResult  # `CompsTable.build_comparables` completes a copy
    flags: tuple[str, ...]
    basis: PoolBasis
    has_value: bool
    log_value: float  # of its enterprise value, or of its equity value if that is not positive
    assumes_no_net_debt: bool
    is_lender: bool
    is_inconsistent: bool
    revenue_per_employee: float | None
    first_day: float
    last_day: float
    needs_rate_date: bool  # it is undated and in another currency, so it converts at the estimate's date

    @classmethod
    def from_fields(
        cls,
        fields: CompanyFields,
        converter: Converter,
        edge_count: float = math.nan,
        *,
        is_private: bool = False,
    ) -> Self:
        source_currency, as_of = fields.get("currency") or converter.default_currency, fields.get("as_of")
        # This raises if there is no rate.
        converter.rates.convert_amount(
            1, source_currency, converter.currency, as_of or converter.default_date
        )
        financials, (equity, enterprise) = (
            extract_financials(fields, converter),
            extract_values(fields, converter),
        )
        statements_date = fields.get("financials_as_of")
        has_old_statements = financials["day"] - parse_day_range(statements_date)[1] > MAX_STATEMENT_AGE_DAYS
        template: ComparableResult = {
            **build_figures(financials),
            "id": fields["id"],
            "name": fields.get("name") or fields["id"],
            "industry": fields.get("industry"),
            "country": fields.get("country"),
            "similarity": 0.0,
            "weight": 0.0,
            "as_of": as_of,
            "basis": get_basis(fields),
            "stale": False,
            "equity_value": drop_non_finite(equity),
            "enterprise_value": None if financials["lender"] else drop_non_finite(enterprise),
            "multiples": {},
            "flags": [],
        }
        if is_private:
            template["private"] = True
        return cls(
            comps_inputs=build_comps_inputs(financials, equity, enterprise, edge_count).tobytes(),
            template=template,
            flags=(f"Its statements date from {statements_date}.",) if has_old_statements else (),
            basis=get_basis(fields),
            has_value=equity > 0,
            log_value=math.log(
                enterprise if enterprise > 0 and not financials["lender"] else equity or math.nan
            ),
            assumes_no_net_debt="enterprise_value" not in fields
            and not has_any_field(financials, "debt", "cash"),
            is_lender=financials["lender"],
            is_inconsistent=has_inconsistent_figures(financials),
            revenue_per_employee=compute_revenue_per_employee(financials),
            first_day=financials["day"],
            last_day=financials["last_day"],
            needs_rate_date=source_currency != converter.currency and not as_of,
        )


class PeerReader:
    """An LRU cache of `PeerRecord` by row and currency. The same companies are peers in many requests."""

    def __init__(
        self,
        get_fields: Callable[[int], CompanyFields],
        converter: Converter,
        graph: DatedEdges,
        private_rows: Container[int] = (),
    ) -> None:
        def build_record(row: int, currency: str, date: str | None = None) -> PeerRecord:
            fields, edge_count = get_fields(row), math.nan
            if row < graph.company_count:
                edge_count = graph.count_edges(
                    np.array([row]), np.array(parse_day_range(fields.get("as_of"))[:1])
                ).item()
            dated_converter = converter._replace(currency=currency, default_date=date)
            return PeerRecord.from_fields(fields, dated_converter, edge_count, is_private=row in private_rows)

        self._build_record = build_record
        self._get_cached_record = lru_cache(PEER_CACHE_SIZE)(build_record)

    def read_peer(self, row: int, currency: str, date: str | None) -> PeerRecord:
        record = self._get_cached_record(row, currency)
        return self._build_record(row, currency, date) if record.needs_rate_date else record
