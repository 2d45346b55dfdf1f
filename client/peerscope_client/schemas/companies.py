"""Request and response models for companies, relations and affiliations."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt

from peerscope_client.schemas.base import (
    MAX_LIST_LENGTH,
    OBJECT_TAG,
    VALUE_TAG,
    DateText,
    Identifier,
    LongText,
    RequestModel,
    ShortText,
    SnapshotResponse,
    discriminate_by_json_type,
)

# Text such as "$1.2B" or "12%" is parsed as it is in an imported file.
NumberOrText = StrictInt | StrictFloat | ShortText | None


class RelationIn(RequestModel):
    """A link between two companies. Inside a company, omit that company's own endpoint."""

    source: Identifier | None = Field(
        None, description="The buyer or investor, where the type has a direction."
    )
    target: Identifier | None = None
    type: Identifier = Field(description="`competitor`, `acquisition`, `investment` or any type of your own.")
    weight: float | None = Field(None, ge=0, le=1e15)
    date: DateText | None = None


class AffiliationIn(RequestModel):
    """A link from a company to a person, investor or other party. Inside a company, omit `company`."""

    company: Identifier | None = None
    party: Identifier
    kind: Identifier | None = Field(
        None, description="`person`, `investor`, `event` or any kind of your own."
    )
    role: ShortText | None = None
    weight: float | None = Field(None, ge=0, le=1e15)
    date: DateText | None = None


class CompanyIn(RequestModel):
    """The columns of `companies`. Other keys are attributes, which are kept but are not model inputs."""

    model_config = ConfigDict(extra="allow")

    id: Identifier | None = None
    name: ShortText | None = None
    description: LongText | None = None
    keywords: Annotated[list[ShortText], Field(max_length=1_000)] | LongText | None = None
    website: ShortText | None = None
    sector: ShortText | None = None
    industry: ShortText | None = None
    country: ShortText | None = Field(None, description="A name or an ISO code.")
    founded_year: NumberOrText = None
    employees: NumberOrText = None
    currency: ShortText | None = None
    as_of: DateText | None = None
    funding_total: NumberOrText = None
    revenue: NumberOrText = None
    revenue_growth: NumberOrText = Field(None, description="0.1 is 10%.")
    gross_profit: NumberOrText = None
    ebitda: NumberOrText = None
    net_income: NumberOrText = None
    free_cash_flow: NumberOrText = None
    book_value: NumberOrText = None
    total_assets: NumberOrText = None
    debt: NumberOrText = None
    cash: NumberOrText = None
    equity_value: NumberOrText = None
    enterprise_value: NumberOrText = None
    value_basis: ShortText | None = Field(None, description="`market`, `round` or `deal`.")
    financials_as_of: DateText | None = None
    status: ShortText | None = None
    ownership: ShortText | None = None
    attributes: dict[str, object] | None = Field(None, description="Attributes may also be nested here.")
    relations: list[RelationIn] | None = Field(None, max_length=MAX_LIST_LENGTH)
    affiliations: list[AffiliationIn] | None = Field(None, max_length=MAX_LIST_LENGTH)


# A reference to a stored company (an id, or else a domain, name or ticker), or an inline company.
CompanyRef = Annotated[
    Annotated[Identifier, VALUE_TAG] | Annotated[CompanyIn, OBJECT_TAG],
    discriminate_by_json_type("Input should be an id, domain or name, or an object that describes a company"),
]


class Headline(BaseModel):
    """A company's summary, as results list it. An unknown column is null or absent."""

    model_config = ConfigDict(extra="allow")

    id: str | None = Field(description="Null for a company that the request described without one.")
    name: str | None = None
    description: str | None = None
    website: str | None = None
    sector: str | None = None
    industry: str | None = None
    country: str | None = None
    founded_year: int | None = None
    employees: int | None = None
    status: str | None = None
    acquirer: object = Field(None, description="The company's acquirer, if any.")
    private: bool = Field(False, description="Present, and true, if your workspace has a private row for it.")


class CompanyOut(BaseModel):
    """Every column of `companies`, then the company's attributes as top-level keys."""

    model_config = ConfigDict(extra="allow")

    snapshot: str | None = Field(description="Null before the first build.")
    id: str
    name: str | None = None
    relations: list[dict[str, object]] | None = Field(None, description="Present with `links=true`.")
    affiliations: list[dict[str, object]] | None = Field(None, description="Present with `links=true`.")
    private_fields: list[str] | None = Field(
        None, description="The fields that come from your workspace's private row, if it has one."
    )


class HistoryAnswer(SnapshotResponse):
    results: list[dict[str, object]] = Field(
        description="The figures that imports and writes replaced, each with the time it was `replaced`, "
        "then the imported history; each newest first."
    )


class SearchQuery(BaseModel):
    q: str = Field(max_length=1_000, description="A prefix of a name, id, domain or ticker.")
    k: int = Field(20, ge=1, le=1_000)


class SearchAnswer(SnapshotResponse):
    results: list[Headline]


class Relation(RelationIn):
    """A link between two stored companies, given by id."""

    source: Identifier
    target: Identifier


class Affiliation(AffiliationIn):
    """A link from a stored company, given by id, to a party."""

    company: Identifier


class CompaniesWrite(RequestModel):
    companies: list[CompanyIn] = Field(
        min_length=1, max_length=MAX_LIST_LENGTH, description="Each needs an `id`."
    )


class CompaniesDelete(RequestModel):
    ids: list[Identifier] = Field(min_length=1, max_length=MAX_LIST_LENGTH)


class RelationsWrite(RequestModel):
    relations: list[Relation] = Field(min_length=1, max_length=MAX_LIST_LENGTH)


class AffiliationsWrite(RequestModel):
    affiliations: list[Affiliation] = Field(min_length=1, max_length=MAX_LIST_LENGTH)


class RelationPattern(Relation):
    """Matches the relations that are equal in every supplied field."""

    type: Identifier | None = None  # type: ignore[assignment]


class RelationsDelete(RequestModel):
    relations: list[RelationPattern] = Field(min_length=1, max_length=MAX_LIST_LENGTH)


class Written(BaseModel):
    """The write is durable, and already visible on this replica."""

    snapshot: str | None = Field(description="Null before the first build.")
    revision: int = Field(description="The store's revision after the write.")
    count: int
