"""The paper's claims, each with the one rule that says whether a model's trials bear it out.

A rule names a measure and a bar, and sees no data before it is applied. A claim is `replicated`
when the measure's interval is wholly on the claim's side of the bar, so one of no difference must
be shown as well. It is `not_replicated` when the interval rules out more than a negligible effect.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise, permutations
from math import nan
from typing import Literal

import numpy as np
import pandas as pd

from whichfacts.analysis.certificate import MOST_CUT_OFF
from whichfacts.analysis.contrasts import base_of, beyond_blind
from whichfacts.analysis.graph_use import WITHOUT_A_ROLE, problems_to_detect, withheld
from whichfacts.analysis.model_runs import ModelRuns
from whichfacts.analysis.sequential import MIN_PROBLEMS
from whichfacts.analysis.variance import families, spread, within_over_between
from whichfacts.core.conditions import ANY, FULL, NONE, RANDOM, SAMPLED, SHUFFLED, Condition
from whichfacts.core.stats import ROUNDING, Estimate, Floats, complete, ratio_interval
from whichfacts.core.trials import ModelFacts, Trials

ClaimVerdict = Literal["replicated", "not_replicated", "undecided", "not_run"]

NEGLIGIBLE = 0.05
"""A difference in a score or a distance that is too small to bear out a claim, or to refute one."""

MUCH = 0.5
"""The share of the graph's effect that is "much" of it. The paper's own top 8 reach 0.53."""

_EACH_SIDE = 5  # the fewest removals of a role's facts as bridges, and as others, to compare them

TOP_8 = Condition.of("keep", "semantic", 8)
KEPT = [Condition.of("keep", "semantic", 1), TOP_8]
REMOVED = [Condition.of("remove", "semantic", k) for k in (1, 8)]
OTHER_SELECTORS = [
    Condition.of("keep", name, 8) for name in ("random", "degree", "betweenness", "pagerank")
]
FALSIFIED = [Condition.of("contradiction", relevance, 2) for relevance in ("high", "low")]
ENTITIES = Condition.of("entity_only")
_HELD_OUT = Condition.of("heldout", "outcome")
_BRIDGES = Condition.of("knockout", "bridge", ANY)
_PICKS = [_BRIDGES, *(Condition.of("knockout", at, ANY) for at in ("peripheral", "random"))]

STUDY = "whichfacts study ..."
_PRESET = f"{STUDY} --preset replication"
_WITH_ANOTHER = f"{STUDY} --model OTHER --preset replication"

_GEMINI, _LLAMA, _MISTRAL = "Gemini", "Llama-3.1-70B", "Mistral-7B"


@dataclass(frozen=True)
class ClaimTest:
    """What a rule, or one test of it, found.

    Attributes:
        reason: Why there is this verdict, where `estimate` does not tell.
        command: For `not_run`, the study that would run it, if one can.
    """

    verdict: ClaimVerdict
    estimate: Estimate = field(default_factory=Estimate)
    problems_needed: int | None = None
    reason: str = ""
    command: str = ""


_NO_SCORES = ClaimTest("not_run", reason="No problem has the scores that it needs.")


@dataclass(frozen=True)
class Subject:
    """One model's runs, within the study that they belong to."""

    runs: ModelRuns
    models: Sequence[ModelRuns]
    trials: Trials

    @property
    def alpha(self) -> float:
        return self.runs.options.alpha

    @property
    def facts(self) -> ModelFacts:
        return self.trials.models.get(self.runs.model, ModelFacts())

    def as_run(self, condition: Condition) -> list[Condition]:
        """What this study has in the place of a condition that depends on the domain."""
        if condition in (RANDOM, SHUFFLED):
            base = base_of(self.runs, condition)
            return [base, condition.on(base)]
        if condition == _HELD_OUT:
            roles = {fact.role for p in self.trials.problems.values() for fact in p.facts}
            return [condition if "outcome" in roles else Condition.of("heldout", ANY)]
        return [condition]


@dataclass(frozen=True)
class PaperClaim:
    """One claim of the paper.

    Attributes:
        measure: What `rule` estimates, and its bar.
        needs: The conditions that `rule` reads, beside the baseline.
        paper: The paper's nearest figure to the measure, by its model, at `source`.
        of_graph_use: Whether it says how the graph is used, and so presupposes `uses_graph`.
        needs_floor: Whether it needs a second replicate of the full graph.
    """

    id: str
    sentence: str
    measure: str
    rule: Callable[[Subject], ClaimTest]
    needs: Sequence[Condition]
    source: str
    paper: Mapping[str, float] = field(default_factory=dict)
    of_graph_use: bool = True
    needs_floor: bool = False


@dataclass(frozen=True)
class Replication:
    """One claim on one model: our `value` on `n` problems, its interval, and the `paper`'s figure.

    Attributes:
        source: Where the paper has its figure, and of which model it is.
        problems_needed: For `undecided`, about how many problems would decide it.
        command: For `not_run`, the study that would run it, less the flags that name the data.
    """

    id: str
    model: str
    verdict: ClaimVerdict
    value: float
    low: float
    high: float
    paper: float
    claim: str
    measure: str
    source: str
    n: int
    problems_needed: int | None
    reason: str
    command: str


def scorecard(runs: ModelRuns, models: Sequence[ModelRuns], trials: Trials) -> list[Replication]:
    """The verdict on each claim for `runs`, which is one of the study's `models`."""
    subject, rows = Subject(runs, models, trials), []
    for claim in CLAIMS:
        found = _obstacle(subject, claim.needs, claim.needs_floor) or _apply(subject, claim)
        paper, source = _paper_figure(subject, claim)
        row = Replication(
            id=claim.id,
            model=runs.model,
            paper=paper,
            claim=claim.sentence,
            measure=claim.measure,
            source=source,
            **asdict(found.estimate),
            **{name: value for name, value in vars(found).items() if name != "estimate"},
        )
        rows.append(row)
    return rows


def _obstacle(
    subject: Subject, wanted: Sequence[Condition], floor: bool = False
) -> ClaimTest | None:
    """Why no rule can be applied to the baseline and `wanted`, if none can."""
    runs = subject.runs
    needs = list(dict.fromkeys([NONE, FULL, *(c for one in wanted for c in subject.as_run(one))]))
    missing = [condition for condition in needs if not runs.has(condition)]
    for name, why in subject.facts.skipped.items():
        if any(map(Condition.parse(name).matches, missing)):
            return ClaimTest("not_run", reason=f"{name} was skipped: {why}.")
    if missing:
        return ClaimTest(
            "not_run", reason=f"It needs {', '.join(map(str, missing))}.", command=_PRESET
        )
    for condition in needs:
        if not runs.usable(condition):
            return ClaimTest("undecided", reason=f"Too many replies failed under {condition}.")
        if runs.mean("truncated", condition) >= MOST_CUT_OFF:
            reason = f"Most replies were cut off under {condition}. Raise --max-tokens."
            return ClaimTest("undecided", reason=reason)
    if floor and not runs.scored("distance"):
        return ClaimTest("not_run", reason="It needs a second replicate of full.", command=_PRESET)
    return None


def _apply(subject: Subject, claim: PaperClaim) -> ClaimTest:
    found = claim.rule(subject)
    if not claim.of_graph_use:
        return found
    return _also(found, _uses_graph(subject), "the model uses the graph")


def _paper_figure(subject: Subject, claim: PaperClaim) -> tuple[float, str]:
    """That of the same model, where the paper has one, and otherwise its first."""
    ours = f"{subject.runs.model} {subject.facts.requested}".casefold()
    if not claim.paper:
        return nan, claim.source
    name = min(claim.paper, key=lambda name: name.casefold() not in ours)
    return claim.paper[name], f"{claim.source}, {name}"


# The test, and how tests combine.


def _test(
    values: Floats,
    alpha: float,
    *,
    per: Floats | None = None,
    bar: float = 0.0,
    below: bool = False,
    slack: float = 0.0,
) -> ClaimTest:
    """Whether the mean of `values`, as a share of that of `per`, is above `bar`. It is a t-test.

    Args:
        below: The claim is that it is under `bar`.
        slack: How far beyond `bar` it may be and yet be too little to bear the claim out.
    """
    values, per = complete(values, np.ones_like(values) if per is None else per)
    if not len(values):
        return _NO_SCORES
    estimate = ratio_interval(values, per, alpha)
    if len(values) < MIN_PROBLEMS:
        return ClaimTest("undecided", estimate, MIN_PROBLEMS)
    lead = bar * per - values if below else values - bar * per
    shortfall = slack * per - lead
    if ratio_interval(lead, np.ones_like(lead), alpha).low > ROUNDING:
        return ClaimTest("replicated", estimate)
    if ratio_interval(shortfall, np.ones_like(lead), alpha).low > -ROUNDING:
        return ClaimTest("not_replicated", estimate)
    likelier = max(lead, shortfall, key=np.mean)
    needed = problems_to_detect(likelier, float(likelier.mean()), alpha / 2)
    return ClaimTest("undecided", estimate, max(needed, len(values) + 1))


def _exceeds_zero(values: Floats, alpha: float) -> ClaimTest:
    return _test(values, alpha, slack=NEGLIGIBLE)


def _also(found: ClaimTest, further: ClaimTest, condition: str) -> ClaimTest:
    """`found`, which holds only if `further` does. That one tests `condition`."""
    if found.verdict in ("not_replicated", "not_run") or further.verdict == "replicated":
        return found
    if further.verdict == "not_replicated":
        return ClaimTest("not_replicated", found.estimate, reason=f"It is false that {condition}.")
    needed = max(found.problems_needed or 0, further.problems_needed or 0) or None
    reason = found.reason or f"It is not shown that {condition}."
    return ClaimTest("undecided", found.estimate, needed, reason)


def _deciding(
    tests: Mapping[str, ClaimTest], *, all_hold: bool = False, below: bool = False
) -> ClaimTest:
    """The strongest of the named `tests`; or the weakest, if the claim is that all hold.

    Where one is enough, the caller shares the error rate out among them.
    """

    def strength(name: str) -> tuple[int, float]:
        found = tests[name]
        rank = ("not_run", "not_replicated", "undecided", "replicated").index(found.verdict)
        return rank, -found.estimate.value if below else found.estimate.value

    name = min(tests, key=strength) if all_hold else max(tests, key=strength)
    return replace(tests[name], reason=tests[name].reason or f"The figure is for {name}.")


# The rules.


def _uses_graph(subject: Subject) -> ClaimTest:
    return _exceeds_zero(subject.runs.gain("ktc_ref", FULL), subject.alpha)


def _beats(control: Condition, metric: str) -> Callable[[Subject], ClaimTest]:
    def rule(subject: Subject) -> ClaimTest:
        real, other = (beyond_blind(subject.runs, metric, c) for c in subject.as_run(control))
        return _exceeds_zero(real - other, subject.alpha)

    return rule


def _moves_more(one: Condition, other: Condition) -> Callable[[Subject], ClaimTest]:
    def rule(subject: Subject) -> ClaimTest:
        return _exceeds_zero(subject.runs.difference("d_sem", one, other), subject.alpha)

    return rule


def _recovers(
    subject: Subject, metric: str, condition: Condition, below: bool = False
) -> ClaimTest:
    own, whole = (subject.runs.gain(metric, c) for c in (condition, FULL))
    found = _test(own, subject.alpha, per=whole, bar=MUCH, below=below)
    return _also(found, _exceeds_zero(whole, subject.alpha), "there is an effect to recover")


def _compact(subject: Subject) -> ClaimTest:
    return _recovers(subject, "distance", TOP_8)


def _any_selector(subject: Subject) -> ClaimTest:
    tests = {c.selectors[0]: _recovers(subject, "distance", c) for c in OTHER_SELECTORS}
    return _deciding(tests, all_hold=True)


def _not_entities_alone(subject: Subject) -> ClaimTest:
    return _recovers(subject, "ktc_ref", ENTITIES, below=True)


def _outcome_held_out(subject: Subject) -> ClaimTest:
    (held_out,) = subject.as_run(_HELD_OUT)
    return _recovers(subject, "ktc_ref", held_out)


def _role_over_topology(subject: Subject) -> ClaimTest:
    removals = _single_removals(subject)
    if removals.empty:
        return _NO_SCORES
    bridges = _bridges_matter_no_more(subject, removals)
    return _also(bridges, _role_matters(subject, removals), "role matters")


def _single_removals(subject: Subject) -> pd.DataFrame:
    """Each fact that a knockout took away alone: its role, whether it is a bridge, the distance."""
    runs = subject.runs
    found: dict[tuple[int, int], tuple[int, str, float, float]] = {}
    for condition in (c for pattern in (*_PICKS, WITHOUT_A_ROLE) for c in runs.matching(pattern)):
        moved = runs.scores("d_sem", condition)
        for row, facts in withheld(runs, subject.trials, condition):
            if len(facts) == 1 and np.isfinite(moved[row]):
                role = facts[0].role or facts[0].relation
                removal = row, role, float(condition.matches(_BRIDGES)), moved[row]
                found.setdefault((row, facts[0].slot), removal)  # the bridges come first
    return pd.DataFrame(found.values(), columns=["row", "role", "bridge", "moved"])


def _bridges_matter_no_more(subject: Subject, removals: pd.DataFrame) -> ClaimTest:
    """Within a role, since in a small graph the bridges are the facts of a few roles.

    It is the regression of distance on being a bridge, with an intercept for each role.
    """
    bridge = removals.groupby("role")["bridge"]
    bridges, total = bridge.transform("sum"), bridge.transform("size")
    removals = removals[(bridges >= _EACH_SIDE) & (total - bridges >= _EACH_SIDE)]
    if removals.empty:
        reason = "No role's facts were removed often enough both as bridges and as other facts."
        return ClaimTest("undecided", reason=reason)
    both = removals[["bridge", "moved"]]
    centred = both - both.groupby(removals["role"]).transform("mean")
    sums = centred.mul(centred["bridge"], axis=0).groupby(removals["row"]).sum()
    products, squares = sums["moved"].to_numpy(), sums["bridge"].to_numpy()
    return _test(products, subject.alpha, per=squares, bar=NEGLIGIBLE, below=True)


def _role_matters(subject: Subject, removals: pd.DataFrame) -> ClaimTest:
    """Whether the facts of some role are missed more than a problem's other facts."""
    moved = removals.groupby(["row", "role"])["moved"].mean().unstack()
    leads = {role: moved[role] - moved.drop(columns=role).mean(axis=1) for role in moved}
    leads = {role: lead for role, lead in leads.items() if lead.count() >= MIN_PROBLEMS}
    if not leads:
        return ClaimTest("undecided")
    alpha = subject.alpha / len(leads)
    return _deciding({role: _exceeds_zero(lead.to_numpy(), alpha) for role, lead in leads.items()})


def _problem_dominates(subject: Subject) -> ClaimTest:
    if len(subject.runs.problems) == 1:  # there is no distance between problems
        return ClaimTest("undecided", problems_needed=MIN_PROBLEMS)
    within, between = within_over_between(subject.runs)
    return _test(within, subject.alpha, per=between, bar=1, below=True, slack=NEGLIGIBLE)


def _above_sampling_noise(subject: Subject) -> ClaimTest:
    runs = subject.runs
    noise = (spread(runs, "trr_ref", NONE + SAMPLED) + spread(runs, "trr_ref", FULL + SAMPLED)) / 2
    return _test(runs.gain("trr_ref", FULL + SAMPLED), subject.alpha, per=noise, bar=1)


def _model_dependent(subject: Subject) -> ClaimTest:
    models = _comparable(subject)
    if len(models) < 2:
        return ClaimTest("not_run", reason="It needs a second model.", command=_WITH_ANOTHER)
    pairs = list(permutations(models, 2))
    tests = {}
    for one, other in pairs:
        lead = one.gain("ktc_ref", FULL) - other.gain("ktc_ref", FULL)
        tests[f"{one.model} minus {other.model}"] = _exceeds_zero(lead, subject.alpha / len(pairs))
    return _deciding(tests)


def _no_size_law(subject: Subject) -> ClaimTest:
    """The law would be that every step up in size brings the top 8 closer to the full graph."""
    family = families(_comparable(subject, TOP_8), subject.trials).get(subject.facts.family, [])
    sizes = {subject.trials.models[runs.model].size: runs for runs in family}
    if subject.runs not in family:
        reason = "It needs another size of this model's family."
        return ClaimTest("not_run", reason=reason, command=_WITH_ANOTHER)
    tests = {}
    for small, large in pairwise(sizes.values()):
        fall = small.scores("d_sem", TOP_8) - large.scores("d_sem", TOP_8)
        found = _test(fall, subject.alpha / (len(sizes) - 1), bar=NEGLIGIBLE, below=True)
        tests[f"{small.model} to {large.model}"] = found
    return _deciding(tests, below=True)


def _comparable(subject: Subject, *wanted: Condition) -> list[ModelRuns]:
    return [runs for runs in subject.models if not _obstacle(replace(subject, runs=runs), wanted)]


CLAIMS = (
    PaperClaim(
        "uses_graph",
        "The graph changes the output",
        "KTC (ref), full minus none; above 0",
        _uses_graph,
        (),
        "Table 1",
        {_GEMINI: 0.7569, _LLAMA: 0.0621, _MISTRAL: 0.0054},
        of_graph_use=False,
    ),
    PaperClaim(
        "beats_random",
        "The real graph beats a random one",
        "TRR, real minus random, beyond the graph-blind value; above 0",
        _beats(RANDOM, "trr"),
        [RANDOM],
        "Table 9",
        {_GEMINI: 0.29, _LLAMA: 0.038, _MISTRAL: 0.008},
    ),
    PaperClaim(
        "beats_shuffled",
        "The real graph beats a shuffled one",
        "RFS, real minus shuffled, beyond the graph-blind value; above 0",
        _beats(SHUFFLED, "rfs"),
        [SHUFFLED],
        "Table 9",
        {_GEMINI: 0.1867, _LLAMA: 0.01, _MISTRAL: -0.08},
    ),
    PaperClaim(
        "sufficiency",
        "Distance falls as more is kept",
        "Distance, top 1 kept minus top 8 kept; above 0",
        _moves_more(*KEPT),
        KEPT,
        "Table 14",
        {_LLAMA: 0.3826 - 0.1778, _MISTRAL: 0.3973 - 0.1165},
    ),
    PaperClaim(
        "comprehensiveness",
        "Distance rises as more is removed",
        "Distance, top 8 removed minus top 1 removed; above 0",
        _moves_more(*reversed(REMOVED)),
        REMOVED,
        "Figure 3",
    ),
    PaperClaim(
        "compact",
        "The top 8 recover much of the behaviour",
        f"Recovery by distance; above {MUCH}",
        _compact,
        [TOP_8],
        "Table 14",
        {_LLAMA: 1 - 0.1778 / 0.3826, _MISTRAL: 1 - 0.1165 / 0.3973},
        needs_floor=True,
    ),
    PaperClaim(
        "any_selector",
        "So do 8 chosen at random or by topology",
        f"Recovery by distance, of the weakest of four selectors; above {MUCH}",
        _any_selector,
        OTHER_SELECTORS,
        "Table 14",
        {_LLAMA: 1 - 0.1786 / 0.3836, _MISTRAL: 1 - 0.1096 / 0.3525},
        needs_floor=True,
    ),
    PaperClaim(
        "not_entities_alone",
        "Entities alone do not",
        f"Recovery by KTC (ref); under {MUCH}",
        _not_entities_alone,
        [ENTITIES],
        "Table 6",
        {_GEMINI: 0.0, _LLAMA: 0.0, _MISTRAL: 0.0},
    ),
    PaperClaim(
        "outcome_held_out",
        "The signal survives without the outcome",
        f"Recovery by KTC (ref); above {MUCH}",
        _outcome_held_out,
        [_HELD_OUT],
        "Table 2",
        {_GEMINI: 0.439 / 0.580, _LLAMA: 0.511 / 0.677},
    ),
    PaperClaim(
        "relevant_contradiction",
        "A false fact does more if it is relevant",
        "Distance, two relevant facts falsified minus two irrelevant; above 0",
        _moves_more(*FALSIFIED),
        FALSIFIED,
        "Section 5.3",
    ),
    PaperClaim(
        "role_over_topology",
        "Role matters, and being a bridge does not",
        f"Distance, a bridge removed minus another fact of its role; under {NEGLIGIBLE}",
        _role_over_topology,
        _PICKS,
        "Table 20",
        {_GEMINI: 0.0747 - 0.0941, _LLAMA: 0.0306 - 0.0366, _MISTRAL: 0.0425 - 0.0493},
    ),
    PaperClaim(
        "problem_dominates",
        "The problem matters more than the condition",
        "Variance ratio; under 1",
        _problem_dominates,
        [RANDOM, SHUFFLED],
        "Table 1",
        {_GEMINI: 0.3125, _LLAMA: 0.3838, _MISTRAL: 0.5148},
        of_graph_use=False,
    ),
    PaperClaim(
        "above_sampling_noise",
        "The effect is above sampling noise",
        "TRR (ref), full minus none, over its SD between samples; above 1",
        _above_sampling_noise,
        [NONE + SAMPLED, FULL + SAMPLED],
        "Table 15",
        {_LLAMA: 18.1, _MISTRAL: 14.7},
    ),
    PaperClaim(
        "model_dependent",
        "What the graph adds depends on the model",
        "Gain in KTC (ref), the widest gap between two models; above 0",
        _model_dependent,
        (),
        "Table 1",
        {f"{_GEMINI} minus {_MISTRAL}": 0.7569 - 0.0054},
        of_graph_use=False,
    ),
    PaperClaim(
        "no_size_law",
        "A larger model need not do with fewer facts",
        f"Distance of the top 8, the least fall with a step up in size; under {NEGLIGIBLE}",
        _no_size_law,
        [TOP_8],
        "Table 19",
        {"Mistral 12B to 22B": 0.2456 - 0.2567},
        of_graph_use=False,
    ),
)
