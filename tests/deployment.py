"""Run Peerscope as real processes on loopback, and generate a bounded background load against them."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import httpx
from servers import wait_until

from peerscope.settings import Settings
from peerscope.store import Store

COMMAND = [sys.executable, "-m", "peerscope.cli"]


def read_lineage(settings, revision):
    """Return the manifest entries of a snapshot that was built from the store at `revision`."""
    with Store.open(settings) as store:
        return {"revision": revision, "revision_token": store.read_revision_token(revision)}


def install_snapshot_copy(settings, snapshot, revision, **manifest_overrides):
    """Copy `snapshot` under a new id that sorts after earlier copies, and return that id."""
    sequence_number = len(list(settings.snapshots_directory.glob("[!.]*")))
    snapshot_id = f"20000101-{sequence_number:06}-{secrets.token_hex(3)}"
    directory = shutil.copytree(snapshot.directory, settings.snapshots_directory / snapshot_id)
    manifest = snapshot.manifest | {"id": snapshot_id} | read_lineage(settings, revision) | manifest_overrides
    (directory / "manifest.json").write_text(json.dumps(manifest))
    return snapshot_id


def corrupt_snapshot(settings, snapshot_id):
    """Invert the last byte of the snapshot's largest array file."""
    array_paths = (settings.snapshots_directory / snapshot_id).glob("*.npy")
    largest_path = max(array_paths, key=lambda path: path.stat().st_size)
    content = bytearray(largest_path.read_bytes())
    content[-1] ^= 0xFF
    largest_path.unlink()  # A running server may have the file memory-mapped.
    largest_path.write_bytes(content)


class Process:
    """A subprocess whose stdout and stderr go to `log_path`."""

    def __init__(self, command, environment, log_path):
        self.log_path = log_path
        with log_path.open("wb") as log_file:
            self.popen = subprocess.Popen(command, env=environment, stdout=log_file, stderr=log_file)

    def wait_for_address(self):
        def find_address():
            assert self.popen.poll() is None, self.log_path.read_text()
            return re.search(r"(?<=ready at )\S+(?=\n)", self.log_path.read_text())

        return wait_until(find_address, "the server's address", timeout=600).group()

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Deployment(ExitStack):
    """One home directory and the processes that use it. Closing the deployment kills them."""

    def __init__(self, directory, **settings):
        super().__init__()
        self.directory = directory
        self.settings = Settings(home=directory / "home", **settings)

    def open_store(self):
        return self.enter_context(Store.open(self.settings))

    def populate_store(self, dataset, snapshot):
        """Import `dataset`, and publish a copy of `snapshot` as if it had been built from that import."""
        with Store.open(self.settings) as store:
            revision = store.import_source(dataset, "market").revision
            store.publish_snapshot(install_snapshot_copy(self.settings, snapshot, revision))
        return self

    def build_environment(self, **settings):
        return os.environ | self.settings.model_copy(update=settings).export_environment()

    def run_command(self, *arguments, check=True, **options):
        command = [*COMMAND, *map(str, arguments)]
        result = subprocess.run(
            command, env=self.build_environment(), capture_output=True, text=True, **options
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert not check or result.returncode == 0, result.stderr
        return result

    def spawn_process(self, command, environment):
        process = Process(command, environment, self.directory / f"{secrets.token_hex(4)}.log")
        self.callback(process.kill)
        return process

    def start_command(self, *arguments, **settings):
        return self.spawn_process([*COMMAND, *map(str, arguments)], self.build_environment(**settings))

    def create_client(self, address, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return self.enter_context(
            httpx.Client(base_url=address, headers=headers, timeout=120, trust_env=False)
        )

    def start_server(self, **settings):
        """Start `peerscope serve`, and return its process and an HTTP client."""
        process = self.start_command("serve", "--port", 0, **settings)
        return process, self.create_client(process.wait_for_address())


def wait_for_job(client, job):
    """Return the job's record once it has finished."""

    def read_finished_job():
        record = client.get(f"/jobs/{job['id']}").raise_for_status().json()
        return record["state"] not in ("queued", "running") and record

    return wait_until(read_finished_job, "the job to finish", timeout=600)


class LoadResults:
    """The return values and exceptions of the load's calls, in order of completion."""

    def __init__(self):
        self.results = []
        self.errors = []

    def wait_for_requests(self, count):
        """Wait for `count` more results, which proves that the load overlapped the preceding step."""
        target_count = len(self.results) + count
        wait_until(lambda: self.errors or len(self.results) >= target_count, f"{count} more requests")


@contextmanager
def run_background_load(send_request, threads=3):
    """Call `send_request` in a loop on `threads` threads, with a unique index per call. None may raise."""
    load, stopped = LoadResults(), threading.Event()

    def send_requests(index):
        try:
            while not stopped.wait(0.005):
                load.results.append(send_request(index))
                index += threads
        except Exception as error:
            load.errors.append(error)

    senders = [threading.Thread(target=send_requests, args=(first_index,)) for first_index in range(threads)]
    for sender in senders:
        sender.start()
    try:
        load.wait_for_requests(10)
        yield load
        load.wait_for_requests(10)
    finally:
        stopped.set()
        for sender in senders:
            sender.join()
    assert not load.errors
