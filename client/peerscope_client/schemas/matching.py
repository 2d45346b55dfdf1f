"""Request and response models for `/match`."""

from typing import Annotated

from pydantic import BaseModel, Field

from peerscope_client.schemas.base import (
    MAX_LIST_LENGTH,
    OBJECT_TAG,
    VALUE_TAG,
    CurrencyCode,
    Identifier,
    LongText,
    RequestModel,
    ShortText,
    build_list_field,
    discriminate_by_json_type,
)
from peerscope_client.schemas.companies import Headline
from peerscope_client.schemas.downloads import DownloadableRequest
from peerscope_client.schemas.queries import MAX_FIELDS, FilteredRequest, RankingResponse, Reason

DEFAULT_MIN_CONFIDENCE = 0.7


class MatchRow(RequestModel):
    """A row of another list. A blank or unreadable value counts as unknown."""

    name: ShortText | None = Field(None, description="A legal, everyday or former name.")
    website: ShortText | None = Field(None, description="A domain, URL or email address.")
    ticker: ShortText | None = Field(None, description="Such as `AAPL`, `NYSE:BRK.B` or `VOD.L`.")
    country: ShortText | None = Field(None, description="A name or an ISO code.")
    description: LongText | None = Field(None, description="It tells apart companies with one name.")
    id: ShortText | None = Field(
        None, description="It supports the stored company with that id, unless the name disagrees."
    )


MatchInput = Annotated[
    Annotated[MatchRow, OBJECT_TAG] | Annotated[ShortText, VALUE_TAG],
    discriminate_by_json_type("Input should be an object with a name, website or ticker, or one such text"),
]


class MatchRequest(FilteredRequest, DownloadableRequest):
    rows: list[MatchInput] = Field(
        min_length=1,
        max_length=MAX_LIST_LENGTH,
        description="Objects, or texts that may each be an id, domain, name or ticker.",
    )
    min_confidence: float = Field(
        DEFAULT_MIN_CONFIDENCE, ge=0.5, le=1, description="`id` is null below this `confidence`."
    )
    fields: list[Identifier] = build_list_field(
        max_length=MAX_FIELDS, description="Columns or attributes to add to each candidate."
    )
    currency: CurrencyCode | None = Field(
        None, description="The currency of the amounts in `filter` and `fields`."
    )
    explain: bool = Field(False, description="Add `reasons` to each result and candidate.")


class MatchCandidate(Headline):
    confidence: float = Field(ge=0, le=1, description="The probability that the row is this company.")
    reasons: list[Reason] | None = Field(None, description="Present with `explain`.")


class MatchResult(BaseModel):
    index: int = Field(description="The row's index in the request, from 0.")
    query: str | None = Field(description="The row's name, or else its website, ticker or id.")
    id: str | None = Field(description="The matched company. Null if `confidence` is below `min_confidence`.")
    name: str | None = Field(description="The matched company's stored name.")
    private: bool = Field(False, description="Whether the matched company has data of your workspace.")
    confidence: float = Field(
        ge=0, le=1, description="The probability that the row is the first candidate; 0 if there is none."
    )
    candidates: list[MatchCandidate] = Field(description="Up to five companies, most probable first.")
    reasons: list[Reason] | None = Field(None, description="Present with `explain`.")


class MatchAnswer(RankingResponse):
    results: list[MatchResult] = Field(description="One for each row, in order.")
    matched: int = Field(description="The number of results that have an `id`.")
