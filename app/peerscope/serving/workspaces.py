"""Each workspace's serving state, loaded on demand and kept in an LRU cache."""

import asyncio
import logging
import random
import time
from collections import OrderedDict
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from peerscope.serving.cache import ResponseCache
from peerscope.serving.queues import WorkQueue
from peerscope.serving.state import (
    EMBEDDING_POLL_SECONDS,
    EMBEDDING_RETRY_SECONDS,
    ServingState,
    StateManager,
)
from peerscope.serving.workspace_loader import (
    MAX_QUICK_ROWS,
    LoadedWorkspace,
    WorkspaceLoader,
    format_cache_namespace,
)
from peerscope.settings import Settings
from peerscope.store.workspaces import WorkspaceVersion
from peerscope.worker.client import STARTUP_TIMEOUT_SECONDS
from peerscope_model.errors import UnavailableError

logger = logging.getLogger(__name__)


class _CacheEntry(NamedTuple):
    loaded: LoadedWorkspace
    polled_token: str  # When the load began. The loaded version may be later.
    start_time: float


class WorkspaceStates:
    """Gives each workspace the shared state, with its private data laid over it if it has any."""

    def __init__(
        self, settings: Settings, state_manager: StateManager, loader: WorkspaceLoader, cache: ResponseCache
    ) -> None:
        self.load_queue = WorkQueue("workspaces", 4, settings.max_in_flight, calls_worker=True)
        self.encoding_queue = WorkQueue("encoding", 2, settings.max_in_flight, calls_worker=True)
        self._settings = settings
        self._state_manager = state_manager
        self._loader = loader
        self._response_cache = cache
        self._versions: dict[str, WorkspaceVersion] = {}
        self._entries: OrderedDict[str, _CacheEntry] = OrderedDict()
        self._load_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._poll_lock = asyncio.Lock()
        self._poll_task: asyncio.Task[None] | None = None
        self._encoding_tasks: dict[str, asyncio.Task[None]] = {}
        self._encoded_tokens: set[str] = set()  # Each version is encoded unasked at most once per snapshot.
        self._latest_state: ServingState | None = None
        self._outgoing_state: ServingState | None = None  # The last state of the previous snapshot.

    async def start(self) -> None:
        await self.sync_with_store()
        self._poll_task = asyncio.create_task(self._poll_forever())

    async def stop(self) -> None:
        tasks = [task for task in (self._poll_task, *self._encoding_tasks.values()) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def load_state(self, workspace: str) -> ServingState:
        """Return the current state. If private data can't be read it raises, and never omits that data."""
        if (version := self._versions.get(workspace)) is None:
            return self._state_manager.require_state()
        if (entry := self._entries.get(workspace)) and self._is_current(entry, version):
            self._entries.move_to_end(workspace)
            return entry.loaded.state
        # Shielded because a builder is not thread-safe: its lock must outlast a cancelled request.
        return await asyncio.shield(self._reload_state(workspace, time.monotonic()))

    async def wait_for_embeddings(self, workspace: str) -> ServingState:
        """Return the state once its companies are embedded, the worker is down, or its timeout expires."""
        worker = self._loader.worker
        timeout_seconds = (
            STARTUP_TIMEOUT_SECONDS if worker.state == "starting" else self._settings.worker_timeout
        )
        deadline = time.monotonic() + timeout_seconds
        while (state := await self.load_state(workspace)).is_degraded:
            if worker.state == "down" or time.monotonic() >= deadline:
                break
            await asyncio.sleep(EMBEDDING_POLL_SECONDS)
        return state

    async def sync_with_store(self) -> None:
        """Wait until `load_state` reflects every committed write, and drop what erased workspaces cached."""
        async with self._poll_lock:  # Otherwise a slow, stale read could replace a later one.
            versions = await asyncio.to_thread(self._loader.repository.read_versions)
            previous_versions, self._versions = self._versions, versions
        for workspace, previous in previous_versions.items():
            if workspace not in versions or versions[workspace].generation != previous.generation:
                self._entries.pop(workspace, None)
                self._response_cache.discard_entries(format_cache_namespace(workspace))

    def _is_current(self, entry: _CacheEntry, version: WorkspaceVersion) -> bool:
        loaded = entry.loaded
        has_version = version.token in (entry.polled_token, loaded.version.token)
        return has_version and loaded.shared_state is self._select_shared_state(version)

    def _select_shared_state(self, version: WorkspaceVersion) -> ServingState:
        """Return the live state, or the outgoing one until a large workspace is encoded for the live one."""
        state = self._state_manager.require_state()
        if state is not self._latest_state:
            if self._latest_state and self._latest_state.snapshot_id != state.snapshot_id:
                self._outgoing_state = self._latest_state
                self._encoded_tokens.clear()
            self._latest_state = state
        outgoing = self._outgoing_state
        if outgoing and outgoing.revision == state.revision and version.row_count > MAX_QUICK_ROWS:
            return outgoing if version.encoded_snapshot == outgoing.snapshot_id else state
        return state

    async def _reload_state(
        self, workspace: str, request_time: float, *, force: bool = False
    ) -> ServingState:
        async with self._load_locks.setdefault(workspace, asyncio.Lock()):
            if (version := self._versions.get(workspace)) is None:
                return self._state_manager.require_state()
            entry = self._entries.get(workspace)
            # Concurrent requests share one load, even if later writes have already outdated it.
            if entry and (
                entry.start_time > request_time or (not force and self._is_current(entry, version))
            ):
                return entry.loaded.state
            shared_state, start_time = self._select_shared_state(version), time.monotonic()
            previous = entry.loaded if entry else None
            load = partial(self._loader.load_workspace, workspace, shared_state, version.token, previous)
            if (loaded := await self.load_queue.run(load)) is None:
                return self._state_manager.require_state()
            if workspace in self._versions:  # Otherwise it was erased during the load.
                self._insert_entry(workspace, _CacheEntry(loaded, version.token, start_time))
            return loaded.state

    def _insert_entry(self, workspace: str, entry: _CacheEntry) -> None:
        self._entries[workspace] = entry
        self._entries.move_to_end(workspace)
        cached_rows = sum(cached.loaded.weight for cached in self._entries.values())
        excess_rows = cached_rows - self._settings.workspace_cache_rows
        while excess_rows > 0 and len(self._entries) > 1:
            excess_rows -= self._entries.popitem(last=False)[1].loaded.weight

    async def _poll_forever(self) -> None:
        while True:
            await asyncio.sleep(self._settings.poll_seconds)
            try:
                with suppress(UnavailableError):  # The state manager reports an outage.
                    await self.sync_with_store()
                    self._release_old_snapshots()
                    self._schedule_encoding()
            except Exception:
                logger.exception("Polling the workspaces failed")

    def _release_old_snapshots(self) -> None:
        selected = {name: self._select_shared_state(version) for name, version in self._versions.items()}
        for workspace, entry in list(self._entries.items()):
            if entry.loaded.state.base_engine is not selected[workspace].base_engine:
                del self._entries[workspace]
        if not any(state is self._outgoing_state for state in selected.values()):
            self._outgoing_state = None
        if not selected:
            self._latest_state = None

    def _schedule_encoding(self) -> None:
        """Encode the workspaces in use that need it, or else one that lacks features for the snapshot."""
        if self._loader.worker.state != "up":
            return
        snapshot_id, tasks = self._state_manager.require_state().snapshot_id, self._encoding_tasks
        workspaces = [
            workspace
            for workspace, entry in reversed(self._entries.items())
            if entry.loaded.state.is_degraded or entry.loaded.state.snapshot_id != snapshot_id
        ]
        outdated_workspaces = [
            workspace
            for workspace, version in self._versions.items()
            if version.encoded_snapshot != snapshot_id and version.token not in self._encoded_tokens
        ]
        if outdated_workspaces and not workspaces and not tasks:
            workspaces = [
                random.choice(outdated_workspaces)
            ]  # Replicas then seldom repeat each other's work.
            self._encoded_tokens.add(self._versions[workspaces[0]].token)
        for workspace in workspaces:
            if workspace not in tasks:
                tasks[workspace] = asyncio.create_task(self._encode_workspace(workspace))

    async def _encode_workspace(self, workspace: str) -> None:
        try:
            encode = partial(self._loader.encode_workspace, workspace, self._state_manager.require_state())
            if await self.encoding_queue.run(encode, shed=False):
                await self.sync_with_store()
                if workspace in self._entries:
                    await self._reload_state(workspace, time.monotonic(), force=True)
            else:
                await asyncio.sleep(EMBEDDING_RETRY_SECONDS)
        except Exception as error:
            if not isinstance(error, UnavailableError):
                logger.exception("Encoding a workspace failed")
            await asyncio.sleep(EMBEDDING_RETRY_SECONDS)
        finally:
            del self._encoding_tasks[workspace]
