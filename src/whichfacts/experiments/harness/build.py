"""From a condition and a setup to an Inspect task."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from importlib.metadata import version
from typing import Any, ParamSpec

from inspect_ai import Epochs, Task, task, task_with
from inspect_ai.dataset import MemoryDataset
from inspect_ai.viewer import TaskSamplesColumn, TaskSamplesView, ViewerConfig
from rich.markup import escape

from whichfacts.core.conditions import Condition
from whichfacts.core.context import SAMPLING_TEMPERATURE
from whichfacts.core.errors import InputError
from whichfacts.core.hashing import digest
from whichfacts.core.plugins import load_plugins
from whichfacts.experiments.harness.judged import answer_meaning
from whichfacts.experiments.harness.samples import LOG_FORMAT, Trial
from whichfacts.experiments.harness.scorers import graph_use, semantic_distance
from whichfacts.experiments.harness.setup import Options, Setup
from whichfacts.experiments.harness.solvers import HAS_RIVAL, answer_with_facts, show_facts, tidy_up
from whichfacts.experiments.harness.steps import checked
from whichfacts.metrics.judgements import gradable
from whichfacts.selectors.names import fingerprints
from whichfacts.subjects.journal import RECORD
from whichfacts.subjects.private import PrerequisiteError

logger = logging.getLogger(__name__)
P = ParamSpec("P")

SAMPLING_REPLICATES = 3
"""The fewest repeats of a sampled condition."""

_HEADLINE = ("trr", "rfs", "ktc", "ktc_ref")


class TaskInputError(InputError, PrerequisiteError):
    """Bad input to a task. Inspect prints a `PrerequisiteError` without a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = escape(message)


def explains_bad_input(make_task: Callable[P, Task]) -> Callable[P, Task]:
    """Have Inspect show a task's `InputError` as one message."""

    @wraps(make_task)
    def checked(*args: P.args, **kwargs: P.kwargs) -> Task:
        try:
            load_plugins()
            return make_task(*args, **kwargs)
        except InputError as error:
            raise TaskInputError(str(error)) from None

    return checked


@dataclass(frozen=True)
class Job:
    """One condition on some problems: what one log holds.

    Attributes:
        left_out: Why the condition has no meaning for other problems, by id.
    """

    experiment: str
    condition: Condition
    trials: Sequence[Trial]
    left_out: Mapping[str, str]
    replicates: int = 1

    @property
    def epochs(self) -> int:
        """`replicates`, raised for a sampled condition, whose point is its spread."""
        sampled = any(trial.context.sampled for trial in self.trials[:1])
        return max(self.replicates, SAMPLING_REPLICATES if sampled else 1)


def condition_task(
    experiment: str,
    condition: Condition,
    data: str,
    options: Options,
    temperature: float = SAMPLING_TEMPERATURE,
) -> Task:
    """The task that runs `condition` on all of `data`, as `inspect eval` asks for it."""
    condition = checked(condition)
    setup = Setup.load(data, options)
    trials, left_out = setup.trials(condition, setup.corpus.problems)
    if not trials:
        raise InputError(f"{condition} cannot run on {data}: {next(iter(left_out.values()))}.")
    for note in setup.corpus.notes:
        logger.warning(note)
    if left_out:
        reason = next(iter(left_out.values()))
        logger.warning(f"{condition} leaves out {len(left_out)} problems: {reason}.")
    job = Job(experiment, condition, trials, left_out)
    asking: dict[str, Any] = {"temperature": temperature, "cache": options.get("cache", True)}
    task = build_task(job, setup, {}, solver=answer_with_facts(**asking), score_on_error=True)
    return task_with(task, setup=show_facts(**asking), cleanup=tidy_up)


def build_task(job: Job, setup: Setup, notes: Mapping[str, Any], **solving: Any) -> Task:
    """The task of `job`: its dataset, our scorers and the record that identifies its log.

    Args:
        notes: What a study adds to that record.
        solving: Arguments of `Task`, with at least its `solver`.
    """
    corpus = setup.corpus
    record = {
        "format": LOG_FORMAT,
        "experiment": job.experiment,
        "condition": str(job.condition),
        "signature": setup.signature,
        "selectors": fingerprints(job.condition.selectors),
        "origin": dict(corpus.origin),
        "flags": list(setup.flags),
        "left_out": dict(job.left_out),
        "whichfacts_version": version("whichfacts"),
        **notes,
    }
    samples = [trial.to_sample(corpus.domain, setup.template) for trial in job.trials]
    for sample, trial in zip(samples, job.trials, strict=True):
        if job.epochs > 1 and not gradable(trial.problem, judged=bool(setup.judge)):
            sample.metadata = {**(sample.metadata or {}), HAS_RIVAL: True}
    meaning = answer_meaning(entailment=bool(setup.encoder))
    semantic = [semantic_distance(setup.encoder)] if setup.encoder else []
    return Task(
        dataset=MemoryDataset(samples, name=corpus.origin.get("source")),
        scorer=[graph_use(setup.matcher), *semantic, meaning, *setup.scorers.values()],
        epochs=Epochs(job.epochs),
        display_name=str(job.condition),
        # eval_set ignores the dataset and the scorers when it matches a task to an old log.
        version=digest(setup.signature, [t.context.prompt(setup.template) for t in job.trials]),
        metadata={RECORD: record},
        viewer=_viewer(),
        **solving,
    )


@task
def of_a_folder(folder: str = "", built: object = None) -> Task:
    """Registers a task that a command built, so that `inspect eval-retry` can say what to do.

    A retry calls this with what the log kept of `built`, which is only its name.
    """
    if not isinstance(built, Task):
        raise TaskInputError(
            f"This log belongs to the whichfacts folder {folder}. Run the command that made it "
            "again: it obtains the missing replies, and sends nothing else."
        )
    return built


def _viewer() -> ViewerConfig:
    columns = [
        TaskSamplesColumn(id="sampleId"),
        TaskSamplesColumn(id="epoch"),
        TaskSamplesColumn(id="input"),
        TaskSamplesColumn(id="target", visible=False),
        TaskSamplesColumn(id="answer"),
        TaskSamplesColumn.score("semantic_distance", "d_sem"),
        *(TaskSamplesColumn.score("graph_use", metric) for metric in _HEADLINE),
    ]
    view = TaskSamplesView(
        name="Graph use",
        columns=columns,
        score_color_scales={"d_sem": "good-low", **dict.fromkeys(_HEADLINE, "good-high")},
        color_scales_enabled=True,
    )
    return ViewerConfig(task_samples_view=view)
