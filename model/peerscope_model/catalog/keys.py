"""Fixed-width byte keys for sorted, memory-mapped indexes: a literal prefix, then a hash if needed."""

import hashlib

import numpy as np

_PREFIX_BYTES = 24
_HASH_BYTES = 8
KEY_BYTES = _PREFIX_BYTES + _HASH_BYTES
KEY_DTYPE = np.dtype(f"S{KEY_BYTES}")


def encode_key(text: str) -> bytes:
    encoded = text.encode(errors="replace")
    if len(encoded) <= _PREFIX_BYTES:
        return encoded
    return encoded[:_PREFIX_BYTES] + hashlib.blake2b(encoded, digest_size=_HASH_BYTES).digest()


def find_prefix_range(sorted_keys: np.ndarray, prefix: bytes) -> tuple[int, int]:
    """Return the start and stop of the keys that begin with the literal part of the key `prefix`."""
    literal = prefix[:_PREFIX_BYTES]
    stop = sorted_keys.searchsorted(literal.ljust(KEY_BYTES, b"\xff"), side="right")
    return int(sorted_keys.searchsorted(literal)), int(stop)
