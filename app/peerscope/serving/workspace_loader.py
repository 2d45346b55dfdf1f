"""Build one workspace's serving state from the store. These calls block, and may wait for the worker."""

import math
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial

from peerscope.serving.state import PACKAGE_VERSION, WORKER_GRACE_SECONDS, ServingState
from peerscope.store.workspace_rows import BYTES_PER_COMPANY
from peerscope.store.workspaces import FeatureRepository, WorkspaceRepository, WorkspaceVersion
from peerscope.worker.client import WorkerClient, limit_worker_time
from peerscope_model.catalog.private import PrivateData
from peerscope_model.errors import UnavailableError
from peerscope_model.workspace import WorkspaceEngineBuilder

# A workspace with at most this many rows is encoded for a new snapshot while its request waits.
MAX_QUICK_ROWS = 500
# An overlay's masks have an entry per company of the snapshot. This many weigh as much as one overlay row.
_MASK_ENTRIES_PER_ROW = 500
_MIN_WEIGHT = 50


@dataclass(frozen=True)
class WorkspaceState(ServingState):
    """A state with private data. Nothing computed from it may leave this process's memory."""


@dataclass(frozen=True)
class LoadedWorkspace:
    """A workspace's state, with what it was built from."""

    state: WorkspaceState
    shared_state: ServingState
    version: WorkspaceVersion
    data: PrivateData
    builder: WorkspaceEngineBuilder

    @property
    def weight(self) -> int:
        """Its memory, as a number of overlay rows of typical size."""
        overlay = self.state.engine.catalog.overlay
        row_count = max(len(overlay.changes), self.version.byte_count // BYTES_PER_COMPANY)
        return row_count + max(_MIN_WEIGHT, overlay.row_count // _MASK_ENTRIES_PER_ROW)


def format_cache_namespace(workspace: str) -> str:
    """Return the start of the `cache_version` of each of the workspace's states."""
    return f"workspace:{workspace!r}:"


@dataclass(frozen=True)
class WorkspaceLoader:
    """Reads private data, lays it over a shared state, and stores the features that this computes."""

    repository: WorkspaceRepository
    worker: WorkerClient

    def load_workspace(
        self, workspace: str, shared_state: ServingState, token: str, previous: LoadedWorkspace | None
    ) -> LoadedWorkspace | None:
        """Load the version `token` or a later one, reusing `previous`. Return None if it has no rows now."""
        if previous and previous.version.token == token:
            data, version = previous.data, previous.version
        elif stored := self.repository.read_data(workspace):
            data, version = stored
        else:
            return None
        builder = None
        if previous and previous.state.base_engine is shared_state.base_engine:
            builder = previous.builder if previous.version.generation == version.generation else None
        is_outdated = builder is None and version.encoded_snapshot != shared_state.snapshot_id
        is_quick = is_outdated and version.row_count <= MAX_QUICK_ROWS
        worker_seconds = math.inf if is_quick else WORKER_GRACE_SECONDS
        with limit_worker_time(worker_seconds if self.worker.state == "up" else 0):
            loaded = self._build_state(workspace, shared_state, data, version, builder)
        loaded.state.engine.catalog.select_rows()  # Or the first query would build it on the event loop.
        return loaded

    def encode_workspace(self, workspace: str, shared_state: ServingState) -> bool:
        """Store the missing features, however long the worker takes. Return whether all are exact."""
        stored = self.repository.read_data(workspace)
        return not (stored and self._build_state(workspace, shared_state, *stored, None).state.is_degraded)

    def _build_state(
        self,
        workspace: str,
        shared_state: ServingState,
        data: PrivateData,
        version: WorkspaceVersion,
        builder: WorkspaceEngineBuilder | None,
    ) -> LoadedWorkspace:
        snapshot_id = shared_state.snapshot_id
        feature_store = FeatureRepository(self.repository.database, workspace, version.generation)
        run_task = partial(self.worker.run_task, snapshot_id, is_exclusive=True)
        builder = builder or WorkspaceEngineBuilder(
            shared_state.base_engine, run_task, feature_store, PACKAGE_VERSION
        )
        engine, new_features = builder.build_engine(shared_state.engine, data)
        encoded_snapshot = None if engine.is_degraded else snapshot_id
        if new_features or encoded_snapshot not in (None, version.encoded_snapshot):
            with suppress(UnavailableError):  # The next builder then computes them again.
                feature_store.write_features(new_features, encoded_snapshot)
                version = version._replace(encoded_snapshot=encoded_snapshot)
        namespace = format_cache_namespace(workspace)
        state = replace(
            WorkspaceState(
                **{field.name: getattr(shared_state, field.name) for field in fields(shared_state)}
            ),
            engine=engine,
            revision=shared_state.revision + version.revision,
            changed_ids=frozenset(change.id for change in engine.catalog.overlay.changes.values()),
            cache_version=f"{namespace}{version.token}:{shared_state.cache_version}",
        )
        return LoadedWorkspace(state, shared_state, version, data, builder)
