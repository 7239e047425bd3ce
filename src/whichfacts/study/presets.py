"""Which conditions a study runs."""

from collections.abc import Iterable, Sequence

from whichfacts.core.conditions import Condition
from whichfacts.core.domain import Domain
from whichfacts.core.errors import unknown
from whichfacts.experiments import EXPERIMENTS
from whichfacts.experiments.controls import MATCHED, RANDOM
from whichfacts.experiments.harness.steps import checked
from whichfacts.experiments.topk import KS, MAIN_SELECTORS

PRESETS = ("quick", "paper")
QUICK: dict[str, Iterable[Condition]] = {
    "controls": [RANDOM],
    "topk": [Condition.of("keep", selector, k) for selector in MAIN_SELECTORS for k in KS],
}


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
    names = ["baseline", *(EXPERIMENTS if preset == "paper" else experiments)]
    groups = [(name, EXPERIMENTS[name].conditions(domain)) for name in names]
    if preset == "quick" or not (preset or experiments or conditions):
        groups += QUICK.items()
    chosen: dict[Condition, str] = {}
    for experiment, members in [*groups, ("custom", map(checked, conditions))]:
        for member in members:
            chosen.setdefault(member, experiment)
    if MATCHED in conditions:  # named, so it runs even in a folder whose controls lack it
        chosen[MATCHED] = "custom"
    return chosen
