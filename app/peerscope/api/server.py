"""Serve the API with Uvicorn."""

import gc
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from peerscope.api.app import create_app
from peerscope.api.protocol import ApiHttpProtocol
from peerscope.logs import configure_logging
from peerscope.server import Server, format_listener_url, open_listener
from peerscope.settings import Settings
from peerscope_model.ranking.topk import round_scores

# At the default of 2,000, the live objects of concurrent requests trigger collections that free nothing.
GC_THRESHOLD = 50_000


def serve_api(
    settings: Settings,
    host: str = "127.0.0.1",
    port: int = 8000,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Serve until SIGTERM or Ctrl-C. `on_ready` receives the URL once stored companies can be queried."""
    app = create_app(settings, host=host)
    # Requests already run in parallel, and idle BLAS threads would spin on the cores that they need.
    threadpool_limits(1, "blas")
    # Freezing keeps full garbage collections from traversing every imported module, and all that Numba
    # allocates for its first kernel, while requests wait. Any later, the first snapshot might never be freed.
    round_scores(np.zeros(1))
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    with open_listener(host, port) as listener:
        configure_logging(settings.log_level)

        def report_ready() -> None:
            if on_ready:
                on_ready(format_listener_url(listener))

        Server(app, settings, report_ready, ApiHttpProtocol).run([listener])
