"""Each experiment's scores by condition and its paired tests, and the styles of graph."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from whichfacts.analysis.contrasts import base_of, best
from whichfacts.analysis.model_runs import ModelRuns
from whichfacts.analysis.study import OWN, REQUESTED, Analysis, planned
from whichfacts.core.conditions import ANY, BASES, FULL, NONE, RANDOM, SHUFFLED, Condition
from whichfacts.metrics import GOLD, METRICS, REFERENCE, SHOWN
from whichfacts.report.blocks import BLIND_NOTE, Cells, Panel, SectionBuilder, curve, curves, label
from whichfacts.report.wording import figure, sentence

_IN_OTHER_SECTIONS = ("baseline", "topk", "knockout", "sampling", "structure")
_USUAL = ("recovery", *REFERENCE, *GOLD)
_RENAMED = Condition.of("renamed")
_ADDED = Condition.of("distractors", ANY)
_FALSE = {level: Condition.of("contradiction", level, ANY) for level in ("high", "low", "random")}
HALF_FACTS = {
    "with entities alone": Condition.of("entity_only"),
    "with relations alone": Condition.of("relation_skeleton"),
    "with the targeted facts": Condition.of("targeted"),
}


AXES = {
    "density": [*map(Condition.of, ("sparse", "medium", "dense"))],
    "ontology": [*map(Condition.of, ("t1", "t3"))],
    "topology": [*map(Condition.of, ("2hop", "full_path"))],
}
STYLES = [a + b + c for a, b, c in product(AXES["topology"], AXES["density"], AXES["ontology"])]

_GUIDANCE = {
    "2hop": "stay within two hops",
    "full_path": "follow the paths from the problem",
    "sparse": "keep the fewest facts",
    "medium": "keep about half of the facts",
    "dense": "write every fact as a sentence",
    "t1": "use coarse labels",
    "t3": "use rich labels",
}


@dataclass(frozen=True)
class ExperimentSection:
    """The words of an experiment's section. Called with the analysis, it fills the section in.

    Attributes:
        tests: The title of each family's table.
        first: The first rows of the table of scores. Those that its families pair follow.
        needs: What `--experiment`, under the name `id`, would run if it is missing.
        extra: Adds the charts and findings that are particular to it.
        paper: The paper's name for the table of scores.
    """

    id: str
    title: str
    intro: str
    tests: Mapping[str, str]
    table: str = "Scores by condition"
    caption: str = "Means over problems."
    metrics: Sequence[str] = _USUAL
    first: Sequence[Condition] = (NONE, FULL)
    needs: Sequence[Condition] = ()
    extra: Callable[[SectionBuilder], None] = lambda section: None
    paper: str = ""
    says_what_differs: bool = True

    def __call__(self, analysis: Analysis) -> SectionBuilder:
        section = SectionBuilder(analysis, self.id, self.title, self.intro)
        paired = (c for family in self.tests for pair in analysis.pairs(family) for c in pair)
        rows = list(dict.fromkeys([*self.first, *analysis.matching(*paired)]))
        metrics = list(dict.fromkeys([*self.metrics, *analysis.extra_scores]))
        # A family that pairs `full` with `none` has something to show for the baseline alone.
        always = any((FULL, NONE) in analysis.pairs(family) for family in self.tests)
        section.scores(self.id, self.table, self.caption, rows, metrics, self.paper, always)
        self.extra(section)
        for family, title in self.tests.items():
            section.tests(family, title)
            if self.says_what_differs:
                section.differences(family)
        section.needs(self.id, *self.needs)
        return section


def of_the_user(analysis: Analysis) -> Iterator[SectionBuilder]:
    """The contrasts, conditions and scorers that the user brought, where there are any."""
    if analysis.requested:
        intro = "The pairs of conditions that were asked for, corrected together."
        tests = {REQUESTED: "Requested contrasts"}
        yield ExperimentSection("requested", "Your contrasts", intro, tests, first=())(analysis)
    if analysis.own_conditions:
        intro = "The conditions that belong to no experiment, each against the full graph."
        section = ExperimentSection(
            "own", "Your conditions", intro, {OWN: "Against the full graph"}
        )(analysis)
        section.needs("baseline", FULL)
        yield section
    scores = analysis.extra_scores
    if scores:
        intro = "Scores beyond the paper's. Every table of contrasts tests them too."
        section = SectionBuilder(analysis, "scores", "Your scores", intro)
        caption = " ".join(["Means over problems.", *(_meaning(s) for s in scores if s in METRICS)])
        section.scores(
            "scores", "Means by condition", caption, analysis.conditions, scores, always=True
        )
        yield section


def _meaning(name: str) -> str:
    metric = METRICS[name]
    better = "higher" if metric.higher_is_better else "lower"
    return f"{metric.label} is {metric.meaning}; {better} is better."


def generic(analysis: Analysis) -> Iterator[SectionBuilder]:
    """A section for each experiment that has no words but its question."""
    reported = {*_IN_OTHER_SECTIONS, *AXES, *(section.id for section in OF_THE_PAPER)}
    for experiment in (e for e in analysis.trials.experiments if e.name not in reported):
        tested = [metric for family in experiment.families for metric in family.metrics]
        yield ExperimentSection(
            experiment.name,
            sentence(experiment.name.replace("_", " "), ""),
            experiment.question,
            {family.name: f"Contrasts: {family.name}" for family in experiment.families},
            metrics=(*_USUAL, *tested),
            first=(NONE, FULL, *planned(experiment)),
            needs=planned(experiment),
        )(analysis)


def _false_facts(section: SectionBuilder) -> None:
    analysis = section.analysis
    sweeps = {level: _sweep(analysis, pattern) for level, pattern in _FALSE.items()}
    panels = (
        curves(analysis, runs, metric, "False facts", sweeps)
        for runs in analysis.models
        for metric in ("d_sem", "adopted")
    )
    section.chart(
        "contradiction", "Effect of false facts", "By their relevance.", panels, "Section 5.3"
    )
    for runs in analysis.usable_models:
        share = runs.estimate("adopted", _FALSE["random"])
        if share.n:
            section.say(runs, f"It adopts {figure(share, '.0%')} of randomly placed false facts.")


def _needs_on_a_base(section: SectionBuilder, experiment: str, *variants: Condition) -> None:
    base = base_of(section.analysis.models[0], *variants)
    on_it = [variant.on(base) for variant in variants]
    section.needs(experiment, *on_it, *([] if base == FULL else [base]))


def _irrelevant_facts(section: SectionBuilder) -> None:
    sweep = {0: FULL, **_sweep(section.analysis, _ADDED)}
    models = [runs for runs in section.analysis.models if runs.has(_ADDED)]
    panels = []
    for metric in ("recovery", "ktc_ref", "answer_match"):
        lines = tuple(curve(runs, runs.model, metric, sweep) for runs in models)
        panels.append(Panel(label(metric), "line", "Irrelevant facts added", label(metric), lines))
    section.chart(
        "distractors", "Scores as irrelevant facts are added", "0 is the full graph.", panels
    )


def _sweep(analysis: Analysis, pattern: Condition) -> dict[int, Condition]:
    return {c.argument: c for c in analysis.matching(pattern) if isinstance(c.argument, int)}


OF_THE_PAPER = (
    ExperimentSection(
        "contradiction",
        "False facts",
        "Some facts get another problem's object. Relevance is by the paper's ranker, and a false "
        "fact is adopted when the output uses terms that only it supplied.",
        {"contradiction": "High relevance against low and random"},
        "Contradictions",
        "TRR (ref) is against the true graph.",
        ("d_sem", "recovery", "trr_ref", "adopted"),
        first=[FULL],
        needs=list(_FALSE.values()),
        extra=_false_facts,
        paper="Section 5.3",
    ),
    ExperimentSection(
        "heldout",
        "Outcome held out",
        "Outcome facts give part of the answer away. What is left without them is not leakage.",
        {"heldout": "Held out against the full graph"},
        "Scores with a role held out",
        "Mech./Int. is the coverage of the mechanism and intervention facts.",
        ("rfs", "rfs_ref", "mech_int", "recovery"),
        needs=[Condition.of("heldout", ANY)],
        extra=lambda d: d.recoveries({f"under {c}": c for c, _ in d.analysis.pairs("heldout")}),
        paper="Table 2",
        says_what_differs=False,
    ),
    ExperimentSection(
        "controls",
        "Random and shuffled graphs",
        "Another problem's facts test whether relevance matters, and shuffled labels whether "
        f"relations do. {BLIND_NOTE} A score with (ref) is against the problem's own full graph.",
        {"controls": "Control contrasts"},
        "Scores under the controls",
        metrics=(*SHOWN, *REFERENCE, "novel_ref"),
        extra=lambda section: _needs_on_a_base(section, "controls", RANDOM, SHUFFLED),
    ),
    ExperimentSection(
        "necessity",
        "Entities or relations",
        "Which half of a fact does the work: the objects without their labels, or the labels "
        "without their objects.",
        {"necessity": "Necessity contrasts"},
        "Necessity controls",
        "Entity-only is scored on its objects.",
        (*SHOWN, "trr_ref", "ktc_ref", "recovery"),
        first=(NONE, *HALF_FACTS.values()),
        needs=list(HALF_FACTS.values()),
        extra=lambda section: section.recoveries(HALF_FACTS),
        says_what_differs=False,
    ),
    ExperimentSection(
        "renamed",
        "Reading or remembering",
        "With every entity renamed, the graph is the only source of the answer. A score that "
        "falls was partly memory.",
        {"renamed": "Contrasts with entities renamed"},
        "Scores with entities renamed",
        "Against the renamed graph and answer. With no graph, the renamed score is guesswork.",
        ("trr_ref", "ktc_ref", *GOLD),
        first=(NONE, FULL, _RENAMED + NONE),
        needs=[_RENAMED],
    ),
    ExperimentSection(
        "distractors",
        "Irrelevant facts",
        "A retriever returns more than the question needs. Here other problems' facts are mixed "
        "into the full graph.",
        {"distractors": "With irrelevant facts against without"},
        "Scores with irrelevant facts",
        "KTC (ref) is against the problem's own facts.",
        ("recovery", "ktc_ref", *GOLD),
        first=[FULL],
        needs=[_ADDED],
        extra=_irrelevant_facts,
    ),
)


def levels_of(runs: ModelRuns, axis: str) -> list[Condition]:
    """The conditions of one of `AXES`, on the graph that the study built them on."""
    base = FULL if axis == "density" else base_of(runs, *AXES[axis])
    return [level.on(base) for level in AXES[axis]]


def structure(analysis: Analysis) -> SectionBuilder:
    """The three axes, one at a time and together."""
    intro = "How many facts, how fine their labels, and how far from the problem they reach."
    section = SectionBuilder(analysis, "structure", "Density, ontology and topology", intro)
    styles = analysis.matching(*STYLES)
    caption = "TRR, RFS and KTC have a smaller denominator on a smaller graph; (ref) does not."
    levels = [level.on(base) for levels in AXES.values() for base in BASES for level in levels]
    conditions = [*filter(analysis.matching, levels), *styles]
    metrics = *SHOWN, *REFERENCE, "recovery"
    section.scores("structure", "Scores by structure", caption, conditions, metrics)
    section.tests("structure", "Structural contrasts")
    caption = (
        "For the models that are shown to use the graph. TRR is ranked beyond its graph-blind "
        "value. Guidance is given only where the best style beats every other."
    )
    columns = "Model", "By", "Best style", "Guidance", "Score"
    readers = filter(analysis.reads_the_graph, analysis.usable_models)
    rows = (row for runs in readers for row in _best_styles(runs, styles))
    section.table("best-style", "Best graph style", caption, columns, rows, "Table 4")
    section.differences("structure")
    for axis in AXES:
        section.needs(axis, *levels_of(analysis.models[0], axis))
    if not styles:
        section.needs("structure", STYLES[0])
    return section


def _best_styles(runs: ModelRuns, styles: list[Condition]) -> Iterator[Cells]:
    for metric in ("trr", "trr_ref", "rfs_ref"):
        style, clear = best(runs, metric, styles)
        if style:
            advice = sentence(", ".join(_GUIDANCE[step.kind] for step in style.steps))
            guidance = advice if clear else "No style is clearly best."
            yield [runs.model, label(metric), str(style), guidance, runs.estimate(metric, style)]
