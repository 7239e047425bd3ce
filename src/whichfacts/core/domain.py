"""What a field of knowledge looks like: its columns, relations, roles and prompt."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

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
