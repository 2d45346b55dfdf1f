"""List, publish, roll back and prune snapshots. Publishing is a single write to the store."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import msgspec
from filelock import FileLock

from peerscope.settings import Settings
from peerscope.store import Store
from peerscope.store.import_log import OverlaySwitch
from peerscope_model.errors import (
    BadSnapshotError,
    InvalidInputError,
    NotFoundError,
    PeerscopeError,
)
from peerscope_model.progress import ProgressCallback
from peerscope_model.snapshot import FORMAT, MANIFEST_FILE, Snapshot

LOCK_POLL_SECONDS = 0.5


class DivergedSnapshotError(InvalidInputError, BadSnapshotError):
    """A snapshot would serve writes that the store does not have, and hide writes that it has."""


class BuildInProgressError(PeerscopeError):
    """Another build or pruning holds the lock on the snapshots directory."""


@dataclass(frozen=True)
class SnapshotHeader:
    """The manifest keys that every snapshot format shares, so they can be read from an outdated snapshot."""

    id: str
    format: int
    created: str | None = None
    revision: int | None = None
    revision_token: str | None = None
    text_model: str | None = None
    text_prefix: str | None = None
    encoder: str = "hgt"
    seed: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    validation: dict[str, float] = field(default_factory=dict)


# An entry of `GET /snapshots`. The class and field names are part of the OpenAPI document.
@dataclass(frozen=True)
class Listed:
    id: str
    state: str  # live, earlier, unpublished, outdated, diverged or unreadable
    size: int  # In bytes.
    created: str | None
    revision: int | None
    counts: dict[str, int]
    validation: dict[str, float]


def _read_header(settings: Settings, snapshot_id: str) -> SnapshotHeader | None:
    """Return the header of a snapshot of this or an older format, or None if its manifest is unreadable."""
    try:
        manifest = json.loads((settings.snapshots_directory / snapshot_id / MANIFEST_FILE).read_bytes())
        header = msgspec.convert(manifest, SnapshotHeader)
    except OSError, ValueError, msgspec.ValidationError:
        return None
    return header if header.format <= FORMAT else None


def _is_outdated(settings: Settings, snapshot_id: str) -> bool:
    header = _read_header(settings, snapshot_id)
    return header is not None and header.format < FORMAT


def _list_snapshot_ids(settings: Settings) -> list[str]:
    """Return the ids on disk, oldest first: an id begins with its creation time."""
    return sorted(path.name for path in settings.snapshots_directory.glob("[!.]*") if path.is_dir())


def _delete_partial_snapshots(settings: Settings) -> None:
    for directory in settings.snapshots_directory.glob(".*.partial"):
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def lock_snapshots(settings: Settings, wait_progress: ProgressCallback | None = None) -> Iterator[None]:
    """Exclude other builds and pruning, which makes it safe to delete every partial snapshot.

    If the lock is held, wait for it and report to `wait_progress` or, if that is None, raise an error.
    """
    settings.snapshots_directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(settings.snapshots_directory / ".lock")
    while True:
        try:
            held_lock = lock.acquire(blocking=False)
            break
        except TimeoutError:
            if wait_progress is None:
                remedy = "Wait for it to finish, or cancel it."
                raise BuildInProgressError("A build is already running.", remedy=remedy) from None
        wait_progress("Waiting for another build", 0, 1)
        time.sleep(LOCK_POLL_SECONDS)
    with held_lock:
        _delete_partial_snapshots(settings)
        try:
            yield
        finally:
            _delete_partial_snapshots(settings)


def check_lineage(store: Store, snapshot: Snapshot) -> None:
    """Raise `DivergedSnapshotError` unless `snapshot` was built from a past or present state of `store`."""
    if not store.has_revision(snapshot.manifest["revision"], snapshot.manifest.get("revision_token")):
        raise DivergedSnapshotError(
            f"Snapshot {snapshot.id} was built from writes that this store does not have: "
            "a restore discarded them, or they were made in another store.",
            remedy="Run `peerscope build`.",
            field="id",
        )


def open_live_snapshot(settings: Settings, store: Store, *, verify: bool = True) -> Snapshot | None:
    """Return the live snapshot, or None if there is none, or it is corrupt, diverged or of another format."""
    if not (snapshot_id := store.read_state().snapshot_id):
        return None
    try:
        snapshot = Snapshot.open(settings.snapshots_directory / snapshot_id, verify=verify)
        check_lineage(store, snapshot)
    except BadSnapshotError:
        return None
    return snapshot


def needs_build(settings: Settings, store: Store) -> bool:
    """Return whether the live snapshot is unusable, predates an import, or has another text model or prefix.

    Writes over HTTP don't count: servers apply them as an overlay.
    """
    snapshot = open_live_snapshot(settings, store)
    if snapshot is None or snapshot.manifest["revision"] < store.read_last_import_revision():
        return True
    has_other_model = snapshot.manifest["text_model"] not in (settings.text_model, None)
    return has_other_model or snapshot.manifest.get("text_prefix") != settings.text_prefix


def find_outdated_snapshot(settings: Settings, store: Store) -> SnapshotHeader | None:
    """Return the header of the live snapshot if it has an older format than this version reads."""
    snapshot_id = store.read_state().snapshot_id
    header = _read_header(settings, snapshot_id) if snapshot_id else None
    return header if header and header.format < FORMAT else None


def list_snapshots(settings: Settings, store: Store) -> list[Listed]:
    """Return the snapshots on disk, newest first. Checksums are verified on publishing and serving only."""
    states = dict.fromkeys(store.list_published_snapshots(), "earlier")
    states[store.read_state().snapshot_id or ""] = "live"
    entries = []
    for snapshot_id in reversed(_list_snapshot_ids(settings)):
        size = sum(path.stat().st_size for path in (settings.snapshots_directory / snapshot_id).glob("*"))
        if (header := _read_header(settings, snapshot_id)) is None:
            entries.append(Listed(snapshot_id, "unreadable", size, None, None, {}, {}))
            continue
        if header.format < FORMAT:
            state = "outdated"
        elif not store.has_revision(header.revision or 0, header.revision_token):
            state = "diverged"
        else:
            state = states.get(snapshot_id, "unpublished")
        entries.append(
            Listed(
                snapshot_id, state, size, header.created, header.revision, header.counts, header.validation
            )
        )
    return entries


def make_snapshot_live(settings: Settings, store: Store, snapshot: Snapshot) -> None:
    """Publish a snapshot whose checksums are known to be valid."""
    check_lineage(store, snapshot)
    overlay_switch = None
    if live_snapshot := open_live_snapshot(settings, store, verify=False):
        revisions = live_snapshot.manifest["revision"], snapshot.manifest["revision"]
        overlay_switch = OverlaySwitch(*revisions, settings.overlay_limit)
    store.publish_snapshot(snapshot.id, overlay_switch)


def publish_snapshot(settings: Settings, store: Store, snapshot_id: str) -> None:
    """Verify a snapshot's checksums and make it live. Servers replay the writes made since its build."""
    if snapshot_id not in _list_snapshot_ids(settings):
        remedy = "`peerscope snapshots list` shows the valid ids."
        raise NotFoundError(f"There is no snapshot {snapshot_id!r}.", remedy=remedy, field="id")
    if _is_outdated(settings, snapshot_id):
        raise InvalidInputError(
            f"Snapshot {snapshot_id} has an older format than this version reads ({FORMAT}).",
            remedy="Choose a snapshot that is not listed as outdated, or run `peerscope build`.",
            field="id",
        )
    make_snapshot_live(settings, store, Snapshot.open(settings.snapshots_directory / snapshot_id))


def _list_rollback_targets(settings: Settings, store: Store) -> list[str]:
    """Return the snapshots on disk that preceded the live one and are not outdated, newest first."""
    published_ids, live_id = store.list_published_snapshots(), store.read_state().snapshot_id
    earlier_ids = published_ids[: published_ids.index(live_id)] if live_id else []
    ids_on_disk = set(_list_snapshot_ids(settings))
    return [
        snapshot_id
        for snapshot_id in reversed(earlier_ids)
        if snapshot_id in ids_on_disk and not _is_outdated(settings, snapshot_id)
    ]


def roll_back_snapshot(settings: Settings, store: Store, snapshot_id: str | None = None) -> str:
    """Publish `snapshot_id`, by default the snapshot before the live one, and return its id."""
    if snapshot_id is None:
        if not (targets := _list_rollback_targets(settings, store)):
            raise NotFoundError(
                "There is no earlier snapshot in this version's format.",
                remedy="See `peerscope snapshots list`.",
            )
        snapshot_id = targets[0]
    publish_snapshot(settings, store, snapshot_id)
    return snapshot_id


def mark_for_deletion(settings: Settings, store: Store, keep: int) -> list[str]:
    """Rename all but `keep` snapshots to partial ones, which are deleted when the lock is released.

    Renaming is atomic, so a half-deleted snapshot is never listed.
    """
    ids_on_disk = _list_snapshot_ids(settings)
    ids_by_priority = dict.fromkeys(
        [store.read_state().snapshot_id, *_list_rollback_targets(settings, store), *reversed(ids_on_disk)]
    )
    retained_ids = [snapshot_id for snapshot_id in ids_by_priority if snapshot_id in ids_on_disk][:keep]
    deleted_ids = [snapshot_id for snapshot_id in ids_on_disk if snapshot_id not in retained_ids]
    for snapshot_id in deleted_ids:
        directory = settings.snapshots_directory / snapshot_id
        directory.rename(directory.with_name(f".{snapshot_id}.partial"))
    return deleted_ids


def prune_snapshots(settings: Settings, store: Store, keep: int) -> list[str]:
    """Delete all but `keep` snapshots, and return the deleted ids.

    The live snapshot is always retained, then the rollback targets, then the newest of the others.
    """
    with lock_snapshots(settings):
        return mark_for_deletion(settings, store, max(keep, 1))
