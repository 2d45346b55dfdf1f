"""Add the columns that a request's `fields` names to its results."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.catalog.columns import FilterColumns, flatten_attributes
from peerscope_model.catalog.summaries import (
    CompanySummary,
    ResultColumn,
    SummaryFragment,
    parse_fragments,
)
from peerscope_model.data import money, schema
from peerscope_model.data.records import CompanyFields, build_company_table

# An attribute with one of these names is returned as `attributes.NAME`, so that it replaces nothing.
_RESERVED_KEYS = frozenset({"score", "reasons", "known", "index", "matched_seed", "private"})


def serialize_with_fields(
    catalog: Catalog,
    rows: np.ndarray,
    columns: Mapping[bytes, ResultColumn],
    fields: Sequence[str],
    currency: str | None,
    inline_summaries: Mapping[int, SummaryFragment] = frozendict(),
    inline_fields: Mapping[int, CompanyFields] = frozendict(),
) -> bytes:
    """Return `Catalog.serialize_results` with a column for each of `fields`.

    Amounts are converted to `currency` unless it is None, and come with a `currency` column.
    `inline_summaries` and `inline_fields` describe the results that are not stored, by result index.
    """
    if not fields:
        return catalog.serialize_results(rows, columns, inline_summaries)
    names = _resolve_fields(catalog, fields, inline_fields)
    currency = money.validate_currency(currency.upper()) if currency else None
    values = _read_values(catalog, rows, names, currency, inline_fields)
    summaries = dict(inline_summaries)
    if "description" in values:  # A summary has the key already, with a truncated value.
        fragments = catalog.summaries.get_fragments(rows)
        for index, description in enumerate(values.pop("description")):
            (summary,) = parse_fragments([summaries.get(index, fragments[index])])
            summaries[index] = msgspec.json.encode({**summary, "description": description})[1:-1]
    field_columns = {_encode_key(name): column for name, column in values.items()}
    return catalog.serialize_results(rows, {**columns, **field_columns}, summaries)


def _resolve_fields(
    catalog: Catalog, fields: Sequence[str], inline_fields: Mapping[int, CompanyFields]
) -> list[str]:
    """Return the distinct columns to read, without those that a summary has in full."""
    inline_names = {*(company.get("attributes") or ()) for company in inline_fields.values()}
    names = [
        name if name in inline_names else catalog.table.resolve_column(name, f"fields[{index}]")
        for index, name in enumerate(fields)
    ]
    if any(name in schema.MONEY_COLUMNS for name in names):
        names.append("currency")
    summary_keys = CompanySummary.__required_keys__ - {"description"}
    return [name for name in dict.fromkeys(names) if name not in summary_keys]


def _read_values(
    catalog: Catalog,
    rows: np.ndarray,
    names: Sequence[str],
    currency: str | None,
    inline_fields: Mapping[int, CompanyFields],
) -> dict[str, Sequence[object]]:
    if not inline_fields:
        return {name: catalog.table.get_values(name, rows, currency) for name in names}
    indexes = sorted(inline_fields)
    table = build_company_table(inline_fields[index] for index in indexes)
    inline_columns = FilterColumns(
        table, lambda: flatten_attributes(table), catalog.currency, catalog.exchange_rates
    )
    stored_rows, values = np.delete(rows, indexes), dict[str, Sequence[object]]()
    for name in names:
        stored = iter(catalog.table.get_values(name, stored_rows, currency))
        inline = iter(inline_columns.get_values(name, np.arange(len(table)), currency))
        values[name] = [next(inline if index in inline_fields else stored) for index in range(len(rows))]
    return values


def _encode_key(name: str) -> bytes:
    """Return the JSON string of a result's key, without its quotes."""
    return msgspec.json.encode(f"attributes.{name}" if name in _RESERVED_KEYS else name)[1:-1]
