"""A valuation as of a date uses only earlier links and comparables."""

from dataclasses import replace

import pytest

from peerscope_model.errors import InsufficientDataError


def build_acquisition(date):
    return {"source": "listed-000", "target": None, "type": "acquisition", "date": date}


def list_link_types(valuation):
    return [influence.link for influence in valuation.influences]


@pytest.mark.parametrize("date", ["2018-06-15", "2018-06-16", "2018-06", "2018", "2021"])
def test_link_possibly_on_or_after_as_of_is_ignored(harness, make_startup, date):
    expected = harness.value_company(make_startup(), as_of="2018-06-15")
    assert (
        harness.value_company(make_startup(relations=[build_acquisition(date)]), as_of="2018-06-15")
        == expected
    )


@pytest.mark.parametrize("date", ["2018-06-14", "2018-05", None])
def test_earlier_or_undated_link_is_used(harness, make_startup, date):
    valuation = harness.value_company(make_startup(relations=[build_acquisition(date)], as_of="2018-06-15"))
    assert ("listed-000", "acquirer") in [
        (influence.id, influence.link) for influence in valuation.influences
    ]


def test_acquired_company_is_valued_without_its_acquisition(harness):
    company = harness.catalog.get_company(harness.catalog.find_row("startup-020"))
    relations = [relation for relation in company.relations if relation["type"] != "acquisition"]
    stored = harness.value_company("startup-020")
    assert len(relations) < len(company.relations)
    assert stored.as_of == "2016-06-15"
    # The stored estimate is precomputed, and the other comes from the worker.
    estimate = harness.estimate_equity(replace(company, relations=relations))
    assert estimate == pytest.approx(stored.equity_value.estimate, rel=1e-4)
    assert "acquirer" not in list_link_types(stored)
    redated = replace(company, fields=company.fields | {"as_of": "2016-06-16"})
    assert "acquirer" in list_link_types(harness.value_company(redated))


def test_random_walks_ignore_later_links_of_other_companies(harness, make_startup):
    valuation = harness.value_company(make_startup(date="2010", as_of="2014-06-15"))
    neighbor_ids = [influence.id for influence in valuation.influences if influence.kind == "company"]
    investment_dates = {
        affiliation["company"]: affiliation["date"]
        for affiliation in harness.dataset.affiliations.iter_rows(named=True)
        if affiliation["party"] == "fund-0"
    }
    dates = [investment_dates[company_id] for company_id in neighbor_ids if company_id in investment_dates]
    assert len(dates) >= 3
    assert max(dates) <= "2013"


def test_as_of_excludes_later_comparables_and_hm2(harness, make_startup):
    valuation = harness.value_company(make_startup(), as_of="2014-06-15")
    assert valuation.as_of == "2014-06-15"
    assert max(peer.as_of for peer in valuation.comparables) == "2014-06-15"
    assert valuation.population.last_date == "2014-06-15"
    assert [method.name for method in valuation.methods] == ["comparables", "learned"]


def test_later_comparables_cause_warning_without_as_of(harness):
    valuation = harness.value_company("startup-008")
    later_count = sum(peer.as_of > "2012-06-15" for peer in valuation.comparables)
    prefix = f"{later_count} of the comparables are dated after"
    assert any(warning.startswith(prefix) for warning in valuation.warnings)


def test_as_of_excludes_later_named_peers(harness, inline_company):
    valuation = harness.value_company(inline_company, peers=["listed-008", "listed-009"], as_of="2021")
    assert [peer.id for peer in valuation.comparables] == ["listed-008"]
    assert "Listed 009 is left out: its value is dated after as_of." in valuation.warnings


def test_as_of_before_all_values_is_rejected(harness, inline_company):
    with pytest.raises(InsufficientDataError, match="later as_of") as error:
        harness.value_company(inline_company, as_of="1999")
    assert error.value.field == "as_of"


def test_undated_company_defaults_to_last_date_of_pool(harness, inline_company):
    assert harness.value_company(inline_company | {"as_of": None}).as_of == "2022-04-22"


def test_stale_comparables_are_flagged(harness, inline_company):
    old, recent = harness.value_company(inline_company, peers=["listed-008", "listed-009"]).comparables
    assert (old.stale, recent.stale) == (True, False)
    assert old.flags == ["Its value is 25 months older than the estimate."]
