"""Query results as a text table, JSON, CSV or xlsx. Results go to stdout or a file, warnings to stderr."""

import os
import shutil
import sys
import textwrap
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path

lazy from pydantic_core import to_json
lazy from rich.cells import cell_len

from peerscope.cli.console import print_diagnostic, sanitize_text
from peerscope_model.errors import InvalidInputError, PeerscopeError
lazy from peerscope.reports.tables import render_table
lazy from peerscope_client import BatchResult, Buyers, Competitors, Ranked, Screened, Similar, Targets, Valued
lazy from peerscope_client.results import QueryResponse, list_subjects
lazy from peerscope_model.data.money import format_amount

MAX_CELL_LENGTH = 40
MAX_LINE_LENGTH = 110

MULTIPLE_LABELS = frozendict(ev_revenue="EV/revenue", ev_ebitda="EV/EBITDA", pe="P/E", pb="P/B")
AMOUNT_COLUMNS = ("equity_value", "low", "high")
PERCENT_COLUMNS = ("weight", "growth_median", "revenue_growth", "change", "change_low", "change_high")
# Columns of full sentences, with their prefixes. They are printed below their row, at full width.
DETAIL_PREFIXES = frozendict(text="", terms="Terms: ", reasons="", warnings="Warning: ", error="Error: ")
# The columns that fit in a terminal. The other formats have every column.
PEER_COLUMNS = ("name", "weight", "equity_value", *MULTIPLE_LABELS, "as_of")
PRECEDENT_COLUMNS = ("name", "buyer_name", "date", "equity_value", *MULTIPLE_LABELS)
BATCH_COLUMNS = ("request", "company_id", "score", "name", "id", "currency", *AMOUNT_COLUMNS)

type Row = Mapping[str, object]


class OutputFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    XLSX = "xlsx"


class ResultWriter:
    """Writes results to `path` or stdout. The constructor validates both, so a long batch fails early."""

    def __init__(self, output_format: OutputFormat | None, path: Path | None) -> None:
        self.format = output_format or _infer_format(path)
        self.path = path
        if self.format is OutputFormat.XLSX and not path and sys.stdout.isatty():
            raise InvalidInputError(
                "xlsx cannot be written to a terminal.", remedy="Pass --output FILE.xlsx."
            )
        if path and not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InvalidInputError(
                f"{path} is not writable.", remedy="Check that its directory exists, and its permissions."
            )

    def write_response(
        self,
        response: QueryResponse,
        table_columns: Sequence[str],
        is_table_row: Callable[[Row], bool] = lambda row: True,
    ) -> None:
        """Write `response`. A text table has only `table_columns`, and rows that pass `is_table_row`."""
        if self.format is OutputFormat.JSON:
            self._write_json(response.model_dump(exclude_unset=True))
        else:
            # A ticker or a domain may resolve to a company that the user did not intend.
            for subject in list_subjects(response):
                if subject.id:
                    print_diagnostic(f"For {subject.name} (id {subject.id}):")
            is_table = self.format is OutputFormat.TABLE
            self._write_rows(
                [row for row in response.rows() if not is_table or is_table_row(row)], table_columns
            )
        _print_warnings(response.warnings)
        if isinstance(response, Ranked):
            for candidate in response.unresolved:
                print_diagnostic(f"Not ranked: {candidate.reason}")
        if excluded_count := vars(response).get("excluded_unknown"):
            print_diagnostic(
                f"{excluded_count:,} excluded for an unknown filtered value; --include-unknown keeps them."
            )

    def write_ranking(
        self,
        ranking: Similar | Competitors | Ranked | Screened | Buyers | Targets,
        fields: Sequence[str] | None,
    ) -> None:
        """Write a list of companies. The text table has their headline columns, then `fields`."""
        category_column = "industry" if any(result.industry for result in ranking.results) else "sector"
        columns = ("score", "name", "id", category_column, "country", "known", "private", *(fields or ()))
        self.write_response(ranking, list(dict.fromkeys(columns)))

    def write_valuation(self, valuation: Valued) -> None:
        """Write JSON or a text report. The service generates a valuation's CSV and xlsx."""
        if self.format is OutputFormat.JSON:
            self._write_json(valuation.model_dump(exclude_unset=True))
        else:
            self.write_bytes(_format_valuation(valuation).encode())
            _print_warnings(valuation.warnings)

    def write_batch(self, results: Sequence[BatchResult]) -> None:
        """Write `results`, then raise `PeerscopeError` if all of them failed."""
        if self.format is OutputFormat.JSON:
            self._write_json([result.to_dict() for result in results])
        else:
            self._write_rows([*result.rows() for result in results], BATCH_COLUMNS)
        errors = [result.error for result in results if result.error]
        if errors and len(errors) == len(results):
            raise PeerscopeError(f"Every request failed. The first error: {errors[0]}")
        if errors:
            print_diagnostic(
                f"{len(errors):,} of {len(results):,} requests failed; the output has the errors."
            )

    def write_bytes(self, content: bytes) -> None:
        if self.path is None:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
            return
        try:
            self.path.write_bytes(content)
        except OSError as error:
            raise InvalidInputError(
                f"Cannot write {self.path}: {error.strerror}.",
                remedy="Close it if it is open in a spreadsheet, or choose another file.",
            ) from None
        print_diagnostic(f"Wrote {self.path}")

    def _write_json(self, value: object) -> None:
        # With an indent, the standard library's encoder is about ten times slower.
        self.write_bytes(to_json(value, indent=2) + b"\n")

    def _write_rows(self, rows: Sequence[Row], table_columns: Sequence[str]) -> None:
        if self.format is OutputFormat.TABLE:
            self.write_bytes(format_table(rows, table_columns).encode())
            return
        content = render_table(rows, self.format)
        # Programs that read a pipe do not expect a byte order mark.
        self.write_bytes(content if self.path else content.removeprefix(BOM_UTF8))


def _infer_format(path: Path | None) -> OutputFormat:
    extension = path.suffix.lower().lstrip(".") if path else "txt"
    if extension == "txt":
        return OutputFormat.TABLE
    if extension not in OutputFormat:
        raise InvalidInputError(f"{path} is not a .csv, .xlsx, .json or .txt file.", remedy="Pass --format.")
    return OutputFormat(extension)


def _print_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        print_diagnostic(f"Warning: {warning}")


def format_table(rows: Sequence[Row], columns: Sequence[str]) -> str:
    """Format the non-empty `columns`. Ids and numbers are never truncated, so they can be copied."""
    if not rows:
        return "No results.\n"
    columns = [column for column in columns if any(row.get(column) is not None for row in rows)]
    headers = [MULTIPLE_LABELS.get(column, column.replace("_", " ").capitalize()) for column in columns]
    cell_rows = [[_format_cell(column, row.get(column)) for column in columns] for row in rows]
    widths = [max(map(cell_len, cells)) for cells in zip(headers, *cell_rows, strict=True)]
    numeric_flags = [any(isinstance(row.get(column), float) for row in rows) for column in columns]

    def align_cells(cells: Sequence[str]) -> str:
        return "  ".join(map(_pad_cell, cells, widths, numeric_flags, strict=True)).rstrip()

    indent = " " * 7
    wrapper = textwrap.TextWrapper(min(shutil.get_terminal_size().columns, MAX_LINE_LENGTH), indent, indent)
    lines = [align_cells(headers), align_cells(["─" * width for width in widths])]
    for row, cells in zip(rows, cell_rows, strict=True):
        lines.append(align_cells(cells))
        for column, prefix in DETAIL_PREFIXES.items():
            if row.get(column):
                lines += wrapper.wrap(prefix + _collapse_whitespace(row[column]))
    return "\n".join(lines) + "\n"


def _format_valuation(valuation: Valued) -> str:
    date_suffix = f", as of {valuation.as_of}" if valuation.as_of else ""
    company_name = valuation.company.name or "The company"
    lines = [f"{company_name}, in {valuation.currency} ({valuation.basis} basis{date_suffix})"]
    intervals = {"Equity value": valuation.equity_value, "Enterprise value": valuation.enterprise_value}
    for label, interval in intervals.items():
        if interval:
            estimate, low, high = map(format_amount, (interval.estimate, interval.low, interval.high))
            lines.append(f"{label}: {estimate} (80% interval {low} to {high})")
    if valuation.known_value:
        lines.append(f"Recorded equity value: {format_amount(valuation.known_value.equity_value)}")
    kind = "enterprise" if valuation.enterprise_value else "equity"
    lines.append(f"The comparables imply an {kind} value of {format_amount(valuation.base_value)}")
    lines += [f"  × {adjustment.factor:.3f}  {adjustment.text}" for adjustment in valuation.adjustments]
    if valuation.enterprise_value and valuation.net_debt:
        lines.append(f"Less net debt of {format_amount(valuation.net_debt)}")
    rows = valuation.rows()
    medians: dict[str, object] = {
        multiple.name: multiple.median
        for multiple in valuation.multiples
        if multiple.name in MULTIPLE_LABELS and multiple.count
    }
    if medians:
        rows.append({"name": "Weighted median", **medians})
    report = sanitize_text("\n".join(lines)) + "\n\n" + format_table(rows, PEER_COLUMNS)
    if deals := [{**vars(deal), **deal.multiples} for deal in valuation.precedents]:
        report += "\nPrecedents\n" + format_table(deals, PRECEDENT_COLUMNS)
    return report


def _format_cell(column: str, value: object) -> str:
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, int | float) and (column in AMOUNT_COLUMNS or abs(value) >= 1e5):
        return format_amount(value)
    if isinstance(value, float):
        if column in MULTIPLE_LABELS:
            return f"{value:.1f}x"
        if column in PERCENT_COLUMNS:
            return f"{value:.0%}" if column == "weight" else f"{value:.1%}"
        return f"{value:.2f}"
    text = _collapse_whitespace(value)
    return text if column == "id" or len(text) <= MAX_CELL_LENGTH else text[: MAX_CELL_LENGTH - 1] + "…"


def _pad_cell(text: str, width: int, align_right: bool) -> str:
    """Pad `text` to `width` terminal cells. East Asian characters occupy two."""
    padding = " " * (width - cell_len(text))
    return padding + text if align_right else text + padding


def _collapse_whitespace(value: object) -> str:
    return " ".join(sanitize_text(value).split())
