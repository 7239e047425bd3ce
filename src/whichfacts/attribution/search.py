"""The search for a small sufficient subset, and for the facts that can stand in for its members.

Both ask only whether a subset suffices. A subset is never taken to suffice unless it was seen to.
"""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from whichfacts.attribution.calls import Subset
from whichfacts.attribution.overlap import likeness
from whichfacts.core.facts import Fact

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
