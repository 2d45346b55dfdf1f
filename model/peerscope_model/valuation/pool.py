"""The fitted valuation models: one pool of valued companies per basis, and the selection of a pool.

A pool's training examples are split into folds. Every model, ensemble and calibration is fitted once per
fold without that fold, and once on all examples (`UNSEEN_FOLD`). A valued company is estimated by the
models of its own fold, which were fitted without its value.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import overload

import numpy as np

from peerscope_model.data.records import CompanyFields
from peerscope_model.errors import InsufficientDataError
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.valuation.comparables import CompsIndex
from peerscope_model.valuation.ensemble import Ensemble
from peerscope_model.valuation.features import (
    DESCRIPTION,
    FEATURE_SETS,
    FULL_STATEMENTS,
    LINKED_PROFILE,
    LINKED_STATEMENTS,
    PROFILE,
    TEASER,
    FeatureScaler,
    FeatureSet,
    ModelInputs,
    compute_edge_features,
    compute_profile_blocks,
    compute_time_blocks,
    stack_blocks,
)
from peerscope_model.valuation.financials import (
    BALANCE_FIELDS,
    BASIS_LABELS,
    FIGURE_FIELDS,
    FLOW_FIELDS,
    PROFILE_FIELDS,
    Converter,
    Financials,
    NumberField,
    extract_financials,
    has_any_field,
)
from peerscope_model.valuation.gaussian_process import Examples, GaussianProcess
from peerscope_model.valuation.kernels import KernelInputs
from peerscope_model.valuation.market import MarketFeatures
from peerscope_model.valuation.neighbors import NeighborIndex
from peerscope_model.valuation.types import Basis, PoolBasis

MODELS_KEY = "valuation"  # the snapshot entry that holds `ValuationModels`
FOLD_COUNT = 5
UNSEEN_FOLD = FOLD_COUNT  # the fold of a company that is not a training example
STAGE_COUNT = 3  # see `classify_stage`
LOWER_QUARTILE, MEDIAN = 1, 2  # columns of `Pool.quantiles`

MIN_VALUED_COMPANIES = 8
MIN_PROCESS_EXAMPLES = 15
MIN_CALIBRATION_EXAMPLES = 5  # an 80% conformal bound on one error needs four other errors
MIN_UNSIZED_SHARE = 0.03  # of the examples, for the pool to represent companies with no figures
COVARIANCE_CACHE_SIZE = 4
TOO_FEW_VALUES_REMEDY = (
    f"Valuation needs at least {MIN_VALUED_COMPANIES} other companies with an equity_value of the same "
    "value_basis. Import them, then run `peerscope build`."
)


@dataclass(frozen=True)
class CurveShape:
    """The parameters that all of a feature set's curves share."""

    multipliers: np.ndarray
    small_size: float  # a low quantile of the examples' known size, or without statements of their headcount


@dataclass(frozen=True)
class Design:
    """The training inputs of one feature set. They depend on no value, so all folds share them."""

    shape: CurveShape
    scaler: FeatureScaler
    examples: Examples
    term_means: np.ndarray
    group_matrix: np.ndarray  # [features, `FEATURE_GROUPS`]
    scale_ranges: np.ndarray  # [2, scales]: the range of each measure of size that the examples cover well


@dataclass(frozen=True)
class FoldModel:
    process: GaussianProcess | None  # None with fewer than `MIN_PROCESS_EXAMPLES`
    ensemble: Ensemble
    residuals: np.ndarray  # each example's log value minus the process's fit


@dataclass(frozen=True)
class PrecomputedHM2:
    """HM²'s output for every company of the snapshot, so that those requests need no worker."""

    scaler: FeatureScaler
    log_values: np.ndarray
    # Each is [companies, neighbor slots].
    nodes: np.ndarray
    kinds: np.ndarray
    links: np.ndarray  # the edge type; negative for an indirect neighbor
    effects: np.ndarray  # on the log value


@dataclass(frozen=True, eq=False)
class Pool:
    """The valued companies of one basis, and the models fitted on them."""

    basis: PoolBasis
    comps_index: CompsIndex  # every valued company, starting with the training examples
    folds: np.ndarray  # of the training examples
    # [2, companies]: rows and folds of earlier builds' examples, on which the hyperparameters were tuned.
    former_examples: np.ndarray
    kernel_inputs: KernelInputs
    major_parties: np.ndarray
    quantiles: np.ndarray  # [folds, 5]: the minimum, quartiles and maximum of the log equity values
    truncations: np.ndarray  # [folds, 2]: `estimate_truncation` of the log equity values
    first_day: float
    last_day: float
    low_edge_count: float  # the 5th percentile of the examples' edge counts
    designs: dict[str, Design]  # by feature set name
    models: dict[str, list[FoldModel]]  # by feature set name and fold
    hm2: PrecomputedHM2 | None

    def get_model(self, feature_set: FeatureSet, fold: int) -> FoldModel:
        return self.models[feature_set.name][fold]

    @property
    def example_count(self) -> int:
        return len(self.folds)

    @cached_property
    def neighbor_index(self) -> NeighborIndex:
        return NeighborIndex(self.comps_index.financials[: self.example_count])

    @cached_property
    def fold_by_row(self) -> dict[int, int]:
        examples = zip(self.comps_index.rows.tolist(), self.folds.tolist(), strict=False)
        return dict(self.former_examples.T.tolist()) | dict(examples)

    @cached_property
    def stage_counts(self) -> list[int]:
        return np.bincount(classify_stage(self.comps_index.financials), minlength=STAGE_COUNT).tolist()

    @cached_property
    def field_shares(self) -> dict[NumberField, float]:
        """The fraction of the examples in which each field is positive."""
        financials = self.comps_index.financials[: self.example_count]
        names = (*FIGURE_FIELDS, *PROFILE_FIELDS, "revenue_growth")
        return {name: float(np.mean(financials[name] > 0)) for name in names}

    @cached_property
    def is_established(self) -> bool:
        """Whether most examples publish statements, as listed companies do and most companies don't."""
        return 2 * self.stage_counts[0] < len(self.comps_index.rows)

    @cached_property
    def has_unsized_examples(self) -> bool:
        sized_mask = has_any_field(self.comps_index.financials, *FIGURE_FIELDS, *PROFILE_FIELDS)
        return bool(sized_mask.mean() < 1 - MIN_UNSIZED_SHARE)

    @cached_property
    def _is_profile_often_missing(self) -> bool:
        return bool((~has_any_field(self.comps_index.financials, *PROFILE_FIELDS)).mean() > 0.2)

    def filter_fields(self, names: Iterable[NumberField]) -> list[NumberField]:
        """Return those of `names` that some example has. The models can use no other."""
        return [name for name in names if self.field_shares[name]]

    def compute_example_cosines(self) -> np.ndarray:
        """Return `CompsIndex.compute_cosines` among the training examples."""
        index, count = self.comps_index, self.example_count
        text_features = TextFeatures(index.vectors[:count], index.terms[:, :count].T.tocsr())
        rows, financials = index.rows[:count], index.financials[:count]
        return CompsIndex.from_financials(rows, financials, text_features).compute_cosines(text_features)

    def compute_training_covariance(self, feature_set: FeatureSet, fold: int) -> np.ndarray:
        cosines, process = self.compute_example_cosines(), self.get_model(feature_set, fold).process
        assert process is not None
        kernels = self.kernel_inputs.compute_training_kernels(cosines, has_edges=feature_set.has_edges)
        return process.compute_training_covariance(self.designs[feature_set.name].examples, kernels)

    def get_training_covariance(self, feature_set: FeatureSet, fold: int) -> np.ndarray:
        """Only requests that exclude examples call this."""
        return self._get_cached_covariance(feature_set, fold)

    @cached_property
    def _get_cached_covariance(self) -> Callable[[FeatureSet, int], np.ndarray]:
        return lru_cache(COVARIANCE_CACHE_SIZE)(self.compute_training_covariance)

    def select_feature_sets(self, inputs: ModelInputs, *, is_stored: bool) -> np.ndarray:
        """Return each company's index in `FEATURE_SETS`, from which of its fields are known.

        Missing edges or headcount are informative in a stored record, but not in an inline company.
        """
        financials, edge_counts = inputs.financials, inputs.edge_counts
        has_flows, has_balance, has_profile = (
            np.zeros(len(inputs), bool) | has_any_field(financials, *self.filter_fields(names))
            for names in (FLOW_FIELDS, BALANCE_FIELDS, PROFILE_FIELDS)
        )
        min_edge_count = max(0.75 * self.low_edge_count, 0 if is_stored else 1)
        indexes = np.full(len(financials), FEATURE_SETS.index(DESCRIPTION))
        for feature_set, mask in (  # a later match overrides an earlier one
            (PROFILE, has_profile | (is_stored and self._is_profile_often_missing)),
            (LINKED_PROFILE, (edge_counts > 0) | (is_stored and not self.low_edge_count)),
            (TEASER, has_flows),
            (FULL_STATEMENTS, has_balance),
            (LINKED_STATEMENTS, has_balance & (edge_counts >= min_edge_count)),
        ):
            if feature_set.name in self.designs:
                indexes[mask] = FEATURE_SETS.index(feature_set)
        return indexes


@dataclass(frozen=True)
class ValuationModels:
    """Everything that a snapshot stores for valuation. `market` is None if too few companies have a value."""

    currency: str  # of all stored amounts, and of companies that name no currency
    valued_count: int  # in the largest basis
    market: MarketFeatures | None
    pools: dict[str, Pool]  # by basis
    deals: CompsIndex | None  # the precedents; None if no value is a deal price
    precomputed: np.ndarray | None  # one record of `learned.build_prediction_dtype` per company


def select_pool(
    pools: Mapping[str, Pool],
    fields: CompanyFields,
    converter: Converter,
    requested_basis: Basis | None,
    peer_bases: list[PoolBasis],
) -> Pool:
    """Return the pool of the requested basis, else of most named peers, else the company's default."""
    if requested_basis or peer_bases:
        counts = Counter(peer_bases)
        basis: PoolBasis = requested_basis or max(sorted(counts), key=counts.__getitem__)
        if pool := pools.get(basis) or (pools.get("unstated") if requested_basis else None):
            return pool
        raise InsufficientDataError(
            f"Too few companies have a {BASIS_LABELS[basis]}.",
            remedy=f"{TOO_FEW_VALUES_REMEDY} The data can support this basis: {', '.join(pools)}.",
            field="basis",
        )

    pools_by_stage = select_default_pools(pools, fields.get("value_basis"), fields.get("ownership"))
    if pools_by_stage[0] is pools_by_stage[1] is pools_by_stage[2]:
        return pools_by_stage[0]
    return pools_by_stage[classify_stage(extract_financials(fields, converter))]


def is_listed(ownership: str | None) -> bool:
    return (ownership or "").lower() in ("public", "listed")


def select_default_pools(pools: Mapping[str, Pool], basis: str | None, ownership: str | None) -> list[Pool]:
    """Return one pool per stage: that of the company's own basis, else the largest in that stage."""
    usable = {
        name: pool for name, pool in pools.items() if pool.example_count > MIN_VALUED_COMPANIES
    } or pools
    matching_pool = usable.get(basis or ("market" if is_listed(ownership) else ""))
    if matching_pool or len(usable) == 1:
        return [matching_pool or next(iter(usable.values()))] * STAGE_COUNT
    return [
        max(usable.values(), key=lambda pool: (pool.stage_counts[stage], pool.example_count))
        for stage in range(STAGE_COUNT)
    ]


@overload
def classify_stage(financials: Financials) -> int: ...
@overload
def classify_stage(financials: np.ndarray) -> np.ndarray: ...
def classify_stage(financials: Financials | np.ndarray) -> int | np.ndarray:
    """Return 0 for no statements, 1 for revenue only, and 2 for earnings or book value."""
    has_earnings = has_any_field(financials, "ebitda", "net_income", "book_value")
    return 1 * has_earnings + (has_earnings | has_any_field(financials, "revenue"))


def estimate_truncation(log_values: np.ndarray) -> tuple[float, float]:
    """Return the population's floor, and the confidence in [0, 1] that it is truncated at that floor."""
    floor, first_decile, median = np.quantile(log_values, [0.01, 0.1, 0.5])
    # The ratio is 0.8 for a normal distribution, and about 0.3 for one without its lowest tenth.
    tail_ratio = (first_decile - floor) / max(median - first_decile, 1e-9)
    return floor, float(np.clip((0.65 - tail_ratio) / 0.3, 0, 1))


def compute_hm2_attributes(inputs: ModelInputs, market: MarketFeatures) -> np.ndarray:
    """Return HM²'s unscaled input: profile, link and text features. It reads no statement."""
    financials = inputs.financials
    return np.column_stack(
        [
            stack_blocks(compute_time_blocks(financials) + compute_profile_blocks(financials)),
            inputs.text_predictions,
            compute_edge_features(inputs, market.graph),
            market.text_regressor.project_vectors(inputs.text_features),
        ]
    )


def compute_holdout_mask(folds: np.ndarray) -> np.ndarray:
    """Return a [networks, companies] mask of the HM² networks that were trained without each company.

    Network i holds out folds i and i + 1. A fold's two networks can therefore still be scored on other
    held-out companies, and 5 trainings replace 15.
    """
    networks = np.arange(FOLD_COUNT)[:, None]
    return (folds == networks) | (folds == (networks + 1) % FOLD_COUNT) | (folds == UNSEEN_FOLD)
