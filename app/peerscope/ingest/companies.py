"""Convert a mapped table of companies to the schema's columns, and generate the missing ids."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from peerscope.ingest import financials, headers, panels, plausibility
from peerscope.ingest.attributes import build_attributes
from peerscope.ingest.column_mapping import MappedTable
from peerscope.ingest.locations import resolve_countries
from peerscope.ingest.overrides import ATTRIBUTE
from peerscope.ingest.report import MAX_EXAMPLES, ParseReport, format_count, quote_value
from peerscope.ingest.text import nullify_missing, nullify_missing_tickers, split_list_column
from peerscope.ingest.validation import ColumnParser, list_distinct, map_cells, unify_spellings
from peerscope_model.data import countries, names, schema
from peerscope_model.data.records import serialize_canonical_json

# The import fails if a larger share of a vendor's rows lack a name or share an id.
_MAX_INVALID_ROW_SHARE = 0.02
_MIN_COMMON_CATEGORY_COUNT = 3
# Capital IQ appends the listing to the name: "Acme Corp. (NYSE:ACME)".
_LISTING_SUFFIX = r" \(([A-Za-z]{2,10}:[\w.]{1,10})\)$"
_MAX_SLUG_LENGTH = 80
# Columns that seldom change between exports.
_STABLE_COLUMNS = ("name", "website", "country", "founded_year", "sector", "industry")


class CompanyRows(NamedTuple):
    rows: pl.DataFrame  # Of `schema.COMPANIES`. `fill_missing_ids` generates the null ids.
    # The index of each row's latest period, which is its own index unless the company has several rows.
    current_indexes: pl.Series


def add_missing_names(table: MappedTable, report: ParseReport) -> None:
    """Name the companies by their domains or tickers, if `table` has no column of names."""
    if not table.find_column("name") and (columns := table.find_columns("ticker", "website")):
        table.add_column("name", _build_fallback_names(table, "ticker", "website"), "name")
        report.notes.append(
            f"{table.raw.file}: no column holds names, so {quote_value(columns[0].name)} is the name. "
            "--map 'COLUMN=name' chooses another."
        )


def drop_unnamed_rows(table: MappedTable, report: ParseReport) -> None:
    """Remove the rows of a vendor's export that have no name, website or ticker, if they are few."""
    column = table.require_column("name")
    if table.is_native or not column.cells.has_nulls():
        return
    unnamed_mask = column.cells.fill_null(_build_fallback_names(table, "website", "ticker")).is_null()
    if 0 < unnamed_mask.sum() <= _MAX_INVALID_ROW_SHARE * len(table):
        examples = ", ".join(map(str, table.raw.row_numbers[unnamed_mask.to_numpy()][:MAX_EXAMPLES]))
        row_count = format_count(unnamed_mask.sum(), "row")
        report.notes.append(f"{table.raw.file}: left out {row_count} with no name: {examples}.")
        table.filter_rows(~unnamed_mask)


def parse_company_table(parser: ColumnParser) -> CompanyRows:
    """Convert `parser.table` to `schema.COMPANIES`."""
    table = parser.table
    for column in table.find_columns(*headers.PARTY_FIELDS, "competitors"):
        column.is_attribute = True
    columns = {
        "name": _parse_names(parser),
        "description": _parse_descriptions(parser),
        "website": parser.parse_text("website"),
        "country": _parse_countries(parser),
        "founded_year": parser.parse_years("founded_year"),
        **{name: unify_spellings(parser.parse_text(name)) for name in ("status", "ownership")},
        **_parse_categories(parser),
        **financials.parse_figures(parser),
    }
    current_indexes = panels.find_current_indexes(table, columns)
    columns["id"] = _parse_ids(parser, current_indexes != pl.int_range(len(table), eager=True))
    if table.allows_partial_rows:
        table.check_no_nulls(table.find_columns("id", "ticker")[0], columns["id"].fill_null(columns["name"]))
    plausibility.suggest_value_column(parser)
    columns["attributes"] = build_attributes(parser)
    return CompanyRows(schema.conform_table(pl.DataFrame(columns), schema.COMPANIES), current_indexes)


def _build_fallback_names(table: MappedTable, *target_fields: str) -> pl.Series:
    """Return each row's domain or ticker: a CRM may identify a company by its domain alone."""
    fallback_names = table.build_null_series()
    for column in table.find_columns(*target_fields):
        cells = nullify_missing_tickers(column.cells)
        if column.target_field == "website":
            cells = map_cells(cells, {url: names.build_site_key(url) or None for url in list_distinct(cells)})
        fallback_names = fallback_names.fill_null(cells)
    return fallback_names


def _parse_names(parser: ColumnParser) -> pl.Series:
    table = parser.table
    if table.allows_partial_rows and not table.find_column("name"):
        return table.build_null_series()
    column = table.require_column("name")
    company_names = column.cells.str.replace_all(r"\s+", " ")
    if table.allows_partial_rows:
        return company_names
    if company_names.has_nulls() and not table.is_native:
        company_names = company_names.fill_null(_build_fallback_names(table, "website", "ticker"))
        column.notes.append("the domain or ticker where it is empty")
    table.check_no_nulls(column, company_names)
    if table.is_native:
        return company_names
    if (tickers := company_names.str.extract(_LISTING_SUFFIX)).count() and not table.find_column("ticker"):
        parser.derived_attributes["ticker"] = tickers
    return company_names.str.replace(_LISTING_SUFFIX, "")


def _parse_ids(parser: ColumnParser, earlier_mask: pl.Series) -> pl.Series:
    """Return the id column unchanged, or else the tickers that identify one row. Other ids are null.

    The rows in `earlier_mask` are earlier periods of another row, so they conflict with none.
    """
    table = parser.table
    if column := table.find_column("id"):
        conflict_mask = _mark_conflicting_ids(table, column.cells.set(earlier_mask, None))
        if column.is_explicit or conflict_mask.sum() > _MAX_INVALID_ROW_SHARE * len(table):
            return column.cells  # The loader rejects the conflicts.
        return parser.exclude_values(
            column, column.cells, conflict_mask, "in several rows, which get generated ids"
        )
    if column := table.find_column("ticker"):
        column.notes.append("also the id")
        tickers = nullify_missing_tickers(column.cells)
        return tickers.set(_mark_conflicting_ids(table, tickers.set(earlier_mask, None)), None)
    return table.build_null_series()


def _mark_conflicting_ids(table: MappedTable, ids: pl.Series) -> pl.Series:
    """Return a mask of the `ids` that are shared by rows with different contents."""
    repeated_mask = ids.is_duplicated() & ids.is_not_null()
    conflicting_ids = ids.filter(repeated_mask).filter(table.raw.cells.filter(repeated_mask).is_unique())
    return ids.is_in(conflicting_ids.implode()).fill_null(False)


def _parse_descriptions(parser: ColumnParser) -> pl.Series:
    """Return the descriptions, each prefixed with its tagline unless it already contains it."""
    descriptions = parser.parse_text("description")
    if (column := parser.table.find_column("tagline")) is None:
        return descriptions
    column.notes.append("opens the description")
    tagline, description = pl.col("tagline"), pl.col("description")
    sentence = pl.when(tagline.str.contains(r"[.!?]$")).then(tagline).otherwise(tagline + ".")
    contains_tagline = description.str.to_lowercase().str.contains(
        tagline.str.to_lowercase().str.strip_suffix("."), literal=True
    )
    combined = pl.when(contains_tagline).then(description).otherwise(sentence + " " + description)
    frame = pl.DataFrame({"tagline": nullify_missing(column.cells), "description": descriptions})
    return frame.select(pl.coalesce(combined, description, tagline)).to_series()


def _parse_countries(parser: ColumnParser) -> pl.Series:
    """Return the codes of the country column, or else those of the location column."""
    table = parser.table
    codes = table.build_null_series()
    if column := table.find_column("country"):
        cells = nullify_missing(column.cells)
        if 2 * column.cells.str.contains("^[A-Z]{2}$").sum() > column.cells.count():
            # In a column of ISO codes, NA is Namibia.
            cells = column.cells.zip_with(column.cells.eq_missing("NA"), cells)
        code_by_text = {text: countries.find_code(text) for text in list_distinct(cells)}
        code_by_text |= resolve_countries(
            text for text, code in code_by_text.items() if not code and len(text) > 3
        )
        codes = map_cells(cells, code_by_text)
        parser.exclude_values(column, codes, cells.is_not_null() & codes.is_null(), "not a current country")
    if column := table.find_column("location"):
        column.is_attribute = True
        if not table.find_column("country"):
            cells = nullify_missing(column.cells)
            codes = map_cells(cells, resolve_countries(list_distinct(cells)))
            column.notes.append(f"gives the country of {codes.count():,} rows")
    return codes


def _parse_categories(parser: ColumnParser) -> dict[str, pl.Series]:
    """Return whichever of `sector`, `industry` and `keywords` the table provides."""
    table, columns, derived_keywords = parser.table, {}, []
    if column := table.find_column("subindustry"):
        if not table.find_column("industry"):
            column.target_field = "industry"
        elif table.is_native and not column.is_overridden:
            column.demote_to_attribute("--map it to keywords to make it a model input")
        else:
            column.is_attribute = True
            column.notes.append("added to the keywords")
            # Each level of a path such as "Fintech -> Payments" is a keyword.
            levels = nullify_missing(column.cells).str.replace_all(" ?-?> ?|$", "|")
            derived_keywords.append(split_list_column(levels))
    for target_field in ("sector", "industry"):
        if column := table.find_column(target_field):
            cells = nullify_missing(column.cells)
            if not column.is_explicit and 10 * cells.str.contains("[|;]").sum() > cells.count():
                column.notes.append("the first of each list, and all as keywords")
                items = split_list_column(cells.str.replace_all(r" \(Primary\)", ""))
                derived_keywords.append(items)
                cells = items.list.first()
            categories = unify_spellings(cells)
            shifted_mask = _mark_shifted_rows(table, categories)
            problem = "in rows whose cells are shifted by one column"
            columns[target_field] = parser.exclude_values(column, categories, shifted_mask, problem)
    keywords = [split_list_column(nullify_missing(column.cells)) for column in table.find_columns("keywords")]
    if keywords := keywords + derived_keywords:
        columns["keywords"] = _merge_list_columns(keywords)
    return columns


def _merge_list_columns(columns: list[pl.Series]) -> pl.Series:
    """Concatenate each row's lists without duplicates. An empty result is null."""
    if len(columns) == 1:
        return columns[0]
    merged = pl.select(
        pl.concat_list(lists.fill_null([]) for lists in columns).list.unique(maintain_order=True)
    )
    return merged.select(pl.when(pl.first().list.len() > 0).then(pl.first())).to_series()


def _mark_shifted_rows(table: MappedTable, categories: pl.Series) -> pl.Series:
    """Return a mask of the rows in which an omitted cell has shifted the later cells to the left.

    Such a row has a common category in another column, a unique value in `categories`,
    and an empty list column.
    """
    counts = categories.drop_nulls().rename("text").value_counts()
    common_categories = counts.filter(pl.col("count") >= _MIN_COMMON_CATEGORY_COUNT)["text"]
    unique_categories = counts.filter(count=1)["text"]
    empty_list_mask = misplaced_mask = table.build_false_mask()
    for column in table.find_columns("investors", "founders", "people", "competitors"):
        empty_list_mask = empty_list_mask | column.cells.is_null()
    if not empty_list_mask.any():
        return empty_list_mask
    for column in table.find_columns(ATTRIBUTE, "location"):
        category_mask = column.cells.is_in(common_categories.implode()).fill_null(False)
        if 10 * category_mask.sum() < len(table):
            misplaced_mask = misplaced_mask | category_mask
    return empty_list_mask & misplaced_mask & categories.is_in(unique_categories.implode())


def fill_missing_ids(companies: pl.DataFrame) -> pl.DataFrame:
    """Generate each null id from the row's contents, independently of the row order.

    Colliding ids get a digest of the stable columns, then of progressively more columns,
    so only identical rows share an id.
    """
    missing_indexes = companies["id"].is_null().arg_true()
    if missing_indexes.is_empty():
        return companies
    rows = companies[missing_indexes]
    base_ids = [build_base_id(*row) for row in rows.select("name", "website", "country").iter_rows()]
    generated_ids, supplied_ids = list(base_ids), companies["id"].drop_nulls().to_list()
    for column_names in (_STABLE_COLUMNS, rows.drop("attributes").columns, rows.columns):
        id_counts, digest_inputs = Counter(supplied_ids + generated_ids), rows.select(column_names)
        for index, company_id in enumerate(generated_ids):
            if id_counts[company_id] > 1:
                generated_ids[index] = f"{base_ids[index]}-{_compute_digest(digest_inputs.row(index))}"
    return companies.with_columns(id=companies["id"].clone().scatter(missing_indexes, generated_ids))


def _build_slug(text: str) -> str:
    return "-".join(names.normalize_text(text).split())[:_MAX_SLUG_LENGTH].rstrip("-")


def build_base_id(name: str, website: str | None, country: str | None) -> str:
    """Join `name` with the domain or `country`.

    A company of the same name in a later export or another source then neither takes nor changes the id.
    """
    domain = _build_slug(names.build_site_key(website).replace(".", " "))
    if domain and domain.partition("-")[0] in (names.compact_text(name), names.build_name_key(name)):
        return domain
    return "-".join(filter(None, (_build_slug(name) or "company", domain or (country or "").lower())))


def _compute_digest(values: Sequence[object]) -> str:
    return hashlib.sha256(serialize_canonical_json(values).encode()).hexdigest()[:8]
