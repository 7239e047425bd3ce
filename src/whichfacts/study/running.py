"""Running one model's tasks into a folder."""

from collections.abc import Callable, Mapping
from typing import Any

from inspect_ai import Task, TaskSource, task_with
from inspect_ai.log import EvalLog
from inspect_ai.solver import Generate, Solver, TaskState, solver

from whichfacts.experiments.harness.build import Job, build_task, of_a_folder
from whichfacts.experiments.harness.setup import Setup
from whichfacts.experiments.harness.solvers import Paired
from whichfacts.study.folder import Folder
from whichfacts.study.logged import MODEL_NAME
from whichfacts.study.plan import Plan, Work, running_order
from whichfacts.study.progress import progress_bar
from whichfacts.subjects.judge import judging
from whichfacts.subjects.registry import ModelSpec
from whichfacts.subjects.serving import run_tasks

TASKS_AT_ONCE = 32  # only tasks that run together can take turns at a prefix cache
_LONGEST_NAME = 100  # it goes into the log's file name


def run_model(work: Work, plan: Plan, folder: Folder) -> None:
    """Run the jobs of one model."""
    spec, setup = work.spec, plan.setup
    make = task_maker(spec, setup, folder, {"skipped": dict(plan.skipped)}, trusted=work.trusted)
    pads_batches = spec.provider == "hf"
    tasks = list(map(make, running_order(work.jobs, setup.template, pads_batches=pads_batches)))
    at_once = len(tasks) if spec.config.get("batch") else 2 if pads_batches else TASKS_AT_ONCE
    run_in_folder(tasks, spec, folder, work.trials, "trials", at_once, setup.judge)


def task_maker(
    spec: ModelSpec, setup: Setup, folder: Folder, notes: Mapping[str, Any], *, trusted: bool
) -> Callable[[Job], Task]:
    """What makes a task of a job, whose log is named after its condition and holds `notes`."""
    record = {
        "family": spec.family,
        "size": spec.size,
        "scorers": setup.scorer_fingerprints,
        "seeded_by_id": setup.corpus.seeded_by_id,
        **notes,
    }
    paired = Paired(str(folder.journal_path), setup.solver, trusted)

    @solver
    def trial_and_reference() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            return await paired.solve(state, generate)

        return solve

    return lambda job: build_task(
        job, setup, record, solver=trial_and_reference(), name=str(job.condition)[:_LONGEST_NAME]
    )


def run_in_folder(
    tasks: list[Task],
    spec: ModelSpec,
    folder: Folder,
    total: int,
    unit: str,
    at_once: int = 1,
    judge: ModelSpec | None = None,
) -> list[EvalLog]:
    """Run `tasks` under a bar of `total` samples, which the user knows as `unit`."""
    with progress_bar(spec.name, total, unit) as advance:

        async def finished(state: TaskState) -> None:
            advance()

        tasks = [of_a_folder(folder.location, task_with(t, cleanup=finished)) for t in tasks]
        return run_logged(tasks, spec, folder, at_once, judge)


def run_logged(
    tasks: list[Task] | TaskSource,
    spec: ModelSpec,
    folder: Folder,
    at_once: int,
    judge: ModelSpec | None,
) -> list[EvalLog]:
    """Run `tasks`, `at_once` at a time, into logs that name the model as the user does."""
    metadata = {MODEL_NAME: spec.name}
    with judging(judge) as roles:
        return run_tasks(
            tasks, spec, folder.location, max_tasks=at_once, metadata=metadata, model_roles=roles
        )
