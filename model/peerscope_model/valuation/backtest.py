"""The pools of an earlier date. Their models are fitted on first use, on what was known on that date."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from peerscope_model.catalog import Catalog
from peerscope_model.data.records import CompanyFields, iter_company_fields, parse_company_row
from peerscope_model.valuation.comparables import CompsIndex
from peerscope_model.valuation.features import FeatureSet
from peerscope_model.valuation.financials import HAS_VALUE, Converter, extract_records
from peerscope_model.valuation.fitting import MAX_EXAMPLES, PoolFitter, select_valued_rows
from peerscope_model.valuation.known_figures import KNOWN_DAY, select_known_figures
from peerscope_model.valuation.market import BlockedRows, MarketFeatures
from peerscope_model.valuation.pool import FOLD_COUNT, MIN_CALIBRATION_EXAMPLES, FoldModel, Pool
from peerscope_model.valuation.types import PoolBasis, TextFeatureReader

CACHED_DATE_COUNT = 24
_FITTING_LOCK = threading.Lock()  # a fit holds several [examples, examples] matrices, so one runs at a time


@dataclass(frozen=True, eq=False)
class DatedPool(Pool):
    """It has no HM², whose networks were trained on values of every date."""

    fitter: PoolFitter
    companies: pl.DataFrame  # as known on the date, in the order of `comps_index`
    fold_models: dict[tuple[FeatureSet, int], FoldModel]

    def get_model(self, feature_set: FeatureSet, fold: int) -> FoldModel:
        if (key := (feature_set, fold)) not in self.fold_models:
            with _FITTING_LOCK:
                if key not in self.fold_models:
                    (estimates,) = self.fitter.estimate_folds(feature_set, {fold: None})
                    self.fold_models[key] = self.fitter.fit_ensemble(feature_set, fold, estimates)
        return self.fold_models[key]

    def get_training_covariance(self, feature_set: FeatureSet, fold: int) -> np.ndarray:
        return self.compute_training_covariance(feature_set, fold)  # too large to retain for every date

    def create_field_reader(self) -> Callable[[int], CompanyFields]:
        """Return a function from catalog row to fields. It does not reference the pool."""
        companies, indexes = self.companies, {row: i for i, row in enumerate(self.comps_index.rows.tolist())}
        return lambda row: parse_company_row(companies.row(indexes[row], named=True))


class Backtests:
    """Builds and caches the pools of each date from one snapshot, without later writes. Thread-safe."""

    def __init__(
        self,
        base_catalog: Catalog,
        market: MarketFeatures,
        converter: Converter,
        read_text_features: TextFeatureReader,
        seed: int,
    ) -> None:
        builder = _PoolBuilder(base_catalog, market, converter, read_text_features, seed)
        self._builder, self._get_cached_pools = builder, lru_cache(CACHED_DATE_COUNT)(builder.build_pools)

    def get_pools(self, day: float) -> dict[str, Pool]:
        """Return the pools by basis. All days between two changes of the data share them."""
        change_days = self._builder.change_days
        index = change_days.searchsorted(day, side="right")
        return self._get_cached_pools(change_days.item(index - 1) if index else min(day, change_days[0] - 1))


@dataclass(frozen=True)
class _PoolBuilder:
    catalog: Catalog
    market: MarketFeatures
    converter: Converter
    read_text_features: TextFeatureReader
    seed: int

    @cached_property
    def _rows(self) -> np.ndarray:
        """The companies that have a value on any date."""
        figures = self.catalog.history.figures
        entries, rows = (
            table.select(HAS_VALUE).to_series().arg_true().to_numpy()
            for table in (figures.table, self.catalog.overlay.base.companies)
        )
        return np.union1d(rows, figures.offsets.searchsorted(entries, side="right") - 1).astype(np.int64)

    @cached_property
    def change_days(self) -> np.ndarray:
        """The sorted days on which a figure became known, ending with infinity."""
        own_days = self.catalog.get_table(self._rows).select(KNOWN_DAY).to_series().drop_nulls()
        return np.r_[np.union1d(own_days, self.catalog.history.figures.days), np.inf]

    def build_pools(self, day: float) -> dict[str, Pool]:
        with _FITTING_LOCK:
            companies = select_known_figures(self.catalog, self._rows, day)
            canonical_rows = self.catalog.canonical_rows[self._rows]
            valued = select_valued_rows(companies, canonical_rows, self.converter, self.seed)
            return {
                basis: self._build_pool(basis, self._rows[indexes], companies[indexes], values, day)
                for basis, (indexes, values) in valued.items()
                if len(indexes) >= MIN_CALIBRATION_EXAMPLES
            }

    def _build_pool(
        self, basis: PoolBasis, rows: np.ndarray, companies: pl.DataFrame, values: np.ndarray, day: float
    ) -> DatedPool:
        market, text_features = self.market, self.read_text_features(rows)
        financials = extract_records(iter_company_fields(companies), self.converter)
        cutoff_days = np.fmin(financials["day"], day + 1)
        index = CompsIndex.from_financials(
            rows, financials, text_features, market.graph.count_edges(rows, cutoff_days)
        )

        count = min(len(rows), MAX_EXAMPLES)
        rows, financials, text_features = (
            rows[:count],
            financials[:count].copy(),
            text_features.take_rows(range(count)),
        )
        financials["day"] = cutoff_days[:count]
        examples = market.build_inputs(
            financials,
            text_features,
            market.text_regressor.predict_targets(text_features, financials["checksum"]),
            market.graph.get_edges(rows, financials["day"]),
            BlockedRows(market.canonical_rows[rows]),
        )
        folds, former_examples = np.arange(count) % FOLD_COUNT, np.zeros((2, 0), np.int64)
        fitter = PoolFitter(
            basis,
            index,
            market.mask_dated_inputs(examples),
            values[:count],
            folds,
            former_examples,
            market.graph,
        )
        attributes = {field.name: getattr(fitter.pool, field.name) for field in fields(Pool)}
        return DatedPool(**attributes, fitter=fitter, companies=companies, fold_models={})
