"""The tasks, as `inspect eval whichfacts/NAME` finds them.

Each runs one condition. Their parameters are documented in the files under `tasks/`.
"""

import re
from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts.core.experiments import DENSITIES, ONTOLOGIES, TOPOLOGIES
from whichfacts.core.selectors import Budget, known_selector
from whichfacts.data import DEFAULT_DATA
from whichfacts.errors import InputError, unknown, whole_number
from whichfacts.evals.build import condition_task, explains_bad_input
from whichfacts.evals.options import Options


@task
@explains_bad_input
def baseline(
    *,
    condition: Literal["none", "full"] = "full",
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """The two base conditions: no graph, and the full graph."""
    name = _choice("condition", condition, "none", "full")
    return condition_task("baseline", name, data, options)


@task
@explains_bad_input
def density(
    *,
    condition: Literal["sparse", "medium", "dense"] = "sparse",
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """How much of the graph is given (Table 8)."""
    name = _choice("condition", condition, *DENSITIES)
    return condition_task("density", name, data, options)


@task
@explains_bad_input
def ontology(
    *, condition: Literal["t1", "t3"] = "t1", data: str = DEFAULT_DATA, **options: Unpack[Options]
) -> Task:
    """How finely the relations are labelled; the objects are those of the full graph."""
    name = _choice("condition", condition, *ONTOLOGIES)
    return condition_task("ontology", name, data, options)


@task
@explains_bad_input
def topology(
    *,
    condition: Literal["2hop", "full_path"] = "2hop",
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Which region of the graph is given."""
    name = _choice("condition", condition, *TOPOLOGIES)
    return condition_task("topology", name, data, options)


@task
@explains_bad_input
def structure(
    *,
    density: Literal["sparse", "medium", "dense"] = "sparse",
    ontology: Literal["t1", "t3"] = "t3",
    topology: Literal["2hop", "full_path"] = "full_path",
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """One combination of density, ontology and topology (Table 4)."""
    region = _choice("topology", topology, *TOPOLOGIES)
    share = _choice("density", density, *DENSITIES)
    name = f"{region}+{share}+{_choice('ontology', ontology, *ONTOLOGIES)}"
    return condition_task("structure", name, data, options)


@task
@explains_bad_input
def controls(
    *,
    condition: Literal["random", "shuffled", "targeted"] = "random",
    base: str = "full",
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """The controls that the real graph is compared with (B.3)."""
    control = _choice("condition", condition, "random", "shuffled", "targeted")
    name = control if base == "full" else f"{base}+{control}"
    return condition_task("controls", name, data, options)


@task
@explains_bad_input
def necessity(
    *,
    condition: Literal[
        "entity_only", "relation_skeleton", "targeted", "none", "full"
    ] = "entity_only",
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Which kind of information is needed: entities, relations or both (B.4)."""
    name = _choice(
        "condition", condition, "entity_only", "relation_skeleton", "targeted", "none", "full"
    )
    return condition_task("necessity", name, data, options)


@task
@explains_bad_input
def topk(
    *,
    k: int | None = None,
    selector: str = "semantic",
    mode: Literal["keep", "remove"] = "keep",
    tokens: int | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Keep (sufficiency) or remove (comprehensiveness) the facts that a selector ranks first."""
    action = _choice("mode", mode, "keep", "remove")
    budget = Budget.of(4 if k is None and tokens is None else k, tokens)
    name = f"{action}:{known_selector(selector)}:{budget}"
    return condition_task("topk", name, data, options)


@task
@explains_bad_input
def knockout(
    *,
    condition: Literal["bridge", "peripheral", "random"] = "bridge",
    pick: int = 1,
    role: str | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Remove one fact by its position in the graph, or every fact of a role (Appendix F)."""
    single = f"knockout:{condition}:{whole_number('pick', pick)}"
    name = f"knockout_role:{role}" if role else single
    return condition_task("knockout", name, data, options)


@task
@explains_bad_input
def contradiction(
    *,
    relevance: Literal["high", "low", "random"] = "high",
    k: int = 1,
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Give some facts another problem's object, and score how often it is adopted (5.3)."""
    name = f"contradiction:{relevance}:{whole_number('k', k)}"
    return condition_task("contradiction", name, data, options)


@task
@explains_bad_input
def heldout(
    *,
    role: str = "outcome",
    k: int | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Withhold a role, and the keywords that hang from it (Table 2)."""
    name = f"heldout:{role}" + ("" if k is None else f"+keep:semantic:{whole_number('k', k)}")
    return condition_task("heldout", name, data, options)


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
    name = re.sub(r"^top-?(\d+)$", r"keep:semantic:\1", str(condition)) + "+sampled"
    return condition_task("sampling", name, data, options, temperature)


@task
@explains_bad_input
def renamed(*, base: str = "full", data: str = DEFAULT_DATA, **options: Unpack[Options]) -> Task:
    """Give every entity an invented name, to tell reading the graph from remembering it."""
    name = "renamed" if base == "full" else f"renamed+{base}"
    return condition_task("renamed", name, data, options)


@task
@explains_bad_input
def distractors(*, n: int = 16, data: str = DEFAULT_DATA, **options: Unpack[Options]) -> Task:
    """Scatter irrelevant facts among the real ones."""
    return condition_task("distractors", f"distractors:{whole_number('n', n)}", data, options)


def _choice(what: str, value: object, *valid: str) -> str:
    """`value`, if it is one of `valid`."""
    name = str(value).lower()
    if name not in valid:
        raise unknown(what, value, valid)
    return name
