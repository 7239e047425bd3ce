"""Running one model's tasks into a folder."""

from inspect_ai import Task, task_with
from inspect_ai.log import EvalLog
from inspect_ai.solver import Generate, Solver, TaskState, solver

from whichfacts.experiments.harness.build import build_task, of_a_folder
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
    """Run the jobs of one model, each into a log that is named after its condition."""
    spec, setup = work.spec, plan.setup
    notes = {
        "family": spec.family,
        "size": spec.size,
        "skipped": dict(plan.skipped),
        "scorers": setup.scorer_fingerprints,
        "seeded_by_id": setup.corpus.seeded_by_id,
    }
    paired = Paired(str(folder.journal_path), setup.solver, work.trusted)

    @solver
    def trial_and_reference() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            return await paired.solve(state, generate)

        return solve

    pads_batches = spec.provider == "hf"
    tasks = [
        build_task(
            job, setup, notes, solver=trial_and_reference(), name=str(job.condition)[:_LONGEST_NAME]
        )
        for job in running_order(work.jobs, setup.template, pads_batches=pads_batches)
    ]
    at_once = len(tasks) if spec.config.get("batch") else 2 if pads_batches else TASKS_AT_ONCE
    run_in_folder(tasks, spec, folder, work.trials, "trials", at_once, setup.judge)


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
    with judging(judge) as roles, progress_bar(spec.name, total, unit) as advance:

        async def finished(state: TaskState) -> None:
            advance()

        tasks = [of_a_folder(folder.location, task_with(t, cleanup=finished)) for t in tasks]
        metadata = {MODEL_NAME: spec.name}
        return run_tasks(
            tasks, spec, folder.location, max_tasks=at_once, metadata=metadata, model_roles=roles
        )
