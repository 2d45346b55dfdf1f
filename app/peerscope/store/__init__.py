"""The SQL store, from which snapshots are built. SQLite and Postgres share one code path."""

from peerscope.store.imports import ImportBatch, ImportReport
from peerscope.store.keys import SCOPES, ApiKey
from peerscope.store.lists import SavedList, Verdict
from peerscope.store.reads import ChangeSet
from peerscope.store.store import Store, StoreState

__all__ = [
    "SCOPES",
    "ApiKey",
    "ChangeSet",
    "ImportBatch",
    "ImportReport",
    "SavedList",
    "Store",
    "StoreState",
    "Verdict",
]
