"""Benchmark the live snapshot of PEERSCOPE_HOME, optionally building it first, and print Markdown tables."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks import ablation, agreement, build, encoding, serving, training, workspaces
from benchmarks.load import Row
from peerscope.pipeline.publishing import open_live_snapshot
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope_model.build import BuildOptions

PARTS = ("refresh", *serving.PARTS, "agreement", "encoding", "training", "workspaces", "ablation")


def _print_table(rows: Iterable[Row]) -> None:
    for index, row in enumerate(rows):
        if not index:
            print(f"\n| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(row.values())} |", flush=True)


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all but the last two"
    )
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--data", type=Path, help="a data directory to import and build")
    data.add_argument(
        "--generate", type=float, metavar="SHARE", help="a generated graph; 1 is CompanyKG's size"
    )
    parser.add_argument("--seconds", type=int, default=6, help="the duration of each load")
    parser.add_argument("--pgvector", metavar="URL", help="a Postgres with pgvector, for a temporary table")
    return parser


def main() -> None:
    parser, settings = _build_parser(), Settings.load()
    options = parser.parse_args()
    parts = set(options.parts or PARTS[:-2])
    if unknown_parts := parts - set(PARTS):
        parser.error(f"Unknown part {min(unknown_parts)!r}.")
    if options.data or options.generate:
        if settings.database_url or (settings.home.exists() and any(settings.home.iterdir())):
            parser.error("To build, set PEERSCOPE_HOME to a new directory and unset PEERSCOPE_DATABASE_URL.")
        with tempfile.TemporaryDirectory() as directory:
            if options.generate:  # In a subprocess, so that its memory is not attributed to a command.
                command = [sys.executable, "-m", "benchmarks.generate", directory]
                subprocess.run([*command, "--share", str(options.generate)], check=True)
            _print_table(build.measure_build(settings, options.data or Path(directory), "refresh" in parts))

    with Store.open(settings) as store:
        if (snapshot := open_live_snapshot(settings, store)) is None:
            parser.error("Build a snapshot first, or pass --data or --generate.")
        _print_table(serving.measure_serving(settings, snapshot, options.seconds, options.pgvector, parts))
        if "agreement" in parts:
            _print_table(agreement.measure_agreement(snapshot))
        if "encoding" in parts and not snapshot.manifest["own_vectors"]:
            _print_table(encoding.measure_encoding(store.read_dataset()[0], settings.text_model))
        if "training" in parts:
            _print_table(training.measure_training_step())
            _print_table(training.measure_sampling(snapshot, store.read_dataset()[0]))
        if "workspaces" in parts:
            _print_table(workspaces.measure_workspaces(settings, snapshot))
        if "ablation" in parts:
            build_options = BuildOptions(
                settings.text_model, settings.cache_directory, text_prefix=settings.text_prefix
            )
            _print_table(ablation.measure_ablation(store.read_dataset()[0], build_options))


main()
