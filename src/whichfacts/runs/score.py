"""Scores for outputs that were made elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from math import nan
from pathlib import Path

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from whichfacts.core.encoders import Encoder
from whichfacts.core.errors import tell
from whichfacts.core.text import count_tokens
from whichfacts.data.load import Output, read_outputs
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import AGREES, AS_SCORE, CORRECT, Case, Rubric, texts_of
from whichfacts.metrics.referee import Referee
from whichfacts.models.client import cache_folder, client_for
from whichfacts.models.judge import ModelJudge
from whichfacts.models.serving import check_model, run_tasks
from whichfacts.runs.plan import judge_forecast
from whichfacts.runs.runner import model_spec

# Such an output has one graph, all of it true, so these would be repeats or undefined.
_METRICS = [m for m in METRICS.values() if not m.name.endswith("_ref") and m.name != "adopted"]


def score_file(
    path: str,
    *,
    domain: str | None,
    matcher: str,
    encoder: str,
    encoding: str | None = None,
    judge: str | None = None,
    dry_run: bool = False,
) -> list[tuple[Output, dict[str, float]]]:
    """Each output in a file, with its scores against its triples. An empty one has NaN for all.

    The encoder loads only if some output has a reference or a long answer.

    Args:
        judge: The model that gives `correct` and `agrees`.
        dry_run: Print what the judge would be sent, and score nothing.
    """
    outputs, found = read_outputs(path, domain, encoding)
    rubric = Rubric(matcher, found.cues, found.coverage_roles)
    cases = [Case(o.text, o.problem.facts, o.problem, rubric, o.reference) for o in outputs]
    if dry_run:
        print(_forecast(cases, judge) if judge else "Without --judge, no request is sent.")
        return []
    model = None if encoder == "none" else Encoder(encoder)
    cases = [replace(case, entailment=bool(model and not judge)) for case in cases]
    compared = (texts_of(case) for case in cases if case.text.strip())
    texts = sorted({text for own in compared if own[1:] for text in own})
    if model and texts:
        vectors = dict(zip(texts, model.encode(texts), strict=True))
        cases = [replace(case, vectors=vectors) for case in cases]
    rows = [{m.name: m.function(c) if c.text.strip() else nan for m in _METRICS} for c in cases]
    if judge:
        rows = [row | own for row, own in zip(rows, _judged(cases, judge), strict=True)]
    return list(zip(outputs, rows, strict=True))


def _judged(cases: Sequence[Case], name: str) -> list[dict[str, float]]:
    """`correct` and `agrees` for each case, by the model of that name.

    Its replies stay in the user's cache.
    """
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

    samples = [Sample(case.text, id=i) for i, case in enumerate(cases) if _texts(case)]
    if samples:
        task = Task(samples, solver=judge_output())
        for log in run_tasks([task], spec, str(cache_folder()), log_samples=False):
            Path(log.location).unlink()
    if errors:
        tell(f"{len(errors)} calls of the judge failed, and are unscored: {errors[0]}")
    return scores


def _forecast(cases: Sequence[Case], name: str) -> str:
    """The most that `_judged` would send."""
    texts = [text for case in cases for text in _texts(case)]
    return judge_forecast(model_spec(name), len(texts), sum(map(count_tokens, texts)))


def _texts(case: Case) -> list[str]:
    """What each of a case's calls holds."""
    against = filter(str.strip, [" ".join(case.problem.answers), case.reference])
    return [f"{case.problem.question} {case.text} {a}" for a in against if case.text.strip()]
