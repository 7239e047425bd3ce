"""Two controls for real graphs: unfamiliar names, and irrelevant facts."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import count, islice

import regex

from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.domain import ROOT
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.hashing import rng_for
from whichfacts.core.text import STOP_WORDS, UNSPACED, contains, words
from whichfacts.errors import NotApplicable

MAX_NAME_WORDS = 12
"""A longer object is a statement, not a name."""

_LETTER = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
_GAP = r"[\s_\-]+"
_DETAIL = regex.compile(r"(?<=\().+(?=\)$)")  # as in the relation "roles (The Matrix)"


def renamed(context: Context, corpus: Corpus) -> Context:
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


def distractors(context: Context, corpus: Corpus, n: int) -> Context:
    """The facts, with `n` unrelated ones of other problems scattered among them.

    A larger `n` keeps the distractors of a smaller one, in their places.
    """
    added = list(islice(_unrelated(context, corpus), n))
    if len(added) < n:
        raise NotApplicable(f"the other problems have fewer than {n} facts unrelated to this one")
    rng = rng_for(context.problem.id, "distractors")
    first = max([len(context.problem.facts), *(fact.slot + 1 for fact in context.facts)])
    placed = [(float(index), fact) for index, fact in enumerate(context.facts)]
    for slot, fact in enumerate(added, first):
        place = rng.uniform(-1, len(context.facts))
        placed.append((place, replace(fact, edit="irrelevant", slot=slot)))
    return context.showing(fact for _, fact in sorted(placed, key=lambda entry: entry[0]))


def _unrelated(context: Context, corpus: Corpus) -> Iterator[Fact]:
    """Other problems' facts that touch no node of this graph and hold none of its answers."""
    problem = context.problem
    own = {words(end) for fact in problem.facts for end in (fact.subject, fact.object)}
    seen = set(context.facts)
    for donor in corpus.donors(problem.id):
        for fact in donor.facts:
            if ROOT in donor.anchors:
                # Said of "the problem", another row's field would be false, not irrelevant.
                owner = "" if fact.subject == ROOT else f"{fact.subject} of "
                fact = replace(fact, subject=f"{owner}another problem", kind="")
            touches = words(fact.subject) in own or words(fact.object) in own
            said = f"{fact.subject} {fact.object} {fact.description}"
            if not (touches or fact in seen or any(contains(said, a) for a in problem.answers)):
                seen.add(fact)
                yield fact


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
