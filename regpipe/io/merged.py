"""Several posed clouds as one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regpipe.geometry.transforms import nearest_rigid
from regpipe.io import fields as named
from regpipe.io.cloud import Cloud, Fields, Lists, Station
from regpipe.io.draft import Draft
from regpipe.io.moved import moved
from regpipe.io.stream import Chunk, Stream

INDEX_FIELD = "scan_index"
_SOURCE_FIELD = "point_source_id"
_POSITIONS = "the scanner positions"


class Part(NamedTuple):
    number: int  # what its points get as their `scan_index`
    name: str
    stream: Stream
    pose: np.ndarray


def merge(
    parts: Sequence[Part], as_stations: bool = False, reference: int | None = None
) -> tuple[Stream, list[str]]:
    """One cloud, and notes on what it could not keep.

    It has the reference system of the part whose number is `reference`, or else of the first. With
    `as_stations`, each part stays a scan with its own pose.
    """
    streams = [moved(part.stream, part.pose) for part in parts]
    examples = [_example(stream) for stream in streams]
    if len({tuple((n, v.dtype, v.shape) for n, v in fields.items()) for fields in examples}) > 1:
        streams = [_in_common_terms(stream) for stream in streams]
        examples = [_example(stream) for stream in streams]
    notes: list[str] = []
    union = _union(examples, notes)
    names = named.unique_names(union, [INDEX_FIELD])

    def chunks() -> Iterator[Chunk]:
        for part, stream in zip(parts, streams, strict=True):
            for points, own in stream.chunks():
                fields = {
                    new: np.zeros((len(points), *like.shape[1:]), like.dtype)
                    if name not in own
                    else own[name].astype(np.result_type(own[name], like), copy=False)
                    for new, (name, like) in zip(names, union.items(), strict=True)
                }
                fields[INDEX_FIELD] = np.full(len(points), part.number, np.int32)
                yield Chunk(points, fields)

    leader = next((i for i, part in enumerate(parts) if part.number == reference), 0)
    about = _about(streams, leader, ["gps_time" in fields for fields in examples], notes)
    for part, stream in zip(parts, streams, strict=True):
        own = stream.about.stations or [Station("", stream.size, nearest_rigid(part.pose))]
        if as_stations:
            about.stations += [station._replace(name=station.name or part.name) for station in own]
        elif len(own) > 1 and _POSITIONS not in about.unread:
            about.unread.append(_POSITIONS)
    return Stream(about, sum(stream.size for stream in streams), chunks), notes


def with_source_ids(stream: Stream, parts: Sequence[Part], notes: list[str]) -> Stream:
    """The merged `parts` for LAS. One with no `point_source_id` gets its number, counted from 1.

    Numbers that would clash with those of other parts follow on from the highest.
    """
    own = {part.number: _source_ids(part.stream) for part in parts}
    taken = set().union(*own.values())
    lacking = [number for number, ids in own.items() if not ids]
    if not lacking:
        return stream
    offset = 1 + (max(taken) if any(number + 1 in taken for number in lacking) else 0)
    if max(lacking) + offset > np.iinfo(np.uint16).max:
        notes.append(f"{_SOURCE_FIELD} has no numbers left for the scans that lack one")
        return stream
    new = np.zeros(max(own) + 1, np.uint16)
    new[lacking] = np.add(lacking, offset)

    def number(chunk: Chunk) -> Chunk:
        (name,) = named.find(chunk.fields, _SOURCE_FIELD) or [_SOURCE_FIELD]
        ids = new[chunk.fields[INDEX_FIELD]] + chunk.fields.get(name, 0)
        return Chunk(chunk.points, chunk.fields | {name: ids})

    return stream.mapped(number)


def _source_ids(stream: Stream) -> set[int]:
    names = named.find(_example(stream), _SOURCE_FIELD)
    columns = (chunk.fields[name] for name in names for chunk in stream.chunks())
    return {int(value) for ids in columns if ids.any() for value in np.unique(ids[ids > 0])}


def _example(stream: Stream) -> Fields:
    """The stream's fields, without rows."""
    return {name: values[:0].copy() for name, values in next(stream.chunks()).fields.items()}


def _in_common_terms(stream: Stream) -> Stream:
    """Formats differ in how they name normals, colours and angles, and in their scales."""

    def convert(fields: Fields) -> Fields:
        fields = named.with_scan_angle(named.flattened(fields))
        return named.take(fields, *named.NORMALS) | named.take_colours(fields, np.uint16) | fields

    draft = Draft(stream).survey()
    about = replace(stream.about, placeholders=frozenset())
    return Stream(about, stream.size, lambda: draft.with_fields(convert))


def _union(examples: Sequence[Fields], notes: list[str]) -> Fields:
    """Every field, in a type that holds all parts' values."""
    union: Fields = {}
    for fields in examples:
        for name, values in fields.items():
            pair = union.get(name, values), values
            is_mixed = len({kind.dtype.kind in "iuf" for kind in pair}) > 1  # numbers and text
            union[name] = values.astype(object) if is_mixed else np.concatenate(pair)
    if partial := [name for name in union if any(name not in fields for fields in examples)]:
        notes.append(f"these fields are 0 for the scans that lack them: {', '.join(partial)}")
    return union


def _about(
    streams: Sequence[Stream], leader: int, are_timed: list[bool], notes: list[str]
) -> Cloud:
    clouds = [stream.about for stream in streams]
    if clouds[leader].crs is None and any(cloud.crs for cloud in clouds):
        notes.append("there is no reference system, since the scan that sets the frame states none")
    kinds = {c.has_adjusted_time for c, timed in zip(clouds, are_timed, strict=True) if timed}
    if len(kinds) > 1:
        notes.append("gps_time is adjusted standard time in only some of the scans")
    steps = [cloud.step for cloud in clouds if cloud.step]
    lost = (item for cloud in clouds for item in (*cloud.unread, *cloud.native_only))
    return Cloud(
        np.empty((0, 3)),
        faces=_joined_faces(streams, notes),
        crs=clouds[leader].crs,
        unread=list(dict.fromkeys(lost)),
        placeholders=clouds[0].placeholders,
        is_single=all(cloud.is_single for cloud in clouds),
        step=min(steps) if len(steps) == len(clouds) else None,
        has_adjusted_time=True in kinds,
        is_moved=True,
    )


def _joined_faces(streams: Sequence[Stream], notes: list[str]) -> Lists | None:
    meshes = [stream.about.faces for stream in streams if stream.about.faces is not None]
    if len(meshes) < len(streams):
        notes += ["the faces are left out, since not every scan is a mesh"] * bool(meshes)
        return None
    starts = np.cumsum([0, *(stream.size for stream in streams[:-1])])
    corners = [faces.values + start for faces, start in zip(meshes, starts, strict=True)]
    return Lists(np.concatenate([faces.counts for faces in meshes]), np.concatenate(corners))
