import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from regpipe.commands import main
from regpipe.errors import OUT_OF_MEMORY
from regpipe.io import ply, read_points

# A command that prints, and then does what `transform` does.
PRINTING = """
import os, click, regpipe.io as io
from regpipe.commands import main
read = io.read_matrix
io.read_matrix = lambda path: click.echo(os.fsdecode(b"H\\xf6he")) or read(path)
main()
"""
STOPPED = """
import os, signal
from regpipe.commands import main
from regpipe.io import records
records.write_binary = lambda *_: os.kill(os.getpid(), signal.SIGTERM)
main()
"""
WORDS = ["transform", "a.xyz", "T.txt", "-o", "b.ply"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.xyz").write_text("1 2 3\n")
    np.savetxt("T.txt", np.eye(4))


def run(code, words=WORDS, **options):
    command = [sys.executable, "-c", code, *words]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **options)


def test_sigterm_leaves_no_partial_file():
    assert run(STOPPED).returncode == 128 + signal.SIGTERM
    assert sorted(path.name for path in Path().iterdir()) == ["T.txt", "a.xyz"]


@pytest.mark.parametrize("cause", ["Broken pipe", "No space left on device"])
def test_a_failing_stdout_costs_no_output(cause):
    unread, stdout = os.pipe()
    os.close(unread)
    with os.fdopen(stdout, "w") if cause == "Broken pipe" else Path("/dev/full").open("w") as out:
        result = run(PRINTING, stdout=out)
    assert (result.returncode, result.stderr) == (1, f"Error: stdout cannot be written ({cause})\n")
    assert read_points("b.ply").tolist() == [[1, 2, 3]]


def test_a_matrix_from_a_pipe_and_a_name_that_stdout_cannot_encode():
    words = [word.replace("T.txt", "/dev/stdin") for word in WORDS]
    options = {"stdout": subprocess.PIPE, "env": os.environ | {"PYTHONIOENCODING": "utf-8:strict"}}
    result = run(PRINTING, words, input="1 0 0 5 0 1 0 0 0 0 1 0\n", **options)
    assert (result.returncode, result.stdout) == (0, "H\\udcf6he\n")
    assert read_points("b.ply").tolist() == [[6, 2, 3]]


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        RuntimeError("can't start new thread"),
        ImportError("libx.so: failed to map segment from shared object"),
    ],
)
def test_out_of_memory_is_one_line(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(ply, "write_stream", fail)
    result = CliRunner().invoke(main, WORDS)
    assert (result.exit_code, result.stderr) == (1, f"Error: {OUT_OF_MEMORY}\n")


def test_open3d_without_memory_is_no_missing_package(tmp_path, monkeypatch):
    from regpipe.dependencies import import_open3d

    Path("open3d.py").write_text("raise OSError('libEGL.so.1: failed to map segment')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "open3d", raising=False)
    with pytest.raises(MemoryError):
        import_open3d()
