"""What a field of knowledge looks like, and a set of problems loaded in it."""

from bisect import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest

ROOT = "the problem"
"""The node from which the fields of a table row hang."""


@dataclass(frozen=True)
class Role:
    """A broad kind of fact, with its ranking boost (B.2) and the cue words of RFS (B.1)."""

    boost: float = 1.0
    cues: tuple[str, ...] = ()


@dataclass(frozen=True)
class Relation:
    """An edge label and, for a table of fields, the column that supplies its objects.

    Attributes:
        coarse: The label under the T1 ontology.
        rich: The label under the T3 ontology.
        columns: Names that the column may have, most preferred first.
        subject: The `kind` of the field that this one hangs from. When empty, each object hangs
            from the field that it overlaps most.
        kind: What this field is called when it is a subject.
        separator: When set, the cell is a list, and each item makes a fact.
    """

    label: str
    role: str = ""
    coarse: str = ""
    rich: str = ""
    columns: tuple[str, ...] = ()
    subject: str = ROOT
    kind: str = ""
    separator: str = ""


@dataclass(frozen=True)
class Domain:
    """Everything that differs between fields of knowledge.

    Attributes:
        prompt: A template with `{facts}` and `{question}`.
        placeholders: Cell values that mean "nothing here".
        outcome_role: The role at which the full path ends, and which is held out by default.
        coverage_roles: The roles that `mech_int` covers.
    """

    name: str
    prompt: str
    id_columns: tuple[str, ...] = ()
    question_columns: tuple[str, ...] = ()
    answer_columns: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()
    relations: tuple[Relation, ...] = ()
    roles: Mapping[str, Role] = field(default_factory=dict)
    outcome_role: str = ""
    coverage_roles: tuple[str, ...] = ()

    @cached_property
    def by_label(self) -> dict[str, Relation]:
        """The relations, by label."""
        return {relation.label: relation for relation in self.relations}

    @cached_property
    def cues(self) -> dict[str, tuple[str, ...]]:
        """The cue words of each role that has any."""
        return {name: role.cues for name, role in self.roles.items() if role.cues}


@dataclass(frozen=True, eq=False)
class Corpus:
    """Problems with distinct ids, and their domain.

    Attributes:
        origin: `source` and, where they apply, `revision`, `split`, `graph`, `extract` and
            `authorship`.
        notes: What a user should be told about the loading, such as questions without facts.
        seeded_by_id: Whether a selector's chance depends on a problem's id, as in a study whose
            logs are of format 1, rather than on its question, which is all that `prune` has.
    """

    problems: tuple[Problem, ...]
    domain: Domain
    origin: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    seeded_by_id: bool = False

    @cached_property
    def content_hash(self) -> str:
        """Identifies the problems, whatever their order and the format of their file."""
        return digest(sorted(digest(problem.identity()) for problem in self.problems))

    def donors(self, problem_id: str) -> Iterator[Problem]:
        """The other problems, in the order in which `problem_id` borrows facts from them.

        Problems stand on a ring by the hash of their id, so row order plays no part, and a new
        problem changes the first donor of one other problem only.
        """
        ring = self._ring
        start = bisect(ring, digest(problem_id), key=lambda entry: entry[0])
        onward = (ring[(start + step) % len(ring)][1] for step in range(len(ring)))
        return (problem for problem in onward if problem.id != problem_id)

    @cached_property
    def _ring(self) -> list[tuple[str, Problem]]:
        return sorted(((digest(p.id), p) for p in self.problems), key=lambda entry: entry[0])
