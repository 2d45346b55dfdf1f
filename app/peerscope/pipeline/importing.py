"""Import files into the store: group the paths by source, parse them, and write them in one transaction."""

import hashlib
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import polars as pl

from peerscope.pipeline.exporting import REPLACED_FIGURES_PATH
from peerscope.settings import Settings
from peerscope.store import ImportBatch, Store
from peerscope.store.audit import Actor
from peerscope_model.errors import InvalidInputError
from peerscope_model.progress import ProgressCallback, ignore_progress
lazy from peerscope import ingest
lazy from peerscope.pipeline.publishing import open_live_snapshot

_AUXILIARY_TABLES = ("relations", "affiliations", "parties", "history", "exchange_rates")
_COMMAND_ACTOR = Actor()


def _is_auxiliary_file(path: Path) -> bool:
    """Return whether `path` holds vectors or a table that joins the source of a companies file."""
    has_table_name = path.name.lower().partition(".")[0] in _AUXILIARY_TABLES
    return path.is_file() and (has_table_name or path.suffix in (".npy", ".pt"))


def group_paths_by_source(paths: Sequence[Path], source: str | None) -> dict[str, list[Path]]:
    """Assign all `paths` to `source` or, if it is None, each to a source named after it."""
    if source is not None:
        return {source: list(paths)}
    auxiliary_paths = list(filter(_is_auxiliary_file, paths))
    primary_paths = [path for path in paths if path not in auxiliary_paths] or [auxiliary_paths.pop(0)]
    groups: dict[str, list[Path]] = {}
    for path in primary_paths:
        name = path.resolve().name if path.name in ("", "..") else path.name
        groups.setdefault(name, []).append(path)
    next(iter(groups.values())).extend(auxiliary_paths)
    return groups


def _compute_fingerprint(paths: Sequence[Path], mapping: Sequence[str]) -> str:
    """Hash the names and contents of the files, so that moving them or the home directory has no effect."""
    digest = hashlib.sha256(repr((version("peerscope"), list(mapping))).encode())
    for path in paths:
        for file_path in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
            with file_path.open("rb") as file:
                digest.update(bytes(Path(file_path.name)) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _read_replaced_figures(paths: Sequence[Path]) -> pl.DataFrame | None:
    figure_paths = (path / REPLACED_FIGURES_PATH for path in paths)
    return next((pl.read_parquet(path) for path in figure_paths if path.is_file()), None)


def _describe_visibility(settings: Settings, store: Store) -> str:
    """Tell the user when queries will reflect the import."""
    if (snapshot := open_live_snapshot(settings, store, verify=False)) is None:
        return "Queries need a snapshot: `peerscope build` creates one."
    if store.exceeds_overlay_limit(snapshot.manifest["revision"], settings.overlay_limit):
        return (
            f"Over {settings.overlay_limit:,} companies have changed since the last build. "
            "Removals take effect now, and the other changes after `peerscope build`."
        )
    return "Running servers serve this import now; `peerscope build` trains the models on it."


class _SourceParser:
    """Parses sources in turn, and checks each against the store as the earlier ones will leave it."""

    def __init__(
        self, store: Store, mapping: Sequence[str], *, is_source_explicit: bool, force: bool
    ) -> None:
        self._mapping = mapping
        self._is_source_explicit = is_source_explicit
        self._force = force
        self._known_ids = store.read_company_ids()
        self._rates = store.read_exchange_rates()
        self._companies = store.read_imported_companies(ingest.STORED_COLUMNS)

    def parse_source(
        self, source: str, paths: Sequence[Path], progress: ProgressCallback
    ) -> tuple[ingest.ParsedImport, str]:
        """Return the tables of `paths` and their source, which is a stored one if they refresh it."""
        parsed = ingest.read_paths(
            paths,
            mapping=ingest.parse_mapping(self._mapping),
            known_ids=self._known_ids,
            stored_rates=self._rates,
            progress=progress,
        )
        parsed, source = ingest.reconcile_import(
            parsed, source, self._companies, is_source_explicit=self._is_source_explicit, force=self._force
        )
        if parsed.companies is not None:
            self._known_ids.update(parsed.companies["id"])
            new_rows = parsed.companies.select(pl.lit(source).alias("source"), *ingest.STORED_COLUMNS)
            self._companies = pl.concat([self._companies.filter(pl.col("source") != source), new_rows])
        if parsed.exchange_rates is not None:
            rates = pl.concat([self._rates, parsed.exchange_rates])
            self._rates = rates.unique(["currency", "base", "date"], keep="last")
        return parsed, source


def import_paths(
    settings: Settings,
    store: Store,
    paths: Sequence[Path],
    source: str | None = None,
    mapping: Sequence[str] = (),
    *,
    force: bool = False,
    dry_run: bool = False,
    skip_unchanged: bool = False,
    actor: Actor | None = _COMMAND_ACTOR,
    progress: ProgressCallback = ignore_progress,
) -> list[str]:
    """Import `paths` atomically, and return the lines of the report.

    `mapping` holds the user's `--map` options. With `skip_unchanged`, a source whose files have the stored
    fingerprint is not parsed. `actor` is None if the caller has written the audit log's entry.
    """
    for path in paths:
        if not (path.is_file() or path.is_dir()):
            raise InvalidInputError(
                f"{path} is not a file or a directory.", remedy="Check the path.", field="path"
            )
    lines: list[str] = []
    batches: list[ImportBatch] = []
    parser: _SourceParser | None = None
    for source_name, source_paths in group_paths_by_source(paths, source).items():
        fingerprint = _compute_fingerprint(source_paths, mapping)
        if skip_unchanged and fingerprint == store.read_fingerprint(source_name):
            lines.append(f"{source_name} is unchanged since its last import.")
            continue
        parser = parser or _SourceParser(store, mapping, is_source_explicit=source is not None, force=force)
        parsed, target_source = parser.parse_source(source_name, source_paths, progress)
        lines += parsed.report.format_lines()
        is_complete = parsed.companies is not None and any(path.is_dir() for path in source_paths)
        replaced_figures = _read_replaced_figures(source_paths)
        batches.append(ImportBatch(target_source, parsed, is_complete, fingerprint, replaced_figures))

    reports = (
        store.import_batches(batches, force=force, dry_run=dry_run, actor=actor, progress=progress)
        if batches
        else []
    )
    for report in reports:
        lines.append(f"{'Would import' if dry_run else 'Imported'} source {report.source!r}:")
        lines += (f"  {line}" for line in report.format_lines())
    if dry_run:
        lines.append("This was a dry run: the store is unchanged.")
    elif not skip_unchanged and any(report.has_changes for report in reports):
        lines.append(_describe_visibility(settings, store))
        if any(report.has_changed(name) for report in reports for name in ("history", "exchange_rates")):
            lines.append("Queries use the new history and exchange rates after `peerscope build`.")
    return lines
