"""`Result` under its earlier name. Import it from `whichfacts.api.reports` instead."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    return getattr(import_module("whichfacts.report.results"), name)
