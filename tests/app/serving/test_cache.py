import asyncio

import pytest

from peerscope.serving.cache import ResponseCache
from peerscope.serving.metrics import Metrics
from peerscope.settings import Settings


class FakeComputation:
    """Returns or raises `outcome`, and counts its calls."""

    def __init__(self, outcome=b"body"):
        self.call_count = 0
        self.outcome = outcome

    async def __call__(self):
        self.call_count += 1
        await asyncio.sleep(0)
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


def create_cache(redis_url=None, **settings):
    return ResponseCache(Settings(redis_url=redis_url, **settings), Metrics())


def get_body(cache, key, compute):
    return cache.get_or_compute(key, compute, use_redis=True)


async def wait_until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.02)


def test_concurrent_identical_requests_are_computed_once():
    async def run_scenario():
        cache, compute = create_cache(), FakeComputation()
        assert await asyncio.gather(*(get_body(cache, "a", compute) for _ in range(9))) == [b"body"] * 9
        assert await get_body(cache, "a", compute) == b"body"
        assert compute.call_count == 1

    asyncio.run(run_scenario())


def test_error_reaches_every_waiter_and_is_not_cached():
    async def run_scenario():
        cache, compute = create_cache(), FakeComputation(KeyError())
        calls = [get_body(cache, "a", compute) for _ in range(3)]
        assert await asyncio.gather(*calls, return_exceptions=True) == [compute.outcome] * 3
        assert compute.call_count == 1
        assert await get_body(cache, "a", FakeComputation()) == b"body"

    asyncio.run(run_scenario())


def test_waiter_takes_over_from_a_cancelled_request():
    async def run_scenario():
        cache = create_cache()
        leader = asyncio.create_task(get_body(cache, "a", asyncio.Event().wait))
        follower = asyncio.create_task(get_body(cache, "a", FakeComputation()))
        await asyncio.sleep(0)
        leader.cancel()
        assert await follower == b"body"

    asyncio.run(run_scenario())


def test_memory_evicts_the_least_recently_used_entry():
    async def run_scenario():
        cache = create_cache(cache_bytes=2_500)
        computations = {key: FakeComputation(bytes(1_000)) for key in "abc"}
        for key in "abacab":
            await get_body(cache, key, computations[key])
        assert [compute.call_count for compute in computations.values()] == [1, 2, 1]

    asyncio.run(run_scenario())


def test_replicas_share_only_entries_marked_for_redis(redis_server):
    async def run_scenario():
        cache, other_cache = (create_cache(redis_server.url, redis_timeout=60) for _ in range(2))
        redis = redis_server.create_client()
        await cache.get_or_compute("private", FakeComputation(), use_redis=False)
        await cache.get_or_compute("public", FakeComputation(), use_redis=True)
        await wait_until(redis.keys)
        assert redis.keys() == [b"public"]
        assert redis.ttl("public") > 0
        assert await get_body(other_cache, "public", FakeComputation(b"recomputed")) == b"body"
        await asyncio.gather(cache.redis.close(), other_cache.redis.close())

    asyncio.run(run_scenario())


@pytest.mark.parametrize(("fault", "repair"), [("suspend", "resume"), ("stop", "start")])
def test_failed_redis_is_bypassed_until_it_recovers(redis_server, fault, repair):
    async def run_scenario():
        cache = create_cache(redis_server.url)
        getattr(redis_server, fault)()
        assert await get_body(cache, "a", FakeComputation()) == b"body"
        assert not cache.redis.is_up
        getattr(redis_server, repair)()
        await wait_until(lambda: cache.redis.is_up)
        await get_body(cache, "b", FakeComputation())
        await wait_until(lambda: redis_server.create_client().get("b"))
        await cache.redis.close()

    asyncio.run(run_scenario())
