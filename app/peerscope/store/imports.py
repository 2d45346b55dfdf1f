"""Replace the rows of one source with those of an import, inside the caller's transaction."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import polars as pl
import sqlalchemy as sa

from peerscope.store import adjacency, bulk, history, import_log, reads, rows, tables, vectors
from peerscope.store.database import discard_revision, increment_revision
from peerscope.store.diff import RelationUpdate, TableDiff
from peerscope.store.history_blocks import HistoryUpdate
from peerscope_model.data.latest_figures import LACKS_FIGURES
from peerscope_model.errors import InvalidInputError
from peerscope_model.progress import ProgressCallback

_FORCE_REMEDY = "Nothing was imported. If this is intended, import with --force."


class ImportTables(Protocol):
    """The tables of an import. None means that the import has no such table."""

    @property
    def companies(self) -> pl.DataFrame | None: ...
    @property
    def relations(self) -> pl.DataFrame | None: ...
    @property
    def affiliations(self) -> pl.DataFrame | None: ...
    @property
    def parties(self) -> pl.DataFrame | None: ...
    @property
    def history(self) -> pl.DataFrame | None: ...
    @property
    def exchange_rates(self) -> pl.DataFrame | None: ...
    @property
    def vectors(self) -> np.ndarray | None: ...


@dataclass(frozen=True)
class ImportBatch:
    """The new contents of one source."""

    source: str
    tables: ImportTables
    # True for a data directory: a missing table is then emptied, where otherwise it is left unchanged.
    is_complete: bool = False
    fingerprint: str | None = None  # A digest of the files, to detect a repeated import without parsing.
    replaced_figures: pl.DataFrame | None = None  # From an export.


@dataclass
class ImportReport:
    """What an import changed in one source."""

    source: str
    revision: int
    # For each table name, the number of keys added, changed, removed and unchanged.
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def has_changed(self, table_name: str) -> bool:
        counts = self.counts.get(table_name, {})
        return any(counts.get(outcome) for outcome in ("added", "changed", "removed"))

    @property
    def has_changes(self) -> bool:
        return any(map(self.has_changed, self.counts))

    def format_lines(self) -> list[str]:
        return [
            f"{table_name}: " + ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
            for table_name, counts in self.counts.items()
            if any(counts.values())
        ] + self.notes


def _format_sources(shared_rows: pl.DataFrame) -> str:
    return ", ".join(map(repr, shared_rows["origin"].unique().sort()))


def reject_id_collisions(shared_rows: pl.DataFrame) -> None:
    """Reject an import whose ids denote different companies in another source.

    Two files that both number their rows from 1 would otherwise get each other's links. `shared_rows` joins
    the import's rows with the other sources', whose columns have the suffix `_other`.
    """
    mismatches = shared_rows.filter(
        pl.col("name").str.to_lowercase() != pl.col("name_other").str.to_lowercase()
    )
    if mismatches.height >= 10 and mismatches.height > 0.9 * shared_rows.height:
        example = mismatches.sort("id").row(0, named=True)
        raise InvalidInputError(
            f"{mismatches.height:,} ids belong to other companies in source {_format_sources(shared_rows)}: "
            f"{example['id']!r} is {example['name']!r} here and {example['name_other']!r} there.",
            remedy=f"Use distinct ids in each source. {_FORCE_REMEDY}",
        )


def _reject_large_removals(
    connection: sa.Connection, source: str, diffs: Mapping[sa.Table, TableDiff]
) -> None:
    """Reject an import that removes over a tenth of a table, as a truncated file would."""
    total_key_count = sum(diff.old_key_count for diff in diffs.values())
    company_diff = diffs.get(tables.companies)
    for table, diff in diffs.items():
        removed_keys, max_removals = diff.removed_keys, diff.old_key_count / 10
        if table is not tables.companies:
            # The links of a removed company don't count: the company has been counted.
            removed_ids = company_diff.removed_keys["id"] if company_diff else pl.Series(dtype=pl.String)
            if table is tables.relations:
                removed_ids = adjacency.find_codes(connection, removed_ids)
            for column in tables.ENDPOINT_COLUMNS.get(table, ()):
                removed_keys = removed_keys.filter(~pl.col(column).is_in(removed_ids.implode()))
            # A small table may be replaced entirely.
            max_removals = max(max_removals, min(100, total_key_count / 10))
        if removed_keys.height > max_removals:
            table_label = "history rows" if table is tables.imported_history else table.name
            raise InvalidInputError(
                f"This import would remove {diff.removed_keys.height:,} of the {diff.old_key_count:,} "
                f"{table_label} of source {source!r}, which is over a tenth.",
                remedy=f"Check that the file is complete; other data needs its own --source. {_FORCE_REMEDY}",
            )


class SourceImporter:
    """Applies one `ImportBatch`: compares it with the stored rows, validates the result and writes it."""

    def __init__(self, connection: sa.Connection, batch: ImportBatch, *, force: bool) -> None:
        if not batch.source.strip():
            raise InvalidInputError(
                "The source name is empty.", remedy="Set it with --source.", field="source"
            )
        self._connection = connection
        self._batch = batch
        self._source = batch.source
        self._force = force
        self._revision = increment_revision(connection)
        self._report = ImportReport(self._source, self._revision)
        self._diffs: dict[sa.Table, TableDiff] = {}
        self._relation_update: RelationUpdate | None = None
        self._history_update: HistoryUpdate | None = None
        self._imported_ids = pl.Series(dtype=pl.String)
        self._pins = bulk.read_frame(connection, sa.select(tables.pins))

    def apply_batch(self, progress: ProgressCallback) -> ImportReport:
        self._compare_tables(progress)
        if not self._force:
            _reject_large_removals(self._connection, self._source, self._diffs)
        self._write_changes(progress)
        if (replaced_figures := self._batch.replaced_figures) is not None:
            stored_ids = list(rows.read_company_ids(self._connection, set(replaced_figures["id"])))
            is_stored = pl.col("id").is_in(stored_ids)
            history.restore_replaced_figures(self._connection, replaced_figures.filter(is_stored))
        self._record_source()
        return self._report

    def _compare_tables(self, progress: ProgressCallback) -> None:
        imported = self._batch.tables
        frames = {
            tables.companies: imported.companies,
            tables.relations: imported.relations,
            tables.affiliations: imported.affiliations,
            tables.parties: imported.parties,
            tables.imported_history: imported.history,
            tables.exchange_rates: imported.exchange_rates,
        }
        for index, (table, frame) in enumerate(frames.items()):
            progress("Comparing with the store", index, len(frames))
            if frame is None and not self._batch.is_complete:
                continue
            new_rows = rows.convert_to_stored(table, frame)
            if table is tables.companies:
                self._compare_companies(new_rows, imported.vectors)
                continue
            new_rows = self._drop_pinned_rows(table, new_rows)
            if table is tables.relations:
                self._relation_update = RelationUpdate(self._connection, self._source, new_rows)
                diff = self._relation_update.diff
            elif table is tables.imported_history:
                self._history_update = HistoryUpdate(self._connection, self._source, new_rows)
                diff = self._history_update.diff
            else:
                diff = TableDiff.from_tables(
                    self._read_source_rows(table), new_rows, tables.get_key_columns(table)
                )
            self._record_diff(table, diff)

    def _compare_companies(self, new_rows: pl.DataFrame, new_vectors: np.ndarray | None) -> None:
        table, connection = tables.companies, self._connection
        if new_vectors is not None:
            vectors.validate_dimensions(connection, self._source, new_vectors)
        # Until the rows are written, the `vector` column holds row indexes into `new_vectors`.
        vector_indexes = pl.lit(None, pl.Int64) if new_vectors is None else pl.int_range(pl.len())
        new_rows = self._drop_pinned_rows(table, new_rows.with_columns(vector=vector_indexes))
        self._imported_ids = new_rows["id"]
        old_rows = vectors.match_stored_vectors(
            connection, self._source, self._read_source_rows(table, "revision"), new_rows, new_vectors
        )
        other_query = rows.build_select(table, "origin", "revision").where(table.c.origin != self._source)
        other_rows = rows.select_latest_rows(bulk.read_frame(connection, other_query))
        visible_rows = rows.select_latest_rows(
            pl.concat([old_rows.drop("vector"), other_rows.drop("origin")])
        )

        # A row that another source has shadowed with different values must be rewritten to be visible again.
        # Setting its stored name to null makes it compare as changed.
        shadowed_ids = (
            old_rows.join(other_rows, on="id", how="semi")
            .join(
                visible_rows.join(other_rows, on="id", how="semi"),
                on=list(tables.get_frame_schema(table)),
                how="anti",
                nulls_equal=True,
            )
            .get_column("id")
        )
        is_shadowed = pl.col("id").is_in(shadowed_ids.implode())
        old_rows = old_rows.drop("revision").with_columns(name=pl.when(~is_shadowed).then("name"))
        diff = TableDiff.from_tables(old_rows, new_rows, tables.get_key_columns(table))
        self._record_diff(table, diff)

        shared_rows = diff.added_keys.join(new_rows, on="id").join(other_rows, on="id", suffix="_other")
        if shared_rows.height:
            if not self._force:
                reject_id_collisions(shared_rows)
            self._report.notes.append(
                f"companies: {shared_rows.height:,} are also in source {_format_sources(shared_rows)}, and "
                "this import's rows now show. To replace a source, give its name with --source."
            )
        replaced_ids = pl.concat([diff.rows_to_write.select("id"), diff.removed_keys.filter(~is_shadowed)])
        replaced_rows = visible_rows.join(replaced_ids, on="id", how="semi")
        rows.record_history(connection, replaced_rows, new_rows, self._revision)

    def _read_source_rows(self, table: sa.Table, *extra_columns: str) -> pl.DataFrame:
        query = rows.build_select(table, *extra_columns).where(table.c.origin == self._source)
        return bulk.read_frame(self._connection, query)

    def _get_pinned_keys(self, table: sa.Table) -> pl.Series:
        return self._pins.filter(kind=table.name)["key"]

    def _drop_pinned_rows(self, table: sa.Table, new_rows: pl.DataFrame) -> pl.DataFrame:
        """Drop the rows that were edited or deleted over HTTP, and the links of deleted companies."""
        if self._pins.is_empty():
            return new_rows
        drop_mask = rows.compute_pinned_mask(table, new_rows, self._get_pinned_keys(table))
        if pinned_count := int(drop_mask.sum()):
            self._report.notes.append(
                f"{table.name}: {pinned_count:,} left as they were edited or deleted over HTTP"
            )
        pinned_ids = set(self._get_pinned_keys(tables.companies))
        if deleted_ids := pinned_ids - rows.read_company_ids(self._connection, pinned_ids):
            for column in tables.ENDPOINT_COLUMNS.get(table, ()):
                drop_mask |= rows.compute_membership_mask(new_rows[column], deleted_ids)
        return new_rows.filter(~drop_mask)

    def _record_diff(self, table: sa.Table, diff: TableDiff) -> None:
        self._diffs[table] = diff
        self._report.counts[tables.get_table_label(table)] = {
            "added": diff.added_keys.height,
            "changed": diff.changed_keys.height,
            "removed": diff.removed_keys.height,
            "unchanged": diff.unchanged_count,
        }

    def _write_changes(self, progress: ProgressCallback) -> None:
        written_count, total_count = 0, sum(diff.rows_to_write.height for diff in self._diffs.values())
        changed_ids, endpoint_ids = set[str](), set[str]()
        origin = pl.lit(self._source).alias("origin")
        for table, diff in self._diffs.items():
            if table in (tables.relations, tables.imported_history):
                continue
            bulk.delete_rows(self._connection, table, diff.stale_keys.with_columns(origin))
            new_rows = diff.rows_to_write.sort(tables.get_key_columns(table)[0]).with_columns(origin)
            if "revision" in table.c:
                new_rows = new_rows.with_columns(revision=self._revision)
            new_vectors = self._batch.tables.vectors if table is tables.companies else None
            for chunk in vectors.iter_serialized_chunks(new_rows, new_vectors):
                bulk.insert_rows(self._connection, table, chunk)
                written_count += chunk.height
                progress("Writing to the store", written_count, total_count)
            if table is tables.companies:
                changed_ids.update(diff.affected_keys["id"])
            elif table in tables.ENDPOINT_COLUMNS:
                endpoint_ids |= rows.collect_endpoint_ids(table, diff.affected_keys)
        if self._relation_update:
            endpoint_ids |= self._relation_update.write_blocks(progress)
        # A changed link changes its endpoints, if they are stored. Imported ids need no lookup.
        changed_ids |= endpoint_ids.intersection(self._imported_ids)
        changed_ids |= rows.read_company_ids(self._connection, endpoint_ids - changed_ids)
        if self._history_update:
            # New history changes a company only if the company takes its figures from it.
            history_ids = self._history_update.write_blocks(self._revision) - changed_ids
            changed_ids.update(
                reads.read_company_rows(self._connection, history_ids).filter(LACKS_FIGURES)["id"]
            )
        self._record_changes(changed_ids)

    def _record_changes(self, changed_ids: set[str]) -> None:
        rows.record_changes(self._connection, changed_ids, self._revision, is_edit=False)
        import_log.record_import(self._connection, self._revision, changed_ids)
        if company_diff := self._diffs.get(tables.companies):
            removed_ids = set(company_diff.removed_keys["id"])
            removed_ids -= rows.read_company_ids(self._connection, removed_ids)  # Another source has these.
            rows.record_removals(self._connection, removed_ids, self._revision)

    def _record_source(self) -> None:
        if has_changes := self._report.has_changes:
            # The new rows may shadow another source's, so re-importing its files is no longer a no-op.
            self._connection.execute(tables.sources.update().values(fingerprint=None))
        else:  # Restoring the revision keeps caches valid and avoids a build.
            self._report.revision -= 1
            discard_revision(self._connection, self._revision)
        source_row = {
            "name": self._source,
            "imported": tables.format_current_time(),
            "fingerprint": self._batch.fingerprint,
            "revision": self._revision if has_changes else 0,
        }
        preserved_columns = () if has_changes else ("revision",)
        bulk.upsert_rows(
            self._connection, tables.sources, pl.DataFrame([source_row]), preserved_columns=preserved_columns
        )
