"""The graphs and the outputs themselves: their sizes, and cases side by side."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.runs import Runs
from whichfacts.core.conditions import FULL, NONE
from whichfacts.report.composing import FACTS, Draft, Row
from whichfacts.report.exhibits import CaseStudy, Cell, Column

_BIN_EDGES = (0, 1, 5, 9, 13, 17, 21, 31)


def sizes(evidence: Evidence) -> Draft:
    """Facts per problem, and the length of each condition's context."""
    intro = "What a budget is a share of, and whether a condition merely has a longer prompt."
    draft = Draft(evidence, "sizes", "Graph sizes and context lengths", intro)
    if evidence.trials.problems:
        _graph_sizes(draft)
    lengths = ("Tokens", "Mean", "SD", "Min", "25%", "Median", "75%", "Max")
    draft.table(
        "context-lengths",
        "Context length by condition",
        "Of the fact lines. Tokens are an estimate; the columns from Mean on are characters.",
        ["Condition", "n", FACTS, *(Column(name, digits=0) for name in lengths)],
        _context_lengths(evidence),
        "Tables 7 and 25",
    )
    return draft


def cases(evidence: Evidence) -> Draft:
    """A best, a typical and a worst case for each model."""
    intro = (
        "The problems where the graph adds most, a typical amount and least to KTC (ref), as in "
        "the paper's Table 5. The first alone would flatter it."
    )
    draft = Draft(evidence, "cases", "Case studies", intro)
    draft.cases += (case for runs in evidence.models for case in _cases(runs))
    draft.needs("baseline", NONE, FULL)
    return draft


def _graph_sizes(draft: Draft) -> None:
    problems = draft.evidence.trials.problems.values()
    counts = pd.Series([len(problem.facts) for problem in problems], dtype=float)
    facts = [fact for problem in problems for fact in problem.facts]
    edges = {(f.subject, f.relation, f.object) for f in facts if not f.is_passage}
    nodes = {node for subject, _, object_ in edges for node in (subject, object_)}
    summary: dict[str, Cell] = {
        "Problems": str(len(counts)),
        "Distinct nodes": f"{len(nodes):,}",
        "Distinct edges": f"{len(edges):,}",
        "Mean facts a problem": f"{counts.mean():.1f}",
        "Median": f"{counts.median():g}",
        "Standard deviation": f"{counts.std(ddof=0):.1f}",
        "Range": f"{counts.min():g} to {counts.max():g}",
        "Quartiles": f"{counts.quantile(0.25):g} to {counts.quantile(0.75):g}",
    }
    if passages := {fact.content for fact in facts if fact.is_passage}:
        summary["Distinct passages"] = f"{len(passages):,}"
    for k in (4, 8):
        summary[f"Top {k} as a share of the graph"] = f"{(k / counts.clip(lower=k)).mean():.1%}"
    caption, columns = "Nodes and edges are counted once over all problems.", ["Statistic", "Value"]
    draft.table("graph-sizes", "Size of the graphs", caption, columns, summary.items(), "Table 23")
    binned = np.histogram(counts, [*_BIN_EDGES, np.inf])[0].tolist()
    spans = (f"{low} to {high - 1}" for low, high in pairwise(_BIN_EDGES[1:]))
    rows = zip(["0", *spans, f"{_BIN_EDGES[-1]} or more"], binned, strict=True)
    title, columns = "Problems by number of facts", ["Facts", "Problems"]
    draft.table("graph-size-bins", title, "Of the full graph.", columns, rows, "Table 24")


def _context_lengths(evidence: Evidence) -> Iterator[Row]:
    groups = evidence.trials.table.drop_duplicates(["condition", "problem"]).groupby("condition")
    characters = groups["context_chars"]
    columns = [
        groups[["n_facts", "context_tokens"]].mean(),
        characters.agg(["mean", "std"]),
        characters.quantile([0, 0.25, 0.5, 0.75, 1]).unstack(),
    ]
    lengths, counts = pd.concat(columns, axis=1).astype(float), groups.size()
    for name in map(str, evidence.conditions):
        yield [name, int(counts[name]), *lengths.loc[name].tolist()]


def _cases(runs: Runs) -> Iterator[CaseStudy]:
    gains = runs.gain("ktc_ref", FULL)
    order = [int(i) for i in np.argsort(gains, kind="stable") if np.isfinite(gains[i])]
    if not order:
        return
    picks = {order[-1]: "Largest"}
    picks.setdefault(order[len(order) // 2], "Median")
    picks.setdefault(order[0], "Smallest")
    largest = list(runs.sweep("keep").get("semantic", {}).values())[-1:]
    for index, rank in picks.items():
        outputs = tuple(
            (str(c), texts[0])
            for c in (NONE, *largest, FULL)
            if (texts := list(filter(None, runs.by_replicate("output", c)[index])))
        )
        why = f"{rank} gain from the graph: KTC (ref) {gains[index]:+.2f}."
        yield CaseStudy(runs.model, str(runs.problems[index]), why, outputs)
