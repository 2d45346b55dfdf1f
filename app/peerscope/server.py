"""Run an ASGI application on a socket. The API and the worker both use this."""

import asyncio
import ipaddress
import signal
import socket
import threading
from collections.abc import Callable
from typing import Literal, override

import uvicorn
from starlette.types import ASGIApp

from peerscope.settings import Settings
from peerscope_model.errors import InvalidInputError

LISTEN_BACKLOG = 2048
# Longer than the idle timeout of clients and load balancers, so that they never reuse a closing connection.
KEEP_ALIVE_SECONDS = 75


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def open_listener(host: str, port: int) -> socket.socket:
    """Open a listening TCP socket. Port 0 selects a free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=LISTEN_BACKLOG)
    except (OSError, OverflowError) as error:
        reason = error.strerror if isinstance(error, OSError) and error.strerror else error
        remedy = "Choose another with --host or --port."
        raise InvalidInputError(
            f"Can't listen on {host}:{port}: {reason}.", remedy=remedy, field="port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def format_listener_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server(uvicorn.Server):
    """On SIGTERM or Ctrl-C it stops listening, finishes the requests in flight and returns."""

    def __init__(
        self,
        app: ASGIApp,
        settings: Settings,
        on_ready: Callable[[], None] | None = None,
        http: type[asyncio.Protocol] | Literal["auto"] = "auto",
    ) -> None:
        config = uvicorn.Config(
            app,
            lifespan="on",
            http=http,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            backlog=LISTEN_BACKLOG,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=round(settings.shutdown_seconds),
        )
        super().__init__(config)
        self._on_ready = on_ready

    @override
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started and self._on_ready:
            self._on_ready()

    @override
    def run(self, sockets: list[socket.socket] | None = None) -> None:
        # Uvicorn raises the signal again after it stops. The default handler would skip the caller's cleanup.
        is_main_thread = threading.current_thread() is threading.main_thread()
        signal_numbers = (signal.SIGTERM, signal.SIGINT) if is_main_thread else ()
        previous_handlers = {number: signal.signal(number, self.handle_exit) for number in signal_numbers}
        try:
            super().run(sockets)
        finally:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)
