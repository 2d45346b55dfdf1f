"""Many workspaces with private companies in one API process: cold and warm answers, and memory.

One workspace is written over HTTP and encoded. The others are copies of its stored rows and features, which
the server loads separately and does not share.
"""

import sqlite3
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import batched

from benchmarks import operations
from benchmarks.load import Row, Server, build_row, run_interleaved, run_peerscope
from benchmarks.workloads import Workloads
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope.store.database import SQLITE_FILENAME
from peerscope.store.keys import DEFAULT_WORKSPACE
from peerscope.store.workspace_tables import private_features, private_rows, workspaces
from peerscope_model.catalog import Catalog
from peerscope_model.snapshot import Snapshot

# About a teaser's first paragraph. Encoding the text takes most of the set-up.
DESCRIPTION_LENGTH = 300
WRITE_BATCH_SIZE = 5_000
_COPIED_COLUMNS = ("keywords", "sector", "country", "founded_year", "employees", "currency", "funding_total")


def _generate_companies(workloads: Workloads, company_count: int) -> list[dict[str, object]]:
    """Return new companies with the text and figures of stored ones. One in five has a stored competitor."""
    companies: list[dict[str, object]] = []
    for index in range(company_count):
        fields = workloads.catalog.get_fields(workloads.rows.item(-1 - index % len(workloads.rows)))
        company = {name: fields.get(name) for name in _COPIED_COLUMNS}
        company |= {"id": f"deal-{index}", "name": f"Project {fields['name']} {index}"}
        company["description"] = fields.get("description", "")[:DESCRIPTION_LENGTH]
        if index % 5 == 0:
            company["relations"] = [{"target": fields["id"], "type": "competitor"}]
        companies.append(company)
    return companies


def _write_companies(
    server: Server, path: str, companies: Sequence[dict[str, object]], headers: dict[str, str]
) -> float:
    """Return the seconds until `companies` are written and encoded."""
    start_time = time.monotonic()
    for batch in batched(companies, WRITE_BATCH_SIZE, strict=False):
        server.http.post(path, json={"companies": batch}, headers=headers).raise_for_status()
    while "roughly" in server.http.get("/similar?company=deal-0", headers=headers).raise_for_status().text:
        time.sleep(0.5)
    return time.monotonic() - start_time


def _copy_workspace(settings: Settings, source: str, targets: Sequence[str]) -> None:
    with closing(sqlite3.connect(settings.home / SQLITE_FILENAME, timeout=60)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        for target in targets:
            for table in (private_rows, private_features, workspaces):
                name_column, *columns = (f'"{column.name}"' for column in table.c)
                connection.execute(
                    f"INSERT INTO {table.name} ({name_column}, {', '.join(columns)}) "
                    f"SELECT ?, {', '.join(columns)} FROM {table.name} WHERE {name_column} = ?",
                    (target, source),
                )
            connection.commit()
    time.sleep(4 * settings.poll_seconds)


def _measure_cold_answers(server: Server, all_headers: Sequence[dict[str, str]]) -> Iterator[Row]:
    durations, memory_sizes = [], [operations.read_private_bytes(server.process)]
    initial_cpu = server.read_cpu_seconds()
    for index, headers in enumerate(all_headers):
        start_time = time.monotonic()
        response = server.http.get(f"/similar?company=deal-{index}", headers=headers).raise_for_status()
        durations.append(time.monotonic() - start_time)
        if '"private":true' not in response.text or "roughly" in response.text:
            raise RuntimeError("A cold workspace's answer lacks its exact private data.")
        memory_sizes.append(operations.read_private_bytes(server.process))
    cpu_seconds = (server.read_cpu_seconds() - initial_cpu) / len(durations)
    result = f"median {statistics.median(durations):.2f} s, slowest {max(durations):.2f} s"
    yield build_row(
        f"`/similar`, each of {len(durations)} cold workspaces", result, cpu=f"{cpu_seconds * 1e6:,.0f}"
    )
    samples = (memory_sizes[0], memory_sizes[len(memory_sizes) // 4], memory_sizes[-1], max(memory_sizes))
    sizes = (f"{size / operations.MB:,.0f}" for size in samples)
    yield build_row(
        "Private memory", "{} MB before, {} after a quarter, {} at the end, {} at most".format(*sizes)
    )


def _compare_rates(
    workload: str, baseline_name: str, servers: Sequence[Server], lines: Sequence[str], round_count: int
) -> Row:
    result, baseline = run_interleaved([(server, lines) for server in servers], round_count)
    return result.to_row(workload, f"{result.rate / baseline.rate:.2f} times the rate of {baseline_name}")


def measure_workspaces(
    settings: Settings,
    snapshot: Snapshot,
    round_count: int = 3,
    workspace_count: int = 200,
    company_count: int = 5_000,
) -> Iterator[Row]:
    """Yield the measurements. The temporary store takes about 6 kB per private company."""
    if settings.database_url:
        yield build_row("Workspaces", "not measured", note="requires a SQLite store, which is copied")
        return
    workloads = Workloads(Catalog.open(snapshot))
    companies, stored_lines = _generate_companies(workloads, company_count), workloads.format_gets("/similar")
    with (
        operations.copy_home(settings) as private_settings,
        operations.copy_home(settings) as baseline_settings,
        run_peerscope(private_settings) as server,
        run_peerscope(baseline_settings) as baseline,
    ):
        names = [f"fund-{index}" for index in range(workspace_count)]
        with Store.open(private_settings) as store:
            keys = [store.keys.create_key(name, workspace=name)[1] for name in names]
        first_headers, *other_headers = ({"authorization": f"Bearer {key}"} for key in keys)
        seconds = _write_companies(server, "/workspace/companies", companies, first_headers)
        yield build_row(f"Writing and encoding {company_count:,} private companies", f"{seconds:.0f} s")
        _copy_workspace(private_settings, names[0], names[1:])
        yield from _measure_cold_answers(server, other_headers)

        # wrk sends no key, so it uses the default workspace.
        servers = (server, baseline)
        yield _compare_rates(
            "`/similar` without private data", "a server with none", servers, stored_lines, round_count
        )
        _copy_workspace(private_settings, names[0], [DEFAULT_WORKSPACE])
        _write_companies(baseline, "/companies", companies, {})
        private_lines = [f"/similar?company={company['id']}" for company in companies]
        for seeds, lines in (("shared", stored_lines), ("private", private_lines)):
            workload = f"`/similar` in a warm workspace, {seeds} seeds"
            yield _compare_rates(workload, "the same shared writes", servers, lines, round_count)
