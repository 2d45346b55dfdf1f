"""Estimate a company's value, as JSON or as a downloadable comps table."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from peerscope.ingest import parse_company
from peerscope.reports.delimited import render_csv
from peerscope.reports.workbook import render_xlsx
from peerscope.services.resolution import (
    build_subjects,
    identify_company,
    list_state_warnings,
    list_unknown_column_warnings,
    normalize_company,
    resolve_excluded_rows,
    resolve_subject,
)
from peerscope.services.results import compute_allowed_mask
from peerscope.services.roll_forward import build_roll_forward
from peerscope.serving.state import ServingState
from peerscope_client.schemas.companies import CompanyRef
from peerscope_client.schemas.queries import ValuationQuery
from peerscope_client.schemas.valuation import Valuation
from peerscope_model.catalog import Catalog
from peerscope_model.data.dataset import Company
from peerscope_model.data.schema import MONEY_COLUMNS
from peerscope_model.engine import Engine, Subject
from peerscope_model.errors import InsufficientDataError
from peerscope_model.valuation.types import SuppliedPeer, ValuationRequest


def estimate_valuation(state: ServingState, request: ValuationQuery) -> Mapping[str, object] | bytes:
    """Return a `ValuationAnswer` as plain data, or the file's bytes if `request.format` is not JSON."""
    engine, catalog = state.engine, state.engine.catalog
    options = _build_options(engine, request)
    subject = resolve_subject(engine, request.company)
    try:
        result = engine.value_company(subject, options)
    except InsufficientDataError as error:
        if request.filter and error.field == "exclude":
            message = "Too few companies with a known value pass the filter."
            raise InsufficientDataError(message, remedy="Widen it.", field="filter") from error
        raise
    result["warnings"] += [
        *_list_currency_warnings(catalog, request.company),
        *list_unknown_column_warnings([request.company, *(request.peers or ()), *request.add_peers]),
        *list_state_warnings(state),
    ]
    response: dict[str, object] = {"snapshot": state.snapshot_id, **result}
    if request.last_value:
        response["roll_forward"] = build_roll_forward(engine, subject, request.last_value, options, result)
    if request.format != "json":
        valuation = Valuation.model_validate(response)
        return render_xlsx(valuation) if request.format == "xlsx" else render_csv(valuation).encode()
    if request.explain:
        explain, supplied = engine.create_explainer(subject), _index_supplied_peers(options)
        response["comparables"] = [
            {
                **peer,
                "reasons": explain(
                    supplied.get(peer["id"]) or engine.get_stored_subject(catalog.resolve_row(peer["id"]))
                ),
            }
            for peer in result["comparables"]
        ]
    return response


def _build_options(engine: Engine, request: ValuationQuery) -> ValuationRequest:
    company = request.company
    return ValuationRequest(
        peers=_resolve_peers(engine, request.peers, "peers") if request.peers else None,
        add_peers=_resolve_peers(engine, request.add_peers, "add_peers") if request.add_peers else [],
        k=request.k,
        exclude=_find_excluded_rows(engine.catalog, request),
        currency=request.currency.upper() if request.currency else None,
        basis=request.basis,
        as_of=parse_company({"as_of": request.as_of}).fields["as_of"] if request.as_of else None,
        supplied_columns=()
        if isinstance(company, str) or not request.as_of
        else normalize_company(company).fields,
        statistic=request.statistic,
        private_discount=request.private_discount or 0.0,
    )


def _resolve_peers(engine: Engine, peers: Sequence[CompanyRef], field: str) -> list[int | SuppliedPeer]:
    """Return the row of each stored peer, and the encoded company of each object."""
    companies = [identify_company(engine.catalog, peer, field, index) for index, peer in enumerate(peers)]
    return [
        SuppliedPeer(subject, company.fields, f"{field}[{index}]")
        if isinstance(company, Company)
        else company
        for index, (company, subject) in enumerate(
            zip(companies, build_subjects(engine, companies), strict=True)
        )
    ]


def _index_supplied_peers(options: ValuationRequest) -> dict[str, Subject]:
    """Return the subject of each peer that is an object, by its id in the response."""
    peers = [peer for peer in (*(options.peers or ()), *options.add_peers) if isinstance(peer, SuppliedPeer)]
    return {peer.id: cast(Subject, peer.subject) for peer in peers}


def _find_excluded_rows(catalog: Catalog, request: ValuationQuery) -> list[int]:
    """Return the rows that `exclude` names or that fail the filter."""
    if not request.filter:
        return resolve_excluded_rows(catalog, request.exclude)
    allowed_mask, _ = compute_allowed_mask(catalog, request)
    return np.flatnonzero(catalog.live_mask & ~allowed_mask).tolist()


def _list_currency_warnings(catalog: Catalog, company: CompanyRef) -> list[str]:
    """Warn if a stored company's currency is overridden but some amounts are not, since none is converted."""
    if (
        isinstance(company, str)
        or not company.currency
        or (row := catalog.find_row(company.id or "")) is None
    ):
        return []
    stored_fields, supplied_fields = catalog.get_fields(row), normalize_company(company).fields
    stored_currency, supplied_currency = stored_fields.get("currency"), supplied_fields.get("currency")
    unconverted = [name for name in MONEY_COLUMNS if stored_fields.get(name) and name not in supplied_fields]
    if not unconverted or stored_currency in (None, supplied_currency):
        return []
    return [
        f"The stored {', '.join(unconverted)} are in {stored_currency}, and are now read as "
        f"{supplied_currency} unconverted. "
        "For an answer in another currency, give `currency` beside `company`."
    ]
