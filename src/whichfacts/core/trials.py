"""What a folder of logs holds, as plain data: the one input of every analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from whichfacts.core.claim import Claims
from whichfacts.core.conditions import Condition, Experiment
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.search_plan import Search

KEY = ["model", "problem", "condition", "replicate"]

COLUMNS = [
    *KEY,
    "status",  # ok, or why there is no score: empty, blocked, overflow, error
    "truncated",  # the reply hit the token limit; it is scored, but certifies nothing
    "n_facts",
    "context_tokens",  # the estimated tokens of the fact lines
    "context_chars",
    "prompt_hash",
    "shown",  # the slots of the problem's own facts that were shown unchanged, as "0 3 4"
    "output",
]
"""What describes a trial. Its scores follow, and then `DETAILS`."""

BLIND = {"trr": "trr_blind", "rfs": "rfs_blind", "ktc": "ktc_blind"}
"""For a score against the facts shown, the column of what the reply without a graph gets on it."""

DETAILS = [
    "served_model",  # the model that the provider says gave the reply; empty if it is not known
    "error",  # the provider's message, where the request failed
]


@dataclass(frozen=True)
class Notice:
    """Something that a reader of the results should know, under a stable `code`."""

    code: str
    message: str


@dataclass(frozen=True)
class Omission:
    """A condition that has no meaning for some `problems`, or, where none is named, for any."""

    condition: Condition
    reason: str
    problems: frozenset[str] = frozenset()

    @property
    def notice(self) -> Notice:
        """The same, for a reader."""
        if not self.problems:
            return Notice("skipped", f"{self.condition} was skipped: {self.reason}.")
        message = f"{self.condition} leaves out {len(self.problems)} problems: {self.reason}."
        return Notice("inapplicable", message)


@dataclass(frozen=True)
class ModelFacts:
    """What is known of a model, apart from its replies.

    Attributes:
        size: In billions of parameters.
        requested: Its name in Inspect, such as `openai/gpt-4o-mini`.
        skipped: Why its studies did not run some conditions, by their names.
        last_run: When its newest log was begun, in ISO form.
    """

    family: str = ""
    size: float | None = None
    requested: str = ""
    skipped: Mapping[str, str] = field(default_factory=dict)
    decoding: Mapping[str, Any] = field(default_factory=dict)
    last_run: str = ""


@dataclass(frozen=True, eq=False)
class Trials:
    """Every output of a study, with what is needed to interpret it.

    Attributes:
        table: A row per output, with `COLUMNS` and the scores, sorted by `KEY`. Replicates
            count from 1.
        embeddings: The unit vector of each distinct `ok` output, by its text. Empty when the
            study had no encoder.
        signature: The settings that all trials share: `data`, `prompt`, `matcher`, `cues`,
            `encoder` and versions.
        origin: Where the problems came from, as in `Corpus.origin`.
        rerun: The flags with which `whichfacts study` would add to these logs.
        notices: Logs that were partial, doubled, foreign or corrupt; conditions skipped.
        experiments: Those that are installed, whose families of tests the analysis makes.
        skipped: The conditions that a study did not run, as they mean nothing for its graphs.
        left_out: The conditions that ran without some problems.
        folder: Where the logs are, if they are all in one folder.
        searches: The budget search of each model that has one.
        requests: How many the model answered in its searches.
        answers_pruned: For a search's candidates, what `analysis.certificate.answers_pruned`
            gives over all the questions of its data.
        selector_digests: Of the content that was run, for each selector that lives on disk.
        changed_selectors: Those of them whose file is now another.
        altered: By problem and condition, the facts shown that the problem's graph does not have.
        claims: By `KEY`, those of a long reference as the reply has them.
        replays: By model and problem, the share that the full context's reply keeps of a long
            recorded reply, and of a rerun's. NaN is what is not known.
    """

    table: pd.DataFrame
    problems: Mapping[str, Problem] = field(default_factory=dict)
    embeddings: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    signature: Mapping[str, Any] = field(default_factory=dict)
    models: Mapping[str, ModelFacts] = field(default_factory=dict)
    origin: Mapping[str, str] = field(default_factory=dict)
    rerun: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()
    experiments: tuple[Experiment, ...] = ()
    skipped: tuple[Omission, ...] = ()
    left_out: tuple[Omission, ...] = ()
    folder: str | None = None
    searches: Mapping[str, Search] = field(default_factory=dict)
    requests: Mapping[str, int] = field(default_factory=dict)
    answers_pruned: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    selector_digests: Mapping[str, str] = field(default_factory=dict)
    changed_selectors: tuple[str, ...] = ()
    altered: Mapping[tuple[str, str], tuple[Fact, ...]] = field(default_factory=dict)
    claims: Mapping[tuple[str, str, str, int], Claims] = field(default_factory=dict)
    replays: Mapping[tuple[str, str], tuple[float, float]] = field(default_factory=dict)

    @property
    def scores(self) -> list[str]:
        """The columns that scorers filled, ours and anyone else's."""
        return [name for name in self.table if name not in (*COLUMNS, *BLIND.values(), *DETAILS)]

    def facts_shown(self, id_: str, condition: str, slots: str) -> list[Fact]:
        """Those of a trial whose column `shown` is `slots`: its own, and then the altered."""
        own = (self.problems[id_].facts[int(slot)] for slot in slots.split())
        return [*own, *self.altered.get((id_, condition), ())]

    @property
    def judge(self) -> str:
        """The language model that judged the replies, with a hash of its settings, if one did."""
        return str(self.signature.get("judge") or "")

    @property
    def reads_claims(self) -> bool:
        """Whether long gold answers were read, by a judge or offline."""
        return bool(self.judge or (self.claims and self.signature.get("encoder")))

    @property
    def matcher(self) -> str:
        """The rule by which the study counted a fact as recalled."""
        return str(self.signature.get("matcher") or "terms")


CONDITIONS_VERSION = 1
"""Raise it when a change to a step, selector or verbalizer changes any prompt."""


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Each setting that differs, as `name: this vs that`."""
    pairs = ((name, one.get(name), other.get(name)) for name in {**one, **other})
    return [f"{name}: {this!r} vs {that!r}" for name, this, that in pairs if this != that]
