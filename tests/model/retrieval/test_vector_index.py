import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import faiss
import numpy as np
import pytest

from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.retrieval.vector_index import MAX_GPU_K, MIN_GPU_BATCH, FilterMask, VectorIndex
from peerscope_model.snapshot import SnapshotWriter


@pytest.fixture(scope="module")
def vectors():
    """Clustered vectors of varying norm, whose width is not a multiple of the code width."""
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(100, 131))[rng.integers(100, size=20_000)]
    directions = normalize_vectors((centers + rng.normal(size=centers.shape)) / np.arange(1, 132) ** 0.5)
    return directions * rng.uniform(1, 1.3, (len(directions), 1)).astype(np.float32)


@pytest.fixture(scope="module")
def index(vectors, tmp_path_factory):
    writer = SnapshotWriter(tmp_path_factory.mktemp("index"))
    VectorIndex.from_vectors(vectors).save_to_snapshot(writer, "test")
    return VectorIndex.from_snapshot(writer, "test")


def compute_recall(index, vectors, queries, allowed_mask):
    results = np.stack([index.find_nearest(query, 10, FilterMask(allowed_mask)) for query in queries])
    expected = np.argsort(-np.where(allowed_mask, queries @ vectors.T, -9), axis=1)[:, :10]
    assert results.shape == expected.shape and allowed_mask[results].all()
    return np.mean([np.isin(exact, rows).mean() for exact, rows in zip(expected, results, strict=True)])


def mock_gpu(monkeypatch, on_search):
    """Replace the GPU index with a CPU index that first calls `on_search(queries, k)`."""

    class MockGpuIndex(faiss.IndexFlatIP):
        def search(self, queries, k):
            on_search(queries, k)
            return super().search(queries, k)

    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(faiss, "index_cpu_to_all_gpus", lambda flat, ngpu: MockGpuIndex(flat.d))


@pytest.mark.parametrize("pass_rate", [1, 0.5, 0.1, 0.01, 0.001])
def test_recall_is_high_at_any_pass_rate(vectors, index, pass_rate):
    allowed_mask = np.random.default_rng(1).random(len(vectors)) < pass_rate
    assert not index.is_exact
    assert compute_recall(index, vectors, normalize_vectors(vectors[:50]), allowed_mask) >= 0.97


def test_recall_is_high_when_filter_excludes_nearest_cells(vectors, index):
    def mask_distant_cells(query):
        cell_scores = np.bincount(index.cell_ids, vectors @ query) / np.bincount(index.cell_ids).clip(1)
        return (cell_scores < np.quantile(cell_scores, 0.8))[index.cell_ids]

    recalls = [
        compute_recall(index, vectors, query[None], mask_distant_cells(query))
        for query in normalize_vectors(vectors[:30])
    ]
    assert np.mean(recalls) >= 0.97


def test_measure_recall_detects_index_of_other_vectors(index):
    rng = np.random.default_rng(0)
    assert index.measure_recall(rng) > 0.97
    shuffled = rng.permutation(index.vectors)
    shuffled.flags.writeable = False
    assert replace(index, vectors=shuffled).measure_recall(rng) < 0.2


def test_gpu_receives_only_large_unfiltered_batches_within_k_limit(vectors, index, monkeypatch):
    calls = []
    mock_gpu(monkeypatch, lambda queries, k: calls.append((len(queries), k)))
    gpu_index, queries = index.to_device("cuda"), vectors[:MIN_GPU_BATCH]
    nearest_rows = (queries @ vectors.T).argmax(axis=1)
    assert (gpu_index.search_batch(queries, 5) == nearest_rows[:, None]).sum() == MIN_GPU_BATCH
    gpu_index.search_batch(queries[:1], 5)
    gpu_index.search_batch(queries, MAX_GPU_K + 1)
    even_rows = FilterMask(np.arange(len(vectors)) % 2 == 0)
    assert (gpu_index.find_candidates(vectors[0], 5, even_rows) % 2 == 0).all()
    assert calls == [(MIN_GPU_BATCH, 5)]
    assert index.to_device("cpu") is index


def test_gpu_searches_never_overlap(vectors, index, monkeypatch):
    in_use = threading.Lock()

    def assert_exclusive(queries, k):
        assert in_use.acquire(blocking=False)
        time.sleep(0.02)
        in_use.release()

    mock_gpu(monkeypatch, assert_exclusive)
    gpu_index = index.to_device("cuda")
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda _: gpu_index.search_batch(vectors[:MIN_GPU_BATCH], 5), range(4)))
