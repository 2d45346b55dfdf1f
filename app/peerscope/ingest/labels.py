"""Read the label files of `peerscope evaluate`, in Peerscope's layout or the CompanyKG release's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from peerscope.ingest import dates, headers
from peerscope.ingest.files import build_file_error, split_filename, translate_read_errors
from peerscope.ingest.numbers import find_ambiguous_indexes
from peerscope.ingest.readers import is_table_file, read_tables
from peerscope.ingest.report import quote_value
from peerscope.ingest.table import RawTable
from peerscope.ingest.text import to_snake_case
from peerscope.ingest.units import Unit
from peerscope.ingest.validation import (
    describe_ambiguous_number,
    is_valid_date,
    list_distinct,
    map_cells,
    parse_amount_cells,
)
from peerscope_model.errors import InvalidInputError

# By task, the columns that hold company ids.
ID_COLUMNS = {
    "cr": ("target", "competitor"),
    "sp": ("a", "b"),
    "sr": ("target", "candidate0", "candidate1"),
    "valuation": ("id",),
    "buyers": ("target", "buyer"),
    "roll_forward": ("id",),
    "shocks": ("id",),
}
# By task, the other required columns. In `cr` and `buyers` each pair of ids is itself a label.
_LABEL_COLUMNS = {
    "sp": ("label",),
    "sr": ("label",),
    "valuation": ("equity_value",),
    "roll_forward": ("last_value", "equity_value", "last_as_of", "as_of"),
    "shocks": ("date", "change"),
}
_DATE_COLUMNS = ("last_as_of", "as_of", "date")
_AMOUNT_COLUMNS = ("last_value", "equity_value")
_COMPANYKG_COLUMNS = {"node_id0": "a", "node_id1": "b"}


def read_labels(directory: Path) -> dict[str, pl.DataFrame]:
    """Return the labels of each task that has a file in `directory`."""
    labels = {}
    for path in sorted(directory.iterdir()) if directory.is_dir() else ():
        stem = split_filename(path)[0]
        task = stem.removeprefix("eval_task_")
        if task not in ID_COLUMNS or not is_table_file(path):
            continue
        if task in labels:
            raise InvalidInputError(f"{directory} has two files of {task} labels.", remedy="Keep one.")
        read_table = _read_label_table if task == stem else _read_companykg_table
        labels[task] = _parse_label_table(task, read_table(path, _list_required_columns(task)))
    if not labels:
        remedy = f"Give a directory with any of {', '.join(f'{task}.csv' for task in ID_COLUMNS)}."
        raise InvalidInputError(f"There are no label files in {directory}.", remedy=remedy)
    return labels


def _list_required_columns(task: str) -> tuple[str, ...]:
    return (*ID_COLUMNS[task], *_LABEL_COLUMNS.get(task, ()))


def _read_label_table(path: Path, required_columns: Sequence[str]) -> RawTable:
    """Read the sheet that has the most `required_columns`, and convert its column names to snake_case."""
    tables = read_tables(
        path, lambda name: to_snake_case(name) in required_columns or headers.is_known_header(name)
    )
    table = max(
        tables, key=lambda table: len(set(map(to_snake_case, table.cells.columns)) & set(required_columns))
    )
    cells = table.cells.rename(to_snake_case)
    if missing := [name for name in required_columns if name not in cells.columns]:
        remedy = f"Give it the columns {', '.join(required_columns)}."
        raise InvalidInputError(f"{path.name} has no column {missing[0]!r}.", remedy=remedy, file=path.name)
    column_units = {to_snake_case(name): unit for name, unit in table.column_units.items()}
    return replace(table, cells=cells, column_units=column_units)


def _read_companykg_table(path: Path, required_columns: Sequence[str]) -> RawTable:
    """Read a task file of the release. If it has a `split` column, keep only the test rows."""
    with translate_read_errors(path):  # The file is plain Parquet despite its `.gz` suffix.
        cells = pl.read_parquet(path.read_bytes())
    cells = cells.rename(lambda name: _COMPANYKG_COLUMNS.get(name, name.removesuffix("_node_id")))
    if missing := [name for name in required_columns if name not in cells.columns]:
        raise build_file_error(
            path, f"the table has no column for {missing[0]}.", "Download the release again."
        )
    cells = cells.with_columns(pl.selectors.numeric().cast(pl.Int64, strict=False)).cast(pl.String)
    test_mask = (
        cells["split"] == "test" if "split" in cells.columns else pl.repeat(True, len(cells), eager=True)
    )
    return RawTable(
        path.name, cells.filter(test_mask), test_mask.arg_true().to_numpy() + 1, has_typed_numbers=True
    )


def _parse_label_table(task: str, table: RawTable) -> pl.DataFrame:
    required_columns, cells = _list_required_columns(task), table.cells
    if not len(table):
        raise InvalidInputError(
            f"{table.file} has no labels.", remedy="Add some, or remove it.", file=table.file
        )
    for name in required_columns:
        if len(null_indexes := cells[name].is_null().arg_true()):
            remedy = f"Fill in {', '.join(required_columns)}."
            raise table.build_cell_error(name, null_indexes[0], "the cell is empty.", remedy)
    if task == "cr":
        slices = pl.col("slice").str.to_lowercase() if "slice" in cells.columns else pl.lit(None, pl.String)
        pairs = cells.select(*required_columns, slice=slices)
        return pairs.unique(required_columns, keep="first", maintain_order=True)
    if task == "buyers":
        return cells.select(required_columns).unique(maintain_order=True)
    columns = (
        _parse_date_column(table, name) if name in _DATE_COLUMNS else _parse_number_column(task, table, name)
        for name in _LABEL_COLUMNS[task]
    )
    return cells.select(*ID_COLUMNS[task], *columns)


def _parse_date_column(table: RawTable, name: str) -> pl.Series:
    cells, remedy = table.cells[name], "Write it like 2011-06-30."
    try:
        iso_dates = {text: dates.parse_date(text, table.date_order) for text in list_distinct(cells)}
    except dates.AmbiguousDateError as error:
        problem = f"{quote_value(error.text)} is ambiguous: the day or the month may come first."
        raise table.build_cell_error(name, (cells == error.text).arg_true()[0], problem, remedy) from None
    values = map_cells(
        cells, {text: date for text, date in iso_dates.items() if date and is_valid_date(date)}
    )
    if len(indexes := values.is_null().arg_true()):
        raise table.build_cell_error(
            name, indexes[0], f"{quote_value(cells[indexes[0]])} is not a date.", remedy
        )
    return values.alias(name)


def _parse_number_column(task: str, table: RawTable, name: str) -> pl.Series:
    cells = table.cells[name]
    if table.decimal_mark is None and len(indexes := find_ambiguous_indexes(cells)):
        problem = describe_ambiguous_number(cells[indexes[0]])
        raise table.build_cell_error(name, indexes[0], problem, "Write it without a thousands separator.")
    unit = table.column_units.get(name, Unit()) | table.title_unit
    scale = unit.scale if name in _AMOUNT_COLUMNS else None
    amounts = parse_amount_cells(cells, table.decimal_mark or ".", scale or 1)
    values = amounts["value"]
    if name in _AMOUNT_COLUMNS:
        valid_mask, remedy = values.is_finite() & (values > 0), "Give a positive amount."
    elif name == "change":
        values = values.zip_with(amounts["percent"], values / 100) if unit.percent else values
        valid_mask, remedy = values.is_finite() & (values >= -1), "Give a fraction: -0.2 is a fall of 20%."
    else:
        valid_mask, remedy = values.is_in([0.0, 1.0]), "Give 0 or 1."
    if len(indexes := (~valid_mask.fill_null(False)).arg_true()):
        problem = f"{quote_value(cells[indexes[0]])} is not a valid label."
        raise table.build_cell_error(name, indexes[0], problem, remedy)
    if task == "sp" and values.n_unique() < 2:
        raise table.build_cell_error(
            name, 0, "all labels are the same.", "ROC AUC needs pairs of both classes."
        )
    return values.alias(name)
