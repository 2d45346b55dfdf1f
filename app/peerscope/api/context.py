"""The long-lived components of one API process, and the gauges that report on them."""

import math
import time
from datetime import datetime

from peerscope.api.auth import Authenticator, OriginPolicy
from peerscope.api.parsing import MemoryBudget
from peerscope.jobs.launcher import JobLauncher
from peerscope.jobs.queue import JobQueue
from peerscope.logs import RequestLog
from peerscope.services.dispatch import Dispatcher
from peerscope.serving.cache import ResponseCache
from peerscope.serving.metrics import Metrics
from peerscope.serving.queues import WorkQueue, WorkQueues
from peerscope.serving.state import StateManager
from peerscope.serving.workspace_loader import WorkspaceLoader
from peerscope.serving.workspaces import WorkspaceStates
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope.store.workspaces import WorkspaceRepository
from peerscope.worker.client import WorkerClient

# How many bodies of the maximum size may be in memory at once.
MAX_LARGE_BODIES = 8
# Imports and exports of private data, which run one at a time.
MAX_QUEUED_TRANSFERS = 32


class AppContext:
    """Created when the application starts and shared by all requests; see `routing.get_context`."""

    def __init__(self, settings: Settings, keys_required: bool) -> None:
        self.settings = settings
        self.store = Store.open(settings)
        self.worker = WorkerClient(settings)
        self.state_manager = StateManager(settings, self.store, self.worker)
        self.metrics = Metrics()
        self.cache = ResponseCache(settings, self.metrics)
        self.queues = WorkQueues(settings.max_in_flight)
        self.transfer_queue = WorkQueue("transfers", 1, MAX_QUEUED_TRANSFERS)
        self.workspaces = WorkspaceRepository(self.store.database, settings.workspace_limit)
        loader = WorkspaceLoader(self.workspaces, self.worker)
        states = self.workspace_states = WorkspaceStates(settings, self.state_manager, loader, self.cache)
        self.dispatcher = Dispatcher(
            self.state_manager, states, self.store.lists, self.worker, self.queues, self.cache, self.metrics
        )
        self.authenticator = Authenticator(self.store.keys, keys_required, settings.max_in_flight)
        self.origin_policy = OriginPolicy(settings, keys_required)
        self.memory_budget = MemoryBudget(MAX_LARGE_BODIES * settings.max_body_bytes)
        self.request_log = RequestLog(settings.log_level)
        self.job_queue = JobQueue(settings)
        self.job_launcher = JobLauncher(settings, self.job_queue)
        self.active_batch_count = 0
        workspace_queues = (self.transfer_queue, states.load_queue, states.encoding_queue)
        self._all_queues = (*self.queues, self.authenticator.queue, *workspace_queues)
        self._register_gauges()

    async def start(self) -> None:
        await self.state_manager.start()
        await self.workspace_states.start()

    async def close(self) -> None:
        self.job_launcher.stop()
        self.job_queue.close()
        await self.workspace_states.stop()
        await self.state_manager.stop()
        if self.cache.redis:
            await self.cache.redis.close()
        self.worker.close()
        for queue in self._all_queues:
            queue.close()
        self.store.close()
        self.request_log.flush()

    def _register_gauges(self) -> None:
        for queue in self._all_queues:
            self.metrics.track_queue_depth(queue.name, queue.get_depth)
        self.metrics.track_queue_depth("worker", lambda: self.worker.queue_depth)
        add_gauge = self.metrics.add_gauge
        add_gauge("snapshot_age_seconds", "Time since the live snapshot was built.", self._get_snapshot_age)
        add_gauge("revision", "The store revision that responses reflect.", self._get_revision)
        add_gauge("overlay_companies", "Companies written since the snapshot.", self._count_overlay_companies)
        add_gauge("worker_up", "Whether the worker responds.", lambda: self.worker.state == "up")
        add_gauge("store_up", "Whether the store responds.", lambda: "store" not in self.state_manager.faults)
        if redis := self.cache.redis:
            add_gauge("redis_up", "Whether Redis responds.", lambda: redis.is_up)

    def _get_snapshot_age(self) -> float:
        if (state := self.state_manager.state) is None:
            return math.nan
        created = datetime.fromisoformat(state.base_engine.snapshot.manifest["created"])
        return time.time() - created.timestamp()

    def _get_revision(self) -> int:
        state = self.state_manager.state
        return state.revision if state else 0

    def _count_overlay_companies(self) -> int:
        state = self.state_manager.state
        return len(state.changed_ids) if state else 0
