"""Send a running service ten times its capacity: `python overload.py URL PID [QUERY]`.

Capacity is measured first, with 16 connections. The overload is open-loop: requests are sent on schedule
whether or not earlier ones have completed, and latency is measured from the scheduled time.
"""

import asyncio
import itertools
import re
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlsplit

import uvloop

DURATION_SECONDS = 10
MAX_CONNECTIONS = 900


class Client:
    """A minimal keep-alive HTTP client, fast enough to overload the service from one core."""

    def __init__(self, url, query):
        self.address, self.query = urlsplit(url), query
        self.idle_connections = []
        self.request_numbers = itertools.count(time.time_ns() // 1000 % 10**9)
        self.connection_limit = asyncio.Semaphore(MAX_CONNECTIONS)

    async def send_request(self):
        """Return the status code. A unique, negligible `min_score` makes each request miss the cache."""
        async with self.connection_limit:
            host, port = self.address.hostname, self.address.port
            if self.idle_connections:
                reader, writer = self.idle_connections.pop()
            else:
                reader, writer = await asyncio.open_connection(host, port)
            target = f"/similar?{self.query}&min_score={next(self.request_numbers)}e-20"
            writer.write(f"GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            headers = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
            self.idle_connections.append((reader, writer))
            return int(headers[9:12])


async def measure_capacity(client):
    """Return the number of successful requests per second."""
    duration_seconds = DURATION_SECONDS / 2
    deadline = time.monotonic() + duration_seconds

    async def count_successes():
        success_count = 0
        while time.monotonic() < deadline:
            success_count += await client.send_request() == 200
        return success_count

    return sum(await asyncio.gather(*(count_successes() for _ in range(16)))) / duration_seconds


async def run_open_loop(client, rate):
    """Send `rate` requests per second, and return the latencies by status code."""
    latencies, start_time = defaultdict(list), time.monotonic()

    async def time_request(scheduled_time):
        status = await client.send_request()
        latencies[status].append(time.monotonic() - scheduled_time)

    async with asyncio.TaskGroup() as requests:
        for index in range(int(rate * DURATION_SECONDS)):
            scheduled_time = start_time + index / rate
            if (delay := scheduled_time - time.monotonic()) > 0:
                await asyncio.sleep(delay)
            requests.create_task(time_request(scheduled_time))
    return latencies


def read_resident_megabytes(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


async def run_overload(url, pid, query="company=voltwren"):
    client = Client(url, query)
    capacity, initial_megabytes = await measure_capacity(client), read_resident_megabytes(pid)
    print(f"Capacity {capacity:.0f} requests/s; sending {10 * capacity:.0f}/s for {DURATION_SECONDS} s")
    for status, seconds in sorted((await run_open_loop(client, 10 * capacity)).items()):
        median, p99 = statistics.median(seconds), sorted(seconds)[int(0.99 * len(seconds))]
        print(f"{status}: {len(seconds)} responses, median {1000 * median:.0f} ms, p99 {1000 * p99:.0f} ms")
    print(f"Memory {initial_megabytes} MB before, {read_resident_megabytes(pid)} MB after")
    print(f"The next request gets {await client.send_request()}")


if __name__ == "__main__":
    uvloop.run(run_overload(*sys.argv[1:]))
