"""Per-point fields: what their names mean, and how each kind of format stores them."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from regpipe.io.cloud import Fields

AXES = ("x", "y", "z")
COLOURS = ("red", "green", "blue")
NORMALS = ("nx", "ny", "nz")
BEAMS = ("x_t", "y_t", "z_t")  # the direction of each waveform in a LAS
ANGLE_STEP = 0.006  # degrees, of a LAS's scan_angle; its scan_angle_rank is in whole degrees

_COLOUR_ERROR = 1e-3  # of one step

_SPELLINGS: dict[tuple[str, ...], list[Sequence[str]]] = {
    COLOURS: [
        COLOURS,
        ("r", "g", "b"),
        ("rf", "gf", "bf"),
        *([prefix + colour for colour in COLOURS] for prefix in ("diffuse", "color")),
    ],
    ("nir",): [["nir"], ["infrared"], ["nearinfrared"]],
    ("classification",): [["classification"], ["class"]],
    NORMALS: [
        NORMALS,
        ("normals0", "normals1", "normals2"),
        *(
            [prefix + axis for axis in AXES]
            for prefix in ("normal", "normals", "norm", "nornormal")
        ),
        [axis + "normal" for axis in AXES],
    ],
}


@lru_cache(maxsize=1024)  # asked again for every chunk
def plain_name(name: str) -> str:
    """A name without case, punctuation, or the prefix that CloudCompare adds."""
    return re.sub(r"^scalar_|[\W_]", "", name.lower())


def find(names: Iterable[str], *wanted: str) -> list[str]:
    """The file's own names for all of `wanted`, or nothing if one is missing."""
    present = {plain_name(name): name for name in reversed(list(names))}
    for spelling in _SPELLINGS.get(wanted, [[plain_name(name) for name in wanted]]):
        if all(name in present for name in spelling):
            return [present[name] for name in spelling]
    return []


def take(fields: Fields, *wanted: str) -> Fields:
    """Remove all of `wanted` from `fields` and return them under those names, or nothing."""
    found = find(fields, *wanted)
    return {new: fields.pop(old) for new, old in zip(wanted, found, strict=False)}


def used(fields: Fields, placeholders: frozenset[str]) -> Fields:
    """Without the placeholders that hold only zeros. A colour or a direction stays whole."""
    unused = {name for name in placeholders if name in fields and not fields[name].any()}
    for group in (COLOURS, BEAMS):
        unused -= set() if unused.issuperset(group) else set(group)
    return {name: values for name, values in fields.items() if name not in unused}


def with_scan_angle(fields: Fields) -> Fields:
    """With the angle of LAS's older point formats in the newer ones' field."""
    if "scan_angle" in fields or not find(fields, "scan_angle_rank"):
        return fields
    fields = dict(fields)
    (degrees,) = take(fields, "scan_angle_rank").values()
    steps = np.rint(degrees / ANGLE_STEP)
    return fields | {"scan_angle": steps.astype(np.int16) if degrees.dtype == np.int8 else steps}


def unique_names(names: Iterable[str], taken: Iterable[str] = AXES) -> list[str]:
    """The same names, with a number after each repeat."""
    used, result = set(taken), []
    for name in names:
        candidate, number = name, 1
        while candidate in used:
            number += 1
            candidate = f"{name}_{number}"
        used.add(candidate)
        result.append(candidate)
    return result


def as_words(fields: Fields, taken: Iterable[str] = AXES, length: int = 200) -> Fields:
    """Renamed for a header that allows one ASCII word a field."""
    words = (re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)[:length] for name in fields)
    return dict(zip(unique_names(words, taken), fields.values(), strict=True))


def flattened(fields: Fields) -> Fields:
    """Each (N, K) field as K fields."""
    flat: Fields = {}
    for name, values in fields.items():
        if values.ndim == 1:
            flat[name] = values
        else:
            flat |= {f"{name}_{index}": column for index, column in enumerate(values.T)}
    return flat


def numeric(fields: Fields, notes: list[str]) -> Fields:
    """The fields that are numbers. The others are named in `notes`."""
    kept = {name: values for name, values in fields.items() if values.dtype.kind in "iuf"}
    notes += left_out(name for name in fields if name not in kept)
    return kept


def within_doubles(fields: Fields, notes: list[str]) -> Fields:
    """For formats that store no more than a double: longer integers are rounded, with a note."""
    fields = dict(fields)
    for name, values in fields.items():
        if values.dtype.kind in "iu" and not is_whole(values, -(2**53), 2**53):
            fields[name] = values.astype(float)
            notes.append(f"{name} is rounded to 16 digits; PCD, LAS and CSV keep them all")
    return fields


def left_out(names: Iterable[str]) -> list[str]:
    """The note, if any, on fields that a format has no place for."""
    listed = ", ".join(names)
    return [f"the format cannot hold these fields: {listed}"] if listed else []


def is_whole(values: np.ndarray, low: float, high: float) -> bool:
    """Whether all values are integers from `low` to `high`."""
    if not low <= values.min() <= values.max() <= high:
        return False
    return values.dtype.kind in "iu" or bool((values == np.rint(values)).all())


def take_colours(fields: Fields, dtype: type[np.unsignedinteger] = np.uint8) -> Fields:
    """Remove the colours from `fields` and return them on the scale of `dtype`.

    Colours finer than `dtype` also stay in `fields`, as red_exact and so on.
    """
    colours = take(fields, *COLOURS)
    if not colours:
        return {}
    known = [np.nan_to_num(values) for values in colours.values()]
    lowest, peak = min(values.min() for values in known), max(values.max() for values in known)
    is_fraction = peak <= 1 and any(values.dtype.kind == "f" for values in known)
    full = 1 if is_fraction else 255 if peak <= 255 else 65535  # LAS files often hold 8 bits
    top = np.iinfo(dtype).max

    def are_multiples(step: float) -> bool:
        return all(off_grid(values, step).max() < _COLOUR_ERROR for values in known)

    if full > top and are_multiples(256):
        full = 255 * 256  # 8-bit colours, shifted as the LAS standard asks
    if full == top and all(values.dtype == dtype for values in known):
        return colours
    if lowest < 0 or peak > full or not are_multiples(1 if full == top else full / 255):
        fields |= {f"{name}_exact": values for name, values in colours.items()}
    scaled = (np.rint(values * (top / full)).clip(0, top).astype(dtype) for values in known)
    return dict(zip(colours, scaled, strict=True))


def off_grid(values: np.ndarray, step: float) -> np.ndarray:
    """How far each value is from a multiple of `step`, in steps."""
    steps = values / step
    return np.abs(steps - np.rint(steps))


def name_columns(columns: dict[int, np.ndarray]) -> Fields:
    """Name the columns that follow x, y and z in a file without a header, by their values."""
    names = {index: f"column_{index + 1}" for index in columns}
    free = {index for index, values in columns.items() if values.dtype.kind in "iuf"}
    for meaning, misfit in ((NORMALS, misfit_as_normals), (COLOURS, _misfit_as_colours)):
        runs = [range(first, first + 3) for first in sorted(free)]
        misfits = {run: misfit(_sample(columns, run)) for run in runs if free.issuperset(run)}
        best = min(misfits, key=misfits.__getitem__, default=None)
        if best is not None and misfits[best] < np.inf:
            names.update(zip(best, meaning, strict=True))
            free.difference_update(best)
    if 3 in free and len(columns) in (1, 4, 7):
        names[3] = "intensity"
    return {names[index]: values for index, values in columns.items()}


def _sample(columns: dict[int, np.ndarray], run: range) -> np.ndarray:
    step = len(columns[run[0]]) // 10_000 + 1
    return np.nan_to_num(np.stack([columns[index][::step] for index in run], 1, dtype=float))


def misfit_as_normals(rows: np.ndarray) -> float:
    lengths = np.linalg.norm(rows, axis=1)
    errors = np.abs(lengths[lengths > 0] - 1)  # zero stands for an unknown normal
    return float(errors.mean()) if len(errors) and errors.mean() < 0.01 else np.inf


def _misfit_as_colours(rows: np.ndarray) -> float:
    # The channels of a colour are more alike than a channel and an intensity or a label.
    return float(np.ptp(rows, axis=1).mean()) if is_whole(rows, 0, 255) else np.inf
