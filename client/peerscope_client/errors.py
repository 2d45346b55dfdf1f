"""The client's exceptions, which replace those of httpx."""

from typing import Self

import httpx
from pydantic import ValidationError

from peerscope_client.schemas.base import Problem


class ClientError(Exception):
    """The base class of the client's exceptions."""


class Unreachable(ClientError):
    """The request got no response, even after retries."""


class ApiError(ClientError):
    """An error response. `problem` has the field, the remedy, and any `matches` or `suggestions`."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status = problem.status

    def __str__(self) -> str:
        return self.problem.detail

    @classmethod
    def from_response(cls, response: httpx.Response) -> Self:
        try:
            return cls(Problem.model_validate_json(response.content))
        except ValidationError:  # The body came from a proxy or from another service.
            status, title = response.status_code, response.reason_phrase
            detail = f"{response.url.host} responded with {status} {title}. Check the service URL."
            return cls(Problem.model_construct(type="about:blank", title=title, status=status, detail=detail))
