"""Generate the listed companies' history: month-end values and statements, and daily share prices."""

from collections.abc import Hashable, Sequence

import numpy as np
import polars as pl

from peerscope.demo.companies import LAST_YEAR, MARKET_DATE, DemoCompany
from peerscope_model.data import schema

MONTH_COUNT = 36
PRICE_DAY_COUNT = 260

_TRADING_DAYS_PER_YEAR = 260
# The standard deviation of each component of a daily log return.
_MARKET_VOLATILITY = 0.007
_SECTOR_VOLATILITY = 0.004
_INDUSTRY_VOLATILITY = 0.009
_SEGMENT_VOLATILITY = 0.006
_COMPANY_VOLATILITY = 0.011
_PUBLICATION_MONTH = 2  # A year's statements are known from the end of this month of the next year.
_VALUE_COLUMNS = ("equity_value", "enterprise_value")
_ONE_DAY, _ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")


def generate_history(companies: Sequence[DemoCompany], seed: int) -> pl.DataFrame:
    """Return `schema.HISTORY` rows of the listed `companies`. The last row has their current figures."""
    listed = [company for company in companies if company.is_listed]
    rng = np.random.default_rng(seed)
    months = np.datetime64(MARKET_DATE, "M") + np.arange(1 - MONTH_COUNT, 1) * _ONE_MONTH
    month_ends = (months + _ONE_MONTH).astype("datetime64[D]") - _ONE_DAY
    days = np.arange(months[0], month_ends[-1] + _ONE_DAY, _ONE_DAY)
    days = days[np.is_busday(days)]
    price_ratios = _generate_price_ratios(rng, listed, len(days))
    month_indexes = days.searchsorted(month_ends, side="right") - 1
    figures = _build_figures(listed, month_ends, price_ratios[:, month_indexes])
    last_prices = rng.lognormal(3.5, 0.6, (len(listed), 1))
    prices = _build_grid(listed, days[-PRICE_DAY_COUNT:]).with_columns(
        share_price=(last_prices * price_ratios[:, -PRICE_DAY_COUNT:]).round(2).ravel()
    )
    return figures.join(prices, on=["id", "currency", "as_of"], how="full", coalesce=True)


def _generate_price_ratios(rng: np.random.Generator, listed: list[DemoCompany], day_count: int) -> np.ndarray:
    """Return [companies, days] prices as ratios to the last one. Companies of one group move together."""
    components: list[tuple[float, list[Hashable]]] = [
        (_MARKET_VOLATILITY, [None] * len(listed)),
        (_SECTOR_VOLATILITY, [company.niche.sector for company in listed]),
        (_INDUSTRY_VOLATILITY, [company.niche.industry for company in listed]),
        (_SEGMENT_VOLATILITY, [(company.niche.industry, company.segment) for company in listed]),
        (_COMPANY_VOLATILITY, [company.id for company in listed]),
    ]
    returns = np.log1p(_get_growth_rates(listed)).repeat(day_count, axis=1) / _TRADING_DAYS_PER_YEAR
    for volatility, groups in components:
        group_indexes = {group: index for index, group in enumerate(dict.fromkeys(groups))}
        group_returns = rng.normal(0, volatility, (len(group_indexes), day_count))
        returns += group_returns[[group_indexes[group] for group in groups]]
    log_prices = returns.cumsum(axis=1)
    return np.exp(log_prices - log_prices[:, -1:])


def _build_figures(listed: list[DemoCompany], dates: np.ndarray, price_ratios: np.ndarray) -> pl.DataFrame:
    """Return each company's value on each of `dates`, with the latest statements published by then."""
    months_since_publication = dates.astype("datetime64[M]") - (_PUBLICATION_MONTH - 1) * _ONE_MONTH
    fiscal_years = months_since_publication.astype("datetime64[Y]").astype(int) + 1970 - 1
    growth_rates = _get_growth_rates(listed)
    size_ratios = (1 + growth_rates) ** (fiscal_years - LAST_YEAR)
    columns = {}
    for column in schema.MONEY_COLUMNS:
        amounts = np.array([[company.financials.amounts.get(column, np.nan)] for company in listed])
        columns[column] = (amounts * (price_ratios if column in _VALUE_COLUMNS else size_ratios)).round(-4)
    columns["enterprise_value"] = columns["equity_value"] + columns["debt"] - columns["cash"]
    columns["employees"] = (size_ratios * [[company.profile["employees"]] for company in listed]).round()
    columns["revenue_growth"] = growth_rates.repeat(len(dates), axis=1)
    return _build_grid(listed, dates).with_columns(
        *(pl.Series(column, values.ravel(), nan_to_null=True) for column, values in columns.items()),
        financials_as_of=pl.Series([f"{year}-12-31" for year in fiscal_years] * len(listed)),
        value_basis=pl.lit("market"),
    )


def _get_growth_rates(listed: list[DemoCompany]) -> np.ndarray:
    return np.array([[company.financials.revenue_growth] for company in listed], float)


def _build_grid(listed: list[DemoCompany], dates: np.ndarray) -> pl.DataFrame:
    """Return a row for each company and date, ordered by company."""
    companies = pl.DataFrame(
        [(company.id, company.financials.currency) for company in listed], ["id", "currency"], orient="row"
    )
    return companies.join(
        pl.DataFrame({"as_of": dates.astype(str)}), how="cross", maintain_order="left_right"
    )
