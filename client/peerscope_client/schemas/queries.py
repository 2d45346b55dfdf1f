"""Request and response models for the query endpoints and `/batch`."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, StrictBool, StrictFloat, StrictInt, StringConstraints, model_validator

from peerscope_client.schemas.base import (
    LIST_TAG,
    MAX_CANDIDATES,
    MAX_COLUMNS,
    MAX_K,
    MAX_LIST_LENGTH,
    MAX_SEEDS,
    OBJECT_TAG,
    VALUE_TAG,
    CurrencyCode,
    DateText,
    Identifier,
    RequestModel,
    ShortText,
    SnapshotResponse,
    build_list_field,
    discriminate_by_json_type,
)
from peerscope_client.schemas.companies import CompanyRef, Headline

MAX_TERMS = 100
MAX_TERM_LENGTH = 200
MAX_FIELDS = 100


class Range(RequestModel):
    """Both bounds are inclusive."""

    min: float | None = None
    max: float | None = None


Category = StrictBool | StrictInt | StrictFloat | ShortText
Condition = Annotated[
    Annotated[list[Category], Field(max_length=MAX_LIST_LENGTH), LIST_TAG]
    | Annotated[Range, OBJECT_TAG]
    | Annotated[Category, VALUE_TAG],
    discriminate_by_json_type("Input should be a list of values, or an object with min and max"),
]
Filter = Annotated[dict[Identifier, Condition], Field(max_length=MAX_COLUMNS)]
Term = Annotated[str, StringConstraints(min_length=1, max_length=MAX_TERM_LENGTH)]
_FIELDS_DESCRIPTION = "Columns or attributes to add to each result."


class Terms(RequestModel):
    """Whole words or phrases of the name, description and keywords. `robot*` matches a prefix."""

    all: list[Term] = build_list_field(max_length=MAX_TERMS, description="Each of these must occur.")
    any: list[Term] = build_list_field(max_length=MAX_TERMS, description="At least one of these must occur.")
    none: list[Term] = build_list_field(max_length=MAX_TERMS, description="None of these may occur.")


class FilteredRequest(RequestModel):
    """The fields that restrict which stored companies a response may use."""

    filter: Filter | None = Field(
        None, description='By column: a list of values, or `{"min": …, "max": …}` for a number.'
    )
    include_unknown: bool = Field(False, description="Keep companies whose filtered value is unknown.")
    exclude: list[Identifier] = build_list_field(
        max_length=MAX_LIST_LENGTH, description="Stored companies to exclude."
    )

    @model_validator(mode="after")
    def _extract_include_unknown(self) -> Self:
        """Accept `include_unknown` inside `filter` too."""
        if self.filter and isinstance(self.filter.get("include_unknown"), bool):
            self.include_unknown = bool(self.filter.pop("include_unknown"))
        return self


class SearchRequest(FilteredRequest):
    """The fields that `/similar`, `/competitors` and `/screen` share."""

    k: int = Field(20, ge=1, le=MAX_K, description="The number of results.")
    terms: Terms | None = Field(None, description="Words or phrases that results must, may or must not have.")
    fields: list[Identifier] = build_list_field(max_length=MAX_FIELDS, description=_FIELDS_DESCRIPTION)
    currency: CurrencyCode | None = Field(
        None, description="The currency of the amounts in `filter` and `fields`."
    )
    explain: bool = Field(False, description="Add `reasons` to each result.")


class SimilarRequest(SearchRequest):
    companies: list[CompanyRef] = Field(min_length=1, max_length=MAX_SEEDS, description="The seeds.")
    unlike: list[CompanyRef] = build_list_field(
        max_length=MAX_CANDIDATES, description="Negative examples: similar companies rank lower."
    )
    min_score: float | None = Field(None, ge=0, le=1, description="Omit results with a lower score.")
    cursor: Identifier | None = Field(None, description="The `next_cursor` of the previous page.")


class CompetitorsRequest(SearchRequest):
    company: CompanyRef
    include_known: bool = Field(True, description="Keep competitors that the data already records.")


class RankRequest(RequestModel):
    company: CompanyRef
    candidates: list[CompanyRef] = Field(min_length=1, max_length=MAX_CANDIDATES)
    by: Literal["similarity", "competition"] = "similarity"
    fields: list[Identifier] = build_list_field(max_length=MAX_FIELDS, description=_FIELDS_DESCRIPTION)
    currency: CurrencyCode | None = Field(None, description="The currency of the amounts in `fields`.")
    explain: bool = Field(False, description="Add `reasons` to each result.")


class LastValue(RequestModel):
    """An earlier round, deal or mark."""

    equity_value: float = Field(gt=0, le=1e18, description="In the currency of the response.")
    as_of: DateText


class ValuationQuery(FilteredRequest):
    """No method uses a company that is excluded or fails the filter."""

    company: CompanyRef
    peers: list[CompanyRef] | None = Field(
        None,
        min_length=1,
        max_length=MAX_CANDIDATES,
        description="Use only these comparables. An object gives your own figures and `equity_value`.",
    )
    add_peers: list[CompanyRef] = build_list_field(
        max_length=MAX_CANDIDATES,
        description="Comparables to add to those found. An object gives your own figures and `equity_value`.",
    )
    last_value: LastValue | None = Field(
        None, description="Adds `roll_forward`: this value carried to `as_of`."
    )
    k: int | None = Field(
        None, ge=1, le=MAX_K, description="The number of comparables to find, without `peers`."
    )
    currency: CurrencyCode | None = Field(
        None,
        description="The currency of the response and of the amounts in `filter`. By default, the company's.",
    )
    basis: Literal["market", "round", "deal"] | None = Field(
        None, description="The kind of value to estimate."
    )
    as_of: DateText | None = Field(
        None,
        description="Use only what was known on this date, in comparables, models and the company's figures.",
    )
    statistic: Literal["median", "harmonic_mean"] = "median"
    private_discount: float | None = Field(None, ge=0, lt=1, description="0.2 takes 20% off.")
    explain: bool = Field(False, description="Add `reasons` to each comparable.")
    format: Literal["json", "xlsx", "csv"] = "json"


class Reason(BaseModel):
    kind: str
    text: str
    items: list[object] = []


class ScoredResult(Headline):
    score: float = Field(ge=0, le=1)
    reasons: list[Reason] | None = Field(None, description="Present with `explain`.")


class SimilarResult(ScoredResult):
    matched_seed: str | None = Field(
        None, description="The closest of several seeds: its id, else its name, else `companies[i]`."
    )


class CompetitorResult(ScoredResult):
    known: bool = Field(description="Whether the data already records the two as competitors.")


class RankResult(ScoredResult):
    index: int = Field(description="The candidate's index in the request, from 0.")


class Unresolved(BaseModel):
    index: int
    candidate: str | None = Field(description="The text as supplied; for an object, its id or name.")
    reason: str
    matches: list[object] | None = None
    suggestions: list[object] | None = None


class RankingResponse(SnapshotResponse):
    warnings: list[str] = Field(description="Reasons why this response may be less reliable.")


class SimilarAnswer(RankingResponse):
    seeds: list[Headline] = Field(description="The companies that the seeds resolved to.")
    results: list[SimilarResult]
    next_cursor: str | None
    excluded_unknown: int = Field(
        description="The number of companies excluded because a filtered value is unknown."
    )


class CompetitorsAnswer(RankingResponse):
    company: Headline
    results: list[CompetitorResult]
    excluded_unknown: int = Field(
        description="The number of companies excluded because a filtered value is unknown."
    )


class RankAnswer(RankingResponse):
    company: Headline
    results: list[RankResult]
    unresolved: list[Unresolved]


class BatchItem(RequestModel):
    endpoint: Literal[
        "similar",
        "rank",
        "competitors",
        "valuation",
        "screen",
        "match",
        "segments",
        "buyers",
        "targets",
        "gaps",
        "changes",
        "plan",
        "scenario",
    ]
    body: dict[str, object] = Field(description="The body that the endpoint takes on its own.")
    id: Identifier | None = Field(None, description="A label of your own, which the response repeats.")


class BatchRequest(RequestModel):
    requests: list[BatchItem]


class BatchLine(BaseModel):
    """One line of a batch's response."""

    index: int
    id: str | None = None
    status: int = Field(description="The status that the request would have had on its own.")
    body: dict[str, object] = Field(description="The item's response, or its problem document.")
