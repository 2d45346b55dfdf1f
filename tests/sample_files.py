"""Restore the samples that earlier releases wrote with `samples/make.py`."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import psycopg

SAMPLES_DIRECTORY = Path(__file__).parent / "samples"


def restore_sqlite_dump(sample_name, database_path):
    database_path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database_path)) as connection:
        connection.executescript((SAMPLES_DIRECTORY / sample_name).read_text(encoding="utf-8"))


def restore_store_sample(settings, store_format):
    """Restore a store into the empty SQLite or Postgres database of `settings`."""
    if settings.database_url is None:
        restore_sqlite_dump(f"store-{store_format}.sql", settings.home / "store.db")
    else:
        dump_path = SAMPLES_DIRECTORY / f"store-{store_format}.postgres.sql"
        with psycopg.connect(settings.database_url) as connection:
            connection.execute(dump_path.read_text(encoding="utf-8"))


def restore_snapshot_sample(settings, snapshot_format, **manifest_overrides):
    """Extract a snapshot into the snapshots directory, and return its directory."""
    with tarfile.open(SAMPLES_DIRECTORY / f"snapshot-{snapshot_format}.tar.xz") as archive:
        archive.extractall(settings.snapshots_directory, filter="data")
    manifest_path = settings.snapshots_directory / "snapshot" / "manifest.json"
    manifest = json.loads(manifest_path.read_text()) | manifest_overrides
    manifest_path.write_text(json.dumps(manifest))
    return manifest_path.parent.rename(settings.snapshots_directory / manifest["id"])
