"""Every number of a study that sections, answers and the audit draw on, each worked out once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from whichfacts.analysis.certificate import Certification, certification_of
from whichfacts.analysis.contrasts import (
    Contrast,
    SelectorComparison,
    selector_comparisons,
    study_contrasts,
)
from whichfacts.analysis.graph_use import (
    WITHOUT_A_ROLE,
    GraphUse,
    NoiseFloor,
    Recovery,
    Uptake,
    decided_use,
    noise_floor,
    recoveries,
    uptake,
)
from whichfacts.analysis.model_runs import ModelRuns, ReportOptions, condition_named, models_of
from whichfacts.analysis.provenance import Replay, ServedModel, replay, served_model
from whichfacts.analysis.replication import Replication, scorecard
from whichfacts.core.conditions import FULL, NONE, Condition, ConditionPair, Experiment, Family
from whichfacts.core.domain import Domain
from whichfacts.core.errors import InputError, unknown
from whichfacts.core.stats import Estimate
from whichfacts.core.trials import Trials
from whichfacts.metrics import PLACED, USAGE

OWN, REQUESTED = "own", "requested"
"""The families of a user's own conditions against the full graph, and of the pairs they name."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """A study under one set of options. Each dictionary is by model."""

    trials: Trials
    options: ReportOptions

    def __post_init__(self) -> None:
        if self.trials.table.empty:
            raise InputError("The logs hold no trial to analyse. Run `whichfacts study` first.")
        for a, b in self.requested:
            for side in (a, b):
                if not self.matching(side):
                    raise unknown("condition to contrast", str(side), map(str, self.conditions))
            if a == b:
                raise InputError(f"A contrast needs two different conditions; both are {a}.")

    @cached_property
    def models(self) -> list[ModelRuns]:
        return models_of(self.trials, self.options)

    @cached_property
    def certifications(self) -> dict[str, Certification]:
        return {runs.model: certification_of(runs, self.trials) for runs in self.models}

    @cached_property
    def uses(self) -> dict[str, GraphUse]:
        """Whether each model uses the graph, by its primary metric."""
        return {model: decided_use(own) for model, own in self.certifications.items()}

    @property
    def usable_models(self) -> list[ModelRuns]:
        """The models that replied often enough for a finding to be stated."""
        return [runs for runs in self.models if runs.usable(NONE, FULL)]

    @cached_property
    def conditions(self) -> list[Condition]:
        """All that any model ran."""
        return list(dict.fromkeys(c for runs in self.models for c in runs.conditions))

    @cached_property
    def size(self) -> tuple[int, int]:
        """The problems, and the replicates of the conditions that have no number of their own."""
        usual = [c for c in self.conditions if not c.is_sampled and c != FULL] or [FULL]
        table = self.trials.table
        replicates = table["replicate"][table["condition"].isin(map(str, usual))]
        return table["problem"].nunique(), max(replicates, default=0)

    @cached_property
    def extra_scores(self) -> list[str]:
        """What every family tests besides its own metrics."""
        return extra_scores(self.trials)

    @cached_property
    def requested(self) -> list[ConditionPair]:
        """The pairs that the user named."""
        return [(self._typed(a), self._typed(b)) for a, b in self.options.contrasts]

    @cached_property
    def own_conditions(self) -> list[Condition]:
        """The conditions that no experiment lists, sweeps or tests against the full graph."""
        experiments = self.trials.experiments
        pairs = (pair for e in experiments for f in e.families for pair in f.pairs(self.conditions))
        tested = (c for pair in pairs if FULL in pair for c in pair)
        listed = (c for e in experiments for c in (*planned(e), *planned(e, "medium")))
        known = self.matching(NONE, FULL, *tested, *listed)
        return [c for c in self.conditions if c not in known and not c.selection]

    @cached_property
    def families(self) -> list[Family]:
        """The experiments' families, and then the user's."""
        anchors = {c: FULL.decoded_as(c) for c in self.own_conditions}
        own = [(c, full if full in self.conditions else FULL) for c, full in anchors.items()]
        return [
            *(family for experiment in self.trials.experiments for family in experiment.families),
            Family(OWN, lambda ran: own, (*USAGE, "distance")),
            Family(REQUESTED, lambda ran: self.requested, (*USAGE, "distance")),
        ]

    @cached_property
    def contrasts(self) -> tuple[Contrast, ...]:
        return tuple(study_contrasts(self.models, self.families, self.extra_scores))

    @cached_property
    def scorecards(self) -> dict[str, list[Replication]]:
        """The verdict on each of the paper's claims. A search for a budget has none."""
        studied = [runs for runs in self.models if runs.model not in self.trials.searches]
        return {runs.model: scorecard(runs, studied, self.trials) for runs in studied}

    def reads_the_graph(self, runs: ModelRuns) -> bool:
        """Whether the claim `uses_graph` is replicated."""
        rows = self.scorecards.get(runs.model, ())
        return any((row.id, row.verdict) == ("uses_graph", "replicated") for row in rows)

    @cached_property
    def served(self) -> dict[str, ServedModel]:
        return {runs.model: served_model(runs, self.trials) for runs in self.models}

    @cached_property
    def replays(self) -> dict[str, Replay]:
        return {runs.model: replay(runs, self.trials) for runs in self.models}

    @cached_property
    def floors(self) -> dict[str, NoiseFloor]:
        return {runs.model: noise_floor(runs, self.uses[runs.model]) for runs in self.models}

    @cached_property
    def recoveries(self) -> tuple[Recovery, ...]:
        return tuple(found for runs in self.models for found in recoveries(runs))

    @cached_property
    def selectors(self) -> tuple[SelectorComparison, ...]:
        return tuple(found for runs in self.models for found in selector_comparisons(runs))

    @cached_property
    def uptake(self) -> dict[str, list[Uptake]]:
        return {runs.model: uptake(runs, self.trials) for runs in self.models}

    def contrast(self, runs: ModelRuns, metric: str, a: Condition, b: Condition) -> Contrast | None:
        """The test of `a - b`, if there is one."""
        wanted = (runs.model, metric, str(a), str(b))
        return next((c for c in self.contrasts if (c.model, c.metric, c.a, c.b) == wanted), None)

    def is_significant(self, contrast: Contrast | SelectorComparison | Uptake | None) -> bool:
        """Whether two sides are shown to differ, after Holm's correction. Their means may not."""
        return contrast is not None and contrast.p_holm <= self.options.alpha

    def matching(self, *patterns: Condition) -> list[Condition]:
        """The conditions that any model ran and that match any of `patterns`."""
        return [c for c in self.conditions if any(map(c.matches, patterns))]

    def pairs(self, family: str) -> list[ConditionPair]:
        """What the family of this name tests, whether or not both sides were run."""
        return [p for f in self.families if f.name == family for p in f.pairs(self.conditions)]

    def role_losses(self, runs: ModelRuns) -> Iterator[tuple[str, Estimate]]:
        """The roles whose removal moves the output beyond the floor, with the recovery lost."""
        for condition in runs.matching(WITHOUT_A_ROLE):
            moved = self.contrast(runs, "distance", condition, FULL)
            kept = runs.estimate("recovery", condition)
            if self.is_significant(moved) and runs.usable(condition) and kept.high < 1:
                lost = Estimate(1 - kept.value, 1 - kept.high, 1 - kept.low, kept.n)
                yield str(condition.argument), lost

    def _typed(self, name: str) -> Condition:
        """The condition that a user means, who may have typed spaces around `+` or `:`."""
        exact = condition_named(name)
        return exact if exact in self.conditions else Condition.parse(name)


def planned(experiment: Experiment, base: Literal["full", "medium"] = "full") -> list[Condition]:
    """The conditions that `experiment` runs in any domain that has this base."""
    return list(experiment.conditions(Domain(name="", prompt="", base=base)))


def extra_scores(trials: Trials) -> list[str]:
    """The scores beyond the paper's that have any value: other scorers', and new metrics."""
    return [s for s in trials.scores if s not in PLACED and trials.table[s].notna().any()]
