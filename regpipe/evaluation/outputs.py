"""A run's folder: summary.json, pairs.csv, config.yaml and each scene's est.log."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from regpipe.config import config_text
from regpipe.datasets.logs import write_log
from regpipe.datasets.pair_lists import MATRIX_COLUMNS
from regpipe.errors import InputError, OutputError
from regpipe.evaluation.benchmark import Row
from regpipe.evaluation.spreadsheet import write_rows, write_text
from regpipe.evaluation.summary import Figures, by_scene
from regpipe.io import check_destination
from regpipe.io.folders import make_folder
from regpipe.io.formats import naming
from regpipe.pipeline.config import PipelineConfig

FORMAT_VERSION = 1
SUMMARY = "summary.json"
PAIRS = "pairs.csv"
_MARK = ".regpipe-benchmark"
_RESULT_COLUMNS = ("verdict", "confidence", "reason", "inliers", "voxel_size", "seconds")


def claim_folder(folder: Path) -> None:
    """Before any work: make the folder, and refuse one that holds anything but an earlier run."""
    check_destination(make_folder(folder) / SUMMARY)
    if not (folder / _MARK).exists() and any(folder.iterdir()):
        raise OutputError(f"{folder}: holds other files; give a new folder, or an earlier run's")
    (folder / _MARK).touch()


def _cells(row: Row) -> dict[str, Any]:
    matrix = [None] * 16 if row.estimate is None else row.estimate.ravel().tolist()
    stages = row.result.get("stage_seconds", {})
    return {
        "scene": row.scene.name,
        "source": row.scene.names[row.pair.source],
        "target": row.scene.names[row.pair.target],
        "counted": row.counted,
        "right": row.score.right,
        **asdict(row.score),
        "overlap": row.overlap,
        **{name: row.result.get(name) for name in _RESULT_COLUMNS},
        "error": row.error,
        **dict(zip(MATRIX_COLUMNS, matrix, strict=True)),
        "format_version": FORMAT_VERSION,
        **{f"inlier_ratio_{count}": ratio for count, ratio in row.inlier_ratios.items()},
        **{f"{stage}_seconds": seconds for stage, seconds in stages.items()},
    }


def _write_pairs(path: Path, rows: Sequence[Row]) -> None:
    cells = [_cells(row) for row in rows]
    names = list({name: None for row in cells for name in row})
    write_rows(path, [names, *(map(row.get, names) for row in cells)])


def _remove_earlier_poses(folder: Path) -> None:
    """They would pass for this run's."""
    if (folder / SUMMARY).exists():
        earlier = read_summary(folder)["scenes"]
        for log in folder.glob("*/est.log"):
            if log.parent.name in earlier:
                log.unlink()


def save_run(
    folder: Path, rows: Sequence[Row], figures: Figures, config: PipelineConfig | None
) -> Figures:
    """Returns summary.json's content. A run that only scored poses has no `config`."""
    _remove_earlier_poses(folder)
    (folder / "config.yaml").unlink(missing_ok=True)
    if config:
        write_text(folder / "config.yaml", config_text(config))
    for name, own in by_scene(rows).items():
        log = {(r.pair.target, r.pair.source): r.estimate for r in own if r.estimate is not None}
        write_log(make_folder(folder / name) / "est.log", log, len(own[0].scene.names))
    _write_pairs(folder / PAIRS, rows)
    summary = {"format_version": FORMAT_VERSION, **figures}
    write_text(folder / SUMMARY, json.dumps(summary, indent=2) + "\n")
    return summary


def read_summary(folder: Path) -> Figures:
    with naming(folder / SUMMARY):
        try:
            summary = json.loads((folder / SUMMARY).read_bytes())
            version, _ = int(summary["format_version"]), summary["scenes"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError("is damaged, or not from regpipe benchmark") from error
        if version > FORMAT_VERSION:
            raise InputError("was written by a newer regpipe; upgrade to read it")
    return summary
