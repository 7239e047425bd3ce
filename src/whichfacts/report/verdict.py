"""A certificate in plain words, and as tokens against loss."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import isnan

import numpy as np

from whichfacts.analysis.certificate import MAX_PROBLEMS, Certification, Decision
from whichfacts.analysis.model_runs import MAX_FAILED, ReportOptions
from whichfacts.analysis.primary_metric import DISTANCE, PrimaryMetric
from whichfacts.analysis.sequential import LossTest, is_positive
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.search_plan import CONTROL, LEAST_MAX_LOSS, Limit
from whichfacts.core.stats import Estimate
from whichfacts.report.blocks import Band, Cell, Chart, Column, KeyNumber, Panel, Table, series
from whichfacts.report.wording import KEEPS, count, listed, points, rounded_up, sentence, sized

CAUSES = {
    "no_baseline": "a part of the baseline was not run: the full graph, or none",
    "overflow": f"the full context is too long for the model on over {MAX_FAILED:.0%} of the "
    "problems, so there is no loss to measure. The scores of the smaller contexts can still be "
    "compared. For a certificate, give the model a longer window or a lower --max-tokens, or give "
    "as the data the largest context that fits",
    "failed_baseline": f"more than {MAX_FAILED:.0%} of the baseline's replies failed. Remove the "
    "cause, and run this again with --retry-failed",
    "cut_off": "too many replies were cut off at the token limit before they were finished. "
    "Raise --max-tokens",
    "unpaired": "without gold answers, the full context needs two replicates",
    "no_claims": "the replies are long, and these logs did not compare their claims with a "
    "rerun's. Run `whichfacts study` or `budget` in this folder, which uses the stored replies",
    "needs_judge": "the replies are long, and offline their claims can be compared only in "
    "English and with an encoder. Add --judge MODEL",
    "open_ended": "a rerun of the full context repeats too little of its reply to measure a loss "
    "against. Give gold answers, or a --prompt that asks for a definite answer",
    "no_answers": "the model answers nothing, with or without the graph. Read some replies in the "
    "report, and check the prompt with `whichfacts graph`",
    "no_saving": "no size tested is much smaller than the whole graph",
    "unread": "too many replies were cut off or could be judged neither way, and those count as "
    "lost. Try a larger --max-tokens, or --judge MODEL",
    "loss": "the full graph does worse than none",
    "too_few": "a study of {problems} is too small for a verdict",
    "noisy": "{problems} cannot tell the graph's effect from noise",
}
"""What completes "there is no verdict, because ..."."""

_WORTH_OFFERING = 30  # points

_HEADLINES = {"needs_full_graph": "No tested budget is enough", "graph_unused": "It needs no graph"}


_NAMES = {
    "correct": "Accuracy",
    "agrees": "Agreement",
    "claims_kept": "Claims kept",
    DISTANCE: "Distance",
}
_SUBJECTS = {
    "correct": "Accuracy",
    "agrees": "Agreement with the full graph's answer",
    "claims_kept": "The share of claims kept",
    DISTANCE: "Distance to the full graph's output",
}
_OF_A_RERUN = "the full graph's reply, beside those that a rerun keeps"
_BASELINE = {NONE: "no context", FULL: "all of it"}


# The verdict in words.


def headline(decision: Decision) -> str:
    """The verdict in a few words."""
    if decision.certified:
        return sized(decision.certified).replace(" by ", ", chosen by ", 1)
    if decision.cause == "no_answers":
        return "It answers nothing, with or without the graph"
    return _HEADLINES.get(decision.verdict, "Undecided")


def lede(certification: Certification, decision: Decision) -> str:
    """The size, the saving, the measured loss and the bound; or why there are none."""
    condition = decision.condition
    if certification.invalid_reason or decision.cause == "no_saving":
        return sentence(f"nothing can be certified: {CAUSES[decision.cause]}")
    if condition is None or not certification.tried[condition].n:
        return "No candidate has been compared with the full context yet."
    test, saving = certification.tried[condition], certification.runs.saving(condition)
    if condition == NONE:
        subject = "Leaving the context out"
    elif decision.certified:
        subject = f"Keeping {sized(condition)}"
    else:
        subject = f"The closest, {sized(condition)},"
    measured = f"gained {points(-test.loss)}" if test.loss < 0 else f"lost {points(test.loss)}"
    bound = f"at most {points(rounded_up(test.bound))}" if test.bound > 0 else "none"
    return (
        f"{subject} saves {saving:.0%} of the tokens and {measured} on "
        f"{count(test.n, 'problem')}; with {1 - test.alpha:.0%} confidence it loses {bound}."
    )


def grounds(certification: Certification) -> Iterator[str]:
    """What the verdict rests on, and what to try next."""
    decision = certification.decision
    if decision.certified:
        yield f"It is shown to {promise(certification.search.limit)}, as was asked."
        for name in certification.metric.trials.changed_selectors:
            if name in decision.certified.selectors:
                yield f"That is {name} as it was run. The file has changed, and is not certified."
        yield from _against_others(certification, decision.certified)
    elif not certification.invalid_reason:
        yield reason(certification, decision)
        yield from _offer(certification, decision.condition)
    if decision.condition:
        pruned = certification.answers_pruned(decision.condition)
        yield from by_the_labels(decision.condition, *pruned)
    for name in decision.condition.selectors if decision.condition else ():
        if name in KEEPS:
            yield f"The selector {name} keeps {KEEPS[name]}."
    yield f"Scores are by {scored_by(certification.metric)}."


def reason(certification: Certification, decision: Decision) -> str:
    """Why the verdict is what it is, and what would change it."""
    asked = promise(certification.search.limit)
    better = "a larger -k or --tokens, or a selector from `whichfacts learn`"
    if decision.certified:
        return f"{sized(decision.certified)} is shown to {asked}."
    if decision.cause == "no_gain":
        return (
            "The graph is shown to add next to nothing. Check with `whichfacts selectors` that it "
            "holds the answers, and with `whichfacts graph` what the prompt says."
        )
    if decision.cause == "short":
        return f"Every candidate fails to {asked}. Try {better}."
    if decision.cause != "close":
        return sentence(CAUSES[decision.cause])
    if certification.is_search and certification.wanted():
        if certification.runs.options.max_loss is not None:
            return f"It is not shown to {asked}. Give `whichfacts budget` that --max-loss to go on."
        return "The search stopped before its end. The same command goes on with it."
    if not decision.condition or (decision.problems_needed or MAX_PROBLEMS) >= MAX_PROBLEMS:
        return f"It is not shown to {asked}, and is too close to the limit to tell. Try {better}."
    test = certification.tried[decision.condition]
    needed = count(decision.problems_needed or 0, "problem")
    if test.to_decide < test.to_certify:
        return f"It is not shown to {asked}, and about {needed} would refute it. Try {better}."
    return f"It is not yet shown to {asked}. At this rate, about {needed} would show it."


def _offer(certification: Certification, closest: Condition | None) -> Iterator[str]:
    """A bound holds whatever the limit was, so the user may accept it after seeing it."""
    if closest and closest.selection:
        bound = max(rounded_up(certification.tried[closest].bound), LEAST_MAX_LOSS)
        if bound <= _WORTH_OFFERING:
            yield (
                "To accept its bound with no new request, run `whichfacts report` on this folder "
                f"with --max-loss {bound:g}."
            )


def _against_others(certification: Certification, chosen: Condition) -> Iterator[str]:
    test, control = certification.tests[chosen], certification.control
    if certification.metric.name == "correct" and test.loss < 0:
        if is_positive(-test.losses, test.alpha * test.share):
            yield "Pruning raises this model's accuracy."
        else:
            yield "Pruning raised accuracy here, though by no more than chance could."
    if not certification.search_state.context_helps:
        yield "The full context was not shown to help at all."
    if control and certification.reach(control) >= certification.reach(chosen):
        name = _SUBJECTS[certification.metric.name].partition(" with ")[0].lower()
        yield f"With as many picked at random, {name} is {certification.score(control):.0%}."
    controls = (c for c in certification.tests if CONTROL in c.selectors)
    by_chance = certification.decide(controls).certified
    if by_chance and certification.tokens(by_chance) <= certification.tokens(chosen):
        yield f"No selector was shown to beat chance, as {sized(by_chance)} suffices too."


def scored_by(metric: PrimaryMetric) -> str:
    """What the losses of a model are in, as in "scores are by ..."."""
    judge = metric.trials.judge.rpartition(" (")[0]
    judged = f", as {judge} judges it" if judge else ""
    whose = "the gold answers" if metric.name != DISTANCE and metric.by_gold else _OF_A_RERUN
    return {
        "claims_kept": f"the claims kept of {whose}{judged}; a contradiction loses the answer",
        "correct": f"correctness against the gold answers{judged}",
        "agrees": f"agreement with the full graph's answer, beside a rerun's{judged}",
        "distance": "distance to the full graph's output, in wording only; lower is closer",
    }[metric.name]


# The verdict in numbers, a table and a chart.


def key_numbers(certification: Certification, pruned: Condition | None) -> Iterator[KeyNumber]:
    """The score with no context, all of it and `pruned`, and what that saves if it is certified."""
    name, certified = _NAMES[certification.metric.name], certification.decision.certified
    for condition in _scored(certification, pruned):
        note = count(round(certification.tokens(condition)), "token")
        if condition not in (NONE, FULL, certified):
            note += ", not certified"
        yield KeyNumber(_score(certification, condition), f"{name} with {_named(condition)}", note)
    if pruned and pruned == certified:
        saving = f"{certification.runs.saving(pruned):.0%}"
        yield KeyNumber(saving, "Context saved", _saved(certification, pruned))


def in_words(certification: Certification, pruned: Condition | None) -> tuple[str, ...]:
    """The same as `key_numbers`, in one paragraph if there are any."""
    scored, metric = _scored(certification, pruned), certification.metric.name
    if not scored:
        return ()
    scores = listed(f"{_score(certification, c)} with {_named(c)}" for c in scored)
    paragraph = f"{_SUBJECTS[metric]} is {scores}."
    if pruned and pruned == certification.decision.certified:
        paragraph += f" That saves {_saved(certification, pruned)}."
    return (paragraph,)


def loss_table(certification: Certification, id_: str) -> Table:
    """A row for each context that was tried, from the smallest up, and then the full one."""
    metric = certification.metric.name
    rows: list[tuple[Cell, ...]] = []
    for condition in sorted(certification.tried, key=certification.tokens):
        n, loss, bound = certification.measured_loss(condition)
        pruned, labelled = certification.answers_pruned(condition)
        state = certification.tried[condition].state
        rows.append(
            (
                *(_named(condition), certification.tokens(condition), n),
                *(certification.score(condition), _contradicting(certification, condition)),
                *(loss, bound and rounded_up(bound), _recovery(certification, condition)),
                pruned / labelled if labelled else None,
                state if condition.selection and loss is not None else None,
            )
        )
    whole = certification.tokens(FULL), certification.problems_run(FULL), certification.score(FULL)
    rows.append((_named(FULL), *whole, _contradicting(certification, FULL), *[None] * 5))
    columns = (
        Column("Context", "text"),
        Column("Tokens", "count"),
        Column("n", "count"),
        Column(_NAMES[metric], "number" if metric == DISTANCE else "percent", 2),
        Column("Contradicting", "percent"),
        Column("Loss", digits=1),
        Column("At most", digits=1),
        Column("Recovery", "percent"),
        Column("Pruned", "percent"),
        Column("State", "text"),
    )
    filled = [i for i in range(len(columns)) if any(row[i] is not None for row in rows)]
    notes = []
    if not certification.invalid_reason:
        notes.append(
            "Losses are in points, against the full context on the same problems. The candidates' "
            f"bounds hold together, with {1 - certification.search.alpha:.0%} confidence."
        )
    if any(columns[i].name == "Pruned" for i in filled):
        notes.append("Pruned: how often, by the labels, the answer is pruned away.")
    if any(row[-1] == "behind" for row in rows):
        notes.append("Behind: shown to lose over half of the limit.")
    return Table(
        id_,
        f"Tokens against loss: {certification.runs.model}",
        " ".join(notes),
        tuple(columns[i] for i in filled),
        tuple(tuple(row[i] for i in filled) for row in rows),
    )


def loss_chart(certification: Certification, id_: str) -> Chart | None:
    """The loss against tokens, with a line for each selector."""
    lines: dict[str, list[tuple[float, Estimate]]] = defaultdict(list)
    for condition, test in certification.tried.items():
        if condition.selection and test.n:
            loss = Estimate(test.loss, test.loss, test.bound, test.n)
            lines[condition.selection.selector].append((certification.tokens(condition), loss))
    if certification.invalid_reason or not lines:
        return None
    drawn = {name: series(name, sorted(own, key=lambda p: p[0])) for name, own in lines.items()}
    caption = "Each bar runs from the measured loss up to its bound."
    chosen = certification.decision.certified
    if chosen and chosen.selection:
        name = chosen.selection.selector
        drawn[name] = replace(drawn[name], chosen=certification.tokens(chosen))
        caption += " The ring marks the recommended context."
    full = [(certification.tokens(FULL), Estimate(0.0, n=certification.problems_run(FULL)))]
    limit = certification.search.limit.max_loss
    bands = () if limit is None else (Band(f"the limit of {points(limit)}", Estimate(limit)),)
    every = *drawn.values(), series(_named(FULL), full)
    panel = Panel("", "line", "Tokens of context", "Loss in points", every, bands, log_x=True)
    return Chart(id_, "Tokens against loss", caption, (panel,))


def _contradicting(certification: Certification, condition: Condition) -> float | None:
    share = certification.contradicting(condition)
    return None if isnan(share) else share


def _recovery(certification: Certification, condition: Condition) -> Estimate | None:
    """It is shown where the limit is on it."""
    if certification.search.limit.margin is None or not condition.selection:
        return None
    return certification.runs.recovery(certification.metric.name, condition)


def _scored(certification: Certification, pruned: Condition | None) -> list[Condition]:
    contexts = dict.fromkeys(c for c in (NONE, FULL, pruned) if c)
    return [c for c in contexts if not isnan(certification.score(c))]


def _named(condition: Condition) -> str:
    return _BASELINE.get(condition) or sized(condition)


def _score(certification: Certification, condition: Condition) -> str:
    spec = ".2f" if certification.metric.name == DISTANCE else ".0%"
    return format(certification.score(condition), spec)


def _saved(certification: Certification, condition: Condition) -> str:
    saved = 1000 * certification.tokens(FULL) * certification.runs.saving(condition)
    price = certification.search.price
    dollars = f", or ${saved * price / 1e6:,.2f}" if price else ""
    return f"about {round(saved, -2):,.0f} tokens per thousand questions{dollars}"


# What is said before and during a run.


def promise(limit: Limit) -> str:
    """What a certificate says, as in "a budget must be shown to ..."."""
    parts = []
    if limit.max_loss is not None:
        parts.append(f"stay within {points(limit.max_loss)} of the full context")
    if limit.margin is not None:
        parts.append(f"keep over {limit.margin:.0%} of what the graph adds")
    return listed(parts)


def problems_needed(limit: Limit, share: float, given: int) -> str:
    """What a certificate takes, for a candidate with this share of the error rate."""
    flawless = LossTest.untried(limit, ReportOptions.alpha, share)
    losses = np.array([1, -1, *[0] * 18], dtype=float)
    noisy = replace(flawless, losses=losses, unrepeated=losses, gains=np.ones(len(losses)))
    return (
        f"To be shown to {promise(limit)}, a candidate needs {count(flawless.soonest, 'problem')} "
        f"if it changes no answer, and about {round(noisy.to_certify, -1):,.0f} if it breaks one "
        f"in twenty and fixes as many. There {'is' if given == 1 else 'are'} {given:,}."
    )


def by_the_labels(condition: Condition, pruned: int, labelled: int) -> Iterator[str]:
    """How often a candidate prunes the answer away, if any label can tell."""
    if labelled:
        yield (
            f"By the labels, {sized(condition)} prunes the answer away for {pruned:,} of "
            f"{count(labelled, 'question')} ({pruned / labelled:.0%})."
        )


def progress(certification: Certification) -> str:
    """One line on what a search has decided and what is still open."""
    tests = certification.tests
    parts = [count(certification.reach(FULL), "problem")]
    for state in ("certified", "open"):
        named = [sized(c) for c, test in tests.items() if test.state == state]
        if named:
            parts.append(f"{state}: {listed(named, 3)}")
    states = Counter(test.state for test in tests.values())
    parts += [f"{states[s]} {s}" for s in ("behind", "refuted", "untried") if states[s]]
    return "; ".join(parts)
