import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import regpipe
from regpipe.report.alignment import ReportEdge, ReportScan, write_alignment_report

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs chromium on PATH")
PATIENCE = 120_000  # ms


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # Without a GPU, WebGL needs the software renderer.
        flags = ["--enable-unsafe-swiftshader", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=BROWSER, args=flags)


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens r.html, which must ask for no other file, raise no error and run no stray script."""
    page, address = browser.new_page(viewport={"width": 900, "height": 520}), tmp_path / "r.html"
    page.set_default_timeout(PATIENCE)
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())

    def load():
        page.goto(address.as_uri())
        return page

    yield load
    page.close()
    assert (requests, faults) == ([address.as_uri()], [])


def look(page):
    """The middle of the view, clear of its controls."""
    page.wait_for_selector("body[aria-busy=false]")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    shot = page.screenshot(clip={"x": 0, "y": 190, "width": 500, "height": 260})
    return np.array(Image.open(io.BytesIO(shot)).convert("RGB"), int)


def press(page, label):
    page.get_by_text(label, exact=True).click()
    return look(page)


def orange(image):
    return np.mean(image[..., 0] - image[..., 2] > 80)


def blue(image):
    return np.mean(image[..., 2] - image[..., 0] > 80)


def change(first, second):
    return np.mean(np.abs(first - second).max(axis=2) > 40)


def test_the_view_draws_switches_turns_and_zooms(sample, result, odd_names, open_report, tmp_path):
    clouds = sample.source[::3], sample.target[::3]
    regpipe.write_report(tmp_path / "r.html", *clouds, result, odd_names)
    page = open_report()
    home = look(page)
    assert min(orange(home), blue(home)) > 0.03
    assert page.inner_text("#verdict") == "Aligned"
    assert page.inner_text("#reason") == result.reason
    assert page.locator("#stages th").all_inner_texts() == list(result.stage_seconds)
    assert page.locator("#scans bdi").all_inner_texts() == list(odd_names)
    assert page.locator("img, b").count() == 0

    by_residual = press(page, "By residual")
    assert orange(by_residual) < orange(home) / 2
    assert page.is_visible("#scale")
    page.get_by_text("By scan").click()
    before = press(page, "Before")
    assert change(home, before) > 0.1
    assert change(before, press(page, "Matches")) > 0.002
    page.get_by_text("Matches", exact=True).click()
    assert change(home, press(page, "After")) < 0.001

    page.mouse.move(250, 320)
    page.mouse.down()
    page.mouse.move(330, 350, steps=2)
    page.mouse.up()
    turned = look(page)
    assert change(home, turned) > 0.1
    page.mouse.wheel(0, 1500)
    zoomed = look(page)
    assert change(turned, zoomed) > 0.1
    assert blue(zoomed) < blue(turned)
    press(page, "Before")
    assert change(zoomed, press(page, "After")) < 0.01, "a switch must keep the camera"
    assert change(home, press(page, "Reset view")) < 0.01

    page.uncheck("#scan-0 input")
    alone = look(page)
    assert (orange(alone), blue(alone) > blue(home)) == (0, True)
    rows, columns = np.nonzero(alone[..., 2] - alone[..., 0] > 80)
    page.mouse.move(int(columns[len(rows) // 2]), 190 + int(rows[len(rows) // 2]), steps=2)
    expect(page.locator("#pointed")).to_contain_text(odd_names[1], timeout=PATIENCE)


def test_a_set_shows_its_graph_and_what_was_left_out(chain, odd_names, open_report, tmp_path):
    scans, edges = chain(3, 2000)
    scans.append(ReportScan(odd_names[0], np.empty((0, 3)), None, odd_names[1]))
    edges.append(ReportEdge(3, 0, False, 0.1, 0.2))
    write_alignment_report(tmp_path / "r.html", scans, edges, {"register": 1.0})
    page = open_report()
    assert orange(look(page)) > 0.01
    assert page.inner_text("#verdict") == "3 of 4 placed"
    assert page.inner_text("#scan-3 p") == f"Left out. {odd_names[1]}"
    parts = "circle", ".left-out", ".kept", ".dropped"
    assert [page.locator(f"#graph {part}").count() for part in parts] == [4, 1, 2, 1]
    assert page.locator("img, b").count() == 0
    page.uncheck("#all")
    assert np.ptp(look(page), axis=(0, 1)).max() == 0
