"""Request and response models for `/scenario`."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from peerscope_client.schemas.base import MAX_CANDIDATES, MAX_K, RequestModel
from peerscope_client.schemas.companies import CompanyRef, Headline
from peerscope_client.schemas.downloads import DownloadableRequest
from peerscope_client.schemas.queries import Filter, RankingResponse, Reason, SearchRequest
from peerscope_client.schemas.valuation import Interval

MAX_SHOCKS = 100
MAX_SHOCKED_COMPANIES = 50_000
MAX_DAYS = 756


class Shock(RequestModel):
    """A move of one company, or of every company that passes a filter."""

    company: CompanyRef | None = None
    filter: Filter | None = Field(None, description='Such as `{"sector": ["Energy"]}`.')
    change: float = Field(ge=-1, le=10, description="-0.2 is a fall of 20% against the market.")

    @model_validator(mode="after")
    def _require_one_subject(self) -> Self:
        if (self.company is None) == (not self.filter):
            raise ValueError("Give either `company` or `filter`")
        return self


class ScenarioRequest(SearchRequest, DownloadableRequest):
    shocks: list[Shock] = Field(
        min_length=1,
        max_length=MAX_SHOCKS,
        description="A company's own shock overrides a filter's, and otherwise the later shock applies.",
    )
    companies: Annotated[list[CompanyRef], Field(min_length=1, max_length=MAX_CANDIDATES)] | None = Field(
        None, description="A portfolio, all of which is reported. By default, the most affected others."
    )
    k: int = Field(20, ge=1, le=MAX_K, description="The number of results, without `companies`.")
    days: int = Field(1, ge=1, le=MAX_DAYS, description="The trading days over which the shocks happen.")


class ScenarioResult(Headline):
    change: Interval = Field(description="The return against the market: -0.02 is a fall of 2%.")
    path: list[str] = Field(
        description="The ids from a shocked company to this one. Empty if no shock reaches it. An inline "
        "company appears by its name or its position in the request."
    )
    calibrated: bool = Field(description="Whether share prices calibrate this interval.")
    reasons: list[Reason] | None = Field(None, description="With `explain`, one for each link of `path`.")


class ShockSummary(BaseModel):
    company: Headline | None = Field(description="Null for a filter.")
    company_count: int
    change: float


class ScenarioAnswer(RankingResponse):
    shocks: list[ShockSummary] = Field(description="What each shock resolved to.")
    results: list[ScenarioResult] = Field(description="Most affected first.")
    days: int
    calibrated: bool = Field(description="Whether share prices calibrate the model.")
    adaptation_order: int = Field(
        description="0: weights from similarity and links alone. 1: adapted to co-movement. "
        "2: with an adaptive learning rate too."
    )
    excluded_unknown: int = Field(
        description="The number of companies excluded because a filtered value is unknown."
    )
