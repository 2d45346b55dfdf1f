"""A typed sync and async client for the Peerscope API. See docs/client.md."""

from peerscope_client.client import AsyncClient, Client
from peerscope_client.errors import ApiError, ClientError, Unreachable
from peerscope_client.results import (
    BatchResult,
    Buyers,
    Changes,
    Competitors,
    Gaps,
    Matched,
    Matches,
    Plan,
    Ranked,
    Scenario,
    Screened,
    Segmented,
    Similar,
    Targets,
    Valued,
    to_frame,
)

__all__ = [
    "ApiError",
    "AsyncClient",
    "BatchResult",
    "Buyers",
    "Changes",
    "Client",
    "ClientError",
    "Competitors",
    "Gaps",
    "Matched",
    "Matches",
    "Plan",
    "Ranked",
    "Scenario",
    "Screened",
    "Segmented",
    "Similar",
    "Targets",
    "Unreachable",
    "Valued",
    "to_frame",
]
