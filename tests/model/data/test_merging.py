import pytest

from peerscope_model.data.merging import RELATION_KEY, merge_fields, merge_links
from peerscope_model.data.money import ECB_RATES

SHARED = {"id": "a", "currency": "USD", "as_of": "2022-06-30", "revenue": 100.0, "ebitda": 20.0}


def test_inherited_amounts_are_converted_to_the_currency_of_new_ones():
    merged = merge_fields(SHARED, {"currency": "JPY", "revenue": 15_000.0}, "USD", ECB_RATES)
    assert (merged["currency"], merged["revenue"]) == ("JPY", 15_000.0)
    assert merged["ebitda"] == pytest.approx(20 * 136.3, rel=0.01)


def test_inherited_amounts_without_an_exchange_rate_are_unknown():
    assert "ebitda" not in merge_fields(SHARED, {"currency": "TWD", "revenue": 3_000.0}, "USD", ECB_RATES)


def test_currency_without_amounts_corrects_the_currency_of_inherited_ones():
    assert merge_fields(SHARED, {"currency": "EUR"}, "USD", ECB_RATES)["ebitda"] == 20.0


def test_new_equity_value_discards_the_inherited_enterprise_value():
    old = SHARED | {"equity_value": 400.0, "enterprise_value": 450.0}
    assert "enterprise_value" not in merge_fields(old, {"equity_value": 900.0}, "USD", ECB_RATES)
    assert merge_fields(old, {"revenue": 120.0}, "USD", ECB_RATES)["enterprise_value"] == 450.0


def test_link_supersedes_one_with_its_key_unless_that_has_another_date():
    undated = {"source": "a", "target": "b", "type": "investment"}
    earlier, later = undated | {"date": "2020"}, undated | {"date": "2022"}
    other_type = undated | {"type": "client"}
    assert merge_links([undated, earlier, other_type], [later], RELATION_KEY) == [earlier, other_type, later]
