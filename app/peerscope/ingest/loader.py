"""Read the files of an import, and parse them into the schema's tables."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from peerscope.ingest import companykg, exchange_rates, history, links, panels
from peerscope.ingest.column_mapping import MappedTable
from peerscope.ingest.companies import (
    add_missing_names,
    drop_unnamed_rows,
    fill_missing_ids,
    parse_company_table,
)
from peerscope.ingest.currencies import describe_missing_rates
from peerscope.ingest.discovery import list_data_files, select_tables
from peerscope.ingest.overrides import Overrides
from peerscope.ingest.readers import read_tables
from peerscope.ingest.report import FileSummary, ParseReport, format_count, quote_value
from peerscope.ingest.securities import drop_other_securities
from peerscope.ingest.validation import ColumnParser
from peerscope.ingest.vectors import read_vectors
from peerscope_model.catalog.duplicates import find_canonical_rows
from peerscope_model.data import money, schema
from peerscope_model.errors import InvalidInputError
from peerscope_model.numeric.arrays import mark_repeats
from peerscope_model.progress import ProgressCallback, ignore_progress

_ROW_NOUNS = {"history": "history rows", "exchange_rates": "rows of exchange rates"}
_HASH_BATCH_ROWS = 1 << 20


@dataclass(frozen=True)
class ParsedImport:
    """The tables of one source. A table is None if the source has none."""

    companies: pl.DataFrame | None = None
    relations: pl.DataFrame | None = None
    affiliations: pl.DataFrame | None = None
    parties: pl.DataFrame | None = None
    # One row per row of `companies`.
    vectors: np.ndarray | None = None
    report: ParseReport = field(default_factory=ParseReport)
    history: pl.DataFrame | None = None
    exchange_rates: pl.DataFrame | None = None


def read_paths(
    paths: Iterable[Path | str],
    *,
    mapping: Mapping[str, str] | None = None,
    known_ids: Collection[str] = (),
    stored_rates: pl.DataFrame | None = None,
    require_names: bool = True,
    progress: ProgressCallback = ignore_progress,
) -> ParsedImport:
    """Parse data directories and single files. Links may also refer to the stored companies `known_ids`.

    `stored_rates` has earlier imports' exchange rates. Without `require_names`, a row with an id may hold
    only the fields that it overrides: its name and currency then stay null.
    """
    report, overrides = ParseReport(), Overrides(mapping)
    unique_paths = list(dict.fromkeys(map(Path, paths)))
    if any(map(companykg.is_release, unique_paths)):
        return _read_companykg(unique_paths, overrides, report, progress)

    file_paths = [*(list_data_files(path, report) if path.is_dir() else [path]) for path in unique_paths]
    vector_paths = [path for path in file_paths if path.suffix == ".npy"]
    tables_by_kind: dict[str, list[MappedTable]] = defaultdict(list)
    for path in file_paths:
        if path not in vector_paths:
            for table in _iter_mapped_tables(path, overrides, report, progress, require_names=require_names):
                tables_by_kind[table.kind].append(table)
    overrides.check_all_applied()
    progress("Checking the tables", 0, 1)
    parsed = _parse_tables(tables_by_kind, vector_paths, known_ids, stored_rates, report)
    progress("Checking the tables", 1, 1)
    report.columns += [*table.iter_mappings() for tables in tables_by_kind.values() for table in tables]
    if vector_paths and parsed.vectors is not None:
        report.files[vector_paths[0].name] = FileSummary(
            "vectors, used in place of text", len(parsed.vectors)
        )
    return parsed


def _read_companykg(
    paths: list[Path], overrides: Overrides, report: ParseReport, progress: ProgressCallback
) -> ParsedImport:
    if len({path if path.is_dir() else path.parent for path in paths}) > 1:
        raise InvalidInputError(
            "A CompanyKG release must be imported alone.", remedy="Give only its directory."
        )
    path = next(filter(companykg.is_feature_file, paths), paths[0])
    companies, relations, vectors = companykg.read_release(
        path, overrides.pop_option("vectors"), report, progress
    )
    overrides.check_all_applied()
    return ParsedImport(companies, relations, vectors=vectors, report=report)


def _iter_mapped_tables(
    path: Path, overrides: Overrides, report: ParseReport, progress: ProgressCallback, *, require_names: bool
) -> Iterator[MappedTable]:
    """Read the file `path`, and yield its selected tables with their columns mapped."""
    raw_tables = read_tables(path, overrides.is_known_header, progress)
    selected = select_tables(path, raw_tables, overrides)
    if skipped := [
        raw.sheet_name or "" for raw in raw_tables if all(raw is not other for other in selected.values())
    ]:
        report.notes.append(f"{path.name}: sheets not read: {', '.join(skipped)}.")
    for kind, raw in selected.items():
        if raw.file in report.files:  # Another directory has a file of the same name.
            raw = replace(raw, file=str(path))
        if kind == "companies" and not len(raw):
            raise InvalidInputError(
                f"{raw.file} has a header and no rows.", remedy="Export it again.", file=raw.file
            )
        table = MappedTable(raw, kind, overrides)
        table.allows_partial_rows = not require_names and bool(table.find_columns("id", "ticker"))
        if kind == "companies" and not table.allows_partial_rows:
            add_missing_names(table, report)
            drop_unnamed_rows(table, report)
            if not overrides.keeps_all_securities:
                drop_other_securities(table, report)
        report.files[raw.file] = FileSummary(_ROW_NOUNS.get(kind, kind), len(table))
        report.notes += raw.notes
        yield table


def _parse_tables(
    tables_by_kind: Mapping[str, list[MappedTable]],
    vector_paths: list[Path],
    known_ids: Collection[str],
    stored_rates: pl.DataFrame | None,
    report: ParseReport,
) -> ParsedImport:
    companies = parties = None
    rates = exchange_rates.merge_rates(
        [exchange_rates.parse_rate_table(table, report) for table in tables_by_kind.get("exchange_rates", [])]
    )
    known_rates = (schema.conform_table(frame, schema.EXCHANGE_RATES) for frame in (stored_rates, rates))
    converter = money.ExchangeRates(pl.concat(known_rates))
    company_tables = tables_by_kind.get("companies", [])
    vectors = read_vectors(company_tables, vector_paths)
    ids_by_table: list[pl.Series] = []
    history_frames: list[pl.DataFrame] = []
    if company_tables:
        companies, current_mask = _parse_company_rows(company_tables, converter, report)
        offset = 0
        for table in company_tables:
            ids_by_table.append(companies["id"].slice(offset, len(table)))
            offset += len(table)
        if not current_mask.all():
            history_frames.append(panels.extract_history(companies.filter(~current_mask)))
            report.notes.append(
                "Each company takes its latest period. Its earlier periods are history: "
                f"{format_count(len(history_frames[0]), 'row')}."
            )
        if not (keep_mask := _mark_first_occurrences(companies, company_tables, report, ~current_mask)).all():
            companies = companies.filter(keep_mask)
            vectors = None if vectors is None else vectors[keep_mask.to_numpy()]
        report.duplicate_groups += _find_duplicate_groups(companies.drop_nulls("name"))
        if warning := describe_missing_rates(companies, converter):
            report.warnings.append(warning)
    if party_tables := tables_by_kind.get("parties"):
        parties = pl.concat(links.parse_party_table(table, report) for table in party_tables)
        parties = parties.filter(_mark_first_occurrences(parties, party_tables, report))

    lookup = links.CompanyLookup(companies, known_ids)
    history_frames += [
        history.parse_history_table(ColumnParser(table, report, converter), lookup)
        for table in tables_by_kind.get("history", [])
    ]
    relations = [
        links.parse_relation_table(table, report, lookup) for table in tables_by_kind.get("relations", [])
    ]
    affiliations = [
        links.parse_affiliation_table(table, report, lookup)
        for table in tables_by_kind.get("affiliations", [])
    ]
    for table, company_ids in zip(company_tables, ids_by_table, strict=True):
        listed_relations, listed_affiliations = links.extract_listed_links(table, company_ids, lookup)
        relations += listed_relations
        affiliations += listed_affiliations
    affiliations = [_fill_party_kinds(frame, parties) for frame in affiliations]
    return ParsedImport(
        companies,
        _concat_distinct_links(relations, "relations", report),
        _concat_distinct_links(affiliations, "affiliations", report),
        parties,
        vectors,
        report,
        history.merge_history(history_frames, companies, report),
        rates,
    )


def _parse_company_rows(
    tables: list[MappedTable], converter: money.ExchangeRates, report: ParseReport
) -> tuple[pl.DataFrame, pl.Series]:
    """Return every row of `tables` with its company's id, and a mask of each company's current row."""
    frames, index_series, offset = [], [], 0
    for table in tables:
        rows, current_indexes = parse_company_table(ColumnParser(table, report, converter))
        report.files[table.raw.file] = FileSummary(table.kind, current_indexes.n_unique())
        frames.append(rows)
        index_series.append(current_indexes + offset)
        offset += len(table)
    rows, current_indexes = pl.concat(frames), pl.concat(index_series)
    current_mask = current_indexes == pl.int_range(len(rows), eager=True)
    current_ids = fill_missing_ids(rows.filter(current_mask))["id"]
    return rows.with_columns(
        id=current_ids.gather(current_mask.cum_sum().gather(current_indexes) - 1)
    ), current_mask


def _mark_first_occurrences(
    frame: pl.DataFrame, tables: list[MappedTable], report: ParseReport, ignored_mask: pl.Series | None = None
) -> pl.Series:
    """Return a mask of the first row of each id in `frame`, which was parsed from `tables`.

    A row may be repeated exactly, but different rows with one id are an error.
    The rows in `ignored_mask` are neither checked nor marked.
    """
    ids = frame["id"] if ignored_mask is None else frame["id"].set(ignored_mask, None)
    keep_mask = ids.is_first_distinct() & ids.is_not_null()
    if not (repeated_count := ids.count() - int(keep_mask.sum())):
        return keep_mask
    conflicts = (
        frame.with_row_index("index")
        .filter(ids.is_duplicated() & ids.is_not_null())
        .unique(frame.columns, keep="first", maintain_order=True)
        .filter(pl.col("id").is_duplicated())
    )
    if len(conflicts):
        origins = [(table, index) for table in tables for index in range(len(table))]
        shared_id = conflicts["id"][0]
        first, second = conflicts.filter(id=shared_id)["index"][:2]
        (first_table, first_index), (table, index) = origins[first], origins[second]
        name = (table.find_column("id") or table.find_column("ticker") or table.require_column("name")).name
        first_row = first_table.raw.row_numbers[first_index]
        problem = f"the id {quote_value(shared_id)} is also in row {first_row} of {first_table.raw.file}."
        remedy = f"Give each row its own id, remove one, or have ids generated with --map '{name}=attribute'."
        raise table.raw.build_cell_error(name, index, problem, remedy)
    _report_repeated_rows(repeated_count, tables[0].kind, report)
    return keep_mask


def _find_duplicate_groups(companies: pl.DataFrame) -> list[list[tuple[str, str]]]:
    rows = companies.select("name", "id", canonical_row=pl.Series(find_canonical_rows(companies)))
    duplicates = rows.filter(pl.col("canonical_row").is_duplicated()).sort("id")
    return [group.select("name", "id").rows() for group in duplicates.partition_by("canonical_row")]


def _fill_party_kinds(affiliations: pl.DataFrame, parties: pl.DataFrame | None) -> pl.DataFrame:
    party_kinds = schema.conform_table(parties, schema.PARTIES).select(party="id", party_kind="kind")
    return (
        affiliations.join(party_kinds, on="party", how="left", maintain_order="left")
        .with_columns(pl.coalesce("kind", "party_kind", pl.lit(links.DEFAULT_PARTY_KIND)))
        .drop("party_kind")
    )


def _concat_distinct_links(
    frames: list[pl.DataFrame], table_kind: str, report: ParseReport
) -> pl.DataFrame | None:
    """Concatenate `frames`, keeping the first of each set of identical rows."""
    if not frames:
        return None
    frame = pl.concat(frames)
    # Comparing all rows would take several times the frame's memory, so only rows with equal hashes are.
    hashes = pl.concat(batch.hash_rows() for batch in list(frame.iter_slices(_HASH_BATCH_ROWS)) or [frame])
    sorted_hashes = np.sort(hashes.to_numpy())
    candidate_indexes = hashes.is_in(
        pl.Series(sorted_hashes[mark_repeats(sorted_hashes)]).implode()
    ).arg_true()
    first_mask = frame[candidate_indexes].select(pl.struct(pl.all()).is_first_distinct()).to_series()
    repeated_indexes = candidate_indexes.filter(~first_mask)
    if repeated_indexes.is_empty():
        return frame
    _report_repeated_rows(len(repeated_indexes), table_kind, report)
    return frame.filter(pl.repeat(True, len(frame), eager=True).scatter(repeated_indexes, False))


def _report_repeated_rows(row_count: int, table_kind: str, report: ParseReport) -> None:
    report.notes.append(f"Exact repeats are read once: {format_count(row_count, 'row')} of {table_kind}.")
