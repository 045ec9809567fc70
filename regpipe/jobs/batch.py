"""Run tasks on workers, and keep each result so that a killed run resumes."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from regpipe.errors import OutputError
from regpipe.io import atomic_path
from regpipe.io.folders import make_folder
from regpipe.jobs.provenance import pipeline_key
from regpipe.jobs.tasks import Job, Record, Task
from regpipe.jobs.workers import Workers
from regpipe.models.weights import weights_file
from regpipe.pipeline.config import PipelineConfig

Track = Callable[[Iterable[Any], int, str], Iterable[Any]]  # items, their number, a title


def untracked(items: Iterable[Any], total: int, title: str) -> Iterable[Any]:
    return items


class Batch:
    def __init__(
        self, config: PipelineConfig, cache: Path, workers: Workers, track: Track = untracked
    ) -> None:
        weights = config.describe.weights and str(weights_file(config.describe.weights).absolute())
        config = replace(config, threads=1, describe=replace(config.describe, weights=weights))
        self.job = Job(config, pipeline_key(config), cache.absolute())
        self.workers, self.track = workers, track
        make_folder(self.job.cache / self.job.key)

    def stored(self, task: Task) -> Record | None:
        try:
            record = json.loads(self.job.file(task, ".json").read_bytes())
        except OSError, ValueError:  # a power cut can leave an empty file
            return None
        return record if isinstance(record, dict) else None

    def has_arrays(self, task: Task) -> bool:
        """Whether the task's .npz is there and whole. A damaged one is removed."""
        path = self.job.file(task, ".npz")
        with suppress(OSError, ValueError, EOFError, BadZipFile), ZipFile(path) as arrays:
            if arrays.testzip() is None:
                return True
        path.unlink(missing_ok=True)
        return False

    def compute[AnyTask: Task](
        self, title: str | None, tasks: Iterable[AnyTask]
    ) -> dict[AnyTask, Record]:
        """Run each distinct task. Failures are not stored, so the next run tries them again."""
        distinct, records = list(dict.fromkeys(tasks)), {}
        if not distinct:
            return {}
        results = self.workers.run(self.job, distinct)
        for index, record in self.track(results, len(distinct), title) if title else results:
            records[distinct[index]] = record
            if "error" not in record:
                file = self.job.file(distinct[index], ".json")
                with suppress(OutputError), atomic_path(file) as path:  # It only saves time.
                    path.write_text(json.dumps(record))
        return records

    def run(self, title: str | None, tasks: Sequence[Task]) -> list[Record]:
        """Each task's record, in order: from the cache if it is there. A title shows progress."""
        stored = {task: self.stored(task) for task in tasks}
        computed = self.compute(title, (task for task in tasks if stored[task] is None))
        return [stored[task] or computed[task] for task in tasks]
