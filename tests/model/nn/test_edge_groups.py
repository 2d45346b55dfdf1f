import pytest
import torch

from peerscope_model.nn.edge_groups import EdgeGroups


@pytest.mark.parametrize("seed", range(10))
def test_products_and_gradients_match_a_per_edge_reference(seed):
    torch.manual_seed(seed)
    head_count, width, group_count = torch.randint(1, 9, (3,)).tolist()
    group_sizes = torch.randint(1, 5, (group_count,))
    group_indexes = torch.repeat_interleave(group_sizes)
    rows = torch.randint(12, group_indexes.shape)  # Some rows are read twice, and some never.
    shapes = (13, head_count, width), (head_count, group_count, width), (head_count, len(rows))
    inputs = table, group_vectors, weights = [torch.randn(shape, requires_grad=True) for shape in shapes]
    groups = EdgeGroups(rows, group_indexes, group_sizes, torch.arange(head_count)[:, None])

    def append_gradients(sums, dots):
        return sums, dots, *torch.autograd.grad(sums.sin().sum() + dots.sin().sum(), inputs)

    edge_rows = table[rows].transpose(0, 1)
    expected_sums = torch.zeros_like(group_vectors).index_add(
        1, group_indexes, edge_rows * weights[..., None]
    )
    expected_dots = (edge_rows * group_vectors[:, group_indexes]).sum(2)
    torch.testing.assert_close(
        append_gradients(groups.sum_rows(table, weights), groups.dot_rows(table, group_vectors)),
        append_gradients(expected_sums, expected_dots),
        atol=1e-4,
        rtol=1e-4,
    )
    with torch.no_grad():
        torch.testing.assert_close(groups.dot_rows(table, group_vectors), expected_dots)
