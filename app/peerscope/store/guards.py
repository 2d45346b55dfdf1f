"""Preconditions and idempotency keys. Both are checked in the transaction of the write that they guard."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from peerscope.store import tables
from peerscope_model.errors import InvalidInputError

IDEMPOTENCY_KEY_LIFETIME = timedelta(hours=24)

type TransactionStep = Callable[[sa.Connection], None]


@dataclass(frozen=True)
class IdempotencyKey:
    """A client's name for one write. `request_digest` detects its reuse for a different request."""

    workspace: str
    key: str
    request_digest: str


@dataclass(frozen=True)
class WriteGuard:
    """Applies a write at most once per `idempotency_key`, after `steps`, which may raise to abort it."""

    idempotency_key: IdempotencyKey | None = None
    steps: Sequence[TransactionStep] = ()

    def apply_write[T](self, connection: sa.Connection, write: Callable[[], T]) -> T:
        """Return the result of `write`, which must be JSON, or the recorded result of an earlier attempt.

        The caller must hold a lock that serializes attempts. A repeat rolls the transaction back.
        """
        if self.idempotency_key and (record := _read_record(connection, self.idempotency_key)):
            connection.rollback()
            recorded_result: T = record.result
            return recorded_result
        for step in self.steps:
            step(connection)
        result = write()
        if self.idempotency_key:
            _insert_record(connection, self.idempotency_key, result)
        return result


UNGUARDED = WriteGuard()


def _read_record(connection: sa.Connection, idempotency_key: IdempotencyKey) -> sa.Row | None:
    columns = tables.idempotency_keys.c
    query = sa.select(columns.request_digest, columns.result).where(
        columns.workspace == idempotency_key.workspace, columns.key == idempotency_key.key
    )
    record = connection.execute(query).first()
    if record and record.request_digest != idempotency_key.request_digest:
        raise _build_reuse_error()
    return record


def _build_reuse_error() -> InvalidInputError:
    message = "This Idempotency-Key was used for a different request."
    return InvalidInputError(message, remedy="Generate a new key for each write.", field="Idempotency-Key")


def _insert_record(connection: sa.Connection, idempotency_key: IdempotencyKey, result: object) -> None:
    table = tables.idempotency_keys
    expiry_time = (datetime.now(UTC) - IDEMPOTENCY_KEY_LIFETIME).isoformat(timespec="seconds")
    # Waiting for a record that a concurrent write is deleting could deadlock, so that record is skipped.
    in_workspace = table.c.workspace == idempotency_key.workspace
    expired_keys = sa.select(table.c.key).where(in_workspace, table.c.created < expiry_time)
    connection.execute(
        table.delete().where(in_workspace, table.c.key.in_(expired_keys.with_for_update(skip_locked=True)))
    )
    row = vars(idempotency_key) | {"result": result, "created": tables.format_current_time()}
    try:
        connection.execute(table.insert().values(row))
    except sa.exc.IntegrityError:  # A concurrent write, of a kind that takes another lock, has this key.
        raise _build_reuse_error() from None
