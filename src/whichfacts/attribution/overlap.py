"""Word overlap between facts and answers. It orders a search, and never decides an answer."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from whichfacts.core import graph
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import plain
from whichfacts.core.text import terms, vocabulary
from whichfacts.metrics.meaning.tokens import keys, read

USUAL = 2 / 3

_PATH_ENDS = 6


def hints(problem: Problem, answers: Sequence[str], unaided: Iterable[str] = ()) -> list[float]:
    """How promising each fact is: most `answers` name it, or it leads to one that they name.

    Args:
        unaided: Answers from no facts. What they say too is owed to none.
    """
    facts = problem.facts
    counts = Counter(term for answer in answers for term in vocabulary(answer))
    said = {term for term, count in counts.items() if count >= USUAL * len(answers)}
    owed = said.difference(*map(vocabulary, unaided))
    named = [coverage(f.content, said) ** 2 if owed & terms(f.content) else 0.0 for f in facts]
    best = sorted((f for f in facts if named[f.slot] > 0.5), key=lambda f: -named[f.slot])
    # A question may be asked against the direction of a fact, and answered by its subject.
    asked = vocabulary(problem.question)
    subjects = [
        f.subject for f in facts if terms(f.subject) <= said and terms(f.subject) & owed - asked
    ]
    ends = [*graph.anchors(problem)[:_PATH_ENDS], *(f.node for f in best[:_PATH_ENDS])]
    linking = {
        fact.slot for fact in graph.on_paths(facts, ends if best else ends + subjects[:_PATH_ENDS])
    }
    return [max(share, 0.5 * (slot in linking)) for slot, share in enumerate(named)]


def only_omits(problem: Problem, answer: str, reply: str) -> bool:
    """Whether `reply` drops a name, number or word of the graph from `answer`, and adds none."""
    in_graph = frozenset[str]().union(*(terms(plain(fact)) for fact in problem.facts))

    def notable(text: str) -> frozenset[str]:
        return keys(
            token
            for place, token in enumerate(read(text))
            if token.kind in ("number", "negation")
            or token.key in in_graph
            or (token.kind == "name" and place > 0)
        )

    return bool(notable(answer) - keys(read(reply))) and notable(reply) <= keys(read(answer))


def coverage(phrase: str, said: Collection[str]) -> float:
    """The share of the terms of `phrase` among `said`; 0 if one of its numbers is missing."""
    wanted = terms(phrase)
    missing = [term for term in wanted if term not in said]
    if not wanted or any(term[0].isdigit() for term in missing):
        return 0.0
    return 1 - len(missing) / len(wanted)


def likeness(a: Fact, b: Fact) -> float:
    """How alike two facts read, from 0 to 1, which it is when they have the same content."""
    if terms(a.content) == terms(b.content):
        return 1.0
    one, other = terms(plain(a)), terms(plain(b))
    dice = 2 * len(one & other) / (len(one) + len(other) or 1)
    return dice / 3
