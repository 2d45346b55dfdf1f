"""The long-running commands: `demo`, `serve`, `worker` and `jobs`."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Annotated
lazy import subprocess

from typer import Argument, Exit, Option

from peerscope.cli.console import print_diagnostic, print_result, show_progress
from peerscope.cli.context import load_settings, open_store
from peerscope.cli.data import ForceOption, MappingOption, SourceOption
lazy from peerscope.api.auth import check_keys_required
lazy from peerscope.api.server import serve_api
lazy from peerscope.demo import STARTUP, generate_dataset
lazy from peerscope.jobs.runner import run_jobs
lazy from peerscope.pipeline.importing import import_paths
lazy from peerscope.pipeline.publishing import find_outdated_snapshot, needs_build
lazy from peerscope.server import open_listener
lazy from peerscope.settings import Settings
lazy from peerscope.store import Store
lazy from peerscope.worker.server import run_worker

LOOPBACK_HOST = "127.0.0.1"

HostOption = Annotated[str, Option("--host", help="The address to listen on.")]
PortOption = Annotated[int, Option("--port", min=0, max=65535, help="0 selects a free port.")]


def serve_demo(port: PortOption = 8000) -> None:
    """Build and serve a fictional market, in a store separate from yours."""
    user_settings = load_settings()
    settings = user_settings.model_copy(
        update={
            "home": user_settings.home / "demo",
            "database_url": None,
            "redis_url": None,
            "worker_url": None,
            "require_keys": False,
            "run_jobs": True,
        }
    )
    _check_port_available(LOOPBACK_HOST, port)
    print_diagnostic(
        f"All companies, people and figures in the demo are fictional. Its home is {settings.home}."
    )
    with Store.open(settings) as store:
        store.import_source(generate_dataset(), "demo", force=True)
        _ensure_current_snapshot(settings, store, force=True)
    _run_server(settings, LOOPBACK_HOST, port, example_id=STARTUP)


def serve_store(
    path: Annotated[Path | None, Argument(help="A file or data directory to import and build first.")] = None,
    host: HostOption = LOOPBACK_HOST,
    port: PortOption = 8000,
    source: SourceOption = None,
    force: ForceOption = False,
    mapping: MappingOption = None,
) -> None:
    """Serve the API and the analyst page. A non-loopback address requires API keys.

    A live snapshot in an older format is rebuilt first.
    """
    with open_store() as (settings, store):
        check_keys_required(settings, host)
        _check_port_available(host, port)
        if path is not None:
            with show_progress() as progress:
                report_lines = import_paths(
                    settings,
                    store,
                    [path],
                    source,
                    mapping or (),
                    force=force,
                    skip_unchanged=True,
                    progress=progress,
                )
            print_result(*report_lines)
            _ensure_current_snapshot(settings, store, force=force)
        elif store.read_state().snapshot_id is None:
            print_diagnostic(
                "There is no snapshot: queries get 503 until you run `peerscope import` and `build`."
            )
        elif not _upgrade_snapshot(settings, store):
            # The server still starts, so that an administrator can import and build through /jobs.
            print_diagnostic("The rebuild failed: queries get 503 until `peerscope build` succeeds.")
    _run_server(settings, host, port)


def start_worker(host: HostOption = LOOPBACK_HOST, port: PortOption = 8001) -> None:
    """Run a standalone inference worker, for servers with PEERSCOPE_WORKER_URL."""
    run_worker(load_settings(), host, port)


def start_job_runner(
    until_idle: Annotated[bool, Option("--until-idle", help="Exit when the queue is empty.")] = False,
) -> None:
    """Run the imports and builds submitted over HTTP, for servers with PEERSCOPE_RUN_JOBS=false."""
    run_jobs(load_settings(), until_idle=until_idle)


def _check_port_available(host: str, port: int) -> None:
    """Fail on a port conflict before a long build, rather than after it."""
    open_listener(host, port).close()


def _ensure_current_snapshot(settings: Settings, store: Store, *, force: bool) -> None:
    """Build unless the live snapshot is readable and includes every import. Exit if that fails."""
    if not _upgrade_snapshot(settings, store):
        raise Exit(1)
    if needs_build(settings, store) and not _run_build_process(settings, *(["--force"] if force else [])):
        raise Exit(1)


def _upgrade_snapshot(settings: Settings, store: Store) -> bool:
    """Rebuild the live snapshot if it has an older format. Return False if that build fails."""
    if (outdated := find_outdated_snapshot(settings, store)) is None:
        return True
    print_diagnostic(
        f"Snapshot {outdated.id} has format {outdated.format}, from an earlier version. Rebuilding it."
    )
    return _run_build_process(settings, "--outdated")


def _run_build_process(settings: Settings, *options: str) -> bool:
    """Run `peerscope build` and return whether it succeeded.

    A subprocess keeps torch and the build's memory out of the server process.
    """
    command = [sys.executable, "-P", "-m", "peerscope.cli", "build", *options]
    return_code = subprocess.run(command, env=os.environ | settings.export_environment()).returncode
    if return_code < 0:
        print_diagnostic(f"The build was killed by signal {-return_code}, possibly for lack of memory.")
    return return_code == 0


def _run_server(settings: Settings, host: str, port: int, example_id: str | None = None) -> None:
    def print_banner(url: str) -> None:
        page_url = f"{url}/#seed={example_id}" if example_id else f"{url}/"
        print_result(
            f"Peerscope is ready at {url}", f"  The analyst page is at {page_url} and the API at {url}/docs"
        )
        if example_id:
            body = shlex.quote(json.dumps({"companies": [example_id], "k": 5}))
            print_result(f"  Try: curl {url}/similar -H 'Content-Type: application/json' -d {body}")

    serve_api(settings, host, port, print_banner)
