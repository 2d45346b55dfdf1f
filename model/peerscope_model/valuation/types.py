"""The request and result types of a valuation.

Results are plain dicts, which are much faster to build than pydantic models. Each `XResult` has the keys
of the schema `X` in `peerscope_client.schemas.valuation`, in the same order; the schema documents them.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, NotRequired, Protocol, TypedDict

import numpy as np

from peerscope_model.data.dataset import Company
from peerscope_model.text.similarity import TextFeatures

Basis = Literal["market", "round", "deal"]
# Values with no `value_basis` form a separate pool.
PoolBasis = Literal["market", "round", "deal", "unstated"]
Statistic = Literal["median", "harmonic_mean"]
# `value` is the peers' value itself, for a company with no metric to apply a multiple to.
MultipleName = Literal["ev_revenue", "ev_ebitda", "pe", "pb", "value"]
MultipleStatus = Literal["used", "missing", "not_meaningful", "outlier", "suspect", "unsuitable"]
MethodName = Literal["comparables", "learned", "hm2"]
type TextFeatureReader = Callable[[np.ndarray], TextFeatures]  # by catalog row


class HasTextFeatures(Protocol):
    @property
    def text_features(self) -> TextFeatures: ...


class SubjectCompany(Protocol):
    """A stored or inline company. `engine.Subject` implements it."""

    @property
    def row(self) -> int | None:
        """The stored company that it is or overrides."""

    @property
    def company(self) -> Company | None:
        """None for an unmodified stored company."""

    @property
    def text_features(self) -> TextFeatures:
        """Its text features, as a single row."""

    @property
    def features(self) -> HasTextFeatures:
        """A batch that contains it at `feature_index`. Scoring that row is cheaper than extracting it."""

    @property
    def feature_index(self) -> int: ...


class SuppliedPeer(NamedTuple):
    """A peer that the request gives as an object."""

    subject: SubjectCompany
    supplied_columns: Collection[str]
    field: str  # its position in the request, such as `peers[2]`

    @property
    def id(self) -> str:
        return (self.subject.company and self.subject.company.id) or self.field


@dataclass(slots=True, kw_only=True)
class ValuationRequest:
    """The options of one valuation, already validated by the caller. Stored companies are catalog rows."""

    peers: list[int | SuppliedPeer] | None = None
    add_peers: list[int | SuppliedPeer] = field(default_factory=list)
    k: int | None = None  # number of comparables to select if `peers` is None; at least 1
    exclude: list[int] = field(default_factory=list)
    currency: str | None = None
    basis: Basis | None = None
    as_of: str | None = None
    supplied_columns: Collection[str] = ()  # the overrides of a stored company, which `as_of` retains
    statistic: Statistic = "median"
    private_discount: float = 0.0  # in [0, 1)


class IntervalResult(TypedDict):
    estimate: float
    low: float
    high: float


class BandResult(TypedDict):
    label: str
    low: float | None
    high: float | None
    probability: float


class LevelResult(TypedDict):
    most_likely: int
    bands: list[BandResult]


class MethodResult(TypedDict):
    name: MethodName
    label: str
    value: float
    weight: float
    median_error: float | None


class AdjustmentResult(TypedDict):
    name: str
    factor: float
    text: str


class FiguresResult(TypedDict):
    revenue: float | None
    revenue_growth: float | None
    ebitda: float | None
    net_income: float | None
    book_value: float | None
    debt: float | None
    cash: float | None


class PeerMultipleResult(TypedDict):
    value: float | None
    status: MultipleStatus
    use: float
    reason: str | None


class ComparableResult(FiguresResult):
    id: str
    name: str
    industry: str | None
    country: str | None
    similarity: float
    weight: float
    as_of: str | None
    basis: PoolBasis
    stale: bool
    equity_value: float | None
    enterprise_value: float | None
    multiples: dict[MultipleName, PeerMultipleResult]
    flags: list[str]
    private: NotRequired[bool]


class MultipleSummaryResult(TypedDict):
    name: MultipleName
    label: str
    count: int
    lower_quartile: float | None
    median: float | None
    upper_quartile: float | None
    harmonic_mean: float | None
    metric: float | None
    enterprise_value: float | None
    equity_value: IntervalResult | None
    weight: float
    reason: str | None


class PrecedentResult(TypedDict):
    id: str
    name: str
    industry: str | None
    similarity: float
    buyer: str | None
    buyer_name: str | None
    date: str | None
    equity_value: float
    enterprise_value: float | None
    multiples: dict[MultipleName, float]
    private: NotRequired[bool]


class InfluenceResult(TypedDict):
    id: str
    name: str
    kind: str
    link: str | None
    weight: float
    effect: float


class PopulationResult(TypedDict):
    description: str
    basis: PoolBasis
    count: int
    smallest: float
    largest: float
    first_date: str | None
    last_date: str | None
    outside: bool


class KnownValueResult(TypedDict):
    equity_value: float
    as_of: str | None
    basis: PoolBasis
    gap: float


class ValuedResult(FiguresResult):
    id: str | None
    name: str | None


class ValuationResult(TypedDict):
    company: ValuedResult
    currency: str
    as_of: str | None
    basis: PoolBasis
    equity_value: IntervalResult
    enterprise_value: IntervalResult | None
    base_value: float
    adjustments: list[AdjustmentResult]
    missing_figure: str | None
    net_debt: float | None
    assumes_no_net_debt: bool
    private_discount: float
    statistic: Statistic
    level: LevelResult
    methods: list[MethodResult]
    multiples: list[MultipleSummaryResult]
    comparables: list[ComparableResult]
    precedents: list[PrecedentResult]
    influences: list[InfluenceResult]
    population: PopulationResult
    known_value: KnownValueResult | None
    warnings: list[str]
