"""The entry point of an embedded worker: it reads a token from stdin, prints its URL, and exits on EOF."""

import os
import sys
import threading

from peerscope.logs import configure_logging
from peerscope.server import Server, format_listener_url, open_listener
from peerscope.settings import Settings
from peerscope.worker.server import create_worker_app


def _exit_with_parent() -> None:
    # The OS closes the pipe however the parent exits, SIGKILL included.
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)


def run_embedded_worker() -> None:
    token = sys.stdin.readline().strip()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    settings = Settings.load()
    configure_logging(settings.log_level)
    with open_listener("127.0.0.1", 0) as listener:
        print(format_listener_url(listener), flush=True)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # The parent reads only that line from the pipe.
        Server(create_worker_app(settings, token, exit_on_hang=True), settings).run([listener])
    os._exit(0)  # A normal exit would wait for a model that is still loading.


if __name__ == "__main__":
    run_embedded_worker()
