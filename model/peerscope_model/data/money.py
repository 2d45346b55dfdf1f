"""Currency conversion at the European Central Bank's daily reference rates, extended by imported ones.

A date outside a currency's history uses the nearest rate, and a missing date uses the latest.
A year or a month stands for its last day.
"""

import zipfile
from collections.abc import Callable
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple

import currency_converter
import numpy as np
import polars as pl
import pycountry
from numpy.typing import ArrayLike

from peerscope_model.data import schema
from peerscope_model.errors import InvalidInputError

DEFAULT_CURRENCY = "USD"
# Pegged currencies, which the ECB does not quote: (anchor currency, units per anchor unit).
_PEGS = {
    "AED": ("USD", 3.6725),
    "BHD": ("USD", 0.376),
    "BMD": ("USD", 1.0),
    "JOD": ("USD", 0.709),
    "OMR": ("USD", 0.3845),
    "QAR": ("USD", 3.64),
    "SAR": ("USD", 3.75),
    "XAF": ("EUR", 655.957),
    "XOF": ("EUR", 655.957),
}


def is_currency(code: str) -> bool:
    """Return whether `code` is an ISO 4217 code. Some have no rates, and work only without conversion."""
    return code in _load_currency_codes()


def validate_currency(code: str, field: str = "currency") -> str:
    """Return `code`, or raise `InvalidInputError` for the request field `field` if it is unknown."""
    if not is_currency(code):
        remedy = "Use an ISO 4217 code such as USD, EUR or GBP."
        raise InvalidInputError(f"{code!r} is not a known currency.", remedy=remedy, field=field)
    return code


def find_main_currency(currencies: pl.Series) -> str:
    """Return the most frequent currency, which is assumed for amounts that have none."""
    codes = currencies.drop_nulls()
    return codes.mode().sort()[0] if len(codes) else DEFAULT_CURRENCY


def format_amount(amount: float) -> str:
    """Format `amount` with three significant digits and a suffix, such as 12.3M."""
    for scale, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")):
        if abs(amount) >= scale * 0.9995:
            return f"{amount / scale:.3g}{suffix}" if abs(amount) < 999e12 else f"{amount / scale:,.0f}T"
    return f"{amount:.0f}"


class _RateTable(NamedTuple):
    days: np.ndarray  # Sorted, and counted from 1970.
    per_euro: dict[str, np.ndarray]  # Each currency's units per euro on those days.
    quote_days: dict[str, np.ndarray]  # The day of the quote behind each rate, or -inf before the first.


class ExchangeRates:
    """The ECB's rates and those of `imported`. The later quote applies, and on the same day the ECB's."""

    def __init__(self, imported: pl.DataFrame | None = None) -> None:
        self._imported = schema.conform_table(imported, schema.EXCHANGE_RATES)

    def convert_amount(self, amount: float, source: str, target: str, date: str | None = None) -> float:
        """Convert `amount` from `source` to `target`. Raises `InvalidInputError` if there is no rate."""
        return amount * self._get_rate(source, target, date)

    def get_rates(self, currencies: pl.Series, dates: pl.Series, target: str) -> np.ndarray:
        """Return the units of `target` per unit of each currency on its date, or NaN if there is no rate."""
        validate_currency(target)
        distinct_codes = currencies.drop_nulls().unique().to_list()
        if distinct_codes == [target] and not currencies.has_nulls():
            return np.ones(len(currencies))
        days, per_euro, _ = self._table
        requested_days = dates.to_frame("date").select(schema.parse_last_day(pl.col("date")).to_physical())
        day_indexes = _find_day_indexes(days, requested_days.to_series().fill_null(int(days[-1])).to_numpy())
        rates = np.full(len(currencies), np.nan)
        for code in distinct_codes:
            rows = (currencies == code).arg_true().to_numpy()
            if code == target:
                rates[rows] = 1.0
            elif code in per_euro and target in per_euro:
                rates[rows] = per_euro[target][day_indexes[rows]] / per_euro[code][day_indexes[rows]]
        return rates

    @cached_property
    def _table(self) -> _RateTable:
        return _add_imported_rates(_load_ecb_rates(), self._imported)

    @cached_property
    def _get_rate(self) -> Callable[[str, str, str | None], float]:
        return lru_cache(16_384)(partial(_look_up_rate, self._table))


ECB_RATES = ExchangeRates()


def _find_day_indexes(sorted_days: np.ndarray, days: ArrayLike) -> np.ndarray:
    """Return the index of the last of `sorted_days` up to each of `days`, or else 0."""
    return np.maximum(sorted_days.searchsorted(np.asarray(days, sorted_days.dtype), side="right") - 1, 0)


def _look_up_rate(table: _RateTable, source: str, target: str, date: str | None) -> float:
    """Look up one rate without Polars, which takes a millisecond to parse a single date."""
    if validate_currency(source) == validate_currency(target):
        return 1.0
    days, per_euro, _ = table
    if source not in per_euro or target not in per_euro:
        remedy = f"Import an `exchange_rates` table, or use only these: {', '.join(sorted(per_euro))}."
        message = f"No exchange rate from {source} to {target}."
        raise InvalidInputError(message, remedy=remedy, field="currency")
    day_index = _find_day_indexes(days, schema.parse_day_range(date)[1]) if date else -1
    return float(per_euro[target][day_index] / per_euro[source][day_index])


@cache
def _load_ecb_rates() -> _RateTable:
    with zipfile.ZipFile(currency_converter.CURRENCY_FILE) as archive:
        table = pl.read_csv(archive.read(archive.namelist()[0]), infer_schema=False).sort("Date")
    days = table["Date"].str.to_date().to_physical().to_numpy()
    quotes = table.select(pl.col("^[A-Z]{3}$").cast(pl.Float64, strict=False), EUR=1.0)
    per_euro = {column.name: column.forward_fill().backward_fill().to_numpy() for column in quotes}
    per_euro |= {code: per_euro[anchor] * units for code, (anchor, units) in _PEGS.items()}
    quote_days = {
        column.name: np.maximum.accumulate(np.where(column.is_null(), -np.inf, days)) for column in quotes
    }
    return _RateTable(days, per_euro, quote_days)


def _add_imported_rates(ecb: _RateTable, imported: pl.DataFrame) -> _RateTable:
    """Return `ecb` extended by `imported`. A pair that no chain of pairs links to the euro is ignored."""
    if imported.is_empty():
        return ecb
    day = schema.parse_last_day(pl.col("date")).to_physical().fill_null(int(ecb.days[-1]))
    imported = imported.with_columns(day=day).sort("day", maintain_order=True)
    days = np.union1d(ecb.days, imported["day"])
    indexes = _find_day_indexes(ecb.days, days)
    per_euro = {code: rates[indexes] for code, rates in ecb.per_euro.items()}
    quote_days = {
        code: np.where(days < ecb.days[0], -np.inf, values[indexes])
        for code, values in ecb.quote_days.items()
    }
    pairs = imported.partition_by("currency", "base", as_dict=True)
    # Breadth first, so that a currency's rates are final before another is derived from them.
    anchors = list(dict.fromkeys(["EUR", "USD", *per_euro]))
    for anchor in anchors:
        for pair in [pair for pair in pairs if anchor in pair]:
            quotes = pairs.pop(pair)
            code, exponent = (pair[0], 1) if pair[1] == anchor else (pair[1], -1)
            quoted_days = quotes["day"].to_numpy()
            indexes = _find_day_indexes(quoted_days, days)
            rates = quotes["rate"].to_numpy()[indexes] ** exponent * per_euro[anchor]
            new_days = np.where(days < quoted_days[0], -np.inf, quoted_days[indexes])
            old_days = quote_days.get(code, np.full(len(days), -np.inf))
            # Before any quote, the series that starts first is the nearest.
            starts_first = np.isinf(old_days[days.searchsorted(quoted_days[0])])
            imported_mask = (new_days > old_days) | (np.isinf(old_days) & starts_first)
            if code not in per_euro:
                anchors.append(code)
            per_euro[code] = np.where(imported_mask, rates, per_euro.get(code, rates))
            quote_days[code] = np.maximum(new_days, old_days)
    return _RateTable(days, per_euro, quote_days)


@cache
def _load_currency_codes() -> frozenset[str]:
    iso_codes = frozenset(currency.alpha_3 for currency in pycountry.currencies)
    return iso_codes | frozenset(_load_ecb_rates().per_euro)
