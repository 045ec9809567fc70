"""Write the folder `v1` with regpipe 0.1.0, from simulated input.

    mkdir old && git archive b22c557 | tar -x -C old
    PYTHONPATH=old python tests/released/write_fixtures.py NEW_FOLDER

The files stand for what users have on disk, so a later release never writes them again: a new
format gets a new folder. The imports here are 0.1.0's.
"""

import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import yaml

import regpipe
from regpipe.commands import main
from regpipe.io import Cloud, write_cloud
from regpipe.shapes import Classifier, NormalEstimator, Segmenter
from regpipe.training.fit import Task

RELEASE = Path(regpipe.__file__).parents[1]
FIT = {"epochs": 8, "steps_per_epoch": 4}
DESCRIPTOR = {
    "model": {
        "backbone": {"blocks": 1, "anchor_width": 16, "heads": 1, "feature_width": 16},
        "head_width": 16,
        "outputs": 16,
        "compass": 4,
    },
    "sampling": {"pairs": 1, "matches": 16, "simulated_scenes": 1},
    "fit": FIT,
    "validation_pairs": 1,
}
SHAPE = {
    "points": 64,
    "octaves": 1,
    "moments": [4],
    "point_tnt": {"anchors": 12, "neighbours": 4, "blocks": 1, "anchor_width": 16, "heads": 1}
    | {"edge_width": 4, "feature_width": 16, "head_width": 8},
    "multi_scale": {"samples": [16, 8], "scales": [4], "widths": [8, 16], "encoders": 1},
    "head": {"widths": [16]},
}
KEPT = [
    "scans/*",
    "shapes/*/*",
    "examples/*",
    "*/*.safetensors",
    "descriptor/config.yaml",
    "descriptor/last.ckpt",
    "classifier/config.yaml",
    "classifier/last.ckpt",
    "*.npz",
    "results/*",
    "results/*/est.log",
    "results/cache/*/*.json",
]


def run(command: str) -> None:
    main(command.split(), standalone_mode=False)


def write_scans() -> None:
    """Part of the sample pair, which is a simulated room with its points in random order."""
    Path("scans").mkdir()
    for name in "ab":
        points = regpipe.read_points(RELEASE / f"data/scan_{name}.ply")
        np.save(f"scans/{name}.npy", points[:5000].astype(np.float32))
    truth = np.loadtxt(RELEASE / "data/scan_a_to_b.txt")
    columns = [f"t{row}{column}" for row in range(4) for column in range(4)]
    rows = [["source", "target", *columns], ["a.npy", "b.npy", *map(str, truth.ravel())]]
    Path("scans/room.csv").write_text("".join(",".join(row) + "\n" for row in rows))


def write_shapes() -> None:
    """Ellipsoids that are flat or tall along y. The upper half is part 1."""
    rng = np.random.default_rng(0)
    for kind, height in {"flat": 0.3, "tall": 3}.items():
        Path("shapes", kind).mkdir(parents=True)
        for number in range(5):
            radii = [1, height, 1] * rng.uniform(0.9, 1.1, 3)
            directions = rng.normal(size=(64, 3))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            normals = directions / radii / np.linalg.norm(directions / radii, axis=1)[:, None]
            fields = dict(zip(("nx", "ny", "nz"), normals.T.astype(np.float32), strict=True))
            fields["label"] = (directions[:, 1] > 0).astype(np.uint8)
            write_cloud(f"shapes/{kind}/{number}.ply", Cloud(directions * radii, fields))


def write_examples() -> None:
    Path("examples").mkdir()
    for page in [RELEASE / "README.md", *RELEASE.glob("docs/*.md")]:
        blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        for number, block in enumerate(blocks, 1):
            Path(f"examples/{page.stem.lower()}-{number}.txt").write_text(block, "utf-8")


def train(task: str, recipe: dict, options: str = "") -> None:
    """Leaves the finished weights, beside the checkpoint from before the last epoch."""
    start_epoch = Task.on_train_epoch_start

    def keep_checkpoint(self: Task) -> None:
        if self.current_epoch == FIT["epochs"] - 1:
            shutil.copy(f"{task}/last.ckpt", "unfinished.ckpt")
        start_epoch(self)

    Path("recipe.yaml").write_text(yaml.safe_dump(recipe))
    with patch.object(Task, "on_train_epoch_start", keep_checkpoint):
        run(f"train-{task} --config recipe.yaml --threads 1 -o {task} {options}")
    shutil.move("unfinished.ckpt", f"{task}/last.ckpt")


def write_shape_networks() -> None:
    models = {"classifier": "point-tnt", "segmenter": "multi-scale", "normals": "point-tnt"}
    for task, architecture in models.items():
        recipe = {"model": SHAPE | {"architecture": architecture}, "batch_size": 4}
        recipe |= {"fit": FIT | {"learning_rate": 0.01}, "validation_share": 0}
        train(task, recipe, "--data shapes")
    points = regpipe.read_points("shapes/tall/4.ply")
    shares, parts = Classifier("classifier")(points), Segmenter("segmenter")(points, "y", "tall")
    np.savez(
        "shape_outputs.npz",
        classes=list(shares),
        probabilities=list(shares.values()),
        labels=parts.labels,
        normals=NormalEstimator("normals")(points),
    )


def write_results() -> None:
    run("benchmark scans/room.csv --effort low --seed 3 --keypoints 200 --workers 1 -o results")
    Path("results/recall.png").unlink()
    # The only edit to what the release wrote: these two name the data by its absolute path.
    for file in map(Path, ["results/summary.json", "results/tables.md"]):
        file.write_text(file.read_text("utf-8").replace(f"{Path.cwd()}/", ""), "utf-8")


def write_all(out: Path) -> None:
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_scans()
        write_shapes()
        write_examples()
        write_results()
        train("descriptor", DESCRIPTOR)
        run("describe scans/a.npy --weights descriptor --voxel-size 0.06 --keypoints 48 -o .")
        write_shape_networks()
        for file in (file for pattern in KEPT for file in Path().glob(pattern) if file.is_file()):
            (out / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, out / file)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]).absolute())
