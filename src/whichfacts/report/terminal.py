"""A result in the terminal: the means by condition, and the four answers."""

import regex
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from whichfacts.analysis.result import Column, Result
from whichfacts.analysis.wording import reading_order
from whichfacts.core.trials import Trials
from whichfacts.report.numerals import overview, written

STYLES = {"finding": "bold green", "open": "bold", "warning": "bold yellow"}
MEANS = {
    "n_facts": Column("facts", digits=1),
    "context_tokens": Column("tokens", "count"),
    "trr_ref": Column("TRR", digits=2),
    "rfs_ref": Column("RFS", digits=2),
    "ktc_ref": Column("KTC", digits=2),
    "d_sem": Column("d_sem", digits=2),
    "answer_match": Column("gold", digits=2),
}
MOST_CONDITIONS = 30

_CONTROL = regex.compile(r"[\p{Cc}\p{Cs}\p{Bidi_Control}]")


def print_summary(result: Result) -> None:
    """Print each model's table by condition and its answers."""
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(overview(result.trials))
    for summary in result.summaries:
        console.print()
        console.print(_text(summary.model, "bold underline"))
        console.print(_by_condition(result.trials, summary.model))
        for answer in summary.answers:
            console.print()
            console.print(_text(answer.question), _text(answer.headline, STYLES[answer.tone]))
            for sentence in answer.sentences:
                console.print(Padding(_text(sentence), (0, 0, 0, 2), expand=False))


def _by_condition(trials: Trials, model: str) -> Table:
    rows = trials.table[trials.table["model"] == model]
    scores = rows[list(MEANS)].astype(float).dropna(axis="columns", how="all")
    by_problem = scores.groupby([rows["condition"], rows["problem"]]).mean()
    means = by_problem.groupby("condition").mean()
    ok = (rows["status"] == "ok").groupby(rows["condition"]).agg(["sum", "size"])
    conditions = sorted(means.index, key=reading_order)
    caption = "TRR, RFS and KTC are against the full graph."
    if len(conditions) > MOST_CONDITIONS:
        # The conditions without parameters, and the paper's own sweep, give the outline.
        outline = [c for c in conditions if regex.fullmatch(r"\w+|keep:semantic:\d+", c)]
        shown = outline[:MOST_CONDITIONS]
        caption += f" {len(conditions) - len(shown)} more conditions are in the report."
        conditions = shown
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        caption=caption,
        caption_justify="left",
    )
    table.add_column("condition", overflow="fold")
    for name in ("ok", *(MEANS[metric].name for metric in means)):
        table.add_column(name, justify="right", no_wrap=True)
    for condition in conditions:
        cells = (written(mean, MEANS[metric])[0] for metric, mean in means.loc[condition].items())
        table.add_row(_text(condition), "{}/{}".format(*ok.loc[condition]), *cells)
    return table


def _text(text: str, style: str = "") -> Text:
    """Text that can neither be markup nor move the cursor."""
    return Text(_CONTROL.sub(" ", text), style)
