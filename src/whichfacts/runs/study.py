"""A study from start to end: check everything, run what its folder lacks, and report on it all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

from inspect_ai.scorer import Scorer

from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.core import garbage
from whichfacts.core.conditions import ANY, FULL, NONE, Condition
from whichfacts.core.errors import InputError, tell, whole_number
from whichfacts.core.options import keywords_of, option, repeatable, switch
from whichfacts.core.search_plan import distinct
from whichfacts.experiments import EXPERIMENTS
from whichfacts.experiments.steps import checked
from whichfacts.report.result import Result
from whichfacts.report.verdict import problems_needed
from whichfacts.runs.plan import (
    PRESETS,
    Plan,
    Work,
    choose,
    make_plan,
    running_order,
    take_shard,
    work_forecast,
)
from whichfacts.runs.read_logs import latest_search
from whichfacts.runs.runner import (
    TASKS_AT_ONCE,
    Runner,
    TrialOptions,
    as_list,
    extended,
    folder_name,
    load_setup,
)

_KEPT = Condition.of("keep", ANY, ANY)


@dataclass(frozen=True, kw_only=True)
class StudyOptions(TrialOptions):
    """The flags of `whichfacts study`, and the keywords of `run_study`."""

    preset: str | None = option(
        "NAME",
        "quick (the default) finds a budget; replication tests the paper's claims; paper has all "
        "of its tables",
        choices=tuple(PRESETS),
    )
    experiment: str | Sequence[str] = repeatable("NAME", ", ".join(EXPERIMENTS))
    conditions: str | Sequence[str] = repeatable("C", "as keep:novelty:3", flags="--condition")
    contrast: Sequence[Sequence[str]] = repeatable(
        ("A", "B"), "two conditions to run and test against each other", nargs=2
    )
    replicates: int | None = option("R", "repeats of each trial (default: 2; 1 for replication)")
    temperature: float | None = option(
        "T", "of every reply (default: 0, and 0.7 for the sampled conditions)", type=float
    )
    scorer: str | Scorer | Sequence[str | Scorer] = repeatable(
        "SPEC", "an Inspect scorer, as --solver"
    )
    shard: str | None = option("I/N", "run the I-th of N shares of the problems")
    batch: bool = switch("use the provider's batch mode: slower and cheaper")


@keywords_of(StudyOptions)
@garbage.held()
def run_study(options: StudyOptions) -> Result | None:
    """Run `whichfacts study`, and give the result that `write_report` gives; None for a dry run.

    The keywords are that command's flags, and one that can be repeated takes a list. `solver` and
    `scorer` also take Inspect's objects. It blocks until the study ends, and may be called in a
    notebook or under a running event loop.

    Raises:
        InputError: Before any request.
        OSError: A model had to stop, or gave nothing to score. The same call resumes.
    """
    temperature = _checked_temperature(options.temperature)
    overrides = {"batch": options.batch or None, "temperature": temperature}
    specs = [spec.configured(**overrides) for spec in options.specs()]
    pairs = _pairs(options.contrast)
    contrasts = tuple((str(a), str(b)) for a, b in pairs)
    reporting = ReportOptions(options.max_loss, options.margin, contrasts=contrasts)
    replicating = options.preset == "replication"
    replicates = 1 if replicating else 2
    if options.replicates is not None:
        replicates = whole_number("--replicates", options.replicates)
    setup, problems = load_setup(options)
    setup = extended(setup, options.judge, options.solver, options.scorer)
    if temperature:
        setup = replace(setup, temperature=temperature)
    named = [Condition.parse(name) for name in as_list(options.conditions)]
    named += [c for pair in pairs for c in pair if ANY not in str(c)]
    chosen = choose(setup.corpus.domain, options.preset, as_list(options.experiment), named)
    names = [folder_name(options, setup)]
    if options.shard:
        problems = take_shard(problems, options.shard)
        names.append(f"shard-{options.shard.replace('/', '-of-')}")

    runner = Runner(options, specs, setup, options.folder(*names))
    runner.check_outputs()
    with runner.entered():
        _check_no_search(runner)
        plan = make_plan(setup, chosen, problems, replicates, with_floor=replicating)
        tell(*(f"skipping {condition}: {reason}" for condition, reason in plan.skipped.items()))
        _check_runnable(pairs, plan)
        resumption = runner.resume(plan, options)
        pending = [work for work in resumption.work if work.jobs]
        if not options.dry_run:
            runner.check_ready([work.spec for work in pending])
        say = print if options.dry_run else tell
        kept = sum(job.condition.matches(_KEPT) for job in plan.jobs)
        if kept and not replicating:
            say(problems_needed(reporting.limit, 1 / kept, len(distinct(problems))))
        if options.dry_run:
            for work in resumption.work:
                work.spec.warn()
                print(_forecast(work, plan))
            return None
        runner.put_in_order(resumption)
        for work in resumption.work:
            tell(_forecast(work, plan) if work.jobs else f"{work.spec.name}: nothing left to run")
        with runner.until_spent():
            for work in pending:
                _run_model(runner, work, plan, may_overflow=any(FULL not in p for p in pairs))
        result = runner.report(reporting)
    runner.check_scored(result.trials)
    return result


def _checked_temperature(given: object) -> float | None:
    if given is None:
        return None
    if not isinstance(given, int | float) or not 0 <= given < inf:
        raise InputError(f"--temperature must be a number, 0 or more; got {given!r}.")
    return float(given)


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


def _check_no_search(runner: Runner) -> None:
    """Refuse a study where a search's verdict would be reported in the place of its own."""
    for spec in runner.specs:
        if latest_search(log for log in runner.found.runs if log.model == spec.name):
            raise InputError(
                f"{runner.folder.location} holds a budget search of {spec.name}. Choose another "
                f"--out; a copy of {runner.folder.journal_path.name} there saves asking again."
            )


def _forecast(work: Work, plan: Plan) -> str:
    return (
        f"{work.spec.name}: {len(work.requests)} requests for {work.trials} trials in "
        f"{len(work.jobs)} conditions; {work_forecast(work, plan.setup)}"
    )


def _run_model(runner: Runner, work: Work, plan: Plan, *, may_overflow: bool) -> None:
    """A contrast without the full context is worth running even where that `may_overflow`."""
    spec, notes = work.spec, {"skipped": dict(plan.for_model(work.decoding).skipped)}
    pads_batches = spec.provider == "hf"
    jobs = running_order(work.jobs, plan.setup.template, pads_batches=pads_batches)
    make = runner.task_maker(spec, notes, trusted=work.trusted, may_overflow=may_overflow)
    tasks = list(map(make, jobs))
    at_once = 2 if pads_batches else TASKS_AT_ONCE
    # Everything is measured against the baseline, so a run that is stopped early must have it.
    baseline = sum(job.condition in (NONE, FULL) for job in jobs)
    if spec.batched:  # each round of batches may take hours
        at_once, baseline = len(tasks), 0
    runner.run_with_bar(tasks, spec, work.trials, "trials", at_once, first=baseline)
