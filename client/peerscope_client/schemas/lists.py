"""Request and response models for saved lists: seeds, and an analyst's verdicts on the results."""

from typing import Literal

from pydantic import BaseModel, Field, field_validator

from peerscope_client.schemas.base import MAX_LIST_LENGTH, MAX_SEEDS, Identifier, RequestModel
from peerscope_client.schemas.queries import Filter

Verdict = Literal["approved", "rejected"]


class ListIn(RequestModel):
    name: Identifier
    seeds: list[Identifier] = Field([], max_length=MAX_SEEDS, description="Stored companies.")
    verdicts: dict[Identifier, Verdict] = Field({}, max_length=MAX_LIST_LENGTH, description="By company.")
    filter: Filter | None = None
    shared: bool = Field(False, description="Let the next build learn from the seeds and approved companies.")

    @field_validator("filter")
    @classmethod
    def _check_integer_range(cls, filter: Filter | None) -> Filter | None:
        for column, condition in (filter or {}).items():
            values = condition if isinstance(condition, list) else [condition]
            if any(isinstance(value, int) and not -(2**63) <= value < 2**63 for value in values):
                raise ValueError(f"{column} has an integer that does not fit in 64 bits")
        return filter


class VerdictIn(RequestModel):
    verdict: Verdict


class ListOut(BaseModel):
    id: str
    name: str
    seeds: list[str]
    verdicts: dict[str, Verdict]
    filter: Filter | None = None
    shared: bool
    names: dict[str, str] = Field(description="The name of each company above, by id.")
    etag: str | None = Field(None, description="The list's `ETag`, for `If-Match`.")
    warnings: list[str] = Field([], description="Present if part of the stored list could not be read.")


class ListsQuery(BaseModel):
    k: int = Field(
        1_000, ge=1, le=1_000, description="The maximum number of lists. A page holds up to 2 MiB."
    )
    cursor: str = Field("", max_length=1_000, description="The `next_cursor` of the previous page.")


class ListsAnswer(BaseModel):
    results: list[ListOut]
    next_cursor: str | None = Field(None, description="Null on the last page.")
