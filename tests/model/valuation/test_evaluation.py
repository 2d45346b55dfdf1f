"""Valuation metrics, and the comparison of HM² with other models."""

import math

import pytest

from peerscope_model.errors import InsufficientDataError
from peerscope_model.evaluation.valuation import (
    compare_paper_methods,
    compute_level_accuracy,
    score_estimates,
)


def test_score_estimates_matches_expected_metrics():
    metrics = score_estimates([1.1, 40, 20, 100], [1.05, 5, 10, 50], [2.1, 50, 30, 200], [1, 10, 20, 100])
    assert metrics["median_error"] == pytest.approx(0.05)
    assert metrics["mse_log"] == pytest.approx((math.log(1.1) ** 2 + math.log(4) ** 2) / 4)
    assert (metrics["within_15"], metrics["quartile_accuracy"], metrics["coverage"]) == (0.75, 0.75, 0.75)
    assert (metrics["coverage_size_1"], metrics["coverage_size_4"]) == (0, 1)


def test_level_accuracy_counts_values_in_most_likely_band(harness, inline_company):
    level = harness.compute_result(inline_company)["level"]
    band = level["bands"][level["most_likely"]]
    inside, outside = band["low"] or 1, band["high"] or 1
    assert compute_level_accuracy([level] * 4, [inside, inside, inside, outside]) == 0.75


def test_every_compared_model_beats_median_baseline(make_market, generate_tables):
    market = make_market(*generate_tables(listed_count=0, startup_count=120))
    table = compare_paper_methods(market.dataset, market.text_features, shares=[0.7])
    baselines = ["KNN", "SVM", "MLP", "Boosted trees", "GraphSAGE", "GAT", "HGT"]
    ablations = [f"HM²-{suffix}" for suffix in ("N", "L", "FC", "R", "A", "B")]
    rows = {row["method"]: row for row in table}
    assert {*baselines, "HM²", *ablations} <= set(rows)
    for row in table:
        assert row["recall"] == pytest.approx(row["accuracy"])  # an identity for weighted recall
    median_row = rows.pop("Median")
    assert max(row["mse"] for row in rows.values()) < median_row["mse"]
    assert len({row["mse"] for row in rows.values()}) == len(rows)


def test_comparison_rejects_too_few_values(make_market, generate_tables):
    market = make_market(*generate_tables(listed_count=20, startup_count=0))
    with pytest.raises(InsufficientDataError, match="needs 100 companies"):
        compare_paper_methods(market.dataset, market.text_features)
