import importlib
import shutil
from contextlib import closing

import pytest

from regpipe.api import pipeline_config
from regpipe.errors import ConfigError
from regpipe.jobs import provenance, workers
from regpipe.jobs.batch import Batch
from regpipe.jobs.provenance import pipeline_key
from regpipe.jobs.tasks import Fragment, Job, Survey
from regpipe.models.weights import DEFAULT_WEIGHTS, load_weights, save_weights

TASKS = """
import os
from dataclasses import dataclass

@dataclass(frozen=True)
class Invert:
    number: int

    def run(self, job):
        if self.number < 0:
            os._exit(1)
        return {"value": 1 / self.number}
"""


def test_neither_an_exception_nor_a_dead_worker_ends_a_batch(tmp_path, monkeypatch):
    (tmp_path / "fragile_tasks.py").write_text(TASKS)
    monkeypatch.syspath_prepend(tmp_path)
    tasks = [importlib.import_module("fragile_tasks").Invert(n) for n in (2, 0, -1, 4)]
    with closing(workers.LocalWorkers(1)) as pool:
        batch = Batch(pipeline_config(), tmp_path, pool)
        records = batch.run("", tasks)
    assert [record.get("value") for record in records] == [0.5, None, None, 0.25]
    assert "ZeroDivisionError" in records[1]["error"]
    assert "died" in records[2]["error"]
    assert [batch.stored(task) is None for task in tasks] == [False, True, True, False]


def test_the_key_follows_config_and_weights_but_not_threads_or_paths(tmp_path):
    copy, key = shutil.copy(DEFAULT_WEIGHTS, tmp_path / "copy"), pipeline_key(pipeline_config())
    assert pipeline_key(pipeline_config(threads=3, weights=copy)) == key
    assert pipeline_key(pipeline_config(effort="low")) != key
    weights = load_weights(copy)
    weights.training["note"] = "changed"
    save_weights(copy, weights)
    assert pipeline_key(pipeline_config(weights=copy)) != key


@pytest.mark.parametrize("name", ["graph.py", "calibration.json"])
def test_the_key_follows_the_code(tmp_path, monkeypatch, name):
    monkeypatch.setattr(provenance, "_PACKAGE", tmp_path)
    keys = set()
    for text in "12":
        (tmp_path / name).write_text(text)
        keys.add(pipeline_key(pipeline_config()))
    assert len(keys) == 2


def test_a_task_is_stored_by_its_scans_content(tmp_path):
    job = Job(pipeline_config(), "key", tmp_path)
    for name, text in {"a": "same", "b": "same", "c": "other"}.items():
        (tmp_path / name).write_text(text)
    a, b, c, moved = (
        job.file(Survey(Fragment.of(tmp_path / name, seed)), ".json")
        for name, seed in [("a", None), ("b", None), ("c", None), ("a", 0)]
    )
    assert a == b
    assert len({a, c, moved}) == 3


def test_a_remote_worker_must_share_the_cache_and_the_code(tmp_path):
    job = Job(pipeline_config(), "from other code", tmp_path)
    with pytest.raises(ConfigError, match="shared file system"):
        workers._attempt_remotely(job, None)
    (tmp_path / job.key).mkdir()
    with pytest.raises(ConfigError, match="other code"):
        workers._attempt_remotely(job, None)
