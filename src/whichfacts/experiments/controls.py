"""The baseline and its controls: other facts, parts of facts, and repeated sampling."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from whichfacts.core.conditions import (
    FULL,
    NONE,
    RANDOM,
    SAMPLED,
    SHUFFLED,
    Budget,
    Condition,
    ConditionPair,
    Experiment,
    Family,
    against_full,
    on_base,
)
from whichfacts.core.domain import Corpus, Domain
from whichfacts.core.errors import InputError, NotApplicable
from whichfacts.core.facts import ROOT, Fact
from whichfacts.core.hashing import rng_for
from whichfacts.core.prompts import Context, context_tokens
from whichfacts.experiments.steps import step
from whichfacts.experiments.topk import keep
from whichfacts.metrics import USAGE

BASELINE = Experiment(
    "baseline", "Does the model use the graph?", lambda domain: [NONE, FULL], metric="ktc_ref"
)


@step("none")
def none(context: Context, corpus: Corpus) -> Context:
    """No graph."""
    return context.showing(())


@step("full")
def full(context: Context, corpus: Corpus) -> Context:
    """The whole graph."""
    return context


TARGETED, MATCHED = Condition.of("targeted"), Condition.of("random_matched")
TARGETED_FACTS = 8

_CHOICE = 6  # facts to choose from, for each one that is to be matched


def _controls(domain: Domain) -> list[Condition]:
    return [Condition.of(domain.base), *on_base(domain, RANDOM, SHUFFLED, MATCHED), TARGETED]


def _pairs(ran: Sequence[Condition]) -> Iterator[ConditionPair]:
    """The real graph against each control, and a condition against a control matched to it."""
    yield from ((FULL, control) for control in (NONE, RANDOM, SHUFFLED, MATCHED))
    for condition in ran:
        base, last = Condition(condition.steps[:-1]), Condition(condition.steps[-1:])
        if base.steps and last in (RANDOM, SHUFFLED, MATCHED):
            yield base, condition


CONTROLS = Experiment(
    "controls",
    "Does it matter that the facts are relevant, and their labels right?",
    _controls,
    (Family("controls", _pairs, USAGE),),
)


@step("random")
def random_graph(context: Context, corpus: Corpus) -> Context:
    """As many facts of another problem. A donor with too few is topped up from the next."""
    borrowed = _foreign_facts(context, corpus, len(context.facts))
    pairs = zip(context.facts, borrowed, strict=False)
    return context.showing(replace(fact, slot=own.slot) for own, fact in pairs)


@step("random_matched")
def random_at_equal_tokens(context: Context, corpus: Corpus) -> Context:
    """Other problems' facts, of as nearly the same number of tokens as whole facts allow."""
    wanted = context_tokens(context.facts, context.style)
    # A subset sum. Each total keeps the first facts to reach it, so few donors are drawn on.
    totals: dict[int, tuple[Fact, ...]] = {0: ()}
    for fact in _foreign_facts(context, corpus, _CHOICE * len(context.facts)):
        size = context_tokens([fact], context.style)
        more = {t + size: (*facts, fact) for t, facts in totals.items() if t < wanted}
        totals = more | totals
        if wanted in totals:
            break
    nearest = min(totals, key=lambda total: (not total, abs(total - wanted)))
    return context.showing(replace(fact, slot=slot) for slot, fact in enumerate(totals[nearest]))


@step("shuffled", of_triples=True)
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


@step("targeted", of_triples=True)
def targeted(context: Context, corpus: Corpus) -> Context:
    """The eight most relevant facts, as explicit sentences."""
    return replace(keep(context, corpus, "semantic", Budget(TARGETED_FACTS)), style="explicit")


def _foreign_facts(context: Context, corpus: Corpus, n: int) -> list[Fact]:
    """Up to `n` facts that are not this problem's, from as few other problems as possible.

    They come from graphs as dense as the one shown, or short keywords would stand in for fields.
    """
    density = corpus.domain.density
    densest = max(map(density, context.facts), default=0)
    seen = set(context.problem.facts)
    borrowed: list[Fact] = []
    rng = rng_for(context.problem.id, "foreign")
    for facts in donor_graphs(context, corpus):
        if len(borrowed) >= n:
            break
        fresh = [fact for fact in facts if fact not in seen and density(fact) <= densest]
        seen.update(fresh)
        picks = rng.sample(range(len(fresh)), min(len(fresh), n - len(borrowed)))
        borrowed += [replace(fresh[i], edit="irrelevant") for i in sorted(picks)]
    if n and not borrowed:
        raise NotApplicable("no other problem has a fact that this one lacks")
    return borrowed


def donor_graphs(context: Context, corpus: Corpus) -> Iterator[tuple[Fact, ...]]:
    """The other problems' graphs, in the order in which this one borrows from them."""
    if len(corpus.problems) < 2:
        raise InputError(
            "The random, contradiction and distractor conditions borrow facts from another "
            "problem, and the data has only one. Add a second, or choose other conditions."
        )
    return (donor.facts for donor in corpus.donors(context.problem.id))


VARIANTS = tuple(map(Condition.of, ("entity_only", "relation_skeleton", "targeted")))

NECESSITY = Experiment(
    "necessity",
    "Which half of a fact does the work?",
    lambda domain: VARIANTS,
    (Family("necessity", against_full(*VARIANTS), USAGE),),
    metric="ktc_ref",
)


@step("entity_only", of_triples=True)
def entity_only(context: Context, corpus: Corpus) -> Context:
    """The objects without subjects, labels or roles."""
    objects = (Fact("", "", fact.object, slot=fact.slot) for fact in context.facts)
    return replace(context.showing(objects), style="entity")


@step("relation_skeleton", of_triples=True)
def relation_skeleton(context: Context, corpus: Corpus) -> Context:
    """The labels, with a typed placeholder for every entity."""
    if not any(fact.relation for fact in context.facts):
        raise NotApplicable("the edges have descriptions but no relation labels")
    masks = {name: name for name in (ROOT, *(fact.kind for fact in context.problem.facts)) if name}
    reserved = len(masks)

    def mask(name: str) -> str:
        return masks.setdefault(name, f"[entity {len(masks) - reserved + 1}]")

    def masked(fact: Fact) -> Fact:
        subject = mask(fact.subject)
        from_field = fact.role and ROOT in context.problem.anchors
        object_ = f"[{fact.role}]" if from_field else mask(fact.object)
        return replace(fact, subject=subject, object=object_, description="", edit="masked")

    return context.showing(map(masked, context.facts))


_TOP = [Condition.of("keep", "semantic", k) for k in (4, 8)]

SAMPLING = Experiment(
    "sampling",
    "Do the differences outlast sampling noise?",
    lambda domain: [c + SAMPLED for c in (NONE, FULL, RANDOM, *_TOP)],
)


@step("sampled")
def sampled(context: Context, corpus: Corpus) -> Context:
    """The same prompt in every replicate, decoded at a temperature."""
    return replace(context, sampled=True)
