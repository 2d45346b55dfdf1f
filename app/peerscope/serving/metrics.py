"""The Prometheus metrics of `/metrics`. Labels come from routes and statuses, never from request data."""

from collections.abc import Callable
from typing import Literal

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

LATENCY_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

# Label values are public: dashboards and alerts refer to them.
type CacheResult = Literal["memory", "redis", "joined", "miss", "skipped"]
type QueueName = Literal[
    "quick",
    "heavy",
    "batch",
    "inference",
    "writes",
    "reads",
    "keys",
    "worker",
    "workspaces",
    "encoding",
    "transfers",
]


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._cache_requests = Counter(
            "peerscope_cache_requests",
            "Cache hits by source (memory, redis, or joined to the same request in flight), misses, "
            "and responses too cheap to cache (skipped).",
            ["result"],
            registry=self.registry,
        )
        self._queue_depth = Gauge(
            "peerscope_queue_depth", "Tasks waiting or running, by queue.", ["queue"], registry=self.registry
        )
        self._latency = Histogram(
            "peerscope_request_duration_seconds",
            "Request latency, to the response's last byte.",
            ["method", "route", "status"],
            buckets=LATENCY_BUCKETS,
            registry=self.registry,
        )
        # Resolving labels is slow compared with an observation, so the result is cached.
        self._latency_observers: dict[tuple[str, str, int], Callable[[float], None]] = {}

    def observe_request(self, method: str, route: str, status: int, seconds: float) -> None:
        labels = (method, route, status)
        if not (observe := self._latency_observers.get(labels)):
            observe = self._latency_observers[labels] = self._latency.labels(*labels).observe
        observe(seconds)

    def create_cache_counter(self, result: CacheResult) -> Callable[[], None]:
        """Return a function that counts one cache lookup with this `result`."""
        return self._cache_requests.labels(result).inc

    def track_queue_depth(self, name: QueueName, get_depth: Callable[[], int]) -> None:
        self._queue_depth.labels(name).set_function(get_depth)

    def add_gauge(self, name: str, description: str, get_value: Callable[[], float]) -> None:
        Gauge(f"peerscope_{name}", description, registry=self.registry).set_function(get_value)
