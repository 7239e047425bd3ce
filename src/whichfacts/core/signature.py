"""The settings that two trials must share before they can be compared."""

from collections.abc import Mapping
from typing import Any

CONDITIONS_VERSION = 1
"""Raise it when a change to a step, selector or verbalizer changes any prompt."""


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Each setting that differs, as `name: this vs that`."""
    pairs = ((name, one.get(name), other.get(name)) for name in {**one, **other})
    return [f"{name}: {this!r} vs {that!r}" for name, this, that in pairs if this != that]
