"""Subjects whose true dependence on the facts is known, for the benchmark and the tests."""

import random
from dataclasses import dataclass
from itertools import product

RELATIONS = ("supplies", "is owned by", "was built in", "competes with", "is licensed to")
FRAMES = (
    "The answer is {}.",
    "Going by the facts, it comes down to {}.",
    "I would say {}, all things considered.",
    "Most likely {}, as far as I can tell.",
    "{} would be my reply.",
)
FILLERS = ("", "Well, ", "Indeed, ", "In short, ", "After some thought, ")
JOINERS = (" and ", ", plus ", " as well as ")


@dataclass
class Planted:
    """A graph and a subject that answers from it.

    The answer has one item for each chain. An item is right when every link of its chain is shown,
    in any of the link's copies; otherwise a wrong name or number takes its place.

    Attributes:
        chains: For each item, its links; for each link, the indices of the facts that state it.
        items: For each item, its right and its wrong form.
        varying: Whether the wording, and the order of the items, change between calls.
    """

    triples: list[tuple[str, str, str]]
    chains: list[list[set[int]]]
    items: list[tuple[str, str]]
    varying: bool
    rng: random.Random
    question: str = "What follows from the records?"
    calls: int = 0

    @property
    def links(self):
        return [link for chain in self.chains for link in chain]

    @property
    def minimal_sets(self):
        return [set(choice) for choice in product(*self.links)]

    @property
    def verdicts(self):
        used = {i: "needed" if len(link) == 1 else "redundant" for link in self.links for i in link}
        return [used.get(index, "ignored") for index in range(len(self.triples))]

    def right(self, shown):
        """Which items are right when the facts at the indices `shown` are given."""
        return [all(link.intersection(shown) for link in chain) for chain in self.chains]

    def reply(self, shown):
        """The answer from the facts at the indices `shown`."""
        self.calls += 1
        said = [item[not right] for item, right in zip(self.items, self.right(shown), strict=True)]
        if not self.varying:
            return FRAMES[0].format(JOINERS[0].join(said))
        self.rng.shuffle(said)
        listed = self.rng.choice(JOINERS).join(said)
        return self.rng.choice(FILLERS) + self.rng.choice(FRAMES).format(listed)

    async def answer(self, triples):
        """`reply` as `whichfacts.explain` takes it."""
        return self.reply([self.triples.index(triple) for triple in triples])


def plant(seed, size=16, needed=None, varying=False, duplicated=0.3):
    """A graph of `size` facts, of which `needed` (1 to 4 by default) make a minimal sufficient set.

    In half of the graphs the answer is a code that no fact spells, and duplicates share no word, so
    that nothing can be learned from the text of the facts.
    """
    rng = random.Random(seed)
    names = iter(
        rng.sample([*map("".join, product("BDFGKMPTVZ", "aiou", "lmnrv", "aou", "kx"))], 900)
    )
    opaque = rng.random() < 0.5
    places = iter(rng.sample(range(size), size))
    triples = [(next(names), rng.choice(RELATIONS), next(names)) for _ in range(size)]
    chains, items, left = [], [], needed or rng.randint(1, 4)
    while left:
        length = rng.randint(1, left)
        left -= length
        chain, node = [], next(names)
        for _ in range(length):
            link = [next(places) for _ in range(1 + (rng.random() < duplicated))]
            subject, node = node, next(names)
            if not opaque:
                for index, relation in zip(link, rng.sample(RELATIONS, 2), strict=False):
                    triples[index] = (subject, relation, node)
            chain.append(set(link))
        chains.append(chain)
        code = 1000 * len(chains) + rng.randrange(900)
        items.append((str(code), str(code + 1)) if opaque else (node, next(names)))
    return Planted(triples, chains, items, varying, rng)
