import gzip
import json

import pytest
from hosting import assert_json, assert_problem, get_result_ids
from hypothesis import HealthCheck, given, strategies
from hypothesis import settings as hypothesis_settings

from peerscope.api import json_limits
from peerscope.api.errors import ProblemError
from peerscope.api.parsing import MAX_QUERY_PARAMETERS
from peerscope.demo import STARTUP
from peerscope_client.schemas.base import RequestModel

GZIP_HEADERS = {"content-encoding": "gzip"}
# `/similar` is called directly, and the others through FastAPI.
JSON_BODY_PATHS = ["/similar", "/map", "/companies", "/lists", "/snapshots/prune", "/batch"]


@pytest.mark.parametrize("path", ["/similar", "/map"])
def test_oversized_or_badly_encoded_body_is_rejected(start_replica, path):
    api = start_replica(max_body_bytes=100_000)
    small_body = json.dumps({"companies": [STARTUP]}).encode()
    large_body = small_body + b" " * 100_000
    assert_json(api.post(path, content=gzip.compress(small_body + b" " * 90_000), headers=GZIP_HEADERS))
    assert_problem(api.post(path, content=large_body), 413, "body")
    assert_problem(api.post(path, content=iter([large_body])), 413, "body")
    assert_problem(api.post(path, content=gzip.compress(large_body), headers=GZIP_HEADERS), 413, "body")
    assert_problem(api.post(path, content=gzip.compress(small_body)[:-9], headers=GZIP_HEADERS), 400, "body")
    response = api.post(path, content=small_body, headers={"content-encoding": "br"})
    assert_problem(response, 415, "Content-Encoding")


def test_full_memory_budget_rejects_only_large_bodies(start_replica):
    api = start_replica()
    body = json.dumps({"companies": [STARTUP]})
    budget = api.context.memory_budget
    budget.used_bytes = budget.capacity_bytes
    assert_problem(api.post("/similar", content=body + " " * 100_000), 503)
    assert_json(api.post("/similar", content=body))


@pytest.mark.parametrize("path", JSON_BODY_PATHS)
@pytest.mark.parametrize(
    "body",
    [
        b"[" * 210 + b"]" * 210,
        b'{"a": "\\ud800"}',
        b'{"a": "\xff"}',
        b'{"a": "\\u0000"}',
        b'{"a": %b}' % (b"9" * 5_000),
    ],
    ids=["deep nesting", "lone surrogate", "invalid UTF-8", "NUL", "5000 digits"],
)
def test_malformed_json_is_reported_against_the_body(api, path, body):
    assert_problem(api.post(path, content=body), 422, "body")


@pytest.mark.parametrize(
    ("member", "field"),
    [
        ('"min_score": NaN', "min_score"),
        ('"filter": {"employees": {"min": Infinity}}', "filter.employees.min"),
        (f'"k": {10**30}', "k"),
    ],
)
def test_non_finite_or_oversized_number_is_reported_against_its_field(api, member, field):
    assert_problem(api.post("/similar", content=f'{{"companies": ["{STARTUP}"], {member}}}'), 422, field)


@pytest.mark.parametrize("path", ["/similar", "/map"])
def test_body_is_json_regardless_of_content_type_and_byte_order_mark(api, path):
    body = json.dumps({"companies": [STARTUP]}).encode("utf-8-sig")
    assert_json(api.post(path, content=body, headers={"content-type": "application/x-www-form-urlencoded"}))
    assert_problem(api.post(path), 422, "body")


def test_optional_body_may_be_empty_or_null(start_replica):
    api = start_replica()
    for body in ("", "null", '{"keep": 5}'):
        assert_json(api.post("/snapshots/prune", content=body))
    assert_problem(api.post("/snapshots/prune", json={"keep": 0}), 422, "keep")


def test_query_string_is_percent_decoded_and_limited(api):
    expected = assert_json(api.get(f"/similar?company={STARTUP}&country=US"))["results"]
    assert assert_json(api.get("/similar?company=Volt%77ren&country=United+States"))["results"] == expected
    assert_problem(api.get(f"/similar?company={STARTUP}" + "&k=" * MAX_QUERY_PARAMETERS), 422, "query")


def test_search_accepts_blank_query_and_reports_invalid_parameters(api):
    assert get_result_ids(assert_json(api.get(f"/companies?q={STARTUP[:5]}&k=1&other=1"))) == [STARTUP]
    assert get_result_ids(assert_json(api.get("/companies?q="))) == []
    assert_problem(api.get("/companies"), 422, "q")
    assert_problem(api.get("/companies?q=a&k=0"), 422, "k")


@pytest.mark.parametrize("path", ["/rank", "/companies", "/batch"])
@pytest.mark.parametrize(
    ("body", "unit"),
    [
        ({"company": STARTUP, "candidates": [{"relations": [{}] * 1_000}] * 500}, "objects and arrays"),
        ({"company": {"attribute": [0] * 1_000_000}}, "values"),
        (dict.fromkeys(range(20_001), 0), "members in one object"),
    ],
    ids=["containers", "values", "members"],
)
def test_body_with_too_many_values_is_rejected_before_parsing(api, path, body, unit):
    response = api.post(path, content=gzip.compress(json.dumps(body).encode(), 1), headers=GZIP_HEADERS)
    assert unit in assert_problem(response, 413, "body")["detail"]


def test_batch_line_with_too_many_values_fails_alone(api):
    lines = [json.dumps({"endpoint": "rank", "body": {"candidates": [[]] * count}}) for count in (200_000, 1)]
    response = api.post("/batch", content="\n".join(lines), headers={"content-type": "application/x-ndjson"})
    assert [json.loads(line)["status"] for line in response.iter_lines()] == [413, 422]


def test_validation_stops_at_the_first_invalid_item(api):
    body = {"company": STARTUP, "candidates": [{"relations": [{}] * 100}] * 100, "by": "size"}
    problem = assert_problem(api.post("/rank", json=body), 422, "candidates[0].relations[0].type")
    assert [error["field"] for error in problem["errors"]] == [problem["field"], "by"]


def iter_subclasses(base):
    for subclass in base.__subclasses__():
        yield subclass
        yield from iter_subclasses(subclass)


def iter_collection_schemas(schema):
    if isinstance(schema, dict):
        if "items_schema" in schema or "values_schema" in schema:
            yield schema
        schema = list(schema.values())
    for item in schema if isinstance(schema, list | tuple) else ():
        yield from iter_collection_schemas(item)


def test_every_collection_in_a_request_model_fails_fast():
    for model in iter_subclasses(RequestModel):
        model.model_rebuild()
        assert all(
            schema.get("fail_fast") for schema in iter_collection_schemas(model.__pydantic_core_schema__)
        ), model


PUNCTUATED_TEXT = strategies.text('"\\{}[]:,é', max_size=5)
JSON_VALUES = strategies.recursive(
    strategies.none() | PUNCTUATED_TEXT,
    lambda values: strategies.lists(values) | strategies.dictionaries(PUNCTUATED_TEXT, values),
)


def count_max_members(value):
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return max([len(value) if isinstance(value, dict) else 0, *map(count_max_members, children)])


@given(JSON_VALUES)
@hypothesis_settings(
    max_examples=50, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
def test_member_limit_is_exact_whatever_the_strings_contain(value):
    body = json.dumps(value).encode() + b" " * 100_000
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_limits, "MAX_OBJECT_MEMBERS", count_max_members(value))
        json_limits.check_json_limits(body)
        patch.setattr(json_limits, "MAX_OBJECT_MEMBERS", count_max_members(value) - 1)
        with pytest.raises(ProblemError):
            json_limits.check_json_limits(body)
