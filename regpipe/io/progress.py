"""Tells a front end how far a pass over a large file has come."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from regpipe.io.stream import Chunk

LARGE = 2_000_000  # points; fewer take too little time to watch

# Takes a title and a number of rows, and gives the function that counts rows as done.
Watcher = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]

_watchers: list[Watcher] = []  # not a context variable, since scans are read on other threads


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


def counting(title: str, count: int) -> AbstractContextManager[Callable[[int], None]]:
    """For work on so many points that is no pass over a file."""
    return _watchers[-1](title, count) if _watchers else nullcontext(lambda done: None)


def watched(chunks: Iterable[Chunk], title: str, count: int) -> Iterator[Chunk]:
    remaining = iter(chunks)
    if _watchers and count >= LARGE:
        yield (first := next(remaining))  # A look at the first chunk is no pass.
        with _watchers[-1](title, count) as advance:
            advance(len(first.points))
            for chunk in remaining:
                yield chunk
                advance(len(chunk.points))
    yield from remaining
