"""The company features that explain differences in the change of value over one period."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from peerscope_model.data.money import format_amount
from peerscope_model.valuation.roll_forward.series import STATEMENT_COLUMNS

MAX_SCORE = 3.0
# A change is divided by the earlier amount plus this share of assets, so that it is continuous through zero.
BASE_ASSET_SHARE = 0.03


class Feature(NamedTuple):
    """A measure and its score, `asinh((measure - center) / scale)`."""

    name: str
    label: str
    center: float
    scale: float
    format_measure: Callable[[float], str]
    sign: int = 0  # the sign that the coefficient must have; 0 for either
    prior: float = 0.0  # the absolute coefficient over a year; nonzero for a change in the statements


def format_change(fraction: float) -> str:
    return f"{fraction:+,.1%}"


def format_log_change(log_ratio: float) -> str:
    return format_change(np.expm1(log_ratio))


_format_fraction = "{:,.1%}".format

# The first five are known on the start date. The priors are typical coefficients of listed US companies.
FEATURES = (
    Feature("size", "Its recorded value in USD", 22, 2, lambda size: format_amount(np.exp(size))),
    Feature("volatility", "Its mean monthly deviation from the market", 0.09, 0.06, _format_fraction),
    Feature("beta", "Its beta to the market", 1, 0.5, "{:.2f}".format),
    Feature("momentum", "Its change in value over the previous year", 0, 0.4, format_log_change),
    Feature("multiple", "Its recorded value over revenue", 0.5, 1.2, lambda ratio: f"{np.exp(ratio):,.1f}x"),
    Feature("profitability", "Its EBITDA over assets", 0, 0.1, _format_fraction, 1),
    Feature("cash_generation", "Its free cash flow over assets", 0, 0.1, _format_fraction, 1),
    Feature("revenue", "Revenue", 0, 0.15, format_log_change, 1, 0.015),
    Feature("ebitda", "EBITDA", 0, 0.25, format_change, 1, 0.03),
    Feature("net_income", "Net income", 0, 0.25, format_change, 1, 0.008),
    Feature("free_cash_flow", "Free cash flow", 0, 0.25, format_change, 1, 0.012),
    Feature("book_value", "Book value", 0, 0.25, format_change, 1, 0.022),
    Feature("net_debt", "Net debt", 0, 0.05, lambda share: f"{share:+,.1%} of assets", -1, 0.008),
)
FEATURE_INDEXES = frozendict({feature.name: index for index, feature in enumerate(FEATURES)})
SIZE, VOLATILITY, REVENUE = (FEATURE_INDEXES[name] for name in ("size", "volatility", "revenue"))
TRAIT_COUNT = 5
SIGNS = np.array([feature.sign for feature in FEATURES])
PRIORS = np.array([feature.prior for feature in FEATURES])
_CENTERS, _SCALES = np.array([(feature.center, feature.scale) for feature in FEATURES]).T


def compute_scores(measures: np.ndarray) -> np.ndarray:
    return np.arcsinh((measures - _CENTERS) / _SCALES).clip(-MAX_SCORE, MAX_SCORE)


def invert_scores(scores: np.ndarray) -> np.ndarray:
    return np.sinh(scores) * _SCALES + _CENTERS


def compute_net_debts(statements: np.ndarray) -> np.ndarray:
    """Return debt minus cash, treating an unknown amount as zero. NaN if the whole statement is unknown."""
    debt, cash = np.nan_to_num(statements[..., -2:]).T
    return np.where(np.isnan(statements).all(axis=-1), np.nan, debt - cash)


def compute_statement_measures(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Return the measures after the first `TRAIT_COUNT`, from [companies, `STATEMENT_COLUMNS`] matrices.

    Each is monotone in the later amount, because no later revenue, profit or debt is in a denominator.
    """
    before, after = (dict(zip(STATEMENT_COLUMNS, matrix.T, strict=True)) for matrix in (earlier, later))
    revenue, assets = _drop_non_positive(before["revenue"]), _drop_non_positive(before["total_assets"])
    assets = np.where(np.isnan(earlier).all(axis=1), _drop_non_positive(after["total_assets"]), assets)
    base = np.where(np.isnan(assets), revenue, assets)
    return np.column_stack(
        [
            after["ebitda"] / assets,
            after["free_cash_flow"] / assets,
            np.log(np.maximum(after["revenue"], 1) / revenue),
            *[
                (after[name] - before[name]) / (np.abs(before[name]) + BASE_ASSET_SHARE * base)
                for name in ("ebitda", "net_income", "free_cash_flow", "book_value")
            ],
            (compute_net_debts(later) - compute_net_debts(earlier)) / base,
        ]
    )


def _drop_non_positive(amounts: np.ndarray) -> np.ndarray:
    return np.where(amounts >= 1, amounts, np.nan)
