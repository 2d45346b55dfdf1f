"""Convert every exception to an RFC 9457 problem document that names the field and the remedy."""

import logging
from collections.abc import Sequence
from http import HTTPStatus
from typing import NotRequired, TypedDict, cast

import msgspec
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from starlette.exceptions import HTTPException
from starlette.responses import Response

from peerscope.jobs.queue import QueueFullError
from peerscope.services.pagination import ExpiredCursorError
from peerscope_client.schemas.base import UNION_BRANCH_TAGS
from peerscope_model import errors

logger = logging.getLogger(__name__)

PROBLEM_MEDIA_TYPE = "application/problem+json"
MAX_FIELD_ERRORS = 20
MAX_FIELD_PATH_LENGTH = 200
DEFAULT_RETRY_AFTER_SECONDS = 2

# The problem type, which a client can branch on, and the HTTP status.
_PROBLEM_TYPES: dict[type[Exception], tuple[str, int]] = {
    errors.InvalidInputError: ("invalid-input", 422),
    errors.InsufficientDataError: ("too-little-data", 422),
    errors.NotFoundError: ("not-found", 404),
    errors.AmbiguousNameError: ("ambiguous", 409),
    errors.BadSnapshotError: ("bad-snapshot", 409),
    errors.UnavailableError: ("unavailable", 503),
    QueueFullError: ("too-many-jobs", 429),
    ExpiredCursorError: ("expired-cursor", 410),
    errors.PeerscopeError: ("refused", 409),
}
# By pydantic error type.
_VALIDATION_REMEDIES = {
    "extra_forbidden": "Remove it or correct its spelling; /docs lists the fields.",
    "missing": "Add it; /docs has examples.",
    "json_invalid": "Send one JSON object, in UTF-8, nested at most 200 deep.",
}
_DEFAULT_VALIDATION_REMEDY = "Correct it; /docs gives each field's type and limits."
_ROUTING_REMEDY = "/docs lists the paths and their methods."


class FieldErrorEntry(TypedDict):
    field: str
    message: str


class ProblemDocument(TypedDict):
    """The `Problem` schema as plain data. A `PeerscopeError` adds its `details` as further keys."""

    type: str
    title: str
    status: int
    detail: str
    field: str | None
    remedy: str
    errors: NotRequired[list[FieldErrorEntry]]


class ProblemError(HTTPException):
    """An error that is specific to HTTP, such as a missing API key or an oversized body."""

    def __init__(
        self,
        status: int,
        message: str,
        remedy: str,
        *,
        field: str | None = None,
        retry_after: int | None = None,
    ) -> None:
        headers = {"retry-after": str(retry_after)} if retry_after else {}
        if status == 401:
            headers["www-authenticate"] = "Bearer"
        super().__init__(status, message, headers)
        self.remedy = remedy
        self.field = field


class InvalidRequestError(Exception):
    """A request failed validation. Any other `ValidationError` is a bug, and is reported as a 500."""

    def __init__(self, error: ValidationError) -> None:
        self.errors = error.errors(include_url=False, include_context=False, include_input=False)


def build_problem(error: Exception, request_id: str | None = None) -> ProblemDocument:
    """Return the problem document for `error`. An unexpected exception is logged with `request_id`."""
    match error:
        case errors.PeerscopeError():
            problem_type, status = next(filter(None, map(_PROBLEM_TYPES.get, type(error).__mro__)))
            document = _build_document(problem_type, status, error.message, error.remedy, error.field)
            return cast(ProblemDocument, {**error.details, **document})
        case InvalidRequestError():
            return _build_validation_problem(error.errors)
        case RequestValidationError():  # FastAPI starts each location with "query", "path" or "body".
            return _build_validation_problem(error.errors(), prefix_length=1)
        case ProblemError():
            return _build_http_problem(error, error.remedy, error.field)
        case HTTPException():
            return _build_http_problem(error, _ROUTING_REMEDY, None)
    logger.error("A request failed", exc_info=error, extra={"fields": {"request_id": request_id}})
    remedy = f"Report it, with the request id {request_id}."
    return _build_document("internal-error", 500, "The service failed on this request.", remedy, None)


def encode_problem(document: ProblemDocument) -> bytes:
    return msgspec.json.encode(document, enc_hook=str)


def build_problem_response(error: Exception, request_id: str | None = None) -> Response:
    document = build_problem(error, request_id)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if document["status"] in (429, 503):
        headers.setdefault("retry-after", str(DEFAULT_RETRY_AFTER_SECONDS))
    return Response(encode_problem(document), document["status"], headers, PROBLEM_MEDIA_TYPE)


def _build_document(
    problem_type: str, status: int, message: str, remedy: str, field: str | None
) -> ProblemDocument:
    return {
        "type": f"urn:peerscope:problem:{problem_type}",
        "title": problem_type.replace("-", " ").capitalize(),
        "status": status,
        "detail": f"{message} {remedy}".strip(),
        "field": field,
        "remedy": remedy,
    }


def _build_http_problem(error: HTTPException, remedy: str, field: str | None) -> ProblemDocument:
    problem_type = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
    return _build_document(problem_type, error.status_code, error.detail.rstrip(".") + ".", remedy, field)


def _build_validation_problem(failures: Sequence[ErrorDetails], prefix_length: int = 0) -> ProblemDocument:
    # A misspelled field also causes a "missing" error. The misspelling is the cause, so it goes first.
    failures = sorted(failures[: 5 * MAX_FIELD_ERRORS], key=lambda error: error["type"] != "extra_forbidden")
    entries = [
        FieldErrorEntry(field=_format_location(failure["loc"][prefix_length:]), message=failure["msg"])
        for failure in failures[:MAX_FIELD_ERRORS]
    ]
    field, message = entries[0]["field"], entries[0]["message"]
    remedy = _VALIDATION_REMEDIES.get(failures[0]["type"], _DEFAULT_VALIDATION_REMEDY)
    document = _build_document("invalid-input", 422, f"{field}: {message}.", remedy, field)
    document["errors"] = entries
    return document


def _format_location(location: Sequence[str | int]) -> str:
    """Format `("companies", 0, "<object>", "name")` as `companies[0].name`."""
    path = "".join(
        f"[{part}]" if isinstance(part, int) else f".{part}"
        for part in location
        if part not in UNION_BRANCH_TAGS and not str(part).startswith("list[")
    )
    return path.removeprefix(".")[:MAX_FIELD_PATH_LENGTH] or "body"
