"""Pack the columns that no model reads into one JSON object per row, typed so that filters work."""

import math
import re
from collections.abc import Sequence

import msgspec
import polars as pl

from peerscope.ingest import dates, headers
from peerscope.ingest.column_mapping import MappedColumn, MappedTable
from peerscope.ingest.json_decoding import decode_json
from peerscope.ingest.overrides import ATTRIBUTE
from peerscope.ingest.people import split_people_column
from peerscope.ingest.text import nullify_missing, nullify_missing_tickers, split_list_column, to_snake_case
from peerscope.ingest.validation import (
    ColumnParser,
    get_original_attribute,
    infer_decimal_mark,
    parse_amount_cells,
    parse_date_cells,
)
from peerscope_model.data import schema
from peerscope_model.data.records import JsonValue, serialize_attributes

# An attribute with one of these names would collide with a company's own key.
RESERVED_NAMES = frozenset((*schema.COMPANIES, "relations", "affiliations"))

# Stored under the target field instead of the column name, since search, results and filters look them up.
_WELL_KNOWN_FIELDS = ("ticker", "acquirer", "former_names")
_LIST_FIELDS = ("former_names", *headers.LIST_FIELDS)
_PERSON_FIELDS = tuple(field for field, (kind, _) in headers.PARTY_FIELDS.items() if kind == "person")
# Identifiers that look like numbers, recognized by column name or by value.
_IDENTIFIER_NAME = re.compile(
    r"(?:^|_)(?:id|ids|code|zip|postcode|postal|phone|fax|cik|sic|naics|isin|cusip|duns|vat)(?:_|$)"
)
_IDENTIFIER_VALUE = r"^(?:0\d|\+\d[\d ]{8}|\d{16,}$)"
_FULL_DATE = r"^\w{1,9}\W{1,2}\w{1,9}\W{1,2}(?:\d{1,2}|\d{4})\b"
_SPREADSHEET_SERIAL = r"^[2-5]\d{4}$"
_SAMPLE_SIZE = 50


def _to_json_number(number: float | None) -> int | float | None:
    if number is None or not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _parse_as_numbers(table: MappedTable, column: MappedColumn, cells: pl.Series) -> list[JsonValue] | None:
    # The suffix x marks a multiple: 12.5x.
    sample = cells.drop_nulls().head(_SAMPLE_SIZE).str.strip_suffix("x")
    if 2 * parse_amount_cells(sample, ".")["value"].count() < len(sample):
        return None
    if _IDENTIFIER_NAME.search(to_snake_case(column.name)) or cells.str.contains(_IDENTIFIER_VALUE).any():
        return None
    cells = cells.str.strip_suffix("x")
    if (decimal_mark := infer_decimal_mark(table, cells)) is None:
        return None
    amounts = parse_amount_cells(cells, decimal_mark)
    # Amounts in several currencies would compare incorrectly as plain numbers.
    if amounts["value"].count() < cells.count() or amounts["currency"].drop_nulls().n_unique() > 1:
        return None
    return [_to_json_number(number) for number in amounts["value"]]


def _parse_as_dates(table: MappedTable, column: MappedColumn, cells: pl.Series) -> list[JsonValue] | None:
    is_serial = (
        "date" in to_snake_case(column.name).split("_") and cells.str.contains(_SPREADSHEET_SERIAL).all()
    )
    # A timestamp stays text, since parsing would drop its time.
    if not (is_serial or cells.str.contains(_FULL_DATE).all()) or cells.str.contains(r"\d:\d").any():
        return None
    try:
        iso_dates = parse_date_cells(table, column, cells)
    except dates.AmbiguousDateError:
        return None
    if iso_dates.count() < cells.count() or not all(
        map(dates.is_calendar_date, iso_dates.drop_nulls().unique())
    ):
        return None
    return iso_dates.to_list()


def _parse_as_json(cells: pl.Series) -> list[JsonValue] | None:
    lowercase = cells.str.to_lowercase()
    if lowercase.is_in(["true", "false"]).all():
        return (lowercase == "true").to_list()
    if not cells.str.contains(r"^[\[{]").all():
        return None
    try:
        return [decode_json(text) if text else None for text in cells]
    except msgspec.DecodeError:
        return None


def _infer_values(table: MappedTable, column: MappedColumn) -> tuple[list[JsonValue], str | None]:
    """Return the values of `column` in the first type that fits every cell, and its name for the report."""
    cells = nullify_missing(column.cells)
    if column.target_field in _PERSON_FIELDS:
        return [
            row
            and [
                f"{person['name']} ({person['role']})" if person["role"] else person["name"] for person in row
            ]
            for row in split_people_column(cells).to_list()
        ], None
    if column.target_field in _LIST_FIELDS:
        return split_list_column(cells).to_list(), None
    if column.target_field == "ticker":
        return nullify_missing_tickers(column.cells).to_list(), None
    if column.target_field == "acquirer":
        return cells.to_list(), None
    if cells.count():
        if values := _parse_as_dates(table, column, cells):
            return values, "date"
        if values := _parse_as_numbers(table, column, cells):
            return values, "number"
        if values := _parse_as_json(cells):
            return values, None
    return column.cells.to_list(), None


def _decode_attributes_column(table: MappedTable) -> list[dict[str, JsonValue]] | None:
    """Decode the `attributes` column that an export writes. Demote it unless every cell is an object."""
    if (column := table.find_column("attributes")) is None:
        return None
    rows = []
    for text in column.cells:
        try:
            value = decode_json(text or "{}")
        except msgspec.DecodeError:
            value = None
        if not isinstance(value, dict):
            column.demote_to_attribute("not JSON objects")
            return None
        rows.append(value)
    return rows


def build_attributes(parser: ColumnParser) -> pl.Series:
    """Build the `attributes` column. Call it last, since parsing other columns may demote them."""
    table = parser.table
    rows = _decode_attributes_column(table) or [{} for _ in range(len(table))]
    values_by_name: dict[str, Sequence[JsonValue]] = {
        name: cells.to_list() for name, cells in parser.derived_attributes.items()
    }
    columns = sorted(
        (
            column
            for column in table.columns
            if column.is_attribute or column.target_field in _WELL_KNOWN_FIELDS
        ),
        key=lambda column: (column.target_field not in _WELL_KNOWN_FIELDS, to_snake_case(column.name)),
    )
    for column in columns:
        name = (
            column.target_field if column.target_field in _WELL_KNOWN_FIELDS else to_snake_case(column.name)
        )
        while name in values_by_name or (table.kind == "companies" and name in RESERVED_NAMES):
            name = get_original_attribute(name)
        values_by_name[name], type_name = _infer_values(table, column)
        if column.target_field == ATTRIBUTE:
            column.notes.insert(0, f"{name}, {type_name}" if type_name else name)
    for name, values in values_by_name.items():
        for row, value in zip(rows, values, strict=True):
            if value is not None:
                row[name] = value
    return pl.Series([serialize_attributes(row) for row in rows], dtype=pl.String)
