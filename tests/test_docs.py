"""The manual's examples run as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from regpipe.commands import main
from regpipe.config import load_config
from regpipe.pipeline.config import PipelineConfig

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def checkout(sample, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    for file in sample.files:
        shutil.copy(file, tmp_path / "data")
    monkeypatch.chdir(tmp_path)


def test_the_readmes_commands(checkout):
    lines = "".join(blocks("README.md", "sh")).splitlines()
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("regpipe ")]
    assert [command[1] for command in commands] == ["register", "align"]
    for command in commands:
        outcome = CliRunner().invoke(main, command[1:])
        assert outcome.exit_code == 0, outcome.output
        assert Path(command[command.index("-o") + 1]).is_file()


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/maps.md"])
def test_python_examples(checkout, sample, page):
    names = {}
    assert blocks(page, "python")
    for block in blocks(page, "python"):
        exec(block, names)
        for result in [names["result"], *names.get("results", [])]:
            np.testing.assert_allclose(result.transform, sample.truth, atol=0.02)


def test_the_listed_defaults_are_the_defaults():
    (listed,) = blocks("docs/api.md", "yaml")
    assert load_config(PipelineConfig(), yaml.safe_load(listed)) == PipelineConfig()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
