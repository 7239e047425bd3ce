"""The search for a small sufficient subset and its stand-ins, and a verdict on each fact.

The search asks only whether a subset suffices. None is taken to suffice unless it was seen to.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import astuple, dataclass, field
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

from whichfacts.attribution.ablations import Subset
from whichfacts.attribution.likelihood import LikelihoodSignal, LogProbs
from whichfacts.attribution.text_signal import TextSignal
from whichfacts.attribution.verification import ASK_A_JUDGE, Verification, answers_needed, verify
from whichfacts.core import graph
from whichfacts.core.explanation import ClaimFinding, FactVerdict, Finding, SignalName
from whichfacts.core.facts import ROOT, Fact, Problem
from whichfacts.core.prompts import plain
from whichfacts.core.text import terms, vocabulary

FRESH_REFERENCES = 2
SEARCHES = 3
"""The most subsets that are put forward after a failure, since each is a chance to be fooled."""

TOO_NOISY = "the answers from the full graph agree on too little to judge a subgraph by"
UNCLEAR = f"it cannot be told whether the answers from the full graph say the same{ASK_A_JUDGE}"

_USUALLY = 2 / 3  # the share of answers that must have a term for it to be a hint
_PATH_ENDS = 6
_TRUST = 0.75  # the chance that a fact with a full hint is needed
_MOST_HINTED = 8.0  # hints are scaled down when they promise more facts than this
_UNHINTED = 1.2  # how many facts are expected to be needed without any hint
_SHORT_PHRASE = 3  # terms; an answer states it only with all of them
_MOST_OF = 0.6  # the share of a longer phrase's terms that states it

Signal = TextSignal | LikelihoodSignal
"""A way to tell whether a subset keeps the answer, and what a fact adds."""

Suffices = Callable[[Subset], Awaitable[bool | None]]


@dataclass(frozen=True)
class Attribution:
    """The subset that was put forward, its verification, and what else `Explanation` keeps."""

    subset: Subset
    verification: Verification
    target: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    full_answer: str = ""
    pruned_answer: str = ""
    signal: SignalName = "text"
    exhaustive: bool = False
    claims: tuple[ClaimFinding, ...] = ()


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


class SubsetSearch:
    """The search for the facts behind one target.

    Attributes:
        agreement: The share of the full graph's replies that must give a target which was taken
            from them. They are asked for afresh, since the first ones chose it.
        signal: `likelihood` where there is one, until a subset that it chose is refuted.
    """

    def __init__(self, text: TextSignal, scorer: LogProbs | None, agreement: float = 0.0) -> None:
        self.text, self.scorer, self.agreement = text, scorer, agreement
        self.problem, self.ablations = text.problem, text.ablations
        self.likelihood: LikelihoodSignal | None = None
        self.signal: Signal = text
        references = self.ablations.references
        self.full_answer = text.typical(references)
        self.hints = hints(self.problem, text.giving(references), self.ablations.unaided)
        self.to_verify = answers_needed(self.ablations.budget)

    async def run(self) -> Attribution:
        """Put subsets forward until one is verified, then judge each fact."""
        ablations, everything = self.ablations, self.ablations.everything
        fresh = FRESH_REFERENCES if self.agreement else 0
        with ablations.holding_back(self.to_verify):
            if not self._too_noisy():
                with ablations.holding_back(fresh):
                    await self._choose_signal()
                    await self._shrink()
                await self.text.ask(everything, fresh, fresh=True)
            if self._too_noisy():
                unclear = self.text.share(everything, "unsure") > 1 - self.agreement
                reason = UNCLEAR if unclear else TOO_NOISY
                return await self._attribute(everything, Verification("inconclusive", reason))
            # The fresh references may have shown the model erratic. What was asked is free.
            subset = await self._shrink()

        verification = await self._verify(subset)
        for _ in range(SEARCHES - 1):
            if subset not in self.text.refuted or ablations.calls_left <= self.to_verify:
                break
            self.signal = self.text
            with ablations.holding_back(self.to_verify):
                other = await self._shrink()
            if other == everything:
                break
            subset, verification = other, await self._verify(other)
        return await self._attribute(subset, verification)

    def _too_noisy(self) -> bool:
        return self.text.share(self.ablations.everything) < self.agreement

    async def _choose_signal(self) -> None:
        if self.scorer:
            likelihood = LikelihoodSignal(self.ablations, self.scorer, self.full_answer)
            if await likelihood.start():
                self.signal = self.likelihood = likelihood
                self.hints = likelihood.hints() or self.hints

    async def _shrink(self) -> Subset:
        return await shrink(self.signal.suffices, self.ablations.everything, self.hints)

    async def _verify(self, subset: Subset) -> Verification:
        if subset == self.ablations.everything:
            # That the whole graph suffices is a finding only if no fact could be spared.
            with self.ablations.holding_back(self.to_verify):
                spared = [await self.signal.suffices(subset - {slot}) for slot in sorted(subset)]
            if any(outcome is not False for outcome in spared):
                reason = "the calls ended before a fact could be dropped"
                return Verification("inconclusive", reason)
        return await verify(self.text, subset)

    async def _attribute(self, subset: Subset, verification: Verification) -> Attribution:
        """Find each fact's verdict. A smaller subset that turns up on the way is verified too."""
        ablations, found = self.ablations, StandIns(complete=False)
        if verification.verified:
            found = await self._stand_ins(subset)
            smaller = min(found.alternatives, key=len, default=subset)
            if len(smaller) < len(subset) and ablations.calls_left >= self.to_verify:
                second = await self._verify(smaller)
                if second.verified:
                    return await self._attribute(smaller, second)
            await self.signal.repeat([*dict.fromkeys(found.without.values()), *found.alternatives])
            found = await self._stand_ins(subset)
        known = _known_facts(self.problem, ablations.references, ablations.unaided)
        verified = subset if verification.verified else None
        return Attribution(
            subset,
            verification,
            self.text.target.answers,
            _findings(self.problem, self.likelihood or self.text, found, verified, known),
            self.full_answer,
            self.text.typical(verification.answers),
            signal="likelihood" if self.likelihood else "text",
            exhaustive=verification.verified and await self._none_smaller(subset),
        )

    async def _stand_ins(self, subset: Subset) -> StandIns:
        facts, everything = self.problem.facts, self.ablations.everything
        return await _find_stand_ins(self.signal.suffices, facts, everything, subset, self.hints)

    async def _none_smaller(self, subset: Subset) -> bool:
        """Whether the calls so far have ruled out every subset with fewer facts."""
        size = len(self.problem.facts)
        if sum(comb(size, fewer) for fewer in range(len(subset))) > self.ablations.calls_made:
            return False
        smaller = (c for fewer in range(len(subset)) for c in combinations(range(size), fewer))
        with self.ablations.holding_back(self.ablations.calls_left):
            return all([await self.signal.suffices(frozenset(c)) is False for c in smaller])


def hints(problem: Problem, answers: Sequence[str], unaided: Iterable[str] = ()) -> list[float]:
    """How promising each fact is: most `answers` name it, or it leads to one that they name.

    Args:
        unaided: Answers from no facts. What they say too is owed to none.
    """
    facts = problem.facts
    counts = Counter(term for answer in answers for term in vocabulary(answer))
    said = {term for term, count in counts.items() if count >= _USUALLY * len(answers)}
    owed = said.difference(*map(vocabulary, unaided))
    named = [_coverage(f.content, said) ** 2 if owed & terms(f.content) else 0.0 for f in facts]
    best = sorted((f for f in facts if named[f.slot] > 0.5), key=lambda f: -named[f.slot])
    # A question may be asked against the direction of a fact, and answered by its subject.
    asked = vocabulary(problem.question)
    subjects = [
        f.subject for f in facts if terms(f.subject) <= said and terms(f.subject) & owed - asked
    ]
    answering = [fact.node for fact in best] or subjects
    ends = [*graph.anchors(problem)[:_PATH_ENDS], *answering[:_PATH_ENDS]]
    linking = {fact.slot for fact in graph.on_paths(facts, ends)}
    return [max(share, 0.5 * (slot in linking)) for slot, share in enumerate(named)]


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


def _odds(hints: Sequence[float]) -> NDArray[np.float64]:
    hinted = _TRUST * np.array(hints) * min(1, _MOST_HINTED / (sum(hints) or 1))
    needed = np.maximum(hinted, min(0.4, _UNHINTED / len(hints)))
    return np.array([0, *np.cumprod(1 - needed[::-1])[::-1], 1])


async def _find_stand_ins(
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
            if outcome is None:
                found.complete = False
            else:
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
        alike = [max(hint / 2, _likeness(facts[slot], facts[i])) for i, hint in enumerate(hints)]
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


def _likeness(a: Fact, b: Fact) -> float:
    """How alike two facts read, from 0 to 1, which it is when they have the same content."""
    if terms(a.content) == terms(b.content):
        return 1.0
    one, other = terms(plain(a)), terms(plain(b))
    dice = 2 * len(one & other) / (len(one) + len(other) or 1)
    return dice / 3


def _findings(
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


def _known_facts(problem: Problem, full: Sequence[str], unaided: Sequence[str]) -> Subset:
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
    return _coverage(phrase, vocabulary(text)) >= enough


def _coverage(phrase: str, said: Collection[str]) -> float:
    """The share of the terms of `phrase` among `said`; 0 if one of its numbers is missing."""
    wanted = terms(phrase)
    missing = [term for term in wanted if term not in said]
    if not wanted or any(term[0].isdigit() for term in missing):
        return 0.0
    return 1 - len(missing) / len(wanted)
