"""Scores for outputs that were made elsewhere."""

from dataclasses import replace
from math import nan

from whichfacts.core.encoders import Encoder
from whichfacts.data.load import Output, read_outputs
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import Case, Rubric, texts_of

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
    if judge:
        from whichfacts.runs.judge_outputs import (
            forecast,
            judge_cases,  # imports Inspect
        )
    if dry_run:
        print(forecast(cases, judge) if judge else "Without --judge, no request is sent.")
        return []
    model = None if encoder == "none" else Encoder(encoder)
    cases = [replace(case, entailment=bool(model and not judge)) for case in cases]
    compared = (texts_of(case) for case in cases if case.text.strip())
    if model and (texts := sorted({text for own in compared if own[1:] for text in own})):
        vectors = dict(zip(texts, model.encode(texts), strict=True))
        cases = [replace(case, vectors=vectors) for case in cases]
    rows = [{m.name: m.function(c) if c.text.strip() else nan for m in _METRICS} for c in cases]
    if judge:
        rows = [row | own for row, own in zip(rows, judge_cases(cases, judge), strict=True)]
    return list(zip(outputs, rows, strict=True))
