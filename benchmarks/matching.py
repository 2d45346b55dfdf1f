"""Benchmark of `/match` against RapidFuzz over all stored names."""

import random
import time
from collections.abc import Callable, Iterator

import numpy as np
from rapidfuzz import fuzz, process, utils

from benchmarks.load import Row, Server, build_row
from peerscope_model.catalog import Catalog

ROW_COUNT = 10_000
ABSENT_SHARE = 0.2
REPEAT_COUNT = 3
# RapidFuzz's time is linear in the rows, so it is measured on this many and scaled.
BASELINE_ROW_COUNT = 512
SLOW_BASELINE_ROW_COUNT = 32
SCORE_CUTOFF = 85
_SUFFIXES = ("", "", " Inc.", ", LLC", " Ltd", " Holdings", " Inc. Common Stock")


def generate_names(stored_names: list[str]) -> list[str]:
    """Return respellings of stored names, and names of absent companies that are joined from two others."""
    generator, names = random.Random(0), []
    for name in generator.choices(stored_names, k=ROW_COUNT):
        if generator.random() < ABSENT_SHARE:
            name = f"{name.split()[0]} {generator.choice(stored_names).split()[-1]}"
        names.append(generator.choice((str, str, str.upper))(name + generator.choice(_SUFFIXES)))
    return names


def _time_scaled(function: Callable[[list[str]], object], names: list[str]) -> float:
    start_time = time.process_time()
    function(names)
    return (time.process_time() - start_time) * ROW_COUNT / len(names)


def measure_matching(server: Server, catalog: Catalog) -> Iterator[Row]:
    """Time one request of names. RapidFuzz runs in this process on one core, on preprocessed names."""
    stored_names = catalog.get_table(np.arange(catalog.row_count))["name"].drop_nulls().to_list()
    if not stored_names:
        yield build_row("`/match`", "not measured", note="requires names")
        return
    names, timings = generate_names(stored_names), []
    for _ in range(REPEAT_COUNT):
        start_time, initial_cpu = time.perf_counter(), server.read_cpu_seconds()
        server.http.post("/match", json={"rows": [{"name": name} for name in names]}).raise_for_status()
        timings.append((time.perf_counter() - start_time, server.read_cpu_seconds() - initial_cpu))
    seconds, cpu_seconds = sorted(timings)[REPEAT_COUNT // 2]
    yield build_row(f"`/match` of {ROW_COUNT:,}", f"{seconds:.2f} s", cpu=f"{cpu_seconds * 1e6:,.0f}")

    choices, queries = (list(map(utils.default_process, texts)) for texts in (stored_names, names))

    def extract_each(scorer: Callable[..., float]) -> Callable[[list[str]], object]:
        return lambda texts: [
            process.extractOne(text, choices, scorer=scorer, score_cutoff=SCORE_CUTOFF) for text in texts
        ]

    def compare_all(texts: list[str]) -> object:
        return process.cdist(
            texts, choices, scorer=fuzz.ratio, score_cutoff=SCORE_CUTOFF, dtype=np.uint8
        ).argmax(axis=1)

    for name, function, row_count in (
        ("`extractOne` with its default `WRatio`", extract_each(fuzz.WRatio), SLOW_BASELINE_ROW_COUNT),
        ("`extractOne` with `ratio`", extract_each(fuzz.ratio), BASELINE_ROW_COUNT),
        ("`cdist` with `ratio`", compare_all, BASELINE_ROW_COUNT),
    ):
        baseline_seconds = _time_scaled(function, queries[:row_count])
        note = f"scaled from {row_count} rows; `/match` is {baseline_seconds / seconds:.1f} times as fast"
        yield build_row(f"RapidFuzz {name}", f"{baseline_seconds:.1f} s", note=note)
