"""Postgres, PgBouncer and Redis servers on loopback ports. A test may kill, suspend and restart them."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest
import redis


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, description, timeout=120):
    """Return the first truthy result of `condition`. The timeout only keeps a broken test from hanging."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Timed out after {timeout} s waiting for {description}"
        time.sleep(0.05)
    return result


def find_program(name):
    """Return the path of an executable. If it is missing, skip the test, or fail it in CI."""
    debian_paths = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if (
        path := shutil.which(name)
        or shutil.which(name, path="/usr/sbin")
        or (debian_paths and debian_paths[-1])
    ):
        return Path(path)
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


class Server:
    """A server process in a temporary directory. Subclasses define `build_command` and `check_connection`."""

    stop_signal = signal.SIGKILL
    connection_error = OSError

    def __init__(self):
        self.port = find_free_port()
        self.directory = Path(tempfile.mkdtemp(prefix="peerscope-test-"))
        self.user = None
        self.process = None

    def start(self):
        log_path = self.directory / "log"
        with log_path.open("ab") as log_file:
            self.process = subprocess.Popen(
                self.build_command(), user=self.user, cwd=self.directory, stdout=log_file, stderr=log_file
            )

        def is_ready():
            assert self.process.poll() is None, log_path.read_text()
            with suppress(self.connection_error):
                return self.check_connection()

        wait_until(is_ready, type(self).__name__)

    def stop(self):
        """Simulate a crash: the server saves nothing before it exits."""
        self.resume()
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def suspend(self):
        self._signal_process_tree(signal.SIGSTOP)

    def resume(self):
        self._signal_process_tree(signal.SIGCONT)

    def _signal_process_tree(self, signal_number):
        """Signal the server and its children: Postgres serves each connection from a child process."""
        self.process.send_signal(signal_number)
        children = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True).stdout
        for process_id in map(int, children.split()):
            with suppress(ProcessLookupError):
                os.kill(process_id, signal_number)

    def drop_root_privileges(self):
        """Neither Postgres nor PgBouncer runs as root."""
        if os.geteuid() == 0:
            self.user = "nobody"
            shutil.chown(self.directory, self.user)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # An immediate shutdown: the next start replays the write-ahead log.
    connection_error = psycopg.OperationalError

    def __init__(self):
        self.bin_directory = find_program("initdb").resolve().parent
        super().__init__()
        self.drop_root_privileges()
        options = ["-D", "data", "-U", "peerscope", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [self.bin_directory / "initdb", *options],
            user=self.user,
            cwd=self.directory,
            check=True,
            capture_output=True,
        )

    def build_command(self):
        return [
            self.bin_directory / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        ]

    def get_url(self, database="postgres"):
        return f"postgresql://peerscope@127.0.0.1:{self.port}/{database}"

    def check_connection(self):
        with psycopg.connect(self.get_url()):
            return True

    def create_database(self):
        """Create an empty database and return its URL."""
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)


class PgBouncer(Server):
    """Transaction pooling with PgBouncer's defaults. Consecutive transactions use different sessions."""

    connection_error = psycopg.OperationalError

    def __init__(self, postgres):
        self.executable_path = find_program("pgbouncer")
        super().__init__()
        self.drop_root_privileges()
        self.url = postgres.create_database().replace(f":{postgres.port}/", f":{self.port}/")
        (self.directory / "users.txt").write_text('"peerscope" ""\n')
        (self.directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users.txt\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )

    def build_command(self):
        return [self.executable_path, "pgbouncer.ini"]

    def check_connection(self):
        with psycopg.connect(self.url):
            return True


class Redis(Server):
    def __init__(self):
        self.executable_path = find_program("redis-server")
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def build_command(self):
        return [self.executable_path, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def check_connection(self):
        with socket.create_connection(("127.0.0.1", self.port)):
            return True

    def create_client(self):
        return redis.Redis.from_url(self.url)


@pytest.fixture(scope="session")
def postgres_server():
    """A server shared by the whole run. A test that stops Postgres must start its own: `with Postgres()`."""
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of an empty database."""
    return postgres_server.create_database()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """Run the test on both databases. None selects SQLite in the home directory."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url
