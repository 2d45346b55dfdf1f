"""A table of unparsed text cells, with the source row numbers that messages cite."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from peerscope.ingest import dates, numbers
from peerscope.ingest.report import MAX_EXAMPLES, CellIssue, quote_value
from peerscope.ingest.units import Unit
from peerscope_model.errors import InvalidInputError

_SAMPLE_SIZE = 5_000


@dataclass(frozen=True)
class RawTable:
    """The data rows of one file or sheet, under their column names."""

    file: str
    cells: pl.DataFrame
    # The 1-based number of each row, as a spreadsheet displays it.
    row_numbers: np.ndarray
    # Applies if no cell determines the decimal mark. None if both marks are equally likely.
    default_decimal_mark: str | None = "."
    # Whether the format has numeric types, whose text always has a decimal point.
    has_typed_numbers: bool = False
    sheet_name: str | None = None
    # Units stated outside the column names: for one column, and for all monetary columns.
    column_units: dict[str, Unit] = field(default_factory=dict)
    title_unit: Unit = field(default_factory=Unit)
    title: str = ""  # The text above the header.
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def decimal_mark(self) -> str | None:
        """The decimal mark that all columns agree on, or else the default."""
        if self.has_typed_numbers:
            return self.default_decimal_mark
        marks = {*numbers.detect_decimal_marks(cells) for cells in self._sample_columns()}
        return marks.pop() if len(marks) == 1 else self.default_decimal_mark

    @cached_property
    def date_order(self) -> dates.DateOrder | None:
        """The order of day and month that all columns agree on."""
        return dates.detect_date_order(
            *cells.filter(cells.str.contains(r"^\d\d?[-/.]\d\d?[-/.]\d")).unique()
            for cells in self._sample_columns()
        )

    def build_cell_error(self, column: str, index: int, problem: str, remedy: str) -> InvalidInputError:
        """Build the error for the cell at 0-based `index` of `column`."""
        row = int(self.row_numbers[index])
        message = f"{self.file}, row {row}, column {quote_value(column)}: {problem}"
        return InvalidInputError(message, remedy=remedy, field=column, file=self.file, row=row, column=column)

    def build_cell_issue(self, column: str, indexes: pl.Series, problem: str) -> CellIssue:
        """Build the report entry for the cells at 0-based `indexes` of `column`."""
        cells = self.cells.get_column(column)
        example_indexes = indexes.filter(cells[indexes].is_first_distinct())[:MAX_EXAMPLES]
        examples = [(int(self.row_numbers[index]), cells[index]) for index in example_indexes]
        return CellIssue(self.file, column, problem, len(indexes), examples)

    def _sample_columns(self) -> list[pl.Series]:
        return [cells.drop_nulls().head(_SAMPLE_SIZE) for cells in self.cells if cells.dtype == pl.String]
