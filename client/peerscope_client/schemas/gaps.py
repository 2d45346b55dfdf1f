"""Request and response models for `/gaps` and `/changes`."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from peerscope_client.schemas.base import (
    MAX_K,
    MAX_LIST_LENGTH,
    MAX_SEEDS,
    CurrencyCode,
    Identifier,
    SnapshotResponse,
)
from peerscope_client.schemas.companies import CompanyRef
from peerscope_client.schemas.downloads import DownloadableRequest
from peerscope_client.schemas.queries import FilteredRequest, Reason

MAX_PORTFOLIO_SIZE = 1_000

Portfolio = Annotated[list[CompanyRef], Field(max_length=MAX_PORTFOLIO_SIZE)]
SuccessorPairs = Annotated[
    list[Annotated[list[Identifier], Field(min_length=2, max_length=2)]], Field(max_length=MAX_LIST_LENGTH)
]
SuccessorType = Literal[
    "no_successor", "no_predecessor", "one_to_one", "one_to_many", "many_to_one", "many_to_many"
]
SUCCESSORS_DESCRIPTION = (
    "Pairs of a predecessor in `current` and its successor in `target`. If omitted, pairs are suggested by "
    "similarity; `[]` means that there are none."
)


class GapsRequest(DownloadableRequest):
    current: Portfolio = Field(description="The companies of the current portfolio.")
    target: Portfolio = Field(description="The companies of the target portfolio.")
    successors: SuccessorPairs | None = Field(None, description=SUCCESSORS_DESCRIPTION)
    explain: bool = Field(False, description="Add `reasons` to each suggested pair.")


class ChangesRequest(FilteredRequest, DownloadableRequest):
    since: Identifier = Field(description="A date, such as `2025-03-24`, or the id of a snapshot.")
    companies: Annotated[list[Identifier], Field(max_length=MAX_LIST_LENGTH + MAX_SEEDS)] | None = Field(
        None, description="Report on these companies only."
    )
    k: int = Field(
        1_000,
        ge=1,
        le=MAX_K,
        description="The maximum number of events of each type, of relations in each set, and of companies "
        "whose attributes are compared.",
    )
    min_change: float = Field(
        0, ge=0, le=100, description="Omit revaluations below this fraction: 0.1 is 10% up or down."
    )
    currency: CurrencyCode | None = Field(
        None, description="The currency of the events' values and of the amounts in `filter`."
    )
    explain: bool = Field(False, description="Has no effect: each event states its reason in `text`.")
    saved_list: Identifier | None = Field(
        None, alias="list", description="The id of a saved list: report on its seeds and approved companies."
    )


class GapSets[Element](BaseModel):
    only_current: list[Element] = Field(description="Only in the current portfolio, or the earlier state.")
    only_target: list[Element] = Field(description="Only in the target portfolio, or the present state.")
    stable: list[Element] = Field(description="In both.")


class GapRelation(BaseModel):
    source: str
    target: str
    type: str | None


class GapAttribute(BaseModel):
    """One value of one company. A changed value is in both `only_current` and `only_target`."""

    company: str
    name: str
    value: object


class GapSegment(BaseModel):
    label: str
    terms: list[str] = Field(description="Its distinctive terms. Empty in `/changes`.")
    companies: list[str] = Field(description="Its members; in `/changes`, those that entered or left it.")
    current_count: int
    target_count: int


class CompanySets(GapSets[str]): ...


class RelationSets(GapSets[GapRelation]): ...


class AttributeSets(GapSets[GapAttribute]): ...


class SegmentSets(GapSets[GapSegment]): ...


class SuccessorGroup(BaseModel):
    """Companies that successor pairs connect, directly or through each other."""

    type: SuccessorType
    predecessors: list[str]
    successors: list[str]


class SuggestedPair(BaseModel):
    predecessor: str
    successor: str
    score: float = Field(ge=0, le=1, description="The similarity of the two, as `/rank` scores it.")
    reasons: list[Reason] | None = Field(None, description="Present with `explain`.")


class GapResponse(SnapshotResponse):
    companies: CompanySets
    relations: RelationSets
    attributes: AttributeSets
    segments: SegmentSets
    successors: list[SuccessorGroup]
    warnings: list[str]


class GapsAnswer(GapResponse):
    suggested_successors: list[SuggestedPair] = Field(description="Empty if the request gave `successors`.")
    names: dict[str, str] = Field(description="The name of each company, by id.")


class ChangeEvent(BaseModel):
    type: Literal["acquired", "closed", "entered", "left", "revalued"]
    id: str
    name: str | None
    text: str
    date: str | None = Field(description="The date of the deal or the value, where the data has one.")
    buyer: str | None = Field(description="The acquirer's id, if it is a stored company.")
    previous_value: float | None = Field(description="The equity value then, in the answer's `currency`.")
    value: float | None = Field(description="The equity value now, in the answer's `currency`.")
    change: float | None = Field(description="In the company's own currency: 0.1 is a rise of 10%.")
    private: bool = Field(False, description="Whether the company has a row in the caller's workspace.")


class ChangesAnswer(GapResponse):
    since: str
    baseline_snapshot: str = Field(description="The snapshot that the earlier state is derived from.")
    currency: str
    events: list[ChangeEvent] = Field(description="By type; revaluations from the largest.")
    event_counts: dict[str, int] = Field(description="The number of events of each type, regardless of `k`.")
