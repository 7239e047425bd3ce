"""From the evidence about a problem to a verdict on each fact."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import astuple
from typing import Protocol

from whichfacts.attribution.calls import Subset
from whichfacts.attribution.overlap import coverage
from whichfacts.attribution.search import StandIns
from whichfacts.core.domain import ROOT
from whichfacts.core.explanation import Effect, Finding, Verdict
from whichfacts.core.facts import Problem
from whichfacts.core.text import terms, vocabulary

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

    def verdict(slot: int) -> Verdict:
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
