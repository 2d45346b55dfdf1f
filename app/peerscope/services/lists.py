"""Read and modify the saved lists of one workspace."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NotRequired, TypedDict

import sqlalchemy as sa
from pydantic import ValidationError

from peerscope.services.etags import compute_list_etag
from peerscope.services.resolution import resolve_row, resolve_rows
from peerscope.store.guards import WriteGuard
from peerscope.store.lists import ListPosition, ListRepository, SavedList, require_list
from peerscope_client.schemas.lists import ListIn, Verdict
from peerscope_model.catalog import Catalog
from peerscope_model.errors import InvalidInputError

_CURSOR_PATTERN = re.compile(r"([\w:+-]+) (\w+)", re.ASCII)
_DAMAGE_WARNING = "The list's stored seeds or filter are invalid, and are omitted. Save the list again."


class ListResponse(TypedDict):
    """The `ListOut` schema as plain data."""

    id: str
    name: str
    seeds: list[str]
    verdicts: dict[str, Verdict]
    filter: Mapping[str, object] | None
    shared: bool
    names: dict[str, str]
    etag: str
    warnings: NotRequired[list[str]]


class ListsResponse(TypedDict):
    results: list[ListResponse]
    next_cursor: str | None


class _ListFields(TypedDict):
    name: str
    seeds: list[str]
    verdicts: dict[str, Verdict]
    filter: dict[str, object] | None
    shared: bool


class WorkspaceLists:
    """Resolves company references to ids on writing, and adds company names on reading.

    `catalog` has the workspace's private companies, and `shared_catalog` does not.
    """

    def __init__(
        self, repository: ListRepository, workspace: str, catalog: Catalog, shared_catalog: Catalog
    ) -> None:
        self._repository = repository
        self._workspace = workspace
        self._catalog = catalog
        self._shared_catalog = shared_catalog

    def read_page(self, limit: int, cursor: str) -> ListsResponse:
        after = _decode_cursor(cursor) if cursor else None
        page, position = self._repository.read_page(self._workspace, limit, after)
        next_cursor = " ".join(position).encode().hex() if position else None
        return {"results": [self._build_response(saved) for saved in page], "next_cursor": next_cursor}

    def read_list(self, list_id: str) -> ListResponse:
        return self._build_response(self._repository.read_list(self._workspace, list_id))

    def create_list(self, list_id: str, body: ListIn, guard: WriteGuard) -> ListResponse:
        fields = self._resolve_fields(body)
        saved = self._repository.create_list(self._workspace, **fields, list_id=list_id, guard=guard)
        return self._build_response(saved)

    def replace_list(self, list_id: str, body: ListIn, guard: WriteGuard) -> ListResponse:
        fields = self._resolve_fields(body)
        return self._build_response(
            self._repository.replace_list(self._workspace, list_id, **fields, guard=guard)
        )

    def set_verdict(
        self, list_id: str, company: str, verdict: Verdict | None, guard: WriteGuard
    ) -> ListResponse:
        """Set the verdict on `company`, or remove it if `verdict` is None."""
        company_id = self._resolve_id(company, "company")

        def check_sharing(connection: sa.Connection) -> None:
            if require_list(connection, self._workspace, list_id).shared:
                raise _build_private_error(company_id, "company")

        if verdict and self._is_private_only(company_id):
            guard = replace(guard, steps=(*guard.steps, check_sharing))
        saved = self._repository.set_verdict(self._workspace, list_id, company_id, verdict, guard=guard)
        return self._build_response(saved)

    def delete_list(self, list_id: str, guard: WriteGuard) -> None:
        self._repository.delete_list(self._workspace, list_id, guard=guard)

    def _resolve_id(self, reference: str, field: str) -> str:
        return self._catalog.get_id(resolve_row(self._catalog, reference, field))

    def _is_private_only(self, company_id: str) -> bool:
        return self._shared_catalog.find_row(company_id) is None

    def _resolve_fields(self, body: ListIn) -> _ListFields:
        seed_rows = resolve_rows(self._catalog, body.seeds, "seeds")
        seed_ids = list(dict.fromkeys(map(self._catalog.get_id, seed_rows)))
        verdicts = {
            self._resolve_id(company, "verdicts"): verdict for company, verdict in body.verdicts.items()
        }
        for field, company_ids in (("seeds", seed_ids), ("verdicts", verdicts)):
            if body.shared and (private_id := next(filter(self._is_private_only, company_ids), None)):
                raise _build_private_error(private_id, field)
        return {
            "name": body.name,
            "seeds": seed_ids,
            "verdicts": verdicts,
            "filter": body.model_dump(include={"filter"}, exclude_none=True).get("filter"),
            "shared": body.shared,
        }

    def _build_response(self, saved: SavedList) -> ListResponse:
        """Omit the companies that have been deleted since the list was saved, and an invalid filter."""
        names = {
            company_id: self._catalog.get_name(row)
            for company_id in (*saved.seeds, *saved.verdicts)
            if (row := self._catalog.find_row(company_id)) is not None
        }
        is_filter_valid = _is_valid_filter(saved.filter)
        response: ListResponse = {
            "id": saved.id,
            "name": saved.name,
            "seeds": [company_id for company_id in saved.seeds if company_id in names],
            "verdicts": {
                company_id: verdict for company_id, verdict in saved.verdicts.items() if company_id in names
            },
            "filter": saved.filter if is_filter_valid else None,
            "shared": saved.shared,
            "names": names,
            "etag": compute_list_etag(saved),
        }
        if saved.is_damaged or not is_filter_valid:
            response["warnings"] = [_DAMAGE_WARNING]
        return response


def _is_valid_filter(conditions: Mapping[str, object] | None) -> bool:
    try:
        ListIn.model_validate({"name": "list", "filter": conditions})
    except ValidationError:
        return False
    return True


def _decode_cursor(cursor: str) -> ListPosition:
    with suppress(ValueError):
        if match := _CURSOR_PATTERN.fullmatch(bytes.fromhex(cursor).decode()):
            return ListPosition(*match.groups())
    remedy = "Pass `next_cursor` exactly as it was returned."
    raise InvalidInputError("The cursor is malformed.", remedy=remedy, field="cursor")


def _build_private_error(company_id: str, field: str) -> InvalidInputError:
    message = f"{company_id!r} is a private company, and a shared list trains the shared models."
    return InvalidInputError(message, remedy="Remove it, or set `shared` to false.", field=field)
