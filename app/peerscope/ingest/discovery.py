"""Select the files and sheets of an import, and infer which table each one holds."""

from pathlib import Path

from peerscope.ingest import exchange_rates, headers
from peerscope.ingest.files import split_filename
from peerscope.ingest.labels import ID_COLUMNS
from peerscope.ingest.overrides import Overrides
from peerscope.ingest.readers import is_table_file
from peerscope.ingest.report import ParseReport
from peerscope.ingest.table import RawTable
from peerscope_model.errors import InvalidInputError

VECTORS_FILE = "vectors.npy"

_TABLE_KINDS = tuple(headers.SYNONYMS)
_LABEL_STEMS = (*ID_COLUMNS, "eval_task_cr", "eval_task_sp", "eval_task_sr")
# The target fields that identify a link table whose file name does not.
_LINK_KEY_FIELDS = {"relations": {"source", "target"}, "affiliations": {"company", "party"}}


def _get_stem(path: Path) -> str:
    return split_filename(path)[0]


def list_data_files(directory: Path, report: ParseReport) -> list[Path]:
    """List the tables and the vector file of a data directory, without label files or subdirectories."""
    paths = [
        path
        for path in sorted(directory.iterdir())
        if is_table_file(path) and _get_stem(path) not in _LABEL_STEMS
    ]
    selected = [path for path in paths if _get_stem(path) in _TABLE_KINDS]
    skipped = [
        path for path in paths if path not in selected and path.suffix.lower() not in (".txt", ".json")
    ]
    for path in selected:
        file_names = [other.name for other in selected if _get_stem(other) == _get_stem(path)]
        if len(file_names) > 1:
            raise InvalidInputError(
                f"{directory} has both {' and '.join(file_names)}.",
                remedy="Remove one, or name the files to import.",
                file=str(directory),
            )
    if len(skipped) == 1 and "companies" not in map(_get_stem, selected):
        selected, skipped = [*skipped, *selected], []
    if not selected:
        contents = f" It has {', '.join(path.name for path in skipped[:10])}." if skipped else ""
        raise InvalidInputError(
            f"{directory} has no table of companies.{contents}",
            remedy="Name it companies.csv (or .tsv, .xlsx, .parquet, .jsonl), or name the files to import.",
            file=str(directory),
        )
    if skipped:
        report.notes.append(
            f"Not read, since no table has that name: {', '.join(path.name for path in skipped)}."
        )
    if (directory / VECTORS_FILE).is_file():
        selected.append(directory / VECTORS_FILE)
    return selected


def _match_target_fields(table: RawTable, table_kind: str, overrides: Overrides) -> set[str]:
    matches = [headers.match_header(name, table_kind) for name in table.cells.columns]
    column_overrides = overrides.match_columns(table, table_kind).values()
    return {match.target_field for match in matches if match} | {
        override.target_field for override in column_overrides
    }


def _infer_table_kind(table: RawTable, stem: str, overrides: Overrides) -> str:
    if stem in _TABLE_KINDS:
        return stem
    if _is_rate_table(table, overrides):
        return "exchange_rates"
    # A list of deals also has Source and Target columns, but it has many company fields too.
    if len(_match_target_fields(table, "companies", overrides)) <= 3:
        for table_kind, key_fields in _LINK_KEY_FIELDS.items():
            if key_fields <= _match_target_fields(table, table_kind, overrides):
                return table_kind
    return "history" if _is_history_table(table, overrides) else "companies"


def _is_rate_table(table: RawTable, overrides: Overrides) -> bool:
    """Return whether `table` has rates of currencies, and no column that only companies have."""
    rate_fields = _match_target_fields(table, "exchange_rates", overrides)
    # Relations have From and To columns too.
    has_rates = "type" not in _match_target_fields(table, "relations", overrides) and (
        any(map(exchange_rates.is_rate_header, table.cells.columns))
        or ("rate" in rate_fields and bool(rate_fields & {"currency", "base", "pair"}))
    )
    company_fields = _match_target_fields(table, "companies", overrides)
    has_tickers = "ticker" in company_fields and not any(
        exchange_rates.has_currency_pairs(cells)
        for cells in table.cells
        if headers.matches_field(cells.name, "ticker")
    )
    return has_rates and not has_tickers and company_fields <= {"currency", "as_of", "ticker", "country"}


def _is_history_table(table: RawTable, overrides: Overrides) -> bool:
    """Return whether `table` has dated figures of companies that it identifies but does not describe."""
    history_fields = _match_target_fields(table, "history", overrides)
    if _match_target_fields(table, "companies", overrides) - history_fields - {"ticker"}:
        return False
    id_columns = [cells for cells in table.cells if headers.matches_field(cells.name, "id", "history")]
    has_repeated_ids = any(cells.drop_nulls().is_duplicated().any() for cells in id_columns)
    has_only_prices = "share_price" in table.cells.columns or history_fields == {"id", "as_of", "share_price"}
    return "as_of" in history_fields and (has_repeated_ids or has_only_prices)


def select_company_sheet(tables: list[RawTable], overrides: Overrides) -> RawTable:
    """Select the sheet with a name column, the most company fields and the most rows, in that order."""

    def score_table(table: RawTable) -> tuple[bool, int, int]:
        target_fields = _match_target_fields(table, "companies", overrides)
        return "name" in target_fields, len(target_fields), len(table)

    return max(tables, key=score_table)


def select_tables(path: Path, tables: list[RawTable], overrides: Overrides) -> dict[str, RawTable]:
    """Select by kind the sheets that are named after a table kind, and the best of the others."""
    sheets = {(table.sheet_name or "").strip().lower(): table for table in tables}
    selected = {name: table for name, table in sheets.items() if name in _TABLE_KINDS}
    remaining = [table for name, table in sheets.items() if name not in selected]
    if remaining and "companies" not in selected:
        table = select_company_sheet(remaining, overrides)
        kind = _infer_table_kind(table, _get_stem(path), overrides)
        if not selected or (kind not in selected and "name" in _match_target_fields(table, kind, overrides)):
            selected[kind] = table
    if _get_stem(path) in _LABEL_STEMS and not any(
        "name" in _match_target_fields(table, "companies", overrides) for table in tables
    ):
        raise InvalidInputError(
            f"{path.name} holds labels.", remedy="Give its directory to `peerscope evaluate`."
        )
    return selected
