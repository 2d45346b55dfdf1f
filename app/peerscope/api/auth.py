"""Access control: API keys with their scopes and rate limits, and the checks of `Host` and `Origin`."""

import asyncio
import hashlib
import math
import threading
from collections.abc import Mapping
from functools import lru_cache, partial
from time import monotonic
from typing import NamedTuple

from starlette.requests import Request
from starlette.types import Scope

from peerscope.api.errors import ProblemError
from peerscope.server import is_loopback
from peerscope.serving.queues import WorkQueue
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope.store.keys import DEFAULT_WORKSPACE, SCOPES, ApiKey, KeyRepository
from peerscope_model.errors import InvalidInputError

# A route declares its required scope in `openapi_extra`, so the specification states what is enforced.
SCOPE_EXTENSION = "x-scope"
PUBLIC, READ, WRITE, ADMIN = ({SCOPE_EXTENSION: name} for name in ("public", *SCOPES))

CALLER_KEY = "peerscope.caller"  # The caller's `ApiKey`, in the ASGI scope.
FORWARDED_KEY = "peerscope.forwarded"  # In the ASGI scope of a request that reached loopback through a proxy.
_KEY_CHECK_KEY = "peerscope.key_check"  # A coroutine function that checks the caller's key again.
# A revoked key, and any key while the store is down, works for at most this long.
KEY_CACHE_SECONDS = 0.5
ANONYMOUS_KEY = ApiKey("", "", SCOPES, 0, DEFAULT_WORKSPACE)

_MISSING_KEY_REMEDY = "Send `Authorization: Bearer KEY`; `peerscope keys create` creates one."
# The prefixes of the headers that reverse proxies, load balancers and tunnels add.
_PROXY_HEADER_PREFIXES = (
    *(b"forwarded", b"x-forwarded", b"via", b"cdn-loop", b"x-real-ip", b"x-original-", b"x-envoy-"),
    *(b"client-ip", b"x-client-ip", b"true-client-ip", b"x-cluster-client-ip", b"fastly-client-ip"),
    *(b"cf-connecting-ip", b"x-varnish", b"tailscale-"),
)


def check_keys_required(settings: Settings, host: str) -> bool:
    """Return whether callers need API keys. Raise `InvalidInputError` if they do and none exists."""
    if is_loopback(host) and not settings.require_keys:
        return False
    with Store.open(settings) as store:
        if not store.keys.list_keys():
            raise InvalidInputError(
                f"Serving on {host} needs API keys, and there are none.",
                remedy="Create one with `peerscope keys create`, or serve on 127.0.0.1.",
                field="host",
            )
    return True


def _has_proxy_header(headers: Mapping[bytes, bytes]) -> bool:
    return any(name.startswith(_PROXY_HEADER_PREFIXES) for name in headers)


def is_forwarded(headers: Mapping[bytes, bytes], http_version: str) -> bool:
    """Return whether a request shows that it passed through a proxy, so that its sender may be remote."""
    return (
        _has_proxy_header(headers)
        or not _is_loopback_host(headers.get(b"host", b""))
        # With a bare `proxy_pass`, nginx may show no other sign: it adds no header, and rewrites `Host`.
        or (http_version == "1.0" and headers.get(b"connection") == b"close")
    )


async def revalidate_caller(scope: Scope) -> None:
    """Raise a `ProblemError` with status 401 if the key of a request in progress has been revoked."""
    if check_key := scope.get(_KEY_CHECK_KEY):
        await check_key()


def get_caller(request: Request) -> ApiKey:
    """Return the key that an authenticated request was made with."""
    caller: ApiKey = request.scope[CALLER_KEY]
    return caller


def require_scope(key: ApiKey, required_scope: str) -> None:
    if required_scope not in key.scopes:
        remedy = f"Use a key that has the {required_scope} scope."
        raise ProblemError(403, f"This key lacks the {required_scope} scope.", remedy, field="Authorization")


class TokenBucket:
    """A rate limiter that holds one minute's tokens and refills at a constant rate."""

    def __init__(self, requests_per_minute: int) -> None:
        self._capacity = self._tokens = float(requests_per_minute)
        self._refill_time = monotonic()
        self._lock = threading.Lock()  # Batches acquire tokens from another thread.

    def acquire_token(self) -> float:
        """Take a token and return 0, or return the seconds until one is available."""
        with self._lock:
            now = monotonic()
            self._tokens = min(self._capacity, self._tokens + (now - self._refill_time) * self._capacity / 60)
            self._refill_time = now
            if self._tokens < 1:
                return (1 - self._tokens) * 60 / self._capacity
            self._tokens -= 1
            return 0.0


class _CachedKey(NamedTuple):
    key: ApiKey
    expiry_time: float


class Authenticator:
    """Checks bearer keys. Without `keys_required` only a forwarded request needs one; any key is enforced."""

    def __init__(self, keys: KeyRepository, keys_required: bool, max_queue_depth: int) -> None:
        self.keys_required = keys_required
        self.queue = WorkQueue("keys", 2, max_queue_depth)
        self._keys = keys
        self._cache: dict[bytes, _CachedKey] = {}
        self._pending_lookups: dict[bytes, asyncio.Task[ApiKey | None]] = {}
        self._buckets: dict[str, TokenBucket] = {}

    async def authenticate_request(self, scope: Scope, required_scope: str) -> None:
        """Record the caller in the ASGI `scope`, or raise a `ProblemError` with status 401, 403 or 429."""
        authorization = None
        for name, value in scope["headers"]:
            if name == b"authorization":
                authorization = value
                break
        if authorization is None and not self.keys_required:
            if FORWARDED_KEY in scope:
                message = "A request through a proxy, or to a name other than loopback, needs an API key."
                raise ProblemError(401, message, _MISSING_KEY_REMEDY, field="Authorization")
            scope[CALLER_KEY] = ANONYMOUS_KEY
            return
        scheme, _, secret = (authorization or b"").partition(b" ")
        if scheme.lower() != b"bearer" or not secret.strip():
            message = "This endpoint needs an API key."
            raise ProblemError(401, message, _MISSING_KEY_REMEDY, field="Authorization")
        check_key = scope[_KEY_CHECK_KEY] = partial(self._require_key, secret.strip())
        key = scope[CALLER_KEY] = await check_key()
        if wait_seconds := math.ceil(self.charge_request(key)):
            message = f"This key is limited to {key.rate:,} requests a minute."
            raise ProblemError(429, message, f"Try again in {wait_seconds} s.", retry_after=wait_seconds)
        require_scope(key, required_scope)

    def charge_request(self, key: ApiKey) -> float:
        """Count a request against the key's rate limit and return 0, or return the seconds to wait."""
        if key is ANONYMOUS_KEY:
            return 0.0
        if key.id not in self._buckets:
            self._buckets[key.id] = TokenBucket(key.rate)
        return self._buckets[key.id].acquire_token()

    async def _require_key(self, secret: bytes) -> ApiKey:
        """Return the cached key, or join the one store lookup that is in flight for this secret."""
        digest = hashlib.sha256(secret).digest()
        if (cached := self._cache.get(digest)) and monotonic() < cached.expiry_time:
            return cached.key
        if digest not in self._pending_lookups:
            lookup = self._load_key(digest, secret.decode("latin-1"))
            self._pending_lookups[digest] = asyncio.create_task(lookup)
        if key := await asyncio.shield(self._pending_lookups[digest]):
            return key
        remedy = "Check it, or create another with `peerscope keys create`."
        raise ProblemError(401, "The key is unknown or revoked.", remedy, field="Authorization")

    async def _load_key(self, digest: bytes, secret: str) -> ApiKey | None:
        self._cache.pop(digest, None)
        expiry_time = monotonic() + KEY_CACHE_SECONDS
        try:
            key = await self.queue.run(partial(self._keys.find_key, secret))
        finally:
            del self._pending_lookups[digest]
        if key:
            self._cache[digest] = _CachedKey(key, expiry_time)
        return key


def _strip_port(host: str) -> str:
    name, colon, port = host.lower().rpartition(":")
    return name if colon and port.isdigit() else host.lower()


@lru_cache(64)
def _is_loopback_host(host: bytes) -> bool:
    return is_loopback(_strip_port(host.decode("latin-1")))


class OriginPolicy:
    """Blocks cross-site browser requests and DNS rebinding, which could reach a service that needs no key."""

    def __init__(self, settings: Settings, keys_required: bool) -> None:
        self._allowed_hosts = {_strip_port(host) for host in settings.allowed_hosts}
        self._allowed_origins = set(settings.cors_origins)
        self._keys_required = keys_required

    def check_headers(self, headers: Mapping[bytes, bytes], *, forwarded: bool) -> None:
        """Raise a `ProblemError` with status 403 if the request's host or origin is not allowed."""
        # A site that resolves its own name to this address is same-origin, so only `Host` reveals it.
        host = headers.get(b"host", b"")
        is_any_host_allowed = self._keys_required or (forwarded and _has_proxy_header(headers))
        if not (_is_loopback_host(host) or self._match_host(host, default=is_any_host_allowed)):
            remedy = "Use localhost, or add the name to PEERSCOPE_ALLOWED_HOSTS."
            raise ProblemError(403, "The host name is not allowed.", remedy, field="Host")
        if self._keys_required or forwarded:  # Browsers never add a bearer key automatically.
            return
        # CORS only hides the response: a simple POST would still be executed.
        if (origin := headers.get(b"origin")) is not None:
            is_allowed = (
                origin.partition(b"://")[2].lower() == host.lower()
                or "*" in self._allowed_origins
                or origin.decode("latin-1") in self._allowed_origins
            )
        else:
            is_cross_origin = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
            is_allowed = not is_cross_origin or headers.get(b"sec-fetch-dest") == b"document"
        if not is_allowed:
            remedy = "Add the page's origin to PEERSCOPE_CORS_ORIGINS."
            raise ProblemError(403, "Cross-origin requests are not allowed.", remedy, field="Origin")

    def _match_host(self, host: bytes, *, default: bool) -> bool:
        if not self._allowed_hosts:
            return default
        return not self._allowed_hosts.isdisjoint(("*", _strip_port(host.decode("latin-1"))))
