"""The data of the browser of problems: one compact record a problem, parsed only when shown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import regex

from whichfacts.analysis.findings import open_scores
from whichfacts.analysis.runs import reading_order
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.text import terms, vocabulary
from whichfacts.core.trials import Trials
from whichfacts.metrics.lexical import recalled
from whichfacts.report.wording import label

SCORES = ("correct", "trr_ref", "ktc_ref", "d_sem")
COLUMNS = [
    *("model", "condition", "replicate", "status", "truncated"),
    *("n_facts", "context_tokens", "shown", "output"),
]
_PARTS = ("subject", "relation", "object", "description", "kind", "edit")

# What can be marked in an output. The page splits by the same pattern, so it must suit JavaScript.
_LETTERS = r"[\p{L}\p{M}\p{N}]+"
WORD = regex.compile(rf"{_LETTERS}(?:[.,](?=\p{{N}}){_LETTERS})*")


def catalogue(trials: Trials) -> dict[str, Any]:
    """What the records of all problems share. They name models and conditions by position."""
    table = trials.table
    return {
        "problems": [[id_, trials.problems[id_].question[:100]] for id_ in _ids(trials)],
        "models": list(table["model"].unique()),
        "conditions": sorted(table["condition"].unique(), key=reading_order),
        "replicates": sorted(map(int, table["replicate"].unique())),
        "columns": COLUMNS,
        "scores": list(_scores(trials).values()),
        "word": WORD.pattern,
    }


def records(trials: Trials) -> Iterator[dict[str, Any]]:
    """A record for each problem of the catalogue, in its order."""
    shared = catalogue(trials)
    table = trials.table.reindex(columns=[*COLUMNS, *_scores(trials)])
    table = table.round(2).replace([np.inf, -np.inf], np.nan)
    for column, names in (("model", shared["models"]), ("condition", shared["conditions"])):
        table[column] = pd.Index(names).get_indexer(table[column])
    table = table.sort_values("condition", kind="stable")
    cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    by_problem = defaultdict(list)
    for problem_id, row in zip(trials.table["problem"][table.index], cells, strict=True):
        by_problem[problem_id].append(dict(zip(table, row, strict=True)))
    for problem_id, _ in shared["problems"]:
        problem = trials.problems[problem_id]
        altered = (trials.altered.get((problem_id, name), ()) for name in shared["conditions"])
        yield _record(problem, by_problem[problem_id], trials.matcher) | _edits(problem, altered)


def _edits(problem: Problem, altered: Iterable[Sequence[Fact]]) -> dict[str, Any]:
    """Each distinct altered fact, as what differs from the one in its slot, and who shows which."""
    distinct: dict[tuple[int, Fact], int] = {}
    by_condition = {
        condition: [distinct.setdefault((fact.slot, fact), len(distinct)) for fact in facts]
        for condition, facts in enumerate(altered)
        if facts
    }

    def edit(slot: int, fact: Fact) -> dict[str, Any]:
        own = problem.facts[slot] if slot < len(problem.facts) else Fact("", "", "")
        changed = (name for name in _PARTS if getattr(fact, name) != getattr(own, name))
        return {"slot": slot} | {name: getattr(fact, name) for name in changed}

    return {"edits": [edit(*key) for key in distinct], "altered": by_condition}


def _scores(trials: Trials) -> dict[str, str]:
    """The label of each score, in the order in which they follow `COLUMNS` in a row."""
    return {name: label(name) for name in (*SCORES, *open_scores(trials))}


def _record(problem: Problem, rows: list[dict[str, Any]], matcher: str) -> dict[str, Any]:
    by_term = defaultdict(set)
    for fact in problem.facts:
        for term in terms(fact.content):
            by_term[term].add(fact.slot)
    known = frozenset(by_term)

    def touched(text: str) -> list[int]:
        """The facts that have a term in `text`. No other can be recalled."""
        return sorted({slot for term in vocabulary(text) & known for slot in by_term[term]})

    def recalls(text: str) -> list[int]:
        return [slot for slot in touched(text) if recalled(text, problem.facts[slot], matcher)]

    outputs: dict[tuple[str, bool], int] = {}
    shown: dict[str, int] = {}
    for row in rows:
        output = (row["output"] or "", row["status"] == "ok")
        row["output"] = outputs.setdefault(output, len(outputs))
        row["shown"] = shown.setdefault(row["shown"] or "", len(shown))
    pieces = {piece for text, _ in outputs for piece in text.split()}
    words = sorted(set(WORD.findall(" ".join(pieces))))
    return problem.to_json() | {
        "leaked": recalls(problem.question),
        "words": {word: slots for word in words if (slots := touched(word))},
        "outputs": [[text, recalls(text) if scored else []] for text, scored in outputs],
        "shown": list(shown),
        "trials": [list(row.values()) for row in rows],
    }


def _ids(trials: Trials) -> list[str]:
    return sorted(set(trials.table["problem"]) & trials.problems.keys(), key=reading_order)
