import json

import pytest
from starlette.exceptions import HTTPException

from peerscope.api.errors import ProblemError, build_problem_response
from peerscope.jobs.queue import QueueFullError
from peerscope.services.pagination import ExpiredCursorError
from peerscope_client.schemas.base import Problem
from peerscope_model import errors


@pytest.mark.parametrize(
    ("error_type", "problem_type", "status"),
    [
        (errors.InvalidInputError, "invalid-input", 422),
        (errors.InsufficientDataError, "too-little-data", 422),
        (errors.NotFoundError, "not-found", 404),
        (errors.AmbiguousNameError, "ambiguous", 409),
        (errors.BadSnapshotError, "bad-snapshot", 409),
        (errors.OutdatedSnapshotError, "bad-snapshot", 409),
        (errors.UnavailableError, "unavailable", 503),
        (errors.PeerscopeError, "refused", 409),
        (QueueFullError, "too-many-jobs", 429),
        (ExpiredCursorError, "expired-cursor", 410),
    ],
)
def test_domain_error_keeps_its_remedy_field_and_details(error_type, problem_type, status):
    response = build_problem_response(error_type("Failed.", remedy="Retry.", field="k", matches=["a"]))
    problem = Problem.model_validate_json(response.body)
    assert (problem.type, problem.status) == (f"urn:peerscope:problem:{problem_type}", status)
    assert (problem.detail, problem.remedy, problem.field) == ("Failed. Retry.", "Retry.", "k")
    assert problem.matches == ["a"]
    assert response.status_code == status
    assert response.headers.get("retry-after") == ("2" if status in (429, 503) else None)


def test_problem_error_keeps_its_remedy_field_and_headers():
    response = build_problem_response(ProblemError(429, "Too fast.", "Wait.", field="key", retry_after=17))
    problem = json.loads(response.body)
    assert (problem["remedy"], problem["field"], response.headers["retry-after"]) == ("Wait.", "key", "17")


def test_router_error_keeps_its_headers():
    response = build_problem_response(HTTPException(405, headers={"Allow": "POST"}))
    assert (response.status_code, response.headers["allow"]) == (405, "POST")
    assert "/docs" in json.loads(response.body)["remedy"]


def test_unexpected_error_reports_the_request_id_but_not_its_message():
    response = build_problem_response(KeyError("Project Falcon"), "trace-1")
    assert response.status_code == 500
    assert b"trace-1" in response.body and b"Falcon" not in response.body
