"""Sampling noise: one prompt, decoded several times at a temperature."""

import re
from dataclasses import replace
from typing import Unpack

from inspect_ai import Task, task

from whichfacts.core.conditions import FULL, NONE, SAMPLED, Condition
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.errors import InputError
from whichfacts.core.experiment import Experiment
from whichfacts.experiments.harness import (
    DEFAULT_DATA,
    Options,
    condition_task,
    explains_bad_input,
    step,
)

_TOP = [Condition.of("keep", "semantic", k) for k in (4, 8)]

EXPERIMENT = Experiment(
    "sampling",
    "Do the differences outlast sampling noise?",
    lambda domain: [c + SAMPLED for c in (NONE, FULL, Condition.of("random"), *_TOP)],
)


@step("sampled")
def sampled(context: Context, corpus: Corpus) -> Context:
    """The same prompt in every replicate, decoded at a temperature."""
    return replace(context, sampled=True)


@task
@explains_bad_input
def sampling(
    *,
    condition: str = "full",
    temperature: float = 0.7,
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Repeat one prompt at a temperature (D.2): three times, or as often as `--epochs` says."""
    if not isinstance(temperature, int | float) or temperature <= 0:
        raise InputError(f"temperature must be a number above 0; got {temperature!r}.")
    top = re.fullmatch(r"top-?(\d+)", str(condition))
    base = Condition.of("keep", "semantic", top[1]) if top else Condition.parse(str(condition))
    return condition_task(EXPERIMENT.name, base + SAMPLED, data, options, temperature)
