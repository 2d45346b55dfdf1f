"""Hardware resources for torch: device selection, supported precisions, CPU threads and the allocator."""

import ctypes
import platform
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Barrier, Lock

import numpy as np
import torch
from torch import Tensor

from peerscope_model.errors import InvalidInputError

# glibc's `mallopt` options, and the values that are restored after training.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
DEFAULT_TRIM_THRESHOLD, DEFAULT_MMAP_MAX = 64 << 20, 65_536

_POOL_LOCK = Lock()


def resolve_device(requested: str) -> str:
    """Return "cpu" or "cuda" for the device setting `requested`, which may also be "auto"."""
    if requested == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if requested == "cuda" and not torch.cuda.is_available():
        remedy = "Install a CUDA build of torch, or set PEERSCOPE_DEVICE to cpu."
        raise InvalidInputError("The device is set to cuda, but torch finds no GPU.", remedy=remedy)
    return requested


def supports_bfloat16(device: str) -> bool:
    """Return whether `device` computes bfloat16 in hardware. Emulation is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def supports_int8_matmul() -> bool:
    """Return whether oneDNN can multiply int8 matrices with this CPU's VNNI instructions."""
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx512_vnni"))


def enable_mixed_precision(device: str) -> torch.autocast:
    """Return a context that runs matrix products in bfloat16, if `device` supports it."""
    return torch.autocast(device, torch.bfloat16, enabled=supports_bfloat16(device))


@contextmanager
def seed_temporarily(seed: int, device: str) -> Iterator[None]:
    """Seed torch for the block, then restore the random state of the CPU and of `device`."""
    # By default `fork_rng` creates a CUDA context on every GPU, including those of other ranks.
    with torch.random.fork_rng(devices=[torch.cuda.current_device()] if device == "cuda" else []):
        torch.manual_seed(seed)
        yield


def to_tensor(array: np.ndarray, device: torch.device | str) -> Tensor:
    """Return `array` on `device`, as float32 if it holds floats and as int64 otherwise."""
    # Convert after the transfer, which is then smaller. torch also widens float16 faster than NumPy.
    dtype = torch.float32 if array.dtype.kind == "f" else torch.int64
    return torch.from_numpy(np.require(array, requirements=["W"])).to(device).to(dtype)


def get_core_pool() -> ThreadPoolExecutor:
    """Return the process's pool of one thread per core, each running torch single-threaded.

    Small tensors are faster in parallel than each split across all cores, and no core busy-waits.
    """
    with _POOL_LOCK:
        return _start_core_pool()


@cache
def _start_core_pool() -> ThreadPoolExecutor:
    thread_count = torch.get_num_threads()
    pool, all_started = ThreadPoolExecutor(thread_count, "core"), Barrier(thread_count)

    def initialize_thread(_: int) -> None:
        torch.get_num_threads()  # A thread's first torch call resets its count to the default.
        torch.set_num_threads(1)
        all_started.wait()

    list(pool.map(initialize_thread, range(thread_count)))
    torch.set_num_threads(thread_count)  # Setting a thread's count also sets the default for new threads.
    return pool


@contextmanager
def retain_freed_memory() -> Iterator[None]:
    """Make glibc reuse freed memory instead of returning it to the operating system.

    By default it maps each large tensor anew, and the page faults take a third of a training step.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL("libc.so.6")
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        libc.mallopt(M_MMAP_MAX, DEFAULT_MMAP_MAX)
        libc.mallopt(M_TRIM_THRESHOLD, DEFAULT_TRIM_THRESHOLD)
        libc.malloc_trim(0)
