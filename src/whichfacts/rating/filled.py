"""Reading a filled sheet. Whatever a rater wrote is either understood or reported."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from whichfacts.analysis.ratings import COMMENT, CRITERIA, PREFERENCE, Rating, by_context
from whichfacts.core.text import words
from whichfacts.data.cells import name_key, text
from whichfacts.data.table import cell
from whichfacts.data.tables import read_table
from whichfacts.errors import InputError
from whichfacts.rating.blank import HEADER, QUESTIONS
from whichfacts.rating.sheet import FORMAT, Row

MOST_FAULTS_LISTED = 10

_SCORE = re.compile(r"([1-5])(?:[.,]0+)?(?: ?/ ?5)?")
_NO_ANSWER = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na"}
_PREFERENCES = {"better": 1, "worse": -1} | dict.fromkeys(
    ("same", "about the same", "tie", "equal"), 0
)


@dataclass(frozen=True)
class Filled:
    """What a sheet held, how many of its questions were left open, and notes on the reading."""

    ratings: tuple[Rating, ...]
    unanswered: int
    notes: tuple[str, ...]


def read_filled(path: Path, key: Mapping[str, Row], rater: str, tab: str | None = None) -> Filled:
    """The ratings in a sheet whose rows `key` knows. Rows and columns may be in any order.

    Raises:
        InputError: It lists the cells that could not be understood.
    """
    table = read_table(path, HEADER, split=tab)
    remedy = "Give a sheet from `whichfacts rate export`, with its column names as they were."
    item_at, text_at = table.require("Item", ["Item"], remedy), table.find(["Text"])
    columns = {q: table.require(repr(q), [q], remedy) for q in (*CRITERIA, PREFERENCE)}
    positions = {**columns, COMMENT: table.find([COMMENT, "Comments"])}
    known_texts = {words(row.text) for row in key.values()}
    answers: dict[tuple[str, str], int | str] = {}
    faults = []
    notes = list(table.notes)
    for number, values in table.rows:
        item = text(values[item_at]).lower()
        written = {question: text(cell(values, at)) for question, at in positions.items()}
        if name_key(item) == "item" or not any(map(_plain, written.values())):
            continue
        try:
            if not item and not any(_plain(written[question]) for question in columns):
                notes.append(f"{table.unit} {number} has no Item; not kept: {written[COMMENT]!r}.")
                continue
            row = _row(item, key)
            said = words(text(cell(values, text_at)))
            if said != words(row.text) and said in known_texts and said:
                raise InputError(
                    f"the text belongs to another Item than {item}. Sort whole rows only."
                )
        except InputError as fault:
            faults.append(str(table.error(number, str(fault))))
            continue
        for question in filter(lambda q: _plain(written[q]), QUESTIONS):
            try:
                value = _value(question, written[question], row)
                if answers.setdefault((item, question), value) != value:
                    raise InputError(
                        f"an earlier row of {item} differs. Keep one, or a file per rater."
                    )
            except InputError as fault:
                faults.append(str(table.error(number, f"{item}, {question}: {fault}")))
    if faults:
        more = len(faults) - MOST_FAULTS_LISTED
        rest = [f"... and {more} more."] if more > 0 else []
        raise InputError("\n".join([*faults[:MOST_FAULTS_LISTED], *rest, "Nothing was imported."]))
    if all(question == COMMENT for _, question in answers):
        raise InputError(f"{path} has no ratings. Fill it in, save it, and import it again.")
    taken = {item_at, text_at, *positions.values(), table.find(["Example"]), table.find(["Part"])}
    if extra := [name for at, name in enumerate(table.columns) if name and at not in taken]:
        notes.append(f"These columns are not the sheet's, and were not read: {', '.join(extra)}.")
    ratings = (_rating(rater, key[item], q, value) for (item, q), value in answers.items())
    return Filled(tuple(ratings), sum(1 for _ in _unanswered(answers, key)), tuple(notes))


def _row(item: str, key: Mapping[str, Row]) -> Row:
    if item in key:
        return key[item]
    if not item:
        raise InputError("there are ratings but no Item. Move them to their answer's row.")
    if (made := re.match(r"v(\d+)-", item)) and int(made[1]) > FORMAT:
        raise InputError(f"the sheet has format {made[1]}, which is newer. Upgrade whichfacts.")
    raise InputError(
        f"no key in this folder has the Item {item[:40]!r}. Restore the Item, or name the folder "
        "of logs from which the sheet was exported."
    )


def _plain(written: str) -> str:
    """A cell without its case, width, spacing and text mark; empty if it says "no answer"."""
    plain = " ".join(unicodedata.normalize("NFKC", written).lower().lstrip("'").split())
    return "" if plain in _NO_ANSWER else plain


def _value(question: str, written: str, row: Row) -> int | str:
    if question == COMMENT:
        return written
    if question not in _asked(row):
        raise InputError(
            f"{written[:40]!r} stands in the row {row.part!r}, which does not ask it. Move it."
        )
    if question == PREFERENCE:
        first, second = row.part.split(" vs ")
        choices = _PREFERENCES | {first.lower(): 1, second.lower(): -1}
        if (choice := _plain(written).rstrip(".")) not in choices:
            raise InputError(f"{written[:40]!r} is not an answer. Write {first}, {second} or same.")
        return choices[choice]
    if not (score := _SCORE.fullmatch(_plain(written))):
        raise InputError(f"{written[:40]!r} is not a score. Write a whole number from 1 to 5.")
    return int(score[1])


def _asked(row: Row) -> tuple[str, ...]:
    return ((), CRITERIA, (PREFERENCE,))[len(row.conditions)]


def _rating(rater: str, row: Row, question: str, value: int | str) -> Rating:
    """The rating, with a pair turned so that every sheet has it the same way round."""
    conditions = tuple(sorted(row.conditions, key=by_context, reverse=True))
    if question == PREFERENCE and conditions != row.conditions:
        value = -int(value)
    return Rating(
        rater, row.model, row.problem, row.replicate, conditions, row.outputs, question, value
    )


def _unanswered(
    answers: Mapping[tuple[str, str], object], key: Mapping[str, Row]
) -> Iterator[tuple[str, str]]:
    sheets = {item.rpartition("-")[0] for item, _ in answers}
    for item, row in key.items():
        if item.rpartition("-")[0] in sheets:
            yield from ((item, q) for q in _asked(row) if (item, q) not in answers)
