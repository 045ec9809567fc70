"""Calls the stages: with their config, under a stopwatch, and on several threads."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from regpipe.pipeline.config import PipelineConfig, Stages


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Runner:
    """One registration's threads and times. Use it as a context manager."""

    def __init__(self, config: PipelineConfig, stages: Stages) -> None:
        self.config, self.stages = config, stages
        self.threads = config.threads or available_cores()
        self.seconds = dict.fromkeys(Stages._fields, 0.0)
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(self.threads)

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def timed[Output](self, stage: str, function: Callable[..., Output], *arguments: Any) -> Output:
        started = time.perf_counter()
        output = function(*arguments)
        with self._lock:
            self.seconds[stage] += time.perf_counter() - started
        return output

    def stage(self, name: str, *arguments: Any) -> Any:
        return self.timed(name, getattr(self.stages, name), *arguments, getattr(self.config, name))

    def map[Item, Output](
        self, function: Callable[[Item], Output], items: Sequence[Item]
    ) -> list[Output]:
        """In order. `function` must not call `map` itself."""
        if self.threads == 1 or len(items) < 2:
            return [function(item) for item in items]
        return list(self._pool.map(function, items))
