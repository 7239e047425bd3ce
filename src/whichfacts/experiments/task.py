"""From a condition, and the parameters that every task shares, to an Inspect task."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from importlib.metadata import version
from math import isnan
from typing import Any, Literal, Self

from inspect_ai import Epochs, Task, task
from inspect_ai.dataset import MemoryDataset
from inspect_ai.model import GenerateConfig, model_roles
from inspect_ai.scorer import Scorer, mean, stderr
from inspect_ai.solver import Solver
from inspect_ai.viewer import TaskSamplesColumn, TaskSamplesView, ViewerConfig
from rich.markup import escape

from whichfacts.core import prompts, upgrade
from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.domain import Corpus
from whichfacts.core.encoders import DEFAULT_ENCODER, Encoder
from whichfacts.core.errors import InputError, NotApplicable
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest
from whichfacts.core.options import checked_options, option
from whichfacts.core.plugins import load_plugins
from whichfacts.core.prompts import SAMPLING_TEMPERATURE, Context
from whichfacts.core.text import is_short
from whichfacts.core.trials import CONDITIONS_VERSION
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.experiments import EXPERIMENTS
from whichfacts.experiments.extensions import fingerprint, solver_signature
from whichfacts.experiments.samples import REPLAYS, RERUN, SampleInput
from whichfacts.experiments.scorers import answer_meaning, graph_use, semantic_distance
from whichfacts.experiments.solvers import answer_with_facts, show_facts, tidy_up
from whichfacts.experiments.steps import apply, checked
from whichfacts.metrics.catalogue import (
    AGREES,
    CLAIMS_KEPT,
    CONTRADICTS,
    CORRECT,
    METRICS,
    Case,
    Rubric,
)
from whichfacts.metrics.claims import is_long
from whichfacts.metrics.referee import gradable, has_gold, long_gold
from whichfacts.models.inspect_internals import (
    PrerequisiteError,
    active_model,
    registry_unqualified_name,
    resolve_scorer_metrics,
)
from whichfacts.models.journal import RECORD
from whichfacts.models.judge import ROLE, judge_signature
from whichfacts.models.registry import ModelSpec
from whichfacts.models.requests import Decoding
from whichfacts.models.serving import behind
from whichfacts.selectors.select import fingerprints, seen_by

logger = logging.getLogger(__name__)

SAMPLING_REPLICATES = 3
"""The fewest repeats of a sampled condition."""

_IN_THE_VIEWER = (CORRECT, CLAIMS_KEPT, "d_sem", "trr_ref", "ktc_ref", "trr", "rfs", "adopted")


@dataclass(frozen=True, kw_only=True)
class SetupOptions(DataSpec):
    """What every task and every command that asks a model takes.

    Attributes:
        cache: For a task, False to ask again for replies that an earlier run obtained.
    """

    prompt: str | None = option("FILE", "a template with {facts} and {question}, or its file")
    verbalizer: str | None = option("NAME", "how a fact is written (default: plain)")
    matcher: str | None = option("NAME", "when an object counts as recalled: terms or exact")
    encoder: str | None = option(
        "NAME",
        "minilm (the default), mpnet, any encoder's id, or none, which loads no entailment model",
        DEFAULT_ENCODER,
    )
    cache: bool | str = True

    @property
    def flags(self) -> tuple[str, ...]:
        """The words that give these options to a command."""
        words = ["--data", self.data]
        for own in fields(SetupOptions):
            value = getattr(self, own.name)
            if value and value != own.default and own.name not in ("data", "cache"):
                flag = f"--{own.name.replace('_', '-')}"
                for one in value if isinstance(value, tuple) else [value]:
                    words += [flag] if one is True else [flag, str(one)]
        return tuple(words)


@dataclass(frozen=True)
class Setup:
    """What stays the same across the conditions of a study: the data, prompt and scoring.

    Attributes:
        flags: Those with which `whichfacts study` has this setup.
        solver: The user's own, in the place of one call of the model.
        solver_reads: The files that were opened while it was loaded.
        scorers: The user's own, by name, beside ours.
        judge: The language model that says what is correct, and what is the same.
        temperature: At which the sampled conditions are decoded.
    """

    corpus: Corpus
    template: str
    verbalizer: str
    matcher: str
    encoder: str | None
    flags: tuple[str, ...]
    solver: Solver | None = None
    solver_reads: frozenset[str] = frozenset()
    scorers: Mapping[str, Scorer] = field(default_factory=dict)
    judge: ModelSpec | None = None
    temperature: float = SAMPLING_TEMPERATURE

    @classmethod
    def load(cls, data: str, options: Mapping[str, Any]) -> Self:
        """The setup of a task, from its parameters."""
        return cls.of(checked_options(SetupOptions, {"data": data, **options}))

    @classmethod
    def of(cls, options: SetupOptions) -> Self:
        """Check `options` and load the data."""
        load_plugins()
        style = options.verbalizer or "plain"
        prompts.VERBALIZERS.known(style)
        matcher = Rubric(options.matcher or "terms").matcher
        encoder = options.encoder or "none"
        template = prompts.read_template(options.prompt) if options.prompt else None
        corpus = load_corpus(options)
        return cls(
            corpus,
            template or prompts.check_template(corpus.domain.prompt),
            style,
            matcher,
            None if encoder == "none" else Encoder(encoder).name,
            options.flags,
        )

    @cached_property
    def signature(self) -> dict[str, Any]:
        """The settings that two trials must share to be compared."""
        domain = self.corpus.domain
        boosts = {name: role.boost for name, role in domain.roles.items()}
        labels = [(r.label, r.coarse, r.rich) for r in domain.relations]
        # Only what a domain sets enters the digest, so that a new key outdates no stored log.
        graphs: list[tuple[str, str]] = [
            (r.label, r.density) for r in domain.relations if r.density != "dense"
        ]
        if domain.path_to != "outcome":
            graphs.append(("path_to", domain.path_to))
        return {
            "data": self.corpus.content_hash,
            "domain": digest(boosts, labels, domain.outcome_role, *graphs),
            "prompt": digest(self.template),
            "verbalizer": self.verbalizer,
            "matcher": self.matcher,
            "cues": Rubric(self.matcher, domain.cues, domain.coverage_roles).cue_hash,
            "encoder": self.encoder,
            "conditions_version": CONDITIONS_VERSION,
            **upgrade.SCORES.stamp,
            **solver_signature(self.solver),
            **({"judge": judge_signature(self.judge)} if self.judge else {}),
        }

    @cached_property
    def scorer_fingerprints(self) -> dict[str, str]:
        """By which an edit of one of `scorers` is noticed."""
        return {name: fingerprint(scorer) for name, scorer in self.scorers.items()}

    @cached_property
    def problems(self) -> dict[str, Problem]:
        """The problems, by id."""
        return {problem.id: problem for problem in self.corpus.problems}

    @cached_property
    def _contexts(self) -> dict[tuple[Condition, str], Context]:
        """Kept because a selector may be slow, and a study checks its logs against them too."""
        return {}

    @cached_property
    def _learned_from(self) -> dict[str, frozenset[str]]:
        return {}

    def has_gold(self, problem: Problem) -> bool:
        """Whether its replies are scored against its answers, and not against a rerun."""
        return has_gold(problem, reads_claims=bool(self.encoder or self.judge))

    def learned_from(self, selector: str) -> frozenset[str]:
        """The ids of the problems that `selector` was fitted on."""
        if selector not in self._learned_from:
            seen = seen_by(selector, self.corpus.problems)
            self._learned_from[selector] = frozenset(problem.id for problem in seen)
        return self._learned_from[selector]

    def trials(
        self, condition: Condition, problems: Iterable[Problem], *, preview: bool = False
    ) -> tuple[list[SampleInput], dict[str, str]]:
        """The trials of a condition, and why it has no meaning for the other problems, by id.

        Args:
            preview: Whether they are only to be looked at. Otherwise they may certify a budget,
                so its selector's training problems are left out.
        """
        trials, left_out = [], {}
        selection, unfair = condition.selection, frozenset[str]()
        if selection and selection.action == "keep" and not preview:
            unfair = self.learned_from(selection.selector)
        for problem in problems:
            try:
                if not problem.facts:
                    raise NotApplicable("the problem has no facts")
                if problem.id in unfair:
                    raise NotApplicable("the selector learned from the problem")
                key = (condition, problem.id)
                if key not in self._contexts:
                    self._contexts[key] = apply(condition, problem, self.corpus, self.verbalizer)
                trials.append(SampleInput.of(problem, self._contexts[key], self.verbalizer))
            except NotApplicable as reason:
                left_out[problem.id] = str(reason)
        return trials, left_out


class TaskInputError(InputError, PrerequisiteError):
    """Bad input to a task. Inspect prints a `PrerequisiteError` without a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = escape(message)


@dataclass(frozen=True)
class Job:
    """One condition on some problems: what one log holds.

    Attributes:
        left_out: Why the condition has no meaning for other problems, by id.
        reruns: What a search asks the full context again for, though it has one replicate: a long
            reply that has no gold answer, or also a long reply that production recorded.
    """

    experiment: str
    condition: Condition
    trials: Sequence[SampleInput]
    left_out: Mapping[str, str]
    replicates: int = 1
    reruns: Literal["", "long", "replays"] = ""

    @property
    def epochs(self) -> int:
        """`replicates`, raised for a sampled condition, whose point is its spread."""
        sampled = any(trial.context.sampled for trial in self.trials[:1])
        return max(self.replicates, SAMPLING_REPLICATES if sampled else 1)


def condition_task(
    experiment: str,
    condition: Condition | str,
    data: str,
    options: Mapping[str, Any],
    *,
    base: str | None = "full",
    temperature: float | None = None,
) -> Task:
    """The task that runs `condition` on all of `data`, as `inspect eval` asks for it.

    Args:
        base: The condition that it is applied to; None for the one that the domain names.
    """
    condition = checked(Condition.parse(str(condition)))
    setup = Setup.load(data, options)
    condition = condition.on(checked(Condition.parse(base or setup.corpus.domain.base)))
    trials, left_out = setup.trials(condition, setup.corpus.problems)
    reason = next(iter(left_out.values()), "")
    if not trials:
        raise InputError(f"{condition} cannot run on {data}: {reason}.")
    for note in setup.corpus.notes:
        logger.warning(note)
    if left_out:
        logger.warning(f"{condition} leaves out {len(left_out)} problems: {reason}.")
    job, cache = Job(experiment, condition, trials, left_out), options.get("cache", True)
    metrics = _metrics(job, setup, judged=ROLE in model_roles(), has_rival=False)
    return Task(
        dataset=_dataset(job, setup),
        setup=show_facts(temperature=temperature, cache=cache),
        solver=answer_with_facts(temperature=temperature, cache=cache),
        scorer=_scorers(setup, metrics),
        config=_stated_decoding(condition),
        cleanup=tidy_up,
        score_on_error=True,
        **_description(job, setup, metrics, {}),
    )


def _stated_decoding(condition: Condition) -> GenerateConfig:
    """The temperature that the eval's model will be sent, so that the panel and the plan show it.

    A sampled condition has its own among the solver's parameters, and transformers refuses a 0.
    """
    model = active_model()
    if not model or condition.is_sampled:
        return GenerateConfig()
    decoding = Decoding.of_model(behind(model))
    if not decoding.takes_temperature or decoding.model.startswith(("hf/", "none/")):
        return GenerateConfig()
    return GenerateConfig(temperature=decoding.config["temperature"])


def build_task(job: Job, setup: Setup, notes: Mapping[str, Any], **solving: Any) -> Task:
    """The task of a study's `job`.

    Args:
        notes: What the study adds to the record that identifies the log.
        solving: Arguments of `Task`, with at least its `solver`.
    """
    metrics = _metrics(job, setup, judged=bool(setup.judge), has_rival=job.epochs > 1)
    description = _description(job, setup, metrics, notes)
    return Task(_dataset(job, setup), scorer=_scorers(setup, metrics), **description, **solving)


def _dataset(job: Job, setup: Setup) -> MemoryDataset:
    samples = [trial.to_sample(setup.corpus.domain, setup.template) for trial in job.trials]
    for sample, trial in zip(samples, job.trials, strict=True):
        sample.metadata = {"condition": str(job.condition), **(sample.metadata or {})}
        has_gold = setup.has_gold(trial.problem)
        replays = job.condition == FULL and is_long(trial.problem.response)
        if replays:
            sample.metadata[REPLAYS] = True
        if (job.epochs > 1 and (replays or not has_gold)) or (replays and job.reruns == "replays"):
            sample.metadata[RERUN] = "always"
        elif job.reruns and not has_gold:
            sample.metadata[RERUN] = "if_long"
    return MemoryDataset(samples, name=setup.corpus.origin.get("source"))


def _metrics(job: Job, setup: Setup, *, judged: bool, has_rival: bool) -> list[str]:
    """Those that have a meaning for any trial of `job`, the main one first."""
    domain, problems = setup.corpus.domain, [trial.problem for trial in job.trials]
    graded = [bool(gradable(problem, judged=judged)) for problem in problems]
    has_long_answer = any(not is_short(answer) for p in problems for answer in p.answers)
    reads_claims = judged or bool(setup.encoder)
    by_claims = reads_claims and any(long_gold(problem, judged=judged) for problem in problems)
    known = {
        CORRECT: any(graded),
        AGREES: has_rival and not all(graded),
        **dict.fromkeys((CLAIMS_KEPT, CONTRADICTS), by_claims),
        "d_sem": bool(setup.encoder),
        "answer_sim": bool(setup.encoder) and has_long_answer,
    }
    rubric = Rubric(setup.matcher, domain.cues, domain.coverage_roles)

    def has_meaning(name: str) -> bool:
        if name in known:
            return known[name]
        # Whether a lexical score is undefined does not depend on the output.
        cases = (Case("any", t.context.facts, t.context.problem, rubric) for t in job.trials)
        return any(not isnan(METRICS[name].function(case)) for case in cases)

    main = EXPERIMENTS[job.experiment].metric if job.experiment in EXPERIMENTS else "d_sem"
    return list(filter(has_meaning, dict.fromkeys([CORRECT, main, "ktc_ref", *METRICS])))


def _scorers(setup: Setup, metrics: list[str]) -> list[Scorer]:
    """Ours, which sum up only `metrics` and in that order, and then the user's."""
    ours = [graph_use(setup.matcher), answer_meaning(entailment=bool(setup.encoder))]
    if setup.encoder:
        ours.insert(1, semantic_distance(setup.encoder))
    ours.sort(key=lambda scorer: registry_unqualified_name(scorer) != _scorer_of(metrics[0]))
    resolve_scorer_metrics(ours, {name: [mean(), stderr()] for name in metrics})
    return [*ours, *setup.scorers.values()]


def _scorer_of(metric: str) -> str:
    if METRICS[metric].is_judged:
        return "answer_meaning"
    return "semantic_distance" if METRICS[metric].needs_encoder else "graph_use"


def _description(
    job: Job, setup: Setup, metrics: list[str], notes: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments of `Task` that identify a job's log, and lay it out in the viewer."""
    record = {
        **upgrade.LOG.stamp,
        "experiment": job.experiment,
        "condition": str(job.condition),
        "signature": setup.signature,
        "selectors": fingerprints(job.condition.selectors),
        "origin": dict(setup.corpus.origin),
        "flags": list(setup.flags),
        "left_out": dict(job.left_out),
        "whichfacts_version": version("whichfacts"),
        **notes,
    }
    sent = [trial.context.prompt(setup.template) for trial in job.trials]
    return {
        "epochs": Epochs(job.epochs),
        "display_name": str(job.condition),
        # eval_set ignores the dataset and the scorers when it matches a task to an old log.
        "version": digest(setup.signature, sent),
        "metadata": {"condition": str(job.condition), RECORD: record},
        "tags": [str(job.condition)],
        "viewer": _viewer(metrics),
    }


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


def _viewer(metrics: list[str]) -> ViewerConfig:
    shown = [name for name in metrics if name in (metrics[0], *_IN_THE_VIEWER)]
    columns = [
        TaskSamplesColumn(id="sampleId"),
        TaskSamplesColumn(id="epoch"),
        TaskSamplesColumn(id="input"),
        TaskSamplesColumn(id="target", visible=metrics[0] == CORRECT),
        TaskSamplesColumn(id="answer"),
        *(
            TaskSamplesColumn.score(_scorer_of(name), name, visible=name in shown)
            for name in dict.fromkeys([*metrics, *METRICS])
        ),
    ]
    view = TaskSamplesView(
        name="Graph use",
        columns=columns,
        score_color_scales={
            name: "good-high" if METRICS[name].higher_is_better else "good-low" for name in shown
        },
        color_scales_enabled=True,
    )
    return ViewerConfig(task_samples_view=view)
