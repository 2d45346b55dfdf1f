"""Pagination cursors. They are stateless, so any replica can return the next page."""

import base64
from typing import NamedTuple, Self

import msgspec
import numpy as np
from pydantic import NonNegativeInt, StrictFloat, StrictStr, TypeAdapter
from pydantic_core import to_json
from xxhash import xxh3_64_hexdigest

from peerscope_client.schemas.queries import SearchRequest
from peerscope_model.catalog import Catalog
from peerscope_model.errors import InvalidInputError, PeerscopeError

# How many companies may be written ahead of a cursor before its position can no longer be found.
MAX_CURSOR_SHIFT = 1_000
# These request fields do not affect the ranking, so they may change between pages.
_PAGE_FIELDS = dict.fromkeys(("k", "cursor", "explain", "fields", "format"))


class ExpiredCursorError(PeerscopeError):
    """The ranking that a cursor points into no longer exists."""

    @classmethod
    def from_message(cls, message: str) -> Self:
        return cls(message, remedy="Request the first page again, without a cursor.", field="cursor")


class Cursor(NamedTuple):
    snapshot_id: str
    revision: int
    request_hash: str
    offset: NonNegativeInt
    last_id_hash: str  # Of the previous page's last company, to find the position again after a write.


class KeysetCursor(NamedTuple):
    """The sort key of the previous page's last company. It stays valid across writes and builds."""

    request_hash: str
    last_value: StrictStr | StrictFloat | None
    last_id: str


_CURSOR_ADAPTER = TypeAdapter(Cursor)
_KEYSET_CURSOR_ADAPTER = TypeAdapter(KeysetCursor)


def hash_request(request: SearchRequest) -> str:
    """Hash the fields that determine the ranking."""
    conditions = sorted(request.filter.items()) if request.filter else None
    return xxh3_64_hexdigest(to_json(vars(request) | _PAGE_FIELDS | {"filter": conditions}))


def hash_company_id(catalog: Catalog, row: int) -> str:
    return xxh3_64_hexdigest(catalog.get_id(row).encode())


def encode_cursor(cursor: Cursor | KeysetCursor) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(cursor)).rstrip(b"=").decode()


def _parse_cursor[T: (Cursor, KeysetCursor)](adapter: TypeAdapter[T], text: str, request_hash: str) -> T:
    try:
        cursor = adapter.validate_json(base64.urlsafe_b64decode(text + "=="))
    except ValueError:
        remedy = "Pass `next_cursor` exactly as it was returned."
        raise InvalidInputError("The cursor is malformed.", remedy=remedy, field="cursor") from None
    if cursor.request_hash != request_hash:
        remedy = "Repeat the first page's request, changing only `cursor`, `k`, `fields` or `explain`."
        raise InvalidInputError("The cursor belongs to another request.", remedy=remedy, field="cursor")
    return cursor


def decode_keyset_cursor(text: str, request_hash: str) -> KeysetCursor:
    """Decode a cursor, and check that it belongs to this request."""
    return _parse_cursor(_KEYSET_CURSOR_ADAPTER, text, request_hash)


def decode_cursor(text: str, snapshot_id: str, request_hash: str) -> Cursor:
    """Decode a cursor, and check that it belongs to this snapshot and this request."""
    cursor = _parse_cursor(_CURSOR_ADAPTER, text, request_hash)
    if cursor.snapshot_id != snapshot_id:
        raise ExpiredCursorError.from_message("The cursor is from a snapshot that is no longer live.")
    return cursor


def find_cursor_offset(catalog: Catalog, ranked_rows: np.ndarray, cursor: Cursor) -> int:
    """Return the index after the cursor's last company. Writes shift a ranking, so `offset` may be wrong."""
    for index in reversed(range(min(len(ranked_rows), cursor.offset + MAX_CURSOR_SHIFT))):
        if hash_company_id(catalog, ranked_rows.item(index)) == cursor.last_id_hash:
            return index + 1
    raise ExpiredCursorError.from_message(
        "The last company of the previous page is no longer in the ranking."
    )
