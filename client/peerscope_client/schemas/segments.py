"""Request and response models for `/segments`."""

from pydantic import BaseModel, Field

from peerscope_client.schemas.base import MAX_K, MAX_SEEDS, CurrencyCode
from peerscope_client.schemas.companies import CompanyRef, Headline
from peerscope_client.schemas.downloads import DownloadableRequest
from peerscope_client.schemas.queries import RankingResponse, Reason, SearchRequest

DEFAULT_MARKET_SIZE = 200
MAX_SEGMENTS = 50


class SegmentsRequest(SearchRequest, DownloadableRequest):
    companies: list[CompanyRef] = Field(min_length=1, max_length=MAX_SEEDS, description="The seeds.")
    k: int = Field(
        DEFAULT_MARKET_SIZE, ge=1, le=MAX_K, description="The number of similar companies to divide."
    )
    segment_count: int | None = Field(
        None, ge=1, le=MAX_SEGMENTS, description="By default, the number that separates the companies best."
    )
    currency: CurrencyCode | None = Field(
        None, description="The currency of all amounts. By default, the data's main currency."
    )
    explain: bool = Field(False, description="Add `reasons` to each segment.")


class SegmentStatistic(BaseModel):
    """The distribution of a figure over the companies for which it is known and meaningful."""

    median: float
    lower_quartile: float
    upper_quartile: float
    count: int = Field(description="The number of companies that it covers.")


class SegmentTotal(BaseModel):
    total: float
    count: int = Field(description="The number of companies that it covers.")


class MarketSegment(BaseModel):
    label: str
    terms: list[str] = Field(description="The words and phrases that set it apart, most distinctive first.")
    size: int = Field(description="The number of companies.")
    share: float = Field(description="Its fraction of the companies divided.")
    companies: list[str] = Field(description="Their ids, most typical first.")
    leaders: list[Headline] = Field(description="Up to five of the largest companies, with `fields`.")
    leaders_by: str = Field(
        description="What ranks the leaders: `revenue`, `equity_value`, or `prominence` (links and size)."
    )
    seeds: list[int] = Field(description="The indexes of the seeds that are closest to this segment.")
    totals: dict[str, SegmentTotal] = Field(
        description="For `revenue`, `equity_value`, `funding_total` and `employees`, where any is known."
    )
    growth: SegmentStatistic | None = Field(description="Of `revenue_growth`; 0.1 is 10%.")
    founded_year: SegmentStatistic | None
    multiples: dict[str, SegmentStatistic] = Field(
        description="By the names of `/valuation`'s multiples, where at least three companies have one."
    )
    reasons: list[Reason] | None = Field(None, description="Present with `explain`.")


class SegmentsAnswer(RankingResponse):
    seeds: list[Headline] = Field(description="The companies that the seeds resolved to.")
    segments: list[MarketSegment] = Field(description="Largest first.")
    currency: str
    excluded_unknown: int = Field(
        description="The number of companies excluded because a filtered value is unknown."
    )
