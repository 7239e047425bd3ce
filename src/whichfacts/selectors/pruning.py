"""What a service calls: `prune` for a list of facts, and `prune_prompt` for a whole prompt."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, overload

from whichfacts.core.chat import said_in, saying, with_context
from whichfacts.core.conditions import Budget
from whichfacts.core.context_blocks import block_spans, section_facts
from whichfacts.core.domain import load_domain
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Pieces
from whichfacts.core.items import as_given, as_list, parse_items, text, verbatim
from whichfacts.core.layouts import Cutter, NoPlace, spans_in
from whichfacts.core.plugins import load_plugins
from whichfacts.core.prompts import VERBALIZERS, Turn, filled
from whichfacts.core.regions import Layout, spans_of_block
from whichfacts.selectors.budget_file import Pruner, read_budget
from whichfacts.selectors.select import checked_selector

logger = logging.getLogger(__name__)

T = TypeVar("T")
Entities = str | Iterable[str] | None


@overload
def prune(question: str, items: Mapping[str, Any], **choice: Any) -> dict[str, Any]: ...
@overload
def prune(question: str, items: Iterable[T], **choice: Any) -> list[T]: ...
def prune(  # type: ignore[misc]
    question: str,
    items: Iterable[Any],
    *,
    budget: str | Path | None = None,
    selector: str | Path | None = None,
    k: int | None = None,
    tokens: int | None = None,
    domain: str | Path | None = None,
    verbalizer: str | None = None,
    entities: Entities = None,
) -> Any:
    """The items that are kept for `question`, as they were given and in their order.

    It is the choice that the condition `keep:SELECTOR:K` makes in a search. No language model is
    asked. An item that is shortened comes back as a copy.

    Args:
        items: Triples, passages or both; or lists of them by the names of their sections. A repeat
            counts once, and a blank not at all. A triple is `(subject, relation, object)`, a
            mapping with those keys (and perhaps `description` and `role`), or a `Fact`. A passage
            is a text, a mapping with `text` and perhaps `title`, or an object with `text` or
            `page_content`. Texts such as `"a | b | c"` are triples if all the texts are.
        budget: The `budget.json` of a search, in the place of the next five.
        selector: A name such as `paths`, perhaps with its model (`rerank=MODEL`), or the `.json`
            file that `whichfacts learn` wrote.
        k: The size in facts. Give either this or `tokens`.
        tokens: The size in estimated tokens of the facts' lines, as `verbalizer` writes them.
        domain: The domain of the study, whose roles weigh on the `semantic` selector.
        entities: The nodes that the question is about; by default, those that it names.

    Raises:
        InputError: An item is malformed, the size is missing, or a name is unknown.
    """
    pruner = pruner_of(budget, selector, k, tokens, domain, verbalizer)
    anchors = _anchors(entities, pruner)
    if items is None or isinstance(items, str):
        raise InputError("prune needs a list of triples or passages. For a text, use prune_prompt.")
    if isinstance(items, Mapping) and any(_sections(items)):
        return _pruned_sections(pruner, text(question), items, anchors)
    listed = list(items)
    if block := _block_among(listed):
        return _shorter(pruner, question, [Turn("", block)], listed, anchors)
    if pruner.layout and pruner.budget.in_tokens:
        logger.warning("%s counts tokens as they stand in a prompt. Use prune_prompt.", budget)
    entries = ((fact, listed[index]) for index, fact in parse_items(listed).items())
    return [item for _, item in _kept_entries(pruner, text(question), entries, anchors)]


def prune_prompt(
    question: str,
    prompt: T,
    *,
    budget: str | Path | None = None,
    selector: str | Path | None = None,
    k: int | None = None,
    tokens: int | None = None,
    domain: str | Path | None = None,
    verbalizer: str | None = None,
    entities: Entities = None,
    items: Iterable[Any] | None = None,
) -> T:
    """`prompt` with only the facts that are kept for `question`. All else stays to the byte.

    A prompt whose context cannot be found or read comes back whole, and a warning is logged. The
    keywords are those of `prune`.

    Args:
        prompt: A text, or a list of chat messages. Neither is changed.
        items: The facts that stand in it, where nothing else tells where each one ends.

    Raises:
        InputError: The keywords are wrong. No prompt, question or item raises.
    """
    pruner = pruner_of(budget, selector, k, tokens, domain, verbalizer)
    anchors = _anchors(entities, pruner)
    if not isinstance(prompt, str | list | tuple):
        raise InputError(f"prune_prompt needs a text or a list of messages; got {prompt!r:.60}.")
    messages: list[Any] = [prompt] if isinstance(prompt, str) else list(prompt)
    try:
        roles = {0: ""} if isinstance(prompt, str) else with_context(messages)
        turns = [Turn(role, said_in(messages[at])) for at, role in roles.items()]
        shorter = _shorter(pruner, question, turns, items, anchors)
        for at, turn, own in zip(roles, turns, shorter, strict=True):
            if own != turn.text:
                messages[at] = saying(messages[at], own)
    except Exception as error:  # whatever was retrieved, the request must go on
        logger.warning("The prompt is left whole: %s", error)
        return prompt
    return messages[0] if isinstance(prompt, str) else type(prompt)(messages)


def pruner_of(
    budget: str | Path | None,
    selector: str | Path | None = None,
    k: object = None,
    tokens: object = None,
    domain: str | Path | None = None,
    verbalizer: str | None = None,
) -> Pruner:
    """The one in a budget file, or else the one that the other keywords describe."""
    load_plugins()
    if budget is None:
        return Pruner(
            checked_selector(selector) if selector else None,
            Budget.of(k, tokens),
            VERBALIZERS.known(verbalizer or "plain"),
            load_domain(domain) if domain else None,
        )
    if any(own is not None for own in (selector, k, tokens, domain, verbalizer)):
        raise InputError("A budget file has its own selector, size and domain. Give it alone.")
    if not isinstance(budget, str | Path):
        raise InputError(f"budget is the path of a budget.json; got {budget!r}. Try k= or tokens=.")
    return read_budget(budget).pruner


def cut_prompt(
    question: str, turns: Sequence[Turn], layout: Layout, items: Iterable[Any] | None = None
) -> tuple[list[Pieces], Cutter]:
    """Each of `turns` with places where its facts stood, and the cutter that holds those.

    Raises:
        NoPlace: It has no context.
    """
    texts = [turn.text for turn in turns]
    if items is None:
        spans = layout.spans(turns, question)
    elif isinstance(items, Mapping):
        spans = spans_in(texts, question, [fact for fact, *_ in _by_section(items)])
    elif block := _block_among(listed := list(items)):
        spans = spans_of_block(texts, block)
    else:
        facts = list(parse_items(listed).values())
        spans = spans_in(texts, question, facts) if facts else []
    if not any(spans):
        needs_items = items is None and not (layout.finders or layout.regions)
        raise NoPlace("this budget needs items=." if needs_items else "no context is found in it.")
    cutter = Cutter()
    return [cutter.cut(own, found) for own, found in zip(texts, spans, strict=True)], cutter


def _shorter(
    pruner: Pruner,
    question: str,
    turns: Sequence[Turn],
    items: Iterable[Any] | None,
    anchors: Sequence[str],
) -> list[str]:
    question, turns = verbatim(question), [Turn(role, verbatim(said)) for role, said in turns]
    parts, cutter = cut_prompt(question, turns, pruner.layout or Layout(), items)
    facts = pruner.keep(question, cutter.facts, anchors)
    return filled(parts, facts, cutter.separators, pruner.verbalizer)


def _anchors(entities: Entities, pruner: Pruner) -> list[str]:
    if entities is None and pruner.needs_entities:
        raise InputError(
            "This budget was certified with each question's entities. Pass them as entities=, "
            "or [] where a question has none."
        )
    return as_list([entities] if isinstance(entities, str) else list(entities or ()))


def _block_among(items: Sequence[Any]) -> str:
    """The one item, if it is a context block."""
    is_one_text = len(items) == 1 and isinstance(items[0], str)
    return items[0] if is_one_text and block_spans(verbatim(items[0]), alone=True) else ""


def _sections(context: Mapping[Any, Any]) -> Iterator[str]:
    """The keys of its lists of facts. LightRAG lists the files of its chunks beside them."""
    for name, value in context.items():
        is_list = isinstance(name, str) and isinstance(value, list | tuple)
        wraps_lists = name == "data" and isinstance(value, Mapping) and any(_sections(value))
        if (is_list and name != "references") or wraps_lists:
            yield name


def _by_section(context: Mapping[str, Any]) -> Iterator[tuple[Fact, Any]]:
    for name in _sections(context):
        if isinstance(context[name], Mapping):
            yield from _by_section(context[name])
        else:
            for at, fact in section_facts(context[name]).items():
                yield replace(fact, section=name), context[name][at]


def _pruned_sections(
    pruner: Pruner, question: str, context: Mapping[str, Any], anchors: Sequence[str]
) -> dict[str, Any]:
    if isinstance(context.get("data"), Mapping):  # as LightRAG's `aquery_data` wraps them
        return {**context, "data": _pruned_sections(pruner, question, context["data"], anchors)}
    sections: dict[str, list[Any]] = {name: [] for name in _sections(context)}
    for fact, item in _kept_entries(pruner, question, _by_section(context), anchors):
        sections[fact.section].append(item)
    return {**context, **sections}


def _kept_entries(
    pruner: Pruner, question: str, entries: Iterable[tuple[Fact, Any]], anchors: Sequence[str]
) -> list[tuple[Fact, Any]]:
    """Each fact that is kept, with the user's own item. A repeat counts once."""
    given: dict[Fact, Any] = {}
    for fact, item in entries:
        given.setdefault(fact, item)
    originals = list(given.values())
    facts = pruner.keep(question, list(given), anchors)
    return [(fact, as_given(originals[fact.slot], fact)) for fact in facts]
