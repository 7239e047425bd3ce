"""The first screen's numbers: the score with no context, all of it and a pruned one."""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan

from whichfacts.analysis.choice import Choice
from whichfacts.analysis.deciding import DISTANCE
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.stats import Estimate
from whichfacts.report.exhibits import Band, Chart, Column, Figure, Panel, Series
from whichfacts.report.panels import series
from whichfacts.report.wording import count, listed, sized

_NAMES = {"correct": "Accuracy", "agrees": "Agreement", DISTANCE: "Distance"}
_OF_WHAT = {"agrees": " with the full graph's answer", DISTANCE: " to the full graph's output"}


def score_column(choice: Choice) -> Column:
    """What the verdict's score is called, and how it is written."""
    metric = choice.deciding.metric
    return Column(_NAMES[metric], "number" if metric == DISTANCE else "percent", 2)


def score(choice: Choice, condition: Condition) -> str:
    """A context's score, as in "77%"."""
    return format(choice.score(condition), ".2f" if choice.deciding.metric == DISTANCE else ".0%")


def figures(choice: Choice, price: float | None) -> Iterator[Figure]:
    """Each score, and what a certified context saves. `price` is for a million tokens."""
    name = _NAMES[choice.deciding.metric]
    for condition, context in _contexts(choice).items():
        note = count(round(choice.tokens(condition)), "token")
        note += ", not certified" * (condition == choice.condition and not choice.certified)
        yield Figure(score(choice, condition), f"{name} with {context}", note)
    if choice.certified:
        yield Figure(f"{choice.saving:.0%}", "Context saved", _saved(choice, price))


def in_words(choice: Choice, price: float | None) -> tuple[str, ...]:
    """The same as `figures`, in one paragraph if there are any."""
    if not (parts := [f"{score(choice, c)} with {text}" for c, text in _contexts(choice).items()]):
        return ()
    scores = f"{_title(choice)} is {listed(parts)}."
    if not choice.certified:
        return (scores,)
    return (f"{scores} That saves {choice.saving:.0%} of the context: {_saved(choice, price)}.",)


def estimates(choice: Choice) -> dict[Condition, tuple[float, Estimate]]:
    """The tokens and the score of no context, all of it, and each one that a selector kept."""
    runs = choice.deciding.runs
    kept = (c for c in runs.conditions if c.selection and c.selection.action == "keep")
    found = {c: runs.interval(choice.shares(c)) for c in (NONE, FULL, *kept)}
    return {c: (choice.tokens(c), estimate) for c, estimate in found.items() if estimate.n}


def tradeoff(choice: Choice, id_: str, margin: float) -> Chart | None:
    """The score against tokens, with a line for each selector."""
    points, lines = estimates(choice), dict[str, list[tuple[float, Estimate]]]()
    for condition, point in points.items():
        if condition.selection:
            lines.setdefault(condition.selection.selector, []).append(point)
    if not lines or NONE not in points or FULL not in points:
        return None
    drawn: list[Series] = [
        series(name, sorted(own, key=lambda p: p[0])) for name, own in lines.items()
    ]
    if (best := choice.certified) and best.selection:
        at = list(lines).index(best.selection.selector)
        drawn[at] = replace(drawn[at], chosen=choice.tokens(best))
    none, full = choice.score(NONE), choice.score(FULL)
    levels = {
        "no context": none,
        f"{margin:.0%} of what the graph adds": none + margin * (full - none),
    }
    panel = Panel(
        "",
        "line",
        "Tokens of context",
        _title(choice),
        (*drawn, series("all of it", [points[FULL]])),
        tuple(Band(name, Estimate(level)) for name, level in levels.items()),
        log_x=True,
        percent=choice.deciding.metric != DISTANCE,
    )
    caption = "Bars are intervals for each point alone; the verdict's test is stricter."
    caption += " The ring marks the recommended context." * bool(best)
    return Chart(id_, f"{_NAMES[choice.deciding.metric]} against tokens", caption, (panel,))


def _title(choice: Choice) -> str:
    return _NAMES[choice.deciding.metric] + _OF_WHAT.get(choice.deciding.metric, "")


def _contexts(choice: Choice) -> dict[Condition, str]:
    names = {NONE: "no context", FULL: "all of it"}
    if choice.condition:
        names[choice.condition] = sized(choice.condition)
    return {c: name for c, name in names.items() if not isnan(choice.score(c))}


def _saved(choice: Choice, price: float | None) -> str:
    saved = 1000 * choice.tokens(FULL) * (choice.saving or 0)
    dollars = f", or ${saved * price / 1e6:,.2f}" if price else ""
    return f"about {round(saved, -2):,.0f} tokens per thousand questions{dollars}"
