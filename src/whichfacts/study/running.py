"""Running what is left of a study on `eval_set`, one model at a time."""

import signal
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from inspect_ai import eval_set, task_with
from inspect_ai.log import EvalLog
from inspect_ai.model import GenerateConfig, Model, get_model
from inspect_ai.solver import TaskState
from rich.text import Text

from whichfacts.errors import InputError
from whichfacts.evals.build import build_task
from whichfacts.evals.private import PrerequisiteError
from whichfacts.evals.runs import MODEL_NAME
from whichfacts.evals.secrets import redact
from whichfacts.models.needs import blockers
from whichfacts.models.registry import ModelSpec
from whichfacts.study.folder import Folder
from whichfacts.study.plan import Plan, Work, running_order

CONNECTIONS = 32
RETRIES = 6  # about three minutes of Inspect's back-off
TASKS_AT_ONCE = 4  # enough that the server has work while one task ends and another starts


class StudyStopped(OSError):
    """A model's tasks could not finish. What they obtained is kept."""


def check_model(spec: ModelSpec) -> None:
    """Fail now for a model that could not run later. No weights are loaded."""
    if missing := blockers(spec):
        raise InputError(f"Model {spec.name!r} needs {missing[0]}.")
    if spec.provider != "hf":
        open_model(spec)


def open_model(spec: ModelSpec) -> Model:
    """The Inspect model of `spec`, with limits on waiting. Close it to stop its server."""
    defaults: dict[str, Any] = {"max_retries": RETRIES, "seed": 0}
    if not spec.config.get("batch"):
        defaults["max_connections"] = CONNECTIONS
    config = GenerateConfig(**defaults | dict(spec.config))
    try:
        return get_model(
            spec.model, config=config, base_url=spec.base_url, memoize=False, **spec.model_args
        )
    except (PrerequisiteError, ValueError, OSError) as error:
        message = Text.from_markup(str(error.message)).plain if hasattr(error, "message") else error
        cause = redact(" ".join(str(message).removeprefix("ERROR:").split()))
        raise InputError(
            f"Model {spec.name!r} cannot be used: {cause} `whichfacts models` lists the names."
        ) from None


def run_model(work: Work, plan: Plan, folder: Folder, on_trial: Callable[[], None]) -> None:
    """Run the jobs of one model, then release it.

    Raises:
        StudyStopped: The server is gone or refuses everything, or the disk is full.
    """
    spec = work.spec
    # The attempt makes these tasks new to eval_set, which would match them to logs set aside.
    study = {
        "attempt": uuid.uuid4().hex,
        "family": spec.family,
        "size": spec.size,
        "skipped": dict(plan.skipped),
    }

    async def finished(state: TaskState) -> None:
        on_trial()

    pads_batches = spec.provider == "hf"
    tasks = [
        task_with(build_task(job, plan.setup, str(folder.journal_path), study), cleanup=finished)
        for job in running_order(work.jobs, plan.setup.template, pads_batches=pads_batches)
    ]
    at_once = len(tasks) if spec.config.get("batch") else 2 if pads_batches else TASKS_AT_ONCE
    model = open_model(spec)
    try:
        with terminate_as_interrupt():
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
                log_format="eval",
                log_realtime=False,  # the journal already holds each reply as it arrives
                display="none",
                log_level="error",
            )
    finally:
        model.api.close()
    if not succeeded:
        raise StudyStopped(
            f"Model {spec.name!r} stopped: {first_error(logs)} Every reply so far is kept in "
            f"{folder.location}, and the same command resumes."
        )


def first_error(logs: list[EvalLog]) -> str:
    """Why the first failed task of `logs` stopped, as a sentence."""
    message = next((log.error.message for log in logs if log.error), "a task did not finish")
    return redact(message.removeprefix("Halted('").removesuffix("')").rstrip(".")) + "."


@contextmanager
def terminate_as_interrupt() -> Iterator[None]:
    """Treat SIGTERM, which a scheduler sends, as Ctrl-C, so that a started server is stopped."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
