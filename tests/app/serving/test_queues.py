import asyncio
import itertools
import threading
from functools import partial

import pytest

from peerscope.serving import queues
from peerscope.serving.queues import EventLoopQueue, WorkQueue, WorkQueues
from peerscope.worker.client import WouldBlockError, blocking_allowed
from peerscope_model.errors import UnavailableError


async def run_concurrently(queue, tasks, **options):
    """Return each task's result or exception. No task on a thread finishes before all are submitted."""
    submitted_event = threading.Event()

    def run_task(task):
        if threading.current_thread() is not threading.main_thread():
            submitted_event.wait()
        return task()

    calls = [queue.run(partial(run_task, task), **options) for task in tasks]
    outcomes = asyncio.gather(*calls, return_exceptions=True)
    asyncio.get_running_loop().call_soon(submitted_event.set)
    return await outcomes


async def run_tasks(queue, task_count, **options):
    """Run concurrent tasks, and return each one's index, or "rejected"."""
    outcomes = await run_concurrently(queue, [partial(int, index) for index in range(task_count)], **options)
    return ["rejected" if isinstance(outcome, UnavailableError) else outcome for outcome in outcomes]


def get_thread_prefix():
    return threading.current_thread().name.partition("_")[0]


@pytest.mark.parametrize(
    "create_queue", [lambda: WorkQueue("heavy", 1, 3), lambda: EventLoopQueue("quick", 3)]
)
def test_full_queue_rejects_tasks_and_recovers(create_queue, monkeypatch):
    monkeypatch.setattr(queues, "ITERATION_BUDGET_SECONDS", 0.0)

    async def run_scenario():
        queue = create_queue()
        assert await run_tasks(queue, 5) == [0, 1, 2, "rejected", "rejected"]
        assert await run_tasks(queue, 5, shed=False) == [0, 1, 2, 3, 4]
        assert await run_tasks(queue, 3) == [0, 1, 2]
        assert queue.get_depth() == 0

    asyncio.run(run_scenario())


def test_tasks_run_inline_within_a_budget_that_resets_every_iteration(monkeypatch):
    clock = itertools.count()  # Each task takes one second.
    monkeypatch.setattr(queues, "monotonic", lambda: next(clock))
    monkeypatch.setattr(queues, "ITERATION_BUDGET_SECONDS", 2)
    monkeypatch.setattr(queues, "CHEAP_ITERATION_BUDGET_SECONDS", 3)

    async def run_scenario():
        queue = EventLoopQueue("quick", 1)
        for _ in range(2):
            assert await run_tasks(queue, 5) == [0, 1, 2, "rejected", "rejected"]
            assert await run_tasks(queue, 5, cheap=True) == [0, 1, 2, 3, "rejected"]

    asyncio.run(run_scenario())


def test_slow_queue_sheds_load_only_beyond_the_shed_depth(monkeypatch):
    monkeypatch.setattr(queues, "QUEUE_TIMEOUT_SECONDS", -1.0)
    monkeypatch.setattr(queues, "SHED_DEPTH", 4)
    monkeypatch.setattr(queues, "ITERATION_BUDGET_SECONDS", 0.0)
    assert asyncio.run(run_tasks(EventLoopQueue("quick", 100), 4)) == [0, 1, 2, 3]
    assert "rejected" in asyncio.run(run_tasks(EventLoopQueue("quick", 100), 8))


@pytest.mark.parametrize(("quick", "expected_thread"), [(True, "MainThread"), (False, "heavy")])
def test_task_moves_to_the_inference_queue_only_if_it_needs_the_worker(quick, expected_thread):
    def call_worker():
        if not blocking_allowed.get():
            raise WouldBlockError
        return get_thread_prefix()

    async def run_scenario():
        work_queues = WorkQueues(8)
        assert await work_queues.run_with_fallback(get_thread_prefix, quick=quick) == expected_thread
        assert await work_queues.run_with_fallback(call_worker, quick=quick) == "inference"

    asyncio.run(run_scenario())


def test_require_thread_restarts_the_task_in_the_heavy_queue():
    thread_prefixes = []

    def run_task():
        thread_prefixes.append(get_thread_prefix())
        queues.require_thread()
        return "done"

    assert asyncio.run(WorkQueues(8).run_with_fallback(run_task, quick=True)) == "done"
    assert thread_prefixes == ["MainThread", "heavy"]


@pytest.mark.parametrize(
    ("releases_gil", "min_offload_seconds", "offloaded_count"), [(True, 0, 2), (True, 60, 0), (False, 0, 0)]
)
def test_only_long_gil_releasing_tasks_are_offloaded_up_to_the_limit(
    monkeypatch, releases_gil, min_offload_seconds, offloaded_count
):
    monkeypatch.setattr(queues, "ITERATION_BUDGET_SECONDS", 1e-12)
    monkeypatch.setattr(queues, "MIN_OFFLOAD_SECONDS", min_offload_seconds)
    monkeypatch.setattr(queues, "MAX_OFFLOADED_TASKS", 2)

    def run_task():
        return get_thread_prefix(), blocking_allowed.get()

    async def run_scenario():
        queue = EventLoopQueue("quick", 3)
        outcomes = await run_concurrently(queue, [run_task] * 5, releases_gil=releases_gil)
        assert isinstance(outcomes.pop(), UnavailableError) and queue.get_depth() == 0
        return outcomes

    expected_threads = ["MainThread", *["quick"] * offloaded_count, *["MainThread"] * (3 - offloaded_count)]
    assert asyncio.run(run_scenario()) == [(thread, False) for thread in expected_threads]


def test_cancelling_one_task_of_a_batch_leaves_the_others_their_results():
    async def run_scenario():
        queue = EventLoopQueue("quick", 8)
        tasks = [asyncio.create_task(queue.run(partial(int, index))) for index in range(3)]
        await asyncio.sleep(0)
        assert tasks.pop(0).cancel()
        return await asyncio.gather(*tasks)

    assert asyncio.run(run_scenario()) == [1, 2]
