"""Facts, the problems that they belong to, and a problem's recorded messages."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

ROOT = "the problem"
"""The node from which the fields of a table row hang."""

Pieces = tuple[str, ...]
"""A text, a place, a text, and so on. A place is `question`, `facts`, or a section's name."""

REFERENCES = "[references]"
"""One more place: that of the list of the documents that the facts come from."""

ESCAPES: dict[str, Callable[[str], str]] = {
    "": str,
    ":json": lambda value: json.dumps(value, ensure_ascii=False)[1:-1],
    ":ascii": lambda value: json.dumps(value)[1:-1],
    ":csv": lambda value: value.replace('"', '""'),
    ":python": lambda value: repr(value)[1:-1],
}
"""The ways in which a prompt may spell a value."""

PART = re.compile(rf"(\{{\{{|\{{(?:subject|relation|object|description)(?:{'|'.join(ESCAPES)})\}})")
"""In a fact's `form`: one of its parts, as `{subject}` or `{description:json}`, or `{{` for `{`."""

Edit = Literal["", "masked", "false", "irrelevant", "shortened"]


@dataclass(frozen=True, slots=True)
class Fact:
    """One edge of a knowledge graph, or one passage of text.

    A passage has its title, if any, as `subject`, its text as `description`, and no `object`.

    Attributes:
        role: What the object is to the problem, such as `mechanism`; empty without a domain.
        description: A sentence that states the fact. Where there is one, it is the content.
        kind: For a table field, the name under which its object is the subject of other facts
            ("the intervention"). Its text is never repeated there, so removing it removes it.
        edit: What a condition did to this fact.
        slot: Its place in the problem's graph. Edits keep it, so they never move a fact.
        section: The part of the context that it belongs to, where the parts have names.
        form: How production wrote it, with places for its parts, so that an edit shows there too.
        reference: Its line in the prompt's list of references, such as `[1] guide.pdf`.
    """

    subject: str
    relation: str
    object: str
    role: str = ""
    description: str = ""
    kind: str = ""
    edit: Edit = ""
    slot: int = field(default=0, compare=False, repr=False)
    section: str = ""
    form: str = ""
    reference: str = ""

    @classmethod
    def passage(cls, text: str, title: str = "", section: str = "") -> Self:
        """A passage."""
        return cls(title, "", "", description=text, section=section)

    @property
    def is_passage(self) -> bool:
        """Whether it is a text rather than an edge."""
        return not self.object and bool(self.description)

    @property
    def sections(self) -> tuple[str, ...]:
        """The names that it answers to: its section's, if any, then `passages` or `triples`."""
        kind = "passages" if self.is_passage else "triples"
        return (self.section, kind) if self.section else (kind,)

    @property
    def content(self) -> str:
        """The text that an output must contain for this fact to count as recalled."""
        return "" if self.edit == "masked" else self.description or self.object

    @property
    def node(self) -> str:
        """The graph node at which this edge ends."""
        return self.kind or self.object

    def to_json(self) -> dict[str, Any]:
        """The triple and its role, and any other attribute that is set."""
        always = {name: getattr(self, name) for name in ("subject", "relation", "object", "role")}
        optional = ("description", "kind", "edit", "section", "form", "reference")
        return always | {name: getattr(self, name) for name in optional if getattr(self, name)}


@dataclass(frozen=True)
class Trace:
    """How production puts one problem to its model.

    Attributes:
        user: Empty if the study's template is to be used.
        context: What stands in the place `facts`, where that is a block with sections of its own.
        separators: What stands between two facts, by the name of their place.
    """

    system: Pieces = ()
    user: Pieces = ()
    context: Pieces = ()
    separators: tuple[tuple[str, str], ...] = ()

    def reworded(self, change: Callable[[str], str]) -> Self:
        """The same, with `change` applied to all that is not a place."""
        parts: dict[str, Any] = {
            name: tuple(p if i % 2 else change(p) for i, p in enumerate(getattr(self, name)))
            for name in ("system", "user", "context")
        }
        return replace(self, **parts)

    def to_json(self) -> dict[str, Any]:
        """The form that `from_json` reads."""
        pieces = {name: list(getattr(self, name)) for name in ("system", "user", "context")}
        return pieces | {"separators": dict(self.separators)}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """The trace that `to_json` wrote."""
        system, user, context = (tuple(map(str, record[n])) for n in ("system", "user", "context"))
        separators = tuple((name, str(mark)) for name, mark in record["separators"].items())
        return cls(system, user, context, separators)


def facts_places(pieces: Pieces) -> list[str]:
    """The places in `pieces` where facts go."""
    return [place for place in pieces[1::2] if place not in ("question", REFERENCES)]


def reference_list(facts: Iterable[Fact]) -> str:
    """The lines that `facts` cite, in the order of their numbers."""
    lines = {fact.reference for fact in facts if fact.reference}
    return "\n".join(sorted(lines, key=lambda line: (line.find("]"), line)))


@dataclass(frozen=True)
class Problem:
    """A question and its context: a local graph, passages, or both.

    Attributes:
        answers: Gold answers, any of which is right. They never enter a prompt.
        anchors: The nodes that the question is about, from which hops are counted. When empty,
            the nodes that the question names are used.
        gold: The facts that the answer rests on, whether or not they are among `facts`. They
            judge and teach selectors, and are no part of what identifies a problem.
        response: The reply that production gave, if it was recorded. It is no part of that either.
        trace: Its own messages, in the place of the study's template.
    """

    id: str
    question: str
    facts: tuple[Fact, ...]
    answers: tuple[str, ...] = ()
    anchors: tuple[str, ...] = ()
    gold: tuple[Fact, ...] = field(default=(), compare=False)
    response: str = ""
    trace: Trace | None = None

    def __post_init__(self) -> None:
        numbered = (f if f.slot == i else replace(f, slot=i) for i, f in enumerate(self.facts))
        object.__setattr__(self, "facts", tuple(numbered))

    def has(self, fact: Fact) -> bool:
        """Whether `fact` is this problem's own, unchanged and in its slot."""
        return fact.slot < len(self.facts) and self.facts[fact.slot] == fact

    def to_json(self) -> dict[str, Any]:
        """The form that `from_json` reads."""
        return self.identity() | ({"response": self.response} if self.response else {})

    def identity(self) -> dict[str, Any]:
        """What ids and hashes are made from."""
        return {
            "id": self.id,
            "question": self.question,
            "facts": [fact.to_json() for fact in self.facts],
            "answers": list(self.answers),
            "anchors": list(self.anchors),
        } | ({"trace": self.trace.to_json()} if self.trace else {})

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """The problem that `to_json` wrote."""
        facts = tuple(Fact(**fact, slot=i) for i, fact in enumerate(record["facts"]))
        answers, anchors = tuple(record["answers"]), tuple(record["anchors"])
        response = record.get("response", "")
        trace = Trace.from_json(record["trace"]) if "trace" in record else None
        return cls(record["id"], record["question"], facts, answers, anchors, (), response, trace)
