"""A company's own value never informs its estimate, directly or through a duplicate."""

import pytest

from peerscope_model.data.dataset import Company

REVALUED_IDS = ("listed-001", "listed-001-b", "renamed", "startup-010")


@pytest.fixture(scope="module")
def revalued_harness(make_harness, tables):
    """Models fitted on the same market, with the values of `REVALUED_IDS` multiplied by 30."""
    companies, relations, affiliations = tables
    companies = [
        company | {"equity_value": company["equity_value"] * 30} if company["id"] in REVALUED_IDS else company
        for company in companies
    ]
    return make_harness(companies, relations, affiliations)


def strip_known_value(valuation):
    """Return the result without the parts that compare the estimate with the recorded value."""
    warnings = [warning for warning in valuation.warnings if "The recorded value" not in warning]
    return valuation.model_dump(exclude={"known_value"}) | {"warnings": warnings}


def build_inline_copy(fields, *omitted):
    return {name: value for name, value in fields.items() if name not in (*omitted, "id", "equity_value")}


@pytest.mark.parametrize("company_id", REVALUED_IDS)
@pytest.mark.parametrize("options", [{}, {"as_of": "2023"}, {"exclude": ["listed-009", "startup-007"]}])
def test_stored_company_result_is_independent_of_its_value(harness, revalued_harness, company_id, options):
    before = harness.value_company(company_id, **options)
    after = revalued_harness.value_company(company_id, **options)
    assert strip_known_value(before) == strip_known_value(after)
    assert after.known_value.equity_value == pytest.approx(30 * before.known_value.equity_value)
    assert not {peer.id for peer in before.comparables} & set(REVALUED_IDS)


def test_changed_values_affect_other_companies(harness, revalued_harness):
    for company_id in ("listed-009", "startup-013"):
        assert harness.estimate_equity(company_id) != revalued_harness.estimate_equity(company_id)


@pytest.mark.parametrize(
    "omitted",
    [
        (),
        ("name", "website"),
        ("name", "website", "description"),
        ("name", "website", "description", "net_income", "book_value", "debt", "cash"),
        ("name", "website", "revenue", "ebitda", "net_income", "book_value", "debt", "cash"),
    ],
)
def test_inline_copy_is_independent_of_stored_value(harness, revalued_harness, omitted):
    copy = build_inline_copy(harness.companies["listed-001"], *omitted)
    assert strip_known_value(harness.value_company(copy)) == strip_known_value(
        revalued_harness.value_company(copy)
    )


def test_near_duplicate_description_is_independent_of_stored_value(harness, revalued_harness):
    stored = harness.companies["startup-010"]
    copy = build_inline_copy(stored, "name") | {"description": stored["description"].partition(" ")[2]}
    assert strip_known_value(harness.value_company(copy)) == strip_known_value(
        revalued_harness.value_company(copy)
    )


def test_value_in_request_only_sets_known_value(harness, inline_company):
    unvalued = harness.value_company(inline_company)
    valued = harness.value_company(inline_company | {"equity_value": 1e9, "enterprise_value": 2e9})
    assert strip_known_value(unvalued) == strip_known_value(valued)
    assert unvalued.known_value is None
    assert valued.known_value.gap == pytest.approx(valued.equity_value.estimate / 1e9 - 1)


def test_unvalued_share_class_is_estimated_without_valued_class(harness):
    valuation = harness.value_company("listed-002-b")
    assert valuation.equity_value == harness.value_company("listed-002").equity_value
    assert valuation.known_value.equity_value == harness.companies["listed-002"]["equity_value"]


def test_edited_or_deleted_company_is_independent_of_its_snapshot_value(harness, revalued_harness):
    def compute_results(harness):
        stored = harness.companies["listed-001"]
        edited = Company(stored | {"name": "Rebranded", "revenue": 7e8, "website": None})
        after_edit = harness.value_company("listed-001", catalog=harness.catalog.apply_changes([edited], ()))
        after_deletion = harness.value_company(
            build_inline_copy(stored), catalog=harness.catalog.apply_changes([], REVALUED_IDS)
        )
        return strip_known_value(after_edit), strip_known_value(after_deletion)

    assert compute_results(harness) == compute_results(revalued_harness)


def test_duplicates_of_subject_are_dropped_from_named_peers(harness):
    valuation = harness.value_company(
        "listed-001", peers=["listed-001-b", "renamed", "listed-009", "listed-017"]
    )
    assert [peer.id for peer in valuation.comparables] == ["listed-009", "listed-017"]
    assert sum("the company itself" in warning for warning in valuation.warnings) == 2


def test_boilerplate_description_matches_no_duplicate(make_harness, generate_tables):
    text = "A company that provides goods and services to its customers in many countries around the world."
    companies = generate_tables(listed_count=12, startup_count=0)[0]
    harness = make_harness([company | {"description": text} for company in companies])
    assert len(harness.value_company({"description": text, "revenue": 5e8}).comparables) == 12


def test_copy_written_after_build_is_not_a_comparable(harness):
    copy = Company(harness.companies["listed-009"] | {"id": "copy", "name": "Copy", "website": None})
    catalog = harness.catalog.apply_changes([copy], ())
    assert (
        harness.value_company("listed-009", catalog=catalog).methods
        == harness.value_company("listed-009").methods
    )
