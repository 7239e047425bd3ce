"""What was found out about one problem's facts and claims, and how it is stored."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal, Self, get_args

from whichfacts.core import upgrade
from whichfacts.core.errors import InputError, validated
from whichfacts.core.facts import Fact

Outcome = Literal["verified", "failed", "inconclusive"]
FactVerdict = Literal["needed", "redundant", "known", "ignored", "blocking", "undecided"]
SignalName = Literal["text", "likelihood"]

SIGNALS: tuple[SignalName, ...] = get_args(SignalName)
VERDICTS: tuple[FactVerdict, ...] = get_args(FactVerdict)


@dataclass(frozen=True)
class ClaimFinding:
    """What one claim of a long answer rests on.

    Attributes:
        explained: Whether it is part of the target. One that the full graph's replies make only
            some of the time is not.
        facts: The indices of the facts without which it is lost.
        known: Whether the model also makes it with no facts.
    """

    text: str
    explained: bool
    facts: tuple[int, ...]
    known: bool


@dataclass(frozen=True)
class Effect:
    """An estimate and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, margin: float) -> Self:
        """The interval that reaches `margin` to either side."""
        return cls(*(round(float(x), 4) + 0.0 for x in (value, value - margin, value + margin)))


@dataclass(frozen=True)
class Finding:
    """The verdict on one fact.

    Attributes:
        effect: What the answer owes to it: the share of replies that lose it for the `text` signal,
            nats of its log-probability for `likelihood`. None where nothing was measured.
        effect_low, effect_high: The effect's 95% interval.
        stand_ins: For a `redundant` fact, the indices of the facts that can take its place.
    """

    fact: Fact
    verdict: FactVerdict = "undecided"
    effect: float | None = None
    effect_low: float | None = None
    effect_high: float | None = None
    stand_ins: tuple[int, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """The fact and what was found about it, as one object."""
        found = {own.name: getattr(self, own.name) for own in fields(self) if own.name != "fact"}
        return self.fact.to_json() | found | {"stand_ins": list(self.stand_ins)}


@dataclass(frozen=True)
class Explanation:
    """Which facts of a problem its answer depends on.

    Attributes:
        verdict: Whether `candidate` kept the answer on fresh replicates.
        reason: Why the verdict is what it is.
        candidate: The indices of the smallest sufficient subgraph found.
        exhaustive: Whether every smaller subgraph was tried.
        facts: A finding for each fact, in the graph's order.
        calls: The calls made, failed ones included.
        full_answer, pruned_answer: A typical answer from the full graph, and from `candidate`.
        full_tokens, kept_tokens: The estimated tokens of all fact lines, and of the kept ones.
        target: The answer that was explained, in any of these wordings. Empty if that was all
            that `full_answer` says.
        claims: Those of the answer that was explained, if it is a long one.
        sentences: Where they were asked for and verified: the index of each kept fact whose text
            is still needed, with the sentences of it that suffice.
    """

    id: str
    question: str
    signal: SignalName
    verdict: Outcome
    reason: str
    candidate: tuple[int, ...]
    exhaustive: bool
    facts: tuple[Finding, ...]
    calls: int
    failed_calls: int
    full_answer: str
    pruned_answer: str
    full_tokens: int
    kept_tokens: int
    target: tuple[str, ...] = ()
    claims: tuple[ClaimFinding, ...] = ()
    sentences: tuple[tuple[int, str], ...] = ()

    @property
    def kept(self) -> tuple[int, ...]:
        """The indices of the facts to keep: `candidate` if it was verified, otherwise all."""
        return self.candidate if self.verdict == "verified" else tuple(range(len(self.facts)))

    @property
    def blocking(self) -> tuple[int, ...]:
        """The indices of the facts that keep the model from `target`."""
        return tuple(i for i, finding in enumerate(self.facts) if finding.verdict == "blocking")

    def to_json(self) -> dict[str, Any]:
        """A line of `explanations.jsonl`."""
        record = upgrade.EXPLANATION.stamp | asdict(replace(self, facts=()))
        record |= {name: list(getattr(self, name)) for name in ("candidate", "target", "kept")}
        record["facts"] = [finding.to_json() for finding in self.facts]
        record["claims"] = [asdict(claim) | {"facts": list(claim.facts)} for claim in self.claims]
        record["sentences"] = list(map(list, self.sentences))
        return record

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """The explanation that `to_json` wrote."""
        record = upgrade.EXPLANATION.read(record, "This explanation")
        try:
            if "facts" in record:
                numbered = enumerate(record["facts"])
                record["facts"] = [own | {"fact": own | {"slot": slot}} for slot, own in numbered]
            return validated(cls, record)
        except (InputError, TypeError) as error:
            raise InputError(f"This explanation is damaged: {error}") from None
