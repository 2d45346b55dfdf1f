"""Assemble the ASGI application from its routes, middleware and shared context."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from peerscope.api.auth import check_keys_required
from peerscope.api.context import AppContext
from peerscope.api.errors import build_problem_response
from peerscope.api.middleware import RequestMiddleware
from peerscope.api.openapi import build_specification
from peerscope.api.routes import (
    batch,
    companies,
    health,
    jobs,
    lists,
    page,
    queries,
    views,
    workspace,
    workspace_rows,
)
from peerscope.serving.state import PACKAGE_VERSION
from peerscope.settings import Settings

# In matching order. Queries come first because they are the hot path. `views` precedes `companies`, whose
# ids may contain slashes and would also match "/companies/{id}/graph".
ROUTERS = (
    queries.router,
    batch.router,
    views.router,
    companies.router,
    companies.bulk_router,
    lists.router,
    workspace_rows.router,
    workspace.router,
    jobs.router,
    health.router,
)


async def _handle_http_error(request: Request, error: Exception) -> Response:
    return build_problem_response(error)


def create_app(settings: Settings, *, host: str = "127.0.0.1") -> FastAPI:
    """Create the ASGI application. `host`, the address it will listen on, decides if keys are required."""
    keys_required = check_keys_required(settings, host)

    @asynccontextmanager
    async def manage_lifespan(app: FastAPI) -> AsyncIterator[None]:
        context = app.state.context = AppContext(settings, keys_required)
        try:
            await context.start()
            yield
        finally:
            await context.close()

    app = FastAPIOffline(
        title="Peerscope",
        version=PACKAGE_VERSION,
        lifespan=manage_lifespan,
        redoc_url=None,
        redirect_slashes=False,
        # Traces and their error reports would send query strings and bodies out of the process.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True, "defaultModelsExpandDepth": 0},
        exception_handlers={HTTPException: _handle_http_error, RequestValidationError: _handle_http_error},
    )
    # `include_router` would put these after Swagger's routes, and add a nested lookup to every request.
    app.router.routes[:0] = [route for router in ROUTERS for route in router.routes]
    page.mount_page(app)
    app.add_middleware(RequestMiddleware, routes=app.routes)
    if settings.cors_origins:  # Added last, so it is outermost and problem documents get CORS headers too.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=[
                "authorization",
                "content-type",
                "content-encoding",
                "x-request-id",
                "if-match",
                "if-none-match",
                "idempotency-key",
            ],
            expose_headers=[
                "etag",
                "retry-after",
                "x-request-id",
                "content-disposition",
                "peerscope-snapshot",
            ],
        )
    app.openapi = cache(partial(build_specification, app))  # type: ignore[method-assign]
    return app
