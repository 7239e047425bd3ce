"""Reading against remembering: every entity under an invented name."""

import calendar
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

import regex

from whichfacts.core.conditions import FULL, NONE, Condition, Experiment, Family
from whichfacts.core.domain import Corpus
from whichfacts.core.errors import NotApplicable
from whichfacts.core.facts import PART, ROOT, Fact, Problem
from whichfacts.core.hashing import rng_for
from whichfacts.core.prompts import Context
from whichfacts.core.text import STOP_WORDS, UNSPACED, normalise, words
from whichfacts.experiments.steps import step
from whichfacts.metrics import GOLD

MAX_NAME_WORDS = 12
"""A longer object is a statement, not a name."""

_LETTER = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
_GAP = r"[\s_\-]+"
_WORD = regex.compile(rf"({_LETTER}+)(['\u2019]s\b)?", regex.V1)
# The first word of a sentence has a capital anyway, so it takes more to make it a name.
_PROPER = regex.compile(
    r"(?<=[\p{L}\p{N},;)][ (\"'\u201c\u2018/-]{1,3})\p{Lu}\p{L}+\b"
    r"|\b\p{Lu}\p{L}+(?=[ -](?P<next>\p{Lu}\p{L}*)|['\u2019]s\b)|\b\p{Lu}{2,}\b"
)
_DATES = {name.lower() for name in (*calendar.month_name, *calendar.day_name)}


def renaming(
    ends: Collection[str], problem: Problem, texts: Sequence[str]
) -> tuple[dict[str, str], Callable[[str], str]]:
    """The alias of each name, and a function that puts them into a text.

    Args:
        ends: The nodes and the titles, which are replaced whole.
        texts: The passages and descriptions, where a capital shows further names.
    """
    aliases = _aliases(sorted(filter(_is_name, ends)))
    whole = _whole_names(aliases)
    owners: dict[str, set[str]] = {}
    for name, alias in aliases.items():
        for part in regex.findall(r"\p{Cased}{3,}", name):
            owners.setdefault(normalise(part), set()).add(alias)
    by_word = {
        part: min(own) for part, own in owners.items() if len(own) == 1 and part not in STOP_WORDS
    }
    # A word is not made a name by standing before one that is known, as in "Ask Ada".
    hidden = _whole_names(dict.fromkeys(aliases, "x"))
    prose = [hidden(text) for text in dict.fromkeys(texts) if text]
    asked = [hidden(text) for text in (problem.question, *problem.answers)]
    proper = [
        match[0]
        for text in (prose + asked if prose else [])
        for match in _PROPER.finditer(text)
        if normalise(match["next"] or "") not in by_word
    ]
    # A part that several names share, as a surname, gets an alias of its own.
    shared = (w for text in prose + asked for w in _capitalised(text) if normalise(w) in owners)
    known = {*by_word, *(f"{word}s" for word in by_word), *STOP_WORDS, *_DATES}
    further = {normalise(word): word for word in sorted({*proper, *shared})}
    more = _aliases([word for key, word in further.items() if key not in known], aliases.values())
    by_word |= {normalise(word): alias for word, alias in more.items()}

    def rename(text: str) -> str:
        if text in aliases:
            return aliases[text]
        careless = text.islower()
        return str(_WORD.sub(lambda match: _of_word(match, by_word, careless), whole(text)))

    return more | aliases, rename


def _capitalised(text: str) -> Iterator[str]:
    return (word for word, _ in _WORD.findall(text) if word[0].isupper())


def _of_word(match: regex.Match[str], by_word: Mapping[str, str], careless: bool) -> str:
    """Without a capital, a word is a name only as a possessive, or in a text that has none."""
    word, possessive = match[1], match[2] or ""
    if not (word[0].isupper() or possessive or careless):
        return str(match[0])
    key = normalise(word)
    if key not in by_word and key.endswith("s") and key[:-1] in by_word:
        return f"{by_word[key[:-1]]}s{possessive}"
    return f"{by_word.get(key, word)}{possessive}"


def _is_name(end: str) -> bool:
    """Numbers, dates and quantities stay, since a question may calculate with them."""
    quantity = regex.fullmatch(r"[\W\d]*\d[\W\d]*(?:\s\S+)?", end)
    return 0 < len(words(end)) <= MAX_NAME_WORDS and not quantity and not end.startswith("[")


def _aliases(names: list[str], used: Collection[str] = ()) -> dict[str, str]:
    """A name's alias depends on that name alone, so it is the same in every problem."""
    aliases: dict[str, str] = {}
    taken = {name.casefold() for name in (*names, *used)}
    for name in names:
        options = (_invented(name, attempt) for attempt in count())
        aliases[name] = next(alias for alias in options if alias.casefold() not in taken)
        taken.add(aliases[name].casefold())
    return aliases


def _invented(name: str, attempt: int) -> str:
    rng = rng_for("renamed", name, attempt)
    syllables = "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))
    return syllables.capitalize() + rng.choice("kmptx")  # no ending that a stemmer would cut


def _whole_names(aliases: Mapping[str, str]) -> Callable[[str], str]:
    """Replaces whole names in any case and spacing, and with either apostrophe."""
    patterns = {}
    for name in sorted(aliases, key=len, reverse=True):
        body = _GAP.join(map(regex.escape, regex.split(_GAP, name)))
        body = regex.sub("['\u2019]", "['\u2019]", body)
        if not all(word in STOP_WORDS for word in words(name)):
            patterns[f"(?i:{body})"] = aliases[name]
        elif not name.islower():  # "The Who" is a name only in its own case
            patterns[body] = aliases[name]
    if not patterns:
        return str
    starts, ends = f"(?:(?<!{_LETTER})|(?!{_LETTER}))", f"(?:(?<!{_LETTER})|(?=s?(?!{_LETTER})))"
    either = "|".join(f"({pattern})" for pattern in patterns)
    names = regex.compile(f"{starts}(?:{either}){ends}", regex.V1)
    replacements = list(patterns.values())
    return lambda text: str(names.sub(lambda match: replacements[match.lastindex - 1], text))


_DETAIL = regex.compile(r"(?<=\().+(?=\)$)")  # as in the relation "roles (The Matrix)"

INVENTED_NAMES = Condition.of("renamed")
_PAIRS = (
    (INVENTED_NAMES, FULL),
    (INVENTED_NAMES, INVENTED_NAMES + NONE),
    (NONE, INVENTED_NAMES + NONE),
)

RENAMED = Experiment(
    "renamed",
    "Does the model read the graph, or remember it?",
    lambda domain: [INVENTED_NAMES, INVENTED_NAMES + NONE],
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
    facts = (*problem.facts, *context.facts)
    ends = {end for fact in facts for end in (fact.subject, fact.object)}
    aliases, rename = renaming(ends, problem, [fact.description for fact in facts])
    if not aliases:
        raise NotApplicable("the context has no named entities")

    def under_aliases(fact: Fact) -> Fact:
        if fact.edit == "masked":
            return fact
        form = (p if i % 2 else rename(p) for i, p in enumerate(PART.split(fact.form)))
        return replace(
            fact,
            subject=rename(fact.subject),
            relation=_DETAIL.sub(lambda match: aliases.get(match[0], match[0]), fact.relation),
            object=rename(fact.object),
            description=rename(fact.description),
            form="".join(form),
            reference=rename(fact.reference),
        )

    asked = Problem(
        problem.id,
        rename(problem.question),
        tuple(map(under_aliases, problem.facts)),
        tuple(map(rename, problem.answers)),
        tuple(map(rename, problem.anchors)),
        trace=problem.trace and problem.trace.reworded(rename),
    )
    return replace(
        context.showing(map(under_aliases, context.facts)), problem=asked, aliases=aliases
    )
