"""`results.json`: a result for programs."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from math import isfinite

import numpy as np

from whichfacts.analysis.result import Result

SCHEMA_VERSION = 1


def results_json(result: Result) -> str:
    """Everything in `result` but the trials, as strict JSON: an undefined number is `null`."""
    document = {
        "schema_version": SCHEMA_VERSION,
        "signature": result.trials.signature,
        "origin": result.trials.origin,
        **{f.name: getattr(result, f.name) for f in fields(result) if f.name != "trials"},
    }
    return json.dumps(_plain(document), ensure_ascii=False, allow_nan=False, indent=1) + "\n"


def _plain(value: object) -> object:
    if isinstance(value, float):
        # The last digits vary with the machine's linear algebra, and would show in every diff.
        return float(f"{value:.12g}") if isfinite(value) else None
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return _plain(vars(value))
    return value
