"""From facts to what a model is sent."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import NamedTuple, Self

from whichfacts.core.errors import InputError
from whichfacts.core.facts import (
    ESCAPES,
    PART,
    REFERENCES,
    Fact,
    Pieces,
    Problem,
    Trace,
    facts_places,
    reference_list,
)
from whichfacts.core.files import read_text, user_path
from whichfacts.core.hashing import digest
from whichfacts.core.plugins import Registry
from whichfacts.core.text import count_tokens

SAMPLING_TEMPERATURE = 0.7

Verbalizer = Callable[[Fact], str]

_PLACEHOLDER = re.compile(r"\{(facts|question)\}")

SYSTEM_END = "\0"
"""A prompt is one text, so that it is counted, sorted and keyed whole. A system message, if there
is one, stands before this character, which no message may hold. `turns` parts them."""
TURN_MARKS = {"system": "\0\1", "user": "\0\2", "assistant": "\0\3"}
"""What stands before each earlier turn of a conversation, after the system message."""


class Turn(NamedTuple):
    """A chat message."""

    role: str
    text: str


class Request(NamedTuple):
    """What is asked of a model. Without a temperature, the model's own setting applies."""

    prompt: str
    replicate: int
    temperature: float | None


@dataclass(frozen=True)
class Context:
    """The facts shown for a problem, and how.

    Attributes:
        problem: What the output is scored against. Only renaming changes it.
        style: The name of the verbalizer.
        sampled: Whether replicates repeat one prompt at a temperature, instead of reordering it.
        aliases: The invented name of each renamed entity.
        template: A prompt template in the place of the study's, or the problem's own.
        in_order: Whether the order of the facts is part of the condition, so no replicate shuffles.
    """

    problem: Problem
    facts: tuple[Fact, ...]
    style: str = "plain"
    sampled: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)
    template: str = ""
    in_order: bool = False

    def showing(self, facts: Iterable[Fact]) -> Self:
        """The same context with other facts."""
        return replace(self, facts=tuple(facts))

    def without(self, indices: Collection[int]) -> Self:
        """The same context, less the facts at these places."""
        return self.showing(fact for i, fact in enumerate(self.facts) if i not in indices)

    def ordered(self, replicate: int) -> list[Fact]:
        """The facts as they stand in a replicate's prompt."""
        fixed = self.sampled or self.in_order
        return in_replicate_order(self.facts, self.problem, 1 if fixed else replicate)

    def prompt(self, template: str, replicate: int = 1) -> str:
        """What a replicate sends."""
        problem = self.problem
        trace = problem.trace
        if self.template and trace:
            system = () if facts_places(trace.system) else trace.system
            problem = replace(problem, trace=replace(trace, system=system, user=()))
        return render(self.template or template, problem, self.ordered(replicate), self.style)

    def request(
        self, template: str, replicate: int, temperature: float = SAMPLING_TEMPERATURE
    ) -> Request:
        """The request of a replicate; `temperature` applies only if this context is sampled."""
        prompt = self.prompt(template, replicate)
        return Request(prompt, replicate, temperature if self.sampled else None)

    def restore_names(self, text: str) -> str:
        """`text` with each invented name turned back into the entity's own."""
        if not self.aliases:
            return text
        originals = {alias.lower(): name for name, alias in self.aliases.items()}
        pattern = "|".join(map(re.escape, sorted(originals, key=len, reverse=True)))
        return re.sub(f"(?i){pattern}", lambda m: originals.get(m[0].lower(), m[0]), text)


def plain(fact: Fact) -> str:
    """`subject relation: object`, or the description where there is one."""
    if fact.is_passage:
        return f"{fact.subject}: {fact.description}" if fact.subject else fact.description
    if not fact.description:
        return f"{fact.subject} {fact.relation}: {fact.object}"
    return f"{fact.subject} {fact.relation or '/'} {fact.object}: {fact.description}"


def expanded(fact: Fact) -> str:
    """A full sentence that also says what kind of fact this is."""
    about = f" This fact belongs to the {fact.role} part of the graph." if fact.role else ""
    return f"The knowledge graph records that {plain(fact).rstrip('.')}.{about}"


def explicit(fact: Fact) -> str:
    """A sentence that presents the fact as a key one."""
    kind = f"{fact.role} fact" if fact.role else "fact"
    return f"A key {kind} for this problem is that {plain(fact).rstrip('.')}."


def entity(fact: Fact) -> str:
    """The object alone."""
    return fact.object


VERBALIZERS = Registry[Verbalizer](
    "verbalizer", {f.__name__: f for f in (plain, expanded, explicit, entity)}
)


def register_verbalizer(name: str) -> Callable[[Verbalizer], Verbalizer]:
    """A decorator for a function from a `Fact` to its line in the prompt."""
    return VERBALIZERS.plug(name)


def line(fact: Fact, style: str = "plain") -> str:
    """A fact as it stands in the prompt. A verbalizer rewords triples, and no passage."""
    if fact.form and (style == "plain" or fact.is_passage):
        return PART.sub(lambda match: _part(fact, match[0]), fact.form)
    if fact.is_passage:
        return plain(fact)
    return "- " + " ".join(VERBALIZERS[style](fact).split())


def _part(fact: Fact, place: str) -> str:
    name, colon, escape = place.strip("{}").partition(":")
    return ESCAPES[colon + escape](getattr(fact, name)) if name else "{"


def context_tokens(facts: Sequence[Fact], style: str = "plain") -> int:
    """What the lines of `facts` cost, line breaks included."""
    return sum(count_tokens(line(fact, style)) + 1 for fact in facts)


def check_template(template: str) -> str:
    """`template`, if it has a place for the facts and for the question."""
    if missing := {"facts", "question"} - set(_PLACEHOLDER.findall(template)):
        wanted = " and ".join(f"{{{name}}}" for name in sorted(missing))
        raise InputError(f"The prompt template lacks {wanted}. Add it where that text belongs.")
    return template


def read_template(prompt: str | list[str]) -> str:
    """The template that `prompt` is, or that the file at `prompt` holds."""
    # Inspect splits a `-T` value at its commas.
    text = ",".join(map(str, prompt)) if isinstance(prompt, list) else str(prompt)
    is_path = "{" not in text and "\n" not in text
    return check_template(read_text(user_path(text)) if is_path else text)


def render(template: str, problem: Problem, facts: Sequence[Fact], style: str = "plain") -> str:
    """The prompt that shows `facts`: in the problem's own messages, or else in `template`.

    Without facts, a paragraph of `template` that holds only them is left out. Other braces are
    ordinary text, in the template and in the data.
    """
    trace = problem.trace or Trace()
    if not facts:
        paragraphs = template.split("\n\n")
        template = "\n\n".join(p for p in paragraphs if "{facts}" not in p or "{question}" in p)
    user = trace.user or tuple(_PLACEHOLDER.split(template))
    places = facts_places(trace.context) or facts_places(trace.system) + facts_places(user)
    values = _sections(facts, places, dict(trace.separators), style)
    values["question"] = problem.question
    if trace.context:
        values["facts"] = _filled(trace.context, values)
    asked = _filled(user, values) if trace.user else _filled(user, values).strip()
    return f"{_filled(trace.system, values)}{SYSTEM_END}{asked}" if trace.system else asked


def turns(prompt: str) -> list[Turn]:
    """A prompt's messages: the system's and any earlier turns, if it has them, then the user's."""
    opening, _, user = prompt.rpartition(SYSTEM_END)
    system, *earlier = opening.split(SYSTEM_END)
    roles = {mark[1]: role for role, mark in TURN_MARKS.items()}
    first = [Turn("system", system)] if system else []
    return [*first, *(Turn(roles[own[0]], own[1:]) for own in earlier), Turn("user", user)]


def searched(messages: Sequence[Turn]) -> list[Turn]:
    """Those in which a context is looked for: the system's, and the user's last."""
    return [*(turn for turn in messages[:-1] if turn.role == "system"), messages[-1]]


def filled(
    parts: Sequence[Pieces], facts: Sequence[Fact], separators: Mapping[str, str], style: str
) -> list[str]:
    """Each of `parts` with `facts` in its places, as `render` fills a problem's messages."""
    places = [place for pieces in parts for place in facts_places(pieces)]
    values = _sections(facts, places, separators, style)
    return [_filled(pieces, values) for pieces in parts]


def _filled(pieces: Pieces, values: dict[str, str]) -> str:
    return "".join(values.get(piece, "") if i % 2 else piece for i, piece in enumerate(pieces))


def _sections(
    facts: Sequence[Fact], places: list[str], marks: Mapping[str, str], style: str
) -> dict[str, str]:
    """The text of each place. A fact that none is meant for, as a borrowed one, joins the last."""
    own: dict[str, list[Fact]] = {place: [] for place in places or ["facts"]}
    last = [*own][-1]
    for fact in facts:
        own[next((name for name in (*fact.sections, "facts") if name in own), last)].append(fact)
    return {REFERENCES: reference_list(facts)} | {
        place: marks[place].join(line(fact, style) for fact in held)
        if place in marks
        else _listed(held, style, headed=place == "facts")
        for place, held in own.items()
    }


def _listed(facts: Sequence[Fact], style: str, *, headed: bool) -> str:
    """A line for each triple and a paragraph for each passage, under their sections' names."""
    if headed and any(fact.section for fact in facts):
        groups: dict[str, list[Fact]] = {f.section: [] for f in sorted(facts, key=lambda f: f.slot)}
        for fact in facts:
            groups[fact.section].append(fact)
        blocks = []
        for name, group in groups.items():
            heading = f"{name}:\n" if name else ""
            blocks.append(heading + _listed(group, style, headed=False))
        return "\n\n".join(blocks)
    gaps = ["\n\n" if a.is_passage or b.is_passage else "\n" for a, b in pairwise(facts)]
    return "".join(gap + line(fact, style) for gap, fact in zip(["", *gaps], facts, strict=False))


def in_replicate_order(facts: Sequence[Fact], problem: Problem, replicate: int) -> list[Fact]:
    """`facts` as a replicate shows them: in the graph's order first, then in one of its own.

    The order is one of slots, so within a replicate all subsets and edits of a graph agree.
    """
    if replicate == 1:
        return list(facts)
    slots = list(range(len(problem.facts)))

    def order(salt: int) -> Callable[[int], str]:
        return lambda slot: digest(problem.id, replicate, salt, slot)

    # The first order that differs from the graph's own, so that replicates are no copies.
    key = next(k for k in map(order, count()) if len(slots) < 2 or sorted(slots, key=k) != slots)
    return sorted(facts, key=lambda fact: key(fact.slot))
