"""What every stage's section of the config has."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class StageConfig:
    method: str  # a built-in one, or `module:function`
    settings: dict[str, Any] = field(
        default_factory=dict, kw_only=True, hash=False
    )  # a custom one's
