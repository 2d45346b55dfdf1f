"""The writes and imports of one workspace, with the semantics of the shared ones."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import polars as pl

from peerscope.store import reads, tables
from peerscope.store.audit import list_endpoint_ids
from peerscope.store.edits import LinkRow, require_stored_ids
from peerscope.store.imports import ImportReport, reject_id_collisions
from peerscope.store.rows import read_company_ids
from peerscope.store.workspace_rows import (
    LINK_KINDS,
    LinkKind,
    PrivateRow,
    RowKind,
    WorkspaceRows,
    serialize_row,
)
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.merging import AFFILIATION_KEY, RELATION_KEY, is_superseded
from peerscope_model.errors import InvalidInputError, NotFoundError

# The rows of an import by table. A table that it lacks is left unchanged.
type ImportedRows = Mapping[RowKind, Sequence[Mapping[str, object]]]

_LINK_KEYS = frozendict({"relations": RELATION_KEY, "affiliations": AFFILIATION_KEY})
_SYMMETRIC_TYPES = (schema.COMPETITOR, schema.SIMILAR)
_PATTERN_COLUMNS = ("type", "kind", "role", "date")
# An import may always remove this many links or parties, as it may remove a tenth of a table.
_MIN_REMOVAL_LIMIT = 100


def build_missing_company_error(company_id: str) -> NotFoundError:
    return NotFoundError(
        f"This workspace has no private row with the id {company_id!r}.",
        remedy="GET /workspace/companies lists its private rows.",
        field="id",
    )


class WorkspaceEditor:
    """Changes `rows` as the workspace's `revision`. Any error must roll the transaction back."""

    def __init__(self, rows: WorkspaceRows, revision: int) -> None:
        self.rows, self.revision = rows, revision
        self.removed_ids: set[str] = set()  # The companies that lost a private row or link.
        self._time = tables.format_current_time()

    def put_companies(self, companies: Sequence[Company]) -> None:
        """Create or replace private rows, and add their links."""
        self._require_names([company.fields for company in companies])
        for company in companies:
            self._put_row("companies", *serialize_row("companies", company.fields))
        self._put_links("relations", [(link, item.id) for item in companies for link in item.relations])
        self._put_links("affiliations", [(link, item.id) for item in companies for link in item.affiliations])

    def delete_companies(self, ids: Collection[str]) -> None:
        """Delete private rows with their links. A shared company keeps those that were written separately."""
        for company_id in dict.fromkeys(ids):
            if (row := self.rows.find_company(company_id)) is None:
                raise build_missing_company_error(company_id)
            self._delete_row(row)
        deleted_ids = set(ids)
        vanished_ids = deleted_ids - read_company_ids(self.rows.connection, deleted_ids)
        for kind in LINK_KINDS:
            for row in self.rows.list_visible_rows(kind):
                endpoint_ids = list_endpoint_ids([row.parse_values()])
                if row.parent in deleted_ids or not vanished_ids.isdisjoint(endpoint_ids):
                    self._delete_row(row)

    def put_links(self, links: Sequence[LinkRow], kind: LinkKind) -> None:
        """Add `links`. Each replaces a private link with its key, unless that has another date or role."""
        self._put_links(kind, [(link, None) for link in links])

    def delete_links(self, patterns: Sequence[LinkRow], kind: LinkKind) -> None:
        """Delete the links that match every column of a pattern. A symmetric relation matches either way."""
        first_column, second_column = _LINK_KEYS[kind][:2]
        candidates = defaultdict[tuple[object, object], list[tuple[PrivateRow, LinkRow]]](list)
        for row in self.rows.list_visible_rows(kind):
            link = row.parse_values()
            candidates[link[first_column], link[second_column]].append((row, link))
            if link.get("type") in _SYMMETRIC_TYPES:
                candidates[link[second_column], link[first_column]].append((row, link))
        for index, pattern in enumerate(patterns):
            first_id, second_id = endpoints = pattern[first_column], pattern[second_column]
            required = {name: pattern[name] for name in _PATTERN_COLUMNS if pattern.get(name)}
            if not (
                matches := [row for row, link in candidates[endpoints] if required.items() <= link.items()]
            ):
                raise NotFoundError(
                    f"No matching private link connects {first_id!r} to {second_id!r}.",
                    remedy="GET /companies/{id}?links=true marks the private links; nothing was deleted.",
                    field=f"{kind}[{index}]",
                )
            for row in matches:
                self._delete_row(row)

    def import_source(self, source: str, imported: ImportedRows, *, force: bool) -> ImportReport:
        """Replace the rows of `source`. Edits and deletions made over HTTP survive."""
        companies = imported.get("companies", ())
        self._require_names(companies)
        report = ImportReport(source, self.revision)
        if shared_count := self._check_shared_ids(companies, force=force):
            report.notes.append(
                f"companies: {shared_count:,} have a shared company's id, and override its fields"
            )
        for kind, values in imported.items():
            self._replace_source_rows(report, kind, dict(serialize_row(kind, row) for row in values), force)
        return report

    def _put_row(
        self, kind: RowKind, key: str, data: str, origin: str = tables.HTTP_ORIGIN, parent: str | None = None
    ) -> None:
        created = previous.created if (previous := self.rows.find_visible_row(kind, key)) else self._time
        self.rows.put_version(PrivateRow(kind, key, origin, self.revision, created, self._time, parent, data))

    def _delete_row(self, row: PrivateRow) -> None:
        self._record_removal(row)
        self.rows.delete_row(row.kind, row.key)

    def _record_removal(self, row: PrivateRow) -> None:
        if row.data and row.kind != "parties":
            values = row.parse_values()
            self.removed_ids.update(
                [values["id"]] if row.kind == "companies" else list_endpoint_ids([values])
            )

    def _require_names(self, companies: Iterable[Mapping[str, object]]) -> None:
        unnamed_ids = {str(fields["id"]) for fields in companies if not fields.get("name")}
        # A row that outlived its shared company has no name, and must remain writable.
        new_ids = {company_id for company_id in unnamed_ids if not self.rows.find_company(company_id)}
        if unknown_ids := new_ids - read_company_ids(self.rows.connection, new_ids):
            raise InvalidInputError(
                f"The company {min(unknown_ids)!r} has no name, and no shared company has its id.",
                remedy="Add a `name`, or use the id of the shared company whose fields it overrides.",
                field="name",
            )

    def _put_links(self, kind: LinkKind, links: Sequence[tuple[LinkRow, str | None]]) -> None:
        """Add each link, with the id of the company inside which it was written."""
        if not links:
            return
        if any(link["source"] == link["target"] for link, _ in links if kind == "relations"):
            remedy = "Use different ids for `source` and `target`."
            raise InvalidInputError("A relation links a company to itself.", remedy=remedy, field="target")
        endpoint_ids = set(list_endpoint_ids(link for link, _ in links))
        shared_ids = {company_id for company_id in endpoint_ids if not self.rows.find_company(company_id)}
        require_stored_ids(self.rows.connection, shared_ids, kind)

        groups = defaultdict[tuple[object, ...], dict[str, LinkRow]](dict)
        for row in self.rows.list_visible_rows(kind):
            old_link = row.parse_values()
            groups[tuple(map(old_link.get, _LINK_KEYS[kind]))][row.key] = old_link
        for link, parent in links:
            group = groups[tuple(map(link.get, _LINK_KEYS[kind]))]
            for old_key in [key for key, old_link in group.items() if is_superseded(old_link, link)]:
                self.rows.delete_row(kind, old_key)
                del group[old_key]
            key, data = serialize_row(kind, link)
            self._put_row(kind, key, data, parent=parent)
            group[key] = link

    def _check_shared_ids(self, companies: Sequence[Mapping[str, object]], *, force: bool) -> int:
        """Return how many `companies` have a shared id. Reject ids that denote other companies there."""
        names = schema.build_table(companies, pl.Schema({"id": pl.String(), "name": pl.String()}))
        shared_names = reads.read_company_rows(self.rows.connection, names["id"].to_list())
        matches = names.join(shared_names.select("id", "name"), on="id", suffix="_other")
        if not force:
            reject_id_collisions(matches.drop_nulls().with_columns(origin=pl.lit("shared")))
        return matches.height

    def _replace_source_rows(
        self, report: ImportReport, kind: RowKind, data_by_key: Mapping[str, str], force: bool
    ) -> None:
        source = report.source
        old_rows = {row.key: row for row in self.rows.iter_versions(kind) if row.origin == source}
        removed_rows = [row for key, row in old_rows.items() if key not in data_by_key]
        counts = report.counts[kind] = dict.fromkeys(("added", "changed", "removed", "unchanged"), 0)
        counts["removed"] = sum(row.data is not None for row in removed_rows)
        removal_limit = max(len(old_rows) / 10, 0 if kind == "companies" else _MIN_REMOVAL_LIMIT)
        if counts["removed"] > removal_limit and not force:
            raise InvalidInputError(
                f"This import would remove {counts['removed']:,} of the {len(old_rows):,} {kind} of source "
                f"{source!r}, which is over a tenth.",
                remedy="Nothing was imported. Other data needs its own `source`; or else set `force`.",
                field="force",
            )
        for row in removed_rows:
            self._record_removal(row)
            self.rows.remove_version(row)

        edited_count = 0
        for key, data in data_by_key.items():
            old_row, visible_row = old_rows.get(key), self.rows.find_visible_row(kind, key)
            if old_row and old_row.data is None:
                edited_count += 1
            elif visible_row and visible_row.origin == tables.HTTP_ORIGIN:
                edited_count += 1
                self._put_row(kind, key, data, source)  # Hidden, so that a deletion marks it too.
            elif old_row and visible_row and old_row.data == visible_row.data == data:
                counts["unchanged"] += 1
            else:
                counts["changed" if old_row else "added"] += 1
                self._put_row(kind, key, data, source)
        if edited_count:
            report.notes.append(f"{kind}: {edited_count:,} left as they were edited or deleted over HTTP")
