"""A budget search from start to end: candidates, a shortlist, and rounds of tests."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Unpack

from inspect_ai.solver import Solver

from whichfacts.analysis import model_runs as analysis
from whichfacts.analysis.diagnostics import answers_pruned
from whichfacts.analysis.sequential import SearchState
from whichfacts.analysis.study import Analysis
from whichfacts.core import garbage
from whichfacts.core.conditions import FULL, NONE, Budget, Condition
from whichfacts.core.errors import InputError, tell
from whichfacts.core.facts import Problem
from whichfacts.core.prompts import context_tokens
from whichfacts.core.search_plan import (
    CONTROL,
    MIN_SAVING,
    Candidate,
    Search,
    distinct,
    place_in_order,
)
from whichfacts.data.load import DEFAULT_DATA
from whichfacts.experiments.task import Job, Setup, TaskOptions
from whichfacts.metrics.referee import gradable
from whichfacts.models.journal import Journal
from whichfacts.models.registry import ModelSpec
from whichfacts.models.serving import Spent
from whichfacts.report.result import Result
from whichfacts.report.verdict import by_the_labels, problems_needed, progress, promise
from whichfacts.report.wording import count, listed, sized
from whichfacts.runs import runner
from whichfacts.runs.folder import resume
from whichfacts.runs.forecast import search_forecast
from whichfacts.runs.log_file import TaskLog
from whichfacts.runs.plan import Plan
from whichfacts.runs.progress import show
from whichfacts.runs.read_logs import Survey, combine, latest_search
from whichfacts.runs.report import write_report
from whichfacts.runs.rounds import Rounds, job_of
from whichfacts.runs.runner import as_list, load_setup, model_spec
from whichfacts.selectors.recall import SelectorRecall, selector_table
from whichfacts.selectors.select import SELECTORS, checked_selector


@garbage.held()
def find_budget(
    *,
    model: str | Sequence[str],
    data: str | Path = DEFAULT_DATA,
    out: str | Path | None = None,
    selector: str | Path | Sequence[str | Path] = (),
    k: int | Sequence[int] = (),
    tokens: int | Sequence[int] = (),
    max_loss: float | None = None,
    margin: float | None = None,
    solver: str | Solver | list[Solver] | None = None,
    judge: str | None = None,
    limit: int | None = None,
    max_cost: float | None = None,
    check: bool = False,
    dry_run: bool = False,
    retry_failed: bool = False,
    replace: bool = False,
    max_tokens: int | None = None,
    max_connections: int | None = None,
    timeout: int | None = None,
    **options: Unpack[TaskOptions],
) -> Result | None:
    """Run `whichfacts budget`, and give the result, whose `recommendations` hold the verdicts.

    The keywords are that command's flags, and those that `run_study` has mean the same. It blocks
    until the search ends, and may be called in a notebook or under a running event loop.

    Args:
        selector: Names, or files that `whichfacts learn` wrote. `random` is only a control.
        k: Sizes in facts. Each selector at each size is a candidate.
        tokens: Sizes in tokens.
        max_loss: The most points that a candidate may lose against the full context; 5 by default.
        margin: Instead, the share of what the graph adds that a candidate must be shown to keep.
        check: Use no stored reply, so that the verdict is about the model as it is now.
        dry_run: Print the least and the most that the search can cost, and give None.

    Raises:
        InputError: Before any request.
        OSError: A model had to stop, or gave nothing to score. The same call resumes.
    """
    names = dict.fromkeys(as_list(model))
    specs = [model_spec(name, max_tokens, max_connections, timeout) for name in names]
    chosen = analysis.ReportOptions(max_loss, margin)
    setup, problems = load_setup(str(data), options, limit)
    setup = runner.extended(setup, solver, [], judge)
    folder = runner.folder_for(out, str(data), setup, suffix="budget")

    with runner.entered(folder, specs, setup, max_cost, dry_run=dry_run, afresh=check) as folder:
        found, journal = folder.survey(), Journal(folder.journal_path)
        sizes = as_list(k), as_list(tokens)
        search, fresh = plan_search(setup, problems, as_list(selector), *sizes, chosen, options)
        pruned = cache(partial(_answers_pruned, setup, fresh))
        first = search.candidates[0]
        say = print if dry_run else tell
        say(problems_needed(search.limit, first.share, len(search.problems)))
        for sentence in by_the_labels(first.condition, *pruned(first.condition)):
            say(sentence)
        plan = Plan(setup, _logged_jobs(search, setup, found), {})
        resumption = resume(plan, specs, found, journal, retry_failed=retry_failed)
        runner.check_displacement(resumption, folder, replace=replace, dry_run=dry_run)
        if not dry_run:
            runner.put_in_order(resumption, folder, journal)
        sound = [run for run in found.runs if run.path not in resumption.replaced]
        searches = [(spec, _rounds(search, setup, spec, sound, pruned)) for spec in specs]
        if dry_run:
            for spec, rounds in searches:
                spec.warn()
                print(search_forecast(rounds, spec, journal))
            return None
        runner.check_ready([spec for spec, rounds in searches if rounds.first_jobs], setup)
        spent = None
        try:
            for spec, rounds in searches:
                rounds.run(spec, folder)
        except Spent as error:
            spent = error
        trials = runner.trials_in(folder, spent)
        result = write_report(trials, folder.location)
    if not spent:
        runner.check_scored(trials, specs, folder)
    return result


def _logged_jobs(search: Search, setup: Setup, found: Survey) -> tuple[Job, ...]:
    """What the folder has of this search's conditions, so that those logs can be checked."""
    ours = {NONE, FULL, *(candidate.condition for candidate in search.candidates)}
    logged: dict[Condition, set[str]] = defaultdict(set)
    for run in found.runs:
        if (condition := Condition.parse(run.condition)) in ours or CONTROL in condition.selectors:
            logged[condition] |= run.planned & setup.problems.keys()
    return tuple(job_of(c, sorted(ids), setup, search) for c, ids in logged.items())


def _answers_pruned(
    setup: Setup, problems: Sequence[Problem], condition: Condition
) -> tuple[int, int]:
    labelled = [problem for problem in problems if problem.answers or problem.gold]
    trials, _ = setup.trials(condition, labelled)
    return answers_pruned((trial.problem, trial.context.facts) for trial in trials)


def _rounds(
    search: Search,
    setup: Setup,
    spec: ModelSpec,
    sound: Sequence[TaskLog],
    pruned: Callable[[Condition], tuple[int, int]],
) -> Rounds:
    """The search of one model, which goes on from its logs."""
    own = [run for run in sound if run.model == spec.name]
    search = dataclasses.replace(search, price=spec.cost(10**6, 0) if spec.price else None)
    if last := latest_search(own):
        if last.limit != search.limit:
            tell(f"note: {spec.name}'s last search here had to {promise(last.limit)}.")
        search = dataclasses.replace(search, serial=last.serial + (last != search))

    def wanted(runs: Sequence[TaskLog]) -> Mapping[Condition, int]:
        if not any(run.rows for run in runs):
            return SearchState.start(search).wanted()
        trials = combine(Survey(list(runs)), None)
        trials = dataclasses.replace(trials, searches={spec.name: search})
        searched = Analysis(trials, analysis.ReportOptions()).certifications[spec.name]
        show(f"{spec.name}: {progress(searched)}")
        return searched.wanted()

    return Rounds(search, setup, own, wanted, pruned)


USUAL_SELECTORS = ("paths", "bm25", "order", "novelty")
"""Those that load no model, so that what is recommended costs production next to nothing."""

USUAL_KS = (1, 2, 4, 8, 16, 32)


def plan_search(
    setup: Setup,
    problems: Sequence[Problem],
    selectors: Sequence[object],
    ks: Sequence[object],
    tokens: Sequence[object],
    chosen: analysis.ReportOptions,
    options: TaskOptions,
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


MOST_PROBLEMS = 2000
"""A search that these cannot decide is too close to matter."""

FEWEST_HELD_OUT, MOST_HELD_OUT = 8, 64
FEWEST_TESTED = 76
"""What a flawless favourite takes at the default limit. None is held out below that."""

FAVOURITE = 0.7
"""The share of the error rate that goes to the first candidate, where held-out labels chose it."""

LIKELY = 0.975
"""A candidate is likely to suffice if it keeps this share of what the best one keeps."""


@dataclass(frozen=True)
class Split:
    """The problems to test on, in their order, and those whose labels order the candidates.

    Candidates that look best on some problems do better than they should on the same ones. So only
    an order from problems that are never tested, `held_out`, may earn a larger share of error.
    """

    tested: Sequence[Problem]
    ordering: Sequence[Problem]
    held_out: bool


def split(problems: Sequence[Problem], candidates: int) -> Split:
    """Shuffle `problems` by their ids, and hold an eighth out where that gains power."""
    order = sorted(problems, key=lambda problem: place_in_order(problem.id))[:MOST_PROBLEMS]
    labelled = 2 * sum(bool(problem.gold or problem.answers) for problem in order) >= len(order)
    n = to_hold_out(len(order), candidates)
    if labelled and n:
        return Split(order[:-n], order[-n:], held_out=True)
    return Split(order, order[-MOST_HELD_OUT:], held_out=False)


def to_hold_out(problems: int, candidates: int) -> int:
    """How many labelled problems to hold out."""
    if candidates <= 2 or problems < FEWEST_TESTED + FEWEST_HELD_OUT:
        return 0
    return min(max(problems // 8, FEWEST_HELD_OUT), MOST_HELD_OUT, problems - FEWEST_TESTED)


def shares(candidates: int, *, held_out: bool) -> list[float]:
    """Each place's share of the error rate. They add up to 1."""
    if not held_out or candidates == 1:
        return [1 / candidates] * candidates
    rest = [1 / place for place in range(2, candidates + 1)]
    return [FAVOURITE, *((1 - FAVOURITE) * part / sum(rest) for part in rest)]


def ranked(rows: Sequence[SelectorRecall], *, held_out: bool) -> tuple[Candidate, ...]:
    """The likely candidates from the smallest up, and then the others by what they keep."""
    # An answer that is not in the context cannot be given, but one of several gold paths will do.
    by_answer = max(row.answer_present or 0 for row in rows) >= 0.5
    keeps = {row: (row.answer_present if by_answer else row.evidence) or 0 for row in rows}
    enough = LIKELY * max(keeps.values())
    cost = {
        _budget(row): fmean(other.tokens for other in rows if _budget(other) == _budget(row))
        for row in rows
    }

    def place(row: SelectorRecall) -> tuple[float, ...]:
        lacks = max(enough - keeps[row], 0)
        return lacks, cost[_budget(row)], -keeps[row] - (row.evidence or 0)

    conditions = (Condition.of("keep", r.selector, _budget(r)) for r in sorted(rows, key=place))
    return tuple(map(Candidate, conditions, shares(len(rows), held_out=held_out)))


def _budget(row: SelectorRecall) -> Budget:
    return Budget(row.size, in_tokens=row.unit == "tokens")
