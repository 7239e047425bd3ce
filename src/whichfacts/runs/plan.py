"""What a command will run, the requests that this takes, and a dry run's forecast of them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import ceil
from typing import Self

from whichfacts.analysis import replication
from whichfacts.core.conditions import FULL, NONE, RANDOM, SAMPLED, SHUFFLED, Condition, on_base
from whichfacts.core.domain import Domain
from whichfacts.core.errors import InputError, unknown
from whichfacts.core.facts import Problem
from whichfacts.core.prompts import SAMPLING_TEMPERATURE, Request
from whichfacts.core.text import count_tokens
from whichfacts.experiments import EXPERIMENTS
from whichfacts.experiments.scorers import rating_prompt
from whichfacts.experiments.steps import checked
from whichfacts.experiments.task import Job, Setup
from whichfacts.experiments.topk import KS, MAIN_SELECTORS
from whichfacts.metrics.catalogue import SCORER
from whichfacts.metrics.claims import is_long
from whichfacts.models.judge import correctness_prompt
from whichfacts.models.registry import ModelSpec
from whichfacts.models.requests import Decoding

ByExperiment = Mapping[str, Iterable[Condition]]


def _quick(domain: Domain) -> ByExperiment:
    sweep = [Condition.of("keep", selector, k) for selector in MAIN_SELECTORS for k in KS]
    return {"controls": [RANDOM], "topk": sweep}


def _replication(domain: Domain) -> ByExperiment:
    """What the rules of `analysis.replication` read, and no more."""
    roles = filter(None, [*domain.coverage_roles, domain.outcome_role])
    picks = [("bridge", 1), ("bridge", 2), ("bridge", 3), ("peripheral", 1), ("random", 1)]
    return {
        "controls": [Condition.of(domain.base), *on_base(domain, RANDOM, SHUFFLED)],
        "necessity": [replication.ENTITIES],
        "topk": [*replication.KEPT, *replication.REMOVED, *replication.OTHER_SELECTORS],
        "knockout": [
            *(Condition.of("knockout", *pick) for pick in picks),
            *(Condition.of("knockout_role", role) for role in roles),
        ],
        "contradiction": replication.FALSIFIED,
        "heldout": [Condition.of("heldout", domain.outcome_role or "outcome")],
        "sampling": [NONE + SAMPLED, FULL + SAMPLED],
    }


def _paper(domain: Domain) -> ByExperiment:
    return {name: experiment.conditions(domain) for name, experiment in EXPERIMENTS.items()}


PRESETS: dict[str, Callable[[Domain], ByExperiment]] = {
    "quick": _quick,
    "replication": _replication,
    "paper": _paper,
}


@dataclass(frozen=True)
class Plan:
    """The jobs of a study, the same for every model, and why other conditions were skipped."""

    setup: Setup
    jobs: tuple[Job, ...]
    skipped: Mapping[str, str]

    def for_model(self, decoding: Decoding) -> Self:
        """This plan without the conditions that have no meaning for one model."""
        if decoding.takes_temperature:
            return self
        sampled = [str(job.condition) for job in self.jobs if job.condition.is_sampled]
        skipped = dict.fromkeys(sampled, f"{decoding.model} takes no temperature")
        jobs = tuple(job for job in self.jobs if not job.condition.is_sampled)
        return replace(self, jobs=jobs, skipped={**self.skipped, **skipped})


@dataclass(frozen=True)
class Work:
    """What one model has left to do.

    Attributes:
        requests: The distinct requests of `jobs` that have no stored reply.
        trusted: Whether the folder holds usable replies of the model, with these settings.
    """

    spec: ModelSpec
    decoding: Decoding
    jobs: tuple[Job, ...]
    requests: tuple[Request, ...]
    trusted: bool = False

    @property
    def trials(self) -> int:
        """The rows that `jobs` will add to the results."""
        return sum(len(job.trials) * job.epochs for job in self.jobs)


def choose(
    domain: Domain,
    preset: str | None = None,
    experiments: Sequence[str] = (),
    conditions: Sequence[Condition] = (),
) -> dict[Condition, str]:
    """Each condition to run, once, with the experiment that it is logged under.

    The baseline is always there, since everything is measured against it. The rest is the union
    of what is named; with nothing named it is the `quick` preset.
    """
    for name in experiments:
        if name not in EXPERIMENTS:
            raise unknown("experiment", name, EXPERIMENTS)
    if preset not in (None, *PRESETS):
        raise unknown("preset", preset, PRESETS)
    groups = [(name, EXPERIMENTS[name].conditions(domain)) for name in ("baseline", *experiments)]
    if preset or not (experiments or conditions):
        groups += PRESETS[preset or "quick"](domain).items()
    chosen: dict[Condition, str] = {}
    for experiment, members in [*groups, ("custom", map(checked, conditions))]:
        for member in members:
            chosen.setdefault(member, experiment)
    return chosen


def make_plan(
    setup: Setup,
    chosen: Mapping[Condition, str],
    problems: Sequence[Problem],
    replicates: int,
    *,
    with_floor: bool = False,
) -> Plan:
    """Apply each chosen condition to each problem.

    Args:
        with_floor: Run the full graph at least twice, which is all that a noise floor needs.
    """
    jobs, skipped = [], {}
    for condition, experiment in chosen.items():
        trials, left_out = setup.trials(condition, problems)
        if trials:
            times = max(replicates, 2) if with_floor and condition == FULL else replicates
            jobs.append(Job(experiment, condition, trials, left_out, times))
        else:
            skipped[str(condition)] = next(iter(left_out.values()))
    if not jobs:
        raise InputError("No problem has any facts. See what loads with `whichfacts graph`.")
    return Plan(setup, tuple(jobs), skipped)


def take_shard(problems: Sequence[Problem], shard: str) -> Sequence[Problem]:
    """Every N-th problem from the I-th, for a `shard` written I/N."""
    match = re.fullmatch(r"(\d+)/(\d+)", shard)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard must be I/N with I from 1 to N, such as 2/8; got {shard!r}.")
    if not (taken := problems[int(match[1]) - 1 :: int(match[2])]):
        raise InputError(f"Shard {shard} of {len(problems)} problems is empty. Use fewer shards.")
    return taken


def distinct_requests(
    jobs: Iterable[Job], template: str, temperature: float = SAMPLING_TEMPERATURE
) -> list[Request]:
    """Every prompt that `jobs` put to the solver, their references included, once."""
    requests: dict[Request, None] = {}
    referenced: set[tuple[str, bool, int]] = set()
    for job in jobs:
        for trial, replicate in product(job.trials, range(1, job.epochs + 1)):
            requests[trial.context.request(template, replicate, temperature)] = None
            reference = (trial.problem.id, trial.context.sampled, replicate)
            if reference not in referenced:
                referenced.add(reference)
                requests[trial.reference.request(template, replicate, temperature)] = None
    return list(requests)


def running_order(jobs: Iterable[Job], template: str, *, pads_batches: bool) -> list[Job]:
    """The baseline first; then neighbours that run well together.

    Sorting by prompt has tasks that share opening facts run at the same time, which is what a
    prefix cache needs. A model that pads its batches wants neighbours of equal length instead.
    """

    def key(job: Job) -> tuple[bool, bool, int, str]:
        prompts = [trial.context.prompt(template) for trial in job.trials[:8]]
        length = sum(map(len, prompts)) // len(prompts) if pads_batches else 0
        return job.condition != FULL, job.condition != NONE, length, prompts[0]

    return sorted(jobs, key=key)


def forecast(spec: ModelSpec, requests: float, input_tokens: float, *, exact: bool = False) -> str:
    """The tokens and dollars of some requests, with every reply at the token limit.

    Args:
        exact: Whether `input_tokens` are those of the very prompts, and not a bound. They are
            estimated in any case, and without the model's chat template.
    """
    read, written = ceil(input_tokens), ceil(requests * reply_tokens(spec))
    line = f"{'about' if exact else 'at most'} {read} input tokens, at most {written} output tokens"
    if spec.price:
        line += f", at most ${spec.cost(read, written):.2f}"
    return line


def judge_forecast(judge: ModelSpec, calls: int, text_tokens: int) -> str:
    """The most that `calls` of the judge take, if the texts to judge have `text_tokens` in all."""
    read = text_tokens + calls * count_tokens(correctness_prompt("", "", []))
    return f"judge {judge.name}: at most {calls} requests; {forecast(judge, calls, read)}"


def work_forecast(work: Work, setup: Setup, scale: float = 1) -> str:
    """The `forecast` of `scale` times `work`, and then its judge's."""
    read = sum(count_tokens(request.prompt) for request in work.requests)
    lines = forecast(work.spec, scale * len(work.requests), scale * read, exact=True)
    if "solver" in setup.signature:
        lines += " (if the solver adds no text and makes one call)"
    if setup.judge:
        calls, tokens = _judge_calls(work, setup)
        lines += "\n" + judge_forecast(setup.judge, ceil(scale * calls), ceil(scale * tokens))
    return lines


def reply_tokens(spec: ModelSpec) -> int:
    """The most that one reply of a model can have."""
    return int(Decoding.of_spec(spec).config["max_tokens"])


def _judge_calls(work: Work, setup: Setup) -> tuple[int, int]:
    """The most calls that `work` can put to the judge, and the most tokens of their texts."""
    reply, rates = reply_tokens(work.spec), SCORER in setup.scorers
    calls = tokens = 0
    for job in work.jobs:
        for problem in (trial.problem for trial in job.trials):
            texts = []
            if problem.answers or job.epochs > 1 or job.reruns:
                against = count_tokens(" ".join(problem.answers)) or reply
                texts.append(count_tokens(problem.question) + against)
            if job.condition == FULL and is_long(problem.response):
                texts += [count_tokens(problem.response), reply]
            if rates:
                texts.append(count_tokens(rating_prompt(problem, "")))
            calls += job.epochs * len(texts)
            tokens += job.epochs * sum(size + reply for size in texts)
    return calls, tokens
