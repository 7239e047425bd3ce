"""What `whichfacts budget` tried, and how each candidate fared."""

from collections.abc import Iterator

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.recommendation import Searched
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.report.composing import Columns, Draft, Row
from whichfacts.report.exhibits import Column
from whichfacts.report.levels import score_column
from whichfacts.report.reasons import measure
from whichfacts.report.wording import count, sized

SEARCH_SECTION = "search"


def budget_search(evidence: Evidence) -> Iterator[Draft]:
    """The section, if there was a search."""
    if not evidence.searched:
        return
    intro = (
        "Candidates were tried in turn, the likeliest first, until one was decided. The test "
        "allows for every candidate and for stopping early. The intervals on this page do "
        "not: they only describe."
    )
    draft = Draft(evidence, SEARCH_SECTION, "Budget search", intro)
    for searched in evidence.searched.values():
        draft.say(searched.deciding.runs, *_findings(searched))
    scores = {score_column(evidence.choices[model]) for model in evidence.searched}
    score = scores.pop() if len(scores) == 1 else Column("Score", digits=2)
    columns: Columns = [
        *("Model", "Context", "State", "n", Column("Tokens", digits=0)),
        score,
    ]
    rows = (row for searched in evidence.searched.values() for row in _rows(searched))
    caption = "A candidate is behind once it is shown to be, at best, close to the margin."
    draft.table("candidates", "Candidates that were tried", caption, columns, rows)
    yield draft


def _findings(searched: Searched) -> Iterator[str]:
    search = searched.search
    tried = sum(bool(own.n) for own in searched.standings.values())
    yield (
        f"{tried} of {count(len(search.candidates), 'candidate')} and {searched.race.n:,} of "
        f"{count(len(search.problems), 'problem')} were tried, by {measure(searched.deciding)}."
    )
    if search.scouts:
        yield f"{count(search.scouts, 'other problem')} served only to order the candidates."
    if search.learned_from:
        yield f"Left out: {count(search.learned_from, 'problem')} that a selector learned from."


def _rows(searched: Searched) -> Iterator[Row]:
    model, baseline = searched.deciding.runs.model, searched.race.n
    entries: list[tuple[Condition, str, int]] = [(c, "baseline", baseline) for c in (NONE, FULL)]
    entries += [(c, own.state, own.n) for c, own in searched.standings.items()]
    if control := searched.control:
        entries.append((control, "control", min(searched.ran(control), baseline)))
    for c, state, n in (entry for entry in entries if entry[2]):
        name = sized(c) if c.selection else str(c)
        yield [model, name, state, n, searched.tokens(c, n), searched.score(c, n)]
