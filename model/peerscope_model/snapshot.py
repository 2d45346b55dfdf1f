"""Snapshot storage: an immutable directory of arrays, tables and weights, with a manifest of checksums.

`save_dataclass` and `load_dataclass` store nested dataclasses in it. Nothing is pickled.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Self, TypeAliasType, TypedDict, get_args, get_origin, get_type_hints

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse
from xxhash import xxh3_128

from peerscope_model.errors import BadSnapshotError, OutdatedSnapshotError

# Increase this when an entry's name or layout changes. The field names of saved dataclasses are entry names.
FORMAT = 3
MANIFEST_FILE = "manifest.json"
CHECKSUM_THREAD_COUNT = 4
REBUILD_REMEDY = "Run `peerscope build`, or roll back with `peerscope snapshots rollback`."
# Arrays with at most this many elements are stored in JSON: thousands of tiny files would slow start-up.
_MAX_INLINE_SIZE = 64
_CSR_ARRAYS = ("data", "indices", "indptr")


class TrainingRecord(TypedDict, total=False):
    """Whether a build trained its models or reused an earlier snapshot's, and why."""

    reused: bool
    reason: str | None  # why the build trained
    snapshot: str  # id of the snapshot that trained the models
    recipe: dict[str, object]  # settings that must be equal for the models to be reused
    sizes: dict[str, int]  # dataset sizes at training time
    changed: dict[str, int]  # changes accumulated since then
    carried: list[str]  # validation metrics copied from that snapshot


class TextEncoderRecord(TypedDict):
    """The text model that a build's settings resolved to."""

    name: str
    revision: str | None
    prefix: str | None
    language: str | None


class Manifest(TypedDict, total=False):
    """The contents of `manifest.json`. A build fills it in incrementally."""

    format: int
    id: str
    created: str
    files: dict[str, str]  # checksum by file name
    revision: int  # the store revision that the build read
    revision_token: str | None  # identifies that revision, whose number a restored store may reuse
    text_model: str  # the setting, which may be "auto"
    text_prefix: str | None  # the setting
    text_encoder: TextEncoderRecord  # absent with `own_vectors`
    own_vectors: bool  # whether user-supplied vectors replace encoded text
    encoder: str
    seed: int
    counts: dict[str, int]
    validation: dict[str, float]
    training: TrainingRecord


class Snapshot:
    """Read access to a snapshot. Arrays and tables are memory-mapped, so processes share their pages."""

    def __init__(self, directory: Path, manifest: Manifest) -> None:
        self.directory = directory
        self.manifest = manifest

    @classmethod
    def open(cls, directory: Path, *, verify: bool = True) -> Self:
        """Read the manifest and, if `verify` is set, compare every file with its checksum.

        Raises `OutdatedSnapshotError` for an older format, and `BadSnapshotError` for any other failure.
        """
        label = f"Snapshot {directory.name}"
        try:
            manifest: Manifest = json.loads((directory / MANIFEST_FILE).read_bytes())
            if manifest["format"] != FORMAT:
                message = f"{label} has format {manifest['format']}; this version reads {FORMAT}."
                if manifest["format"] < FORMAT:
                    raise OutdatedSnapshotError(message, remedy="Run `peerscope build` to rebuild it.")
                raise BadSnapshotError(message, remedy="Upgrade Peerscope, or run `peerscope build`.")
            for name, checksum in _compute_checksums(directory, manifest["files"] if verify else ()).items():
                if checksum != manifest["files"][name]:
                    raise BadSnapshotError(f"{label} is damaged: {name} changed.", remedy=REBUILD_REMEDY)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BadSnapshotError(f"{label} can't be read: {error}.", remedy=REBUILD_REMEDY) from error
        return cls(directory, manifest)

    @property
    def id(self) -> str:
        return self.manifest["id"]

    def get_path(self, filename: str) -> Path:
        return self.directory / filename

    def has_entry(self, name: str) -> bool:
        return any(self.directory.glob(f"{name}.*"))

    def read_array(self, name: str) -> np.ndarray:
        return np.asarray(np.load(self.get_path(f"{name}.npy"), mmap_mode="r"))

    def read_table(self, name: str) -> pl.DataFrame:
        # Polars' reader would copy the file into private memory.
        with pa.memory_map(str(self.get_path(f"{name}.arrow"))) as file:
            return pl.DataFrame(pa.ipc.open_file(file).read_all())

    def read_document(self, name: str) -> Any:
        return json.loads(self.get_path(f"{name}.json").read_bytes())

    def read_matrix(self, name: str) -> sparse.csr_array:
        arrays = tuple(self.read_array(f"{name}.{part}") for part in _CSR_ARRAYS)
        return sparse.csr_array(arrays, shape=tuple(self.read_array(f"{name}.shape")), copy=False)


class SnapshotWriter(Snapshot):
    """Writes to a hidden directory, which `seal` renames atomically. Written entries can be read back."""

    def __init__(self, parent_directory: Path) -> None:
        now = datetime.now(UTC)
        snapshot_id = f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        manifest = Manifest(format=FORMAT, id=snapshot_id, created=now.isoformat(timespec="seconds"))
        super().__init__(parent_directory / f".{snapshot_id}.partial", manifest)
        self.directory.mkdir(parents=True)

    def write_array(self, name: str, array: np.ndarray) -> None:
        np.save(self.get_path(f"{name}.npy"), np.ascontiguousarray(array), allow_pickle=False)

    def write_table(self, name: str, table: pl.DataFrame) -> None:
        table.rechunk().write_ipc(self.get_path(f"{name}.arrow"), record_batch_size=len(table) or 1)

    def write_document(self, name: str, value: object) -> None:
        self.get_path(f"{name}.json").write_text(json.dumps(value), encoding="utf-8")

    def write_matrix(self, name: str, matrix: sparse.csr_array) -> None:
        for part in (*_CSR_ARRAYS, "shape"):
            self.write_array(f"{name}.{part}", np.asarray(getattr(matrix, part)))

    def seal(self) -> Snapshot:
        """Write the manifest, flush every file to disk, and rename the directory to the snapshot id."""
        filenames = (path.name for path in self.directory.iterdir())
        self.manifest["files"] = _compute_checksums(self.directory, filenames)
        self.get_path(MANIFEST_FILE).write_text(json.dumps(self.manifest, indent=1), encoding="utf-8")
        for path in (*self.directory.iterdir(), self.directory):
            _fsync_path(path)
        sealed_directory = self.directory.rename(self.directory.with_name(self.id))
        _fsync_path(sealed_directory.parent)
        return Snapshot(sealed_directory, self.manifest)

    def discard(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)


def save_dataclass(writer: SnapshotWriter, name: str, value: object) -> None:
    """Store a dataclass, or a container of them, as a JSON document and one entry per large field.

    Fields may be dataclasses, arrays, CSR matrices, Polars series and tables, lists, tuples, dicts with
    string keys, JSON scalars, or None.
    """
    writer.write_document(name, _serialize_value(writer, name, value))


def load_dataclass[T](snapshot: Snapshot, name: str, value_type: type[T]) -> T:
    """Load what `save_dataclass` stored, following the annotations of `value_type`. Arrays are read-only."""
    return _deserialize_value(snapshot, name, snapshot.read_document(name), value_type)


def _serialize_value(writer: SnapshotWriter, name: str, value: object) -> object:
    """Return the JSON form of `value`. It is `{}` for a value that is written as a separate entry."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    match value:
        case dict():
            return {key: _serialize_value(writer, f"{name}.{key}", item) for key, item in value.items()}
        case list() | tuple():
            return [_serialize_value(writer, f"{name}.{index}", item) for index, item in enumerate(value)]
        case np.ndarray() if value.size <= _MAX_INLINE_SIZE and value.dtype.kind in "biuf":
            return {"items": value.ravel().tolist(), "dtype": value.dtype.str, "shape": value.shape}
        case np.ndarray():
            writer.write_array(name, value)
        case sparse.csr_array():
            writer.write_matrix(name, value)
        case pl.Series():
            writer.write_table(name, value.to_frame())
        case pl.DataFrame():
            writer.write_table(name, value)
        case _:
            return value
    return {}


def _deserialize_value(snapshot: Snapshot, name: str, document: Any, annotation: object) -> Any:
    def load_item(key: str | int, item_annotation: object) -> object:
        return _deserialize_value(snapshot, f"{name}.{key}", document[key], item_annotation)

    if not isinstance(document, dict | list):
        return document
    value_type, arguments = _resolve_annotation(annotation)
    if isinstance(value_type, type) and is_dataclass(value_type):
        annotations = get_type_hints(value_type)
        return value_type(**{key: load_item(key, annotations[key]) for key in document})
    if value_type is dict:
        return {key: load_item(key, arguments[1]) for key in document}
    if value_type is list:
        return [load_item(index, arguments[0]) for index in range(len(document))]
    if value_type is tuple:
        item_annotations = arguments[:1] * len(document) if ... in arguments else arguments
        return tuple(load_item(index, item) for index, item in enumerate(item_annotations))
    if value_type is sparse.csr_array:
        return snapshot.read_matrix(name)
    if value_type is pl.Series:
        return snapshot.read_table(name).to_series()
    if value_type is pl.DataFrame:
        return snapshot.read_table(name)
    if value_type is not np.ndarray:
        return document
    if not isinstance(document, dict) or not document:
        return snapshot.read_array(name)
    array = np.array(document["items"], document["dtype"]).reshape(document["shape"])
    array.flags.writeable = False  # As a mapped array is, so that Numba compiles one specialization for both.
    return array


def _resolve_annotation(annotation: object) -> tuple[object, tuple[object, ...]]:
    """Return the runtime class and type arguments of `annotation`, without aliases or `| None`."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if isinstance(origin, TypeAliasType):
        return _resolve_annotation(origin.__value__)
    if origin is UnionType:
        return _resolve_annotation(next(option for option in arguments if option is not NoneType))
    return origin, arguments


def _compute_checksum(path: Path) -> str:
    """Hash a file to detect corruption. Tampering goes undetected, since the manifest can be edited too."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()


def _compute_checksums(directory: Path, filenames: Iterable[str]) -> dict[str, str]:
    filenames = sorted(filenames)
    with ThreadPoolExecutor(CHECKSUM_THREAD_COUNT) as executor:
        checksums = executor.map(_compute_checksum, (directory / filename for filename in filenames))
        return dict(zip(filenames, checksums, strict=True))


def _fsync_path(path: Path) -> None:
    if os.name == "nt":  # Windows cannot open a directory, and flushes only files open for writing.
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
