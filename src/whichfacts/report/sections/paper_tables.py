"""The paper's tables that cut across experiments, in its layout: contrasts, and each condition."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import nan

from whichfacts.analysis.contrasts import Contrast, base_of, best
from whichfacts.analysis.graph_use import withheld
from whichfacts.analysis.model_runs import ModelRuns
from whichfacts.analysis.study import Analysis
from whichfacts.analysis.variance import MAIN, variance_ratio
from whichfacts.core.conditions import ANY, FULL, MEDIUM, NONE, RANDOM, SHUFFLED, Condition
from whichfacts.core.stats import Estimate
from whichfacts.metrics import SHOWN
from whichfacts.report.blocks import (
    BEYOND_BLIND,
    BLIND_NOTE,
    FACTS,
    GRAPH_BLIND,
    HOLM,
    Cell,
    Cells,
    Column,
    Columns,
    P,
    SectionBuilder,
    label,
)
from whichfacts.report.sections.experiments import AXES, HALF_FACTS, STYLES, levels_of

_DELTA = "\N{GREEK CAPITAL LETTER DELTA}"
_SPARSE, _, _DENSE = AXES["density"]

_RANDOM, _SHUFFLED, _GAIN = "Real vs random", "Real vs shuffled", "Real vs no graph"
_STRUCTURAL = ("Sparse vs medium", "T1 vs T3", "2-hop vs full path")


def paper_tables(analysis: Analysis) -> SectionBuilder:
    """Tables 1, 6, 8, 9, 11 and 12."""
    intro = (
        "The variance ratio is the distance between one problem's outputs under the main "
        f"conditions that were run, over the distance between problems. {BLIND_NOTE}"
    )
    section = SectionBuilder(analysis, "summary", "Model summary and main contrasts", intro)
    _by_model(section)
    _necessity(section)
    _roles_kept(section)
    _tests(section, "control-tests", "The controls", (_RANDOM, _SHUFFLED), "Table 9")
    _tests(section, "structure-tests", "The structural ablations", _STRUCTURAL, "Table 11")
    _intervals(section)
    section.needs("baseline", NONE, FULL)
    return section


def _contrast(analysis: Analysis, runs: ModelRuns, metric: str, name: str) -> Contrast | None:
    """The test that the paper calls `name`, on whichever graph this study built it."""
    real, other_real = base_of(runs, RANDOM), base_of(runs, SHUFFLED)
    pairs: dict[str, Sequence[Condition]] = {
        _RANDOM: (real, RANDOM.on(real)),
        _SHUFFLED: (other_real, SHUFFLED.on(other_real)),
        _GAIN: (FULL, NONE),
        "Sparse vs medium": (_SPARSE, MEDIUM),
        "Sparse vs dense": (_SPARSE, _DENSE),
        "T1 vs T3": levels_of(runs, "ontology"),
        "2-hop vs full path": levels_of(runs, "topology"),
    }
    return analysis.contrast(runs, metric, *pairs[name])


def _headline(analysis: Analysis) -> dict[str, str]:
    """The metric of each contrast of Table 1."""
    coverage = "ktc" if analysis.options.paper_zeros else "ktc_ref"
    return {_RANDOM: "trr", _SHUFFLED: "rfs", _GAIN: coverage}


def _by_model(section: SectionBuilder) -> None:
    analysis = section.analysis
    columns: list[Column | str] = ["Model"]
    for name, metric in _headline(analysis).items():
        columns.append(Column(f"{_DELTA}{label(metric)}", "signed", group=name))
        columns.append(Column(GRAPH_BLIND.name, "signed", group=name))
    columns += ["Variance ratio", *(Column(axis, "text", group="Best") for axis in AXES)]

    def row(runs: ModelRuns) -> Iterator[Cell]:
        yield runs.model
        for name, metric in _headline(analysis).items():
            c = _contrast(analysis, runs, metric, name)
            yield from (Estimate(c.delta, c.ci_low, c.ci_high, c.n), c.blind) if c else (nan, nan)
        yield variance_ratio(runs)
        for axis in AXES:
            level, clear = best(runs, "trr", levels_of(runs, axis))
            if not (level and analysis.reads_the_graph(runs)):
                yield None
            else:
                yield level.steps[-1].kind if clear else f"{level.steps[-1].kind} (unclear)"

    caption = (
        "Best is by TRR beyond its graph-blind value, and only for a model that is shown to use "
        "the graph. It is unclear where it does not beat every other level."
    )
    rows = (list(row(runs)) for runs in analysis.models if runs.has(NONE, FULL))
    section.table("summary", "Graph utility by model", caption, columns, rows, "Table 1")


def _necessity(section: SectionBuilder) -> None:
    models = [runs for runs in section.analysis.models if any(map(runs.has, HALF_FACTS.values()))]
    scores = [(runs, metric) for runs in models for metric in SHOWN]
    columns: Columns = ["Variant", *(Column(label(m), group=runs.model) for runs, m in scores)]
    rows: Iterator[Cells] = (
        [str(variant), *(runs.estimate(metric, variant) for runs, metric in scores)]
        for variant in (NONE, *HALF_FACTS.values(), FULL)
        if any(runs.has(variant) for runs in models)
    )
    caption = "Against the facts shown. Entity-only is scored on its objects."
    section.table("necessity-by-model", "Necessity controls", caption, columns, rows, "Table 6")


def _roles_kept(section: SectionBuilder) -> None:
    analysis, trials = section.analysis, section.analysis.trials
    roles = list(dict.fromkeys(f.role for p in trials.problems.values() for f in p.facts if f.role))
    if not roles:
        return

    def row(condition: Condition) -> Cells:
        runs = next(runs for runs in analysis.models if runs.has(condition))
        kept = []
        for index, absent in withheld(runs, trials, condition):
            problem = trials.problems[runs.problems[index]]
            reworded = {f.content for f in trials.altered.get((problem.id, str(condition)), ())}
            lost = [fact for fact in absent if fact.content not in reworded]
            kept.append({fact.role for fact in problem.facts if fact not in lost})
        shares = (sum(role in own for own in kept) / len(kept) if kept else nan for role in roles)
        return [str(condition), runs.mean("n_facts", condition), *shares]

    top, held_out = Condition.of("keep", "semantic", ANY), Condition.of("heldout", ANY)
    conditions = analysis.matching(*MAIN, *HALF_FACTS.values(), *STYLES, top, held_out)
    columns: Columns = ["Condition", FACTS, *(Column(role, "percent") for role in roles)]
    caption = "The share of problems that are shown one of their own facts of each role."
    rows = map(row, conditions)
    section.table("roles-kept", "What each condition keeps", caption, columns, rows, "Table 8")


def _tests(section: SectionBuilder, id_: str, title: str, names: Sequence[str], paper: str) -> None:
    analysis = section.analysis
    rows: list[Cells] = []
    for name, runs, metric in product(names, analysis.models, SHOWN):
        c = _contrast(analysis, runs, metric, name)
        if c:
            stars = "*" * sum(c.p_holm < level for level in (0.05, 0.01, 0.001))
            figures = c.delta, c.blind, c.excess, c.p, c.p_holm
            rows.append([runs.model, label(metric), name, *figures, stars or "ns"])
    columns: Columns = [
        *("Model", "Metric", "Comparison", Column(_DELTA, "signed"), GRAPH_BLIND, BEYOND_BLIND),
        *(P, HOLM, "Sig."),
    ]
    caption = (
        "Paired sign-flip tests of what is beyond the graph-blind value. The stars are for a Holm "
        "p under 0.05, 0.01 and 0.001."
    )
    section.table(id_, title, caption, columns, rows, paper)


def _intervals(section: SectionBuilder) -> None:
    analysis = section.analysis
    metrics = _headline(analysis) | dict.fromkeys(("Sparse vs dense", *_STRUCTURAL[1:]), "trr")
    rows: list[Cells] = []
    for (name, metric), runs in product(metrics.items(), analysis.models):
        c = _contrast(analysis, runs, metric, name)
        if c:
            quantity = f"{_DELTA}{label(metric)}, {name}"
            beyond = Estimate(c.excess, c.excess_low, c.excess_high, c.n)
            rows.append([runs.model, quantity, c.delta, c.ci_low, c.ci_high, c.blind, beyond])
    ends = (Column(name, "signed") for name in ("Estimate", "Lower", "Upper"))
    columns: Columns = ["Model", "Quantity", *ends, GRAPH_BLIND, BEYOND_BLIND]
    caption = f"{1 - analysis.options.alpha:.0%} bootstrap intervals over problems."
    section.table("intervals", "The main contrasts", caption, columns, rows, "Table 12")
