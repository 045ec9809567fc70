"""The report on one comparison."""

import base64
from pathlib import Path

from regpipe.comparison.result import Comparison
from regpipe.io.atomic import PathLike, atomic_path
from regpipe.report import colours, deviation_map
from regpipe.report import deviation_text as text
from regpipe.report.content import plain
from regpipe.report.output import check_report_path
from regpipe.report.page import templates
from regpipe.report.picture import as_png

_BADGES = {
    True: ("Passed", colours.STATUS["aligned"]),
    False: ("Failed", colours.STATUS["failed"]),
    None: ("Compared", colours.MUTED),
}


def write_comparison_report(
    path: PathLike, result: Comparison, names: tuple[str, str] = ("source", "target")
) -> None:
    """Write a page (.html) or a picture (.png) of the `result` of `compare`."""
    check_report_path(path)
    title = f"{plain(names[0], 40)} against {plain(names[1], 40)}"
    figures = text.figures(result) if result.compared else {}
    lines = [line for line in (text.outcome(result), f"Compared {text.coverage(result)}.") if line]
    if Path(path).suffix.lower() == ".png":
        row = "  ·  ".join(f"{name} {value}" for name, value in figures.items())
        content = as_png(lambda: deviation_map.draw(result, [title, *lines, row]))
    else:
        picture = base64.b64encode(as_png(lambda: deviation_map.draw(result))).decode()
        page = templates().get_template("deviations.html")
        content = page.render(
            title=title,
            badge=_BADGES[result.passed],
            lines=lines,
            figures=figures,
            picture=picture,
            drawn=len(result.sample),
            colours=colours,
        ).encode()
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
