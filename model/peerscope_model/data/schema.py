"""The schemas of the data tables, shared by every layer, and the parsing of their partial dates."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
import polars as pl

from peerscope_model.numeric.strings import is_categorical

MONEY_COLUMNS = (
    "funding_total",
    "revenue",
    "gross_profit",
    "ebitda",
    "net_income",
    "free_cash_flow",
    "book_value",
    "total_assets",
    "debt",
    "cash",
    "equity_value",
    "enterprise_value",
)

# Dates are ISO 8601 strings at their input precision: "2011", "2011-06" or "2011-06-30".
# `attributes` is a JSON object of the columns that no model reads.
COMPANIES = pl.Schema(
    {
        "id": pl.String(),
        "name": pl.String(),
        "description": pl.String(),
        "keywords": pl.List(pl.String),
        "website": pl.String(),
        "sector": pl.String(),
        "industry": pl.String(),
        "country": pl.String(),  # ISO 3166 alpha-2
        "founded_year": pl.Int64(),
        "employees": pl.Int64(),
        "currency": pl.String(),  # ISO 4217
        "as_of": pl.String(),
        "revenue_growth": pl.Float64(),
        **dict.fromkeys(MONEY_COLUMNS, pl.Float64()),
        "value_basis": pl.String(),
        "financials_as_of": pl.String(),
        "status": pl.String(),
        "ownership": pl.String(),
        "attributes": pl.String(),
    }
)
RELATIONS = pl.Schema(
    {
        "source": pl.String(),
        "target": pl.String(),
        "type": pl.String(),
        "weight": pl.Float64(),
        "date": pl.String(),
    }
)
AFFILIATIONS = pl.Schema(
    {
        "company": pl.String(),
        "party": pl.String(),
        "kind": pl.String(),
        "role": pl.String(),
        "weight": pl.Float64(),
        "date": pl.String(),
    }
)
PARTIES = pl.Schema({"id": pl.String(), "name": pl.String(), "kind": pl.String(), "attributes": pl.String()})
# What was known of a company on the date `as_of`. `share_price` is adjusted for splits.
HISTORY = pl.Schema(
    {
        **dict.fromkeys(("id", "as_of", "financials_as_of", "currency", "value_basis"), pl.String()),
        "employees": pl.Int64(),
        **dict.fromkeys(("revenue_growth", *MONEY_COLUMNS, "share_price"), pl.Float64()),
    }
)
# On `date`, one unit of `base` buys `rate` units of `currency`.
EXCHANGE_RATES = pl.Schema(
    {"currency": pl.String(), "base": pl.String(), "date": pl.String(), "rate": pl.Float64()}
)

# Relation types that the models interpret. Any other type is allowed too.
COMPETITOR = "competitor"
ACQUISITION = "acquisition"
INVESTMENT = "investment"
SIMILAR = "similar"


def conform_table(table: pl.DataFrame | None, schema: pl.Schema) -> pl.DataFrame:
    """Cast `table` to exactly the columns of `schema`. Missing columns are filled with nulls."""
    if table is None or not table.width:
        return pl.DataFrame(schema=schema)
    if table.schema == schema:
        return table
    missing = [pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in table.columns]
    return table.with_columns(missing).select(pl.col(name).cast(dtype) for name, dtype in schema.items())


def conform_relations(table: pl.DataFrame | None) -> pl.DataFrame:
    """Cast `table` to RELATIONS with categorical text. As strings, 50 million relations take 3.6 GB."""
    dtypes = pl.Schema(RELATIONS)
    dtypes["type"] = dtypes["date"] = pl.Categorical()
    if table is not None:
        # Only strings can be cast to Categorical.
        table = table.with_columns(pl.col(pl.Null, pl.Date).cast(pl.String))
        for endpoint in {"source", "target"}.intersection(table.columns):
            if is_categorical(dtype := table[endpoint].dtype):
                dtypes[endpoint] = dtype
    return conform_table(table, dtypes)


def build_table(rows: Iterable[Mapping[str, object]], schema: pl.Schema) -> pl.DataFrame:
    """Build a table from `rows`, ignoring keys that are not in `schema`."""
    return pl.from_dicts(list(rows), schema)


def parse_first_day(date: pl.Expr) -> pl.Expr:
    """Parse a year, month or day as the first day of that period."""
    return (date.cast(pl.String) + "-01-01").str.slice(0, 10).str.to_date("%Y-%m-%d", strict=False)


def parse_last_day(date: pl.Expr) -> pl.Expr:
    """Parse a year, month or day as the last day of that period."""
    length, first = date.cast(pl.String).str.len_chars(), parse_first_day(date)
    year_end = first.dt.offset_by("11mo").dt.month_end()
    return pl.when(length == 4).then(year_end).when(length == 7).then(first.dt.month_end()).otherwise(first)


@lru_cache(maxsize=65_536)
def parse_day_range(date: str | None) -> tuple[float, float]:
    """Return the first and last day of a year, month or day, counted from 1970. Both are NaN for None."""
    if not date:
        return math.nan, math.nan
    period = np.datetime64(date)
    next_period = (period.astype(np.int64) + 1).astype(period.dtype)
    start, stop = (float(bound.astype("datetime64[D]").astype(int)) for bound in (period, next_period))
    return start, stop - 1
