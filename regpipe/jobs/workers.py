"""Where tasks run: in threads, in local processes, or on a Dask cluster."""

import logging
import multiprocessing
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import lru_cache
from typing import Protocol

from regpipe.dependencies import needs_extra
from regpipe.errors import (
    OUT_OF_MEMORY,
    ConfigError,
    DependencyError,
    InputError,
    OutputError,
    is_out_of_memory,
)
from regpipe.jobs.provenance import pipeline_key
from regpipe.jobs.tasks import Job, Record, Task

_DIED = {"error": "its worker died each time; it may have run out of memory"}
_ATTEMPTS = 2
_CONNECT_SECONDS = 15
_POLL_SECONDS = 0.01
_NOTICE_SECONDS = 3  # without a worker
_LOG = logging.getLogger(__name__)


class Workers(Protocol):
    def run(self, job: Job, tasks: Sequence[Task]) -> Iterator[tuple[int, Record]]:
        """Each task's index and record, as they finish. A failed task's record has an `error`."""

    def close(self) -> None: ...


def _attempt(job: Job, task: Task) -> Record:
    try:
        return task.run(job)
    except ConfigError, DependencyError, OutputError:
        raise  # every other task would fail in the same way
    except InputError as error:
        return {"error": str(error)}
    except Exception as error:
        if is_out_of_memory(error):
            return {"error": OUT_OF_MEMORY}
        return {"error": " ".join(f"{type(error).__name__}: {error}".split())}


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it when it is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent)


class ThreadWorkers:
    """They start at once and need no `__main__` guard, but share Python's lock and its fate."""

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)

    def _run_one(self, job: Job, task: Task) -> Record:
        return _attempt(job, task)

    def run(self, job: Job, tasks: Sequence[Task]) -> Iterator[tuple[int, Record]]:
        futures = {
            self._threads.submit(self._run_one, job, task): i for i, task in enumerate(tasks)
        }
        for future in as_completed(futures):
            yield futures[future], future.result()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


class LocalWorkers(ThreadWorkers):
    """Each process is a pool of its own, so that its death fails no other process's task."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._idle: queue.SimpleQueue[ProcessPoolExecutor] = queue.SimpleQueue()
        for _ in range(count):
            self._idle.put(_new_process())

    def _run_one(self, job: Job, task: Task) -> Record:
        process = self._idle.get()
        try:
            for _ in range(_ATTEMPTS):
                try:
                    return process.submit(_attempt, job, task).result()
                except BrokenProcessPool:
                    process = _new_process()
            return _DIED
        finally:
            self._idle.put(process)

    def close(self) -> None:
        super().close()
        while not self._idle.empty():
            self._idle.get().shutdown()


@lru_cache(maxsize=8)
def _check_worker(job: Job) -> None:
    if not (job.cache / job.key).is_dir():
        raise ConfigError(f"a Dask worker cannot see {job.cache}; put it on a shared file system")
    try:
        key = pipeline_key(job.config)
    except InputError as error:
        raise ConfigError(f"on a Dask worker: {error}") from error
    if key != job.key:
        raise ConfigError(
            "a Dask worker has other code, weights or libraries than this machine; "
            "install the same versions there and restart it"
        )


def _attempt_remotely(job: Job, task: Task) -> Record:
    _check_worker(job)
    return _attempt(job, task)


class DaskWorkers:
    """The scheduler hands a dead worker's tasks to the others."""

    def __init__(self, address: str) -> None:
        with needs_extra("cluster"):
            from distributed import Client
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{address}: no Dask scheduler answers there ({error})") from error
        self._address = address

    def run(self, job: Job, tasks: Sequence[Task]) -> Iterator[tuple[int, Record]]:
        import distributed

        # In order, so that a worker still holds a scan when its next pair comes.
        futures = {
            self._client.submit(_attempt_remotely, job, task, pure=False, priority=-i): i
            for i, task in enumerate(tasks)
        }
        finished = distributed.as_completed(futures, loop=self._client.loop)
        for _ in futures:
            self._wait_until(finished.has_ready)
            future = next(finished)
            try:
                yield futures[future], future.result()
            except distributed.KilledWorker:
                yield futures[future], _DIED
            except CancelledError as error:
                raise InputError(
                    f"{self._address}: the scheduler was lost; run the command again to resume"
                ) from error

    def _wait_until(self, is_ready: Callable[[], bool]) -> None:
        """Say when there is no worker, and wait on: a cluster's workers come and go."""
        checked, alone = time.monotonic(), 0
        while not is_ready():
            time.sleep(_POLL_SECONDS)
            if time.monotonic() < checked + 1 or self._client.status != "running":
                continue
            checked = time.monotonic()
            with suppress(OSError):  # A lost scheduler cancels the tasks.
                alone = 0 if self._client.nthreads() else alone + 1
            if alone == _NOTICE_SECONDS:
                _LOG.warning(
                    "%s: the scheduler has no worker. Start one, or press Ctrl-C and resume later",
                    self._address,
                )

    def close(self) -> None:
        self._client.close()
