"""The methods of the HM² paper's comparison table: HM², its ablations and its baselines."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR

from peerscope_model.nn.hm2 import HM2, HM2Batch
from peerscope_model.nn.hm2_inference import predict_values
from peerscope_model.nn.hm2_variants import (
    ConcatFusion,
    HGTNetwork,
    HomogeneousNetwork,
    LinearEncoder,
    LSTMEncoder,
)
from peerscope_model.training.hm2 import (
    TRIPLET_LOSS_WEIGHT,
    BatchBuilder,
    NetworkFactory,
    compute_level_boundaries,
    get_business_codes,
    train_network,
)
from peerscope_model.training.valuation_corpus import ValuationCorpus
from peerscope_model.valuation.features import FeatureScaler
from peerscope_model.valuation.hm2_neighbors import (
    COLLEAGUE_LINK,
    COMPANY_SLOTS,
    NO_LINK,
    NO_STAKE,
    SLOT_COUNT,
)
from peerscope_model.valuation.pool import compute_hm2_attributes

type InputVariant = Literal["full", "direct_neighbors", "untyped_links", "no_colleagues", "no_members"]
type Estimates = tuple[np.ndarray, np.ndarray]  # log values and levels
# Takes the task, the training indexes, the test indexes and a seed.
type ComparisonMethod = Callable[[ComparisonTask, np.ndarray, np.ndarray, int], Estimates]


@dataclass(frozen=True)
class ComparisonTask:
    """The valued companies on which the methods are compared, with an input batch for each ablation."""

    batches: dict[InputVariant, HM2Batch]
    log_values: np.ndarray
    businesses: np.ndarray
    device: str

    @classmethod
    def from_corpus(
        cls, corpus: ValuationCorpus, rows: np.ndarray, log_values: np.ndarray, device: str
    ) -> Self:
        inputs, builder = corpus.build_inputs(rows), BatchBuilder(corpus)
        scaler = FeatureScaler.fit(compute_hm2_attributes(inputs, corpus.market))
        full, _ = builder.build_batch(rows, inputs, scaler)
        colleague_mask = full.links == COLLEAGUE_LINK
        company_mask = torch.arange(SLOT_COUNT + 1) <= COMPANY_SLOTS
        batches: dict[InputVariant, HM2Batch] = {
            "full": full,
            "direct_neighbors": builder.build_batch(rows, inputs, scaler, restart_probability=1.0)[0],
            "untyped_links": full._replace(
                links=torch.zeros_like(full.links), stakes=torch.ones_like(full.stakes)
            ),
            "no_colleagues": full._replace(
                links=full.links.masked_fill(colleague_mask, NO_LINK),
                stakes=full.stakes.masked_fill(colleague_mask, NO_STAKE),
            ),
            "no_members": full._replace(node_mask=full.node_mask & company_mask),
        }
        return cls(batches, log_values, get_business_codes(inputs.financials), device)


def _predict_median(
    task: ComparisonTask, training_indexes: np.ndarray, test_indexes: np.ndarray, seed: int
) -> Estimates:
    targets = task.log_values[training_indexes]
    log_values = np.full(len(test_indexes), np.median(targets))
    return log_values, np.digitize(log_values, compute_level_boundaries(targets))


def _predict_from_attributes(
    regressor_class: type,
    classifier_class: type,
    task: ComparisonTask,
    training_indexes: np.ndarray,
    test_indexes: np.ndarray,
    seed: int,
    **parameters: object,
) -> Estimates:
    """Fit scikit-learn models to the subject's own attributes, which include its edge counts."""
    attributes, targets = task.batches["full"].subjects.numpy(), task.log_values[training_indexes]
    training_attributes, test_attributes = attributes[training_indexes], attributes[test_indexes]
    if isinstance(neighbor_count := parameters.get("n_neighbors"), int):
        parameters["n_neighbors"] = min(neighbor_count, len(training_indexes) // 2)
    if "random_state" in regressor_class().get_params():
        parameters["random_state"] = seed
    levels = np.digitize(targets, compute_level_boundaries(targets))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        regressor = regressor_class(**parameters).fit(training_attributes, targets - targets.mean())
        classifier = classifier_class(**parameters).fit(training_attributes, levels)
    return regressor.predict(test_attributes) + targets.mean(), classifier.predict(test_attributes)


def _predict_with_network(
    task: ComparisonTask,
    training_indexes: np.ndarray,
    test_indexes: np.ndarray,
    seed: int,
    *,
    variant: InputVariant = "full",
    factory: NetworkFactory = HM2,
    triplet_weight: float = TRIPLET_LOSS_WEIGHT,
) -> Estimates:
    batch = task.batches[variant]
    network = train_network(
        batch.take_rows(training_indexes),
        task.log_values[training_indexes],
        task.businesses[training_indexes],
        factory=factory,
        triplet_weight=triplet_weight,
        device=task.device,
        seed=seed,
    )
    predictions = predict_values([network], batch.take_rows(test_indexes))
    return predictions.log_values[0], predictions.level_probabilities[0].argmax(axis=1)


_predict_without_triplet_loss = partial(_predict_with_network, triplet_weight=0)

# The keys are the paper's method names.
COMPARISON_METHODS: dict[str, ComparisonMethod] = {
    "Median": _predict_median,
    "KNN": partial(_predict_from_attributes, KNeighborsRegressor, KNeighborsClassifier, n_neighbors=25),
    "SVM": partial(_predict_from_attributes, SVR, SVC),
    "MLP": partial(
        _predict_from_attributes,
        MLPRegressor,
        MLPClassifier,
        hidden_layer_sizes=(64,),
        alpha=3.0,
        batch_size=10,
        max_iter=20,
    ),
    "Boosted trees": partial(
        _predict_from_attributes,
        HistGradientBoostingRegressor,
        HistGradientBoostingClassifier,
        learning_rate=0.05,
        max_depth=3,
        max_features=0.3,
        min_samples_leaf=10,
    ),
    "GraphSAGE": partial(_predict_without_triplet_loss, factory=partial(HomogeneousNetwork, attention=False)),
    "GAT": partial(_predict_without_triplet_loss, factory=partial(HomogeneousNetwork, attention=True)),
    "HGT": partial(_predict_without_triplet_loss, factory=HGTNetwork),
    "HM²": _predict_with_network,
    "HM²-N": partial(_predict_with_network, variant="direct_neighbors"),
    "HM²-L": partial(_predict_with_network, factory=partial(HM2, encoder_factory=LSTMEncoder)),
    "HM²-FC": partial(_predict_with_network, factory=partial(HM2, encoder_factory=LinearEncoder)),
    "HM²-R": partial(_predict_with_network, variant="untyped_links"),
    "HM²-A": partial(_predict_with_network, factory=partial(HM2, fusion_factory=ConcatFusion)),
    "HM²-B": _predict_without_triplet_loss,
    "HM² w/o m-m": partial(_predict_with_network, variant="no_colleagues"),
    "HM² w/o c-m": partial(_predict_with_network, variant="no_members"),
}
