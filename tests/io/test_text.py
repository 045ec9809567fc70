import csv

import numpy as np
import pytest

from regpipe.errors import InputError
from regpipe.io import load_scan, read_cloud, read_points, write_cloud

POINTS = [[100.512, 200.25, -3.5], [1234.75, 500.125, 6.0], [7.5, -8.25, 9.875]]


def rows(template, decimal="."):
    cells = [[str(value).replace(".", decimal) for value in point] for point in POINTS]
    return "".join(template.format(x=x, y=y, z=z, i=i) + "\n" for i, (x, y, z) in enumerate(cells))


PLAIN, COMMAS = rows("{x} {y} {z}"), rows("{x},{y},{z}")
SPELLINGS = {
    "plain": PLAIN,
    "no last line break": PLAIN.strip(),
    "byte-order mark and CRLF": "\ufeff" + COMMAS.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "aligned": rows("  {x:>12}\t\t{y:>12}  {z} "),
    "spaces after commas": rows("{x}, {y}, {z}"),
    "trailing separator": "x;y;z;\n" + rows("{x};{y};{z};"),
    "quoted": '"X","Y","Z"\n' + rows('"{x}","{y}","{z}"'),
    "decimal commas": "X;Y;Z\n" + rows("{x};{y};{z}", ","),
    "decimal commas and spaces": rows("{x} {y} {z}", ","),
    "quoted decimal commas": rows('"{x}","{y}","{z}"', ","),
    "thousands": rows("{x};{y};{z}", ",").replace("1234", "1.234"),
    "titles and empty rows": f"Survey 12 of 2024,,\n,,\n\nx,y,z\nm,m,m\n{COMMAS},,\n\nEnd,,\n",
    "long preamble": "setting: on\n" * 300 + PLAIN,
    "sep line": "sep=;\n" + rows("{x};{y};{z}"),
    "comments": f"# 1 2 3 made by hand\n{PLAIN}# 4 5 6\n",
    "CloudCompare": "//X Y Z Scalar field\n3\n" + rows("{x} {y} {z} 0.5"),
    "any order": "id\tZ (m)\tlabel\tY (m)\tX (m)\n" + rows("{i}\t{z}\tpole {i}\t{y}\t{x}"),
    "units and spaces": "Z [m] X [m] Y [m]\n" + rows("{z} {x} {y}"),
    "surveyor": "Point,Northing,Easting,Elevation\n" + rows("{i},{y},{x},{z}"),
    "normals first": "nx,ny,nz,x,y,z\n" + rows("0,0,1,{x},{y},{z}"),
    "pandas": ",x,y,z\n" + rows("{i},{x},{y},{z}") + "3,,,\n",
    "labels": rows("{x} {y} {z} P{i}"),
    "levels": "Northing,Easting,Level\n" + rows("{y},{x},{z}"),
    "time first": "Time East North Up\n" + rows("0.{i} {x} {y} {z}"),
    "UTF-16": ("x\ty\tz\n" + rows("{x}\t{y}\t{z}")).encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + PLAIN).encode("utf-16-be"),
    "German": ("Hochwert;Rechtswert;Höhe\n" + rows("{y};{x};{z}")).encode("cp1252"),
    "line break in a label": "x,y,z,note\n" + rows('{x},{y},{z},"line 1\n2,3,4,5"'),
    "totals": "name,x,y,z\n" + rows("P{i},{x},{y},{z}") + "Total,1342.762,692.125,12.375\n",
    "not a number": f"{PLAIN}nan nan nan\n1 inf 2\n",
    "Windows-1252": ("x;y;Höhe z;z\n" + rows("{x};{y};é;{z}")).encode("cp1252"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_same_points(save, tmp_path, spelling):
    path = save("a.txt", SPELLINGS[spelling])
    assert read_points(path).tolist() == POINTS
    write_cloud(tmp_path / "b.csv", read_cloud(path))
    assert read_points(tmp_path / "b.csv").tolist() == POINTS


def test_decimal_commas_are_not_taken_for_separators(save):
    path = save("a.xyz", "100,512 200,512 300,512\n" * 3)
    assert read_points(path).tolist() == [[100.512, 200.512, 300.512]] * 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rows("{i} {y} {x} {z}"), "looks like point numbers"),
        ("time,a,b,c\n" + rows("0.5,{x},{y},{z}"), "names no x, y and z"),
        ("x,y,z\n" + rows("{x},{y},{z}", ","), "does not fit its rows"),
        ('"1,234","512","7"\n"2,500","12","9"\n', "decimals or thousands"),
        (PLAIN + "1.5 2.5x 3.5\n" + PLAIN, "line 4 has '2.5x'"),
        ("x,y,z\nabout 1.5,2.5,3.5\n" + COMMAS, "line 2 has 'about 1.5'"),
        (PLAIN + "1.5 2.5\n" + PLAIN, "line 4 has 2 values"),
        (PLAIN + "1.5 2.5 3.5 4.5 5.5 6.5\n" + PLAIN, "line 4 has 6 values"),
        ("x,y,z\n", "no points"),
        (PLAIN.encode("utf-16-le"), "UTF-16 without a byte-order mark"),
    ],
)
def test_unclear_text_is_refused_with_its_cause(save, refusal, text, cause):
    assert cause in refusal(save("a.txt", text))


@pytest.mark.parametrize("line", ["{:.4f} {:.4f} {:.4f}", "{:.3e},{:.3e},{:.3e}", "{} {} {} 1 2 3"])
def test_text_cut_at_every_length_gives_no_false_point(save, cloud, line):
    text = "".join(line.format(*point) + "\n" for point in cloud.points[:12])
    whole, accepted = read_points(save("a.xyz", text)), 0
    for length in range(text.index("\n"), len(text)):
        try:
            part = read_points(save("a.xyz", text[:length]))
        except InputError:
            continue
        accepted += 1
        np.testing.assert_array_equal(part, whole[: len(part)])
    assert accepted >= 2 * 11  # before and after each line break


def test_a_late_fault_is_found_by_its_line(save, refusal):
    assert "line 60,001 has 'x1'" in refusal(save("a.xyz", PLAIN * 20_000 + "x1 2 3\n"))


def test_pts_holds_several_scans_and_knows_when_it_is_short(save, refusal):
    scan = "3\n" + rows("{x} {y} {z} -1035 97 59 38")
    cloud = read_cloud(save("a.pts", scan + scan))
    assert cloud.points.tolist() == POINTS * 2
    assert list(cloud.fields) == ["intensity", "red", "green", "blue"]
    assert "claims 7 points" in refusal(save("a.pts", scan + "4" + scan[1:]))


@pytest.mark.parametrize(
    ("extra", "names"),
    [
        ("0.25", "intensity"),
        ("0.6 0 -0.8", "nx ny nz"),
        ("200 190 180 3", "red green blue column_7"),
        ("3 200 190 180", "intensity red green blue"),
        ("200 190 180 0.6 0 -0.8", "red green blue nx ny nz"),
    ],
)
def test_columns_without_a_header_are_named_by_their_values(save, extra, names):
    assert list(read_cloud(save("a.xyz", rows("{x} {y} {z} " + extra))).fields) == names.split()


def test_labels_stay_text_and_cannot_run_in_a_spreadsheet(save, tmp_path):
    text = "x;y;z;code;=name;range\n" + rows("{x};{y};{z};00{i};=1+{i}, ok;-1,5", ",")
    notes = write_cloud(tmp_path / "b.csv", read_cloud(save("a.csv", text)))
    with (tmp_path / "b.csv").open() as stream:
        header, first, *_ = csv.reader(stream)
    assert header[3:] == ["code", "'=name", "range"]
    assert first[3:] == ["000", "'=1+0, ok", "-1.5"]
    assert "spreadsheet" in notes[0]


def test_named_longitude_and_latitude_are_not_registered(save, refusal):
    path = save("a.csv", "lat,lon,alt\n48.1,11.5,520\n48.2,11.6,520\n")
    assert read_points(path)[0].tolist() == [11.5, 48.1, 520]
    assert "project them" in refusal(path, load_scan)
