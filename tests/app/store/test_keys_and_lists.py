"""API keys and saved lists."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from small_tables import make_companies, make_tables

from peerscope.store import guards, lists, tables
from peerscope_model.errors import AmbiguousNameError, InvalidInputError, NotFoundError


def test_secret_finds_its_key_until_revoked(store):
    key, secret = store.keys.create_key("frontend", ["write"], rate=10, workspace="deals")
    assert store.keys.find_key(secret) == key
    assert (key.scopes, key.rate, key.workspace) == (("read", "write"), 10, "deals")
    assert store.keys.find_key(secret[:-1]) is None
    with store.database.begin_read() as connection:
        assert secret.removeprefix("psk_") not in str(connection.execute(sa.select(tables.api_keys)).all())
    store.keys.revoke_key("frontend")
    assert store.keys.find_key(secret) is None
    assert store.keys.list_keys() == []
    assert store.keys.list_keys(include_revoked=True)[0].revoked


def test_keys_reject_unknown_scopes_and_ambiguous_or_unknown_names(store):
    with pytest.raises(InvalidInputError, match="read, write, admin"):
        store.keys.create_key("a", ["root"])
    store.keys.create_key("duplicate")
    store.keys.create_key("duplicate")
    with pytest.raises(AmbiguousNameError):
        store.keys.revoke_key("duplicate")
    with pytest.raises(NotFoundError):
        store.keys.revoke_key("missing")


def test_list_is_private_to_its_workspace(store):
    saved_list = store.lists.create_list("owner", "Targets", ["a"], {"b": "approved"}, {"country": ["SE"]})
    assert store.lists.read_lists("other") == []
    for operation in (
        lambda: store.lists.read_list("other", saved_list.id),
        lambda: store.lists.replace_list("other", saved_list.id, "Replaced"),
        lambda: store.lists.set_verdict("other", saved_list.id, "b", None),
        lambda: store.lists.delete_list("other", saved_list.id),
    ):
        with pytest.raises(NotFoundError):
            operation()
    assert store.lists.read_lists("owner") == [saved_list]
    assert (saved_list.verdicts, saved_list.filter) == ({"b": "approved"}, {"country": ["SE"]})


def test_only_shared_approvals_become_relations(store):
    def read_relations_and_revision():
        dataset, state = store.read_dataset()
        return dataset.relations.select("source", "target", "type").rows(), state.revision

    store.import_source(make_tables(make_companies(4)), "vendor")
    verdicts = {"c001": "approved", "c002": "rejected"}
    saved_list = store.lists.create_list("owner", "Targets", ["c000"], verdicts | {"c003": "approved"})
    assert read_relations_and_revision() == ([], 1)
    store.lists.replace_list("owner", saved_list.id, "Targets", ["c000"], verdicts, shared=True)
    assert read_relations_and_revision() == ([("c000", "c001", "similar")], 2)
    store.lists.set_verdict("owner", saved_list.id, "c002", None)
    assert store.read_state().revision == 2
    store.lists.delete_list("owner", saved_list.id)
    assert read_relations_and_revision() == ([], 3)


def create_sized_list(store, size_bytes, workspace="owner"):
    return store.lists.create_list(workspace, "x" * (size_bytes - len("[]null")))


def test_quotas_refuse_growth_but_not_shrinking(store, monkeypatch):
    monkeypatch.setattr(lists, "MAX_LIST_BYTES", 600)
    monkeypatch.setattr(lists, "MAX_WORKSPACE_BYTES", 1_000)
    with pytest.raises(InvalidInputError, match="up to 600 bytes"):
        create_sized_list(store, 601)
    first, second = create_sized_list(store, 600), create_sized_list(store, 400)
    with pytest.raises(InvalidInputError, match="quota of 1,000 bytes"):
        store.lists.set_verdict("owner", second.id, "a", "approved")
    assert store.lists.read_list("owner", second.id) == second
    create_sized_list(store, 600, "other")
    monkeypatch.setattr(lists, "MAX_WORKSPACE_BYTES", 100)
    assert store.lists.replace_list("owner", first.id, "Short").size_bytes == len("Short[]null")


def test_concurrent_writes_do_not_exceed_the_quota(store, monkeypatch):
    monkeypatch.setattr(lists, "MAX_WORKSPACE_BYTES", 300)
    with ThreadPoolExecutor(8) as executor:
        futures = [executor.submit(create_sized_list, store, 100) for _ in range(8)]
    assert sum(isinstance(future.exception(), InvalidInputError) for future in futures) == 5
    assert len(store.lists.read_lists("owner")) == 3


@pytest.mark.parametrize(("limit", "expected_lengths"), [(2, [2, 2, 2, 1]), (100, [3, 3, 1])])
def test_pages_are_limited_by_count_and_bytes(store, monkeypatch, limit, expected_lengths):
    monkeypatch.setattr(lists, "MAX_PAGE_BYTES", 300)
    for _ in range(7):
        create_sized_list(store, 100)
    pages, position = [], None
    while not pages or position:
        page, position = store.lists.read_page("owner", limit, position)
        pages.append(page)
    assert list(map(len, pages)) == expected_lengths
    assert [*page for page in pages] == store.lists.read_lists("owner")


def test_concurrent_attempts_with_one_idempotency_key_write_once_until_it_expires(store):
    def create_list(key):
        guard = guards.WriteGuard(guards.IdempotencyKey("owner", key, "digest"))
        return store.lists.create_list("owner", "Targets", guard=guard).id

    with ThreadPoolExecutor(4) as executor:
        (list_id,) = set(executor.map(create_list, ["first"] * 4))
    assert [saved.id for saved in store.lists.read_lists("owner")] == [list_id]
    with store.database.begin_write() as connection:
        connection.execute(tables.idempotency_keys.update().values(created="2020-01-01T00:00:00+00:00"))
    create_list("second")
    assert create_list("first") != list_id
