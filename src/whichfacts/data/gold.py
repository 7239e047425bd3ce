"""A table's gold evidence: for each row, the facts that its answer rests on.

Only selectors use it. So a cell that cannot be read gives a note and stops nothing, since a column
of this name may well hold something else.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact
from whichfacts.core.items import (
    listed_triples,
    name_key,
    parse_item,
    parse_items,
    parse_triple,
    structure,
    text,
)
from whichfacts.data.problems import Numbered
from whichfacts.data.table import InputTable

GOLD = ("gold", "gold_triples", "gold_facts")
_INDICES = re.compile(r"[0-9]+(?:[,;\s]+[0-9]+)*")

Golds = dict[int, tuple[Fact, ...]]
"""By the number of the row."""
Written = Callable[[Sequence[Any]], Sequence[Fact]]
"""A row's own facts, as its indices count them: triples, then passages, repeats included."""


def read_gold(table: InputTable, written: Written) -> tuple[InputTable, Golds]:
    """`table`, still unread and perhaps with a note, and its evidence.

    In the `explanations.jsonl` of `explain`, the evidence is what a verified explanation kept.
    """
    columns = {name_key(name): position for position, name in enumerate(table.columns)}

    def find(names: Iterable[str]) -> int | None:
        return next((columns[key] for key in map(name_key, names) if key in columns), None)

    explained = {"kept", "verdict", "signal"} <= columns.keys()
    if (gold := find(["kept"] if explained else GOLD)) is None:
        return table, {}
    rows = list(table.rows)
    golds, faults = {}, []
    for number, values in rows:
        try:
            if not explained or values[columns["verdict"]] == "verified":
                golds[number] = _facts(values[gold], partial(written, values))
        except InputError as error:
            faults.append(table.error(number, str(error)))
    notes = [
        f"The column {table.columns[gold]} is no evidence in {len(faults)} of {len(rows)} rows, "
        f"and is ignored there. {fault}"
        for fault in faults[:1]
    ]
    return replace(table, rows=iter(rows), notes=(*table.notes, *notes)), golds


def with_gold(numbered: Iterable[Numbered], golds: Golds) -> Iterator[Numbered]:
    """Each problem with the evidence of its row."""
    for number, problem in numbered:
        yield number, replace(problem, gold=golds[number]) if golds.get(number) else problem


def _facts(value: Any, own: Callable[[], Sequence[Fact]]) -> tuple[Fact, ...]:
    entries: Sequence[Any]
    if not (written := text(structure(value))):
        return ()
    if _INDICES.fullmatch(written) and not _is_nested(value):
        facts = own()
        entries = [_indexed(int(index), facts) for index in re.findall(r"[0-9]{1,18}", written)]
    else:
        entries = listed_triples(value)
    if not any(isinstance(entry, str) for entry in entries):
        return tuple(dict.fromkeys(parse_items(entries).values()))
    passages = {fact.description for fact in own()}
    gold = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, str) and entry.strip() and entry not in passages:
            try:
                gold.append(parse_triple(entry, number))
            except InputError:
                raise InputError(
                    "it has a text that is no passage of the row. Give triples or indices."
                ) from None
        elif fact := parse_item(entry, number):
            gold.append(fact)
    return tuple(dict.fromkeys(gold))


def _is_nested(value: Any) -> bool:
    """Triples of numbered nodes are not indices."""
    value = structure(value)
    return isinstance(value, list | tuple) and isinstance(value[0], list | tuple)


def _indexed(index: int, facts: Sequence[Fact]) -> Fact:
    if not facts:
        raise InputError("an index needs the row's own triples. Write the gold as triples.")
    if index >= len(facts):
        raise InputError(f"index {index} is beyond the {len(facts)} facts. The first is 0.")
    return facts[index]
