"""The protocol between the API and the worker: MessagePack messages over HTTP, with a bearer token.

`peerscope_model.messages` defines the items and results of each task, which this layer only forwards.
"""

import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import msgspec
import numpy as np

from peerscope.settings import Settings
from peerscope_model.errors import InsufficientDataError, InvalidInputError, PeerscopeError, UnavailableError
from peerscope_model.messages import TaskName

MEDIA_TYPE = "application/msgpack"
TOKEN_FILENAME = ".worker-token"
# The errors that the API reports as the client's fault, by a code that doesn't depend on the class name.
CLIENT_ERRORS = frozendict[str, type[PeerscopeError]](
    invalid_input=InvalidInputError, insufficient_data=InsufficientDataError
)


class LoadRequest(msgspec.Struct):
    """`POST /load`: start loading a snapshot's models. The API also uses it as a ping."""

    snapshot_id: str


class LoadResponse(msgspec.Struct):
    is_ready: bool
    queue_depth: int


class RunRequest[Item](msgspec.Struct):
    """`POST /run`: run `task` on `items`, unless it is still queued after `timeout_seconds`."""

    snapshot_id: str
    task: TaskName
    items: Sequence[Item]
    timeout_seconds: float
    is_exclusive: bool = False  # Share no micro-batch: a float's last bits depend on the rest of its batch.


class RunResponse[Result](msgspec.Struct):
    results: list[Result]  # One per item, in order.


class ErrorResponse(msgspec.Struct):
    """The body of a response whose status is not 200."""

    code: str  # A key of `CLIENT_ERRORS`, or "unavailable".
    message: str
    remedy: str
    field: str | None

    @classmethod
    def from_error(cls, error: PeerscopeError) -> Self:
        codes = (code for code, error_class in CLIENT_ERRORS.items() if isinstance(error, error_class))
        return cls(next(codes, "unavailable"), error.message, error.remedy, error.field)

    def build_error(self, default_remedy: str) -> PeerscopeError:
        error_class = CLIENT_ERRORS.get(self.code, UnavailableError)
        return error_class(self.message, remedy=self.remedy or default_remedy, field=self.field)


def _convert_numpy_scalar(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(f"A worker message can't contain a {type(value).__name__}.")


def encode_message(message: msgspec.Struct) -> bytes:
    # msgspec rejects `np.float64`, although it is a `float` to the type checker.
    return msgspec.msgpack.encode(message, enc_hook=_convert_numpy_scalar)


def load_shared_token(settings: Settings) -> str:
    """Return PEERSCOPE_WORKER_TOKEN, or else a token stored in the snapshots directory, which both share."""
    if settings.worker_token:
        return settings.worker_token
    token_path = settings.snapshots_directory / TOKEN_FILENAME
    try:
        if not token_path.exists():
            token_path.parent.mkdir(parents=True, exist_ok=True)
            # Hard-linking a complete file is atomic: the first process wins, and none reads a partial token.
            with tempfile.NamedTemporaryFile("w", dir=token_path.parent, prefix=TOKEN_FILENAME) as file:
                file.write(secrets.token_urlsafe(32))
                file.flush()
                with suppress(FileExistsError):
                    os.link(file.name, token_path)
        return token_path.read_text().strip()
    except OSError as error:
        raise InvalidInputError(
            f"Can't store the worker token in {token_path}: {error.strerror}.",
            remedy="Set PEERSCOPE_WORKER_TOKEN to the same secret for the API and the worker.",
        ) from None
