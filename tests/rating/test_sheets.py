"""Sheets out and back in. Every rating here is filled in by a rule, not by a person."""

import csv
import io
import json
from collections import Counter
from dataclasses import replace

import openpyxl
import pytest
from simulated import simulate

from whichfacts.analysis.ratings import CRITERIA
from whichfacts.cli import main
from whichfacts.rating.filled import read_ratings
from whichfacts.rating.sheet import draw_sheet, sheet_csv, sheet_xlsx

CONDITIONS = ["none", "keep:semantic:8", "full"]
SCORES = {"none": 1, "keep:semantic:8": 3, "full": 5}
WORDS = {0: "poor", 8: "fair", 16: "fine"}
BY_WORD = {"poor": 1, "fair": 3, "fine": 5}


def graded(problem, facts, rng):
    return f"{WORDS[len(facts)]} answer, on {problem.id}: 电池"


@pytest.fixture(scope="module")
def trials():
    return simulate({"lab/secret-model": graded}, CONDITIONS, problems=12)


@pytest.fixture
def rate(trials, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("whichfacts.runs.read_logs.read_trials", lambda *folders: trials)
    monkeypatch.chdir(tmp_path)

    def rate(action, *words):
        code = main(["rate", action, "logs", *words])
        return code, "".join(capsys.readouterr())

    return rate


@pytest.fixture
def rows(rate, tmp_path):
    """A sheet of four problems, filled in from nothing but what the sheet shows."""
    assert rate("export", "--out", "blank.csv", "--problems", "4")[0] == 0
    with (tmp_path / "blank.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    score = {}
    for row in rows:
        if row["Part"] in "ABC":
            score[row["Part"]] = BY_WORD[row["Text"].split()[0]]
            row.update(dict.fromkeys(CRITERIA, score[row["Part"]]))
        elif " vs " in row["Part"]:
            row["Better"] = max(row["Part"].split(" vs "), key=score.get)
    return rows


def save(rows, name="ada.csv", encoding="utf-8", delimiter=",", above=""):
    file = io.StringIO(above)
    file.seek(len(above))
    writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    with open(name, "wb") as saved:  # noqa: PTH123
        saved.write(file.getvalue().encode(encoding, errors="replace"))
    return name


def first(rows, part):
    return next(row for row in rows if row["Part"] == part)


def assert_unblinded_correctly():
    ratings = read_ratings("logs")
    scores = Counter((r.conditions[0], r.value) for r in ratings if r.question in CRITERIA)
    assert scores == dict.fromkeys(SCORES.items(), 4 * 5)
    pairs = Counter((r.conditions, r.value) for r in ratings if r.question == "Better")
    none, top, full = CONDITIONS
    assert pairs == {((full, none), 1): 4, ((full, top), 1): 4, ((top, none), 1): 4}


def test_a_sheet_names_no_condition_or_model_and_its_shape_does_not_depend_on_them(trials):
    sheets = [draw_sheet(trials, problems=5, seed=seed) for seed in range(60)]
    text = sheet_csv(sheets[0]).decode().lower()
    assert not any(word in text for word in ("none", "full", "keep:", "top-", "secret", "kg"))
    assert len({tuple((row.example, row.part) for row in sheet.rows) for sheet in sheets}) == 1
    places = Counter((r.part, r.conditions) for s in sheets for r in s.rows if r.part in "ABC")
    assert len(places) == 9 and all(70 < n < 130 for n in places.values())  # 100 expected
    assert {row.problem for sheet in sheets for row in sheet.rows} == set(trials.problems)
    assert draw_sheet(replace(trials, table=trials.table[::-1]), problems=5) == sheets[0]


def test_a_problem_with_a_failed_output_is_not_drawn():
    def fails_once(problem, facts, rng):
        return "" if problem.id == "p0001" and not facts else "text"

    sheet = draw_sheet(simulate({"m": fails_once}, CONDITIONS, problems=3), problems=9)
    assert {row.problem for row in sheet.rows} == {"p0000", "p0002"}


@pytest.mark.parametrize(
    "output", ["=1+1", " @SUM(A1)", "\x01=1", "#N/A", "-2\x00" + "x" * 40_000], ids=range(5)
)
def test_no_cell_of_a_sheet_is_a_formula(output):
    sheet = draw_sheet(simulate({"m": lambda *_: output}, CONDITIONS, problems=1), problems=1)
    page = openpyxl.load_workbook(io.BytesIO(sheet_xlsx(sheet))).active
    assert {cell.data_type for row in page.rows for cell in row if cell.value} == {"s"}
    cells = [cell for row in csv.reader(io.StringIO(sheet_csv(sheet).decode())) for cell in row]
    assert not any(cell.strip().startswith(("=", "+", "-", "@")) for cell in cells)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"delimiter": ";", "encoding": "cp1252"},
        {"delimiter": "\t", "encoding": "utf-16", "name": "ada.txt"},
        {"above": "My ratings\r\n\r\n", "encoding": "utf-8-sig"},
    ],
)
def test_ratings_reach_their_conditions_however_the_sheet_was_saved(rate, rows, how):
    rearranged = [{name.upper(): row[name] for name in reversed(row)} for row in reversed(rows)]
    code, said = rate("import", save(rearranged, **how))
    assert (code, "filled 72 cells and left 0 empty" in said) == (0, True), said
    assert_unblinded_correctly()


def test_a_workbook_goes_out_and_comes_back(rate, rows):
    rate("export", "--out", "sheet.xlsx", "--problems", "4")
    book = openpyxl.load_workbook("sheet.xlsx")
    for cells, row in zip(book.active.iter_rows(min_row=2), rows, strict=True):
        for cell, value in zip(cells[4:], list(row.values())[4:], strict=True):
            assert bool(value) == (cell.fill.fgColor.rgb == "00FFF8DC")
            cell.value = value or None
    book.copy_worksheet(book.active).title = "bo"
    book.save("ada.xlsx")
    assert "and not 'bo'" in rate("import", "ada.xlsx")[1]
    assert_unblinded_correctly()
    assert rate("import", "ada.xlsx", "--split", "bo")[0] == 0
    assert Counter(rating.rater for rating in read_ratings("logs")) == {"ada": 72, "bo": 72}


@pytest.mark.parametrize("spelling", ["{}.0", "{},00", " {} ", "{}/5", "'{}"])
def test_scores_may_be_spelled_as_spreadsheets_and_people_do(rate, rows, spelling):
    for row in rows:
        row.update({name: spelling.format(row[name]) if row[name] else "n/a" for name in CRITERIA})
        if row["Better"]:
            row["Better"] = "Better" if row["Part"].startswith(row["Better"]) else "worse."
    assert rate("import", save(rows))[0] == 0
    assert_unblinded_correctly()


@pytest.mark.parametrize(
    ("part", "change", "complaint"),
    [
        ("A", {CRITERIA[0]: "6"}, "-004, Problem alignment: '6' is not a score"),
        ("A", {CRITERIA[1]: "3.5"}, "'3.5' is not a score"),
        ("A vs B", {"Better": "C"}, "Write A, B or same"),
        ("A vs B", {CRITERIA[0]: "4"}, "does not ask it"),
        ("Evidence", {CRITERIA[0]: "4"}, "does not ask it"),
        ("B", {"Item": ""}, "ratings but no Item"),
        ("B", {"Item": "v1-00000000-001"}, "no key in this folder"),
        ("B", {"Item": "v2-00000000-001"}, "Upgrade whichfacts"),
        ("B", {"Text": "Which is better: A, B, or same?"}, "Sort whole rows"),
    ],
)
def test_a_cell_that_is_not_understood_stops_the_whole_import(rate, rows, part, change, complaint):
    good = save(rows, "good.csv")
    first(rows, part).update(change)
    code, said = rate("import", good, save(rows))
    assert code == 2 and "ada.csv" in said and complaint in said
    assert read_ratings("logs") == []


def test_stray_notes_and_copied_sheets_are_pointed_out(rate, rows):
    rows = [row | {"Notes": ""} for row in rows]
    rows[0].update({"Comment": "unclear", "Notes": "see me"})
    code, said = rate("import", save(rows), save(rows, "ada (1).csv"))
    assert code == 0 and "column 12 of line 2 and the comment in line 2" in said, said
    assert "Is one file a copy?" in said


def test_a_row_given_twice_must_agree_with_itself(rate, rows):
    code, said = rate("import", save([*rows, first(rows, "A") | {CRITERIA[0]: 2}]))
    assert code == 2 and "an earlier row" in said


def test_a_sheet_may_be_imported_in_parts_and_again(rate, rows):
    assert "left 54 empty" in rate("import", save(rows[:10]))[1]
    assert "New ratings: 54" in rate("import", save(rows))[1]
    assert "New ratings: 0" in rate("import", save(rows))[1]
    assert_unblinded_correctly()


def test_an_earlier_rating_is_superseded_only_on_request_and_stays_on_disk(rate, rows, tmp_path):
    rate("import", save(rows))
    (original,) = tmp_path.glob("logs/ratings/ratings-*")
    before = original.read_bytes()
    first(rows, "A").update({CRITERIA[0]: 2, "Comment": "on reflection"})
    code, said = rate("import", save(rows))
    assert code == 2 and "--rater" in said and "--replace" in said
    assert rate("import", "ada.csv", "--replace")[0] == 0
    values = Counter(rating.value for rating in read_ratings("logs"))
    assert (values[2], values["on reflection"], values.total()) == (1, 1, 73)
    assert original.read_bytes() == before
    assert "New ratings: 73" in rate("import", "ada.csv", "--rater", "bo")[1]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["export", "--out", "blank.csv"], "may hold ratings"),
        (["export", "--out", "sheet.pdf"], ".xlsx or .csv"),
        (["export", "--problems", "0"], "--problems must be"),
        (["export", "--condition", "full"], "from 2 to 8"),
        (["export", "--condition", "ful"], "Did you mean 'full'"),
        (["export", "--model", "other"], "lab/secret-model"),
        (["import", "blank.csv"], "has no ratings"),
        (["import", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_requests_are_refused(rate, rows, words, complaint):
    code, said = rate(*words)
    assert code == 2 and complaint in said


@pytest.mark.parametrize(
    ("content", "complaint"), [("{", "is damaged"), (json.dumps({"format": 2}), "Upgrade")]
)
def test_a_damaged_or_newer_key_is_named(rate, rows, tmp_path, content, complaint):
    (key,) = tmp_path.glob("logs/ratings/key-*")
    key.write_text(content)
    code, said = rate("import", save(rows))
    assert code == 2 and key.name in said and complaint in said
