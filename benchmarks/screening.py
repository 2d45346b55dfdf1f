"""Benchmarks of `/screen` against FastAPI on Postgres full-text search, and of `/segments`."""

import json
import random
import secrets
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from statistics import median
from urllib.parse import urlencode

import msgspec
import numpy as np
import psycopg

from benchmarks.load import Row, Server, build_row, run_alternative, run_interleaved, run_peerscope
from peerscope.settings import Settings
from peerscope_model.catalog import Catalog
from peerscope_model.catalog.tokens import split_tokens
from peerscope_model.data.records import iter_company_fields
from peerscope_model.snapshot import Snapshot

PHRASE_COUNT = 200
SAMPLE_SIZE = 5_000
MIN_EMPLOYEE_COUNTS = (2, 5, 10, 20, 50)
SORT_COLUMN = "funding_total"
MARKET_SIZE = 1_000
MARKET_COUNT = 10
_COLUMNS = "id text PRIMARY KEY, row text, employees bigint, amount float8"


def _select_phrases(catalog: Catalog) -> list[str]:
    """Return the most frequent two-word phrases of long words, such as "social network"."""
    rows = random.Random(0).sample(range(catalog.row_count), min(SAMPLE_SIZE, catalog.row_count))
    counts: Counter[str] = Counter()
    for description in catalog.get_table(rows)["description"].drop_nulls():
        counts.update(
            " ".join(pair) for pair in pairwise(split_tokens(description)) if min(map(len, pair)) > 4
        )
    return [phrase for phrase, _ in counts.most_common(PHRASE_COUNT)]


@contextmanager
def _create_text_table(url: str, catalog: Catalog) -> Iterator[str]:
    """Yield the name of a table with an inline `tsvector` column, so that no query parses text."""
    table, rows = f"peerscope_benchmark_{secrets.token_hex(4)}", np.arange(catalog.row_count)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            f"CREATE UNLOGGED TABLE {table} ({_COLUMNS}, words tsvector STORAGE MAIN);"
            f"CREATE TEMPORARY TABLE staging ({_COLUMNS}, content text)"
        )
        try:
            companies = zip(
                iter_company_fields(catalog.get_table(rows)), catalog.get_summaries(rows), strict=True
            )
            with connection.cursor().copy("COPY staging FROM STDIN") as copy:
                for fields, summary in companies:
                    texts = [
                        fields.get("name", ""),
                        fields.get("description", ""),
                        *fields.get("keywords", ()),
                    ]
                    row = msgspec.json.encode({**summary, SORT_COLUMN: fields.get(SORT_COLUMN)}).decode()
                    copy.write_row(
                        (fields["id"], row, fields.get("employees"), fields.get(SORT_COLUMN), " ".join(texts))
                    )
            # The `simple` configuration matches exact words, as Peerscope does.
            connection.execute(
                f"INSERT INTO {table} SELECT id, row, employees, amount, to_tsvector('simple', content) "
                f"FROM staging; CREATE INDEX ON {table} USING gin (words);"
                f"CREATE INDEX ON {table} (employees)"
            )
            connection.execute(f"VACUUM ANALYZE {table}")
            yield table
        finally:
            connection.execute(f"DROP TABLE {table}")


def measure_screening(
    settings: Settings, snapshot: Snapshot, seconds: int, postgres_url: str | None
) -> Iterator[Row]:
    """Ask both services for 20 rows and the total, given a phrase, a minimum headcount and a sort."""
    catalog = Catalog.open(snapshot)
    phrases = _select_phrases(catalog)
    queries = [(phrase, minimum) for minimum in MIN_EMPLOYEE_COUNTS for phrase in phrases]
    if not (queries and postgres_url):
        yield build_row("`/screen`", "not measured", note="requires descriptions and --pgvector")
        return
    bodies = (
        {"terms": {"all": [phrase]}, "filter": {"employees": {"min": minimum}}, "sort": f"-{SORT_COLUMN}"}
        for phrase, minimum in queries
    )
    lines = [f"/screen\t{json.dumps(body)}" for body in bodies]
    baseline_lines = [
        f"/screen?{urlencode({'phrase': phrase, 'employees': minimum})}" for phrase, minimum in queries
    ]
    with (
        _create_text_table(postgres_url, catalog) as table,
        run_peerscope(settings) as peerscope,
        run_alternative("full_text", {"URL": postgres_url, "TABLE": table}) as alternative,
    ):
        totals = [
            sum(server.send_request(line).json()["total"] for line in server_lines[:PHRASE_COUNT])
            for server, server_lines in ((alternative, baseline_lines), (peerscope, lines))
        ]
        baseline, result = run_interleaved([(alternative, baseline_lines), (peerscope, lines)], seconds)
    yield baseline.to_row("FastAPI on Postgres full-text search", f"GIN index, {totals[0]:,} matches")
    yield result.to_row(
        "`/screen`, interleaved", f"{result.rate / baseline.rate:.1f} times its rate, {totals[1]:,} matches"
    )


def measure_segments(server: Server, catalog: Catalog) -> Row:
    """Time markets around random seeds. The first request imports SciPy's clustering, and is left out."""
    durations, initial_cpu = [], 0.0
    for index, row in enumerate(random.Random(0).choices(range(catalog.row_count), k=MARKET_COUNT + 1)):
        initial_cpu = server.read_cpu_seconds() if index == 1 else initial_cpu
        start_time = time.perf_counter()
        server.http.post(
            "/segments", json={"companies": [catalog.get_id(row)], "k": MARKET_SIZE}
        ).raise_for_status()
        durations.append(time.perf_counter() - start_time)
    cpu_seconds = (server.read_cpu_seconds() - initial_cpu) / MARKET_COUNT
    note = f"median of {MARKET_COUNT}; the slowest took {max(durations[1:]):.2f} s"
    return build_row(
        f"`/segments` of {MARKET_SIZE:,}",
        f"{median(durations[1:]):.2f} s",
        cpu=f"{cpu_seconds * 1e6:,.0f}",
        note=note,
    )
