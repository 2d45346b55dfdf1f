"""Import files into a workspace's private data, and export that data as a zipped data directory."""

import io
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import msgspec
import polars as pl

from peerscope.pipeline.exporting import write_csv
from peerscope.pipeline.importing import group_paths_by_source
from peerscope.store import Store
from peerscope.store.audit import Actor, AuditEvent, read_entries, record_event
from peerscope.store.guards import WriteGuard
from peerscope.store.reads import read_company_rows
from peerscope.store.rows import read_company_ids
from peerscope.store.tables import HTTP_ORIGIN
from peerscope.store.workspace_edits import ImportedRows
from peerscope.store.workspace_rows import ROW_KINDS, RowKind, Usage, WorkspaceRows
from peerscope.store.workspaces import WorkspaceRepository
from peerscope_model.data import schema
from peerscope_model.data.latest_figures import fill_latest_figures, select_latest_entries
from peerscope_model.data.records import build_company_table, iter_company_fields
from peerscope_model.errors import InvalidInputError
lazy from peerscope import ingest
lazy from peerscope.ingest import companykg, files

_SCHEMAS = frozendict(
    {"relations": schema.RELATIONS, "affiliations": schema.AFFILIATIONS, "parties": schema.PARTIES}
)
_SHARED_SOURCE = "the shared data"  # In messages.
# A file may have this many cells for each company of the quota.
_CELLS_PER_COMPANY = 500
_UNUSED_TABLE_NOTES = frozendict(
    {
        "history": "history: a company without figures takes its latest; a workspace keeps no other row",
        "exchange_rates": "exchange_rates: applied to this import's cells, and not kept",
        "vectors": "vectors: not kept, since private companies are encoded from their text",
    }
)


def _list_companies_by_source(rows: WorkspaceRows) -> pl.DataFrame:
    versions = [row for row in rows.iter_versions("companies") if row.data]
    companies = build_company_table(row.parse_values() for row in versions)
    return companies.with_columns(source=pl.Series([row.origin for row in versions], dtype=pl.String))


def _get_tables(parsed: ingest.ParsedImport) -> dict[RowKind, pl.DataFrame]:
    return {kind: frame for kind in ROW_KINDS if (frame := getattr(parsed, kind)) is not None}


def _check_row_counts(parsed: ingest.ParsedImport, quotas: Usage) -> None:
    """Reject tables that alone exceed a quota, before their rows become Python objects."""
    frames = _get_tables(parsed)
    company_count = len(frames.get("companies", ()))
    link_count = sum(len(frames.get(kind, ())) for kind in ("relations", "affiliations"))
    byte_count = sum(int(frame.estimated_size()) for frame in frames.values())
    Usage(company_count, link_count, 0, byte_count).check_quotas(Usage(0, 0, 0, 0), quotas)


def _convert_tables(parsed: ingest.ParsedImport, *, is_complete: bool) -> ImportedRows:
    """Return the rows of each table. If `is_complete`, a missing table is empty rather than omitted."""
    frames = _get_tables(parsed)
    imported: dict[RowKind, list] = {kind: [] for kind in ROW_KINDS if is_complete}
    if (companies := frames.pop("companies", None)) is not None:
        if parsed.history is not None:
            history = schema.conform_table(parsed.history, schema.HISTORY).sort("id", "as_of")
            companies = fill_latest_figures(
                companies, select_latest_entries(history).with_columns(revision=0)
            )
        imported["companies"] = list(iter_company_fields(companies))
    return imported | {kind: frame.to_dicts() for kind, frame in frames.items()}


def import_private_path(
    store: Store,
    repository: WorkspaceRepository,
    actor: Actor,
    path: Path,
    source: str | None = None,
    mapping: Sequence[str] = (),
    *,
    force: bool = False,
    dry_run: bool = False,
) -> list[str]:
    """Replace the private rows of `source` with a file or data directory, and return the report's lines.

    By default `source` is the path's name, or the stored source that it refreshes.
    """
    (source_name,) = group_paths_by_source([path], source)
    if not source_name.strip():
        raise InvalidInputError("The source name is empty.", remedy="Name the source.", field="source")
    if companykg.is_release(path):  # Reading one would import torch.
        remedy = "Import it as shared data, with `peerscope import`."
        raise InvalidInputError("A workspace can't hold a CompanyKG release.", remedy=remedy, field="body")
    private_companies = repository.read_workspace(actor.workspace, _list_companies_by_source)
    with files.cell_limit.set(_CELLS_PER_COMPANY * repository.quotas.companies):
        parsed = ingest.read_paths(
            [path],
            mapping=ingest.parse_mapping(mapping),
            known_ids=store.read_company_ids() | set(private_companies["id"]),
            stored_rates=store.read_exchange_rates(),
            require_names=False,
        )
    _check_row_counts(parsed, repository.quotas)
    with store.database.begin_read() as connection:
        ids = [] if parsed.companies is None else parsed.companies["id"].to_list()
        shared_companies = read_company_rows(connection, ids).with_columns(source=pl.lit(_SHARED_SOURCE))
    parsed, _ = ingest.reconcile_import(
        parsed, HTTP_ORIGIN, shared_companies, is_source_explicit=True, force=force
    )
    imported_companies = private_companies.filter(pl.col("source") != HTTP_ORIGIN)
    parsed, source_name = ingest.reconcile_import(
        parsed, source_name, imported_companies, is_source_explicit=source is not None, force=force
    )
    is_complete = parsed.companies is not None and path.is_dir()
    imported = _convert_tables(parsed, is_complete=is_complete)
    ids = [str(fields["id"]) for fields in imported.get("companies", ())]
    event = AuditEvent(actor, "import", ids=ids, source=source_name, private=True)
    report = repository.edit_workspace(
        actor.workspace,
        lambda editor: editor.import_source(source_name, imported, force=force),
        WriteGuard(steps=[event.insert_entry]),
        is_import=True,
        dry_run=dry_run,
    )
    report.notes += [note for name, note in _UNUSED_TABLE_NOTES.items() if getattr(parsed, name) is not None]
    return [
        *parsed.report.format_lines(),
        f"{'Would import' if dry_run else 'Imported'} source {source_name!r} as private data:",
        *(f"  {line}" for line in report.format_lines()),
    ]


def _build_tables(rows: WorkspaceRows) -> dict[str, pl.DataFrame]:
    values = {kind: [row.parse_values() for row in rows.list_visible_rows(kind)] for kind in ROW_KINDS}
    # A row that outlived its shared company has no name, without which it would not import back.
    unnamed = {fields["id"]: fields for fields in values["companies"] if "name" not in fields}
    for company_id in unnamed.keys() - read_company_ids(rows.connection, unnamed):
        unnamed[company_id]["name"] = company_id
    tables = {"companies": build_company_table(values["companies"]).sort("id")}
    for kind in ROW_KINDS[1:]:
        tables[kind] = schema.build_table(values[kind], _SCHEMAS[kind]).sort(pl.all())
    return {name: table for name, table in tables.items() if table.height}


def export_workspace(store: Store, repository: WorkspaceRepository, actor: Actor) -> bytes:
    """Return a zip of the private tables, which imports back whole, with the lists and the audit log."""
    workspace, database = actor.workspace, store.database
    tables = repository.read_workspace(workspace, _build_tables)
    ids = tables["companies"]["id"].to_list() if "companies" in tables else []
    record_event(database, AuditEvent(actor, "export", ids=ids, private=True))
    lists = [asdict(saved_list) for saved_list in store.lists.read_lists(workspace)]
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive,
        tempfile.TemporaryDirectory() as directory,
    ):
        for name, table in tables.items():
            write_csv(table, path := Path(directory, f"{name}.csv"))
            archive.write(path, path.name)
        archive.writestr("lists.json", msgspec.json.encode(lists))
        archive.writestr("audit.json", msgspec.json.encode(read_entries(database, workspace)))
    return buffer.getvalue()
