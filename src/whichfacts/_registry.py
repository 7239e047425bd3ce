"""All that Inspect knows as `whichfacts/NAME`: tasks, a solver, scorers and the registry's models.

This is the `inspect_ai` entry point, which every eval imports, ours or not. So each function
imports the rest of the package only when it is called, and the defaults are spelled out.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypedDict, Unpack, get_args, get_origin

from inspect_ai import Task, task
from inspect_ai.model import modelapi
from inspect_ai.scorer import Scorer, mean, scorer, stderr
from inspect_ai.solver import Solver, solver

from whichfacts.core.errors import InputError, one_of, whole_number

if TYPE_CHECKING:
    from whichfacts.core.conditions import Condition

P = ParamSpec("P")

_DATA = "matter2mech/battery-science-problems"


class TaskOptions(TypedDict, total=False):
    """Parameters of every task, beside `data`.

    Attributes:
        graph: A graph file from which each question's neighbourhood is extracted.
        domain: `battery`, `general` or a domain file; by default, whichever fits the data.
        hops: How far from a question's entities to extract.
        max_facts: The most facts to extract for a question.
        extract: The selector that chooses them; by default `paths`.
        chunks: How many of the index's text chunks that those facts came from to add.
        skip_bad_rows: True to leave out the rows that cannot be read.
        field: Where the question, answers or passages are, as `question=inputs.query`.
        subset: The configuration of a hub dataset that has several.
        split: The split of a hub dataset.
        revision: The revision of a hub dataset.
        encoding: Of the text files, where it is not found by itself.
        prompt: A template with `{facts}` and `{question}`, or its file; by default the domain's.
        verbalizer: How a fact is written; `plain` by default.
        matcher: `terms` (the default) or `exact`: when an object counts as recalled.
        encoder: `minilm` (the default), `mpnet`, any Sentence-Transformers model, or `none`.
        cache: False to ask again for replies that an earlier run obtained.
    """

    graph: str | None
    domain: str | None
    hops: int | None
    max_facts: int | None
    extract: str | None
    chunks: int | None
    skip_bad_rows: bool
    field: str | list[str] | dict[str, str] | None
    subset: str | None
    split: str | None
    revision: str | None
    encoding: str | None
    prompt: str | None
    verbalizer: str
    matcher: str
    encoder: str | None
    cache: bool | str


def _checked(make_task: Callable[P, Task]) -> Callable[P, Task]:
    """Hold a task's `Literal` parameters to their values, and show bad input as one message."""

    @wraps(make_task)
    def checked(*args: P.args, **given: P.kwargs) -> Task:
        from whichfacts.core.plugins import load_plugins
        from whichfacts.experiments.task import TaskInputError

        try:
            load_plugins()
            for name, annotation in inspect.get_annotations(make_task).items():
                origin: object = get_origin(annotation)
                if name in given and origin is Literal:
                    given[name] = _one_of(name, given[name], get_args(annotation))
            return make_task(*args, **given)
        except InputError as error:
            raise TaskInputError(str(error)) from None

    return checked


def _one_of(name: str, given: object, choices: tuple[str, ...]) -> str:
    try:
        return one_of(name, given, choices)
    except InputError as error:
        if name != "condition":
            raise
        raise InputError(f"{error} The task `custom` runs any other.") from None


def _task(
    experiment: str, condition: "Condition | str", data: str, options: TaskOptions, **more: Any
) -> Task:
    from whichfacts.experiments.task import condition_task

    return condition_task(experiment, condition, data, options, **more)


@modelapi(name="whichfacts")
def entry() -> Any:
    """`--model whichfacts/NAME` is the entry of that name in the registry of models."""
    from whichfacts.experiments.task import TaskInputError
    from whichfacts.models.serving import EntryProvider

    def provider(**settings: Any) -> EntryProvider:
        try:
            return EntryProvider(**settings)
        except InputError as error:
            raise TaskInputError(str(error)) from None

    return provider


@task
@_checked
def custom(*, condition: str = "full", data: str = _DATA, **options: Unpack[TaskOptions]) -> Task:
    """Any condition by its name, with the steps that plugins have registered."""
    return _task("custom", condition, data, options)


@task
@_checked
def baseline(
    *,
    condition: Literal["none", "full"] = "full",
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """The two base conditions: no graph, and the full graph."""
    return _task("baseline", condition, data, options)


@task
@_checked
def density(
    *,
    condition: Literal["sparse", "medium", "dense"] = "sparse",
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """How much of the graph is given (Table 8)."""
    return _task("density", condition, data, options)


@task
@_checked
def ontology(
    *,
    condition: Literal["t1", "t3"] = "t1",
    base: str | None = None,
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """How finely the relations are labelled."""
    return _task("ontology", condition, data, options, base=base)


@task
@_checked
def topology(
    *,
    condition: Literal["2hop", "full_path"] = "2hop",
    base: str | None = None,
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Which region of the graph is given."""
    return _task("topology", condition, data, options, base=base)


@task
@_checked
def structure(
    *,
    density: Literal["sparse", "medium", "dense"] = "sparse",
    ontology: Literal["t1", "t3"] = "t3",
    topology: Literal["2hop", "full_path"] = "full_path",
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """One combination of density, ontology and topology (Table 4)."""
    return _task("structure", f"{topology}+{density}+{ontology}", data, options)


@task
@_checked
def controls(
    *,
    condition: Literal["random", "shuffled", "targeted", "random_matched"] = "random",
    base: str | None = None,
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """The controls that the real graph is compared with (B.3)."""
    if condition == "targeted":  # it is a choice among all the facts
        base = base or "full"
    return _task("controls", condition, data, options, base=base)


@task
@_checked
def necessity(
    *,
    condition: Literal[
        "entity_only", "relation_skeleton", "targeted", "none", "full"
    ] = "entity_only",
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Which kind of information is needed: entities, relations or both (B.4)."""
    return _task("necessity", condition, data, options)


@task
@_checked
def topk(
    *,
    k: int | None = None,
    selector: str = "semantic",
    mode: Literal["keep", "remove"] = "keep",
    tokens: int | None = None,
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Keep (sufficiency) or remove (comprehensiveness) the facts that a selector ranks first."""
    from whichfacts.core.conditions import Budget, Condition
    from whichfacts.selectors.select import checked_selector

    budget = Budget.of(4 if k is None and tokens is None else k, tokens)
    return _task("topk", Condition.of(mode, checked_selector(selector), budget), data, options)


@task
@_checked
def knockout(
    *,
    condition: Literal["bridge", "peripheral", "random"] = "bridge",
    pick: int = 1,
    role: str | None = None,
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Remove one fact by its position in the graph, or every fact of a role (Appendix F)."""
    from whichfacts.core.conditions import Condition

    single = Condition.of("knockout", condition, whole_number("pick", pick))
    return _task("knockout", Condition.of("knockout_role", role) if role else single, data, options)


@task
@_checked
def contradiction(
    *,
    relevance: Literal["high", "low", "random"] = "high",
    k: int = 1,
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Give some facts another problem's object, and score how often it is adopted (5.3)."""
    condition = f"contradiction:{relevance}:{whole_number('k', k)}"
    return _task("contradiction", condition, data, options)


@task
@_checked
def heldout(
    *,
    role: str = "outcome",
    k: int | None = None,
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Withhold a role, and the keywords that hang from it (Table 2)."""
    from whichfacts.core.conditions import Condition

    condition = Condition.of("heldout", role)
    if k is not None:
        condition += Condition.of("keep", "semantic", whole_number("k", k))
    return _task("heldout", condition, data, options)


@task
@_checked
def sampling(
    *,
    condition: str = "full",
    temperature: float = 0.7,
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Repeat one prompt at a temperature (D.2): three times, or as often as `--epochs` says."""
    if not isinstance(temperature, int | float) or temperature <= 0:
        raise InputError(f"temperature must be a number above 0; got {temperature!r}.")
    return _task("sampling", f"{condition}+sampled", data, options, temperature=temperature)


@task
@_checked
def renamed(*, base: str = "full", data: str = _DATA, **options: Unpack[TaskOptions]) -> Task:
    """Give every entity an invented name, to tell reading the graph from remembering it."""
    return _task("renamed", "renamed" if base == "full" else f"renamed+{base}", data, options)


@task
@_checked
def distractors(*, n: int = 16, data: str = _DATA, **options: Unpack[TaskOptions]) -> Task:
    """Scatter irrelevant facts among the real ones."""
    return _task("distractors", f"distractors:{whole_number('n', n)}", data, options)


@task
@_checked
def explain(
    *,
    budget: int = 64,
    signal: Literal["text", "likelihood"] | None = None,
    target: str | None = None,
    sentences: bool = False,
    data: str = _DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """A verdict for every fact, and the smallest graph found that keeps the answer."""
    from whichfacts.runs.explain_task import explain_data

    return explain_data(data, options, whole_number("budget", budget), signal, target, sentences)


@task
def of_a_folder(folder: str = "", built: object = None) -> Task:
    """What `inspect eval-retry` calls for a log of a command, which says what to do instead."""
    from whichfacts.experiments import task

    return task.of_a_folder(folder, built)


@solver
def answer_with_facts(
    prompt: str | None = None, temperature: float | None = None, cache: str | bool = True
) -> Solver:
    """Ask the question with the condition's facts, and again with the full graph."""
    from whichfacts.experiments import solvers

    return solvers.answer_with_facts(prompt, temperature, cache)


@scorer(metrics={"*": [mean(), stderr()]})
def graph_use(matcher: str = "terms") -> Scorer:
    """TRR, RFS, KTC and the other lexical metrics."""
    from whichfacts.experiments import scorers

    return scorers.graph_use(matcher)


@scorer(metrics={"*": [mean(), stderr()]})
def semantic_distance(encoder: str = "minilm") -> Scorer:
    """Distance to the full-graph reply that the sample holds."""
    from whichfacts.experiments import scorers

    return scorers.semantic_distance(encoder)


@scorer(metrics={"*": [mean(), stderr()]})
def answer_meaning(entailment: bool = True, judge: bool = True) -> Scorer:
    """Whether a reply is `correct`, or else `agrees` with the full graph's."""
    from whichfacts.experiments import scorers

    return scorers.answer_meaning(entailment, judge)


@scorer(metrics={"*": [mean(), stderr()]})
def model_rated() -> Scorer:
    """The paper's five rating criteria, by the model in the `grader` role."""
    from whichfacts.experiments import scorers

    return scorers.model_rated()


@scorer(metrics={"*": [mean(), stderr()]})
def subgraph() -> Scorer:
    """The scorer of `explain`."""
    from whichfacts.attribution import solver

    return solver.subgraph()
