"""Precomputed predictions equal those computed at request time."""

import pytest

from peerscope_model.data.dataset import Company
from peerscope_model.training import valuation_precompute
from peerscope_model.valuation.prediction import Prediction


def flatten_result(result, path=""):
    if not isinstance(result, dict | list):
        return {} if path.endswith(".text") else {path: result}  # A rounded amount can differ.
    items = result.items() if isinstance(result, dict) else enumerate(result)
    return {**flatten_result(value, f"{path}.{key}") for key, value in items}


def assert_matches_request_time_result(harness, company_id, catalog=None, **options):
    """Compare with the result of the same request when precomputed records are ignored."""
    catalog = catalog or harness.catalog
    actual = flatten_result(harness.compute_result(company_id, catalog=catalog, **options))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Prediction, "from_precomputed", lambda *_: None)
        expected = flatten_result(harness.compute_result(company_id, catalog=catalog, **options))
    assert actual == {
        path: pytest.approx(value, rel=1e-4, abs=2e-4) if isinstance(value, float) else value
        for path, value in expected.items()
    }


@pytest.fixture
def predicted_rows(monkeypatch):
    """The rows for which `Prediction.from_subject` was called."""
    rows, from_subject = [], Prediction.from_subject

    def record_call(context, indexes):
        rows.append(context.subject.row)
        return from_subject(context, indexes)

    monkeypatch.setattr(Prediction, "from_subject", record_call)
    return rows


def test_precomputed_result_matches_request_time_result(harness):
    for company_id in [*list(harness.companies)[::3], "listed-001", "listed-001-b", "listed-002-b"]:
        assert_matches_request_time_result(harness, company_id)


@pytest.mark.parametrize(
    "options",
    [{"k": 40}, {"currency": "GBP"}, {"basis": "deal"}, {"add_peers": ["listed-030", "startup-031"]}],
)
def test_precomputed_result_matches_with_options(harness, options):
    for company_id in ("listed-009", "listed-014", "startup-020"):
        assert_matches_request_time_result(harness, company_id, **options)


def test_precomputed_result_matches_after_writes(harness):
    stored = harness.companies
    peer_ids = [peer.id for peer in harness.value_company("listed-009").comparables]
    revalued = Company(stored[peer_ids[0]] | {"equity_value": 9e9, "currency": "USD"})
    relation = {"source": "new", "target": "startup-020", "type": "competitor"}
    added = Company(
        stored["startup-023"] | {"id": "new", "name": "New", "description": "mining1"}, [relation]
    )
    duplicate = Company(stored["listed-011"] | {"id": "listed-011-b"})
    query_ids = ("listed-009", "listed-011", "listed-030", "startup-020", "startup-026", "startup-030")
    for deleted_ids in ((), peer_ids[1:3], [*peer_ids[1:9], "startup-027"]):
        catalog = harness.catalog.apply_changes([revalued, added, duplicate], deleted_ids)
        for company_id in query_ids:
            assert_matches_request_time_result(harness, company_id, catalog)
        comparables = harness.value_company("listed-009", catalog=catalog, currency="USD").comparables
        assert 9e9 in [peer.equity_value for peer in comparables]


def test_only_possible_duplicates_are_predicted_at_request_time(harness, predicted_rows):
    for company_id in harness.companies:
        harness.compute_result(company_id)
    assert {harness.catalog.get_id(row) for row in predicted_rows} == {"renamed"}


def test_build_skips_precomputation_above_pair_limit(
    make_harness, generate_tables, monkeypatch, predicted_rows
):
    tables = generate_tables(listed_count=20, startup_count=0)
    expected = make_harness(*tables).estimate_equity("listed-003")
    monkeypatch.setattr(valuation_precompute, "MAX_PAIR_COUNT", 399)
    assert make_harness(*tables).estimate_equity("listed-003") == pytest.approx(expected, rel=1e-4)
    assert predicted_rows == [3]
