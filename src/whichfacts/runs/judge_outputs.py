"""A judge's scores for outputs that were made elsewhere. Its replies stay in the user's cache."""

from collections.abc import Sequence
from math import nan
from pathlib import Path

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from whichfacts.core.errors import tell
from whichfacts.core.text import count_tokens
from whichfacts.metrics.catalogue import AGREES, AS_SCORE, CORRECT, Case
from whichfacts.metrics.referee import Referee
from whichfacts.models.client import cache_folder, client_for
from whichfacts.models.judge import ModelJudge, judge_forecast
from whichfacts.models.serving import check_model, run_tasks
from whichfacts.runs.runner import model_spec


def judge_cases(cases: Sequence[Case], name: str) -> list[dict[str, float]]:
    """`correct` and `agrees` for each case, by the model of that name."""
    spec = model_spec(name)
    errors: list[str] = []
    check_model(spec)
    scores = [dict.fromkeys((CORRECT, AGREES), nan) for _ in cases]

    @solver
    def judge_output() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            case, own = cases[int(state.sample_id)], scores[int(state.sample_id)]
            judge = ModelJudge(client_for(get_model()))
            referee = Referee(case.problem, judge, entailment=False)
            own[CORRECT] = AS_SCORE[await referee.right(case.text)]
            if case.reference.strip():
                own[AGREES] = AS_SCORE[await referee.same(case.text, case.reference)]
            errors.extend(reply.reason for reply in judge.replies.values() if not reply.ok)
            return state

        return solve

    if samples := [Sample(case.text, id=i) for i, case in enumerate(cases) if _texts(case)]:
        task = Task(samples, solver=judge_output())
        for log in run_tasks([task], spec, str(cache_folder()), log_samples=False):
            Path(log.location).unlink()
    if errors:
        tell(f"{len(errors)} calls of the judge failed, and are unscored: {errors[0]}")
    return scores


def forecast(cases: Sequence[Case], name: str) -> str:
    """The most that `judge_cases` would send."""
    texts = [text for case in cases for text in _texts(case)]
    return judge_forecast(model_spec(name), len(texts), sum(map(count_tokens, texts)))


def _texts(case: Case) -> list[str]:
    """What each of a case's calls holds."""
    against = filter(str.strip, [" ".join(case.problem.answers), case.reference])
    return [f"{case.problem.question} {case.text} {a}" for a in against if case.text.strip()]
