"""Parse tables of relations, affiliations and parties, and the links listed in a company's cells."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

import polars as pl

from peerscope.ingest import people
from peerscope.ingest.attributes import build_attributes
from peerscope.ingest.column_mapping import MappedColumn, MappedTable
from peerscope.ingest.headers import PARTY_FIELDS
from peerscope.ingest.report import ParseReport, format_count, quote_value
from peerscope.ingest.text import nullify_missing, split_list_column
from peerscope.ingest.validation import ColumnParser, list_distinct, map_cells, unify_spellings
from peerscope_model.data import names, schema

DEFAULT_PARTY_KIND = "other"

_BUILTIN_RELATION_TYPES = (schema.COMPETITOR, schema.ACQUISITION, schema.INVESTMENT, schema.SIMILAR)
# As a party, a placeholder would link all the companies that list it.
_PLACEHOLDER_PARTY = (
    r"(?i)^(?:bootstrapped|self.funded|others?|various|(?:undisclosed|angel|private) investors?)$"
)
_ID_OR_TICKER = re.compile(r"[a-z0-9_-]+|[A-Z.]{1,6}")
# Separates domains from names among the aliases.
_DOMAIN_PREFIX = "//"


def normalize_relation_type(text: str) -> str:
    """Map `Competitors` to `competitor`, and likewise for each built-in type. Other types are unchanged."""
    singular = text.lower().removesuffix("s")
    return singular if singular in _BUILTIN_RELATION_TYPES else text


def _build_domain_alias(website: str | None) -> str:
    return _DOMAIN_PREFIX + "".join(names.parse_website(website))


class CompanyLookup:
    """The companies that links may refer to: any by id, and the imported ones by unique name or domain."""

    def __init__(self, companies: pl.DataFrame | None = None, stored_ids: Collection[str] = ()) -> None:
        self._companies = schema.conform_table(companies, schema.COMPANIES)
        self._imported_ids = set(self._companies["id"])
        self._stored_ids = stored_ids

    @cached_property
    def _ids_by_alias(self) -> dict[str, set[str]]:
        ids_by_alias = defaultdict(set)
        for company_id, name, website in self._companies.select("id", "name", "website").iter_rows():
            ids_by_alias[names.build_name_key(name)].add(company_id)
            ids_by_alias[_build_domain_alias(website)].add(company_id)
        ids_by_alias.pop(_DOMAIN_PREFIX, None)  # The companies without a website.
        return dict(ids_by_alias)

    def resolve_alias(self, text: str) -> str | None:
        """Return the id of the one imported company whose domain or name is `text`, or None."""
        ids = self._ids_by_alias.get(_build_domain_alias(text)) or self._ids_by_alias.get(
            names.build_name_key(text)
        )
        return next(iter(ids)) if ids and len(ids) == 1 else None

    def has_id(self, company_id: str) -> bool:
        return company_id in self._imported_ids or company_id in self._stored_ids


def resolve_company_column(parser: ColumnParser, target_field: str, lookup: CompanyLookup) -> pl.Series:
    """Replace the names and domains in a column of company references with ids, and report the rest."""
    table = parser.table
    column = table.require_column(target_field)
    cells, texts = column.cells, list_distinct(column.cells)
    table.check_no_nulls(column, cells)
    unknown_texts = [text for text in texts if not lookup.has_id(text)]
    if not unknown_texts:
        return cells
    resolved_ids = {text: company_id for text in unknown_texts if (company_id := lookup.resolve_alias(text))}
    # In a column of mostly ids, an unknown id that equals a company's name is not that company.
    if 2 * len(unknown_texts) < len(texts):
        resolved_ids = {
            text: resolved_ids[text] for text in resolved_ids if not _ID_OR_TICKER.fullmatch(text)
        }
    if resolved_ids:
        column.notes.append(f"{len(resolved_ids):,} matched by name or domain")
    dangling_indexes = cells.is_in([text for text in unknown_texts if text not in resolved_ids]).arg_true()
    if len(dangling_indexes) == len(cells):
        problem = (
            f"{quote_value(cells[0])} is not the id of any company, nor is any other value in this column."
        )
        raise table.raw.build_cell_error(
            column.name, 0, problem, "Use the companies' ids, and import those too."
        )
    if len(dangling_indexes):
        issue = table.raw.build_cell_issue(column.name, dangling_indexes, "name no company")
        parser.report.dangling_links.append(issue)
    return map_cells(cells, resolved_ids).fill_null(cells)


def _parse_weight_and_date(parser: ColumnParser) -> dict[str, pl.Series]:
    """Parse the last two columns of a link table, and mark the unmapped ones as unused."""
    table = parser.table
    weights = table.build_null_series(pl.Float64)
    if (column := table.find_column("weight")) and (amounts := parser.parse_numbers(column)) is not None:
        weights = amounts["value"]
        if column.unit.percent and not column.is_fraction:
            weights = weights.zip_with(amounts["percent"].fill_null(True), weights / 100)
        weights = parser.exclude_out_of_range(column, weights, "weight")
    dates = parser.parse_dates("date")
    table.mark_attributes_unused()
    return {"weight": weights, "date": dates}


def _parse_party_kinds(parser: ColumnParser) -> pl.Series:
    return unify_spellings(parser.parse_text("kind").str.to_lowercase())


def parse_relation_table(table: MappedTable, report: ParseReport, lookup: CompanyLookup) -> pl.DataFrame:
    """Convert `table` to `schema.RELATIONS`."""
    parser, column = ColumnParser(table, report), table.require_column("type")
    table.check_no_nulls(column, column.cells)
    types = map_cells(
        column.cells, {text: normalize_relation_type(text) for text in list_distinct(column.cells)}
    )
    endpoints = {name: resolve_company_column(parser, name, lookup) for name in ("source", "target")}
    return pl.DataFrame({**endpoints, "type": unify_spellings(types), **_parse_weight_and_date(parser)})


def parse_affiliation_table(table: MappedTable, report: ParseReport, lookup: CompanyLookup) -> pl.DataFrame:
    """Convert `table` to `schema.AFFILIATIONS`."""
    parser, party_column = ColumnParser(table, report), table.require_column("party")
    table.check_no_nulls(party_column, party_column.cells)
    return pl.DataFrame(
        {
            "company": resolve_company_column(parser, "company", lookup),
            "party": party_column.cells,
            "kind": _parse_party_kinds(parser),
            "role": parser.parse_text("role"),
            **_parse_weight_and_date(parser),
        }
    )


def parse_party_table(table: MappedTable, report: ParseReport) -> pl.DataFrame:
    """Convert `table` to `schema.PARTIES`. Without an id column, the name is the id."""
    parser, name_column = ColumnParser(table, report), table.find_column("name")
    id_column = table.find_column("id") or table.require_column("name")
    table.check_no_nulls(id_column, id_column.cells)
    return pl.DataFrame(
        {
            "id": id_column.cells,
            "name": name_column.cells if name_column else table.build_null_series(),
            "kind": _parse_party_kinds(parser),
            "attributes": build_attributes(parser),
        }
    )


def _explode_list_column(column: MappedColumn, company_ids: pl.Series) -> pl.DataFrame:
    """Return one (`company`, `party`) row for each item listed in `column`."""
    items = split_list_column(nullify_missing(column.cells))
    links = pl.DataFrame({"company": company_ids, "party": items}).explode("party").drop_nulls()
    return links.filter(~pl.col("party").str.contains(_PLACEHOLDER_PARTY))


def _extract_party_links(column: MappedColumn, company_ids: pl.Series) -> pl.DataFrame:
    kind, role = PARTY_FIELDS[column.target_field]
    if kind != "person":
        links = _explode_list_column(column, company_ids).with_columns(role=pl.lit(role, pl.String))
        return links.with_columns(kind=pl.lit(kind))
    links = pl.DataFrame(
        {"company": company_ids, "person": people.split_people_column(nullify_missing(column.cells))}
    )
    links = links.explode("person").unnest("person").rename({"name": "party"}).drop_nulls("party")
    full_names = [name for name in list_distinct(links["party"]) if people.is_full_name(name)]
    links = links.filter(pl.col("party").is_in(full_names), ~pl.col("party").str.contains(_PLACEHOLDER_PARTY))
    return links.with_columns(pl.col("role").fill_null(pl.lit(role, pl.String)), kind=pl.lit(kind))


def extract_listed_links(
    table: MappedTable, company_ids: pl.Series, lookup: CompanyLookup
) -> tuple[list[pl.DataFrame], list[pl.DataFrame]]:
    """Return the relation and affiliation frames of a company table's list columns, such as `investors`."""
    relations, affiliations = [], []
    for column in table.find_columns(*PARTY_FIELDS):
        links = _extract_party_links(column, company_ids)
        affiliations.append(links)
        column.notes.append(format_count(len(links), "link"))
    for column in table.find_columns("competitors", "acquirer"):
        links = _explode_list_column(column, company_ids)
        resolved_ids = {
            text: lookup.resolve_alias(text) or (text if lookup.has_id(text) else None)
            for text in list_distinct(links["party"])
        }
        links = links.with_columns(other_id=map_cells(links["party"], resolved_ids))
        resolved = links.filter(pl.col("other_id") != pl.col("company"))
        column.notes.append(f"{format_count(len(resolved), 'link')} to companies in the import")
        if column.target_field == "acquirer":
            relations.append(
                resolved.select(source="other_id", target="company", type=pl.lit(schema.ACQUISITION))
            )
            continue
        relations.append(resolved.select(source="company", target="other_id", type=pl.lit(schema.COMPETITOR)))
        # An unknown competitor becomes a party, which still connects the companies that list it.
        unresolved = links.filter(pl.col("other_id").is_null())
        affiliations.append(unresolved.with_columns(kind=pl.lit(schema.COMPETITOR)))
    if affiliations:
        merged = pl.concat(schema.conform_table(links, schema.AFFILIATIONS) for links in affiliations)
        affiliations = [merged.with_columns(party=unify_spellings(merged["party"]))]
    return [schema.conform_table(links, schema.RELATIONS) for links in relations], affiliations
