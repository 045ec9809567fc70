"""Picking a scan's points by the values of its fields."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from regpipe.errors import ConfigError, InputError
from regpipe.io.archive import is_map
from regpipe.io.cloud import Cloud, Fields
from regpipe.io.fields import find, plain_name, used
from regpipe.io.scan import MIN_POINTS, MOST_POINTS, name_of, open_scan
from regpipe.io.stream import Chunk, Stream, by_station

Use = str | Sequence[str] | Mapping[str, Any]

_TRUTHS = {"true": 1.0, "false": 0.0}
_LISTED = 12  # fields or values in a message


class Rule(NamedTuple):
    field: str
    values: tuple[str, ...]  # each a number, a range such as "2..5", or a word

    def __str__(self) -> str:
        return f"{self.field}={','.join(self.values)}"

    def name_in(self, fields: Iterable[str]) -> str | None:
        wanted = "classification" if plain_name(self.field) == "class" else self.field
        return self.field if self.field in fields else next(iter(find(fields, wanted)), None)

    def holds(self, values: np.ndarray) -> np.ndarray:
        if values.ndim > 1:
            raise InputError(f"use {self}: the field has several values a point")
        if values.dtype.kind not in "biuf":
            return np.isin(values.astype(str), self.values)
        ranges = map(self._range, self.values)
        return np.logical_or.reduce([(values >= low) & (values <= high) for low, high in ranges])

    def _range(self, value: str) -> tuple[float, float]:
        low, dots, high = value.partition("..")
        try:
            if dots:
                return float(low or -math.inf), float(high or math.inf)
            number = float(_TRUTHS.get(value.lower(), value))
        except ValueError as error:
            cause = f"the field holds numbers, and {value!r} is no number, nor a range like 2..5"
            raise ConfigError(f"use {self}: {cause}") from error
        return number, number


def _rules(use: Use) -> list[Rule]:
    if isinstance(use, Mapping):
        given = [
            (str(name), list(v) if isinstance(v, set) else np.ravel(v).tolist())
            for name, v in use.items()
        ]
        use = [f"{name}={','.join(map(str, values))}" for name, values in given]
    rules = []
    for text in [use] if isinstance(use, str) else use:
        field, _, values = str(text).partition("=")
        rules.append(Rule(field.strip(), tuple(value.strip() for value in values.split(","))))
        if not (rules[-1].field and all(rules[-1].values)):
            raise ConfigError(f"use {text!r}: give FIELD=VALUES, such as classification=2,6")
    return rules


def _listed(items: Iterable[Any]) -> str:
    words = [str(item) for item in items]
    return ", ".join(words[:_LISTED] + ["..."] * (len(words) > _LISTED)) or "none"


def _fields_of(stream: Stream, rules: list[Rule]) -> Fields:
    """Their first rows. A LAS field that is all zeros is absent, and a mesh has none."""
    first = next(stream.chunks(), None)
    if first is None or stream.about.faces is not None:
        return {}
    asked, placeholders = {rule.name_in(first.fields) for rule in rules}, stream.about.placeholders
    empty = {name for name in placeholders if name in asked}
    for chunk in stream.chunks():
        if not (empty := {name for name in empty if not chunk.fields[name].any()}):
            break
    present = used(first.fields, placeholders - asked)
    return {name: values for name, values in present.items() if name not in empty}


def _picked(stream: Stream, rules: dict[Rule, str]) -> Stream:
    """The rows that meet every rule on its field. One pass counts them."""

    def wanted(chunk: Chunk) -> np.ndarray:
        held = [rule.holds(chunk.fields[name]) for rule, name in rules.items()]
        return np.logical_and.reduce([*held, np.isfinite(chunk.points).all(axis=1)])

    def chunks() -> Iterator[Chunk]:
        return (chunk.rows(wanted(chunk)) for chunk in stream.chunks())

    sizes = [station.size for station in stream.about.stations] or [stream.size]
    kept = [0] * len(sizes)
    for number, chunk in by_station(stream.chunks(), sizes):
        kept[number] += int(np.count_nonzero(wanted(chunk)))
    stations = [s._replace(size=size) for s, size in zip(stream.about.stations, kept, strict=False)]
    return Stream(replace(stream.about, stations=stations), sum(kept), chunks)


class Picker:
    """One scan under the rules. It is read once, however many others it is paired with."""

    def __init__(self, scan: Any, role: str, use: Use) -> None:
        self.given, self.name, self.rules = scan, name_of(scan, role), _rules(use)
        # A saved map keeps no fields.
        self.stream = Stream.of(Cloud(np.empty((0, 3)))) if is_map(scan) else open_scan(scan, role)
        self.fields = _fields_of(self.stream, self.rules)
        self.found = {rule: field for rule in self.rules if (field := rule.name_in(self.fields))}

    @cached_property
    def picked(self) -> Any:
        if not self.found:
            return self.given
        picked = _picked(self.stream, self.found)
        if picked.size < MIN_POINTS:
            seen = "; ".join(
                f"{f} {_listed(np.unique(self.fields[f]))}" for f in self.found.values()
            )
            raise InputError(
                f"{self.name}: {' and '.join(map(str, self.found))} leaves {picked.size} points,"
                f" and at least {MIN_POINTS} are needed (its first rows have {seen})"
            )
        return picked.thinned(MOST_POINTS).collect()


def picked_pair(source: Picker, target: Picker) -> tuple[list[Any], list[str]]:
    """Both scans cut down to the points that the rules pick, and notes on what did not apply.

    A rule applies to each scan that has its field, and at least one must have it.
    """
    both = source, target
    for rule in source.rules:
        if not any(rule in scan.found for scan in both):
            have = "; ".join(f"{scan.name} has {_listed(scan.fields)}" for scan in both)
            raise InputError(f"use {rule}: neither scan has values in that field ({have})")
    notes = [
        f"{scan.name}: has no {rule.field} to pick by, so {rule} leaves out none of its points"
        for scan in both
        for rule in scan.rules
        if rule not in scan.found
    ]
    return [scan.picked for scan in both], notes


def select(source: Any, target: Any, use: Use) -> tuple[list[Any], list[str]]:
    return picked_pair(Picker(source, "source", use), Picker(target, "target", use))
