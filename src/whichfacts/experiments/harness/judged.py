"""The scorers that ask what a reply means: offline, or of the model in the `grader` role."""

import re
from math import nan
from typing import Any

from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState

from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.prompts import plain
from whichfacts.experiments.harness.embedding import batcher_for
from whichfacts.experiments.harness.samples import Trial
from whichfacts.metrics.criteria import CRITERIA, MEANINGS, SCALE, key_of
from whichfacts.metrics.judgements import AGREES, AS_SCORE, CORRECT
from whichfacts.metrics.meaning import Attempt, Pair, Sameness
from whichfacts.metrics.referee import Referee, Test, gradable
from whichfacts.subjects.journal import RECORD
from whichfacts.subjects.judge import Judge, bound_judge, framed
from whichfacts.subjects.replies import Reply
from whichfacts.subjects.solving import current

_RATE = (
    "Rate an answer to a problem. Judge it by its content, and give no credit for length. "
    f"Score it {SCALE} on how far:\n"
    + "".join(f"- {name}: {meaning}.\n" for name, meaning in zip(CRITERIA, MEANINGS, strict=True)),
    "Reply with five lines and nothing else. Each is a criterion's name, a colon and one digit.",
)


@scorer(metrics={"*": [mean()]})
def answer_meaning(entailment: bool = True, judge: bool = True) -> Scorer:
    """`correct` where a gold answer can be graded, and otherwise `agrees`. Unsure is unscored.

    `agrees` needs the full-graph reply of another replicate, which a study's samples hold.

    Args:
        entailment: Offline, ask a small entailment model about brief replies that words leave open.
        judge: Whether a model in the `grader` role, if there is one, decides instead.
    """

    async def score(state: TaskState, target: Target) -> Score:
        grader = _judge() if judge else None
        trial, reply = Trial.from_metadata(state.metadata), Reply.of(state.output)
        stored: dict[str, Any] = state.store.get(RECORD) or {}
        rival = Reply(**stored.get("rival", {"text": ""}))
        value = dict.fromkeys((CORRECT, AGREES), nan)
        if reply.ok and gradable(trial.problem, judged=bool(grader)):
            referee = Referee(trial.context.problem, grader, entailment, offload=_in_a_batch)
            value[CORRECT] = AS_SCORE[await referee.right(reply.text)]
        elif reply.ok and rival.ok:
            text = trial.context.restore_names(reply.text)
            referee = Referee(trial.problem, grader, entailment, offload=_in_a_batch)
            value[AGREES] = AS_SCORE[await referee.same(text, rival.text)]
        return _score(value, reply, grader)

    return score


@scorer(metrics={"*": [mean()]})
def model_rated() -> Scorer:
    """The paper's five rating criteria, from 1 to 5, by the model in the `grader` role.

    It sees what a blind rater sees: the question, the problem's full graph, and the output.
    """

    async def score(state: TaskState, target: Target) -> Score:
        if not (grader := _judge()):
            raise InputError("model_rated needs a judge: add --model-role grader=MODEL.")
        trial, reply = Trial.from_metadata(state.metadata), Reply.of(state.output)
        text = trial.context.restore_names(reply.text)
        said = await grader.ask(rating_prompt(trial.problem, text)) if reply.ok else ""
        value = {key_of(criterion): _rating(criterion, said) for criterion in CRITERIA}
        return _score(value, reply, grader, "Model-rated.")

    return score


async def _in_a_batch(test: Test, case: Attempt | Pair) -> Sameness:
    return (await batcher_for(test.__name__, test).get([case]))[0]


def rating_prompt(problem: Problem, text: str) -> str:
    """What the judge is asked to rate. Nothing in it depends on the condition."""
    evidence = [plain(fact).lstrip(" :") for fact in problem.facts]
    return framed(*_RATE, {"problem": problem.question, "evidence": evidence, "answer": text})


def _judge() -> Judge | None:
    """Its replies are kept where the solver's are."""
    solving = current.get()
    if not solving:
        return bound_judge()
    return bound_judge(str(path) if (path := solving.asker.journal.path) else False)


def _score(value: dict[str, float], reply: Reply, judge: Judge | None, note: str = "") -> Score:
    reason = None if reply.ok else reply.status
    return Score(value=value, reason=reason, explanation=note or None, metadata=_notes(judge))


def _notes(judge: Judge | None) -> dict[str, Any]:
    if not judge:
        return {"signature": {"judge": None}}
    return {
        "signature": {"judge": judge.signature},
        "replies": {key: reply.entry for key, reply in judge.replies.items() if not reply.error},
        "error": next((reply.error for reply in judge.replies.values() if reply.error), ""),
    }


def _rating(criterion: str, said: str) -> float:
    """The digit on the line of `criterion`, unless it has none or two that differ."""
    line = rf"^[-*\d. ]*{criterion}[* ]*:[* ]*([1-5])(?: ?/ ?5)?[*. ]*$"
    found = set(re.findall(line, said, re.IGNORECASE | re.MULTILINE))
    return float(found.pop()) if len(found) == 1 else nan
