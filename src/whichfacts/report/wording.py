"""How metrics, numbers and lists are written."""

from collections.abc import Iterable, Mapping
from math import ceil, isnan
from pathlib import PureWindowsPath

from whichfacts.core.conditions import Condition
from whichfacts.core.stats import Estimate
from whichfacts.core.trials import Trials
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import MODEL_RATED

_DERIVED = {
    "distance": "Distance across replicates",
    "recovery": "Recovery",
    **{column: f"{criterion} (model-rated)" for column, criterion in MODEL_RATED.items()},
}


def label(metric: str) -> str:
    """A metric's name in a report. Another scorer's column keeps its own."""
    return METRICS[metric].label if metric in METRICS else _DERIVED.get(metric, metric)


def distance_name(trials: Trials) -> str:
    """What distances are measured with."""
    if not trials.embeddings:
        return "lexical (cosine between sets of terms; the study had no encoder)"
    return str(trials.signature.get("encoder") or "the study's encoder")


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


def points(value: float) -> str:
    """A loss, as in "4.3 points"."""
    return f"{round(value, 1):zg} point{'' if round(value, 1) == 1 else 's'}"


def rounded_up(bound: float) -> float:
    """A bound to a tenth of a point, such that "at most" stays true."""
    return ceil(round(10 * bound, 1)) / 10


def sized(condition: Condition) -> str:
    """What a selector keeps, as in "4 facts by paths"."""
    assert condition.selection
    _, selector, budget = condition.selection
    return f"{count(budget.size, 'tokens' if budget.in_tokens else 'facts')} by {selector}"


def shareable(origin: Mapping[str, str]) -> dict[str, str]:
    """Where the problems came from, with files' names for their paths: people share pages."""
    on_the_hub = "revision" in origin
    paths = origin.keys() & ({"graph"} if on_the_hub else {"graph", "source"})
    # This kind of path splits at either slash, whichever system wrote the logs.
    return {k: PureWindowsPath(v).name if k in paths else v for k, v in origin.items()}


def listed(items: Iterable[object], limit: int = 6) -> str:
    """Items as in "a, b and c", or "a, b and 4 more"."""
    names = list(map(str, items))
    if len(names) > limit + 1:
        names[limit:] = [f"{len(names) - limit} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def sentence(text: str, end: str = ".") -> str:
    """`text` with a capital and a full stop."""
    return text[:1].upper() + text[1:] + end
