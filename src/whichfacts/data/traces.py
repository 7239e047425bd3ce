"""From the messages that production sent, or their templates, to facts and a `Trace`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from whichfacts.core.context_blocks import block_spans
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Pieces, Problem, Trace, facts_places
from whichfacts.core.layouts import Cutter, NoPlace, spans_in

_QUESTION = ("question", "query", "query_str", "user_query", "input", "user_input")
_FACTS = ("facts", "context", "contexts", "context_data", "context_str")
_PLACES = dict.fromkeys(_QUESTION, "question") | dict.fromkeys(_FACTS, "facts")
_ONLY_THE_QUESTION = ("", "question", "")


def traced(problem: Problem, system: str, user: str, block: str, *, extracted: bool) -> Problem:
    """`problem` as production put it.

    Args:
        block: Its context, where that is one text with sections. Otherwise it is `problem.facts`.
        extracted: Whether its facts are yet to come from a graph.
    """
    cutter, texts, context = Cutter(), (system, user), Pieces()
    facts = problem.facts
    if block:
        context = cutter.cut(block, block_spans(block, alone=True))
    names = {name: name for fact in facts for name in fact.sections} | _PLACES
    names |= {"triples": "triples", "passages": "passages"}
    quoted = "".join([block, problem.question, *(fact.description for fact in facts)])
    names = {name: place for name, place in names.items() if f"{{{name}}}" not in quoted}
    parts = [_pieces(text, names) for text in texts]
    places = facts_places(parts[0]) + facts_places(parts[1])
    if places:
        _check_places(places, facts, is_block=bool(block))
    elif block and any(block.strip() in text for text in texts):
        parts = _around(block, texts)
        context = (context[0].lstrip(), *context[1:-1], context[-1].rstrip())
    elif not (block or extracted) and (
        spans := spans_in(texts, problem.question, facts, needed=bool(user))
    ):
        parts = [cutter.cut(text, own) for text, own in zip(texts, spans, strict=True)]
    elif user:
        raise NoPlace("the prompt has no place for the context, such as {facts}, nor holds it.")
    asks = any(problem.question.strip() in text for text in texts)
    if not (places or asks):
        parts = [_with_question(pieces) for pieces in parts]
    if not user and facts_places(parts[0]):
        parts[1] = _ONLY_THE_QUESTION
    elif places and not asks and "question" not in parts[0][1::2] + parts[1][1::2]:
        raise InputError("the prompt lacks {question}. Add it where that text belongs.")
    trace = Trace(parts[0], parts[1], context, tuple(cutter.separators.items()))
    return replace(problem, facts=tuple(cutter.facts) or facts, trace=trace)


def has_places(text: str) -> bool:
    """Whether `text` is meant as a template."""
    return len(_pieces(text, _PLACES)) > 1


def _pieces(text: str, names: dict[str, str]) -> Pieces:
    pieces = re.split(rf"\{{({'|'.join(map(re.escape, names))})\}}", text) if text else []
    return tuple(names[piece] if i % 2 else piece for i, piece in enumerate(pieces))


def _with_question(pieces: Pieces) -> Pieces:
    """The pieces of a message that holds its facts, but only a place for its question."""
    names = dict.fromkeys(_QUESTION, "question")
    parts = ((p,) if i % 2 or not p else _pieces(p, names) for i, p in enumerate(pieces))
    return tuple(piece for part in parts for piece in part)


def _check_places(places: Sequence[str], facts: Sequence[Fact], *, is_block: bool) -> None:
    """Refuse a template that would leave out part of the context, or leave a place unfilled."""
    unplaced = [f.sections[0] for f in facts if not {*f.sections, "facts"} & {*places}]
    if is_block and set(places) != {"facts"}:
        raise InputError("a context block has one place in the prompt. Write it as {context}.")
    if unplaced:
        raise InputError(
            f"the prompt has no place for its {unplaced[0]}. Add {{{unplaced[0]}}} or {{facts}}."
        )


def _around(block: str, texts: Sequence[str]) -> list[Pieces]:
    parts: list[Pieces] = []
    for text in texts:
        before, held, after = text.partition(block.strip())
        if held:
            parts.append((before, "facts", after))
        else:
            parts.append((text,) if text else ())
    return parts
