import gc
import weakref
from random import Random

import numpy as np
import pytest

from peerscope_model.catalog.ids import NO_ROW
from peerscope_model.data.dataset import Company
from peerscope_model.errors import AmbiguousNameError, NotFoundError

NAMES = ["Bolt", "Bolt Inc.", "Acme", "Orvane", "Ledgerly", "Shiftly"]
FILTERS = [None, {"country": ["DE"]}, {"employees": {"min": 3}, "stage": ["A"]}, {"status": ["closed"]}]


def generate_fields(random, company_id):
    fields = {
        "website": random.choice(["a.example", "b.example", f"{company_id}.example"]),
        "country": random.choice(["DE", "US"]),
        "employees": random.randrange(9),
        "status": random.choice(["closed", "open", "open"]),
        "attributes": {"stage": random.choice("AB")},
    }
    populated = {name: value for name, value in fields.items() if random.random() < 0.8}
    return {"id": company_id, "name": random.choice(NAMES), **populated}


def list_live_rows(catalog):
    return sorted(np.flatnonzero(catalog.live_mask).tolist(), key=catalog.get_id)


def describe_companies(catalog):
    """Run every company query, and return the results by id, since rows differ between catalogs."""

    def get_ids(rows):
        return sorted(map(catalog.get_id, rows))

    def resolve_ids(text):
        try:
            return get_ids(catalog.get_duplicate_rows(catalog.resolve_row(text)))
        except (AmbiguousNameError, NotFoundError) as error:
            return type(error)

    rows = list_live_rows(catalog)
    return {
        "table": catalog.get_table(rows).rows(),
        "summaries": catalog.get_summaries(rows),
        "duplicates": [get_ids(catalog.get_duplicate_rows(row)) for row in rows],
        "resolved": [resolve_ids(text) for text in [*NAMES, *(f"c{index}.example" for index in range(30))]],
        "search": [get_ids(catalog.search_rows(name[:3], 99)) for name in NAMES],
        "filtered": [
            (get_ids(np.flatnonzero(selection.allowed_mask)), selection.unknown_count)
            for selection in map(catalog.select_rows, FILTERS)
        ],
        "facets": sorted(catalog.get_facets(), key=lambda facet: facet["column"]),
    }


def describe_relations(catalog):
    """Run every relation query, and return the results by id."""
    rows = list_live_rows(catalog)

    def sort_relations(relations):
        return sorted((link["source"], link["target"], link["type"], link["date"]) for link in relations)

    return [
        (
            catalog.get_summaries([row]),
            sort_relations(catalog.get_relations(row)),
            sort_relations(catalog.get_relations(row, "acquisition")),
            [sort_relations(catalog.get_relations_between(row, other)) for other in rows if other != row],
            sorted(map(catalog.get_id, catalog.get_linked_rows(row).tolist())),
            sorted(map(catalog.get_id, catalog.get_competitor_rows(row))),
        )
        for row in rows
    ]


def test_overlay_lists_changed_rows_and_tombstones(build_catalog):
    base = build_catalog({"id": company_id, "name": company_id} for company_id in "abcd")
    changed = [Company({"id": company_id, "name": "Changed"}) for company_id in ("new", "c", "b", "a")]
    overlay = base.apply_changes(changed, ["d", "b", "unknown"]).overlay
    assert overlay.changed_rows.tolist() == [4, 2, 0]
    assert [company.id for company in overlay.changed_companies] == ["new", "c", "a"]
    assert overlay.deleted_rows.tolist() == [1, 3]
    assert overlay.stale_rows == {0, 1, 2, 3, 4}
    assert overlay.row_indexes.tolist() == [2, -1, 1, -1, 0]
    assert [overlay.get_index(row) for row in (0, 1, 4, NO_ROW)] == [2, -1, 0, -1]
    assert not any(array.flags.writeable for array in (overlay.live_mask, overlay.changed_rows))
    assert not base.overlay.stale_rows


@pytest.mark.parametrize("seed", range(6))
def test_catalog_with_changes_equals_rebuilt_catalog(build_catalog, seed):
    random = Random(seed)
    companies = {f"c{index}": generate_fields(random, f"c{index}") for index in range(20)}
    base, changed, deleted = build_catalog(companies.values()), {}, set()
    initial_results = describe_companies(base)
    for _ in range(2):
        for company_id in (f"c{index}" for index in random.sample(range(30), 7)):
            if random.random() < 0.3:
                companies.pop(company_id, None)
                deleted.add(company_id)
            else:
                companies[company_id] = generate_fields(random, company_id)
                changed[company_id] = Company(companies[company_id])
                deleted.discard(company_id)
        expected = describe_companies(build_catalog(companies.values()))
        assert describe_companies(base.apply_changes(changed.values(), deleted)) == expected
    assert describe_companies(base) == initial_results


def test_changed_names_form_new_duplicate_groups(build_catalog):
    def build_fields(company_id, name):
        return {"id": company_id, "name": name, "website": "one.example"}

    base = build_catalog([build_fields("a", "Acme"), build_fields("b", "Bolt"), build_fields("c", "Cedar")])
    names = {"b": "Acme", "c": "Cedar", "m": "Cedar", "x": "New", "y": "New", "z": "Bolt"}
    catalog = base.apply_changes([Company(build_fields(*item)) for item in names.items()], [])
    groups = [catalog.get_duplicate_rows(catalog.find_row(company_id)) for company_id in "acxz"]
    assert ["".join(map(catalog.get_id, rows)) for rows in groups] == ["ab", "cm", "xy", "z"]


@pytest.mark.parametrize("seed", range(8))
def test_changed_relations_equal_rebuilt_catalog_at_both_endpoints(build_catalog, seed):
    random = Random(seed)

    def generate_relations(company_id, count):
        for other_id in random.sample(sorted(companies.keys() - {company_id}), count):
            source, target = random.sample([company_id, other_id], 2)
            yield {
                "source": source,
                "target": target,
                "type": random.choice(["competitor", "acquisition", "supplier"]),
                "date": str(random.randrange(1000, 9999)),
            }

    def find_relations(company_id):
        return [link for link in relations if company_id in (link["source"], link["target"])]

    companies = {f"c{index}": {"id": f"c{index}", "name": f"C{index}"} for index in range(12)}
    relations = [*generate_relations(company_id, 2) for company_id in companies]
    base, changed_ids, deleted_ids = build_catalog(companies.values(), relations), set(), set()
    endpoints = {
        *(link["source"], link["target"]) for link in find_relations("c0") if link["type"] == "competitor"
    }
    assert set(map(base.get_id, base.get_competitor_rows(0))) == endpoints - {"c0"}
    for _ in range(3):
        changed_id, deleted_id = f"c{random.randrange(15)}", random.choice(sorted(companies))
        companies[changed_id] = {"id": changed_id, "name": f"Renamed {random.random()}"}
        relations = [link for link in relations if link not in find_relations(changed_id)[::2]]
        relations += generate_relations(changed_id, 2)
        changed_ids.add(changed_id)
        deleted_ids.discard(changed_id)
        if deleted_id != changed_id and random.random() < 0.5:
            relations = [link for link in relations if link not in find_relations(deleted_id)]
            del companies[deleted_id]
            deleted_ids.add(deleted_id)
        changed = [
            Company(companies[company_id], find_relations(company_id))
            for company_id in sorted(changed_ids - deleted_ids)
        ]
        expected = describe_relations(build_catalog(companies.values(), relations))
        assert describe_relations(base.apply_changes(changed, deleted_ids)) == expected


def test_top_relations_of_hub_reflect_changes(build_catalog):
    def build_relation(target, relation_type, weight):
        return {"source": "hub", "target": target, "type": relation_type, "weight": weight, "date": None}

    def get_top_targets(catalog):
        top_relations, omitted_count = catalog.get_top_relations(catalog.find_row("hub"), 4)
        return "".join(sorted(relation["target"] for relation in top_relations)), omitted_count

    relations = [build_relation("a", "competitor", None)]
    relations += [build_relation(target, "news", index + 1.0) for index, target in enumerate("bcdefg")]
    base = build_catalog([{"id": name, "name": name} for name in ("hub", *"abcdefg")], relations)
    assert get_top_targets(base) == ("aefg", 3)
    assert get_top_targets(base.apply_changes([], ["g", "b"])) == ("adef", 1)
    changed = [
        Company({"id": "f", "name": "f"}),
        Company({"id": "n", "name": "n"}, [build_relation("n", "news", 9.0)]),
    ]
    assert get_top_targets(base.apply_changes(changed, [])) == ("aegn", 3)
    changed_hub = Company({"id": "hub", "name": "Hub"}, relations[:-1])
    assert get_top_targets(base.apply_changes([changed_hub], [])) == ("adef", 2)


def test_replaced_catalog_is_freed_without_garbage_collection(build_catalog):
    random = Random(0)
    base = build_catalog([generate_fields(random, f"c{index}") for index in range(9)])
    gc.disable()
    try:
        catalog = base.apply_changes([Company(generate_fields(random, "c1"))], ["c2"])
        describe_companies(catalog)
        catalog.search_rows("b", 5)
        references = [
            weakref.ref(array)
            for array in (catalog.live_mask, catalog.canonical_rows, catalog.select_rows().allowed_mask)
        ]
        del catalog
        assert [reference() for reference in references] == [None] * 3
    finally:
        gc.enable()


def test_links_and_latest_acquirer_reflect_changes(build_catalog):
    def build_acquisition(acquirer_id, date):
        return {"source": acquirer_id, "target": "t", "type": "acquisition", "weight": None, "date": date}

    def get_acquirer(catalog):
        return catalog.get_summaries([catalog.find_row("t")])[0]["acquirer"]

    acquisitions = [build_acquisition("a", "2020"), build_acquisition("b", "2011")]
    affiliation = {
        "company": "t",
        "party": "Ada",
        "kind": "person",
        "role": None,
        "weight": 0.5,
        "date": None,
    }
    companies = [{"id": company_id, "name": company_id.upper()} for company_id in "abt"]
    base = build_catalog(companies, acquisitions, [affiliation])
    assert base.get_company(2) == Company({"id": "t", "name": "T"}, acquisitions, [affiliation])
    assert get_acquirer(base) == "A"
    assert get_acquirer(base.apply_changes([], ["a"])) == "B"
    assert get_acquirer(base.apply_changes([Company({"id": "a", "name": "A"})], ["b"])) is None
    new_acquirer = Company({"id": "n", "name": "New"}, [build_acquisition("n", "2024")])
    assert get_acquirer(base.apply_changes([new_acquirer], [])) == "New"


def test_party_affiliations_reflect_changes(build_catalog):
    def build_affiliation(company_id, party_id="Alder"):
        return {"company": company_id, "party": party_id, "kind": "investor"}

    def get_portfolio(catalog, limit=9):
        affiliations = catalog.find_party_affiliations(["Alder", "Nobody"], limit)
        return "".join(affiliation["company"] for affiliation in affiliations)

    companies = [{"id": name, "name": name, "employees": 900 if name == "d" else 1} for name in "abcde"]
    base = build_catalog(companies, [], [*map(build_affiliation, "acd"), build_affiliation("e", "Birch")])
    assert (get_portfolio(base), get_portfolio(base, 2)) == ("dac", "da")
    assert base.find_party_affiliations([], 2) == []
    changed = [
        Company({"id": "a", "name": "a"}),
        Company({"id": "n", "name": "n"}, [], [build_affiliation("n")]),
    ]
    assert get_portfolio(base.apply_changes(changed, ["c"])) == "dn"
