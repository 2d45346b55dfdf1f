"""Companies' figures as they were known on an earlier day."""

import math
from collections.abc import Collection
from typing import cast

import numpy as np
import polars as pl

from peerscope_model.catalog import Catalog
from peerscope_model.data import schema
from peerscope_model.data.latest_figures import STATEMENT_COLUMNS, VALUE_COLUMNS, combine_latest_entries
from peerscope_model.data.records import CompanyFields
from peerscope_model.numeric.arrays import expand_ranges

_DATED_COLUMNS = (*VALUE_COLUMNS, *STATEMENT_COLUMNS, "as_of", "financials_as_of")
# A vendor lists these without a date, so they count as dated only for a company whose history has them.
_PROFILE_COLUMNS = ("employees", "funding_total")
# The day from which a company's own row was known; null if it is undated.
KNOWN_DAY = pl.max_horizontal(
    schema.parse_last_day(pl.col(name)).to_physical() for name in ("as_of", "financials_as_of")
)


def is_known_later(fields: CompanyFields, day: float) -> bool:
    """Return whether `KNOWN_DAY` of `fields` is after `day`. It is False if `day` is NaN."""
    dates = fields.get("as_of"), fields.get("financials_as_of")
    return not math.isnan(day) and any(schema.parse_day_range(date)[1] > day for date in dates)


def select_known_figures(catalog: Catalog, rows: np.ndarray, day: float) -> pl.DataFrame:
    """Return the companies at `rows` as a store would hold them if it had no figure dated after `day`."""
    figures, companies = catalog.history.figures, catalog.get_table(rows)
    starts = figures.offsets.take(rows, mode="clip")
    counts = figures.offsets.take(rows + 1, mode="clip") - starts
    indexes = expand_ranges(starts, counts)
    entries = figures.table[indexes].with_columns(
        id=np.repeat(np.arange(len(rows)), counts), is_later=figures.days[indexes] > day
    )
    summaries = entries.group_by("id").agg(
        pl.col("is_later").any(), pl.col(_PROFILE_COLUMNS).is_not_null().any().name.suffix("_is_dated")
    )
    companies = (
        companies.with_columns(company_id="id", id=np.arange(len(rows)), known_day=KNOWN_DAY)
        .join(summaries, on="id", how="left", maintain_order="left")
        .with_columns(is_rewound=(pl.col("is_later") | (pl.col("known_day") > day)).fill_null(False))
    )

    # A row that was filled from the history can hold later statements, so an entry of its date replaces it.
    entries = entries.filter(~pl.col("is_later")).drop("is_later")
    own_entries = companies.filter(pl.col("known_day") <= day).drop_nulls("as_of").select(entries.columns)
    own_entries = own_entries.join(entries, on=("id", "as_of"), how="anti")
    known = combine_latest_entries(
        pl.concat([entries, own_entries])
        .with_columns(pl.col("currency").fill_null(catalog.currency))
        .sort("id", "as_of")
    )

    replacements = {name: pl.col(f"{name}_known") for name in _DATED_COLUMNS}
    replacements |= {name: pl.coalesce(f"{name}_known", name) for name in ("currency", "value_basis")}
    replacements |= {
        name: pl.when(f"{name}_is_dated").then(f"{name}_known").otherwise(name) for name in _PROFILE_COLUMNS
    }
    return (
        companies.join(known, on="id", how="left", suffix="_known", maintain_order="left")
        .with_columns(
            **{
                name: pl.when("is_rewound").then(value).otherwise(name)
                for name, value in replacements.items()
            },
            id="company_id",
        )
        .select(schema.COMPANIES.names())
    )


def apply_overrides(known: CompanyFields, fields: CompanyFields, columns: Collection[str]) -> CompanyFields:
    """Return the `known` fields of a stored company, with the supplied `columns` of `fields`."""
    return cast(CompanyFields, known | {name: value for name, value in fields.items() if name in columns})
