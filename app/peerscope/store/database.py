"""Database connections and transactions. Driver errors are translated to Peerscope's here."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import sqlalchemy as sa

from peerscope.settings import Settings
from peerscope.store import tables
from peerscope_model.errors import InvalidInputError, PeerscopeError, UnavailableError
lazy from peerscope.store.postgres import PostgresPool

SQLITE_FILENAME = "store.db"
_SQLITE_PRAGMAS = (
    "page_size = 16384",
    "journal_mode = WAL",
    "journal_size_limit = 67108864",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",  # Erased private rows must not stay in free pages.
    "cache_size = -65536",
)


def _create_sqlite_engine(url: sa.URL, timeout_seconds: float) -> sa.Engine:
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
    # The driver's implicit BEGIN comes too late for a consistent read, so `Database` issues its own.
    connect_args = {"timeout": timeout_seconds, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=connect_args, max_overflow=-1, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def apply_pragmas(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _translate_error(error: Exception) -> PeerscopeError | None:
    """Return the user-facing error for a driver error, or None if `error` is a bug."""
    cause = (error.orig if isinstance(error, sa.exc.StatementError) else None) or error
    # DB-API drivers share the names of their exceptions, not the classes.
    class_names = {error_class.__name__ for error_class in type(cause).__mro__}
    if class_names & {"DataError", "UnicodeEncodeError", "OverflowError", "ProgramLimitExceeded"}:
        return InvalidInputError(
            "The database rejected a value in the input.",
            remedy="Remove NUL characters and invalid Unicode, and shorten very long ids or numbers.",
        )
    reason = str(cause).partition("\n")[0]
    if "LockNotAvailable" in class_names or reason == "database is locked":
        return UnavailableError("The store is busy with another write.", remedy="Retry when it has finished.")
    if (
        class_names & {"OperationalError", "InterfaceError", "TimeoutError"}
        or type(cause).__name__ == "DatabaseError"
    ):
        remedy = "Check that the database is running and has free disk space, then retry."
        return UnavailableError(f"The store is unavailable: {reason}.", remedy=remedy)
    return None


class Database:
    """A connection pool for `PEERSCOPE_DATABASE_URL`, or for the SQLite file in the home directory."""

    def __init__(self, settings: Settings) -> None:
        try:
            default_url = sa.URL.create("sqlite", database=str(settings.home / SQLITE_FILENAME))
            url = sa.make_url(settings.database_url or default_url)
        except sa.exc.ArgumentError, ValueError:
            remedy = "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
            raise InvalidInputError("PEERSCOPE_DATABASE_URL is not a valid URL.", remedy=remedy) from None
        self.is_postgres = url.get_backend_name() != "sqlite"
        timeout_seconds = settings.database_timeout
        self._postgres = PostgresPool(url, timeout_seconds) if self.is_postgres else None
        self.engine = self._postgres.engine if self._postgres else _create_sqlite_engine(url, timeout_seconds)

    def close(self) -> None:
        if self._postgres:
            self._postgres.close()
        self.engine.dispose()

    @contextmanager
    def _begin_transaction(
        self, sqlite_statement: str, postgres_isolation: str, is_bulk: bool
    ) -> Iterator[sa.Connection]:
        try:
            if self._postgres:
                self._postgres.check_circuit()
            with self.engine.connect() as connection:
                if self._postgres:
                    self._postgres.begin_transaction(connection, postgres_isolation, is_bulk=is_bulk)
                else:
                    connection.exec_driver_sql(sqlite_statement)
                yield connection
                connection.commit()
        except PeerscopeError:
            raise
        except Exception as error:
            if translated_error := _translate_error(error):
                raise translated_error from error
            raise

    def begin_read(self, *, is_bulk: bool = False) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction in which every query sees the same committed state.

        `is_bulk` extends the timeout, for statements whose duration grows with the store.
        """
        return self._begin_transaction("BEGIN", "REPEATABLE READ", is_bulk)

    def begin_write(self, *, is_bulk: bool = False) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction that commits durably when the block ends, and rolls back if it raises."""
        return self._begin_transaction("BEGIN IMMEDIATE", "READ COMMITTED", is_bulk)

    @contextmanager
    def begin_revision(self) -> Iterator[tuple[sa.Connection, int]]:
        """Begin a write that excludes other data writers. Yield its connection and its new revision."""
        with self.begin_write() as connection:
            yield connection, increment_revision(connection)


def read_revision(connection: sa.Connection) -> int:
    return connection.execute(sa.select(tables.state.c.revision)).scalar_one()


def read_revision_token(connection: sa.Connection, revision: int) -> str | None:
    """Return the random token of `revision`. A revision made before store format 0002 has none."""
    columns = tables.revisions.c
    return connection.scalar(sa.select(columns.token).where(columns.revision == revision))


def has_revision(connection: sa.Connection, revision: int, token: str | None) -> bool:
    """Return whether this store has passed through that state, and not only through that revision number."""
    return revision <= read_revision(connection) and token == read_revision_token(connection, revision)


def increment_revision(connection: sa.Connection) -> int:
    """Return the new revision. The row lock blocks other data writers until the transaction ends."""
    revision = tables.state.c.revision
    statement = tables.state.update().values(revision=revision + 1).returning(revision)
    new_revision = connection.execute(statement).scalar_one()
    row = {"revision": new_revision, "token": secrets.token_hex(8), "created": tables.format_current_time()}
    connection.execute(tables.revisions.insert(), row)
    return new_revision


def discard_revision(connection: sa.Connection, revision: int) -> None:
    """Undo the `increment_revision` of this transaction that returned `revision`."""
    connection.execute(tables.revisions.delete().where(tables.revisions.c.revision == revision))
    connection.execute(tables.state.update().values(revision=revision - 1))
