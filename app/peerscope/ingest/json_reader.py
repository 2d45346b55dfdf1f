"""Read JSON Lines, and the lists of records in a JSON document such as an API's response."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched, chain
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from peerscope.ingest import headers
from peerscope.ingest.files import build_file_error, check_cell_count, check_column_count
from peerscope.ingest.json_decoding import MAX_DEPTH, NestingError, decode_json
from peerscope.ingest.table import RawTable
from peerscope.ingest.typed_values import convert_typed_frame, format_value
from peerscope_model.data.records import JsonValue

type _JsonObject = dict[str, JsonValue]

_BATCH_ROWS = 20_000
_MAX_WRAPPER_DEPTH = 6
_STRING_OR_NON_FINITE = re.compile(r'("(?:[^"\\]|\\.)*+"?)|NaN|-?Infinity')
_JSON_LINES_REMEDY = "Put one JSON object on each line."


def read_json(path: Path, lines: Iterable[str]) -> list[RawTable]:
    """Read one table, or one per list of records if the file is a single object that wraps them."""
    values = _iter_values(path, lines)
    first, second = next(values, None), next(values, None)
    if first and not second and isinstance(first[1], list):
        return _build_tables(path, enumerate(first[1], 1))
    if first and not second and isinstance(first[1], dict) and (found := list(_iter_record_lists(first[1]))):
        return [
            replace(
                table,
                sheet_name=keys[-1] if keys else None,
                file=f"{path.name}, key {'.'.join(keys)}" if keys else path.name,
            )
            for keys, records in found
            for table in _build_tables(path, enumerate(records, 1))
        ]
    return _build_tables(path, chain(filter(None, (first, second)), values))


def _count_known_keys(value: JsonValue) -> int:
    return sum(map(headers.is_known_header, value)) if isinstance(value, dict) else 0


def _extract_records(value: _JsonObject) -> list[JsonValue] | None:
    """Return the rows of an object that is a table: by column, as names and arrays, or keyed by id."""
    items = list(value.values())
    for names in items:
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            for rows in items:
                if (
                    isinstance(rows, list)
                    and rows
                    and all(isinstance(row, list) and len(row) == len(names) for row in rows)
                ):
                    return [
                        dict(zip(map(str, names), row, strict=True)) for row in rows if isinstance(row, list)
                    ]
    objects = {key: item for key, item in value.items() if isinstance(item, dict)}
    if not objects or len(objects) < len(value):
        return None
    if any(headers.matches_field(key, "name") for key in objects) and not any(map(_count_known_keys, items)):
        row_keys = dict.fromkeys(chain.from_iterable(objects.values()))
        return [{name: column.get(key) for name, column in objects.items()} for key in row_keys]
    if len(objects) > 1 and all(any(map(headers.is_identifier_header, item)) for item in objects.values()):
        is_indexed = all(key == str(index) for index, key in enumerate(objects))
        return items if is_indexed else [{"id": key} | item for key, item in objects.items()]
    return None


def _iter_record_lists(
    value: _JsonObject, keys: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], list[JsonValue]]]:
    """Yield the key path and the records of each table in `value`, unless `value` is itself a company."""
    if records := _extract_records(value):
        yield keys, records
        return
    # A wrapper may have a name too, but its records have more known keys.
    has_name = any(headers.matches_field(key, "name") for key, item in value.items() if isinstance(item, str))
    min_known_count = _count_known_keys(value) + 1 if has_name else 1
    for key, item in value.items():
        if isinstance(item, dict) and len(keys) < _MAX_WRAPPER_DEPTH and not has_name:
            yield from _iter_record_lists(item, (*keys, key))
        elif isinstance(item, list) and item and isinstance(item[0], dict):
            is_own_list = has_name and (headers.is_known_header(key) or key in headers.SYNONYMS)
            if (not has_name or _count_known_keys(item[0]) >= min_known_count) and (
                key == "companies" or not is_own_list
            ):
                yield (*keys, key), item


def _build_tables(path: Path, numbered_values: Iterable[tuple[int, JsonValue]]) -> list[RawTable]:
    frames, row_numbers, all_keys = [], [], set[str]()
    for batch in batched(numbered_values, _BATCH_ROWS, strict=False):
        records = []
        for row_number, value in batch:
            if not isinstance(value, dict) or not value:
                problem = "the value is not a non-empty JSON object."
                raise build_file_error(path, problem, _JSON_LINES_REMEDY, row_number)
            records.append(value)
            row_numbers.append(row_number)
        keys = dict.fromkeys(chain.from_iterable(records))
        check_column_count(path, len(keys))
        all_keys.update(keys)
        check_cell_count(path, len(row_numbers), len(all_keys))
        columns = [
            pl.Series(key, [format_value(record.get(key)) for record in records], pl.String) for key in keys
        ]
        frames.append(pl.DataFrame(columns))
    return (
        convert_typed_frame(path, pl.concat(frames, how="diagonal"), np.array(row_numbers)) if frames else []
    )


def _iter_values(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, JsonValue]]:
    """Yield the line number and value of each line, or of the whole file if it is one document."""
    numbered_lines = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for index, (line_number, text) in enumerate(numbered_lines):
        is_document = index == 0 and (text.lstrip().startswith("[") or not text.rstrip().endswith("}"))
        if is_document:
            text += "".join(line for _, line in numbered_lines)
        try:
            yield line_number, _decode_json_with_nan(text)
        except NestingError as error:
            problem = f"a value is nested over {MAX_DEPTH} levels deep."
            raise build_file_error(path, problem, "Flatten it.", line_number) from error
        except msgspec.DecodeError as error:
            row = line_number + (_count_lines_before_error(text) if is_document else 0)
            problem = f"the text is not valid JSON ({error})."
            raise build_file_error(path, problem, _JSON_LINES_REMEDY, row) from error


def _decode_json_with_nan(text: str) -> JsonValue:
    """Decode `text`, reading as strings the `NaN` and `Infinity` that Python and pandas write."""
    try:
        return decode_json(text)
    except msgspec.DecodeError:
        return decode_json(_STRING_OR_NON_FINITE.sub(lambda match: match[1] or f'"{match[0]}"', text))


def _count_lines_before_error(text: str) -> int:
    """Locate a syntax error with the standard library's parser, since msgspec reports no line number."""
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        return error.lineno - 1 if isinstance(error, json.JSONDecodeError) else 0
    return 0
