"""A report as one HTML file that needs no network."""

import base64
import io
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from PIL import Image
from plotly.offline import get_plotlyjs

from regpipe.report import colours
from regpipe.report.content import Report, duration, listed_links, plain, significant
from regpipe.report.matrix_text import matrix_text
from regpipe.report.pair_graph import lay_out
from regpipe.report.quality import length_text, result_text
from regpipe.report.scene import (
    SLICE_HEIGHT,
    SLICE_SHARE,
    STATES,
    WORST_RESIDUAL,
    Scene,
    build_scene,
)
from regpipe.report.splats import paints, splat

_STEPS = 32767  # of a coordinate from 0 to 1
_LEVELS = (
    254  # of light, and of distances up to a voxel; one more marks a point outside the overlap
)
_LISTED_SCANS = 1000
_SCRIPTS = "view.js", "touch.js", "links.js"
_STILL = 300, 280  # pixels, which `splat` doubles: sharp at three across a sheet of A4


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(np.round(values).astype(dtype).tobytes()).decode()


def _packed_distances(row: np.ndarray) -> str:
    return _packed(np.nan_to_num(row.clip(0, 1) * _LEVELS, nan=_LEVELS + 1), "u1")


def _view_data(scene: Scene) -> dict[str, Any]:
    """What view.js reads. It holds no names: those stand once, as text in the page."""
    indices, counts = np.unique(scene.owners, return_counts=True)
    return {
        "steps": _STEPS,
        "levels": _LEVELS,
        "scans": [
            [index, count, colours.scan_colour(index), scene.neighbours[index]]
            for index, count in zip(indices.tolist(), counts.tolist(), strict=True)
        ],
        "positions": {
            state: [_packed(axis * _STEPS, "<i2") for axis in points.T]
            for state, points in zip(STATES, scene.positions, strict=True)
        },
        "light": _packed(scene.light * _LEVELS, "u1"),
        "distances": {
            state: list(map(_packed_distances, rows))
            for state, rows in zip(STATES, scene.distances, strict=True)
        },
        "linkDistances": {
            f"{own} {other}": _packed_distances(row)
            for (own, other), row in scene.link_distances.items()
            if other not in scene.neighbours[own]
        },
        "plan": scene.plan.tolist(),
        "sliceShare": SLICE_SHARE,
        "worstDistance": WORST_RESIDUAL * _LEVELS,
        "worstResidual": scene.worst_residual,
        "matches": dict(zip(STATES, scene.matches.round(5).tolist(), strict=True)),
        "matchOwners": scene.match_owners.tolist(),
        "colours": {
            "residuals": colours.RESIDUALS,
            "noOverlap": colours.NO_OVERLAP,
            "match": colours.MATCH,
            "darkest": colours.DARKEST,
        },
    }


def _still(points: np.ndarray, paint: np.ndarray) -> str:
    image, packed = Image.fromarray(splat(points, paint, *_STILL)[0][::-1]), io.BytesIO()
    image.quantize(method=Image.Quantize.FASTOCTREE).save(packed, "png")
    return f"data:image/png;base64,{base64.b64encode(packed.getvalue()).decode()}"


def _stills(scene: Scene, with_slice: bool) -> dict[str, str]:
    """What is printed in place of the 3D view, since browsers print a WebGL canvas blank."""
    if not len(scene.owners):
        return {}
    (before, after), (by_scan, by_residual) = scene.positions, paints(scene)
    first = "Before, drawn closer" if scene.pulled_together else "Before, as given"
    stills = {
        first: _still(before, by_scan),
        "After, by scan": _still(after, by_scan),
        "After, by residual": _still(after, by_residual),
    }
    if with_slice and (inside := scene.in_slice()).any():
        stills["Slice, from above"] = _still(after[inside] @ scene.plan.T, by_scan[inside])
    return stills


def _matrix_cells(transform: np.ndarray) -> list[list[str]]:
    """Padded by column, so that all rows wrap alike where they are too long for one line."""
    rows = [line.split() for line in matrix_text(transform).splitlines()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [list(map(str.rjust, row, widths, strict=True)) for row in rows]


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        plain=plain,
        duration=duration,
        significant=significant,
        matrix=matrix_text,
        cells=_matrix_cells,
        length_text=length_text,
        result=result_text,
    )
    return environment


def render(report: Report) -> bytes:
    scene = build_scene(report)
    left_out_first = sorted(enumerate(report.scans), key=lambda row: row[1].transform is not None)
    page = (
        templates()
        .get_template("page.html")
        .render(
            report=report,
            scene=scene,
            colours=colours,
            listed=left_out_first[:_LISTED_SCANS],
            graph=lay_out(report) if report.transform is None else None,
            stills=_stills(scene, report.transform is None),
            quality=report.quality,
            links=listed_links(report),
            slice_height=SLICE_HEIGHT,
            data=_view_data(scene),
            plotly=get_plotlyjs(),
            style=files(__name__).joinpath("page.css").read_text("utf-8"),
            script="\n".join(
                files(__name__).joinpath(name).read_text("utf-8") for name in _SCRIPTS
            ),
        )
    )
    return page.encode()
