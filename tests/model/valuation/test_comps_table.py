"""The comps table, checked against values computed independently."""

import numpy as np
import pytest

from peerscope_model.data.dataset import Company
from peerscope_model.errors import InsufficientDataError
from peerscope_model.valuation import multiples as columns
from peerscope_model.valuation.chain import compute_comps
from peerscope_model.valuation.curve import build_default_curve

COLUMNS = ("equity_value", "debt", "cash", "revenue", "ebitda", "net_income", "book_value")
# In millions. Peers a to d have EV/revenue 1 to 4, EV/EBITDA 5 to 8, P/E 10 to 16 and P/B 2 to 5.
PEERS = {
    "a": (80, 30, 10, 100, 20, 8, 40),
    "b": (240, 70, 10, 150, 50, 20, 80),
    "c": (420, 10, 10, 140, 60, 30, 105),
    "d": (800, 50, 50, 200, 100, 50, 160),
    "loss": (200, 0, 0, 100, -10, -20, 50),
    "pence": (24_000, 70, 10, 150, 50, 20, 80),
    "thousands": (240, 70, 10, 0.15, 0.05, 0.02, 0.08),
    "quarter": (240, 70, 10, 10, 50, 20, 80),
    "low-margin": (300, 0, 0, 100, 50, 0.5, 100),
}


def build_fields(*millions, **fields):
    amounts = {name: value * 1e6 for name, value in zip(COLUMNS, millions, strict=True) if value is not None}
    return {"industry": "Freight", "currency": "USD", "as_of": "2022-04-22", **amounts, **fields}


TARGET = build_fields(None, 60, 20, 100, 40, 20, 50)


@pytest.fixture(scope="module")
def value_with_peers(harness):
    companies = [
        Company(build_fields(*millions, id=peer_id, name=peer_id, value_basis="market"))
        for peer_id, millions in PEERS.items()
    ]
    catalog = harness.catalog.apply_changes(companies, ())
    return lambda company=TARGET, peers="abcd", **options: harness.value_company(
        company, catalog=catalog, peers=list(peers), **options
    )


def index_multiples(valuation):
    return {multiple.name: multiple for multiple in valuation.multiples}


def test_named_peers_give_expected_multiples_and_estimate(value_with_peers):
    valuation = value_with_peers()
    multiples = index_multiples(valuation)
    revenue = multiples["ev_revenue"]
    assert [peer.multiples["ev_revenue"].value for peer in valuation.comparables] == [1, 2, 3, 4]
    assert [peer.weight for peer in valuation.comparables] == [0.25] * 4
    assert (revenue.lower_quartile, revenue.median, revenue.upper_quartile) == (1.75, 2.5, 3.25)
    assert revenue.harmonic_mean == pytest.approx(4 / (1 + 1 / 2 + 1 / 3 + 1 / 4))
    assert revenue.enterprise_value == pytest.approx(250e6)

    implied = {name: multiple.equity_value.estimate / 1e6 for name, multiple in multiples.items()}
    assert implied == pytest.approx({"ev_revenue": 210, "ev_ebitda": 220, "pe": 260, "pb": 175})
    assert [(method.name, method.weight) for method in valuation.methods] == [("comparables", 1)]
    assert 250e6 < valuation.base_value < 260e6
    assert valuation.enterprise_value.estimate == pytest.approx(valuation.equity_value.estimate + 40e6)


def test_statistic_selects_harmonic_mean(value_with_peers):
    price_to_book = index_multiples(value_with_peers(statistic="harmonic_mean"))["pb"]
    assert price_to_book.equity_value.estimate == pytest.approx(50e6 * 4 / (1 / 2 + 1 / 3 + 1 / 4 + 1 / 5))


def test_negative_metric_makes_multiple_not_meaningful(value_with_peers):
    valuation = value_with_peers(peers=[*"abcd", "loss"])
    cells = valuation.comparables[-1].multiples
    assert (cells["pe"].value, cells["pe"].status) == (None, "not_meaningful")
    assert cells["ev_ebitda"].reason == "Its EBITDA is not positive."
    assert [multiple.count for multiple in valuation.multiples] == [5, 4, 4, 5]

    summary = index_multiples(value_with_peers(TARGET | {"net_income": -1e6}))["pe"]
    assert (summary.equity_value, summary.reason) == (None, "The company's net income is not positive.")


@pytest.mark.parametrize("peer_id", ["pence", "thousands", "quarter"])
def test_peer_with_unit_error_is_flagged_and_unused(value_with_peers, peer_id):
    valuation = value_with_peers(peers=[*"abcd", peer_id])
    assert valuation.equity_value.estimate == pytest.approx(value_with_peers().equity_value.estimate)
    assert {cell.status for cell in valuation.comparables[-1].multiples.values()} == {"suspect"}
    assert "slip of unit" in valuation.comparables[-1].flags[0]
    assert any(peer_id in warning for warning in valuation.warnings)


def test_outlier_status_applies_to_one_multiple(value_with_peers):
    cells = value_with_peers(peers=[*"abcd", "low-margin"]).comparables[-1].multiples
    assert (cells["pe"].value, cells["pe"].status) == (600, "outlier")
    assert cells["pe"].reason == "42.9 times the peers' median."
    assert cells["ev_revenue"].status == "used"


@pytest.mark.parametrize(
    "fields",
    [
        {"industry": "Banks—Regional"},
        {"industry": "Insurance—Life", "total_assets": 2e8},
        {"industry": "Credit Services", "description": "Acme makes consumer loans."},
        {"industry": "Asset Management", "description": "Acme provides custody and fund administration."},
        {"industry": None, "description": "Acme offers custody, accounting and securities lending."},
        {"industry": None, "description": "Acme operates as the bank holding company for Acme Bank."},
    ],
)
def test_lenders_get_no_enterprise_multiples(value_with_peers, fields):
    valuation = value_with_peers(TARGET | fields)
    assert (valuation.enterprise_value, valuation.net_debt) == (None, None)
    assert [multiple.name for multiple in valuation.multiples if multiple.equity_value] == ["pe", "pb"]
    assert 175e6 < valuation.base_value < 260e6


@pytest.mark.parametrize("industry", ["Banking software", "Insurance Brokers", "Credit Services"])
def test_financial_suppliers_and_card_networks_get_enterprise_value(value_with_peers, industry):
    fields = {"industry": industry, "description": "Acme runs a payment network for financial institutions."}
    assert value_with_peers(TARGET | fields).enterprise_value is not None


def test_teaser_assumes_no_net_debt(value_with_peers):
    valuation = value_with_peers(build_fields(None, None, None, 100, 40, None, None))
    assert 250e6 < valuation.base_value < 260e6
    assert valuation.equity_value == valuation.enterprise_value
    assert valuation.assumes_no_net_debt
    assert not value_with_peers().assumes_no_net_debt


def test_peer_of_another_basis_gets_zero_weight(value_with_peers):
    valuation = value_with_peers(peers=[*"abcd", "startup-001"])
    assert valuation.equity_value.estimate == pytest.approx(value_with_peers().equity_value.estimate)
    assert valuation.comparables[-1].weight == 0
    assert "A deal price is not pooled with a market cap." in valuation.comparables[-1].flags


def test_share_classes_count_as_one_peer(value_with_peers):
    valuation = value_with_peers(peers=["listed-001", "listed-001-b", "renamed", "listed-002-b"])
    assert [peer.id for peer in valuation.comparables] == ["listed-001", "listed-002"]


def test_exclude_removes_named_peer(value_with_peers):
    assert [peer.id for peer in value_with_peers(exclude=["b"]).comparables] == ["a", "c", "d"]


def test_net_debt_above_enterprise_value_leaves_an_option_value(value_with_peers):
    valuation = value_with_peers(build_fields(None, 900, 0, 100, 40, None, None))
    assert 0 < valuation.equity_value.estimate < 0.02 * valuation.enterprise_value.estimate
    assert any("option on a recovery" in warning for warning in valuation.warnings)


def test_peers_that_are_all_unusable_are_rejected(value_with_peers):
    with pytest.raises(InsufficientDataError, match="No peer is usable"):
        value_with_peers(peers=["quarter"])


def generate_random_inputs(rng, peer_count):
    shape = (40, peer_count + 1, columns.FIRST_TRAIT + columns.TRAIT_COUNT)
    inputs = 1e6 * rng.lognormal(0, 1.5, shape) * rng.choice([1, 1, 1, 1, -1, np.nan], shape)
    inputs[..., columns.LENDER : columns.INCONSISTENT + 1] = rng.random((40, peer_count + 1, 2)) < 0.1
    return inputs[:, 0].copy(), np.tile(build_default_curve(), (40, 1)), inputs[:, 1:].copy()


@pytest.mark.parametrize("peer_count", [1, 2, 5, 12, 40])
def test_equal_weights_give_numpy_statistics(peer_count):
    inputs = generate_random_inputs(np.random.default_rng(peer_count), peer_count)
    comps = compute_comps(*inputs, np.full((40, peer_count), 1 / peer_count))
    uses = comps.cells[:, columns.USE]
    for company, multiple in zip(*(uses.any(axis=2) & (uses % 1 == 0).all(axis=2)).nonzero(), strict=True):
        values = comps.cells[company, columns.RATIO, multiple, uses[company, multiple] == 1]
        expected = [*np.quantile(values, [0.25, 0.5, 0.75]), 1 / np.mean(1 / values), len(values)]
        assert comps.statistics[company, multiple, :5] == pytest.approx(expected)


@pytest.mark.parametrize("peer_count", [5, 12, 40])
def test_table_ignores_peer_order_and_a_vanishing_weight(peer_count):
    rng = np.random.default_rng(peer_count)
    subjects, curves, peers = generate_random_inputs(rng, peer_count)
    peers[:, :3] = 1e6 * rng.lognormal(0, 0.3, peers[:, :3].shape)
    peers[:, :3, columns.LENDER : columns.INCONSISTENT + 1] = 0
    weights = rng.dirichlet(np.ones(peer_count - 1), 40)
    expected = compute_comps(subjects, curves, peers[:, :-1].copy(), weights)
    actual = compute_comps(
        subjects, curves, peers[:, ::-1].copy(), np.c_[np.full(40, 1e-12), weights[:, ::-1]]
    )
    assert actual.chains == pytest.approx(expected.chains, abs=1e-6, nan_ok=True)
