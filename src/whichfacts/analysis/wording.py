"""How metrics, numbers and lists are written."""

import re
from collections.abc import Iterable
from math import isnan

from whichfacts.core.stats import Estimate

METRIC_NAMES = {
    "trr": "TRR",
    "rfs": "RFS",
    "ktc": "KTC",
    "novel": "Novel terms",
    "trr_ref": "TRR (ref)",
    "rfs_ref": "RFS (ref)",
    "ktc_ref": "KTC (ref)",
    "novel_ref": "Novel terms (ref)",
    "mech_int": "Mech./Int.",
    "adopted": "False facts adopted",
    "answer_match": "Answer match",
    "answer_f1": "Answer F1",
    "answer_sim": "Answer similarity",
    "d_sem": "Distance to full",
    "distance": "Distance across replicates",
    "recovery": "Recovery",
    "n_facts": "Facts",
    "context_tokens": "Tokens",
}


def figure(estimate: Estimate, spec: str = ".2f") -> str:
    """An estimate with its interval, as in "0.43 (0.38 to 0.48)"."""
    if isnan(estimate.value):
        return "undefined"
    value, low, high = (
        format(number, spec.replace(".", "z."))
        for number in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value} (no interval)" if isnan(estimate.low) else f"{value} ({low} to {high})"


def count(n: int, noun: str) -> str:
    """A number of things, as in "1 fact" or "1,200 facts"."""
    return f"{n:,} {noun.removesuffix('s')}{'' if n == 1 else 's'}"


def listed(items: Iterable[str], limit: int = 6) -> str:
    """Items as in "a, b and c", or "a, b and 4 more"."""
    names = list(items)
    if len(names) > limit + 1:
        names[limit:] = [f"{len(names) - limit} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def reading_order(name: str) -> tuple[bool, bool, list[str | int]]:
    """A sort key that puts `none` and `full` first, and `keep:random:2` before `keep:random:16`."""
    parts = re.split(r"([0-9]+)", name)
    return name != "none", name != "full", [int(p) if i % 2 else p for i, p in enumerate(parts)]
