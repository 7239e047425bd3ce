"""Progress on standard error: a bar in a terminal, a line per tenth in a job's log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn


@contextmanager
def progress_bar(name: str, total: int, unit: str) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each of `total` steps."""
    console = Console(stderr=True, markup=False, highlight=False)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    estimate = TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(*columns, estimate, console=console, disable=not console.is_terminal) as progress:
        bar = progress.add_task(name, total=total)

        def advance() -> None:
            progress.advance(bar)
            done = int(progress.tasks[0].completed)
            if not console.is_terminal and 10 * done // total > 10 * (done - 1) // total:
                console.print(f"{name}: {done}/{total} {unit}")

        yield advance
