"""Read the stored data: all of it for a build, single companies, or the changes since a revision."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import NamedTuple, cast

import polars as pl
import sqlalchemy as sa

from peerscope.store import bulk, history, history_blocks, import_log, relations, rows, tables, vectors
from peerscope.store.database import has_revision, read_revision, read_revision_token
from peerscope.store.shared_links import read_shared_relations
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company, Dataset
from peerscope_model.data.latest_figures import LACKS_FIGURES, fill_latest_figures
from peerscope_model.data.records import Affiliation, iter_company_fields


class CachedCompany(NamedTuple):
    company: Company
    endpoint_ids: frozenset[str]  # The sources and targets of its relations.


@dataclass(frozen=True)
class ChangeSet:
    """The companies written or deleted after `base_revision`, as of `revision`."""

    base_revision: int
    revision: int
    changed_companies: list[Company]  # Sorted by id, each with all its links.
    deleted_ids: set[str]
    is_truncated: bool  # Imported changes over the limit are omitted until the next build.
    # The changed companies by id, which the next `read_changes` call reuses.
    company_cache: dict[str, CachedCompany] = field(default_factory=dict, compare=False, repr=False)
    revision_token: str | None = None


def _drop_nulls(row: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in row.items() if value is not None}


def read_exchange_rates(connection: sa.Connection) -> pl.DataFrame:
    table = tables.exchange_rates
    rates = bulk.read_frame(connection, rows.build_select(table, "revision")).sort("revision")
    return rates.unique(tables.get_key_columns(table), keep="last").drop("revision")


def read_dataset(connection: sa.Connection, *, include_derived: bool) -> Dataset:
    company_query = rows.build_select(tables.companies, "origin", "revision")
    companies = rows.select_latest_rows(bulk.read_frame(connection, company_query)).rechunk()
    dated_figures = history.read_history(connection, companies, include_replaced=include_derived)
    verdict_relations = schema.RELATIONS.to_frame()
    if include_derived:
        verdict_relations = read_shared_relations(connection, companies["id"])
        companies = fill_latest_figures(companies, history_blocks.read_latest_entries(connection))
    dataset = Dataset.from_tables(
        rows.split_keywords(companies),
        relations.read_all_relations(connection, companies["id"], verdict_relations),
        bulk.read_frame(connection, rows.build_select(tables.affiliations)).unique(),
        rows.select_latest_rows(bulk.read_frame(connection, rows.build_select(tables.parties, "revision"))),
        exchange_rates=read_exchange_rates(connection),
    )
    dataset = replace(dataset, history=dated_figures, erased_ids=_read_erased_ids(connection))
    # Vectors are read last, after the memory used to sort the relations has been freed.
    return replace(dataset, vectors=vectors.read_vectors(connection, companies))


def _read_erased_ids(connection: sa.Connection) -> frozenset[str]:
    """Return the ids of the companies that were deleted over HTTP."""
    pins, companies = tables.pins, tables.companies
    is_stored = sa.exists().where(companies.c.id == pins.c.key)
    return frozenset(
        connection.scalars(sa.select(pins.c.key).where(pins.c.kind == companies.name, ~is_stored))
    )


def read_affiliations(connection: sa.Connection, company_ids: Collection[str]) -> pl.DataFrame:
    table = tables.affiliations
    conditions = bulk.build_in_conditions(table.c.company, company_ids)
    return bulk.read_frame(connection, rows.build_select(table), conditions).unique().sort(pl.all())


def read_company_rows(connection: sa.Connection, ids: Collection[str], *extra_columns: str) -> pl.DataFrame:
    """Return the visible row of each stored id in `ids`."""
    query = rows.build_select(tables.companies, "revision", *extra_columns)
    conditions = bulk.build_in_conditions(tables.companies.c.id, ids)
    return rows.select_latest_rows(bulk.read_frame(connection, query, conditions)).drop("revision")


def read_companies(connection: sa.Connection, ids: Collection[str]) -> dict[str, Company]:
    """Return the stored companies among `ids`, by id. Links to companies that aren't stored are omitted."""
    company_rows = rows.split_keywords(read_company_rows(connection, ids))
    if incomplete_ids := company_rows.filter(LACKS_FIGURES)["id"].to_list():
        latest_entries = history_blocks.read_latest_entries(connection, incomplete_ids)
        company_rows = fill_latest_figures(company_rows, latest_entries)
    companies = {fields["id"]: Company(fields) for fields in iter_company_fields(company_rows)}
    for relation in relations.read_incident_relations(connection, companies):
        for endpoint_id in (relation["source"], relation["target"]):
            if endpoint_id in companies:
                companies[endpoint_id].relations.append(relation)
    for row in read_affiliations(connection, companies).iter_rows(named=True):
        companies[row["company"]].affiliations.append(cast(Affiliation, _drop_nulls(row)))
    return companies


def _read_cache_entries(connection: sa.Connection, ids: Collection[str]) -> dict[str, CachedCompany]:
    get_source, get_target = itemgetter("source"), itemgetter("target")
    return {
        company_id: CachedCompany(
            company, frozenset([*map(get_source, company.relations), *map(get_target, company.relations)])
        )
        for company_id, company in read_companies(connection, ids).items()
    }


def _refresh_cache(connection: sa.Connection, previous: ChangeSet) -> dict[str, CachedCompany]:
    """Return the companies written since `previous`, and the entries of its cache that are still valid."""
    change, cache_size = tables.changes.c, len(previous.company_cache)
    query = sa.select(change.id).where(change.revision > previous.revision).limit(cache_size)
    written_ids = set(connection.scalars(query))
    if len(written_ids) == cache_size:
        return {}  # Reading every company again is cheaper.
    written, cache = _read_cache_entries(connection, written_ids), previous.company_cache.copy()
    # Writing a link marks both endpoints as changed, but creating or deleting a company marks only itself.
    # An entry is therefore also stale if its set of written neighbors has changed.
    written_neighbors = defaultdict[str, set[str]](set)
    for company_id, entry in written.items():
        for neighbor_id in cache.keys() & entry.endpoint_ids:
            written_neighbors[neighbor_id].add(company_id)
    former_neighbor_ids = [
        company_id for company_id, entry in cache.items() if not entry.endpoint_ids.isdisjoint(written_ids)
    ]
    for company_id in {*former_neighbor_ids, *written_neighbors, *written_ids} & cache.keys():
        if (
            company_id in written_ids
            or cache[company_id].endpoint_ids & written_ids != written_neighbors[company_id]
        ):
            del cache[company_id]
    return cache | written


def read_changes(
    connection: sa.Connection, base_revision: int, limit: int, previous: ChangeSet | None
) -> ChangeSet:
    revision, change = read_revision(connection), tables.changes.c
    if previous and not has_revision(connection, previous.revision, previous.revision_token):
        previous = None  # A backup was restored.
    is_truncated = import_log.exceeds_limit(connection, base_revision, limit)
    # If neither change set is truncated, only the revisions after `previous` need to be scanned.
    if (
        previous
        and previous.base_revision == base_revision
        and not previous.is_truncated
        and not is_truncated
    ):
        scanned = previous
    else:
        scanned = ChangeSet(base_revision, base_revision, [], set(), is_truncated=False)

    query = sa.select(change.id).where(change.revision > max(base_revision, scanned.revision))
    deleted_ids = set(connection.scalars(query.where(~sa.exists().where(tables.companies.c.id == change.id))))
    if is_truncated:
        changed_ids = import_log.read_visible_ids(connection, base_revision, limit)
        # A removed company that a hidden import adds again must not revert to its row in the snapshot.
        deleted_ids |= set(connection.scalars(query.where(change.removed > base_revision))) - changed_ids
    else:
        changed_ids = set(connection.scalars(query))
    deleted_ids |= scanned.deleted_ids - changed_ids
    changed_ids = changed_ids.union(scanned.company_cache) - deleted_ids

    entries = _refresh_cache(connection, previous) if previous else {}
    if uncached_ids := changed_ids.difference(entries):
        entries |= _read_cache_entries(connection, uncached_ids)
    cache = {company_id: entries[company_id] for company_id in sorted(entries) if company_id in changed_ids}
    changed_companies = [entry.company for entry in cache.values()]
    token = read_revision_token(connection, revision)
    return ChangeSet(base_revision, revision, changed_companies, deleted_ids, is_truncated, cache, token)
