"""The events of a change report: what was acquired, closed, entered, left or was revalued."""

from collections.abc import Mapping
from typing import Literal, TypedDict, cast

import polars as pl

from peerscope_model.catalog import Catalog
from peerscope_model.catalog.filters import is_closed
from peerscope_model.data.money import format_amount
from peerscope_model.portfolios.changes import MarketChanges

type EventType = Literal["acquired", "closed", "entered", "left", "revalued"]

_COMPARED_COLUMNS = ("id", "name", "status", "equity_value", "currency", "as_of", "value_basis")


class ChangeEvent(TypedDict):
    type: EventType
    id: str
    name: str | None
    text: str
    date: str | None
    buyer: str | None
    previous_value: float | None
    value: float | None
    change: float | None
    private: bool


def find_events(
    catalog: Catalog,
    changes: MarketChanges,
    currency: str,
    min_change: float,
) -> Mapping[EventType, pl.DataFrame]:
    """Return a table of events for each type, in report order. `build_events` converts its rows."""
    earlier, present = changes.earlier, changes.present
    table = _join_states(catalog, earlier, present, currency)
    deals = changes.new_acquisitions.select(id="target", buyer="source", date="date")
    status, previous_status = pl.col("status"), pl.col("previous_status")
    statuses = pl.concat([earlier["status"], present["status"]]).drop_nulls().unique()
    closed_statuses = [name for name in statuses if is_closed(name)]
    was_present, is_present = pl.col("was_present"), pl.col("is_present")

    def find_transitions(names: list[str]) -> pl.DataFrame:
        return table.filter(
            was_present, status.is_in(names), ~previous_status.is_in(names).fill_null(value=False)
        )

    acquired_by_status = find_transitions([name for name in statuses if name.lower() == "acquired"])
    acquired = pl.concat(
        [deals.join(table, on="id", how="left"), acquired_by_status.join(deals, on="id", how="anti")],
        how="diagonal",
    )
    is_revalued = (pl.col("change").abs() >= max(min_change, 1e-12)).fill_null(
        pl.col("previous_value").is_null()
    )
    revalued = table.filter(was_present, pl.col("value").is_not_null(), is_revalued).join(
        acquired, on="id", how="anti"
    )
    return {
        "acquired": acquired.sort("date", "id", "buyer", descending=[True, False, False], nulls_last=True),
        "closed": find_transitions(closed_statuses),
        "entered": table.filter(~was_present),
        "left": table.filter(~is_present),
        "revalued": revalued.with_columns(date="as_of").sort(
            pl.col("change").log1p().abs(), "id", descending=[True, False], nulls_last=True
        ),
    }


def build_events(
    catalog: Catalog, event_type: EventType, table: pl.DataFrame, currency: str
) -> list[ChangeEvent]:
    """Convert rows of a table of `find_events`, adding a sentence to each."""
    events = []
    for record in table.iter_rows(named=True):
        row = catalog.find_row(record["id"])
        event = cast(ChangeEvent, {key: record.get(key) for key in ChangeEvent.__annotations__})
        event["type"], event["private"] = event_type, row is not None and catalog.is_private(row)
        event["name"] = record["previous_name"] if row is None else catalog.get_name(row)
        event["text"] = f"{event['name'] or event['id']} {_describe_event(catalog, event, currency)}."
        events.append(event)
    return events


def _join_states(
    catalog: Catalog, earlier: pl.DataFrame, present: pl.DataFrame, currency: str
) -> pl.DataFrame:
    """Return a row for each id, with the earlier columns prefixed by `previous_`."""
    rates = catalog.exchange_rates
    own_currency = pl.col("currency").fill_null(catalog.currency)

    def convert_values(companies: pl.DataFrame) -> pl.DataFrame:
        companies = companies.select(_COMPARED_COLUMNS).with_columns(own_currency)
        conversion = pl.Series(
            rates.get_rates(companies["currency"], companies["as_of"], currency), nan_to_null=True
        )
        return companies.with_columns(value=pl.col("equity_value") * conversion)

    table = (
        convert_values(earlier)
        .select("id", pl.exclude("id").name.prefix("previous_"), was_present=True)
        .join(convert_values(present).with_columns(is_present=True), on="id", how="full", coalesce=True)
    )
    # A change is measured in the company's own currency, so that exchange rates alone revalue nothing.
    ratio = (
        pl.when(pl.col("currency") == pl.col("previous_currency"))
        .then(pl.col("equity_value") / pl.col("previous_equity_value"))
        .otherwise(pl.col("value") / pl.col("previous_value"))
    )
    return table.with_columns(
        pl.col("was_present", "is_present").fill_null(value=False), change=(ratio - 1).fill_nan(0)
    ).sort("id")


def _describe_event(catalog: Catalog, event: ChangeEvent, currency: str) -> str:
    match event["type"]:
        case "acquired":
            buyer_row = catalog.find_row(event["buyer"] or "")
            buyer = "" if buyer_row is None else f" by {catalog.get_name(buyer_row)}"
            return f"was acquired{buyer}" + (f" ({event['date']})" if event["date"] else "")
        case "closed":
            return "closed"
        case "entered":
            return "entered the market"
        case "left":
            return "is no longer in the data"
    value, previous_value, change = event["value"] or 0, event["previous_value"], event["change"]
    if previous_value is None or change is None:
        return f"was valued at {format_amount(value)} {currency}, with no earlier value on record"
    amounts = f"from {format_amount(previous_value)} to {format_amount(value)} {currency}"
    return f"{'rose' if change > 0 else 'fell'} {abs(change):.1%} in value, {amounts}"
