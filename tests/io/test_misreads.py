import struct

import laspy
import numpy as np
import pytest

from regpipe.errors import OutputError
from regpipe.io import check_output, read_cloud, read_points, write_points


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("point_format", [1, 6])
@pytest.mark.parametrize(("count", "claim"), [(900, 0), (900, 500), (900, 890), (60_000, 40_000)])
def test_a_las_that_counts_too_few_points(tmp_path, refusal, suffix, point_format, count, claim):
    path, las = tmp_path / f"a{suffix}", laspy.create(point_format=point_format)
    las.xyz = np.random.default_rng(0).uniform(1, 99, (count, 3))
    las.write(path)
    assert len(read_points(path)) == count
    data = bytearray(path.read_bytes())
    struct.pack_into(*(("<Q", data, 247) if point_format == 6 else ("<I", data, 107)), claim)
    path.write_bytes(data)
    assert f"counts {claim:,} points, but the file holds" in refusal(path)


def pcd(kind, encoding, rows, count=None):
    """x, y, z and a packed colour, whose bits are the fourth column of `rows`."""
    count = len(rows) if count is None else count
    header = f"FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F {kind}\nPOINTS {count}\nDATA {encoding}\n"
    table = np.array(rows, "f4")
    table.view("u4")[:, 3] = [row[3] for row in rows]
    if encoding == "binary":
        return header.encode() + table.tobytes()
    if encoding == "ascii":
        return header + "".join(" ".join(f"{v:.10g}" for v in row) + "\n" for row in table.tolist())
    import lzf

    packed = lzf.compress(table.T.tobytes(), 1000)
    return header.encode() + struct.pack("<II", len(packed), table.nbytes) + packed


ENCODINGS = ["ascii", "binary", "binary_compressed"]
GREY_AND_GREEN = [[1, 2, 3, 0x4A808080], [4, 5, 6, 0x4A92BA64]]  # whole numbers as floats


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_pcd_that_counts_too_few_points(save, refusal, encoding):
    assert "counts 1 points" in refusal(save("a.pcd", pcd("F", encoding, GREY_AND_GREEN, 1)))


def test_padding_after_a_pcds_points_is_no_point(save):
    assert len(read_points(save("a.pcd", pcd("F", "binary", GREY_AND_GREEN) + bytes(4000)))) == 2


def test_a_binary_ply_that_counts_too_few_points(tmp_path, save, refusal, cloud):
    write_points(tmp_path / "a.ply", cloud.points)
    data = (tmp_path / "a.ply").read_bytes().replace(b"vertex 50", b"vertex 20")
    assert "the file holds 50" in refusal(save("a.ply", data))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_packed_colour_that_is_a_whole_number(save, encoding):
    fields = read_cloud(save("a.pcd", pcd("F", encoding, GREY_AND_GREEN))).fields
    assert np.transpose(list(fields.values())).tolist() == [[128, 128, 128], [146, 186, 100]]


def test_plys_bool(save):
    header = "ply\nformat binary_little_endian 1.0\nelement vertex 2\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz") + "property bool kept\n"
    data = f"{header}end_header\n".encode() + struct.pack("<3f?3f?", 1, 2, 3, True, 4, 5, 6, False)
    cloud = read_cloud(save("a.ply", data))
    assert cloud.points.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert cloud.fields["kept"].tolist() == [1, 0]


PTX = (
    "2\n2\n10 20 30\n0 1 0\n-1 0 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 20 30 1\n"
    "1.0 0.0 0.0 0.25 9 8 7\n0 0 0 0.5 0 0 0\n0.0 2.0 0.0 0.75 1 2 3\n0.0 0.0 3.0 1.0 4 5 6\n"
    "1\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n7.5 8.5 9.5 0.125\n"
)


def test_ptx_stations_are_posed(save):
    path = save("a.ptx", PTX.replace("\n", "\r\n"))
    assert read_points(path).tolist() == [[10, 21, 30], [8, 20, 30], [10, 20, 33], [7.5, 8.5, 9.5]]
    cloud = read_cloud(path)
    assert [(s.size, *s.pose[:3, 3]) for s in cloud.stations] == [(4, 10, 20, 30), (1, 0, 0, 0)]
    assert cloud.fields["intensity"].tolist() == [0.25, 0.5, 0.75, 1, 0.125]
    assert cloud.fields["red"].tolist() == [9, 0, 1, 4, 0]
    assert cloud.fields["rowIndex"].tolist() == [0, 1, 0, 1, 0]
    with pytest.raises(OutputError, match="only read"):
        check_output(path.with_name("b.ptx"))


@pytest.mark.parametrize("lines", [3, 10, 12, 17, 24])
def test_a_cut_ptx_is_refused(save, refusal, lines):
    assert "is cut off" in refusal(save("a.ptx", "".join(PTX.splitlines(True)[:lines])))
