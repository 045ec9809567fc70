"""A benchmark's summary as Markdown, with columns that also line up in a terminal."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from regpipe.evaluation.summary import Figures

# A figure's key, heading, factor and format, and what its heading means.
_COLUMNS = [
    ("pairs", "Pairs", 1, "d", ""),
    ("scored_pairs", "Scored", 1, "d", ""),
    ("feature_match_recall", "FMR", 100, ".1f", "feature-match recall (%)"),
    ("inlier_ratio", "IR", 100, ".1f", "inlier ratio (%)"),
    (
        "registration_recall",
        "RR",
        100,
        ".1f",
        "registration recall (%): scored pairs with RMSE up to 0.2 m, or a list's tolerance",
    ),
    ("pose_recall", "RR pose", 100, ".1f", "all pairs within 15 degrees and 0.3 m (%)"),
    ("rotation_error", "RRE", 1, ".2f", "median rotation error of right results (degrees)"),
    ("translation_error", "RTE", 1, ".3g", "median translation error of right results"),
    ("aligned_share", "Aligned", 100, ".1f", "pairs called aligned (%)"),
    ("aligned_precision", "Precision", 100, ".1f", "aligned results that are right (%)"),
    ("aligned_recall", "Kept", 100, ".1f", "right results that are called aligned (%)"),
]
_SHOWN_PROBLEMS = 10


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    columns = [
        Column(Text(name), justify="right" if i else "left") for i, name in enumerate(headings)
    ]
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(Text(cell.replace("|", r"\|")) for cell in row))
    stream = io.StringIO()
    Console(file=stream, width=1000, color_system=None, legacy_windows=False).print(table)
    return stream.getvalue().strip()


def cell(value: float | None, factor: int, form: str) -> str:
    return "-" if value is None else format(value * factor, form)


def interval_text(ends: Sequence[float] | None, form: str = ".1f") -> str:
    return " to ".join(cell(end, 100, form) for end in ends) if ends else "-"


def _notes(summary: Figures) -> Iterator[str]:
    """A summary of release 0.1.0 has neither intervals nor limits."""
    intervals = summary.get("intervals", {})
    known = [(heading, ends) for key, heading, *_ in _COLUMNS if (ends := intervals.get(key))]
    if known:
        listed = ", ".join(f"{heading} {interval_text(ends)}" for heading, ends in known)
        yield f"95 % intervals overall: {listed}."
    if summary.get("pose_limits"):
        pooled = cell(summary["pooled"]["registration_recall"], 100, ".1f")
        yield f"RR over all pairs at once: {pooled}."


def _meaning(key: str, usual: str, summary: Figures) -> str:
    if key == "registration_recall" and (limits := summary.get("pose_limits")):
        form = "registration recall (%): pairs within {degrees:g} degrees and {metres:g} m"
        return form.format_map(limits)
    return usual


def _figures_table(first: str, rows: Sequence[tuple[str, Figures]]) -> str:
    """Only the columns that the last row has."""
    columns = [column for column in _COLUMNS if rows[-1][1].get(column[0]) is not None]
    return markdown_table(
        [first, *(heading for _, heading, *_ in columns)],
        (
            [name, *(cell(figures[key], factor, form) for key, _, factor, form, _ in columns)]
            for name, figures in rows
        ),
    )


def _problems(summary: Figures) -> str:
    lines = []
    if count := summary["unscored_pairs"]:
        lines.append(f"Pairs that cannot be scored for RR: {count:,}.")
    if count := summary["error_pairs"]:
        lines.append(f"Pairs with an error, whose missing figures count as misses: {count:,}.")
    counts = Counter(entry["problem"] for entry in summary["problems"])
    firsts = {entry["problem"]: entry for entry in reversed(summary["problems"])}
    for problem, count in counts.most_common(_SHOWN_PROBLEMS):
        pair = "{scene}, {source} to {target}".format_map(firsts[problem])
        lines.append(f"- {pair}{f' and {count - 1:,} more' * (count > 1)}: {problem}")
    if len(counts) > _SHOWN_PROBLEMS:
        lines.append("- The others are in pairs.csv.")
    return "\n".join(lines)


def summary_text(summary: Figures) -> str:
    parts = [_figures_table("Scene", [*summary["scenes"].items(), ("Overall", summary)])]
    parts.append("\n".join(_notes(summary)))
    known = [column for column in _COLUMNS if column[-1] and summary[column[0]] is not None]
    legend = (f"- {heading}: {_meaning(key, usual, summary)}" for key, heading, *_, usual in known)
    parts.append("\n".join(legend))
    if len(summary["keypoints"]) > 1:
        parts.append(_figures_table("Keypoints", list(summary["keypoints"].items())))
    if stages := summary["stage_seconds"]:
        times = {**stages, "mean": summary["mean_seconds"], "median": summary["median_seconds"]}
        row = [
            "ms a pair, on one core",
            *(cell(seconds, 1000, ".0f") for seconds in times.values()),
        ]
        parts.append(markdown_table(["Time", *times], [row]))
    return "\n\n".join(filter(None, [*parts, _problems(summary)])) + "\n"
