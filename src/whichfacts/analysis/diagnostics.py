"""The measurements behind the audit: what is missing, doubled, leaked or served by another."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from whichfacts.analysis.model_runs import ModelRuns
from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.stats import complete
from whichfacts.core.text import contains
from whichfacts.core.trials import ModelFacts, Trials
from whichfacts.metrics.catalogue import quotes_answer, recalled
from whichfacts.metrics.referee import Referee

SAME_PROMPT = 0.5
LIKE_LENGTH = 1.25
"""A control is as long as the full graph if neither has more than this times the other's tokens."""

_SNAPSHOT = re.compile(r"(.*?)(?:[-@](\d{4}-\d\d-\d\d|\d{8}|\d{4}|0\d\d)|[-:]latest)?", re.DOTALL)


@dataclass(frozen=True)
class ServedModel:
    """Which models a provider says gave the replies that are reported as those of `model`.

    Attributes:
        replies: How many came under each served name.
        differs: One of those names is not the `requested` model.
        changed: Two of them are different models, or different snapshots of one.
    """

    model: str
    requested: str
    replies: dict[str, int]
    differs: bool
    changed: bool


def served_model(runs: ModelRuns, trials: Trials) -> ServedModel:
    """The served names of one model. Logs that did not keep them have none."""
    requested = trials.models.get(runs.model, ModelFacts()).requested or runs.model
    names = commonest(runs.table, "served_model")
    differs = not all(same_model(requested, name) for name in names)
    changed = not all(same_model(*pair) for pair in combinations(names, 2))
    return ServedModel(runs.model, requested, names, differs, changed)


def same_model(one: str, other: str) -> bool:
    """Whether two names differ at most by a provider's prefix, or by one naming its snapshot."""
    lasts = (name.rstrip("/").rpartition("/")[2].casefold() for name in (one, other))
    parts = [match.groups() for last in lasts if (match := _SNAPSHOT.fullmatch(last))]
    (base, snapshot), (other_base, other_snapshot) = parts
    return base == other_base and (snapshot == other_snapshot or not (snapshot and other_snapshot))


def commonest(rows: pd.DataFrame, column: str) -> dict[str, int]:
    """How often each text stands in `column`, commonest first."""
    counts = rows.reindex(columns=[column])[column].value_counts()
    return {str(text): int(n) for text, n in counts.items() if text}


def absent_trials(runs: ModelRuns, trials: Trials) -> dict[Condition, int]:
    """How many trials each condition lacks that the rest of the study has."""
    ran = {c: np.isfinite(runs.by_replicate("status", c)) for c in runs.conditions}
    replicates = {False: 0, True: 0}  # sampled conditions have a number of their own
    for c, cells in ran.items():
        replicates[c.is_sampled] = max(replicates[c.is_sampled], int(cells.any(axis=0).sum()))
    partial = {omission.condition for omission in trials.left_out}
    short = {}
    for c, cells in ran.items():
        problems = int(cells.any(axis=1).sum()) if c in partial else len(cells)
        if absent := problems * replicates[c.is_sampled] - int(cells.sum()):
            short[c] = absent
    return short


def leaks(trials: Trials) -> tuple[float, float]:
    """The share of facts, and of gold answers, that their question already holds."""
    problems = trials.problems.values()
    facts = [recalled(p.question, fact, trials.matcher) for p in problems for fact in p.facts]
    answers = [quotes_answer(p.question, p.answers) for p in problems]
    return pd.Series(facts, dtype=float).mean(), pd.Series(answers, dtype=float).mean()


def answers_pruned(choices: Iterable[tuple[Problem, Sequence[Fact]]]) -> tuple[int, int]:
    """How many problems lose their answer to the facts kept, of those whose labels can tell.

    That is every fact that names a gold answer or, where none does, any of the gold evidence.
    """
    lost = []
    for problem, kept in choices:
        naming = {fact for fact in problem.facts if names_an_answer(fact, problem)}
        evidence = set(problem.gold) & set(problem.facts)
        if naming:
            lost.append(naming.isdisjoint(kept))
        elif evidence:
            lost.append(not evidence <= set(kept))
    return sum(lost), len(lost)


def names_an_answer(fact: Fact, problem: Problem) -> bool:
    """Whether a gold answer stands in the fact."""
    texts = fact.subject, fact.object, fact.description
    return any(contains(t, answer, inflected=False) for t in texts for answer in problem.answers)


def unequal_lengths(runs: ModelRuns, control: Condition) -> tuple[float, float, float]:
    """The share of problems on which `control` is not as long as `full`, and its extreme ratios."""
    own, full = complete(*(runs.scores("context_tokens", c) for c in (control, FULL)))
    if not len(ratios := own[full > 0] / full[full > 0]):
        return 0.0, 1.0, 1.0
    unequal = (ratios > LIKE_LENGTH) | (ratios < 1 / LIKE_LENGTH)
    return float(unequal.mean()), float(ratios.min()), float(ratios.max())


def removed_kinds(runs: ModelRuns, trials: Trials, pattern: Condition) -> Counter[str]:
    """How often the conditions that match `pattern` withheld each role, or else each relation."""
    rows = runs.table[runs.table["condition"].isin(list(map(str, runs.matching(pattern))))]
    kinds: Counter[str] = Counter()
    for id_, shown in rows.loc[rows["problem"].isin(trials.problems), ["problem", "shown"]].values:
        slots, facts = shown.split(), trials.problems[id_].facts
        kinds.update(fact.role or fact.relation for fact in facts if str(fact.slot) not in slots)
    return kinds


def overlap(one: Counter[str], other: Counter[str]) -> float:
    """The share that two distributions have in common."""
    return sum(min(n / one.total(), other[k] / other.total()) for k, n in one.items() if k in other)


def same_prompts(table: pd.DataFrame, conditions: list[Condition]) -> dict[str, list[str]]:
    """The conditions that are one prompt for most problems, under the name of the first."""
    rows = table.loc[table["replicate"] == 1, ["condition", "problem", "prompt_hash"]]
    rows = rows.drop_duplicates(["condition", "problem"])
    rows = rows.assign(code=pd.factorize(rows["prompt_hash"])[0])
    codes = rows.pivot(index="condition", columns="problem", values="code")
    names = [str(c) for c in conditions if str(c) in codes.index and not c.is_sampled]
    prompts = codes.loc[names].to_numpy(dtype=float)
    groups: dict[str, list[str]] = {}
    for index, name in enumerate(names):
        own = prompts[index]
        shares = (prompts[:index] == own).sum(axis=1) / np.isfinite(own).sum()
        if shares.max(initial=0) > SAME_PROMPT:
            groups.setdefault(names[shares.argmax()], []).append(name)
    return groups


@dataclass(frozen=True)
class Replay:
    """How many of a model's replies to production's own request say what was recorded.

    Attributes:
        identical: Those of the `same` that are the very text.
        failed: The requests that got no reply to compare.
    """

    identical: int
    same: int
    different: int
    unsure: int
    failed: int

    @property
    def n(self) -> int:
        """The problems that have a recorded reply."""
        return self.same + self.different + self.unsure + self.failed


def replay(trials: Trials, model: str) -> Replay:
    """From the full context's first replicate, which keeps production's order."""
    table, problems = trials.table, trials.problems
    recorded = [id_ for id_, problem in problems.items() if problem.response]
    own = table[table["problem"].isin(recorded) & (table["model"] == model)]
    own = own[(own["condition"] == str(FULL)) & (own["replicate"] == 1)]
    ok = own[own["status"] == "ok"]
    identical, found = 0, Counter[str]()
    for id_, output in zip(ok["problem"], map(str.strip, ok["output"]), strict=True):
        problem = problems[id_]
        identical += output == problem.response
        found[Referee(problem, entailment=False).same_offline(problem.response, output)] += 1
    return Replay(identical, found["same"], found["different"], found["unsure"], len(own) - len(ok))
