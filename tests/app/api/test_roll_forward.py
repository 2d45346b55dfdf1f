"""`last_value` in `/valuation`."""

import pytest

from peerscope_client.schemas.valuation import Valuation

TEASER = {"description": "Payroll software for small businesses.", "revenue": 4e7, "revenue_growth": 0.3}


@pytest.fixture(scope="module")
def month_ends(market):
    return market.history.drop_nulls("equity_value")["as_of"].unique().sort()


def post_valuation(api, last_as_of, **body):
    last_value = {"equity_value": 2e8, "as_of": last_as_of}
    return api.post("/valuation", json={"company": TEASER, "last_value": last_value, **body})


def test_last_value_is_carried_to_the_latest_date(api, month_ends):
    result = Valuation.model_validate(post_valuation(api, month_ends[-13]).json()).roll_forward
    assert (result.last_value, result.last_as_of) == (2e8, month_ends[-13])
    assert result.as_of >= month_ends[-1]
    assert result.adjustments[0].name == "peers"
    assert result.low < result.estimate < result.high


def test_filter_restricts_the_peers(api, engine, month_ends):
    body = post_valuation(api, month_ends[-13], filter={"country": "US"}).json()
    rows = [engine.catalog.find_row(peer["id"]) for peer in body["roll_forward"]["peers"]]
    assert set(engine.catalog.get_table(rows)["country"]) == {"US"}


def test_last_value_after_the_data_is_unchanged(api):
    body = post_valuation(api, "2026-12-31").json()
    assert body["roll_forward"]["estimate"] == 2e8
    assert any("dated after last_value.as_of" in warning for warning in body["warnings"])


@pytest.mark.parametrize("last_as_of", ["2026-12-31", "2099", "soon", ""])
def test_invalid_last_date_names_its_field(api, month_ends, last_as_of):
    response = post_valuation(api, last_as_of, as_of=month_ends[-1])
    assert response.status_code == 422
    assert "last_value.as_of" in response.text
