"""Request and response models for `/screen`."""

from pydantic import Field

from peerscope_client.schemas.base import Identifier
from peerscope_client.schemas.companies import Headline
from peerscope_client.schemas.downloads import DownloadableRequest
from peerscope_client.schemas.queries import RankingResponse, Reason, SearchRequest

MAX_CURSOR_LENGTH = 10_000  # A cursor holds a company's id.


class ScreenRequest(SearchRequest, DownloadableRequest):
    sort: Identifier = Field(
        "id", description="A column or attribute; `-revenue` descends. Unknown values come last."
    )
    cursor: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_CURSOR_LENGTH,
        description="The `next_cursor` of the previous page.",
    )


class ScreenResult(Headline):
    """A company's summary, with the sort column and `fields`."""

    reasons: list[Reason] | None = Field(None, description="Present with `explain`.")


class ScreenAnswer(RankingResponse):
    results: list[ScreenResult]
    total: int = Field(description="The exact number of companies that match, on all pages.")
    next_cursor: str | None = Field(description="Null on the last page.")
    excluded_unknown: int = Field(
        description="The number of companies excluded because a filtered value is unknown."
    )
