from random import Random

import numpy as np
import pytest

from peerscope_model.errors import InvalidInputError

COMPANIES = [
    {
        "id": "a",
        "country": "DE",
        "revenue": 100.0,
        "currency": "EUR",
        "as_of": "2021",
        "keywords": ["AI", "B2B"],
    },
    {
        "id": "b",
        "country": "US",
        "revenue": 105.0,
        "currency": "USD",
        "attributes": {"rating": "BBB-", "pe": 9},
    },
    {"id": "c", "sector": "Cafés & Bars", "currency": "USD", "attributes": {"rating": "BBB", "listed": True}},
    {"id": "d", "country": "US", "status": "Out of Business"},
    {"id": "e", "country": "US", "status": "Closed won", "attributes": {"rating": 3, "boards": ["x", "y"]}},
]


@pytest.fixture(scope="module")
def catalog(build_catalog):
    return build_catalog(company | {"name": company["id"]} for company in COMPANIES)


def select_ids(catalog, filter, **options):
    selection = catalog.select_rows(filter, **options)
    return "".join(map(catalog.get_id, np.flatnonzero(selection.allowed_mask))), selection.unknown_count


@pytest.mark.parametrize(
    ("filter", "ids", "unknown_count"),
    [
        (None, "abce", 0),
        ({"country": [], "revenue": {"min": None}}, "abce", 0),
        ({"country": ["Germany", "fra"]}, "a", 1),
        ({"Country": "USA"}, "be", 1),
        ({"status": ["closed"]}, "d", 3),
        ({"sector": ["cafes and bars"]}, "c", 3),
        ({"keywords": ["ai"]}, "a", 3),
        ({"revenue": {"min": 110}}, "a", 2),  # 100 euros were 113 dollars.
        ({"revenue": {"min": 100, "max": 100, "currency": "eur"}}, "a", 2),
        ({"rating": ["bbb-", 3]}, "be", 1),
        ({"pe": [9]}, "b", 3),
        ({"listed": [True]}, "c", 3),
        ({"boards": ["y"]}, "e", 3),
    ],
)
def test_filter_selects_expected_ids(catalog, filter, ids, unknown_count):
    assert select_ids(catalog, filter) == (ids, unknown_count)


@pytest.mark.parametrize(
    ("filter", "message"),
    [
        ({"countrie": ["US"]}, "closest are country"),
        ({"country": ["Narnia"]}, "not a country"),
        ({"sector": {"min": 1}}, "holds categories"),
        ({"revenue": ["lots"]}, "holds numbers"),
        ({"revenue": {"min": 2, "max": 1}}, "above its max"),
        ({"revenue": {"least": 2}}, "no key 'least'"),
        ({"revenue": {"min": 2, "currency": "ZZZ"}}, "not a known currency"),
    ],
)
def test_invalid_filter_error_names_the_field(catalog, filter, message):
    with pytest.raises(InvalidInputError, match=message) as error:
        catalog.select_rows(filter)
    assert error.value.field.startswith(f"filter.{next(iter(filter))}")


def test_facets_list_values_and_ranges(catalog):
    facets = {facet.pop("column"): facet for facet in map(dict, catalog.get_facets())}
    assert facets["country"]["values"] == [{"value": "US", "count": 3}, {"value": "DE", "count": 1}]
    assert facets["revenue"] == {"kind": "money", "min": 105, "max": pytest.approx(113.26), "currency": "USD"}
    assert facets["pe"] == {"kind": "number", "min": 9, "max": 9}
    assert not {"id", "industry", "employees"} & set(facets)


@pytest.mark.parametrize("seed", range(3))
def test_random_filters_equal_reference_implementation(build_catalog, seed):
    random = Random(seed)
    choices = {"country": ["DE", "US", "JP"], "employees": range(9), "stage": "ABC", "score": [-1.5, 0, 2.25]}
    rows = [
        {name: random.choice(values) for name, values in choices.items() if random.random() < 0.8}
        for _ in range(80)
    ]
    closed = [random.random() < 0.1 for _ in rows]
    catalog = build_catalog(
        {"id": f"{index:02}", "name": "x", "status": "closed" if closed[index] else None, **row}
        | {"attributes": {name: row[name] for name in ("stage", "score") if name in row}}
        for index, row in enumerate(rows)
    )
    for _ in range(60):
        filter, accepted_values = {}, {}
        for name in random.sample(list(choices), random.randint(1, 4)):
            low, high = accepted_values[name] = filter[name] = sorted(random.choices(choices[name], k=2))
            if name in ("employees", "score"):
                filter[name] = {"min": low, "max": high}
                accepted_values[name] = [value for value in choices[name] if low <= value <= high]
        lenient_matches = [
            not is_closed
            and all(row[name] in values for name, values in accepted_values.items() if name in row)
            for row, is_closed in zip(rows, closed, strict=True)
        ]
        strict_matches = [
            is_match and set(filter) <= set(row) for row, is_match in zip(rows, lenient_matches, strict=True)
        ]
        selection = catalog.select_rows(filter)
        assert (selection.allowed_mask.tolist(), selection.unknown_count) == (
            strict_matches,
            sum(lenient_matches) - sum(strict_matches),
        )
        assert catalog.select_rows(filter, include_unknown=True).allowed_mask.tolist() == lenient_matches
