"""How much of the evidence selectors keep. No language model is asked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, Self

from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Domain
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.items import phrase
from whichfacts.core.prompts import context_tokens
from whichfacts.core.text import contains, is_short, terms
from whichfacts.selectors.baselines import Selector
from whichfacts.selectors.select import kept

_SENTENCE_WORDS = 5
_HALVINGS = 6
_FEWEST_TOKENS = 32  # about one sentence under its title


class Kept(NamedTuple):
    """What one choice of facts holds. A measure is None where the problem lacks its label."""

    evidence: float | None
    answer_present: bool | None
    tokens: int


@dataclass(frozen=True)
class SelectorRecall:
    """One selector at one size, over `n` problems. Each mean is over those that have its label.

    Attributes:
        evidence: The share of a problem's gold facts that is kept.
        all_evidence: The share of problems that keep every one.
        answer_present: The share of problems whose kept facts state a gold answer.
        tokens: What the kept facts cost.
    """

    selector: str
    size: int
    unit: str
    evidence: float | None
    all_evidence: float | None
    answer_present: float | None
    tokens: float
    n: int

    @classmethod
    def of(cls, selector: str, budget: Budget, choices: Sequence[Kept]) -> Self:
        """The means of one or more choices."""
        shares = [own.evidence for own in choices if own.evidence is not None]
        present = [own.answer_present for own in choices if own.answer_present is not None]
        return cls(
            selector,
            budget.size,
            "tokens" if budget.in_tokens else "facts",
            fmean(shares) if shares else None,
            fmean(share == 1 for share in shares) if shares else None,
            fmean(present) if present else None,
            fmean(own.tokens for own in choices),
            len(choices),
        )


def halving_sizes(problems: Sequence[Problem], style: str = "plain") -> list[Budget]:
    """Token sizes from half of the mean context down, in round figures. None without passages."""
    if 2 * sum(any(f.is_passage for f in p.facts) for p in problems) <= len(problems):
        return []
    whole = fmean(context_tokens(problem.facts, style) for problem in problems)
    sizes = [int(float(f"{whole / 2**n:.2g}")) or 1 for n in range(1, _HALVINGS + 1)]
    useful = [size for size in sizes if size >= _FEWEST_TOKENS] or sizes[:1]
    return [Budget(size, in_tokens=True) for size in reversed(useful)]


def selector_table(
    problems: Iterable[Problem],
    selectors: Sequence[str],
    budgets: Sequence[Budget],
    domain: Domain,
    style: str = "plain",
) -> list[SelectorRecall]:
    """A row for each selector and budget."""
    choices: Mapping[tuple[str, Budget], list[Kept]] = {
        (selector, budget): [] for selector in selectors for budget in budgets
    }
    for problem in problems:  # outermost, so that a model's scores serve every budget
        for (selector, budget), own in choices.items():
            own.append(kept_by(problem, selector, budget, domain, style))
    return [SelectorRecall.of(*key, own) for key, own in choices.items() if own]


def kept_by(
    problem: Problem, selector: str | Selector, budget: Budget, domain: Domain, style: str = "plain"
) -> Kept:
    """What `selector` keeps of one problem. Gold that was never a candidate counts as lost."""
    facts = kept(problem, selector, budget, domain, style)
    stated = (states(facts, answer, problem.question) for answer in problem.answers)
    return Kept(
        fmean(evidence_kept(problem, facts)) if problem.gold else None,
        any(stated) if problem.answers else None,
        context_tokens(facts, style),
    )


def evidence_kept(problem: Problem, facts: Sequence[Fact]) -> list[bool]:
    """Whether `facts` have each gold one. A whole fact counts if any of its sentences is kept."""
    shortened = [problem.facts[fact.slot] for fact in facts if fact.edit == "shortened"]
    texts = {(_triple(fact), phrase(fact.description)) for fact in shortened}
    return [
        bool(holders) or (_triple(gold), phrase(gold.description)) in texts
        for gold, holders in zip(problem.gold, gold_among(problem.gold, facts), strict=True)
    ]


def gold_among(gold: Sequence[Fact], facts: Sequence[Fact]) -> list[set[int]]:
    """For each gold fact, the indices of the facts that are it or, for a sentence, that hold it.

    Case and role play no part in a triple.
    """
    known = [(_triple(fact), phrase(fact.description)) for fact in facts] if gold else []
    return [
        {i for i, (triple, text) in enumerate(known) if triple == wanted and said in text}
        for wanted, said in ((_triple(fact), phrase(fact.description)) for fact in gold)
    ]


def _triple(fact: Fact) -> tuple[str, str, str]:
    if fact.is_passage:  # its text tells it, with or without its title
        return "", "", ""
    return fact.subject.casefold(), fact.relation.casefold(), fact.object.casefold()


def states(facts: Sequence[Fact], answer: str, question: str) -> bool:
    """A name must stand in one fact. Of a sentence, half of what is news must be there."""
    texts = [text for fact in facts for text in (fact.subject, fact.object, fact.description)]
    if any(contains(text, answer, inflected=False) for text in texts):
        return True
    if is_short(answer) and not (answer.endswith(".") and len(answer.split()) >= _SENTENCE_WORDS):
        return False
    news = terms(answer) - terms(question)
    return 2 * len(news & frozenset().union(*map(terms, texts))) >= len(news) > 0
