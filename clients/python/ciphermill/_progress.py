"""Progress bars that appear only on a terminal, and only once work has proved slow."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.progress import Progress, TaskID

_DELAY_S = 0.5


@cache
def _display() -> Progress:
    """One display for the process, since a terminal has room for only one."""
    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def progress_bar(description: str, enabled: bool = True) -> Iterator[Callable[[float], None]]:
    """A function to call with the share of the work that is done."""
    start = time.monotonic()
    task: TaskID | None = None

    def show(share: float) -> None:
        nonlocal task
        if not enabled or time.monotonic() - start < _DELAY_S or not _display().console.is_terminal:
            return
        if task is None:
            task = _display().add_task(description, total=1)
            _display().start()
        _display().update(task, completed=share)

    try:
        yield show
    finally:
        if task is not None:
            _display().remove_task(task)
            if not _display().tasks:
                _display().stop()
