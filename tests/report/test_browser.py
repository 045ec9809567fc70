import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import regpipe
from regpipe.alignment.quality import Link, Quality
from regpipe.geometry.transforms import invert, rigid
from regpipe.pipeline.result import Verdict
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
    page = browser.new_page(viewport={"width": 900, "height": 520}, has_touch=True)
    address = tmp_path / "r.html"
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


def magenta(image):
    return np.mean(np.minimum(image[..., 0], image[..., 2]) - image[..., 1] > 80)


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
    assert page.locator("img:not(#stills img), b").count() == 0

    by_residual = press(page, "By residual")
    assert orange(by_residual) < orange(home) / 2
    assert page.is_visible("#scale")
    page.get_by_text("By scan", exact=True).click()
    before = press(page, "Before")
    assert change(home, before) > 0.1
    assert magenta(press(page, "Matches")) > 0.01 > magenta(before)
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
    assert page.locator("img:not(#stills img), b").count() == 0
    page.uncheck("#all")
    assert np.ptp(look(page), axis=(0, 1)).max() == 0


def floor(height=0.0):
    grid = np.mgrid[0:2:0.05, 0:2:0.05].reshape(2, -1).T
    return np.c_[grid, np.full(len(grid), height)]


def swipe(page, starts, stops):
    """Moves a finger from each start to its stop."""
    session = page.context.new_cdp_session(page)
    for kind, places in [("touchStart", starts), ("touchMove", stops), ("touchEnd", [])]:
        fingers = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    image, camera = look(page), page.evaluate("camera()")
    eye, centre = (np.array([camera[part][axis] for axis in "xyz"]) for part in ("eye", "center"))
    return image, eye - centre, centre


def test_fingers_zoom_pan_turn_and_read_values(open_report, tmp_path):
    down = rigid(np.eye(3), np.array([0, 0, -0.01]))
    scans = [ReportScan("a", floor(), np.eye(4)), ReportScan("b", floor(0.01), down)]
    write_alignment_report(tmp_path / "r.html", scans, [ReportEdge(1, 0, True, 1, 1)], {})
    page = open_report()
    look(page)
    box = page.locator("#view").bounding_box()
    x, y = box["width"] / 2, box["y"] + box["height"] / 2

    def value():
        page.touchscreen.tap(x, y)
        return page.inner_text("#pointed").partition(": ")[2]

    assert value() == "residual 0"
    press(page, "Before")
    assert float(value().split()[1]) == pytest.approx(0.01, abs=0.001)
    page.uncheck("#scan-0 input")
    assert value() == "no overlap", "a hidden scan gives no residuals"

    home, back, centre = swipe(page, [(x, y)], [(x, y)])
    near, zoomed, _ = swipe(page, [(x - 30, y), (x + 30, y)], [(x - 120, y), (x + 120, y)])
    np.testing.assert_allclose(zoomed, back / 4, atol=0.01)
    assert blue(near[40:180, 150:350]) > 0.8 * blue(home[40:180, 150:350]) > 0.05, "points grow"
    _, panned, moved = swipe(page, [(x - 30, y), (x + 30, y)], [(x + 30, y), (x + 90, y)])
    np.testing.assert_allclose(panned, zoomed, atol=0.01)
    assert moved[0] < centre[0] - 0.05
    _, turned, still = swipe(page, [(x, y)], [(x + 80, y)])
    np.testing.assert_allclose(still, moved, atol=0.01)
    assert turned[0] < -0.3 * np.linalg.norm(turned)


def is_whole(page, selector):
    """Whether nothing of an element is scrolled or pushed out of sight."""
    return page.eval_on_selector(
        selector,
        """(box) => [...box.querySelectorAll("span, li")].every((part) => {
            const [inner, outer] = [part, box].map((each) => each.getBoundingClientRect());
            const right = Math.min(outer.right, innerWidth);
            return inner.left >= outer.left && inner.right <= right && inner.bottom <= outer.bottom;
        })""",
    )


def test_a_doubtful_pose_at_map_coordinates_is_whole_marked_and_copied(
    sample, result, open_report, tmp_path
):
    far = rigid(np.eye(3), np.array([512_345.0, 5_412_345.0, 310.0]))
    transform = far @ result.transform @ invert(far)
    doubtful = replace(result, transform=transform, verdict=Verdict.AMBIGUOUS)
    clouds = (cloud[::20] + far[:3, 3] for cloud in (sample.source, sample.target))
    regpipe.write_report(tmp_path / "r.html", *clouds, doubtful)
    page = open_report()
    assert "--init" in page.inner_text("#advice")
    assert "Not to be trusted" in page.inner_text("#pose")
    assert is_whole(page, "#transform")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_text("Copy anyway").click()
    expect(page.locator("#copy")).to_have_text("Copied", timeout=PATIENCE)
    for text in page.evaluate("navigator.clipboard.readText()"), page.inner_text("#transform"):
        np.testing.assert_allclose(np.array(text.split(), float), transform.ravel(), 0, 1e-8)


def test_a_printed_page_is_complete(chain, open_report, tmp_path):
    scans, edges = chain(2, 2000)
    scans += [ReportScan(f"lost {i}", np.empty((0, 3)), None, "It is empty.") for i in range(30)]
    write_alignment_report(tmp_path / "r.html", scans, edges, {"register": 1.0})
    page = open_report()
    look(page)
    page.emulate_media(media="print")
    assert is_whole(page, "#scans")
    assert is_whole(page, "aside")
    assert "in the scans' units" in page.inner_text("#scale")
    assert page.is_visible("#scale .ramp")
    for part in ("#verdict", "#scale .ramp"):  # whose backgrounds a printer would else drop
        expect(page.locator(part)).to_have_css("print-color-adjust", "exact")
    stills = np.array(
        Image.open(io.BytesIO(page.locator("#stills").screenshot())).convert("RGB"), int
    )
    assert min(orange(stills), blue(stills)) > 0.01


def test_a_link_shows_its_own_residuals_and_a_slice_shows_less(odd_names, open_report, tmp_path):
    scans = [
        ReportScan(name, floor(h), np.eye(4)) for name, h in zip(odd_names, (0, 0.01), strict=True)
    ]
    scans.append(ReportScan("c", floor(0.002), np.eye(4)))
    links = [Link(1, 0, 1, 0.01, 0.001, None, None), Link(2, 0, 1, 0.002, None, None, None)]
    quality = Quality(links, [0.0, 0.001, 0.001], 0.005, "metre")
    edges = [ReportEdge(2, 0, True, 1, 1), ReportEdge(2, 1, True, 1, 1)]
    write_alignment_report(tmp_path / "r.html", scans, edges, {}, quality)
    page = open_report()
    look(page)
    assert page.inner_text("#verdict") == "3 of 3 placed · Fail"
    assert page.locator("#links bdi").all_inner_texts() == [*odd_names[::-1], "c", odd_names[0]]
    assert page.locator("#links td:last-child").all_inner_texts() == ["fail", "pass"]
    assert page.locator("img:not(#stills img), b").count() == 0
    box = page.locator("#view").bounding_box()
    for link in links:
        page.check(f"#links input[value='{link.source} {link.target}']")
        look(page)
        page.touchscreen.tap(box["width"] / 2, box["y"] + box["height"] / 2)
        assert float(page.inner_text("#pointed").split()[-1]) == pytest.approx(
            link.residual, abs=6e-4
        )
        assert page.locator("#scans input:checked").count() == 2
    page.check("#all")
    page.get_by_text("Slice", exact=True).click()
    for height, scan in [("0.1", 0), ("0.5", 2), ("0.9", 1)]:
        page.fill("[name=height]", height)
        assert page.evaluate("shownScans().filter((s) => s.rows.length).map((s) => s.index)") == [
            scan
        ]
