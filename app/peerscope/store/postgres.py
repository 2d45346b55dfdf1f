"""The Postgres engine. It times out when the server hangs, and keeps no session state, for PgBouncer."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, override

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen

# A statement of an import, build, migration or backup may be silent for this many times the timeout.
BULK_TIMEOUT_FACTOR = 60
_MIN_TIMEOUT_SECONDS = 1.0
# The server must report a lock timeout before the client concludes that it hangs.
_LOCK_TIMEOUT_MARGIN_SECONDS = 0.5
_PROBE_INTERVAL_SECONDS = 0.1
_TIMEOUT_REASON = "Postgres did not respond within PEERSCOPE_DATABASE_TIMEOUT"


class _TimedConnection(psycopg.Connection):
    """Closes itself when the server is silent for `timeout_seconds`.

    Neither TCP nor `statement_timeout` detects a suspended server: its kernel still acknowledges packets.
    """

    timeout_seconds: float

    @override
    def wait[T](self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._enforce_timeout(gen), *args, **kwargs)

    def _enforce_timeout[T](self, operation: PQGen[T]) -> PQGen[T]:
        try:
            awaited_events, activity_time = next(operation), time.monotonic()
            while True:
                # psycopg resumes the operation ten times a second, with no events if the socket is idle.
                if ready_events := (yield awaited_events):
                    activity_time = time.monotonic()
                elif time.monotonic() - activity_time > self.timeout_seconds:
                    self.pgconn.finish()
                    raise psycopg.errors.ConnectionTimeout(_TIMEOUT_REASON)
                awaited_events = operation.send(ready_events)
        except StopIteration as stop:
            result: T = stop.value
            return result


class PostgresPool:
    """A connection pool with a circuit breaker.

    After one timeout, transactions fail at once until a probe succeeds. Otherwise each queued request would
    wait for a timeout of its own after those ahead of it.
    """

    def __init__(self, url: sa.URL, timeout_seconds: float) -> None:
        self._timeout_seconds = max(timeout_seconds, _MIN_TIMEOUT_SECONDS)
        lock_seconds = min(timeout_seconds, self._timeout_seconds - _LOCK_TIMEOUT_MARGIN_SECONDS)
        self._lock_timeout_statement = f"SET LOCAL lock_timeout = {max(1, int(lock_seconds * 1000))}"
        self._probe_lock = threading.Lock()  # Held while the circuit is open.
        self._closed_event = threading.Event()
        default_parameters = {
            "connect_timeout": str(max(2, int(timeout_seconds))),
            "tcp_user_timeout": str(int(self._timeout_seconds * 1000)),
            "keepalives_idle": "30",
            "client_encoding": "utf8",
        }
        self.engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg", query={**default_parameters, **url.query}),
            # A pooler may run each transaction in another session, which lacks the prepared statements.
            connect_args={"prepare_threshold": None},
            pool_pre_ping=True,
            pool_timeout=timeout_seconds,
            hide_parameters=True,
        )
        sa.event.listen(self.engine, "do_connect", self._connect_for_pool)
        sa.event.listen(self.engine, "handle_error", self._observe_error)
        sa.event.listen(self.engine, "checkin", self._reset_timeout)

    def close(self) -> None:
        self._closed_event.set()

    def check_circuit(self) -> None:
        """Raise if a timeout has occurred and no probe has succeeded since."""
        if self._probe_lock.locked():
            raise psycopg.OperationalError(_TIMEOUT_REASON)

    def begin_transaction(self, connection: sa.Connection, isolation_level: str, *, is_bulk: bool) -> None:
        connection.execution_options(isolation_level=isolation_level).begin()
        connection.exec_driver_sql(self._lock_timeout_statement)
        driver_connection = connection.connection.driver_connection
        if is_bulk and isinstance(driver_connection, _TimedConnection):
            driver_connection.timeout_seconds *= BULK_TIMEOUT_FACTOR

    def _reset_timeout(self, driver_connection: _TimedConnection | None, _: object) -> None:
        if driver_connection:
            driver_connection.timeout_seconds = self._timeout_seconds

    def _open_connection(self, parameters: Mapping[str, Any]) -> _TimedConnection:
        connection = _TimedConnection.connect(**parameters)
        connection.timeout_seconds = self._timeout_seconds
        return connection

    def _connect_for_pool(
        self, _dialect: object, _record: object, _arguments: object, parameters: Mapping[str, Any]
    ) -> _TimedConnection:
        self.check_circuit()  # The pool reconnects after a failed ping, which would double the wait.
        return self._open_connection(parameters)

    def _observe_error(self, context: sa.engine.ExceptionContext) -> None:
        is_timeout = isinstance(context.original_exception, psycopg.errors.ConnectionTimeout)
        if is_timeout and self._probe_lock.acquire(blocking=False):
            threading.Thread(target=self._probe_until_available, name="postgres-probe", daemon=True).start()

    def _probe_until_available(self) -> None:
        _, parameters = self.engine.dialect.create_connect_args(self.engine.url)
        while not self._closed_event.is_set():
            with suppress(psycopg.Error), self._open_connection(parameters) as connection:
                connection.execute("SELECT 1")  # A pooler accepts connections while its server hangs.
                break
            self._closed_event.wait(_PROBE_INTERVAL_SECONDS)
        self._probe_lock.release()
