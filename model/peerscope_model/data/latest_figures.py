"""Give a company with no figures of its own the latest ones of its imported history."""

import polars as pl

from peerscope_model.data import schema
from peerscope_model.data.money import DEFAULT_CURRENCY

VALUE_COLUMNS = ("equity_value", "enterprise_value")
STATEMENT_COLUMNS = (
    "revenue_growth",
    *(name for name in schema.MONEY_COLUMNS if name not in (*VALUE_COLUMNS, "funding_total")),
)
# The columns of a group come from one date, so that a ratio of two of them is meaningful.
_COLUMN_GROUPS = (VALUE_COLUMNS, STATEMENT_COLUMNS, ("funding_total",), ("employees",))
# A value that is older than the latest statements by more than a quarter is not paired with them.
MAX_VALUE_AGE_DAYS = 92


def _has_any(columns: tuple[str, ...]) -> pl.Expr:
    return pl.any_horizontal(pl.col(columns).is_not_null())


# A head count or a funding total does not count: a vendor lists them with a company's profile.
LACKS_FIGURES = ~_has_any((*VALUE_COLUMNS, *STATEMENT_COLUMNS))


def select_latest_entries(history: pl.DataFrame) -> pl.DataFrame:
    """Keep each company's last row of each column group. `history` is sorted by `id`, then `as_of`."""
    history = history.filter(_has_any((*schema.MONEY_COLUMNS, "revenue_growth", "employees")))
    return history.filter(
        pl.any_horizontal(
            _has_any(group) & pl.struct("id", has_group=_has_any(group)).is_last_distinct()
            for group in _COLUMN_GROUPS
        )
    )


def combine_latest_entries(history: pl.DataFrame) -> pl.DataFrame:
    """Return one row per company with the latest figures of each group, all in one currency."""
    last_currency = pl.col("currency").filter(_has_any(schema.MONEY_COLUMNS)).last().over("id")
    history = history.filter((pl.col("currency") == last_currency) | ~_has_any(schema.MONEY_COLUMNS))
    has_statements = _has_any(STATEMENT_COLUMNS)
    last_statement_day = schema.parse_last_day(pl.col("as_of").filter(has_statements).last().over("id"))
    value_age = (last_statement_day - schema.parse_last_day(pl.col("as_of"))).dt.total_days()
    history = history.with_columns(
        has_value=_has_any(VALUE_COLUMNS) & (value_age.fill_null(0) <= MAX_VALUE_AGE_DAYS),
        has_statements=has_statements,
    )
    return history.group_by("id").agg(
        pl.col(*VALUE_COLUMNS, "value_basis").filter("has_value").last(),
        pl.col(*STATEMENT_COLUMNS, "financials_as_of").filter("has_statements").last(),
        pl.col("funding_total", "employees").drop_nulls().last(),
        pl.col("currency").filter(_has_any(schema.MONEY_COLUMNS)).last(),
        as_of=pl.coalesce(pl.col("as_of").filter("has_value").last(), pl.col("as_of").last()),
    )


def fill_history_currencies(history: pl.DataFrame, companies: pl.DataFrame) -> pl.DataFrame:
    """Give each row of `history` that has no currency that of its company."""
    if not history["currency"].has_nulls():
        return history
    own_currency = pl.col("id").replace_strict(
        companies["id"], companies["currency"], default=None, return_dtype=pl.String
    )
    return history.with_columns(pl.col("currency").fill_null(own_currency))


def fill_latest_figures(companies: pl.DataFrame, latest_entries: pl.DataFrame) -> pl.DataFrame:
    """Fill the rows of `companies` that lack figures from `latest_entries`, which has a `revision` column."""
    candidates = companies.filter(LACKS_FIGURES).select("id", "currency", "employees", "funding_total")
    history = latest_entries.join(candidates, on="id", how="semi")
    if history.is_empty():
        return companies
    history = fill_history_currencies(history, candidates).sort("id", "as_of", "revision")
    latest = combine_latest_entries(history.with_columns(pl.col("currency").fill_null(DEFAULT_CURRENCY)))
    keeps_currency = pl.col("currency").is_null() | (
        pl.col("currency") == pl.col("currency_own").fill_null(DEFAULT_CURRENCY)
    )
    updates = (
        latest.join(candidates, on="id", suffix="_own")
        # A row has one currency, so the company's own funding total rules out figures in another.
        .filter(keeps_currency | pl.col("funding_total_own").is_null())
        .with_columns(pl.coalesce(f"{name}_own", name).alias(name) for name in ("employees", "funding_total"))
        .select(latest.columns)
    )
    return companies.update(updates, on="id")
