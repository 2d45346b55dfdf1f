"""The audit log: which key wrote, deleted, imported or exported what, by the key's workspace."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from peerscope.store import tables
from peerscope.store.database import Database
from peerscope.store.keys import DEFAULT_WORKSPACE
from peerscope.store.workspace_tables import audit_log

MAX_RECORDED_IDS = 1_000

type AuditAction = Literal["write", "delete", "import", "export", "erase"]
type AuditTable = Literal["companies", "relations", "affiliations", "lists"]


@dataclass(frozen=True)
class Actor:
    """Who acts. A command on the server, and a request without a key, have no `key_id`."""

    workspace: str = DEFAULT_WORKSPACE
    key_id: str | None = None
    key_name: str | None = None


@dataclass(frozen=True)
class AuditEvent:
    """One action. `ids` are those of its companies, of its links' companies, or of its list."""

    actor: Actor
    action: AuditAction
    table: AuditTable | None = None  # None if the action spans all tables.
    ids: Collection[str] = ()
    source: str | None = None  # Of an import.
    private: bool = False  # Whether it concerns the workspace's private data rather than the shared data.

    def insert_entry(self, connection: sa.Connection) -> None:
        """Append the event in the transaction of its write, so that neither commits without the other."""
        ids = list(dict.fromkeys(self.ids))
        row = vars(self.actor) | {
            "time": tables.format_current_time(),
            "action": self.action,
            "private": self.private,
            "table": self.table,
            "source": self.source,
            "id_count": len(ids),
            "ids": ids[:MAX_RECORDED_IDS],
        }
        connection.execute(audit_log.insert().values(row))


def list_endpoint_ids(links: Iterable[Mapping[str, object]]) -> list[str]:
    """Return the ids of the companies that relations or affiliations refer to."""
    return [str(link[name]) for link in links for name in ("source", "target", "company") if link.get(name)]


def record_event(database: Database, event: AuditEvent) -> None:
    """Append an event that has no write transaction of its own."""
    with database.begin_write() as connection:
        event.insert_entry(connection)


def read_entries(
    database: Database, workspace: str, limit: int | None = None, before: int | None = None
) -> list[dict[str, object]]:
    """Return a workspace's entries whose `number` is below `before`, newest first. The first has number 1."""
    in_workspace = audit_log.c.workspace == workspace
    columns = [column for column in audit_log.c if column.name not in ("sequence", "workspace")]
    with database.begin_read() as connection:
        entry_count = connection.execute(sa.select(sa.func.count()).where(in_workspace)).scalar_one()
        first_number = entry_count if before is None else min(entry_count, before - 1)
        query = sa.select(*columns).where(in_workspace).order_by(audit_log.c.sequence.desc())
        rows = connection.execute(query.offset(entry_count - first_number).limit(limit)).mappings()
        return [
            {"number": first_number - index, **{str(name): value for name, value in row.items()}}
            for index, row in enumerate(rows)
        ]


def redact_private_entries(connection: sa.Connection, workspace: str) -> None:
    """Remove the ids and file names from the entries about private data, and keep who did what and when."""
    condition = sa.and_(audit_log.c.workspace == workspace, audit_log.c.private)
    connection.execute(audit_log.update().where(condition).values(ids=[], source=None))
