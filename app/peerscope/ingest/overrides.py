"""Parse and apply `--map` options, which take precedence over what column names suggest."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from peerscope.ingest import headers
from peerscope.ingest.dates import DateOrder
from peerscope.ingest.report import quote_value
from peerscope.ingest.table import RawTable
from peerscope.ingest.text import to_snake_case
from peerscope.ingest.units import MINOR_UNITS, SCALES, Unit, extract_unit, has_only_units
from peerscope_model.errors import InvalidInputError

# The target fields of a column that is stored as an attribute, and of one that is dropped.
ATTRIBUTE, IGNORE = "attribute", "ignore"

# By table kind, the fields that accept a default value: `--map currency=EUR`.
_DEFAULTABLE_FIELDS = {
    "companies": ("currency", "as_of", "financials_as_of", "value_basis", "country", "sector", "industry"),
    "relations": ("type",),
    "affiliations": ("kind",),
    "parties": (),
    "history": ("id", "currency", "as_of", "value_basis"),
    "exchange_rates": ("base", "date"),
}
_DECIMAL_MARKS = {"point": ".", "comma": ","}
_DATE_ORDERS: dict[str, DateOrder] = {"dmy": "dmy", "mdy": "mdy"}


@dataclass(frozen=True)
class ColumnOverride:
    """The parsed value of one option, such as `revenue:EUR millions`."""

    target_field: str
    unit: Unit
    is_fraction: bool
    date_order: DateOrder | None


def _build_mapping_error(problem: str, remedy: str) -> InvalidInputError:
    return InvalidInputError(problem, remedy=remedy, field="mapping")


def parse_mapping(options: Iterable[str]) -> dict[str, str]:
    """Split each `COLUMN=FIELD` option of the command line into a key and a value."""
    mapping = {}
    for option in options:
        key, _, value = option.rpartition("=")
        if not key.strip() or not value.strip():
            problem = f"{quote_value(option)} is not a mapping."
            raise _build_mapping_error(problem, "Write it as --map 'Net sales=revenue'.")
        mapping[key.strip()] = value.strip()
    return mapping


def _parse_override(text: str, table_kind: str) -> ColumnOverride | None:
    """Parse `FIELD[:MODIFIERS]`. Return None if FIELD is not a target field of `table_kind`."""
    field_text, _, modifier_text = text.partition(":")
    target_field = to_snake_case(field_text)
    if target_field not in (ATTRIBUTE, IGNORE, *headers.SYNONYMS[table_kind]):
        return None
    modifiers = re.split(r"[\s,:]+", modifier_text.strip())
    date_order = next((_DATE_ORDERS[word] for word in modifiers if word in _DATE_ORDERS), None)
    unit_text = " ".join(word for word in modifiers if word not in (*_DATE_ORDERS, "fraction", "units"))
    if not has_only_units(unit_text):
        raise _build_mapping_error(
            f"{quote_value(unit_text)} is not a unit.",
            "After the colon give a currency, a scale, percent, fraction, dmy or mdy: revenue:EUR millions.",
        )
    unit = extract_unit(unit_text) | Unit(scale=1 if "units" in modifiers else None)
    return ColumnOverride(target_field, unit, "fraction" in modifiers, date_order)


class Overrides:
    """The `--map` options of one import. Tracks which were applied, so that a typo is an error."""

    def __init__(self, mapping: Mapping[str, str] | None = None) -> None:
        self._mapping = dict(mapping or {})
        self._applied_keys: set[str] = set()
        self._seen_columns: list[str] = []
        self.decimal_mark = self._pop_choice("decimal", _DECIMAL_MARKS)
        self.date_order = self._pop_choice("dates", _DATE_ORDERS)
        self.scale = self._pop_choice("scale", SCALES | {"units": 1})
        self.keeps_all_securities = self._pop_choice("securities", {"all": True}) is not None

    def _pop_choice[T](self, key: str, choices: Mapping[str, T]) -> T | None:
        """Consume the option `key` only if its value is among `choices`: `key` may also name a column."""
        choice = choices.get(self._mapping.get(key, "").lower())
        if choice is not None:
            del self._mapping[key]
        return choice

    def pop_option(self, key: str) -> str | None:
        return self._mapping.pop(key, None)

    def is_known_header(self, column_name: str) -> bool:
        """Return whether `column_name` is in the vocabulary or on either side of an option."""
        return headers.is_known_header(column_name) or any(
            to_snake_case(column_name) in map(to_snake_case, option) for option in self._mapping.items()
        )

    def match_columns(self, table: RawTable, table_kind: str) -> dict[str, ColumnOverride]:
        """Return the overrides for the columns of `table`. An option may also be written `FIELD=COLUMN`."""
        column_names = {to_snake_case(name): name for name in table.cells.columns}
        overrides = {}
        for key, value in self._mapping.items():
            for column_text, override_text in ((key, value), (value, key)):
                name = column_names.get(to_snake_case(column_text))
                if name is not None and (override := _parse_override(override_text, table_kind)):
                    overrides[name] = override
                    break
        return overrides

    def apply_to_table(self, table: RawTable, table_kind: str) -> tuple[RawTable, dict[str, ColumnOverride]]:
        """Return `table` with default values filled in, and the overrides for its columns."""
        overrides = self.match_columns(table, table_kind)
        self._seen_columns += table.cells.columns
        overridden_names = set(map(to_snake_case, overrides))
        for key, value in self._mapping.items():
            if overridden_names & {to_snake_case(key), to_snake_case(value)}:
                self._applied_keys.add(key)
            elif key in _DEFAULTABLE_FIELDS[table_kind]:
                self._applied_keys.add(key)
                column_names = table.cells.columns
                name = next(
                    (name for name in column_names if headers.matches_field(name, key, table_kind)), key
                )
                filled = pl.col(name).fill_null(value) if name in column_names else pl.lit(value)
                if key == "currency" and name in column_names:  # The option also resolves GBp to GBP.
                    filled = filled.replace(
                        {minor: value for minor, code in MINOR_UNITS.items() if code == value}
                    )
                table = replace(table, cells=table.cells.with_columns(filled.alias(name)))
        return table, overrides

    def check_all_applied(self) -> None:
        """Reject an option that applied to no table."""
        for key, value in self._mapping.items():
            if key in self._applied_keys:
                continue
            if to_snake_case(key) in map(to_snake_case, self._seen_columns):
                fields = ", ".join((*headers.SYNONYMS["companies"], ATTRIBUTE, IGNORE))
                problem = f"{quote_value(value)} is not a target field for column {quote_value(key)}."
                raise _build_mapping_error(problem, f"Use one of: {fields}.")
            columns = ", ".join(map(quote_value, dict.fromkeys(self._seen_columns[:60])))
            problem = f"The mapping names {quote_value(key)}, which is not a column."
            raise _build_mapping_error(problem, f"The columns are {columns}.")
