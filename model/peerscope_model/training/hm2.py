"""Training of HM² and its baselines, and precomputation of HM²'s estimate for every stored company."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from peerscope_model.nn.device import seed_temporarily
from peerscope_model.nn.hm2 import HM2, LEVEL_COUNT, HM2Batch, HM2Output, ValuationNetwork
from peerscope_model.nn.hm2_inference import NEIGHBOR_ATTRIBUTES_KEY, get_weights_filename, predict_values
from peerscope_model.progress import ProgressCallback
from peerscope_model.snapshot import SnapshotWriter
from peerscope_model.training.valuation_corpus import ValuationCorpus
from peerscope_model.valuation.features import (
    FeatureScaler,
    ModelInputs,
    compute_profile_blocks,
    stack_blocks,
)
from peerscope_model.valuation.financials import estimate_size, stack_fields
from peerscope_model.valuation.hm2_neighbors import (
    RESTART_PROBABILITY,
    SLOT_COUNT,
    Neighborhoods,
    sample_neighbors,
)
from peerscope_model.valuation.pool import (
    FOLD_COUNT,
    Pool,
    PrecomputedHM2,
    compute_hm2_attributes,
    compute_holdout_mask,
)

BATCH_SIZE = 32
EPOCH_COUNT = 8
MIN_STEP_COUNT = 30
WARMUP_STEP_COUNT = 5
LEARNING_RATE = 0.007
WEIGHT_DECAY = 2.0
LEVEL_LOSS_WEIGHT = 0.3
TRIPLET_LOSS_WEIGHT = 0.01
TRIPLET_MARGIN = 1.0
_MAX_SCALER_SAMPLES = 20_000

# Creates a network from `HM2Batch.input_sizes`.
type NetworkFactory = Callable[[int, int, int], ValuationNetwork]


def get_business_codes(financials: np.ndarray) -> np.ndarray:
    """Return each company's sector code, or else its industry code. Code 0 is unknown."""
    return np.where(financials["sector"] > 0, financials["sector"], financials["industry"])


def compute_level_boundaries(log_values: np.ndarray) -> np.ndarray:
    return np.quantile(log_values, np.arange(1, LEVEL_COUNT) / LEVEL_COUNT)


def compute_triplet_loss(embeddings: Tensor, levels: Tensor, businesses: Tensor) -> Tensor:
    """Pull together companies of one value level and business, relative to other businesses at that level.

    Each anchor takes a random positive and negative from the batch, and is skipped if it lacks either.
    """
    known_mask = businesses > 0
    pair_mask = (levels[:, None] == levels) & known_mask[:, None] & known_mask
    pair_mask.fill_diagonal_(False)
    same_business = businesses[:, None] == businesses
    priorities = torch.rand(pair_mask.shape, device=embeddings.device) + 1
    positives = (priorities * (pair_mask & same_business)).max(dim=1)
    negatives = (priorities * (pair_mask & ~same_business)).max(dim=1)
    anchor_mask = (positives.values > 0) & (negatives.values > 0)
    losses = functional.triplet_margin_loss(
        embeddings,
        embeddings[positives.indices],
        embeddings[negatives.indices],
        TRIPLET_MARGIN,
        reduction="none",
    )
    return (losses * anchor_mask).sum() / anchor_mask.sum().clamp(min=1)


def train_network(
    batch: HM2Batch,
    log_values: np.ndarray,
    businesses: np.ndarray,
    *,
    factory: NetworkFactory = HM2,
    triplet_weight: float = TRIPLET_LOSS_WEIGHT,
    device: str = "cpu",
    seed: int = 0,
) -> ValuationNetwork:
    """Train a network on the loss of the paper's equation 7.

    The step count is fixed: early stopping would leak the held-out values on which the ensemble is fitted.
    """
    with seed_temporarily(seed, device):
        network, batch = factory(*batch.input_sizes).to(device), batch.move_to(device)
        low, center, high = np.quantile(log_values, [0.1, 0.5, 0.9])
        scale = max((high - low) / 2.56, 0.05)  # A robust standard deviation.
        network.target_scaling.copy_(torch.tensor([center, scale]))
        targets = torch.tensor((log_values - center) / scale, dtype=torch.float32, device=device)
        levels = torch.tensor(np.digitize(log_values, compute_level_boundaries(log_values)), device=device)
        business_codes = torch.tensor(businesses.astype(np.int64), device=device)

        step_count = max(MIN_STEP_COUNT, EPOCH_COUNT * len(log_values) // BATCH_SIZE)
        optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
        for step in range(step_count):
            schedule = min(1, (step + 1) / WARMUP_STEP_COUNT, 1.5 * (1 - step / step_count))
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * schedule
            rows = torch.randperm(len(log_values), device=device)[:BATCH_SIZE]
            output: HM2Output = network(batch.take_rows(rows))
            loss = functional.huber_loss(output.value, targets[rows], delta=1.5)
            loss = loss + LEVEL_LOSS_WEIGHT * functional.cross_entropy(output.level_logits, levels[rows])
            triplet_loss = compute_triplet_loss(output.embedding, levels[rows], business_codes[rows])
            loss = loss + triplet_weight * triplet_loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return network.eval()


class BatchBuilder:
    """Builds HM²'s input for companies of a corpus."""

    def __init__(self, corpus: ValuationCorpus) -> None:
        self._corpus = corpus
        unscaled = np.concatenate(
            [self._compute_neighbor_attributes(rows) for rows in corpus.iterate_chunks()]
        )
        scaler = FeatureScaler.fit(unscaled[:: len(unscaled) // _MAX_SCALER_SAMPLES + 1])
        self.neighbor_attributes = np.concatenate(
            [scaler(unscaled[rows]).astype(np.float16) for rows in corpus.iterate_chunks()]
        )

    def build_batch(
        self,
        rows: np.ndarray,
        inputs: ModelInputs,
        scaler: FeatureScaler,
        restart_probability: float = RESTART_PROBABILITY,
    ) -> tuple[HM2Batch, Neighborhoods]:
        """Sample neighbors for `rows`, whose features are `inputs`. `scaler` standardizes the subjects."""
        market, blocked = self._corpus.market, self._corpus.build_blocked_rows(rows)
        neighborhoods = sample_neighbors(
            market, inputs.edges, inputs.cutoff_days, blocked, restart_probability
        )
        attributes = scaler(compute_hm2_attributes(inputs, market))
        batch = HM2Batch.from_neighborhoods(
            attributes, neighborhoods, inputs.cutoff_days, blocked, market, self.neighbor_attributes
        )
        return batch, neighborhoods

    def _compute_neighbor_attributes(self, rows: np.ndarray) -> np.ndarray:
        """Use no company value and no link, so that the result is valid for any subject and date."""
        financials = self._corpus.select_financials(rows)
        columns = [
            stack_blocks(compute_profile_blocks(financials)),
            stack_fields(financials, ["founded_year"]),
            np.log(estimate_size(financials))[:, None],
            self._corpus.text_predictions[rows],
        ]
        return np.hstack(columns, dtype=np.float32)


@dataclass(frozen=True)
class HM2Ensemble:
    """The trained networks of one pool."""

    networks: list[ValuationNetwork]
    batch_builder: BatchBuilder
    example_predictions: np.ndarray  # [networks, examples] of log values
    precomputed: PrecomputedHM2  # filled by `precompute_rows`

    def precompute_rows(self, rows: np.ndarray, inputs: ModelInputs, folds: np.ndarray) -> None:
        """Store the estimates and neighbors of `rows`, each from the networks that held out its fold."""
        precomputed = self.precomputed
        batch, neighborhoods = self.batch_builder.build_batch(rows, inputs, precomputed.scaler)
        predictions = predict_values(self.networks, batch)
        precomputed.log_values[rows], precomputed.effects[rows] = predictions.average_held_out(folds)
        precomputed.nodes[rows] = neighborhoods.nodes
        precomputed.kinds[rows] = neighborhoods.kinds
        precomputed.links[rows] = neighborhoods.edge_types


class HM2Trainer:
    """Trains each pool's ensemble, and writes the weights to the snapshot."""

    def __init__(
        self,
        writer: SnapshotWriter,
        corpus: ValuationCorpus,
        device: str,
        seed: int,
        progress: ProgressCallback,
    ) -> None:
        self._writer, self._corpus = writer, corpus
        self._device, self._seed, self._progress = device, seed, progress

    def train_ensemble(self, pool: Pool, examples: ModelInputs, log_values: np.ndarray) -> HM2Ensemble:
        """Train one network per row of the pool's holdout mask."""
        scaler = FeatureScaler.fit(compute_hm2_attributes(examples, self._corpus.market))
        batch, _ = self._batch_builder.build_batch(pool.comps_index.rows[: len(examples)], examples, scaler)
        businesses = get_business_codes(examples.financials)

        networks, stage = [], f"Training HM² on {pool.basis} values"
        for index, holdout_mask in enumerate(compute_holdout_mask(pool.folds)):
            self._progress(stage, index, FOLD_COUNT)
            training_indexes = np.flatnonzero(~holdout_mask)
            network = train_network(
                batch.take_rows(training_indexes),
                log_values[training_indexes],
                businesses[training_indexes],
                device=self._device,
                seed=self._seed + index,
            )
            save_file(network.state_dict(), self._writer.get_path(get_weights_filename(pool.basis, index)))
            networks.append(network)
        self._progress(stage, FOLD_COUNT, FOLD_COUNT)

        shape = (self._corpus.companies.height, SLOT_COUNT)
        precomputed = PrecomputedHM2(
            scaler=scaler,
            log_values=np.zeros(shape[0], np.float32),
            nodes=np.zeros(shape, np.int32),
            kinds=np.zeros(shape, np.int8),
            links=np.zeros(shape, np.int8),
            effects=np.zeros(shape, np.float16),
        )
        return HM2Ensemble(
            networks, self._batch_builder, predict_values(networks, batch).log_values, precomputed
        )

    @cached_property
    def _batch_builder(self) -> BatchBuilder:
        """Shared by all pools, and created only if one of them trains HM²."""
        builder = BatchBuilder(self._corpus)
        self._writer.write_array(NEIGHBOR_ATTRIBUTES_KEY, builder.neighbor_attributes)
        return builder
