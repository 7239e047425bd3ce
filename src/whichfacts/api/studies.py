"""A study from start to end: check everything, run what its folder lacks, and report on it all."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path, PurePath
from typing import Any, Unpack

from inspect_ai.scorer import Scorer
from inspect_ai.solver import Solver

from whichfacts.api.inputs import as_list, load_setup, model_spec
from whichfacts.api.reports import write_report
from whichfacts.core import garbage
from whichfacts.core.conditions import ANY, Condition
from whichfacts.core.encoders import Encoder
from whichfacts.core.errors import InputError, whole_number
from whichfacts.core.printing import tell
from whichfacts.core.trials import Notice, Trials
from whichfacts.experiments.harness import DEFAULT_DATA, Options
from whichfacts.experiments.harness.extensions import load_scorers, load_solver
from whichfacts.experiments.harness.setup import Setup
from whichfacts.experiments.harness.steps import checked
from whichfacts.metrics.criteria import SCORER
from whichfacts.report.explanation_files import EXPLANATIONS
from whichfacts.report.results import Result
from whichfacts.study.folder import Folder
from whichfacts.study.logs import SUPERSEDED, combine
from whichfacts.study.plan import Plan, Work, judge_calls, make_plan, take_shard
from whichfacts.study.presets import choose
from whichfacts.study.resuming import Resumption, resume
from whichfacts.study.running import run_model
from whichfacts.study.updating import bring_up_to_date
from whichfacts.subjects.journal import Journal
from whichfacts.subjects.judge import judge_forecast
from whichfacts.subjects.private import registry_unqualified_name
from whichfacts.subjects.registry import ModelSpec
from whichfacts.subjects.replies import why_unscored
from whichfacts.subjects.serving import Spent, Stopped, check_model
from whichfacts.subjects.spending import at_most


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
    **options: Unpack[Options],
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
    replicates = whole_number("--replicates", replicates)
    setup, problems = load_setup(str(data), options, limit)
    setup = _extended(setup, solver, as_list(scorer), judge)
    named = [Condition.parse(name) for name in as_list(conditions)]
    chosen = choose(setup.corpus.domain, preset, as_list(experiment), named)
    pairs = _pairs(contrast)
    chosen |= {c: "custom" for pair in pairs for c in pair if c not in chosen and ANY not in str(c)}
    problems = take_shard(problems, shard) if shard else problems
    folder = Folder(str(out)) if out else _default_folder(str(data), setup, shard)
    folder.refuse_if_holding(EXPLANATIONS, "explanations")

    paid = [*specs, *filter(None, [setup.judge])]
    with at_most(max_cost, paid), nullcontext() if dry_run else folder.locked():
        found, journal = folder.survey(), Journal(folder.journal_path)
        if journal.began_as_format_1 or any(run.seeded_by_id for run in found.runs):
            corpus = dataclasses.replace(setup.corpus, seeded_by_id=True)
            setup = dataclasses.replace(setup, corpus=corpus)
        plan = make_plan(setup, chosen, problems, replicates)
        tell(*(f"skipping {condition}: {reason}" for condition, reason in plan.skipped.items()))
        _check_runnable(pairs, plan)
        resumption = resume(plan, specs, found, journal, retry_failed=retry_failed)
        if resumption.displaced and not replace:
            if not dry_run:
                raise InputError(_displacement(resumption, folder))
            tell(_displacement(resumption, folder))
        if dry_run:
            for work in resumption.work:
                work.spec.warn()
                print(_forecast(work, setup))
            return None
        del found  # the logs are read again afterwards, and two copies would double the memory
        spent = _run(resumption, plan, folder, journal)
        trials = _trials(folder, spent)
        result = write_report(
            trials, folder.location, contrasts=[(str(a), str(b)) for a, b in pairs]
        )
    if not spent:
        _check_scored(trials, specs, folder)
    return result


def _extended(setup: Setup, solver: Any, scorers: list[Any], judge: str | None = None) -> Setup:
    """`setup` with the user's solver, scorers and judge, and the flags of those that are named."""
    given = [
        ("--solver", solver),
        *(("--scorer", scorer) for scorer in scorers),
        ("--judge", judge),
    ]
    flags = [word for flag, spec in given if isinstance(spec, str) for word in (flag, spec)]
    loaded = load_scorers(scorers)
    if SCORER in loaded and not judge:
        raise InputError(f"The scorer {SCORER} needs a model to rate with. Add --judge MODEL.")
    return dataclasses.replace(
        setup,
        judge=model_spec(judge) if judge else None,
        solver=load_solver(solver) if solver else None,
        scorers=loaded,
        flags=(*setup.flags, *flags),
    )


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


def _default_folder(data: str, setup: Setup, shard: str | None) -> Folder:
    """Each solver has its own, since their trials are never pooled."""
    solver = [registry_unqualified_name(setup.solver)] if "solver" in setup.signature else []
    shards = [f"shard-{shard.replace('/', '-of-')}"] if shard else []
    return Folder.default("-".join([PurePath(data).stem, *solver]), *shards)


def _run(resumption: Resumption, plan: Plan, folder: Folder, journal: Journal) -> Spent | None:
    """Put the folder in order and do the work, or as much as the money allows."""
    pending = [work for work in resumption.work if work.jobs]
    for work in pending:
        check_model(work.spec)
    if pending and plan.setup.judge:
        check_model(plan.setup.judge)
    if pending and plan.setup.encoder:
        Encoder(plan.setup.encoder).encode([])  # fails here, not after the first paid request
    for key, entry in resumption.corrections.items():
        journal.put(key, entry)
    folder.set_aside(resumption.replaced)
    for why, count in Counter(resumption.replaced.values()).items():
        undo = "; the earlier settings bring them back, with no request" * why.endswith("setting")
        tell(f"moved {count} logs ({why}) to {folder.location}/{SUPERSEDED}{undo}")
    if outdated := resumption.outdated:
        tell(f"adding today's scores to {len(outdated)} logs of an earlier release; no request")
        bring_up_to_date(outdated, plan.setup)
    for work in resumption.work:
        tell(_forecast(work, plan.setup) if work.jobs else f"{work.spec.name}: nothing left to run")
    try:
        for work in pending:
            run_model(work, plan, folder)
    except Spent as spent:
        return spent
    return None


def _trials(folder: Folder, spent: Spent | None) -> Trials:
    """All that the folder holds, with a notice if the money ran out first."""
    found = folder.survey()
    if spent and not any(run.rows for run in found.runs):
        raise spent
    trials = combine(found, folder.location)
    if not spent:
        return trials
    tell(str(spent))
    notice = Notice("max_cost", "The study stopped at its --max-cost; the same command goes on.")
    return dataclasses.replace(trials, notices=(notice, *trials.notices))


def _displacement(resumption: Resumption, folder: Folder) -> str:
    return (
        f"{folder.location} holds {len(resumption.displaced)} logs of another setting "
        f"({min(resumption.displaced.values())}) that this command does not make again, so they "
        "would leave its results. Correct the setting, choose another --out, or add --replace."
    )


def _forecast(work: Work, setup: Setup) -> str:
    cost = "" if work.cost is None else f", at most ${work.cost:.2f}"
    unknown = " (if the solver adds no text and makes one call)" * ("solver" in setup.signature)
    judged = f"\n{judge_forecast(setup.judge, *judge_calls(work, setup))}" if setup.judge else ""
    return (
        f"{work.spec.name}: {len(work.requests)} requests for {work.trials} trials in "
        f"{len(work.jobs)} conditions; about {work.input_tokens} input tokens, at most "
        f"{work.output_tokens} output tokens{cost}{unknown}{judged}"
    )


def _check_scored(trials: Trials, specs: Sequence[ModelSpec], folder: Folder) -> None:
    for spec in specs:
        rows = trials.table[trials.table["model"] == spec.name]
        if not (rows["status"] == "ok").any():
            cause = why_unscored(*rows.value_counts(["status", "truncated", "error"]).index[0])
            raise Stopped(spec, f"none of its replies can be scored, as {cause}", folder.location)
