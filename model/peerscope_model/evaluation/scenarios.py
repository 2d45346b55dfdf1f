"""Accuracy of scenarios on days when one company moved sharply, by a model of earlier prices."""

from collections import defaultdict

import numpy as np
import polars as pl

from peerscope_model.data.schema import parse_day_range
from peerscope_model.engine import Engine
from peerscope_model.evaluation.bootstrap import MetricEstimate, bootstrap_mean, bootstrap_metric
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.scenarios.graph import ScenarioGraph
from peerscope_model.scenarios.links import LinkPrior
from peerscope_model.scenarios.returns import ExcessReturns
from peerscope_model.scenarios.simulation import simulate_shocks
from peerscope_model.training.scenarios import RESULTS_PER_SHOCK, fit_shock_model


def evaluate_shocks(
    engine: Engine, labels: pl.DataFrame, progress: ProgressCallback = ignore_progress
) -> dict[str, MetricEstimate]:
    """Score the companies named for each shock. `labels` has `id` as rows, `date` and `change`.

    The share of them that `labels` lists with a shock in the same direction that day needs no prices. The
    other metrics need the history to have share prices on those days.
    """
    catalog, features = engine.catalog, engine.ranker.search_index.features
    shocks = [
        (row, parse_day_range(date)[1], change) for row, date, change in labels["id", "date", "change"].rows()
    ]
    days, prices = [day for _, day, _ in shocks], catalog.history.prices
    model, _ = fit_shock_model(features, ExcessReturns.from_prices(prices, min(days) - 1), progress)
    graph = ScenarioGraph(model, LinkPrior(features), catalog, engine.ranker.overlay_features.features, ())
    later_returns = ExcessReturns.from_prices(prices, max_periods=len(prices.days))
    shocked_rows = defaultdict(list)
    for row, day, change in shocks:
        shocked_rows[day, change > 0].append(row)

    allowed_mask, hit_rates, outcomes = catalog.select_rows().allowed_mask, [], []
    if len(prices.days):  # A company without prices has no outcome.
        allowed_mask = allowed_mask & (np.diff(prices.offsets) > 0)
    for index, (row, day, change) in enumerate(shocks):
        progress("Simulating shocks", index + 1, len(shocks))
        own_rows = np.array(catalog.get_duplicate_rows(row))
        result = simulate_shocks(graph, own_rows, np.full(len(own_rows), change), 1)
        rows = result.nodes[allowed_mask[result.nodes]]
        changes, _ = result.estimate_changes(rows)
        best = np.argsort(-np.abs(changes[:, 0]), kind="stable")[:RESULTS_PER_SHOCK]
        hit_rates.append(np.isin(rows[best], shocked_rows[day, change > 0]).sum() / RESULTS_PER_SHOCK)
        actual = _look_up_returns(later_returns, day, rows[best])
        if (known_mask := np.isfinite(actual)).any():
            actual, (estimates, lows, highs), sign = (
                actual[known_mask],
                changes[best[known_mask]].T,
                np.sign(change),
            )
            outcomes.append(
                (sign * actual.mean(), sign * estimates.mean(), np.mean((lows <= actual) & (actual <= highs)))
            )

    metrics = {"also shocked": bootstrap_mean(hit_rates)}
    if outcomes:
        actuals, predictions, coverages = np.array(outcomes).T
        metrics["spillover, %"] = bootstrap_mean(100 * actuals)
        metrics["actual over predicted"] = bootstrap_metric(
            lambda indexes: actuals[indexes].sum() / predictions[indexes].sum(), len(actuals)
        )
        metrics["interval coverage"] = bootstrap_mean(coverages)
    return metrics


def _look_up_returns(returns: ExcessReturns | None, day: float, rows: np.ndarray) -> np.ndarray:
    if returns is None or day not in returns.days:
        return np.full(len(rows), np.nan)
    columns = np.minimum(returns.rows.searchsorted(rows), len(returns.rows) - 1)
    return np.where(
        returns.rows[columns] == rows, returns.values[returns.days.searchsorted(day), columns], np.nan
    )
