"""Fitting on returns with planted factors, and the properties of a simulation."""

import numpy as np
import polars as pl
import pytest

from peerscope import demo
from peerscope_model.catalog.history import History
from peerscope_model.data.dataset import Company, Dataset
from peerscope_model.evaluation.scenarios import evaluate_shocks
from peerscope_model.scenarios.graph import ScenarioGraph
from peerscope_model.scenarios.links import LinkPrior
from peerscope_model.scenarios.returns import ExcessReturns
from peerscope_model.scenarios.simulation import simulate_shocks
from peerscope_model.training.scenarios import fit_shock_model

GROUP_COUNT = 20


def generate_returns(seed, period_count, company_count):
    """Companies with the same row modulo GROUP_COUNT share a factor, which their descriptions don't show."""
    rng = np.random.default_rng(seed)
    factors = rng.standard_t(4, (period_count, GROUP_COUNT))[:, np.arange(company_count) % GROUP_COUNT]
    return (0.01 * (factors + rng.standard_t(4, (period_count, company_count)))).astype(np.float32)


def build_graph(engine, returns):
    features = engine.ranker.search_index.features
    model, metrics = fit_shock_model(features, returns)
    return ScenarioGraph(model, LinkPrior(features), engine.catalog, features.take_rows([]), ()), metrics


@pytest.fixture(scope="module")
def fitted(engine):
    count = engine.catalog.row_count
    return build_graph(
        engine, ExcessReturns(np.arange(count), generate_returns(0, 400, count), np.arange(400), 1)
    )


def estimate_all(graph, changes_by_row, days=1):
    rows = np.array(sorted(changes_by_row))
    result = simulate_shocks(graph, rows, np.array([changes_by_row[row] for row in rows]), days)
    return result.estimate_changes(np.arange(len(graph.live_mask)))[0], result


def test_adaptation_finds_the_planted_groups_and_calibrates(fitted):
    graph, metrics = fitted
    assert graph.model.is_calibrated and graph.model.adaptation_order > 0
    assert metrics["spillover_percent_order_2"] > 3 * metrics["spillover_percent_order_0"]

    returns = generate_returns(1, 600, len(graph.live_mask))
    periods, rows = np.nonzero(returns < -0.075)
    outcomes = []
    for period, row in zip(periods, rows, strict=True):
        changes, _ = estimate_all(graph, {row: returns[period, row]})
        best = np.argsort(changes[:, 0])[:10]
        (estimates, lows, highs), moves = changes[best].T, returns[period, best]
        in_group = best % GROUP_COUNT == row % GROUP_COUNT
        outcomes.append(np.mean([in_group, estimates, moves, (lows <= moves) & (moves <= highs)], axis=1))
    # As in the calibration, each period counts equally.
    group_share, predicted, actual, coverage = np.average(outcomes, 0, 1 / np.bincount(periods)[periods])
    assert group_share > 10 / GROUP_COUNT  # Ten times chance.
    assert 0.5 < actual / predicted < 2
    assert 0.7 < coverage < 0.9


@pytest.mark.parametrize("has_prices", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_effects_follow_the_shocks_and_have_a_path(engine, fitted, seed, has_prices):
    graph = fitted[0] if has_prices else build_graph(engine, None)[0]
    rng = np.random.default_rng(seed)
    rows, days = (
        rng.choice(len(graph.live_mask), rng.choice([1, 2, 40]), replace=False),
        rng.choice([1, 5, 250]),
    )
    changes, result = estimate_all(graph, dict.fromkeys(rows, -0.2), days)
    estimates, lows, highs = changes.T
    assert -0.2 - 1e-9 <= estimates.min() < 0 and estimates.max() <= 0
    assert (lows > -1).all() and (lows < estimates).all() and (estimates < highs).all()
    assert estimate_all(graph, dict.fromkeys(rows, -0.4), days)[0][:, 0].sum() < estimates.sum()
    assert estimate_all(graph, dict.fromkeys(rows, 0.2), days)[0][:, 0].min() >= 0
    assert not estimate_all(graph, dict.fromkeys(rows, 0.0), days)[0][:, 0].any()
    for row in result.nodes.tolist():
        path, weights = result.trace_path(row)
        assert path[0] in rows and path[-1] == row and len(set(path)) == len(path) == len(weights) + 1


def test_a_group_passes_on_more_than_one_member_and_opposite_shocks_cancel(fitted):
    graph, (target, first, second, *others) = fitted[0], range(3, 300, GROUP_COUNT)
    alone = estimate_all(graph, {first: -0.2})[0][target, 0]
    together = estimate_all(graph, dict.fromkeys([first, second, *others], -0.2))[0][target, 0]
    assert -0.2 <= together < 2 * alone < 0
    assert abs(estimate_all(graph, {first: -0.2, second: 0.25})[0][target, 0]) < abs(alone)


def test_written_companies_take_part_and_deleted_ones_do_not(engine):
    catalog = engine.catalog
    row = catalog.resolve_row(demo.STARTUP)
    description = catalog.get_fields(row)["description"]
    companies = [
        Company({"id": name, "name": name, "description": f"{description} {name}"}) for name in ("x", "y")
    ]
    changed = engine.apply_changes(companies, [demo.COMPETITOR])
    x, y = map(changed.catalog.find_row, "xy")
    graph = changed.create_scenario_graph()
    assert estimate_all(graph, {row: -0.2})[1].trace_path(x)[0] == [row, x]
    changes, result = estimate_all(graph, {x: -0.2})
    assert [result.trace_path(target)[0] for target in (row, y)] == [[x, row], [x, y]]
    assert changes[catalog.find_row(demo.COMPETITOR), 0] == 0


@pytest.mark.parametrize("step", [1, 30])
def test_returns_are_against_the_median_on_the_dates_that_most_companies_share(step):
    ids, days = list("abcdefg"), np.datetime64("2020-01-01") + 2 * step * np.arange(20)
    returns = np.random.default_rng(0).normal(0.01, 0.02, (20, 7))
    rows = [
        (ids[column], str(days[day]), price)
        for (day, column), price in np.ndenumerate(np.cumprod(1 + returns, 0))
    ]
    history = pl.DataFrame([*rows, ("a", "2020-01-02", 1e6)], ["id", "as_of", "share_price"], orient="row")
    prices = History.from_dataset(
        Dataset.from_tables(pl.DataFrame({"id": [*ids, "h"]}), history=history)
    ).prices
    result = ExcessReturns.from_prices(prices)
    assert result.rows.tolist() == list(range(7))
    assert result.values == pytest.approx((returns - np.median(returns, 1, keepdims=True))[1:], abs=1e-5)
    assert result.period_days == pytest.approx(2 * step * 5 / 7)
    assert ExcessReturns.from_prices(prices, last_day=days[5].astype(int)) is None


def test_evaluation_reads_the_outcomes_from_later_prices(engine):
    returns = ExcessReturns.from_prices(engine.catalog.history.prices)
    columns = np.abs(returns.values[-40:]).argmax(axis=1)
    labels = pl.DataFrame(
        {
            "id": returns.rows[columns],
            "date": returns.days[-40:].astype("datetime64[D]").astype(str),
            "change": returns.values[-40:][np.arange(40), columns],
        }
    )
    metrics = evaluate_shocks(engine, labels)
    assert metrics["spillover, %"].value > 0 and metrics["interval coverage"].labels == 40
    reversed_labels = labels.with_columns(-pl.col("change"))
    assert evaluate_shocks(engine, reversed_labels)["spillover, %"].value < 0
    assert evaluate_shocks(engine, labels.with_columns(date=pl.lit("2099-01-01"))).keys() == {"also shocked"}
