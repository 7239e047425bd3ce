"""`explain`: which facts the answer to one problem depends on.

1. Ask with the full graph a few times, and with no facts.
2. Settle the target: the answer that was asked for, or else what those replies say (`target`).
3. Ablate facts until a small subset still gives it (`search`), by the replies' text
   (`text_signal`) or by its probability (`likelihood`).
4. Verify that subset on fresh replicates (`verification`), and give each fact a verdict.

Where the full graph misses the target, step 3 starts from a part that gives it, and the blocking
facts are looked for afterwards.
A long answer is explained claim by claim (`long_answer`).
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from math import comb
from typing import Any, TypeVar

from whichfacts.attribution.ablations import (
    MOST_REFERENCES,
    Ablations,
    Answerer,
    CallFailed,
    Subset,
    shown_facts,
)
from whichfacts.attribution.likelihood import LogProbs
from whichfacts.attribution.long_answer import LongAnswer
from whichfacts.attribution.search import (
    FRESH_REFERENCES,
    TOO_NOISY,
    UNCLEAR,
    Attribution,
    SubsetSearch,
    hints,
    shrink,
)
from whichfacts.attribution.sentences import FactAnswerer, with_sentences
from whichfacts.attribution.target import (
    TargetAnswer,
    given_answer,
    gold_answer,
    named_answer,
    whole_answer,
)
from whichfacts.attribution.text_signal import TextSignal
from whichfacts.attribution.verification import (
    ASK_A_JUDGE,
    FEWEST_ANSWERS,
    Verification,
    answers_needed,
)
from whichfacts.core.encoders import DEFAULT_ENCODER
from whichfacts.core.errors import InputError, whole_number
from whichfacts.core.explanation import Explanation, Finding
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.hashing import digest
from whichfacts.core.items import as_given, check_size, parse_items
from whichfacts.core.prompts import context_tokens, plain
from whichfacts.core.text import is_short, terms, vocabulary
from whichfacts.metrics.claims import closest, is_long
from whichfacts.metrics.meaning import declines
from whichfacts.metrics.referee import Referee

DEFAULT_BUDGET = 64
FIRST_REFERENCES = 3
AGREEMENT = 2 / 3
"""The share of the full graph's replies that must say the same for that to be its answer."""
STARTS = 2
"""How many subsets that give a missed target are searched, until one is verified."""
MOST_BLOCKING = 6

_DECLINED = "with the full graph the model refuses, or says that it does not know"
_NOT_FOUND = "neither the full graph nor any subgraph that was tried gives the target"

T = TypeVar("T")


async def explain(
    question: str,
    triples: Iterable[T],
    answer: Callable[[list[T]], Awaitable[str]],
    *,
    budget: int = DEFAULT_BUDGET,
    target: str | Iterable[str] | None = None,
    encoder: str | None = DEFAULT_ENCODER,
    sentences: bool = False,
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
        sentences: Go on to the sentences of the kept passages, with the calls that are left.
            `answer` then also gets copies of those passages with a shorter text.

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

    async def answer_from(facts: list[Fact], replicate: int) -> str:
        shown = [as_given(given[fact.slot], fact) for fact in facts]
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
    options = {"target": wordings, "referee": referee}
    return await explain_facts(problem, answer_from, budget, sentences=sentences, **options)


async def explain_facts(
    problem: Problem, answer: FactAnswerer, budget: int, *, sentences: bool, **options: Any
) -> Explanation:
    """`explain_problem` with these `options`, and then the `sentences` of what that keeps."""

    async def answerer(subset: Subset, replicate: int) -> str:
        return await answer(shown_facts(problem, subset, replicate), replicate)

    found = await explain_problem(problem, answerer, budget, **options)
    if not sentences:
        return found
    by_text: dict[str, Any] = options | {"scorer": None, "target": found.target or None}
    again = partial(explain_problem, budget=budget - found.calls, **by_text)
    return await with_sentences(found, problem, answer, again)


async def explain_problem(
    problem: Problem,
    answerer: Answerer,
    budget: int = DEFAULT_BUDGET,
    scorer: LogProbs | None = None,
    style: str = "plain",
    *,
    target: Sequence[str] | None = None,
    referee: Referee | None = None,
    insists: bool = False,
) -> Explanation:
    """Explain an answer to `problem` in at most `budget` calls of `answerer` and `scorer`.

    Args:
        scorer: With one, the signal is `likelihood`. Verification always uses generated answers.
        style: The verbalizer by which tokens are counted.
        target: The answer to explain, in any of these wordings. By default, the full graph's.
        referee: Says what replies mean. By default, words and the entailment model do.
        insists: Use `scorer` for a long answer too. A subset can keep most of such an answer's
            probability and lose a claim, so by default its calls go to generated answers.
    """
    ablations = Ablations(answerer, len(problem.facts), budget)
    referee = referee or Referee(problem, brief_only=False)
    reason = reason_to_skip(problem, budget, target) or await _ask_references(
        problem, ablations, target
    )
    if not (reason or insists) and _is_by_claims(ablations.references, target):
        scorer = None
    if reason:
        found = _inconclusive(problem, reason, target)
    elif target:
        found = await _explain_target(problem, ablations, scorer, target, referee)
    else:
        found = await _explain_own_answer(problem, ablations, scorer, referee)
    return replace(
        _explanation(problem, found, style),
        calls=ablations.calls_made,
        failed_calls=len(ablations.failures),
        full_answer=found.full_answer or next(iter(ablations.references), ""),
    )


async def _ask_references(
    problem: Problem, ablations: Ablations, target: Sequence[str] | None
) -> str:
    """Ask with the full graph and with none, or say why there is nothing to explain."""
    references = await ablations.ask(ablations.everything, FIRST_REFERENCES)
    if len(references) < FIRST_REFERENCES:
        return f"calls with the full graph failed: {ablations.failures[-1]}"
    if not target and all(declines(problem.question, reply) for reply in references):
        return _DECLINED
    if len(set(map(vocabulary, references))) > 1:
        await ablations.ask(ablations.everything, ablations.references_wanted)
    await ablations.ask(frozenset())
    return ""


async def _explain_own_answer(
    problem: Problem, ablations: Ablations, scorer: LogProbs | None, referee: Referee
) -> Attribution:
    """Explain all that the full graph's replies say or, failing that, the answer within them."""
    references = ablations.references
    long = None
    if _is_by_claims(references):
        usual = max(filter(is_long, references), key=references.count)
        long = await LongAnswer.of(usual, references, referee)
    target = (
        TargetAnswer((), long.test) if long else await whole_answer(problem, references, referee)
    )
    whole = await _signal(problem, ablations, target)
    if any(declines(problem.question, reply) for reply in whole.giving(references)):
        return _inconclusive(problem, _DECLINED)
    found = await _with_claims(await SubsetSearch(whole, scorer, AGREEMENT).run(), whole, long)
    if found.verification.verified or ablations.calls_left <= answers_needed(ablations.budget):
        return found
    if problem.answers and not _is_by_claims(references, problem.answers):
        gold = await _signal(problem, ablations, gold_answer(problem.answers, referee))
        if gold.share(ablations.everything) >= 0.5:
            return await SubsetSearch(gold, scorer).run()
    if found.verification.reason in (TOO_NOISY, UNCLEAR):
        named = named_answer(problem, references, referee)
        if named:
            text = await _signal(problem, ablations, named)
            return await SubsetSearch(text, scorer, AGREEMENT).run()
    return found


async def _explain_target(
    problem: Problem,
    ablations: Ablations,
    scorer: LogProbs | None,
    answers: Sequence[str],
    referee: Referee,
) -> Attribution:
    """Explain a target that was asked for, in any of the wordings `answers`."""
    long, references = None, ablations.references
    if _is_by_claims(references, answers):
        long = await LongAnswer.of(closest(answers, references[0]), references, referee)
        target = TargetAnswer((long.text,), long.test)
    elif tuple(answers) == problem.answers:
        target = gold_answer(answers, referee)
    else:
        target = given_answer(problem, answers, referee)
    text = await _signal(problem, ablations, target)
    if text.share(ablations.everything) >= 0.5:
        found = await SubsetSearch(text, scorer).run()
    elif text.share(ablations.everything, "different") >= 0.5:
        found = await _explain_missed_target(text)
    else:
        reason = f"it cannot be told whether the full graph's answers give the target{ASK_A_JUDGE}"
        found = _inconclusive(problem, reason, answers)
    return await _with_claims(found, text, long)


def _is_by_claims(references: Sequence[str], target: Sequence[str] | None = None) -> bool:
    """Whether most replies are long or, if a target was given, it is long or a sentence in them."""
    mostly_long = 2 * sum(map(is_long, references)) > len(references)
    if not target:
        return mostly_long
    return not any(map(is_short, target)) and (mostly_long or all(map(is_long, target)))


async def _with_claims(
    found: Attribution, text: TextSignal, long: LongAnswer | None
) -> Attribution:
    """`found`, and what each claim rests on: in its subset if that is verified, or in the graph."""
    everything, verified = text.ablations.everything, found.verification.verified
    if not long or not (verified or text.share(everything) >= 0.5):
        return found
    await text.judge_answers()
    likely = hints(text.problem, [long.text])
    facts = sorted(found.subset if verified else everything, key=lambda slot: (-likely[slot], slot))
    shown = found.full_answer if found.target else long.text
    return replace(found, claims=await long.findings(text, facts), full_answer=shown)


async def _explain_missed_target(text: TextSignal) -> Attribution:
    """Find few facts that give the target and then, with the calls left, what blocks it."""
    problem, ablations = text.problem, text.ablations
    wrong = ablations.references[text.outcomes(ablations.references).index("different")]
    suspects = hints(problem, ablations.references)
    found, start = await _facts_giving_target(text, suspects)
    if not found.verification.verified:
        return replace(found, findings=(), full_answer=wrong, exhaustive=False)
    blocking = await _blocking_facts(text, ablations.everything - start, suspects)
    rest = ablations.everything - blocking
    if blocking and rest != start and ablations.calls_left >= least_budget(len(rest)):
        wider = await _explain_within(text, rest)
        if wider.verification.verified and len(wider.subset) <= len(found.subset):
            found, start = wider, rest
    findings = [
        found.findings[slot]
        if slot in start
        else Finding(fact, "blocking" if slot in blocking else "undecided")
        for slot, fact in enumerate(problem.facts)
    ]
    return replace(found, findings=tuple(findings), full_answer=wrong, exhaustive=False)


async def _facts_giving_target(
    text: TextSignal, suspects: list[float]
) -> tuple[Attribution, Subset]:
    """The explanation within the first promising subset that gives the target, and that subset."""
    ablations = text.ablations
    found = _inconclusive(text.problem, _NOT_FOUND, text.target.answers)
    start, starts = ablations.everything, _promising_subsets(text, suspects)
    for _ in range(STARTS):
        with ablations.holding_back(answers_needed(ablations.budget)):
            for start in starts:
                if start != ablations.everything and await text.gives(start):
                    break
            else:
                break
        found = await _explain_within(text, start)
        if found.verification.verified:
            break
    return found, start


async def _explain_within(text: TextSignal, facts: Subset) -> Attribution:
    with text.ablations.within(facts):
        return await SubsetSearch(text, None).run()


async def _blocking_facts(text: TextSignal, pool: Subset, suspects: list[float]) -> Subset:
    """Few facts without which the graph gives the target, and with any one of which it does not.

    Where it takes many, the cause is the length of the context, and no fact in particular.
    """
    ablations = text.ablations
    enough = MOST_BLOCKING * (len(pool).bit_length() + 2)
    with ablations.holding_back(max(ablations.calls_left - enough, 0)):
        withheld = await shrink(partial(_gives_without, text), pool, suspects)
    if len(withheld) > MOST_BLOCKING or not await _gives_without(text, withheld):
        return frozenset()
    lost = [await _gives_without(text, withheld - {slot}) for slot in sorted(withheld)]
    return withheld if all(outcome is False for outcome in lost) else frozenset()


async def _gives_without(text: TextSignal, withheld: Subset) -> bool | None:
    return bool(withheld) and await text.gives(text.ablations.everything - withheld)


def _promising_subsets(text: TextSignal, suspects: list[float]) -> Iterator[Subset]:
    """Subsets that may give a target which the full graph misses, the likeliest first."""
    everything = text.ablations.everything
    by_wording = [hints(text.problem, [answer]) for answer in text.target.answers]
    support = [max(own) for own in zip(*by_wording, strict=True)]
    yield frozenset(slot for slot in everything if support[slot] >= 0.5)
    yield everything - {slot for slot in everything if suspects[slot] > max(support[slot], 0.5)}
    yield frozenset()
    # A model that a long context confuses needs a short one, of the facts nearest to the question.
    asked = terms(text.problem.question)
    near = [
        2 * support[f.slot] + len(asked & terms(plain(f))) / (len(asked) or 1)
        for f in text.problem.facts
    ]
    nearest = sorted(everything, key=lambda slot: (-near[slot], slot))
    yield from (frozenset(nearest[:size]) for size in (4, 8, 16, 32) if 2 * size < len(nearest))
    # Blocking facts are few, so some half, quarter or single fact is likely to hold them all.
    row = sorted(everything, key=lambda slot: (support[slot] - suspects[slot], slot))
    size = len(row)
    while size > 1:
        size = (size + 1) // 2
        for start in range(0, len(row), size):
            yield everything.difference(row[start : start + size])
    for slot in reversed(row):
        yield frozenset([slot])


async def _signal(problem: Problem, ablations: Ablations, target: TargetAnswer) -> TextSignal:
    text = TextSignal(problem, ablations, target)
    await text.judge_answers()
    return text


def reason_to_skip(problem: Problem, budget: int, target: Sequence[str] | None = None) -> str:
    """Why no call would be made for `problem`, if so."""
    size = len(problem.facts)
    if not size:
        return "the problem has no facts"
    if target is not None and not target:
        return "the problem has no such answer as the target asks for"
    if budget < least_budget(size):
        return f"the budget is too small: {size} facts take at least {least_budget(size)} calls"
    return ""


def least_budget(size: int) -> int:
    """The calls for the noise floor, the no-graph answer, finding one fact, and verifying."""
    return FIRST_REFERENCES + FRESH_REFERENCES + 1 + size.bit_length() + FEWEST_ANSWERS


def most_judge_calls(budget: int) -> int:
    """For the references among themselves, and for each reply against two targets."""
    return comb(MOST_REFERENCES, 2) + 2 * budget


def unexplained(problem: Problem, reason: str, style: str = "plain") -> Explanation:
    """The record of a problem that was never finished, which keeps its whole graph."""
    return _explanation(problem, _inconclusive(problem, reason), style)


def _inconclusive(
    problem: Problem, reason: str, target: Sequence[str] | None = None
) -> Attribution:
    everything = frozenset(range(len(problem.facts)))
    return Attribution(everything, Verification("inconclusive", reason), tuple(target or ()))


def _explanation(problem: Problem, found: Attribution, style: str) -> Explanation:
    kept = found.subset if found.verification.verified else range(len(problem.facts))
    return Explanation(
        id=problem.id,
        question=problem.question,
        signal=found.signal,
        verdict=found.verification.outcome,
        reason=found.verification.reason,
        candidate=tuple(sorted(found.subset)),
        exhaustive=found.exhaustive,
        facts=found.findings or tuple(map(Finding, problem.facts)),
        calls=0,
        failed_calls=0,
        full_answer=found.full_answer,
        pruned_answer=found.pruned_answer,
        full_tokens=context_tokens(problem.facts, style),
        kept_tokens=context_tokens([problem.facts[slot] for slot in kept], style),
        target=found.target,
        claims=found.claims,
    )


def _wordings(target: str | Iterable[str]) -> tuple[str, ...]:
    single = isinstance(target, str) or not isinstance(target, Iterable)
    wordings = tuple(str(text).strip() for text in ([target] if single else target))
    if not (wordings and all(wordings)):
        raise InputError(f"target must be an answer, or a list of answers; got {target!r}.")
    return wordings
