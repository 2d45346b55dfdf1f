"""Time and peak memory of an import and a build, and of a refresh in which 1% of companies changed."""

import os
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import polars as pl
import torch

from benchmarks.load import PEERSCOPE_COMMAND, Row
from peerscope.ingest.companykg import is_release
from peerscope.settings import Settings
from peerscope.store.database import SQLITE_FILENAME

GB = 1 << 30


def _measure_command(step: str, settings: Settings, *arguments: str) -> Row:
    start_time, env = time.monotonic(), os.environ | settings.export_environment()
    process = subprocess.Popen([*PEERSCOPE_COMMAND, *arguments], env=env, stdout=2)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{step} failed with wait status {status}.")
    return {
        "Step": step,
        "Seconds": f"{time.monotonic() - start_time:,.0f}",
        "CPU seconds": f"{usage.ru_utime + usage.ru_stime:,.0f}",
        "Peak memory, GB": f"{usage.ru_maxrss * 1024 / GB:.1f}",
    }


def _write_changed_copy(data_directory: Path, output_directory: Path) -> None:
    """Copy the data with a different vector or description for every hundredth company."""
    for path in data_directory.iterdir():
        if path.name.startswith("nodes_feature_"):
            vectors = torch.load(path, weights_only=True)
            vectors[::100] += vectors[::100].roll(1, dims=0) / 2
            torch.save(vectors, output_directory / path.name)
        elif path.name.startswith("companies.csv"):
            table, text = pl.read_csv(path, infer_schema=False), pl.col("description")
            is_changed = pl.int_range(pl.len()) % 100 == 0
            description = pl.when(is_changed).then("Now: " + text.fill_null("")).otherwise(text)
            table.with_columns(description=description).write_csv(output_directory / "companies.csv")
        elif path.name.startswith("companies."):
            raise RuntimeError(f"The refresh benchmark requires companies in CSV, not {path.name}.")
        else:
            (output_directory / path.name).symlink_to(path.resolve())


def _add_segment_column(settings: Settings) -> None:
    """Give filters a column, which the CompanyKG layout lacks."""
    with closing(sqlite3.connect(settings.home / SQLITE_FILENAME)) as store, store:
        store.execute("UPDATE companies SET attributes = json_object('segment', id * 7919 % 1000)")


def measure_build(settings: Settings, data_directory: Path, refresh: bool) -> Iterator[Row]:
    """Import and build into `settings.home`, which must be empty."""
    source = ("--source", "benchmark")
    yield _measure_command("Import", settings, "import", str(data_directory), *source)
    if is_release(data_directory):
        _add_segment_column(settings)
    yield _measure_command("First build", settings, "build")
    if refresh:
        with tempfile.TemporaryDirectory() as changed_directory:
            _write_changed_copy(data_directory, Path(changed_directory))
            yield _measure_command("Import, 1% changed", settings, "import", changed_directory, *source)
        if is_release(data_directory):
            _add_segment_column(settings)
        yield _measure_command("Rebuild", settings, "build")
