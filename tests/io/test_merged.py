import numpy as np
import pytest

from regpipe.geometry.transforms import rigid
from regpipe.io import Cloud, read_cloud
from regpipe.io.cloud import Lists
from regpipe.io.fields import take_colours
from regpipe.io.formats import write_stream
from regpipe.io.merged import Part, merge, with_source_ids
from regpipe.io.stream import Stream

POINTS = np.random.default_rng(0).uniform(-1, 1, (4, 3))
QUARTER_TURN = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
ON_A_MAP = rigid(QUARTER_TURN, np.array([500_000.0, 5_400_000.0, 0]))


def parts(*clouds):
    return [Part(2 * i, f"scan{i}", Stream.of(cloud), ON_A_MAP) for i, cloud in enumerate(clouds)]


def cloud(faces=None, **values):
    return Cloud(POINTS.copy(), {name: np.full(4, v) for name, v in values.items()}, faces)


@pytest.mark.parametrize("suffix", [".ply", ".laz", ".e57"])
def test_colours_on_different_scales_and_map_coordinates_survive(tmp_path, suffix):
    eight_bit = cloud(red=np.uint8(255), green=np.uint8(51), blue=np.uint8(0))
    merged, notes = merge(parts(eight_bit, cloud(r=1.0, g=0.2, b=0.0)), suffix == ".e57")
    notes += write_stream(tmp_path / f"merged{suffix}", merged)
    assert [note[:27] for note in notes] == ["the coordinates are doubles"] * (suffix == ".ply")
    back = read_cloud(tmp_path / f"merged{suffix}")
    assert np.abs(back.points[4:] - ON_A_MAP[:3, 3] - POINTS @ QUARTER_TURN.T).max() < 1e-4
    colours = take_colours(back.fields)
    assert np.array_equal(np.stack(list(colours.values()), axis=1), [[255, 51, 0]] * 8)
    assert back.fields["scan_index"].tolist() == [0] * 4 + [2] * 4
    assert suffix != ".e57" or [station.name for station in back.stations] == ["scan0", "scan1"]


def test_normals_turn_and_a_missing_field_is_zero_with_a_note():
    first = cloud(nx=1.0, ny=0.0, nz=0.0, intensity=7, scan_index=9)
    merged, notes = merge(parts(first, cloud(normal_x=1.0, normal_y=0.0, normal_z=0.0)))
    merged = merged.collect()
    assert merged.fields["ny"].tolist() == [1] * 8
    assert merged.fields["intensity"].tolist() == [7] * 4 + [0] * 4
    assert merged.fields["scan_index_2"].tolist() == [9] * 4 + [0] * 4
    assert "intensity" in notes[0]


def test_faces_are_kept_only_if_every_scan_is_a_mesh():
    faces = Lists.from_rows(np.array([[0, 1, 2]], np.uint8))
    meshes, _ = merge(parts(cloud(faces), cloud(faces)))
    assert meshes.about.faces.values.tolist() == [0, 1, 2, 4, 5, 6]
    mixed, notes = merge(parts(cloud(faces), cloud()))
    assert mixed.about.faces is None
    assert "faces" in notes[0]


@pytest.mark.parametrize(("own", "expected"), [(0, [1, 3, 5]), (17, [1, 17, 5]), (5, [6, 5, 10])])
def test_scans_without_a_source_id_get_one_that_no_other_has(tmp_path, own, expected):
    given = parts(cloud(), cloud(point_source_id=own), cloud())
    write_stream(tmp_path / "m.las", with_source_ids(merge(given)[0], given, []))
    assert read_cloud(tmp_path / "m.las").fields["point_source_id"][::4].tolist() == expected
