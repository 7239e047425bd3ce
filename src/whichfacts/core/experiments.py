"""The experiments, as lists of conditions, and the presets that a study runs."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

from whichfacts.core.conditions import Condition
from whichfacts.core.domain import Domain
from whichfacts.core.selectors import SELECTORS
from whichfacts.errors import unknown

DENSITIES = ("sparse", "medium", "dense")
ONTOLOGIES = ("t1", "t3")
TOPOLOGIES = ("2hop", "full_path")
KS = (1, 2, 4, 8)
TOKEN_BUDGETS = ("32t", "64t", "128t")
MAIN_SELECTORS = ("semantic", "novelty", "random")


def _grid(pattern: str, *axes: Iterable[object]) -> list[str]:
    return [pattern.format(*point) for point in product(*axes)]


EXPERIMENTS: dict[str, Callable[[Domain], list[str]]] = {
    "baseline": lambda domain: ["none", "full"],
    "density": lambda domain: list(DENSITIES),
    "ontology": lambda domain: list(ONTOLOGIES),
    "topology": lambda domain: list(TOPOLOGIES),
    "structure": lambda domain: _grid("{}+{}+{}", TOPOLOGIES, DENSITIES, ONTOLOGIES),
    "controls": lambda domain: ["random", "shuffled", "targeted"],
    "necessity": lambda domain: ["entity_only", "relation_skeleton", "targeted"],
    "topk": lambda domain: [
        *_grid("{}:{}:{}", ("keep", "remove"), SELECTORS, KS),
        *_grid("keep:{}:{}", MAIN_SELECTORS, TOKEN_BUDGETS),
    ],
    "knockout": lambda domain: [
        *_grid("knockout:{}:{}", ("bridge", "peripheral", "random"), (1, 2, 3)),
        *_grid("knockout_role:{}", domain.roles),
    ],
    "contradiction": lambda domain: _grid(
        "contradiction:{}:{}", ("high", "low", "random"), (1, 2, 4)
    ),
    "heldout": lambda domain: _grid(
        "heldout:{}{}", [domain.outcome_role or "outcome"], ("", "+keep:semantic:8")
    ),
    "sampling": lambda domain: _grid(
        "{}+sampled", ("none", "full", "random", "keep:semantic:4", "keep:semantic:8")
    ),
    "renamed": lambda domain: ["renamed", "renamed+none"],
    "distractors": lambda domain: _grid("distractors:{}", (4, 16, 64)),
}

QUICK = {"controls": ["random"], "topk": _grid("keep:{}:{}", MAIN_SELECTORS, KS)}
PRESETS = ("quick", "paper")


def choose(
    domain: Domain,
    preset: str | None = None,
    experiments: Sequence[str] = (),
    conditions: Sequence[str] = (),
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
    groups = [(name, EXPERIMENTS[name](domain)) for name in names]
    if preset == "quick" or not (preset or experiments or conditions):
        groups += QUICK.items()
    chosen: dict[Condition, str] = {}
    for experiment, members in [*groups, ("custom", list(conditions))]:
        for member in members:
            chosen.setdefault(Condition.parse(member), experiment)
    return chosen
