"""What the endpoints that import a file share: their options, and saving the body."""

import asyncio
import shutil
from pathlib import Path

from pydantic import Field, field_validator
from starlette.requests import Request

from peerscope.api import examples
from peerscope.api.errors import ProblemError
from peerscope.api.parsing import BodyStream
from peerscope.jobs.uploads import FILENAME_PATTERN, MAX_FILENAME_BYTES
from peerscope_client.schemas.base import Identifier, RequestModel
from peerscope_model.errors import InvalidInputError, UnavailableError

UPLOAD_OPENAPI: dict[str, object] = {
    "x-upload": True,
    "requestBody": {
        "required": True,
        "content": {
            "text/csv": {"schema": {"type": "string"}, "example": examples.CSV_UPLOAD},
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
        },
    },
}


class UploadOptions(RequestModel):
    filename: str = Field(
        pattern=FILENAME_PATTERN, description="Its extension gives the format; a `.zip` is a data directory."
    )
    source: Identifier | None = Field(
        None, description="The source whose rows are replaced. By default, the file's name."
    )
    mapping: list[Identifier] = Field(
        [], alias="map", max_length=1000, description="Each is `COLUMN=MEANING`."
    )
    force: bool = Field(False, description="Import even if over a tenth of the source's rows are removed.")
    dry_run: bool = Field(False, description="Report, but change nothing.")

    @field_validator("filename")
    @classmethod
    def _check_filename_length(cls, filename: str) -> str:
        if len(filename.encode()) > MAX_FILENAME_BYTES:
            raise ValueError(f"it may have up to {MAX_FILENAME_BYTES} bytes")
        return filename


def open_upload(request: Request, max_bytes: int) -> BodyStream:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        remedy = "Send the file itself as the body, as `curl --data-binary @FILE` does."
        raise ProblemError(415, "The body is a multipart form.", remedy, field="Content-Type")
    return BodyStream(request, max_bytes)


async def save_upload(stream: BodyStream, path: Path) -> None:
    """Write the body to `path`, in a new directory that is removed on failure."""
    try:
        path.parent.mkdir()
        with path.open("wb") as file:
            while (chunk := await stream.read_chunk()) is not None:
                await asyncio.to_thread(file.write, chunk)
            if not file.tell():
                raise InvalidInputError("The body is empty.", remedy="Send the file's bytes.", field="body")
    except BaseException as error:
        shutil.rmtree(path.parent, ignore_errors=True)
        if isinstance(error, OSError):
            message = f"The upload cannot be saved: {error.strerror}."
            raise UnavailableError(message, remedy="Free disk space on the server.") from error
        raise
