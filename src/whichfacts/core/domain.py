"""What a field of knowledge looks like, its TOML file, and a set of problems loaded in it."""

import tomllib
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from math import isfinite
from pathlib import Path
from typing import Any

from whichfacts.core.errors import InputError, unknown
from whichfacts.core.facts import ROOT, Fact, Problem
from whichfacts.core.files import Source, unfenced, user_path
from whichfacts.core.hashing import digest
from whichfacts.core.items import name_key, text
from whichfacts.core.prompts import check_template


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
    """

    problems: tuple[Problem, ...]
    domain: Domain
    origin: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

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


FORMAT = 1
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("domains").glob("*.toml"))}

# The keys of each part of the file, and the type of each.
_TOP = {
    "format": int,
    "name": str,
    "prompt": str,
    "placeholders": tuple,
    "outcome_role": str,
    "coverage_roles": tuple,
    "columns": dict,
    "roles": dict,
    "relations": list,
}
_COLUMNS = dict.fromkeys(("id", "question", "answer"), tuple)
_ROLE = {"boost": float, "cues": tuple}
_RELATION = {"columns": tuple} | dict.fromkeys(
    ("label", "role", "coarse", "rich", "subject", "kind", "separator"), str
)
_WANTED = {
    int: "a whole number",
    float: "a number, 0 or more",
    str: "text in quotes",
    tuple: "a list of texts",
    dict: "a [table]",
    list: "a series of [[tables]]",
}


def load_domain(name_or_path: str | Path, encoding: str | None = None) -> Domain:
    """A built-in domain, or the one in a file. What a file leaves out comes from `general`."""
    if str(name_or_path) in BUILT_IN:
        return _built_in(str(name_or_path))
    path = user_path(name_or_path)
    if not path.suffix and not path.exists():
        raise unknown("domain", name_or_path, [*BUILT_IN, "the path of a TOML file"])
    return _read(Source(path, encoding), replace(_built_in("general"), name=path.stem))


def domain_of(facts: Iterable[Fact]) -> Domain:
    """`battery` for triples that were made from its fields, and `general` for any others."""
    battery = load_domain("battery")
    ours = any(
        fact.relation in battery.by_label and fact.role == battery.by_label[fact.relation].role
        for fact in facts
    )
    return battery if ours else load_domain("general")


def in_domain(problem: Problem, domain: Domain) -> Problem:
    """`problem` with the roles that `domain` gives to its relations."""
    return replace(problem, facts=with_roles(problem.facts, domain)) if domain.roles else problem


def with_roles(facts: tuple[Fact, ...], domain: Domain) -> tuple[Fact, ...]:
    """`facts` with the role that `domain` gives their relation, where they have none."""
    known = domain.by_label
    return tuple(
        replace(fact, role=known[fact.relation].role)
        if fact.relation in known and not fact.role
        else fact
        for fact in facts
    )


@cache
def _built_in(name: str) -> Domain:
    return _read(Source(BUILT_IN[name], "utf-8"), Domain(name, ""))


def _read(source: Source, defaults: Domain) -> Domain:
    path, content = source.path, unfenced(source.text).replace("\xa0", " ")
    if not content.strip():
        raise InputError(f"{path} is empty. `whichfacts domain --data FILE` drafts a domain file.")
    try:
        return _checked(_domain(tomllib.loads(content), defaults))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that place.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _domain(document: Mapping[str, Any], defaults: Domain) -> Domain:
    if document.get("format", FORMAT) not in (FORMAT, str(FORMAT)):
        raise InputError(
            f"format is {document['format']!r}, and this whichfacts reads format = {FORMAT}. "
            "Correct it, or upgrade whichfacts."
        )
    top = _section(document, _TOP, "the top level")
    top.pop("format", None)
    columns = _section(top.pop("columns", {}), _COLUMNS, "[columns]")
    roles = {
        name: Role(**_section(entry, _ROLE, f"[roles.{name}]"))
        for name, entry in top.pop("roles", {}).items()
    }
    defined = {name_key(name): name for name in roles} | {name: name for name in roles}

    def role(name: str) -> str:
        if name and not (name in defined or name_key(name) in defined):
            raise InputError(f"the role {name!r} is used but not defined. Add [roles.{name}].")
        return name and defined.get(name, defined[name_key(name)])

    top["outcome_role"] = role(top.get("outcome_role", ""))
    top["coverage_roles"] = tuple(map(role, top.get("coverage_roles", ())))
    relations = []
    for number, entry in enumerate(top.pop("relations", []), 1):
        fields = _section(entry, _RELATION, f"relation {number}")
        if not fields.get("label"):
            raise InputError(f'relation {number} has no label. Add one, as in label = "treats".')
        fields["role"] = role(fields.get("role", ""))
        relations.append(Relation(**fields))
    named = {f"{key}_columns": names for key, names in columns.items()}
    return replace(defaults, **top, **named, roles=roles, relations=tuple(relations))


def _section(table: Any, types: Mapping[str, type], where: str) -> dict[str, Any]:
    """The entries of one TOML table, under their proper keys and of their proper types."""
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table of keys and values, not {table!r}.")
    proper = {name_key(key): key for key in types}
    section = {}
    for written, value in table.items():
        if not (key := proper.get(name_key(written))):
            raise InputError(f"in {where}: {unknown('key', written, types)}")
        if key in section:
            raise InputError(f"{where} has the key {key!r} twice. Remove one.")
        if (converted := _convert(value, types[key])) is None:
            raise InputError(f"in {where}, {key} must be {_WANTED[types[key]]}, not {value!r}.")
        section[key] = value if key == "separator" else converted  # it may be a line break
    return section


def _convert(value: Any, wanted: type) -> Any:
    if wanted is tuple:
        entries = [value] if isinstance(value, str) else value
        texts = isinstance(entries, list) and all(isinstance(entry, str) for entry in entries)
        return tuple(text(entry) for entry in entries) if texts else None
    if wanted in (int, float) and isinstance(value, str):
        with suppress(ValueError):
            value = wanted(value)
    if wanted is float:
        return (
            float(value) if type(value) in (int, float) and isfinite(value) and value >= 0 else None
        )
    if not isinstance(value, wanted):
        return None
    return text(value) if isinstance(value, str) else value


def _checked(domain: Domain) -> Domain:
    """`domain`, if its parts fit together."""
    check_template(domain.prompt)
    for name in domain.roles:
        if set(name) & set(":+"):
            raise InputError(f"the role {name!r} cannot be named in a condition. Drop : and +.")
    labels, kinds = set(), [ROOT]
    for relation in domain.relations:
        where = f"relation {relation.label!r}"
        if relation.label in labels or relation.kind in kinds:
            raise InputError(f"{where} has the label or kind of an earlier one. Change it.")
        if relation.subject and relation.subject not in kinds:
            raise InputError(
                f"{where} hangs from {relation.subject!r}, which is not the kind of a relation "
                f"above it. Choose from: {', '.join(kinds)}."
            )
        labels.add(relation.label)
        kinds += [relation.kind] if relation.kind else []
    return domain
