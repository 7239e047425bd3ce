"""A small planted graph of films, and questions whose evidence is known by construction."""

import json
import random

from whichfacts.core.facts import Fact, Problem

RELATIONS = {"director": ("maker", 12), "composer": ("tuner", 12), "studio": ("house", 6)}
"""Each relation, the unrelated word by which questions ask for it, and its number of objects."""


def graph(relations=RELATIONS):
    rng = random.Random(0)
    return [
        Fact(f"Film{n}", relation, f"{relation[0].upper()}{rng.randrange(objects)}")
        for n in range(36)
        for relation, (_, objects) in relations.items()
    ]


def chains(n):
    """Two-hop questions in slang, which only learning can map to the relations."""
    facts, rng, problems = graph(), random.Random(1), {}
    while len(problems) < n:
        first = rng.choice([fact for fact in facts if fact.relation != "studio"])
        wanted = rng.choice([relation for relation in RELATIONS if relation != first.relation])
        films = {fact.subject for fact in facts if fact.object == first.object}
        last = [fact for fact in facts if fact.subject in films and fact.relation == wanted]
        gold = [fact for fact in facts if fact.object == first.object] + last
        question = f"which {RELATIONS[wanted][0]} goes with {first.object}?"
        answers = tuple(dict.fromkeys(fact.object for fact in last))
        own = tuple(rng.sample(facts, len(facts)))
        problems[question] = Problem(question, question, own, answers, gold=tuple(gold))
    return list(problems.values())


def triples(facts):
    return [[fact.subject, fact.relation, fact.object] for fact in facts]


def lines(problems, labels=("gold", "answers")):
    """The problems as JSON Lines, with these labels alone."""
    records = (
        {"question": p.question, "triples": triples(p.facts)}
        | {name: {"gold": triples(p.gold), "answers": p.answers}[name] for name in labels}
        for p in problems
    )
    return "".join(json.dumps(record) + "\n" for record in records)
