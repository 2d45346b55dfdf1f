"""The report of how an import's files were parsed, and the formatting of values in messages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, SupportsInt

MAX_EXAMPLES = 10
_MAX_DUPLICATE_GROUPS = 20
_MAX_QUOTED_LENGTH = 60
_MAX_PADDED_WIDTH = 40


def quote_value(value: object) -> str:
    """Format `value` for a message: truncated, on one line, with terminal control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 3] + "...")


def format_count(count: SupportsInt, noun: str) -> str:
    """Format `count` with `noun` in the singular or plural, as in `1,200 rows`."""
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def format_examples(examples: Iterable[str]) -> str:
    """Join the first `MAX_EXAMPLES` of `examples`, with an ellipsis if there are more."""
    texts = list(islice(examples, MAX_EXAMPLES + 1))
    return "; ".join(texts[:MAX_EXAMPLES]) + ("; ..." if len(texts) > MAX_EXAMPLES else "")


class FileSummary(NamedTuple):
    content: str  # What the rows are, such as "companies".
    row_count: int


@dataclass(frozen=True)
class ColumnMapping:
    """The target field that a column was mapped to."""

    file: str
    column: str
    target_field: str
    details: str = ""


@dataclass(frozen=True)
class CellIssue:
    """The cells of one column that share a problem."""

    file: str
    column: str
    problem: str
    cell_count: int
    # The row number and text of up to `MAX_EXAMPLES` distinct cells.
    examples: list[tuple[int, str]]

    def format_message(self) -> str:
        examples = ", ".join(f"row {row} {quote_value(text)}" for row, text in self.examples)
        ellipsis = ", ..." if self.cell_count > len(self.examples) else ""
        location = f"{self.file}, column {quote_value(self.column)}"
        return f"{location}: {self.cell_count:,} {self.problem} ({examples}{ellipsis})"


@dataclass
class ParseReport:
    """The column mappings, invalid values and notes of one import."""

    files: dict[str, FileSummary] = field(default_factory=dict)
    columns: list[ColumnMapping] = field(default_factory=list)
    invalid_values: list[CellIssue] = field(default_factory=list)
    dangling_links: list[CellIssue] = field(default_factory=list)
    # Each group has the name and id of every row that describes one company.
    duplicate_groups: list[Sequence[tuple[str, str]]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Values that were imported although they may be wrong.
    warnings: list[str] = field(default_factory=list)

    def format_lines(self) -> list[str]:
        """Format the report as lines of plain text."""
        lines = [*self._format_file(file) for file in self.files]
        if self.invalid_values:
            lines.append("Values kept out of the models (companies keep them as ..._as_given):")
            lines += [f"  {issue.format_message()}" for issue in self.invalid_values]
        if self.dangling_links:
            lines.append("Links that stay unused until their company is imported:")
            lines += [f"  {issue.format_message()}" for issue in self.dangling_links]
        if self.duplicate_groups:
            lines += self._format_duplicates()
        lines += [f"Note: {note}" for note in self.notes]
        return lines + [f"Warning: {warning}" for warning in self.warnings]

    def _format_file(self, file: str) -> list[str]:
        summary = self.files[file]
        lines = [f"{file}: {summary.row_count:,} {summary.content}"]
        mappings = [mapping for mapping in self.columns if mapping.file == file]
        width = min(max((len(mapping.column) for mapping in mappings), default=0), _MAX_PADDED_WIDTH)
        for mapping in mappings:
            details = f" ({mapping.details})" if mapping.details else ""
            lines.append(f"  {mapping.column:<{width}} -> {mapping.target_field}{details}")
        return lines

    def _format_duplicates(self) -> list[str]:
        group_count = len(self.duplicate_groups)
        lines = [f"Duplicates or share classes, each group counted as one peer: {group_count:,}"]
        for group in self.duplicate_groups[:_MAX_DUPLICATE_GROUPS]:
            members = (f"{quote_value(name)} (id {company_id})" for name, company_id in group[:MAX_EXAMPLES])
            lines.append("  " + " = ".join(members))
        if group_count > _MAX_DUPLICATE_GROUPS:
            lines.append(f"  and {group_count - _MAX_DUPLICATE_GROUPS:,} more")
        return lines
