"""Scores valuations against known values, and compares HM² with other models as its paper does."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import TypedDict

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
lazy from sklearn.metrics import precision_recall_fscore_support

from peerscope_model.catalog.duplicates import find_canonical_rows
from peerscope_model.data.dataset import Dataset
from peerscope_model.engine import Engine
from peerscope_model.errors import InsufficientDataError
from peerscope_model.evaluation.bootstrap import MetricEstimate, bootstrap_mean, bootstrap_metric
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.training.valuation_corpus import ValuationCorpus, create_converter
from peerscope_model.valuation.fitting import select_valued_rows
from peerscope_model.valuation.types import LevelResult, ValuationRequest
lazy from peerscope_model.evaluation.hm2 import COMPARISON_METHODS, ComparisonTask

TRAINING_SHARES = (0.1, 0.3, 0.5, 0.7)
MIN_COMPARISON_EXAMPLES = 100
MAX_COMPARISON_EXAMPLES = 3_000


class ComparisonRow(TypedDict):
    """One method's metrics at one training share, averaged over the random splits."""

    method: str
    training_share: float
    # Classification of the value's quartile. The last three are weighted by class size.
    accuracy: float
    precision: float
    recall: float
    f1: float
    mse: float  # of the log value


def evaluate_valuations(
    engine: Engine, labels: pl.DataFrame, progress: ProgressCallback = ignore_progress
) -> tuple[dict[str, MetricEstimate], int]:
    """Return bootstrapped metrics, and the number of companies that could not be valued.

    `labels` has a catalog row as `id`, and an `equity_value` in that company's currency.
    """
    outcomes, level_hits = [], []
    for index, (row, true_value) in enumerate(labels.select("id", "equity_value").iter_rows()):
        progress("Valuing", index, labels.height)
        subject = engine.get_stored_subject(row)
        request = ValuationRequest(currency=engine.get_company(subject).fields.get("currency"))
        try:
            result = engine.value_company(subject, request)
        except InsufficientDataError:
            continue
        interval = result["equity_value"]
        outcomes.append((interval["estimate"], interval["low"], interval["high"], true_value))
        level_hits.append(compute_level_accuracy([result["level"]], [true_value]))
    if not outcomes:
        return {}, labels.height

    table = np.array(outcomes)
    # Every metric is bootstrapped on the same resamples, so each resample is scored once.
    scores_by_resample: dict[bytes, dict[str, float]] = {}

    def compute_metric(name: str, indexes: np.ndarray) -> float:
        if (key := indexes.tobytes()) not in scores_by_resample:
            scores_by_resample[key] = score_estimates(*table[indexes].T)
        return scores_by_resample[key].get(name, math.nan)

    metrics = {
        name: bootstrap_metric(partial(compute_metric, name), len(table))
        for name in score_estimates(*table.T)
    }
    metrics["level_accuracy"] = bootstrap_mean(level_hits)
    return metrics, labels.height - len(outcomes)


def score_estimates(
    estimates: ArrayLike, lows: ArrayLike, highs: ArrayLike, true_values: ArrayLike
) -> dict[str, float]:
    """Return error and coverage metrics as fractions. `true_values` must all be in one currency."""
    estimate, low, high, actual = (
        np.asarray(column, float) for column in (estimates, lows, highs, true_values)
    )
    errors, covered_mask = np.abs(estimate / actual - 1), (low <= actual) & (actual <= high)
    metrics = {
        "median_error": np.median(errors),
        "within_15": np.mean(errors <= 0.15),
        "mse_log": np.mean(np.log(estimate / actual) ** 2),
        "quartile_accuracy": np.mean(assign_quartiles(estimate, actual) == assign_quartiles(actual, actual)),
        "coverage": covered_mask.mean(),
        "interval_ratio": np.median(high / low),
    }
    # Group by the estimate: no interval can have equal coverage conditional on the true value.
    quartiles = assign_quartiles(estimate, estimate)
    for quartile in np.unique(quartiles):
        metrics[f"coverage_size_{quartile + 1}"] = covered_mask[quartiles == quartile].mean()
    return {name: float(value) for name, value in metrics.items()}


def compute_level_accuracy(levels: Sequence[LevelResult], true_values: ArrayLike) -> float:
    """Return the fraction of `true_values`, each in its result's currency, in the most likely band.

    A point estimate shrinks toward the median, so that band predicts better than the estimate's quartile.
    """
    bands = (level["bands"][level["most_likely"]] for level in levels)
    pairs = zip(bands, np.asarray(true_values, float), strict=True)
    return float(np.mean([(band["low"] or 0) <= value < (band["high"] or np.inf) for band, value in pairs]))


def assign_quartiles(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the quartile of `reference`, from 0 to 3, that each value falls in."""
    return np.digitize(values, np.quantile(reference, [0.25, 0.5, 0.75]))


def compare_paper_methods(
    dataset: Dataset,
    text_features: TextFeatures,
    *,
    shares: Sequence[float] = TRAINING_SHARES,
    methods: Sequence[str] | None = None,
    repeats: int = 1,
    device: str = "cpu",
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> list[ComparisonRow]:
    """Reproduce tables 3 to 7 of the HM² paper on the dataset's largest pool, without statements.

    Each method is trained on each of `shares` of the examples, for `repeats` random splits.
    """
    canonical_rows = find_canonical_rows(dataset.companies)
    pools = select_valued_rows(dataset.companies, canonical_rows, create_converter(dataset), seed).values()
    if (valued_count := max((len(rows) for rows, _ in pools), default=0)) < MIN_COMPARISON_EXAMPLES:
        raise InsufficientDataError(
            f"Only {valued_count} companies have a value.",
            remedy=f"The comparison needs {MIN_COMPARISON_EXAMPLES} companies with an equity_value "
            "of one basis.",
        )
    rows, values = (array[:MAX_COMPARISON_EXAMPLES] for array in max(pools, key=lambda pool: len(pool[0])))
    graph = RelationGraph.from_dataset(dataset)
    corpus = ValuationCorpus.from_dataset(dataset, graph, text_features, canonical_rows, seed)
    task = ComparisonTask.from_corpus(corpus, rows, np.log(values["equity"]), device)

    table: list[ComparisonRow] = []
    runs = list(itertools.product(methods or COMPARISON_METHODS, shares))
    for method, share in runs:
        progress("Comparing valuation models", len(table), len(runs))
        splits = [_score_split(task, method, share, split_seed) for split_seed in range(seed, seed + repeats)]
        accuracy, precision, recall, f1, mse = np.mean(splits, axis=0).tolist()
        table.append(
            ComparisonRow(
                method=method,
                training_share=share,
                accuracy=accuracy,
                precision=precision,
                recall=recall,
                f1=f1,
                mse=mse,
            )
        )
    progress("Comparing valuation models", len(runs), len(runs))
    return table


def _score_split(task: ComparisonTask, method: str, training_share: float, seed: int) -> list[float]:
    """Return accuracy, precision, recall, F1 and MSE on one random split."""
    targets = task.log_values
    order = np.random.default_rng(seed).permutation(len(targets))
    training, held_out = np.split(order, [round(training_share * len(targets))])
    log_values, levels = COMPARISON_METHODS[method](task, training, held_out, seed)
    true_levels = assign_quartiles(targets[held_out], targets[training])
    weighted = precision_recall_fscore_support(true_levels, levels, average="weighted", zero_division=0)[:3]
    return [np.mean(levels == true_levels), *weighted, np.mean((log_values - targets[held_out]) ** 2)]
