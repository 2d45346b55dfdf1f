"""The analyst page's static files, with a content security policy that restricts them to this service."""

from pathlib import Path
from typing import override

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

WEB_DIRECTORY = Path(__file__).parents[2] / "web"
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


class PageFiles(StaticFiles):
    @override
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["content-security-policy"] = CONTENT_SECURITY_POLICY
        response.headers["referrer-policy"] = "no-referrer"  # The page's URL contains the search.
        return response


def mount_page(app: FastAPI) -> None:
    files = PageFiles(directory=WEB_DIRECTORY, check_dir=False)

    async def get_index(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    app.add_route("/", get_index, include_in_schema=False)
    app.mount("/static", files)
