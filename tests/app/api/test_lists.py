import pytest
import sqlalchemy as sa
from hosting import assert_json, assert_problem

from peerscope.demo import STARTUP
from peerscope.store import lists
from peerscope_client.schemas.lists import ListsAnswer


def test_pages_hold_every_list_once(start_replica):
    api = start_replica()
    expected_ids = [api.context.store.lists.create_list("default", name).id for name in "ABCDE"]
    pages = [assert_json(api.get("/lists?k=2"))]
    while cursor := pages[-1]["next_cursor"]:
        api.delete(f"/lists/{pages[-1]['results'][-1]['id']}").raise_for_status()
        pages.append(assert_json(api.get("/lists", params={"k": 2, "cursor": cursor})))
    assert len(pages) == 3
    assert sorted(saved["id"] for page in pages for saved in page["results"]) == sorted(expected_ids)
    for cursor in ("zz", "00", "ff"):
        assert_problem(api.get("/lists", params={"cursor": cursor}), 422, "cursor")


def test_oversized_list_and_oversized_integer_are_rejected(start_replica):
    api = start_replica()
    large_filter = {"sector": ["x" * 1_000] * (lists.MAX_LIST_BYTES // 1_000)}
    assert_problem(api.post("/lists", json={"name": "A", "filter": large_filter}), 422, "body")
    for condition in ([2**64], -(2**63) - 1, [2020, 10**400]):
        assert_problem(
            api.post("/lists", json={"name": "A", "filter": {"founded_year": condition}}), 422, "filter"
        )
    assert assert_json(api.get("/lists"))["results"] == []


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ("filter", '{"founded_year": [18446744073709551616]}'),
        ("filter", '{"revenue": {"min": NaN}}'),
        ("filter", '{"sector": [["nested"]]}'),
        ("seeds", "{truncated"),
    ],
)
def test_invalid_stored_list_is_reported_without_hiding_the_others(start_replica, column, text):
    api = start_replica()
    invalid, valid = (api.post("/lists", json={"name": name, "seeds": [STARTUP]}).json() for name in "AB")
    with api.context.store.database.begin_write() as connection:
        connection.execute(sa.text(f"UPDATE lists SET {column} = :text WHERE name = 'A'"), {"text": text})
    results = ListsAnswer.model_validate(assert_json(api.get("/lists"))).results
    assert {saved.id: bool(saved.warnings) for saved in results} == {invalid["id"]: True, valid["id"]: False}
    assert "warnings" not in assert_json(api.put(f"/lists/{invalid['id']}", json={"name": "Repaired"}))
