"""The companies table and the summaries as they are now: the snapshot's, merged with the overlay."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial

import numpy as np
import polars as pl

from peerscope_model.catalog.base import FILTER_CACHE_SIZE
from peerscope_model.catalog.columns import (
    ColumnKind,
    FilterColumns,
    cache_method,
    flatten_attributes,
    infer_column_kinds,
)
from peerscope_model.catalog.filters import (
    Conditions,
    Facet,
    Selection,
    apply_conditions,
    compute_facets,
    parse_filter,
    resolve_column,
)
from peerscope_model.catalog.overlay import Overlay, OverlayBuilder
from peerscope_model.catalog.relations import LiveRelations
from peerscope_model.catalog.sorting import SortOrder
from peerscope_model.catalog.summaries import SummaryFragment, list_acquirers, serialize_summary
from peerscope_model.data import schema

_SORT_CACHE_SIZE = 8


class LiveTable:
    """Row selection, filtering, sorting and facets. The table of changed companies is built on first use."""

    def __init__(self, overlay: Overlay, builder: OverlayBuilder) -> None:
        self._base, self._overlay, self._builder = overlay.base, overlay, builder
        self._has_changes = len(overlay.changed_rows) > 0
        self._get_selection = cache_method(self._compute_selection, FILTER_CACHE_SIZE)
        self.get_sort_order = cache_method(self._compute_sort_order, _SORT_CACHE_SIZE)

    @cached_property
    def facets(self) -> list[Facet]:
        base, overlay = self._base, self._overlay
        tables = [(base.columns, ~overlay.stale_mask[: base.row_count])]
        if self._has_changes:
            tables.append((self._changed_columns, np.ones(len(overlay.changed_rows), bool)))
        return compute_facets(tables, self._column_kinds, base.currency)

    def take_rows(self, rows: np.ndarray) -> pl.DataFrame:
        companies = self._base.companies
        if not self._has_changes:
            return companies[rows]
        indexes = self._overlay.row_indexes[rows]
        if not (changed_mask := indexes >= 0).any():
            return companies[rows]
        stacked = companies[rows[~changed_mask]].vstack(self._changed_table[indexes[changed_mask]])
        return stacked[np.argsort(np.argsort(changed_mask, kind="stable"))]

    def select_rows(
        self, filter: Mapping[str, object] | None, currency: str, include_unknown: bool
    ) -> Selection:
        if not filter:
            return self._get_selection((), include_unknown)
        base_kinds = self._base.column_kinds
        kinds = base_kinds if filter.keys() <= base_kinds.keys() else self._column_kinds
        return self._get_selection(parse_filter(filter, kinds, currency), include_unknown)

    def resolve_column(self, name: str, field: str) -> str:
        """Return the column or attribute that `name` spells. An error names the request's `field`."""
        if name in self._base.column_kinds:
            return name
        return resolve_column(name, [*self._column_kinds, "description"], field)

    def get_numbers(self, column: str, currency: str | None) -> np.ndarray:
        """Return `column` for every row, with NaN for unknown values. Only an amount takes a `currency`."""
        overlay, values = self._overlay, self._base.columns.get_numbers(column, currency)
        values = np.append(values, np.full(overlay.row_count - len(values), np.nan))
        if self._has_changes:
            values[overlay.changed_rows] = self._changed_columns.get_numbers(column, currency)
        return values

    def get_values(self, column: str, rows: np.ndarray, currency: str | None) -> Sequence[object]:
        """Return the cells of the live `rows`. Amounts are converted to `currency` unless it is None."""
        if not self._has_changes:
            return self._base.columns.get_values(column, rows, currency)
        indexes = self._overlay.row_indexes[rows]
        changed_mask = indexes >= 0
        base_values = iter(self._base.columns.get_values(column, rows[~changed_mask], currency))
        changed_values = iter(self._changed_columns.get_values(column, indexes[changed_mask], currency))
        return [next(changed_values if is_changed else base_values) for is_changed in changed_mask.tolist()]

    def _compute_sort_order(self, column: str, descending: bool, currency: str) -> SortOrder:
        """Order all rows by `column`, with amounts compared in `currency`."""
        base = self._base
        ids = self._merge_changed(base.companies["id"], lambda: self._changed_table["id"])
        kind = base.column_kinds.get(column) or self._column_kinds.get(column, "category")
        if column == "id":
            values = ids
        elif kind == "category":
            values = self._merge_changed(
                base.columns.compute_sort_texts(column),
                lambda: self._changed_columns.compute_sort_texts(column),
            )
        else:
            numbers = self.get_numbers(column, currency if kind == "money" else None)
            values = pl.Series(numbers, nan_to_null=True)
        return SortOrder.from_values(values, ids, descending)

    def _merge_changed(self, base_values: pl.Series, load_changed: Callable[[], pl.Series]) -> pl.Series:
        """Return one value per row: from `load_changed` for a changed row, and else from `base_values`."""
        overlay = self._overlay
        values = base_values.extend_constant(None, overlay.row_count - len(base_values))
        return values.scatter(overlay.changed_rows, load_changed()) if self._has_changes else values

    @cached_property
    def _changed_table(self) -> pl.DataFrame:
        return self._builder.build_changed_table(self._overlay)

    @cached_property
    def _changed_attribute_loader(self) -> Callable[[], pl.DataFrame]:
        return cache(partial(flatten_attributes, self._changed_table))

    @cached_property
    def _changed_columns(self) -> FilterColumns:
        base = self._base
        return FilterColumns(
            self._changed_table, self._changed_attribute_loader, base.currency, base.exchange_rates
        )

    @cached_property
    def _column_kinds(self) -> dict[str, ColumnKind]:
        base_kinds = self._base.column_kinds
        if not self._has_changes:
            return base_kinds
        return infer_column_kinds(self._changed_attribute_loader()) | base_kinds

    def _compute_selection(self, conditions: Conditions, include_unknown: bool) -> Selection:
        overlay = self._overlay
        strict_mask, lenient_mask = masks = np.zeros((2, overlay.row_count), bool)
        masks[:, : self._base.row_count] = self._base.apply_conditions(conditions)
        if self._has_changes:
            masks[:, overlay.changed_rows] = apply_conditions(conditions, self._changed_columns)
        allowed_mask = (lenient_mask if include_unknown else strict_mask) & overlay.live_mask
        allowed_mask.flags.writeable = False
        unknown_count = np.count_nonzero(lenient_mask & overlay.live_mask) - np.count_nonzero(allowed_mask)
        return Selection(allowed_mask, int(unknown_count))


class LiveSummaries:
    """Summary fragments by row. Those that the overlay invalidates are serialized again on first use."""

    def __init__(self, overlay: Overlay, relations: LiveRelations) -> None:
        self._overlay, self._relations = overlay, relations
        self._base = overlay.base.summaries
        invalidated_rows = (
            *overlay.changes,
            *self._base.find_acquired_rows(overlay.stale_mask),
            *relations.iter_acquisition_rows(),
        )
        self._replacements = dict.fromkeys(invalidated_rows, b"")  # empty until first use

    def get_fragment(self, row: int) -> SummaryFragment:
        if row in self._replacements:
            return self._replacements[row] or self._serialize_row(row)
        return self._base.get_fragment(row)

    def get_fragments(self, rows: np.ndarray) -> list[SummaryFragment]:
        """Return the fragment of each row. The caller must replace those of NO_ROW entries."""
        fragments, replacements = self._base.get_fragments(rows), self._replacements
        if replacements and not replacements.keys().isdisjoint(row_list := rows.tolist()):
            for index, row in enumerate(row_list):
                if row in replacements:
                    fragments[index] = self.get_fragment(row)
        return fragments

    def _serialize_row(self, row: int) -> bytes:
        fields, is_private = self._overlay.get_fields(row), row in self._overlay.private_rows
        fragment = serialize_summary(fields, self._find_acquirer(row), is_private=is_private)
        self._replacements[row] = fragment
        return fragment

    def _find_acquirer(self, row: int) -> tuple[str, str] | None:
        """Return the name and id of the most recent acquirer that is a stored company."""
        overlay, acquisitions = self._overlay, self._relations.get_relations(row, schema.ACQUISITION)
        for acquirer_id in list_acquirers(overlay.get_id(row), acquisitions):
            if (acquirer_row := overlay.find_row(acquirer_id)) is not None:
                return overlay.get_name(acquirer_row), acquirer_id
        return None
