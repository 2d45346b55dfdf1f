"""The store's public operations. Each is one transaction, and a database outage raises `UnavailableError`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl
import sqlalchemy as sa

from peerscope.settings import Settings
from peerscope.store import bulk, edits, history, import_log, reads, rows, tables
from peerscope.store.audit import Actor, AuditEvent
from peerscope.store.database import Database, has_revision, read_revision_token
from peerscope.store.edits import LinkRow
from peerscope.store.guards import UNGUARDED, WriteGuard
from peerscope.store.import_log import OverlaySwitch
from peerscope.store.imports import ImportBatch, ImportReport, ImportTables, SourceImporter
from peerscope.store.keys import KeyRepository
from peerscope.store.lists import ListRepository
from peerscope.store.migrate import migrate_store
from peerscope.store.reads import ChangeSet
from peerscope_model.data.dataset import Company, Dataset
from peerscope_model.progress import ProgressCallback, ignore_progress


@dataclass(frozen=True)
class StoreState:
    """What servers poll: the latest revision of the data, and the id of the live snapshot."""

    revision: int
    snapshot_id: str | None
    revision_token: str | None


def _read_state(connection: sa.Connection) -> StoreState:
    state, revisions = tables.state.c, tables.revisions.c
    token = sa.select(revisions.token).where(revisions.revision == state.revision).scalar_subquery()
    return StoreState(*connection.execute(sa.select(state.revision, state.snapshot_id, token)).one())


class Store:
    """Companies, links, API keys, saved lists and publications. Each edit returns the revision it creates."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.keys = KeyRepository(database)
        self.lists = ListRepository(database)

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """Connect to the database, and create or upgrade its tables if necessary."""
        database = Database(settings)
        migrate_store(database)
        return cls(database)

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read_state(self) -> StoreState:
        with self.database.begin_read() as connection:
            return _read_state(connection)

    def read_revision_token(self, revision: int) -> str | None:
        with self.database.begin_read() as connection:
            return read_revision_token(connection, revision)

    def has_revision(self, revision: int, token: str | None) -> bool:
        """Return False for a revision of another store, or one that a restore has discarded."""
        with self.database.begin_read() as connection:
            return has_revision(connection, revision, token)

    def read_dataset(self) -> tuple[Dataset, StoreState]:
        """Return the input of a build, and the state in which it was read.

        Shared approvals become relations of type `similar`, replaced figures join the history, and a company
        with no figures takes its latest.
        """
        with self.database.begin_read(is_bulk=True) as connection:
            return reads.read_dataset(connection, include_derived=True), _read_state(connection)

    def read_export(self) -> tuple[Dataset, pl.DataFrame]:
        """Return the data without what `read_dataset` derives, and the replaced figures."""
        with self.database.begin_read(is_bulk=True) as connection:
            dataset = reads.read_dataset(connection, include_derived=False)
            return dataset, history.read_replaced_figures(connection)

    def read_changes(self, base_revision: int, limit: int, previous: ChangeSet | None = None) -> ChangeSet:
        """Return the deletions and HTTP writes after `base_revision`, and imports up to `limit` companies.

        `previous` may be any earlier result. Its companies are reused if they have not changed since.
        """
        with self.database.begin_read() as connection:
            return reads.read_changes(connection, base_revision, limit, previous)

    def exceeds_overlay_limit(self, base_revision: int, limit: int) -> bool:
        """Return whether the imports after `base_revision` changed more than `limit` companies."""
        with self.database.begin_read() as connection:
            return import_log.exceeds_limit(connection, base_revision, limit)

    def read_company(self, company_id: str) -> Company | None:
        with self.database.begin_read() as connection:
            return reads.read_companies(connection, [company_id]).get(company_id)

    def read_company_ids(self, candidate_ids: Collection[str] | None = None) -> set[str]:
        """Return the `candidate_ids` that are stored, or all stored ids if it is None."""
        with self.database.begin_read() as connection:
            return rows.read_company_ids(connection, candidate_ids)

    def read_imported_companies(self, column_names: Sequence[str]) -> pl.DataFrame:
        """Return `source` and `column_names` of each source's companies, shadowed ones included."""
        columns = tables.companies.c
        query = sa.select(columns.origin.label("source"), *(columns[name] for name in column_names))
        with self.database.begin_read(is_bulk=True) as connection:
            return bulk.read_frame(connection, query.where(columns.origin != tables.HTTP_ORIGIN))

    def read_exchange_rates(self) -> pl.DataFrame:
        with self.database.begin_read() as connection:
            return reads.read_exchange_rates(connection)

    def read_history(self, company_id: str) -> list[dict[str, object]]:
        """Return a company's replaced figures, with the time when they were `replaced`, and imported ones."""
        with self.database.begin_read() as connection:
            return history.read_company_history(connection, reads.read_company_rows(connection, [company_id]))

    def import_source(
        self,
        import_tables: ImportTables,
        source: str,
        force: bool = False,
        *,
        progress: ProgressCallback = ignore_progress,
    ) -> ImportReport:
        """Replace the rows of `source` with `import_tables`."""
        return self.import_batches([ImportBatch(source, import_tables)], force=force, progress=progress)[0]

    def import_batches(
        self,
        batches: Sequence[ImportBatch],
        *,
        force: bool = False,
        dry_run: bool = False,
        actor: Actor | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> list[ImportReport]:
        """Replace the rows of several sources atomically. `force` allows large removals and id collisions.

        With `actor`, each source gets an entry in the audit log.
        """
        with self.database.begin_write(is_bulk=True) as connection:
            reports = [
                SourceImporter(connection, batch, force=force).apply_batch(progress) for batch in batches
            ]
            if dry_run:
                connection.rollback()
            elif actor:
                for report in reports:
                    AuditEvent(actor, "import", source=report.source).insert_entry(connection)
            return reports

    def read_fingerprint(self, source: str) -> str | None:
        """Return the fingerprint of the last import of `source`; None if a later import changed any rows."""
        columns = tables.sources.c
        with self.database.begin_read() as connection:
            return connection.scalar(sa.select(columns.fingerprint).where(columns.name == source))

    def read_last_import_revision(self) -> int:
        """Return the revision of the last import that changed any rows, or 0."""
        with self.database.begin_read() as connection:
            return connection.scalar(sa.select(sa.func.max(tables.sources.c.revision))) or 0

    def _apply_edit[*Ts](
        self, guard: WriteGuard, edit: Callable[[sa.Connection, int, *Ts], None], *arguments: *Ts
    ) -> int:
        with self.database.begin_revision() as (connection, revision):

            def write_edit() -> int:
                edit(connection, revision, *arguments)
                return revision

            return guard.apply_write(connection, write_edit)

    def put_companies(self, companies: Sequence[Company], *, guard: WriteGuard = UNGUARDED) -> int:
        """Create or replace companies. Their links are added to the links that are already stored."""
        return self._apply_edit(guard, edits.put_companies, companies)

    def delete_companies(self, ids: Collection[str], *, guard: WriteGuard = UNGUARDED) -> int:
        """Delete companies with their links and history."""
        return self._apply_edit(guard, edits.delete_companies, ids)

    def put_relations(self, links: Sequence[LinkRow], *, guard: WriteGuard = UNGUARDED) -> int:
        return self._apply_edit(guard, edits.put_links, tables.relations, links)

    def delete_relations(self, patterns: Sequence[LinkRow], *, guard: WriteGuard = UNGUARDED) -> int:
        return self._apply_edit(guard, edits.delete_links, tables.relations, patterns)

    def put_affiliations(self, links: Sequence[LinkRow], *, guard: WriteGuard = UNGUARDED) -> int:
        return self._apply_edit(guard, edits.put_links, tables.affiliations, links)

    def delete_affiliations(self, patterns: Sequence[LinkRow], *, guard: WriteGuard = UNGUARDED) -> int:
        return self._apply_edit(guard, edits.delete_links, tables.affiliations, patterns)

    def publish_snapshot(self, snapshot_id: str, overlay_switch: OverlaySwitch | None = None) -> None:
        """Make a snapshot the live one. Servers switch to it at their next poll."""
        publication = {"snapshot_id": snapshot_id, "published": tables.format_current_time()}
        with self.database.begin_write() as connection:
            connection.execute(tables.state.update().values(snapshot_id=snapshot_id))
            connection.execute(tables.publications.insert().values(publication))
            if overlay_switch:
                import_log.keep_changes_visible(connection, overlay_switch)

    def list_published_snapshots(self) -> list[str]:
        """Return the id of every snapshot that has been live, in order of first publication."""
        columns = tables.publications.c
        with self.database.begin_read() as connection:
            return list(
                dict.fromkeys(connection.scalars(sa.select(columns.snapshot_id).order_by(columns.number)))
            )
