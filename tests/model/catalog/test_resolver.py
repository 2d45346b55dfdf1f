from random import Random

import pytest

from peerscope_model.errors import AmbiguousNameError, NotFoundError

COMPANIES = [
    {"id": "007", "name": "Société Générale de Pompes S.A.", "website": "https://www.sgp.example/fr/"},
    {"id": "NA", "name": "Nanolith Ltd"},
    {"id": "HRB.A", "name": "Harbell Inc. (Class A)"},
    {"id": "HRB.B", "name": "Harbell Inc. (Class B)"},
    {"id": "bolt-ee", "name": "Bolt", "website": "bolt-rides.example", "employees": 4000},
    {"id": "bolt-us", "name": "Bolt Inc.", "website": "bolt-pay.example"},
    {"id": "boltons", "name": "Boltons Bakery"},
    {"id": "c0", "name": "Rapid Bolt", "employees": 90_000},
    {"id": "c1", "name": "Bramble Aero", "attributes": {"ticker": "LSE:BA", "former_names": ["Thorn Air"]}},
    {"id": "c2", "name": "Orvane Systems", "attributes": {"ticker": "NasdaqGS:ORVA"}},
    {"id": "c3", "name": "Spice Traders", "website": "market.example/spice"},
    {"id": "c4", "name": "Silk Traders", "website": "market.example/silk"},
    {"id": "c5", "name": "Pagely", "website": "facebook.com/pagely"},
    {"id": "c6", "name": "International Consolidated Widgets North"},
    {"id": "c7", "name": "International Consolidated Widgets South"},
]


@pytest.fixture(scope="module")
def catalog(build_catalog):
    return build_catalog(COMPANIES)


@pytest.mark.parametrize(
    ("query", "expected_id"),
    [
        ("007", "007"),
        ("NA", "NA"),
        ("societe generale de pompes", "007"),
        ("http://sgp.example/products?page=2", "007"),
        (" NANOLITH LIMITED ", "NA"),
        ("Harbell", "HRB.A"),
        ("Harbell Inc Class B", "HRB.B"),
        ("NYSE:HRB-B", "HRB.B"),
        ("bolt inc", "bolt-us"),
        ("www.bolt-rides.example", "bolt-ee"),
        ("orva", "c2"),
        ("NASDAQ:ORVA", "c2"),
        ("https://market.example/silk/", "c4"),
        ("International Consolidated Widgets South", "c7"),
    ],
)
def test_unique_identifier_resolves(catalog, query, expected_id):
    assert catalog.get_id(catalog.resolve_row(query)) == expected_id


@pytest.mark.parametrize(
    ("query", "expected_ids"), [("Bolt", ["bolt-ee", "bolt-us"]), ("market.example", ["c3", "c4"])]
)
def test_ambiguous_identifier_lists_matches(catalog, query, expected_ids):
    with pytest.raises(AmbiguousNameError) as error:
        catalog.resolve_row(query)
    assert [match["id"] for match in error.value.details["matches"]] == expected_ids


@pytest.mark.parametrize(
    ("query", "expected_id"), [("Orvane", "c2"), ("Orvain Systems", "c2"), ("Thorn Air", "c1")]
)
def test_close_name_is_suggested_but_not_resolved(catalog, query, expected_id):
    with pytest.raises(NotFoundError) as error:
        catalog.resolve_row(query)
    assert error.value.details["suggestions"][0]["id"] == expected_id


@pytest.mark.parametrize(
    "query", ["7", "NYSE:BA", "facebook.com", "market.example/tea", "", "\ud800", "x" * 9999]
)
def test_unknown_identifier_raises_not_found(catalog, query):
    with pytest.raises(NotFoundError):
        catalog.resolve_row(query)


@pytest.mark.parametrize(
    ("query", "expected_ids"),
    [
        ("bolt", ["bolt-ee", "bolt-us", "boltons", "c0"]),
        ("traders", ["c3", "c4"]),
        ("https://www.sg", ["007"]),
        ("SOCIÉTÉ G", ["007"]),
        ("nanolyth", ["NA"]),
        (" ", []),
    ],
)
def test_search_ranks_prefix_and_fuzzy_matches(catalog, query, expected_ids):
    assert [catalog.get_id(row) for row in catalog.search_rows(query, 10)] == expected_ids


@pytest.mark.parametrize("seed", range(3))
def test_name_variants_resolve_and_typos_do_not(build_catalog, seed):
    random = Random(seed)
    words = sorted({"".join(random.choices("bdfgklmnrt", k=4)) + "euo" for _ in range(120)})
    company_names = [" ".join(random.sample(words, random.randint(2, 5))) for _ in range(60)]
    catalog = build_catalog(
        {"id": f"c{index}", "name": f"{name.title()}, Inc."} for index, name in enumerate(company_names)
    )
    for index, name in enumerate(company_names):
        query = random.choice([str.upper, str.title, str])(name.replace("e", random.choice("eéëê")))
        query = query.replace(" ", random.choice([" ", "-", "  "])) + random.choice(
            ["", " Ltd.", " GmbH", " S.A."]
        )
        row = catalog.resolve_row(query)
        assert catalog.get_id(row) == f"c{index}"
        assert row in catalog.search_rows(name[: random.randint(5, len(name))], 60)

        typo_index = random.choice(
            [position for position, letter in enumerate(name) if position and letter != " "]
        )
        with pytest.raises(NotFoundError) as error:
            catalog.resolve_row(f"{name[:typo_index]}z{name[typo_index + 1 :]}")
        assert error.value.details["suggestions"][0]["id"] == f"c{index}"
