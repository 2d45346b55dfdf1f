"""Seeded property tests: the estimate and its bounds are monotone and continuous in a company's figures."""

import math
from dataclasses import replace
from itertools import pairwise
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from peerscope_model.valuation.bridge import DISTRESS_FRACTION, compute_equity_value, invert_bridge

PROFITS = ("gross_profit", "ebitda", "net_income", "free_cash_flow")
AMOUNTS = ("revenue", *PROFITS, "book_value", "total_assets", "debt", "cash")
OPTIONS = (
    {},
    {"k": 4},
    {"statistic": "harmonic_mean", "private_discount": 0.2},
    {"peers": ["listed-004", "listed-013", "listed-017", "listed-022"]},
    {"add_peers": ["listed-030"], "currency": "JPY"},
    {"as_of": "2023"},
)
KINDS = ("stored", "bank", "startup", "inline", "teaser", "sparse", "description")


class Case:
    """One random company and set of options. `compute_result` overrides some of its figures."""

    def __init__(self, harness, held_out_companies, kind, seed):
        rng = Random(f"{kind} {seed}")
        self._harness, self._options = harness, OPTIONS[(seed + KINDS.index(kind)) % len(OPTIONS)]
        stored_ids = {
            "stored": f"listed-{4 * rng.randrange(8, 25) + rng.randrange(3):03}",
            "bank": f"listed-{4 * rng.randrange(8, 25) + 3:03}",
            "startup": f"startup-{rng.randrange(70):03}",
        }
        fields = held_out_companies[4 * rng.randrange(50) + rng.randrange(3)][0]
        names = {
            "inline": fields,
            "teaser": ["revenue", "ebitda"],
            "sparse": rng.sample(sorted(fields.keys() & {*AMOUNTS, "employees"}), 3),
        }
        company = {name: fields[name] for name in ("description", *names.get(kind, ()))}
        if kind in stored_ids:
            company = harness.catalog.get_company(harness.catalog.find_row(stored_ids[kind]))
        self._subject = harness.build_subject(company, harness.catalog)
        self.fields, self.size = self._subject.company.fields, fields["revenue"]

    def compute_result(self, **overrides):
        company = replace(self._subject.company, fields=self.fields | overrides)
        subject = SimpleNamespace(**vars(self._subject) | {"company": company})
        return self._harness.compute_result(subject, supplied_columns=overrides, **self._options)

    def sweep_equity(self, name, amounts):
        """Return [amounts, 3]: the estimate and its bounds."""
        return np.array(
            [[*self.compute_result(**{name: amount})["equity_value"].values()] for amount in amounts]
        )


@pytest.fixture(scope="module", params=[(kind, seed) for kind in KINDS for seed in range(2)], ids=str)
def case(request, harness, held_out_companies):
    return Case(harness, held_out_companies, *request.param)


def assert_non_decreasing(values):
    assert (np.diff(values, axis=0) >= -1e-9 * values[1:]).all()


def test_equity_falls_with_debt_and_rises_with_cash(case):
    amounts = [factor * case.size for factor in (0, 1e-6, 0.1, 1, 3, 10, 1000)]
    assert_non_decreasing(case.sweep_equity("debt", amounts)[::-1])
    assert_non_decreasing(case.sweep_equity("cash", amounts))


@pytest.mark.parametrize("name", [*PROFITS, "revenue_growth"])
def test_value_is_monotone_and_continuous_through_zero(case, name):
    unit = 1 if name == "revenue_growth" else case.size
    values = case.sweep_equity(name, [factor * unit for factor in (-1, -0.2, -1e-9, 0, 1e-9, 0.05, 0.3, 2)])
    assert_non_decreasing(values)
    assert values[4] == pytest.approx(values[2], rel=1e-3, abs=1e-6 * case.size)


@pytest.mark.parametrize("name", ["revenue", "book_value", "total_assets"])
def test_value_has_no_jump_in_size(case, name):
    """Bisect toward the largest step. A jump, such as one peer replacing another, would keep its height."""
    points = {amount: case.sweep_equity(name, [amount])[0, 0] for amount in (0, case.size / 3, 3 * case.size)}
    for _ in range(14):
        low, high = max(
            pairwise(sorted(points)), key=lambda pair: abs(math.log(points[pair[1]] / points[pair[0]]))
        )
        middle = math.sqrt(low * high) or high / 1e4
        points = {low: points[low], middle: case.sweep_equity(name, [middle])[0, 0], high: points[high]}
    assert points[high] == pytest.approx(points[low], rel=5e-3)


def test_moderate_debt_changes_equity_one_for_one(case):
    unlevered = case.compute_result(debt=0.0, cash=0.0)
    if (enterprise_value := unlevered["enterprise_value"]) is None:
        assert case.compute_result(debt=1e12)["equity_value"] == unlevered["equity_value"]
        return
    # The request's figures are in the company's currency, and the result may be in another.
    value, rate = enterprise_value["estimate"], case.compute_result(debt=1.0, cash=0.0)["net_debt"]
    levered, insolvent = (case.compute_result(debt=factor * value / rate, cash=0.0) for factor in (0.6, 10))
    assert levered["enterprise_value"] == insolvent["enterprise_value"] == enterprise_value
    assert levered["equity_value"]["estimate"] == pytest.approx(0.4 * value)
    assert 0 < insolvent["equity_value"]["estimate"] < 0.01 * value
    if not case.fields.keys() & {"debt", "cash"}:
        assert case.compute_result()["equity_value"] == unlevered["equity_value"]


def test_base_value_times_factors_is_the_estimate(case):
    for overrides in ({}, {"ebitda": -case.size}, {"revenue": 0.0}, {"debt": 50 * case.size}):
        result = case.compute_result(**overrides)
        key = "enterprise_value" if result["enterprise_value"] else "equity_value"
        factors = [adjustment["factor"] for adjustment in result["adjustments"]]
        assert result["base_value"] * math.prod(factors) == pytest.approx(result[key]["estimate"], rel=1e-9)
        assert not any("nan" in adjustment["text"].split() for adjustment in result["adjustments"])

        weighted = [multiple for multiple in result["multiples"] if multiple["weight"]]
        implied = [entry["enterprise_value"] or entry["equity_value"]["estimate"] for entry in weighted]
        assert np.dot(implied, [entry["weight"] for entry in weighted]) == pytest.approx(result["base_value"])


def test_bridge_is_smooth_and_invertible():
    net_debts = np.linspace(-200, 900, 11_001)
    equity_values = np.array([compute_equity_value(100.0, net_debt) for net_debt in net_debts])
    slopes = np.diff(equity_values) / np.diff(net_debts)
    assert (slopes < 0).all()
    assert np.abs(np.diff(slopes)).max() < 0.02
    linear_mask = net_debts <= 100 * (1 - DISTRESS_FRACTION)
    assert equity_values[linear_mask] == pytest.approx(100 - net_debts[linear_mask])
    assert invert_bridge(equity_values, net_debts) == pytest.approx(100)
