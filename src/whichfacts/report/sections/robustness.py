"""Whether the results outlast sampling noise and a change of encoder."""

import shlex
from collections.abc import Iterator
from math import isnan

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.runs import Runs
from whichfacts.analysis.variance import embedded_again, rank_agreement, signal_and_noise, spread
from whichfacts.core.conditions import FULL, NONE, SAMPLED, Condition
from whichfacts.core.stats import ROUNDING
from whichfacts.report.composing import Draft, Row
from whichfacts.report.exhibits import Column, Missing
from whichfacts.report.sections.size import SWEEP
from whichfacts.report.wording import distance_name


def sampling(evidence: Evidence) -> Draft:
    """Differences between conditions against those between samples."""
    intro = (
        "The same prompts, sampled several times. The paper counts TRR as 0 without a graph, "
        "which makes up most of its range; the ratio is given with and without that zero."
    )
    draft = Draft(evidence, "sampling", "Sampling variability", intro)
    draft.table(
        "signal-to-noise",
        "Between and within conditions",
        "Between is the range of the conditions' means; within is their mean SD.",
        ["Model", "Score", "Between", "Within", Column("Ratio", digits=1)],
        (row for runs in evidence.models for row in _signal_to_noise(runs)),
        "Table 15",
    )
    draft.table(
        "sampling",
        "Recall under repeated sampling",
        "The SD is between the samples of one problem, averaged over problems.",
        ["Model", "Condition", "n", "TRR", "SD of TRR", "TRR (ref)", "SD of TRR (ref)"],
        (_recall(runs, c) for runs in evidence.models for c in runs.conditions if c.is_sampled),
        "Tables 16 and 17",
    )
    draft.needs("sampling", NONE + SAMPLED, FULL + SAMPLED)
    return draft


def encoder(evidence: Evidence) -> Draft:
    """The sufficiency curve again, from the stored outputs under a second encoder."""
    intro = "Distances depend on the sentence encoder; conclusions should not."
    draft = Draft(evidence, "encoder", "Encoder sensitivity", intro)
    draft.needs("topk", SWEEP)
    first, second = distance_name(evidence.trials), evidence.options.second_encoder
    if not second:
        folder = evidence.trials.folder or "LOG_DIR"
        other = "minilm" if "mpnet" in first else "mpnet"
        command = shlex.join(["whichfacts", "report", folder, "--second-encoder", other])
        reason = "No second encoder was asked for. It needs no new runs."
        draft.missing.append(
            Missing(reason, command, f"whichfacts report ... --second-encoder {other}")
        )
        return draft
    rows: list[Row] = []
    for runs in evidence.models:
        if not (sweep := runs.sweep("keep").get("semantic")):
            continue
        both = (runs, embedded_again(runs, second, list(sweep.values())))
        for k, c in sweep.items():
            rows.append(
                [runs.model, k, *(r.estimate(m, c) for m in ("d_sem", "recovery") for r in both)]
            )
        if not isnan((rho := rank_agreement(both, list(sweep.values()))).value):
            draft.say(
                runs,
                f"The two encoders' distances have a Spearman correlation of {rho.value:.3f}, "
                f"over {rho.n:,} pairs of a problem and a k.",
            )
    names = (f"{what}, {name}" for what in ("Distance", "Recovery") for name in (first, second))
    caption, columns = "With the top k facts of the paper's ranker kept.", ["Model", "k", *names]
    draft.table("encoders", "Sufficiency under two encoders", caption, columns, rows, "Table 21")
    return draft


def _recall(runs: Runs, condition: Condition) -> Row:
    shown, fixed = (
        (runs.estimate(metric, condition), runs.interval(spread(runs, metric, condition)))
        for metric in ("trr", "trr_ref")
    )
    return [runs.model, str(Condition(condition.steps[:-1])), fixed[0].n, *shown, *fixed]


def _signal_to_noise(runs: Runs) -> Iterator[Row]:
    views = {
        "TRR, with the paper's zero": signal_and_noise(runs, "trr", zero=True),
        "TRR, without it": signal_and_noise(runs, "trr"),
        "TRR (ref)": signal_and_noise(runs, "trr_ref"),
    }
    for name, found in views.items():
        if found:
            between, within = found
            yield [runs.model, name, *found, between / within if within > ROUNDING else None]
