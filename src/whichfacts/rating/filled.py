"""Reading a filled sheet, and keeping its ratings and their keys in `ratings/` beside the logs.

Whatever a rater wrote is either understood or reported. A stored file is never changed.
"""

import json
import re
import unicodedata
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import fsspec

from whichfacts.analysis.ratings import COMMENT, CRITERIA, PREFERENCE, Rating, by_context
from whichfacts.core import upgrade
from whichfacts.core.errors import InputError
from whichfacts.core.files import write_atomic
from whichfacts.core.hashing import digest
from whichfacts.core.items import text
from whichfacts.core.text import words
from whichfacts.data.formats import read_table
from whichfacts.data.table import cell
from whichfacts.rating.sheet import HEADER, QUESTIONS, Sheet, SheetRow
from whichfacts.report.wording import listed

MOST_FAULTS_LISTED = 10

Answers = dict[tuple[str, str], int | str]
"""The value of each (item, question)."""


Entry = TypeVar("Entry", SheetRow, Rating)

_SCORE = re.compile(r"([1-5])(?:[.,]0*)?(?: ?/ ?5)?")
_NO_ANSWER = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na"}
_PREFERENCES = {"better": 1, "worse": -1, "same": 0, "about the same": 0, "tie": 0, "equal": 0}
_DAMAGE = (json.JSONDecodeError, UnicodeError, LookupError, TypeError, AttributeError)


@dataclass(frozen=True)
class FilledSheet:
    """What a sheet held, how many of its questions were left open, and notes on the reading."""

    ratings: tuple[Rating, ...]
    unanswered: int
    notes: tuple[str, ...]


def read_filled(
    path: Path, key: Mapping[str, SheetRow], rater: str, tab: str | None = None
) -> FilledSheet:
    """The ratings in a sheet whose rows `key` knows. Rows and columns may be in any order.

    Raises:
        InputError: It lists the cells that could not be understood.
    """
    table = read_table(path, HEADER, split=tab)
    remedy = "Give a sheet from `whichfacts rate export`, with its column names as they were."
    for name in ("Item", *CRITERIA, PREFERENCE):
        table.require(repr(name), [name], remedy)
    positions = {name: table.find([name]) for name in HEADER}
    known_texts = {words(row.text) for row in key.values()}
    answers: Answers = {}
    faults, unread = [], []
    for number, values in table.rows:
        cells = {name: text(cell(values, at)) for name, at in positions.items()}
        unread += [
            f"column {at + 1} of {table.unit} {number}"
            for at, value in enumerate(values)
            if at not in positions.values() and text(value)
        ]
        cells["Item"] = _plain(cells["Item"])
        answered = [question for question in QUESTIONS if _plain(cells[question])]
        if answered == [COMMENT] and not cells["Item"]:
            unread.append(f"the comment in {table.unit} {number}")
        elif answered and cells["Item"] != "item":  # a header may be repeated
            found = _take(cells, answered, key, known_texts, answers)
            faults += [str(table.error(number, fault)) for fault in found]
    if faults:
        more = len(faults) - MOST_FAULTS_LISTED
        rest = [f"... and {more} more."] if more > 0 else []
        raise InputError("\n".join([*faults[:MOST_FAULTS_LISTED], *rest, "Nothing was imported."]))
    if all(question == COMMENT for _, question in answers):
        raise InputError(f"{path} has no ratings. Fill it in, save it, and import it again.")
    notes = [f"Not read, being outside the sheet's cells: {listed(unread)}."] if unread else []
    ratings = (_rating(rater, key[item], q, value) for (item, q), value in answers.items())
    return FilledSheet(tuple(ratings), _unanswered(answers, key), (*table.notes, *notes))


def _take(
    cells: Mapping[str, str],
    answered: Sequence[str],
    key: Mapping[str, SheetRow],
    known_texts: Container[tuple[str, ...]],
    answers: Answers,
) -> Iterator[str]:
    """Add a row's cells to `answers`, and yield what is wrong with any of them."""
    item = cells["Item"]
    if item not in key:
        yield _why_unknown(item)
        return
    # A text that a spreadsheet or a rater has altered is no sign of a mix-up; another row's is.
    said = words(cells["Text"])
    if said and said in known_texts and said != words(key[item].text):
        yield f"the text belongs to another Item than {item}. Sort whole rows only."
        return
    for question in answered:
        try:
            value = _value(question, cells[question], key[item])
        except InputError as fault:
            yield f"{item}, {question}: {fault}"
            continue
        if answers.setdefault((item, question), value) != value:
            yield f"{item}, {question}: an earlier row differs. Keep one, or a file per rater."


def _why_unknown(item: str) -> str:
    made = re.match(r"v(\d{1,9})-", item)
    if not made:
        return "there are ratings but no Item code. Restore it, or delete a row such as a total."
    try:
        upgrade.RATINGS.version_of({"format": made[1]}, "the sheet")
    except InputError as refusal:
        return str(refusal)
    return (
        f"no key in this folder has the Item {item[:40]!r}. Restore the Item, or name the folder "
        "of logs from which the sheet was exported."
    )


def _plain(written: str) -> str:
    """A cell without its case, width, spacing and text mark; empty if it says "no answer"."""
    plain = " ".join(unicodedata.normalize("NFKC", written).lower().lstrip("'").split())
    return "" if plain in _NO_ANSWER else plain


def _value(question: str, written: str, row: SheetRow) -> int | str:
    if question == COMMENT:
        return written
    if question not in row.questions:
        raise InputError(
            f"{written[:40]!r} stands in the row {row.part!r}, which does not ask it. Move it."
        )
    if question == PREFERENCE:
        first, second = row.part.split(" vs ")
        choices = _PREFERENCES | {first.lower(): 1, second.lower(): -1}
        choice = _plain(written).rstrip(".")
        if choice not in choices:
            raise InputError(f"{written[:40]!r} is not an answer. Write {first}, {second} or same.")
        return choices[choice]
    score = _SCORE.fullmatch(_plain(written))
    if not score:
        raise InputError(f"{written[:40]!r} is not a score. Write a whole number from 1 to 5.")
    return int(score[1])


def _rating(rater: str, row: SheetRow, question: str, value: int | str) -> Rating:
    """The rating, with a pair turned so that every sheet has it the same way round."""
    conditions = tuple(sorted(row.conditions, key=by_context, reverse=True))
    if question == PREFERENCE and conditions != row.conditions:
        value = -int(value)
    return Rating(
        rater, row.model, row.problem, row.replicate, conditions, row.outputs, question, value
    )


def _unanswered(answers: Answers, key: Mapping[str, SheetRow]) -> int:
    sheets = {item.rpartition("-")[0] for item, _ in answers}
    items = (item for item in key if item.rpartition("-")[0] in sheets)
    return sum(
        (item, question) not in answers for item in items for question in key[item].questions
    )


# The stored keys and ratings.


def save_key(log_dir: str, sheet: Sheet) -> str:
    """Store what each row of `sheet` is, and return where."""
    records = [{"item": item, **vars(row)} for item, row in sheet.items.items()]
    return _write(log_dir, f"key-{sheet.id}", records)


def read_keys(log_dir: str) -> dict[str, SheetRow]:
    """The rows of every sheet that was exported from `log_dir`, by their codes."""
    return dict(_read(log_dir, "key", SheetRow))


def read_ratings(*log_dirs: str) -> list[Rating]:
    """Every rating under `log_dirs`; where a rater corrected one, the latest."""
    stored = (rating for log_dir in log_dirs for _, rating in _read(log_dir, "ratings", Rating))
    return list({_without_value(rating): rating for rating in stored}.values())


def save_ratings(log_dir: str, ratings: Sequence[Rating], *, correct: bool = False) -> int:
    """Store those of `ratings` that are new, and return how many they are.

    Raises:
        InputError: One differs from the same rater's earlier one, and `correct` is not set.
    """
    known = {_without_value(rating): rating.value for rating in read_ratings(log_dir)}
    earlier = set(known)
    new = []
    for rating in ratings:
        asked = _without_value(rating)
        if asked in known and known[asked] != rating.value and not (correct and asked in earlier):
            raise InputError(
                f"{rating.rater} has already answered {rating.question!r} differently for problem "
                f"{rating.problem}. If this is another rater, name them with --rater; if these are "
                "corrections, add --replace. Nothing was imported."
            )
        if known.get(asked) != rating.value:
            new.append(rating)
        known[asked] = rating.value
        earlier.discard(asked)
    if new:
        records = [vars(rating) for rating in new]
        numbers = (int(path.split("-")[-2]) for path in _paths(log_dir, "ratings"))
        _write(log_dir, f"ratings-{max(numbers, default=0) + 1:04}-{digest(records)[:8]}", records)
    return len(new)


def _without_value(rating: Rating) -> Rating:
    return replace(rating, value="")


def _write(log_dir: str, name: str, records: Sequence[object]) -> str:
    path = f"{log_dir.rstrip('/')}/ratings/{name}.json"
    write_atomic(path, json.dumps({**upgrade.RATINGS.stamp, "records": records}, indent=1))
    return path


def _paths(log_dir: str, kind: str) -> list[str]:
    filesystem, root = fsspec.url_to_fs(log_dir)
    filesystem.invalidate_cache()
    pattern = re.compile(rf"/ratings/{kind}-(\d+-)?[0-9a-f]{{8}}\.json$")
    return sorted(filter(pattern.search, filesystem.find(root)))


def _read(log_dir: str, kind: str, record_type: type[Entry]) -> Iterator[tuple[str, Entry]]:
    filesystem, _ = fsspec.url_to_fs(log_dir)
    for path in _paths(log_dir, kind):
        try:
            document = upgrade.RATINGS.read(json.loads(filesystem.cat_file(path)), path)
            for record in document["records"]:
                item = record.pop("item", "")
                yield item, record_type(**record | {"conditions": tuple(record["conditions"])})
        except _DAMAGE as error:
            raise InputError(
                f"{path} is damaged ({error}). Move it away, and repeat the `whichfacts rate` "
                "command that made it."
            ) from error
