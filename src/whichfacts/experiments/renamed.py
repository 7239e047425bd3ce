"""Reading against remembering: every entity under an invented name."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count
from typing import Unpack

import regex
from inspect_ai import Task, task

from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.domain import ROOT
from whichfacts.core.errors import NotApplicable
from whichfacts.core.experiment import Experiment, Family
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.hashing import rng_for
from whichfacts.core.text import STOP_WORDS, UNSPACED, words
from whichfacts.experiments.harness import (
    DEFAULT_DATA,
    Options,
    condition_task,
    explains_bad_input,
    step,
)
from whichfacts.metrics import GOLD

MAX_NAME_WORDS = 12
"""A longer object is a statement, not a name."""

_LETTER = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
_GAP = r"[\s_\-]+"
_DETAIL = regex.compile(r"(?<=\().+(?=\)$)")  # as in the relation "roles (The Matrix)"

RENAMED = Condition.of("renamed")
_PAIRS = (RENAMED, FULL), (RENAMED, RENAMED + NONE), (NONE, RENAMED + NONE)

EXPERIMENT = Experiment(
    "renamed",
    "Does the model read the graph, or remember it?",
    lambda domain: [RENAMED, RENAMED + NONE],
    (Family("renamed", lambda ran: _PAIRS, ("trr_ref", "ktc_ref", *GOLD)),),
)


@step("renamed")
def with_invented_names(context: Context, corpus: Corpus) -> Context:
    """Every entity under an invented name, in the facts, the question and the gold answers.

    A model that still answers well has read the graph, since it cannot remember these names.
    """
    problem = context.problem
    if ROOT in problem.anchors:
        raise NotApplicable("the facts are the fields of a table row, not named entities")
    ends = (end for fact in (*problem.facts, *context.facts) for end in (fact.subject, fact.object))
    if not (aliases := _aliases(sorted(filter(_is_name, set(ends))))):
        raise NotApplicable("the graph has no named entities")
    rename = _renamer(aliases)

    def under_aliases(fact: Fact) -> Fact:
        if fact.edit == "masked":
            return fact
        return replace(
            fact,
            subject=rename(fact.subject),
            relation=_DETAIL.sub(lambda match: aliases.get(match[0], match[0]), fact.relation),
            object=rename(fact.object),
            description=rename(fact.description),
        )

    asked = Problem(
        problem.id,
        rename(problem.question),
        tuple(map(under_aliases, problem.facts)),
        tuple(map(rename, problem.answers)),
        tuple(map(rename, problem.anchors)),
    )
    return replace(
        context.showing(map(under_aliases, context.facts)), problem=asked, aliases=aliases
    )


def _is_name(end: str) -> bool:
    """Numbers, dates and quantities stay, since a question may calculate with them."""
    quantity = regex.fullmatch(r"[\W\d]*\d[\W\d]*(?:\s\S+)?", end)
    return 0 < len(words(end)) <= MAX_NAME_WORDS and not quantity and not end.startswith("[")


def _aliases(names: list[str]) -> dict[str, str]:
    """A name's alias depends on that name alone, so it is the same in every problem."""
    aliases: dict[str, str] = {}
    taken = {name.casefold() for name in names}
    for name in names:
        options = (_invented(name, attempt) for attempt in count())
        aliases[name] = next(alias for alias in options if alias.casefold() not in taken)
        taken.add(aliases[name].casefold())
    return aliases


def _invented(name: str, attempt: int) -> str:
    rng = rng_for("renamed", name, attempt)
    syllables = "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))
    return syllables.capitalize() + rng.choice("kmptx")  # no ending that a stemmer would cut


def _renamer(aliases: Mapping[str, str]) -> Callable[[str], str]:
    """Replaces whole names in any case and spacing, and a capitalised part of just one name."""
    patterns = {}
    for name in sorted(aliases, key=len, reverse=True):
        body = _GAP.join(map(regex.escape, regex.split(_GAP, name)))
        if not all(word in STOP_WORDS for word in words(name)):
            patterns[f"(?i:{body})"] = aliases[name]
        elif not name.islower():  # "The Who" is a name only in its own case
            patterns[body] = aliases[name]
    owners: dict[str, set[str]] = {}
    for name, alias in aliases.items():
        for part in regex.findall(r"\p{Cased}{3,}", name):
            owners.setdefault(part.capitalize(), set()).add(alias)
    for part, (alias, *others) in owners.items():
        if not others and part.lower() not in STOP_WORDS:
            patterns.setdefault(part, alias)
    starts, ends = f"(?:(?<!{_LETTER})|(?!{_LETTER}))", f"(?:(?<!{_LETTER})|(?=s?(?!{_LETTER})))"
    either = "|".join(f"({pattern})" for pattern in patterns)
    names = regex.compile(f"{starts}(?:{either}){ends}", regex.V1)
    replacements = list(patterns.values())

    def rename(text: str) -> str:
        if text in aliases or not patterns:
            return aliases.get(text, text)
        return str(names.sub(lambda match: replacements[match.lastindex - 1], text))

    return rename


@task
@explains_bad_input
def renamed(*, base: str = "full", data: str = DEFAULT_DATA, **options: Unpack[Options]) -> Task:
    """Give every entity an invented name, to tell reading the graph from remembering it."""
    chosen = RENAMED if base == "full" else RENAMED + Condition.parse(base)
    return condition_task(EXPERIMENT.name, chosen, data, options)
