"""The search for a small sufficient subset and its stand-ins, and a verdict on each fact.

Both ask only whether a subset suffices. A subset is never taken to suffice unless it was seen to.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import astuple, dataclass, field
from typing import Protocol

import numpy as np

from whichfacts.attribution.calls import Subset
from whichfacts.core import graph
from whichfacts.core.explanation import Effect, FactVerdict, Finding
from whichfacts.core.facts import ROOT, Fact, Problem
from whichfacts.core.prompts import plain
from whichfacts.core.text import terms, vocabulary
from whichfacts.metrics.meaning.tokens import keys, read

USUAL = 2 / 3

_PATH_ENDS = 6


def hints(problem: Problem, answers: Sequence[str], unaided: Iterable[str] = ()) -> list[float]:
    """How promising each fact is: most `answers` name it, or it leads to one that they name.

    Args:
        unaided: Answers from no facts. What they say too is owed to none.
    """
    facts = problem.facts
    counts = Counter(term for answer in answers for term in vocabulary(answer))
    said = {term for term, count in counts.items() if count >= USUAL * len(answers)}
    owed = said.difference(*map(vocabulary, unaided))
    named = [coverage(f.content, said) ** 2 if owed & terms(f.content) else 0.0 for f in facts]
    best = sorted((f for f in facts if named[f.slot] > 0.5), key=lambda f: -named[f.slot])
    # A question may be asked against the direction of a fact, and answered by its subject.
    asked = vocabulary(problem.question)
    subjects = [
        f.subject for f in facts if terms(f.subject) <= said and terms(f.subject) & owed - asked
    ]
    ends = [*graph.anchors(problem)[:_PATH_ENDS], *(f.node for f in best[:_PATH_ENDS])]
    linking = {
        fact.slot for fact in graph.on_paths(facts, ends if best else ends + subjects[:_PATH_ENDS])
    }
    return [max(share, 0.5 * (slot in linking)) for slot, share in enumerate(named)]


def only_omits(problem: Problem, answer: str, reply: str) -> bool:
    """Whether `reply` drops a name, number or word of the graph from `answer`, and adds none."""
    in_graph = frozenset[str]().union(*(terms(plain(fact)) for fact in problem.facts))

    def notable(text: str) -> frozenset[str]:
        return keys(
            token
            for place, token in enumerate(read(text))
            if token.kind in ("number", "negation")
            or token.key in in_graph
            or (token.kind == "name" and place > 0)
        )

    return bool(notable(answer) - keys(read(reply))) and notable(reply) <= keys(read(answer))


def coverage(phrase: str, said: Collection[str]) -> float:
    """The share of the terms of `phrase` among `said`; 0 if one of its numbers is missing."""
    wanted = terms(phrase)
    missing = [term for term in wanted if term not in said]
    if not wanted or any(term[0].isdigit() for term in missing):
        return 0.0
    return 1 - len(missing) / len(wanted)


def likeness(a: Fact, b: Fact) -> float:
    """How alike two facts read, from 0 to 1, which it is when they have the same content."""
    if terms(a.content) == terms(b.content):
        return 1.0
    one, other = terms(plain(a)), terms(plain(b))
    dice = 2 * len(one & other) / (len(one) + len(other) or 1)
    return dice / 3


Suffices = Callable[[Subset], Awaitable[bool | None]]

_TRUST = 0.75  # the chance that a fact with a full hint is needed
_MOST_HINTED = 8.0  # hints are scaled down when they promise more facts than this
_UNHINTED = 1.2  # how many facts are expected to be needed without any hint


async def shrink(
    suffices: Suffices, pool: Collection[int], hints: Sequence[float], base: Subset = frozenset()
) -> Subset:
    """Few facts of `pool` that suffice with `base`, given that all of them do.

    The facts stand in a row, likeliest first. The shortest start of the row that suffices ends in
    a fact that is needed, given those before it; that fact is kept, the rest of the row is dropped,
    and the start is searched again. Of two duplicates the second thus falls away, and each link of
    a chain is found in turn, for about log2(len(pool)) calls a fact.
    """
    row = sorted(pool, key=lambda slot: (-hints[slot], slot))
    kept: Subset = frozenset()
    while row:
        # odds[j + 1] is the chance that the first j facts suffice; each call halves what is open.
        odds = _odds([hints[slot] for slot in row])
        short, enough = -1, len(row)
        while enough - short > 1:
            middle = (odds[short + 1] + odds[enough + 1]) / 2
            length = short + 1 + int(np.abs(odds[short + 2 : enough + 1] - middle).argmin())
            if await suffices(base | kept | set(row[:length])):
                enough = length
            else:
                short = length
        if not enough:
            break
        kept |= {row[enough - 1]}
        row = row[: enough - 1]
    return kept


def _odds(hints: Sequence[float]) -> "np.ndarray[tuple[int], np.dtype[np.float64]]":
    hinted = _TRUST * np.array(hints) * min(1, _MOST_HINTED / (sum(hints) or 1))
    needed = np.maximum(hinted, min(0.4, _UNHINTED / len(hints)))
    return np.array([0, *np.cumprod(1 - needed[::-1])[::-1], 1])


@dataclass
class StandIns:
    """What the rest of the graph can do for the members of a sufficient subset.

    Attributes:
        needed: The members without which the full graph does not suffice.
        partners: For each fact that has stand-ins, or is one, the facts that replace it.
        without: For those and the needed facts, a subset that lost the answer for want of them.
        alternatives: The other sufficient subsets that were found.
        complete: Whether no further stand-in can exist.
    """

    needed: set[int] = field(default_factory=set)
    partners: dict[int, set[int]] = field(default_factory=dict)
    without: dict[int, Subset] = field(default_factory=dict)
    alternatives: list[Subset] = field(default_factory=list)
    complete: bool = True


async def find_stand_ins(
    suffices: Suffices,
    facts: Sequence[Fact],
    everything: Subset,
    kept: Subset,
    hints: Sequence[float],
) -> StandIns:
    """Withhold each member of `kept` from `everything`, and search what is left for its place."""
    found = StandIns()

    async def replace(slot: int, withheld: Subset) -> None:
        rest = everything - withheld
        other = next((known for known in found.alternatives if known <= rest), None)
        outcome = other is not None or await suffices(rest)
        if not outcome:
            found.complete &= outcome is False
            if outcome is False:
                found.without.update(dict.fromkeys(withheld - found.without.keys(), rest))
            return
        if other is None:
            other = await alternative(slot, rest)
        if other is None or other < kept:
            found.complete = False
            return
        for newcomer in sorted(other - kept):
            found.partners.setdefault(slot, set()).add(newcomer)
            found.partners.setdefault(newcomer, set()).add(slot)
        for newcomer in sorted(other - kept):
            await replace(slot, withheld | {newcomer})
            if not found.complete:
                break

    async def alternative(slot: int, rest: Subset) -> Subset | None:
        """A sufficient subset of `rest`, in which each newcomer was seen to count."""
        alike = [max(hint / 2, likeness(facts[slot], facts[i])) for i, hint in enumerate(hints)]
        base = kept & rest
        added = await shrink(suffices, rest - kept, alike, base)
        # A duplicate replaces one fact, but another route may replace several.
        if [alike[newcomer] for newcomer in added] != [1.0]:
            for member in sorted(base - found.needed):
                if await suffices(base - {member} | added):
                    base -= {member}
        for newcomer in sorted(added):
            if await suffices(base | added - {newcomer}) is not False:
                return None
        found.alternatives.append(base | added)
        return base | added

    for slot in sorted(kept):
        if await suffices(everything - {slot}) is False:
            found.needed.add(slot)
    for slot in sorted(kept):
        await replace(slot, frozenset([slot]))
    return found


_SHORT_PHRASE = 3
_MOST_OF = 0.6


class Signal(Protocol):
    """A way to tell whether a subset keeps the answer, and what a fact adds."""

    async def suffices(self, subset: Subset) -> bool | None: ...
    async def repeat(self, subsets: Collection[Subset]) -> None: ...
    def effect(self, slot: int, without: Subset | None) -> Effect | None: ...
    def negligible(self, slot: int) -> bool: ...


def findings(
    problem: Problem, signal: Signal, found: StandIns, verified: Subset | None, known: Subset
) -> tuple[Finding, ...]:
    """Each fact's finding. A fact is cleared only by evidence, never by the lack of it."""

    def verdict(slot: int) -> FactVerdict:
        if slot in found.needed:
            return "needed"
        if slot in found.partners:
            return "redundant"
        if verified is not None and slot in verified:
            return "undecided"
        if slot in known:
            return "known"
        cleared = signal.negligible(slot) or (verified is not None and found.complete)
        return "ignored" if cleared else "undecided"

    def finding(slot: int) -> Finding:
        judged = verdict(slot)
        unused = judged in ("known", "ignored")
        effect = signal.effect(slot, verified if unused else found.without.get(slot))
        stand_ins = tuple(sorted(found.partners[slot])) if judged == "redundant" else ()
        value, low, high = astuple(effect) if effect else (None, None, None)
        return Finding(problem.facts[slot], judged, value, low, high, stand_ins)

    return tuple(map(finding, range(len(problem.facts))))


def known_facts(problem: Problem, full: Sequence[str], unaided: Sequence[str]) -> Subset:
    """The facts that most answers state, both with the graph and without it."""
    facts = problem.facts
    mentions = Counter(terms(node) for fact in facts for node in (fact.subject, fact.object))
    placeholders = {ROOT, *(fact.kind for fact in facts)}

    def stated(slot: int, answer: str) -> bool:
        fact = facts[slot]
        # Naming an entity that several facts share states none of them in particular.
        identified = (
            mentions[terms(fact.object)] == 1
            or fact.subject in placeholders
            or _says(f"{problem.question} {answer}", fact.subject)
        )
        return identified and _says(answer, fact.content)

    def usually(slot: int, answers: Sequence[str]) -> bool:
        return 2 * sum(stated(slot, answer) for answer in answers) > len(answers)

    return frozenset(s for s in range(len(facts)) if usually(s, unaided) and usually(s, full))


def _says(text: str, phrase: str) -> bool:
    enough = 1.0 if len(terms(phrase)) <= _SHORT_PHRASE else _MOST_OF
    return coverage(phrase, vocabulary(text)) >= enough
