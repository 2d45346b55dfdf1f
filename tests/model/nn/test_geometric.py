import pytest
import torch

from peerscope_model.nn.geometric import GATConv, SAGEConv, evaluate_annotation


def test_string_annotations_are_evaluated_in_the_given_namespace():
    assert evaluate_annotation("list[Tensor] | None", {"Tensor": torch.Tensor}) == list[torch.Tensor] | None


@pytest.mark.parametrize("layer_class", [GATConv, SAGEConv])
def test_layers_can_be_constructed_and_run(layer_class):
    assert layer_class(4, 3)(torch.ones(2, 4), torch.tensor([[0], [1]])).shape == (2, 3)
