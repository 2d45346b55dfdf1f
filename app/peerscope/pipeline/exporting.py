"""Export the store's data as a data directory that can be imported again without loss."""

import tempfile
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import polars.selectors as cs

from peerscope.store import Store
from peerscope.store.audit import Actor, AuditEvent, record_event
from peerscope_model.errors import InvalidInputError

REPLACED_FIGURES_PATH = Path("history", "figures.parquet")  # Relative to the data directory.


def write_csv(table: pl.DataFrame, path: Path) -> None:
    table = table.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
    # A leading quote stops a spreadsheet from running the text as a formula. The importer removes it.
    text_columns = cs.string(include_categorical=True) | cs.enum()
    table.lazy().with_columns(text_columns.cast(pl.String).str.replace(r"^('*[-=+@])", "'$1")).sink_csv(path)


def _write_parquet(table: pl.DataFrame, path: Path) -> None:
    # Every reader supports plain strings. They triple the table's size, so the conversion is streamed.
    table.lazy().with_columns((cs.categorical() | cs.enum()).cast(pl.String)).sink_parquet(path)


def export_store(
    store: Store, output_directory: Path, file_format: Literal["csv", "parquet"] = "csv"
) -> dict[str, int]:
    """Create `output_directory` atomically, and return the row count of each exported table."""
    output_directory = output_directory.resolve()
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise InvalidInputError(
            f"{output_directory} is not an empty directory.", remedy="Choose a new path.", field="folder"
        )
    # Exported verdicts would become ordinary relations, which their owners could no longer withdraw.
    dataset, replaced_figures = store.read_export()
    if dataset.companies.is_empty():
        raise InvalidInputError(
            "The store has no companies.", remedy="Check PEERSCOPE_HOME and the database."
        )
    tables = {
        "companies": dataset.companies,
        "relations": dataset.relations,
        "affiliations": dataset.affiliations,
        "parties": dataset.parties,
        "history": dataset.history,
        "exchange_rates": dataset.exchange_rates,
    }
    tables = {name: table for name, table in tables.items() if table.height}
    write_table = write_csv if file_format == "csv" else _write_parquet

    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=output_directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "data")
        staging_directory.mkdir()
        for name, table in tables.items():
            write_table(table, staging_directory / f"{name}.{file_format}")
        if dataset.vectors is not None:
            np.save(staging_directory / "vectors.npy", dataset.vectors)
        if replaced_figures.height:
            replaced_figures.write_parquet(staging_directory / REPLACED_FIGURES_PATH, mkdir=True)
        record_event(store.database, AuditEvent(Actor(), "export"))
        staging_directory.replace(output_directory)
    return {name: table.height for name, table in tables.items()}
