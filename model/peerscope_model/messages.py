"""Messages between the serving process and the inference worker.

A task takes a list of items and returns one result per item, in order. Messages travel as MessagePack, so
they hold only built-in types: arrays are sent as bytes or lists.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, Protocol, TypedDict, cast, overload


class TextItem(TypedDict, total=False):
    """The text fields of one company, for the `text` task."""

    name: str | None
    description: str | None
    keywords: list[str] | None
    sector: str | None
    industry: str | None


class GraphItem(TypedDict):
    """One company that is not in the snapshot's graph, for the `graph` task."""

    features: bytes  # float32 dense text vector
    categories: list[int]  # sector, industry and country codes
    year: float  # founding year, or NaN
    edges: Mapping[str, Sequence[float | None]]  # incoming edges: `EDGE_SCHEMA` columns except `target`


class VectorResult(TypedDict):
    """The result of the `text` and `graph` tasks."""

    vector: bytes  # float32


class NearestItem(TypedDict):
    """One query against the snapshot's text index, for the `nearest` task."""

    key: bytes  # float32 query vector
    k: int


class NearestResult(TypedDict):
    """The `k` nearest rows, nearest first."""

    rows: list[int]


class HM2Item(TypedDict):
    """One company to value, for the `hm2` task."""

    basis: str
    fold: int
    cutoff: float | None  # None: no date limit
    attributes: bytes  # float32, standardized
    edges: bytes  # the company's edge records
    blocked_rows: bytes  # int32 rows that must not be used as neighbors


class HM2Result(TypedDict):
    """The estimate, and one entry per neighbor slot in each list."""

    log_value: float
    nodes: list[int]
    kinds: list[int]
    links: list[int]
    effects: list[float]


type TaskName = Literal["text", "graph", "nearest", "hm2"]
type TaskItem = TextItem | GraphItem | NearestItem | HM2Item
type TaskResult = VectorResult | NearestResult | HM2Result
# The signature of a transport, which forwards messages without reading them.
type TaskRunner = Callable[[TaskName, Sequence[TaskItem]], list[TaskResult]]


class Worker(Protocol):
    """Runs tasks on one snapshot's models. The task name determines the item and result types."""

    @overload
    def __call__(self, task: Literal["text"], items: Sequence[TextItem], /) -> list[VectorResult]: ...
    @overload
    def __call__(self, task: Literal["graph"], items: Sequence[GraphItem], /) -> list[VectorResult]: ...
    @overload
    def __call__(self, task: Literal["nearest"], items: Sequence[NearestItem], /) -> list[NearestResult]: ...
    @overload
    def __call__(self, task: Literal["hm2"], items: Sequence[HM2Item], /) -> list[HM2Result]: ...


def as_worker(run_task: TaskRunner) -> Worker:
    """Return `run_task` typed as a `Worker`. It must answer each task with that task's result type."""
    return cast(Worker, run_task)
