"""What regpipe 0.1.0 stored and documented keeps working. These tests use only its public names."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from regpipe.commands import main


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The working directory becomes a copy of the files that 0.1.0 wrote."""
    folder = shutil.copytree(Path(__file__).with_name("v1"), tmp_path / "v1")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def run():
    def succeed(command):
        outcome = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        return outcome

    return succeed
