"""A report as one HTML file that needs no network."""

import base64
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from regpipe.report import colours
from regpipe.report.content import Report, duration, plain
from regpipe.report.matrix_text import matrix_text
from regpipe.report.pair_graph import lay_out
from regpipe.report.scene import STATES, Scene, build_scene

_STEPS = 32767  # of a coordinate from 0 to 1
_LEVELS = 254  # of light and residuals; one more marks a point outside the overlap
_LISTED_SCANS = 1000


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(np.round(values).astype(dtype).tobytes()).decode()


def _view_data(scene: Scene) -> dict[str, Any]:
    """What view.js reads. It holds no names: those stand once, as text in the page."""
    indices, counts = np.unique(scene.owners, return_counts=True)
    return {
        "steps": _STEPS,
        "levels": _LEVELS,
        "scans": [
            [index, count, colours.scan_colour(index)]
            for index, count in zip(indices.tolist(), counts.tolist(), strict=True)
        ],
        "positions": {
            state: [_packed(axis * _STEPS, "<i2") for axis in points.T]
            for state, points in zip(STATES, scene.positions, strict=True)
        },
        "light": _packed(scene.light * _LEVELS, "u1"),
        "residuals": _packed(np.nan_to_num(scene.residuals * _LEVELS, nan=_LEVELS + 1), "u1"),
        "worstResidual": scene.worst_residual,
        "matches": dict(zip(STATES, scene.matches.round(5).tolist(), strict=True)),
        "matchOwners": scene.match_owners.tolist(),
        "colours": {
            "residuals": colours.RESIDUALS,
            "noOverlap": colours.NO_OVERLAP,
            "ink": colours.INK,
            "darkest": colours.DARKEST,
        },
    }


def render(report: Report) -> bytes:
    scene = build_scene(report)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(plain=plain, duration=duration, matrix=matrix_text)
    left_out_first = sorted(enumerate(report.scans), key=lambda row: row[1].transform is not None)
    page = templates.get_template("page.html").render(
        report=report,
        scene=scene,
        colours=colours,
        listed=left_out_first[:_LISTED_SCANS],
        graph=lay_out(report) if report.transform is None else None,
        data=_view_data(scene),
        plotly=get_plotlyjs(),
        style=files(__name__).joinpath("page.css").read_text("utf-8"),
        script=files(__name__).joinpath("view.js").read_text("utf-8"),
    )
    return page.encode()
