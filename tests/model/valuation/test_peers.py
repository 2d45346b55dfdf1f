"""Added peers, peers given as objects, precedents, and the adjustments against the peers."""

import math

import pytest

from peerscope_model.data.dataset import Company
from peerscope_model.errors import InvalidInputError


def build_peer(multiple, **fields):
    return {
        "revenue": 5e7,
        "ebitda": 1e7,
        "enterprise_value": multiple * 1e7,
        "revenue_growth": 0.1,
        **fields,
    }


def index_factors(valuation):
    return {adjustment.name: adjustment.factor for adjustment in valuation.adjustments}


def test_object_peers_give_their_median_multiple(harness):
    peers = [{"ebitda": 1e7, "enterprise_value": multiple * 1e7} for multiple in (8, 10, 15)]
    valuation = harness.value_company(
        {"description": "freight1", "revenue": 1.2e7, "ebitda": 2e6, "debt": 5e6}, peers=peers
    )
    assert [peer.id for peer in valuation.comparables] == ["peers[0]", "peers[1]", "peers[2]"]
    assert valuation.base_value == pytest.approx(20e6)
    assert valuation.equity_value.estimate == pytest.approx(15e6, rel=1e-3)


def test_object_peer_without_value_is_rejected(harness, inline_company):
    with pytest.raises(InvalidInputError, match="no value") as error:
        harness.value_company(inline_company, add_peers=[build_peer(9), {"revenue": 1e6}])
    assert error.value.field == "add_peers[1]"


@pytest.mark.parametrize(
    ("name", "fields", "is_above", "text"),
    [
        ("margin", {"ebitda": 3e6}, True, "Its EBITDA margin is 30.0%, against 20.0% for its peers."),
        ("margin", {"ebitda": 1.5e6}, False, "Its EBITDA margin is 15.0%, against 20.0% for its peers."),
        ("margin", {"ebitda": -1e6}, False, "Its EBITDA margin is -10.0%, against 20.0% for its peers."),
        (
            "growth",
            {"revenue_growth": 0.25},
            True,
            "Its revenue growth is 25.0%, against 10.0% for its peers.",
        ),
        (
            "growth",
            {"revenue_growth": 0.0},
            False,
            "Its revenue growth is 0.0%, against 10.0% for its peers.",
        ),
    ],
)
def test_adjustment_has_the_sign_of_the_difference_from_the_peers(harness, name, fields, is_above, text):
    company = {"description": "freight1", "revenue": 1e7, "ebitda": 2e6, "revenue_growth": 0.1} | fields
    valuation = harness.value_company(company, peers=[build_peer(multiple) for multiple in (8, 10, 15)])
    (adjustment,) = [entry for entry in valuation.adjustments if abs(math.log(entry.factor)) > 1e-3]
    assert (adjustment.name, adjustment.factor > 1, adjustment.text) == (name, is_above, text)


def test_added_peers_join_those_found_and_move_the_estimate_in_full(harness, inline_company):
    found = harness.value_company(inline_company)
    expensive_peers = [
        build_peer(found.multiples[1].median * 1.6, name=f"Mine {index}") for index in range(9)
    ]
    last_id = found.comparables[-1].id
    added = harness.value_company(inline_company, add_peers=[*expensive_peers, last_id])
    assert [peer.id for peer in added.comparables if "[" not in peer.id] == [
        peer.id for peer in found.comparables
    ]
    assert added.comparables[-1].weight == max(peer.weight for peer in added.comparables)
    assert added.enterprise_value.estimate > 1.1 * found.enterprise_value.estimate
    assert index_factors(added)["learned"] == pytest.approx(index_factors(found)["learned"])


def test_description_alone_gets_multiples_and_a_request_for_a_figure(harness, inline_company):
    description = {"description": inline_company["description"]}
    valuation = harness.value_company(description, basis="market")
    assert valuation.missing_figure == "revenue"
    assert valuation.multiples[0].median == pytest.approx(1, rel=0.3)
    assert valuation.equity_value.estimate < 0.1 * valuation.base_value
    assert valuation.equity_value.low < 0.01 * valuation.population.smallest
    assert harness.value_company(description | {"revenue": 1e6}, basis="market").missing_figure is None
    assert "unknown_size" not in index_factors(harness.value_company(description | {"ownership": "public"}))


def test_company_far_below_the_population_gets_its_peers_multiples(harness, inline_company):
    teaser = {"description": inline_company["description"], "revenue": 1.2e7, "ebitda": 2.4e6}
    valuation = harness.value_company(teaser)
    assert [method.name for method in valuation.methods] == ["comparables"]
    assert valuation.enterprise_value.estimate == pytest.approx(valuation.base_value, rel=0.1)
    assert "learned" in index_factors(harness.value_company(teaser | {"ownership": "public"}))


def test_precedents_are_similar_deals_with_their_buyers(harness, inline_company):
    precedents = harness.value_company(inline_company).precedents
    assert len(precedents) == 5
    for deal in precedents:
        stored = harness.companies[deal.id]
        assert (deal.industry, deal.buyer, deal.buyer_name) == ("Freight", "listed-000", "Listed 000")
        assert (deal.date, deal.equity_value) == (stored["as_of"], stored["equity_value"])
    assert "startup-020" not in [deal.id for deal in harness.value_company("startup-020").precedents]
    assert max(deal.date for deal in harness.value_company("startup-020", as_of="2015").precedents) < "2016"
    remaining = harness.value_company(inline_company, exclude=[precedents[0].id]).precedents
    assert precedents[0].id not in [deal.id for deal in remaining]


@pytest.mark.parametrize(
    ("basis", "acquisition_date", "is_precedent"),
    [("deal", None, True), (None, "2021-05", True), (None, "2019", False), ("round", "2021-05", False)],
)
def test_written_deal_is_a_precedent_at_once(harness, basis, acquisition_date, is_precedent):
    description = " ".join(harness.companies["listed-009"]["description"].split()[:9])
    fields = {
        "id": "sold",
        "name": "Sold",
        "description": description,
        "industry": "Freight",
        "as_of": "2021-03-01",
    }
    fields |= {"value_basis": basis, "equity_value": 8e7, "debt": 2e7, "revenue": 5e7}
    relation = {"source": "listed-001", "target": "sold", "type": "acquisition", "date": acquisition_date}
    catalog = harness.catalog.apply_changes([Company(fields, [relation] if acquisition_date else [])], ())
    deal = harness.value_company("listed-009", catalog=catalog, currency="USD").precedents[0]
    assert (deal.id == "sold") == is_precedent
    if is_precedent:
        assert (deal.buyer, deal.multiples) == (acquisition_date and "listed-001", {"ev_revenue": 2})
