"""Tests on small generated files in the layout of the CompanyKG release."""

from collections import Counter

import numpy as np
import pytest
import torch

from peerscope.ingest.companykg import EDGE_TYPES
from peerscope_model.errors import InvalidInputError


def build_sparse_weights(edge_indexes, type_indexes, weights):
    return torch.sparse_coo_tensor([edge_indexes, type_indexes], weights, (30, 15), check_invariants=False)


def write_release(directory, seed=0, node_count=12):
    rng = np.random.default_rng(seed)
    edges = rng.permutation(np.transpose(np.triu_indices(node_count, 1)))[:30]
    weights = rng.integers(1, 9, (30, 15)) * (rng.random((30, 15)) < 0.2)
    features = {
        name: rng.random((node_count, dimension), np.float32)
        for name, dimension in (("msbert", 6), ("pause", 3))
    }
    torch.save(torch.tensor(edges), directory / "edges.pt")
    torch.save(torch.tensor(weights).float().to_sparse(), directory / "edges_weight.pt")
    for name, vectors in features.items():
        torch.save(torch.tensor(vectors), directory / f"nodes_feature_{name}.pt")
    (directory / "eval_task_cr.parquet.gz").write_bytes(b"never opened")
    return edges, weights, features


@pytest.mark.parametrize("seed", range(4))
def test_every_weight_becomes_a_relation_of_its_type(parse_paths, tmp_path, seed):
    edges, weights, features = write_release(tmp_path, seed)
    expected = Counter()
    for edge, column in zip(*weights.nonzero(), strict=True):
        relation_type = "competitor" if column + 1 in (2, 5, 6) else EDGE_TYPES[column]
        expected[(*map(str, edges[edge]), relation_type)] += weights[edge, column]
    result = parse_paths([tmp_path])
    assert result["id"] == [str(node) for node in range(12)]
    assert result.list_links("relations", "source", "target", "type", "weight") == sorted(
        (*link, weight) for link, weight in expected.items()
    )
    np.testing.assert_array_equal(result.parsed.vectors, features["msbert"])


def test_features_are_selected_by_option_or_path(parse_paths, tmp_path):
    *_, features = write_release(tmp_path)
    for result in (
        parse_paths([tmp_path], "vectors=pause"),
        parse_paths([tmp_path / "nodes_feature_pause.pt"]),
    ):
        np.testing.assert_array_equal(result.parsed.vectors, features["pause"])
    with pytest.raises(InvalidInputError, match="Choose among msbert, pause"):
        parse_paths([tmp_path], "vectors=ada2")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("edges.pt", torch.tensor([[0, 1], [0, 12]]), "row 2: the edge has a node that is not among the 12"),
        ("edges.pt", torch.zeros(2, 30, dtype=torch.int64), "two node indexes per row"),
        ("edges_weight.pt", torch.ones(29, 15), r"not \(30, 15\)"),
        ("edges_weight.pt", -torch.ones(30, 15), "negative"),
        ("edges_weight.pt", build_sparse_weights([0], [15], [1.0]), "not a saved tensor"),
        ("nodes_feature_msbert.pt", torch.full((12, 3), torch.nan), "NaN"),
        ("edges.pt", InvalidInputError("an object that only pickle could load"), "not a saved tensor"),
    ],
)
def test_invalid_release_is_rejected(parse_paths, tmp_path, name, content, message):
    write_release(tmp_path)
    torch.save(content, tmp_path / name)
    with pytest.raises(InvalidInputError, match=message):
        parse_paths([tmp_path])


def test_unsorted_and_repeated_sparse_entries_are_summed(parse_paths, tmp_path):
    edges, *_ = write_release(tmp_path)
    weights = build_sparse_weights([7, 2, 7, 7], [1, 0, 4, 1], [1.0, 2.0, 4.0, 8.0])
    torch.save(weights, tmp_path / "edges_weight.pt")
    assert parse_paths([tmp_path]).parsed.relations.drop("date").rows() == [
        (*map(str, edges[2]), "same_space", 2),
        (*map(str, edges[7]), "competitor", 13),
    ]


@pytest.mark.parametrize(
    "convert", [lambda dense: dense.to_sparse(1), torch.Tensor.to_sparse_csr, torch.Tensor.half]
)
@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
def test_every_tensor_layout_gives_the_same_relations(parse_paths, tmp_path, convert):
    _, weights, _ = write_release(tmp_path)
    expected = parse_paths([tmp_path]).parsed.relations
    torch.save(convert(torch.tensor(weights).float()), tmp_path / "edges_weight.pt")
    assert parse_paths([tmp_path]).parsed.relations.equals(expected)


def test_release_without_weights_has_untyped_relations(parse_paths, tmp_path):
    edges, *_ = write_release(tmp_path)
    (tmp_path / "edges_weight.pt").unlink()
    result = parse_paths([tmp_path])
    assert result.parsed.relations.rows() == [(*map(str, edge), "related", None, None) for edge in edges]
    assert "load_edges_weights=True" in result.report_text
