"""The catalog's public interface: queries on a snapshot's companies with an overlay of later writes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.catalog.base import BaseCatalog
from peerscope_model.catalog.filters import Facet, Selection
from peerscope_model.catalog.ids import NO_ROW
from peerscope_model.catalog.overlay import Overlay, OverlayBuilder
from peerscope_model.catalog.relations import LiveRelations
from peerscope_model.catalog.resolver import Resolver
from peerscope_model.catalog.summaries import (
    CompanySummary,
    ResultColumn,
    SummaryFragment,
    join_fragments,
    parse_fragments,
)
from peerscope_model.catalog.table import LiveSummaries, LiveTable
from peerscope_model.data import money
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import Affiliation, CompanyFields, Relation
from peerscope_model.snapshot import Snapshot

type Rows = Sequence[int] | np.ndarray


class Catalog:
    """Companies addressed by row. It is immutable and thread-safe, and its arrays are read-only.

    No component refers back to the catalog, so a replaced one is freed without a garbage collection.
    """

    def __init__(self, overlay: Overlay, builder: OverlayBuilder) -> None:
        self.overlay = overlay
        self.graph = overlay.base.graph  # without the overlay
        self.currency = overlay.base.currency
        self.exchange_rates, self.history = overlay.base.exchange_rates, overlay.base.history
        self.row_count, self.base_row_count = overlay.row_count, overlay.base_row_count
        self.live_mask, self.canonical_rows = overlay.live_mask, overlay.canonical_rows
        self._base, self._builder = overlay.base, builder
        self.table = LiveTable(overlay, builder)
        self._relations = LiveRelations(overlay)
        self.summaries = LiveSummaries(overlay, self._relations)
        self._resolver = Resolver(overlay, self.summaries)

    @classmethod
    def open(cls, snapshot: Snapshot) -> Self:
        builder = OverlayBuilder(BaseCatalog(snapshot))
        return cls(builder.build_overlay(), builder)

    def apply_changes(self, changed: Iterable[Company], deleted: Collection[str]) -> Self:
        """Return a catalog with a new overlay. Pass every change since the snapshot, not only the latest."""
        return type(self)(self._builder.build_overlay(changed, deleted), self._builder)

    # Ids and names.

    @property
    def base_ids(self) -> pl.Series:
        """The id of each row in the snapshot."""
        return self._base.companies["id"]

    def find_row(self, company_id: str) -> int | None:
        return self.overlay.find_row(company_id)

    def find_base_rows(self, ids: Sequence[str]) -> np.ndarray:
        """Return the int32 row of each id, or NO_ROW if the id is not in the snapshot or was deleted."""
        rows, deleted_ids = self._base.ids.find_rows(ids), self.overlay.deleted_ids
        if deleted_ids and not deleted_ids.isdisjoint(ids):
            rows[[company_id in deleted_ids for company_id in ids]] = NO_ROW
        return rows

    def get_id(self, row: int) -> str:
        return self.overlay.get_id(row)

    def get_name(self, row: int) -> str:
        """Return the company's name, or its id if it has none."""
        return self.overlay.get_name(row)

    def is_private(self, row: int) -> bool:
        """Return whether a workspace's private row adds this company, or overrides some of its fields."""
        return row in self.overlay.private_rows

    def get_party_name(self, party_id: str) -> str:
        """Return the party's name, or its id if it has none."""
        return self.overlay.party_names.get(party_id) or self._base.get_party_name(party_id)

    def resolve_row(self, text: str) -> int:
        """Resolve `text` as an id, or else as a domain or URL, a name, or a ticker, in that order.

        Raises `NotFoundError` if nothing matches, and `AmbiguousNameError` if different companies do.
        """
        row = self.overlay.find_row(text)
        return self._resolver.resolve_row(text) if row is None else row

    def search_rows(self, text: str, limit: int) -> list[int]:
        """Return the best prefix matches for `text`, or fuzzy matches if there are none."""
        return self._resolver.search_rows(text, limit)

    # Duplicates.

    def get_duplicate_rows(self, row: int) -> list[int]:
        """Return the rows that are the same company as `row`, including `row`."""
        return list(self.overlay.duplicate_groups.get(row, (row,)))

    def find_duplicates(self, fields: CompanyFields, *, include_possible: bool = False) -> list[int]:
        """Return the rows that are the same company as the inline company `fields`.

        `include_possible` adds rows with the same website, description or figures, or with the same name and
        no conflicting website. Use it where a missed duplicate would leak a company's own value.
        """
        return self._resolver.find_duplicates(fields, include_possible)

    # Companies and their links.

    def get_fields(self, row: int) -> CompanyFields:
        return self.overlay.get_fields(row)

    def get_company(self, row: int) -> Company:
        return Company(self.get_fields(row), self.get_relations(row), self.get_affiliations(row))

    def get_relations(self, row: int, relation_type: str | None = None) -> list[Relation]:
        """Return all relations, or those of `relation_type`. This alone is slow for a hub."""
        return self._relations.get_relations(row, relation_type)

    def get_top_relations(self, row: int, limit: int) -> tuple[list[Relation], int]:
        """Return up to `limit` relations, selected round-robin by type, and the number omitted."""
        return self._relations.get_top_relations(row, limit)

    def get_relations_between(self, row: int, other_row: int) -> list[Relation]:
        """Return the relations between two companies, in both directions."""
        return self._relations.get_relations_between(row, other_row)

    def has_base_relations(self, row: int) -> bool:
        """Return whether the company's relations are unchanged since the snapshot."""
        return self._relations.has_base_relations(row)

    def get_linked_rows(self, row: int) -> np.ndarray:
        """Return the sorted live rows that have a relation with `row`."""
        return self._relations.get_linked_rows(row)

    def get_competitor_rows(self, row: int) -> list[int]:
        """Return the sorted live rows of the recorded competitors, without adding their duplicates."""
        return self._relations.get_competitor_rows(row)

    def get_degree(self, row: int) -> int:
        """Return an upper bound on the length of `get_linked_rows`, which also estimates its cost."""
        return self._relations.get_degree(row)

    def filter_linked_rows(
        self, row: int, candidates: np.ndarray, *, competitors_only: bool = False
    ) -> np.ndarray:
        """Return those of the sorted `candidates` that have a relation, or a competitor one, with `row`."""
        return self._relations.filter_linked_rows(row, candidates, competitors_only)

    def get_affiliations(self, row: int) -> list[Affiliation]:
        return self._relations.get_affiliations(row)

    def find_party_affiliations(self, party_ids: Collection[str], limit_per_party: int) -> list[Affiliation]:
        """Return up to `limit_per_party` affiliations of each party, most popular company first."""
        return self._relations.find_party_affiliations(party_ids, limit_per_party)

    # Summaries.

    def get_summary_fragments(self, rows: Iterable[int]) -> list[SummaryFragment]:
        return list(map(self.summaries.get_fragment, rows))

    def get_summaries(self, rows: Rows) -> list[CompanySummary]:
        """Return summaries as new dicts, which the caller may modify."""
        return parse_fragments(self.get_summary_fragments(rows))

    def serialize_results(
        self,
        rows: np.ndarray,
        columns: Mapping[bytes, ResultColumn],
        overrides: Mapping[int, SummaryFragment] = frozendict(),
    ) -> bytes:
        """Return a JSON array of each row's summary, extended by its value in each of `columns`.

        `overrides` replaces summaries by result index, and must cover every NO_ROW in `rows`.
        """
        fragments = self.summaries.get_fragments(rows)
        for index, fragment in overrides.items():
            fragments[index] = fragment
        return join_fragments(fragments, columns)

    # The companies table.

    def get_table(self, rows: Rows) -> pl.DataFrame:
        """Return the live `rows` of the companies table, in the order given."""
        return self.table.take_rows(np.asarray(rows, np.int64))

    def get_facets(self) -> list[Facet]:
        return self.table.facets

    def select_rows(
        self,
        filter: Mapping[str, object] | None = None,
        *,
        include_unknown: bool = False,
        currency: str | None = None,
    ) -> Selection:
        """Select the live rows that pass `filter`. Amounts are in `currency`, by default the main one."""
        currency = money.validate_currency(currency.upper()) if currency else self.currency
        return self.table.select_rows(filter, currency, include_unknown)
