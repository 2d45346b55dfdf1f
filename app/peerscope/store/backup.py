"""Back up and restore a whole store. A backup is a gzipped SQLite store, whichever database it came from."""

import gzip
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl
import sqlalchemy as sa
lazy from alembic import command

from peerscope.settings import Settings
from peerscope.store import bulk, tables
from peerscope.store.database import SQLITE_FILENAME, Database
from peerscope.store.migrate import STORE_FORMAT, build_alembic_config, migrate_store, read_stored_format
from peerscope_model.errors import InvalidInputError, PeerscopeError, UnavailableError
from peerscope_model.progress import ProgressCallback, ignore_progress

_SQLITE_MAGIC = b"SQLite format 3\0"
_CHUNK_SIZE = 2_000  # A row may hold a vector or a block.


@contextmanager
def _create_staging_directory(parent_directory: Path) -> Iterator[Path]:
    parent_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=parent_directory) as directory:
        yield Path(directory)


def _open_staging_database(directory: Path) -> closing[Database]:
    return closing(Database(Settings(home=directory, database_url=None)))


def _reflect_tables(sqlite_connection: sa.Connection) -> list[sa.Table]:
    """Return the tables of the backup's format, each after those that it references."""
    metadata = sa.MetaData()
    metadata.reflect(sqlite_connection, only=lambda name, _: name != "alembic_version")
    return metadata.sorted_tables


def _count_rows(connection: sa.Connection, table: sa.Table) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()


def _replace_tables(
    source: sa.Connection, target: sa.Connection, store_tables: list[sa.Table], progress: ProgressCallback
) -> dict[str, int]:
    """Replace the rows of `target` with those of `source`, and return each table's row count."""
    row_counts = {table.name: _count_rows(source, table) for table in store_tables}
    copied_count, total_count = 0, sum(row_counts.values())
    for table in reversed(store_tables):
        target.execute(table.delete())
    for table in store_tables:
        query = sa.select(
            *(sa.cast(column, sa.Text) if isinstance(column.type, sa.JSON) else column for column in table.c)
        )
        for columns in bulk.iter_column_chunks(source, query, _CHUNK_SIZE):
            chunk = pl.DataFrame(columns, bulk.get_query_schema(query), orient="col")
            bulk.insert_rows(target, table, chunk)
            copied_count += chunk.height
            progress("Copying the store", copied_count, total_count)
    return row_counts


def _compress_file(source_path: Path, target_path: Path) -> None:
    target_path.touch(0o600)  # A backup holds every workspace's private data.
    with source_path.open("rb") as source_file, target_path.open("wb") as target_file:
        with gzip.GzipFile(source_path.name, "wb", compresslevel=1, fileobj=target_file) as gzip_file:
            shutil.copyfileobj(source_file, gzip_file)
        target_file.flush()
        os.fsync(target_file.fileno())


def _require_known_format(connection: sa.Connection) -> str:
    if (stored_format := read_stored_format(connection)) is None:
        remedy = "Check PEERSCOPE_HOME and PEERSCOPE_DATABASE_URL."
        raise InvalidInputError("There is no store to back up.", remedy=remedy)
    if stored_format > STORE_FORMAT:
        message = f"The store has format {stored_format}, whose tables this version does not know."
        raise InvalidInputError(message, remedy="Back it up with the version that wrote it.")
    return stored_format


def back_up_store(
    settings: Settings, backup_path: Path, progress: ProgressCallback = ignore_progress
) -> dict[str, int]:
    """Write the store as of one moment to a new file, and return each table's row count.

    Writes continue meanwhile. A store of an older format is copied in that format, and is not upgraded.
    """
    if backup_path.exists():
        raise InvalidInputError(f"{backup_path} exists.", remedy="Choose a new path.", field="file")
    with (
        _create_staging_directory(backup_path.parent) as directory,
        closing(Database(settings)) as database,
    ):
        with (
            _open_staging_database(directory) as staging_database,
            database.begin_read(is_bulk=True) as source,
            staging_database.begin_write() as target,
        ):
            command.upgrade(build_alembic_config(target), _require_known_format(source))
            row_counts = _replace_tables(source, target, _reflect_tables(target), progress)
        progress("Compressing", 0, 1)
        _compress_file(directory / SQLITE_FILENAME, directory / "backup")
        (directory / "backup").replace(backup_path)
    return row_counts


def _build_backup_error(backup_path: Path, reason: str) -> InvalidInputError:
    return InvalidInputError(
        f"{backup_path} is not a complete backup: {reason}.",
        remedy="Use a file that `peerscope backup` wrote. The store is unchanged.",
        field="file",
    )


def _extract_backup(backup_path: Path, database_path: Path) -> None:
    """Decompress a backup, which verifies its checksum. A plain SQLite file is copied."""
    with backup_path.open("rb") as file:
        open_backup = open if file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC else gzip.open
    try:
        with open_backup(backup_path, "rb") as source_file, database_path.open("wb") as target_file:
            shutil.copyfileobj(source_file, target_file)
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise _build_backup_error(backup_path, "it is truncated, damaged or of another type") from None


def _check_backup(backup_path: Path, database: Database) -> None:
    try:
        with database.begin_read() as connection:
            is_store = read_stored_format(connection) and sa.inspect(connection).has_table(tables.state.name)
            is_intact = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() == "ok"
    except UnavailableError:
        is_store = is_intact = False
    if not (is_store and is_intact):
        raise _build_backup_error(backup_path, "it holds no readable store")


def _prepare_target(database: Database) -> None:
    try:
        migrate_store(database)
    except PeerscopeError as error:
        remedy = (
            f"If the store is damaged or of a newer format, move {SQLITE_FILENAME}* out of the home "
            "directory, or create an empty Postgres database, and restore again."
        )
        raise type(error)(error.message, remedy=remedy) from error


def _restart_sequences(connection: sa.Connection, store_tables: list[sa.Table]) -> None:
    """Make each sequence continue after the restored rows. Unlike `setval`, this is transactional."""
    for table in store_tables:
        for column in table.primary_key:
            if sequence := connection.scalar(
                sa.func.pg_get_serial_sequence(table.name, column.name).select()
            ):
                next_value = int(connection.scalar(sa.func.max(column).select()) or 0) + 1
                connection.exec_driver_sql(f"ALTER SEQUENCE {sequence} RESTART WITH {next_value}")


def restore_store(
    settings: Settings,
    backup_path: Path,
    *,
    force: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> dict[str, int]:
    """Replace the store with a backup in one transaction, and return each table's row count.

    A backup of an older format is upgraded. Without `force`, the store must be empty.
    """
    if not backup_path.is_file():
        raise InvalidInputError(f"{backup_path} is not a file.", remedy="Check the path.", field="file")
    with _create_staging_directory(settings.home) as directory:
        progress("Checking the backup", 0, 1)
        _extract_backup(backup_path, directory / SQLITE_FILENAME)
        with _open_staging_database(directory) as backup_database, closing(Database(settings)) as database:
            _check_backup(backup_path, backup_database)
            migrate_store(backup_database)
            _prepare_target(database)
            progress("Checking the backup", 1, 1)
            with backup_database.begin_read() as source, database.begin_write(is_bulk=True) as target:
                store_tables = _reflect_tables(source)
                if database.is_postgres:  # As on SQLite, writes wait and reads continue.
                    table_names = ", ".join(table.name for table in store_tables)
                    target.exec_driver_sql(f"LOCK TABLE state, {table_names} IN EXCLUSIVE MODE")
                if not force:
                    _require_empty_store(target, store_tables)
                row_counts = _replace_tables(source, target, store_tables, progress)
                if database.is_postgres:
                    _restart_sequences(target, store_tables)
                return row_counts


def _require_empty_store(connection: sa.Connection, store_tables: list[sa.Table]) -> None:
    if any(_count_rows(connection, table) for table in store_tables if table.name != tables.state.name):
        raise InvalidInputError(
            "The store is not empty, and a restore replaces all of it.",
            remedy="Back it up and restore with --force, or restore into a new home directory or database.",
            field="force",
        )
