"""From the messages that production sent, or their templates, to facts and a `Trace`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from whichfacts.core.context_blocks import block_spans
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Pieces, Problem, Trace, facts_places
from whichfacts.core.layouts import Cutter, NoPlace, spans_in
from whichfacts.core.prompts import TURN_MARKS, Turn, searched
from whichfacts.data.messages import Conversation

QUESTION = ("question", "query", "query_str", "user_query", "input", "user_input")
_FACTS = ("facts", "context", "contexts", "context_data", "context_str")
_PLACES = dict.fromkeys(QUESTION, "question") | dict.fromkeys(_FACTS, "facts")
_ONLY_THE_QUESTION = ("", "question", "")
_LABELLED = re.compile(
    r"(?is)<(?:question|query)>(.+?)</"
    r"|(?:^|\n)\W*(?:user )?(?:question|query|q)\W{0,3}[:\uff1a][\s*]*(.+?)(?=\n\n|\n\w+:|$)"
)


def traced(problem: Problem, turns: Sequence[Turn], block: str, *, extracted: bool) -> Problem:
    """`problem` as production put it.

    Args:
        turns: The last is the user's, and is empty if the study's template is to be used.
        block: Its context, where that is one text with sections. Otherwise it is `problem.facts`.
        extracted: Whether its facts are yet to come from a graph.
    """
    cutter, texts, context = Cutter(), searched_texts(turns), Pieces()
    facts, user = problem.facts, texts[-1]
    if block:
        context = cutter.cut(block, block_spans(block, alone=True))
    names = {name: name for fact in facts for name in fact.sections} | _PLACES
    names |= {"triples": "triples", "passages": "passages"}
    # A retrieved text may have braces too.
    found = [] if facts or block or extracted else spans_in(texts, problem.question)
    retrieved = [*facts, *(span.fact for spans in found for span in spans)]
    quoted = "".join([block, problem.question, *(fact.description for fact in retrieved)])
    names = {name: place for name, place in names.items() if f"{{{name}}}" not in quoted}
    parts = [_pieces(text, names) for text in texts]
    places = [place for pieces in parts for place in facts_places(pieces)]
    if places:
        _check_places(places, facts, is_block=bool(block))
    elif block and any(block.strip() in text for text in texts):
        parts = _around(block, texts)
        context = (context[0].lstrip(), *context[1:-1], context[-1].rstrip())
    elif not (block or extracted) and (
        spans := found or spans_in(texts, problem.question, facts, needed=bool(user))
    ):
        parts = [cutter.cut(text, own) for text, own in zip(texts, spans, strict=True)]
    elif user:
        raise NoPlace("the prompt has no place for the context, such as {facts}, nor holds it.")
    asks = any(problem.question.strip() in text for text in texts)
    if not (places or asks):
        parts = [_with_question(pieces) for pieces in parts]
    opening, last = _opening(turns[:-1], parts[:-1]), parts[-1]
    if not user and facts_places(opening):
        last = _ONLY_THE_QUESTION
    elif places and not asks and "question" not in opening[1::2] + last[1::2]:
        raise InputError("the prompt lacks {question}. Add it where that text belongs.")
    trace = Trace(opening, last, context, tuple(cutter.separators.items()))
    # What is not cut from a text is a list, in which a repeat counts once, as it does in `prune`.
    return replace(problem, facts=tuple(cutter.facts or dict.fromkeys(facts)), trace=trace)


def searched_texts(turns: Sequence[Turn]) -> list[str]:
    return [turn.text for turn in searched(turns)]


def question_in(request: Conversation, facts: Sequence[Fact], block: str) -> str:
    """What the user last said or, if the context is in that, the part that asks."""
    spans = spans_in(searched_texts(request.turns), "", facts, needed=False)
    rest = request.said
    for start, stop, _ in sorted(spans[-1] if spans else (), key=lambda span: -span.start):
        rest = f"{rest[:start]}\n{rest[stop:]}" if start < len(rest) else rest
    if block:
        rest = rest.replace(block.strip(), "\n")
    if rest == request.said:
        return rest
    labelled = ["".join(groups) for groups in _LABELLED.findall(rest)]
    asking = [line for line in rest.split("\n") if line.rstrip().endswith(("?", "\uff1f"))]
    return (labelled or asking or [rest])[-1].strip()


def _opening(turns: Sequence[Turn], systems: Sequence[Pieces]) -> Pieces:
    """All that comes before the user's last turn, as one text with places."""
    cut = iter(systems)
    whole = [""] if turns else []
    for at, (role, words) in enumerate(turns):
        first, *rest = next(cut) if role == "system" else (words,)
        whole[-1] += first if (at, role) == (0, "system") else TURN_MARKS[role] + first
        whole += rest
    return tuple(whole)


def has_places(text: str) -> bool:
    """Whether `text` is meant as a template."""
    return len(_pieces(text, _PLACES)) > 1


def _pieces(text: str, names: dict[str, str]) -> Pieces:
    pieces = re.split(rf"\{{({'|'.join(map(re.escape, names))})\}}", text) if text else []
    return tuple(names[piece] if i % 2 else piece for i, piece in enumerate(pieces))


def _with_question(pieces: Pieces) -> Pieces:
    """The pieces of a message that holds its facts, but only a place for its question."""
    names = dict.fromkeys(QUESTION, "question")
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
