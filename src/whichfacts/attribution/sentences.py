"""From the passages that an explanation keeps down to their sentences, by the same search."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import replace

from whichfacts.attribution.ablations import Answerer, Subset
from whichfacts.core.explanation import Explanation
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.items import shortened
from whichfacts.core.prompts import in_replicate_order
from whichfacts.core.text import split_sentences

FactAnswerer = Callable[[list[Fact], int], Awaitable[str]]
"""The answer from these facts, in this order, in a replicate."""


async def with_sentences(
    found: Explanation,
    problem: Problem,
    answer: FactAnswerer,
    explain: Callable[[Problem, Answerer], Awaitable[Explanation]],
) -> Explanation:
    """`found`, with the sentences that are verified to stand for its kept facts, if any are."""
    places = [
        (slot, place, sentence)
        for slot in found.kept
        for place, sentence in enumerate(split_sentences(problem.facts[slot].description) or [""])
    ]
    if found.verdict != "verified" or len(places) == len(found.kept):
        return found

    def facts_of(subset: Subset) -> list[Fact]:
        by_slot = defaultdict(list)
        for slot, place, _ in map(places.__getitem__, sorted(subset)):
            by_slot[slot].append(place)
        return [shortened(problem.facts[slot], own) for slot, own in by_slot.items()]

    async def answerer(subset: Subset, replicate: int) -> str:
        return await answer(in_replicate_order(facts_of(subset), problem, replicate), replicate)

    sentences = (replace(problem.facts[slot], description=text) for slot, _, text in places)
    inner = await explain(replace(problem, facts=tuple(sentences)), answerer)
    kept = facts_of(frozenset(inner.kept)) if inner.verdict == "verified" else []
    return replace(
        found,
        sentences=tuple((fact.slot, fact.description) for fact in kept if fact.description),
        calls=found.calls + inner.calls,
        failed_calls=found.failed_calls + inner.failed_calls,
    )
