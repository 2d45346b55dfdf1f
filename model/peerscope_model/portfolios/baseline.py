"""Reconstructs the companies and relations at an earlier build or date, from the journal and dated data."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.catalog import Catalog
from peerscope_model.catalog.history import FIGURE_COLUMNS
from peerscope_model.data import schema
from peerscope_model.data.records import CompanyFields, build_company_table, parse_company_row
from peerscope_model.portfolios.journal import (
    COMPANY_COLUMNS,
    RELATION_COLUMNS,
    RELATION_KEY,
    ChangeJournal,
    decode_relation_table,
)

MIN_SERIES_LENGTH = 6

_VALUE_COLUMNS = ("equity_value", "enterprise_value", "as_of", "value_basis")
_CHANGED_RELATION_SCHEMA = pl.Schema(
    dict.fromkeys(RELATION_COLUMNS, pl.String()) | {"was_present": pl.Boolean()}
)


@dataclass(frozen=True)
class Baseline:
    """The earlier state of a change report."""

    journal: ChangeJournal  # From the baseline's snapshot on.
    time: datetime  # A private row written before this is not a change.
    # Set if the date precedes every recorded build, so that only the data's own dates tell what is later.
    rollback_date: date | None

    @classmethod
    def from_snapshot_id(cls, journal: ChangeJournal, snapshot_id: str) -> Self:
        return cls(
            journal.select_since(snapshot_id), datetime.fromisoformat(journal.build_times[snapshot_id]), None
        )

    @classmethod
    def from_date(cls, journal: ChangeJournal, day: date) -> Self:
        """Start from the first build on `day`, or else the last one before it, or else the first of all."""
        build_days = {name: datetime.fromisoformat(text).date() for name, text in journal.build_times.items()}
        first_day = min(build_days.values())
        earlier_ids = [name for name, build_day in build_days.items() if build_day < day]
        snapshot_id = next(
            (name for name, build_day in build_days.items() if build_day == day),
            earlier_ids[-1] if earlier_ids else next(iter(build_days)),
        )
        start_time = datetime.combine(day, time(), UTC)
        return cls(journal.select_since(snapshot_id), start_time, day if day < first_day else None)

    @property
    def snapshot_id(self) -> str:
        return next(iter(self.journal.build_times))

    def build_companies(self, catalog: Catalog, present: pl.DataFrame) -> pl.DataFrame:
        """Return the COMPANY_COLUMNS of the earlier companies. `present` has those of the live ones."""
        base_companies = catalog.overlay.base.companies.select(COMPANY_COLUMNS)
        recorded = self.journal.companies.unique("id", keep="first")
        earlier = pl.concat(
            [
                base_companies.join(recorded, on="id", how="anti"),
                recorded.filter("was_present").select(COMPANY_COLUMNS),
            ]
        )
        if self.rollback_date:
            earlier = _roll_back_companies(catalog, earlier, present, self.rollback_date)
        return self._apply_private_rows(catalog, earlier)

    def find_changed_relations(self, catalog: Catalog) -> pl.DataFrame:
        """Return the RELATION_COLUMNS and `was_present` of each relation that was added or removed."""
        records = pl.concat([self.journal.relations.drop("snapshot"), _diff_overlay_relations(catalog)])
        if self.rollback_date:
            dates = pl.Series(catalog.graph.dates, dtype=pl.String)
            is_later = pl.select(_is_after(pl.lit(dates), self.rollback_date)).to_series().to_numpy()
            indexes = np.flatnonzero(is_later[catalog.graph.date_codes])
            later = decode_relation_table(catalog.graph, catalog.base_ids, indexes)
            records = later.with_columns(was_present=False).vstack(records)
        # A relation that was added and later removed, or the reverse, has not changed.
        was_present = pl.col("was_present")
        changed = records.group_by(RELATION_KEY).agg(
            pl.col("date").last(), was_present.first(), is_present=~was_present.last()
        )
        return changed.filter(was_present != pl.col("is_present")).drop("is_present").sort(RELATION_KEY)

    def _apply_private_rows(self, catalog: Catalog, earlier: pl.DataFrame) -> pl.DataFrame:
        """Add the private rows that existed at `time`. A build never records them."""
        private_rows = {
            catalog.get_id(row): private
            for row, private in catalog.overlay.private_rows.items()
            if datetime.fromisoformat(private.created) < self.time
        }
        if not private_rows:
            return earlier
        is_private = pl.col("id").is_in(list(private_rows))
        shared = {
            row["id"]: parse_company_row(row) for row in earlier.filter(is_private).iter_rows(named=True)
        }
        companies: list[CompanyFields] = []
        for company_id, private in private_rows.items():
            fields = shared.get(company_id)
            if fields is None or datetime.fromisoformat(private.updated) < self.time:
                fields = fields or {}
                attributes = fields.get("attributes", {}) | (private.fields.get("attributes") or {})
                fields = fields | private.fields | {"id": company_id, "attributes": attributes}
            companies.append(fields)
        return earlier.filter(~is_private).vstack(build_company_table(companies).select(COMPANY_COLUMNS))


def _is_after(partial_date: pl.Expr, day: date) -> pl.Expr:
    return (schema.parse_last_day(partial_date) > day).fill_null(value=False)


def _diff_overlay_relations(catalog: Catalog) -> pl.DataFrame:
    """Return the relations that writes since the snapshot added or removed. Private ones have no time."""
    overlay = catalog.overlay
    records = []
    for row in {*overlay.changes, *overlay.deleted_rows.tolist()}:
        before, after = (
            {tuple(map(link.get, RELATION_KEY)): link for link in links}
            for links in (
                overlay.base.get_relations(row) if row < catalog.base_row_count else [],
                catalog.get_relations(row) if catalog.live_mask[row] else [],
            )
        )
        records += [
            {**link, "was_present": key in before}
            for key, link in (before | after).items()
            if (key in before) != (key in after) and not link.get("private")
        ]
    return schema.build_table(records, _CHANGED_RELATION_SCHEMA)


def _roll_back_companies(
    catalog: Catalog, earlier: pl.DataFrame, present: pl.DataFrame, day: date
) -> pl.DataFrame:
    """Drop the companies founded or first listed after `day`, and undo the figures dated after it."""
    figures, day_number = catalog.history.figures, (day - date(1970, 1, 1)).days
    entry_ids = catalog.base_ids.gather(np.arange(catalog.base_row_count).repeat(np.diff(figures.offsets)))
    history = figures.table.with_columns(id=entry_ids, day=figures.days)
    is_market_value = pl.col("equity_value").is_not_null() & (
        pl.col("value_basis").fill_null("market") == "market"
    )
    series = history.filter(is_market_value).group_by("id").agg(pl.col("day").min(), pl.len())
    # A first value marks a listing only if most companies have a regular series that began by `day`.
    is_covered = (pl.col("day").median() <= day_number) & (pl.col("len").median() >= MIN_SERIES_LENGTH)
    unlisted_ids = series.filter(pl.col("day") > day_number, is_covered)["id"]
    earlier = earlier.filter(
        pl.col("founded_year").fill_null(0) <= day.year, ~pl.col("id").is_in(unlisted_ids.implode())
    )

    is_later = _is_after(pl.col("as_of"), day)
    later_ids = present.filter(is_later)["id"]
    columns = [*FIGURE_COLUMNS, "as_of", "financials_as_of", "currency", "value_basis"]
    is_known = (pl.col("day") <= day_number) & pl.col("id").is_in(later_ids.implode())
    known = (
        history.filter(is_known)
        .group_by("id")
        .agg(
            pl.col(columns).drop_nulls().last(),
            value_date=pl.col("as_of").filter(pl.col("equity_value").is_not_null()).last(),
        )
        .with_columns(as_of="value_date")
        .drop("value_date")
    )
    earlier = earlier.with_columns(pl.when(~is_later).then(pl.col(_VALUE_COLUMNS)).name.keep())
    # The history lacks a value that only a later write replaced, so the snapshot's may be the more recent.
    recent = (
        earlier.select("id", recorded_date="as_of")
        .join(known, on="id")
        .filter(pl.col("recorded_date") > pl.col("as_of"))
    )
    return earlier.update(known.join(recent, on="id", how="anti"), on="id")
