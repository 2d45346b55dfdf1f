"""Look up companies, and validate writes of companies, relations and affiliations."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict, cast

import msgspec
from pydantic import BaseModel

from peerscope.ingest import parse_affiliation, parse_relation
from peerscope.services.resolution import (
    PRIVATE_FIELDS_KEY,
    PRIVATE_KEY,
    normalize_company,
    prefix_error_field,
)
from peerscope.services.results import encode_summaries
from peerscope.serving.state import ServingState
from peerscope_client.schemas.base import MAX_LIST_LENGTH
from peerscope_client.schemas.companies import AffiliationIn, CompanyIn, RelationIn
from peerscope_model.catalog import Catalog
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import Affiliation, CompanyFields, Relation
from peerscope_model.errors import InvalidInputError, NotFoundError
from peerscope_model.graph.interleaving import select_top_links

SUGGESTION_COUNT = 5
# The maximum number of relations, and of affiliations, in a response: as many as a write accepts.
MAX_LINKS = MAX_LIST_LENGTH
OMITTED_LINKS_KEY = "omitted_links"
# Response keys that an attribute of the same name must not occupy.
_RESERVED_KEYS = ("snapshot", "relations", "affiliations", OMITTED_LINKS_KEY, PRIVATE_FIELDS_KEY)


class SearchResponse(TypedDict):
    """The `SearchAnswer` schema, with its results already encoded."""

    snapshot: str
    results: msgspec.Raw


def search_companies(state: ServingState, text: str, limit: int) -> SearchResponse:
    catalog = state.engine.catalog
    fragments = catalog.get_summary_fragments(catalog.search_rows(text, limit))
    return {"snapshot": state.snapshot_id, "results": encode_summaries(fragments)}


def require_row(catalog: Catalog, company_id: str) -> int:
    """Return the row of an exact id. With name resolution, a deleted company's URL could match another."""
    row = catalog.find_row(company_id)
    if row is None:
        raise NotFoundError(
            f"No company has the id {company_id!r}.",
            remedy="Find its id with GET /companies?q=.",
            field="id",
            suggestions=catalog.get_summaries(catalog.search_rows(company_id, SUGGESTION_COUNT)),
        )
    return row


def get_company(state: ServingState, company_id: str, *, include_links: bool) -> dict[str, object]:
    catalog = state.engine.catalog
    row = require_row(catalog, company_id)
    private_fields = private.fields if (private := catalog.overlay.private_rows.get(row)) else None
    if not include_links:
        return flatten_company(
            Company(catalog.get_fields(row)), state.snapshot_id, private_fields=private_fields
        )
    company, omitted_count = load_company_with_links(catalog, row, MAX_LINKS)
    response = flatten_company(company, state.snapshot_id, include_links=True, private_fields=private_fields)
    if omitted_count:
        response[OMITTED_LINKS_KEY] = omitted_count
    return response


def load_company_with_links(catalog: Catalog, row: int, limit: int) -> tuple[Company, int]:
    """Return a company with up to `limit` relations and `limit` affiliations, and the number omitted.

    The links that are kept are the strongest of each type.
    """
    relations, omitted_count = catalog.get_top_relations(row, limit)
    affiliations = catalog.get_affiliations(row)
    top_affiliations = select_top_links(affiliations, limit, "kind")
    omitted_count += len(affiliations) - len(top_affiliations)
    return Company(catalog.get_fields(row), relations, top_affiliations), omitted_count


def flatten_company(
    company: Company,
    snapshot_id: str | None,
    *,
    include_links: bool = False,
    private_fields: CompanyFields | None = None,
) -> dict[str, object]:
    """Return the `CompanyOut` schema: every column, then the attributes as top-level keys."""
    response = {name: company.fields.get(name) for name in schema.COMPANIES if name != "attributes"}
    for name, value in (company.fields.get("attributes") or {}).items():
        if name not in _RESERVED_KEYS:
            response.setdefault(name, value)
    if include_links:
        response["relations"] = [_flatten_link(link, schema.RELATIONS) for link in company.relations]
        response["affiliations"] = [_flatten_link(link, schema.AFFILIATIONS) for link in company.affiliations]
    if private_fields:
        names = {name for name, value in private_fields.items() if value is not None} - {"id", "attributes"}
        response[PRIVATE_KEY] = True
        response[PRIVATE_FIELDS_KEY] = sorted(names.union(private_fields.get("attributes") or ()))
    return response | {"snapshot": snapshot_id}


def _flatten_link(link: Mapping[str, object], columns: Iterable[str]) -> dict[str, object]:
    marker = {PRIVATE_KEY: True} if link.get(PRIVATE_KEY) else {}
    return {**{name: link.get(name) for name in columns}, **marker}


def validate_company_write(body: CompanyIn, company_id: str | None, *, private: bool = False) -> Company:
    """Return the normalized company to store under `company_id`. A `private` one needs no name."""
    if not company_id or not company_id.strip():
        raise InvalidInputError("A company to store has no id.", remedy="Add an `id`.", field="id")
    if body.id not in (None, company_id):
        message = "The id in the body differs from the id in the path."
        raise InvalidInputError(message, remedy="Make them the same.", field="id")
    extra = body.model_extra or {}  # A GET response may include these keys, and must be accepted as input.
    extra.pop(OMITTED_LINKS_KEY, None)
    if PRIVATE_FIELDS_KEY in extra and not private:
        raise InvalidInputError(
            "The company has private values, which this write would show to every workspace.",
            remedy=f"Write it to /workspace/companies, or remove `{PRIVATE_FIELDS_KEY}` to share it.",
            field=PRIVATE_FIELDS_KEY,
        )
    company = normalize_company(body, id=company_id)
    if company.id != company_id:
        raise InvalidInputError("The id has leading or trailing whitespace.", remedy="Remove it.", field="id")
    if private:  # A null is an unknown value, so the shared one shows.
        fields = {name: value for name, value in company.fields.items() if value is not None}
        return replace(company, fields=cast(CompanyFields, fields))
    if not company.fields.get("name"):
        remedy = "A write replaces the whole company, so give every column that it should keep."
        raise InvalidInputError("The company has no name.", remedy=remedy, field="name")
    return company


def validate_company_writes(bodies: Sequence[CompanyIn], *, private: bool = False) -> list[Company]:
    companies: dict[str | None, Company] = {}
    for index, body in enumerate(bodies):
        with prefix_error_field(f"companies[{index}]"):
            if body.id in companies:
                raise InvalidInputError(f"The id {body.id!r} is given twice.", remedy="Keep one.", field="id")
            companies[body.id] = validate_company_write(body, body.id, private=private)
    return list(companies.values())


def validate_relations(relations: Sequence[RelationIn]) -> list[Relation]:
    return _normalize_links(relations, parse_relation, "relations")


def validate_affiliations(affiliations: Sequence[AffiliationIn]) -> list[Affiliation]:
    return _normalize_links(affiliations, parse_affiliation, "affiliations")


def _normalize_links[Link](
    links: Sequence[BaseModel], normalize: Callable[[Mapping[str, object]], Link], field: str
) -> list[Link]:
    normalized_links = []
    for index, link in enumerate(links):
        with prefix_error_field(f"{field}[{index}]"):
            normalized_links.append(normalize(link.model_dump(exclude_none=True)))
    return normalized_links
