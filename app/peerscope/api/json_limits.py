"""Limits on the structure of a JSON body, checked before it is parsed.

A parsed value takes up to 300 times the bytes of its text, so a limit on bytes alone does not bound memory.
"""

import re

import numpy as np

from peerscope.api.errors import ProblemError

MAX_JSON_VALUES = 1_000_000
MAX_JSON_CONTAINERS = 200_000
# Each unknown key is a validation error. The largest valid object, a list's `verdicts`, has half as many.
MAX_OBJECT_MEMBERS = 20_000
# A shorter body cannot exceed any limit: the smallest member, `"":0,`, has five bytes.
_MIN_CHECKED_BYTES = 5 * MAX_OBJECT_MEMBERS

_OTHER_BYTES = bytes(set(range(256)) - set(b'"{}[:,'))
_OBJECT_TOKEN = re.compile(rb"[{}]|:+")
_REMEDY = "Split it into several requests; /batch accepts much more as JSON Lines."


def check_json_limits(body: bytes, max_containers: int = MAX_JSON_CONTAINERS) -> None:
    """Raise a `ProblemError` with status 413 if `body` has too many values. It may be malformed."""
    if len(body) < _MIN_CHECKED_BYTES:
        return
    punctuation = _extract_punctuation(body)
    container_count = punctuation.count(b"{") + punctuation.count(b"[")
    _check_count(container_count, max_containers, "objects and arrays")
    _check_count(container_count + punctuation.count(b","), MAX_JSON_VALUES, "values")
    _check_count(_count_max_members(punctuation), MAX_OBJECT_MEMBERS, "members in one object")


def _check_count(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise ProblemError(
            413, f"The body is over the limit of {limit:,} JSON {unit}.", _REMEDY, field="body"
        )


def _extract_punctuation(body: bytes) -> bytes:
    """Return the braces, opening brackets, colons and commas that are outside strings."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    characters = np.frombuffer(unescaped.translate(None, _OTHER_BYTES), np.uint8)
    is_quote = characters == ord('"')
    return characters[~(np.logical_xor.accumulate(is_quote) | is_quote)].tobytes()


def _count_max_members(punctuation: bytes) -> int:
    """Return the number of members of the largest complete object."""
    open_counts, max_count = [0], 0
    for match in _OBJECT_TOKEN.finditer(punctuation.translate(None, b"[,")):
        if (token := match[0]) == b"{":
            open_counts.append(0)
        elif token != b"}":
            open_counts[-1] += len(token)
        elif len(open_counts) > 1:
            max_count = max(max_count, open_counts.pop())
        else:
            break  # An unmatched brace, at which the parser stops too.
    return max_count
