"""The ids that each import changed. `changes` has only a company's last change, which hides earlier ones."""

import json
import zlib
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from peerscope.store import bulk, tables


class OverlaySwitch(NamedTuple):
    """The revisions of the live snapshot and of the next one, and the overlay limit."""

    old_base: int
    new_base: int
    limit: int


def record_import(connection: sa.Connection, revision: int, company_ids: Collection[str]) -> None:
    if company_ids:
        encoded_ids = zlib.compress(json.dumps(sorted(company_ids)).encode(), 1)
        row = {"revision": revision, "company_count": len(company_ids), "company_ids": encoded_ids}
        connection.execute(tables.import_log.insert().values(row))


def exceeds_limit(connection: sa.Connection, base_revision: int, limit: int) -> bool:
    """Return whether imports changed over `limit` companies after `base_revision`, edited ones aside."""
    change = tables.changes.c
    query = sa.select(change.revision).where(change.revision > base_revision, change.edited <= base_revision)
    return connection.scalar(query.offset(limit).limit(1)) is not None


def read_visible_ids(connection: sa.Connection, base_revision: int, limit: int) -> set[str]:
    """Return the ids edited after `base_revision`, and those of the earliest imports that fit in `limit`.

    Later writes never remove an id from the result, so a change that has been served stays visible.
    """
    change, entry = tables.changes.c, tables.import_log.c
    is_edited = (change.revision > base_revision) & (change.edited > base_revision)
    visible_ids = set(connection.scalars(sa.select(change.id).where(is_edited)))
    max_count = limit + len(visible_ids)
    query = sa.select(entry.revision, entry.company_count).where(entry.revision > base_revision)
    for revision, company_count in connection.execute(query.order_by(entry.revision)).all():
        if company_count > max_count:
            break
        encoded_ids = connection.execute(sa.select(entry.company_ids).where(entry.revision == revision))
        new_ids = set(json.loads(zlib.decompress(encoded_ids.scalar_one()))) - visible_ids
        if len(visible_ids) + len(new_ids) > max_count:
            break
        visible_ids |= new_ids
    return visible_ids


def keep_changes_visible(connection: sa.Connection, switch: OverlaySwitch) -> None:
    """Exempt from the limit the changes that the old overlay serves and the new snapshot lacks.

    They would otherwise revert, if an import over the limit has finished during the build.
    """
    old_base, new_base, limit = switch
    if exceeds_limit(connection, new_base, limit):
        change = tables.changes.c
        statement = tables.changes.update().where(change.revision > new_base).values(edited=change.revision)
        for condition in bulk.build_in_conditions(change.id, read_visible_ids(connection, old_base, limit)):
            connection.execute(statement.where(condition))
