"""Micro-batching: queued calls are merged and run on one thread, because a call costs more than an item."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from peerscope_model.errors import UnavailableError

# Takes a task and its items, and returns one result per item.
type BatchFunction[Task, Item, Result] = Callable[[Task, list[Item]], list[Result]]


@dataclass(eq=False)
class PendingCall[Task, Item, Result]:
    function: BatchFunction[Task, Item, Result]
    task: Task
    items: Sequence[Item]
    deadline: float  # on the `time.monotonic` clock
    future: Future[list[Result]] = field(default_factory=Future)


class MicroBatcher[Task, Item, Result]:
    """A bounded queue of calls, served by one thread.

    A call starts immediately if the thread is idle. Calls that arrive while it is busy form batches.
    """

    def __init__(self, capacity: int, batch_size: int) -> None:
        self._capacity = capacity
        self._batch_size = batch_size
        self._queue: deque[PendingCall[Task, Item, Result]] = deque()
        self._not_empty = threading.Condition()
        self._thread: threading.Thread | None = None

    @property
    def queue_depth(self) -> int:
        return len(self._queue)

    def submit(
        self,
        function: BatchFunction[Task, Item, Result],
        task: Task,
        items: Sequence[Item],
        timeout_seconds: float,
    ) -> Future[list[Result]]:
        """Enqueue a call. It fails with `UnavailableError` unless it starts within `timeout_seconds`."""
        call = PendingCall(function, task, items, time.monotonic() + timeout_seconds)
        with self._not_empty:
            if len(self._queue) >= self._capacity:
                raise UnavailableError(
                    "The worker's queue is full.", remedy="Try again shortly, or add a worker."
                )
            if self._thread is None:
                self._thread = threading.Thread(target=self._process_queue, name="batcher", daemon=True)
                self._thread.start()
            self._queue.append(call)
            self._not_empty.notify()
        return call.future

    def _process_queue(self) -> None:
        while True:  # No local may outlive its batch: a reference would keep an old snapshot open.
            self._run_unexpired_calls(self._dequeue_batch())

    def _dequeue_batch(self) -> list[PendingCall[Task, Item, Result]]:
        """Remove the oldest call, and the later calls of the same function and task that fit the batch."""
        with self._not_empty:
            self._not_empty.wait_for(lambda: self._queue)
            first = self._queue.popleft()
            batch, free_slots = [first], self._batch_size - len(first.items)
            for call in list(self._queue):
                is_compatible = (call.function, call.task) == (first.function, first.task)
                if is_compatible and len(call.items) <= free_slots:
                    self._queue.remove(call)
                    batch.append(call)
                    free_slots -= len(call.items)
        return batch

    def _run_unexpired_calls(self, calls: list[PendingCall[Task, Item, Result]]) -> None:
        batch = []
        for call in calls:
            if not call.future.set_running_or_notify_cancel():
                continue
            if call.deadline < time.monotonic():
                error = UnavailableError("The worker is too busy.", remedy="Try again shortly.")
                call.future.set_exception(error)
            else:
                batch.append(call)
        if batch:
            self._run_batch(batch)

    def _run_batch(self, batch: list[PendingCall[Task, Item, Result]]) -> None:
        try:
            results = batch[0].function(batch[0].task, [item for call in batch for item in call.items])
        except UnavailableError as error:  # No item caused this, so separate retries would only add delay.
            for call in batch:
                call.future.set_exception(UnavailableError(error.message, remedy=error.remedy))
            return
        except BaseException as error:  # A Rust panic is not an Exception, and must not stop the thread.
            if len(batch) == 1:
                batch[0].future.set_exception(error)
            else:  # Retry separately, so that an invalid item fails only its own call.
                for call in batch:
                    self._run_batch([call])
            return
        start = 0
        for call in batch:
            call.future.set_result(results[start : start + len(call.items)])
            start += len(call.items)
