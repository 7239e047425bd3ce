"""`explain` as an Inspect task."""

import logging
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample

from whichfacts.attribution.solver import search_facts, subgraph
from whichfacts.attribution.target import checked_target
from whichfacts.core import upgrade
from whichfacts.core.errors import unknown
from whichfacts.core.explanation import SIGNALS, SignalName
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest
from whichfacts.experiments.task import Setup
from whichfacts.models.journal import RECORD

logger = logging.getLogger(__name__)


def explain_data(
    data: str,
    options: Mapping[str, Any],
    budget: int,
    signal: SignalName | None,
    target: str | None,
    sentences: bool,
) -> Task:
    """The task that explains all of `data`, as `inspect eval` asks for it."""
    if signal is not None and signal not in SIGNALS:
        raise unknown("signal", signal, SIGNALS)
    setup = Setup.load(data, options)
    for note in setup.corpus.notes:
        logger.warning(note)
    problems, cache = setup.corpus.problems, options.get("cache", True)
    target = checked_target(target, problems)
    return explain_task(setup, problems, budget, signal, cache, target, sentences)


def explain_task(
    setup: Setup,
    problems: Sequence[Problem],
    budget: int,
    signal: SignalName | None,
    cache: str | bool,
    target: str | None = None,
    sentences: bool = False,
) -> Task:
    """The task that explains `problems`. Without a `signal`, it is the best that the model has."""
    samples = [
        Sample(problem.question, id=problem.id, metadata={"problem": problem.to_json()})
        for problem in problems
    ]
    record = {
        "experiment": "explain",
        "origin": dict(setup.corpus.origin),
        "whichfacts_version": version("whichfacts"),
    }
    entailment = setup.encoder is not None
    settings = (setup.signature, budget, signal, target, sentences)
    return Task(
        dataset=MemoryDataset(samples, name=setup.corpus.origin.get("source")),
        solver=search_facts(
            setup.template,
            setup.verbalizer,
            budget,
            signal,
            cache,
            target,
            entailment,
            setup.corpus.domain.max_tokens,
            sentences,
        ),
        scorer=subgraph(),
        version=digest(upgrade.EXPLANATION.stamp, [p.id for p in problems], settings),
        metadata={RECORD: record},
    )
