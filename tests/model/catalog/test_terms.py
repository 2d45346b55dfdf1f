"""Term search and sorting, over a snapshot and later writes."""

import re
from random import Random

import numpy as np
import pytest

from peerscope_model.catalog.terms import describe_term_matches, match_terms, parse_terms
from peerscope_model.data.dataset import Company
from peerscope_model.errors import InvalidInputError

COMPANIES = [
    {"id": "abbreviation", "name": "Archway", "description": "R&D for U.S. agencies in St. Louis, in C++."},
    {"id": "arabic", "name": "Mada", "description": "بَرامِج المحاسبة"},
    {"id": "chinese", "name": "云账房", "description": "提供移动支付，宝贝商城和SaaS服务。"},
    {"id": "french", "name": "Société Générale", "description": "Cybersécurité. Cloud d’entreprise."},
    {"id": "hindi", "name": "Khata", "description": "छोटे व्यापारियों के लिए भुगतान।"},
    {"id": "japanese", "name": "Gasu", "description": "都市ガスと決済サービスを提供する。"},
    {"id": "keywords", "name": "Robotica", "keywords": ["machine", "learning", "supply-chain"]},
    {"id": "korean", "name": "Toss", "description": "간편 결제를 제공합니다."},
    {"id": "robots", "name": "Amazon.com", "description": "Machine learning for robots. Food, delivery."},
    {"id": "thai", "name": "Omise", "description": "บริการชำระเงินออนไลน์"},
]
WORDS = ["ab", "abc", "abcd", "b", "ba", "cab"]


def find_ids(catalog, required=(), alternatives=(), excluded=()):
    mask = match_terms(catalog.overlay, parse_terms(required, alternatives, excluded)) & catalog.live_mask
    return sorted(map(catalog.get_id, np.flatnonzero(mask).tolist()))


@pytest.fixture(scope="module", params=["snapshot", "written"])
def catalog(request, build_catalog):
    if request.param == "snapshot":
        return build_catalog(COMPANIES)
    return build_catalog([{"id": "other"}]).apply_changes([Company(fields) for fields in COMPANIES], [])


@pytest.mark.parametrize(
    ("term", "expected_ids"),
    [
        ("MACHINE learning", ["robots"]),
        ("learning machine", []),
        ("supply chain", ["keywords"]),
        ("robot", []),
        ("robot*", ["keywords", "robots"]),
        ("learning for rob*", ["robots"]),
        ("robots food", []),
        ("food delivery", []),
        ("food, delivery", ["robots"]),
        ("amazon", ["robots"]),
        ("societe generale", ["french"]),
        ("entreprise", ["french"]),
        ("r and d", ["abbreviation"]),
        ("U.S. agencies", ["abbreviation"]),
        ("St Louis", ["abbreviation"]),
        ("c++", ["abbreviation"]),
        ("c", []),
        ("支付", ["chinese"]),
        ("支付宝", []),
        ("saas", ["chinese"]),
        ("決済", ["japanese"]),
        ("ｶﾞｽ", ["japanese"]),
        ("カ", []),
        ("결제", ["korean"]),
        ("ชำระเงิน", ["thai"]),
        ("भुगतान", ["hindi"]),
        ("भुगत", []),
        ("برامج", ["arabic"]),
    ],
)
def test_term_matches_whole_words_in_any_script(catalog, term, expected_ids):
    assert find_ids(catalog, [term]) == expected_ids


@pytest.mark.parametrize("term", ["...", "a*", "ro*bot"])
def test_invalid_term_names_its_field(term):
    with pytest.raises(InvalidInputError) as error:
        parse_terms([], [], ["valid", term])
    assert error.value.field == "terms.none[1]"


def test_terms_equal_a_regular_expression_scan(build_catalog):
    random = Random(0)

    def generate_text(max_length):
        return " ".join(random.choices(WORDS, k=random.randint(1, max_length)))

    def generate_companies(ids):
        return [{"id": f"c{id}", "name": generate_text(2), "description": generate_text(8)} for id in ids]

    def has_term(fields, term):
        pattern = rf"\b{term[:-1]}" if term.endswith("*") else rf"\b{term}\b"
        return any(re.search(pattern, fields[column]) for column in ("name", "description"))

    stored, written = generate_companies(range(40)), generate_companies(range(30, 50))
    catalog = build_catalog(stored).apply_changes(list(map(Company, written)), ["c0", "c35"])
    current = {fields["id"]: fields for fields in stored + written if fields["id"] not in ("c0", "c35")}
    for _ in range(200):
        required, alternatives, excluded = (
            [generate_text(2) + random.choice(["", "", " abc*"]) for _ in range(random.randrange(3))]
            for _ in range(3)
        )
        assert find_ids(catalog, required, alternatives, excluded) == sorted(
            company_id
            for company_id, fields in current.items()
            if all(has_term(fields, term) for term in required)
            and (not alternatives or any(has_term(fields, term) for term in alternatives))
            and not any(has_term(fields, term) for term in excluded)
        )


def test_reason_quotes_the_passage_that_has_the_term():
    description = f"Founded in Oslo. {'Filler word ' * 60}with cold storage {'and more ' * 60}here. It ships."
    query = parse_terms(["cold storage"], ["fish*", "absent"], [])
    first, second = describe_term_matches({"description": description, "keywords": ["Fisheries"]}, query)
    assert first["items"] == ["cold storage"]
    assert "with cold storage and" in first["text"]
    assert len(first["text"]) < 300
    assert second["text"] == "Has “fish*” in its keywords: Fisheries"


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("column", ["employees", "name", "stage", "id"])
def test_pages_concatenate_to_the_sorted_rows(build_catalog, column, descending):
    random = Random(1)

    def generate_fields(index):
        values = {"employees": random.randrange(4), "name": random.choice(["alpha", "Beta", "gamma"])}
        values["attributes"] = {"stage": random.choice("AB")}
        return {"id": f"c{index}", **{key: value for key, value in values.items() if random.random() < 0.7}}

    stored, written = list(map(generate_fields, range(30))), list(map(generate_fields, range(25, 110, 7)))
    catalog = build_catalog(stored).apply_changes(list(map(Company, written)), ["c3"])
    values = {
        fields["id"]: fields.get(column, fields.get("attributes", {}).get(column))
        for fields in stored + written
        if fields["id"] != "c3"
    }
    known_ids = sorted(company_id for company_id in values if values[company_id] is not None)
    expected_ids = sorted(known_ids, key=lambda id: str(values[id]).lower(), reverse=descending)
    expected_ids += sorted(values.keys() - known_ids)

    order, ids, key = catalog.table.get_sort_order(column, descending, "USD"), [], None
    while rows := order.select_page(catalog.live_mask, key, 4).tolist():
        ids += map(catalog.get_id, rows)
        key = order.get_key(rows[-1])
    assert ids == expected_ids
