from random import Random

import pytest

from peerscope_model.catalog import find_canonical_rows
from peerscope_model.data.records import build_company_table

DESCRIPTION = "Bolt sells checkout software to online shops, and pays them the next day for every order."


def group_duplicate_ids(companies):
    groups = {}
    for company, canonical_row in zip(
        companies, find_canonical_rows(build_company_table(companies)), strict=True
    ):
        groups.setdefault(canonical_row, set()).add(company["id"])
    return sorted(map(sorted, groups.values()))


def build_pair(first, second):
    return [{"id": "one", "name": "Bolt"} | first, {"id": "two", "name": "Bolt"} | second]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"website": "bolt.example"}, {"name": "BOLT, Inc.", "website": "https://www.bolt.example/about"}),
        ({"website": "rides.example", "country": "EE"}, {"website": "rides.example/en", "country": "GB"}),
        ({"website": "market.example/b1"}, {"website": "http://market.example/b1/"}),
        ({"name": "Bolt Inc. (Class A)"}, {"name": "Bolt Inc. Class C Capital Stock"}),
        ({"name": "Bolt AB A"}, {"name": "Bolt AB B"}),
        ({"id": "BOLT"}, {"id": "BOLTA"}),
        ({"description": DESCRIPTION}, {"description": DESCRIPTION.upper(), "website": "bolt.example"}),
        ({"revenue": 1_234_500.0}, {"revenue": 1_234_500.0}),
    ],
)
def test_name_and_second_identifier_match(first, second):
    assert len(group_duplicate_ids(build_pair(first, second))) == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {}),
        ({"website": "bolt.example"}, {}),
        ({"website": "bolt.example"}, {"name": "Volt", "website": "bolt.example"}),
        ({"website": "market.example/b1"}, {"website": "market.example/b2"}),
        ({"website": "facebook.com"}, {"website": "facebook.com"}),
        ({"website": "facebook.com/bolt-one"}, {"website": "facebook.com/bolt-two"}),
        (
            {"description": DESCRIPTION, "website": "a.example"},
            {"description": DESCRIPTION, "website": "b.example"},
        ),
        ({"description": DESCRIPTION, "country": "EE"}, {"description": DESCRIPTION, "country": "US"}),
        ({"description": "Stealth startup"}, {"description": "Stealth startup"}),
        ({"revenue": 1e7}, {"revenue": 1e7}),
    ],
)
def test_name_or_domain_alone_does_not_match(first, second):
    assert len(group_duplicate_ids(build_pair(first, second))) == 2


@pytest.mark.parametrize("seed", range(10))
def test_exactly_the_generated_duplicates_are_found_in_any_order(seed):
    random, companies, expected_groups = Random(seed), [], []
    for index in range(40):
        name = random.choice(["Bolt", "Acme", "Orvane", f"Firm {index}"])
        site = random.choice([f"site{index}.example", f"market.example/shop{index}"])
        expected_groups.append([f"{index:02}-{copy}" for copy in range(random.choice([1, 1, 2, 3]))])
        for company_id in expected_groups[-1]:
            spelling = random.choice([name, name.upper(), f"{name}, Inc.", f"The {name} Company"])
            url = random.choice(["", "www.", "https://www."]) + site + random.choice(["", "/"])
            companies.append({"id": company_id, "name": spelling, "website": url})
    random.shuffle(companies)
    assert group_duplicate_ids(companies) == expected_groups


def test_find_duplicates_of_inline_company(build_catalog):
    catalog = build_catalog(
        build_pair({"website": "bolt.example"}, {"name": "Renamed", "description": DESCRIPTION})
    )
    assert catalog.find_duplicates({"name": "Bolt Ltd", "website": "bolt.example"}) == [0]
    assert catalog.find_duplicates({"name": "Bolt", "description": DESCRIPTION}) == []
    assert catalog.find_duplicates({"name": "Bolt", "description": DESCRIPTION}, include_possible=True) == [
        0,
        1,
    ]
    assert catalog.find_duplicates({"name": "Bolt", "website": "other.example"}, include_possible=True) == []
