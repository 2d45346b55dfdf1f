"""The ensemble estimate and its interval, end to end."""

import gc
import weakref

import numpy as np
import pytest

from peerscope_model.data.dataset import Company
from peerscope_model.errors import InsufficientDataError, UnavailableError
from peerscope_model.evaluation.valuation import score_estimates
from peerscope_model.valuation.valuer import Valuer


def build_teaser(company):
    return {name: company[name] for name in ("description", "currency", "revenue", "ebitda")}


def divide_amounts(company, divisor):
    names = ("revenue", "ebitda", "net_income", "book_value", "debt", "cash")
    return company | {name: company[name] / divisor for name in names} | {"employees": 3}


def compute_covered_mask(harness, companies):
    intervals = [harness.value_company(company["id"]).equity_value for company in companies]
    pairs = zip(intervals, companies, strict=True)
    return np.array([interval.low <= company["equity_value"] <= interval.high for interval, company in pairs])


def test_result_is_internally_consistent(harness):
    for company_id in list(harness.companies)[::3]:
        valuation = harness.value_company(company_id)
        equity, methods, bands = valuation.equity_value, valuation.methods, valuation.level.bands
        assert sum(method.weight for method in methods) == pytest.approx(1)
        assert sum(method.weight * method.value for method in methods) == pytest.approx(equity.estimate)
        assert 0 < equity.low < equity.estimate < equity.high
        assert sum(peer.weight for peer in valuation.comparables) == pytest.approx(1)
        assert sum(band.probability for band in bands) == pytest.approx(1)
        assert {peer.basis for peer in valuation.comparables} == {
            harness.companies[company_id]["value_basis"]
        }
        assert [method.name for method in methods][:2] == ["comparables", "learned"]


def test_held_out_error_is_low_and_coverage_is_near_80_percent(harness, held_out_companies):
    intervals = [harness.value_company(company).equity_value for company, _ in held_out_companies]
    columns = np.array([[interval.estimate, interval.low, interval.high] for interval in intervals]).T
    metrics = score_estimates(*columns, [true_value for _, true_value in held_out_companies])
    # The noise alone gives a median error of 15%, and 100 examples fix coverage to about ±10 points.
    assert metrics["median_error"] < 0.2
    assert 0.7 < metrics["coverage"] < 0.93


def test_peers_match_industry_and_size(harness, inline_company):
    def compute_mean_log_revenue(company):
        peers = harness.value_company(company, k=5).comparables
        assert [peer.industry for peer in peers] == ["Freight"] * 5
        return np.mean([np.log(peer.revenue) for peer in peers])

    small, large = divide_amounts(inline_company, 10), divide_amounts(inline_company, 0.1)
    assert compute_mean_log_revenue(small) < compute_mean_log_revenue(large)


@pytest.mark.parametrize(("k", "expected_count"), [(1, 1), (30, 30), (10_000, 100)])
def test_k_sets_comparable_count(harness, inline_company, k, expected_count):
    assert len(harness.value_company(inline_company, k=k).comparables) == expected_count


def test_interval_widens_with_fewer_inputs(harness, inline_company):
    statements_width = harness.compute_log_width(inline_company)
    teaser_width = harness.compute_log_width(build_teaser(inline_company))
    description_width = harness.compute_log_width(
        {"description": inline_company["description"]}, basis="market"
    )
    assert statements_width < teaser_width < description_width


def test_interval_covers_companies_without_description(make_harness, generate_tables):
    rng, companies = np.random.default_rng(0), generate_tables(listed_count=400, startup_count=0)[0]
    for company in companies[::5]:
        company |= {"description": None, "equity_value": company["equity_value"] * rng.lognormal(0, 0.4)}
    covered_mask = compute_covered_mask(make_harness(companies), companies)
    assert covered_mask[::5].mean() > 0.68  # 0.6 without the missing-description flag
    assert covered_mask.mean() < 0.85


def test_interval_widens_outside_population(harness, inline_company):
    small_company = divide_amounts(inline_company, 1000)
    typical, small = harness.value_company(inline_company), harness.value_company(small_company)
    assert (typical.population.outside, small.population.outside) == (False, True)
    assert typical.population.description.startswith("100 listed companies' market caps, dated 2020-03-31 to")
    assert harness.compute_log_width(small_company) > 2 * harness.compute_log_width(inline_company)


def test_interval_extends_below_truncated_population(make_harness, generate_tables):
    rng = np.random.default_rng(0)
    companies = generate_tables(listed_count=300, startup_count=0)[0]
    for company in companies:
        company["equity_value"] *= rng.lognormal(0, 0.5)
    companies.sort(key=lambda company: company["equity_value"])
    below_floor, above_floor = companies[:60], companies[60:]
    harness = make_harness([company | {"equity_value": None} for company in below_floor] + above_floor)
    assert compute_covered_mask(harness, below_floor).mean() > 0.7
    assert compute_covered_mask(harness, above_floor[::2]).mean() < 0.9


def test_warns_about_unknown_size_and_distant_recorded_value(harness, inline_company, make_startup):
    def has_warning(company, prefix):
        return any(warning.startswith(prefix) for warning in harness.value_company(company).warnings)

    assert has_warning(make_startup(funding_total=None), "No figure indicates the company's size")
    assert not has_warning(make_startup(), "No figure indicates the company's size")
    assert has_warning("listed-005", "The recorded value lies far outside")
    estimate = harness.estimate_equity(inline_company)
    assert not has_warning(inline_company | {"equity_value": estimate}, "The recorded value")


def test_teaser_is_valued_debt_free(harness, inline_company):
    teaser, full = harness.value_company(build_teaser(inline_company)), harness.value_company(inline_company)
    assert teaser.assumes_no_net_debt
    assert teaser.enterprise_value.estimate == pytest.approx(full.enterprise_value.estimate, rel=0.3)


def test_very_large_company_is_in_top_band_with_high_probability(harness, inline_company):
    level = harness.value_company(divide_amounts(inline_company, 0.03)).level
    assert level.most_likely == 3
    assert level.bands[3].probability > 0.9


def test_private_discount_applies_only_when_requested(harness, inline_company):
    private_company = inline_company | {"ownership": "private"}
    default = harness.value_company(private_company)
    discounted = harness.value_company(private_company, private_discount=0.25)
    assert default.equity_value == harness.value_company(inline_company).equity_value
    assert (default.private_discount, discounted.private_discount) == (0, 0.25)
    assert discounted.enterprise_value.estimate == pytest.approx(0.75 * default.enterprise_value.estimate)
    assert discounted.adjustments[-1].name == "private_discount"
    weighted_sum = sum(method.weight * method.value for method in discounted.methods)
    assert weighted_sum == pytest.approx(discounted.equity_value.estimate)


def test_investor_track_record_raises_startup_estimate(harness, make_startup):
    high, low = harness.value_company(make_startup("fund-0")), harness.value_company(make_startup("fund-4"))
    assert [method.name for method in high.methods] == ["comparables", "learned", "hm2"]
    assert (high.basis, high.enterprise_value) == ("deal", high.equity_value)
    assert high.equity_value.estimate > 2.5 * low.equity_value.estimate
    neighbors = {(influence.id, influence.kind, influence.link) for influence in high.influences}
    assert {("fund-0", "investor", "investor"), ("person-new", "person", "founder")} <= neighbors
    assert sum(influence.weight for influence in high.influences) == pytest.approx(1, abs=1e-3)


def test_exclude_removes_company_from_every_method(harness):
    before = harness.value_company("startup-020")
    neighbor_ids = [influence.id for influence in before.influences if influence.id.startswith("startup")]
    excluded_ids = [before.comparables[0].id, *neighbor_ids[:2]]
    after = harness.value_company("startup-020", exclude=excluded_ids)
    assert not set(excluded_ids) & {entry.id for entry in (*after.comparables, *after.influences)}
    for method_before, method_after in zip(before.methods[1:], after.methods[1:], strict=True):
        assert method_before.value != pytest.approx(method_after.value, rel=1e-4)


def test_excluding_whole_industry_widens_interval(harness, inline_company):
    freight_ids = [
        company["id"] for company in harness.companies.values() if company["industry"] == "Freight"
    ]
    teaser = build_teaser(inline_company)
    assert harness.compute_log_width(teaser, exclude=freight_ids) > 1.2 * harness.compute_log_width(teaser)


def test_writes_after_build_change_comparables(harness, inline_company):
    deleted_id = harness.value_company(inline_company).comparables[0].id
    added = harness.companies[deleted_id] | {"id": "added", "name": "Added", "website": None}
    catalog = harness.catalog.apply_changes([Company(added)], [deleted_id])
    peer_ids = [peer.id for peer in harness.value_company(inline_company, catalog=catalog).comparables]
    assert "added" in peer_ids
    assert deleted_id not in peer_ids


def test_valuer_does_not_retain_replaced_catalog(harness, inline_company):
    changed = harness.companies["listed-009"] | {"equity_value": 9e9}
    catalog = harness.catalog.apply_changes([Company(changed)], ())
    harness.value_company(inline_company, catalog=catalog, k=100)
    reference = weakref.ref(catalog)
    del catalog
    gc.collect()
    assert reference() is None


def test_stored_company_is_valued_without_worker(harness, make_startup):
    def raise_unavailable(task, items):
        raise UnavailableError("The worker is unavailable.")

    valuer = Valuer.from_snapshot(harness.snapshot, raise_unavailable, harness.text_features.take_rows)
    assert harness.value_company("startup-020", valuer=valuer) == harness.value_company("startup-020")
    degraded = harness.value_company("startup-020", valuer=valuer, exclude=["startup-030"])
    assert [method.name for method in degraded.methods] == ["comparables", "learned"]
    assert any("worker is unavailable" in warning for warning in degraded.warnings)
    with pytest.raises(UnavailableError):
        harness.value_company(make_startup(), valuer=valuer)


def test_basis_without_pool_is_rejected(harness, inline_company):
    with pytest.raises(InsufficientDataError, match="can support this basis: market, deal"):
        harness.value_company(inline_company, basis="round")


@pytest.mark.parametrize("valued_count", [0, 1, 4, 7])
def test_too_few_values_are_rejected_with_remedy(make_harness, generate_tables, inline_company, valued_count):
    companies = generate_tables(listed_count=12, startup_count=0)[0]
    unvalued = [company | {"equity_value": None} for company in companies[valued_count:]]
    harness = make_harness(companies[:valued_count] + unvalued)
    with pytest.raises(InsufficientDataError, match="at least 8 other companies with an equity_value"):
        harness.value_company(inline_company)


@pytest.mark.parametrize("seed", range(6))
def test_random_missing_fields_give_finite_intervals(make_harness, generate_tables, seed):
    rng = np.random.default_rng(seed)
    companies = generate_tables(seed, listed_count=int(rng.integers(9, 45)), startup_count=0)[0]
    optional_fields = sorted(set(companies[0]) - {"id", "name", "equity_value", "value_basis"})
    drop_rates = dict(zip(optional_fields, rng.choice([0, 0.4, 1], len(optional_fields)), strict=True))
    harness = make_harness(
        [
            {name: value for name, value in company.items() if rng.random() >= drop_rates.get(name, 0)}
            for company in companies
        ]
    )
    for company in [*list(harness.companies)[:9], {"description": "freight1"}, {"name": "X", "revenue": 1e6}]:
        equity = harness.value_company(company).equity_value
        assert 0 < equity.low < equity.estimate < equity.high < np.inf
