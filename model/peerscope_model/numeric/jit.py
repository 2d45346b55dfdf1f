"""Decorators that compile hot loops with Numba, and helpers for calling the compiled kernels."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, register_jitable

import peerscope_model

CACHE_LINE_BYTES = 64

_SOURCE_ROOT = Path(peerscope_model.__file__).parent.parent
_IMPORT_PATTERN = re.compile(r"^(?:lazy )?from (peerscope_model[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_REASSOCIATING_FUNCTIONS: set[object] = set()


def allow_reassociation[F](function: F) -> F:
    """Let the compiler reorder floating-point sums, to vectorize them. Apply below a `compile_*` decorator.

    Use it for dense loops only: a sparse loop would be compiled to slow gather instructions.
    """
    _REASSOCIATING_FUNCTIONS.add(function)
    return function


def _get_arithmetic_options(function: object) -> dict[str, object]:
    fastmath = {"contract", "reassoc"} if function in _REASSOCIATING_FUNCTIONS else {"contract"}
    return {"error_model": "numpy", "fastmath": fastmath}


@cache
def _read_module(name: str) -> tuple[str, list[str]]:
    """Return the source of module `name`, or "" if there is none, and every name that it imports."""
    path = _SOURCE_ROOT.joinpath(*name.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    source = path.read_text("utf-8") if path.exists() else ""
    imported_names = []
    for module, members in _IMPORT_PATTERN.findall(source):
        imported_names += [module, *(f"{module}.{member}" for member in re.findall(r"\b[a-z]\w*", members))]
    return source, imported_names


@cache
def _hash_dependencies(module_name: str) -> str:
    """Return a digest of a module's source and of every module that it imports, directly or not."""
    sources, pending = {}, [module_name]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name], imported_names = _read_module(name)
            pending += imported_names
    return hashlib.sha256("".join(sorted(sources.values())).encode()).hexdigest()[:8]


def compile_kernel[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Compile a function that Python calls. It releases the GIL, and its machine code is cached on disk."""
    # Numba invalidates its cache when a function's own file changes, but not when that of an inlined
    # subroutine or constant does.
    function.__qualname__ += f"_{_hash_dependencies(function.__module__)}"
    return njit(nogil=True, cache=True, **_get_arithmetic_options(function))(function)


def compile_subroutine[T](function: Callable[..., T]) -> Callable[..., T]:
    """Compile a function that only kernels call. With no Python wrapper, it compiles in half the time."""
    return register_jitable(**_get_arithmetic_options(function))(function)


def compile_inline[T](function: Callable[..., T]) -> Callable[..., T]:
    """Compile a subroutine that is too small to be worth a call, and inline it into its callers."""
    return register_jitable(forceinline=True, **_get_arithmetic_options(function))(function)


def freeze_array(array: np.ndarray, dtype: type) -> np.ndarray:
    """Return `array` as a read-only, C-contiguous array of `dtype`, copying it only if necessary.

    Snapshot arrays have this type. Passing any other array type would compile each kernel again.
    """
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@intrinsic
def _prefetch_line(typing_context: object, address: object) -> tuple[object, Callable[..., None]]:
    def emit_call(
        context: object, builder: ir.IRBuilder, signature: object, arguments: Sequence[ir.Value]
    ) -> None:
        pointer_type, int32 = ir.IntType(8).as_pointer(), ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer_type, int32, int32, int32])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type)
        # The constants mean: for reading, with the highest locality, into the data cache.
        builder.call(prefetch, [builder.inttoptr(arguments[0], pointer_type), int32(0), int32(3), int32(1)])

    return types.void(types.int64), emit_call


@compile_inline
def prefetch_bytes(address: int, start: int, end: int) -> None:
    """Prefetch the bytes from `address + start` to `address + end`.

    Without prefetching, scoring scattered rows spends most of its time waiting for memory.
    """
    base = np.int64(address)
    for line_address in range(base + start, base + end + CACHE_LINE_BYTES - 1, CACHE_LINE_BYTES):
        _prefetch_line(line_address)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `function(item)` for each item in order, using one thread per core.

    Pending items are cancelled when the caller stops iterating, as a cancelled build does.
    """
    executor = ThreadPoolExecutor(os.process_cpu_count() or 1)
    try:
        yield from executor.map(function, items)
    finally:
        executor.shutdown(cancel_futures=True)
