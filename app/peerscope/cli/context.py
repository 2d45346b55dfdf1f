"""The resources that commands open: the settings, the store and an API client."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
lazy import asyncio
lazy import importlib.metadata

lazy import httpx

from peerscope_model.errors import InvalidInputError, PeerscopeError
lazy from peerscope.api.app import create_app
lazy from peerscope.pipeline.publishing import find_outdated_snapshot
lazy from peerscope.settings import Settings
lazy from peerscope.store import Store
lazy from peerscope_client import AsyncClient, ClientError


def load_settings() -> Settings:
    _check_faiss_installation()
    return Settings.load()


def check_platform() -> None:
    """Refuse to run the models where the OpenMP runtimes of torch and FAISS may crash one process."""
    if sys.platform != "linux":
        raise InvalidInputError(
            f"Peerscope builds and serves only on Linux, and this platform is {sys.platform}.",
            remedy="Run it with Docker Compose, or in WSL. The Python client runs on any platform.",
        )


def _check_faiss_installation() -> None:
    # An extra cannot replace a dependency, so pip installs a GPU build over the files of faiss-cpu.
    for gpu_name in ("faiss-gpu-cuvs", "faiss-gpu"):
        if all(any(importlib.metadata.distributions(name=name)) for name in (gpu_name, "faiss-cpu")):
            raise InvalidInputError(
                f"faiss-cpu and {gpu_name} are both installed, and overwrite each other's files.",
                remedy=f"Run `pip uninstall faiss-cpu {gpu_name}`, then `pip install --no-deps {gpu_name}`.",
            )


@contextmanager
def open_store() -> Iterator[tuple[Settings, Store]]:
    settings = load_settings()
    with Store.open(settings) as store:
        yield settings, store


def run_query[T](url: str | None, api_key: str | None, query: Callable[[AsyncClient], Awaitable[T]]) -> T:
    """Run `query` with a client, and translate the client's errors to `PeerscopeError`."""

    async def run_with_client() -> T:
        async with open_client(url, api_key) as client:
            return await query(client)

    try:
        return asyncio.run(run_with_client())
    except ClientError as error:
        raise PeerscopeError(str(error)) from None


@asynccontextmanager
async def open_client(url: str | None, api_key: str | None) -> AsyncIterator[AsyncClient]:
    """Connect to `url`, else to an in-process app on the local snapshot, else to the default URL.

    The local snapshot has priority over the default URL, where the demo may be running.
    """
    settings = None if url else Settings.load(require_keys=False, log_level="error")
    if settings is None or not any(settings.snapshots_directory.glob("*/manifest.json")):
        async with AsyncClient(url, api_key) as client:
            yield client
        return

    _check_snapshot_format(settings)
    app = create_app(settings)
    # The retries cover the worker's start-up, which a query about a described company waits for.
    async with (
        app.router.lifespan_context(app),
        AsyncClient(
            "http://localhost", api_key, retries=30, max_wait=5, transport=httpx.ASGITransport(app)
        ) as client,
    ):
        yield client


def _check_snapshot_format(settings: Settings) -> None:
    """Reject an outdated live snapshot, whose 503 responses would otherwise be retried for minutes."""
    with Store.open(settings) as store:
        if outdated := find_outdated_snapshot(settings, store):
            raise PeerscopeError(
                f"Snapshot {outdated.id} has format {outdated.format}, from an earlier version.",
                remedy="Run `peerscope serve` or `peerscope build` to rebuild it.",
            )
