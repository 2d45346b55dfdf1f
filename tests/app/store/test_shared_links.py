"""The bounds on what shared lists contribute to a build."""

import pytest
from small_tables import make_companies, make_tables

from peerscope.store.shared_links import MAX_LINKS_PER_LIST, MIN_WORKSPACE_LIMIT

COMPANIES = make_companies(1000)
IDS = [company["id"] for company in COMPANIES]


@pytest.fixture(autouse=True)
def populate_store(store):
    store.import_source(make_tables(COMPANIES), "vendor")


def share_list(store, workspace, seeds, approved_ids):
    store.lists.create_list(workspace, "List", seeds, dict.fromkeys(approved_ids, "approved"), shared=True)


def read_pairs(store):
    return store.read_dataset()[0].relations.select("source", "target").rows()


def test_large_list_contributes_a_stable_sample_of_its_stored_companies(store):
    share_list(store, "deals", [*IDS[:49], "unknown"], [*IDS[50:], *(f"unknown-{key}" for key in IDS)])
    pairs = read_pairs(store)
    assert len(pairs) == len({target for _, target in pairs}) == MAX_LINKS_PER_LIST
    assert len({source for source, _ in pairs}) > 30
    assert read_pairs(store) == pairs


def test_workspace_is_bounded_and_displaces_no_short_list_or_other_workspace(store):
    for index in range(10):
        share_list(store, "large", IDS[5 * index : 5 * index + 5], IDS[100:900])
    share_list(store, "large", IDS[900:902], IDS[910:913])
    share_list(store, "small", IDS[950:953], IDS[960:1000])
    pairs = set(read_pairs(store))
    assert len(pairs) == MIN_WORKSPACE_LIMIT + 3 * 40
    assert {(seed, target) for seed in IDS[900:902] for target in IDS[910:913]} <= pairs
    assert {(seed, target) for seed in IDS[950:953] for target in IDS[960:1000]} <= pairs
