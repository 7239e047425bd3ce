"""What a budget search found, in plain words, with the line of Python that applies it."""

import json
from collections import Counter
from collections.abc import Iterator
from math import ceil, inf

from whichfacts.analysis.deciding import DISTANCE
from whichfacts.analysis.recommendation import Searched
from whichfacts.analysis.runs import MAX_FAILED
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.report.wording import count, listed

_SCORES = {
    "correct": "Accuracy",
    "agrees": "Agreement with the full graph's answer",
    DISTANCE: "Distance to the full graph's output",
}
_OBSTACLES = {
    "failed_baseline": f"More than {MAX_FAILED:.0%} of the replies with the full graph, or with "
    "none, failed. Remove the cause, and run this again with --retry-failed.",
    "unsure": "Too many replies could be judged neither way. Try --judge MODEL, or a --prompt "
    "that asks for a short answer.",
    "disputed": "The graph leaves the score as it is, yet it changes the replies. Read some in "
    "the report, and try --judge MODEL.",
}


def sized(condition: Condition) -> str:
    """A candidate, as in "4 facts by paths"."""
    assert condition.selection
    _, selector, budget = condition.selection
    return f"{count(budget.size, 'tokens' if budget.in_tokens else 'facts')} by {selector}"


def progress(searched: Searched) -> str:
    """One line on what is decided and what is still open."""
    standings = searched.standings
    states = Counter(own.state for own in standings.values())
    parts = [
        f"{state}: {listed(named, 3)}"
        for state in ("certified", "open")
        if (named := [sized(c) for c, own in standings.items() if own.state == state])
    ]
    parts += [f"{states[s]} {s}" for s in ("behind", "disputed", "refuted", "untried") if states[s]]
    return "; ".join([count(searched.race.n, "problem"), *parts])


def headline(searched: Searched) -> str:
    """The verdict in a few words."""
    if searched.best:
        return sized(searched.best).replace(" by ", ", chosen by ", 1)
    decided = {
        "needs_full_graph": "No tested budget is enough",
        "graph_unused": "It needs no graph",
    }
    return decided.get(searched.recommendation.verdict, "Undecided")


def advice(searched: Searched) -> tuple[str, ...]:
    """The evidence for the verdict, and what to do next."""
    return tuple(_certified(searched, searched.best) if searched.best else _otherwise(searched))


def python_line(searched: Searched) -> str:
    """The call of `prune` that makes the certified choice, if there is one."""
    found, pruning = searched.recommendation, dict(searched.search.pruning)
    if found.verdict != "sufficient":
        return ""
    entities = ["entities=entities"] * pruning.pop("entities", False)
    given = {"selector": found.selector, "k" if found.unit == "facts" else "tokens": found.k}
    keywords = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in (given | pruning).items())
    return f"whichfacts.prune({', '.join(['question', 'items', *keywords, *entities])})"


def _certified(searched: Searched, best: Condition) -> Iterator[str]:
    search, found = searched.search, searched.recommendation
    n, scores = found.n, {NONE: "no context", FULL: "all of it", best: "these"}
    yield (
        f"That keeps over {search.margin:.0%} of what the graph adds, with {1 - search.alpha:.0%} "
        f"confidence ({count(n, 'problem')}, {count(found.requests, 'request')})."
    )
    yield _scored(searched, scores, n)
    if found.metric == "correct" and searched.score(best, n) > searched.score(FULL, n):
        yield (
            "Pruning raises this model's accuracy."
            if searched.beats_full(best, n)
            else "Pruning raised accuracy here, though by no more than chance could."
        )
    if (control := searched.control) and searched.ran(control) >= n:
        yield f"With as many picked at random, it is {_value(searched, control, n)}."
    saved = 1000 * (searched.tokens(FULL, n) - searched.tokens(best, n))
    dollars = f", or ${saved * search.price / 1e6:,.2f}" if search.price else ""
    yield (
        f"It saves {found.token_saving:.0%} of the context: about {round(saved, -2):,.0f} tokens "
        f"per thousand questions{dollars}."
    )


def _otherwise(searched: Searched) -> Iterator[str]:
    search, race, verdict = searched.search, searched.race, searched.recommendation.verdict
    if race.n:
        yield _scored(searched, {NONE: "no context", FULL: "all of it"}, race.n)
    if searched.obstacle:
        yield _OBSTACLES[searched.obstacle]
        return
    if verdict == "graph_unused":
        yield (
            f"On {count(race.n, 'problem')}, the full graph is shown to add next to nothing. Check "
            "with `whichfacts selectors` that it holds the answers, and with `whichfacts graph` "
            "what the prompt says."
        )
        return
    yield from _closest(searched)
    better = "a larger -k, a selector from `whichfacts learn`, or a lower --margin"
    if verdict == "needs_full_graph":
        yield f"Every candidate keeps under {search.margin:.0%} of what the graph adds."
        yield f"Try {better}."
    elif searched.wanted():
        yield "The search stopped before its end. The same command goes on with it."
    else:
        needed = race.problems_needed
        open_ = "it" if race.graph_helps else "whether the graph helps at all"
        more = f"about {ceil(needed):,} problems" if needed < inf else "more problems"
        yield f"{count(race.n, 'problem')} did not decide {open_}. Try {more}, {better}."


def _closest(searched: Searched) -> Iterator[str]:
    """The candidate that lost least, of those still in question if any is."""
    tried = {c: own for c, own in searched.standings.items() if own.n}
    sign = -1 if searched.deciding.metric == DISTANCE else 1

    def promise(condition: Condition) -> tuple[bool, float]:
        own = tried[condition]
        lead = searched.score(condition, own.n) - searched.score(FULL, own.n)
        return own.state != "refuted", sign * lead

    if closest := max(tried, key=promise, default=None):
        n = tried[closest].n
        yield (
            f"The closest is {sized(closest)}: {_value(searched, closest, n)} against the full "
            f"graph's {_value(searched, FULL, n)}, on {count(n, 'problem')}."
        )
    if disputed := [sized(c) for c, own in tried.items() if own.state == "disputed"]:
        yield f"{listed(disputed, 3)} would pass, but the replies contradict the full graph's."


def _scored(searched: Searched, contexts: dict[Condition, str], n: int) -> str:
    parts = (f"{_value(searched, c, n)} with {context}" for c, context in contexts.items())
    return f"{_SCORES[searched.deciding.metric]} is {listed(parts)}."


def _value(searched: Searched, condition: Condition, n: int) -> str:
    spec = ".2f" if searched.deciding.metric == DISTANCE else ".0%"
    return format(searched.score(condition, n), spec)
