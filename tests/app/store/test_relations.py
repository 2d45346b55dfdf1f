"""Adjacency blocks, checked against a reference model that holds a set of tuples for each origin."""

import random
from collections import Counter, defaultdict

import polars as pl
import pytest
from small_tables import dump_store, make_companies, make_competitor_relation, make_tables

from peerscope.store import adjacency, bulk
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company

IDS = [company["id"] for company in make_companies(9)]


def group_by_key(relations):
    groups = defaultdict(set)
    for relation in relations:
        groups[relation[:3]].add(relation)
    return groups


def convert_to_dicts(relations):
    return [dict(zip(schema.RELATIONS, relation, strict=True)) for relation in relations]


class ReferenceModel:
    """Applies random operations to a store and to itself. Relations are tuples of `schema.RELATIONS`."""

    def __init__(self, store, rng):
        self.store, self.rng = store, rng
        self.relations_by_origin, self.pinned_keys, self.deleted_ids = defaultdict(set), set(), set()
        store.import_source(make_tables(make_companies(len(IDS))), "companies")

    def sample_relation(self, ids):
        choose = self.rng.choice
        # A type may equal an id, and a date may be the empty string.
        values = choose(["merger", IDS[0]]), choose([None, 0.1, 0.0]), choose([None, "", "2020"])
        return *self.rng.sample(ids, 2), *values

    def remove_matching(self, predicate):
        for relations in self.relations_by_origin.values():
            relations -= set(filter(predicate, relations))

    def import_relations(self):
        source = self.rng.choice("ab")
        old_relations = self.relations_by_origin[source]
        imported = [relation for relation in sorted(old_relations, key=repr) if self.rng.random() < 0.8]
        added = [self.sample_relation([*IDS, "missing"]) for _ in range(self.rng.choice([0, 3, 30]))]
        imported += added + imported[:1]
        self.rng.shuffle(imported)
        report = self.store.import_source(make_tables(None, convert_to_dicts(imported)), source, force=True)

        new_relations = self.relations_by_origin[source] = {
            relation
            for relation in imported
            if relation[:3] not in self.pinned_keys and self.deleted_ids.isdisjoint(relation[:2])
        }
        old, new = group_by_key(old_relations), group_by_key(new_relations)
        expected = Counter(added=len(new.keys() - old.keys()), removed=len(old.keys() - new.keys()))
        expected.update("unchanged" if old[key] == new[key] else "changed" for key in old.keys() & new.keys())
        assert Counter(report.counts["relations"]) == expected

    def put_relation(self):
        relation = self.sample_relation(sorted(set(IDS) - self.deleted_ids))
        self.store.put_relations(convert_to_dicts([relation]))
        same_key = group_by_key(set().union(*self.relations_by_origin.values()))[relation[:3]]
        self.remove_matching(same_key.__contains__)
        other_dates = {other for other in same_key if other[4] not in (None, relation[4])}
        self.relations_by_origin["http"] |= other_dates | {relation}
        self.pinned_keys.add(relation[:3])

    def delete_relation(self):
        if visible_relations := sorted(self.get_visible_relations(), key=repr):
            key = self.rng.choice(visible_relations)[:3]
            self.store.delete_relations([dict(zip(schema.RELATIONS, key, strict=False))])
            self.remove_matching(lambda relation: relation[:3] == key)
            self.pinned_keys.add(key)

    def toggle_company(self):
        company_id = self.rng.choice(IDS[:3])
        if company_id in self.deleted_ids:
            self.store.put_companies([Company({"id": company_id, "name": "Recreated"})])
        else:
            self.store.delete_companies([company_id])
            self.remove_matching(lambda relation: company_id in relation[:2])
        self.deleted_ids ^= {company_id}

    def get_visible_relations(self):
        all_relations = set().union(*self.relations_by_origin.values())
        return {relation for relation in all_relations if "missing" not in relation}


def test_imports_and_edits_keep_both_endpoints_consistent(store, monkeypatch):
    monkeypatch.setattr(adjacency, "COMPANY_CHUNK_SIZE", 2)
    model, changes = ReferenceModel(store, random.Random(0)), None
    operations = [
        *[model.import_relations] * 2,
        model.put_relation,
        model.delete_relation,
        model.toggle_company,
    ]
    for _ in range(40):
        model.rng.choice(operations)()
        expected = pl.DataFrame(list(model.get_visible_relations()), schema.RELATIONS, orient="row")
        expected = expected.sort(pl.all()).rows()
        assert dump_store(store)["relations"] == expected
        changes = store.read_changes(0, 100, changes)
        assert len(changes.changed_companies) == len(IDS) - len(model.deleted_ids)
        for company in changes.changed_companies:
            actual = [tuple(map(relation.get, schema.RELATIONS)) for relation in company.relations]
            assert actual == [relation for relation in expected if company.id in relation[:2]]


def test_writing_a_company_keeps_its_neighbors_cached(store):
    relations = [make_competitor_relation(IDS[0], target) for target in IDS[1:]]
    store.import_source(make_tables(make_companies(9), relations), "vendor")
    before = store.read_changes(0, 100)
    store.put_companies([Company({"id": IDS[0], "name": "Hub"})])
    after = store.read_changes(0, 100, before)
    is_reused = [
        old is new for old, new in zip(before.changed_companies, after.changed_companies, strict=True)
    ]
    assert is_reused == [False] + [True] * 8

    store.delete_companies([IDS[0]])
    store.put_companies([Company({"id": IDS[0], "name": "Hub"})])
    assert not any(company.relations for company in store.read_changes(0, 100, after).changed_companies)


@pytest.mark.parametrize("source_id", ["a\x1fb", "a"])
def test_deleted_relation_stays_deleted_even_if_an_id_contains_the_separator(store, source_id):
    tables = make_tables(
        [{"id": company_id, "name": company_id} for company_id in (source_id, "y", "z")],
        [make_competitor_relation(source_id, "y"), make_competitor_relation(source_id, "z")],
    )
    store.import_source(tables, "vendor")
    store.delete_relations([make_competitor_relation(source_id, "y")])
    store.import_source(tables, "vendor")
    assert [relation["target"] for relation in store.read_company(source_id).relations] == ["z"]


def test_id_lookup_by_full_scan_returns_only_stored_candidates(store, monkeypatch):
    monkeypatch.setattr(bulk, "CHUNK_SIZE", 1)
    store.import_source(make_tables(make_companies(9)), "vendor")
    assert store.read_company_ids([*IDS[:7], "missing"]) == set(IDS[:7])
