"""HM² inference: ensemble prediction, and the worker's `hm2` task for estimates that are not precomputed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file

from peerscope_model.graph.dated_edges import EDGE_DTYPE
from peerscope_model.messages import HM2Item, HM2Result
from peerscope_model.nn.hm2 import HM2, HM2Batch, HM2Output, ValuationNetwork
from peerscope_model.snapshot import Snapshot, load_dataclass
from peerscope_model.valuation.hm2_neighbors import Neighborhoods, sample_neighbors
from peerscope_model.valuation.market import BlockedRows
from peerscope_model.valuation.pool import FOLD_COUNT, MODELS_KEY, ValuationModels, compute_holdout_mask

NEIGHBOR_ATTRIBUTES_KEY = "valuation.neighbor_attributes"
_INFERENCE_BATCH_SIZE = 512


class NetworkPredictions(NamedTuple):
    log_values: np.ndarray  # [networks, subjects]
    level_probabilities: np.ndarray  # [networks, subjects, LEVEL_COUNT]
    effects: np.ndarray  # [networks, subjects, SLOT_COUNT], on the log value

    def average_held_out(self, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each subject's log value and effects, averaged over the networks that held out its fold."""
        holdout_mask = compute_holdout_mask(folds)
        weights = holdout_mask / holdout_mask.sum(axis=0)
        return (self.log_values * weights).sum(axis=0), (self.effects * weights[..., None]).sum(axis=0)


def get_weights_filename(basis: str, network_index: int) -> str:
    return f"valuation.hm2.{basis}.{network_index}.safetensors"


@torch.inference_mode()
def predict_values(networks: Sequence[ValuationNetwork], batch: HM2Batch) -> NetworkPredictions:
    """Run every network on `batch`, on the device that holds their weights."""
    # A device name would not do: "cuda" means a different GPU in a thread that has not selected one.
    device = networks[0].target_scaling.device
    chunks = []
    for start in range(0, len(batch.subjects), _INFERENCE_BATCH_SIZE):
        inputs = batch.take_rows(slice(start, start + _INFERENCE_BATCH_SIZE)).move_to(device)
        predictions = []
        for network in networks:
            output: HM2Output = network(inputs)
            center, scale = network.target_scaling
            probabilities = output.level_logits.softmax(dim=1)
            predictions.append((center + scale * output.value, probabilities, scale * output.effects))
        chunks.append([torch.stack(tensors) for tensors in zip(*predictions, strict=True)])
    return NetworkPredictions(
        *(torch.cat(tensors, dim=1).cpu().numpy() for tensors in zip(*chunks, strict=True))
    )


class HM2Inference:
    """Runs a snapshot's networks for companies that are new, changed, or valued at another date."""

    def __init__(self, snapshot: Snapshot, device: str = "cpu") -> None:
        models = load_dataclass(snapshot, MODELS_KEY, ValuationModels)
        self._market = models.market
        self._networks = {
            basis: [_load_network(snapshot, basis, index).to(device).eval() for index in range(FOLD_COUNT)]
            for basis, pool in models.pools.items()
            if pool.hm2
        }
        if self._networks:
            self._neighbor_attributes = snapshot.read_array(NEIGHBOR_ATTRIBUTES_KEY)

    def estimate_values(self, items: Sequence[HM2Item]) -> list[HM2Result]:
        """Return one result per item, in order. Items of one basis run as one batch."""
        indexes_by_basis, results = defaultdict(list), dict[int, HM2Result]()
        for index, item in enumerate(items):
            indexes_by_basis[item["basis"]].append(index)
        for basis, indexes in indexes_by_basis.items():
            results.update(
                zip(indexes, self._estimate_batch(basis, [items[i] for i in indexes]), strict=True)
            )
        return [results[index] for index in range(len(items))]

    def _estimate_batch(self, basis: str, items: list[HM2Item]) -> list[HM2Result]:
        batches, neighborhoods = zip(*map(self._build_input, items), strict=True)
        batch = HM2Batch(*(torch.cat(tensors) for tensors in zip(*batches, strict=True)))
        folds = np.array([item["fold"] for item in items])
        log_values, effects = predict_values(self._networks[basis], batch).average_held_out(folds)
        return [
            {
                "log_value": log_values.item(index),
                "nodes": neighborhood.nodes[0].tolist(),
                "kinds": neighborhood.kinds[0].tolist(),
                "links": neighborhood.edge_types[0].tolist(),
                "effects": effects[index].tolist(),
            }
            for index, neighborhood in enumerate(neighborhoods)
        ]

    def _build_input(self, item: HM2Item) -> tuple[HM2Batch, Neighborhoods]:
        market = self._market
        assert market is not None
        cutoff_days = np.array([item["cutoff"]], float)  # None becomes NaN.
        attributes = np.frombuffer(item["attributes"], np.float32)[None]
        blocked = BlockedRows(np.array([-1]), np.frombuffer(item["blocked_rows"], np.int32))
        neighborhoods = sample_neighbors(
            market, np.frombuffer(item["edges"], EDGE_DTYPE), cutoff_days, blocked
        )
        batch = HM2Batch.from_neighborhoods(
            attributes, neighborhoods, cutoff_days, blocked, market, self._neighbor_attributes
        )
        return batch, neighborhoods


def _load_network(snapshot: Snapshot, basis: str, network_index: int) -> HM2:
    weights = load_file(snapshot.get_path(get_weights_filename(basis, network_index)))
    subject_size, company_size, member_size = (weights[f"projections.{i}.weight"].shape[1] for i in range(3))
    network = HM2(subject_size, company_size, member_size)
    network.load_state_dict(weights)
    return network
