"""Several posed clouds as one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regpipe.io import fields as named
from regpipe.io.cloud import Cloud, Fields, Lists, Station
from regpipe.io.moved import move

INDEX_FIELD = "scan_index"


class Part(NamedTuple):
    number: int  # what its points get as their `scan_index`
    name: str
    cloud: Cloud
    pose: np.ndarray


def _in_common_terms(fields: Fields) -> Fields:
    """Formats differ in how they name normals and colours, and in the colours' scale."""
    fields = named.flattened(fields)
    return named.take(fields, *named.NORMALS) | named.take_colours(fields, np.uint16) | fields


def _joined_fields(parts: Sequence[Part], notes: list[str]) -> Fields:
    tables = [part.cloud.fields for part in parts]
    layouts = [{name: (v.dtype, v.shape[1:]) for name, v in table.items()} for table in tables]
    if any(layout != layouts[0] for layout in layouts):
        tables = [_in_common_terms(table) for table in tables]
    examples = {name: values for table in tables for name, values in table.items()}
    if partial := [name for name in examples if any(name not in table for table in tables)]:
        notes.append(f"these fields are 0 for the scans that lack them: {', '.join(partial)}")
    sizes = [len(part.cloud.points) for part in parts]
    columns = [np.repeat([part.number for part in parts], sizes).astype(np.int32)]
    for name, example in examples.items():
        pieces = [
            table[name] if name in table else np.zeros(size, example.dtype)
            for table, size in zip(tables, sizes, strict=True)
        ]
        columns.append(np.concatenate(pieces))
    names = [INDEX_FIELD, *named.unique_names(examples, [INDEX_FIELD])]
    fields = dict(zip(names, columns, strict=True))
    return {name: fields[name] for name in [*names[1:], INDEX_FIELD]}


def _joined_faces(clouds: Sequence[Cloud], notes: list[str]) -> Lists | None:
    meshes = [cloud.faces for cloud in clouds if cloud.faces is not None]
    if len(meshes) < len(clouds):
        notes += ["the faces are left out, since not every scan is a mesh"] * bool(meshes)
        return None
    starts = np.cumsum([0, *(len(cloud.points) for cloud in clouds[:-1])])
    corners = [faces.values + start for faces, start in zip(meshes, starts, strict=True)]
    return Lists(np.concatenate([faces.counts for faces in meshes]), np.concatenate(corners))


def merge(parts: Sequence[Part], as_stations: bool = False) -> tuple[Cloud, list[str]]:
    """One cloud in the first part's reference system, and notes on what it could not keep.

    The parts' clouds are moved in place. With `as_stations`, each stays a scan with its own pose.
    """
    clouds = [part.cloud for part in parts]
    lost = [item for cloud in clouds for item in (*cloud.unread, *cloud.native_only)]
    if not as_stations and any(len(cloud.stations) > 1 for cloud in clouds):
        lost.append("the scanner positions")
    notes, stations = [], []
    for _, name, cloud, pose in parts:
        notes += move(cloud, pose)
        own = cloud.stations or [Station("", len(cloud.points), pose)]
        stations += [station._replace(name=station.name or name) for station in own]
    if clouds[0].crs is None and any(cloud.crs for cloud in clouds):
        notes.append("there is no reference system, since the first placed scan states none")
    merged = Cloud(
        np.concatenate([cloud.points for cloud in clouds]),
        _joined_fields(parts, notes),
        _joined_faces(clouds, notes),
        clouds[0].crs,
        stations if as_stations else [],
        unread=list(dict.fromkeys(lost)),
    )
    return merged, list(dict.fromkeys(notes))
