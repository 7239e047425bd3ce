"""`whichfacts score`."""

import json
from argparse import ArgumentParser, Namespace
from math import isnan, nan
from statistics import fmean
from typing import Any

from whichfacts.core.encoders import DEFAULT_ENCODER, Encoder, distance
from whichfacts.core.text import is_short
from whichfacts.data import Output, read_outputs
from whichfacts.metrics.lexical import LEXICAL_METRICS, MATCHERS, Rubric, lexical_scores

# An output made elsewhere has one graph, so the fixed-reference forms would only repeat these.
_METRICS = [name for name in LEXICAL_METRICS if not name.endswith("_ref") and name != "adopted"]


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `score`."""
    add = parser.add_argument
    add(
        "file",
        metavar="FILE",
        help="lines of {triples, text}; optional question, answer, reference",
    )
    add("--json", action="store_true", help="print a line of JSON per output, not the means")
    add("--domain", metavar="FILE", help="where the roles and cue words of RFS come from")
    add("--matcher", default="terms", choices=MATCHERS, help="when an object counts as recalled")
    add("--encoder", default=DEFAULT_ENCODER, metavar="NAME", help="for reference and long answers")


def run(args: Namespace) -> int:
    """Score each output against its triples."""
    outputs, domain = read_outputs(args.file, args.domain)
    rubric = Rubric(args.matcher, domain.cues, domain.coverage_roles)
    encoder = None if args.encoder == "none" else Encoder(args.encoder)
    rows = [
        _lexical(output, rubric) | semantic
        for output, semantic in zip(outputs, _semantic(outputs, encoder), strict=True)
    ]
    if args.json:
        for output, row in zip(outputs, rows, strict=True):
            named = {"id": output.problem.id} if output.problem.id else {}
            scores = {name: None if isnan(value) else value for name, value in row.items()}
            print(
                json.dumps({**named, "status": "ok" if output.text.strip() else "empty", **scores})
            )
        return 0
    print(f"{'metric':<14}{'mean':>6}{'scored':>8}  of {len(rows)} outputs")
    for name in rows[0]:
        if values := [row[name] for row in rows if not isnan(row[name])]:
            print(f"{name:<14}{fmean(values):>6.3f}{len(values):>8}")
    if all(isnan(row["rfs"]) for row in rows):
        print("rfs is undefined: these relations have no roles with cue words (see --domain).")
    return 0


def _lexical(output: Output, rubric: Rubric) -> dict[str, float]:
    if not output.text.strip():
        return dict.fromkeys(_METRICS, nan)
    scores = lexical_scores(output.text, output.problem.facts, output.problem, rubric)
    return {name: scores[name] for name in _METRICS}


def _semantic(outputs: list[Output], encoder: Encoder | None) -> list[dict[str, float]]:
    """The encoder loads only if some output has a reference or a long answer."""
    golds = [[a for a in output.problem.answers if not is_short(a)] for output in outputs]
    texts = {
        text
        for output, answers in zip(outputs, golds, strict=True)
        if output.reference or answers
        for text in (output.text, output.reference, *answers)
        if text and text.strip()
    }
    vectors: dict[str, Any] = {}
    if texts and encoder:
        vectors = dict(zip(sorted(texts), encoder.encode(sorted(texts)), strict=True))

    def apart(one: str, other: str) -> float:
        return distance(vectors[one], vectors[other]) if {one, other} <= vectors.keys() else nan

    return [
        {
            "d_sem": apart(output.text, output.reference or ""),
            "answer_sim": max((1 - apart(output.text, gold) for gold in answers), default=nan),
        }
        for output, answers in zip(outputs, golds, strict=True)
    ]
