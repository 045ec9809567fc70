import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regpipe.errors import ConfigError
from regpipe.io import Cloud, Table, read_cloud, read_matrix, read_points, write_cloud
from regpipe.io.scan import load_contents

RNG = np.random.default_rng(0)
SITE = (RNG.uniform(0, 50, (40, 3)) + np.array([431_000, 5_712_000, 80])).round(3)


def table(template):
    rows = enumerate(SITE.tolist())
    return "".join(
        template.format(x=x, y=y, z=z, i=i, r=i // 2, t=i / 8, u=i * 7 % 40 + 0.5) + "\n"
        for i, (x, y, z) in rows
    )


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (table("{r},{x},{y},{z},KERB"), "id,x,y,z"),
        (table("{i:.6f} {x} {y} {z}"), "id,x,y,z"),
        (table("{t} {x} {y} {z}"), "time,x,y,z"),
        (table("{u} {x} {y} {z}"), "time,x,y,z"),
        (table("{r} {i} {x} {y} {z} 9 8 7"), "row,column,x,y,z"),
        (table("P{i},{y},{x},{z},KERB"), "id,northing,easting,elevation"),
        (table("0.6 0 -0.8 {x} {y} {z}"), "nx,ny,nz,x,y,z"),
        ("Nord;Ost;Kote\n" + table("{y};{x};{z}"), "y,x,z"),
        ("Nord Ost Kote\n" + table("{y} {x} {z}"), "y,x,z"),
        ("# North East Depth\n" + table("{y} {x} {z}"), "y,x,z"),
    ],
)
def test_columns_in_doubt_are_shown_and_can_be_named(save, refusal, text, names):
    path = save("a.txt", text)
    cause = refusal(path)
    assert "--columns" in cause and str(SITE[0, 0]) in cause
    np.testing.assert_array_equal(read_points(Table(path, names)), SITE)


def test_decimal_commas_between_commas_are_refused(save, refusal):
    text = table("{x:.3f},{y:.3f},{z:.3f}").replace(".", ",")
    assert "decimal marks" in refusal(save("a.csv", text))


def test_given_names_replace_a_header_only_when_asked_and_name_the_fields(save, refusal):
    path = save("a.csv", "X,Y,Z,code,strength\n" + table("{y},{x},{z},KERB,{i}"))
    cloud = read_cloud(Table(path, "y,x,z,,intensity"))
    np.testing.assert_array_equal(cloud.points, SITE)
    assert list(cloud.fields) == ["code", "intensity"]
    assert load_contents(Table(path, "y,x,z,,intensity")).intensity.tolist() == list(range(40))
    unchanged = read_points(Table(path, "y,x,z", override=False))
    np.testing.assert_array_equal(unchanged, SITE[:, [1, 0, 2]])
    assert "has 5 columns" in refusal(Table(path, "a,b,c,x,y,z"))
    with pytest.raises(ConfigError, match="must include x, y and z"):
        Table(path, "x,y")


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(
    label=st.sampled_from(["Höhe", "façade", "é", "door"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    count=st.integers(1, 40),
)
def test_labels_are_decoded(tmp_path_factory, label, encoding, count):
    path = tmp_path_factory.getbasetemp() / "labels.csv"
    lines = table("{x},{y},{z}," + label).splitlines(True)[:count]
    path.write_text("x,y,z,label\n" + "".join(lines), encoding)
    cloud = read_cloud(path)
    np.testing.assert_array_equal(cloud.points, SITE[:count])
    assert cloud.fields["label"].tolist() == [label] * count


def test_labels_in_any_code_page_keep_their_bytes(save, tmp_path):
    text = ("x,y,z,label\n" + table("{x},{y},{z},забор")).encode("cp1251")
    write_cloud(tmp_path / "b.csv", read_cloud(save("a.csv", text)))
    assert (tmp_path / "b.csv").read_bytes() == text


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_matrix_is_decoded(save, encoding):
    text = "Maße\r\n1\t0\t0\t5\r\n0\t1\t0\t6\r\n0\t0\t1\t7\r\n0\t0\t0\t1\r\n"
    assert read_matrix(save("T.txt", text.encode(encoding)))[:, 3].tolist() == [5, 6, 7, 1]


@pytest.mark.parametrize("width", [3, 6, 7])
@pytest.mark.parametrize("low", [(0, 0, 0), (0, 0, 2), (-1, 0, -1)])
@pytest.mark.parametrize("size", [1, 5])
def test_a_bin_of_another_width_is_refused_until_it_is_named(save, refusal, width, low, size):
    rows = np.random.default_rng(0).random((2100, width), "f4")
    rows[:, :3] = rows[:, :3] * size + np.multiply(low, size / 2)
    path = save("a.bin", rows.tobytes())
    assert "--columns" in refusal(path)
    names = ["x", "y", "z", "a", "b", "c", "d"][:width]
    np.testing.assert_array_equal(read_points(Table(path, names)), rows[:, :3])


def test_a_pcd_bin_has_five_columns(tmp_path, cloud):
    fields = {"intensity": cloud.fields["intensity"], "ring": np.arange(50) % 32}
    assert write_cloud(tmp_path / "a.pcd.bin", Cloud(cloud.points, fields)) == []
    rows = np.fromfile(tmp_path / "a.pcd.bin", "<f4").reshape(50, 5)
    np.testing.assert_array_equal(rows[:, 3:].T, list(fields.values()))
