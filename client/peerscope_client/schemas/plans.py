"""Request and response models for `/plan`."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from peerscope_client.schemas.base import CurrencyCode, LongText, RequestModel, SnapshotResponse
from peerscope_client.schemas.companies import CompanyRef
from peerscope_client.schemas.downloads import DownloadableRequest
from peerscope_client.schemas.gaps import SUCCESSORS_DESCRIPTION, Portfolio, SuccessorPairs
from peerscope_client.schemas.queries import Filter, FilteredRequest, Reason
from peerscope_client.schemas.valuation import Interval

MAX_GOALS = 50
MAX_YEARS = 30
DEFAULT_CONTROL_PREMIUM = 0.3


class Goal(RequestModel):
    """A business to acquire. It needs a `description` or a `company`."""

    description: LongText | None = Field(None, description="What the acquired company should do.")
    company: CompanyRef | None = Field(
        None, description="This company if it can be acquired, and otherwise one like it."
    )
    filter: Filter | None = Field(None, description="Conditions that the acquired company must meet.")
    include_unknown: bool = Field(False, description="Keep companies whose filtered value is unknown.")


class PlanRequest(FilteredRequest, DownloadableRequest):
    """Give either `goals` or `target`. `filter` and `exclude` apply to every company that is searched for."""

    current: Portfolio = Field([], description="The companies owned now.")
    goals: Annotated[list[Goal], Field(min_length=1, max_length=MAX_GOALS)] | None = None
    target: Portfolio | None = Field(
        None, description=f"The portfolio to reach, with up to {MAX_GOALS} companies that are not owned now."
    )
    successors: SuccessorPairs | None = Field(None, description=SUCCESSORS_DESCRIPTION)
    annual_budget: float | None = Field(
        None, ge=0, description="The limit on a year's estimated costs. Unspent money does not carry over."
    )
    years: int = Field(5, ge=1, le=MAX_YEARS)
    max_deals_per_year: int | None = Field(None, ge=0, le=10_000, description="Counts acquisitions.")
    control_premium: float | None = Field(
        None,
        ge=0,
        le=10,
        description=f"Added to each valuation. By default {DEFAULT_CONTROL_PREMIUM}, but 0 for a valuation "
        "from deal prices, which includes one.",
    )
    min_fit: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The least similarity score that meets a goal. By default, half the score of the goal's "
        "best match in the data, and at least 0.15.",
    )
    currency: CurrencyCode | None = Field(
        None, description="The currency of the budget, the costs and the amounts in filters."
    )
    explain: bool = Field(False, description="Add `reasons` to each acquisition that was searched for.")


class Alternative(BaseModel):
    """A company that could replace the one in a step, and meet the same goals."""

    company: str
    name: str | None
    private: bool = False
    fit: float = Field(ge=0, le=1)
    cost: Interval
    within_budget: bool = Field(description="Whether the step's year stays within budget after the swap.")


class PlanStep(BaseModel):
    action: Literal["acquire", "integrate", "migrate", "divest"] = Field(
        description="`migrate` moves a predecessor's business to its successors."
    )
    company: str
    name: str | None
    private: bool = Field(False, description="Whether the company has a row in the caller's workspace.")
    year: int = Field(description="From 1.")
    cost: Interval = Field(description="The valuation plus the control premium. 0 except for `acquire`.")
    goals: list[int] = Field(description="Indexes into `goals`, or into `target`.")
    requires: list[int] = Field(description="The indexes of the earlier steps that this one depends on.")
    text: str
    fit: float | None = Field(description="For `acquire`: the lowest similarity to its goals.")
    control_premium: float | None = Field(description="For `acquire`: the premium included in `cost`.")
    proceeds: Interval | None = Field(description="For `divest`: the valuation. It funds no acquisition.")
    alternatives: list[Alternative]
    reasons: list[Reason] | None = Field(None, description="Present with `explain`.")


class UnmetGoal(BaseModel):
    goal: int
    constraint: Literal["annual_budget", "max_deals_per_year", "filter", "min_fit", "valuation"]
    text: str


class PlanYear(BaseModel):
    year: int
    deal_count: int
    cost: Interval = Field(description="The sums of the steps' estimates and bounds.")


class PlanAnswer(SnapshotResponse):
    currency: str
    control_premium: float = Field(description="The premium used, unless a step states another.")
    steps: list[PlanStep]
    years: list[PlanYear]
    total_cost: Interval = Field(description="The sums of the steps' estimates and bounds.")
    unmet_goals: list[int] = Field(description="Indexes into `goals`, or into `target`.")
    unmet_reasons: list[UnmetGoal] = Field(description="The binding constraint of each unmet goal.")
    is_optimal: bool = Field(description="False if the solver stopped at its limit with a feasible plan.")
    warnings: list[str]
