"""Create the store's tables, or upgrade them to this version's format, with Alembic."""

from pathlib import Path

import sqlalchemy as sa
lazy from alembic import command
lazy from alembic.config import Config

from peerscope.store import workspace_tables  # noqa: F401  Adds its tables to `tables.metadata`.
from peerscope.store.database import Database
from peerscope_model.errors import InvalidInputError

# The id of the newest migration. A store that has it opens without importing Alembic.
STORE_FORMAT = "0003"
_ADVISORY_LOCK_ID = 0x70656572


def read_stored_format(connection: sa.Connection) -> str | None:
    """Return the id of the last applied migration, or None for an empty database."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))


def build_alembic_config(connection: sa.Connection) -> Config:
    package_directory = Path(__file__).parents[1]
    wheel_directory = package_directory / "migrations"
    checkout_directory = package_directory.parents[1] / "migrations"
    script_directory = wheel_directory if wheel_directory.is_dir() else checkout_directory
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(script_directory).replace("%", "%%"))
    return config


def migrate_store(database: Database) -> None:
    """Apply the pending migrations in one transaction. Reject a store written by a later version."""
    with database.begin_read() as connection:
        stored_format = read_stored_format(connection)
    if stored_format == STORE_FORMAT:
        return
    if stored_format is not None and stored_format > STORE_FORMAT:
        raise InvalidInputError(
            f"The store has format {stored_format}; this version reads up to {STORE_FORMAT}.",
            remedy="Upgrade Peerscope, or restore a backup made before the store was upgraded.",
        )
    upgrade = command.upgrade  # Imports Alembic now, so that the write lock is not held meanwhile.
    with database.begin_write(is_bulk=True) as connection:
        if database.is_postgres:  # Serializes replicas that start at the same time.
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK_ID)))
        upgrade(build_alembic_config(connection), "head")
