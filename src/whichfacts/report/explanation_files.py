"""The files that `whichfacts explain` writes."""

import json
from collections.abc import Sequence

from whichfacts.core.corpus import Corpus
from whichfacts.core.explanation import VERDICTS, Explanation, Finding
from whichfacts.core.files import write_atomic
from whichfacts.report.explained import by_kind, headline
from whichfacts.report.page import render_page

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
    source = corpus.origin.get("source", "")
    write_atomic(f"{folder}/report.html", explanation_page(explanations, model, source))


def explanation_page(explanations: Sequence[Explanation], model: str, source: str) -> str:
    """The report: a summary, the verdicts by kind of fact, and each problem's graph and answers."""
    blocked = any(explanation.blocking for explanation in explanations)
    verdicts = [verdict for verdict in VERDICTS if blocked or verdict != "blocking"]
    return render_page(
        "explanation.html",
        assets=["report.css"],
        explanations=explanations,
        model=model,
        source=source,
        headline=headline(explanations),
        kinds={key: by_kind(explanations, key) for key in ("role", "relation")},
        marks=[[_mark(finding, e) for finding in e.facts] for e in explanations],
        legend={_TONES[verdict]: verdict for verdict in verdicts},
        tones=_TONES,
        meanings={verdict: _MEANINGS[verdict] for verdict in verdicts},
        units=_UNITS,
    )


def _mark(finding: Finding, explanation: Explanation) -> dict[str, str]:
    notes = [finding.verdict + (", kept" if _is_kept(finding, explanation) else "")]
    if finding.stand_ins:
        notes.append("stand-in: fact " + ", ".join(str(index + 1) for index in finding.stand_ins))
    if finding.effect is not None:
        interval = f"{finding.effect_low:.2f} to {finding.effect_high:.2f}"
        notes.append(f"effect {finding.effect:.2f} ({interval})")
    return {"tone": _TONES[finding.verdict], "note": "; ".join(notes)}


def _is_kept(finding: Finding, explanation: Explanation) -> bool:
    return explanation.verdict == "verified" and finding.fact.slot in explanation.kept
