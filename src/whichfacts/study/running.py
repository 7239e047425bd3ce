"""Running one model's tasks into a folder: what is left of a study, or an explanation."""

import uuid
from collections.abc import Callable

from inspect_ai import Task, eval_set, task_with
from inspect_ai.solver import TaskState

from whichfacts.experiments.harness.build import build_task
from whichfacts.study.folder import Folder
from whichfacts.study.logged import MODEL_NAME
from whichfacts.study.plan import Plan, Work, running_order
from whichfacts.subjects.serving import EVAL_OPTIONS, Stopped, serving

TASKS_AT_ONCE = 32  # only tasks that run together can take turns at a prefix cache


def run_model(work: Work, plan: Plan, folder: Folder, on_trial: Callable[[], None]) -> None:
    """Run the jobs of one model on `eval_set`, then release the model.

    Raises:
        Stopped: The server is gone or refuses everything, or the disk is full.
    """
    spec = work.spec
    # The attempt makes these tasks new to eval_set, which would match them to logs set aside.
    study = {
        "attempt": uuid.uuid4().hex,
        "family": spec.family,
        "size": spec.size,
        "skipped": dict(plan.skipped),
    }
    pads_batches = spec.provider == "hf"
    tasks = [
        reporting(build_task(job, plan.setup, str(folder.journal_path), study), on_trial)
        for job in running_order(work.jobs, plan.setup.template, pads_batches=pads_batches)
    ]
    at_once = len(tasks) if spec.config.get("batch") else 2 if pads_batches else TASKS_AT_ONCE
    with serving(spec) as model:
        succeeded, logs = eval_set(
            tasks,
            log_dir=folder.location,
            model=model,
            metadata={MODEL_NAME: spec.name},
            max_tasks=at_once,
            max_samples=model.config.max_connections,
            retry_attempts=1,
            retry_immediate=False,
            log_dir_allow_dirty=True,
            **EVAL_OPTIONS,
        )
    if not succeeded:
        raise Stopped(spec, logs, folder.location)


def reporting(task: Task, on_sample: Callable[[], None]) -> Task:
    """`task`, calling `on_sample` after each sample."""

    async def finished(state: TaskState) -> None:
        on_sample()

    return task_with(task, cleanup=finished)
