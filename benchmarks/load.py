"""Server processes, and load generation with wrk: one server process, 16 connections."""

import math
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import httpx
import psutil

from peerscope.settings import Settings

WRK_SCRIPT = Path(__file__).with_name("load.lua")
PEERSCOPE_COMMAND = [sys.executable, "-m", "peerscope.cli"]
CONNECTION_COUNT = 16
REQUESTS_PER_ROUND = 40_000  # More than a server answers in one second.
TIMEOUT_SECONDS = 600

type Row = dict[str, str]  # One row of a Markdown table, by column heading.


def build_row(workload: str, result: str, p99: str = "", cpu: str = "", note: str = "") -> Row:
    return {"Workload": workload, "Result": result, "p99, ms": p99, "Server CPU, µs": cpu, "Note": note}


@dataclass(frozen=True)
class Server:
    http: httpx.Client
    process: psutil.Process
    startup_seconds: float

    def read_cpu_seconds(self) -> float:
        """Return the CPU time of this process, without Peerscope's worker or Postgres."""
        return sum(self.process.cpu_times()[:2])

    def send_request(self, line: str) -> httpx.Response:
        path, _, body = line.partition("\t")
        return self.http.request("POST" if body else "GET", path, content=body)

    def wait_until_idle(self) -> None:
        """Wait for queued requests, which would slow the next load."""
        while re.search(r"peerscope_queue_depth\{.*\} [1-9]", self.http.get("/metrics").text):
            time.sleep(0.1)

    def count_cache_hits(self) -> float:
        """Return 0 for a service without Peerscope's metrics."""
        pattern = r'peerscope_cache_requests_total\{result="(?:memory|redis)"\} (\S+)'
        return sum(map(float, re.findall(pattern, self.http.get("/metrics").text)))


def _is_ready(port: int, http: httpx.Client) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0 and http.get("/readyz").is_success


@contextmanager
def run_server(command: Sequence[str], environment: Mapping[str, str]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with (
        tempfile.TemporaryFile() as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=TIMEOUT_SECONDS, trust_env=False) as http,
    ):
        start_time, env = time.monotonic(), {**os.environ, **environment}
        with subprocess.Popen([*command, "--port", str(port)], env=env, stdout=log, stderr=log) as process:
            try:
                while not _is_ready(port, http):
                    if process.poll() is not None or time.monotonic() > start_time + TIMEOUT_SECONDS:
                        log.seek(0)
                        raise RuntimeError(f"{command[-1]} did not become ready:\n{log.read().decode()}")
                    time.sleep(0.05)
                yield Server(http, psutil.Process(process.pid), time.monotonic() - start_time)
            finally:
                process.terminate()


@contextmanager
def run_peerscope(settings: Settings, *, cache: bool = False) -> Iterator[Server]:
    """Run a standalone server with default logging. Without `cache`, its cache holds 0 bytes."""
    overrides = {
        "redis_url": None,
        "worker_url": None,
        "require_keys": False,
        "run_jobs": False,
        "log_level": "info",
        "cache_bytes": settings.cache_bytes if cache else 0,
    }
    environment = settings.model_copy(update=overrides).export_environment()
    with run_server([*PEERSCOPE_COMMAND, "serve"], environment) as server:
        # Waits for the worker, whose startup would compete for the cores.
        server.http.post("/similar", json={"companies": [{"description": "Software"}]})
        yield server


def run_alternative(name: str, environment: Mapping[str, str]) -> AbstractContextManager[Server]:
    factory = f"benchmarks.alternatives:create_{name}_app"
    command = [sys.executable, "-m", "uvicorn", "--log-level", "warning", "--factory", factory]
    return run_server(command, environment)


@dataclass(frozen=True)
class LoadResult:
    rate: float
    p99_seconds: float
    cpu_seconds: float  # per request
    notes: list[str]

    def to_row(self, workload: str, *notes: str) -> Row:
        p99, cpu = f"{self.p99_seconds * 1e3:.1f}", f"{self.cpu_seconds * 1e6:,.0f}"
        return build_row(workload, f"{self.rate:,.0f} a second", p99, cpu, "; ".join([*notes, *self.notes]))


def run_load(server: Server, lines: Sequence[str], seconds: int, *, cached: bool = False) -> LoadResult:
    """Send `lines` round-robin. Each is a path, followed for a POST by a tab and a body."""
    initial_hits, initial_cpu = server.count_cache_hits(), server.read_cpu_seconds()
    with tempfile.NamedTemporaryFile("w") as file:
        print(*lines, sep="\n", file=file, flush=True)
        options = ["-t1", f"-c{CONNECTION_COUNT}", f"-d{seconds}", "--timeout", "60", "-s", str(WRK_SCRIPT)]
        command = ["wrk", *options, str(server.http.base_url), "--", file.name]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    request_count, microseconds, p99, error_count = map(float, output.splitlines()[-1].split())
    cpu_seconds, hit_count = server.read_cpu_seconds() - initial_cpu, server.count_cache_hits() - initial_hits
    server.wait_until_idle()
    if hit_count < 0.99 * (request_count - CONNECTION_COUNT) if cached else hit_count:
        raise RuntimeError(f"{hit_count:.0f} of {request_count:.0f} requests hit the cache: {lines[0][:80]}")
    if not request_count:
        return LoadResult(0, math.nan, math.nan, [f"no response within {seconds} s"])
    notes = [f"{error_count:,.0f} of {request_count:,.0f} failed"] if error_count else []
    if request_count > len(lines) > 1:
        notes.append("companies repeated")
    rate = (request_count - error_count) / microseconds * 1e6
    return LoadResult(rate, p99 / 1e6, cpu_seconds / request_count, notes)


def run_interleaved(loads: Sequence[tuple[Server, Sequence[str]]], round_count: int) -> list[LoadResult]:
    """Return each load's medians over alternating one-second rounds, because a shared host's speed drifts.

    An extra first round warms up. Each round starts at different companies.
    """
    results: list[list[LoadResult]] = [[] for _ in loads]
    for round_index in range(round_count + 1):
        for (server, lines), runs in zip(loads, results, strict=True):
            offset = round_index * len(lines) // (round_count + 1)
            runs.append(run_load(server, [*lines[offset:], *lines[:offset]][:REQUESTS_PER_ROUND], 1))
    return [
        LoadResult(
            median(run.rate for run in runs),
            median(run.p99_seconds for run in runs),
            median(run.cpu_seconds for run in runs),
            sorted({*run.notes for run in runs}),
        )
        for _, *runs in results
    ]


def time_requests(server: Server, workload: str, lines: Sequence[str]) -> Row:
    durations = []
    for line in lines:
        start_time = time.perf_counter()
        server.send_request(line).raise_for_status()
        durations.append(time.perf_counter() - start_time)
    return build_row(
        workload, f"{median(durations):.3f} s", note=f"slowest of {len(lines)}: {max(durations):.3f} s"
    )
