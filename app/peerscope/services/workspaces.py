"""Read a workspace's own rows as it wrote them, without the shared data beneath."""

from bisect import bisect_right
from typing import TypedDict

from peerscope.services.companies import flatten_company
from peerscope.store.audit import list_endpoint_ids
from peerscope.store.workspace_edits import build_missing_company_error
from peerscope.store.workspace_rows import LINK_KINDS, WorkspaceRows
from peerscope_client.schemas.workspaces import PrivateCompaniesQuery
from peerscope_model.data.dataset import Company


class PrivateCompaniesResponse(TypedDict):
    """The `PrivateCompaniesAnswer` schema as plain data."""

    results: list[dict[str, object]]
    total: int
    next_cursor: str | None


def list_private_companies(rows: WorkspaceRows, query: PrivateCompaniesQuery) -> PrivateCompaniesResponse:
    companies = rows.parse_data().companies
    ids = sorted(companies)
    start = bisect_right(ids, query.cursor or "")
    page_ids = ids[start : start + query.k]
    flat_rows = (flatten_company(Company(companies[company_id].fields), None) for company_id in page_ids)
    return {
        "results": [{name: value for name, value in row.items() if value is not None} for row in flat_rows],
        "total": len(ids),
        "next_cursor": page_ids[-1] if start + query.k < len(ids) else None,
    }


def read_private_company(rows: WorkspaceRows, company_id: str) -> Company:
    """Return a private row with the private links that refer to it."""
    if (row := rows.find_company(company_id)) is None:
        raise build_missing_company_error(company_id)
    all_links = (
        [link_row.parse_values() for link_row in rows.list_visible_rows(kind)] for kind in LINK_KINDS
    )
    relations, affiliations = (
        [link for link in links if company_id in list_endpoint_ids([link])] for links in all_links
    )
    return Company(row.parse_values(), relations, affiliations)
