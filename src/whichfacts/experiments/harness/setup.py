"""The parameters that every task shares, and what they resolve to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self, TypedDict

from inspect_ai.scorer import Scorer
from inspect_ai.solver import Solver

from whichfacts.core import prompts
from whichfacts.core.conditions import Condition
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.encoders import DEFAULT_ENCODER, Encoder
from whichfacts.core.errors import NotApplicable, unknown
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest
from whichfacts.core.plugins import load_plugins
from whichfacts.core.signature import CONDITIONS_VERSION
from whichfacts.data import DataSpec, load_corpus
from whichfacts.experiments.harness.extensions import fingerprint, solver_signature
from whichfacts.experiments.harness.samples import Trial
from whichfacts.experiments.harness.steps import apply
from whichfacts.metrics.lexical import METRICS_VERSION, Rubric
from whichfacts.selectors.names import seen_by
from whichfacts.selectors.ranking import select
from whichfacts.subjects.judge import judge_signature
from whichfacts.subjects.registry import ModelSpec


class Options(TypedDict, total=False):
    """Parameters of every task, beside `data`.

    Attributes:
        graph: A graph file from which each question's neighbourhood is extracted.
        domain: `battery`, `general` or a domain file; by default, whichever fits the data.
        hops: How far from a question's entities to extract.
        max_facts: The most facts to extract for a question.
        extract: The selector that chooses them, such as `paths`; by default a blind walk.
        chunks: How many of the index's text chunks that those facts came from to add.
        skip_bad_rows: True to leave out the rows that cannot be read.
        split: The split of a hub dataset.
        revision: The revision of a hub dataset.
        encoding: Of the text files, where it is not found by itself.
        prompt: A template with `{facts}` and `{question}`, or its file; by default the domain's.
        verbalizer: How a fact is written; `plain` by default.
        matcher: `terms` (the default) or `exact`: when an object counts as recalled.
        encoder: `minilm` (the default), `mpnet`, any Sentence-Transformers model, or `none`.
        cache: False to ask again for replies that an earlier run obtained.
    """

    graph: str | None
    domain: str | None
    hops: int | None
    max_facts: int | None
    extract: str | None
    chunks: int | None
    skip_bad_rows: bool
    split: str | None
    revision: str | None
    encoding: str | None
    prompt: str | None
    verbalizer: str
    matcher: str
    encoder: str | None
    cache: bool | str


@dataclass(frozen=True)
class Setup:
    """What stays the same across the conditions of a study: the data, prompt and scoring.

    Attributes:
        flags: Those with which `whichfacts study` has this setup.
        solver: The user's own, in the place of one call of the model.
        solver_reads: The files that were opened while it was loaded.
        scorers: The user's own, by name, beside ours.
        judge: The language model that says what is correct, and what is the same.
    """

    corpus: Corpus
    template: str
    verbalizer: str
    matcher: str
    encoder: str | None
    flags: tuple[str, ...]
    solver: Solver | None = None
    solver_reads: frozenset[str] = frozenset()
    scorers: Mapping[str, Scorer] = field(default_factory=dict)
    judge: ModelSpec | None = None

    @classmethod
    def load(cls, data: str, options: Options) -> Self:
        """Check `options` and load the data."""
        load_plugins()
        given: dict[str, Any] = {"data": str(data), **options}
        for name in options:
            if name not in Options.__annotations__:
                raise unknown("parameter", name, ["data", *Options.__annotations__])
        style = given.get("verbalizer") or "plain"
        prompts.VERBALIZERS.known(style)
        matcher = Rubric(given.get("matcher") or "terms").matcher
        encoder = given.get("encoder", DEFAULT_ENCODER) or "none"
        template = prompts.read_template(given["prompt"]) if given.get("prompt") else None
        source = {f.name: given[f.name] for f in fields(DataSpec) if f.name in given}
        corpus = load_corpus(DataSpec(**source), select)
        named = {name: value for name, value in given.items() if value and name != "cache"}
        flags = (w for name, value in named.items() for w in (f"--{name.replace('_', '-')}", value))
        return cls(
            corpus,
            template or prompts.check_template(corpus.domain.prompt),
            style,
            matcher,
            None if encoder == "none" else Encoder(encoder).name,
            tuple(str(word) for word in flags if word is not True),
        )

    @cached_property
    def signature(self) -> dict[str, Any]:
        """The settings that two trials must share to be compared."""
        domain = self.corpus.domain
        boosts = {name: role.boost for name, role in domain.roles.items()}
        labels = [(r.label, r.coarse, r.rich) for r in domain.relations]
        return {
            "data": self.corpus.content_hash,
            "domain": digest(boosts, labels, domain.outcome_role),
            "prompt": digest(self.template),
            "verbalizer": self.verbalizer,
            "matcher": self.matcher,
            "cues": Rubric(self.matcher, domain.cues, domain.coverage_roles).cue_hash,
            "encoder": self.encoder,
            "conditions_version": CONDITIONS_VERSION,
            "metrics_version": METRICS_VERSION,
            **solver_signature(self.solver),
            **({"judge": judge_signature(self.judge)} if self.judge else {}),
        }

    @cached_property
    def scorer_fingerprints(self) -> dict[str, str]:
        """By which an edit of one of `scorers` is noticed."""
        return {name: fingerprint(scorer) for name, scorer in self.scorers.items()}

    @cached_property
    def problems(self) -> dict[str, Problem]:
        """The problems, by id."""
        return {problem.id: problem for problem in self.corpus.problems}

    @cached_property
    def _contexts(self) -> dict[tuple[Condition, str], Context]:
        """Kept because a selector may be slow, and a study checks its logs against them too."""
        return {}

    @cached_property
    def _learned_from(self) -> dict[str, frozenset[str]]:
        return {}

    def learned_from(self, selector: str) -> frozenset[str]:
        """The ids of the problems that `selector` was fitted on."""
        if selector not in self._learned_from:
            seen = seen_by(selector, self.corpus.problems)
            self._learned_from[selector] = frozenset(problem.id for problem in seen)
        return self._learned_from[selector]

    def trials(
        self, condition: Condition, problems: Iterable[Problem], *, preview: bool = False
    ) -> tuple[list[Trial], dict[str, str]]:
        """The trials of a condition, and why it has no meaning for the other problems, by id.

        Args:
            preview: Whether they are only to be looked at. Otherwise they may certify a budget,
                so its selector's training problems are left out.
        """
        trials, left_out = [], {}
        selection, unfair = condition.selection, frozenset[str]()
        if selection and selection.action == "keep" and not preview:
            unfair = self.learned_from(selection.selector)
        for problem in problems:
            try:
                if not problem.facts:
                    raise NotApplicable("the problem has no facts")
                if problem.id in unfair:
                    raise NotApplicable("the selector learned from the problem")
                if (key := (condition, problem.id)) not in self._contexts:
                    self._contexts[key] = apply(condition, problem, self.corpus, self.verbalizer)
                trials.append(Trial.of(problem, self._contexts[key], self.verbalizer))
            except NotApplicable as reason:
                left_out[problem.id] = str(reason)
        return trials, left_out
