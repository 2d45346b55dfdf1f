import pytest

from peerscope.ingest import parse_company
from peerscope_model.errors import InvalidInputError


def test_json_company_equals_the_same_row_in_a_file(parse_content):
    raw = {
        "id": "007",
        "name": " Acme\u200b ",
        "keywords": "a|b",
        "country": "Germany",
        "employees": "11-50",
        "revenue": "€1.2B",
        "ebitda": "(45)",
        "revenue_growth": "12%",
        "as_of": "30 Jun 2011",
        "cash": "n/a",
    }
    row = parse_content(",".join(raw) + "\n" + ",".join(raw.values())).rows[0]
    del row["attributes"]  # A file import also preserves the range's original text.
    assert parse_company(raw).fields == row | {"cash": None}
    assert (row["revenue"], row["currency"], row["employees"]) == (1.2e9, "EUR", 31)


def test_unknown_keys_become_attributes_and_omitted_endpoints_are_filled():
    links = {"relations": [{"target": "b", "type": "Competitor"}], "affiliations": [{"party": "Ada"}]}
    company = parse_company({"id": "a", "stage": "Seed", "pe": float("nan"), **links})
    assert company.fields == {"id": "a", "attributes": {"stage": "Seed"}}
    assert company.relations == [
        {"source": "a", "target": "b", "type": "competitor", "weight": None, "date": None}
    ]
    assert (company.affiliations[0]["company"], company.affiliations[0]["kind"]) == ("a", "other")


@pytest.mark.parametrize(
    ("raw", "field"),
    [
        ({"name": ["A"]}, "name"),
        ({"employees": 2e9}, "employees"),
        ({"revenue": "12%"}, "revenue"),
        ({"revenue": float("inf")}, "revenue"),
        ({"revenue": "€5M", "currency": "USD"}, "revenue"),
        ({"currency": "GBp"}, "currency"),
        ({"country": "Narnia"}, "country"),
        ({"as_of": "01/02/2024"}, "as_of"),
        ({"value_basis": "hope"}, "value_basis"),
        ({"id": "a", "relations": [{"source": "b", "target": "c", "type": "x"}]}, "relations.0"),
        ({"affiliations": [{"kind": "person"}]}, "affiliations.0.party"),
    ],
)
def test_invalid_value_is_rejected_with_its_field(raw, field):
    with pytest.raises(InvalidInputError) as error:
        parse_company(raw)
    assert (error.value.field, bool(error.value.remedy)) == (field, True)
