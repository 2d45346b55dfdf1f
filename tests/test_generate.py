import numpy as np
import pytest
import torch
from benchmarks.generate import EDGE_COUNTS, PAIR_COUNT, generate_graph

from peerscope.ingest import read_paths

SHARE = 0.002


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    generate_graph(directory := tmp_path_factory.mktemp("graph"), SHARE)
    return directory


def test_edges_are_unique_with_skewed_degrees_and_the_papers_type_counts(directory):
    endpoints = torch.load(directory / "edges.pt").numpy()
    edge, edge_type = torch.load(directory / "edges_weight.pt").coalesce().indices().numpy()
    assert np.bincount(edge_type).tolist() == [round(count * SHARE) for count in EDGE_COUNTS]
    assert (endpoints[:, 0] < endpoints[:, 1]).all()
    assert len(np.unique(endpoints, axis=0)) == len(set(edge)) == pytest.approx(PAIR_COUNT * SHARE, abs=8)
    degrees = np.bincount(endpoints.ravel())
    assert degrees.max() > 10 * np.median(degrees)


def test_graph_imports_as_companykg_and_edges_join_similar_vectors(directory):
    vectors = read_paths([directory]).vectors
    assert vectors.shape == (2340, 512)
    cosines = vectors @ vectors.T
    assert cosines[*torch.load(directory / "edges.pt").numpy().T].mean() > cosines.mean() + 0.03
    variances = np.linalg.eigvalsh(np.cov(vectors.T))[::-1]
    assert 0.4 < variances[:50].sum() / variances.sum() < 0.8


def test_output_is_deterministic_for_a_seed(directory, tmp_path):
    generate_graph(tmp_path, SHARE)
    assert all(file.read_bytes() == (tmp_path / file.name).read_bytes() for file in directory.iterdir())
