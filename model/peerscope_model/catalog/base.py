"""The base catalog: the lookup structures that a build writes to a snapshot, without later writes."""

from bisect import bisect_left
from functools import cached_property, lru_cache, partial

import numpy as np
import polars as pl

from peerscope_model.catalog.columns import ColumnKind, FilterColumns, flatten_attributes, infer_column_kinds
from peerscope_model.catalog.duplicates import find_canonical_rows
from peerscope_model.catalog.filters import apply_conditions
from peerscope_model.catalog.history import History
from peerscope_model.catalog.ids import IdIndex, write_ids
from peerscope_model.catalog.match_index import BaseProfiles, write_match_index
from peerscope_model.catalog.name_index import FuzzyMatcher, NameIndex, pack_keys
from peerscope_model.catalog.summaries import BaseSummaries, write_summaries
from peerscope_model.catalog.term_index import TermIndex
from peerscope_model.data import money
from peerscope_model.data.dataset import Dataset
from peerscope_model.data.records import Relation, iter_company_fields
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.numeric.arrays import mark_repeats
from peerscope_model.snapshot import Snapshot, SnapshotWriter, load_dataclass, save_dataclass

FILTER_CACHE_SIZE = 32
MAX_INVERSE_POPULARITY = 10_000
_PARTY_CACHE_SIZE = 16_384


def write_catalog(writer: SnapshotWriter, dataset: Dataset) -> np.ndarray:
    """Store the tables, search indexes and relation graph. Returns each company's canonical row."""
    companies = dataset.companies
    RelationGraph.from_dataset(dataset).save(writer)
    graph = RelationGraph.open(writer)  # The mapped copy lets the in-memory arrays be freed.
    writer.write_table("catalog.companies", companies)
    writer.write_table("catalog.parties", dataset.parties.select("id", "name").drop_nulls())
    inverse_popularity = _compute_inverse_popularity(companies, graph)
    writer.write_array("catalog.inverse_popularity", inverse_popularity)
    write_match_index(writer, companies, inverse_popularity)
    keys = enumerate(map(pack_keys, iter_company_fields(companies)))
    save_dataclass(writer, "catalog.name_index", NameIndex.from_keys(keys))
    save_dataclass(writer, "catalog.term_index", TermIndex.from_table(companies))
    writer.write_table("catalog.exchange_rates", dataset.exchange_rates)
    save_dataclass(writer, "catalog.history", History.from_dataset(dataset))
    write_ids(writer, companies["id"])
    write_summaries(writer, companies, graph)

    canonical_rows = find_canonical_rows(companies)
    writer.write_array("catalog.canonical_rows", canonical_rows)
    attributes = flatten_attributes(companies)
    writer.write_table("catalog.attributes", attributes)
    currency, column_kinds = money.find_main_currency(companies["currency"]), infer_column_kinds(attributes)
    writer.write_document("catalog.metadata", {"currency": currency, "column_kinds": column_kinds})
    return canonical_rows


class BaseCatalog:
    """The catalog data of one snapshot, shared by every overlay on it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.companies = snapshot.read_table("catalog.companies")
        self.ids = IdIndex(snapshot)
        self.row_count = len(self.ids)
        self.canonical_rows = snapshot.read_array("catalog.canonical_rows")
        self.inverse_popularity = snapshot.read_array("catalog.inverse_popularity")
        self.name_index = load_dataclass(snapshot, "catalog.name_index", NameIndex)
        self.fuzzy_matcher = FuzzyMatcher(self.name_index)
        self.term_index = load_dataclass(snapshot, "catalog.term_index", TermIndex)
        self.profiles = BaseProfiles(snapshot)
        self.graph = RelationGraph.open(snapshot)
        self.summaries = BaseSummaries(snapshot)
        party_ids, party_names = snapshot.read_table("catalog.parties")
        self.get_party_name = lru_cache(_PARTY_CACHE_SIZE)(partial(_find_party_name, party_ids, party_names))

        metadata = snapshot.read_document("catalog.metadata")
        self.currency: str = metadata["currency"]
        self.column_kinds: dict[str, ColumnKind] = metadata["column_kinds"]
        self.exchange_rates = money.ExchangeRates(snapshot.read_table("catalog.exchange_rates"))
        self.history = load_dataclass(snapshot, "catalog.history", History)
        attributes = snapshot.read_table("catalog.attributes")
        self.columns = FilterColumns(self.companies, lambda: attributes, self.currency, self.exchange_rates)
        self.apply_conditions = lru_cache(FILTER_CACHE_SIZE)(partial(apply_conditions, columns=self.columns))

    @cached_property
    def shared_names(self) -> tuple[np.ndarray, np.ndarray]:
        """The name key and row of each company whose name another company has too."""
        shared_mask = mark_repeats(self.name_index.name_keys)
        shared_mask[:-1] |= shared_mask[1:]
        return self.name_index.name_keys[shared_mask], self.name_index.name_rows[shared_mask]

    def get_relations(self, row: int, relation_type: str | None = None) -> list[Relation]:
        return self.graph.decode_relations(self.graph.find_relations(row, relation_type), self.ids)


def _compute_inverse_popularity(companies: pl.DataFrame, graph: RelationGraph) -> np.ndarray:
    """Return the search order: lower for companies with more links, more employees or a higher value."""
    log_size = companies.select(
        pl.col("employees").log1p().fill_null(0) / 2
        + pl.max_horizontal("equity_value", "revenue", "funding_total", 1e6).truediv(1e6).log() / 2
    )
    popularity = np.log1p(graph.count_links()) + np.nan_to_num(log_size.to_series().to_numpy())
    return np.clip(MAX_INVERSE_POPULARITY - 100 * popularity, 0, MAX_INVERSE_POPULARITY).astype(np.int16)


def _find_party_name(sorted_ids: pl.Series, names: pl.Series, party_id: str) -> str:
    index = bisect_left(sorted_ids, party_id)
    return names[index] if index < len(sorted_ids) and sorted_ids[index] == party_id else party_id
