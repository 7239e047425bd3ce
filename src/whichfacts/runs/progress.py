"""Progress on standard error: one live line in a terminal, a few plain ones in a job's log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from whichfacts.core.errors import printable, tell

_PLAIN_LINES = 4

_show: ContextVar[Callable[[str], None]] = ContextVar("whichfacts progress", default=tell)


@contextmanager
def progress_bar(name: str, total: int, unit: str) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each of `total` steps."""
    estimate = TimeRemainingColumn(elapsed_when_finished=True)
    with _live(BarColumn(), MofNCompleteColumn(), TextColumn(unit), estimate) as progress:
        bar = progress.add_task(printable(name), total=total)

        def advance() -> None:
            progress.advance(bar)
            done = int(progress.tasks[0].completed)
            part, part_before = (_PLAIN_LINES * steps // total for steps in (done, done - 1))
            if progress.disable and part > part_before:
                tell(f"{name}: {done}/{total} {unit}")

        yield advance


@contextmanager
def status_line() -> Iterator[None]:
    """The line that `show` writes, for work whose length is not known beforehand."""
    progress = _live(TimeElapsedColumn(), transient=True)
    line = progress.add_task("", total=None)
    seen: set[str] = set()

    def update(text: str) -> None:
        if not progress.disable:
            progress.update(line, description=printable(text))
            progress.start()
        elif text not in seen:
            seen.add(text)
            if len(seen).bit_count() == 1:  # the first, second, fourth, eighth and so on
                tell(text)

    token = _show.set(update)
    try:
        yield
    finally:
        _show.reset(token)
        if progress.live.is_started:
            progress.stop()


def show(text: str) -> None:
    """Say how far the work within `status_line` is, in the place of what was said before."""
    _show.get()(text)


def _live(*columns: ProgressColumn, transient: bool = False) -> Progress:
    console = Console(stderr=True, markup=False, highlight=False)
    return Progress(
        TextColumn("{task.description}", markup=False),
        *columns,
        console=console,
        transient=transient,
        redirect_stdout=sys.stdout.isatty(),  # results must reach a pipe
        disable=not console.is_interactive,
    )
