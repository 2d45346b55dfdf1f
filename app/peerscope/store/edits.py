"""Writes made over HTTP. Each pins the keys that it writes, so that no later import overwrites them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import polars as pl
import sqlalchemy as sa

from peerscope.store import bulk, reads, relations, rows, tables
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.merging import is_superseded
from peerscope_model.data.records import build_company_table
from peerscope_model.errors import InvalidInputError, NotFoundError

# A relation or an affiliation, by column name. A missing column is null.
type LinkRow = Mapping[str, object]
# A relation's source and target, or an affiliation's company and party.
type Endpoints = tuple[object, object]

_SYMMETRIC_TYPES = (schema.COMPETITOR, schema.SIMILAR)


def _replace_rows(
    connection: sa.Connection, table: sa.Table, keys: pl.DataFrame, new_rows: pl.DataFrame
) -> None:
    """Pin `keys`, delete their rows from every origin, and insert `new_rows`."""
    keys = keys.select(tables.get_key_columns(table)).unique()
    pins = keys.select(rows.build_pin_expression(table), kind=pl.lit(table.name))
    bulk.upsert_rows(connection, tables.pins, pins)
    if table is tables.relations:
        relations.delete_relations(connection, keys)
        relations.insert_edited_relations(connection, new_rows)
    else:
        bulk.delete_rows(connection, table, keys)
        bulk.insert_rows(connection, table, new_rows.with_columns(origin=pl.lit(tables.HTTP_ORIGIN)))


def require_stored_ids(connection: sa.Connection, ids: set[str], field: str) -> None:
    if missing_ids := sorted(ids - rows.read_company_ids(connection, ids)):
        raise NotFoundError(
            f"No company has the id {missing_ids[0]!r}.",
            remedy="Use the id of a stored company; nothing was written.",
            field=field,
            missing=missing_ids[:20],
        )


def put_companies(connection: sa.Connection, revision: int, companies: Sequence[Company]) -> None:
    fields_by_id, new_relations, new_affiliations = {}, list[LinkRow](), list[LinkRow]()
    for company in companies:
        if not company.id:
            raise InvalidInputError("A stored company needs an id.", remedy="Set its `id`.", field="id")
        fields_by_id[company.id] = company.fields
        new_relations += [
            {**link, "source": link.get("source") or company.id, "target": link.get("target") or company.id}
            for link in company.relations
        ]
        new_affiliations += [{**link, "company": company.id} for link in company.affiliations]
    new_rows = rows.convert_to_stored(tables.companies, build_company_table(fields_by_id.values()))
    old_rows = reads.read_company_rows(connection, fields_by_id, "vector")
    rows.record_history(connection, old_rows, new_rows, revision)
    new_rows = new_rows.join(old_rows.select("id", "vector"), on="id", how="left")
    _replace_rows(connection, tables.companies, new_rows, new_rows.with_columns(revision=revision))
    rows.record_changes(connection, fields_by_id, revision, is_edit=True)
    for table, links in ((tables.relations, new_relations), (tables.affiliations, new_affiliations)):
        if links:
            put_links(connection, revision, table, links)


def delete_companies(connection: sa.Connection, revision: int, ids: Collection[str]) -> None:
    unique_ids = set(ids)
    require_stored_ids(connection, unique_ids, "id")
    keys = pl.DataFrame({"id": list(unique_ids)}, schema={"id": pl.String})
    _replace_rows(connection, tables.companies, keys, keys.clear())
    relations.delete_incident_relations(connection, unique_ids)
    for column in (tables.affiliations.c.company, tables.history.c.id, tables.imported_history.c.id):
        for condition in bulk.build_in_conditions(column, unique_ids):
            connection.execute(column.table.delete().where(condition))
    rows.record_changes(connection, unique_ids, revision, is_edit=True)
    rows.record_removals(connection, unique_ids, revision)


def _build_link_frame(table: sa.Table, links: Sequence[LinkRow]) -> pl.DataFrame:
    return schema.build_table(links, tables.get_frame_schema(table))


def _get_endpoints(table: sa.Table, link: LinkRow) -> Endpoints:
    first_column, second_column = tables.get_key_columns(table)[:2]
    return link[first_column], link[second_column]


def _read_links_by_endpoints(
    connection: sa.Connection, table: sa.Table, links: Sequence[LinkRow]
) -> dict[Endpoints, list[LinkRow]]:
    """Return the stored links of the companies that `links` refer to, grouped by their endpoints."""
    read_links = relations.read_relations_between if table is tables.relations else reads.read_affiliations
    company_ids = rows.collect_endpoint_ids(table, _build_link_frame(table, links))
    groups = defaultdict[Endpoints, list[LinkRow]](list)
    for link in read_links(connection, company_ids).iter_rows(named=True):
        groups[_get_endpoints(table, link)].append(link)
    return groups


def _replace_links(
    connection: sa.Connection, revision: int, table: sa.Table, keys: pl.DataFrame, links: Sequence[LinkRow]
) -> None:
    """Replace the stored links under `keys` by the `links` that have one of those keys."""
    new_rows = _build_link_frame(table, links).join(keys, on=tables.get_key_columns(table), how="semi")
    _replace_rows(connection, table, keys, new_rows)
    rows.record_changes(connection, rows.collect_endpoint_ids(table, keys), revision, is_edit=True)


def _is_superseded(table: sa.Table, old_link: LinkRow, new_link: LinkRow) -> bool:
    has_same_key = all(old_link[name] == new_link[name] for name in tables.get_key_columns(table))
    return has_same_key and is_superseded(old_link, new_link)


def put_links(connection: sa.Connection, revision: int, table: sa.Table, links: Sequence[LinkRow]) -> None:
    """Add `links`. Each replaces a stored link with the same key, unless that has another date or role."""
    new_rows = rows.convert_to_stored(table, _build_link_frame(table, links))
    new_rows = schema.conform_table(new_rows, tables.get_frame_schema(table))
    for name in tables.get_key_columns(table):
        if new_rows[name].has_nulls():
            raise InvalidInputError(f"A link has no {name}.", remedy=f"Set its `{name}`.", field=name)
    if table is tables.relations and (new_rows["source"] == new_rows["target"]).any():
        raise InvalidInputError(
            "A relation links a company to itself.",
            remedy="Use different ids for `source` and `target`.",
            field="target",
        )
    require_stored_ids(connection, rows.collect_endpoint_ids(table, new_rows), table.name)
    groups = _read_links_by_endpoints(connection, table, links)
    for new_link in new_rows.iter_rows(named=True):
        group = groups[_get_endpoints(table, new_link)]
        group[:] = [old_link for old_link in group if not _is_superseded(table, old_link, new_link)]
        group.append(new_link)
    _replace_links(connection, revision, table, new_rows, [*group for group in groups.values()])


def delete_links(
    connection: sa.Connection, revision: int, table: sa.Table, patterns: Sequence[LinkRow]
) -> None:
    """Delete the links that match every column of a pattern. A symmetric relation matches either way."""
    groups = _read_links_by_endpoints(connection, table, patterns)
    deleted_links: list[LinkRow] = []
    for index, pattern in enumerate(patterns):
        endpoints = _get_endpoints(table, pattern)
        required = {name: pattern[name] for name in ("type", "kind", "role", "date") if pattern.get(name)}
        candidates = [
            *groups.get(endpoints, ()),
            *(link for link in groups.get(endpoints[::-1], ()) if link.get("type") in _SYMMETRIC_TYPES),
        ]
        matches = [link for link in candidates if required.items() <= link.items()]
        if not matches:
            raise NotFoundError(
                f"No matching link connects {endpoints[0]!r} to {endpoints[1]!r}.",
                remedy="GET /companies/{id} lists a company's links; nothing was deleted.",
                field=f"{table.name}[{index}]",
            )
        deleted_links += matches
    deleted_identities = set(map(id, deleted_links))
    remaining_links = [
        link for group in groups.values() for link in group if id(link) not in deleted_identities
    ]
    # Pin the reverse direction too, or an import that swaps source and target would restore the relation.
    reversed_links = [
        {**link, "source": link["target"], "target": link["source"]}
        for link in deleted_links
        if link.get("type") in _SYMMETRIC_TYPES
    ]
    keys = _build_link_frame(table, [*deleted_links, *reversed_links])
    _replace_links(connection, revision, table, keys, remaining_links)
