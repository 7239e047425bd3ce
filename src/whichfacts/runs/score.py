"""Scores for outputs that were made elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from math import isnan, nan
from pathlib import Path

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from whichfacts.core.claim import Claims
from whichfacts.core.encoders import Encoder
from whichfacts.core.errors import tell
from whichfacts.core.text import count_tokens
from whichfacts.data.load import Output, read_outputs
from whichfacts.metrics import METRICS
from whichfacts.metrics.alignment import NEEDS_A_JUDGE
from whichfacts.metrics.catalogue import (
    AGREES,
    AS_SCORE,
    CONTRADICTS,
    CORRECT,
    Case,
    Rubric,
    texts_of,
)
from whichfacts.metrics.claims import closest, is_long
from whichfacts.metrics.referee import Referee, long_gold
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
    field: Sequence[str] = (),
    judge: str | None = None,
    dry_run: bool = False,
) -> list[tuple[Output, dict[str, float], Claims]]:
    """Each output in a file, its scores, and the claims of its reference or long gold answer.

    An empty output has NaN for every score.

    The encoder loads only if some output has a reference or a long answer.

    Args:
        judge: The model that gives `correct`, `agrees`, `claims_kept` and `contradicts`.
        dry_run: Print what the judge would be sent, and score nothing.
    """
    outputs, found, notes = read_outputs(path, domain, encoding, field)
    tell(*(f"note: {note}" for note in notes))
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
    rulings = _judged(cases, judge) if judge else [(_claims(case), {}) for case in cases]
    scored = []
    for output, case, (claims, grades) in zip(outputs, cases, rulings, strict=True):
        compared_case = replace(case, claims=claims)
        row = {m.name: m.function(compared_case) if case.text.strip() else nan for m in _METRICS}
        scored.append((output, row | grades, claims))
    unread = sum(bool(claims) and isnan(row[CONTRADICTS]) for _, row, claims in scored)
    if unread and not judge:
        tell(f"note: The claims of {unread} outputs were not all compared. {NEEDS_A_JUDGE}")
    return scored


def _claims(case: Case) -> Claims:
    """Those of the reference or else of a long gold answer, compared offline."""
    references = (
        [case.reference] if case.reference.strip() else long_gold(case.problem, judged=False)
    )
    if not (references and case.text.strip()):
        return ()
    referee = Referee(case.problem, entailment=case.entailment)
    return referee.claims_offline(closest(references, case.text), case.text)


def _judged(cases: Sequence[Case], name: str) -> list[tuple[Claims, dict[str, float]]]:
    """The claims of each case, and its `correct` and `agrees`, by the model of that name.

    Its replies stay in the user's cache.
    """
    spec = model_spec(name)
    errors: list[str] = []
    check_model(spec)
    rulings: list[tuple[Claims, dict[str, float]]] = [((), {CORRECT: nan, AGREES: nan})] * len(
        cases
    )

    @solver
    def judge_output() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            case = cases[int(state.sample_id)]
            judge = ModelJudge(client_for(get_model()))
            referee = Referee(case.problem, judge, entailment=False)
            claims, right = await referee.against_gold(case.text)
            grades = {CORRECT: AS_SCORE[right], AGREES: nan}
            if case.reference.strip():
                long = is_long(case.reference)
                claims, same = await referee.against(case.reference, case.text, long=long)
                grades[AGREES] = AS_SCORE[same]
            rulings[int(state.sample_id)] = claims, grades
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
    return rulings


def _forecast(cases: Sequence[Case], name: str) -> str:
    """The most that `_judged` would send."""
    texts = [text for case in cases for text in _texts(case)]
    return judge_forecast(model_spec(name), len(texts), sum(map(count_tokens, texts)))


def _texts(case: Case) -> list[str]:
    """What each of a case's calls holds."""
    against = filter(str.strip, [" ".join(case.problem.answers), case.reference])
    return [f"{case.problem.question} {case.text} {a}" for a in against if case.text.strip()]
