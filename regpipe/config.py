"""Frozen config classes, filled from YAML and checked key by key."""

import dataclasses
import difflib
import types
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from regpipe.errors import ConfigError

ConfigSource = str | Path | Mapping[str, Any] | None

_PACKAGE = Path(__file__).parent
# A wheel holds the presets inside the package; a checkout holds them beside it.
PRESETS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
FORMAT_VERSION = 1


def nearest_name(name: str, names: Iterable[str]) -> str:
    return difflib.get_close_matches(name, list(names), n=1, cutoff=0)[0]


def _convert(kind: Any, value: Any, key: str) -> Any:
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _convert(options[0], value, key)
    if origin is Literal:
        if value not in options:
            raise ConfigError(f"{key} is {value!r}, but must be one of {', '.join(options)}")
        return value
    if origin is tuple:
        if not isinstance(value, list | tuple):
            raise ConfigError(f"{key} is {value!r}, but must be a list")
        return tuple(_convert(options[0], item, key) for item in value)
    if origin is dict:
        if not isinstance(value, Mapping):
            raise ConfigError(f"{key} is {value!r}, but must be a mapping")
        return dict(value)
    if kind is float and not isinstance(value, bool):
        try:
            return float(value)  # YAML reads 1e-3 as text.
        except TypeError, ValueError:
            pass
    elif type(value) is kind:
        return value
    raise ConfigError(f"{key} is {value!r}, but must be of type {kind.__name__}")


def updated[Config](config: Config, changes: Mapping[str, Any], prefix: str = "") -> Config:
    """A copy of a config with some values changed. Nested configs take nested mappings."""
    if not isinstance(changes, Mapping):
        raise ConfigError(f"{prefix.rstrip('.') or 'a config'} must be a mapping, not {changes!r}")
    kinds = typing.get_type_hints(type(config))
    values = {}
    for name, value in changes.items():
        key = f"{prefix}{name}"
        if name not in kinds:
            nearest = nearest_name(str(name), kinds)
            raise ConfigError(f"unknown config key '{key}'; did you mean '{prefix}{nearest}'?")
        if dataclasses.is_dataclass(kinds[name]):
            values[name] = updated(getattr(config, name), value, f"{key}.")
        else:
            values[name] = _convert(kinds[name], value, key)
    try:
        return dataclasses.replace(typing.cast(Any, config), **values)
    except ValueError as error:
        raise ConfigError(f"{prefix}{error}") from error


def require_positive(config: object, *names: str) -> None:
    """For `__post_init__`: each named value is unset, or finite and above zero."""
    for name in names:
        value = getattr(config, name)
        if value is not None and not 0 < value < float("inf"):
            raise ValueError(f"{name} must be above 0, not {value}")


def _read(name_or_file: str | Path) -> Any:
    import yaml

    path = Path(name_or_file)
    if not path.is_file():
        path = PRESETS / f"{name_or_file}.yaml"
    if not path.is_file():
        presets = ", ".join(sorted(file.stem for file in PRESETS.glob("*.yaml")))
        raise ConfigError(f"{name_or_file}: no such config file; the presets are {presets}")
    try:
        return yaml.safe_load(path.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise ConfigError(f"{path}: {' '.join(str(error).split())}") from error


def load_config[Config](defaults: Config, source: ConfigSource = None, **overrides: Any) -> Config:
    """`defaults`, changed by a preset, a file or a mapping, then by the overrides that are set."""
    changes = _read(source) if isinstance(source, str | Path) else source or {}
    if isinstance(changes, Mapping):
        changes = dict(changes)
        if changes.pop("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise ConfigError(f"{source}: written by a newer regpipe; upgrade to read it")
    given = {name: value for name, value in overrides.items() if value is not None}
    return updated(updated(defaults, changes), given)


def config_text(config: Any) -> str:
    """Every value of a config, as YAML that `load_config` reads back."""
    import yaml

    values = {"format_version": FORMAT_VERSION, **dataclasses.asdict(config)}
    return yaml.safe_dump(values, sort_keys=False)
