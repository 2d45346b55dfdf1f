"""Prepares a dataset for the valuation models: every company's inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import polars as pl

from peerscope_model.data import money
from peerscope_model.data.dataset import Dataset
from peerscope_model.data.records import CompanyFields
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.valuation.features import ModelInputs, compute_text_targets, compute_traits
from peerscope_model.valuation.financials import (
    FINANCIALS_DTYPE,
    SOURCE_COLUMNS,
    Converter,
    extract_records,
)
from peerscope_model.valuation.market import (
    MAX_TEXT_EXAMPLES,
    BlockedRows,
    MapFunction,
    MarketFeatures,
    TextRegressor,
)

CHUNK_SIZE = 4096


def create_converter(dataset: Dataset) -> Converter:
    """Return the converter to the dataset's main currency."""
    currency = money.find_main_currency(dataset.companies["currency"])
    return Converter(money.ExchangeRates(dataset.exchange_rates), currency, currency)


@dataclass(frozen=True)
class ValuationCorpus:
    """The model inputs of every company in a dataset, by row."""

    companies: pl.DataFrame
    text_features: TextFeatures
    converter: Converter
    market: MarketFeatures
    financials: np.ndarray
    text_predictions: np.ndarray
    undated_foreign_mask: np.ndarray  # companies in another currency, with no date for the exchange rate

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        graph: RelationGraph,
        text_features: TextFeatures,
        canonical_rows: np.ndarray,
        seed: int,
        map_function: MapFunction = map,
    ) -> Self:
        """Extract the financials and fit the text regressor. `map_function` may run tasks in parallel."""
        companies, dated_edges = dataset.companies, graph.sort_by_date()
        converter = create_converter(dataset)
        chunks = list(_split_rows(companies.height))
        financials = np.empty(companies.height, FINANCIALS_DTYPE)
        for rows in chunks:
            financials[rows] = _extract_rows(companies, rows, converter)
        checksums = financials["checksum"]

        sample = np.sort(np.random.default_rng(seed).permutation(companies.height)[:MAX_TEXT_EXAMPLES])
        targets = compute_text_targets(
            financials[sample], dated_edges.get_edges(sample, financials["day"][sample])
        )
        regressor = TextRegressor.fit(
            text_features.take_rows(sample), targets, checksums[sample], map_function
        )

        def predict_chunk(rows: np.ndarray) -> np.ndarray:
            return regressor.predict_targets(text_features.take_rows(rows), checksums[rows])

        predictions = np.concatenate(list(map_function(predict_chunk, chunks)))
        traits = regressor.impute_traits(compute_traits(financials), predictions).astype(np.float16)
        market = MarketFeatures(dated_edges, regressor, canonical_rows, traits)
        is_foreign = (companies["currency"] != converter.currency).fill_null(False)
        undated_foreign_mask = (is_foreign & companies["as_of"].is_null()).to_numpy()
        return cls(companies, text_features, converter, market, financials, predictions, undated_foreign_mask)

    def select_financials(self, rows: np.ndarray, default_date: str | None = None) -> np.ndarray:
        """Return the financials of `rows`, converting undated companies at the rate of `default_date`."""
        financials, mask = self.financials[rows], self.undated_foreign_mask[rows]
        if default_date and mask.any():
            financials[mask] = _extract_rows(
                self.companies, rows[mask], self.converter._replace(default_date=default_date)
            )
        return financials

    def build_inputs(self, rows: np.ndarray, default_date: str | None = None) -> ModelInputs:
        """Return the inputs of `rows`, each with the edges that precede its own `as_of`."""
        financials = self.select_financials(rows, default_date)
        return self.market.build_inputs(
            financials,
            self.text_features.take_rows(rows),
            self.text_predictions[rows],
            self.market.graph.get_edges(rows, financials["day"]),
            self.build_blocked_rows(rows),
        )

    def build_blocked_rows(self, rows: np.ndarray) -> BlockedRows:
        return BlockedRows(self.market.canonical_rows[rows])

    def iterate_chunks(self) -> Iterator[np.ndarray]:
        return _split_rows(self.companies.height)


def _extract_rows(companies: pl.DataFrame, rows: np.ndarray, converter: Converter) -> np.ndarray:
    # Null columns stay in these dicts as None, which `extract_records` treats like a missing key.
    fields = cast(Iterator[CompanyFields], companies[rows, SOURCE_COLUMNS].iter_rows(named=True))
    return extract_records(fields, converter)


def _split_rows(row_count: int) -> Iterator[np.ndarray]:
    return (np.arange(start, min(start + CHUNK_SIZE, row_count)) for start in range(0, row_count, CHUNK_SIZE))
