import pytest
from hosting import assert_json, assert_problem, get_result_ids

from peerscope import demo
from peerscope_client.schemas.scenarios import ScenarioAnswer

SHOCK = {"company": demo.LISTED, "change": -0.2}


def post_scenario(api, **body):
    response = assert_json(api.post("/scenario", json={"shocks": [SHOCK], **body}))
    ScenarioAnswer.model_validate(response)
    return response


def test_the_most_affected_come_first_with_a_reason_for_each_link(api):
    response = post_scenario(api, k=30, explain=True)
    estimates = [result["change"]["estimate"] for result in response["results"]]
    assert len(estimates) == 30 and estimates == sorted(estimates) and estimates[-1] < 0
    assert response["results"][0]["industry"] == response["shocks"][0]["company"]["industry"]
    for result in response["results"]:
        assert (result["path"][0], result["path"][-1]) == (demo.LISTED, result["id"])
        assert len(result["reasons"]) == len(result["path"]) - 1 > 0
    assert get_result_ids(post_scenario(api, k=3)) == get_result_ids(response)[:3]
    assert {result["country"] for result in post_scenario(api, filter={"country": ["US"]})["results"]} == {
        "US"
    }


def test_a_portfolio_is_reported_whole_and_a_longer_horizon_is_less_certain(api):
    companies = [demo.BANK, {"name": "Teaser", "description": "Cloud payroll software."}, demo.LISTED]
    shocked, teaser, bank = post_scenario(api, companies=companies, k=1)["results"]
    assert (shocked["change"], shocked["path"]) == (
        dict.fromkeys(["estimate", "low", "high"], -0.2),
        [demo.LISTED],
    )
    assert (teaser["path"][-1], teaser["calibrated"], bank["id"]) == ("Teaser", False, demo.BANK)
    later = post_scenario(api, companies=[demo.BANK], days=20)["results"][0]["change"]
    assert later["low"] < bank["change"]["low"] < bank["change"]["high"] < later["high"]


def test_a_company_shock_overrides_a_filter_and_may_be_inline(api):
    sector = api.get(f"/companies/{demo.LISTED}").json()["sector"]
    shocks = [SHOCK, {"filter": {"sector": [sector]}, "change": 0.1}]
    response = post_scenario(api, shocks=shocks, companies=[demo.LISTED])
    assert response["results"][0]["change"]["estimate"] == -0.2 and response["shocks"][1]["company_count"] > 1
    assert sector not in {result["sector"] for result in post_scenario(api, shocks=shocks)["results"]}
    first, *_ = post_scenario(api, shocks=[{"company": {"description": demo.DESCRIPTION}, "change": -1}])[
        "results"
    ]
    assert (first["industry"], first["path"][0]) == ("EV charging", "shocks[0].company")


@pytest.mark.parametrize(
    ("shock", "status", "field"),
    [
        ({"change": -0.2}, 422, "shocks[0]"),
        (SHOCK | {"change": -20}, 422, "shocks[0].change"),
        (SHOCK | {"company": "No Such Firm"}, 404, "shocks[0].company"),
        ({"filter": {"employees": {"min": 1e9}}, "change": 0.1}, 422, "shocks[0].filter"),
    ],
)
def test_an_invalid_shock_is_named(api, shock, status, field):
    assert_problem(api.post("/scenario", json={"shocks": [shock]}), status, field)
