"""The inputs of the learned models, the feature sets that mask them, and the feature matrices."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from peerscope_model.graph.dated_edges import EDGE_TYPES, NODE_KINDS, DatedEdges
from peerscope_model.numeric.arrays import expand_ranges
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.valuation.financials import (
    BALANCE_FIELDS,
    FIGURE_FIELDS,
    PROFILE_FIELDS,
    NumberField,
    estimate_size,
    stack_fields,
    view_statements,
)

DAYS_PER_YEAR = 365.25
# A feature's group names the adjustment that shows its effect. That of `other` stays in the learned model's.
type FeatureGroup = Literal["size", "assets", "funding", "age", "timing", "description", "network", "other"]
type FeatureBlock = tuple[FeatureGroup, np.ndarray]
FEATURE_GROUPS: tuple[FeatureGroup, ...] = get_args(FeatureGroup.__value__)[:-1]
# The columns of `compute_text_targets` that come from no statement and no link, and so have no date.
UNDATED_TEXT_TARGETS = (0, 1, 2, 11, 12, 14)
MAJOR_PARTY_COUNT = 10
_MIN_MAJOR_PARTY_SHARE = 0.05  # of the examples, in which it holds a stake
_MAX_STAKE = 0.3
# Edge types whose count correlates with company size.
_SIZE_EDGE_TYPES = ("acquired by it", "investee", "investor", "finance chief", "vice president", "president")
_UPPER_TAIL_QUANTILE = 0.75


@dataclass(frozen=True)
class ModelInputs:
    """A batch of companies, with everything that the models may read."""

    financials: np.ndarray
    text_features: TextFeatures
    text_predictions: np.ndarray  # from `TextRegressor.predict_targets`
    edges: np.ndarray  # `EDGE_DTYPE` records, sorted by `company_index` in this batch
    cutoff_days: np.ndarray  # each company's edges precede this day; NaN for no cutoff
    neighbor_traits: np.ndarray  # mean traits over its non-investor edges, then over its investor edges

    def __len__(self) -> int:
        return len(self.financials)

    @property
    def edge_counts(self) -> np.ndarray:
        return np.bincount(self.edges["company_index"], minlength=len(self))

    @cached_property
    def _edge_offsets(self) -> np.ndarray:
        return np.r_[0, np.cumsum(self.edge_counts)]

    def take_rows(self, indexes: np.ndarray) -> Self:
        starts = self._edge_offsets[indexes]
        counts = self._edge_offsets[indexes + 1] - starts
        edges = self.edges[expand_ranges(starts, counts)]
        edges["company_index"] = np.repeat(np.arange(len(indexes)), counts)
        return type(self)(
            self.financials[indexes],
            self.text_features.take_rows(indexes),
            self.text_predictions[indexes],
            edges,
            self.cutoff_days[indexes],
            self.neighbor_traits[indexes],
        )

    def replace_financials(self, financials: np.ndarray) -> Self:
        return replace(self, financials=financials)

    def fill_dates(self, default_day: float) -> Self:
        """Date each undated company at the later of `default_day` and the day after its newest edge."""
        days = np.full(len(self), default_day)
        np.fmax.at(days, self.edges["company_index"], self.edges["day"].astype(float) + 1)
        financials = self.financials.copy()
        financials["day"] = np.where(np.isnan(self.cutoff_days), days, self.cutoff_days)
        return self.replace_financials(financials)


class FeatureSet(NamedTuple):
    """The inputs known for a company. Each set has its own models, fitted with the other inputs masked."""

    name: str
    statements: Literal["all", "teaser", "none"]
    has_edges: bool
    has_profile: bool  # `employees` and `funding_total`

    @property
    def has_statements(self) -> bool:
        return self.statements != "none"

    def count_edges(self, edges: np.ndarray, company_count: int) -> np.ndarray | float:
        """Return each company's edge count, or NaN if this set masks edges."""
        return np.bincount(edges["company_index"], minlength=company_count) if self.has_edges else np.nan

    def mask_financials(self, financials: np.ndarray) -> np.ndarray:
        """Return a copy with NaN in the fields outside this set."""
        masked = financials.copy()
        for name in _list_masked_fields(self):
            masked[name] = np.nan
        return masked


LINKED_STATEMENTS = FeatureSet("linked-statements", "all", has_edges=True, has_profile=True)
FULL_STATEMENTS = FeatureSet("statements", "all", has_edges=False, has_profile=True)
TEASER = FeatureSet("teaser", "teaser", has_edges=False, has_profile=False)
LINKED_PROFILE = FeatureSet("linked-profile", "none", has_edges=True, has_profile=True)
PROFILE = FeatureSet("profile", "none", has_edges=False, has_profile=True)
DESCRIPTION = FeatureSet("description", "none", has_edges=False, has_profile=False)
# Ordered from most to least informative.
FEATURE_SETS = (LINKED_STATEMENTS, FULL_STATEMENTS, TEASER, LINKED_PROFILE, PROFILE, DESCRIPTION)


@cache
def _list_masked_fields(feature_set: FeatureSet) -> list[NumberField]:
    masked: list[NumberField] = ["debt", "cash"]
    if feature_set is TEASER:
        masked += BALANCE_FIELDS
    if not feature_set.has_statements:
        masked += [*FIGURE_FIELDS, "revenue_growth"]
    if not feature_set.has_profile:
        masked += PROFILE_FIELDS
    return masked


@dataclass(frozen=True)
class FeatureScaler:
    """Standardizes the non-constant columns, clipped to their training range. NaN becomes the mean."""

    columns: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray) -> Self:
        columns = np.flatnonzero(np.isfinite(features).sum(axis=0) >= max(3, len(features) // 100))
        values = np.where(np.isfinite(features[:, columns]), features[:, columns], np.nan)
        low, high = np.nanquantile(values, [0.005, 0.995], axis=0).reshape(2, -1)
        values = values.clip(low, high)
        varies = np.nanstd(values, axis=0) > 0.01
        values = values[:, varies]
        return cls(columns[varies], low[varies], high[varies], np.nanmean(values, 0), np.nanstd(values, 0))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        z_scores = (features[:, self.columns].clip(self.low, self.high) - self.mean) / self.std
        return np.where(np.isnan(z_scores), 0, z_scores).astype(np.float32)


def stack_blocks(blocks: list[FeatureBlock]) -> np.ndarray:
    return np.column_stack([block for _, block in blocks])


def build_group_matrix(blocks: list[FeatureBlock]) -> np.ndarray:
    """Return the [features, FEATURE_GROUPS] indicator matrix of `stack_blocks(blocks)`."""
    groups = [*[group] * (block.size // len(block)) for group, block in blocks]
    return (np.array(groups)[:, None] == np.array(FEATURE_GROUPS)).astype(np.float32)


def compute_time_blocks(financials: np.ndarray) -> list[FeatureBlock]:
    year = 1970 + financials["day"] / DAYS_PER_YEAR
    return [("timing", year), ("age", _compress_log(year - financials["founded_year"]))]


def compute_known_size(financials: np.ndarray, feature_set: FeatureSet) -> np.ndarray:
    """Return the size that the learned model may read: from no profit, and NaN if unknown."""
    if feature_set is TEASER:
        return financials["revenue"].clip(0)
    book_value, assets = financials["book_value"].clip(0), financials["total_assets"].clip(0)
    without_assets = 0.75 * book_value + 0.4 * np.fmax(financials["revenue"], 0)
    book_weights, asset_weights = np.where(financials["lender"], [[0.8], [0.02]], [[0.3], [0.5]])
    return np.where(
        np.isnan(assets), without_assets, book_weights * np.fmax(book_value, 0) + asset_weights * assets
    )


def compute_balance_blocks(financials: np.ndarray, sizes: np.ndarray) -> list[FeatureBlock]:
    """Return log size and the balance sheet's proportions. `sizes` must be positive or NaN."""
    book_value, assets = financials["book_value"], financials["total_assets"]
    proportions = [
        np.log(book_value.clip(0) / sizes + 0.05),
        (book_value / np.maximum(assets, sizes / 100)).clip(-1, 1),
        _compress_log(financials["employees"]) - np.log(sizes),
    ]
    return [
        ("size", np.log(sizes)),
        ("assets", np.array(proportions).T),
        ("funding", _compress_log(financials["funding_total"]) - np.log(sizes)),
        ("other", financials["lender"]),
    ]


def compute_profile_blocks(financials: np.ndarray) -> list[FeatureBlock]:
    """Return scale and record completeness: data vendors record more about larger companies."""
    funding, employees, founded_year = (
        financials[name] for name in ("funding_total", "employees", "founded_year")
    )
    lengths = stack_fields(financials, ("description", "keywords", "name", "website")).astype(float)
    lengths[lengths[:, -1] == 0, -1] = np.nan
    has_text = stack_fields(financials, ("website", "country", "sector")) > 0
    return [
        ("funding", np.c_[_compress_log(funding), np.isfinite(funding)]),
        ("size", np.c_[_compress_log(employees), np.isfinite(employees)]),
        ("age", np.isfinite(founded_year)),
        ("description", np.c_[_compress_log(lengths), has_text]),
    ]


def find_major_parties(examples: ModelInputs) -> np.ndarray:
    """Return the sorted nodes of the parties that hold a stake in the most examples."""
    nodes, counts = np.unique(examples.edges["node"][extract_stakes(examples.edges) > 0], return_counts=True)
    top = np.argsort(-counts, kind="stable")[:MAJOR_PARTY_COUNT]
    return np.sort(nodes[top][counts[top] >= _MIN_MAJOR_PARTY_SHARE * len(examples)])


def compute_stake_features(inputs: ModelInputs, parties: np.ndarray) -> np.ndarray:
    """Return the stake of each of `parties`. Index funds' stakes show which indexes a company is in."""
    stakes = np.zeros((len(inputs), len(parties)))
    edge_indexes, columns = np.nonzero(inputs.edges["node"][:, None] == parties)
    edges = inputs.edges[edge_indexes]
    np.maximum.at(stakes, (edges["company_index"], columns), extract_stakes(edges))
    return np.sqrt(np.minimum(stakes, _MAX_STAKE))


def compute_edge_features(inputs: ModelInputs, graph: DatedEdges) -> np.ndarray:
    """Return edge counts, mean neighbor degree by node kind, edge ages, stakes and neighbor traits."""
    edges, company_count, kind_count = inputs.edges, len(inputs), len(NODE_KINDS)
    company_indexes, stakes = edges["company_index"], extract_stakes(edges).astype(float)

    log_degrees = np.log(np.maximum(graph.count_edges(edges["node"], inputs.cutoff_days[company_indexes]), 1))
    groups, group_count = company_indexes * kind_count + edges["kind"], company_count * kind_count
    mean_log_degrees = compute_ratio(
        np.bincount(groups, log_degrees, group_count), np.bincount(groups, minlength=group_count)
    )

    log_ages = _compress_log((inputs.financials["day"][company_indexes] - edges["day"]) / DAYS_PER_YEAR)
    max_age, min_age, max_stake = np.full((3, company_count), np.nan)
    np.fmax.at(max_age, company_indexes, log_ages)
    np.fmin.at(min_age, company_indexes, log_ages)
    np.fmax.at(max_stake, company_indexes, stakes)
    total_stake = np.bincount(company_indexes, stakes, company_count).clip(0, 1)
    return np.hstack(
        [
            compute_edge_type_counts(edges, company_count),
            mean_log_degrees.reshape(company_count, kind_count),
            np.array([max_age, min_age, max_stake, total_stake]).T,
            inputs.neighbor_traits,
        ]
    )


def compute_edge_type_counts(edges: np.ndarray, company_count: int) -> np.ndarray:
    """Return the log count of each edge type, followed by the log count of all people."""
    type_count = len(EDGE_TYPES)
    groups = edges["company_index"] * type_count + edges["edge_type"]
    counts = np.bincount(groups, minlength=company_count * type_count).reshape(company_count, type_count)
    person_types = slice(EDGE_TYPES.index("angel"), EDGE_TYPES.index("person") + 1)
    return np.log1p(np.hstack([counts, counts[:, person_types].sum(axis=1, keepdims=True)]))


def extract_stakes(edges: np.ndarray) -> np.ndarray:
    """Return the weight of each party edge if it is in (0, 1], and 0 for every other edge."""
    return np.where((edges["kind"] > 0) & (edges["stake"] > 0) & (edges["stake"] <= 1), edges["stake"], 0)


def compute_traits(financials: np.ndarray) -> np.ndarray:
    """Return funding, headcount, age and statement ratios. They use no edges, so any cutoff may read them."""
    founded_years, size, revenue = (
        financials["founded_year"],
        estimate_size(financials),
        financials["revenue"],
    )
    # Each ratio is divided by the value above which arcsinh should compress it.
    relative_figures = view_statements(financials)[:, [0, 2, 3, 5]] / size[:, None] / [0.05, 0.03, 0.02, 0.1]
    return np.c_[
        _compress_log(financials["funding_total"]),
        _compress_log(financials["employees"]),
        _compress_log(np.fmax.reduce(founded_years, initial=0) - founded_years),
        np.log(size),
        np.arcsinh(relative_figures),
        np.arcsinh(financials["revenue_growth"] / 0.15),
        np.arcsinh(compute_ratio(financials["ebitda"], revenue) / 0.1),
        compute_ratio(financials["gross_profit"], revenue).clip(-0.2, 1),
    ]


def compute_text_targets(financials: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the targets of `TextRegressor`: `compute_traits`, followed by other indicators of size."""
    traits, edge_counts = compute_traits(financials), compute_edge_type_counts(edges, len(financials))
    # Valued companies are far larger than most, so add the upper tails of funding and headcount.
    upper_tails = [
        np.maximum(trait, np.nanquantile(trait, _UPPER_TAIL_QUANTILE))
        if (trait > 0).any()
        else trait * np.nan
        for trait in traits.T[:2]
    ]
    is_funded = financials["funding_total"] > 0
    acquisition_types = [EDGE_TYPES.index("acquirer"), EDGE_TYPES.index("acquired by it")]
    is_established = is_funded | edge_counts[:, acquisition_types].any(axis=1)
    established_headcount = np.where(is_established, traits[:, 1], np.nan)
    size_edge_counts = edge_counts[:, [*map(EDGE_TYPES.index, _SIZE_EDGE_TYPES), -1]]
    return np.column_stack([traits, *upper_tails, established_headcount, is_funded, size_edge_counts])


def compute_ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, giving NaN where `denominator` is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _compress_log(values: np.ndarray) -> np.ndarray:
    return np.log1p(np.maximum(values, 0))
