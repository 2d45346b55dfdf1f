"""Keeps requests to this machine away from the proxies that the environment names."""

import ipaddress
import socket
from typing import Any

import httpx


def is_local_host(host: str) -> bool:
    """Return whether `host` is this machine by definition, in any spelling that the resolver accepts."""
    if f".{host.lower().rstrip('.')}".endswith(".localhost"):
        return True
    try:
        address = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
    except OSError, ValueError:
        return False
    return address.is_loopback or address.is_unspecified


def build_proxy_options(url: httpx.URL, httpx_options: dict[str, Any]) -> dict[str, Any]:
    """Return `httpx_options`, ignoring environment proxies if `url` is local. `proxy` still applies."""
    if not is_local_host(url.host):
        return httpx_options
    # `trust_env` also governs SSL_CERT_FILE and SSL_CERT_DIR, which must keep working.
    needs_context = url.scheme == "https" and httpx_options.get("verify", True) is True
    trust_env = bool(httpx_options.get("trust_env", True))
    verify = {"verify": httpx.create_ssl_context(trust_env=trust_env)} if needs_context else {}
    return httpx_options | verify | {"trust_env": False}
