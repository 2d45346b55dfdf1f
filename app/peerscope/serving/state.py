"""The state that responses are computed from: the published snapshot, overlaid with later writes."""

import asyncio
import hashlib
import logging
import math
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from typing import Literal

import msgspec

from peerscope.pipeline.publishing import DivergedSnapshotError, check_lineage
from peerscope.settings import Settings
from peerscope.store import ChangeSet, Store, StoreState
from peerscope.worker.client import STARTUP_TIMEOUT_SECONDS, WorkerClient, limit_worker_time
from peerscope_model.data.dataset import Company
from peerscope_model.engine import Engine
from peerscope_model.errors import BadSnapshotError, OutdatedSnapshotError, PeerscopeError, UnavailableError
from peerscope_model.messages import as_worker
from peerscope_model.snapshot import REBUILD_REMEDY, Snapshot

logger = logging.getLogger(__name__)

# Writes must be visible on every replica within two seconds, so a slow worker may add only this much.
WORKER_GRACE_SECONDS = 0.6
MIN_STORE_FAULT_SECONDS = 0.5
SNAPSHOT_RETRY_SECONDS = 10.0
EMBEDDING_RETRY_SECONDS = 1.0
EMBEDDING_POLL_SECONDS = 0.05
PACKAGE_VERSION = version("peerscope")

type Component = Literal["store", "snapshot", "writes"]
type _TaskName = Literal["poll", "swap", "embed"]


@dataclass(frozen=True)
class ServingState:
    """One consistent version of the data. A request reads the current state once and uses only that."""

    base_engine: Engine  # The snapshot alone.
    engine: Engine  # The snapshot with the overlay.
    revision: int
    changed_ids: frozenset[str]
    overlay_overflow: bool  # Some imported changes did not fit in the overlay, and wait for the next build.
    # Identifies this state in cache keys. It includes a digest, since a restored backup reuses revisions.
    cache_version: str
    revision_token: str | None = field(default=None, kw_only=True)

    @property
    def snapshot_id(self) -> str:
        return self.base_engine.snapshot.id

    @property
    def is_degraded(self) -> bool:
        """Whether some written companies have approximate vectors until the worker embeds them."""
        return self.engine.is_degraded


class StateManager:
    """Polls the store and replaces `state` atomically. Slow steps run as tasks, so polling continues."""

    def __init__(self, settings: Settings, store: Store, worker: WorkerClient) -> None:
        self.state: ServingState | None = None
        self.faults: dict[Component, str] = {}  # The reason why each failing component fails.
        self._settings = settings
        self._store = store
        self._worker = worker
        self._executor = ThreadPoolExecutor(3, "state")
        self._refresh_lock = asyncio.Lock()
        self._poll_lock = asyncio.Lock()
        self._tasks: dict[_TaskName, asyncio.Task[None]] = {}
        self._last_changes: ChangeSet | None = None
        # By `id(company)`. Each entry references its company, so that the id cannot be reused.
        self._company_digests: dict[int, tuple[Company, bytes]] = {}
        self._failed_snapshot_id: str | None = None
        self._snapshot_retry_time = 0.0
        self._outdated_message: str | None = None

    @property
    def snapshot_id(self) -> str | None:
        return self.state.snapshot_id if self.state else None

    async def start(self) -> None:
        await self.sync_with_store()
        self._start_task("poll", self._poll_forever)

    async def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        self._executor.shutdown(wait=False, cancel_futures=True)

    def require_state(self) -> ServingState:
        """Return the current state, or raise `UnavailableError` with the reason why there is none."""
        if self.state is not None:
            return self.state
        if self._outdated_message:
            remedy = "Run `peerscope build`, or restart `peerscope serve`, which rebuilds the snapshot."
            raise UnavailableError(self._outdated_message, remedy=remedy)
        reason = self.faults.get("snapshot") or "No snapshot has been published yet."
        raise UnavailableError(reason, remedy="Import companies and run `peerscope build`.")

    async def sync_with_store(self) -> None:
        """Wait until the state reflects the store's current contents, including its live snapshot."""
        for _ in range(2):  # A swap that is already running may be to an earlier snapshot.
            await self._poll_store()
            if "swap" in self._tasks:
                await asyncio.shield(self._tasks["swap"])

    async def wait_for_revision(self, revision: int) -> None:
        """Wait until the state includes `revision`. Concurrent writes share one refresh."""
        async with self._refresh_lock:
            if self.state and self.state.revision < revision:
                await self._refresh_state(self.state.base_engine)

    async def wait_for_embeddings(self) -> None:
        """Wait until written companies are embedded, the worker is down, or its timeout expires."""
        is_starting = self._worker.state == "starting"
        deadline = time.monotonic() + (
            STARTUP_TIMEOUT_SECONDS if is_starting else self._settings.worker_timeout
        )
        while self.state and self.state.is_degraded:
            if self._worker.state == "down" or time.monotonic() >= deadline:
                return
            await asyncio.sleep(EMBEDDING_POLL_SECONDS)

    def _start_task(self, name: _TaskName, run: Callable[[], Coroutine[object, object, None]]) -> None:
        """Start a background task, unless one with this `name` is still running."""
        if name not in self._tasks or self._tasks[name].done():
            self._tasks[name] = asyncio.create_task(run())

    async def _run_in_thread[T, *Arguments](
        self, function: Callable[[*Arguments], T], *arguments: *Arguments
    ) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, *arguments)

    def _record_fault(self, component: Component, error: Exception) -> None:
        """Mark `component` as failing, and log the reason if it is new."""
        reason = (
            str(error) if isinstance(error, UnavailableError | BadSnapshotError) else type(error).__name__
        )
        if self.faults.get(component) != reason:
            exc_info = None if isinstance(error, PeerscopeError) else error
            logger.error(f"A {component} fault", exc_info=exc_info, extra={"fields": {"reason": reason}})
        self.faults[component] = reason

    def _clear_fault(self, component: Component) -> None:
        if self.faults.pop(component, None):
            logger.info(f"The {component} fault has cleared")

    async def _poll_forever(self) -> None:
        while True:
            await asyncio.sleep(self._settings.poll_seconds)
            try:
                await self._poll_store()
                self._clear_fault("store")
            except Exception as error:
                self._record_fault("store", error)

    async def _read_store_state(self) -> StoreState:
        """Read the store's state. A read that hangs is a fault before requests begin to time out."""
        seconds = max(self._settings.database_timeout / 2, MIN_STORE_FAULT_SECONDS)
        error = UnavailableError(f"The store has not responded for {seconds:g} seconds.")
        timer = asyncio.get_running_loop().call_later(seconds, self._record_fault, "store", error)
        try:
            return await self._run_in_thread(self._store.read_state)
        finally:
            timer.cancel()

    async def _poll_store(self) -> None:
        async with self._poll_lock:  # Otherwise a slow, stale read could undo the swap of a later one.
            store_state = await self._read_store_state()
        published_id = store_state.snapshot_id
        if self.state and self.state.snapshot_id == published_id:
            self._clear_fault("snapshot")
        elif published_id and (
            published_id != self._failed_snapshot_id or time.monotonic() > self._snapshot_retry_time
        ):
            self._start_task("swap", partial(self._swap_snapshot, published_id))
        async with self._refresh_lock:
            # A restored store uses revision numbers again, and its oldest revisions may have no token.
            if self.state and (
                self.state.revision != store_state.revision
                or self.state.revision_token != store_state.revision_token
            ):
                await self._refresh_state(self.state.base_engine)
        if self.state and self.state.is_degraded and self._worker.state == "up":
            self._start_task("embed", self._embed_changes)

    async def _refresh_state(self, base_engine: Engine) -> None:
        worker_seconds = WORKER_GRACE_SECONDS if self._worker.state == "up" else 0.0
        try:
            self.state = await self._run_in_thread(self._build_state, base_engine, worker_seconds)
        except DivergedSnapshotError as error:
            if not self.state or self.state.base_engine is not base_engine:
                raise
            # A backup was restored. The next poll activates a snapshot that the restored store published.
            self.state = self._failed_snapshot_id = None
            self._record_fault("snapshot", error)

    def _build_state(self, base_engine: Engine, worker_seconds: float) -> ServingState:
        """Overlay the store's changes on `base_engine`, waiting at most `worker_seconds` for embeddings."""
        snapshot = base_engine.snapshot
        changes = self._last_changes = self._store.read_changes(
            snapshot.manifest["revision"], self._settings.overlay_limit, self._last_changes
        )
        check_lineage(self._store, snapshot)
        companies, deleted_ids = changes.changed_companies, changes.deleted_ids
        engine = base_engine
        try:
            if companies or deleted_ids:
                with limit_worker_time(worker_seconds):
                    engine = base_engine.apply_changes(companies, deleted_ids)
            self._clear_fault("writes")
        except Exception as error:  # Deletions must apply even if the other writes cannot.
            self._record_fault("writes", error)
            companies, engine = [], base_engine.apply_changes([], deleted_ids)
        companies_digest = self._hash_companies(companies)
        identity = [
            PACKAGE_VERSION,
            companies_digest,
            sorted(deleted_ids),
            changes.is_truncated,
            engine.is_degraded,
        ]
        digest = hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:12]
        engine.catalog.select_rows()  # Cache the default mask, or the first query would build it on the loop.
        return ServingState(
            base_engine=base_engine,
            engine=engine,
            revision=changes.revision,
            changed_ids=frozenset(company.fields["id"] for company in companies),
            overlay_overflow=changes.is_truncated,
            cache_version=f"{snapshot.id}:{changes.revision}:{digest}",
            revision_token=changes.revision_token,
        )

    def _hash_companies(self, companies: list[Company]) -> str:
        """Return a digest of `companies`. One may have thousands of links, so each is hashed only once."""
        previous_digests = self._company_digests
        digests = self._company_digests = {
            id(company): previous_digests.get(id(company)) or (company, _hash_company(company))
            for company in companies
        }
        return hashlib.sha256(b"".join(digest for _, digest in digests.values())).hexdigest()

    async def _embed_changes(self) -> None:
        """Embed written companies with no time limit. The engine caches the vectors for the refresh."""
        with suppress(UnavailableError, DivergedSnapshotError):
            state = await self._run_in_thread(self._build_state, self.require_state().base_engine, math.inf)
            if not state.is_degraded:
                async with self._refresh_lock:
                    await self._refresh_state(self.require_state().base_engine)
                return
        await asyncio.sleep(EMBEDDING_RETRY_SECONDS)

    def _open_engine(self, snapshot_id: str) -> Engine:
        snapshot = Snapshot.open(self._settings.snapshots_directory / snapshot_id)
        try:
            return Engine.from_snapshot(snapshot, as_worker(partial(self._worker.run_task, snapshot_id)))
        except PeerscopeError:
            raise
        except Exception as error:
            message = f"Snapshot {snapshot_id} cannot be opened: {type(error).__name__}: {error}."
            raise BadSnapshotError(message, remedy=REBUILD_REMEDY) from error

    async def _activate_snapshot(self, snapshot_id: str) -> None:
        if self.state is None:  # The worker loads its models while this process opens the snapshot.
            self._worker.snapshot_id = snapshot_id
        base_engine = await self._run_in_thread(self._open_engine, snapshot_id)
        # The old snapshot keeps serving while written companies are embedded for the new one.
        if self.state and self._worker.state == "up":
            await self._run_in_thread(self._build_state, base_engine, math.inf)
        async with self._refresh_lock:
            await self._refresh_state(base_engine)
        self._worker.snapshot_id = snapshot_id
        logger.info("Serving a snapshot", extra={"fields": {"snapshot": snapshot_id}})

    async def _swap_snapshot(self, snapshot_id: str) -> None:
        """Activate a snapshot. On failure keep the current state, or else try earlier snapshots."""
        try:
            await self._activate_snapshot(snapshot_id)
        except UnavailableError as error:
            self._record_fault("store", error)
        except Exception as error:
            self._record_fault("snapshot", error)
            self._outdated_message = error.message if isinstance(error, OutdatedSnapshotError) else None
            self._failed_snapshot_id = snapshot_id
            self._snapshot_retry_time = time.monotonic() + SNAPSHOT_RETRY_SECONDS
            if self.state is None:
                with suppress(UnavailableError):
                    await self._activate_fallback(snapshot_id)

    async def _activate_fallback(self, failed_id: str) -> None:
        """Activate the most recently published snapshot that opens, other than `failed_id`."""
        for snapshot_id in reversed(await self._run_in_thread(self._store.list_published_snapshots)):
            if snapshot_id != failed_id:
                with suppress(BadSnapshotError):
                    return await self._activate_snapshot(snapshot_id)


def _hash_company(company: Company) -> bytes:
    return hashlib.sha256(msgspec.json.encode(company, order="sorted")).digest()
