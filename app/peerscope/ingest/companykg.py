"""Read the CompanyKG release: numbered nodes with vectors, and undirected edges of 15 weighted types."""

import pickle
import warnings
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
lazy import torch  # Takes seconds to import, and no other format needs it.

from peerscope.ingest.files import build_file_error
from peerscope.ingest.report import FileSummary, ParseReport
from peerscope.ingest.vectors import validate_vectors
from peerscope_model.data import schema
from peerscope_model.errors import InvalidInputError
from peerscope_model.numeric.arrays import argsort_columns, mark_repeats
from peerscope_model.progress import ProgressCallback

EDGES_FILE, WEIGHTS_FILE = "edges.pt", "edges_weight.pt"
# ET1 to ET15 of the paper. The edges are undirected, so ET11 cannot be an `acquisition`.
EDGE_TYPES = (
    "same_space",
    schema.COMPETITOR,
    "same_collection",
    "market_connection",
    schema.COMPETITOR,
    schema.COMPETITOR,
    "same_deal_project",
    "employee_flow",
    "shared_keywords",
    "same_sector",
    "merger",
    "shared_events",
    "compared_products",
    "shared_news",
    "shared_executives",
)
# The type of every edge without `WEIGHTS_FILE`, which the authors' loader downloads only on request.
UNTYPED_RELATION = "related"

_FEATURE_FILE_PREFIX = "nodes_feature_"
# In order of preference.
_FEATURE_NAMES = ("msbert", "simcse", "ada2", "pause")
_DOWNLOAD_REMEDY = "Download the release again."


def is_release(path: Path) -> bool:
    """Return whether `path` is the release's directory or one of its tensor files."""
    return (path / EDGES_FILE).is_file() or path.suffix == ".pt"


def is_feature_file(path: Path) -> bool:
    return path.name.startswith(_FEATURE_FILE_PREFIX)


def read_release(
    path: Path, feature_name: str | None, report: ParseReport, progress: ProgressCallback
) -> tuple[pl.DataFrame, pl.DataFrame, np.ndarray]:
    """Return the companies, relations and vectors. A company's id and name are its node index."""
    feature_path = _find_feature_file(path, feature_name)
    progress("Reading CompanyKG", 0, 2)
    vectors = validate_vectors(feature_path, _load_tensor(feature_path).to_dense().float().numpy())
    ids = pl.int_range(len(vectors), eager=True).cast(pl.String)
    progress("Reading CompanyKG", 1, 2)
    relations = _read_relations(feature_path.parent, ids)
    progress("Reading CompanyKG", 2, 2)
    report.files[feature_path.name] = FileSummary(
        f"companies, as vectors of {vectors.shape[1]} dimensions", len(ids)
    )
    report.files[EDGES_FILE] = FileSummary("relations", len(relations))
    if not (feature_path.parent / WEIGHTS_FILE).exists():
        report.notes.append(
            f"Without {WEIGHTS_FILE}, every edge has the type {UNTYPED_RELATION!r} and none is a known "
            "competitor. The authors' loader downloads it with load_edges_weights=True."
        )
    return schema.conform_table(pl.DataFrame({"id": ids, "name": ids}), schema.COMPANIES), relations, vectors


def _load_tensor(path: Path) -> torch.Tensor:
    try:
        with warnings.catch_warnings():
            # `weights_only` also rejects sparse indexes outside the shape, and warns that this takes time.
            warnings.filterwarnings("ignore", "Validating sparse tensor invariants")
            tensor = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except (
        OSError,
        RuntimeError,
        EOFError,
        KeyError,
        IndexError,
        ValueError,
        pickle.UnpicklingError,
    ) as error:
        raise build_file_error(
            path, "the file is missing, or is not a saved tensor.", _DOWNLOAD_REMEDY
        ) from error
    if not isinstance(tensor, torch.Tensor):
        raise build_file_error(path, "the file is not a saved tensor.", _DOWNLOAD_REMEDY)
    return tensor.detach()


def _find_feature_file(path: Path, feature_name: str | None) -> Path:
    if is_feature_file(path):
        return path
    directory = path if path.is_dir() else path.parent
    available = {
        file.stem.removeprefix(_FEATURE_FILE_PREFIX): file
        for file in sorted(directory.glob(f"{_FEATURE_FILE_PREFIX}*.pt"))
    }
    for name in [feature_name] if feature_name else [*_FEATURE_NAMES, *available]:
        if name in available:
            return available[name]
    raise InvalidInputError(
        f"{directory} has no {_FEATURE_FILE_PREFIX}{feature_name or _FEATURE_NAMES[0]}.pt.",
        remedy=f"Choose among {', '.join(available)} with --map vectors=NAME."
        if available
        else "Download one.",
        file=str(directory),
    )


def _read_weights(path: Path, edge_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the edge index, type index and weight of each non-zero entry."""
    tensor = _load_tensor(path)
    if tuple(tensor.shape) != (edge_count, len(EDGE_TYPES)):
        problem = f"the tensor's shape is {tuple(tensor.shape)}, not ({edge_count}, {len(EDGE_TYPES)})."
        raise build_file_error(path, problem, f"Take it from the same release as {EDGES_FILE}.")
    if tensor.layout != torch.strided and tensor.dense_dim():
        tensor = tensor.to_dense()  # A hybrid tensor stores whole rows, and has no index of the types.
    tensor = tensor.to_sparse_coo().coalesce()
    (edge_indexes, type_indexes), weights = tensor.indices().numpy(), tensor.values().double().numpy()
    if (invalid_mask := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(edge_indexes[invalid_mask.argmax()]) + 1
        raise build_file_error(path, "a weight is negative or not a number.", "Correct it.", row)
    keep_mask = weights > 0
    return (
        edge_indexes.astype(np.uint32)[keep_mask],
        type_indexes.astype(np.uint8)[keep_mask],
        weights[keep_mask],
    )


def _read_endpoints(path: Path, node_count: int) -> np.ndarray:
    """Return the node indexes of the edges, of shape (edge count, 2)."""
    endpoints = _load_tensor(path).to_dense().numpy()
    if endpoints.ndim != 2 or endpoints.shape[1] != 2 or endpoints.dtype.kind not in "iu":
        problem = f"the tensor has dtype {endpoints.dtype} and shape {endpoints.shape}."
        raise build_file_error(path, problem, "Give two node indexes per row.")
    if len(endpoints) and not 0 <= endpoints.min() <= endpoints.max() < node_count:
        row = int(((endpoints < 0) | (endpoints >= node_count)).any(axis=1).argmax()) + 1
        problem = f"the edge has a node that is not among the {node_count:,} with features."
        raise build_file_error(path, problem, "Take all files from one release.", row)
    return endpoints.astype(np.uint32)


def _read_relations(directory: Path, ids: pl.Series) -> pl.DataFrame:
    """Return one relation per edge and type name, with the sum of its weights."""
    endpoints = _read_endpoints(directory / EDGES_FILE, len(ids))
    enum_ids = ids.cast(pl.Enum(ids))
    if not (directory / WEIGHTS_FILE).exists():
        links = pl.DataFrame(
            {"source": enum_ids.gather(endpoints[:, 0]), "target": enum_ids.gather(endpoints[:, 1])}
        )
        return schema.conform_relations(links.with_columns(type=pl.lit(UNTYPED_RELATION, pl.Categorical)))
    edge_indexes, type_indexes, weights = _read_weights(directory / WEIGHTS_FILE, len(endpoints))
    # Three types count observations of the same fact, competition, and get one index.
    type_indexes = np.array([EDGE_TYPES.index(name) for name in EDGE_TYPES], np.uint8)[type_indexes]
    order = argsort_columns(edge_indexes, type_indexes)
    edge_indexes, type_indexes, weights = edge_indexes[order], type_indexes[order], weights[order]
    group_starts = np.flatnonzero(~mark_repeats(edge_indexes, type_indexes))
    edge_indexes = edge_indexes[group_starts]
    columns = {
        "source": enum_ids.gather(endpoints[edge_indexes, 0]),
        "target": enum_ids.gather(endpoints[edge_indexes, 1]),
        "type": pl.Series(EDGE_TYPES, dtype=pl.Categorical).gather(type_indexes[group_starts]),
        "weight": np.add.reduceat(weights, group_starts),
    }
    return schema.conform_relations(pl.DataFrame(columns))
