"""The `workspace` commands. They use a key's workspace over HTTP or, with `--workspace`, the store itself."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated
lazy import zipfile

from typer import Argument, Option, Typer, confirm

from peerscope.cli.console import print_result, print_table
from peerscope.cli.context import open_store, run_query
from peerscope.cli.data import ForceOption, MappingOption, SourceOption
from peerscope.cli.query_options import ApiKeyOption, UrlOption
from peerscope_model.errors import InvalidInputError
lazy from peerscope.pipeline import workspaces
lazy from peerscope.store import Store
lazy from peerscope.store.audit import Actor, read_entries
lazy from peerscope.store.keys import DEFAULT_WORKSPACE
lazy from peerscope.store.workspaces import WorkspaceRepository
lazy from peerscope_client.schemas.workspaces import AuditAnswer

MAX_IDS_SHOWN = 3

WorkspaceOption = Annotated[
    str | None,
    Option("--workspace", help="On the server: a workspace's name, to use the store without a key."),
]

app = Typer(no_args_is_help=True, help="Import, export, audit and erase a workspace's private data.")


@contextmanager
def _open_workspace(name: str) -> Iterator[tuple[Store, WorkspaceRepository, Actor]]:
    with open_store() as (settings, store):
        # A misspelled name would otherwise import into, or report the erasure of, another workspace.
        if name not in {
            DEFAULT_WORKSPACE,
            *(key.workspace for key in store.keys.list_keys(include_revoked=True)),
        }:
            remedy = "See `peerscope keys list --all`, or create a key with `--workspace`."
            raise InvalidInputError(f"No key has the workspace {name!r}.", remedy=remedy, field="workspace")
        yield store, WorkspaceRepository(store.database, settings.workspace_limit), Actor(name)


@app.command("import")
def import_private_data(
    path: Annotated[Path, Argument(help="A file or a data directory.", exists=True)],
    source: SourceOption = None,
    force: ForceOption = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the report, but write nothing.")] = False,
    mapping: MappingOption = None,
    workspace: WorkspaceOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Load tables as private data in one transaction, replacing the previous rows of their source."""
    if workspace:
        with _open_workspace(workspace) as resources:
            lines = workspaces.import_private_path(
                *resources, path, source, mapping or (), force=force, dry_run=dry_run
            )
    else:
        lines = run_query(
            url,
            api_key,
            lambda client: client.import_private_data(
                path, source=source, mapping=mapping or (), force=force, dry_run=dry_run
            ),
        )
    print_result(*lines)


@app.command("export")
def export_workspace(
    output_directory: Annotated[Path, Argument(metavar="DIRECTORY", help="A new or empty directory.")],
    workspace: WorkspaceOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Write the private tables, which `workspace import` reads, with the lists and the audit log."""
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise InvalidInputError(f"{output_directory} is not an empty directory.", remedy="Choose a new path.")
    if workspace:
        with _open_workspace(workspace) as resources:
            content = workspaces.export_workspace(*resources)
    else:
        content = run_query(url, api_key, lambda client: client.export_workspace())
    output_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        archive.extractall(output_directory)
        print_result(f"Wrote {', '.join(archive.namelist())} to {output_directory}.")


@app.command("erase")
def erase_workspace(
    is_confirmed: Annotated[bool, Option("--yes", help="Do not ask for confirmation.")] = False,
    workspace: WorkspaceOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Erase the private data and the lists, except shared ones. This can't be undone."""
    name = workspace or run_query(url, api_key, lambda client: client.get_workspace()).workspace
    if not is_confirmed:
        confirm(f"Erase all private data of the workspace {name!r}?", abort=True, err=True)
    if workspace:
        with _open_workspace(workspace) as (_, repository, actor):
            repository.erase_workspace(actor)
    else:
        run_query(url, api_key, lambda client: client.erase_workspace())
    print_result(f"Erased the workspace {name!r}.")


@app.command("audit")
def print_audit_log(
    entry_count: Annotated[int, Option("--k", "-k", min=1, max=1_000, help="The number of entries.")] = 100,
    workspace: WorkspaceOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Show which key wrote, deleted, imported or exported what, newest first."""
    if workspace:
        with _open_workspace(workspace) as (store, _, _):
            answer = {"results": read_entries(store.database, workspace, entry_count)}
    else:
        answer = run_query(
            url, api_key, lambda client: client.request("GET", f"/workspace/audit?k={entry_count}")
        )
    print_table(
        ("number", "time", "key", "name", "action", "data", "table or source", "count", "first ids"),
        (
            (
                *(entry.number, entry.time, entry.key_id, entry.key_name, entry.action),
                "private" if entry.private else "shared",
                *(entry.table or entry.source, entry.id_count, " ".join(entry.ids[:MAX_IDS_SHOWN])),
            )
            for entry in AuditAnswer.model_validate(answer).results
        ),
    )
