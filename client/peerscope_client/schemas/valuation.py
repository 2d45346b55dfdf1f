"""Response schemas of `/valuation`."""

from typing import Literal

from pydantic import BaseModel, Field

from peerscope_client.schemas.base import SnapshotResponse
from peerscope_client.schemas.queries import Reason
from peerscope_client.schemas.roll_forward import RollForward

# Plain assignments: a `type` statement would add a named schema to the OpenAPI document.
PoolBasis = Literal["market", "round", "deal", "unstated"]
Statistic = Literal["median", "harmonic_mean"]
MultipleName = Literal["ev_revenue", "ev_ebitda", "pe", "pb", "value"]
MultipleStatus = Literal["used", "missing", "not_meaningful", "outlier", "suspect", "unsuitable"]
MethodName = Literal["comparables", "learned", "hm2"]


class Interval(BaseModel):
    """An estimate with its 80% interval."""

    estimate: float
    low: float
    high: float


class Band(BaseModel):
    label: str
    low: float | None = Field(description="Null for the lowest band.")
    high: float | None = Field(description="Null for the highest band.")
    probability: float


class Level(BaseModel):
    """The probability that the equity value lies in each quartile of the population's values."""

    most_likely: int = Field(description="A zero-based index into `bands`.")
    bands: list[Band]


class Method(BaseModel):
    """One method's equity value. Weights sum to 1, and weight times value sums to the estimate."""

    name: MethodName
    label: str
    value: float
    weight: float
    median_error: float | None = Field(
        None, description="Before debt, on held-out companies with the same inputs; 0.3 is 30%."
    )


class Adjustment(BaseModel):
    """One step from `base_value` to the estimate."""

    name: str = Field(description="Such as `growth`, `margin`, `size`, `network`, `learned` or `hm2`.")
    factor: float = Field(description="1.1 raises the value by 10%.")
    text: str = Field(description="The company's figure beside its peers'.")


class Figures(BaseModel):
    """A company's statements, in the response's currency. Null is unknown."""

    revenue: float | None = None
    revenue_growth: float | None = Field(None, description="0.1 is 10%.")
    ebitda: float | None = None
    net_income: float | None = None
    book_value: float | None = None
    debt: float | None = None
    cash: float | None = None


class PeerMultiple(BaseModel):
    value: float | None = Field(description="Null where it can't be computed or is not meaningful.")
    status: MultipleStatus = Field(description="Only `used` multiples enter the statistics.")
    use: float = Field(
        1, description="Times the peer's weight: 1 or 0, or between them at an outlier's limit."
    )
    reason: str | None = None


class Comparable(Figures):
    """One peer. Money is in the response's currency, converted at the rate of the peer's date."""

    id: str = Field(
        description="For an object without an id, its position in the request, such as `peers[2]`."
    )
    name: str
    industry: str | None = None
    country: str | None = None
    similarity: float = Field(description="Text similarity to the company, from 0 to 1.")
    weight: float = Field(description="Its share in the statistics; equal among peers that you name.")
    as_of: str | None = Field(description="The date of its value.")
    basis: PoolBasis
    stale: bool = Field(description="Its value is much older than the date of the estimate.")
    equity_value: float | None
    enterprise_value: float | None
    multiples: dict[MultipleName, PeerMultiple]
    flags: list[str] = []
    private: bool = Field(False, description="Your workspace added the company, or overrides its fields.")


class MultipleSummary(BaseModel):
    """One multiple across the peers, and the value that it implies before any adjustment."""

    name: MultipleName
    label: str
    count: int = Field(description="Peers in the statistics.")
    lower_quartile: float | None
    median: float | None
    upper_quartile: float | None
    harmonic_mean: float | None
    metric: float | None = Field(description="The company's own figure that the multiple applies to.")
    enterprise_value: float | None = Field(
        description="Implied, if the multiple gives the value before debt."
    )
    equity_value: Interval | None = Field(description="Implied by the statistic, and by the two quartiles.")
    weight: float = Field(
        description="Weight times implied value sums to `base_value`. A multiple with 0 is a cross-check."
    )
    reason: str | None = Field(None, description="Why it implies no value, if it doesn't.")


class Precedent(BaseModel):
    """A past deal for a similar company, in the response's currency at the rate of the deal's date."""

    id: str
    name: str
    industry: str | None = None
    similarity: float = Field(description="Text similarity to the company, from 0 to 1.")
    buyer: str | None = Field(description="The buyer's id; null if no acquisition is recorded.")
    buyer_name: str | None
    date: str | None
    equity_value: float = Field(description="The price.")
    enterprise_value: float | None
    multiples: dict[MultipleName, float] = Field(description="Those that are known and meaningful.")
    private: bool = Field(False, description="The company or its acquisition is your workspace's own.")


class Influence(BaseModel):
    """A company, person or investor that affected HM²'s value."""

    id: str
    name: str
    kind: str
    link: str | None = Field(description="Its role or relation; null if the link is indirect.")
    weight: float = Field(description="Its share in the effects of all of them.")
    effect: float = Field(description="On HM²'s value, relative to an average neighbor; 0.1 is +10%.")


class Population(BaseModel):
    """The valued companies that the estimate was learned from."""

    description: str
    basis: PoolBasis
    count: int
    smallest: float
    largest: float
    first_date: str | None
    last_date: str | None
    outside: bool = Field(description="The company lies at or past its edge, so the interval was widened.")


class KnownValue(BaseModel):
    """The company's own recorded value, which the estimate does not use."""

    equity_value: float
    as_of: str | None
    basis: PoolBasis
    gap: float = Field(description="Estimate divided by known value, minus 1.")


class Valued(Figures):
    """The company being valued."""

    id: str | None
    name: str | None


class Valuation(BaseModel):
    company: Valued
    currency: str
    as_of: str | None = Field(description="The date that the estimate refers to; null if no value is dated.")
    basis: PoolBasis = Field(description="The kind of value estimated: market cap, round or deal price.")
    equity_value: Interval
    enterprise_value: Interval | None = Field(description="Null for banks, lenders, custodians and insurers.")
    base_value: float = Field(
        description="What the peers' multiples imply: enterprise value if there is one, else equity value."
    )
    adjustments: list[Adjustment] = Field(
        description="`base_value` times every factor is that value's estimate."
    )
    missing_figure: str | None = Field(
        description="The column to supply, if no figure shows the company's size."
    )
    net_debt: float | None = Field(
        description="Debt less cash. Enterprise value less this is the equity value, unless that would leave "
        "under a fifth of enterprise value."
    )
    assumes_no_net_debt: bool = Field(description="No debt or cash was given, so both are taken as zero.")
    private_discount: float = Field(description="The last adjustment; 0.2 takes 20% off.")
    statistic: Statistic
    level: Level
    methods: list[Method]
    multiples: list[MultipleSummary]
    comparables: list[Comparable]
    precedents: list[Precedent] = Field(description="The most similar first. They enter no estimate.")
    influences: list[Influence]
    population: Population
    known_value: KnownValue | None
    roll_forward: RollForward | None = Field(None, description="Present with `last_value`.")
    warnings: list[str]


class ExplainedComparable(Comparable):
    reasons: list[Reason] | None = Field(None, description="Given with `explain`.")


class ValuationAnswer(Valuation, SnapshotResponse):
    comparables: list[ExplainedComparable]  # type: ignore[assignment]
