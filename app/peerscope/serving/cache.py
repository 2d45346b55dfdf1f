"""A two-level cache of response bodies: this process's memory, then Redis, which replicas share."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress

lazy from redis.asyncio import Redis
lazy from redis.asyncio.retry import Retry
lazy from redis.backoff import NoBackoff

from peerscope.serving.metrics import Metrics
from peerscope.settings import Settings

logger = logging.getLogger(__name__)

MAX_ENTRY_BYTES = 1 << 20
ENTRY_OVERHEAD_BYTES = 200
REDIS_RETRY_SECONDS = 1.0
REDIS_BACKGROUND_TIMEOUT_SECONDS = 1.0  # For writes and pings, which no request waits for.
MAX_REDIS_CALLS = 256


class UncacheableBody(bytes):
    """A response body that is returned to the requests waiting for it, but not cached."""


class RedisCache:
    """Redis behind a circuit breaker: after a failure, requests bypass it until a ping succeeds."""

    def __init__(self, url: str, settings: Settings) -> None:
        self.is_up = True
        self._client = Redis.from_url(url, retry=Retry(NoBackoff(), 0), max_connections=MAX_REDIS_CALLS)
        self._read_timeout_seconds = settings.redis_timeout
        self._ttl_seconds = settings.cache_seconds
        self._tasks: set[asyncio.Task[None]] = set()

    async def read_entry(self, key: str) -> bytes | None:
        if self.is_up:
            try:
                async with asyncio.timeout(self._read_timeout_seconds):
                    return await self._client.get(key)  # type: ignore[return-value]
            except Exception as error:
                self._mark_down(error)
        return None

    def schedule_write(self, key: str, body: bytes) -> None:
        if self.is_up and len(self._tasks) < MAX_REDIS_CALLS:
            self._start_task(self._write_entry(key, body))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._client.aclose()

    def _start_task(self, coroutine: Coroutine[object, object, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _write_entry(self, key: str, body: bytes) -> None:
        try:
            async with asyncio.timeout(REDIS_BACKGROUND_TIMEOUT_SECONDS):
                await self._client.set(key, body, ex=self._ttl_seconds)
        except Exception as error:
            self._mark_down(error)

    def _mark_down(self, error: Exception) -> None:
        if self.is_up:
            self.is_up = False
            logger.warning("Redis is down", extra={"fields": {"error": type(error).__name__}})
            self._start_task(self._ping_until_up())

    async def _ping_until_up(self) -> None:
        while not self.is_up:
            await asyncio.sleep(REDIS_RETRY_SECONDS)
            with suppress(Exception):
                async with asyncio.timeout(REDIS_BACKGROUND_TIMEOUT_SECONDS):
                    await self._client.connection_pool.disconnect(inuse_connections=False)
                    self.is_up = bool(await self._client.ping())
        logger.info("Redis is up")


class ResponseCache:
    """An LRU cache in front of Redis. A key identifies the exact data version, so no entry is ever stale."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.redis = RedisCache(settings.redis_url, settings) if settings.redis_url else None
        self._entries: OrderedDict[str, bytes] = OrderedDict()
        self._free_bytes = settings.cache_bytes
        # A result of None means that the computing request was cancelled.
        self._in_flight: dict[str, asyncio.Future[bytes | Exception | None]] = {}
        self._count_memory_hit = metrics.create_cache_counter("memory")
        self._count_redis_hit = metrics.create_cache_counter("redis")
        self._count_join = metrics.create_cache_counter("joined")
        self._count_miss = metrics.create_cache_counter("miss")

    async def get_or_compute(
        self, key: str, compute: Callable[[], Awaitable[bytes]], *, use_redis: bool
    ) -> bytes:
        """Return the body cached under `key`, or `compute` it once for all concurrent callers."""
        if (body := self._entries.get(key)) is not None:
            self._entries.move_to_end(key)
            self._count_memory_hit()
            return body
        while future := self._in_flight.get(key):
            outcome = await asyncio.shield(future)
            if isinstance(outcome, Exception):
                raise outcome
            if outcome is not None:  # Otherwise one of the waiting requests takes over.
                self._count_join()
                return outcome
        future = self._in_flight[key] = asyncio.get_running_loop().create_future()
        outcome = None
        try:
            outcome = await self._load_body(key, compute, self.redis if use_redis else None)
            return outcome
        except Exception as error:
            outcome = error
            raise
        finally:
            del self._in_flight[key]
            future.set_result(outcome)

    def discard_entries(self, key_part: str) -> None:
        """Remove from this process's memory the entries whose key contains `key_part`."""
        for key in [key for key in self._entries if key_part in key]:
            self._free_bytes += len(self._entries.pop(key)) + ENTRY_OVERHEAD_BYTES

    async def _load_body(
        self, key: str, compute: Callable[[], Awaitable[bytes]], redis: RedisCache | None
    ) -> bytes:
        body = await redis.read_entry(key) if redis else None
        if body is None:
            self._count_miss()
            body = await compute()
            if isinstance(body, UncacheableBody):
                return body
            if redis and len(body) <= MAX_ENTRY_BYTES:
                redis.schedule_write(key, body)
        else:
            self._count_redis_hit()
        if len(body) <= MAX_ENTRY_BYTES:
            self._store_entry(key, body)
        return body

    def _store_entry(self, key: str, body: bytes) -> None:
        # Copied, because the encoder's result retains its whole over-allocated write buffer.
        self._entries[key] = bytes(memoryview(body))
        self._free_bytes -= len(body) + ENTRY_OVERHEAD_BYTES
        while self._free_bytes < 0:
            _, evicted_body = self._entries.popitem(last=False)
            self._free_bytes += len(evicted_body) + ENTRY_OVERHEAD_BYTES
