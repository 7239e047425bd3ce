"""Facts that should not be there: false ones, and irrelevant ones."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice, product
from typing import Literal, get_args

from whichfacts.core.conditions import ANY, Budget, Condition, Experiment, Family, against_full
from whichfacts.core.domain import Corpus
from whichfacts.core.errors import NotApplicable
from whichfacts.core.facts import ROOT, Fact, Problem
from whichfacts.core.hashing import rng_for
from whichfacts.core.prompts import Context
from whichfacts.core.text import contains, words
from whichfacts.experiments.controls import donor_graphs
from whichfacts.experiments.steps import step
from whichfacts.metrics import EDITS
from whichfacts.selectors.select import select

Relevance = Literal["high", "low", "random"]

_HIGH, *_OTHERS = (Condition.of("contradiction", level, ANY) for level in get_args(Relevance))
_METRICS = "d_sem", "trr_ref", "adopted"

CONTRADICTION = Experiment(
    "contradiction",
    "Does the model adopt false facts?",
    lambda domain: [
        Condition.of("contradiction", r, n) for r in get_args(Relevance) for n in (1, 2, 4)
    ],
    (Family("contradiction", lambda ran: product([_HIGH], _OTHERS), _METRICS),),
    metric="d_sem",
)


@step("contradiction", of_triples=True)
def falsified(context: Context, corpus: Corpus, relevance: Relevance, n: int) -> Context:
    """`n` facts get the object that another problem has for the same relation or role."""
    size = len(context.facts)
    if n > size:
        raise NotApplicable(f"the graph has fewer than {n} facts")
    problem = replace(context.problem, facts=context.facts)
    selector = "random" if relevance == "random" else "semantic"
    budget = Budget(size - n if relevance == "low" else n)
    top = set(select(problem, selector, budget, corpus.domain, seed=problem.id))
    targets = set(range(size)) - top if relevance == "low" else top
    taken = {words(fact.object) for fact in context.problem.facts}
    facts = list(context.facts)
    for index in sorted(targets):
        donor = _stand_in(facts[index], context, corpus, taken)
        taken.add(words(donor.object))
        facts[index] = replace(
            facts[index], object=donor.object, description=donor.description, edit="false"
        )
    return context.showing(facts)


def _stand_in(fact: Fact, context: Context, corpus: Corpus, taken: set[tuple[str, ...]]) -> Fact:
    for attribute in ("relation", "role"):
        for facts in donor_graphs(context, corpus):
            for other in facts:
                alike = getattr(other, attribute) == getattr(fact, attribute)
                if alike and not other.is_passage and words(other.object) not in taken:
                    return other
    raise NotApplicable("no other problem has a different object of the same role")


NameWords = tuple[str, ...]
"""The words of a name."""

HUB_SHARE = 0.75

DISTRACTORS = Experiment(
    "distractors",
    "What do irrelevant facts cost?",
    lambda domain: [Condition.of("distractors", n) for n in (4, 16, 64)],
    (Family("distractors", against_full(Condition.of("distractors", ANY)), EDITS),),
    metric="d_sem",
)


@step("distractors")
def scattered(context: Context, corpus: Corpus, n: int) -> Context:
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
    own = _nodes(problem.facts)
    seen = set(context.facts)
    for donor in _on_offer(corpus, _hubs(corpus) & own).donors(problem.id):
        for fact in donor.facts:
            said = f"{fact.subject} {fact.object} {fact.description}"
            if fact in seen or own & _nodes([fact]):
                continue
            if not any(contains(said, answer) for answer in problem.answers):
                seen.add(fact)
                yield fact


def _nodes(facts: Iterable[Fact]) -> frozenset[NameWords]:
    return frozenset(words(end) for fact in facts for end in (fact.subject, fact.object) if end)


@lru_cache(maxsize=4)
def _hubs(corpus: Corpus) -> frozenset[NameWords]:
    """The nodes that most problems have. Each problem would pass over all their facts in turn."""
    counts = Counter(node for problem in corpus.problems for node in _nodes(problem.facts))
    return frozenset(node for node, n in counts.items() if n > HUB_SHARE * len(corpus.problems))


@lru_cache(maxsize=64)
def _on_offer(corpus: Corpus, hubs: frozenset[NameWords]) -> Corpus:
    """The problems that have facts away from `hubs`, with only those, as others may show them."""

    def offered(donor: Problem) -> Problem:
        facts = map(_of_another_problem, donor.facts) if ROOT in donor.anchors else donor.facts
        return replace(donor, facts=tuple(fact for fact in facts if not hubs & _nodes([fact])))

    return replace(corpus, problems=tuple(p for p in map(offered, corpus.problems) if p.facts))


def _of_another_problem(field: Fact) -> Fact:
    """Said of "the problem", another row's field would be false, not irrelevant."""
    owner = "" if field.subject == ROOT else f"{field.subject} of "
    return replace(field, subject=f"{owner}another problem", kind="")
