"""Maximum inner product search with FAISS: a flat index for few rows, and an inverted file (IVF) for many.

The IVF stores a 4-bit code for about every two dimensions. It finds the nearest rows but orders them only
approximately, so callers request several times as many as they need and rescore those exactly.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import faiss
import numpy as np

from peerscope_model.numeric.arrays import expand_ranges
from peerscope_model.numeric.jit import freeze_array
from peerscope_model.numeric.vectors import compute_cosines, normalize_vectors, quantize_vectors
from peerscope_model.snapshot import Snapshot, SnapshotWriter

MIN_IVF_ROWS = 10_000
MAX_PQ_CODES = 128
TRAINING_ROWS_PER_CELL = 40
# `nprobe` is tuned so that a search for SEARCH_BREADTH rows finds the true nearest quarter of that count,
# with a recall at most MAX_RECALL_LOSS below that of probing every cell.
SEARCH_BREADTH = 400
MAX_RECALL_LOSS = 0.012
RECALL_SAMPLE_SIZE = 200
MIN_GPU_BATCH = 16  # fewer queries are faster on the CPU
MAX_GPU_K = 2048  # a FAISS limit
MAX_TOP_ROWS = 6000
CHUNK_SIZE = 32_768

_ARRAY_FIELDS = ("norms", "cell_ids", "rotation")
# FAISS GPU indexes are not thread-safe, even for searches.
_GPU_LOCK = threading.Lock()


class CellGroups(NamedTuple):
    """Rows grouped by IVF cell."""

    rows: np.ndarray
    starts: np.ndarray  # each cell's offset in `rows`
    sizes: np.ndarray


class FilterMask:
    """The rows that pass a filter, in each form that a search needs. Each form is computed once."""

    def __init__(self, mask: np.ndarray) -> None:
        self.mask = freeze_array(mask, np.bool_)
        self.row_count = int(np.count_nonzero(mask))
        self.pass_rate = self.row_count / max(len(mask), 1)
        # Keyed by the `id` of the argument array, which must outlive this object.
        self._cell_groups: dict[int, CellGroups] = {}
        self._top_rows: dict[int, np.ndarray] = {}

    @cached_property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.mask).astype(np.int32)

    def get_top_rows(self, scores: np.ndarray) -> np.ndarray:
        """Return up to `MAX_TOP_ROWS` passing rows with the highest `scores`, best first."""
        if id(scores) not in self._top_rows:
            rows = self.rows
            if len(rows) > MAX_TOP_ROWS:
                rows = np.sort(rows[_select_top_indexes(scores[rows], MAX_TOP_ROWS)])
            self._top_rows[id(scores)] = rows[np.argsort(-scores[rows], kind="stable")]
        return self._top_rows[id(scores)]

    def group_by_cell(self, cell_ids: np.ndarray, cell_count: int) -> CellGroups:
        if id(cell_ids) not in self._cell_groups:
            cells = cell_ids[self.rows]
            sizes = np.bincount(cells, minlength=cell_count)
            order = np.argsort(cells.astype(np.uint16), kind="stable")
            self._cell_groups[id(cell_ids)] = CellGroups(self.rows[order], sizes.cumsum() - sizes, sizes)
        return self._cell_groups[id(cell_ids)]


@dataclass(frozen=True)
class VectorIndex:
    """A FAISS index, with quantized copies of its vectors for filtering and rescoring."""

    faiss_index: faiss.Index
    vectors: np.ndarray  # quantized directions
    norms: np.ndarray
    cell_ids: np.ndarray  # each row's IVF cell; all 0 in a flat index
    rotation: np.ndarray  # spreads the variance evenly over the product quantizer's codes
    gpu_index: faiss.Index | None = None

    @classmethod
    def from_vectors(cls, vectors: np.ndarray) -> Self:
        """Build an index. Quantized (int8) `vectors` are treated as unit vectors."""
        (row_count, width), rng = vectors.shape, np.random.default_rng(0)
        is_quantized = vectors.dtype == np.int8
        norms = np.ones(row_count) if is_quantized else np.einsum("ij,ij->i", vectors, vectors) ** 0.5
        quantized, norms = freeze_array(quantize_vectors(vectors), np.int8), freeze_array(norms, np.float32)
        cell_ids = np.zeros(row_count, np.int32)
        if row_count < MIN_IVF_ROWS:
            index = cls(faiss.IndexFlatIP(width), quantized, norms, cell_ids, np.eye(width, dtype=np.float32))
            index.faiss_index.add(index._decode_rows(slice(None)))
            return index

        cell_count, code_width = int(2.5 * row_count**0.5), -(-width // MAX_PQ_CODES)
        code_count = -(-width // code_width)
        description = f"IVF{cell_count},PQ{code_count}x4fsr"
        ivf = faiss.index_factory(code_count * code_width, description, faiss.METRIC_INNER_PRODUCT)
        ivf.cp.spherical, ivf.cp.niter, ivf.pq.cp.niter = True, 8, 8
        ivf.cp.min_points_per_centroid = 1  # Silences a FAISS warning.
        rotation = np.linalg.qr(rng.normal(size=(ivf.d, ivf.d)))[0][:width].astype(np.float32)
        index = cls(ivf, quantized, norms, cell_ids, rotation)
        training_rows = rng.permutation(row_count)[: TRAINING_ROWS_PER_CELL * cell_count]
        ivf.train(index._decode_rows(training_rows) @ rotation)
        for chunk in index._decode_chunks():
            ivf.add(chunk @ rotation)
        for cell in range(cell_count):
            if size := ivf.invlists.list_size(cell):
                cell_ids[faiss.rev_swig_ptr(ivf.invlists.get_ids(cell), size)] = cell
        index._tune_probe_count(rng)
        return index

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, name: str, vectors: np.ndarray | None = None) -> Self:
        """Load an index. `vectors` is required if it was saved with `include_vectors=False`."""
        faiss_index = faiss.read_index(str(snapshot.get_path(f"{name}.faiss")))
        vectors = snapshot.read_array(f"{name}.vectors") if vectors is None else vectors
        return cls(faiss_index, vectors, *(snapshot.read_array(f"{name}.{field}") for field in _ARRAY_FIELDS))

    def save_to_snapshot(self, writer: SnapshotWriter, name: str, *, include_vectors: bool = True) -> None:
        # Written through a Python file, so that a full disk raises OSError.
        with writer.get_path(f"{name}.faiss").open("wb") as file:
            faiss.write_index(self.faiss_index, faiss.PyCallbackIOWriter(file.write))
        for field in ("vectors", *_ARRAY_FIELDS) if include_vectors else _ARRAY_FIELDS:
            writer.write_array(f"{name}.{field}", getattr(self, field))

    @cached_property
    def is_exact(self) -> bool:
        return not isinstance(self.faiss_index, faiss.IndexIVF)

    def to_device(self, device: str) -> Self:
        """Return a copy that searches large batches exactly, on GPU 0, if `device` and FAISS allow."""
        if device != "cuda" or not faiss.get_num_gpus():
            return self
        gpu_index = faiss.index_cpu_to_all_gpus(faiss.IndexFlatIP(self.vectors.shape[1]), ngpu=1)
        for chunk in self._decode_chunks():
            gpu_index.add(chunk)
        return replace(self, gpu_index=gpu_index)

    def search_batch(self, queries: np.ndarray, k: int) -> np.ndarray:
        """Return the [queries, k] nearest rows, padded with -1."""
        k = min(k, len(self.vectors))
        if self.gpu_index is not None and len(queries) >= MIN_GPU_BATCH and k <= MAX_GPU_K:
            with _GPU_LOCK:
                return self.gpu_index.search(queries, k)[1]
        return self.faiss_index.search(queries @ self.rotation, k)[1]

    def find_candidates(self, query: np.ndarray, k: int, filter_mask: FilterMask | None = None) -> np.ndarray:
        """Return approximately the `k` nearest rows that pass `filter_mask`, unordered."""
        if filter_mask is not None or k > SEARCH_BREADTH:
            # FAISS's ID selectors cost as much per row as an exact inner product, so they aren't used.
            filter_mask = filter_mask or FilterMask(np.ones(len(self.vectors), bool))
            rows = self._select_rows_to_scan(query, k, filter_mask)
            return rows[_select_top_indexes(self.compute_inner_products(query, rows), k)]
        # Waking the OpenMP pool costs more than one query's search. The setting is per thread.
        thread_count = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            rows = self.search_batch(query[None], k)[0]
        finally:
            faiss.omp_set_num_threads(thread_count)
        return rows[rows >= 0].astype(np.int32)

    def find_nearest(self, query: np.ndarray, k: int, filter_mask: FilterMask | None = None) -> np.ndarray:
        """Return the `k` nearest rows that pass `filter_mask`, nearest first."""
        rows = np.sort(self.find_candidates(query, max(SEARCH_BREADTH, 4 * k), filter_mask))
        return rows[np.argsort(-self.compute_inner_products(query, rows), kind="stable")[:k]]

    def compute_inner_products(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return compute_cosines(self.vectors, rows, query) * self.norms.take(rows)

    def measure_recall(self, rng: np.random.Generator, k: int = 20) -> float:
        """Return the fraction of the true `k` nearest rows that `find_candidates` returns, on a sample."""
        return self._compute_recall(*self._sample_exact_results(rng, k))

    @cached_property
    def _centroids(self) -> np.ndarray:
        centroids = self.faiss_index.quantizer.reconstruct_n() @ self.rotation.T
        return freeze_array(quantize_vectors(centroids), np.int8)

    @cached_property
    def _cell_sizes(self) -> np.ndarray:
        return np.bincount(self.cell_ids, minlength=self.faiss_index.nlist)

    def _decode_rows(self, rows: np.ndarray | slice) -> np.ndarray:
        return normalize_vectors(self.vectors[rows]) * self.norms[rows, None]

    def _decode_chunks(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self.vectors), CHUNK_SIZE):
            yield self._decode_rows(slice(start, start + CHUNK_SIZE))

    def _select_rows_to_scan(self, query: np.ndarray, k: int, filter_mask: FilterMask) -> np.ndarray:
        """Return the passing rows of the nearest cells. A lower pass rate scans more cells."""
        if self.is_exact:
            return filter_mask.rows
        probe_count, cell_count = self.faiss_index.nprobe, self.faiss_index.nlist
        unfiltered_count = probe_count * len(self.vectors) / cell_count
        target_count = max(unfiltered_count * (filter_mask.pass_rate * k / SEARCH_BREADTH) ** 0.5, 4 * k)
        if filter_mask.row_count <= 2 * target_count:
            return filter_mask.rows
        rows, starts, sizes = filter_mask.group_by_cell(self.cell_ids, cell_count)
        cells = np.argsort(-compute_cosines(self._centroids, np.arange(cell_count, dtype=np.int32), query))
        cumulative_sizes, nearest_cells = sizes[cells].cumsum(), cells[: max(probe_count // 4, 4)]
        # If the filter empties the cells around the query, the nearest passing rows may be in any cell.
        expected_count = self._cell_sizes[nearest_cells].sum() * filter_mask.pass_rate
        if cumulative_sizes[len(nearest_cells) - 1] < expected_count / 2:
            return filter_mask.rows
        cells = cells[: cumulative_sizes.searchsorted(target_count) + 1]
        return rows[expand_ranges(starts[cells], sizes[cells])]

    def _tune_probe_count(self, rng: np.random.Generator) -> None:
        queries, exact_products = self._sample_exact_results(rng, SEARCH_BREADTH // 4)
        self.faiss_index.nprobe = cell_count = self.faiss_index.nlist
        min_recall = self._compute_recall(queries, exact_products) - MAX_RECALL_LOSS
        for probe_count in np.geomspace(8, cell_count, 24).astype(int).tolist():
            self.faiss_index.nprobe = probe_count
            if self._compute_recall(queries, exact_products) >= min_recall:
                return

    def _sample_exact_results(self, rng: np.random.Generator, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return sampled rows as queries, and each query's `k` largest inner products by exact search."""
        queries = normalize_vectors(self.vectors[rng.permutation(len(self.vectors))[:RECALL_SAMPLE_SIZE]])
        products = np.zeros((len(queries), 0), np.float32)
        for chunk in self._decode_chunks():
            products = np.hstack([products, queries @ chunk.T])
            products = np.take_along_axis(products, _select_top_indexes(products, k), axis=1)
        return queries, products

    def _compute_recall(self, queries: np.ndarray, exact_products: np.ndarray) -> float:
        # Compares inner products and not rows, because rows with equal products are interchangeable.
        k, thresholds = exact_products.shape[1], exact_products.min(axis=1) - 1e-5
        hit_counts = [
            np.sum(
                self.compute_inner_products(query, self.find_candidates(query, SEARCH_BREADTH)) >= threshold
            )
            for query, threshold in zip(queries, thresholds, strict=True)
        ]
        return float(np.minimum(hit_counts, k).mean() / k)


def _select_top_indexes(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the indexes of the `k` largest scores along the last axis, unordered."""
    return np.argpartition(scores, -min(k, scores.shape[-1]))[..., -k:]
