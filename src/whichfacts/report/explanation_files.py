"""The files that `whichfacts explain` writes."""

import json
from collections.abc import Sequence
from typing import Any

from whichfacts.core.corpus import Corpus
from whichfacts.core.explanation import VERDICTS, Explanation, Finding
from whichfacts.core.files import write_atomic
from whichfacts.report.explained import by_kind, headline
from whichfacts.report.page import render_page
from whichfacts.report.wording import shareable

EXPLANATIONS = "explanations.jsonl"
PRUNED = "pruned.jsonl"

_TONES = {
    **{"needed": "strong", "redundant": "good", "known": "warn"},
    **{"ignored": "absent", "blocking": "bad", "undecided": "plain"},
    **{"verified": "good", "failed": "bad", "inconclusive": "warn"},
}
_MEANINGS = {
    "needed": "without it the answer changes",
    "redundant": "it counts, but another fact can stand in",
    "known": "the answer has it without the graph",
    "ignored": "the answer does without it",
    "blocking": "with it the model misses the target, which the rest of the graph gives",
    "undecided": "the calls did not settle it",
}
_BY_WEIGHT = ("needed", "blocking", "redundant", "known", "undecided", "ignored")
_UNITS = {
    "text": "the share of replies that lose the answer",
    "likelihood": "nats of its log-probability",
}


def write_explanations(
    folder: str, explanations: Sequence[Explanation], corpus: Corpus, model: str
) -> None:
    """Write `explanations.jsonl` and `report.html` into `folder`."""
    lines = (json.dumps(explanation.to_json()) + "\n" for explanation in explanations)
    write_atomic(f"{folder}/{EXPLANATIONS}", "".join(lines))
    source = shareable(corpus.origin).get("source", "")
    write_atomic(f"{folder}/report.html", explanation_page(explanations, model, source))


def explanation_page(explanations: Sequence[Explanation], model: str, source: str) -> str:
    """The report: a summary, the facts behind each answer, and the verdicts by kind of fact."""
    blocked = any(explanation.blocking for explanation in explanations)
    verdicts = [verdict for verdict in VERDICTS if blocked or verdict != "blocking"]
    return render_page(
        "explanation.html",
        assets=["report.css", "explanation.css", "explanation.js"],
        explanations=explanations,
        model=model,
        source=source,
        headline=headline(explanations),
        kinds={key: by_kind(explanations, key) for key in ("role", "relation")},
        problems=[(e, *_leading_and_rest(e)) for e in explanations],
        legend={_TONES[verdict]: verdict for verdict in _BY_WEIGHT},
        tones=_TONES,
        meanings={verdict: _MEANINGS[verdict] for verdict in verdicts},
        units=_UNITS,
    )


def _leading_and_rest(explanation: Explanation) -> list[dict[str, list[Any]]]:
    """The facts that bear on the answer, and the others, each with their marks."""
    kept = explanation.kept if explanation.verdict == "verified" else ()
    parts: list[dict[str, list[Any]]] = [{"facts": [], "marks": []} for _ in range(2)]
    findings = sorted(enumerate(explanation.facts), key=lambda f: _BY_WEIGHT.index(f[1].verdict))
    for slot, finding in findings:
        leads = slot in kept or finding.verdict in ("needed", "blocking", "redundant")
        parts[not leads]["facts"].append(finding.fact)
        parts[not leads]["marks"].append(_mark(slot, finding, kept=slot in kept))
    return parts


def _mark(slot: int, finding: Finding, *, kept: bool) -> dict[str, Any]:
    notes = [finding.verdict + ", kept" * kept]
    if finding.stand_ins:
        notes.append("stand-in: fact " + ", ".join(str(index + 1) for index in finding.stand_ins))
    if finding.effect is not None:
        interval = f"{finding.effect_low:.2f} to {finding.effect_high:.2f}"
        notes.append(f"effect {finding.effect:.2f} ({interval})")
    return {"slot": slot, "tone": _TONES[finding.verdict], "note": "; ".join(notes)}
