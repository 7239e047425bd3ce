"""Write the demo's problems: questions on a battery graph whose every name is invented.

python examples/generate_batteries.py logs/generated-batteries.jsonl

The data is generated from a seed and says nothing true about batteries. No model can remember an
answer, so a right one was read from the context.
"""

import json
import random
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

PROBLEMS, MATERIALS_PER_PROBLEM = 120, 4

STARTS = ("Vel", "Tor", "Zan", "Kel", "Mor", "Bra", "Dul", "Fen", "Gal", "Nor", "Sar", "Lum")
MIDDLES = ("a", "i", "o", "u", "ar", "en", "il", "os", "ur", "em", "ov")
FAILURES = ("cracking", "corrosion", "swelling", "dendrites", "dissolution", "overheating")
MECHANISMS = ("trapping oxygen", "binding water", "absorbing strain", "blocking electrons")

# A question about the subject of a fact, and that fact's relation.
QUESTIONS = (
    ("What is the coating of {}?", "has the coating"),
    ("What is the electrolyte of {}?", "has the electrolyte"),
    ("Which cell is {} used in?", "is used in the cell"),
    ("Who is the supplier of {}?", "has the supplier"),
)

Fact = dict[str, str]


def names(rng: random.Random, ending: str) -> Iterator[str]:
    """Invented names, none of them twice."""
    stems = ["".join(parts) for parts in product(STARTS, MIDDLES)]
    return (stem + ending for stem in rng.sample(stems, len(stems)))


def materials(rng: random.Random) -> Iterator[list[Fact]]:
    """The facts about each material and its coating."""
    kinds = (names(rng, ending) for ending in ("nite", "dex", "lyte", "tron", "co"))
    for material, coating, electrolyte, cell, supplier in zip(*kinds, strict=True):
        facts = (
            (material, "is used in the cell", cell, "system"),
            (material, "has the electrolyte", electrolyte, "component"),
            (material, "fails by", rng.choice(FAILURES), "failure"),
            (material, "has the coating", coating, "intervention"),
            (coating, "works through", rng.choice(MECHANISMS), "mechanism"),
            (coating, "has the supplier", supplier, "concept"),
        )
        yield [dict(zip(("subject", "relation", "object", "role"), f, strict=True)) for f in facts]


def problems(seed: int = 0) -> Iterator[dict[str, object]]:
    """Each asks about a material or its coating, whose facts are shuffled among others."""
    rng = random.Random(seed)
    graph = list(materials(rng))
    for number, own in enumerate(graph[:PROBLEMS]):
        question, relation = QUESTIONS[number % len(QUESTIONS)]
        gold = next(fact for fact in own if fact["relation"] == relation)
        others = rng.sample([facts for facts in graph if facts != own], MATERIALS_PER_PROBLEM - 1)
        facts = [fact for some in (own, *others) for fact in some]
        yield {
            "id": f"generated-{number + 1}",
            "question": question.format(gold["subject"]),
            "answer": gold["object"],
            "triples": rng.sample(facts, len(facts)),
            "gold": [gold],
        }


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text("".join(json.dumps(one) + "\n" for one in problems()), encoding="utf-8")
    print(f"Generated {PROBLEMS} problems about invented materials in {out}.")
