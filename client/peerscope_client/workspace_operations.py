"""The operations on the private data of the API key's workspace. Each becomes a method of both clients."""

import io
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

from peerscope_client.messages import Records, build_company_path, fetch_model, to_list
from peerscope_client.retries import Emit, Operation, Request, StreamingOperation, build_write_request
from peerscope_client.schemas.companies import Written
from peerscope_client.schemas.workspaces import (
    AuditAnswer,
    AuditEntry,
    ImportAnswer,
    PrivateCompaniesAnswer,
    PrivateRow,
    WorkspaceAnswer,
)

_PAGE_SIZE = 1_000


def get_workspace() -> Operation[WorkspaceAnswer]:
    """Fetch the workspace's name, the size of its private data, and its quotas."""
    return fetch_model(WorkspaceAnswer, Request("GET", "/workspace"))


def iter_private_companies() -> StreamingOperation[PrivateRow]:
    """Iterate over the workspace's private rows, by id."""
    params: dict[str, str | int] = {"k": _PAGE_SIZE}
    while True:
        page = yield from fetch_model(
            PrivateCompaniesAnswer, Request("GET", "/workspace/companies", params=params)
        )
        for row in page.results:
            yield Emit(row)
        if page.next_cursor is None:
            return
        params = {"k": _PAGE_SIZE, "cursor": page.next_cursor}


def put_private_companies(companies: Records) -> Operation[Written]:
    """Create or replace private rows atomically. One with a shared company's `id` overrides its values."""
    return _write_rows("companies", companies)


def delete_private_company(id: str) -> Operation[Written]:
    """Delete a private row. A shared company with this `id` shows again."""
    return fetch_model(Written, build_write_request("DELETE", f"/workspace{build_company_path(id)}", None))


def put_private_relations(relations: Records) -> Operation[Written]:
    """Write private relations between companies, private or shared."""
    return _write_rows("relations", relations)


def put_private_affiliations(affiliations: Records) -> Operation[Written]:
    """Write private affiliations between companies and people, investors or other parties."""
    return _write_rows("affiliations", affiliations)


def import_private_data(
    path: str | os.PathLike[str],
    *,
    source: str | None = None,
    mapping: Sequence[str] = (),
    force: bool = False,
    dry_run: bool = False,
) -> Operation[list[str]]:
    """Upload a file or a data directory as private data, and return the lines of the report.

    It replaces the rows of `source`, by default the path's name. Each of `mapping` is `COLUMN=MEANING`.
    """
    path = Path(path)
    name = path.resolve().name if path.name in ("", "..") else path.name
    filename, content = ("data.zip", _zip_directory(path)) if path.is_dir() else (name, path.read_bytes())
    params = {"filename": filename, "map": list(mapping)}
    if source or path.is_dir():
        params["source"] = source or name
    upload = Request("POST", "/workspace/import", content, {**params, "force": force, "dry_run": dry_run})
    return (yield from fetch_model(ImportAnswer, upload)).report


def export_workspace() -> Operation[bytes]:
    """Download a zip of the private tables, which import back whole, the lists and the audit log."""
    return (yield Request("GET", "/workspace/export")).content


def erase_workspace() -> Operation[None]:
    """Erase the workspace's private data, and its lists except shared ones. This can't be undone."""
    yield Request("DELETE", "/workspace", is_idempotent=False)


def iter_audit_log() -> StreamingOperation[AuditEntry]:
    """Iterate over what the workspace's keys wrote, deleted, imported or exported, newest first."""
    params = {"k": _PAGE_SIZE}
    while entries := (
        yield from fetch_model(AuditAnswer, Request("GET", "/workspace/audit", params=params))
    ).results:
        for entry in entries:
            yield Emit(entry)
        params = {"k": _PAGE_SIZE, "before": entries[-1].number}


def _write_rows(table: str, rows: Records) -> Operation[Written]:
    return fetch_model(Written, build_write_request("POST", f"/workspace/{table}", {table: to_list(rows)}))


def _zip_directory(directory: Path) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(filter(Path.is_file, directory.iterdir())):
            archive.write(path, path.name)
    return buffer.getvalue()
