from peerscope_model.data import schema
from peerscope_model.data.records import (
    Affiliation,
    CompanyFields,
    Relation,
    build_company_table,
    iter_company_fields,
    serialize_attributes,
)


def test_record_types_match_table_schemas():
    assert CompanyFields.__optional_keys__ == set(schema.COMPANIES)
    assert Relation.__optional_keys__ == {*schema.RELATIONS, "private"}
    assert Affiliation.__optional_keys__ == {*schema.AFFILIATIONS, "private"}


def test_company_fields_round_trip_through_table():
    companies = [{"id": "a", "keywords": ["x"], "attributes": {"tags": [1, "é"]}}, {"id": "b", "cash": 2.5}]
    assert list(iter_company_fields(build_company_table(companies))) == companies


def test_attribute_text_has_the_stored_format():
    attributes = {"é": 1e-7, "b": [1e16, -2.5e300, 1e15], "a": {"z": '\\"1e5', "1e5": None}}
    assert serialize_attributes(attributes) == (
        r'{"a":{"1e5":null,"z":"\\\"1e5"},"b":[1e+16,-2.5e+300,1000000000000000.0],"é":1e-7}'
    )
    assert serialize_attributes({}) is None
