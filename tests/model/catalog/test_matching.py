"""Record linkage against a small catalog of fictional companies."""

from random import Random

import pytest

from peerscope_client.schemas.matching import DEFAULT_MIN_CONFIDENCE
from peerscope_model.catalog.name_parsing import extract_former_names, parse_names
from peerscope_model.data.dataset import Company
from peerscope_model.matching import Matcher, MatchQuery, parse_text_query

CHARGERS = (
    "Installs chargers for electric buses and trucks at depots, with billing for fleet operators and cities."
)
PAYROLL = "Payroll, pensions and timesheets for restaurants, with tax filing and tip pooling for waiters."
COMPANIES = [
    {
        "id": "QRVX",
        "name": "Quorvex Mobrand Corporation",
        "website": "https://corporate.quorvexmobrand.example",
    },
    {"id": "WDZ", "name": "The Wilt Dazney Company", "website": "dazney.example", "country": "US"},
    {"id": "JPX", "name": "JPMarlow Chace & Co.", "country": "US"},
    {"id": "IBT", "name": "International Brewing Tanks Corporation", "website": "ibt.example"},
    {"id": "PLUM", "name": "Plumtree Inc.", "country": "US"},
    {"id": "PLHR", "name": "Plumtree Hospitality REIT, Inc."},
    {"id": "MRX", "name": "Marrick & Co., Inc."},
    {
        "id": "NOVA",
        "name": "Novalith Platforms, Inc.",
        "description": "It was formerly known as Fablebook, Inc.",
    },
    {"id": "ZEDA", "name": "Zedmark Inc. Class A"},
    {"id": "ZEDB", "name": "Zedmark Inc. Class B"},
    {"id": "fund-2", "name": "Harrowgate Growth Fund II LP"},
    {"id": "renamed", "name": "Lumora", "attributes": {"former_names": ["Glowsmith"]}},
    {"id": "bolt-ee", "name": "Bolt", "website": "bolt.example", "country": "EE", "description": CHARGERS},
    {"id": "bolt-us", "name": "Bolt", "website": "boltpay.example", "country": "US", "description": PAYROLL},
    {"id": "tarnwick", "name": "Tarnwick", "website": "tarnwick.example", "status": "closed"},
    {"id": "tarnwick-stub", "name": "Tarn Wick"},
    {"id": "profile", "name": "Kelpwork", "website": "https://linkedin.com/company/kelpwork"},
    {"id": "chinese", "name": "云杉控股有限公司"},
    {"id": "japanese", "name": "カワセミ自動車株式会社"},
    {"id": "german", "name": "Müller Getriebebau GmbH & Co. KG"},
    # Words are weighted by their rarity among the stored companies.
    *({"id": f"filler{index}", "description": "Services for brewing and with care."} for index in range(300)),
]


@pytest.fixture(scope="module", params=["snapshot", "written"])
def catalog(request, build_catalog):
    if request.param == "snapshot":
        return build_catalog(COMPANIES)
    return build_catalog(COMPANIES[20:]).apply_changes(list(map(Company, COMPANIES[:20])), [])


def match_queries(catalog, queries):
    return Matcher(catalog).match_queries(queries, catalog.live_mask)


def find_id(catalog, query):
    query = parse_text_query(catalog, query) if isinstance(query, str) else MatchQuery(**query)
    (candidates,) = match_queries(catalog, [query])
    is_match = candidates and candidates[0].probability >= DEFAULT_MIN_CONFIDENCE
    return catalog.get_id(candidates[0].row) if is_match else None


@pytest.mark.parametrize(
    ("query", "expected_id"),
    [
        ("Plumtree Inc. Common Stock", "PLUM"),
        ("PLUMTREE INC /DE/", "PLUM"),
        ("Plumtree", "PLUM"),
        ("Plumtree Hospitality REIT Inc. Common Shares", "PLHR"),
        ("Wilt Dazney Company (The) Common Stock", "WDZ"),
        ("Dazney", "WDZ"),
        ("Dazney (Wilt) Co", "WDZ"),
        ("JP Marlow", "JPX"),
        ("Quorvex", "QRVX"),
        ("QuorvexMobrand", "QRVX"),
        ("Quorvex Mobrend Corp", "QRVX"),
        ("IBT", "IBT"),
        ({"name": "IBT"}, "IBT"),
        ("Intl Brewing Tanks", "IBT"),
        ("Fablebook", "NOVA"),
        ("Glowsmith Ltd", "renamed"),
        ("Maplewood LLC dba Lumora", "renamed"),
        ("Zedmark Inc. Class B Common Stock", "ZEDB"),
        ("Zedmark", "ZEDA"),
        ("Tarnwick", "tarnwick"),
        ("云杉", "chinese"),
        ("カワセミ", "japanese"),
        ("Muller Getriebebau", "german"),
        ("https://www.dazney.example/en/about", "WDZ"),
        ("ann@quorvexmobrand.example", "QRVX"),
        ("NYSE:MRX", "MRX"),
        ({"ticker": "MRX US Equity"}, "MRX"),
        ({"name": "New Brand", "website": "ibt.example"}, "IBT"),
        ({"website": "linkedin.com/company/kelpwork/"}, "profile"),
        ({"name": "Bolt", "country": "Estonia"}, "bolt-ee"),
        ({"name": "Bolt", "website": "www.boltpay.example"}, "bolt-us"),
        ({"name": "Bolt", "description": "Restaurant payroll and tax filing"}, "bolt-us"),
        ({"name": "Bolt", "id": "bolt-ee"}, "bolt-ee"),
        ({"description": CHARGERS}, "bolt-ee"),
        ({"name": "Plumtree", "id": "MRX", "country": "Atlantis", "website": "n/a"}, "PLUM"),
    ],
)
def test_row_matches_its_company(catalog, query, expected_id):
    assert find_id(catalog, query) == expected_id


@pytest.mark.parametrize(
    "query",
    [
        "Bolt",
        "Plumtree Leisure Group",
        "Plumtree Ads",
        "Quorvex Foundation",
        "Marrick KGaA",
        "Harrowgate Growth Fund III LP",
        "International Inc.",
        "Brewing",
        "Inc.",
        "I&BT",
        "",
        "ann@gmail.com",
        {},
        {"country": "US"},
        {"ticker": "MRX.L"},
        {"name": "Unrelated Mining", "ticker": "MRX"},
        {"name": "Unrelated Mining", "id": "bolt-ee"},
        {"name": "Tarnwick", "website": "another.example"},
        {"website": "linkedin.com/company/another"},
    ],
)
def test_absent_or_ambiguous_row_is_not_matched(catalog, query):
    assert find_id(catalog, query) is None


def test_deleted_company_is_not_replaced_by_one_with_a_longer_name(build_catalog):
    catalog = build_catalog(COMPANIES).apply_changes([Company({"id": "JPX", "name": "Orrin"})], ["PLUM"])
    assert [find_id(catalog, name) for name in ("Plumtree Inc.", "JP Marlow", "Orrin")] == [None, None, "JPX"]


def test_probabilities_are_valid_and_independent_of_other_rows(catalog):
    random = Random(0)
    words = [*fields["name"].split() for fields in COMPANIES[:20]] + [
        "(",
        ")",
        "dba",
        "&",
        "5%",
        "\x00",
        "😀",
    ]
    queries = [
        MatchQuery(
            " ".join(random.choices(words, k=random.randint(1, 4))),
            description=random.choice([None, PAYROLL]),
        )
        for _ in range(300)
    ]
    results = match_queries(catalog, queries)
    assert sum(map(bool, results)) > 50
    for query, candidates in zip(queries, results, strict=True):
        probabilities = [candidate.probability for candidate in candidates]
        assert probabilities == sorted(probabilities, reverse=True)
        assert sum(probabilities) < 1
        assert match_queries(catalog, [query]) == [candidates]


@pytest.mark.parametrize(
    ("name", "expected_key"),
    [
        ("Orvane Corp. 5.25% Series A Cumulative Preferred Stock", "orvane"),
        ("Orvane Holding N.V. New York Registry Shares", "orvaneholding"),
        ("Orvane Limited American Depositary Shares each representing two shares", "orvane"),
        ("Orvane Partners L.P. Common Units Representing Limited Partner Interests", "orvanepartners"),
        ("Orvane Acquisition Corp. Warrant", "orvaneacquisition"),
        ("Orvane Incorporated (Delaware)Common Stock REIT", "orvane"),
        ("Orvane Inc. Orvane Inc.", "orvane"),
        ("Orvane Corporation of America", "orvanecorporationamerica"),
        ("Orvane Digital Rights", "orvanedigitalrights"),
        ("PT Orvane Tbk", "orvane"),
        ("The Limited", "limited"),
    ],
)
def test_name_loses_only_its_legal_form_and_security_description(name, expected_key):
    assert parse_names(name)[0].key == expected_key


@pytest.mark.parametrize(
    ("description", "expected_names"),
    [
        (
            "It was formerly known as Bank of Arden, Inc. and changed its name in 2004.",
            ["Bank of Arden, Inc."],
        ),
        ("Orvane (formerly Quill Labs) makes pens. Orvane is in Oslo.", ["Quill Labs"]),
        ("Orvane acquired Inkwell, formerly known as Quill Labs.", []),
        ("It serves formerly incarcerated people.", []),
    ],
)
def test_former_names_are_extracted_from_a_description(description, expected_names):
    assert extract_former_names(description) == expected_names
