"""What a budget search will test: the user's candidates and problems, checked and put in order."""

from collections.abc import Sequence
from statistics import fmean

from whichfacts.analysis import runs as analysis
from whichfacts.core.conditions import Budget
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.printing import tell
from whichfacts.core.prompts import context_tokens
from whichfacts.core.search_plan import CONTROL, MIN_SAVING, Search, distinct, place_in_order
from whichfacts.experiments.harness.setup import Options, Setup
from whichfacts.metrics.judgements import gradable
from whichfacts.report.wording import count, listed, sized
from whichfacts.selectors.evidence import selector_table
from whichfacts.selectors.ranking import SELECTORS, checked_selector
from whichfacts.study.shortlist import ranked, split

USUAL_SELECTORS = ("paths", "bm25", "order", "novelty")
"""Those that load no model, so that what is recommended costs production next to nothing."""

USUAL_KS = (1, 2, 4, 8, 16, 32)


def plan_search(
    setup: Setup,
    problems: Sequence[Problem],
    selectors: Sequence[object],
    ks: Sequence[object],
    tokens: Sequence[object],
    chosen: analysis.Options,
    options: Options,
) -> tuple[Search, list[Problem]]:
    """The search over each of `selectors` at each size, and the problems new to all of them."""
    names = dict.fromkeys(
        map(checked_selector, selectors or (*USUAL_SELECTORS, *SELECTORS.plugged))
    )
    if not (rivals := [name for name in names if name != CONTROL]):
        raise InputError(f"{CONTROL} is only a control. Add a --selector, such as paths.")
    budgets = [Budget.of(k=k) for k in ks or (() if tokens else USUAL_KS)]
    budgets += [Budget.of(tokens=size) for size in tokens]
    fresh = _unseen(setup, problems, [*rivals, options.get("extract") or ""])
    alike, replicates = _of_one_kind(_unrepeated(fresh), judged=bool(setup.judge))
    parts = split(alike, len(rivals) * len(set(budgets)))
    rows = selector_table(
        parts.ordering, rivals, [*dict.fromkeys(budgets)], setup.corpus.domain, setup.verbalizer
    )
    whole = fmean(context_tokens(problem.facts, setup.verbalizer) for problem in parts.ordering)
    if not (rows := [row for row in rows if row.tokens <= (1 - MIN_SAVING) * whole]):
        raise InputError(
            f"No size saves {MIN_SAVING:.0%} of the context, which has about {whole:.0f} tokens. "
            "Give a smaller -k or --tokens."
        )
    candidates = ranked(rows, held_out=parts.held_out)
    tell(
        f"{count(len(candidates), 'candidate')} for {count(len(parts.tested), 'problem')}, "
        f"in this order: {listed((sized(c.condition) for c in candidates), 3)}"
    )
    search = Search(
        candidates,
        tuple(problem.id for problem in parts.tested),
        chosen.limit,
        chosen.alpha,
        replicates,
        control=CONTROL in names,
        learned_from=len(problems) - len(fresh),
        held_out=len(parts.ordering) if parts.held_out else 0,
    )
    return search, fresh


def _unseen(setup: Setup, problems: Sequence[Problem], selectors: Sequence[str]) -> list[Problem]:
    """A certificate says nothing if a selector was fitted on its problems."""
    learned = {id_ for selector in selectors for id_ in setup.learned_from(selector)}
    seen = learned & {problem.id for problem in problems}
    if seen and len(seen) == len(problems):
        raise InputError(
            "A selector learned from every one of these problems, so they can certify nothing. "
            "Give --data other questions, or learn from a part with `whichfacts learn --limit N`."
        )
    if seen:
        tell(f"note: Left out {count(len(seen), 'problem')} that a selector learned from.")
    return [problem for problem in problems if problem.id not in seen]


def _unrepeated(problems: Sequence[Problem]) -> list[Problem]:
    """Equal requests are one observation."""
    kept = distinct(sorted(problems, key=lambda problem: place_in_order(problem.id)))
    if repeats := len(problems) - len(kept):
        tell(f"note: Left out {count(repeats, 'problem')} with another's question and facts.")
    return kept


def _of_one_kind(problems: Sequence[Problem], *, judged: bool) -> tuple[list[Problem], int]:
    """The problems that one metric can decide, and the replicates that it takes."""
    if not (problems := [problem for problem in problems if problem.facts]):
        raise InputError("No problem has any facts. See what loads with `whichfacts graph`.")
    graded = [problem for problem in problems if gradable(problem, judged=judged)]
    by_gold = 2 * len(graded) >= len(problems)
    kept = graded if by_gold else [p for p in problems if not gradable(p, judged=judged)]
    if others := len(problems) - len(kept):
        why = "with no gold answer to grade" if by_gold else "that can be graded, as most cannot"
        tell(f"note: Left out {count(others, 'problem')} {why}.")
    if long := sum(bool(problem.answers) for problem in problems) - len(graded):
        tell(f"note: The gold answers of {count(long, 'problem')} are too long without --judge.")
    return kept, 1 if by_gold else 2
