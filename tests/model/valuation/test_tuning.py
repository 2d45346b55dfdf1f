"""A rebuild reuses the hyperparameters, without making estimates stale or leaking values."""

import numpy as np
import pytest

from peerscope_model.training.valuation_tuning import load_tunings
from peerscope_model.valuation import gaussian_process
from peerscope_model.valuation.financials import compute_checksum


def update_company(companies, company_id, /, **fields):
    return [company | fields if company["id"] == company_id else company for company in companies]


@pytest.fixture(scope="module")
def companies(generate_tables):
    return generate_tables(listed_count=50, startup_count=0)[0]


@pytest.fixture(scope="module")
def first_build(make_harness, companies):
    return make_harness(companies)


@pytest.fixture(scope="module")
def revalued_build(make_harness, companies):
    return make_harness(update_company(companies, "listed-021", equity_value=9e11))


@pytest.fixture
def tuning_calls(monkeypatch):
    calls, tune_hyperparameters = [], gaussian_process.tune_hyperparameters

    def record_call(*arguments):
        calls.append(arguments)
        return tune_hyperparameters(*arguments)

    monkeypatch.setattr(gaussian_process, "tune_hyperparameters", record_call)
    return calls


def test_unchanged_data_gives_same_results_without_tuning(first_build, make_harness, companies, tuning_calls):
    rebuild = make_harness(companies, previous=first_build)
    assert not tuning_calls
    for company in companies:
        assert rebuild.compute_result(company["id"]) == first_build.compute_result(company["id"])


def test_rebuild_fits_current_values(first_build, make_harness, companies, held_out_companies, tuning_calls):
    doubled = [company | {"equity_value": 2 * company["equity_value"]} for company in companies[2:]]
    rebuild = make_harness(doubled, previous=first_build)
    assert not tuning_calls
    fresh_build = make_harness(doubled)
    for company, _ in held_out_companies[:20]:
        original, rebuilt, fresh = (
            build.value_company(company).methods[1].value for build in (first_build, rebuild, fresh_build)
        )
        assert rebuilt == pytest.approx(2 * original, rel=0.2)
        assert rebuilt == pytest.approx(fresh, rel=0.1)


@pytest.mark.parametrize(
    "fields",
    [
        {"equity_value": None},
        {"id": "moved"},
        {"id": "moved", "name": "Moved", "description": "freight1"},
    ],
)
def test_value_used_in_tuning_does_not_leak_into_its_estimate(
    first_build, revalued_build, make_harness, companies, tuning_calls, fields
):
    # Without pinned folds, removing the first company would shift the others' folds.
    updated = update_company(companies[1:], "listed-021", **fields)
    original, revalued = (make_harness(updated, previous=build) for build in (first_build, revalued_build))
    assert not tuning_calls
    company_id = fields.get("id", "listed-021")
    assert original.estimate_equity(company_id) == revalued.estimate_equity(company_id)
    assert any(
        original.estimate_equity(other_id) != revalued.estimate_equity(other_id)
        for other_id in ("listed-025", "listed-029", "listed-033")
    )


def test_deleted_company_leaves_no_fingerprint_value_or_vector(first_build, make_harness, companies):
    before = load_tunings(first_build.snapshot)["market"]
    deleted = next(
        company for company in companies if compute_checksum(company["id"]) == before.fingerprints[0, 0]
    )
    rebuild = make_harness([company for company in companies if company is not deleted], previous=first_build)
    after = load_tunings(rebuild.snapshot)["market"]
    assert not after.fingerprints[:, 0].any()
    assert not after.probe_vectors[0].any()
    assert np.isnan(after.log_values[0])
    assert (after.fingerprints[:, 1:] == before.fingerprints[:, 1:]).all()


def test_drift_accumulates_across_rebuilds(first_build, make_harness, companies, tuning_calls):
    second_build = make_harness(companies[3:], previous=first_build)
    assert not tuning_calls
    make_harness(companies[6:], previous=second_build)
    assert tuning_calls


def test_changed_text_model_triggers_tuning(first_build, make_harness, companies, tuning_calls):
    make_harness(companies[1:], previous=first_build, same_text_model=False)
    assert tuning_calls


def test_changed_relative_values_trigger_tuning(first_build, make_harness, companies):
    factors = np.random.default_rng(0).lognormal(0, 0.5, len(companies))
    revalued = [
        company | {"equity_value": company["equity_value"] * factor}
        for company, factor in zip(companies, factors, strict=True)
    ]
    rebuild, fresh_build = make_harness(revalued, previous=first_build), make_harness(revalued)
    assert rebuild.compute_result("listed-007") == fresh_build.compute_result("listed-007")
