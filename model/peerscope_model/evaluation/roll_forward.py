"""Accuracy of values carried forward from an earlier date."""

import numpy as np
import polars as pl

from peerscope_model.engine import Engine
from peerscope_model.evaluation.bootstrap import MetricEstimate, bootstrap_mean, bootstrap_metric
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.valuation.roll_forward.types import RollForwardRequest
from peerscope_model.valuation.types import ValuationRequest


def evaluate_roll_forward(
    engine: Engine, labels: pl.DataFrame, progress: ProgressCallback = ignore_progress
) -> dict[str, MetricEstimate]:
    """Return the median error, that of leaving the value unchanged, and the coverage of the 80% interval.

    `labels` has the company's row as `id`, `last_value` on `last_as_of`, and `equity_value` on `as_of`.
    """
    catalog, intervals = engine.catalog, np.empty((labels.height, 3))
    labels = labels.sort("last_as_of", "as_of", maintain_order=True)  # the model caches recent periods
    for index, label in enumerate(labels.iter_rows(named=True)):
        subject = engine.get_stored_subject(label["id"])
        request = RollForwardRequest(
            last_value=label["last_value"],
            last_as_of=label["last_as_of"],
            currency=catalog.get_fields(label["id"]).get("currency") or catalog.currency,
            options=ValuationRequest(as_of=label["as_of"]),
            own_rows=engine.find_seed_rows([subject]),
        )
        result = engine.roll_forward_model.carry_value(subject, request)
        intervals[index] = result["estimate"], result["low"], result["high"]
        progress("Rolling values forward", index + 1, labels.height)
    (estimates, lows, highs), values = intervals.T, labels["equity_value"].to_numpy()
    return {
        "roll forward median error": _bootstrap_median_error(estimates, values),
        "roll forward median error, unchanged": _bootstrap_median_error(
            labels["last_value"].to_numpy(), values
        ),
        "roll forward 80% coverage": bootstrap_mean((lows <= values) & (values <= highs)),
    }


def _bootstrap_median_error(estimates: np.ndarray, values: np.ndarray) -> MetricEstimate:
    errors = np.abs(estimates / values - 1)
    return bootstrap_metric(lambda indexes: float(np.median(errors[indexes])), len(errors))
