"""One problem from start to end: settle which answer is to be explained, and explain it."""

from collections.abc import Sequence
from dataclasses import replace
from math import comb

from whichfacts.attribution import aims
from whichfacts.attribution.aims import Aim
from whichfacts.attribution.calls import MOST_REFERENCES, Answerer, Calls
from whichfacts.attribution.inquiry import FRESH_REFERENCES, TOO_NOISY, Inquiry, Result
from whichfacts.attribution.likelihood import Scorer
from whichfacts.attribution.obstacles import find_obstacles
from whichfacts.attribution.text_signal import TextSignal
from whichfacts.attribution.verification import FEWEST_ANSWERS, Verification, answers_needed
from whichfacts.core.explanation import Explanation, Finding
from whichfacts.core.facts import Problem
from whichfacts.core.prompts import context_tokens
from whichfacts.core.text import vocabulary
from whichfacts.metrics.meaning import declines
from whichfacts.metrics.referee import Referee

DEFAULT_BUDGET = 64
FIRST_REFERENCES = 3
AGREEMENT = 2 / 3
"""The share of the full graph's replies that must say the same for that to be its answer."""

_DECLINED = "with the full graph the model refuses, or says that it does not know"


def least_budget(size: int) -> int:
    """The calls for the noise floor, the no-graph answer, finding one fact, and verifying."""
    return FIRST_REFERENCES + FRESH_REFERENCES + 1 + size.bit_length() + FEWEST_ANSWERS


def most_rulings(budget: int) -> int:
    """The most questions to a referee: the references among themselves, each reply for two aims."""
    return comb(MOST_REFERENCES, 2) + 2 * budget


def hindrance(problem: Problem, budget: int, target: Sequence[str] | None = None) -> str:
    """Why no call would be made for `problem`, if so."""
    size = len(problem.facts)
    if not size:
        return "the problem has no facts"
    if target is not None and not target:
        return "the problem has no such answer as the target asks for"
    if budget < least_budget(size):
        return f"the budget is too small: {size} facts take at least {least_budget(size)} calls"
    return ""


async def explain_problem(
    problem: Problem,
    answerer: Answerer,
    budget: int = DEFAULT_BUDGET,
    scorer: Scorer | None = None,
    style: str = "plain",
    *,
    target: Sequence[str] | None = None,
    referee: Referee | None = None,
) -> Explanation:
    """Explain an answer to `problem` in at most `budget` calls of `answerer` and `scorer`.

    Args:
        scorer: With one, the signal is `likelihood`. Verification always uses generated answers.
        style: The verbalizer by which tokens are counted.
        target: The answer to explain, in any of these wordings. By default, the full graph's.
        referee: Says what replies mean. By default, words and the entailment model do.
    """
    calls = Calls(answerer, len(problem.facts), budget)
    referee = referee or Referee(problem, brief_only=False)
    if reason := hindrance(problem, budget, target) or await _start(problem, calls, target):
        result = Result(calls.everything, Verification("inconclusive", reason), tuple(target or ()))
    elif target:
        result = await _explain_target(problem, calls, scorer, target, referee)
    else:
        result = await _explain_own(problem, calls, scorer, referee)
    return _explanation(problem, result, style, calls)


def unexplained(problem: Problem, reason: str, style: str = "plain") -> Explanation:
    """The record of a problem that was never finished, which keeps its whole graph."""
    everything = frozenset(range(len(problem.facts)))
    return _explanation(problem, Result(everything, Verification("inconclusive", reason)), style)


def _explanation(
    problem: Problem, result: Result, style: str, calls: Calls | None = None
) -> Explanation:
    references = calls.answers[calls.everything] if calls else []
    check = result.check
    kept = [problem.facts[slot] for slot in result.subset]
    return Explanation(
        id=problem.id,
        question=problem.question,
        signal="likelihood" if result.scored else "text",
        verdict=check.outcome,
        reason=check.reason,
        candidate=tuple(sorted(result.subset)),
        exhaustive=result.exhaustive,
        facts=result.facts or tuple(map(Finding, problem.facts)),
        calls=calls.made if calls else 0,
        failed_calls=len(calls.failures) if calls else 0,
        full_answer=result.full_answer or next(iter(references), ""),
        pruned_answer=result.pruned_answer,
        full_tokens=context_tokens(problem.facts, style),
        kept_tokens=context_tokens(kept if check.outcome == "verified" else problem.facts, style),
        target=result.target,
    )


async def _start(problem: Problem, calls: Calls, target: Sequence[str] | None) -> str:
    """Ask with the full graph and with none, or say why there is nothing to explain."""
    references = await calls.ask(calls.everything, FIRST_REFERENCES)
    if len(references) < FIRST_REFERENCES:
        return f"calls with the full graph failed: {calls.failures[-1]}"
    if not target and all(declines(problem.question, reply) for reply in references):
        return _DECLINED
    if len(set(map(vocabulary, references))) > 1:
        await calls.ask(calls.everything, calls.references_wanted)
    await calls.ask(frozenset())
    return ""


async def _explain_own(
    problem: Problem, calls: Calls, scorer: Scorer | None, referee: Referee
) -> Result:
    """Explain all that the full graph's replies say or, failing that, the answer within them."""
    question, references = problem.question, calls.answers[calls.everything]
    whole = await _judged(problem, calls, await aims.whole_answer(problem, references, referee))
    if any(declines(question, reply) for reply in whole.giving(references)):
        return Result(calls.everything, Verification("inconclusive", _DECLINED))
    result = await Inquiry(problem, whole, scorer, AGREEMENT).run()
    if result.check.outcome == "verified" or calls.left <= answers_needed(calls.budget):
        return result
    if problem.answers:
        gold = await _judged(problem, calls, aims.gold_answer(problem, problem.answers, referee))
        if gold.share(calls.everything) >= 0.5:
            return await Inquiry(problem, gold, scorer).run()
    if result.check.reason == TOO_NOISY and (
        named := aims.named_answer(problem, references, referee)
    ):
        return await Inquiry(problem, await _judged(problem, calls, named), scorer, AGREEMENT).run()
    return result


async def _explain_target(
    problem: Problem, calls: Calls, scorer: Scorer | None, target: Sequence[str], referee: Referee
) -> Result:
    """Explain `target` in the full graph or, if that does not give it, in the most that does."""
    is_gold = tuple(target) == problem.answers
    aim = (aims.gold_answer if is_gold else aims.given_answer)(problem, target, referee)
    text, everything = await _judged(problem, calls, aim), calls.everything
    if text.share(everything) >= 0.5:
        return await Inquiry(problem, text, scorer).run()
    if text.share(everything, "different") < 0.5:
        reason = "it cannot be told whether the full graph's answers give the target"
        return Result(everything, Verification("inconclusive", reason), aim.answers)

    references = calls.answers[everything]
    wrong = references[text.outcomes(references).index("different")]
    found = await find_obstacles(problem, text)
    rest = everything - found.withheld
    result = Result(rest, found.check, aim.answers, pruned_answer=text.typical(found.check.answers))
    if found.check.outcome != "verified":
        return replace(result, full_answer=wrong)
    with calls.within(rest):
        if rest and calls.left >= least_budget(len(rest)):
            narrowed = await Inquiry(problem, text, None).run()
            result = narrowed if narrowed.check.outcome == "verified" else result
    facts = list(result.facts or map(Finding, problem.facts))
    for slot in found.withheld:
        facts[slot] = Finding(
            problem.facts[slot], "blocking" if slot in found.blocking else "undecided"
        )
    return replace(result, facts=tuple(facts), full_answer=wrong, exhaustive=False)


async def _judged(problem: Problem, calls: Calls, aim: Aim) -> TextSignal:
    text = TextSignal(problem, calls, aim)
    await text.ask(calls.everything, 0)
    return text
