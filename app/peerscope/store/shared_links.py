"""The peer links that shared lists add to a build. Training samples links, so their number is bounded."""

import heapq
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from peerscope.store import tables
from peerscope_model.data import schema

MAX_LINKS_PER_LIST = 200
# A workspace contributes one link for every `COMPANIES_PER_LINK` companies, or else the minimum.
COMPANIES_PER_LINK = 10
MIN_WORKSPACE_LIMIT = 400


class _Link(NamedTuple):
    source: str
    target: str
    weight: float


def _iter_list_links(list_id: str, seeds: Sequence[str], approved_ids: Collection[str]) -> Iterator[_Link]:
    """Link each approved company to one seed, then each to a second one, and so on.

    Hashes choose the companies and their first seeds, so a new approval displaces at most a few links.
    """
    hashes = ((zlib.crc32(f"{list_id}{company_id}".encode()), company_id) for company_id in approved_ids)
    sample = heapq.nsmallest(MAX_LINKS_PER_LIST, hashes)
    for offset in range(len(seeds)):
        for company_hash, company_id in sample:
            if (seed := seeds[(company_hash + offset) % len(seeds)]) != company_id:
                yield _Link(seed, company_id, 1 / len(seeds))


def _select_workspace_links(links_by_list: Sequence[Sequence[_Link]], limit: int) -> list[_Link]:
    """Take up to `limit` distinct pairs round-robin, so that a long list does not displace a short one."""
    links_by_pair: dict[tuple[str, str], _Link] = {}
    for link in (link for links in zip_longest(*links_by_list) for link in links if link):
        links_by_pair.setdefault((link.source, link.target), link)
    return list(islice(links_by_pair.values(), limit))


def read_shared_relations(connection: sa.Connection, company_ids: pl.Series) -> pl.DataFrame:
    """Return the approvals of shared lists among `company_ids` as relations of type `similar`."""
    saved_list, verdict = tables.lists.c, tables.verdicts.c
    query = sa.select(saved_list.id, saved_list.workspace, saved_list.seeds).where(saved_list.shared)
    shared_lists = connection.execute(query.order_by(saved_list.id)).all()
    stored_ids = set(company_ids if shared_lists else ())
    lists_by_workspace = defaultdict[str, list[list[_Link]]](list)
    for list_id, workspace, seeds in shared_lists:
        approvals = sa.select(verdict.company).where(
            verdict.list_id == list_id, verdict.verdict == "approved"
        )
        approved_ids = stored_ids.intersection(connection.scalars(approvals))
        links = _iter_list_links(list_id, sorted(stored_ids.intersection(seeds)), approved_ids)
        lists_by_workspace[workspace].append(list(islice(links, MAX_LINKS_PER_LIST)))
    limit = max(MIN_WORKSPACE_LIMIT, len(company_ids) // COMPANIES_PER_LINK)
    rows = (
        link._asdict() | {"type": schema.SIMILAR}
        for links_by_list in lists_by_workspace.values()
        for link in _select_workspace_links(links_by_list, limit)
    )
    return schema.build_table(rows, schema.RELATIONS)
