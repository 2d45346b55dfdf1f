"""Fits a snapshot's valuation models: a Gaussian process and an ensemble per pool, feature set and fold."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from peerscope_model.catalog import Catalog
from peerscope_model.data.dataset import Dataset
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.snapshot import Snapshot, SnapshotWriter, save_dataclass
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.training.hm2 import HM2Ensemble, HM2Trainer
from peerscope_model.training.valuation_corpus import ValuationCorpus, create_converter
from peerscope_model.training.valuation_precompute import PrecomputedPredictions
from peerscope_model.training.valuation_tuning import TUNINGS_KEY, Hyperparameters, Tuning, load_tunings
from peerscope_model.valuation.comparables import CompsIndex
from peerscope_model.valuation.ensemble import HM2, average_logs
from peerscope_model.valuation.features import FeatureSet
from peerscope_model.valuation.financials import HAS_VALUE
from peerscope_model.valuation.fitting import MAX_EXAMPLES, FoldEstimates, PoolFitter, select_valued_rows
from peerscope_model.valuation.pool import (
    FOLD_COUNT,
    MIN_CALIBRATION_EXAMPLES,
    MODELS_KEY,
    UNSEEN_FOLD,
    FoldModel,
    Pool,
    ValuationModels,
    compute_holdout_mask,
)
from peerscope_model.valuation.precedents import is_deal
from peerscope_model.valuation.types import PoolBasis

MIN_VALIDATION_EXAMPLES = 100
MAX_THREAD_COUNT = 4  # each thread holds several [examples, examples] matrices
_ALL_FOLDS = range(UNSEEN_FOLD + 1)


def fit_valuation(
    writer: SnapshotWriter,
    dataset: Dataset,
    graph: RelationGraph,
    text_features: TextFeatures,
    canonical_rows: np.ndarray,
    *,
    previous: Snapshot | None = None,
    device: str = "cpu",
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> dict[str, float]:
    """Fit and write the models, reusing the hyperparameters of `previous` where they still apply.

    Return cross-validated metrics, for which higher is better; none if too few companies have a value.
    """
    converter = create_converter(dataset)
    valued_rows = select_valued_rows(dataset.companies, canonical_rows, converter, seed)
    valued_count = max((len(rows) for rows, _ in valued_rows.values()), default=0)
    # A backtest can have values where the current companies have none.
    if valued_count < MIN_CALIBRATION_EXAMPLES and dataset.history.filter(HAS_VALUE).is_empty():
        save_dataclass(
            writer, MODELS_KEY, ValuationModels(converter.currency, valued_count, None, {}, None, None)
        )
        return {}

    with _create_executor() as executor:
        progress("Reading descriptions for valuation", 0, 1)
        corpus = ValuationCorpus.from_dataset(
            dataset, graph, text_features, canonical_rows, seed, executor.map
        )
        tunings = load_tunings(previous)
        progress("Reading descriptions for valuation", 1, 1)

        fitters: dict[str, _PoolTrainer] = {
            basis: _PoolTrainer(corpus, basis, rows, values, tunings.get(basis))
            for basis, (rows, values) in valued_rows.items()
            if len(rows) >= MIN_CALIBRATION_EXAMPLES
        }
        deals = _index_deals(Catalog.open(writer), corpus, valued_rows)
        predictions = PrecomputedPredictions(
            corpus, {basis: fitter.pool for basis, fitter in fitters.items()}, deals
        )
        hm2_trainer, pools = HM2Trainer(writer, corpus, device, seed, progress), dict[str, Pool]()
        for basis, fitter in fitters.items():
            pool, hm2 = fitter.fit_models(hm2_trainer, executor, progress)
            predictions.add_pool(pool, hm2, executor, progress)
            pools[basis] = replace(pool, hm2=hm2.precomputed if hm2 else None)

    models = ValuationModels(
        converter.currency, valued_count, corpus.market, pools, deals, predictions.records
    )
    save_dataclass(writer, MODELS_KEY, models)
    save_dataclass(writer, TUNINGS_KEY, {basis: fitter.tuning for basis, fitter in fitters.items()})
    errors = np.abs([*fitter.held_out_errors for fitter in fitters.values()])
    if len(errors) < MIN_VALIDATION_EXAMPLES:
        return {}
    return {"valuation_within_half": float(np.mean(errors < np.log(1.5)))}


@contextmanager
def _create_executor() -> Iterator[Executor]:
    """Yield a thread pool, with torch and BLAS on one thread: small matrices parallelize best by task."""
    torch_thread_count = torch.get_num_threads()
    executor = ThreadPoolExecutor(min(torch_thread_count, MAX_THREAD_COUNT))
    try:
        torch.set_num_threads(1)
        with threadpool_limits(1, "blas"):
            yield executor
    finally:
        executor.shutdown(cancel_futures=True)
        torch.set_num_threads(torch_thread_count)


def _index_deals(
    catalog: Catalog, corpus: ValuationCorpus, valued_rows: dict[PoolBasis, tuple[np.ndarray, np.ndarray]]
) -> CompsIndex | None:
    rows = valued_rows["deal"][0].tolist() if "deal" in valued_rows else []
    if "unstated" in valued_rows:
        acquired_rows = np.intersect1d(
            valued_rows["unstated"][0], catalog.graph.find_latest_acquisitions()[1]
        )
        rows += [row for row in acquired_rows.tolist() if is_deal(catalog, row)]
    if not rows:
        return None
    deal_rows = np.array(rows, np.int64)
    return CompsIndex.from_financials(
        deal_rows, corpus.select_financials(deal_rows), corpus.text_features.take_rows(deal_rows)
    )


class _PoolTrainer:
    """Fits every model of one basis. The first `MAX_EXAMPLES` of `rows` are the training examples."""

    def __init__(
        self,
        corpus: ValuationCorpus,
        basis: PoolBasis,
        rows: np.ndarray,
        values: np.ndarray,
        previous_tuning: Tuning | None,
    ) -> None:
        financials, graph = corpus.select_financials(rows), corpus.market.graph
        index = CompsIndex.from_financials(
            rows, financials, corpus.text_features.take_rows(rows), graph.count_edges(rows, financials["day"])
        )
        rows, values = rows[:MAX_EXAMPLES], values[:MAX_EXAMPLES]
        examples, log_values = (
            corpus.build_inputs(rows).fill_dates(np.fmax.reduce(financials["day"])),
            np.log(values["equity"]),
        )

        carried = previous_tuning.carry_forward(corpus, rows, log_values) if previous_tuning else None
        reused_tuning, pinned_folds = carried or (None, {})
        canonical_rows = corpus.market.canonical_rows[rows].tolist()
        folds = np.array([pinned_folds.pop(row, i % FOLD_COUNT) for i, row in enumerate(canonical_rows)])
        # The remaining pinned companies are no longer examples.
        former_examples = np.array([list(pinned_folds), list(pinned_folds.values())], np.int64)
        self._reuses_tuning = reused_tuning is not None
        self.tuning = reused_tuning or Tuning.from_examples(corpus, rows, folds, log_values)
        self._fitter = PoolFitter(basis, index, examples, values, folds, former_examples, graph)
        self.pool = self._fitter.pool
        # Each example's out-of-fold log error, under the most informative feature set that includes it.
        self.held_out_errors = np.full(len(examples), np.nan)

    def fit_models(
        self, hm2_trainer: HM2Trainer, executor: Executor, progress: ProgressCallback
    ) -> tuple[Pool, HM2Ensemble | None]:
        """Return the fitted pool, and its HM² networks if enough examples have edges."""
        fitter, pool, hm2 = self._fitter, self.pool, None
        all_estimates = executor.map(self._estimate_folds, fitter.example_masks)
        if any(feature_set.has_edges for feature_set in fitter.example_masks):
            # Trains on this thread while the executor fits the processes.
            hm2 = hm2_trainer.train_ensemble(pool, fitter.examples, fitter.log_targets)

        fitted, stage = dict[str, list[FoldModel]](), f"Fitting valuation to {pool.basis} values"
        for feature_set in fitter.example_masks:
            progress(stage, len(fitted), len(fitter.example_masks))
            fitted[feature_set.name] = models = [
                self._fit_ensemble(feature_set, fold, estimates, hm2)
                for fold, estimates in enumerate(next(all_estimates))
            ]
            columns = pool.designs[feature_set.name].scaler.columns
            by_fold = [model.process.hyperparameters for model in models if model.process]
            if by_fold and len(columns) and not self._reuses_tuning:
                self.tuning.hyperparameters[feature_set.name] = Hyperparameters(columns, np.array(by_fold))
        progress(stage, len(fitted), len(fitted))
        return replace(pool, models=fitted), hm2

    def _estimate_folds(self, feature_set: FeatureSet) -> list[FoldEstimates]:
        tuned, design = self.tuning.hyperparameters.get(feature_set.name), self.pool.designs[feature_set.name]
        by_fold = {
            fold: tuned.align_to_columns(design.scaler.columns, fold) if tuned else None
            for fold in _ALL_FOLDS
        }
        return list(self._fitter.estimate_folds(feature_set, by_fold))

    def _fit_ensemble(
        self, feature_set: FeatureSet, fold: int, estimates: FoldEstimates, hm2: HM2Ensemble | None
    ) -> FoldModel:
        """Fit the ensemble of `fold`, and record its errors on that fold in `held_out_errors`."""
        fitter, folds, log_values = self._fitter, self.pool.folds, estimates.log_values
        if feature_set.has_edges and hm2:
            # Average the networks that were trained without both the example and this fold.
            network_mask = compute_holdout_mask(folds) & compute_holdout_mask(np.array([fold]))
            totals = np.where(network_mask, hm2.example_predictions, 0).sum(axis=0)
            with np.errstate(invalid="ignore"):
                log_values[:, HM2] = totals / network_mask.sum(axis=0)
        model = fitter.fit_ensemble(feature_set, fold, estimates)
        mask = fitter.example_masks[feature_set] & (folds == fold) & np.isnan(self.held_out_errors)
        averages = [average_logs(values, model.ensemble.weights.tolist()) for values in log_values[mask]]
        self.held_out_errors[mask] = averages - fitter.log_targets[mask]
        return model
