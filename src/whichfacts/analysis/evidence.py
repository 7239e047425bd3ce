"""The findings that sections, answers and the audit all draw on, each worked out once."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from whichfacts.analysis import distances
from whichfacts.analysis.budget import budgets
from whichfacts.analysis.contrasts import study_contrasts
from whichfacts.analysis.floor import noise_floor, recoveries
from whichfacts.analysis.result import (
    ContextBudget,
    Contrast,
    Missing,
    NoiseFloor,
    Options,
    Recovery,
    SelectorComparison,
)
from whichfacts.analysis.runs import GOLD, SAMPLED, Runs, by_model
from whichfacts.analysis.selector_tests import selector_comparisons
from whichfacts.analysis.uptake import Uptake, uptake
from whichfacts.analysis.wording import listed
from whichfacts.core.trials import Trials

USUAL_REPLICATES = 2


@dataclass(frozen=True, eq=False)
class Evidence:
    """A study under one set of options."""

    trials: Trials
    options: Options

    @cached_property
    def models(self) -> list[Runs]:
        """The runs of each model."""
        embeddings = self.trials.embeddings
        embed = distances.stored(embeddings) if embeddings else distances.lexical
        return by_model(self.trials.table, self.options, embed)

    @property
    def sound_models(self) -> list[Runs]:
        """The models that replied often enough for a finding to be stated."""
        return [runs for runs in self.models if runs.usable("none", "full")]

    @property
    def distance(self) -> str:
        """What distances are measured with."""
        if not self.trials.embeddings:
            return distances.LEXICAL
        return str(self.trials.signature.get("encoder") or "the study's encoder")

    @cached_property
    def contrasts(self) -> tuple[Contrast, ...]:
        """Every paired test."""
        return tuple(study_contrasts(self.models))

    @cached_property
    def floors(self) -> dict[str, NoiseFloor]:
        """By model."""
        return {runs.model: noise_floor(runs) for runs in self.models}

    @cached_property
    def recoveries(self) -> tuple[Recovery, ...]:
        """Of every condition."""
        return tuple(found for runs in self.models for found in recoveries(runs))

    @cached_property
    def budgets(self) -> tuple[ContextBudget, ...]:
        """By distance to the full-graph output."""
        return tuple(found for runs in self.models for found in budgets(runs, "distance"))

    @cached_property
    def answer_budgets(self) -> tuple[ContextBudget, ...]:
        """By each gold-answer metric that has scores."""
        scored = ((runs, metric) for runs in self.models for metric in GOLD if runs.scored(metric))
        return tuple(found for runs, metric in scored for found in budgets(runs, metric))

    @cached_property
    def selectors(self) -> tuple[SelectorComparison, ...]:
        """Every comparison of two selectors."""
        return tuple(found for runs in self.models for found in selector_comparisons(runs))

    @cached_property
    def uptake(self) -> dict[str, list[Uptake]]:
        """By model."""
        return {runs.model: uptake(runs, self.trials) for runs in self.models}

    def contrast(self, runs: Runs, metric: str, a: str, b: str) -> Contrast | None:
        """The test of `a - b`, if there is one."""
        wanted = (runs.model, metric, a, b)
        return next((c for c in self.contrasts if (c.model, c.metric, c.a, c.b) == wanted), None)

    def holds(self, contrast: Contrast | SelectorComparison | Uptake | None) -> bool:
        """Whether a difference survives Holm's correction."""
        return contrast is not None and contrast.p_holm <= self.options.alpha

    def about(self, runs: Runs, sentence: str) -> str:
        """`sentence`, with the model's name where there are several."""
        return f"{runs.model}: {sentence}" if len(self.models) > 1 else sentence

    def conditions(self, pattern: str) -> list[str]:
        """The conditions that match `pattern` and that any model ran."""
        names = (name for runs in self.models for name, *_ in runs.matching(pattern))
        return list(dict.fromkeys(names))

    def notices_on(self, code: str, condition: str) -> list[str]:
        """The messages under `code` that start with the name of `condition`."""
        start = re.escape(condition.removesuffix("*"))
        pattern = start if condition.endswith("*") else rf"{start}(?![\w+]|:\w)"
        notices = (notice for notice in self.trials.notices if notice.code == code)
        return [notice.message for notice in notices if re.match(pattern, notice.message)]

    def command(self, *flags: str, models: Iterable[str] = ()) -> str:
        """The study command that adds to these logs, for `models` or else for all of them."""
        names = list(models) or [runs.model for runs in self.models]
        words = [word for name in names for word in ("--model", name)]
        table = self.trials.table
        # Logs do not record the limit, and without it a pasted command would run all the data.
        words += ["--limit", str(table["problem"].nunique())]
        replicates = table["replicate"][~table["condition"].str.endswith(SAMPLED)].max()
        if replicates > USUAL_REPLICATES:
            words += ["--replicates", str(replicates)]
        return shlex.join(["whichfacts", "study", *words, *self.trials.rerun, *flags])

    def lacking(self, experiment: str, conditions: Iterable[str]) -> list[Missing]:
        """Why any of `conditions` has no runs, with the command that would make them."""
        absent = [name for name in conditions if not all(runs.has(name) for runs in self.models)]
        skipped = {name: self.notices_on("skipped", name) for name in absent}
        found = [Missing(messages[0]) for messages in skipped.values() if messages]
        if to_run := [name for name in absent if not skipped[name]]:
            models = [runs.model for runs in self.models if not runs.has(*to_run)]
            which = f" for {listed(models)}" if len(models) < len(self.models) else ""
            reason = f"No runs of {listed(to_run, 3)}{which}."
            found.append(Missing(reason, self.command("--experiment", experiment, models=models)))
        return found
