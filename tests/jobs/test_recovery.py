import errno
import importlib
import sys
from contextlib import closing

import numba
import numpy as np
import pytest

import regpipe
from regpipe.jobs import workers

KERNEL = "from regpipe.geometry.jit import kernel\n@kernel\ndef double(x):\n    return 2 * x\n"


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_a_damaged_kernel_cache_is_rebuilt(tmp_path, monkeypatch, damaged):
    (tmp_path / "one_kernel.py").write_text(KERNEL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def was_cached():
        double = importlib.import_module("one_kernel").double
        assert double(4) == 8
        del sys.modules["one_kernel"]
        return bool(double.stats.cache_hits)

    assert not was_cached()
    (file,) = tmp_path.rglob(damaged)
    file.write_bytes(b"")
    assert [was_cached(), was_cached()] == [False, True]


def test_a_damaged_or_full_alignment_cache_changes_no_result(sample, tmp_path, monkeypatch):
    expected = regpipe.align(sample.files, cache=tmp_path).transforms
    emptied, *torn = sorted(tmp_path.glob("*/*.npz"))
    emptied.write_bytes(b"")
    for file in torn:
        file.write_bytes(file.read_bytes()[:999] + b"torn" + file.read_bytes()[1003:])
    for record in tmp_path.glob("*/*.json"):
        record.write_text("[7]")
    np.testing.assert_allclose(regpipe.align(sample.files, cache=tmp_path).transforms, expected)

    def savez(path, _save=np.savez, **arrays):
        if path.is_relative_to(tmp_path):
            raise OSError(errno.ENOSPC, "No space left on device")
        _save(path, **arrays)

    monkeypatch.setattr(np, "savez", savez)
    found = regpipe.align(sample.files, cache=tmp_path / "full").transforms
    np.testing.assert_allclose(found, expected)


def test_a_cluster_without_workers_says_so_and_goes_on_when_one_joins(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_NOTICE_SECONDS", 1)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=0, processes=False, **options) as cluster,
        closing(workers.DaskWorkers(cluster.scheduler_address)) as pool,
    ):
        said = []

        def warning(message, *_):
            said.append(message)
            cluster.scale(1)

        monkeypatch.setattr(workers._LOG, "warning", warning)
        monkeypatch.setattr(workers, "_attempt_remotely", divmod)
        assert list(pool.run(7, [2])) == [(0, (3, 1))]
    assert len(said) == 1 and "has no worker" in said[0]
