"""From facts to the one user message that a model sees."""

import re
from collections.abc import Callable, Sequence
from itertools import count

from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.hashing import digest
from whichfacts.core.plugins import Registry
from whichfacts.core.sources import read_text, user_path
from whichfacts.core.text import count_tokens

Verbalizer = Callable[[Fact], str]

_PLACEHOLDER = re.compile(r"\{(facts|question)\}")


def plain(fact: Fact) -> str:
    """`subject relation: object`, or the description where there is one."""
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
    """A fact's line in the prompt."""
    return "- " + " ".join(VERBALIZERS[style](fact).split())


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


def render(template: str, question: str, facts: Sequence[Fact], style: str = "plain") -> str:
    """Fill in `template`. Without facts, a paragraph that holds only them is left out.

    Other braces are ordinary text, in the template and in the data.
    """
    if not facts:
        paragraphs = template.split("\n\n")
        template = "\n\n".join(p for p in paragraphs if "{facts}" not in p or "{question}" in p)
    values = {"facts": "\n".join(line(fact, style) for fact in facts), "question": question}
    return _PLACEHOLDER.sub(lambda match: values[match[1]], template).strip()


def in_replicate_order(facts: Sequence[Fact], problem: Problem, replicate: int) -> list[Fact]:
    """`facts` as a replicate shows them: in the graph's order first, then in one of its own.

    The order is one of slots, so within a replicate all subsets and edits of a graph agree.
    """
    if replicate == 1:
        return list(facts)
    slots = list(range(len(problem.facts)))

    def order(salt: int) -> Callable[[int], str]:
        return lambda slot: digest(problem.id, replicate, salt, slot)

    key = next(k for k in map(order, count()) if len(slots) < 2 or sorted(slots, key=k) != slots)
    return sorted(facts, key=lambda fact: key(fact.slot))
