"""What a dry run says: the requests, tokens and dollars of a study, or the range of a search's."""

from collections.abc import Sequence
from math import ceil

from whichfacts.core.conditions import FULL, NONE
from whichfacts.core.prompts import Request
from whichfacts.experiments.task import Job, Setup
from whichfacts.models.journal import Journal
from whichfacts.models.judge import judge_forecast
from whichfacts.models.registry import ModelSpec
from whichfacts.models.requests import Decoding
from whichfacts.runs.plan import Work, distinct_requests, judge_calls
from whichfacts.runs.rounds import Rounds, job_of

SAMPLE = 200
"""The problems whose prompts are measured for the most that a search can cost."""


def forecast(work: Work, setup: Setup) -> str:
    """For what one model has left of a study."""
    return (
        f"{work.spec.name}: {len(work.requests)} requests for {work.trials} trials in "
        f"{len(work.jobs)} conditions; {_usage(work, setup)}"
    )


def search_forecast(rounds: Rounds, spec: ModelSpec, journal: Journal) -> str:
    """For a search that its first rounds decide, and for one that tries everything."""
    if not rounds.first_jobs:
        return f"{spec.name}: nothing left to run"
    search, setup, decoding = rounds.search, rounds.setup, Decoding.of_spec(spec).within(journal)
    first = distinct_requests(rounds.first_jobs, setup.template)
    stored = decoding.usable(journal)
    unsent = tuple(r for r in first if decoding.key(*r) not in stored)
    least = Work(spec, decoding, tuple(rounds.first_jobs), unsent)

    sample = search.problems[:SAMPLE]
    conditions = [NONE, FULL, *(candidate.condition for candidate in search.candidates)]
    jobs = [job_of(condition, sample, setup, search) for condition in conditions]
    jobs += [max(jobs[2:], key=_facts_shown)] * search.control  # the control is as large at most
    most = Work(spec, decoding, tuple(jobs), _every_request(jobs, setup.template))
    scale = len(search.problems) / len(sample)
    return (
        f"{spec.name}: at least {len(unsent)} requests; {_usage(least, setup)}\n"
        f"{spec.name}: at most {ceil(len(most.requests) * scale)} requests, if every candidate "
        f"runs on every problem; {_usage(most, setup, scale)}"
    )


def _usage(work: Work, setup: Setup, scale: float = 1) -> str:
    cost = "" if work.cost is None else f", at most ${work.cost * scale:.2f}"
    unknown = " (if the solver adds no text and makes one call)" * ("solver" in setup.signature)
    judged = ""
    if setup.judge:
        calls, tokens = (ceil(amount * scale) for amount in judge_calls(work, setup))
        judged = f"\n{judge_forecast(setup.judge, calls, tokens)}"
    return (
        f"about {ceil(work.input_tokens * scale)} input tokens, at most "
        f"{ceil(work.output_tokens * scale)} output tokens{cost}{unknown}{judged}"
    )


def _facts_shown(job: Job) -> int:
    return sum(len(trial.context.facts) for trial in job.trials)


def _every_request(jobs: Sequence[Job], template: str) -> tuple[Request, ...]:
    return tuple(
        trial.context.request(template, replicate)
        for job in jobs
        for trial in job.trials
        for replicate in range(1, job.epochs + 1)
    )
