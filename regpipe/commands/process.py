"""What can go wrong with the process as a whole: its memory, its stdout, or a signal."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

import click

from regpipe.errors import OUT_OF_MEMORY, RegpipeError, is_out_of_memory


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except RegpipeError as error:
        raise click.ClickException(str(error)) from error
    except Exception as error:
        if is_out_of_memory(error):
            raise click.ClickException(OUT_OF_MEMORY) from error
        raise


@contextmanager
def cleaning_up_on_sigterm() -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, so that unfinished files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    stops: list[SystemExit] = []

    def stop(number: int, _: object) -> None:
        stops.append(SystemExit(128 + number))
        raise stops[0]

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
        if stops:  # A library's callback may have turned it into an error of its own.
            raise stops[0]


class _Stdout:
    """Keeps a failure for later, so that a closed pipe costs no output file."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._keeping_failure():
            try:
                self._stream.write(text)
            except UnicodeEncodeError:  # a file's name
                encoding = self._stream.encoding
                self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        with self._keeping_failure():
            self._stream.flush()

    @contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = error
            with suppress(OSError):  # Python flushes once more when it exits.
                os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


@contextmanager
def surviving_stdout() -> Iterator[None]:
    """The command runs to its end, and then fails if what it printed was lost."""
    if sys.stdout is None:  # closed from the start
        yield
        return
    stdout = _Stdout(sys.stdout)
    try:
        with redirect_stdout(stdout):
            yield
    finally:
        if stdout.failure:
            click.echo(f"Error: stdout cannot be written ({stdout.failure.strerror})", err=True)
    if stdout.failure:
        raise SystemExit(1)
