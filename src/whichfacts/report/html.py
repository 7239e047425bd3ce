"""`report.html`: a result as one page, with its glossary and its browser of problems."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import regex

from whichfacts.analysis.model_runs import reading_order
from whichfacts.analysis.study import extra_scores
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.text import terms, vocabulary
from whichfacts.core.trials import KEY, Trials
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import recalled
from whichfacts.report.blocks import is_prose, label
from whichfacts.report.charts import CHART_HELPERS, plots
from whichfacts.report.page import render_page
from whichfacts.report.result import Result
from whichfacts.report.wording import KEEPS, count, listed, shareable

_SPELLED_OUT = {
    "TRR": "triple recall rate",
    "RFS": "relation fidelity score",
    "KTC": "KG triple coverage",
}
_OF_THE_METHOD = {
    "accuracy": "the share of replies that are finished and surely give a gold answer",
    "agreement": "the share of replies that surely say the same as a reply from the full graph",
    "distance": "how far apart two outputs are in wording; lower is closer, and 0 is the same",
    "entities": "as a condition, the facts' objects alone, without their relations",
    "selector": "a rule that ranks a problem's facts, so that the top few can be kept",
    "condition": "what the model was shown: none of the graph, the full one, or a part or an edit",
    "replicate": "one run of a problem; each further one has the facts in another order",
    "floor": "how far the output moves when the full graph's facts are only reordered",
    "ceiling": "how far it moves when there is no graph",
    "recovery": "the share of what the full graph adds that a condition keeps: 0 is as with no "
    "graph, 1 as with all of it, and more is better than all of it",
    "loss": "the full context's score minus a smaller one's, in points out of 100",
    "exchangeable": "so alike that swapping the two sides within any problem would change nothing",
    "Holm": "a p-value corrected for the number of tests, so that any false finding is unlikely",
    "BH": "a p-value corrected so that few of the findings are false (Benjamini and Hochberg)",
}
_MARKUP = re.compile(r"<[^>]*>")


SCORES = ("correct", "claims_kept", "trr_ref", "ktc_ref", "d_sem")
COLUMNS = [
    *("model", "condition", "replicate", "status", "truncated"),
    *("n_facts", "context_tokens", "shown", "output"),
]
_PARTS = ("subject", "relation", "object", "description", "kind", "edit")

# What can be marked in an output. The page splits by the same pattern, so it must suit JavaScript.
_LETTERS = r"[\p{L}\p{M}\p{N}]+"
WORD = regex.compile(rf"{_LETTERS}(?:[.,](?=\p{{N}}){_LETTERS})*")


def report_html(result: Result) -> str:
    """Each model's verdict first, then what it rests on, every output, and the paper's tables."""
    trials, origin = result.trials, shareable(result.trials.origin)
    served = {f"served as {s.model}": listed(s.replies) for s in result.served_models if s.replies}
    settings = {**origin, **served, **trials.signature, "distance": result.distance}
    settings |= asdict(result.options)
    settings["contrasts"] = listed(f"{a} - {b}" for a, b in result.options.contrasts) or None
    sizes = ", ".join(count(trials.table[name].nunique(), name) for name in KEY)
    shown = [section for section in result.sections if section.has_results]
    scorecard = next((section for section in shown if section.id == "replication"), None)
    tested = [row for row in result.replication if row.verdict != "not_run"]
    shared = _catalogue(trials)
    return render_page(
        "report.html",
        assets=["report.css", "marks.css", "charts.css", "charts.js", "report.js"],
        result=result,
        origin=origin,
        overview=f"{count(len(trials.table), 'output')}: {sizes}.",
        scorecard=scorecard,
        replicating=2 * len(tested) > len(result.replication),
        sections=[s for s in shown if not s.of_the_paper and s is not scorecard],
        papers=[section for section in shown if section.of_the_paper],
        targets={
            "audit",
            *(s.id for s in shown),
            *(f"table-{t.id}" for s in shown for t in s.tables),
        },
        lacking=[section for section in result.sections if section.missing],
        settings={name: value for name, value in settings.items() if value is not None},
        glossary=Glossary(),
        catalogue=shared,
        problems=_records(trials, shared),
        plots=plots,
        is_prose=is_prose,
        **CHART_HELPERS,
    )


class Glossary:
    """The terms that one page has yet to explain."""

    def __init__(self) -> None:
        self._left = _OF_THE_METHOD | {m.label: m.meaning for m in METRICS.values()}
        del self._left["Agreement"]
        self._left |= {name: f"a selector that keeps {what}" for name, what in KEEPS.items()}
        for short, long in _SPELLED_OUT.items():
            self._left[short] = f"{long}, {self._left[short]}"

    def first_in(self, html: str) -> dict[str, str]:
        """Those that `html` uses, with their meanings. They are not given again."""
        text = _MARKUP.sub(" ", html)
        used = [term for term in self._left if _pattern(term).search(text)]
        return {term: self._left.pop(term) for term in used}


def _pattern(term: str) -> re.Pattern[str]:
    if term in KEEPS:  # these are ordinary words too
        return re.compile(rf"(?:\bby |keep:|remove:){term}\b")
    return re.compile(rf"\b(?:{term[0].upper()}|{term[0]}){re.escape(term[1:])}s?(?!\w)")


# The browser of problems.


def _catalogue(trials: Trials) -> dict[str, Any]:
    """What the records of all problems share. They name models and conditions by position."""
    table = trials.table
    ids = sorted(set(table["problem"]) & trials.problems.keys(), key=reading_order)
    return {
        "problems": [[id_, trials.problems[id_].question[:100]] for id_ in ids],
        "models": list(table["model"].unique()),
        "conditions": sorted(table["condition"].unique(), key=reading_order),
        "replicates": sorted(map(int, table["replicate"].unique())),
        "columns": COLUMNS,
        "scores": list(_scores(trials).values()),
        "word": WORD.pattern,
    }


def _scores(trials: Trials) -> dict[str, str]:
    """The label of each score, in the order in which they follow `COLUMNS` in a row."""
    return {name: label(name) for name in (*SCORES, *extra_scores(trials))}


def _records(trials: Trials, shared: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """A record for each problem of the catalogue, in its order."""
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
    slots = {word: touched(word) for word in words}
    return problem.to_json() | {
        "leaked": recalls(problem.question),
        "words": {word: slots[word] for word in words if slots[word]},
        "outputs": [[text, recalls(text) if scored else []] for text, scored in outputs],
        "shown": list(shown),
        "trials": [list(row.values()) for row in rows],
    }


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
