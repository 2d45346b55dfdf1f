"""The operations on companies, links and lists, without I/O. Each is a method of both clients."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from peerscope_client.messages import (
    Companies,
    Records,
    build_company_path,
    fetch_model,
    parse_response,
    to_list,
)
from peerscope_client.results import RESPONSE_MODELS, Matches
from peerscope_client.retries import Operation, Request, build_write_request
from peerscope_client.schemas.companies import CompanyOut, Written
from peerscope_client.schemas.lists import ListOut, ListsAnswer, Verdict
from peerscope_client.schemas.views import FacetsAnswer, GraphAnswer, MapAnswer, Readiness


class StoredCompany(CompanyOut):
    """The response of `company` and `put_company`."""

    _etag: str | None = None

    @property
    def etag(self) -> str | None:
        """The version that was read or written, for `if_match`."""
        return self._etag


def _fetch_company(http_request: Request) -> Operation[StoredCompany]:
    response = yield http_request
    stored_company = parse_response(StoredCompany, response)
    stored_company._etag = response.headers.get("ETag")
    return stored_company


def search(text: str, k: int = 10) -> Operation[Matches]:
    """Find companies whose name, id or domain starts with `text`, or nearly so."""
    return fetch_model(Matches, Request("GET", "/companies", params={"q": text, "k": k}))


def company(id: str, *, links: bool = False) -> Operation[StoredCompany]:
    """Fetch all columns of a company and, with `links`, its relations and affiliations."""
    return _fetch_company(Request("GET", build_company_path(id), params={"links": links}))


def put_company(company: Mapping[str, object], *, if_match: str | None = None) -> Operation[StoredCompany]:
    """Create or replace the company with this `id`. With `if_match`, only if that is still its `etag`."""
    if not company.get("id"):
        raise ValueError("company has no id.")
    path = build_company_path(str(company["id"]))
    return _fetch_company(build_write_request("PUT", path, company, if_match=if_match))


def put_companies(companies: Records) -> Operation[Written]:
    """Create or replace companies atomically. Each needs an `id`."""
    return fetch_model(Written, build_write_request("POST", "/companies", {"companies": to_list(companies)}))


def delete_company(id: str, *, if_match: str | None = None) -> Operation[Written]:
    """Delete the company with this `id`. With `if_match`, only if that is still its `etag`."""
    return fetch_model(Written, build_write_request("DELETE", build_company_path(id), if_match=if_match))


def put_relations(relations: Records) -> Operation[Written]:
    """Write relations between stored companies."""
    return fetch_model(Written, build_write_request("POST", "/relations", {"relations": to_list(relations)}))


def put_affiliations(affiliations: Records) -> Operation[Written]:
    """Write affiliations between stored companies and people, investors or other parties."""
    return fetch_model(
        Written, build_write_request("POST", "/affiliations", {"affiliations": to_list(affiliations)})
    )


def market_map(companies: Companies) -> Operation[MapAnswer]:
    """Project `companies` onto two dimensions, so that similar companies are close."""
    return fetch_model(MapAnswer, Request("POST", "/map", {"companies": to_list(companies)}))


def graph(id: str, *, depth: Literal[1, 2] = 1) -> Operation[GraphAnswer]:
    """Fetch the companies, people and investors within `depth` links of a company."""
    path = f"{build_company_path(id)}/graph"
    return fetch_model(GraphAnswer, Request("GET", path, params={"depth": depth}))


def facets() -> Operation[FacetsAnswer]:
    """Fetch the filterable columns and their values."""
    return fetch_model(FacetsAnswer, Request("GET", "/facets"))


def ready() -> Operation[Readiness]:
    """Fetch the readiness status of the service."""
    return fetch_model(Readiness, Request("GET", "/readyz"))


def lists() -> Operation[list[ListOut]]:
    """Fetch the saved lists of the API key's workspace."""
    page = yield from fetch_model(ListsAnswer, Request("GET", "/lists"))
    results = page.results
    while cursor := page.next_cursor:
        page = yield from fetch_model(ListsAnswer, Request("GET", "/lists", params={"cursor": cursor}))
        results += page.results
    return results


def create_list(
    name: str, seeds: Sequence[str], *, verdicts: Mapping[str, Verdict] | None = None, shared: bool = False
) -> Operation[ListOut]:
    """Create a saved list in the API key's workspace."""
    body = {"name": name, "seeds": to_list(seeds), "verdicts": verdicts or {}, "shared": shared}
    return fetch_model(ListOut, build_write_request("POST", "/lists", body))


def request(method: str, path: str, body: object = None, *, if_match: str | None = None) -> Operation[Any]:
    """Call any other endpoint, with the same key and errors. Return its JSON, or None for an empty body."""
    if method.upper() == "GET" or path.strip("/") in (*RESPONSE_MODELS, "map"):
        response = yield Request(method, path, body)
    else:
        response = yield build_write_request(method, path, body, if_match=if_match)
    return response.json() if response.content else None
