"""The `roll_forward` part of a `/valuation` response."""

from pydantic import BaseModel, Field


class RollForwardStep(BaseModel):
    """One step from `last_value` to the estimate."""

    name: str = Field(description="Such as `peers`, `market`, `revenue`, `ebitda`, `net_debt` or `currency`.")
    factor: float = Field(description="1.1 raises the value by 10%.")
    text: str = Field(description="The company's figure beside its peers'.")


class PeerChange(BaseModel):
    """A peer whose change in value is applied."""

    id: str
    name: str
    change: float = Field(description="Of its value over the period, in its own currency. 0.1 is 10%.")
    weight: float = Field(description="Its share of the `peers` factor, which is a geometric mean.")
    private: bool = Field(description="Whether the caller's workspace has its own data on this company.")


class RollForward(BaseModel):
    """An earlier equity value, carried to a later date."""

    estimate: float = Field(description="`last_value` times the factors of `adjustments`.")
    low: float = Field(description="The lower end of the 80% interval.")
    high: float = Field(description="The upper end of the 80% interval.")
    last_value: float = Field(description="The request's equity value, in the currency of the response.")
    last_as_of: str = Field(description="The day that it is carried from.")
    as_of: str = Field(description="The day that it is carried to. By default, the latest in the data.")
    adjustments: list[RollForwardStep] = Field(description="Empty if the two days are the same.")
    peers: list[PeerChange] = Field(description="By descending weight.")
    warnings: list[str] = Field(description="What the estimate had to leave out.")
