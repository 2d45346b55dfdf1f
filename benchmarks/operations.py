"""Measurements that wrk cannot make: batches, writes, memory and commands."""

import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import batched, cycle, islice
from pathlib import Path

import msgspec
import psutil

from benchmarks.load import PEERSCOPE_COMMAND, LoadResult, Row, Server, build_row
from peerscope.settings import Settings
from peerscope.store.database import SQLITE_FILENAME
from peerscope_model.catalog import Catalog

MB = 1 << 20
SUCCESS_MARKER = b'"status":200,"body":'
WRITE_BATCH_SIZE = 2_000


def read_private_bytes(process: psutil.Process) -> int:
    """Return resident memory without file-backed pages, which the kernel can evict."""
    memory = process.memory_info()
    return memory.rss - memory.shared


def measure_batch(server: Server, ids: Sequence[str], item_count: int, single_posts: LoadResult) -> Row:
    items = [
        msgspec.json.encode({"endpoint": "similar", "body": {"companies": [id]}}) for id in ids[:item_count]
    ]
    body, headers = b"\n".join(islice(cycle(items), item_count)), {"content-type": "application/x-ndjson"}
    memory_samples, success_count, tail = [read_private_bytes(server.process)], 0, b""
    start_time, initial_cpu = time.monotonic(), server.read_cpu_seconds()
    with server.http.stream("POST", "/batch", content=body, headers=headers) as response:
        for chunk in response.raise_for_status().iter_raw():
            success_count += (tail + chunk).count(SUCCESS_MARKER)
            tail = (tail + chunk[-len(SUCCESS_MARKER) :])[1 - len(SUCCESS_MARKER) :]
            if success_count >= len(memory_samples) * item_count / 10:
                memory_samples.append(read_private_bytes(server.process))
    rate = item_count / (time.monotonic() - start_time)
    cpu_seconds = (server.read_cpu_seconds() - initial_cpu) / item_count
    if success_count != item_count:
        raise RuntimeError(f"Only {success_count:,} of {item_count:,} batch items succeeded.")
    sizes = (f"{size / MB:,.0f}" for size in (*memory_samples[:2], memory_samples[-1], max(memory_samples)))
    note = "private memory {} MB before, {} after a tenth, {} at the end, {} at most".format(*sizes)
    result = f"{rate:,.0f} a second, {rate / single_posts.rate:.1f} times single POSTs"
    return build_row(f"`/batch` of {item_count:,}", result, "", f"{cpu_seconds * 1e6:,.0f}", note)


def measure_memory(workload: str, processes: Sequence[psutil.Process]) -> Row:
    sizes = [
        (process.memory_info().rss, process.memory_full_info().pss, read_private_bytes(process))
        for process in processes
    ]
    resident, proportional, private = (f"{sum(column) / MB:,.0f} MB" for column in zip(*sizes, strict=True))
    return build_row(workload, f"{resident} resident, {proportional} proportional", note=f"{private} private")


def time_command(settings: Settings, *arguments: str, repeat_count: int = 1) -> str:
    def run_once() -> float:
        start_time, env = time.monotonic(), os.environ | settings.export_environment()
        subprocess.run([*PEERSCOPE_COMMAND, *arguments], env=env, check=True, capture_output=True)
        return time.monotonic() - start_time

    return f"{statistics.median(run_once() for _ in range(repeat_count)):.2f} s"


@contextmanager
def copy_home(settings: Settings) -> Iterator[Settings]:
    """Create a temporary home with a copy of the SQLite store and a link to the snapshots."""
    with tempfile.TemporaryDirectory() as directory:
        copy = settings.model_copy(update={"home": Path(directory)})
        copy.snapshots_directory.symlink_to(settings.snapshots_directory)
        with (
            closing(sqlite3.connect(settings.home / SQLITE_FILENAME)) as source,
            closing(sqlite3.connect(copy.home / SQLITE_FILENAME)) as target,
        ):
            source.backup(target)
        yield copy


def _write_companies(server: Server, catalog: Catalog, rows: Sequence[int]) -> float:
    """Increment `employees` of the companies in `rows`, and return the request's duration."""
    companies = [
        fields | {"employees": fields.get("employees", 0) + 1} for fields in map(catalog.get_fields, rows)
    ]
    start_time = time.monotonic()
    server.http.post("/companies", json={"companies": companies}).raise_for_status()
    return time.monotonic() - start_time


def measure_single_writes(workload: str, server: Server, catalog: Catalog, rows: Sequence[int]) -> Row:
    seconds = [_write_companies(server, catalog, [row]) for row in rows]
    note = f"until visible; the slowest of {len(rows)} took {max(seconds) * 1e3:,.0f} ms"
    return build_row(workload, f"{statistics.median(seconds) * 1e3:,.0f} ms at the median", note=note)


def measure_bulk_write(server: Server, catalog: Catalog, rows: Sequence[int]) -> Row:
    start_time = time.monotonic()
    for batch in batched(rows, WRITE_BATCH_SIZE, strict=False):
        _write_companies(server, catalog, batch)
    # /readyz warns while any written company still has approximate features.
    while (readiness := server.http.get("/readyz").json())["warnings"]:
        if readiness["worker"] == "down":
            raise RuntimeError("The worker is down.")
        time.sleep(0.2)
    result = f"{time.monotonic() - start_time:.1f} s"
    return build_row(f"Writing {len(rows):,} companies", result, note="until all are embedded")
