"""Applying a selector and a budget to new questions."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from whichfacts.core import cells, prompts
from whichfacts.core.conditions import Budget
from whichfacts.core.domain_files import domain_of, in_domain, load_domain
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.passages import check_size, parse_items
from whichfacts.core.plugins import load_plugins
from whichfacts.core.triples import with_facts
from whichfacts.selectors.ranking import select

T = TypeVar("T")


def prune(
    question: str,
    items: Iterable[T] | None = None,
    *,
    selector: str | Path = "paths",
    k: int | None = None,
    tokens: int | None = None,
    domain: str | Path | None = None,
    verbalizer: str = "plain",
    entities: str | Iterable[str] | None = None,
    triples: Iterable[T] | None = None,
) -> list[T]:
    """The items that `selector` keeps for `question`, as they were given and in their order.

    It is the choice that the condition `keep:SELECTOR:K` makes in a study. No language model
    is asked.

    Args:
        items: Triples, passages or both. A repeat counts once, and a blank not at all. A triple is
            `(subject, relation, object)`, a mapping with those keys (and perhaps `description`
            and `role`), or a `Fact`. A passage is a text, a mapping with `text` and perhaps
            `title`, or an object with `text` or `page_content`. Texts such as `"a | b | c"` are
            triples if all the texts are.
        selector: A name such as `paths`, perhaps with its model (`rerank=MODEL`), or the `.json`
            file that `whichfacts learn` wrote.
        k: The budget in facts. Give either this or `tokens`.
        tokens: The budget in estimated tokens of the facts' lines, as `verbalizer` writes them.
        domain: The domain of the study, whose roles weigh on the `semantic` selector.
        entities: The nodes that the question is about; by default, those that it names.
        triples: Another name for `items`.

    Raises:
        InputError: An item is malformed, the budget is missing, or a name is unknown.
    """
    load_plugins()
    budget = Budget.of(k, tokens)
    prompts.VERBALIZERS.known(verbalizer)
    listed = triples if items is None else items
    if listed is None or isinstance(listed, str):
        raise InputError("prune needs a list of triples or passages after the question.")
    listed = list(listed)
    given: dict[Fact, T] = {}
    for index, fact in parse_items(listed).items():
        given.setdefault(fact, listed[index])
    check_size(given)
    chosen = load_domain(domain) if domain else domain_of(given)
    anchors = cells.items([entities] if isinstance(entities, str) else list(entities or ()))
    asked = Problem("", cells.text(question), (), anchors=tuple(anchors))
    problem = in_domain(with_facts(asked, tuple(given)), chosen)
    originals = list(given.values())
    return [originals[i] for i in select(problem, str(selector), budget, chosen, verbalizer)]
