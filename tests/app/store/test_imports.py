"""Replacing the rows of a source."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from small_tables import dump_store, make_companies, make_competitor_relation, make_tables

from peerscope import demo
from peerscope.store import ImportBatch
from peerscope_model.data.dataset import Company, Dataset
from peerscope_model.errors import InvalidInputError


def test_dataset_round_trips(store):
    dataset = demo.generate_dataset(60)
    store.import_source(dataset, "demo")
    stored_dataset, state = store.read_dataset()
    assert state.revision == 1
    for name in ("companies", "relations", "affiliations", "parties"):
        assert_frame_equal(getattr(stored_dataset, name), getattr(dataset, name).unique(maintain_order=True))
    assert stored_dataset.vectors is None


def test_special_characters_and_extreme_numbers_round_trip(store):
    texts = ["", "\\N", "\\.", 'a "b", c', "line\r\nbreak", "NULL", "007", "%s :x ?", "é😀", "\\x41"]
    tables = make_tables(
        {
            "id": f"{text}!",
            "name": text,
            "keywords": [text, "k"],
            "revenue": 0.1 + 1e-17 * index,
            "cash": 1e300,
        }
        for index, text in enumerate(texts)
    )
    store.import_source(tables, "vendor")
    assert_frame_equal(store.read_dataset()[0].companies, Dataset.from_tables(tables.companies).companies)
    assert not store.import_source(tables, "vendor").has_changes


def test_reimport_reports_changes_and_preserves_other_sources(store):
    unchanged_relation = make_competitor_relation("c003", "c004")
    relations = [make_competitor_relation("c001", "c002"), unchanged_relation]
    store.import_source(make_tables(make_companies(20), relations), "vendor")
    store.import_source(make_tables([{"id": "other", "name": "Other"}]), "crm")

    companies = [*make_companies(19), {"id": "new", "name": "New"}]
    companies[5]["sector"] = "Energy"
    relations = [make_competitor_relation("c001", "c002", weight=2), unchanged_relation]
    report = store.import_source(make_tables(companies, relations), "vendor")
    assert report.counts["companies"] == {"added": 1, "changed": 1, "removed": 1, "unchanged": 18}
    assert report.counts["relations"] == {"added": 0, "changed": 1, "removed": 0, "unchanged": 1}
    assert store.read_company_ids() == {company["id"] for company in companies} | {"other"}
    changes = store.read_changes(2, 100)
    assert [company.id for company in changes.changed_companies] == ["c001", "c002", "c005", "new"]
    assert changes.deleted_ids == {"c019"}


def test_identical_import_and_dry_run_create_no_revision(store):
    store.import_source(make_tables(make_companies(5)), "vendor")
    assert not store.import_source(make_tables(make_companies(5)[::-1]), "vendor").has_changes
    (report,) = store.import_batches([ImportBatch("vendor", make_tables(make_companies(7)))], dry_run=True)
    assert report.counts["companies"]["added"] == 2
    assert (store.read_state().revision, len(store.read_company_ids())) == (1, 5)


def test_removing_over_a_tenth_requires_force(store):
    relations = [make_competitor_relation("c099", f"c{index:03}") for index in range(90)]
    store.import_source(make_tables(make_companies(100), relations), "vendor")
    with pytest.raises(InvalidInputError, match=r"11 of the 100 companies.*--force"):
        store.import_source(make_tables(make_companies(89), []), "vendor")
    with pytest.raises(InvalidInputError, match="90 of the 90 relations"):
        store.import_source(make_tables(make_companies(100), []), "vendor")
    assert len(store.read_company_ids()) == 100
    store.import_source(make_tables(make_companies(90), []), "vendor")  # c099's relations don't count.
    store.import_source(make_tables(make_companies(3)), "vendor", force=True)
    assert len(store.read_company_ids()) == 3


def test_interrupted_import_rolls_back(store):
    store.import_source(make_tables(make_companies(10)), "vendor")
    original_data = dump_store(store)

    def interrupt_write(stage, done, total):
        if stage.startswith("Writing"):
            raise KeyboardInterrupt

    tables = make_tables(make_companies(12, sector="New"), [make_competitor_relation("c001", "c002")])
    with pytest.raises(KeyboardInterrupt):
        store.import_source(tables, "vendor", progress=interrupt_write)
    assert (dump_store(store), store.read_state().revision) == (original_data, 1)


def test_edits_and_deletions_survive_an_import(store):
    affiliation = {"company": "c003", "party": "p", "kind": "person"}
    relations = [make_competitor_relation("c001", "c002"), make_competitor_relation("c003", "c004")]
    reversed_relation = make_competitor_relation("c004", "c003")
    store.import_source(make_tables(make_companies(10), relations, [affiliation]), "vendor")
    store.put_companies([Company({"id": "c000", "name": "Edited"}), Company({"id": "new", "name": "New"})])
    store.delete_companies(["c001"])
    store.delete_relations([reversed_relation])
    store.put_relations([make_competitor_relation("c005", "c006")])
    store.delete_affiliations([affiliation])
    edited_data = dump_store(store)
    for source in ("vendor", "next week"):
        tables = make_tables(make_companies(10), [*relations, reversed_relation], [affiliation])
        report = store.import_source(tables, source)
        assert dump_store(store) == edited_data
        assert "companies: 2 left as they were edited or deleted over HTTP" in report.format_lines()


def test_replaced_figures_move_to_history(store):
    def make_company(equity_value, date):
        return make_companies(1, equity_value=equity_value, as_of=date, currency="EUR")[0]

    store.import_source(make_tables([make_company(1e6, "2020")]), "vendor")
    store.import_source(make_tables([make_company(2e6, "2021")]), "vendor")
    store.import_source(make_tables([make_company(2e6, "2021") | {"name": "Renamed"}]), "vendor")
    store.import_source(make_tables([make_company(3e6, "2022")]), "other")
    store.put_companies([Company(make_company(4e6, "2023"))])
    history = [(entry["as_of"], entry["equity_value"]) for entry in store.read_history("c000")]
    assert history == [("2022", 3e6), ("2021", 2e6), ("2020", 1e6)]
    store.delete_companies(["c000"])
    assert store.read_history("c000") == []


def test_latest_source_shadows_the_others_without_deleting_them(store):
    store.import_source(make_tables(make_companies(2, sector="A")), "a")
    report = store.import_source(make_tables(make_companies(2, sector="B")), "b")
    assert "also in source 'a'" in report.notes[0]
    assert store.read_company("c000").fields["sector"] == "B"
    store.import_source(make_tables(make_companies(1, sector="B")), "b", force=True)
    assert store.read_company("c001").fields["sector"] == "A"
    assert store.read_changes(2, 10).deleted_ids == set()
    report = store.import_source(make_tables(make_companies(2, sector="A")), "a")
    assert report.counts["companies"]["changed"] == 1
    assert store.read_dataset()[0].companies["sector"].to_list() == ["A", "A"]


def test_import_rejects_id_collisions_with_another_source(store):
    store.import_source(make_tables(make_companies(12)), "a")
    with pytest.raises(InvalidInputError, match="'c000' is 'Other' here and 'Company 0' there"):
        store.import_source(make_tables(make_companies(12, name="Other")), "b")


def test_supplied_vectors_stay_aligned_with_their_companies(store):
    vectors = np.arange(12, dtype=np.float32).reshape(4, 3)
    store.import_source(make_tables(make_companies(4)[::-1], vectors=vectors[::-1]), "kg")
    store.put_companies([Company({"id": "c001", "name": "Edited"}), Company({"id": "z", "name": "Z"})])
    np.testing.assert_array_equal(store.read_dataset()[0].vectors, [*vectors, [0, 0, 0]])
    vectors[2] = -1
    report = store.import_source(make_tables(make_companies(4), vectors=vectors), "kg")
    assert report.counts["companies"]["changed"] == 1
    np.testing.assert_array_equal(store.read_dataset()[0].vectors[:4], vectors)
    with pytest.raises(InvalidInputError, match="2 dimensions"):
        store.import_source(make_tables([{"id": "x", "name": "X"}], vectors=np.ones((1, 2))), "other")


IDS = st.sampled_from("abcde")
DATES = st.sampled_from([None, "2020", "2021"])


@hypothesis.settings(
    max_examples=20,
    derandomize=True,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture],
)
@hypothesis.given(
    revenues=st.dictionaries(IDS, st.sampled_from([None, 1.0, 2.0])),
    relations=st.lists(st.builds(make_competitor_relation, IDS, IDS, date=DATES), max_size=6),
)
def test_source_equals_its_last_import_and_change_set_is_complete(store, revenues, relations):
    """The store persists between examples, so each one replaces the import before it."""

    def read_all_companies():
        return {company_id: store.read_company(company_id) for company_id in store.read_company_ids()}

    companies = [
        {"id": company_id, "name": company_id, "revenue": value} for company_id, value in revenues.items()
    ]
    tables = make_tables(companies, relations)
    old_companies, old_revision = read_all_companies(), store.read_state().revision
    store.import_source(tables, "vendor", force=True)
    expected = Dataset.from_tables(tables.companies, tables.relations.unique())
    assert dump_store(store)["companies"] == expected.companies.rows()
    assert dump_store(store)["relations"] == expected.relations.rows()

    changes, new_companies = store.read_changes(old_revision, 100), read_all_companies()
    assert changes.deleted_ids == old_companies.keys() - new_companies.keys()
    replayed = old_companies | {company.id: company for company in changes.changed_companies}
    for company_id, company in new_companies.items():
        assert replayed[company_id].fields == company.fields
        if new_companies.keys() <= old_companies.keys():
            assert company.relations == [
                link
                for link in replayed[company_id].relations
                if {link["source"], link["target"]} <= new_companies.keys()
            ]
