"""A result in the terminal: the claims, the answers, means by condition, and contrasts."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pandas as pd
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from whichfacts.analysis.model_runs import condition_named, reading_order, repeated_problems
from whichfacts.analysis.study import OWN, REQUESTED, extra_scores
from whichfacts.core.conditions import ANY, Condition
from whichfacts.core.stats import Estimate
from whichfacts.metrics.catalogue import CORRECT
from whichfacts.metrics.referee import gradable
from whichfacts.report.blocks import DIFFERENCE, GRAPH_BLIND, HOLM, Cells, Column, label, written
from whichfacts.report.result import Result
from whichfacts.report.summary import Answer
from whichfacts.report.wording import listed, plain_text, rich_table

STYLES = {"finding": "bold green", "open": "bold", "warning": "bold yellow"}
MEANS = {
    "n_facts": Column("facts", digits=1),
    "context_tokens": Column("tokens", "count"),
    **{f"{name}_ref": Column(name.upper(), digits=2) for name in ("trr", "rfs", "ktc")},
    "d_sem": Column("distance", digits=2),
    "claims_kept": Column("claims", "percent"),
    "accuracy": Column("accuracy", "percent"),
}
_OF_THE_PAPER = ["trr_ref", "rfs_ref", "ktc_ref"]
_MEANINGS = {
    "trr_ref": "TRR, RFS and KTC: its share of the full graph's objects, relations and terms.",
    "d_sem": "Distance: from the full graph's output in the same replicate; lower is closer.",
    "claims_kept": "Claims: the share of the reference's that it keeps.",
}
MOST_CONDITIONS = 30

_TOP_K = Condition.of("keep", "semantic", ANY)
_CONDITION = Column("condition", "text")


def print_summary(result: Result, folder: str | None = None) -> None:
    """Print each model's verdict, what it rests on, and last the line that acts on it.

    Args:
        folder: Where the results were written, if not beside the logs.
    """
    place = json.dumps(f"{(folder or result.trials.folder or '.').rstrip('/')}/")[:-1]
    console = Console(markup=False, emoji=False, highlight=False)
    said: set[str] = set()
    for summary, served in zip(result.summaries, result.served_models, strict=True):
        console.print(plain_text(summary.model, "bold underline"))
        if served.differs or served.changed:
            console.print(plain_text(f"Served by {listed(served.replies)}.", STYLES["warning"]))
        if summary.claims:
            _print_answer(console, summary.claims)
        *others, warnings = (answer for answer in summary.answers if answer != summary.lead)
        _print_answer(console, summary.lead)
        if summary.model not in result.trials.searches:  # which was asked for nothing else
            for answer in others:
                _print_answer(console, answer)
            for table in _by_condition(result, summary.model):
                console.print(Padding(table, (0, 0, 1, 0), expand=False))
        for table in _requested(result, summary.model):
            console.print(Padding(table, (0, 0, 1, 0), expand=False))
        if warnings.tone == "warning":  # a note on the whole study is given under the first model
            new = tuple(sentence for sentence in warnings.sentences if sentence not in said)
            said.update(set(new) & {notice.message for notice in result.audit})
            warnings = replace(warnings, sentences=new or ("As above.",))
        _print_answer(console, warnings)
        if summary.lead.code:  # unwrapped, so that it can be pasted
            code = summary.lead.code.replace('budget="', f"budget={place}")
            console.print(plain_text(code), soft_wrap=True, end="\n\n")


def _print_answer(console: Console, answer: Answer) -> None:
    console.print(plain_text(answer.question), plain_text(answer.headline, STYLES[answer.tone]))
    if answer.lede:
        console.print(Padding(plain_text(answer.lede, "bold"), (0, 0, 0, 2), expand=False))
    if answer.table:
        table = _table(answer.table.columns, answer.table.rows, answer.table.caption)
        console.print(Padding(table, (1, 0, 1, 2), expand=False))
    for sentence in answer.sentences:
        console.print(Padding(plain_text(sentence), (0, 0, 0, 2), expand=False))
    for missing in answer.missing:
        console.print(Padding(plain_text(missing.reason), (0, 0, 0, 2), expand=False))
        if missing.command:  # unwrapped, so that it can be pasted
            console.print(plain_text(f"    {missing.command}"), soft_wrap=True)
    console.print()


def _by_condition(result: Result, model: str) -> Iterator[Table]:
    """The means of the usual scores and then, to keep lines short, those of any others."""
    table = result.trials.table
    counted = ~table["problem"].isin(repeated_problems(result.trials))
    rows = table[counted & (table["model"] == model)]
    names = sorted(rows["condition"].unique(), key=reading_order)
    caption = ""
    if len(names) > MOST_CONDITIONS:
        own = {n for c in result.contrasts if c.family in (OWN, REQUESTED) for n in (c.a, c.b)}
        shown = [name for name in names if name in own or _in_outline(condition_named(name))]
        caption = f"{len(names) - len(shown)} more conditions are in the report."
        names = shown
    scored = rows["status"] == "ok"
    ok = scored.groupby(rows["condition"]).agg(lambda own: f"{own.sum()}/{len(own)}")
    means = _means(rows.assign(accuracy=_right(result, rows)), list(MEANS))
    if "accuracy" in means:  # the paper's metrics are for open-ended outputs
        means = means.drop(columns=_OF_THE_PAPER, errors="ignore")
    caption = " ".join([*(_MEANINGS[name] for name in means if name in _MEANINGS), caption])
    columns = [_CONDITION, Column("ok"), *(MEANS[metric] for metric in means)]
    yield _table(columns, ([name, ok[name], *means.loc[name]] for name in names), caption)
    others = _means(rows[scored], extra_scores(result.trials))
    if len(others.columns):
        columns = [_CONDITION, *(Column(label(metric), digits=2) for metric in others)]
        yield _table(columns, others.reindex(names).itertuples())


def _right(result: Result, rows: pd.DataFrame) -> pd.Series:
    """Whether each reply is finished and surely right, on the problems that can be graded."""
    judged = bool(result.trials.judge)
    graded = [i for i, p in result.trials.problems.items() if gradable(p, judged=judged)]
    right = (rows.reindex(columns=[CORRECT])[CORRECT] == 1) & ~rows["truncated"]
    return right.astype(float).where(rows["problem"].isin(graded))


def _in_outline(condition: Condition) -> bool:
    """The conditions without parameters, and the paper's own sweep, give a study's outline."""
    return condition.matches(_TOP_K) or (len(condition.steps) == 1 and not condition.steps[0].args)


def _means(rows: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    scores = rows.reindex(columns=metrics).astype(float).dropna(axis="columns", how="all")
    by_problem = scores.groupby([rows["condition"], rows["problem"]]).mean()
    return by_problem.groupby(level=0).mean()


def _requested(result: Result, model: str) -> Iterator[Table]:
    """A table for each requested pair of conditions."""
    columns = [Column("metric", "text"), Column("n", "count"), DIFFERENCE, GRAPH_BLIND, HOLM]
    pairs: dict[str, list[Cells]] = {}
    for c in (c for c in result.contrasts if (c.model, c.family) == (model, REQUESTED)):
        row = label(c.metric), c.n, Estimate(c.delta, c.ci_low, c.ci_high, c.n), c.blind, c.p_holm
        pairs.setdefault(f"{c.a} - {c.b}", []).append(row)
    yield from (_table(columns, rows, title=f"Contrast: {pair}") for pair, rows in pairs.items())


def _table(
    columns: Sequence[Column], rows: Iterable[Cells], caption: str = "", title: str = ""
) -> Table:
    cells = ([" ".join(cell).strip() for cell in map(written, row, columns)] for row in rows)
    numbers = [number for number, column in enumerate(columns) if column.kind != "text"]
    table = rich_table(cells, [column.name for column in columns], right=numbers)
    table.columns[0].no_wrap = columns[0] == _CONDITION
    table.box, table.show_edge, table.collapse_padding = box.SIMPLE_HEAD, False, True
    table.title, table.title_justify = plain_text(title, "bold"), "left"
    table.caption, table.caption_justify = caption, "left"
    return table
