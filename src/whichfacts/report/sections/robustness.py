"""Whether the results outlast sampling noise, another encoder and another model."""

import shlex
from collections.abc import Iterator
from math import isnan

from whichfacts.analysis.contrasts import base_of
from whichfacts.analysis.model_runs import ModelRuns
from whichfacts.analysis.study import Analysis
from whichfacts.analysis.variance import (
    decomposition,
    embedded_again,
    families,
    rank_agreement,
    signal_and_noise,
    spread,
)
from whichfacts.core.conditions import FULL, NONE, RANDOM, SAMPLED, SHUFFLED, Condition
from whichfacts.core.stats import ROUNDING, Estimate, ratio_interval
from whichfacts.metrics import REFERENCE, SHOWN
from whichfacts.report.blocks import (
    Band,
    Cells,
    Column,
    Columns,
    Missing,
    Panel,
    SectionBuilder,
    Sweep,
    curve,
    distance_name,
    label,
    series,
)
from whichfacts.report.sections.budget import SWEEP

_TARGETED = Condition.of("targeted")
_FACTORS = ("model", "condition", "problem", "residual")


def comparison(analysis: Analysis) -> SectionBuilder:
    intro = "How much of a score depends on the model, the condition and the problem."
    section = SectionBuilder(analysis, "models", "Models and sources of variance", intro)
    rows: list[Cells] = []
    for metric in SHOWN if analysis.options.paper_zeros else REFERENCE:
        fit = decomposition(analysis.models, metric)
        if fit:
            shares = [getattr(fit, factor) for factor in _FACTORS]
            dominant = "model" if fit.model > fit.condition else "condition"
            rows.append([label(metric), fit.n, dominant if fit.model >= 0 else None, *shares])
    caption = (
        "Shares of variance in a mixed model of the main conditions: fixed effects for model "
        "and condition, and a random intercept for each problem."
    )
    factors = (Column(factor.capitalize(), "percent", 1) for factor in _FACTORS)
    columns: Columns = ["Metric", "n", "Larger fixed effect", *factors]
    section.table("variance", "Variance decomposition", caption, columns, rows, "Table 10")
    section.tests("models", "Model against model")
    if len(analysis.models) < 2:
        section.ask_for("Comparing models needs a second.", models=["MODEL"])
    return section


def scaling(analysis: Analysis) -> SectionBuilder:
    """The top-k curves of the models of one family."""
    intro = (
        "Whether a larger model needs fewer facts, with the family held fixed. The facts are the "
        "paper's ranker's."
    )
    section = SectionBuilder(analysis, "scaling", "Scaling within a family", intro)
    sizes = families(analysis.models, analysis.trials)
    if not sizes:
        reason = "It needs two sizes of one family; `whichfacts models` lists the families."
        section.ask_for(reason, models=["MODEL"])
        return section
    members = [runs for family in sizes.values() for runs in family]
    kept = {k: c for runs in members for k, c in runs.sweep("keep").get("semantic", {}).items()}
    kept = {k: kept[k] for k in sorted(kept)}
    caption = "Each model's distance is to its own full-graph output."
    panels = (panel for entry in sizes.items() for panel in _scaling_panels(*entry, kept))
    section.chart("scaling", "Compression by model size", caption, panels, "Figure 5")
    caption = "Smallest model of a family first."
    named = {"No graph": NONE} | {f"Top {k}": c for k, c in kept.items()} | {"Full graph": FULL}
    recall: Iterator[Cells] = (
        [name, *(runs.estimate("trr", c) for runs in members)]
        for name, c in named.items()
        if any(runs.scored("trr", c) for runs in members)
    )
    columns = ["Condition", *(runs.model for runs in members)]
    section.table("scaling-trr", "TRR by model size", caption, columns, recall, "Table 18")
    distances: Iterator[Cells] = (
        [runs.model, *(runs.estimate("d_sem", c) for c in kept.values())] for runs in members
    )
    columns = ["Model", *(f"k = {k}" for k in kept)]
    title = "Distance to full by model size"
    section.table("scaling-d-sem", title, caption, columns, distances, "Table 19")
    section.needs("topk", SWEEP)
    return section


def _scaling_panels(name: str, family: list[ModelRuns], kept: Sweep) -> Iterator[Panel]:
    distances = tuple(curve(runs, runs.model, "d_sem", kept) for runs in family)
    bands = (Band(f"noise floor, {r.model}", r.estimate("distance", FULL)) for r in family)
    floors = tuple(band for band in bands if band.level.n)
    yield Panel(name, "line", "Facts kept", label("d_sem"), distances, floors, log_x=True)

    def share(runs: ModelRuns, condition: Condition) -> Estimate:
        part, whole = (runs.scores("trr_ref", c) for c in (condition, FULL))
        return ratio_interval(part, whole, runs.options.alpha)

    shares = tuple(series(r.model, ((k, share(r, c)) for k, c in kept.items())) for r in family)
    yield Panel(name, "line", "Facts kept", "TRR (ref) over the full graph's", shares, log_x=True)
    base = base_of(family[0], RANDOM, SHUFFLED)
    shown = dict.fromkeys([NONE, FULL, base, RANDOM.on(base), SHUFFLED.on(base), _TARGETED])
    recall = (series(r.model, ((str(c), r.estimate("trr", c)) for c in shown)) for r in family)
    yield Panel(name, "dots", "Condition", "TRR", tuple(recall))


def sampling(analysis: Analysis) -> SectionBuilder:
    """Differences between conditions against those between samples."""
    intro = (
        "The same prompts, sampled several times. The paper counts TRR as 0 without a graph, "
        "which makes up most of its range; the ratio is given with and without that zero."
    )
    section = SectionBuilder(analysis, "sampling", "Sampling variability", intro)
    section.table(
        "signal-to-noise",
        "Between and within conditions",
        "Between is the range of the conditions' means; within is their mean SD.",
        ["Model", "Score", "Between", "Within", Column("Ratio", digits=1)],
        (row for runs in analysis.models for row in _signal_to_noise(runs)),
        "Table 15",
    )
    sampled = {str(Condition(c.steps[:-1])): c for c in analysis.conditions if c.is_sampled}
    section.by_model(
        "sampling",
        "Mean TRR under repeated sampling",
        "Against the facts shown.",
        sampled,
        lambda runs, c: runs.estimate("trr", c),
        "Table 16",
    )
    section.by_model(
        "sampling-spread",
        "Standard deviation of TRR",
        "Between the samples of one problem, averaged over problems.",
        sampled,
        lambda runs, c: runs.interval(spread(runs, "trr", c)),
        "Table 17",
    )
    section.needs("sampling", NONE + SAMPLED, FULL + SAMPLED)
    return section


def _signal_to_noise(runs: ModelRuns) -> Iterator[Cells]:
    views = {
        "TRR, with the paper's zero": signal_and_noise(runs, "trr", zero=True),
        "TRR, without it": signal_and_noise(runs, "trr"),
        "TRR (ref)": signal_and_noise(runs, "trr_ref"),
    }
    for name, found in views.items():
        if found:
            between, within = found
            yield [runs.model, name, *found, between / within if within > ROUNDING else None]


def encoder(analysis: Analysis) -> SectionBuilder:
    """The sufficiency curve again, from the stored outputs under a second encoder."""
    intro = "Distances depend on the sentence encoder; conclusions should not."
    section = SectionBuilder(analysis, "encoder", "Encoder sensitivity", intro)
    section.needs("topk", SWEEP)
    first, second = distance_name(analysis.trials), analysis.options.second_encoder
    if not second:
        folder = analysis.trials.folder or "LOG_DIR"
        other = "minilm" if "mpnet" in first else "mpnet"
        command = shlex.join(["whichfacts", "report", folder, "--second-encoder", other])
        reason = "No second encoder was asked for. It needs no new runs."
        brief = f"whichfacts report ... --second-encoder {other}"
        section.missing.append(Missing(reason, command, brief))
        return section
    rows: list[Cells] = []
    for runs in analysis.models:
        sweep = runs.sweep("keep").get("semantic")
        if not sweep:
            continue
        both = (runs, embedded_again(runs, second, list(sweep.values())))
        for k, c in sweep.items():
            estimates = (r.estimate(m, c) for m in ("d_sem", "recovery") for r in both)
            rows.append([runs.model, k, *estimates])
        rho = rank_agreement(both, list(sweep.values()))
        if not isnan(rho.value):
            section.say(
                runs,
                f"The two encoders' distances have a Spearman correlation of {rho.value:.3f}, "
                f"over {rho.n:,} pairs of a problem and a k.",
            )
    names = (f"{what}, {name}" for what in ("Distance", "Recovery") for name in (first, second))
    caption, columns = "With the top k facts of the paper's ranker kept.", ["Model", "k", *names]
    section.table("encoders", "Sufficiency under two encoders", caption, columns, rows, "Table 21")
    return section
