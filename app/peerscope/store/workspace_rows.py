"""One workspace's rows in memory. Its quotas keep them few enough that every write reads them all."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import msgspec
import sqlalchemy as sa
from xxhash import xxh3_128_hexdigest

from peerscope.store import tables
from peerscope.store.audit import list_endpoint_ids
from peerscope.store.workspace_tables import private_rows
from peerscope_model.catalog.overlay import PrivateCompany
from peerscope_model.catalog.private import PrivateData
from peerscope_model.data.records import serialize_canonical_json
from peerscope_model.errors import InvalidInputError

type RowKind = Literal["companies", "relations", "affiliations", "parties"]
type LinkKind = Literal["relations", "affiliations"]

ROW_KINDS: tuple[RowKind, ...] = ("companies", "relations", "affiliations", "parties")
LINK_KINDS: tuple[LinkKind, ...] = ("relations", "affiliations")
LINKS_PER_COMPANY = 5
BYTES_PER_COMPANY = 5_000
ROW_OVERHEAD_BYTES = 100


class PrivateRow(NamedTuple):
    """One origin's version of a row. The version written over HTTP is visible, or else the latest."""

    kind: RowKind
    key: str  # See `compute_key`.
    origin: str
    revision: int
    created: str
    updated: str
    parent: str | None  # For a link that was written inside a company, that company's id.
    data: str | None  # JSON. None marks an imported row as deleted, so that its source does not restore it.

    def parse_values(self) -> Any:
        """Return the `CompanyFields`, `Relation`, `Affiliation` or party, according to `kind`."""
        assert self.data is not None
        return msgspec.json.decode(self.data)


@dataclass(frozen=True)
class Usage:
    """The size of a workspace, or its quotas."""

    companies: int
    links: int
    linked_companies: int  # The companies that have a private link and no private row.
    bytes: int

    @classmethod
    def from_company_limit(cls, limit: int) -> Self:
        return cls(limit, LINKS_PER_COMPANY * limit, limit, BYTES_PER_COMPANY * limit)

    def check_quotas(self, previous: Usage, quotas: Usage) -> None:
        """Reject growth past a quota. A workspace that is over a lowered quota may still shrink."""
        for name, value in vars(self).items():
            if value > max(quota := getattr(quotas, name), getattr(previous, name)):
                raise InvalidInputError(
                    f"The workspace would hold {value:,} {name.replace('_', ' ')}; its quota is {quota:,}.",
                    remedy="Nothing was written. Delete private rows, or raise PEERSCOPE_WORKSPACE_LIMIT.",
                    field="body",
                    quota=name,
                    limit=quota,
                )


def compute_key(identity: str) -> str:
    """Hash a company's or party's id, or a link's data. A deleted row then retains neither."""
    return xxh3_128_hexdigest(identity.encode(errors="surrogatepass"))


def serialize_row(kind: RowKind, values: Mapping[str, object]) -> tuple[str, str]:
    """Return the `key` and `data` of a row. A null is an unknown value, so it is omitted."""
    data = serialize_canonical_json({name: value for name, value in values.items() if value is not None})
    return compute_key(data if kind in LINK_KINDS else str(values["id"])), data


class WorkspaceRows:
    """Reads the rows, tracks changes to them, and writes those back in the same transaction."""

    def __init__(self, connection: sa.Connection, workspace: str, key: str | None = None) -> None:
        """Read all of the rows of `workspace`, or only the versions of `key`."""
        self.connection, self.workspace = connection, workspace
        self._versions: dict[RowKind, dict[str, dict[str, PrivateRow]]] = {kind: {} for kind in ROW_KINDS}
        self._changed: set[tuple[RowKind, str, str]] = set()
        query = sa.select(*(private_rows.c[name] for name in PrivateRow._fields))
        query = query.where(private_rows.c.workspace == workspace)
        if key:
            query = query.where(private_rows.c.kind.in_(ROW_KINDS), private_rows.c.key == key)
        for row in map(PrivateRow._make, connection.execute(query).all()):
            self._versions[row.kind].setdefault(row.key, {})[row.origin] = row

    def find_visible_row(self, kind: RowKind, key: str) -> PrivateRow | None:
        visible = None
        for row in self._versions[kind].get(key, {}).values():
            if row.origin == tables.HTTP_ORIGIN:
                return row
            if row.data is not None and (visible is None or row.revision > visible.revision):
                visible = row
        return visible

    def find_company(self, company_id: str) -> PrivateRow | None:
        return self.find_visible_row("companies", compute_key(company_id))

    def list_visible_rows(self, kind: RowKind) -> list[PrivateRow]:
        """Return the rows by key, so that their order depends on neither the database nor the writes."""
        return [row for key in sorted(self._versions[kind]) if (row := self.find_visible_row(kind, key))]

    def iter_versions(self, kind: RowKind) -> Iterator[PrivateRow]:
        return (row for versions in self._versions[kind].values() for row in versions.values())

    def put_version(self, row: PrivateRow) -> None:
        self._versions[row.kind].setdefault(row.key, {})[row.origin] = row
        self._changed.add((row.kind, row.key, row.origin))

    def remove_version(self, row: PrivateRow) -> None:
        del self._versions[row.kind][row.key][row.origin]
        self._changed.add((row.kind, row.key, row.origin))

    def delete_row(self, kind: RowKind, key: str) -> None:
        """Remove the version that was written over HTTP, and mark the imported ones as deleted."""
        for row in list(self._versions[kind][key].values()):
            if row.origin == tables.HTTP_ORIGIN:
                self.remove_version(row)
            else:
                self.put_version(row._replace(data=None))

    def save_changes(self) -> None:
        names = ("kind", "key", "origin")
        in_workspace = private_rows.c.workspace == self.workspace
        if keys := [dict(zip(names, key, strict=True)) for key in sorted(self._changed)]:
            conditions = (private_rows.c[name] == sa.bindparam(name) for name in names)
            self.connection.execute(private_rows.delete().where(in_workspace, *conditions), keys)
        versions = (self._versions[kind][key].get(origin) for kind, key, origin in sorted(self._changed))
        if new_rows := [row._asdict() | {"workspace": self.workspace} for row in versions if row]:
            self.connection.execute(private_rows.insert(), new_rows)

    def parse_data(self) -> PrivateData:
        companies, relations, affiliations, parties = map(self.list_visible_rows, ROW_KINDS)
        private_companies = (
            PrivateCompany(row.parse_values(), row.created, row.updated) for row in companies
        )
        party_values = (row.parse_values() for row in parties)
        return PrivateData(
            {company.fields["id"]: company for company in private_companies},
            [row.parse_values() for row in relations],
            [row.parse_values() for row in affiliations],
            {party["id"]: party["name"] for party in party_values if "name" in party},
        )

    def measure_usage(self) -> Usage:
        company_keys = {row.key for row in self.list_visible_rows("companies")}
        links = [row.parse_values() for kind in LINK_KINDS for row in self.list_visible_rows(kind)]
        linked_keys = set(map(compute_key, set(list_endpoint_ids(links))))
        versions = [*self.iter_versions(kind) for kind in ROW_KINDS]
        byte_count = sum(ROW_OVERHEAD_BYTES + len((row.data or "").encode()) for row in versions)
        return Usage(len(company_keys), len(links), len(linked_keys - company_keys), byte_count)
