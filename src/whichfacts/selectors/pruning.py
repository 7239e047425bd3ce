"""Applying a selector and a budget to new questions."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from whichfacts.core import prompts
from whichfacts.core.cells import items, text
from whichfacts.core.conditions import Budget
from whichfacts.core.domain_files import domain_of, in_domain, load_domain
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.plugins import load_plugins
from whichfacts.core.triples import parse_triple, with_facts
from whichfacts.selectors.ranking import select

T = TypeVar("T")


def prune(
    question: str,
    triples: Iterable[T],
    *,
    selector: str | Path = "paths",
    k: int | None = None,
    tokens: int | None = None,
    domain: str | Path | None = None,
    verbalizer: str = "plain",
    entities: str | Iterable[str] | None = None,
) -> list[T]:
    """The triples that `selector` keeps for `question`, as they were given and in their order.

    It is the choice that the condition `keep:SELECTOR:K` makes in a study. No language model
    is asked.

    Args:
        triples: Each is `(subject, relation, object)`, a mapping with those keys (and perhaps
            `description` and `role`), or a `Fact`. One that is repeated counts once.
        selector: A name such as `paths`, perhaps with its model (`rerank=MODEL`), or the `.json`
            file that `whichfacts learn` wrote.
        k: The budget in facts. Give either this or `tokens`.
        tokens: The budget in estimated tokens of the facts' lines, as `verbalizer` writes them.
        domain: The domain of the study, whose roles weigh on the `semantic` selector.
        entities: The nodes that the question is about; by default, those that it names.

    Raises:
        InputError: A triple is malformed, the budget is missing, or a name is unknown.
    """
    load_plugins()
    budget = Budget.of(k, tokens)
    prompts.VERBALIZERS.known(verbalizer)
    given: dict[Fact, T] = {}
    for number, triple in enumerate(triples, 1):
        fact = triple if isinstance(triple, Fact) else parse_triple(triple, number)
        given.setdefault(fact, triple)
    chosen = load_domain(domain) if domain else domain_of(given)
    anchors = items([entities] if isinstance(entities, str) else list(entities or ()))
    asked = Problem("", text(question), (), anchors=tuple(anchors))
    problem = in_domain(with_facts(asked, tuple(given)), chosen)
    originals = list(given.values())
    return [originals[i] for i in select(problem, str(selector), budget, chosen, verbalizer)]
