"""The style of a graph: its density, ontology and topology, apart and together."""

from dataclasses import replace
from itertools import product
from math import ceil

from whichfacts.core import graph
from whichfacts.core.conditions import BASES, MEDIUM, Budget, Condition, Experiment, Family, on_base
from whichfacts.core.domain import DENSITIES, Corpus
from whichfacts.core.errors import NotApplicable
from whichfacts.core.facts import ROOT, Fact
from whichfacts.core.prompts import Context
from whichfacts.experiments.steps import step
from whichfacts.experiments.topk import keep
from whichfacts.metrics import USAGE

LEVELS = SPARSE, _, DENSE = tuple(map(Condition.of, DENSITIES))

DENSITY = Experiment("density", "How much of the graph is needed?", lambda domain: LEVELS)


@step("sparse")
def sparse(context: Context, corpus: Corpus) -> Context:
    """The relations that the domain calls sparse, or else the most relevant quarter."""
    return _thinned(context, corpus, "sparse", share=0.25)


@step("medium")
def medium(context: Context, corpus: Corpus) -> Context:
    """The relations that the domain calls sparse or medium, or else the most relevant half."""
    return _thinned(context, corpus, "medium", share=0.5)


def _thinned(context: Context, corpus: Corpus, level: str, share: float) -> Context:
    density = corpus.domain.density
    if all(DENSITIES[density(fact)] == "dense" for fact in context.facts):
        return keep(context, corpus, "semantic", Budget(ceil(share * len(context.facts))))
    kept = [fact for fact in context.facts if density(fact) <= DENSITIES.index(level)]
    if not kept:
        raise NotApplicable(f"the graph has none of the relations of the {level} graph")
    return context.showing(kept)


@step("dense", of_triples=True)
def dense(context: Context, corpus: Corpus) -> Context:
    """Every fact as an expanded sentence."""
    return replace(context, style="expanded")


ONTOLOGIES = T1, T3 = Condition.of("t1"), Condition.of("t3")

ONTOLOGY = Experiment(
    "ontology", "Do finer labels help?", lambda domain: on_base(domain, *ONTOLOGIES)
)


@step("t1", of_triples=True)
def coarse(context: Context, corpus: Corpus) -> Context:
    """The T1 ontology: a few broad labels."""
    return _relabelled(context, corpus, "coarse")


@step("t3", of_triples=True)
def rich(context: Context, corpus: Corpus) -> Context:
    """The T3 ontology: labels that name a fact's part in the multi-hop chain."""
    return _relabelled(context, corpus, "rich")


def _relabelled(context: Context, corpus: Corpus, ontology: str) -> Context:
    labels = {relation.label: getattr(relation, ontology) for relation in corpus.domain.relations}
    if not any(labels.get(fact.relation) for fact in context.problem.facts):
        raise NotApplicable(f"the {corpus.domain.name} domain has no {ontology} relation labels")
    return context.showing(
        replace(fact, relation=labels.get(fact.relation) or fact.relation) for fact in context.facts
    )


TOPOLOGIES = TWO_HOP, FULL_PATH = Condition.of("2hop"), Condition.of("full_path")

TOPOLOGY = Experiment(
    "topology", "Which region of the graph helps?", lambda domain: on_base(domain, *TOPOLOGIES)
)


@step("2hop", of_triples=True)
def two_hop(context: Context, corpus: Corpus) -> Context:
    """The facts within two hops of the problem node, or of the question's entities."""
    starts = graph.anchors(context.problem)
    if not starts:
        raise NotApplicable("the question names no node of its graph to count hops from")
    return context.showing(graph.within_hops(context.facts, starts, 2))


@step("full_path", of_triples=True)
def full_path(context: Context, corpus: Corpus) -> Context:
    """The paths from the problem to its fields or outcome, or between the question's entities."""
    if corpus.domain.path_to == "fields" and ROOT in context.problem.anchors:
        return context.showing(_with_its_path(f, context.problem.facts) for f in context.facts)
    role = corpus.domain.outcome_role
    outcomes = [fact.node for fact in context.facts if role and fact.role == role]
    path = graph.on_paths(context.facts, [*graph.anchors(context.problem), *outcomes])
    if not path:
        raise NotApplicable("no path leads to an outcome or joins two entities of the question")
    return context.showing(path)


def _with_its_path(fact: Fact, row: tuple[Fact, ...]) -> Fact:
    """The fact with the way to it as its subject, as in "the problem > the intervention"."""
    parents = {field.kind: field.subject for field in row if field.kind}
    path = [fact.subject]
    while path[0] in parents:
        path.insert(0, parents.pop(path[0]))
    return replace(fact, subject=" > ".join(path))


_PAIRS = [
    (SPARSE, MEDIUM),
    (SPARSE, DENSE),
    *((a.on(base), b.on(base)) for base in BASES for a, b in (ONTOLOGIES, TOPOLOGIES)),
]

STRUCTURE = Experiment(
    "structure",
    "Which style of graph is best?",
    lambda domain: [a + b + c for a, b, c in product(TOPOLOGIES, LEVELS, ONTOLOGIES)],
    (Family("structure", lambda ran: _PAIRS, USAGE),),
)
