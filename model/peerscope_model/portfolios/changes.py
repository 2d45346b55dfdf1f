"""Gap analysis over time: between an earlier state of the market and the present one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain, islice
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.catalog import Catalog
from peerscope_model.catalog.columns import FilterColumns, flatten_attributes
from peerscope_model.catalog.filters import parse_filter
from peerscope_model.data import schema
from peerscope_model.data.records import iter_company_fields
from peerscope_model.portfolios import gaps
from peerscope_model.portfolios.gaps import GapAttribute, GapRelation, GapSegment, GapSets, SuccessorGroup
from peerscope_model.portfolios.journal import COMPANY_COLUMNS, RELATION_KEY


@dataclass(frozen=True)
class MarketChanges:
    earlier: pl.DataFrame  # COMPANY_COLUMNS
    present: pl.DataFrame  # Those and `keywords`.
    relations: pl.DataFrame  # From `Baseline.find_changed_relations`.

    def select_companies(self, ids: Collection[str]) -> Self:
        """Keep the companies `ids`, and the relations that have at least one of them as an endpoint."""
        selected = pl.Series(list(ids), dtype=pl.String).implode()
        return type(self)(
            self.earlier.filter(pl.col("id").is_in(selected)),
            self.present.filter(pl.col("id").is_in(selected)),
            self.relations.filter(pl.any_horizontal(pl.col("source", "target").is_in(selected))),
        )

    def find_matching_ids(
        self, catalog: Catalog, filter: Mapping[str, object], currency: str, include_unknown: bool
    ) -> set[str]:
        """Return the companies that pass `filter` in either state. Closed ones are not excluded."""
        conditions, ids = parse_filter(filter, catalog.overlay.base.column_kinds, currency), set[str]()
        for table in (self.earlier, self.present):
            # The journal omits `keywords`, so only the present state can match them.
            table = schema.conform_table(table, schema.COMPANIES)
            columns = FilterColumns(
                table, cache(partial(flatten_attributes, table)), catalog.currency, catalog.exchange_rates
            )
            match_mask = np.ones(len(table), bool)
            for condition in conditions:
                passing_mask, unknown_mask = condition.match_rows(columns)
                match_mask &= passing_mask | (unknown_mask & include_unknown)
            ids.update(table["id"].filter(match_mask))
        return ids

    @cached_property
    def companies(self) -> GapSets[str]:
        return gaps.compare_sets(self.earlier["id"].sort().to_list(), self.present["id"].sort().to_list())

    @cached_property
    def changed_ids(self) -> list[str]:
        """The companies that entered or left, or have a changed attribute."""
        differing = self.present.join(self.earlier, on=COMPANY_COLUMNS, how="anti", nulls_equal=True)
        return sorted([*differing["id"], *self.companies.only_current])

    @cached_property
    def new_acquisitions(self) -> pl.DataFrame:
        return self.relations.filter(type=schema.ACQUISITION, was_present=False)

    def compare_relations(self, catalog: Catalog, limit: int) -> GapSets[GapRelation]:
        """Return up to `limit` relations of each set, acquisitions first.

        The stable ones are those of the first `limit` companies.
        """
        changed = self.relations.sort(pl.col("type").ne_missing(schema.ACQUISITION), maintain_order=True)
        removed, added = (changed.filter(was_present=flag).select(RELATION_KEY) for flag in (True, False))
        rows = (
            row
            for company_id in self.companies.stable[:limit]
            if (row := catalog.find_row(company_id)) is not None
        )
        added_keys, stable = set(added.rows()), dict[GapRelation, None]()
        for link in chain.from_iterable(map(catalog.get_relations, rows)):
            if (key := (link["source"] or "", link["target"] or "", link.get("type"))) not in added_keys:
                stable[GapRelation(*key)] = None
            if len(stable) == limit:
                break
        removed_relations, added_relations = (
            [GapRelation(*key) for key in table.head(limit).rows()] for table in (removed, added)
        )
        return GapSets(removed_relations, added_relations, list(stable))

    def compare_attributes(self, first_ids: Sequence[str], limit: int) -> GapSets[GapAttribute]:
        """Compare the attributes of up to `limit` companies: `first_ids`, changed ones, then others."""
        ids = list(
            islice(dict.fromkeys([*first_ids, *self.changed_ids, *self.companies.stable[:limit]]), limit)
        )
        earlier, present = (
            {
                fields["id"]: fields
                for fields in iter_company_fields(table.filter(pl.col("id").is_in(ids)).sort("id"))
            }
            for table in (self.earlier, self.present)
        )
        return gaps.compare_attributes(earlier, present)

    def compare_segments(self) -> GapSets[GapSegment]:
        """A segment is an industry, or else a sector: a removed company has no text left to cluster."""
        earlier, present = (
            table.select("id", label=pl.coalesce("industry", "sector"))
            .drop_nulls()
            .with_columns(pl.lit(True).alias(name))
            for name, table in (("earlier", self.earlier), ("present", self.present))
        )
        memberships = earlier.join(present, on=["id", "label"], how="full", coalesce=True)
        segments = memberships.group_by("label").agg(
            pl.col("id").filter(pl.col("earlier").ne_missing(pl.col("present"))).sort(),
            pl.col("earlier", "present").count(),
        )
        return gaps.compare_segments(
            [GapSegment(label, [], *values) for label, *values in segments.sort("label").rows()]
        )

    def group_successors(self) -> list[SuccessorGroup]:
        """A company's successor is its new acquirer, or a company that replaced it under the same name."""
        deals = self.new_acquisitions.join(self.earlier, left_on="target", right_on="id", how="semi")
        left, entered = (
            table.join(other, on="id", how="anti").select("id", "name").filter(pl.col("name").is_unique())
            for table, other in ((self.earlier, self.present), (self.present, self.earlier))
        )
        pairs = deals.select("target", "source").rows() + left.join(entered, on="name").drop("name").rows()
        return gaps.group_successors(self.companies, pairs)
