"""Company columns and attributes in the forms that filters need: float arrays and inverted indexes."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from types import MethodType
from typing import Literal, NamedTuple, TypeIs, cast
from weakref import proxy

import msgspec
import numpy as np
import polars as pl

from peerscope_model.data import money, names, schema
from peerscope_model.data.records import serialize_canonical_json

type ColumnKind = Literal["category", "number", "money"]

_SCHEMA_KINDS: dict[str, ColumnKind] = {
    name: "money" if name in schema.MONEY_COLUMNS else "number" if dtype.is_numeric() else "category"
    for name, dtype in schema.COMPANIES.items()
    if name not in ("description", "attributes")
}
# These convert at the rate of `as_of`. Other amounts prefer `financials_as_of`.
_VALUE_COLUMNS = ("equity_value", "enterprise_value", "funding_total")
_ATTRIBUTE_SCHEMA = pl.Schema(
    {"name": pl.String(), "row": pl.UInt32(), "number": pl.Float64(), "text": pl.String()}
)
_ATTRIBUTE_BATCH_SIZE = 20_000
_COLUMN_CACHE_SIZE = 48
_SORT_TEXT_LENGTH = 100


def cache_method[**P, R](method: Callable[P, R], max_size: int) -> Callable[P, R]:
    """Wrap a bound method in an LRU cache that its own object can hold without a reference cycle.

    Each write creates a catalog with its own arrays. A cycle would keep the previous one in memory until
    the next full garbage collection.
    """
    assert isinstance(method, MethodType)
    return cast("Callable[P, R]", lru_cache(max_size)(partial(method.__func__, proxy(method.__self__))))


def build_category_key(value: object) -> str:
    """Normalize a category so that case, accents and punctuation are ignored, and 5.0 equals 5."""
    if _is_number(value):
        return str(value).removesuffix(".0")
    text = str(value).strip()
    # Punctuation is significant in a rating (BBB-) or a code (10.1).
    keeps_punctuation = text.endswith(("-", "#")) or text[:1].isdigit()
    return (text.lower() if keeps_punctuation else names.normalize_text(text)) or text


def flatten_attributes(companies: pl.DataFrame) -> pl.DataFrame:
    """Return the attributes as a long table sorted by `name`, so that filters never parse JSON.

    It has one row per value or list item, in which either `number` or `text` is set.
    """
    column = companies["attributes"]
    starts = range(0, len(column) or 1, _ATTRIBUTE_BATCH_SIZE)
    batches = [_flatten_batch(column[start : start + _ATTRIBUTE_BATCH_SIZE], start) for start in starts]
    return pl.concat(batches).sort("name", maintain_order=True)


def infer_column_kinds(attributes: pl.DataFrame) -> dict[str, ColumnKind]:
    """Return the kind of each filterable column, given the result of `flatten_attributes`.

    An attribute is a number only if all of its values are.
    """
    text_counts = attributes.group_by("name").agg(pl.col("text").count()).sort("name")
    kinds = dict(_SCHEMA_KINDS)
    for name, text_count in text_counts.rows():
        kinds.setdefault(name, "category" if text_count else "number")
    return kinds


class _ValueGroups(NamedTuple):
    """The rows that hold `values[i]` are `rows[offsets[i] : offsets[i + 1]]`."""

    rows: np.ndarray
    values: pl.Series
    offsets: np.ndarray


class _CategoryIndex(NamedTuple):
    rows: np.ndarray
    slices_by_key: dict[str, list[slice]]  # into `rows`
    unknown_mask: np.ndarray


class FilterColumns:
    """The filterable columns of one company table. Each is prepared on first use, and cached."""

    def __init__(
        self,
        companies: pl.DataFrame,
        load_attributes: Callable[[], pl.DataFrame],
        default_currency: str,
        exchange_rates: money.ExchangeRates,
    ) -> None:
        """`load_attributes` returns the result of `flatten_attributes`, which most filters do not need."""
        self._companies = companies
        self._load_attributes = load_attributes
        self._default_currency = default_currency
        self._exchange_rates = exchange_rates
        self.get_numbers = cache_method(self._compute_numbers, _COLUMN_CACHE_SIZE)
        self._get_value_groups = cache_method(self._group_rows_by_value, _COLUMN_CACHE_SIZE)
        self._get_category_index = cache_method(self._build_category_index, _COLUMN_CACHE_SIZE)

    def match_categories(
        self, column: str, keys: Collection[str], key_predicate: Callable[[str], bool] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the rows that match and of the rows with no value.

        A row matches if one of its category keys is in `keys` or satisfies `key_predicate`.
        """
        rows, slices_by_key, unknown_mask = self._get_category_index(column)
        match_mask = np.zeros(len(self._companies), bool)
        for key in [*keys, *(filter(key_predicate, slices_by_key) if key_predicate else ())]:
            for row_slice in slices_by_key.get(key, ()):
                match_mask[rows[row_slice]] = True
        return match_mask, unknown_mask

    def count_values(self, column: str, row_mask: np.ndarray) -> pl.DataFrame:
        """Return each `value` of `column`, with the `count` of rows in `row_mask` that hold it."""
        rows, values, offsets = self._get_value_groups(column)
        cumulative_counts = np.concatenate([[0], np.cumsum(row_mask[rows])])
        return pl.DataFrame({"value": values, "count": np.diff(cumulative_counts[offsets]).astype(np.int64)})

    def get_values(self, column: str, rows: np.ndarray, currency: str | None) -> Sequence[object]:
        """Return the cells of `rows`. Amounts are converted to `currency` unless it is None."""
        if column not in schema.COMPANIES:
            cells = self._companies["attributes"].gather(rows)
            return [msgspec.json.decode(text).get(column) if text else None for text in cells]
        if column in schema.MONEY_COLUMNS:
            amounts = self.get_numbers(column, currency)[rows].tolist()
            return [None if math.isnan(amount) else round(amount, 2) for amount in amounts]
        cells = self._companies.get_column(column)
        if column == "currency":  # Most requests need it, and a `gather` costs as much as a hundred items.
            return [currency or cells.item(row) or self._default_currency for row in rows.tolist()]
        return cells.gather(rows).to_list()

    def compute_sort_texts(self, column: str) -> pl.Series:
        """Return each row's first value of `column` as text that sorts without regard to case."""
        text = pl.col("value").str.head(_SORT_TEXT_LENGTH).str.normalize("NFKD").str.to_lowercase()
        values = self._explode_values(column).unique("row", keep="first").select("row", text)
        return pl.repeat(None, len(self._companies), dtype=pl.String, eager=True).scatter(*values)

    def _compute_numbers(self, column: str, currency: str | None) -> np.ndarray:
        """Return `column` as floats, with NaN for unknown values and amounts converted to `currency`."""
        companies = self._companies
        if column not in _SCHEMA_KINDS:
            entries = _select_attribute(self._load_attributes(), column)
            values = np.full(len(companies), np.nan)
            values[entries["row"].to_numpy()] = entries["number"].to_numpy()
            return values
        if companies[column].null_count() == len(companies):
            return np.broadcast_to(np.nan, len(companies))
        values = companies[column].cast(pl.Float64).to_numpy()
        if currency is None:
            return values
        dates = companies["as_of"]
        if column not in _VALUE_COLUMNS:
            dates = companies["financials_as_of"].fill_null(dates)
        currencies = companies["currency"].fill_null(self._default_currency)
        return values * self._exchange_rates.get_rates(currencies, dates, currency)

    def _explode_values(self, column: str) -> pl.DataFrame:
        """Return a `row` and a `value` for each non-null cell or list item of `column`."""
        if column not in schema.COMPANIES:
            number_text = pl.col("number").cast(pl.String).str.strip_suffix(".0")
            entries = _select_attribute(self._load_attributes(), column)
            return entries.select("row", value=pl.coalesce("text", number_text))
        cells = self._companies.select(value=column).with_row_index("row")
        return (cells.explode("value") if cells["value"].dtype == pl.List else cells).drop_nulls()

    def _group_rows_by_value(self, column: str) -> _ValueGroups:
        groups = self._explode_values(column).group_by("value").agg("row")
        offsets = np.concatenate([[0], np.cumsum(groups["row"].list.len().to_numpy(), dtype=np.int64)])
        return _ValueGroups(groups["row"].explode().drop_nulls().to_numpy(), groups["value"], offsets)

    def _build_category_index(self, column: str) -> _CategoryIndex:
        rows, values, offsets = self._get_value_groups(column)
        slices_by_key: dict[str, list[slice]] = defaultdict(list)
        for value, (start, stop) in zip(values.to_list(), pairwise(offsets.tolist()), strict=True):
            slices_by_key[build_category_key(value)].append(slice(start, stop))
        unknown_mask = np.ones(len(self._companies), bool)
        unknown_mask[rows] = False
        return _CategoryIndex(rows, dict(slices_by_key), unknown_mask)


def _is_number(value: object) -> TypeIs[int | float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _format_attribute(value: object) -> str:
    return value if isinstance(value, str) else serialize_canonical_json(value).removesuffix(".0")


def _flatten_batch(attributes: pl.Series, first_row: int) -> pl.DataFrame:
    entries: list[tuple[str, int, float | None, str | None]] = []
    for row, text in enumerate(attributes, first_row):
        for name, value in msgspec.json.decode(text).items() if text else ():
            if _is_number(value):
                entries.append((name, row, float(value), None))
            else:
                items = value if isinstance(value, list) else [value]
                entries += [(name, row, None, _format_attribute(item)) for item in items if item is not None]
    return pl.DataFrame(entries, _ATTRIBUTE_SCHEMA, orient="row")


def _select_attribute(attributes: pl.DataFrame, name: str) -> pl.DataFrame:
    start, stop = (attributes["name"].search_sorted(name, side) for side in ("left", "right"))
    return attributes.slice(start, stop - start)
