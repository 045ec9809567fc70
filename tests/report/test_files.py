import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import regpipe
from regpipe.commands import main
from regpipe.io import ledger, write_points
from regpipe.report import check_report_path
from regpipe.report.alignment import ReportEdge, ReportScan, write_alignment_report
from regpipe.report.content import plain, significant


def register(*arguments):
    return CliRunner().invoke(main, ["register", *map(str, arguments)])


def test_a_report_changes_no_result(sample, result, tmp_path):
    outcome = register(*sample.files, "--json", "--report", tmp_path / "r.HTML")
    assert outcome.exit_code == 0
    assert json.loads(outcome.stdout)["transform"] == result.transform.tolist()
    assert "scan_a.ply → scan_b.ply" in (tmp_path / "r.HTML").read_text("utf-8")


def test_a_failure_gets_its_report_and_nothing_else(sample, tmp_path):
    write_points(tmp_path / "mm.ply", sample.source * 1000)
    files = "--report", tmp_path / "r.html", "-o", tmp_path / "out.ply"
    assert register(tmp_path / "mm.ply", sample.files[1], *files).exit_code == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == [ledger.NAME, "mm.ply", "r.html"]
    assert "different units" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(("name", "cause"), [("r.pdf", ".html or .png"), ("no/r.png", "folder")])
def test_a_bad_path_is_refused_before_the_scans_are_read(tmp_path, name, cause):
    outcome = register("absent.ply", "absent.ply", "--report", tmp_path / name)
    assert (outcome.exit_code, cause in outcome.stderr) == (1, True)


def test_a_report_lands_on_no_other_file(sample, tmp_path):
    scan, link = shutil.copy(sample.files[0], tmp_path), tmp_path / "r.html"
    link.symlink_to(scan)
    with pytest.raises(regpipe.OutputError, match="would overwrite"):
        check_report_path(link, [scan])
    same = tmp_path / "r.png"
    assert register(*sample.files, "--report", same, "--transform", same).exit_code == 2


def test_registering_without_a_report_loads_no_plotting_library(sample):
    code = (
        "import sys; from regpipe.commands import main; main(standalone_mode=False);"
        "print({'plotly', 'jinja2', 'matplotlib'} & sys.modules.keys())"
    )
    command = [sys.executable, "-c", code, "register", *sample.files]
    assert subprocess.check_output(command, text=True).endswith("set()\n")


@pytest.mark.filterwarnings("error")
def test_the_picture_shows_both_scans_whatever_their_names(sample, result, odd_names, tmp_path):
    names = "扫描\udcff\n.ply", odd_names[1]
    regpipe.write_report(tmp_path / "r.png", sample.source, sample.target, result, names)
    red, _, blue = np.array(Image.open(tmp_path / "r.png").convert("RGB"), int).T
    for panel in np.array_split(red - blue, 3)[:2]:
        assert min((panel > 80).mean(), (panel < -80).mean()) > 0.02


@pytest.mark.parametrize("placed", [0, 1])
def test_a_set_with_nothing_to_align(chain, tmp_path, placed):
    scans = chain(placed, 10)[0] + [ReportScan("lost.ply", np.empty((0, 3)), None, "It is empty.")]
    for name in ("r.html", "r.png"):
        write_alignment_report(tmp_path / name, scans, [], {})
    page = (tmp_path / "r.html").read_text("utf-8")
    assert '"verdict">Nothing joined<' in page
    assert "Add a scan that bridges the gap" in page
    assert "Left out. It is empty." in page
    assert Image.open(tmp_path / "r.png").width == 1500


def test_the_page_stays_under_10_mb_for_500_scans(chain, tmp_path):
    scans = [scan._replace(name="&" * 4000) for scan in chain(500, 400)[0]]
    matches = np.zeros((500, 2, 3))
    edges = [
        ReportEdge(i, i - j, True, 0.5, 1, matches) for j in range(1, 9) for i in range(j, 500)
    ]
    write_alignment_report(tmp_path / "r.html", scans, edges, {"register": 1.0})
    assert "shows 100,000 points" in (tmp_path / "r.html").read_text("utf-8")
    assert (tmp_path / "r.html").stat().st_size < 10**7


def test_names_keep_their_letters_and_lose_their_controls():
    assert plain("cafe\u0301\u202e\udcff\n.ply", 40) == "café\ufffd\ufffd\ufffd.ply"
    assert plain("a" * 50 + "_17.ply", 15) == "aaaaa…aa_17.ply"


def test_lengths_have_no_exponent():
    assert [significant(value, 2) for value in (163.0, 0.0000254, 0.0)] == ["160", "0.000025", "0"]
