"""API keys. Only the SHA-256 digest of each secret is stored."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

import sqlalchemy as sa

from peerscope.store.database import Database
from peerscope.store.tables import api_keys, format_current_time
from peerscope_model.errors import AmbiguousNameError, InvalidInputError, NotFoundError

SCOPES = ("read", "write", "admin")  # Each scope includes the ones before it.
DEFAULT_RATE = 6000
DEFAULT_WORKSPACE = "default"  # The workspace of requests without a key.

_IS_ACTIVE = api_keys.c.revoked.is_(None)


@dataclass(frozen=True)
class ApiKey:
    """A row of `api_keys`, without its digest."""

    id: str
    name: str
    scopes: tuple[str, ...]
    rate: int  # Requests per minute.
    workspace: str
    created: str = ""
    revoked: str | None = None  # The time of revocation.


def _hash_secret(secret: str) -> str:
    # A secret is 256 random bits, so a slow password hash would add no protection.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class KeyRepository:
    """Creates, finds and revokes API keys."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create_key(
        self,
        name: str,
        scopes: Iterable[str] = ("read",),
        rate: int = DEFAULT_RATE,
        workspace: str | None = None,
    ) -> tuple[ApiKey, str]:
        """Return a new key and its secret, which can't be retrieved later. `workspace` defaults to its id."""
        requested_scopes = set(scopes)
        if not requested_scopes or not requested_scopes <= set(SCOPES):
            raise InvalidInputError(
                f"{', '.join(sorted(requested_scopes))!r} is not a scope.",
                remedy=f"Choose from {', '.join(SCOPES)}.",
                field="scopes",
            )
        if rate < 1:
            raise InvalidInputError(
                f"A key's rate must be positive, not {rate}.",
                remedy="Set it in requests per minute.",
                field="rate",
            )
        granted_scopes = SCOPES[: max(map(SCOPES.index, requested_scopes)) + 1]
        key_id = secrets.token_hex(4)
        key = ApiKey(key_id, name, granted_scopes, rate, workspace or key_id, format_current_time())
        secret = f"psk_{secrets.token_urlsafe(32)}"
        with self._database.begin_write() as connection:
            connection.execute(api_keys.insert().values(digest=_hash_secret(secret), **asdict(key)))
        return key, secret

    def find_key(self, secret: str) -> ApiKey | None:
        """Return the active key that has this `secret`, or None."""
        return next(iter(self._read_keys(api_keys.c.digest == _hash_secret(secret), _IS_ACTIVE)), None)

    def list_keys(self, *, include_revoked: bool = False) -> list[ApiKey]:
        return self._read_keys() if include_revoked else self._read_keys(_IS_ACTIVE)

    def revoke_key(self, identifier: str) -> ApiKey:
        """Revoke a key by id, name or secret. The finder of a leaked key knows only its secret."""
        columns = api_keys.c
        matches = self._read_keys(
            sa.or_(
                columns.id == identifier,
                columns.name == identifier,
                columns.digest == _hash_secret(identifier),
            ),
            _IS_ACTIVE,
        )
        if not matches:
            raise NotFoundError(
                "No active key has that id, name or secret.", remedy="See `peerscope keys list`."
            )
        if len(matches) > 1:
            remedy = f"Use one of their ids: {', '.join(key.id for key in matches)}."
            raise AmbiguousNameError(f"{len(matches)} keys have the name {identifier!r}.", remedy=remedy)
        (key,) = matches
        with self._database.begin_write() as connection:
            connection.execute(
                api_keys.update().where(columns.id == key.id).values(revoked=format_current_time())
            )
        return key

    def _read_keys(self, *conditions: sa.ColumnElement[bool]) -> list[ApiKey]:
        columns = [column for column in api_keys.c if column.name != "digest"]
        query = sa.select(*columns).where(*conditions).order_by(api_keys.c.created, api_keys.c.id)
        with self._database.begin_read() as connection:
            rows = connection.execute(query).mappings()
            return [replace(ApiKey(**row), scopes=tuple(row["scopes"])) for row in rows]
