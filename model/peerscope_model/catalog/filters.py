"""Parsing and evaluation of a request's `filter`, and the facets that list the available filter values."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, SupportsFloat, TypedDict, cast

import numpy as np
import polars as pl
from rapidfuzz import process

from peerscope_model.catalog.columns import ColumnKind, FilterColumns, build_category_key
from peerscope_model.data import countries, money, names, schema
from peerscope_model.errors import InvalidInputError

MAX_FILTER_NUMBERS = 200
_MAX_FACET_VALUES = 300
_NON_FACET_COLUMNS = ("id", "name", "website", "as_of", "financials_as_of")
# Must match the whole status: in a CRM, "Closed won" describes a deal, not the company.
_CLOSED_STATUS = re.compile(
    "(?:permanently )?closed(?: down)?|inactive|dead(?:pool(?:ed)?)?|defunct|out of business|dissolved"
    "|(?:in )?liquidat(?:ed|ion)|bankrupt|bankruptcy liquidation|shut ?down|ceased(?: operations| trading)?"
)


def is_closed(status: str | None) -> bool:
    return status is not None and _CLOSED_STATUS.fullmatch(names.normalize_text(status)) is not None


class Selection(NamedTuple):
    """The rows that pass a filter."""

    allowed_mask: np.ndarray
    unknown_count: int  # companies excluded only because a filtered value is unknown


@dataclass(frozen=True)
class CategoryCondition:
    column: str
    keys: frozenset[str]

    def match_rows(self, columns: FilterColumns) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the rows that match and of the rows with an unknown value."""
        matches_any_closed = self.column == "status" and "closed" in self.keys
        return columns.match_categories(self.column, self.keys, is_closed if matches_any_closed else None)


@dataclass(frozen=True)
class RangeCondition:
    column: str
    ranges: tuple[tuple[float, float], ...]  # inclusive
    currency: str | None

    def match_rows(self, columns: FilterColumns) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the rows that match and of the rows with an unknown value."""
        values = columns.get_numbers(self.column, self.currency)
        match_mask = np.zeros(len(values), bool)
        for low, high in self.ranges:
            match_mask |= (values >= low) & (values <= high)
        return match_mask, np.isnan(values)


type Conditions = tuple[CategoryCondition | RangeCondition, ...]
# A list of values, or the `min`, `max` and `currency` of a range.
type _Criterion = list[object] | dict[str, object]


def parse_filter(filter: Mapping[str, object], kinds: Mapping[str, ColumnKind], currency: str) -> Conditions:
    """Validate `filter` against the column `kinds`. An empty list or range is ignored, like a blank field."""
    conditions: list[CategoryCondition | RangeCondition] = []
    for name, value in filter.items():
        column = resolve_column(name, kinds, f"filter.{name}")
        criterion: _Criterion
        if isinstance(value, Mapping):
            criterion = {key: bound for key, bound in value.items() if bound is not None}
            if criterion.keys() <= {"currency"}:
                continue
        else:
            items = value if isinstance(value, list | tuple) else [value]
            if not (criterion := [item for item in items if item is not None]):
                continue
        if kinds[column] == "category":
            conditions.append(_parse_categories(column, criterion))
        else:
            conditions.append(_parse_range(column, criterion, currency if kinds[column] == "money" else None))
    return tuple(conditions)


def apply_conditions(conditions: Conditions, columns: FilterColumns) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the rows that pass, and of the rows that pass if unknown values count as matches.

    Closed companies are excluded unless a condition is on `status`.
    """
    closed_mask, _ = columns.match_categories("status", (), is_closed)
    filters_status = any(condition.column == "status" for condition in conditions)
    strict_mask = np.ones_like(closed_mask) if filters_status else ~closed_mask
    lenient_mask = strict_mask.copy()
    for condition in conditions:
        match_mask, unknown_mask = condition.match_rows(columns)
        strict_mask &= match_mask
        lenient_mask &= match_mask | unknown_mask
    return strict_mask, lenient_mask


def _build_error(column: str, message: str, remedy: str) -> InvalidInputError:
    return InvalidInputError(message, remedy=remedy, field=f"filter.{column}")


def resolve_column(name: str, columns: Collection[str], field: str) -> str:
    """Return the one of `columns` that `name` spells, ignoring case and punctuation. Errors name `field`."""
    if name in columns:
        return name
    matches = [column for column in columns if names.compact_text(column) == names.compact_text(name)]
    if len(matches) == 1:
        return matches[0]
    closest = ", ".join(column for column, _, _ in process.extract(name[:100], list(columns), limit=5))
    raise InvalidInputError(
        f"There is no column {name!r}.", remedy=f"The closest are {closest}.", field=field
    )


def _parse_number(column: str, value: object) -> float:
    if isinstance(value, float | int | str | SupportsFloat) and not isinstance(value, bool):
        with suppress(TypeError, ValueError, OverflowError):
            if not math.isnan(number := float(value)):
                return number
    remedy = 'Give a range, such as {"min": 10, "max": 500}.'
    raise _build_error(column, f"{column} holds numbers, and {value!r} is not one.", remedy)


def _parse_range(column: str, criterion: _Criterion, currency: str | None) -> RangeCondition:
    if isinstance(criterion, list):
        if len(criterion) > MAX_FILTER_NUMBERS:
            message = f"A filter takes at most {MAX_FILTER_NUMBERS} numbers."
            raise _build_error(column, message, "Give a min and a max.")
        return RangeCondition(
            column, tuple((_parse_number(column, item),) * 2 for item in criterion), currency
        )
    if unknown_keys := criterion.keys() - {"min", "max", "currency"}:
        raise _build_error(column, f"A range has no key {min(unknown_keys)!r}.", "Use min, max or both.")
    low = _parse_number(column, criterion.get("min", -math.inf))
    high = _parse_number(column, criterion.get("max", math.inf))
    if low > high:
        raise _build_error(column, f"The min of {column} is above its max.", "Swap them.")
    if currency and "currency" in criterion:
        currency = money.validate_currency(str(criterion["currency"]).upper(), f"filter.{column}.currency")
    return RangeCondition(column, ((low, high),), currency)


def _parse_categories(column: str, criterion: _Criterion) -> CategoryCondition:
    if not isinstance(criterion, list) or any(isinstance(item, dict | list) for item in criterion):
        message = f"{column} holds categories, not numbers."
        raise _build_error(column, message, "Give a list of the values to keep.")
    if column == "country":
        criterion = [_parse_country(item) for item in criterion]
    return CategoryCondition(column, frozenset(map(build_category_key, criterion)))


def _parse_country(value: object) -> str:
    if (code := countries.find_code(str(value))) is None:
        raise _build_error("country", f"{value!r} is not a country.", "Use a country's name or ISO code.")
    return code


class ValueCount(TypedDict):
    value: str
    count: int


class Facet(TypedDict):
    """A filterable column: the most frequent `values` of a category, or the range of a number."""

    column: str
    kind: ColumnKind
    values: NotRequired[list[ValueCount]]
    min: NotRequired[float]
    max: NotRequired[float]
    currency: NotRequired[str]  # only for money


# Company tables, each with a mask of the rows to include.
type MaskedTables = Sequence[tuple[FilterColumns, np.ndarray]]


def compute_facets(tables: MaskedTables, kinds: Mapping[str, ColumnKind], currency: str) -> list[Facet]:
    """Return a facet for each column that has values, with amounts in `currency`."""
    facets = (
        _compute_category_facet(tables, column)
        if kind == "category"
        else _compute_range_facet(tables, column, currency if kind == "money" else None)
        for column, kind in kinds.items()
        if column not in _NON_FACET_COLUMNS
    )
    return [facet for facet in facets if facet]


def _compute_range_facet(tables: MaskedTables, column: str, currency: str | None) -> Facet | None:
    values = np.concatenate([columns.get_numbers(column, currency)[mask] for columns, mask in tables])
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    low, high = float(values.min()), float(values.max())
    if currency:
        return Facet(column=column, kind="money", min=low, max=high, currency=currency)
    return Facet(column=column, kind="number", min=low, max=high)


def _compute_category_facet(tables: MaskedTables, column: str) -> Facet | None:
    counts = pl.concat(columns.count_values(column, mask) for columns, mask in tables)
    counts = counts.filter(pl.col("count") > 0).group_by("value").sum()
    # An attribute with mostly distinct values is free text (a slug, URL or note), not a category.
    is_free_text = column not in schema.COMPANIES and len(counts) > max(int(counts["count"].sum()) / 2, 12)
    if not len(counts) or is_free_text:
        return None
    sort_keys = ["count", "value"]
    top = counts.top_k(_MAX_FACET_VALUES, by=sort_keys, reverse=[False, True])
    values = top.sort(sort_keys, descending=[True, False]).rows(named=True)
    return Facet(column=column, kind="category", values=cast("list[ValueCount]", values))
