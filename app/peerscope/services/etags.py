"""Entity tags. They are digests of content, so they agree across replicas, builds and restores."""

import hashlib

import msgspec
import sqlalchemy as sa

from peerscope.serving.state import ServingState
from peerscope.store import Store, reads, rows, tables
from peerscope.store.lists import SavedList
from peerscope_model.data.records import CompanyFields, iter_company_fields


def compute_etag(content: object) -> str:
    """Return the quoted tag of a JSON value. The order of an object's keys does not affect it."""
    return f'"{hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()[:32]}"'


def compute_company_etag(fields: CompanyFields) -> str:
    """Return the tag of a company's columns and attributes. A write only adds links, so they are omitted."""
    return compute_etag({name: value for name, value in fields.items() if value not in (None, [], {})})


def compute_list_etag(saved: SavedList) -> str:
    return compute_etag([saved.name, saved.seeds, saved.verdicts, saved.filter, saved.shared])


def read_company_etags(
    connection: sa.Connection, shared_state: ServingState | None, company_id: str
) -> set[str]:
    """Return the current tags of a shared company, or none if it is not stored.

    One is of the stored row. The other is of the served row, as `GET` returns it, which may take figures
    from the company's history, or lack an import that waits for a build.
    """
    company_rows = rows.split_keywords(reads.read_company_rows(connection, [company_id]))
    etags = set(map(compute_company_etag, iter_company_fields(company_rows)))
    if etags and shared_state and (served_etag := find_served_etag(shared_state, company_id)):
        query = sa.select(tables.changes.c.revision).where(tables.changes.c.id == company_id)
        if (connection.scalar(query) or 0) <= shared_state.revision:  # This replica is not behind.
            etags.add(served_etag)
    return etags


def find_served_etag(state: ServingState, company_id: str) -> str | None:
    catalog = state.engine.catalog
    row = catalog.find_row(company_id)
    return None if row is None else compute_company_etag(catalog.get_fields(row))


def find_written_etag(
    store: Store, shared_state: ServingState | None, company_id: str, written_fields: CompanyFields
) -> str:
    """Return the tag that `GET` gives `written_fields`, and never that of another client's later write."""
    written_etag = compute_company_etag(written_fields)
    served_etag = find_served_etag(shared_state, company_id) if shared_state else None
    if served_etag is None or served_etag == written_etag:
        return written_etag
    with store.database.begin_read() as connection:
        current_etags = read_company_etags(connection, shared_state, company_id)
    return served_etag if current_etags == {written_etag, served_etag} else written_etag
