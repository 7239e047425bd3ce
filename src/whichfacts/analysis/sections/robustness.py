"""Whether the results outlast sampling noise and a change of encoder."""

import shlex
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from whichfacts.analysis import distances
from whichfacts.analysis.evidence import Evidence
from whichfacts.analysis.exhibits import MODEL, N, Row, section, table
from whichfacts.analysis.result import Column, Missing, Section
from whichfacts.analysis.runs import SAMPLED, Runs
from whichfacts.analysis.variance import sampling_spread
from whichfacts.core.stats import ROUNDING, complete

_NONE = "none" + SAMPLED


def sampling(evidence: Evidence) -> Section:
    """Differences between conditions against those between samples."""
    rows: Iterator[Row] = (
        [
            *(runs.model, name.removesuffix(SAMPLED), runs.estimate("trr_ref", name).n),
            *(
                estimate
                for metric in ("trr", "trr_ref")
                for estimate in (
                    runs.estimate(metric, name),
                    runs.interval(sampling_spread(runs, metric, name)),
                )
            ),
        ]
        for runs in evidence.models
        for name in _sampled(runs)
    )
    spreads = map(Column, ("TRR", "SD of TRR", "TRR (ref)", "SD of TRR (ref)"))
    return section(
        "sampling",
        "Sampling variability",
        "The same prompts, sampled several times. The paper counts TRR as 0 without a graph, "
        "which makes up most of its range; the ratio is given with and without that zero.",
        table(
            "signal-to-noise",
            "Between and within conditions",
            "Between is the range of the conditions' means; within is their mean SD.",
            [
                *(MODEL, Column("Score", "text"), Column("Between"), Column("Within")),
                Column("Ratio", digits=1),
            ],
            (row for runs in evidence.models for row in _signal_to_noise(runs)),
            "Table 15",
        ),
        table(
            "sampling",
            "Recall under repeated sampling",
            "The SD is between the samples of one problem, averaged over problems.",
            [MODEL, Column("Condition", "text"), N, *spreads],
            rows,
            "Tables 16 and 17",
        ),
        missing=evidence.lacking("sampling", (_NONE, "full" + SAMPLED)),
    )


def encoder(evidence: Evidence) -> Section:
    """The sufficiency curve again, from the stored outputs under a second encoder."""
    first, second = evidence.distance, evidence.options.second_encoder
    missing = evidence.lacking("topk", ("keep:semantic:*",))
    rows: list[Row] = []
    findings = []
    for runs in evidence.models if second else ():
        if not (sizes := runs.sweep("keep").get("semantic")):
            continue
        both = (runs, _embedded_again(runs, str(second), ["none", "full", *sizes.values()]))
        rows += [
            [runs.model, k, *(r.estimate(m, name) for m in ("d_sem", "recovery") for r in both)]
            for k, name in sizes.items()
        ]
        if agreement := _agreement(both, list(sizes.values())):
            findings.append(evidence.about(runs, agreement))
    if not second:
        folder = dict(pairwise(evidence.trials.rerun)).get("--out", "LOG_DIR")
        other = "minilm" if "mpnet" in first else "mpnet"
        command = shlex.join(["whichfacts", "report", folder, "--second-encoder", other])
        missing.append(Missing("No second encoder was asked for. It needs no new runs.", command))
    names = (f"{what}, {name}" for what in ("Distance", "Recovery") for name in (first, second))
    return section(
        "encoder",
        "Encoder sensitivity",
        "Distances depend on the sentence encoder; conclusions should not.",
        table(
            "encoders",
            "Sufficiency under two encoders",
            "With the top k facts of the paper's ranker kept.",
            [MODEL, Column("k", "count"), *map(Column, names)],
            rows,
            "Table 21",
        ),
        findings=findings,
        missing=missing,
    )


def _sampled(runs: Runs) -> list[str]:
    return [name for name in runs.conditions if name.endswith(SAMPLED)]


def _signal_to_noise(runs: Runs) -> Iterator[Row]:
    def points(metric: str, conditions: list[str]) -> list[tuple[float, float]]:
        spreads = (distances.mean_of(sampling_spread(runs, metric, name)) for name in conditions)
        means = (runs.mean(metric, name) for name in conditions)
        return list(zip(*complete(list(means), list(spreads)), strict=True))

    shown = points("trr", [name for name in _sampled(runs) if name != _NONE])
    views = {
        "TRR, with the paper's zero": [*shown, (0.0, 0.0)] if runs.has(_NONE) else [],
        "TRR, without it": shown,
        "TRR (ref)": points("trr_ref", _sampled(runs)),
    }
    for label, found in views.items():
        if len(found) > 1:
            means, spreads = np.transpose(found)
            between, within = float(np.ptp(means)), float(spreads.mean())
            yield [
                runs.model,
                label,
                between,
                within,
                between / within if within > ROUNDING else None,
            ]


def _embedded_again(runs: Runs, name: str, conditions: list[str]) -> Runs:
    from whichfacts.core.encoders import Encoder

    rows = runs.table[runs.table["condition"].isin(conditions)]
    texts = list(rows["output"][rows["status"] == "ok"].unique())
    vectors = dict(zip(texts, Encoder(name).encode(texts), strict=True)) if texts else {}
    embed = distances.stored(vectors) if vectors else distances.lexical
    return Runs(runs.model, rows, runs.problems, runs.options, embed)


def _agreement(both: tuple[Runs, Runs], conditions: list[str]) -> str:
    columns = (np.concatenate([runs.scores("d_sem", c) for c in conditions]) for runs in both)
    pairs = pd.DataFrame(np.transpose(complete(*columns)))
    if np.isnan(rho := pairs.corr(method="spearman").iat[0, 1]):
        return ""
    return (
        f"The two encoders' distances have a Spearman correlation of {rho:.3f}, "
        f"over {len(pairs):,} pairs of a problem and a k."
    )
