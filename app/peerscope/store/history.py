"""Read dated figures: the imported history, merged with the figures that imports and writes replaced."""

import polars as pl
import sqlalchemy as sa

from peerscope.store import bulk, history_blocks, tables
from peerscope_model.data import schema
from peerscope_model.data.latest_figures import fill_history_currencies
from peerscope_model.data.money import DEFAULT_CURRENCY

_KEY = tables.get_key_columns(tables.imported_history)


def read_replaced_figures(connection: sa.Connection, *conditions: bulk.Condition) -> pl.DataFrame:
    """Return the figures that imports and writes replaced, sorted by id and then oldest first."""
    query = sa.select(tables.history).where(*conditions)
    return bulk.read_frame(connection, query).sort("id", "revision", "replaced").drop("revision")


def restore_replaced_figures(connection: sa.Connection, exported_rows: pl.DataFrame) -> None:
    """Add the rows of an export's `read_replaced_figures` that the store lacks."""
    stored_rows = read_replaced_figures(connection)
    new_rows = schema.conform_table(exported_rows, stored_rows.schema).join(
        stored_rows, on=stored_rows.columns, how="anti", nulls_equal=True, maintain_order="left"
    )
    # Negative revisions sort these rows, in their exported order, before this store's own history.
    new_rows = new_rows.with_columns(revision=pl.int_range(-new_rows.height, 0))
    bulk.insert_rows(connection, tables.history, new_rows)


def _merge_repeated_dates(history: pl.DataFrame) -> pl.DataFrame:
    """Merge the rows of one company and date. The later row wins, and others in its currency fill gaps."""
    history = history.sort(_KEY, maintain_order=True)
    is_repeat = pl.all_horizontal(pl.col(_KEY).eq_missing(pl.col(_KEY).shift()))
    repeated_mask = history.select(is_repeat | is_repeat.shift(-1, fill_value=False)).to_series()
    if not repeated_mask.any():
        return history
    currency = pl.col("currency").fill_null(DEFAULT_CURRENCY)
    merged_rows = (
        history.filter(repeated_mask)
        .filter(currency == currency.last().over(_KEY))
        .group_by(_KEY)
        .agg(pl.all().last(ignore_nulls=True))
    )
    return pl.concat([history.filter(~repeated_mask), merged_rows.select(history.columns)]).sort(_KEY)


def _date_replaced_figures(replaced_rows: pl.DataFrame, companies: pl.DataFrame) -> pl.DataFrame:
    """Convert to `schema.HISTORY` the `replaced_rows` that are earlier values, and drop corrected ones."""
    # Undated figures were known on the day before they were replaced. Of several, the first one was.
    day_before = pl.col("replaced").str.slice(0, 10).str.to_date().dt.offset_by("-1d").cast(pl.String)
    dated_rows = replaced_rows.filter(pl.col("as_of").is_not_null()).unique(_KEY, keep="last")
    undated_rows = replaced_rows.filter(pl.col("as_of").is_null()).with_columns(as_of=day_before)
    earlier_rows = (
        pl.concat([undated_rows.unique(_KEY, keep="first"), dated_rows])
        .join(companies.select("id", current_as_of="as_of"), on="id", maintain_order="left")
        .filter((pl.col("as_of") < pl.col("current_as_of")).fill_null(True))
    )
    return schema.conform_table(earlier_rows, schema.HISTORY)


def read_history(
    connection: sa.Connection, companies: pl.DataFrame, *, include_replaced: bool
) -> pl.DataFrame:
    """Return the history of `companies`, which are sorted by id, with one row per id and date, in order.

    On the same date, imported figures win over replaced ones.
    """
    companies = companies.select("id", "currency", "as_of")
    replaced_rows = schema.HISTORY.to_frame()
    if include_replaced:
        replaced_rows = _date_replaced_figures(read_replaced_figures(connection), companies)
    chunks = []
    for chunk, entries in history_blocks.iter_entries(connection, companies):
        imported_rows = fill_history_currencies(entries.drop("revision"), chunk)
        earlier_rows = replaced_rows.join(chunk, on="id", how="semi", maintain_order="left")
        chunks.append(_merge_repeated_dates(pl.concat([earlier_rows, imported_rows])))
    return pl.concat(chunks)


def read_company_history(connection: sa.Connection, company: pl.DataFrame) -> list[dict[str, object]]:
    """Return the replaced figures of the one row of `company`, then its imported ones, each newest first."""
    replaced_rows = read_replaced_figures(connection, tables.history.c.id.in_(company["id"].to_list()))
    return [
        {name: value for name, value in row.items() if value is not None}
        for frame in (replaced_rows, read_history(connection, company, include_replaced=False))
        for row in frame.drop("id").reverse().iter_rows(named=True)
    ]
