"""What a reader should distrust. Each check gives notices under one stable code."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from whichfacts.analysis.certificate import MAX_PROBLEMS, Certification
from whichfacts.analysis.diagnostics import (
    LIKE_LENGTH,
    absent_trials,
    commonest,
    leaks,
    overlap,
    removed_kinds,
    replay,
    same_prompts,
    unequal_lengths,
)
from whichfacts.analysis.model_runs import (
    MAX_FAILED,
    ModelRuns,
    condition_named,
    is_baseline,
    repeated_problems,
)
from whichfacts.analysis.sequential import MIN_PROBLEMS
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import ANY, FULL, NONE, Condition
from whichfacts.core.trials import Notice, Omission
from whichfacts.metrics import GOLD, REFERENCE, SHOWN
from whichfacts.metrics.referee import gradable
from whichfacts.report.blocks import label
from whichfacts.report.wording import count, listed

OFTEN = 0.1
"""The share of unsure replies, or of controls of another length, that is worth a notice."""

ALIKE = 0.5
"""Two positions whose removed roles have less than this in common cannot be compared."""

_MATCHED = Condition.of("random_matched")


def unsure_replies(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """Replies that the primary metric could call neither way."""
    metric = analysis.certifications[runs.model].metric
    swept = (c for c in runs.conditions if c.selection and c.selection.action == "keep")
    shares = {condition: metric.unsure(condition) for condition in (FULL, *swept)}
    worst = max(shares, key=shares.__getitem__)
    if shares[worst] >= OFTEN:
        cause = (
            "The judge was unsure, failed, or gave no grade that could be read."
            if analysis.trials.judge
            else "--judge MODEL can settle them."
        )
        yield (
            f"{shares[worst]:.0%} of the replies under {worst} could be judged neither way on "
            f"{label(metric.name).lower()}. Such a reply counts against a budget, unless both "
            f"contexts gave the same one. {cause}"
        )


def long_answers_unjudged(analysis: Analysis) -> Iterator[str]:
    """Gold answers that only a judge can grade."""
    problems, judged = analysis.trials.problems.values(), bool(analysis.trials.judge)
    long = sum(bool(p.answers) and not gradable(p, judged=judged) for p in problems)
    if long and any(own.tests for own in analysis.certifications.values()):
        yield (
            f"{long:,} of {len(problems):,} problems have only long gold answers, so no verdict "
            "says that their replies are right. --judge MODEL grades them."
        )


def length_confounded(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """A control that is often much longer or shorter than the full graph."""
    for control in (Condition.of("random"), Condition.of("targeted"), _MATCHED):
        share, least, most = unequal_lengths(runs, control)
        if share >= OFTEN:
            flag = "" if runs.has(_MATCHED) else "--condition "
            remedy = f" {flag}{_MATCHED} has equal tokens." * (control == Condition.of("random"))
            yield (
                f"{control} has {least:.2f} to {most:.2f} times the tokens of the full graph, and "
                f"differs by over {LIKE_LENGTH - 1:.0%} on {share:.0%} of the problems. Its "
                f"effect may be one of length.{remedy}"
            )


def position_is_role(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """Bridges and the facts that they are compared with are of different roles."""

    def removed(position: str) -> Counter[str]:
        return removed_kinds(runs, analysis.trials, Condition.of("knockout", position, ANY))

    bridges, others = removed("bridge"), {at: removed(at) for at in ("peripheral", "random")}
    apart = [at for at, kinds in others.items() if kinds and overlap(bridges, kinds) < ALIKE]
    if bridges and apart:
        usual = listed(kind for kind, _ in bridges.most_common(3))
        yield (
            f"position cannot be told from role here: the bridges are mostly {usual} facts, and "
            f"most {listed(apart)} picks are not. A difference between them may be one of role."
        )


FAITHFUL = 0.8
"""The share of agreeing replies below which a study may not speak for production."""


def replay_differs(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """The replay often says something else than production did."""
    found = replay(analysis.trials, runs.model)
    if found.same < FAITHFUL * found.n:
        yield (
            f"the replay agrees with the recorded reply on {found.same:,} of {found.n:,} problems "
            f"({found.unsure:,} more are unsure), so these results may not hold for production. "
            "Check that the model, its settings and the messages are production's."
        )


SATURATED = 0.9
ECHO = 0.8
LEAKED_FACTS = 0.25
LEAKED_ANSWERS = 0.1
HIGH_FLOOR = 0.5
LONGEST_ERROR = 400

_LOCAL = ("openai-api", "vllm", "sglang", "ollama", "llama-cpp-python", "hf")
"""Providers whose server is the user's own, and names its model as it likes."""

_ABOUT_OTHER_RESULTS = {
    *("echo", "length_confounded", "position_is_role", "saturated_metric", "paper_zeros"),
    *("question_leak", "identical_prompts", "served_model_name", "low_power"),
    *("skipped", "inapplicable", "foreign_logs", "duplicate_logs"),
}

ModelNotice = tuple[str | None, Notice]
"""A notice, and the model that it is about; None where it is about the whole study."""


def audit(analysis: Analysis) -> list[ModelNotice]:
    """Every notice, gravest first."""

    def of_models(*checks: Callable[[Analysis, ModelRuns], Iterator[str]]) -> Iterator[ModelNotice]:
        for check in checks:
            for runs in analysis.models:
                for message in check(analysis, runs):
                    yield runs.model, Notice(check.__name__, f"{runs.model}: {message}")

    def of_study(*checks: Callable[[Analysis], Iterator[str]]) -> Iterator[ModelNotice]:
        return ((None, Notice(c.__name__, message)) for c in checks for message in c(analysis))

    trials = analysis.trials
    omitted = (*trials.left_out, *trials.skipped)
    one_by_one = {omission.notice for omission in omitted}
    return [
        *of_models(served_model_changed, failed_outputs, served_model_differs, missing_trials),
        *((None, notice) for notice in trials.notices if notice not in one_by_one),
        *of_models(replay_differs),
        *of_models(no_noise_floor, unsure_replies, low_power, echo, high_floor),
        *of_models(length_confounded, position_is_role),
        *of_models(truncated_outputs, served_model_name, saturated_metric),
        *of_study(repeated_questions, no_encoder, long_answers_unjudged),
        *of_study(paper_zeros, question_leak, identical_prompts),
        *((None, notice) for notice in _by_cause(omitted)),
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


def served_model_changed(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """One name's replies are those of several models."""
    if (served := analysis.served[runs.model]).changed:
        shares = listed(f"{n:,} from {name}" for name, n in served.replies.items())
        yield (
            f"the model behind this name changed within the study (replies: {shares}). Every "
            "result mixes them. Run the study again in a new folder, with a name that is pinned."
        )


def served_model_differs(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """A hosted service answered with another model."""
    served = analysis.served[runs.model]
    if served.differs and served.requested.partition("/")[0] not in _LOCAL:
        yield (
            f"{served.requested} was requested, but the provider served {listed(served.replies)}. "
            "The results, and the price, are those of what was served."
        )


def served_model_name(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """A local server has another name for its model."""
    served = analysis.served[runs.model]
    if served.differs and served.requested.partition("/")[0] in _LOCAL:
        yield (
            f"the server calls its model {listed(served.replies)}. A local server often has a "
            "name of its own; check that this is the model that you meant."
        )


def failed_outputs(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """Replies without a score."""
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
    if lost := int((failed["condition"] == str(FULL)).sum()):
        message += f" No loss is measured against the {lost:,} of them that had the full graph."
    if worst := [name for name in runs.conditions if not runs.usable(name)]:
        message += (
            f" Over {MAX_FAILED:.0%} failed under {listed(worst, 3)}, so no verdict uses them."
        )
    if errors := commonest(failed, "error"):
        error, n = next(iter(errors.items()))
        quoted = " ".join(error.split())[:LONGEST_ERROR].rstrip(".")
        message += f" The commonest error ({n:,}): {quoted}."
    if cut := int(failed["truncated"][failed["status"] == "empty"].sum()):
        message += f" {cut:,} hit the token limit before any answer: raise --max-tokens."
    yield message


def missing_trials(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """Conditions with fewer problems or replicates than the rest of the study."""
    if runs.model not in analysis.trials.searches and (
        short := absent_trials(runs, analysis.trials)
    ):
        yield (
            f"the logs lack {count(sum(short.values()), 'trial')} of {listed(short, 3)}. "
            "Each test uses the problems that have both of its conditions."
        )


def no_noise_floor(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """No baseline, or one replicate of it."""
    searched = runs.model in analysis.trials.searches
    if not searched and runs.usable(NONE, FULL) and not analysis.floors[runs.model].gap.n:
        lost = "no recovery by distance" if analysis.uses[runs.model].n else "no recovery or budget"
        yield (
            f"there is no noise floor, and so {lost}. "
            "They need two replicates with the full graph and with none."
        )


def low_power(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """Too few problems for a verdict. A search says that itself."""
    if runs.model in analysis.trials.searches:
        return
    n = runs.table["problem"].nunique()
    certification = analysis.certifications[runs.model]
    verdict = certification.decision if certification.tests else analysis.uses[runs.model]
    if needed := verdict.problems_needed:
        enough = f"about {needed:,}" if needed < MAX_PROBLEMS else "no practical number"
        yield f"with {count(n, 'problem')} the verdict stays open; {enough} would settle it."
    elif n < MIN_PROBLEMS:
        yield f"it ran {count(n, 'problem')}, and a budget needs at least {MIN_PROBLEMS}."


def echo(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """An irrelevant graph is copied about as much as the real one."""
    random = Condition.of("random")
    real, irrelevant = runs.mean("novel", FULL), runs.mean("novel", random)
    copies = analysis.contrast(runs, "novel_ref", FULL, NONE)
    if runs.usable(FULL, random) and copies and copies.ci_low > 0 and irrelevant >= ECHO * real:
        yield (
            f"it repeats {irrelevant:.0%} of the new terms in another problem's graph and "
            f"{real:.0%} of those in the real one, so recall shows copying, not judgement."
        )


def high_floor(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """Noise is most of the distance between no graph and the full one."""
    noise = analysis.floors[runs.model]
    if noise.verdict == "graph_used" and noise.floor.value > HIGH_FLOOR * noise.ceiling.value:
        yield (
            f"a rerun with the facts reordered moves the output by {noise.floor.value:.2f}, and "
            f"dropping them by {noise.ceiling.value:.2f}. Read every distance against that floor."
        )


def truncated_outputs(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """Replies that hit the token limit."""
    if cut := int(runs.table["truncated"].sum()):
        yield (
            f"{cut:,} of {len(runs.table):,} replies hit the token limit. "
            "Such a reply never counts for a budget; the paper's metrics score it as it stands."
        )


def saturated_metric(analysis: Analysis, runs: ModelRuns) -> Iterator[str]:
    """A metric that is nearly always 0, or nearly always 1."""
    scores = runs.table.reindex(columns=[*SHOWN, *REFERENCE, *GOLD])[runs.ok].astype(float)
    for end in (0, 1):
        shares = scores.eq(end).sum() / scores.count()
        if stuck := [label(str(name)) for name in shares.index[shares >= SATURATED]]:
            yield (
                f"at least {SATURATED:.0%} of outputs score {end} on {listed(stuck)}, "
                "which therefore cannot tell conditions apart."
            )


def repeated_questions(analysis: Analysis) -> Iterator[str]:
    """Problems that ask what another does."""
    if repeats := len(repeated_problems(analysis.trials)):
        yield (
            f"{repeats:,} of {len(analysis.trials.problems):,} problems repeat another's question "
            "and facts. Each question counts once."
        )


def no_encoder(analysis: Analysis) -> Iterator[str]:
    """Distances are lexical."""
    if not analysis.trials.embeddings and any(runs.ok.any() for runs in analysis.models):
        yield (
            "The study had no encoder, so every distance and recovery here is lexical: "
            "a paraphrase counts as a change."
        )


def paper_zeros(analysis: Analysis) -> Iterator[str]:
    """The paper's convention is on."""
    if analysis.options.paper_zeros:
        yield (
            "TRR, RFS and KTC count as 0 where they are undefined, as in the paper. "
            "A gain over no graph on them is then the score itself, not an effect."
        )


def question_leak(analysis: Analysis) -> Iterator[str]:
    """Facts or gold answers that the question already holds."""
    facts, answers = leaks(analysis.trials)
    if facts >= LEAKED_FACTS:
        yield (
            f"{facts:.0%} of the facts already occur in their question, so an output can "
            "recall them without the graph. The novel-terms scores leave those out."
        )
    if answers >= LEAKED_ANSWERS:
        yield f"{answers:.0%} of the gold answers already occur in their question."


def identical_prompts(analysis: Analysis) -> Iterator[str]:
    """Conditions that are one prompt under two names."""
    if groups := same_prompts(analysis.trials.table, analysis.conditions):
        equal = "; ".join(f"{first} = {listed(rest, 3)}" for first, rest in groups.items())
        yield f"These are the same prompt for most problems, so not separate evidence: {equal}."


def _by_cause(omissions: Iterable[Omission]) -> Iterator[Notice]:
    """One notice for each cause, where the logs have one for each condition."""
    causes: dict[tuple[str, int], list[Omission]] = {}
    for omission in omissions:
        causes.setdefault((omission.reason, len(omission.problems)), []).append(omission)
    for first, *others in causes.values():
        likewise = f" Likewise {listed(o.condition for o in others)}." if others else ""
        yield Notice(first.notice.code, first.notice.message + likewise)
