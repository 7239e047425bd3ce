"""What a reader should distrust: one list of checks, each under a code that programs rely on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from math import isnan

import numpy as np
import pandas as pd

from whichfacts.analysis.certificate import MAX_PROBLEMS, Certification
from whichfacts.analysis.contrasts import base_of
from whichfacts.analysis.graph_use import withheld
from whichfacts.analysis.model_runs import (
    MAX_FAILED,
    ModelRuns,
    commonest,
    condition_named,
    is_baseline,
    repeated_problems,
)
from whichfacts.analysis.sequential import MIN_PROBLEMS
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import ANY, FULL, NONE, RANDOM, Condition
from whichfacts.core.stats import complete
from whichfacts.core.trials import Notice, Omission
from whichfacts.metrics import GOLD, REFERENCE, SHOWN
from whichfacts.metrics.catalogue import quotes_answer, recalled
from whichfacts.metrics.referee import has_gold
from whichfacts.report.blocks import label
from whichfacts.report.wording import count, listed

# The shares at which a check gives a notice.
OFTEN = 0.1  # of replies that are unsure, or of controls that have another length
FAITHFUL = 0.8  # of its agreement with a rerun, that a replay has with the recorded reply
ECHO = 0.8  # of the real graph's new terms, against those of an irrelevant one
HIGH_FLOOR = 0.5  # of the ceiling
ALIKE = 0.5  # the least that the roles removed at two positions have in common
SATURATED = 0.9
LEAKED_FACTS = 0.25
LEAKED_ANSWERS = 0.1
SAME_PROMPT = 0.5

LIKE_LENGTH = 1.25
"""A control is as long as the full graph if neither has more than this times the other's tokens."""

LONGEST_ERROR = 400

_LOCAL = ("openai-api", "vllm", "sglang", "ollama", "llama-cpp-python", "hf")
"""Providers whose server is the user's own, and names its model as it likes."""

_ABOUT_OTHER_RESULTS = {
    *("echo", "length_confounded", "position_is_role", "saturated_metric", "paper_zeros"),
    *("question_leak", "identical_prompts", "served_model_name", "low_power"),
    *("skipped", "inapplicable", "foreign_logs", "duplicate_logs"),
}

_TARGETED, _MATCHED = Condition.of("targeted"), Condition.of("random_matched")

Messages = Iterator[str]
ModelNotice = tuple[str | None, Notice]
"""A notice, and the model that it is about; None where it is about the whole study."""


def audit(analysis: Analysis) -> list[ModelNotice]:
    """Every notice, gravest first. The checks stand below in the same order."""

    def models(code: str, check: Callable[[Analysis, ModelRuns], Messages]) -> list[ModelNotice]:
        return [
            (runs.model, Notice(code, f"{runs.model}: {message}"))
            for runs in analysis.models
            for message in check(analysis, runs)
        ]

    def study(code: str, check: Callable[[Analysis], Messages]) -> list[ModelNotice]:
        return [(None, Notice(code, message)) for message in check(analysis)]

    def model_of(notice: Notice) -> str | None:
        names = (runs.model for runs in analysis.models)
        return next((name for name in names if notice.message.startswith(f"{name}: ")), None)

    omissions = (*analysis.trials.left_out, *analysis.trials.skipped)
    of_omissions = {omission.notice for omission in omissions}
    of_the_logs = [notice for notice in analysis.trials.notices if notice not in of_omissions]
    return [
        *models("served_model_changed", _served_model_changed),
        *models("failed_outputs", _failed_outputs),
        *models("served_model_differs", _served_model_differs),
        *models("missing_trials", _missing_trials),
        *((model_of(notice), notice) for notice in of_the_logs),
        *models("replay_differs", _replay_differs),
        *models("no_noise_floor", _no_noise_floor),
        *models("unsure_replies", _unsure_replies),
        *models("low_power", _low_power),
        *models("echo", _echo),
        *models("high_floor", _high_floor),
        *models("length_confounded", _length_confounded),
        *models("position_is_role", position_is_role),
        *models("truncated_outputs", _truncated_outputs),
        *models("served_model_name", _served_model_name),
        *models("saturated_metric", _saturated_metric),
        *study("repeated_questions", _repeated_questions),
        *study("no_encoder", _no_encoder),
        *study("long_answers_unjudged", _long_answers_unjudged),
        *study("paper_zeros", _paper_zeros),
        *study("question_leak", _question_leak),
        *study("identical_prompts", _identical_prompts),
        *((None, notice) for notice in _by_cause(omissions)),
    ]


def bears_on(notice: Notice, certification: Certification) -> bool:
    """Whether a notice gives a further reason to doubt the verdict."""
    runs, metric = certification.runs, certification.metric.name
    certified = certification.decision.certified
    compared = (FULL, certified) if certified else runs.conditions
    match notice.code:
        case "failed_outputs":
            return any(runs.mean("status", condition) > 0 for condition in compared)
        case "truncated_outputs":
            return any(runs.mean("truncated", condition) > 0 for condition in compared)
        case "no_noise_floor":
            return metric != "correct"
        case "no_encoder" | "high_floor":
            return metric == "distance"
    return notice.code not in _ABOUT_OTHER_RESULTS


def _served_model_changed(analysis: Analysis, runs: ModelRuns) -> Messages:
    served = analysis.served[runs.model]
    if served.changed:
        shares = listed(f"{n:,} from {name}" for name, n in served.replies.items())
        yield (
            f"the model behind this name changed within the study (replies: {shares}). Every "
            "result mixes them. Run the study again in a new folder, with a name that is pinned."
        )


def _failed_outputs(analysis: Analysis, runs: ModelRuns) -> Messages:
    if runs.ok.all():
        return
    failed = runs.table[~runs.ok]
    reasons = listed(f"{n:,} {status}" for status, n in commonest(failed, "status").items())
    message = f"{len(failed):,} of {len(runs.table):,} replies have no score ({reasons})."
    under = commonest(failed, "condition")
    if not any(is_baseline(condition_named(name)) for name in under):
        message += (
            f" All are under {listed(under, 3)}, and none with the full graph. They count against "
            "recovery and budgets there."
        )
    if str(FULL) in under:
        lost = under[str(FULL)]
        message += f" No loss is measured against the {lost:,} of them that had the full graph."
    worst = listed((name for name in runs.conditions if not runs.usable(name)), 3)
    if worst:
        message += f" Over {MAX_FAILED:.0%} failed under {worst}, so no verdict uses them."
    errors = commonest(failed, "error")
    if errors:
        error, n = next(iter(errors.items()))
        quoted = " ".join(error.split())[:LONGEST_ERROR].rstrip(".")
        message += f" The commonest error ({n:,}): {quoted}."
    cut = int(failed["truncated"][failed["status"] == "empty"].sum())
    if cut:
        message += f" {cut:,} hit the token limit before any answer: raise --max-tokens."
    yield message


def _served_model_differs(analysis: Analysis, runs: ModelRuns) -> Messages:
    served = analysis.served[runs.model]
    if served.differs and served.requested.partition("/")[0] not in _LOCAL:
        yield (
            f"{served.requested} was requested, but the provider served {listed(served.replies)}. "
            "The results, and the price, are those of what was served."
        )


def _missing_trials(analysis: Analysis, runs: ModelRuns) -> Messages:
    """Conditions with fewer problems or replicates than the rest of the study."""
    if runs.model in analysis.trials.searches:
        return
    ran = {c: np.isfinite(runs.by_replicate("status", c)) for c in runs.conditions}
    replicates = {False: 0, True: 0}  # sampled conditions have a number of their own
    for c in ran.keys() - {FULL}:  # which may have one more, for the noise floor
        replicates[c.is_sampled] = max(replicates[c.is_sampled], int(ran[c].any(axis=0).sum()))
    partial = {omission.condition for omission in analysis.trials.left_out}
    absent = {}
    for c, cells in ran.items():
        problems = int(cells.any(axis=1).sum()) if c in partial else len(cells)
        absent[c] = max(problems * replicates[c.is_sampled] - int(cells.sum()), 0)
    short = [c for c in absent if absent[c]]
    if short:
        yield (
            f"the logs lack {count(sum(absent.values()), 'trial')} of {listed(short, 3)}. "
            "Each test uses the problems that have both of its conditions."
        )


def _replay_differs(analysis: Analysis, runs: ModelRuns) -> Messages:
    found = analysis.replays[runs.model]
    if found.agreement < FAITHFUL * found.expected:
        rerun = "" if isnan(found.rerun) else f", and {found.rerun:.0%} with a rerun"
        yield (
            f"on {count(found.n, 'problem')}, the replay agrees {found.agreement:.0%} with the "
            f"recorded reply{rerun}, so these results may not hold for production. Check that the "
            "model, its settings and the messages are production's."
        )


def _no_noise_floor(analysis: Analysis, runs: ModelRuns) -> Messages:
    searched = runs.model in analysis.trials.searches
    if not searched and runs.usable(NONE, FULL) and not analysis.floors[runs.model].gap.n:
        lost = "no recovery by distance" if analysis.uses[runs.model].n else "no recovery or budget"
        yield (
            f"there is no noise floor, and so {lost}. "
            "They need two replicates with the full graph, and one with none."
        )


def _unsure_replies(analysis: Analysis, runs: ModelRuns) -> Messages:
    metric = analysis.certifications[runs.model].metric
    shares = {condition: metric.unsure(condition) for condition in (FULL, *runs.pruned)}
    worst = max(shares, key=shares.__getitem__)
    if shares[worst] >= OFTEN:
        cause = "--judge MODEL can settle them."
        if analysis.trials.judge:
            cause = "The judge was unsure, failed, or gave no grade that could be read."
        yield (
            f"{shares[worst]:.0%} of the replies under {worst} could be judged neither way on "
            f"{label(metric.name).lower()}. Such a reply counts against a budget, unless both "
            f"contexts gave the same one. {cause}"
        )


def _low_power(analysis: Analysis, runs: ModelRuns) -> Messages:
    if runs.model in analysis.trials.searches:  # whose verdict says it
        return
    n = runs.table["problem"].nunique()
    certification = analysis.certifications[runs.model]
    verdict = certification.decision if certification.tests else analysis.uses[runs.model]
    needed = verdict.problems_needed
    if needed:
        enough = f"about {needed:,}" if needed < MAX_PROBLEMS else "no practical number"
        yield f"with {count(n, 'problem')} the verdict stays open; {enough} would settle it."
    elif n < MIN_PROBLEMS:
        yield f"it ran {count(n, 'problem')}, and a budget needs at least {MIN_PROBLEMS}."


def _echo(analysis: Analysis, runs: ModelRuns) -> Messages:
    base = base_of(runs, RANDOM)
    real, irrelevant = runs.mean("novel", base), runs.mean("novel", RANDOM.on(base))
    copies = analysis.contrast(runs, "novel_ref", FULL, NONE)
    echoes = copies and copies.ci_low > 0 and irrelevant >= ECHO * real
    if echoes and runs.usable(base, RANDOM.on(base)):
        yield (
            f"it repeats {irrelevant:.0%} of the new terms in another problem's graph and "
            f"{real:.0%} of those in the real one, so recall shows copying, not judgement."
        )


def _high_floor(analysis: Analysis, runs: ModelRuns) -> Messages:
    noise = analysis.floors[runs.model]
    if noise.verdict == "graph_used" and noise.floor.value > HIGH_FLOOR * noise.ceiling.value:
        yield (
            f"a rerun with the facts reordered moves the output by {noise.floor.value:.2f}, and "
            f"dropping them by {noise.ceiling.value:.2f}. Read every distance against that floor."
        )


def _length_confounded(analysis: Analysis, runs: ModelRuns) -> Messages:
    base = base_of(runs, RANDOM, _MATCHED)
    random, matched = RANDOM.on(base), _MATCHED.on(base)
    for control, real in ((random, base), (_TARGETED, FULL), (matched, base)):
        own, full = complete(*(runs.scores("context_tokens", c) for c in (control, real)))
        ratios = own[full > 0] / full[full > 0]
        unequal = (ratios > LIKE_LENGTH) | (ratios < 1 / LIKE_LENGTH)
        if not len(ratios) or unequal.mean() < OFTEN:
            continue
        message = (
            f"{control} has {ratios.min():.2f} to {ratios.max():.2f} times the tokens of the "
            f"{real} graph, and differs by over {LIKE_LENGTH - 1:.0%} on {unequal.mean():.0%} of "
            "the problems. Its effect may be one of length."
        )
        if control == random:
            flag = "" if runs.has(matched) else "--condition "
            message += f" {flag}{matched} has equal tokens."
        yield message


def position_is_role(analysis: Analysis, runs: ModelRuns) -> Messages:
    """Bridges and the facts that they are compared with are of different roles, or relations."""

    def removed(position: str) -> Counter[str]:
        kinds: Counter[str] = Counter()
        for condition in runs.matching(Condition.of("knockout", position, ANY)):
            for _, facts in withheld(runs, analysis.trials, condition):
                kinds.update(fact.role or fact.relation for fact in facts)
        return kinds

    def overlap(one: Counter[str], other: Counter[str]) -> float:
        return sum(min(one[kind] / one.total(), other[kind] / other.total()) for kind in one)

    bridges, others = removed("bridge"), {at: removed(at) for at in ("peripheral", "random")}
    apart = [at for at, kinds in others.items() if kinds and overlap(bridges, kinds) < ALIKE]
    if bridges and apart:
        usual = listed(kind for kind, _ in bridges.most_common(3))
        yield (
            f"position cannot be told from role here: the bridges are mostly {usual} facts, and "
            f"most {listed(apart)} picks are not. A difference between them may be one of role."
        )


def _truncated_outputs(analysis: Analysis, runs: ModelRuns) -> Messages:
    cut = int(runs.table["truncated"].sum())
    if cut:
        yield (
            f"{cut:,} of {len(runs.table):,} replies hit the token limit. "
            "Such a reply never counts for a budget; the paper's metrics score it as it stands."
        )


def _served_model_name(analysis: Analysis, runs: ModelRuns) -> Messages:
    served = analysis.served[runs.model]
    if served.differs and served.requested.partition("/")[0] in _LOCAL:
        yield (
            f"the server calls its model {listed(served.replies)}. A local server often has a "
            "name of its own; check that this is the model that you meant."
        )


def _saturated_metric(analysis: Analysis, runs: ModelRuns) -> Messages:
    scores = runs.table.reindex(columns=[*SHOWN, *REFERENCE, *GOLD])[runs.ok].astype(float)
    for end in (0, 1):
        shares = scores.eq(end).sum() / scores.count()
        stuck = listed(map(label, shares.index[shares >= SATURATED]))
        if stuck:
            yield (
                f"at least {SATURATED:.0%} of outputs score {end} on {stuck}, "
                "which therefore cannot tell conditions apart."
            )


def _repeated_questions(analysis: Analysis) -> Messages:
    repeats = len(repeated_problems(analysis.trials))
    if repeats:
        yield (
            f"{repeats:,} of {len(analysis.trials.problems):,} problems repeat another's question "
            "and facts. Each question counts once."
        )


def _no_encoder(analysis: Analysis) -> Messages:
    if not analysis.trials.embeddings and any(runs.ok.any() for runs in analysis.models):
        yield (
            "The study had no encoder, so every distance and recovery here is lexical: "
            "a paraphrase counts as a change."
        )


def _long_answers_unjudged(analysis: Analysis) -> Messages:
    problems, reads_claims = analysis.trials.problems.values(), analysis.trials.reads_claims
    long = sum(bool(p.answers) and not has_gold(p, reads_claims=reads_claims) for p in problems)
    if long and any(own.tests for own in analysis.certifications.values()):
        yield (
            f"{long:,} of {len(problems):,} problems have only long gold answers, so no verdict "
            "says that their replies are right. An encoder or --judge MODEL reads them."
        )


def _paper_zeros(analysis: Analysis) -> Messages:
    if analysis.options.paper_zeros:
        yield (
            "TRR, RFS and KTC count as 0 where they are undefined, as in the paper. "
            "A gain over no graph on them is then the score itself, not an effect."
        )


def _question_leak(analysis: Analysis) -> Messages:
    problems, matcher = analysis.trials.problems.values(), analysis.trials.matcher
    facts = [recalled(p.question, fact, matcher) for p in problems for fact in p.facts]
    answers = [quotes_answer(p.question, p.answers) for p in problems]
    of_facts, of_answers = (pd.Series(leaked, dtype=float).mean() for leaked in (facts, answers))
    if of_facts >= LEAKED_FACTS:
        yield (
            f"{of_facts:.0%} of the facts already occur in their question, so an output can "
            "recall them without the graph. The novel-terms scores leave those out."
        )
    if of_answers >= LEAKED_ANSWERS:
        yield f"{of_answers:.0%} of the gold answers already occur in their question."


def _identical_prompts(analysis: Analysis) -> Messages:
    table = analysis.trials.table
    rows = table.loc[table["replicate"] == 1, ["condition", "problem", "prompt_hash"]]
    rows = rows.drop_duplicates(["condition", "problem"])
    rows = rows.assign(code=pd.factorize(rows["prompt_hash"])[0])
    codes = rows.pivot(index="condition", columns="problem", values="code")
    names = [str(c) for c in analysis.conditions if str(c) in codes.index and not c.is_sampled]
    prompts = codes.loc[names].to_numpy(dtype=float)
    groups = defaultdict(list)
    for index, own in enumerate(prompts):
        shares = (prompts[:index] == own).sum(axis=1) / np.isfinite(own).sum()
        if shares.max(initial=0) > SAME_PROMPT:
            groups[names[shares.argmax()]].append(names[index])
    if groups:
        equal = "; ".join(f"{first} = {listed(rest, 3)}" for first, rest in groups.items())
        yield f"These are the same prompt for most problems, so not separate evidence: {equal}."


def _by_cause(omissions: Iterable[Omission]) -> Iterator[Notice]:
    """One notice for each cause, where the logs have one for each condition."""
    causes = defaultdict(list)
    for omission in omissions:
        causes[omission.reason, len(omission.problems)].append(omission)
    for first, *others in causes.values():
        likewise = f" Likewise {listed(o.condition for o in others)}." if others else ""
        yield Notice(first.notice.code, first.notice.message + likewise)
