"""`/buyers` and `/targets`."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hosting import assert_json, get_result_ids

from peerscope.demo import BANK, DESCRIPTION, LISTED, PEER, STARTUP, UNRELATED
from peerscope.services.deals import find_buyers
from peerscope.services.results import encode_json
from peerscope_client.schemas.deals import BuyersAnswer, BuyersRequest, TargetsAnswer


def ask(api, endpoint, company, **options):
    body = assert_json(api.post(f"/{endpoint}", json={"company": company, **options}))
    (BuyersAnswer if endpoint == "buyers" else TargetsAnswer).model_validate(body)
    return body


def get_reason(result, kind):
    return next(reason for reason in result["reasons"] if reason["kind"] == kind)


def test_serial_buyer_ranks_first_with_its_deals_as_reasons(api, market):
    body = ask(api, "buyers", PEER, k=10)
    acquired_ids = set(market.relations.filter(source=LISTED, type="acquisition")["target"])
    first = body["results"][0]
    assert (first["id"], first["deal_count"], first["first_time"]) == (LISTED, len(acquired_ids), False)
    assert len(acquired_ids.intersection(get_reason(first, "earlier_deals")["items"])) == 3
    assert (
        get_reason(first, "competitor")
        and "times the target's" in get_reason(first, "ability_to_pay")["text"]
    )
    assert body["method"] == "deal_history" and "too few dated acquisitions" in body["warnings"][0]
    first_time_buyers = [result for result in body["results"][:5] if result["first_time"]]
    assert first_time_buyers and {result["industry"] for result in first_time_buyers} == {"Payroll software"}


def test_teaser_gets_buyers_of_its_industry(api):
    results = ask(api, "buyers", {"description": DESCRIPTION}, k=5, explain=True)["results"]
    assert {result["industry"] for result in results} == {"EV charging"}
    assert "terms" in {reason["kind"] for reason in results[0]["reasons"]}


def test_without_deal_history_buyers_are_similar_and_larger(engine, market):
    engine, entries = replace(engine), engine.deal_ranker.entries
    no_deals = entries.acquisitions.select_deals(np.zeros(len(entries.acquisitions), bool))
    vars(engine)["deal_ranker"] = replace(engine.deal_ranker, entries=replace(entries, acquisitions=no_deals))
    state = SimpleNamespace(engine=engine, snapshot_id="", is_degraded=False, overlay_overflow=False)
    body = json.loads(encode_json(find_buyers(state, BuyersRequest(company=STARTUP, k=5))))
    assert body["method"] == "fit" and "fit and ability to pay" in body["warnings"][0]
    assert all(
        result["industry"] == "EV charging" and result["ownership"] == "public"
        for result in (
            market.companies.filter(id=company_id).row(0, named=True) for company_id in get_result_ids(body)
        )
    )


def test_targets_are_available_similar_and_smaller(api, market):
    results = ask(api, "targets", LISTED, k=10_000)["results"]
    assert len(results) == market.companies.filter(status="operating").height - 1
    assert {result["industry"] for result in results[:10]} == {"Payroll software"}
    assert all((result["employees"] or 0) < 2400 for result in results[:10])
    acquired = ask(api, "targets", LISTED, k=10_000, filter={"status": ["acquired"]})["results"]
    assert acquired and LISTED not in {result["acquirer_id"] for result in acquired}


def test_acquired_company_is_not_offered_to_its_owner(api, market):
    company_id = market.relations.filter(source=LISTED, type="acquisition")["target"][0]
    body = ask(api, "buyers", company_id, k=10_000)
    assert {LISTED, company_id}.isdisjoint(get_result_ids(body))
    assert any("acquired already" in warning for warning in body["warnings"])


@pytest.mark.parametrize("endpoint", ["buyers", "targets"])
def test_order_does_not_depend_on_k_and_filters_apply(api, endpoint):
    results = ask(api, endpoint, BANK, k=250)["results"]
    assert ask(api, endpoint, BANK, k=7)["results"] == results[:7]
    assert [result["score"] for result in results] == sorted(
        (result["score"] for result in results), reverse=True
    )
    filtered = ask(api, endpoint, BANK, k=5, filter={"country": ["DE"]}, fields=["revenue"])["results"]
    assert [result["country"] for result in filtered] == ["DE"] * 5 and "revenue" in filtered[0]
    assert not ask(api, endpoint, BANK, filter={"employees": {"min": 1e9}})["results"]


def test_inline_buyer_is_steered_by_its_own_deals(api, market):
    farming_ids = market.companies.filter(industry="Precision agriculture", status="closed")["id"].to_list()
    buyer = {"name": "Holdco", "description": "A holding company.", "employees": 9000}
    relations = [
        {"target": company_id, "type": "acquisition", "date": "2024"}
        for company_id in (UNRELATED, *farming_ids)
    ]
    results = ask(api, "targets", buyer | {"relations": relations}, k=5)["results"]
    assert {result["industry"] for result in results} == {"Precision agriculture"}
    assert UNRELATED not in [result["id"] for result in results]
    assert set(get_reason(results[0], "earlier_deals")["items"]) <= {UNRELATED, *farming_ids}


@pytest.mark.parametrize("prefix", ["", "/workspace"])
def test_written_companies_and_deals_take_part_at_once(start_replica, market, prefix):
    api = start_replica()
    company = (
        market.companies.filter(id=STARTUP).select("description", "sector", "industry").row(0, named=True)
    )
    company |= {"name": "Gridmoor", "employees": 20_000}
    assert api.put(f"{prefix}/companies/gridmoor", json=company).is_success

    def get_buyer():
        results = ask(api, "buyers", STARTUP, k=10)["results"]
        return next(result for result in results if result["id"] == "gridmoor")

    before, target_id = (
        get_buyer(),
        next(name for name in get_result_ids(ask(api, "targets", "gridmoor")) if name != STARTUP),
    )
    deal = {"source": "gridmoor", "target": target_id, "type": "acquisition", "date": "2025-01-15"}
    assert api.post(f"{prefix}/relations", json={"relations": [deal]}).is_success
    after = get_buyer()
    assert before["first_time"] and not after["first_time"] and after["score"] > before["score"]
    assert get_reason(after, "earlier_deals")["items"] == [target_id]
    assert after.get("private", False) == bool(prefix)
    assert target_id not in get_result_ids(ask(api, "targets", "ampervale", k=300))
    assert api.delete(f"{prefix}/companies/gridmoor").is_success
    assert "gridmoor" not in get_result_ids(ask(api, "buyers", STARTUP, k=300))
    assert target_id in get_result_ids(ask(api, "targets", "ampervale", k=300))
