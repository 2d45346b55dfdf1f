"""The callback through which long-running work reports progress."""

from collections.abc import Callable

# Called with (stage, completed, total). It may raise an exception to cancel the work.
type ProgressCallback = Callable[[str, int, int], None]


def ignore_progress(stage: str, completed: int, total: int) -> None:
    """Discard a progress report. This is the default callback."""
