"""The `import`, `export`, `backup`, `restore` and `migrate` commands."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from peerscope.cli.console import print_result, show_progress
from peerscope.cli.context import load_settings, open_store
lazy from peerscope.pipeline.exporting import export_store
lazy from peerscope.pipeline.importing import import_paths
lazy from peerscope.pipeline.publishing import open_live_snapshot
lazy from peerscope.store import backup
lazy from peerscope.store.migrate import STORE_FORMAT

SourceOption = Annotated[
    str | None, Option("--source", help="The source whose rows are replaced. Defaults to the path's name.")
]
ForceOption = Annotated[bool, Option("--force", help="Proceed even if over 10% of the rows are removed.")]
MappingOption = Annotated[
    list[str] | None,
    Option("--map", metavar="COLUMN=MEANING", help="Map a column to a field. Repeatable."),
]


def import_data(
    paths: Annotated[list[Path], Argument(help="Data directories or single files.")],
    source: SourceOption = None,
    force: ForceOption = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the report, but write nothing.")] = False,
    mapping: MappingOption = None,
) -> None:
    """Load tables into the store in one transaction, replacing the previous rows of their source."""
    with open_store() as (settings, store), show_progress() as progress:
        report_lines = import_paths(
            settings, store, paths, source, mapping or (), force=force, dry_run=dry_run, progress=progress
        )
    print_result(*report_lines)


def export_data(
    output_directory: Annotated[Path, Argument(metavar="folder", help="A new or empty directory.")],
    file_format: Annotated[Literal["csv", "parquet"], Option("--format", help="The file format.")] = "csv",
) -> None:
    """Write the store's data to a directory that `import` can read."""
    with open_store() as (_, store):
        row_counts = export_store(store, output_directory, file_format)
    summary = ", ".join(f"{count:,} {table}" for table, count in row_counts.items())
    print_result(f"Wrote {summary} to {output_directory}.")


def _summarize_backup(row_counts: Mapping[str, int]) -> str:
    return f"{sum(row_counts.values()):,} rows of {len(row_counts)} tables"


def back_up_store(backup_path: Annotated[Path, Argument(metavar="file", help="A new file.")]) -> None:
    """Write the whole store to one file, with its keys, lists and workspaces. Servers keep running."""
    with show_progress() as progress:
        row_counts = backup.back_up_store(load_settings(), backup_path, progress)
    print_result(f"Wrote {_summarize_backup(row_counts)} to {backup_path}.")


def restore_store(
    backup_path: Annotated[Path, Argument(metavar="file", help="A file that `backup` wrote.")],
    force: Annotated[bool, Option("--force", help="Replace a store that is not empty.")] = False,
) -> None:
    """Replace the store with a backup from either database, in one transaction."""
    with show_progress() as progress:
        row_counts = backup.restore_store(load_settings(), backup_path, force=force, progress=progress)
    with open_store() as (settings, store):
        snapshot = open_live_snapshot(settings, store)
    print_result(
        f"Restored {_summarize_backup(row_counts)}. API keys that were revoked since the backup work again.",
        f"Snapshot {snapshot.id} is live." if snapshot else "Queries need a snapshot: run `peerscope build`.",
    )


def migrate_store() -> None:
    """Create the store, or upgrade it to this version. Every command that opens the store also does this."""
    with open_store():
        print_result(f"The store has format {STORE_FORMAT}.")
