"""A study from start to end: check everything, run what its folder lacks, and report on it all."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from inspect_ai.scorer import Scorer
from inspect_ai.solver import Solver

from whichfacts.core import garbage
from whichfacts.core.conditions import ANY, Condition
from whichfacts.core.errors import InputError, tell, whole_number
from whichfacts.core.search_plan import Limit, distinct
from whichfacts.data.load import DEFAULT_DATA
from whichfacts.experiments.steps import checked
from whichfacts.experiments.task import TaskOptions
from whichfacts.models.journal import Journal
from whichfacts.models.serving import Spent
from whichfacts.report.result import Result
from whichfacts.report.verdict import problems_needed
from whichfacts.runs import runner
from whichfacts.runs.folder import Folder, Resumption, resume
from whichfacts.runs.forecast import forecast
from whichfacts.runs.plan import Plan, choose, make_plan, take_shard
from whichfacts.runs.report import write_report
from whichfacts.runs.runner import as_list, load_setup, model_spec, run_model

_KEPT = Condition.of("keep", ANY, ANY)


@garbage.held()
def run_study(
    *,
    model: str | Sequence[str],
    data: str | Path = DEFAULT_DATA,
    out: str | Path | None = None,
    conditions: str | Sequence[str] = (),
    experiment: str | Sequence[str] = (),
    preset: str | None = None,
    solver: str | Solver | list[Solver] | None = None,
    scorer: str | Scorer | Sequence[str | Scorer] = (),
    judge: str | None = None,
    contrast: Sequence[Sequence[str]] = (),
    max_loss: float | None = None,
    margin: float | None = None,
    replicates: int = 2,
    limit: int | None = None,
    shard: str | None = None,
    max_cost: float | None = None,
    dry_run: bool = False,
    retry_failed: bool = False,
    replace: bool = False,
    batch: bool = False,
    max_tokens: int | None = None,
    max_connections: int | None = None,
    timeout: int | None = None,
    **options: Unpack[TaskOptions],
) -> Result | None:
    """Run `whichfacts study`, and give the result that `write_report` gives.

    The keywords are that command's flags; one that can be repeated takes a list. It blocks until
    the study ends, and may be called in a notebook or under a running event loop.

    Args:
        conditions: Names such as `keep:novelty:3`, or one given to `register_condition`.
        solver: An Inspect solver, or what `--solver` takes. It gets the prompt with its facts.
        scorer: Inspect scorers, or what `--scorer` takes. Each adds columns to the results.
        judge: A model that says which replies are correct, or the same as the full graph's.
        contrast: Pairs of conditions to test against each other. They are run too.
        max_loss: The most points that a budget may lose against the full context; 5 by default.
        margin: Instead, the share of what the graph adds that it must be shown to keep.
        max_cost: The most US dollars that this call spends. It then reports on what it has.
        dry_run: Print what would be sent, and give None.
        replace: Let this study's settings displace results that it does not make again.
        options: What every task takes, such as `encoder="none"` or `graph`.

    Raises:
        InputError: Before any request.
        OSError: A model had to stop, or gave nothing to score. The same call resumes.
    """
    specs = [
        model_spec(name, max_tokens, max_connections, timeout).configured(batch=batch or None)
        for name in dict.fromkeys(as_list(model))
    ]
    loss_limit = Limit.of(max_loss, margin)
    replicates = whole_number("--replicates", replicates)
    setup, problems = load_setup(str(data), options, limit)
    setup = runner.extended(setup, solver, as_list(scorer), judge)
    named = [Condition.parse(name) for name in as_list(conditions)]
    pairs = _pairs(contrast)
    named += [c for pair in pairs for c in pair if ANY not in str(c)]
    chosen = choose(setup.corpus.domain, preset, as_list(experiment), named)
    problems = take_shard(problems, shard) if shard else problems
    shards = [f"shard-{shard.replace('/', '-of-')}"] if shard else []
    folder = runner.folder_for(out, str(data), setup, *shards)

    with runner.entered(folder, specs, setup, max_cost, dry_run=dry_run):
        found, journal = folder.survey(), Journal(folder.journal_path)
        runner.check_no_search(found, specs, folder)
        plan = make_plan(setup, chosen, problems, replicates)
        tell(*(f"skipping {condition}: {reason}" for condition, reason in plan.skipped.items()))
        _check_runnable(pairs, plan)
        kept = sum(job.condition.matches(_KEPT) for job in plan.jobs)
        needs = [problems_needed(loss_limit, 1 / kept, len(distinct(problems)))] if kept else []
        resumption = resume(plan, specs, found, journal, retry_failed=retry_failed)
        runner.check_displacement(resumption, folder, replace=replace, dry_run=dry_run)
        if dry_run:
            for line in needs:
                print(line)
            for work in resumption.work:
                work.spec.warn()
                print(forecast(work, setup))
            return None
        del found  # the logs are read again afterwards, and two copies would double the memory
        runner.check_ready([work.spec for work in resumption.work if work.jobs], plan.setup)
        tell(*needs)
        spent = _run(resumption, plan, folder, journal)
        trials = runner.trials_in(folder, spent)
        result = write_report(
            trials,
            folder.location,
            max_loss=max_loss,
            margin=margin,
            contrasts=[(str(a), str(b)) for a, b in pairs],
        )
    if not spent:
        runner.check_scored(trials, specs, folder)
    return result


def _pairs(contrast: Sequence[Sequence[str]]) -> list[tuple[Condition, ...]]:
    pairs = [contrast] if contrast and isinstance(contrast[0], str) else contrast
    if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
        raise InputError(f"contrast must be a list such as [('full', 'none')]; got {contrast!r}.")
    parsed = ([Condition.parse(str(name)) for name in pair] for pair in pairs)
    return [tuple(c if ANY in str(c) else checked(c) for c in pair) for pair in parsed]


def _check_runnable(pairs: Sequence[Sequence[Condition]], plan: Plan) -> None:
    for wanted in (condition for pair in pairs for condition in pair):
        if not any(job.condition.matches(wanted) for job in plan.jobs):
            raise InputError(f"--contrast names {wanted}, which this study cannot run.")


def _run(resumption: Resumption, plan: Plan, folder: Folder, journal: Journal) -> Spent | None:
    """Put the folder in order and do the work, or as much as the money allows."""
    pending = [work for work in resumption.work if work.jobs]
    runner.put_in_order(resumption, folder, journal)
    for work in resumption.work:
        tell(forecast(work, plan.setup) if work.jobs else f"{work.spec.name}: nothing left to run")
    try:
        for work in pending:
            run_model(work, plan, folder)
    except Spent as spent:
        return spent
    return None
