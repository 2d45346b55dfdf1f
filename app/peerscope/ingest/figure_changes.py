"""Compare the figures of a refresh with the stored ones, to detect a changed scale or a shifted column."""

import polars as pl

from peerscope.ingest.report import ParseReport, format_examples, quote_value
from peerscope_model.data import money
from peerscope_model.errors import InvalidInputError

FORCE_REMEDY = "Nothing was imported. If this is intended, import with --force."

# Profit, cash and debt can change by any factor.
_SIZE_COLUMNS = ("equity_value", "enterprise_value", "revenue", "total_assets", "funding_total", "employees")
_MAX_CHANGE_FACTOR = 5
# A change of this factor in most rows is a change of unit. Pence are the smallest such change.
_UNIT_CHANGE_FACTOR = 50
_MIN_ROW_COUNT = 3


def check_figure_changes(pairs: pl.DataFrame, report: ParseReport, *, force: bool) -> None:
    """Warn of implausible changes in `pairs`, whose stored columns end in `_stored`.

    A change that affects most of a column is rejected, unless `force` is set.
    """
    dates = pl.repeat(None, len(pairs), dtype=pl.String, eager=True)
    old_rates, new_rates = (
        pl.Series(money.ECB_RATES.get_rates(pairs[name], dates, "USD"), nan_to_null=True)
        for name in ("currency_stored", "currency")
    )
    rate_ratios = (new_rates / old_rates).fill_null(1)
    for name in _SIZE_COLUMNS:
        rows = pairs.select("id", "currency", "currency_stored", old=f"{name}_stored", new=name)
        if rows["old"].count() >= _MIN_ROW_COUNT and not rows["new"].count():
            report.warnings.append(
                f"{name} was known for {rows['old'].count():,} companies, and now for none."
            )
        ratio = pl.col("new") / pl.col("old") * (1 if name == "employees" else rate_ratios)
        rows = rows.with_columns(factor=pl.max_horizontal(ratio, 1 / ratio))
        rows = rows.filter(pl.col("old") > 0, pl.col("new") > 0)
        is_relabeled = (pl.col("old") == pl.col("new")) & (pl.col("currency") != pl.col("currency_stored"))
        jumps = rows.filter((pl.col("factor") >= _MAX_CHANGE_FACTOR) | (is_relabeled & (name != "employees")))
        problem = _find_column_problem(rows)
        if problem and not force:
            raise InvalidInputError(
                f"{name} {problem}: {_format_changes(name, rows.filter(pl.col('old') != pl.col('new')))}.",
                remedy=f"Check the column's scale, currency and row order. {FORCE_REMEDY}",
                field=name,
            )
        if len(jumps):
            report.warnings.append(
                f"{name} changes at least {_MAX_CHANGE_FACTOR} times, or only in its currency, for "
                f"{len(jumps):,} of {len(rows):,} companies: {_format_changes(name, jumps)}."
            )


def _find_column_problem(rows: pl.DataFrame) -> str | None:
    """Return why the `new` values cannot be an update of the `old` ones, or None."""
    changed = rows.filter(pl.col("old") != pl.col("new"))
    rescaled_count = (changed["factor"] >= _UNIT_CHANGE_FACTOR).sum()
    if rescaled_count >= _MIN_ROW_COUNT and 2 * rescaled_count > len(rows):
        return f"changes over {_UNIT_CHANGE_FACTOR} times for {rescaled_count:,} of {len(rows):,} companies"
    # Round estimates repeat by chance, so only the values that one company had count.
    vacated_values = rows.filter(pl.col("old").is_unique(), pl.col("old") != pl.col("new"))["old"]
    moved = changed.filter(pl.col("new").is_in(vacated_values.implode()), pl.col("new").is_unique())
    is_shifted = len(moved) >= _MIN_ROW_COUNT and 2 * len(moved) > len(changed)
    if is_shifted and (moved["factor"] >= 2).sum() * 2 > len(moved):
        return f"is another company's stored value for {len(moved):,} of {len(rows):,} companies"
    return None


def _format_changes(name: str, rows: pl.DataFrame) -> str:
    def format_amount(value: float, currency: str | None) -> str:
        return f"{value:,.0f} {currency}" if currency and name != "employees" else f"{value:,.0f}"

    return format_examples(
        f"{quote_value(row['id'])} from {format_amount(row['old'], row['currency_stored'])} "
        f"to {format_amount(row['new'], row['currency'])}"
        for row in rows.sort("factor", descending=True, maintain_order=True).iter_rows(named=True)
    )
