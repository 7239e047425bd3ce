"""What to do about the size of the context, in plain words and as a line of Python."""

import json
from collections import Counter
from collections.abc import Iterator
from math import ceil, inf

from whichfacts.analysis.budget import ContextBudget
from whichfacts.analysis.choice import Choice
from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.recommendation import Searched
from whichfacts.analysis.runs import MAX_FAILED
from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.search_plan import CONTROL
from whichfacts.report.levels import score
from whichfacts.report.reasons import measure, stated
from whichfacts.report.wording import count, listed, sized

_OBSTACLES = {
    "failed_baseline": f"More than {MAX_FAILED:.0%} of the replies with the full graph, or with "
    "none, failed. Remove the cause, and run this again with --retry-failed.",
    "unsure": "Too many replies could be judged neither way. Try --judge MODEL, or a --prompt "
    "that asks for a short answer.",
    "disputed": "The graph leaves the score as it is, yet it changes the replies. Read some in "
    "the report, and try --judge MODEL.",
}
_HEADLINES = {"needs_full_graph": "No tested budget is enough", "graph_unused": "It needs no graph"}


def progress(searched: Searched) -> str:
    """One line on what a search has decided and what is still open."""
    standings = searched.standings
    states = Counter(own.state for own in standings.values())
    parts = [
        f"{state}: {listed(named, 3)}"
        for state in ("certified", "open")
        if (named := [sized(c) for c, own in standings.items() if own.state == state])
    ]
    parts += [f"{states[s]} {s}" for s in ("behind", "disputed", "refuted", "untried") if states[s]]
    return "; ".join([count(searched.race.n, "problem"), *parts])


def headline(choice: Choice) -> str:
    """The verdict in a few words."""
    if choice.certified:
        return sized(choice.certified).replace(" by ", ", chosen by ", 1)
    return _HEADLINES.get(choice.verdict, "Undecided")


def python_line(choice: Choice) -> str:
    """The call of `prune` that makes the certified choice, if there is one."""
    if not (choice.certified and choice.certified.selection):
        return ""
    _, selector, budget = choice.certified.selection
    pruning = dict(choice.deciding.trials.pruning)
    entities = ["entities=entities"] * pruning.pop("entities", False)
    given = {"selector": selector, "tokens" if budget.in_tokens else "k": budget.size}
    keywords = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in (given | pruning).items())
    return f"whichfacts.prune({', '.join(['question', 'items', *keywords, *entities])})"


def of_study(evidence: Evidence, choice: Choice, budget: ContextBudget) -> Iterator[str]:
    """The grounds of a study's verdict, which is that of `budget`."""
    runs, options = choice.deciding.runs, evidence.options
    if best := choice.certified:
        yield _certificate(options.margin, options.alpha, count(budget.n, "problem"))
        yield from _against_others(choice, best, choice.beats_full(best))
    else:
        yield stated(budget, options.margin).reason
    for chance in (b for b in evidence.budgets_of(runs) if b.selector == CONTROL and b.k):
        if not budget.k or (chance.unit == budget.unit and (chance.k or 0) <= budget.k):
            size = count(chance.k or 0, chance.unit)
            yield f"No selector was shown to beat chance, which suffices at {size}."
    yield f"Budgets are decided by {measure(choice.deciding)}."


def of_search(searched: Searched, choice: Choice) -> Iterator[str]:
    """The grounds of a search's verdict, or what to try next."""
    search, found = searched.search, searched.recommendation
    if best := choice.certified:
        effort = f"{count(found.n, 'problem')}, {count(found.requests, 'request')}"
        yield _certificate(search.margin, search.alpha, effort)
        yield from _against_others(choice, best, searched.beats_full(best, found.n))
    elif searched.obstacle:
        yield _OBSTACLES[searched.obstacle]
    elif found.verdict == "graph_unused":
        yield (
            f"On {count(found.n, 'problem')}, the full graph is shown to add next to nothing. "
            "Check with `whichfacts selectors` that it holds the answers, and with "
            "`whichfacts graph` what the prompt says."
        )
    else:
        yield from _next_steps(searched, choice)


def _certificate(margin: float, alpha: float, effort: str) -> str:
    confidence = f"with {1 - alpha:.0%} confidence"
    return f"It keeps over {margin:.0%} of what the graph adds, {confidence} ({effort})."


def _against_others(choice: Choice, best: Condition, beats_full: bool) -> Iterator[str]:
    if choice.deciding.metric == "correct" and choice.score(best) > choice.score(FULL):
        yield (
            "Pruning raises this model's accuracy."
            if beats_full
            else "Pruning raised accuracy here, though by no more than chance could."
        )
    assert best.selection
    if choice.covers(control := Condition.of("keep", CONTROL, best.selection.budget)):
        yield f"With as many picked at random, it is {score(choice, control)}."


def _next_steps(searched: Searched, choice: Choice) -> Iterator[str]:
    race, standings = searched.race, searched.standings
    if closest := choice.condition:
        n = count(standings[closest].n, "problem")
        yield f"The closest is {sized(closest)}, tried on {n}."
    if disputed := [sized(c) for c, own in standings.items() if own.state == "disputed"]:
        yield f"{listed(disputed, 3)} would pass, but the replies contradict the full graph's."
    better = "a larger -k, a selector from `whichfacts learn`, or a lower --margin"
    if choice.verdict == "needs_full_graph":
        yield f"Every candidate keeps under {searched.search.margin:.0%} of what the graph adds."
        yield f"Try {better}."
    elif searched.wanted():
        yield "The search stopped before its end. The same command goes on with it."
    else:
        needed = race.problems_needed
        open_ = "it" if race.graph_helps else "whether the graph helps at all"
        more = f"about {ceil(needed):,} problems" if needed < inf else "more problems"
        yield f"{count(race.n, 'problem')} did not decide {open_}. Try {more}, {better}."
