"""The PyTorch Geometric names that Peerscope uses. Import them from here, so that they work on Python 3.15.

Release 2.8 evaluates a layer's annotations with a private function of `typing` whose signature changed
in 3.15, so constructing any layer raises TypeError. Delete this module when a release supports 3.15.
"""

import warnings
from types import SimpleNamespace
from typing import get_type_hints

with warnings.catch_warnings():
    # It scripts two pooling classes on import, which Peerscope does not use.
    warnings.filterwarnings("ignore", "`torch.jit.script` is not supported", FutureWarning)
    from torch_geometric import inspector
    from torch_geometric.nn import GATConv, HGTConv, MessagePassing, SAGEConv
    from torch_geometric.utils import scatter, softmax

__all__ = ["GATConv", "HGTConv", "MessagePassing", "SAGEConv", "scatter", "softmax"]


def evaluate_annotation(annotation: object, namespace: dict[str, object]) -> object:
    holder = SimpleNamespace(__annotations__={"value": annotation})
    return get_type_hints(holder, namespace, include_extras=True)["value"]


inspector.eval_type = evaluate_annotation
