"""The private data of workspaces. Each operation is one transaction, and none changes the shared revision."""

import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from peerscope.store import bulk, tables
from peerscope.store.audit import Actor, AuditEvent, redact_private_entries
from peerscope.store.database import Database
from peerscope.store.guards import UNGUARDED, WriteGuard
from peerscope.store.lists import delete_unshared_lists
from peerscope.store.workspace_edits import WorkspaceEditor
from peerscope.store.workspace_rows import ROW_KINDS, Usage, WorkspaceRows, compute_key
from peerscope.store.workspace_tables import private_features, private_rows, workspaces
from peerscope_model.catalog.private import PrivateData
from peerscope_model.data.records import CompanyFields
from peerscope_model.workspace import StoredFeatures

# Above this many ids, reading all of a workspace's features is faster than looking each up.
_MAX_FEATURE_LOOKUPS = 500


class WorkspaceVersion(NamedTuple):
    """A row of `workspaces`, without its name."""

    generation: str
    revision: int
    token: str
    row_count: int
    byte_count: int
    encoded_snapshot: str | None


_VERSION_COLUMNS = [workspaces.c[name] for name in WorkspaceVersion._fields]


def read_private_fields(connection: sa.Connection, workspace: str, company_id: str) -> CompanyFields | None:
    row = WorkspaceRows(connection, workspace, compute_key(company_id)).find_company(company_id)
    return row.parse_values() if row else None


class WorkspaceRepository:
    """Reads, edits and erases workspaces. One that has no rows needs no creation."""

    def __init__(self, database: Database, company_limit: int) -> None:
        self.database = database
        self.quotas = Usage.from_company_limit(company_limit)

    def read_versions(self) -> dict[str, WorkspaceVersion]:
        """Return the version of each workspace that has private data. Servers poll this."""
        query = sa.select(workspaces.c.name, *_VERSION_COLUMNS).where(workspaces.c.row_count > 0)
        with self.database.begin_read() as connection:
            return {name: WorkspaceVersion(*values) for name, *values in connection.execute(query)}

    def read_workspace[T](self, workspace: str, read: Callable[[WorkspaceRows], T]) -> T:
        with self.database.begin_read() as connection:
            return read(WorkspaceRows(connection, workspace))

    def read_data(self, workspace: str) -> tuple[PrivateData, WorkspaceVersion] | None:
        """Return the visible rows and their version, or None if there are none."""
        query = sa.select(*_VERSION_COLUMNS).where(workspaces.c.name == workspace, workspaces.c.row_count > 0)
        with self.database.begin_read() as connection:
            row = connection.execute(query).first()
            return (
                (WorkspaceRows(connection, workspace).parse_data(), WorkspaceVersion(*row)) if row else None
            )

    def edit_workspace[T](
        self,
        workspace: str,
        edit: Callable[[WorkspaceEditor], T],
        guard: WriteGuard = UNGUARDED,
        *,
        is_import: bool = False,
        dry_run: bool = False,
    ) -> T:
        """Apply `edit` as a new revision, within the quotas. With an idempotency key it must return JSON."""
        with self.database.begin_write() as connection:
            revision = self._lock_workspace(connection, workspace)

            def apply_edit() -> T:
                rows = WorkspaceRows(connection, workspace)
                editor, previous_usage = WorkspaceEditor(rows, revision), rows.measure_usage()
                result = edit(editor)
                usage = rows.measure_usage()
                usage.check_quotas(previous_usage, self.quotas)
                rows.save_changes()
                # A private company that only lost a link keeps its text vector.
                removed_ids = [id for id in editor.removed_ids if not rows.find_company(id)]
                for condition in bulk.build_in_conditions(private_features.c.company, removed_ids):
                    connection.execute(
                        private_features.delete().where(private_features.c.workspace == workspace, condition)
                    )
                row_count = sum(len(rows.list_visible_rows(kind)) for kind in ROW_KINDS)
                update = workspaces.update().where(workspaces.c.name == workspace)
                update = update.values(row_count=row_count, byte_count=usage.bytes)
                # A command imports without a server, so a server must find the workspace and encode it.
                connection.execute(update.values(encoded_snapshot=None) if is_import else update)
                return result

            result = guard.apply_write(connection, apply_edit)
            if dry_run:
                connection.rollback()
            return result

    def erase_workspace(self, actor: Actor) -> None:
        """Delete the private rows and all that derives from them, and the lists that are not shared."""
        workspace = actor.workspace
        with self.database.begin_write(is_bulk=True) as connection:
            self._lock_workspace(connection, workspace)
            for table in (private_rows, private_features, tables.idempotency_keys):
                connection.execute(table.delete().where(table.c.workspace == workspace))
            connection.execute(workspaces.delete().where(workspaces.c.name == workspace))
            delete_unshared_lists(connection, workspace)
            redact_private_entries(connection, workspace)
            AuditEvent(actor, "erase", private=True).insert_entry(connection)
        if not self.database.is_postgres:  # The write-ahead log still holds the earlier pages.
            with self.database.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _lock_workspace(self, connection: sa.Connection, workspace: str) -> int:
        """Return the workspace's new revision. The row lock blocks its other writers."""
        insert = (postgresql.insert if self.database.is_postgres else sqlite.insert)(workspaces)
        token = secrets.token_hex(8)
        statement = insert.values(
            name=workspace, generation=token, revision=1, token=token, row_count=0, byte_count=0
        ).on_conflict_do_update(
            index_elements=["name"], set_={"revision": workspaces.c.revision + 1, "token": token}
        )
        return connection.execute(statement.returning(workspaces.c.revision)).scalar_one()


@dataclass(frozen=True)
class FeatureRepository:
    """The `FeatureStore` of one generation of a workspace."""

    database: Database
    workspace: str
    generation: str

    def read_features(self, ids: Collection[str]) -> Mapping[bytes, bytes]:
        return self._read_pairs(private_features.c.digest, private_features.c.features, ids)

    def read_text_vectors(self, ids: Collection[str]) -> Mapping[bytes, bytes]:
        return self._read_pairs(private_features.c.text_digest, private_features.c.text_vector, ids)

    def write_features(self, features: Sequence[StoredFeatures], encoded_snapshot: str | None) -> None:
        """Replace the features of some companies, unless the workspace has been erased meanwhile."""
        is_current = sa.and_(workspaces.c.name == self.workspace, workspaces.c.generation == self.generation)
        with self.database.begin_write() as connection:
            update = workspaces.update().where(is_current).values(encoded_snapshot=encoded_snapshot)
            if not connection.execute(update).rowcount or not features:
                return
            delete = private_features.delete().where(private_features.c.workspace == self.workspace)
            ids = [row.company for row in features]
            for condition in bulk.build_in_conditions(private_features.c.company, ids):
                connection.execute(delete.where(condition))
            new_rows = [row._asdict() | {"workspace": self.workspace} for row in features]
            connection.execute(private_features.insert(), new_rows)

    def _read_pairs(self, key: sa.Column, value: sa.Column, ids: Collection[str]) -> dict[bytes, bytes]:
        query = sa.select(key, value).where(
            private_features.c.workspace == self.workspace, value.is_not(None)
        )
        if len(ids) <= _MAX_FEATURE_LOOKUPS:
            query = query.where(private_features.c.company.in_(list(ids)))
        with self.database.begin_read() as connection:
            return dict(connection.execute(query).all())
