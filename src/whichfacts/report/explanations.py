"""Explanations of many problems summed up, and the files that `whichfacts explain` writes."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, Literal

from whichfacts.core.domain import Corpus
from whichfacts.core.explanation import VERDICTS, ClaimFinding, Explanation, FactVerdict, Finding
from whichfacts.core.files import write_atomic
from whichfacts.core.prompts import plain
from whichfacts.report.page import render_page
from whichfacts.report.wording import count, shareable

EXPLANATIONS = "explanations.jsonl"
PRUNED = "pruned.jsonl"

RARELY = 0.2
"""A kind of fact can go when it is shown to be used in under this share of problems."""

_USED = ("needed", "redundant")
_MOST_NAMED = 12
_WIDTH = 120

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
_GROUPS = {
    "kept": "The facts that are kept",
    "redundant": "Facts that could stand in for them",
    "blocking": "Facts that block the answer, and are not kept",
    "rest": "The other facts",
}
_UNITS = {
    "text": "the share of replies that lose the answer",
    "likelihood": "nats of its log-probability",
}


@dataclass(frozen=True)
class KindVerdicts:
    """The verdicts on all facts with one relation, or one role.

    Attributes:
        judged: The problems with a verified subgraph that have such a fact.
        used: Those of them in which one was needed, redundant or kept.
        used_at_most: The upper end of the 95% interval of `used / judged`.
    """

    name: str
    verdicts: Counter[FactVerdict]
    judged: int
    used: int
    used_at_most: float

    @property
    def droppable(self) -> bool:
        """Whether the problems are enough to say that this kind is rarely used."""
        return self.used_at_most < RARELY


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
        problems=[(e, _grouped(e)) for e in explanations],
        headings=_GROUPS,
        legend={_TONES[verdict]: verdict for verdict in _BY_WEIGHT},
        tones=_TONES,
        meanings={verdict: _MEANINGS[verdict] for verdict in verdicts},
        units=_UNITS,
        plain=plain,
        without_facts=_without_facts,
    )


def _grouped(explanation: Explanation) -> dict[str, dict[str, list[Any]]]:
    """The facts under each of `_GROUPS` that has any, with their marks."""
    kept = explanation.kept if explanation.verdict == "verified" else ()
    groups: dict[str, dict[str, list[Any]]] = {name: {"facts": [], "marks": []} for name in _GROUPS}
    findings = sorted(enumerate(explanation.facts), key=lambda f: _BY_WEIGHT.index(f[1].verdict))
    for slot, finding in findings:
        name = "kept" if slot in kept else finding.verdict
        group = groups.get(name, groups["rest"])
        group["facts"].append(finding.fact)
        group["marks"].append(_mark(slot, finding, kept=slot in kept))
    return {name: group for name, group in groups.items() if group["facts"]}


def _mark(slot: int, finding: Finding, *, kept: bool) -> dict[str, Any]:
    notes = [f"{finding.verdict}, kept" if kept else finding.verdict]
    if finding.stand_ins:
        notes.append("stand-in: fact " + ", ".join(str(index + 1) for index in finding.stand_ins))
    if finding.effect is not None:
        interval = f"{finding.effect_low:.2f} to {finding.effect_high:.2f}"
        notes.append(f"effect {finding.effect:.2f} ({interval})")
    return {"slot": slot, "tone": _TONES[finding.verdict], "note": "; ".join(notes)}


def headline(explanations: Sequence[Explanation]) -> list[str]:
    """The sentences that a reader should see first."""
    outcomes = Counter(explanation.verdict for explanation in explanations)
    lines = [
        f"Subgraphs: {outcomes['verified']} verified, {outcomes['failed']} failed, "
        f"{outcomes['inconclusive']} inconclusive."
    ]
    verified = [e for e in explanations if e.verdict == "verified"]
    if verified:
        kept = median(len(e.kept) / len(e.facts) for e in verified)
        full = sum(e.full_tokens for e in explanations)
        saved = full - sum(e.kept_tokens for e in explanations)
        lines.append(
            f"The median verified subgraph has {kept:.0%} of the facts. Pruning saves {saved:,} "
            f"of {full:,} context tokens ({saved / full:.0%}); unverified graphs stay whole."
        )
    blocked = sum(bool(e.blocking) for e in explanations)
    if blocked:
        lines.append(f"In {blocked} of them, some facts keep the model from the target.")
    unsettled = [n for e in verified if (n := sum(f.verdict == "undecided" for f in e.facts))]
    if unsettled:
        lines.append(
            f"In {len(unsettled)} of them, the calls left {count(sum(unsettled), 'fact')} "
            "undecided: they ran out, or no few facts explain why the full graph misses the target."
        )
    reasons = Counter(e.reason for e in explanations if e.verdict == "inconclusive")
    lines += [f"Inconclusive ({n}): {why}." for why, n in reasons.most_common(2)]
    if failed := sum(e.failed_calls for e in explanations):
        calls = sum(e.calls for e in explanations)
        lines.append(f"{failed:,} of {calls:,} calls failed. None was read as an effect.")
    for key in ("role", "relation"):
        names = [kind.name for kind in by_kind(explanations, key) if kind.droppable]
        if names:
            lines.append(f"Rarely used, so worth not retrieving, by {key}: {'; '.join(names)}.")
    return lines


def by_kind(
    explanations: Sequence[Explanation], key: Literal["relation", "role"]
) -> list[KindVerdicts]:
    """The relations or roles that occur, the least used first. The problem is the unit."""
    verdicts: defaultdict[str, Counter[FactVerdict]] = defaultdict(Counter)
    judged, used = Counter[str](), Counter[str]()
    for explanation in explanations:
        uses: defaultdict[str, bool] = defaultdict(bool)
        for index, finding in enumerate(explanation.facts):
            if name := getattr(finding.fact, key):
                verdicts[name][finding.verdict] += 1
                uses[name] |= finding.verdict in _USED or index in explanation.candidate
        if explanation.verdict == "verified":
            judged.update(uses.keys())
            used.update(name for name, was_used in uses.items() if was_used)
    kinds = (
        KindVerdicts(name, counts, judged[name], used[name], _at_most(used[name], judged[name]))
        for name, counts in verdicts.items()
    )
    return sorted(kinds, key=lambda kind: (kind.used_at_most, kind.name))


def _at_most(hits: int, tries: int) -> float:
    from scipy.stats import binomtest  # slow to import, and every study imports this module

    return float(binomtest(hits, tries).proportion_ci(method="wilson").high) if tries else 1.0


def account(explanation: Explanation) -> list[str]:
    """One problem for the terminal: the answer that was explained, and the facts behind it."""
    e = explanation
    lines = [f"{e.id}: {_clipped(e.question)}"]
    if e.full_answer:
        lines.append(f"  answer     {_clipped(e.full_answer)}")
    if e.target:
        lines.append(f"  target     {_clipped(' | '.join(e.target))}")
    for claim in e.claims[:_MOST_NAMED]:
        lines.append(f"  claim      {_clipped(claim.text)}")
        behind = [f"from {plain(e.facts[i].fact)}" for i in claim.facts] or [_without_facts(claim)]
        lines += [f"{'':15}{_clipped(line)}" for line in behind]
    if len(e.claims) > _MOST_NAMED:
        lines.append(f"  and {len(e.claims) - _MOST_NAMED} more claims")
    if e.verdict != "verified":
        return [*lines, f"  {e.verdict}: {e.reason}"]
    named = [(i, "needed" if e.facts[i].verdict == "needed" else "kept") for i in e.kept]
    stand_ins = {other for i in e.kept for other in e.facts[i].stand_ins}
    named += [(i, "stand-in") for i in sorted(stand_ins.difference(e.kept))]
    named += [(i, "blocking") for i in e.blocking]
    lines += [f"  {label:11}{_clipped(plain(e.facts[i].fact))}" for i, label in named[:_MOST_NAMED]]
    if len(named) > _MOST_NAMED:
        lines.append(f"  and {len(named) - _MOST_NAMED} more")
    lines += [f"  sentences  {_clipped(text)}" for _, text in e.sentences[:_MOST_NAMED]]
    kept = f"{len(e.kept)} of {len(e.facts)} facts can" if e.kept else "it takes no fact to"
    return [*lines, f"  verified: {kept} give {'the target' if e.target else 'this answer'}"]


def _without_facts(claim: ClaimFinding) -> str:
    """Why no fact is named for a claim."""
    if not claim.explained:
        return "not in every reply to the full graph"
    return "said with no facts too" if claim.known else "no single fact was found behind it"


def _clipped(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _WIDTH else f"{line[: _WIDTH - 3]}..."
