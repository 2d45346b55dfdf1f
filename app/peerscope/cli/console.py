"""Terminal output and progress display. Text from data is never interpreted as markup or escape codes."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

lazy import rich.console
lazy import rich.progress

from peerscope_model.progress import ProgressCallback

LOG_INTERVAL_SECONDS = 10
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def sanitize_text(value: object) -> str:
    """Convert `value` to text, with `?` for each control character other than tab and newline."""
    return _CONTROL_CHARACTERS.sub("?", str(value))


def print_result(*lines: str) -> None:
    """Print `lines` to stdout."""
    print(sanitize_text("\n".join(lines)), flush=True)


def print_diagnostic(*lines: str) -> None:
    """Print the non-empty `lines` to stderr."""
    print(sanitize_text("\n".join(line for line in lines if line)), file=sys.stderr, flush=True)


def print_error(message: str, remedy: str = "") -> None:
    print_diagnostic(f"Error: {message}", remedy)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Cells are never wrapped or truncated, so ids can be copied and grepped."""
    table = [headers, *([sanitize_text("" if cell is None else cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    print_result(*("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in table))


class _ProgressLogger:
    """Logs a line when a stage starts, and then at most one every `LOG_INTERVAL_SECONDS`."""

    def __init__(self) -> None:
        self._stage = ""
        self._initial_count = 0
        self._start_time = 0.0
        self._last_log_time = 0.0

    def __call__(self, stage: str, completed: int, total: int) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._stage, self._initial_count = stage, completed
            self._start_time = self._last_log_time = now
            print_diagnostic(f"{stage}...")
        elif now - self._last_log_time > LOG_INTERVAL_SECONDS and self._initial_count < completed < total:
            self._last_log_time = now
            seconds_per_item = (now - self._start_time) / (completed - self._initial_count)
            remaining_time = timedelta(seconds=round(seconds_per_item * (total - completed)))
            print_diagnostic(f"{stage}: {completed:,} of {total:,}, {remaining_time} remaining")


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that reports stages on stderr: as bars in a terminal, otherwise as log lines."""
    if not sys.stderr.isatty():
        yield _ProgressLogger()
        return
    display = rich.progress.Progress(
        rich.progress.SpinnerColumn(finished_text="✓"),
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=rich.console.Console(stderr=True),
        redirect_stdout=False,
    )
    task_ids: dict[str, rich.progress.TaskID] = {}

    def complete_tasks() -> None:
        for task_id in task_ids.values():
            display.update(task_id, total=1, completed=1)

    def update_task(stage: str, completed: int, total: int) -> None:
        if stage not in task_ids:
            complete_tasks()
            task_ids[stage] = display.add_task(sanitize_text(stage))
        display.update(task_ids[stage], completed=completed, total=total)

    with display:
        yield update_task
        complete_tasks()
