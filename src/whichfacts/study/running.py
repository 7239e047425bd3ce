"""Running one model's tasks into a folder: what is left of a study, or an explanation."""

import uuid
from collections.abc import Callable

from inspect_ai import Task, eval, eval_set, task_with
from inspect_ai.log import EvalLog
from inspect_ai.solver import TaskState

from whichfacts.attribution.log_probs import no_likelihood
from whichfacts.evals.build import build_task
from whichfacts.evals.runs import MODEL_NAME
from whichfacts.models.registry import ModelSpec
from whichfacts.study.folder import Folder
from whichfacts.study.plan import Plan, Work, running_order
from whichfacts.study.serving import EVAL_OPTIONS, Stopped, serving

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
        _reporting(build_task(job, plan.setup, str(folder.journal_path), study), on_trial)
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


def run_explanation(
    task: Task, spec: ModelSpec, folder: Folder, on_problem: Callable[[], None]
) -> EvalLog:
    """Run the explain task to its end, then release the model.

    Raises:
        InputError: The likelihood signal was demanded, and the server turned out to have none.
        Stopped: As for `run_model`.
    """
    with serving(spec) as model:
        logs = eval(
            task_with(_reporting(task, on_problem), name="explain"),
            model=model,
            log_dir=folder.location,
            max_samples=model.config.max_connections,
            **EVAL_OPTIONS,
        )
    if not logs or logs[0].status == "cancelled":
        raise KeyboardInterrupt
    if error := logs[0].error:
        refusal = no_likelihood(spec.model)
        raise refusal if str(refusal) in error.message else Stopped(spec, logs, folder.location)
    return logs[0]


def _reporting(task: Task, on_sample: Callable[[], None]) -> Task:
    async def finished(state: TaskState) -> None:
        on_sample()

    return task_with(task, cleanup=finished)
