"""The services that Peerscope is compared with: one search, then a row lookup.

`hnsw`, `pgvector` and `screening` prepare their indexes.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import msgspec
import psycopg
from fastapi import FastAPI, Response
from psycopg.rows import TupleRow
from starlette.types import Lifespan
lazy import faiss

K = 20
CONNECTION_COUNT = 4

type FetchRows = Callable[[str, Sequence[object]], Awaitable[list[TupleRow]]]


def _build_response(results: list[dict[str, object]]) -> Response:
    return Response(msgspec.json.encode({"results": results[:K]}), media_type="application/json")


def create_empty_app(lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    app = FastAPI(lifespan=lifespan)

    @app.get("/readyz")
    async def get_readiness() -> Response:
        return Response()

    return app


def create_faiss_app() -> FastAPI:
    app, directory = create_empty_app(), Path(os.environ["INDEX_DIRECTORY"])
    index = faiss.read_index(str(directory / "index"))
    companies = msgspec.json.decode((directory / "rows").read_bytes())
    faiss.omp_set_num_threads(1)
    storage = faiss.downcast_index(index.storage)
    vectors = faiss.rev_swig_ptr(storage.get_xb(), index.ntotal * index.d).reshape(-1, index.d)
    rows_by_id = {company["id"]: row for row, company in enumerate(companies)}

    @app.get("/similar")
    async def find_similar(company: str) -> Response:
        seed_row = rows_by_id[company]
        scores, rows = (array[0].tolist() for array in index.search(vectors[seed_row : seed_row + 1], K + 1))
        hits = zip(rows, scores, strict=True)
        return _build_response(
            [companies[row] | {"score": score} for row, score in hits if row not in (seed_row, -1)]
        )

    return app


def _create_postgres_app(session_settings: str) -> tuple[FastAPI, FetchRows]:
    """Use several connections, so that Postgres and Python can each use a core."""
    pool, semaphore = asyncio.Queue[psycopg.AsyncConnection](), asyncio.Semaphore(CONNECTION_COUNT)

    @asynccontextmanager
    async def open_connections(app: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for _ in range(CONNECTION_COUNT):
                connection = await psycopg.AsyncConnection.connect(os.environ["URL"], autocommit=True)
                await (await stack.enter_async_context(connection)).execute(session_settings)
                pool.put_nowait(connection)
            yield

    async def fetch_rows(query: str, parameters: Sequence[object]) -> list[TupleRow]:
        async with semaphore:  # Queue.get alone does not serve waiters in order.
            connection = pool.get_nowait()
            try:
                return await (await connection.execute(query, parameters, prepare=True)).fetchall()
            finally:
                pool.put_nowait(connection)

    return create_empty_app(open_connections), fetch_rows


def create_pgvector_app() -> FastAPI:
    query, (app, fetch_rows) = os.environ["QUERY"], _create_postgres_app(os.environ["SETTINGS"])

    @app.get("/similar")
    async def find_similar(company: str) -> Response:
        hits = sorted(await fetch_rows(query, [company]), key=lambda hit: hit[2])
        return _build_response(
            [msgspec.json.decode(row) | {"score": -distance} for id, row, distance in hits if id != company]
        )

    return app


def create_full_text_app() -> FastAPI:
    """One query returns both the page and the total."""
    query = (
        f"SELECT row, count(*) OVER () FROM {os.environ['TABLE']} "
        "WHERE words @@ phraseto_tsquery('simple', %s) AND employees >= %s "
        f"ORDER BY amount DESC NULLS LAST, id LIMIT {K}"
    )
    app, fetch_rows = _create_postgres_app(
        "SET jit = off; SET max_parallel_workers_per_gather = 0; SET enable_seqscan = off;"
        "SET plan_cache_mode = force_custom_plan"
    )

    @app.get("/screen")
    async def screen_companies(phrase: str, employees: int) -> Response:
        hits = await fetch_rows(query, [phrase, employees])
        body = {"results": [msgspec.Raw(row) for row, _ in hits], "total": hits[0][1] if hits else 0}
        return Response(msgspec.json.encode(body), media_type="application/json")

    return app
