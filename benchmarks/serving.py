"""Benchmarks of the running service and its alternatives. Responses are uncached unless a row says so."""

import math
import random
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

from benchmarks import deals, matching, operations, scenarios, screening
from benchmarks.hnsw import Embeddings, prepare_faiss
from benchmarks.load import Row, Server, build_row, run_alternative, run_interleaved, run_load, run_peerscope
from benchmarks.pgvector import create_vector_table
from benchmarks.workloads import Workloads
from peerscope.settings import Settings
from peerscope_model.catalog import Catalog
from peerscope_model.snapshot import Snapshot

SINGLE_WRITE_COUNT = 20


class ServingBenchmark:
    def __init__(
        self, settings: Settings, snapshot: Snapshot, seconds: int, pgvector_url: str | None
    ) -> None:
        self._settings, self._snapshot = settings, snapshot
        self._seconds, self._pgvector_url = seconds, pgvector_url
        self._workloads = Workloads(Catalog.open(snapshot))
        self.exit_stack = ExitStack()

    @cached_property
    def _server(self) -> Server:
        return self.exit_stack.enter_context(run_peerscope(self._settings))

    @cached_property
    def _primary_workloads(self) -> dict[str, list[str]]:
        return self._workloads.build_primary()

    def _run_workloads(
        self, server: Server, workloads: Mapping[str, list[str]], suffix: str = "", seconds: int = 0
    ) -> Iterator[Row]:
        for name, lines in workloads.items():
            if not lines:
                continue
            response = server.send_request(lines[0])
            if response.status_code == 422:  # The data may have no known values, for example.
                yield build_row(name + suffix, "not measured", note=response.json()["detail"])
            else:
                yield run_load(server, lines, seconds or self._seconds).to_row(name + suffix)

    def measure_primary(self) -> Iterator[Row]:
        return self._run_workloads(self._server, self._primary_workloads)

    def measure_secondary(self) -> Iterator[Row]:
        return self._run_workloads(self._server, self._workloads.build_secondary())

    def measure_batch(self, item_count: int = 0) -> Iterator[Row]:
        single_posts = run_load(self._server, self._primary_workloads["`/similar` by POST"], self._seconds)
        item_count = item_count or math.ceil(3 * single_posts.rate * self._seconds / 1000) * 1000
        yield operations.measure_batch(self._server, self._workloads.ids, item_count, single_posts)

    def measure_matching(self) -> Iterator[Row]:
        return matching.measure_matching(self._server, self._workloads.catalog)

    def measure_segments(self) -> Iterator[Row]:
        yield screening.measure_segments(self._server, self._workloads.catalog)

    def measure_scenarios(self) -> Iterator[Row]:
        return scenarios.measure_scenarios(self._server, self._workloads)

    def measure_deals(self) -> Iterator[Row]:
        self.exit_stack.close()
        return deals.measure_deals(self._settings, self._snapshot, self._seconds)

    def measure_cache(self) -> Iterator[Row]:
        # Without min_score the response comes from a precomputed ranking, which bypasses the cache.
        lines = self._workloads.format_gets("/similar", "min_score=0")[:1]
        with run_peerscope(self._settings, cache=True) as server:
            cached = run_load(server, lines, self._seconds, cached=True)
        with run_alternative("empty", {}) as server:
            empty = run_load(server, ["/readyz"], self._seconds)
        yield empty.to_row("An empty FastAPI endpoint")
        yield cached.to_row("A cached response", f"{cached.rate / empty.rate:.0%} of the empty endpoint")

    def measure_memory(self) -> Iterator[Row]:
        """Run every primary workload first, because mapped pages become resident only when read."""
        first = self._server
        yield build_row("Startup until ready", f"{first.startup_seconds:.1f} s", note="checksums included")
        list(self._run_workloads(first, self._primary_workloads, seconds=1))
        yield operations.measure_memory("One server", [first.process])
        yield operations.measure_memory("Its worker", first.process.children())
        with run_peerscope(self._settings) as second:
            list(self._run_workloads(second, self._primary_workloads, seconds=1))
            yield operations.measure_memory("Two servers together", [first.process, second.process])

    def measure_writes(self) -> Iterator[Row]:
        self.exit_stack.close()
        if self._settings.database_url:
            yield build_row("Writes", "not measured", note="requires a SQLite store, which is copied")
            return
        catalog, query_rows = self._workloads.catalog, self._workloads.rows.tolist()
        written_rows = random.Random(1).sample(range(catalog.row_count), math.ceil(catalog.row_count / 100))
        with operations.copy_home(self._settings) as settings, run_peerscope(settings) as server:
            yield operations.measure_single_writes(
                "A write", server, catalog, written_rows[:SINGLE_WRITE_COUNT]
            )
            yield operations.measure_bulk_write(server, catalog, written_rows)
            yield operations.measure_single_writes(
                "A write, 1% written", server, catalog, query_rows[-SINGLE_WRITE_COUNT:]
            )
            yield from self._run_workloads(server, self._primary_workloads, ", 1% written")
            yield operations.measure_memory("One server, 1% written", [server.process])

    def measure_commands(self) -> Iterator[Row]:
        yield build_row(
            "`peerscope --help`", operations.time_command(self._settings, "--help", repeat_count=5)
        )
        with tempfile.TemporaryDirectory() as directory:
            yield build_row(
                "`peerscope export`", operations.time_command(self._settings, "export", directory)
            )

    def _compare_servers(
        self, peerscope: Server, workloads: Sequence[str], alternative: Server, name: str, note: str
    ) -> Iterator[Row]:
        """Interleave the alternative's `/similar` with each of `workloads` that the data supports."""
        lines = self._primary_workloads
        workloads = [
            workload for workload in workloads if peerscope.send_request(lines[workload][0]).is_success
        ]
        loads = [
            (alternative, lines["`/similar`"]),
            *((peerscope, lines[workload]) for workload in workloads),
        ]
        baseline, *results = run_interleaved(loads, self._seconds)
        yield baseline.to_row(name, note)
        for workload, result in zip(workloads, results, strict=True):
            yield result.to_row(
                f"{workload}, interleaved", f"{result.rate / baseline.rate:.1f} times its rate"
            )

    def compare_with_faiss(self) -> Iterator[Row]:
        self.exit_stack.close()
        with tempfile.TemporaryDirectory() as directory:
            note = prepare_faiss(Embeddings(self._snapshot, self._workloads), Path(directory))
            with (
                run_peerscope(self._settings) as peerscope,
                run_alternative("faiss", {"INDEX_DIRECTORY": directory}) as alternative,
            ):
                yield from self._compare_servers(
                    peerscope, ["`/similar`"], alternative, "FastAPI on FAISS HNSW", note
                )

    def compare_with_full_text_search(self) -> Iterator[Row]:
        self.exit_stack.close()
        return screening.measure_screening(self._settings, self._snapshot, self._seconds, self._pgvector_url)

    def compare_with_pgvector(self) -> Iterator[Row]:
        self.exit_stack.close()
        if not self._pgvector_url:
            yield build_row("FastAPI on pgvector", "not measured", note="requires --pgvector")
            return
        embeddings, filters = Embeddings(self._snapshot, self._workloads), self._workloads.filters
        unfiltered_workloads = ["`/similar`", "`/competitors`", "`/rank` of 100", "`/valuation`"]
        with (
            create_vector_table(self._pgvector_url, embeddings, filters) as table,
            run_peerscope(self._settings) as peerscope,
        ):
            for filter in (None, *filters):
                plan, _, recall = table.find_best_plan(filter)
                environment = {"URL": self._pgvector_url, "SETTINGS": plan.settings, "QUERY": plan.query}
                name = f"FastAPI on pgvector, {filter}" if filter else "FastAPI on pgvector"
                workloads = [filter.workload] if filter else unfiltered_workloads
                with run_alternative("pgvector", environment) as alternative:
                    note = f"{plan.name}, recall {recall:.3f}"
                    yield from self._compare_servers(peerscope, workloads, alternative, name, note)


# By command-line name, in execution order. The parts before `written` share a server.
PARTS: dict[str, Callable[[ServingBenchmark], Iterator[Row]]] = {
    "questions": ServingBenchmark.measure_primary,
    "others": ServingBenchmark.measure_secondary,
    "batch": ServingBenchmark.measure_batch,
    "million": partial(ServingBenchmark.measure_batch, item_count=1_000_000),
    "match": ServingBenchmark.measure_matching,
    "segments": ServingBenchmark.measure_segments,
    "scenario": ServingBenchmark.measure_scenarios,
    "cache": ServingBenchmark.measure_cache,
    "memory": ServingBenchmark.measure_memory,
    "written": ServingBenchmark.measure_writes,
    "deals": ServingBenchmark.measure_deals,
    "commands": ServingBenchmark.measure_commands,
    "faiss": ServingBenchmark.compare_with_faiss,
    "screen": ServingBenchmark.compare_with_full_text_search,
    "pgvector": ServingBenchmark.compare_with_pgvector,
}


def measure_serving(
    settings: Settings, snapshot: Snapshot, seconds: int, pgvector_url: str | None, parts: Collection[str]
) -> Iterator[Row]:
    """Yield the rows of the named `parts` as they are measured."""
    benchmark = ServingBenchmark(settings, snapshot, seconds, pgvector_url)
    with benchmark.exit_stack:
        for name, run_part in PARTS.items():
            if name in parts:
                yield from run_part(benchmark)
