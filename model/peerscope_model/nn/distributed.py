"""Data parallelism under `torchrun`. Rank 0 runs the build and sends the expensive steps to all ranks.

Only rank 0 reads the store and writes files, so the ranks cannot disagree about the data. Without
`torchrun` there is one rank, and `run_on_all_ranks` is a plain call.

In a training step, each rank embeds a shard of the seed nodes and all ranks compute the loss of the whole
batch. The negatives therefore do not depend on the world size, and every rank applies the same update.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import torch
from torch import Tensor, distributed, nn

# The other ranks wait while rank 0 works alone. A dead rank is detected by its closed connection.
COLLECTIVE_TIMEOUT = timedelta(days=30)

type _Task = tuple[Callable[..., object], tuple[object, ...]]  # a function and its arguments

_running_tasks: list[Callable[..., object]] = []


def get_rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def get_world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


@contextmanager
def join_process_group(device: str) -> Iterator[None]:
    """Join the group that `torchrun` describes in the environment. "cuda" then means this rank's GPU."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    backend = "cpu:gloo,cuda:nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=COLLECTIVE_TIMEOUT)
    try:
        yield
    finally:
        # During a task the other ranks are in a different collective. They stop when the group closes.
        if get_rank() == 0 and not _running_tasks:
            _broadcast_task(None)
        distributed.destroy_process_group()


def _broadcast_task(task: _Task | None) -> _Task | None:
    """Return, on every rank, the `task` that rank 0 passed."""
    buffer = [task]
    distributed.broadcast_object_list(buffer)
    return buffer[0]


def _gather_results[T](result: T) -> list[T]:
    """Return every rank's `result`. The list is valid only on rank 0."""
    results = [result] * get_world_size()
    distributed.gather_object(result, results if get_rank() == 0 else None)
    return results


def run_on_all_ranks[T](function: Callable[..., T], *arguments: object, **local_options: object) -> list[T]:
    """Run `function(*arguments)` on every rank, and return the results in rank order. Call it on rank 0.

    `function` selects its shard with `get_rank` and `get_world_size`. It is sent by name, and `arguments`
    and the results are pickled, so tensors must be on the CPU. `local_options`, such as a progress
    callback, are passed only on rank 0.
    """
    if get_world_size() == 1:
        return [function(*arguments, **local_options)]
    _running_tasks.append(function)
    _broadcast_task((function, arguments))
    results = _gather_results(function(*arguments, **local_options))
    _running_tasks.pop()
    return results


def serve_tasks() -> None:
    """Run each task of `run_on_all_ranks` until rank 0 leaves the group. Call it on the other ranks."""
    while task := _broadcast_task(None):
        function, arguments = task
        _gather_results(function(*arguments))
        del task, arguments  # They can take gigabytes, and the next task may come much later.


def select_local_shard(seeds: np.ndarray) -> np.ndarray:
    """Return this rank's shard of `seeds`. The last shard is padded with the first seeds to equal length."""
    shard_size = -(-len(seeds) // get_world_size())
    return np.resize(seeds, (get_world_size(), shard_size))[get_rank()]


def gather_embeddings(local_embeddings: Tensor, seed_count: int) -> Tensor:
    """Return the embeddings of all seeds. Gradients flow only to `local_embeddings`."""
    if (world_size := get_world_size()) == 1:
        return local_embeddings
    shards = [torch.empty_like(local_embeddings) for _ in range(world_size)]
    distributed.all_gather(shards, local_embeddings.detach().contiguous())
    # The shards' gradients must be summed, so cancel the division in `average_gradients`.
    local_embeddings.register_hook(lambda gradient: gradient * world_size)
    shards[get_rank()] = local_embeddings
    return torch.cat(shards)[:seed_count]


def average_gradients(model: nn.Module) -> None:
    """Replace each gradient of `model` with its mean over the ranks."""
    if (world_size := get_world_size()) == 1:
        return
    gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
    flattened = torch.cat([gradient.flatten() for gradient in gradients])
    distributed.all_reduce(flattened)
    totals = flattened.split([gradient.numel() for gradient in gradients])
    for gradient, total in zip(gradients, totals, strict=True):
        gradient.copy_(total.view_as(gradient) / world_size)
