"""Read a file of companies to query, as `peerscope batch` and `peerscope rank --file` do."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from peerscope.ingest.column_mapping import MappedTable
from peerscope.ingest.companies import parse_company_table
from peerscope.ingest.discovery import select_company_sheet
from peerscope.ingest.links import CompanyLookup, extract_listed_links
from peerscope.ingest.overrides import Overrides
from peerscope.ingest.readers import read_tables
from peerscope.ingest.report import ParseReport
from peerscope.ingest.table import RawTable
from peerscope.ingest.validation import ColumnParser
from peerscope_model.data import schema
from peerscope_model.data.records import iter_company_fields

_PLACEHOLDER_NAME = "\x00"  # Cleaning removes this character from every real cell.
_IDENTIFYING_FIELDS = ("id", "ticker", "website", "name", "description")


def read_company_list(path: Path | str) -> list[str | dict[str, object]]:
    """Return each row's fields, with any `ticker` and `affiliations`.

    For a single column without a header, return its cells.
    """
    overrides = Overrides()
    raw = select_company_sheet(read_tables(Path(path)), overrides)
    table = MappedTable(raw, "companies", overrides)
    if not table.find_columns(*_IDENTIFYING_FIELDS, "tagline"):
        if raw.cells.width > 1:
            table.require_column("name")
        return [raw.cells.columns[0], *raw.cells.to_series()]

    table = MappedTable(_fill_placeholder_names(table), "companies", overrides)
    companies = parse_company_table(ColumnParser(table, ParseReport())).rows
    companies = companies.with_columns(pl.col("name").replace(_PLACEHOLDER_NAME, None))
    # Rows may have no id, so their affiliations are keyed by row index.
    row_keys = pl.int_range(len(companies), eager=True).cast(pl.String)
    _, frames = extract_listed_links(table, row_keys, CompanyLookup())
    affiliations = schema.conform_table(frames[0] if frames else None, schema.AFFILIATIONS)
    affiliations_by_row = affiliations.rows_by_key("company", named=True)

    rows: list[str | dict[str, object]] = []
    for index, fields in enumerate(iter_company_fields(companies)):
        row: dict[str, object] = dict(fields)
        row.pop("attributes", None)
        if not table.find_column("id"):
            row.pop("id", None)
        if ticker := fields.get("attributes", {}).get("ticker"):
            row["ticker"] = ticker
        if not row.keys() & {*_IDENTIFYING_FIELDS, "keywords", *schema.MONEY_COLUMNS}:
            remedy = "Give its name, id, domain or description."
            raise raw.build_cell_error(raw.cells.columns[0], index, "this row names no company.", remedy)
        if str(index) in affiliations_by_row:
            row["affiliations"] = affiliations_by_row[str(index)]
        rows.append(row)
    return rows


def _fill_placeholder_names(table: MappedTable) -> RawTable:
    """Fill the empty names, which an import rejects: a query needs only a description."""
    column = table.find_column("name")
    cells = column.cells.alias(column.name) if column else table.build_null_series().alias("name")
    return replace(table.raw, cells=table.raw.cells.with_columns(cells.fill_null(_PLACEHOLDER_NAME)))
