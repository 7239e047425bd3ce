"""From one row of a table of fields to its facts."""

from collections.abc import Mapping, Sequence

from whichfacts.core.domain import ROOT, Domain, Relation
from whichfacts.core.facts import Fact
from whichfacts.core.text import terms


def facts_from_fields(values: Mapping[str, Sequence[str]], domain: Domain) -> tuple[Fact, ...]:
    """The graph of one row, in the order of the domain's relations.

    Args:
        values: The objects of each relation, by label, without placeholders.
    """
    facts: list[Fact] = []
    fields = {terms(v) for r in domain.relations if r.subject for v in values.get(r.label, ())}
    for relation in domain.relations:
        for value in values.get(relation.label, ()):
            if not relation.subject and terms(value) in fields:
                continue  # a keyword that restates a field would outlive that fact's removal
            subject = _parent(relation, values, domain) or _most_overlapping(value, facts)
            facts.append(Fact(subject, relation.label, value, relation.role, kind=relation.kind))
    return tuple(dict.fromkeys(facts))


def _parent(relation: Relation, values: Mapping[str, Sequence[str]], domain: Domain) -> str:
    """The nearest field up the chain that this row has, so that the chain closes over gaps."""
    by_kind = {other.kind: other for other in domain.relations if other.kind}
    subject = relation.subject
    while subject in by_kind and not values.get(by_kind[subject].label):
        subject = by_kind[subject].subject
    return subject


def _most_overlapping(value: str, facts: Sequence[Fact]) -> str:
    """The field sharing most terms with `value`; on a tie, the one with fewest other terms."""
    wanted = terms(value)
    best = max(
        (fact for fact in facts if fact.kind and wanted & terms(fact.object)),
        key=lambda fact: (len(wanted & terms(fact.object)), -len(terms(fact.object))),
        default=None,
    )
    return best.kind if best else ROOT
