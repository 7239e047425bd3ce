"""A budget search from start to end. It joins the runs to the test that says what to run next."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Unpack

from inspect_ai.solver import Solver

from whichfacts.analysis import runs as analysis
from whichfacts.analysis.checks import answers_pruned
from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.sequential import Race
from whichfacts.api import preparing
from whichfacts.api.hypotheses import plan_search
from whichfacts.api.inputs import as_list, load_setup, model_spec
from whichfacts.api.reports import write_report
from whichfacts.core import garbage
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.facts import Problem
from whichfacts.core.printing import tell
from whichfacts.core.search_plan import CONTROL, Search
from whichfacts.experiments.harness import DEFAULT_DATA, Options
from whichfacts.experiments.harness.build import Job
from whichfacts.experiments.harness.setup import Setup
from whichfacts.report.advice import by_the_labels, problems_needed, progress, promise
from whichfacts.report.results import Result
from whichfacts.study.forecast import search_forecast
from whichfacts.study.logged import Run
from whichfacts.study.logs import Survey, combine, latest_search
from whichfacts.study.plan import Plan
from whichfacts.study.progress import show
from whichfacts.study.resuming import resume
from whichfacts.study.rounds import Rounds, job_of
from whichfacts.subjects.journal import Journal
from whichfacts.subjects.registry import ModelSpec
from whichfacts.subjects.serving import Spent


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
    **options: Unpack[Options],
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
    chosen = analysis.Options(max_loss, margin)
    setup, problems = load_setup(str(data), options, limit)
    setup = preparing.extended(setup, solver, [], judge)
    folder = preparing.folder_for(out, str(data), setup, suffix="budget")

    with preparing.entered(folder, specs, setup, max_cost, dry_run=dry_run, afresh=check) as folder:
        found, journal = folder.survey(), Journal(folder.journal_path)
        setup = preparing.as_folder_began(setup, found, journal)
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
        preparing.check_displacement(resumption, folder, replace=replace, dry_run=dry_run)
        if not dry_run:
            preparing.put_in_order(resumption, setup, folder, journal)
        found = folder.survey() if resumption.outdated else found
        sound = [run for run in found.runs if run.path not in resumption.replaced]
        searches = [(spec, _rounds(search, setup, spec, sound, pruned)) for spec in specs]
        if dry_run:
            for spec, rounds in searches:
                spec.warn()
                print(search_forecast(rounds, spec, journal))
            return None
        preparing.check_ready([spec for spec, rounds in searches if rounds.first_jobs], setup)
        spent = None
        try:
            for spec, rounds in searches:
                rounds.run(spec, folder)
        except Spent as error:
            spent = error
        trials = preparing.trials_in(folder, spent)
        result = write_report(trials, folder.location)
    if not spent:
        preparing.check_scored(trials, specs, folder)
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
    sound: Sequence[Run],
    pruned: Callable[[Condition], tuple[int, int]],
) -> Rounds:
    """The search of one model, which goes on from its logs."""
    own = [run for run in sound if run.model == spec.name]
    search = dataclasses.replace(search, price=spec.cost(10**6, 0) if spec.price else None)
    if last := latest_search(own):
        if last.limit != search.limit:
            tell(f"note: {spec.name}'s last search here had to {promise(last.limit)}.")
        search = dataclasses.replace(search, serial=last.serial + (last != search))

    def wanted(runs: Sequence[Run]) -> Mapping[Condition, int]:
        if not any(run.rows for run in runs):
            return Race.start(search).wanted()
        trials = combine(Survey(list(runs)), None)
        trials = dataclasses.replace(trials, searches={spec.name: search})
        searched = Evidence(trials, analysis.Options()).certifications[spec.name]
        show(f"{spec.name}: {progress(searched)}")
        return searched.wanted()

    return Rounds(search, setup, own, wanted, pruned)
