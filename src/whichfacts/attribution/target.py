"""The target: the answer that is to be explained, and the test of whether a reply gives it."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import combinations

from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.text import contains, is_short, terms, words
from whichfacts.metrics.meaning import Sameness, answer_match, declines
from whichfacts.metrics.meaning.stance import is_adverse
from whichfacts.metrics.meaning.tokens import keys, read
from whichfacts.metrics.referee import Referee, entities

_SOURCES = {"gold": "gold answers", "recorded": "a recorded `response`"}

FIRM = 0.8
"""The share of the full graph's replies that must name an entity for it to be their answer."""

_ASKS_FOR_A_NAME = frozenset(["who", "whom", "which"])
_MAY_ASK_FOR_A_NAME = frozenset(["what", "when", "where", "name", "list"])
_ASKS_FOR_A_STATEMENT = frozenset(["how", "why", "happen", "happens", "happened", "effect"])


@dataclass(frozen=True)
class TargetAnswer:
    """An answer to explain.

    Attributes:
        answers: Its wordings; none if it is all that the full graph's replies say.
        test: Whether a reply gives it.
    """

    answers: tuple[str, ...]
    test: Callable[[str], Awaitable[Sameness]]


def wordings(problem: Problem, target: str | None) -> tuple[str, ...] | None:
    """The answers of which `target` asks for any; empty if the problem has none such."""
    if target == "gold":
        return problem.answers
    if target == "recorded":
        response = problem.response
        return (response,) if response.strip() else ()
    return None if target is None else (target,)


def checked_target(target: object, problems: Sequence[Problem]) -> str | None:
    """`target` as text, if it stands for something in at least one of `problems`."""
    if target is None:
        return None
    # Inspect reads `-T target=1999` as a number, and splits a value at its commas.
    text = (",".join(map(str, target)) if isinstance(target, list) else str(target)).strip()
    if not text:
        raise InputError("The target is blank. Give an answer's text, gold or recorded.")
    if not any(wordings(problem, text) for problem in problems):
        raise InputError(
            f"No problem has {_SOURCES.get(text, 'an answer')}, which the target {text!r} needs. "
            "Add them to the data, or give the answer's text as the target."
        )
    return text


async def whole_answer(
    problem: Problem, references: Sequence[str], referee: Referee
) -> TargetAnswer:
    """What the most of `references` say, in its plainest wording."""
    sizes = Counter[str]()
    for text, count in sorted(Counter(references).items(), key=lambda item: len(item[0])):
        for leader in sizes:
            if await referee.same(leader, text) == "same":
                sizes[leader] += count
                break
        else:
            sizes[text] = count
    ((usual, _),) = sizes.most_common(1)
    return TargetAnswer((), partial(_same_as, problem, usual, referee))


def given_answer(problem: Problem, answers: Sequence[str], referee: Referee) -> TargetAnswer:
    """Any of `answers`. A reply has to contain a short one, but say the same as a long one."""
    if len(answers) == 1 and (not is_short(answers[0]) or declines(problem.question, answers[0])):
        return TargetAnswer(tuple(answers), partial(_same_as, problem, answers[0], referee))
    return gold_answer(answers, referee)


def gold_answer(answers: Sequence[str], referee: Referee) -> TargetAnswer:
    """A right answer, where `answers` are the gold ones."""
    return TargetAnswer(tuple(answers), lambda reply: referee.right(reply, answers))


def named_answer(
    problem: Problem, references: Sequence[str], referee: Referee
) -> TargetAnswer | None:
    """The entities that nearly all `references` name, if the question asks for nothing more.

    A small model often answers "Ada Okafor" and adds details that change with the order of facts.
    """
    question = problem.question
    candidates = new_entities(problem)

    def named(reply: str) -> frozenset[str]:
        said = (name for name in candidates if contains(reply, name))
        return frozenset(name for name in said if answer_match(question, reply, [name]))

    counts = Counter(name for reply in references for name in named(reply))
    usual = [name for name in candidates if counts[name] >= FIRM * len(references)]
    if not usual or not _asks_for_names(problem, references):
        return None

    async def test(reply: str) -> Sameness:
        if not named(reply).issuperset(usual):
            return "different"
        if reply in references:
            return "same"
        # The same names may stand in the opposite statement.
        alike = [other for other in references if _marks(other) == _marks(reply)]
        if not alike:
            return "unsure"
        twins = [other for other in alike if _particulars(other) == _particulars(reply)]
        opposed = twins and await referee.same(min(twins, key=len), reply) == "different"
        return "unsure" if opposed else "same"

    return TargetAnswer((" and ".join(usual),), test)


def _marks(reply: str) -> frozenset[str]:
    return keys(t for t in read(reply) if t.kind in ("negation", "symbol") or is_adverse(t))


def _particulars(reply: str) -> frozenset[str]:
    return keys(token for token in read(reply) if token.kind in ("name", "number"))


def _asks_for_names(problem: Problem, references: Sequence[str]) -> bool:
    """After "what", only replies that differ in more than wording show that the rest is detail."""
    asked = words(problem.question)
    wanted = [word for word in asked if word in _ASKS_FOR_A_NAME | _MAY_ASK_FOR_A_NAME]
    if not wanted or _ASKS_FOR_A_STATEMENT.intersection(asked) or "do" in asked[2:]:
        return False
    if len(wanted) > 1 and "and" in asked:
        return False
    by_words = Referee(problem, entailment=False)
    return wanted[0] in _ASKS_FOR_A_NAME or any(
        by_words.same_offline(a, b) == "different" for a, b in combinations(references, 2)
    )


async def _same_as(problem: Problem, answer: str, referee: Referee, reply: str) -> Sameness:
    outcome = "same" if reply == answer else await referee.same(answer, reply)
    if outcome != "unsure":
        return outcome
    # A reply that says less may agree with the answer, but it has lost a part of it.
    named = (name for name in new_entities(problem) if contains(answer, name))
    return "different" if any(terms(name).isdisjoint(terms(reply)) for name in named) else "unsure"


@lru_cache(maxsize=64)
def new_entities(problem: Problem) -> list[str]:
    """The graph's entities that the question does not name."""
    return [name for name in entities(problem) if not contains(problem.question, name)]
