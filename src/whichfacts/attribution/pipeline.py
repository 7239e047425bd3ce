"""Explaining any function from facts to an answer."""

from collections.abc import Awaitable, Callable, Iterable
from inspect import isawaitable
from typing import TypeVar

from whichfacts.attribution.calls import CallFailed, Subset, shown_facts
from whichfacts.attribution.procedure import DEFAULT_BUDGET, explain_problem
from whichfacts.core.encoders import DEFAULT_ENCODER
from whichfacts.core.errors import InputError, whole_number
from whichfacts.core.explanation import Explanation
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest
from whichfacts.core.passages import check_size, parse_items
from whichfacts.metrics.referee import Referee

T = TypeVar("T")


async def explain(
    question: str,
    triples: Iterable[T],
    answer: Callable[[list[T]], Awaitable[str]],
    *,
    budget: int = DEFAULT_BUDGET,
    target: str | Iterable[str] | None = None,
    encoder: str | None = DEFAULT_ENCODER,
) -> Explanation:
    """Find which of `triples` the answer to `question` depends on, by withholding them.

    Args:
        question: Read only to tell what an answer could have taken from it.
        triples: Each is `(subject, relation, object)`, a mapping with those keys (and perhaps
            `description` and `role`), a `Fact`, or a passage as `prune` takes it.
            The result's indices refer to their order.
        answer: Your model or pipeline. It gets some of the triples, as they were given and in
            varying order, and may be awaited several times at once. An exception or an empty
            answer is a failed call: it is counted and tried again, and is never evidence.
        budget: The most calls of `answer`.
        target: The answer to explain in place of the full graph's: a text, such as a recorded
            reply, or several of which any will do, such as the gold answers. If the full graph
            does not give it, the result says which facts are `blocking`.
        encoder: `none` loads no entailment model, and compares answers by their words alone.

    Raises:
        InputError: A triple is malformed, `budget` is not positive, `target` is blank, or
            `answer` is not async.
    """
    budget = whole_number("budget", budget)
    if not callable(answer):
        raise InputError(f"answer must be an async function of a list of triples; got {answer!r}.")
    wordings = None if target is None else _wordings(target)
    items = list(triples)
    parsed = parse_items(items)
    given, facts = [items[index] for index in parsed], list(parsed.values())
    check_size(facts)
    problem = Problem(digest(question)[:12], question, tuple(facts))

    async def answerer(subset: Subset, replicate: int) -> str:
        shown = [given[fact.slot] for fact in shown_facts(problem, subset, replicate)]
        try:
            pending = answer(shown)
            text = await pending if isawaitable(pending) else None
        except Exception as error:
            raise CallFailed(f"{type(error).__name__}: {error}") from error
        if not isawaitable(pending):
            raise InputError("answer must be an async function. Define it with `async def`.")
        if text is None or not str(text).strip():
            raise CallFailed("the answer is empty")
        return str(text)

    referee = Referee(problem, entailment=encoder not in (None, "none"), brief_only=False)
    return await explain_problem(problem, answerer, budget, target=wordings, referee=referee)


def _wordings(target: str | Iterable[str]) -> tuple[str, ...]:
    single = isinstance(target, str) or not isinstance(target, Iterable)
    wordings = tuple(str(text).strip() for text in ([target] if single else target))
    if not (wordings and all(wordings)):
        raise InputError(f"target must be an answer, or a list of answers; got {target!r}.")
    return wordings
