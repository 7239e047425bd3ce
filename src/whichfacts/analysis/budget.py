"""A certification as the records of `results.json`. Losses and bounds are in points."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from whichfacts.analysis.certificate import Cause, Certification, Decision
from whichfacts.analysis.runs import Unit
from whichfacts.analysis.sequential import State, Verdict
from whichfacts.core.conditions import Condition
from whichfacts.core.stats import Estimate


@dataclass(frozen=True)
class Recommendation:
    """What a search says to ship for one model.

    Attributes:
        selector: It and the next three are None unless the verdict is `sufficient`.
        k: The size, in `unit`s.
        token_saving: The share of the full context's tokens that it saves.
        n: The problems that the verdict rests on.
        requests: Those of the whole search that the model answered.
        loss: It and `loss_bound` are those of the closest candidate, where none is certified.
    """

    model: str
    verdict: Verdict
    selector: str | None
    k: int | None
    unit: Unit | None
    token_saving: float | None
    metric: str
    n: int
    requests: int
    loss: float | None
    loss_bound: float | None


@dataclass(frozen=True)
class ContextBudget:
    """The smallest size of one selector that a study certifies. Fields are as above.

    Attributes:
        recovery: The share of the full context's gain over none that it keeps.
        problems_needed: For `inconclusive`, about how many problems would decide it.
        reason: The `cause` in a sentence.
    """

    model: str
    selector: str
    verdict: Verdict
    k: int | None
    unit: Unit
    token_saving: float | None
    metric: str
    n: int
    loss: float | None
    loss_bound: float | None
    recovery: Estimate | None
    problems_needed: int | None
    cause: Cause
    reason: str


@dataclass(frozen=True)
class CandidateResult:
    """One context that was tried.

    Attributes:
        score: Its accuracy, agreement or distance.
        answer_pruned: By the labels, the share of all questions whose answer it prunes away.
    """

    model: str
    condition: str
    state: State
    n: int
    tokens: float
    token_saving: float
    score: float
    loss: float | None
    loss_bound: float | None
    answer_pruned: float | None


def recommendation(certification: Certification) -> Recommendation:
    """The verdict of a search."""
    decision, model = certification.decision, certification.runs.model
    chosen = decision.certified
    selector, k, unit = _selection(chosen) if chosen else (None, None, None)
    n, loss, bound = _measured(certification, decision.condition)
    return Recommendation(
        model,
        decision.verdict,
        selector,
        k,
        unit,
        token_saving=certification.saving(chosen) if chosen else None,
        metric=certification.metric.name,
        n=n,
        requests=certification.metric.trials.requests.get(model, 0),
        loss=loss,
        loss_bound=bound,
    )


def by_selector(certification: Certification) -> dict[tuple[str, Unit], Decision]:
    """The verdict on each selector that a study swept, in facts and in tokens."""
    sweeps: dict[tuple[str, Unit], list[Condition]] = defaultdict(list)
    for condition in certification.runs.conditions:
        if condition.selection and condition.selection.action == "keep":
            selector, _, unit = _selection(condition)
            sweeps[selector, unit].append(condition)
    tests = certification.race.tests
    return {key: certification.decide(c for c in own if c in tests) for key, own in sweeps.items()}


def context_budget(
    certification: Certification, selector: str, unit: Unit, decision: Decision, reason: str
) -> ContextBudget:
    """The record of one of `by_selector`."""
    runs, metric, chosen = certification.runs, certification.metric.name, decision.certified
    n, loss, bound = _measured(certification, decision.condition)
    return ContextBudget(
        runs.model,
        selector,
        decision.verdict,
        k=_selection(chosen)[1] if chosen else None,
        unit=unit,
        token_saving=certification.saving(chosen) if chosen else None,
        metric=metric,
        n=n,
        loss=loss,
        loss_bound=bound,
        recovery=runs.recovery(metric, chosen) if chosen else None,
        problems_needed=decision.problems_needed,
        cause=decision.cause,
        reason=reason,
    )


def candidate_results(certification: Certification) -> Iterator[CandidateResult]:
    """Of `none`, and of each candidate that has run."""
    for condition, test in certification.tried.items():
        n, loss, bound = _measured(certification, condition)
        pruned, labelled = (
            certification.answers_pruned(condition) if condition.selection else (0, 0)
        )
        yield CandidateResult(
            certification.runs.model,
            str(condition),
            "open" if certification.obstacle else test.state,
            n,
            certification.tokens(condition),
            certification.saving(condition),
            certification.score(condition),
            loss,
            bound,
            answer_pruned=pruned / labelled if labelled else None,
        )


def _measured(
    certification: Certification, condition: Condition | None
) -> tuple[int, float | None, float | None]:
    """The problems, the loss and the bound. Under an obstacle, a loss would mislead."""
    if condition is None or certification.obstacle:
        return certification.problems_run(condition), None, None
    test = certification.tried[condition]
    return test.n, test.loss if test.n else None, test.bound


def _selection(condition: Condition) -> tuple[str, int, Unit]:
    assert condition.selection
    _, selector, budget = condition.selection
    return selector, budget.size, "tokens" if budget.in_tokens else "facts"
