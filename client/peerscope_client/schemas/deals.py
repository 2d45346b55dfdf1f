"""Request and response models for `/buyers` and `/targets`."""

from typing import Literal

from pydantic import Field

from peerscope_client.schemas.companies import CompanyRef, Headline
from peerscope_client.schemas.downloads import DownloadableRequest
from peerscope_client.schemas.queries import RankingResponse, Reason, SearchRequest


class BuyersRequest(SearchRequest, DownloadableRequest):
    company: CompanyRef = Field(description="The company for sale. A `description` alone is enough.")
    explain: bool = Field(False, description="Add the reasons of `/similar` to each result's `reasons`.")


class TargetsRequest(SearchRequest, DownloadableRequest):
    company: CompanyRef = Field(description="The buyer.")
    explain: bool = Field(False, description="Add the reasons of `/similar` to each result's `reasons`.")


class TargetResult(Headline):
    score: float = Field(ge=0, le=1, description="Higher is more likely. Its meaning depends on `method`.")
    reasons: list[Reason] = Field(description="The buyer's related deals, and the links between the two.")


class BuyerResult(TargetResult):
    deal_count: int = Field(description="The number of acquisitions that the data records for this buyer.")
    first_time: bool = Field(description="Whether `deal_count` is 0.")


class DealRankingResponse(RankingResponse):
    company: Headline
    method: Literal["learned", "deal_history", "fit"] = Field(
        description="`learned`: a model trained on the data's acquisitions. `deal_history`: fixed weights on "
        "earlier deals, fit and ability to pay. `fit`: fit and ability to pay, for data with no acquisitions."
    )
    excluded_unknown: int = Field(
        description="The number of companies excluded because a filtered value is unknown."
    )


class BuyersAnswer(DealRankingResponse):
    results: list[BuyerResult]


class TargetsAnswer(DealRankingResponse):
    results: list[TargetResult]
