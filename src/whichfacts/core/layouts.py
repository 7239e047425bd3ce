"""Cutting a prompt into its facts and the text around them, for a search and for a service.

Any fact can then be withheld. With all of them back in their places, the prompt is what it was, to
the byte.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from whichfacts.core.context_blocks import Span, context_spans
from whichfacts.core.errors import InputError
from whichfacts.core.facts import ESCAPES, REFERENCES, Fact, Pieces, reference_list

_LONGEST_GAP = 200  # more than this between two facts is the message's own text
_PARTS = ("description", "subject", "object", "relation")
_VARIABLE = re.compile(
    r"""(?P<quoted>(?<=[:=]")[^"\n]+(?=")|(?<=:\ ")[^"\n]+(?="))  # in JSON, or in a tag
    | (?P<line>(?<=\w:\ )[^\n]+(?=\n))
    | (?P<name>[\w/-]*(?:\d|\w\.\w)[\w/-]*)""",
    re.VERBOSE,
)
_VALUES = {"quoted": r'[^"\n]*', "line": r"[^\n]+", "name": r"[\w./-]+"}


class NoPlace(InputError):
    """The messages neither hold the facts nor have a place for them."""


def spans_in(
    texts: Sequence[str], question: str, facts: Sequence[Fact] = (), *, needed: bool = True
) -> list[list[Span]]:
    """For each message, the facts that stand in it; nothing if none has any.

    Without `facts` to look for, they are those of a block, or of tagged or numbered documents.

    Raises:
        NoPlace: The facts are `needed`, and the messages hold only some of them.
    """
    if not facts:
        return context_spans(texts, question)
    missing, spans = list(facts), []
    for message in reversed(texts):
        found = locate(message, missing)
        spans.append([span for span in found if span])
        missing = [fact for fact, span in zip(missing, found, strict=True) if not span]
    if not missing:
        return spans[::-1]
    if needed and any(spans):
        absent = " | ".join(
            filter(None, (missing[0].subject, missing[0].relation, missing[0].content))
        )
        raise NoPlace(
            f"the prompt holds only {len(facts) - len(missing)} of the {len(facts)} facts as they "
            f"are listed, and not {absent[:80]!r}."
        )
    return []


@dataclass
class Cutter:
    """Cuts the messages of one problem, and gathers what it cuts out.

    Attributes:
        facts: In the order of the messages, each with its section and form.
        separators: What stands between the facts of each section.
    """

    facts: list[Fact] = field(default_factory=list)
    separators: dict[str, str] = field(default_factory=dict)
    _runs: Counter[str] = field(default_factory=Counter)

    def cut(self, text: str, spans: Sequence[Span]) -> Pieces:
        """`text`, with a place for each run of facts of one section."""
        pieces, done = list[str](), 0
        runs = list(_runs(sorted(spans, key=lambda span: span.start)))
        limits = [*(run[0].start for run in runs[1:]), len(text)]
        for run, following in zip(runs, limits, strict=False):
            section = run[0].fact.sections[0]
            self._runs[section] += 1
            name = section if self._runs[section] == 1 else f"{section}-{self._runs[section]}"
            self.separators[name], spans = _widened(text, run, done, following)
            self.facts += [
                replace(fact, section=name, form=_form(text[start:stop], fact))
                for start, stop, fact in spans
            ]
            pieces += [text[done : spans[0].start], name]
            done = spans[-1].stop
        rest, references = text[done:], reference_list(span.fact for run in runs for span in run)
        if references:
            before, _, rest = rest.partition(references)
            pieces += [before, REFERENCES]
        return (*pieces, rest) if text else ()


def _runs(spans: Sequence[Span]) -> Iterator[list[Span]]:
    for _, alike in groupby(spans, key=lambda span: span.fact.sections[0]):
        run: list[Span] = []
        for span in alike:
            if run and span.start - run[-1].stop > _LONGEST_GAP:
                yield run
                run = []
            run.append(span)
        yield run


def _widened(text: str, run: list[Span], low: int, high: int) -> tuple[str, list[Span]]:
    """The separator of a run, and its spans with what is each fact's own, such as a number."""
    gaps = [text[one.stop : other.start] for one, other in pairwise(run)]
    if len(set(gaps)) <= 1 and not _VARIABLE.search("".join(gaps)):
        return (gaps[0] if gaps else "\n"), run
    breaks = [_break_in(gap) for gap in gaps]
    spaces = [gap[start:stop] for gap, (start, stop) in zip(gaps, breaks, strict=True)]
    separator = min(spaces, key=len)
    if not all(space.startswith(separator) for space in spaces):
        separator = ""
    tails = [gap[:start] for gap, (start, _) in zip(gaps, breaks, strict=True)]
    heads = [gap[len(tail) + len(separator) :] for gap, tail in zip(gaps, tails, strict=True)]
    # The first has a head like the second's, and the last a tail like the one before.
    before = text[max(low, run[0].start - _LONGEST_GAP) : run[0].start]
    first = re.search(f"{alike(heads[0])}\\Z", before)
    last = re.match(alike(tails[-1]), text[run[-1].stop : high])
    heads, tails = [first[0] if first else "", *heads], [*tails, last[0] if last else ""]
    return separator, [
        Span(start - len(head), stop + len(tail), fact)
        for (start, stop, fact), head, tail in zip(run, heads, tails, strict=True)
    ]


def _break_in(gap: str) -> tuple[int, int]:
    """What parts two facts: a comma between objects, or the middle one of the widest spaces."""
    if comma := re.search(r"(?<=\}),\s*(?=\{)", gap):
        return comma.span()
    spaces = list(re.finditer(r"\s+", gap))
    most = max((space[0].count("\n") for space in spaces), default=0)
    widest = [space.span() for space in spaces if space[0].count("\n") == most]
    return widest[(len(widest) - 1) // 2] if widest else (0, 0)


def alike(label: str) -> str:
    """A pattern for `label` with other numbers, file names and values."""
    pattern, done = "", 0
    for value in _VARIABLE.finditer(label):
        pattern += re.escape(label[done : value.start()]) + _VALUES[str(value.lastgroup)]
        done = value.end()
    return pattern + re.escape(label[done:])


def _form(written: str, fact: Fact) -> str:
    """`written`, with a place for each part of `fact` that it spells out."""
    places: list[tuple[int, int, str]] = []
    for part in _PARTS:
        found = _occurrences(written, getattr(fact, part))
        # In JSON, a key may be spelled like a value.
        values = (at for at in found if not written.startswith('":', at[1]))
        free = (at for at in values if all(at[1] <= a or b <= at[0] for a, b, _ in places))
        place = next(free, None)
        if place:
            places.append((*place[:2], f"{{{part}{place[2]}}}"))
    form, done = "", 0
    for start, stop, name in sorted(places):
        form += written[done:start].replace("{", "{{") + name
        done = stop
    return form + written[done:].replace("{", "{{")


def _occurrences(text: str, value: str, start: int = 0) -> Iterator[tuple[int, int, str]]:
    """Where `value` stands in `text` from `start` on, not inside a word, and how it is spelled."""
    if not value:
        return
    spellings = {spell(value): escape for escape, spell in reversed(ESCAPES.items())}
    for spelled, escape in sorted(spellings.items(), key=lambda pair: pair[1]):
        at = text.find(spelled, start)
        while at >= 0:
            stop = at + len(spelled)
            if not any(_in_a_word(text, edge) for edge in (at, stop)):
                yield at, stop, escape
            at = text.find(spelled, at + 1)


def _in_a_word(text: str, at: int) -> bool:
    pair = text[max(at - 1, 0) : at + 1]
    follows_escape = text[max(at - 2, 0) : at] in ("\\n", "\\r", "\\t")
    return len(pair) == 2 and pair.isascii() and pair.isalnum() and not follows_escape


def locate(text: str, facts: Sequence[Fact]) -> list[Span | None]:
    """Where each of `facts` stands in `text`, if it does. No two share a place."""
    taken = bytearray(len(text))
    spans: list[Span | None] = [None] * len(facts)
    done = 0
    # Passages go first, since one may well hold the words of a triple.
    for index in sorted(range(len(facts)), key=lambda i: not facts[i].is_passage):
        fact = facts[index]
        finder = _passage_spans if fact.is_passage else _triple_spans
        found = (span for start in (done, 0) for span in finder(text, fact, start, taken))
        span = next((s for s in found if taken.find(1, s.start, s.stop) < 0), None)
        if span:
            taken[span.start : span.stop] = b"\1" * (span.stop - span.start)
            spans[index], done = span, span.stop
    return spans


def _passage_spans(text: str, fact: Fact, start: int, taken: bytearray) -> Iterator[Span]:
    fact = replace(fact, description=fact.description.strip())
    for at, stop, _ in _occurrences(text, fact.description, start):
        low = max(at - len(fact.subject) - _LONGEST_GAP // 4, taken.rfind(1, 0, at) + 1)
        title = text.rfind(fact.subject, low, at) if fact.subject else -1
        yield Span(at if title < 0 else title, stop, fact)


def _triple_spans(text: str, fact: Fact, start: int, taken: bytearray) -> Iterator[Span]:
    """The shortest stretches of one line that hold all its parts."""
    others = [part for part in (fact.relation, fact.object, fact.description) if part]
    for at, stop, _ in _occurrences(text, fact.subject, start):
        low = max(text.rfind("\n", 0, at), taken.rfind(1, 0, at)) + 1
        line = text[low : text.find("\n", stop) % (len(text) + 1)]
        ends = [at - low, stop - low]
        for part in others:
            found = [(a, b) for a, b, _ in _occurrences(line, part) if a != ends[0]]
            if not found:
                break
            ends += min(found, key=lambda span: (span[0] < ends[0], abs(span[0] - ends[0])))
        else:
            yield Span(low + min(ends), low + max(ends), fact)
