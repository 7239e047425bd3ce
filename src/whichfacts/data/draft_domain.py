"""Drafting a domain file from a user's data."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

from whichfacts.core import upgrade
from whichfacts.core.domain import COLUMNS, Domain, load_domain
from whichfacts.core.errors import InputError
from whichfacts.core.items import structure, text
from whichfacts.data.fields import stated_fields
from whichfacts.data.load import DataSpec, holds_facts, is_graph, load_corpus, open_table
from whichfacts.data.table import BadRows, InputTable

_ASKS = re.compile(r"question|problem|goal|task|query|objective|statement", re.IGNORECASE)
_MAX_LABELS = 200

_ROLES = """
# A role is a broad kind of fact. Its cues are the words by which an answer shows that it took the
# role up; RFS is undefined without any. A boost above 1 favours it in the semantic selector."""
_RELATIONS = """
# Give relations coarse and rich labels to run the ontology experiment."""
_FIELDS = """
# Every column below goes into the prompt. Delete any that gives the answer away.
# To chain fields, set the subject of one to the kind of an earlier one."""


def draft_domain(
    spec: DataSpec, question: str | None = None, answer: str | None = None
) -> tuple[str, list[str]]:
    """A domain file that loads the data as it stands, and what to check in it."""
    general = load_domain("general")
    paths = stated_fields(spec.field)
    stated = {
        "question_columns": question or paths.get("question"),
        "answer_columns": answer or paths.get("answers"),
    }
    named: dict[str, Any] = {key: (name,) for key, name in stated.items() if name}
    base = replace(general, name=Path(spec.graph or spec.data).stem, **named)
    if not spec.graph and not is_graph(spec.data):
        table, _ = open_table(spec, base, BadRows(spec.skip_bad_rows))
        if not (holds_facts(table) or paths.keys() & {"triples", "subject"}):
            for name in filter(None, stated.values()):
                table.require(repr(name), [name], "Choose one of these.")
            return _for_fields(table, base)
    if question or answer:
        raise InputError("--question and --answer are for tables of fields. Set [columns] instead.")
    corpus = load_corpus(spec)
    counts = Counter(f.relation for problem in corpus.problems for f in problem.facts if f.relation)
    parts = [_preamble(base, {}), _ROLES, '# [roles.example]\n# cues = ["because"]', _RELATIONS]
    for label, count in counts.most_common(_MAX_LABELS):
        entry = {"label": label, "role": "", "coarse": "", "rich": ""}
        parts.append(f"\n[[relations]]  # facts: {count}\n{_entries(entry)}")
    return "\n".join(parts) + "\n", list(corpus.notes)


def _for_fields(table: InputTable, base: Domain) -> tuple[str, list[str]]:
    rows = [values for _, values in table.rows]
    if not rows:
        raise table.empty("problem")
    filled = (
        (name, [values[at] for values in rows if text(values[at])])
        for at, name in enumerate(table.columns)
        if name
    )
    cells = {name: values for name, values in filled if values}
    found = {key: table.find(getattr(base, f"{key}_columns")) for key in COLUMNS}
    columns = {key: table.columns[at] for key, at in found.items() if at is not None}
    free = [name for name in cells if name not in columns.values()]
    if len(free) < 1 + ("question" not in columns):
        raise table.lacks("columns for both a question and its facts", "Add one for each field.")
    if "question" not in columns:
        columns["question"] = max(free, key=lambda name: _asks(name, cells[name]))
        free.remove(columns["question"])
    roles, relations = [], []
    for name, words in _distinct_words(free).items():
        role = words.replace(" ", "_")
        roles.append(f"\n[roles.{_toml(role)}]\n{_entries({'cues': [], 'boost': 1.0})}")
        entry = {"columns": [name], "label": f"has the {words}", "role": role}
        separator = _separator(cells[name])
        entry |= {"separator": separator} if separator else {"kind": f"the {words} field"}
        relations.append(f"\n[[relations]]\n{_entries(entry | {'coarse': '', 'rich': ''})}")
    parts = [_preamble(base, columns), _ROLES, *roles, _RELATIONS + _FIELDS, *relations]
    check = (
        f"The draft takes {columns['question']!r} as the question, and makes facts of: "
        f"{', '.join(free)}. Delete any that gives the answer away."
    )
    return "\n".join(parts) + "\n", [*table.notes, check]


def _asks(name: str, cells: Sequence[Any]) -> tuple[bool, bool, float]:
    """How much a column looks like the question: by its name, its question marks, its length."""
    texts = [text(value) for value in cells if isinstance(structure(value), str)] or [""]
    prose = mean(len(value) for value in texts)
    asking = mean(value.endswith(("?", "\uff1f")) for value in texts) > 0.5
    return asking, bool(_ASKS.search(name)) and prose > 15, prose


def _distinct_words(names: Sequence[str]) -> dict[str, str]:
    """Each column's name as lower-case words, numbered where two come out the same."""
    words: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        plain = " ".join(re.findall(r"[^\W_]+", name.lower()))
        words[name] = (
            plain if plain and plain not in words.values() else f"{plain} {number}".strip()
        )
    return words


def _separator(cells: Sequence[Any]) -> str:
    """What makes lists of a column's cells; empty if they are single values."""
    if any(isinstance(structure(value), list | tuple | dict) for value in cells):
        return "\n"
    marks = (m for m in ("\n", "|", ";") if mean(m in text(value) for value in cells) >= 0.5)
    return next(marks, "")


def _preamble(domain: Domain, columns: Mapping[str, str]) -> str:
    top = {**upgrade.DOMAIN.stamp, "name": domain.name, "outcome_role": "", "coverage_roles": []}
    names = {
        key: [columns[key]] if key in columns else list(getattr(domain, f"{key}_columns"))
        for key in COLUMNS
    }
    return (
        "# A draft by `whichfacts domain`. Edit it, and pass it as --domain.\n"
        f'{_entries(top)}\n\nprompt = """\n{domain.prompt}"""\n\n[columns]\n{_entries(names)}'
    )


def _entries(table: Mapping[str, object]) -> str:
    return "\n".join(f"{key} = {_toml(value)}" for key, value in table.items())


def _toml(value: object) -> str:
    """TOML writes texts, numbers and lists as JSON does, but with every control code escaped."""
    written = json.dumps(value, ensure_ascii=False)
    return re.sub(r"[\x7f-\x9f]", lambda match: f"\\u{ord(match[0]):04x}", written)
