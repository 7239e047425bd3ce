"""Steps that show wrong facts: another problem's, relabelled ones, or false ones."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.domain import ROOT
from whichfacts.core.facts import Fact
from whichfacts.core.hashing import rng_for
from whichfacts.core.selectors import Budget
from whichfacts.core.steps.subsets import selected
from whichfacts.core.text import words
from whichfacts.errors import InputError, NotApplicable


def random_graph(context: Context, corpus: Corpus) -> Context:
    """As many facts of another problem. A donor with too few is topped up from the next."""
    borrowed = foreign_facts(context, corpus, len(context.facts))
    pairs = zip(context.facts, borrowed, strict=False)
    return context.showing(replace(fact, slot=own.slot) for own, fact in pairs)


def shuffled(context: Context, corpus: Corpus) -> Context:
    """The labels permuted, with as few as possible left in place."""
    facts = context.facts
    counts = Counter(fact.relation for fact in facts)
    if len(counts) < 2:
        raise NotApplicable("the graph has fewer than two relation labels to permute")
    rng = rng_for(context.problem.id, "shuffled")
    place = {label: rng.random() for label in counts}
    order = sorted(range(len(facts)), key=lambda i: (place[facts[i].relation], rng.random()))
    # With equal labels adjacent, turning by the largest group moves each one out of its group.
    turn = max(counts.values())
    source = dict(zip(order, order[turn:] + order[:turn], strict=True))
    # "The intervention" would give a field's true label away, so such a subject moves too.
    moves = ("relation", "role", *(("subject", "kind") if ROOT in context.problem.anchors else ()))
    return context.showing(
        replace(fact, **{name: getattr(facts[source[i]], name) for name in moves})
        for i, fact in enumerate(facts)
    )


def contradiction(
    context: Context, corpus: Corpus, relevance: Literal["high", "low", "random"], n: int
) -> Context:
    """`n` facts get the object that another problem has for the same relation or role."""
    size = len(context.facts)
    if n > size:
        raise NotApplicable(f"the graph has fewer than {n} facts")
    if relevance == "low":
        targets = set(range(size)) - set(selected(context, corpus, "semantic", Budget(size - n)))
    else:
        selector = "semantic" if relevance == "high" else "random"
        targets = set(selected(context, corpus, selector, Budget(n)))
    taken = {words(fact.object) for fact in context.problem.facts}
    facts = list(context.facts)
    for index in sorted(targets):
        donor = _stand_in(facts[index], context, corpus, taken)
        taken.add(words(donor.object))
        facts[index] = replace(
            facts[index], object=donor.object, description=donor.description, edit="false"
        )
    return context.showing(facts)


def foreign_facts(context: Context, corpus: Corpus, n: int) -> list[Fact]:
    """Up to `n` facts that are not this problem's, from as few other problems as possible."""
    seen = set(context.problem.facts)
    borrowed: list[Fact] = []
    rng = rng_for(context.problem.id, "foreign")
    for facts in _donor_graphs(context, corpus):
        if len(borrowed) >= n:
            break
        fresh = [fact for fact in facts if fact not in seen]
        seen.update(fresh)
        picks = rng.sample(range(len(fresh)), min(len(fresh), n - len(borrowed)))
        borrowed += [replace(fresh[i], edit="irrelevant") for i in sorted(picks)]
    if n and not borrowed:
        raise NotApplicable("no other problem has a fact that this one lacks")
    return borrowed


def _stand_in(fact: Fact, context: Context, corpus: Corpus, taken: set[tuple[str, ...]]) -> Fact:
    for attribute in ("relation", "role"):
        for facts in _donor_graphs(context, corpus):
            for other in facts:
                alike = getattr(other, attribute) == getattr(fact, attribute)
                if alike and words(other.object) not in taken:
                    return other
    raise NotApplicable("no other problem has a different object of the same role")


def _donor_graphs(context: Context, corpus: Corpus) -> Iterator[tuple[Fact, ...]]:
    if len(corpus.problems) < 2:
        raise InputError(
            "The random, contradiction and distractor conditions borrow facts from another "
            "problem, and the data has only one. Add a second, or choose other conditions."
        )
    return (donor.facts for donor in corpus.donors(context.problem.id))
