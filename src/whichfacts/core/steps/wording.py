"""Steps that keep the facts and change how they are put to the model."""

from dataclasses import replace

from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.domain import ROOT
from whichfacts.core.facts import Fact
from whichfacts.errors import NotApplicable


def dense(context: Context, corpus: Corpus) -> Context:
    """Every fact as an expanded sentence."""
    return replace(context, style="expanded")


def coarse(context: Context, corpus: Corpus) -> Context:
    """The T1 ontology: a few broad labels."""
    return _relabelled(context, corpus, "coarse")


def rich(context: Context, corpus: Corpus) -> Context:
    """The T3 ontology: labels that name a fact's part in the multi-hop chain."""
    return _relabelled(context, corpus, "rich")


def entity_only(context: Context, corpus: Corpus) -> Context:
    """The objects without subjects, labels or roles."""
    objects = (Fact("", "", fact.object, slot=fact.slot) for fact in context.facts)
    return replace(context.showing(objects), style="entity")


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


def sampled(context: Context, corpus: Corpus) -> Context:
    """The same prompt in every replicate, decoded at a temperature."""
    return replace(context, sampled=True)


def _relabelled(context: Context, corpus: Corpus, ontology: str) -> Context:
    labels = {relation.label: getattr(relation, ontology) for relation in corpus.domain.relations}
    if not any(labels.get(fact.relation) for fact in context.problem.facts):
        raise NotApplicable(f"the {corpus.domain.name} domain has no {ontology} relation labels")
    return context.showing(
        replace(fact, relation=labels.get(fact.relation) or fact.relation) for fact in context.facts
    )
