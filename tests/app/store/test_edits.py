"""Writes made over HTTP, and the change sets that servers read."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from small_tables import dump_store, make_companies, make_competitor_relation, make_tables

from peerscope.store import Store
from peerscope_model.data.dataset import Company
from peerscope_model.errors import InvalidInputError, NotFoundError, UnavailableError


@pytest.fixture(autouse=True)
def import_five_companies(store):
    relations = [make_competitor_relation("c000", "c001")]
    store.import_source(make_tables(make_companies(5, sector="Old"), relations), "vendor")


def test_put_replaces_fields_and_adds_links(store):
    fields = {"id": "c000", "name": "New", "keywords": ["a", "b"], "attributes": {"pe": 12.5}}
    company = Company(fields, [make_competitor_relation(None, "c002")], [{"party": "ann", "kind": "person"}])
    assert store.put_companies([company]) == 2
    assert store.read_company("c000") == Company(
        fields,
        [make_competitor_relation("c000", "c001"), make_competitor_relation("c000", "c002")],
        [{"company": "c000", "party": "ann", "kind": "person"}],
    )
    assert [company.id for company in store.read_changes(1, 10).changed_companies] == ["c000", "c002"]


def test_bulk_write_with_an_invalid_item_writes_nothing(store):
    original_data = dump_store(store)
    with pytest.raises(NotFoundError, match="missing"):
        store.put_companies(
            [Company({"id": "new", "name": "New"}, [make_competitor_relation(None, "missing")])]
        )
    with pytest.raises(NotFoundError):
        store.delete_companies(["c000", "missing"])
    with pytest.raises(NotFoundError):
        store.delete_relations(
            [make_competitor_relation("c000", "c001"), make_competitor_relation("c000", "c004")]
        )
    with pytest.raises(InvalidInputError, match="itself"):
        store.put_relations([make_competitor_relation("c000", "c000")])
    assert (dump_store(store), store.read_state().revision) == (original_data, 1)


def test_recreated_company_has_no_links(store):
    store.delete_companies(["c000"])
    assert store.read_company("c000") is None
    assert store.read_company("c001").relations == []
    assert store.read_changes(1, 10).deleted_ids == {"c000"}
    store.put_companies([Company({"id": "c000", "name": "Recreated"})])
    changes = store.read_changes(1, 10)
    assert changes.changed_companies == [Company({"id": "c000", "name": "Recreated"})]
    assert changes.deleted_ids == set()


def test_links_with_different_dates_or_roles_coexist(store):
    def make_investment(date, weight):
        return {"source": "c002", "target": "c003", "type": "investment", "weight": weight, "date": date}

    for date, weight in ((None, 1), ("2020", 2), ("2021", 3), ("2021", 4)):
        store.put_relations([make_investment(date, weight)])
    assert store.read_company("c003").relations == [make_investment("2020", 2), make_investment("2021", 4)]
    store.delete_relations([make_investment("2020", None)])
    assert store.read_company("c003").relations == [make_investment("2021", 4)]
    with pytest.raises(NotFoundError):
        store.delete_relations([{"source": "c003", "target": "c002", "type": "investment"}])

    ceo, founder = ({"company": "c004", "party": "ann", "role": role} for role in ("CEO", "Founder"))
    store.put_affiliations([ceo, founder])
    store.delete_affiliations([ceo])
    assert store.read_company("c004").affiliations == [founder]


def test_truncated_change_set_keeps_edits_deletions_and_earlier_imports(store):
    store.import_source(make_tables([{"id": "small", "name": "Small"}]), "crm")
    store.put_companies([Company({"id": "c000", "name": "Edited"})])
    large_import = make_tables(make_companies(4, sector="New"), [make_competitor_relation("c000", "c003")])
    store.import_source(large_import, "vendor", force=True)
    changes = store.read_changes(1, limit=2)
    assert [company.id for company in changes.changed_companies] == ["c000", "small"]
    assert (changes.deleted_ids, changes.is_truncated, changes.revision) == ({"c004"}, True, 4)
    assert not store.read_changes(1, limit=5).is_truncated


def test_import_over_the_limit_reverts_nothing_that_was_visible(store):
    def import_companies(source, names):
        companies = [{"id": company_id, "name": name} for company_id, name in names.items()]
        store.import_source(make_tables(companies), source, force=True)

    def read_overlay():
        changes = store.read_changes(1, limit=3)
        return {
            company.id: company.fields["name"] for company in changes.changed_companies
        }, changes.deleted_ids

    import_companies("crm", {"c000": "Renamed", "new": "New"})
    assert read_overlay() == ({"c000": "Renamed", "new": "New"}, set())
    import_companies("bulk", dict.fromkeys(["c000", "new", "x", "y"], "Bulk"))
    assert read_overlay() == ({"c000": "Bulk", "new": "Bulk"}, set())
    store.import_source(make_tables(make_companies(4, sector="Old")), "vendor", force=True)
    store.import_source(make_tables(make_companies(5, sector="Old")), "vendor")
    assert read_overlay()[1] == {"c004"}


@pytest.mark.parametrize("seed", range(3))
def test_served_company_is_never_older_than_before(store, seed):
    """A name is the number of the step that wrote it. The snapshot has the names of step 0."""
    rng, ids = random.Random(seed), [f"n{index}" for index in range(10)]
    base_revision = store.import_source(
        make_tables([{"id": key, "name": "0"} for key in ids[:7]]), "a"
    ).revision
    names, changed_steps, changes = dict.fromkeys(ids[:7], "0"), {}, None
    for step in range(1, 13):
        changed_ids = rng.sample(ids, rng.choice([1, 1, 2, 6]))
        names = {key: name for key, name in names.items() if key not in changed_ids}
        names |= {key: str(step) for key in changed_ids if rng.random() < 0.7}
        companies = [{"id": key, "name": name} for key, name in names.items()]
        store.import_source(make_tables(companies), "a", force=True)
        changes = store.read_changes(base_revision, 4, changes)
        served_steps = {company.id: int(company.fields["name"]) for company in changes.changed_companies}
        assert changed_steps.keys() <= served_steps.keys() | changes.deleted_ids
        assert all(served_step >= changed_steps.get(key, 0) for key, served_step in served_steps.items())
        assert len(served_steps) <= 4
        changed_steps = served_steps | dict.fromkeys(changes.deleted_ids, step)
    assert changes.is_truncated


def test_concurrent_writes_get_consecutive_revisions(store):
    def put_company(index):
        return store.put_companies([Company({"id": f"n{index}", "name": "N"})])

    with ThreadPoolExecutor(4) as executor:
        assert sorted(executor.map(put_company, range(12))) == list(range(2, 14))


def test_open_write_allows_reads_and_times_out_other_writes(store, settings):
    other_store = Store.open(settings.model_copy(update={"database_timeout": 0.05}))
    with other_store, store.database.begin_revision():
        assert other_store.read_state().revision == 1
        with pytest.raises(UnavailableError, match="busy"):
            other_store.delete_companies(["c000"])


def test_text_that_the_database_rejects_is_invalid_input(store):
    with pytest.raises(InvalidInputError, match="invalid Unicode"):
        store.lists.create_list("team", "\ud800")
    if store.database.is_postgres:
        with pytest.raises(InvalidInputError, match="NUL"):
            store.put_companies([Company({"id": "a", "name": "a\0b"})])


def test_incremental_change_set_equals_a_full_read(store):
    rng, changes, reuse_count = random.Random(0), None, 0
    ids = [company["id"] for company in make_companies(30)]

    def import_sample():
        # Each import omits different companies, so relations lose and regain an endpoint.
        companies = rng.sample(make_companies(30), 28)
        relations = [make_competitor_relation(ids[index], ids[index + 1]) for index in range(0, 28, 2)]
        store.import_source(make_tables(companies, relations), "vendor", force=True)

    operations = [
        import_sample,
        import_sample,
        lambda: store.put_companies([Company({"id": rng.choice(ids[:8]), "name": str(rng.random())})]),
        lambda: store.delete_companies([rng.choice(ids[:8])]),
        lambda: store.put_relations([make_competitor_relation(*rng.sample(ids[:8], 2))]),
    ]
    for _ in range(50):
        with suppress(NotFoundError):
            rng.choice(operations)()
        previous, changes = changes, store.read_changes(1, 100, changes)
        assert changes == store.read_changes(1, 100)
        if previous and set(map(id, previous.changed_companies)) & set(map(id, changes.changed_companies)):
            reuse_count += 1
    assert reuse_count > 40


def test_only_a_company_deleted_over_http_is_erased_from_later_snapshots(store):
    store.delete_companies(["c000"])
    store.put_companies([Company({"id": "c001", "name": "Edited"})])
    store.import_source(make_tables(make_companies(4)), "vendor", force=True)
    dataset, _ = store.read_dataset()
    assert dataset.companies["id"].to_list() == ["c001", "c002", "c003"]
    assert dataset.erased_ids == {"c000"}
