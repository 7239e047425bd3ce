"""What a reader should distrust. Each check gives notices under one stable code."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from whichfacts.analysis.evidence import Evidence
from whichfacts.analysis.floor import MAX_PROBLEMS, MIN_PROBLEMS, GraphUse, graph_use
from whichfacts.analysis.result import ContextBudget
from whichfacts.analysis.runs import GOLD, MAX_FAILED, REFERENCE, SAMPLED, SHOWN, Runs
from whichfacts.analysis.uptake import matcher_of
from whichfacts.analysis.wording import METRIC_NAMES, count, listed
from whichfacts.core.trials import Notice
from whichfacts.metrics.lexical import answer_match, recalled

SATURATED = 0.9
ECHO = 0.8
LEAKED_FACTS = 0.25
LEAKED_ANSWERS = 0.1
SAME_PROMPT = 0.5
HIGH_FLOOR = 0.5

Finding = tuple[str | None, Notice]
"""A notice, and the model that it is about; None where it is about the whole study."""


def audit(evidence: Evidence) -> list[Finding]:
    """Every notice, gravest first."""

    def of_models(*checks: Callable[[Evidence, Runs], Iterator[str]]) -> Iterator[Finding]:
        for check in checks:
            for runs in evidence.models:
                for message in check(evidence, runs):
                    yield runs.model, Notice(check.__name__, f"{runs.model}: {message}")

    def of_study(*checks: Callable[[Evidence], Iterator[str]]) -> Iterator[Finding]:
        return ((None, Notice(c.__name__, message)) for c in checks for message in c(evidence))

    benign = (inapplicable.__name__, skipped.__name__)
    return [
        *of_models(failed_outputs, missing_trials),
        *((None, notice) for notice in evidence.trials.notices if notice.code not in benign),
        *of_models(no_noise_floor, low_power, echo, high_floor),
        *of_models(truncated_outputs, saturated_metric),
        *of_study(no_encoder, paper_zeros, question_leak, identical_prompts),
        *of_study(inapplicable, skipped),
    ]


def failed_outputs(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """Replies without a score."""
    if runs.ok.all():
        return
    failed = runs.table["status"][~runs.ok]
    reasons = listed(f"{n:,} {status}" for status, n in failed.value_counts().items())
    message = f"{len(failed):,} of {len(runs.table):,} replies have no score ({reasons})."
    if worst := [name for name in runs.conditions if not runs.usable(name)]:
        message += (
            f" Over {MAX_FAILED:.0%} failed under {listed(worst, 3)}, so no verdict uses them."
        )
    yield message


def missing_trials(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """Conditions with fewer problems or replicates than the rest of the study."""
    ran = {name: np.isfinite(runs.by_replicate("failed", name)) for name in runs.conditions}
    replicates = {False: 0, True: 0}  # sampled conditions have a number of their own
    for name, cells in ran.items():
        sampled = name.endswith(SAMPLED)
        replicates[sampled] = max(replicates[sampled], int(cells.any(axis=0).sum()))
    short = {}
    for name, cells in ran.items():
        partial = evidence.notices_on("inapplicable", name)
        problems = int(cells.any(axis=1).sum()) if partial else len(cells)
        if absent := problems * replicates[name.endswith(SAMPLED)] - int(cells.sum()):
            short[name] = absent
    if short:
        yield (
            f"the logs lack {count(sum(short.values()), 'trial')} of {listed(short, 3)}. "
            "Each test uses the problems that have both of its conditions."
        )


def no_noise_floor(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """No baseline, or one replicate of it."""
    if runs.usable("none", "full") and not evidence.floors[runs.model].gap.n:
        yield (
            "there is no noise floor, and so no recovery or budget. "
            "They need two replicates with the full graph and with none."
        )


def low_power(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """Too few problems for a verdict."""
    n = runs.table["problem"].nunique()
    own = [budget for budget in evidence.budgets if budget.model == runs.model]
    verdicts: list[ContextBudget | GraphUse] = [*own] or [graph_use(runs, "distance")]
    needs = [verdict.problems_needed for verdict in verdicts if verdict.problems_needed]
    if needs and not any(budget.verdict == "sufficient" for budget in own):
        enough = f"about {min(needs):,}" if min(needs) < MAX_PROBLEMS else "no practical number"
        yield f"with {count(n, 'problem')} a verdict stays open; {enough} would settle one."
    elif n < MIN_PROBLEMS:
        yield f"it ran {count(n, 'problem')}, and a budget needs at least {MIN_PROBLEMS}."


def echo(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """An irrelevant graph is copied about as much as the real one."""
    real, irrelevant = runs.mean("novel", "full"), runs.mean("novel", "random")
    copies = evidence.contrast(runs, "novel_ref", "full", "none")
    if runs.usable("full", "random") and copies and copies.ci_low > 0 and irrelevant >= ECHO * real:
        yield (
            f"it repeats {irrelevant:.0%} of the new terms in another problem's graph and "
            f"{real:.0%} of those in the real one, so recall shows copying, not judgement."
        )


def high_floor(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """Noise is most of the distance between no graph and the full one."""
    noise = evidence.floors[runs.model]
    if noise.verdict == "graph_used" and noise.floor.value > HIGH_FLOOR * noise.ceiling.value:
        yield (
            f"a rerun with the facts reordered moves the output by {noise.floor.value:.2f}, and "
            f"dropping them by {noise.ceiling.value:.2f}. Read every distance against that floor."
        )


def truncated_outputs(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """Replies that hit the token limit."""
    if cut := int(runs.table["truncated"].sum()):
        yield (
            f"{cut:,} of {len(runs.table):,} replies hit the token limit. "
            "They are scored as they stand, which understates recall."
        )


def saturated_metric(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """A metric that is nearly always 0, or nearly always 1."""
    scores = runs.table.loc[runs.ok, [*SHOWN, *REFERENCE, *GOLD]].astype(float)
    for end in (0, 1):
        shares = scores.eq(end).sum() / scores.count()
        if stuck := [METRIC_NAMES[str(name)] for name in shares.index[shares >= SATURATED]]:
            yield (
                f"at least {SATURATED:.0%} of outputs score {end} on {listed(stuck)}, "
                "which therefore cannot tell conditions apart."
            )


def no_encoder(evidence: Evidence) -> Iterator[str]:
    """Distances are lexical."""
    if not evidence.trials.embeddings and any(runs.ok.any() for runs in evidence.models):
        yield (
            "The study had no encoder, so every distance and recovery here is lexical: "
            "a paraphrase counts as a change."
        )


def paper_zeros(evidence: Evidence) -> Iterator[str]:
    """The paper's convention is on."""
    if evidence.options.paper_zeros:
        yield (
            "TRR, RFS and KTC count as 0 where they are undefined, as in the paper. "
            "A gain over no graph on them is then the score itself, not an effect."
        )


def question_leak(evidence: Evidence) -> Iterator[str]:
    """Facts or gold answers that the question already holds."""
    problems, matcher = evidence.trials.problems.values(), matcher_of(evidence.trials)
    facts = pd.Series([recalled(p.question, f, matcher) for p in problems for f in p.facts])
    if len(facts) and facts.mean() >= LEAKED_FACTS:
        yield (
            f"{facts.mean():.0%} of the facts already occur in their question, so an output can "
            "recall them without the graph. The novel-terms scores leave those out."
        )
    answers = pd.Series([answer_match(p.question, p.answers) for p in problems]).dropna()
    if len(answers) and answers.mean() >= LEAKED_ANSWERS:
        yield f"{answers.mean():.0%} of the gold answers already occur in their question."


def identical_prompts(evidence: Evidence) -> Iterator[str]:
    """Conditions that are one prompt under two names."""
    table = evidence.trials.table
    rows = table.loc[table["replicate"] == 1, ["condition", "problem", "prompt_hash"]]
    rows = rows.drop_duplicates(["condition", "problem"])
    rows = rows.assign(code=pd.factorize(rows["prompt_hash"])[0])
    codes = rows.pivot(index="condition", columns="problem", values="code")
    names = [n for n in evidence.conditions(".+") if n in codes.index and not n.endswith(SAMPLED)]
    prompts = codes.loc[names].to_numpy(dtype=float)
    groups: dict[str, list[str]] = {}
    for index, name in enumerate(names):
        own = prompts[index]
        shares = (prompts[:index] == own).sum(axis=1) / np.isfinite(own).sum()
        if shares.max(initial=0) > SAME_PROMPT:
            groups.setdefault(names[shares.argmax()], []).append(name)
    if groups:
        equal = "; ".join(f"{first} = {listed(rest, 3)}" for first, rest in groups.items())
        yield f"These are the same prompt for most problems, so not separate evidence: {equal}."


def inapplicable(evidence: Evidence) -> Iterator[str]:
    """Conditions that have no meaning for some problems."""
    return _by_cause(evidence, "inapplicable")


def skipped(evidence: Evidence) -> Iterator[str]:
    """Conditions that have no meaning for the graph."""
    return _by_cause(evidence, "skipped")


def _by_cause(evidence: Evidence, code: str) -> Iterator[str]:
    """One message for each cause, where the logs have one for each condition."""
    causes: dict[str, list[str]] = {}
    for notice in evidence.trials.notices:
        if notice.code == code:
            condition, _, cause = notice.message.partition(" ")
            causes.setdefault(cause, []).append(condition)
    for cause, (first, *others) in causes.items():
        yield f"{first} {cause}" + (f" Likewise {listed(others)}." if others else "")
