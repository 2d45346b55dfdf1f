"""Request and response models for the market map, the company graph, the facets and the probes."""

from pydantic import BaseModel, ConfigDict, Field

from peerscope_client.schemas.base import MAX_CANDIDATES, RequestModel, SnapshotResponse
from peerscope_client.schemas.companies import CompanyRef, Headline


class MapRequest(RequestModel):
    companies: list[CompanyRef] = Field(min_length=1, max_length=MAX_CANDIDATES)


class Point(Headline):
    x: float
    y: float


class MapAnswer(SnapshotResponse):
    points: list[Point] = Field(description="In request order. Only the distances are meaningful.")


class Node(BaseModel):
    key: str = Field(description="Unique in the graph; edges refer to it.")
    id: str
    name: str
    kind: str = Field(description="`company`, or the kind of party.")
    private: bool = Field(False, description="Present, and true, if your workspace has a private row for it.")


class Edge(BaseModel):
    source: str
    target: str
    type: str = Field(description="A relation's type, or an affiliation's kind.")
    role: str | None = None
    weight: float | None = None
    date: str | None = None
    private: bool = Field(False, description="Present, and true, if the link is your workspace's own.")


class GraphAnswer(SnapshotResponse):
    nodes: list[Node] = Field(description="The company itself comes first.")
    edges: list[Edge]
    omitted: int = Field(description="The number of links omitted to stay within `limit`.")


class Facet(BaseModel):
    model_config = ConfigDict(extra="allow")

    column: str
    kind: str = Field(description="`category`, `number` or `money`.")
    values: list[object] | None = Field(None, description="A category's most frequent values.")


class FacetsAnswer(SnapshotResponse):
    companies: int = Field(description="The number of companies.")
    facets: list[Facet]


class Health(BaseModel):
    status: str


class Readiness(SnapshotResponse):
    status: str = Field(description="`ready`, or `degraded` while a component below is not `up`.")
    revision: int
    companies: int
    store: str
    worker: str = Field(description="`up`, `starting` or `down`. Stored companies can be queried without it.")
    cache: str = Field(description="`up`, `down`, or `off` with no Redis.")
    warnings: list[str]
