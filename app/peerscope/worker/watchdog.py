"""Ends a hung worker process, so that its supervisor starts another."""

import asyncio
import faulthandler
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from peerscope_model.messages import TaskItem, TaskName, TaskResult, TaskRunner

# In multiples of PEERSCOPE_WORKER_TIMEOUT, after which a batch's callers have already given up.
HANG_TIMEOUT_FACTOR = 4
MIN_HANG_TIMEOUT_SECONDS = 60.0
CHECKS_PER_TIMEOUT = 20


class Watchdog:
    """Exits with status 1 and a traceback if the event loop stalls, or one batch runs, for the timeout.

    The timer is `faulthandler`'s, which fires even while another thread holds the GIL.
    """

    def __init__(self, worker_timeout: float) -> None:
        self._timeout_seconds = max(MIN_HANG_TIMEOUT_SECONDS, HANG_TIMEOUT_FACTOR * worker_timeout)
        self._running_batch: object | None = None

    def watch_runner(self, runner: TaskRunner) -> TaskRunner:
        """Return `runner` with the timeout applied to each call. Calls must not overlap."""

        def run_task(task: TaskName, items: Sequence[TaskItem]) -> list[TaskResult]:
            self._running_batch = object()
            try:
                return runner(task, items)
            finally:
                self._running_batch = None

        return run_task

    @asynccontextmanager
    async def run_timer(self, app: object) -> AsyncIterator[None]:
        """Run the timer for the lifespan of `app`."""
        task = asyncio.create_task(self._postpone_exit())
        try:
            yield
        finally:
            task.cancel()
            faulthandler.cancel_dump_traceback_later()

    async def _postpone_exit(self) -> None:
        previous_batch = None
        while True:
            batch = self._running_batch
            if batch is None or batch is not previous_batch:
                faulthandler.dump_traceback_later(self._timeout_seconds, exit=True)
            previous_batch = batch
            await asyncio.sleep(self._timeout_seconds / CHECKS_PER_TIMEOUT)
