"""What a field of knowledge looks like, its TOML file, and a set of problems loaded in it."""

import re
import tomllib
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache, cached_property
from math import inf
from pathlib import Path
from typing import Any, Literal

from whichfacts.core import upgrade
from whichfacts.core.errors import InputError, unknown, validated
from whichfacts.core.facts import ROOT, Fact, Problem
from whichfacts.core.files import Source, unfenced, user_path
from whichfacts.core.hashing import digest
from whichfacts.core.items import name_key, text
from whichfacts.core.prompts import check_template

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("domains").glob("*.toml"))}

LONG_REPLY = 2048
"""Tokens that hold any ordinary long answer."""

DENSITIES = ("sparse", "medium", "dense")

COLUMNS = ("id", "question", "answer")
_LISTS = ("placeholders", "coverage_roles", "cues", "columns", *COLUMNS)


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
        density: The thinnest graph that has its facts. Where no fact of a problem is in a thinner
            one than `dense`, those graphs are shares of it, by the paper's ranker.
    """

    label: str
    role: str = ""
    coarse: str = ""
    rich: str = ""
    columns: tuple[str, ...] = ()
    subject: str = ROOT
    kind: str = ""
    separator: str = ""
    density: Literal["sparse", "medium", "dense"] = "dense"


@dataclass(frozen=True)
class Domain:
    """Everything that differs between fields of knowledge.

    Attributes:
        prompt: A template with `{facts}` and `{question}`.
        placeholders: Cell values that mean "nothing here".
        outcome_role: The role at which the full path ends, and which is held out by default.
        coverage_roles: The roles that `mech_int` covers.
        base: The graph on which the ontology, topology and control conditions are built.
        path_to: Where `full_path` leads: to the outcome, or to each field of a table's row.
        max_tokens: The limit on a reply, for a model that has none of its own.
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
    base: Literal["full", "medium"] = "full"
    path_to: Literal["outcome", "fields"] = "outcome"
    max_tokens: int = LONG_REPLY

    @cached_property
    def by_label(self) -> dict[str, Relation]:
        """The relations, by label."""
        return {relation.label: relation for relation in self.relations}

    @cached_property
    def cues(self) -> dict[str, tuple[str, ...]]:
        """The cue words of each role that has any."""
        return {name: role.cues for name, role in self.roles.items() if role.cues}

    def density(self, fact: Fact) -> int:
        """The place in `DENSITIES` of the thinnest graph that has `fact`."""
        relation = self.by_label.get(fact.relation)
        return DENSITIES.index(relation.density if relation else "dense")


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


def load_domain(name_or_path: str | Path, encoding: str | None = None) -> Domain:
    """A built-in domain, or the one in a file. What a file leaves out comes from `general`."""
    if str(name_or_path) in BUILT_IN:
        return _built_in(str(name_or_path))
    path = user_path(name_or_path)
    if not path.suffix and not path.exists():
        raise unknown("domain", name_or_path, [*BUILT_IN, "the path of a TOML file"])
    content = unfenced(Source(path, encoding).text).replace("\xa0", " ")
    if not content.strip():
        raise InputError(f"{path} is empty. `whichfacts domain --data FILE` drafts a domain file.")
    try:
        stated = asdict(_built_in("general")) | {"name": path.stem} | _stated_in(content)
        domain = _with_defined_roles(validated(Domain, stated))
        _check(domain)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that place.") from None
    except InputError as error:
        cause = re.sub(r"^(\w+)_columns", r"columns.\1", str(error))  # as the file has that key
        raise InputError(f"{path}: {cause}") from None
    return domain


def domain_of(facts: Iterable[Fact]) -> Domain:
    """`battery` for triples that were made from its fields, and `general` for any others."""
    battery = load_domain("battery")
    ours = any(
        fact.relation in battery.by_label and fact.role == battery.by_label[fact.relation].role
        for fact in facts
    )
    return battery if ours else load_domain("general")


def in_domain(problem: Problem, domain: Domain) -> Problem:
    """`problem` with the role that `domain` gives each relation, where its facts have none."""
    if not domain.roles:
        return problem
    known = domain.by_label
    facts = tuple(
        replace(fact, role=known[fact.relation].role)
        if fact.relation in known and not fact.role
        else fact
        for fact in problem.facts
    )
    return replace(problem, facts=facts)


@cache
def _built_in(name: str) -> Domain:
    """It is not validated, so that `prune` needs no pydantic."""
    stated = _stated_in(BUILT_IN[name].read_text(encoding="utf-8"))
    stated["roles"] = {role: Role(**entry) for role, entry in stated["roles"].items()}
    stated["relations"] = tuple(Relation(**entry) for entry in stated["relations"])
    return Domain(**stated)


def _stated_in(toml: str) -> dict[str, Any]:
    """The attributes of `Domain` that a file sets. A value of the wrong type stays as it is."""
    document = upgrade.DOMAIN.read(tomllib.loads(toml), "the file")
    own = [key for key in _keys(Domain) if not key.endswith("_columns")]
    stated = _table(document, ["format", "columns", *own], "the top level")
    stated.pop("format", None)
    columns = _table(stated.pop("columns", {}), COLUMNS, "[columns]")
    stated |= {f"{key}_columns": names for key, names in columns.items()}
    roles, relations = stated.setdefault("roles", {}), stated.setdefault("relations", ())
    if isinstance(roles, dict):
        for name, entry in roles.items():
            roles[name] = _table(entry, _keys(Role), f"[roles.{name}]")
    if isinstance(relations, tuple):
        stated["relations"] = [
            {"label": ""} | _table(entry, _keys(Relation), f"relation {number}")
            for number, entry in enumerate(relations, 1)
        ]
    return stated


def _keys(kind: type) -> list[str]:
    return [own.name for own in fields(kind)]


def _table(table: Any, keys: Sequence[str], where: str) -> dict[str, Any]:
    """The entries of one TOML table, whose keys may be written in any case and spacing."""
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table of keys and values, not {table!r}.")
    proper = {name_key(key): key for key in keys}
    entries = {}
    for written, value in table.items():
        key = proper.get(name_key(written))
        if not key:
            raise InputError(f"in {where}: {unknown('key', written, keys)}")
        if key in entries:
            raise InputError(f"{where} has the key {key!r} twice. Remove one.")
        # A separator may be a line break.
        entries[key] = value if key == "separator" else _tidied(value, listed=key in _LISTS)
    return entries


def _tidied(value: Any, *, listed: bool = False) -> Any:
    """Texts without the space around them. Where a list belongs, a text is a list of one."""
    if isinstance(value, str):
        return (text(value),) if listed else text(value)
    return tuple(map(_tidied, value)) if isinstance(value, list) else value


def _with_defined_roles(domain: Domain) -> Domain:
    """`domain`, with each role that it uses spelled as it is defined."""
    defined = {name_key(name): name for name in domain.roles}

    def role(name: str) -> str:
        if not name or name in domain.roles:
            return name
        if name_key(name) not in defined:
            raise InputError(f"the role {name!r} is used but not defined. Add [roles.{name}].")
        return defined[name_key(name)]

    return replace(
        domain,
        outcome_role=role(domain.outcome_role),
        coverage_roles=tuple(map(role, domain.coverage_roles)),
        relations=tuple(replace(own, role=role(own.role)) for own in domain.relations),
    )


def _check(domain: Domain) -> None:
    """Refuse a domain whose parts do not fit together."""
    check_template(domain.prompt)
    for name, role in domain.roles.items():
        if set(name) & set(":+"):
            raise InputError(f"the role {name!r} cannot be named in a condition. Drop : and +.")
        if not 0 <= role.boost < inf:
            raise InputError(f"roles.{name}.boost must be a number, 0 or more, not {role.boost}.")
    labels, kinds = set(), [ROOT]
    for number, relation in enumerate(domain.relations, 1):
        where = f"relation {relation.label!r}"
        if not relation.label:
            raise InputError(f'relation {number} has no label. Add one, as in label = "treats".')
        if relation.label in labels or relation.kind in kinds:
            raise InputError(f"{where} has the label or kind of an earlier one. Change it.")
        if relation.subject and relation.subject not in kinds:
            raise InputError(
                f"{where} hangs from {relation.subject!r}, which is not the kind of a relation "
                f"above it. Choose from: {', '.join(kinds)}."
            )
        labels.add(relation.label)
        if relation.kind:
            kinds.append(relation.kind)
