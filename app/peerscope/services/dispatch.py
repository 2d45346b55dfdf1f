"""The dispatcher, which routes each query through the cache and the work queues."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from pydantic import BaseModel
from pydantic_core import to_json

from peerscope.services.query_types import QueryType
from peerscope.services.resolution import are_all_references
from peerscope.serving.cache import ResponseCache, UncacheableBody
from peerscope.serving.metrics import Metrics
from peerscope.serving.queues import WorkQueues
from peerscope.serving.state import ServingState, StateManager
from peerscope.serving.workspace_loader import WorkspaceState
from peerscope.serving.workspaces import WorkspaceStates
from peerscope.store.lists import ListRepository
from peerscope.worker.client import WorkerClient
from peerscope_client.schemas.base import MAX_SEEDS
from peerscope_client.schemas.companies import CompanyRef
from peerscope_model.errors import PeerscopeError, UnavailableError


class Dispatcher:
    """Runs queries and writes against the current serving state, each in the appropriate queue."""

    def __init__(
        self,
        state_manager: StateManager,
        workspace_states: WorkspaceStates,
        lists: ListRepository,
        worker: WorkerClient,
        queues: WorkQueues,
        cache: ResponseCache,
        metrics: Metrics,
    ) -> None:
        self._state_manager = state_manager
        self._workspace_states = workspace_states
        self._lists = lists
        self._worker = worker
        self._queues = queues
        self._cache = cache
        self._count_cache_skip = metrics.create_cache_counter("skipped")

    async def run_query[Request: BaseModel](
        self, query_type: QueryType[Request], request: Request, workspace: str
    ) -> tuple[bytes, ServingState]:
        """Return the response body for a key of `workspace`, and the state that it was computed from."""
        if query_type.expand_saved_list:
            request = await self._queues.reads.run(
                partial(self.expand_request, query_type, request, workspace)
            )
        state = await self._workspace_states.load_state(workspace)
        if not state.is_degraded and query_type.is_precomputed(state, request):
            self._count_cache_skip()
            task = partial(query_type.execute, state, request)
            return await self._queues.quick.run(task, cheap=True), state

        companies = query_type.list_companies(request)
        all_stored = are_all_references(companies)
        if state.is_degraded and (not all_stored or _references_changed_company(state, companies)):
            state = await self._workspace_states.wait_for_embeddings(workspace)
        compute = partial(self._compute_body, query_type, state, request, all_stored)
        if state.is_degraded:  # The response is approximate, so it is not cached.
            return await compute(), state

        # A null differs from an omitted field only in an inline company.
        encoded = (
            to_json(vars(request)) if all_stored else request.model_dump_json(exclude_unset=True).encode()
        )
        key = f"peerscope:{state.cache_version}:{query_type.name}:{hashlib.sha256(encoded).hexdigest()}"
        # Neither an inline company nor private data may be stored outside this process's memory.
        use_redis = all_stored and query_type.allows_redis and not isinstance(state, WorkspaceState)
        return await self._cache.get_or_compute(key, compute, use_redis=use_redis), state

    def expand_request[Request: BaseModel](
        self, query_type: QueryType[Request], request: Request, workspace: str
    ) -> Request:
        """Replace a reference to a saved list of `workspace` by its companies. This reads the store."""
        expand = query_type.expand_saved_list
        return expand(request, partial(self._lists.read_list, workspace)) if expand else request

    async def run_write(self, write: Callable[[], int]) -> int:
        """Run `write`, and return the store revision that it returns once this replica serves it."""
        revision = await self._queues.writes.run(write)
        with _report_stored_write():
            await self._state_manager.wait_for_revision(revision)
        return revision

    async def run_private_write[T](self, workspace: str, write: Callable[[], T]) -> T:
        """Run `write` on the data of `workspace`, and return its result once this replica serves it."""
        result = await self._queues.writes.run(write)
        await self.wait_for_private_write(workspace)
        return result

    async def wait_for_private_write(self, workspace: str) -> None:
        with _report_stored_write():
            await self._workspace_states.sync_with_store()
        with suppress(UnavailableError):  # The next query loads the state, or reports why it can't.
            await self._workspace_states.wait_for_embeddings(workspace)

    async def _compute_body[Request: BaseModel](
        self, query_type: QueryType[Request], state: ServingState, request: Request, all_stored: bool
    ) -> bytes:
        task = partial(query_type.execute, state, request)
        if not all_stored:
            return await self._queues.inference.run(task)
        failure_count = self._worker.failure_count
        body = await self._queues.run_with_fallback(
            task, quick=query_type.is_quick(state, request), releases_gil=query_type.releases_gil
        )
        # A stored company gets a response even if the worker fails, but it then lacks one method.
        return body if self._worker.failure_count == failure_count else UncacheableBody(body)


@contextmanager
def _report_stored_write() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        message = "The write is stored, but the store became unavailable before it could be served."
        raise UnavailableError(message, remedy="It will be served when the store is back.") from error


def _references_changed_company(state: ServingState, references: Sequence[CompanyRef]) -> bool:
    catalog = state.engine.catalog
    for reference in references[:MAX_SEEDS]:  # This runs on the event loop, and name resolution can be slow.
        with suppress(PeerscopeError):
            if catalog.get_id(catalog.resolve_row(str(reference))) in state.changed_ids:
                return True
    return not state.changed_ids.isdisjoint(references)
