"""Encodes a company's labels and figures, and compares the labels of a dataset with each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from peerscope_model.data.money import ExchangeRates
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.retrieval.features import (
    AMOUNT_FEATURE_NAMES,
    CATEGORY_NAMES,
    MAX_CATEGORIES,
    RATIO_FEATURE_NAMES,
    CompanyFeatures,
)
from peerscope_model.snapshot import Snapshot, SnapshotWriter, load_dataclass, save_dataclass
from peerscope_model.text.languages import detect_language

LABEL_SAMPLE_SIZE = 100  # the companies that represent a label

# Expressions are built once, because for one company building them takes longer than evaluating them.
_LABELS = [(f"{name}:" + pl.col(name).str.to_lowercase()).alias(name) for name in CATEGORY_NAMES]
_PARTY_COUNTS = {
    "people": pl.col("party").filter(pl.col("kind") == "person").n_unique(),
    "investors": pl.col("party").filter(pl.col("kind") == "investor").n_unique(),
    "parties": pl.col("party").n_unique(),
}
_AMOUNTS = {
    "employees": pl.col("employees"),
    "funding": (pl.col("funding_total") * pl.col("rate")).clip(0),
    "revenue": (pl.col("revenue") * pl.col("rate")).clip(0),
    "words": pl.col("description").str.len_chars().fill_null(0) / 6,
    "keywords": pl.col("keywords").list.len().fill_null(0),
    **{name: pl.col(name).fill_null(0) for name in _PARTY_COUNTS},
}
_REVENUE = pl.when(pl.col("revenue") > 0).then("revenue")
# Scaled so that the standard deviation among listed companies is about 1.
_RATIOS = {
    "margin": 4 * (pl.col("gross_profit") / _REVENUE).clip(-1, 1),
    "productivity": (_REVENUE * pl.col("rate") / pl.col("employees").replace(0, None)).clip(1e3, 1e8).log(),
    "turnover": (_REVENUE / pl.col("total_assets").replace(0, None)).clip(0.01, 10).log(),
}
_NUMERIC_FEATURES = [
    pl.col("founded_year"),
    *(_AMOUNTS[name].log1p().alias(name) for name in AMOUNT_FEATURE_NAMES[1:]),
    *(_RATIOS[name].alias(name) for name in RATIO_FEATURE_NAMES),
    pl.col("language"),
]


@dataclass(frozen=True)
class AttributeEncoder:
    """Encodes a company's categorical and numeric attributes."""

    labels: list[str]  # the known "category:value" labels; label `i` has code `i + 1`
    currency: str  # assumed for a company that has none
    # Per numeric feature. They are fitted because what counts as large differs between datasets.
    mean: list[float]
    std: list[float]

    @classmethod
    def from_companies(
        cls, companies: pl.DataFrame, affiliations: pl.DataFrame, exchange_rates: ExchangeRates
    ) -> Self:
        currency = str(companies["currency"].drop_nulls().mode().min() or "USD")
        numeric_features = _compute_numeric_features(companies, affiliations, currency, exchange_rates)
        table = pl.from_numpy(numeric_features, orient="row").fill_nan(None)
        mean, std = table.mean().fill_null(0).row(0), table.std().fill_null(1).row(0)
        return cls(find_common_labels(companies), currency, list(mean), [max(value, 0.5) for value in std])

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        return load_dataclass(snapshot, "attribute-encoder", cls)

    def save_to_snapshot(self, writer: SnapshotWriter) -> None:
        save_dataclass(writer, "attribute-encoder", self)

    @cached_property
    def _category_codes(self) -> list[pl.Expr]:
        label_type = pl.Enum(self.labels)
        return [
            (label.cast(label_type, strict=False).to_physical().cast(pl.Int32) + 1).fill_null(0)
            for label in _LABELS
        ]

    def encode_categories(self, companies: pl.DataFrame) -> np.ndarray:
        return np.ascontiguousarray(companies.select(self._category_codes).to_numpy())

    def encode_numeric_features(
        self, companies: pl.DataFrame, affiliations: pl.DataFrame, exchange_rates: ExchangeRates
    ) -> np.ndarray:
        return _compute_numeric_features(companies, affiliations, self.currency, exchange_rates)


def find_common_labels(companies: pl.DataFrame) -> list[str]:
    """Return the `MAX_CATEGORIES` most frequent "category:value" labels, most frequent first."""
    counts = companies.select(_LABELS).unpivot()["value"].drop_nulls().value_counts()
    return counts.sort("count", "value", descending=[True, False])["value"].head(MAX_CATEGORIES).to_list()


def _compute_numeric_features(
    companies: pl.DataFrame, affiliations: pl.DataFrame, default_currency: str, exchange_rates: ExchangeRates
) -> np.ndarray:
    currencies = companies["currency"].fill_null(default_currency)
    rates = exchange_rates.get_rates(currencies, companies["as_of"], "USD")
    # Without an exchange rate, amounts in the default currency are still comparable with each other.
    rates = np.where(np.isnan(rates) & (currencies == default_currency).to_numpy(), 1, rates)
    party_counts = affiliations.group_by("company").agg(**_PARTY_COUNTS)
    # A language code as a number, which float32 holds exactly.
    languages = [int(detect_language(text), base=36) for text in companies["description"]]
    table = companies.hstack([pl.Series("rate", rates), pl.Series("language", languages, pl.Int32)])
    table = table.join(party_counts, left_on="id", right_on="company", how="left", maintain_order="left")
    return np.ascontiguousarray(table.select(_NUMERIC_FEATURES).to_numpy(), np.float32)


def compute_label_rarities(features: CompanyFeatures) -> np.ndarray:
    """Return for each label code the negative log of its share among the companies with its category."""
    rarities = np.zeros(features.categories.max(initial=0) + 1, np.float32)
    for codes in features.categories.T:
        labels, counts = np.unique_counts(codes[codes > 0])
        rarities[labels] = np.log(counts.sum() / counts)
    return rarities


def compute_label_similarities(features: CompanyFeatures) -> np.ndarray:
    """Return the cosines between the mean text vectors of each two label codes. Code 0 has none."""
    vectors = np.zeros((features.categories.max(initial=0) + 1, features.text_vectors.shape[1]), np.float32)
    for codes in features.categories.T:
        rows = np.argsort(codes.astype(np.uint16), kind="stable")
        labels, starts, counts = np.unique(codes[rows], return_index=True, return_counts=True)
        for label, start, count in zip(labels.tolist(), starts.tolist(), counts.tolist(), strict=True):
            sample = rows[start : start + count : count // LABEL_SAMPLE_SIZE + 1]
            vectors[label] = normalize_vectors(features.text_vectors[sample]).sum(axis=0) * (label > 0)
    vectors = normalize_vectors(vectors)
    return vectors @ vectors.T
