"""Loads the embeddings into pgvector, and finds its fastest query plan for each filter."""

import math
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import msgspec
import psycopg

from benchmarks.alternatives import K
from benchmarks.hnsw import TARGET_RECALL, Embeddings, choose_parameters, find_minimum_ef_search
from benchmarks.workloads import Filter

BASE_SETTINGS = "RESET ALL; SET jit = off; SET max_parallel_workers_per_gather = 0;"
FORCE_INDEX_SCAN = "SET enable_seqscan = off; SET enable_sort = off;"
ITERATIVE_SCAN = (
    "SET hnsw.iterative_scan = relaxed_order; SET hnsw.max_scan_tuples = 10000000;"
    "SET hnsw.scan_mem_multiplier = 100;"
)


@dataclass(frozen=True)
class QueryPlan:
    name: str
    settings: str
    query: str


class Trial(NamedTuple):
    plan: QueryPlan
    seconds: float
    recall: float


class VectorTable:
    """One table, with an indexed column for each filter."""

    def __init__(self, connection: psycopg.Connection, embeddings: Embeddings, filters: list[Filter]) -> None:
        self._connection, self._embeddings, self._filters = connection, embeddings, filters
        self._columns = {filter.query: f"filter_{index}" for index, filter in enumerate(filters)}
        self.name = f"peerscope_benchmark_{secrets.token_hex(4)}"

    def load_embeddings(self) -> None:
        connection, catalog, table = self._connection, self._embeddings.catalog, self.name
        parameters, columns = choose_parameters(catalog.row_count), self._columns.values()
        connection.execute(
            f"CREATE EXTENSION IF NOT EXISTS vector; CREATE UNLOGGED TABLE {table} (id text, row text, "
            f"v vector({self._embeddings.vectors.shape[1]}){''.join(f', {name} int' for name in columns)});"
            f"ALTER TABLE {table} ALTER v SET STORAGE MAIN"
        )
        with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for rows, vectors in self._embeddings.iter_chunks():
                for row, summary, vector in zip(rows, catalog.get_summaries(rows), vectors, strict=True):
                    texts = (msgspec.json.encode(value).decode() for value in (summary, vector.tolist()))
                    flags = (int(filter.allowed_mask[row]) for filter in self._filters)
                    copy.write_row((catalog.get_id(row), *texts, *flags))
        connection.execute(
            f"SET maintenance_work_mem = '3GB'; ALTER TABLE {table} ADD PRIMARY KEY (id);"
            + "".join(f"CREATE INDEX ON {table} ({name});" for name in columns)
            + f"CREATE INDEX ON {table} USING hnsw (v vector_ip_ops) "
            f"WITH (m={parameters.m}, ef_construction={parameters.ef_construction})"
        )
        connection.execute(f"VACUUM ANALYZE {table}")

    def _build_plan(self, name: str, settings: str, where: str, *, exact: bool = False) -> QueryPlan:
        # Adding 0 to an expression prevents the planner from using its index.
        distance = f"(v <#> (SELECT v FROM {self.name} WHERE id = %s)){' + 0' if exact else ''}"
        query = f"SELECT id, row, {distance} AS d FROM {self.name} {where} ORDER BY d LIMIT {K + 1}"
        return QueryPlan(name, f"{BASE_SETTINGS} {settings}", query)

    def _run_queries(self, plan: QueryPlan, timeout: float) -> tuple[list[list[int]], float]:
        catalog, start_time, results = self._embeddings.catalog, time.monotonic(), []
        self._connection.execute(plan.settings)
        for row in self._embeddings.query_rows:
            hits = self._connection.execute(plan.query, [catalog.get_id(row)], prepare=False)
            results.append([catalog.find_row(id) for id, _, _ in hits])
            if time.monotonic() > start_time + timeout:
                raise TimeoutError
        return results, time.monotonic() - start_time

    def find_best_plan(self, filter: Filter | None = None) -> Trial:
        """Return the fastest plan that reaches TARGET_RECALL."""
        compute_recall = self._embeddings.create_recall_function(filter and filter.allowed_mask)

        def run_trial(plan: QueryPlan, timeout: float) -> Trial:
            results, seconds = self._run_queries(plan, timeout)
            return Trial(plan, seconds, compute_recall(results))

        name, settings, where, timeout, trials = "HNSW", "", "", math.inf, []
        if filter:
            column = self._columns[filter.query]
            exact_plan = self._build_plan("B-tree and exact scan", "", f"WHERE {column} = 1", exact=True)
            trials.append(run_trial(exact_plan, timeout))
            name, settings, where = "iterative HNSW", ITERATIVE_SCAN, f"WHERE {column} + 0 = 1"
            timeout = 1.5 * trials[0].seconds

        @cache
        def run_hnsw_trial(ef_search: int) -> Trial:
            hnsw_settings = f"{FORCE_INDEX_SCAN} {settings} SET hnsw.ef_search = {ef_search}"
            return run_trial(
                self._build_plan(f"{name}, ef_search {ef_search}", hnsw_settings, where), timeout
            )

        # Once a search is slower than the exact scan, a larger ef_search cannot win.
        with suppress(TimeoutError):
            ef_search = find_minimum_ef_search(K + 1, 1000, lambda value: run_hnsw_trial(value).recall)
            trials.append(run_hnsw_trial(ef_search))
        return min(trials, key=lambda trial: (trial.recall < TARGET_RECALL, trial.seconds))


@contextmanager
def create_vector_table(url: str, embeddings: Embeddings, filters: list[Filter]) -> Iterator[VectorTable]:
    with psycopg.connect(url, autocommit=True) as connection:
        table = VectorTable(connection, embeddings, filters)
        try:
            table.load_embeddings()
            yield table
        finally:
            connection.execute(f"DROP TABLE IF EXISTS {table.name}")
