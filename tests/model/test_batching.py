import threading

import pytest

from peerscope_model.batching import MicroBatcher
from peerscope_model.errors import InvalidInputError, UnavailableError


class FakeModel:
    """Doubles numbers. It blocks on its first batch until `released` is set, so that later calls queue."""

    def __init__(self):
        self.batches = []
        self.started, self.released = threading.Event(), threading.Event()

    def run_batch(self, task, numbers):
        self.started.set()
        self.released.wait()
        self.batches.append((task, numbers))
        if task == "down":
            raise UnavailableError("Down.")
        if min(numbers) < 0:
            raise InvalidInputError("Negative.")
        return [2 * number for number in numbers]


@pytest.fixture
def model():
    return FakeModel()


@pytest.fixture
def submit_call(model):
    """Submit a call to a batcher whose thread is blocked in `model`."""
    batcher = MicroBatcher(capacity=5, batch_size=4)

    def submit_call(task, *numbers, timeout_seconds=600):
        return batcher.submit(model.run_batch, task, list(numbers), timeout_seconds)

    submit_call("first", 0)
    model.started.wait()
    return submit_call


def test_queued_calls_of_one_task_merge_up_to_batch_size(model, submit_call):
    futures = [
        submit_call("embed", 1),
        submit_call("hm2", 2),
        submit_call("embed", 3, 4),
        submit_call("embed", 5, 6),
        submit_call("embed", 7),
    ]
    model.released.set()
    assert [future.result() for future in futures] == [[2], [4], [6, 8], [10, 12], [14]]
    assert model.batches[1:] == [("embed", [1, 3, 4, 7]), ("hm2", [2]), ("embed", [5, 6])]


def test_invalid_item_fails_only_its_call(model, submit_call):
    before, invalid, after = (submit_call("embed", number) for number in (1, -1, 2))
    model.released.set()
    assert (before.result(), after.result()) == ([2], [4])
    assert isinstance(invalid.exception(), InvalidInputError)


def test_unavailable_error_fails_batch_without_retry(model, submit_call):
    futures = [submit_call("down", 1), submit_call("down", 2)]
    model.released.set()
    assert all(isinstance(future.exception(), UnavailableError) for future in futures)
    assert model.batches[1:] == [("down", [1, 2])]


def test_full_queue_rejects_calls_until_it_drains(model, submit_call):
    futures = [submit_call("embed", number) for number in range(5)]
    with pytest.raises(UnavailableError, match="full"):
        submit_call("embed", 5)
    model.released.set()
    futures[-1].result()
    assert submit_call("embed", 5).result() == [10]


def test_expired_and_cancelled_calls_are_skipped(model, submit_call):
    expired = submit_call("embed", 1, timeout_seconds=-1)
    cancelled, pending = submit_call("embed", 2), submit_call("embed", 3)
    cancelled.cancel()
    model.released.set()
    assert pending.result() == [6]
    assert isinstance(expired.exception(), UnavailableError)
    assert model.batches[1:] == [("embed", [3])]
