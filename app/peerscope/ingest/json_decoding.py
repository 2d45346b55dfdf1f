"""Decode the JSON in users' files, with bounded nesting depth and integer size."""

import msgspec

from peerscope_model.data.records import JsonValue

MAX_DEPTH = 254
# Existing stores hold larger integers as floats, and a repeated import must give the same text.
_MIN_INTEGER, _MAX_INTEGER = -(2**63), 2**64 - 1


class NestingError(msgspec.DecodeError):
    """A JSON document has more than `MAX_DEPTH` levels of arrays and objects."""


def _normalize_value(value: JsonValue, depth: int) -> JsonValue:
    """Check the nesting depth of `value`, and convert its integers beyond 64 bits to floats."""
    if isinstance(value, int):
        return value if _MIN_INTEGER <= value <= _MAX_INTEGER else float(value)
    if not isinstance(value, list | dict):
        return value
    if depth > MAX_DEPTH:
        raise NestingError
    # The type checks avoid a call for each string and each element of a vector.
    if isinstance(value, list):
        return [item if type(item) is float else _normalize_value(item, depth + 1) for item in value]
    return {
        key: item if type(item) is str else _normalize_value(item, depth + 1) for key, item in value.items()
    }


def decode_json(text: str) -> JsonValue:
    """Decode `text`, or raise `msgspec.DecodeError`."""
    try:
        return _normalize_value(msgspec.json.decode(text), depth=1)
    except RecursionError as error:
        raise NestingError from error
    except OverflowError as error:
        raise msgspec.DecodeError("Number out of range") from error
