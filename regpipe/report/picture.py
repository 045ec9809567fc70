"""A report as a still picture, drawn without a display."""

import io
import textwrap
import warnings
from collections.abc import Callable

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from PIL import Image

from regpipe.report import colours
from regpipe.report.content import Report, duration, plain, significant
from regpipe.report.pair_graph import lay_out
from regpipe.report.scene import Scene, build_scene
from regpipe.report.splats import paints, splat

_WIDTH, _MARGIN, _GAP = 15.0, 0.3, 0.15  # inches
_HEAD, _PANEL, _FOOT = 1.45, 3.7, 1.05  # inches
_LISTED_SCANS, _LISTED_REASONS, _LINE = 12, 5, 0.24
_DRAWN_MATCHES = 40
_STYLE = {
    "text.parse_math": False,  # a file name may hold dollar signs
    "text.color": colours.INK,
    "font.size": 12,
    "figure.dpi": 100,
    "axes.linewidth": 0,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 13,
}
_RESIDUALS = LinearSegmentedColormap.from_list("", colours.RESIDUALS, colours.RESIDUAL_STEPS)


def _scan_colours(report: Report) -> np.ndarray:
    return to_rgba_array([colours.scan_colour(index) for index in range(len(report.scans))])


def draw_points(axes: Axes, points: np.ndarray, paint: np.ndarray) -> None:
    if len(points):
        image, extent = splat(points, paint, axes.bbox.width, axes.bbox.height)
        axes.imshow(image, extent=extent, origin="lower", aspect="auto")
        axes.set_autoscale_on(False)


def _draw_scene(panels: list[Axes], report: Report, scene: Scene) -> None:
    by_scan, by_residual = paints(scene)
    draw_points(panels[0], scene.positions[0], by_scan)
    draw_points(panels[1], scene.positions[1], by_scan)
    draw_points(panels[2], scene.positions[1], by_residual)
    before = "Before, brought closer" if scene.pulled_together else "Before"
    if report.transform is not None and len(scene.match_owners):
        lines = scene.matches[0, :: -(-len(scene.match_owners) // _DRAWN_MATCHES), :, :2]
        panels[0].add_collection(LineCollection(list(lines), colors=colours.INK, lw=0.5, alpha=0.5))
        before += f", with {len(lines)} matches"
    doubtful = report.transform is not None and report.status != "aligned"
    after = "After (not to be trusted)" if doubtful else "After"
    residual = f"Residual ({plain(report.unit or 'scan units', 16)})"
    for axes, title in zip(panels, [before, after, residual], strict=False):
        axes.set_title(title)

    scale = ScalarMappable(Normalize(0, scene.worst_residual or 1), _RESIDUALS)
    place = panels[2].inset_axes((0.04, -0.075, 0.88, 0.035))
    bar = panels[2].figure.colorbar(scale, place, orientation="horizontal")
    ticks = np.linspace(0, scene.worst_residual, 3).tolist()
    bar.set_ticks(ticks, labels=[significant(tick, 2) for tick in ticks])
    bar.ax.tick_params(length=0, labelsize=10, labelcolor=colours.MUTED)


def _draw_graph(axes: Axes, report: Report) -> None:
    graph, placed = lay_out(report), [scan.transform is not None for scan in report.scans]
    curves = PathCollection(
        [Path(curve, [Path.MOVETO, Path.CURVE3, Path.CURVE3]) for curve in graph.curves],
        facecolors="none",
        edgecolors=[colours.MUTED if e.kept else colours.STATUS["failed"] for e in graph.edges],
        linestyles=["-" if edge.kept else ":" for edge in graph.edges] or "-",
        linewidths=[0.6 + 20 * graph.node_radius * edge.overlap for edge in graph.edges] or 0,
        alpha=0.6,
    )
    axes.add_collection(curves)
    axes.scatter(
        graph.places[:, 0],
        graph.places[:, 1],
        s=(200 * graph.node_radius) ** 2,
        c=np.where(np.c_[placed], _scan_colours(report), 1),
        edgecolors=["none" if known else colours.STATUS["failed"] for known in placed],
        zorder=3,
    )
    size = 10 if len(graph.labelled) < 30 else 6
    for index in graph.labelled:
        x, y = 1.15 * graph.places[index]
        axes.text(x, y, str(index + 1), size=size, ha="center", va="center")
    tall = 1.27 * axes.bbox.height / axes.bbox.width
    axes.set(xlim=(-1.27, 1.27), ylim=(-tall, tall))
    axes.set_title("Pairs: kept, and dropped (dotted)")


def _legend(axes: Axes, report: Report) -> None:
    is_pair = report.transform is not None
    names = {i: scan.name for i, scan in enumerate(report.scans) if scan.transform is not None}
    handles = [Line2D([], [], ls="", marker="o", color=colours.scan_colour(i)) for i in names]
    labels = [plain(n, 36) if is_pair else f"{i + 1}  {plain(n, 16)}" for i, n in names.items()]
    if 0 < len(handles) <= _LISTED_SCANS:
        spacing = {"handletextpad": 0, "columnspacing": 0.8, "borderpad": 0, "labelspacing": 0.15}
        legend = axes.legend(
            handles, [""] * len(labels), ncols=4, loc=2, bbox_to_anchor=(-0.03, 0), **spacing
        )
        legend.set_frame_on(False)
        # Set afterwards, because a legend skips labels that start with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, size=11 if is_pair else 9)


def _notes(report: Report) -> list[str]:
    left_out = [
        f"Left out: {index + 1}  {plain(scan.name, 40)}. {plain(scan.reason, 130)}"
        for index, scan in enumerate(report.scans)
        if scan.transform is None
    ]
    if len(left_out) > _LISTED_REASONS:
        left_out[_LISTED_REASONS:] = [f"and {len(left_out) - _LISTED_REASONS:,} more"]
    times = [f"{stage} {duration(seconds)}" for stage, seconds in report.stage_seconds.items()]
    advice = [f"Next: {report.advice}"] if report.advice else []
    return [*advice, *left_out, *textwrap.wrap("  ·  ".join(times), 180)]


def draw(report: Report) -> Figure:
    notes = _notes(report)
    height = _HEAD + _PANEL + _FOOT + _LINE * (len(notes) - 1)
    figure = Figure(figsize=(_WIDTH, height))

    def write(x: float, down: float, text: str, **style: object) -> None:
        figure.text(x / _WIDTH, 1 - down / height, text, None, va="baseline", **style)

    badge = {"boxstyle": "round,pad=0.35", "color": colours.STATUS[report.status]}
    right = _WIDTH - _MARGIN
    write(_MARGIN, 0.45, report.title, size=16 if len(report.title) < 60 else 12, weight="bold")
    write(right - 0.08, 0.45, report.headline, color="w", weight="bold", ha="right", bbox=badge)
    write(_MARGIN, 0.75, plain(report.reason, 200), size=12 if len(report.reason) < 150 else 9.5)
    figures = "  ·  ".join(f"{name} {value}" for name, value in report.figures.items())
    write(_MARGIN, 1.0, figures, size=11, color=colours.MUTED)
    for number, note in enumerate(reversed(notes)):
        write(_MARGIN, height - 0.2 - _LINE * number, note, size=10, color=colours.MUTED)

    count = 4 if report.transform is None else 3
    width = (_WIDTH - 2 * _MARGIN + _GAP) / count
    frame = np.array([_MARGIN, height - _HEAD - _PANEL, width - _GAP, _PANEL])
    panels = [
        figure.add_axes(tuple((frame + np.array([width * i, 0, 0, 0])) / ([_WIDTH, height] * 2)))
        for i in range(count)
    ]
    _draw_scene(panels, report, build_scene(report))
    _legend(panels[0], report)
    if report.transform is None:
        _draw_graph(panels[3], report)
    for axes in panels:
        axes.set(xticks=[], yticks=[])
    return figure


def as_png(make: Callable[[], Figure]) -> bytes:
    """The figure that `make` draws, in the reports' style."""
    drawn, packed = io.BytesIO(), io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        make().savefig(drawn, format="png", pil_kwargs={"compress_level": 0})
    # A palette makes the file a third of the size.
    image = Image.open(drawn).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
    image.save(packed, "png", optimize=True)
    return packed.getvalue()


def render(report: Report) -> bytes:
    return as_png(lambda: draw(report))
