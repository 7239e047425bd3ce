"""The first screen's numbers: tokens against score and loss, for every context that was tried."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import isnan

from whichfacts.analysis.budget import candidate_results
from whichfacts.analysis.certificate import Certification
from whichfacts.analysis.primary_metric import DISTANCE
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.stats import Estimate
from whichfacts.report.exhibits import Band, Cell, Chart, Column, Figure, Panel, Table
from whichfacts.report.panels import series
from whichfacts.report.wording import count, listed, points, rounded_up, sized

_NAMES = {"correct": "Accuracy", "agrees": "Agreement", DISTANCE: "Distance"}
_OF_WHAT = {"agrees": " with the full graph's answer", DISTANCE: " to the full graph's output"}
_BASELINE = {NONE: "no context", FULL: "all of it"}


def figures(certification: Certification, pruned: Condition | None) -> Iterator[Figure]:
    """The score with no context, all of it and `pruned`, and what that saves if it is certified."""
    name, certified = _NAMES[certification.metric.name], certification.decision.certified
    for condition in _scored(certification, pruned):
        note = count(round(certification.tokens(condition)), "token")
        if condition not in (NONE, FULL, certified):
            note += ", not certified"
        yield Figure(_score(certification, condition), f"{name} with {_named(condition)}", note)
    if pruned and pruned == certified:
        saving = f"{certification.saving(pruned):.0%}"
        yield Figure(saving, "Context saved", _saved(certification, pruned))


def in_words(certification: Certification, pruned: Condition | None) -> tuple[str, ...]:
    """The same as `figures`, in one paragraph if there are any."""
    scored, metric = _scored(certification, pruned), certification.metric.name
    if not scored:
        return ()
    scores = listed(f"{_score(certification, c)} with {_named(c)}" for c in scored)
    paragraph = f"{_NAMES[metric]}{_OF_WHAT.get(metric, '')} is {scores}."
    if pruned and pruned == certification.decision.certified:
        paragraph += f" That saves {_saved(certification, pruned)}."
    return (paragraph,)


def loss_table(certification: Certification, id_: str) -> Table:
    """A row for each context that was tried, from the smallest up, and then the full one."""
    metric = certification.metric.name
    rows: list[tuple[Cell, ...]] = []
    for own in sorted(candidate_results(certification), key=lambda own: own.tokens):
        condition = Condition.parse(own.condition)
        state = own.state if condition.selection and own.loss is not None else None
        bound = None if own.loss_bound is None else rounded_up(own.loss_bound)
        losses = own.loss, bound, own.answer_pruned
        rows.append((_named(condition), own.tokens, own.n, own.score, *losses, state))
    whole = certification.tokens(FULL), certification.problems_run(), certification.score(FULL)
    rows.append((_named(FULL), *whole, None, None, None, None))
    columns = (
        Column("Context", "text"),
        Column("Tokens", "count"),
        Column("n", "count"),
        Column(_NAMES[metric], "number" if metric == DISTANCE else "percent", 2),
        Column("Loss", digits=1),
        Column("At most", digits=1),
        Column("Pruned", "percent"),
        Column("State", "text"),
    )
    filled = [i for i in range(len(columns)) if any(row[i] is not None for row in rows)]
    notes = []
    if not certification.obstacle:
        notes.append(
            "Losses are in points, against the full context on the same problems. The candidates' "
            f"bounds hold together, with {1 - certification.search.alpha:.0%} confidence."
        )
    if any(columns[i].name == "Pruned" for i in filled):
        notes.append("Pruned: how often, by the labels, the answer is pruned away.")
    if any(row[-1] == "behind" for row in rows):
        notes.append("Behind: shown to lose over half of the limit.")
    return Table(
        id_,
        f"Tokens against loss: {certification.runs.model}",
        " ".join(notes),
        tuple(columns[i] for i in filled),
        tuple(tuple(row[i] for i in filled) for row in rows),
    )


def loss_chart(certification: Certification, id_: str) -> Chart | None:
    """The loss against tokens, with a line for each selector."""
    lines: dict[str, list[tuple[float, Estimate]]] = defaultdict(list)
    for condition, test in certification.tried.items():
        if condition.selection and test.n:
            loss = Estimate(test.loss, test.loss, test.bound, test.n)
            lines[condition.selection.selector].append((certification.tokens(condition), loss))
    if certification.obstacle or not lines:
        return None
    drawn = {name: series(name, sorted(own, key=lambda p: p[0])) for name, own in lines.items()}
    caption = "Each bar runs from the measured loss up to its bound."
    if (chosen := certification.decision.certified) and chosen.selection:
        name = chosen.selection.selector
        drawn[name] = replace(drawn[name], chosen=certification.tokens(chosen))
        caption += " The ring marks the recommended context."
    full = [(certification.tokens(FULL), Estimate(0.0, n=certification.problems_run()))]
    limit = certification.search.limit.max_loss
    bands = () if limit is None else (Band(f"the limit of {points(limit)}", Estimate(limit)),)
    every = *drawn.values(), series(_named(FULL), full)
    panel = Panel("", "line", "Tokens of context", "Loss in points", every, bands, log_x=True)
    return Chart(id_, "Tokens against loss", caption, (panel,))


def _scored(certification: Certification, pruned: Condition | None) -> list[Condition]:
    contexts = dict.fromkeys(c for c in (NONE, FULL, pruned) if c)
    return [c for c in contexts if not isnan(certification.score(c))]


def _named(condition: Condition) -> str:
    return _BASELINE.get(condition) or sized(condition)


def _score(certification: Certification, condition: Condition) -> str:
    spec = ".2f" if certification.metric.name == DISTANCE else ".0%"
    return format(certification.score(condition), spec)


def _saved(certification: Certification, condition: Condition) -> str:
    saved = 1000 * certification.tokens(FULL) * certification.saving(condition)
    price = certification.search.price
    dollars = f", or ${saved * price / 1e6:,.2f}" if price else ""
    return f"about {round(saved, -2):,.0f} tokens per thousand questions{dollars}"
