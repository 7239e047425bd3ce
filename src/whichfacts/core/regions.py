"""Where one pipeline's prompts have their context, learned from those that a search was given."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Self

import regex

from whichfacts.core.context_blocks import FINDERS, Span, block_spans, context_spans
from whichfacts.core.facts import PART, Fact, Pieces, Problem, facts_places
from whichfacts.core.layouts import alike, spans_in
from whichfacts.core.prompts import SYSTEM_END, Turn

_ANCHOR = 40  # characters
_MOST_FORMS = 8
_PATIENCE = 1.0  # seconds, for a form that backtracks on some retrieved text

_UNESCAPES: dict[str, Callable[[str], str]] = {
    "json": lambda value: str(json.loads(f'"{value}"')),
    "ascii": lambda value: str(json.loads(f'"{value}"')),
    "csv": lambda value: value.replace('""', '"'),
}


@dataclass(frozen=True)
class Region:
    """A stretch of a message that holds one section's facts.

    Attributes:
        before: What stands just before it, with any digits. Empty for the start of the message.
        after: Likewise.
        forms: How a fact is written, as in `Fact.form`. Without any, the stretch is a block.
    """

    section: str
    role: str
    before: str
    after: str
    separator: str = ""
    forms: tuple[str, ...] = ()

    def bounds(self, text: str) -> tuple[int, int] | None:
        """The widest stretch between the anchors, as a retrieved text may quote one."""
        before, after = (re.sub(r"\d+", r"\\d+", re.escape(a)) for a in (self.before, self.after))
        opening = re.search(before, text)
        closing = opening and regex.compile(f"(?r){after}").search(text, opening.end())
        return (opening.end(), closing.start()) if opening and closing else None

    def facts_in(self, stretch: str) -> Iterator[Fact]:
        """Raises a `ValueError` at an entry that has none of the forms."""
        heads = "|".join(alike(_head(form)) for form in self.forms)
        for entry in filter(None, re.split(f"{re.escape(self.separator)}(?={heads})", stretch)):
            matches = (regex.fullmatch(_pattern(f), entry, timeout=_PATIENCE) for f in self.forms)
            match = next(filter(None, matches), None)
            if not match:
                raise ValueError(f"an entry is written in another way: {entry[:60]!r}")
            parts = dict.fromkeys(("subject", "relation", "object"), "")
            for name, value in match.groupdict().items():
                part, _, escape = name.partition("_")
                parts[part] = _UNESCAPES.get(escape, str)(value)
            yield Fact(**parts, section=self.section)  # type: ignore[arg-type]


def _head(form: str) -> str:
    return PART.split(form.replace("{{", "\0"))[0].replace("\0", "{")


def _pattern(form: str) -> str:
    pieces = PART.split(form.replace("{{", "\0"))
    pattern = ""
    for at, piece in enumerate(pieces):
        name = piece.strip("{}").replace(":", "_")
        if at % 2 == 0:
            pattern += alike(piece.replace("\0", "{"))
        else:
            pattern += f"(?P<{name}>(?s:.+?))" if "description" in name else f"(?P<{name}>.+?)"
    return pattern


@dataclass(frozen=True)
class Layout:
    """How the facts are found in a prompt. With neither attribute, only a list of them tells.

    Attributes:
        finders: The names of those of `FINDERS` that apply.
    """

    finders: tuple[str, ...] = tuple(FINDERS)
    regions: tuple[Region, ...] = ()

    @classmethod
    def recorded(cls, problems: Sequence[Problem]) -> Self:
        """The regions that the traces of `problems` have in common. It may well not fit them."""
        seen: dict[str, list[Region]] = {}
        # It takes a few facts to tell a separator from what each has of its own.
        for problem in [p for p in problems if len(p.facts) > 2] or problems:
            for region in _regions(problem):
                seen.setdefault(region.section, []).append(region)
        regions = tuple(map(_common, seen.values()))
        fits = all(len(own.forms) <= _MOST_FORMS for own in regions)
        return cls((), regions if fits else ())

    def spans(self, turns: Sequence[Turn], question: str) -> list[list[Span]]:
        """For each of `turns`, the facts that stand in it; nothing if none has any."""
        texts, facts = [turn.text for turn in turns], list[Fact]()
        if not self.regions:
            return context_spans(texts, question, self.finders)
        for region in self.regions:
            own = (at for at, turn in enumerate(turns) if turn.role == region.role or not turn.role)
            found = ((at, bounds) for at in own if (bounds := region.bounds(texts[at])))
            at, (start, stop) = next(found, (-1, (0, 0)))
            if at < 0:
                return []
            if not region.forms:
                return spans_of_block(texts, texts[at][start:stop])
            facts += region.facts_in(texts[at][start:stop])
        return spans_in(texts, question, facts) if facts else []


def spans_of_block(texts: Sequence[str], block: str) -> list[list[Span]]:
    """The rows of `block`, where it stands in each of `texts`."""
    rows, starts = block_spans(block.strip(), alone=True), (t.find(block.strip()) for t in texts)
    return [
        [Span(at + start, at + stop, fact) for start, stop, fact in rows if at >= 0]
        for at in starts
    ]


def _regions(problem: Problem) -> Iterator[Region]:
    """Each anchor ends where the question, or another turn, begins."""
    assert problem.trace
    trace, bounds = problem.trace, f"{re.escape(problem.question)}|{SYSTEM_END}.?"
    messages: dict[str, Pieces] = {"system": trace.system, "user": trace.user}
    for role, pieces in messages.items():
        for section in facts_places(pieces):
            at = 2 * pieces[1::2].index(section) + 1
            before = re.split(bounds, pieces[at - 1])[-1][-_ANCHOR:]
            after = re.split(bounds, pieces[at + 1])[0][:_ANCHOR]
            forms = tuple(fact.form for fact in problem.facts if fact.section == section)
            yield Region(
                section, role, before, after, dict(trace.separators).get(section, ""), forms
            )


def _common(regions: Sequence[Region]) -> Region:
    by_pattern = {_pattern(form): form for region in regions for form in region.forms}
    return replace(
        regions[0],
        before=_shared_start([region.before[::-1] for region in regions])[::-1],
        after=_shared_start([region.after for region in regions]),
        # One with more parts, or with escapes, is the stricter.
        forms=tuple(by_pattern[own] for own in sorted(by_pattern, key=len, reverse=True)),
    )


def _shared_start(texts: Sequence[str]) -> str:
    """Of two digits, either stands for both."""
    columns = zip(*texts, strict=False)
    alike_ones = takewhile(lambda own: len(set(own)) == 1 or "".join(own).isdecimal(), columns)
    return "".join(own[0] for own in alike_ones)
