"""A comparison's points in the colours of their distances, and the histogram on the same scale."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from regpipe.comparison.result import Comparison
from regpipe.report import colours
from regpipe.report.camera import best_view
from regpipe.report.content import plain, significant
from regpipe.report.deviation_text import length, meaning
from regpipe.report.picture import draw_points
from regpipe.report.thinning import in_sight

_WIDTH, _HEIGHT, _LINE = 13.0, 8.4, 0.3  # inches
_BINS = 64
_SHOWN = 0.995  # the share of the distances that the scale spans, if there is no tolerance
_TOLERANCES = 2.0  # that it spans otherwise
_FROM_BEHIND = np.diag([-1.0, 1.0, -1.0])


def _scale(result: Comparison, distances: np.ndarray) -> ScalarMappable:
    if result.tolerance:
        top = _TOLERANCES * result.tolerance
    else:
        top = float(np.quantile(np.abs(distances), _SHOWN)) if len(distances) else 0.0
    if not top and len(distances):
        top = float(np.abs(distances).max())
    ramp = colours.DEVIATIONS[0 if result.signed else len(colours.DEVIATIONS) // 2 :]
    steps = colours.DEVIATION_STEPS * (2 if result.signed else 1)
    span = Normalize(-(top or 1.0) if result.signed else 0.0, top or 1.0, clip=True)
    return ScalarMappable(span, LinearSegmentedColormap.from_list("", ramp, steps))


def _draw_maps(panels: Sequence[Axes], result: Comparison, scale: ScalarMappable) -> None:
    sample = result.sample
    is_compared = ~np.isnan(sample[:, 3])
    sample = sample[is_compared | in_sight(sample[:, :3])]
    middle = np.median(sample[:, :3], axis=0)
    points, distances = sample[:, :3] - middle, sample[:, 3]
    paint = scale.to_rgba(np.nan_to_num(distances))[:, :3]
    paint[np.isnan(distances)] = to_rgb(colours.NO_OVERLAP)
    shown = points[~np.isnan(distances)] if is_compared.any() else points
    view = best_view(points, shown, -middle, np.eye(3))
    views = {"Deviation map": view, "From the opposite side": _FROM_BEHIND @ view}
    for axes, (title, turn) in zip(panels, views.items(), strict=True):
        draw_points(axes, points @ turn.T, paint)
        axes.set(xticks=[], yticks=[], title=title)


def _draw_histogram(
    axes: Axes, result: Comparison, distances: np.ndarray, scale: ScalarMappable
) -> None:
    low, high = scale.get_clim()
    counts, edges = np.histogram(distances.clip(low, high), _BINS, (low, high))
    centres = (edges[:-1] + edges[1:]) / 2
    axes.bar(centres, counts, edges[1] - edges[0], color=scale.to_rgba(centres))
    axes.set(xlim=(low, high), xticks=[], ylabel="Points", title="Histogram")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.get_major_locator().set_params(integer=True, nbins=4)  # type: ignore[call-arg]

    left_out = result.points - result.compared
    keys: list[Patch | Line2D] = [Patch(color=colours.NO_OVERLAP, label=f"Left out: {left_out:,}")]
    ends = [("Above", high, distances > high), ("Below", low, distances < low)]
    for word, end, is_past in ends[: 1 + result.signed]:
        label = f"{word} {significant(end)}, in the end bar: {np.count_nonzero(is_past):,}"
        keys.append(Patch(color=scale.to_rgba(np.array([end]))[0], label=label))
    if result.tolerance:
        label = f"Tolerance: {'±' * result.signed}{length(result.tolerance, result)}"
        for limit in [result.tolerance, -result.tolerance][: 1 + result.signed]:
            line = axes.axvline(limit, color=colours.INK, ls="--", lw=1, label=label)
        keys.append(line)
    axes.legend(
        handles=keys, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=10
    )

    place = axes.inset_axes((0, -0.11, 1, 0.09))
    bar = axes.figure.colorbar(scale, place, orientation="horizontal")
    ticks = np.linspace(low, high, 5).tolist()
    bar.set_ticks(ticks, labels=[significant(tick) for tick in ticks])
    bar.set_label(f"Distance {meaning(result)} ({plain(result.unit or 'scan units', 30)})")


def draw(result: Comparison, heading: Sequence[str] = ()) -> Figure:
    """Under the lines of `heading`, of which the first is the title."""
    height = _HEIGHT + _LINE * len(heading)
    figure, top = Figure(figsize=(_WIDTH, height)), _HEIGHT / height
    for number, line in enumerate(heading):
        size, weight = (11, "normal") if number else (15, "bold")
        figure.text(0.02, 1 - _LINE * (number + 1.2) / height, line, size=size, weight=weight)
    distances = result.distances[~np.isnan(result.distances)]
    scale = _scale(result, distances)
    maps = [figure.add_axes((left, 0.4 * top, 0.47, 0.54 * top)) for left in (0.02, 0.51)]
    _draw_maps(maps, result, scale)
    _draw_histogram(figure.add_axes((0.09, 0.11 * top, 0.63, 0.23 * top)), result, distances, scale)
    return figure
