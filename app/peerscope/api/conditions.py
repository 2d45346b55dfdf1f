"""Conditional and repeatable writes: `ETag` with `If-Match` and `If-None-Match`, and `Idempotency-Key`."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass

from pydantic import BaseModel
from starlette.requests import Request

from peerscope.api.auth import get_caller
from peerscope.api.errors import ProblemError
from peerscope.store.guards import IdempotencyKey, TransactionStep, WriteGuard
from peerscope_model.errors import InvalidInputError

MAX_IDEMPOTENCY_KEY_LENGTH = 255
_IDEMPOTENCY_KEY_PATTERN = re.compile(rf"[ -~]{{1,{MAX_IDEMPOTENCY_KEY_LENGTH}}}")


def _describe_header(name: str, description: str) -> dict[str, object]:
    return {"name": name, "in": "header", "description": description, "schema": {"type": "string"}}


_IDEMPOTENCY_PARAMETER = _describe_header(
    "Idempotency-Key", "A unique value, such as a UUID. A repeat within 24 hours is not applied again."
)
# Additions to a route's `openapi_extra`.
IDEMPOTENT_WRITE = {"parameters": [_IDEMPOTENCY_PARAMETER]}
CONDITIONAL_WRITE = {
    "parameters": [
        _describe_header(
            "If-Match", "The `ETag` that you read. If it is no longer current, the status is 412."
        ),
        _describe_header("If-None-Match", "With `*`, the status is 412 if the resource exists."),
        _IDEMPOTENCY_PARAMETER,
    ]
}


@dataclass(frozen=True)
class Precondition:
    """The entity tags of a request's `If-Match` and `If-None-Match`. None is an absent header."""

    if_match: frozenset[str] | None
    if_none_match: frozenset[str] | None

    def check_etags(self, current_etags: Collection[str]) -> None:
        """Raise a `ProblemError` with status 412 unless it holds. A missing resource has no tags."""
        if self.if_match is not None and not _match_etags(self.if_match, current_etags):
            message = "If-Match does not hold the current ETag, so nothing was written."
            remedy = "GET it again, reapply your change, and send the new ETag with its quotes."
            raise ProblemError(412, message, remedy, field="If-Match")
        if self.if_none_match is not None and _match_etags(self.if_none_match, current_etags):
            message = "It already exists, so nothing was written."
            raise ProblemError(412, message, "GET it, and replace it with If-Match.", field="If-None-Match")


def _match_etags(requested_etags: frozenset[str], current_etags: Collection[str]) -> bool:
    return bool(current_etags) and not requested_etags.isdisjoint(("*", *current_etags))


def _parse_etags(request: Request, name: str) -> frozenset[str] | None:
    values = request.headers.getlist(name)
    # Tags identify content and not bytes, so one that a compressing proxy marked as weak still matches.
    etags = frozenset(etag.strip().removeprefix("W/") for value in values for etag in value.split(","))
    return etags if values else None


def read_precondition(request: Request) -> Precondition:
    return Precondition(_parse_etags(request, "if-match"), _parse_etags(request, "if-none-match"))


def build_guard(request: Request, body: BaseModel | None, *steps: TransactionStep) -> WriteGuard:
    """Return a guard that runs `steps` and applies the request's `Idempotency-Key`, if it has one.

    Call it before anything modifies `body`.
    """
    if (key := request.headers.get("idempotency-key")) is None:
        return WriteGuard(None, steps)
    if not _IDEMPOTENCY_KEY_PATTERN.fullmatch(key):
        message = f"Idempotency-Key must have 1 to {MAX_IDEMPOTENCY_KEY_LENGTH} printable ASCII characters."
        raise InvalidInputError(message, remedy="Use a UUID.", field="Idempotency-Key")
    content = body.model_dump_json(exclude_unset=True) if body else ""
    digest = hashlib.sha256(f"{request.method} {request.scope['path']}\n{content}".encode()).hexdigest()
    return WriteGuard(IdempotencyKey(get_caller(request).workspace, key, digest), steps)
