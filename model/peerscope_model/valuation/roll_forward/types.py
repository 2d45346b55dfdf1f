"""The request and result of a roll-forward. `peerscope_client.schemas.roll_forward` documents the result."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypedDict

from peerscope_model.valuation.types import AdjustmentResult, ValuationRequest


@dataclass(frozen=True, kw_only=True)
class RollForwardRequest:
    last_value: float  # in `currency`
    last_as_of: str
    currency: str
    options: ValuationRequest  # for `as_of`, `peers`, `add_peers`, `exclude` and `supplied_columns`
    own_rows: Collection[int]  # the company and its duplicates


class PeerChangeResult(TypedDict):
    id: str
    name: str
    change: float
    weight: float
    private: bool


class RollForwardResult(TypedDict):
    estimate: float
    low: float
    high: float
    last_value: float
    last_as_of: str
    as_of: str
    adjustments: list[AdjustmentResult]
    peers: list[PeerChangeResult]
    warnings: list[str]
