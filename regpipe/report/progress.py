"""Progress on stderr, with the time left."""

import time
from collections.abc import Iterable, Iterator
from datetime import timedelta

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

_LOG_SECONDS = 30


def track[Item](items: Iterable[Item], total: int, title: str) -> Iterator[Item]:
    """A bar on a terminal, and a line every half minute in a log."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, speed_estimate_period=300) as progress:
        task, logged = progress.add_task(title, total=total), time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            progress.advance(task)
            if not console.is_terminal and time.monotonic() > logged + _LOG_SECONDS:
                left = timedelta(seconds=progress.tasks[0].time_remaining or 0)
                console.print(f"{title}: {done} of {total}, {left} left")
                logged = time.monotonic()
