"""Bounded work queues with load shedding.

Each kind of task has its own queue, so a slow worker or a busy store delays only the requests that need it.
"""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import override

from peerscope.serving.metrics import QueueName
from peerscope.worker.client import WouldBlockError, blocking_allowed
from peerscope_model.errors import UnavailableError

# A queue deeper than SHED_DEPTH rejects tasks once the wait exceeds QUEUE_TIMEOUT_SECONDS. A shorter queue
# with a long wait indicates slow tasks, not overload.
SHED_DEPTH = 64
QUEUE_TIMEOUT_SECONDS = 1.0
# The time that tasks may run inline in one event loop iteration before the rest must queue.
ITERATION_BUDGET_SECONDS = 0.01
CHEAP_ITERATION_BUDGET_SECONDS = 0.05
# A shorter task costs less to run inline than to hand to a thread.
MIN_OFFLOAD_SECONDS = 0.001
# Enough tasks to keep the helper thread busy while the event loop runs its own.
MAX_OFFLOADED_TASKS = 6
# The longest that a short task waits for concurrent requests to arrive.
MAX_BATCH_SECONDS = 0.001


def build_overload_error() -> UnavailableError:
    return UnavailableError("The service is over capacity.", remedy="Try again shortly, or add a replica.")


class ThreadRequiredError(Exception):
    """A task on the event loop is slower than predicted, and must be restarted on a thread."""


def require_thread() -> None:
    """On the event loop, make `WorkQueues.run_with_fallback` restart the current task on a thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return
    raise ThreadRequiredError


class WorkQueue:
    """A FIFO queue of at most `max_depth` tasks, run on `thread_count` threads."""

    def __init__(
        self, name: QueueName, thread_count: int, max_depth: int, *, calls_worker: bool = False
    ) -> None:
        self.name: QueueName = name
        self._depth = 0
        self._max_depth = max_depth
        self._slots = asyncio.Semaphore(thread_count)
        self._executor = ThreadPoolExecutor(thread_count, name, blocking_allowed.set, (calls_worker,))
        self._last_wait_seconds = 0.0

    def get_depth(self) -> int:
        """Return the number of tasks that are waiting or running."""
        return self._depth

    async def run[T](self, task: Callable[[], T], *, shed: bool = True) -> T:
        """Run `task` in its turn. With `shed`, raise `UnavailableError` if the queue is overloaded."""
        if shed and (self._depth >= self._max_depth or self._is_overloaded()):
            raise build_overload_error()
        enqueue_time = monotonic()
        self._depth += 1
        try:
            async with self._slots:
                self._last_wait_seconds = monotonic() - enqueue_time
                if shed and self._is_overloaded():
                    raise build_overload_error()
                return await self._execute_task(task)
        finally:
            self._depth -= 1

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _is_overloaded(self) -> bool:
        return self._depth > SHED_DEPTH and self._last_wait_seconds > QUEUE_TIMEOUT_SECONDS

    async def _execute_task[T](self, task: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, task)


class EventLoopQueue(WorkQueue):
    """Runs tasks on the event loop itself, since a thread switch costs too much for a millisecond of work."""

    def __init__(self, name: QueueName, max_depth: int) -> None:
        super().__init__(name, 1, max_depth)
        self.arrival_count = 0  # Requests of any kind; the middleware increments it.
        self._last_task_seconds = 0.0
        self._offloaded_count = 0
        self._batch_ready: asyncio.Event | None = None
        self._iteration_seconds = 0.0  # Spent on tasks that did not queue, in this loop iteration.

    @override
    async def run[T](
        self, task: Callable[[], T], *, shed: bool = True, cheap: bool = False, releases_gil: bool = False
    ) -> T:
        """Run `task` immediately if this iteration's time budget allows, and otherwise queue it.

        A `cheap` task costs about as much as queueing or rejecting it, so it bypasses the queue. A long task
        that `releases_gil` may run on the helper thread, in parallel with a busy loop.

        Short tasks are batched: their requests are all parsed, then all computed, then all sent, which keeps
        each stage's code in the CPU's caches.
        """
        if is_batched := self._last_task_seconds < MIN_OFFLOAD_SECONDS and not self._depth:
            await self._join_batch().wait()
        if releases_gil and self._should_offload():
            return await self._offload_task(task)
        budget_seconds = CHEAP_ITERATION_BUDGET_SECONDS if cheap else ITERATION_BUDGET_SECONDS
        if self._iteration_seconds >= budget_seconds or (self._depth and not cheap):
            return await super().run(task, shed=shed)
        if not self._iteration_seconds:
            asyncio.get_running_loop().call_soon(self._reset_budget)
        try:
            result = self._run_inline(task)
        finally:
            self._iteration_seconds += self._last_task_seconds
        if is_batched:
            await asyncio.sleep(0)
        return result

    def _join_batch(self) -> asyncio.Event:
        """Return an event that is set after a loop iteration with no new request, or MAX_BATCH_SECONDS."""
        if not self._batch_ready:
            self._batch_ready = asyncio.Event()
            self._schedule_batch_check(self._batch_ready, monotonic() + MAX_BATCH_SECONDS)
        return self._batch_ready

    def _schedule_batch_check(self, ready: asyncio.Event, deadline: float) -> None:
        asyncio.get_running_loop().call_soon(self._check_batch, ready, self.arrival_count, deadline)

    def _check_batch(self, ready: asyncio.Event, previous_count: int, deadline: float) -> None:
        if previous_count != self.arrival_count and monotonic() < deadline:
            self._schedule_batch_check(ready, deadline)
        else:
            self._batch_ready = None
            ready.set()

    def _reset_budget(self) -> None:
        self._iteration_seconds = 0.0

    def _should_offload(self) -> bool:
        return (
            self._last_task_seconds >= MIN_OFFLOAD_SECONDS
            and bool(self._iteration_seconds or self._depth)
            and self._offloaded_count < MAX_OFFLOADED_TASKS
            # Under overload the loop needs the GIL and its core to reject requests quickly.
            and self._depth < min(self._max_depth, SHED_DEPTH)
        )

    async def _offload_task[T](self, task: Callable[[], T]) -> T:
        self._depth += 1
        self._offloaded_count += 1
        try:
            return await super()._execute_task(task)
        finally:
            self._depth -= 1
            self._offloaded_count -= 1

    @override
    async def _execute_task[T](self, task: Callable[[], T]) -> T:
        # Accept pending requests first. In the kernel's buffers they can be neither counted nor rejected,
        # and the loop accepts only one new connection per iteration.
        deadline = monotonic() + 2 * self._last_task_seconds
        previous_count = self.arrival_count
        await asyncio.sleep(0)
        while previous_count != self.arrival_count and monotonic() < deadline:
            previous_count = self.arrival_count
            await asyncio.sleep(0)
        return self._run_inline(task)

    def _run_inline[T](self, task: Callable[[], T]) -> T:
        start_time = monotonic()
        token = blocking_allowed.set(False)
        try:
            return task()
        finally:
            blocking_allowed.reset(token)
            self._last_task_seconds = monotonic() - start_time


class WorkQueues:
    """One process's queues. Only tasks in `inference` may block on the worker."""

    def __init__(self, max_depth: int) -> None:
        self.quick = EventLoopQueue("quick", max_depth)
        self.heavy = WorkQueue("heavy", 2, max_depth)
        self.batch = WorkQueue("batch", 1, max_depth)
        self.inference = WorkQueue("inference", 16, max_depth, calls_worker=True)
        self.writes = WorkQueue("writes", 4, max_depth)
        self.reads = WorkQueue("reads", 4, max_depth)

    def __iter__(self) -> Iterator[WorkQueue]:
        return iter((self.quick, self.heavy, self.batch, self.inference, self.writes, self.reads))

    async def run_with_fallback[T](
        self, task: Callable[[], T], *, quick: bool = False, releases_gil: bool = False
    ) -> T:
        """Run `task` in the `quick` or `heavy` queue. It must be idempotent, because it may be restarted.

        It moves to `heavy` if it calls `require_thread`, and to `inference` if it needs the worker.
        """
        try:
            if quick:
                return await self.quick.run(task, releases_gil=releases_gil)
            return await self.heavy.run(task)
        except ThreadRequiredError:
            return await self.run_with_fallback(task)
        except WouldBlockError:
            return await self.inference.run(task)
