"""The input of a build (`Dataset`), and one company with its links (`Company`)."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.data import schema
from peerscope_model.data.records import Affiliation, CompanyFields, Relation
from peerscope_model.numeric.arrays import argsort_columns, mark_repeats
from peerscope_model.numeric.strings import find_sorted_indexes


@dataclass(frozen=True)
class Company:
    """One company with its relations and affiliations."""

    fields: CompanyFields
    relations: list[Relation] = field(default_factory=list)
    affiliations: list[Affiliation] = field(default_factory=list)

    @property
    def id(self) -> str | None:
        return self.fields.get("id")


@dataclass(frozen=True)
class Dataset:
    """The tables of `schema`. Companies are sorted by id, so row order equals id order.

    In `relations`, `source` and `target` are an `Enum` of the ids, and `type` and `date` are categorical.
    """

    companies: pl.DataFrame
    relations: pl.DataFrame
    affiliations: pl.DataFrame
    parties: pl.DataFrame
    # User-supplied vectors, one row per company, which replace encoded text.
    vectors: np.ndarray | None = None
    history: pl.DataFrame = field(default_factory=schema.HISTORY.to_frame)  # Sorted by `id`, then `as_of`.
    exchange_rates: pl.DataFrame = field(default_factory=schema.EXCHANGE_RATES.to_frame)
    # Companies that a user deleted. Unlike those that a refresh drops, they leave no trace in a snapshot.
    erased_ids: frozenset[str] = frozenset()

    @classmethod
    def from_tables(
        cls,
        companies: pl.DataFrame,
        relations: pl.DataFrame | None = None,
        affiliations: pl.DataFrame | None = None,
        parties: pl.DataFrame | None = None,
        vectors: np.ndarray | None = None,
        history: pl.DataFrame | None = None,
        exchange_rates: pl.DataFrame | None = None,
    ) -> Self:
        """Canonicalize tables: add missing columns, sort, and drop repeated relations and dangling links."""
        companies = schema.conform_table(companies, schema.COMPANIES)
        order = companies["id"].arg_sort()
        ids = companies["id"].gather(order)
        if vectors is not None and not companies["id"].is_sorted():  # The copy may take gigabytes.
            vectors = vectors[order.to_numpy()]
        return cls(
            companies[order],
            _canonicalize_relations(schema.conform_relations(relations if len(ids) else None), ids),
            schema.conform_table(affiliations, schema.AFFILIATIONS)
            .filter(pl.col("company").is_in(ids.implode()))
            .sort(list(schema.AFFILIATIONS)),
            schema.conform_table(parties, schema.PARTIES).sort("id"),
            vectors,
            schema.conform_table(history, schema.HISTORY)
            .filter(pl.col("id").is_in(ids.implode()))
            .sort("id", "as_of", maintain_order=True),
            schema.conform_table(exchange_rates, schema.EXCHANGE_RATES).sort("currency", "base", "date"),
        )

    def find_rows(self, ids: pl.Series) -> np.ndarray:
        """Return the int64 row of each id. Every id must belong to a company."""
        return _find_rows(self.companies["id"], ids).astype(np.int64)

    def get_endpoint_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the source and target row of each relation, as read-only int32 arrays."""
        ids = self.companies["id"]
        return _find_rows(ids, self.relations["source"]), _find_rows(ids, self.relations["target"])


def _find_rows(sorted_ids: pl.Series, queries: pl.Series) -> np.ndarray:
    dtype = queries.dtype
    if isinstance(dtype, pl.Enum) and not queries.has_nulls() and dtype.categories.equals(sorted_ids):
        return queries.to_physical().cast(pl.UInt32).to_numpy().view(np.int32)
    return find_sorted_indexes(sorted_ids, queries)


def _canonicalize_relations(relations: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """Sort relations by all columns, dropping duplicates, self-loops and unknown endpoints."""
    sources, targets = _find_rows(ids, relations["source"]), _find_rows(ids, relations["target"])
    if not (keep_mask := (sources >= 0) & (targets >= 0) & (sources != targets)).all():
        relations, sources, targets = relations.filter(keep_mask), sources[keep_mask], targets[keep_mask]
    order = argsort_columns(sources, targets)
    # Few pairs have parallel relations, so only those are compared on the remaining columns.
    parallel_mask = mark_repeats(sources[order], targets[order])
    parallel_mask[:-1] |= parallel_mask[1:]
    enum_ids = ids.cast(pl.Enum(ids))
    relations = relations.with_columns(source=enum_ids.gather(sources), target=enum_ids.gather(targets))
    parallel = (
        relations[order[parallel_mask]].with_columns(index=order[parallel_mask]).sort(relations.columns)
    )
    order[parallel_mask] = parallel["index"].to_numpy()
    duplicate_mask = np.zeros_like(parallel_mask)
    is_first = parallel.select(pl.struct(relations.columns).is_first_distinct()).to_series()
    duplicate_mask[parallel_mask] = ~is_first.to_numpy()
    return relations[order[~duplicate_mask]].rechunk()
