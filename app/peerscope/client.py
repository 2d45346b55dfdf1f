"""The Python client, re-exported from `peerscope_client`. See docs/client.md."""

from peerscope_client import (
    ApiError,
    AsyncClient,
    BatchResult,
    Client,
    ClientError,
    Competitors,
    Matches,
    Ranked,
    Similar,
    Unreachable,
    Valued,
    to_frame,
)

__all__ = [
    "ApiError",
    "AsyncClient",
    "BatchResult",
    "Client",
    "ClientError",
    "Competitors",
    "Matches",
    "Ranked",
    "Similar",
    "Unreachable",
    "Valued",
    "to_frame",
]
