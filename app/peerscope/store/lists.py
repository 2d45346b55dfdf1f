"""Saved lists: seed companies and verdicts on results. Builds learn only from lists marked as shared."""

import json
import secrets
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Literal, NamedTuple

import msgspec
import sqlalchemy as sa

from peerscope.store import tables
from peerscope.store.database import Database, increment_revision
from peerscope.store.guards import UNGUARDED, WriteGuard
from peerscope_model.errors import InvalidInputError, NotFoundError

MAX_LISTS = 1000  # Per workspace.
MAX_VERDICTS = 10_000  # Per list.
MAX_LIST_BYTES = 2 << 20
MAX_WORKSPACE_BYTES = 32 << 20
MAX_PAGE_BYTES = 2 << 20
_VERDICT_BYTES = len('"":"approved",')  # Counted for each verdict, with the bytes of its company id.
_ORDER = (tables.lists.c.updated.desc(), tables.lists.c.id)

Verdict = Literal["approved", "rejected"]


@dataclass(frozen=True)
class SavedList:
    """A row of `lists`, with its verdicts by company id."""

    id: str
    workspace: str
    name: str
    seeds: list[str]
    filter: dict[str, object] | None
    shared: bool
    created: str
    updated: str
    size_bytes: int
    verdicts: dict[str, Verdict]
    is_damaged: bool  # Its stored seeds or filter cannot be parsed, and are empty here.


class ListPosition(NamedTuple):
    """A list's sort key. A page starts after the last position of the previous one."""

    updated: str
    id: str


def generate_list_id() -> str:
    return secrets.token_hex(8)


def _parse_column[T](text: str | None, expected_type: type[T]) -> T | None:
    """Parse a JSON column, or return None if it is damaged, so that one list never hides the others."""
    try:
        return msgspec.json.decode(text or "null", type=expected_type)
    except msgspec.DecodeError:
        return None


def _read_lists(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[SavedList]:
    """Return the lists that meet all `conditions`, most recently updated first."""
    verdicts_by_list = defaultdict[str, dict[str, Verdict]](dict)
    verdict_query = sa.select(tables.verdicts).join(tables.lists).where(*conditions)
    for verdict_row in connection.execute(verdict_query.order_by(tables.verdicts.c.company)):
        verdicts_by_list[verdict_row.list_id][verdict_row.company] = verdict_row.verdict
    columns = [
        column.cast(sa.Text).label(column.name) if isinstance(column.type, sa.JSON) else column
        for column in tables.lists.c
    ]
    saved_lists = []
    for row in connection.execute(sa.select(*columns).where(*conditions).order_by(*_ORDER)).mappings():
        seeds, filter = (
            _parse_column(row["seeds"], list[str]),
            _parse_column(row["filter"], dict[str, object]),
        )
        is_damaged = seeds is None or (filter is None and row["filter"] not in (None, "null"))
        fields = {**row, "seeds": seeds or [], "filter": filter, "verdicts": verdicts_by_list[row["id"]]}
        saved_lists.append(SavedList(**fields, is_damaged=is_damaged))
    return saved_lists


def _find_list(connection: sa.Connection, workspace: str, list_id: str) -> SavedList | None:
    columns = tables.lists.c
    return next(iter(_read_lists(connection, columns.workspace == workspace, columns.id == list_id)), None)


def _require_found(saved: SavedList | None, list_id: str) -> SavedList:
    if saved is None:
        message = f"This workspace has no list {list_id!r}."
        raise NotFoundError(message, remedy="GET /lists returns its lists.", field="id")
    return saved


def require_list(connection: sa.Connection, workspace: str, list_id: str) -> SavedList:
    return _require_found(_find_list(connection, workspace, list_id), list_id)


def delete_unshared_lists(connection: sa.Connection, workspace: str) -> None:
    columns = tables.lists.c
    connection.execute(tables.lists.delete().where(columns.workspace == workspace, columns.shared.is_(False)))


def _get_training_input(saved: SavedList | None) -> tuple[list[str], list[str]] | None:
    """Return the seeds and the approved companies that a build learns from, if there are both."""
    if saved is None or not saved.shared:
        return None
    approved_ids = [company_id for company_id, verdict in saved.verdicts.items() if verdict == "approved"]
    return (saved.seeds, approved_ids) if saved.seeds and approved_ids else None


def _write_verdicts(connection: sa.Connection, list_id: str, verdicts: Mapping[str, Verdict | None]) -> None:
    """Set the verdict of each company in `verdicts`. None deletes it."""
    table = tables.verdicts
    in_list = table.c.list_id == list_id
    if verdicts:
        statement = table.delete().where(in_list, table.c.company == sa.bindparam("company_id"))
        connection.execute(statement, [{"company_id": company_id} for company_id in verdicts])
    if new_rows := [
        {"list_id": list_id, "company": company_id, "verdict": verdict}
        for company_id, verdict in verdicts.items()
        if verdict
    ]:
        connection.execute(table.insert(), new_rows)
    if connection.execute(sa.select(sa.func.count()).where(in_list)).scalar_one() > MAX_VERDICTS:
        raise InvalidInputError(
            f"A list holds up to {MAX_VERDICTS:,} verdicts.", remedy="Create another list.", field="verdicts"
        )


def _record_size(connection: sa.Connection, saved: SavedList) -> None:
    """Update `size_bytes` after a write. A write that does not enlarge the list passes any quota."""
    size_bytes = len(saved.name.encode()) + len(json.dumps(saved.seeds)) + len(json.dumps(saved.filter))
    size_bytes += sum(len(company_id.encode()) + _VERDICT_BYTES for company_id in saved.verdicts)
    columns = tables.lists.c
    connection.execute(tables.lists.update().where(columns.id == saved.id).values(size_bytes=size_bytes))
    if size_bytes > saved.size_bytes:
        if size_bytes > MAX_LIST_BYTES:
            message = f"A list holds up to {MAX_LIST_BYTES:,} bytes, and this one would have {size_bytes:,}."
            raise InvalidInputError(message, remedy="Shorten its filter, or split it.", field="body")
        total_query = sa.select(sa.func.sum(columns.size_bytes)).where(columns.workspace == saved.workspace)
        if connection.execute(total_query).scalar_one() > MAX_WORKSPACE_BYTES:
            message = (
                f"This write would exceed the workspace's quota of {MAX_WORKSPACE_BYTES:,} bytes of lists."
            )
            raise InvalidInputError(message, remedy="Delete or shorten a list first.", field="body")


class ListRepository:
    """Reads and writes saved lists. A list of another workspace raises `NotFoundError`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def read_lists(self, workspace: str) -> list[SavedList]:
        with self._database.begin_read() as connection:
            return _read_lists(connection, tables.lists.c.workspace == workspace)

    def read_page(
        self, workspace: str, limit: int, after: ListPosition | None = None
    ) -> tuple[list[SavedList], ListPosition | None]:
        """Return up to `limit` lists within `MAX_PAGE_BYTES`, and the last one's position if more follow."""
        columns = tables.lists.c
        query = sa.select(columns.updated, columns.id, columns.size_bytes).where(
            columns.workspace == workspace
        )
        if after:
            is_tied = columns.updated == after.updated
            query = query.where((columns.updated < after.updated) | (is_tied & (columns.id > after.id)))
        with self._database.begin_read() as connection:
            rows = connection.execute(query.order_by(*_ORDER).limit(limit + 1)).all()
            fitting_count = bisect_right(list(accumulate(row.size_bytes for row in rows)), MAX_PAGE_BYTES)
            page_rows = rows[: max(1, min(limit, fitting_count))]
            page = _read_lists(connection, columns.id.in_([row.id for row in page_rows]))
        return page, ListPosition(page[-1].updated, page[-1].id) if len(rows) > len(page) else None

    def read_list(self, workspace: str, list_id: str) -> SavedList:
        with self._database.begin_read() as connection:
            return require_list(connection, workspace, list_id)

    def create_list(
        self,
        workspace: str,
        name: str,
        seeds: Sequence[str] = (),
        verdicts: Mapping[str, Verdict] | None = None,
        filter: Mapping[str, object] | None = None,
        shared: bool = False,
        *,
        list_id: str | None = None,
        guard: WriteGuard = UNGUARDED,
    ) -> SavedList:
        new_id = list_id or generate_list_id()

        def insert_list(connection: sa.Connection) -> None:
            count_query = sa.select(sa.func.count()).where(tables.lists.c.workspace == workspace)
            if connection.execute(count_query).scalar_one() >= MAX_LISTS:
                raise InvalidInputError(
                    f"A workspace holds up to {MAX_LISTS:,} lists.", remedy="Delete a list first."
                )
            timestamp = tables.format_current_time()
            row = {"name": name, "seeds": list(seeds), "filter": filter, "shared": shared}
            row |= {"id": new_id, "workspace": workspace, "created": timestamp, "updated": timestamp}
            connection.execute(tables.lists.insert().values(row))
            _write_verdicts(connection, new_id, verdicts or {})

        return _require_found(*self._apply_write(workspace, new_id, guard, insert_list, is_new=True))

    def replace_list(
        self,
        workspace: str,
        list_id: str,
        name: str,
        seeds: Sequence[str] = (),
        verdicts: Mapping[str, Verdict] | None = None,
        filter: Mapping[str, object] | None = None,
        shared: bool = False,
        *,
        guard: WriteGuard = UNGUARDED,
    ) -> SavedList:
        def update_list(connection: sa.Connection) -> None:
            row = {"name": name, "seeds": list(seeds), "filter": filter, "shared": shared}
            connection.execute(tables.lists.update().where(tables.lists.c.id == list_id).values(row))
            connection.execute(tables.verdicts.delete().where(tables.verdicts.c.list_id == list_id))
            _write_verdicts(connection, list_id, verdicts or {})

        return _require_found(*self._apply_write(workspace, list_id, guard, update_list))

    def set_verdict(
        self,
        workspace: str,
        list_id: str,
        company_id: str,
        verdict: Verdict | None,
        *,
        guard: WriteGuard = UNGUARDED,
    ) -> SavedList:
        """Set one company's verdict, or delete it if `verdict` is None."""
        write = partial(_write_verdicts, list_id=list_id, verdicts={company_id: verdict})
        return _require_found(*self._apply_write(workspace, list_id, guard, write))

    def delete_list(self, workspace: str, list_id: str, *, guard: WriteGuard = UNGUARDED) -> None:
        statement = tables.lists.delete().where(tables.lists.c.id == list_id)
        self._apply_write(workspace, list_id, guard, lambda connection: connection.execute(statement))

    def _apply_write(
        self,
        workspace: str,
        list_id: str,
        guard: WriteGuard,
        write: Callable[[sa.Connection], object],
        *,
        is_new: bool = False,
    ) -> tuple[SavedList | None, str]:
        """Run `write` under the workspace's lock. Return the list, unless it is deleted, and its id."""
        with self._database.begin_write() as connection:
            if self._database.is_postgres:  # SQLite has one writer at a time.
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(workspace), 0)))

            def write_list() -> str:
                old_list = None if is_new else require_list(connection, workspace, list_id)
                write(connection)
                update = tables.lists.update().where(tables.lists.c.id == list_id)
                connection.execute(update.values(updated=tables.format_current_time()))
                if new_list := _find_list(connection, workspace, list_id):
                    _record_size(connection, new_list)
                if _get_training_input(old_list) != _get_training_input(new_list):
                    increment_revision(connection)
                return list_id

            written_id = guard.apply_write(connection, write_list)  # A repeated creation has the first id.
            return _find_list(connection, workspace, written_id), written_id
