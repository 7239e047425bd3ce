"""Files as people save them give the same problems as clean ones, or a message."""

import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whichfacts.core import files
from whichfacts.core.errors import InputError
from whichfacts.data.formats import read_table
from whichfacts.data.load import DataSpec, load_corpus

HEADER = ["id", "problem_statement", "component", "intervention", "keywords_compact"]
ROWS = [
    ["a", 'Why, in the café, does "it" fade?', "anode; porous", "Al2O3 coating", "SEI | Na"],
    ["b", "Why does it swell?", "Na", "binder", "strain | 1,3-dioxolane"],
]
EXPECTED = [
    ("a", ROWS[0][1], ["anode; porous", "Al2O3 coating", "SEI", "Na"]),
    ("b", ROWS[1][1], ["Na", "binder", "strain", "1,3-dioxolane"]),
]


def summary(corpus):
    return [(p.id, p.question, [fact.object for fact in p.facts]) for p in corpus.problems]


def as_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def as_xlsx(edit=lambda book: None, rows=(HEADER, *ROWS)):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    edit(book)
    book.save(data)
    return data.getvalue()


def as_parquet(records):
    data = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), data)
    return data.getvalue()


def with_keywords(spell):
    return [[*row[:-1], spell(row[-1].split(" | "))] for row in ROWS]


def records(rows=ROWS):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


CLEAN = as_csv()
SAVED = {
    "clean.csv": CLEAN,
    "semicolons.csv": as_csv(delimiter=";"),
    "tabs.CSV": as_csv(delimiter="\t"),
    "declared.csv": "sep=;\n" + as_csv(delimiter=";"),
    "quoted.csv": as_csv(quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "mac.csv": as_csv(lineterminator="\r"),
    "mark.csv": CLEAN.encode("utf-8-sig"),
    "excel.txt": as_csv(delimiter="\t").encode("utf-16"),
    "unmarked.csv": CLEAN.encode("utf-16-be"),
    "windows.csv": CLEAN.encode("cp1252"),
    "decomposed.csv": CLEAN.replace("é", "e\u0301"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "titled.csv": "Problem\nExported,today\n\n" + CLEAN,
    "grouped.csv": "Row,Row,Fields,Fields,Fields\n" + CLEAN,
    "gaps.csv": as_csv([HEADER, ROWS[0], [], [" "], ROWS[1], [""] * 5]),
    "trailing.csv": as_csv([[*row, ""] for row in (HEADER, *ROWS)]),
    "joined.csv": as_csv([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "indexed.csv": as_csv([["", *HEADER], [0, *ROWS[0]], [1, *ROWS[1]]]),
    "worded.csv": as_csv([[f" {name.replace('_', ' ').title()} " for name in HEADER], *ROWS]),
    "reversed.csv": as_csv([row[::-1] for row in (HEADER, *ROWS)]),
    "json-lists.csv": as_csv([HEADER, *with_keywords(json.dumps)]),
    "python-lists.csv": as_csv([HEADER, *with_keywords(repr)]),
    "numpy-lists.csv": as_csv([HEADER, *with_keywords(lambda x: repr(x).replace("', ", "' "))]),
    "comma-lists.csv": as_csv([HEADER, *with_keywords(", ".join)]),
    "semicolon-lists.csv": as_csv([HEADER, *with_keywords("; ".join)]),
    "bullets.csv": as_csv([HEADER, *with_keywords(lambda x: "- " + "\n- ".join(x))]),
    "lines.jsonl": "\n\n".join(map(json.dumps, records(with_keywords(list)))),
    "array.jsonl": json.dumps(records(), indent=2),
    "wrapped.json": json.dumps({"name": "set", "data": records()}),
    "keyed.json": json.dumps({r.pop("id"): r for r in records()}),
    "rows.parquet": as_parquet(records(with_keywords(list))),
    "book.xlsx": as_xlsx(),
    "titled.xlsx": as_xlsx(rows=[["My problems"], [], *([None, *r] for r in (HEADER, *ROWS))]),
    "later.xlsx": as_xlsx(lambda book: book.create_sheet("Notes", 0).append(["Read me"])),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_problems(load, name):
    corpus = load(name, SAVED[name])
    assert summary(corpus) == EXPECTED
    assert corpus.content_hash == load("clean.csv", CLEAN).content_hash


def test_skipped_title_rows_are_reported(load):
    assert "line 1, 2" in load("titled.csv", SAVED["titled.csv"]).notes[1]


def set_cell(place, value):
    return lambda book: book.active.__setitem__(place, value)


BAD = {
    "empty.csv": ("", "is empty"),
    "header.csv": (as_csv([HEADER]), "no rows"),
    "columns.csv": ("colour,size\nred,3\n", "Its fields: colour, size"),
    "unasked.csv": ("component\nanode\n", "no question.*--field question="),
    "twice.csv": (
        "question,component,Component \nq,a,b\n".replace("component", "COMPONENT"),
        "two",
    ),
    "ids.csv": (as_csv([HEADER, ROWS[0], ROWS[0]]), "line 3: duplicate id 'a', also in line 2"),
    "blank.csv": (CLEAN + "c,,anode,coat,x\n", "line 4: the question is empty"),
    "long.csv": (CLEAN + "c,Why, then?,anode,coat,x\n", "line 4: 6 values"),
    "short.csv": (CLEAN + "c,Why?,anode\n", "line 4: 3 values"),
    "quote.csv": (CLEAN + 'c,"Why?,anode,coat,x\nd,How?,a,b,c\n', "line 4: a quotation mark"),
    "binary.csv": (bytes(range(256)), "is not text .line 2: the bytes there are not utf-8"),
    "pointer.parquet": ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    "cut.parquet": (SAVED["rows.parquet"][:-20], "not a readable Parquet"),
    "cut.xlsx": (SAVED["book.xlsx"][:-200], "not a readable workbook"),
    "error.xlsx": (as_xlsx(set_cell("C2", "#REF!")), "cell C2: the error #REF!"),
    "formula.xlsx": (as_xlsx(set_cell("C3", "=C2")), "cell C3: a formula"),
    "syntax.jsonl": ('{"question": "q"}\n{"question": }\n', "line 2: not valid JSON"),
    "scalar.jsonl": ('{"question": "q"}\n3\n', "line 2: found '3'"),
    "keys.jsonl": ('{"question": "q", "question": "r"}', "'question' occurs twice"),
    "deep.jsonl": ('{"question": ' + "[" * 200 + "]" * 200 + "}", "limit of 100"),
    "deeper.jsonl": ("[" * 100_000, "limit of 100"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_refused_by_name_place_and_cause(load, name):
    content, message = BAD[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load(name, content)


def test_a_workbook_is_read_as_it_looks(load):
    def edit(book):
        book.active.merge_cells("C2:C3")
        book.active["D2"], book.active["D2"].number_format = 0.85, "0%"
        book.active["D3"], book.active["G3"] = 811.0, "#DIV/0!"  # in a column that is not read

    objects = [found[:2] for _, _, found in summary(load("look.xlsx", as_xlsx(edit)))]
    assert objects == [["anode; porous", "85%"], ["anode; porous", "811"]]


def test_split_chooses_a_sheet(load):
    def edit(book):
        book.copy_worksheet(book.active).title = "Second"
        book["Second"]["A2"] = "z"

    assert "not 'Second'" in load("two.xlsx", as_xlsx(edit)).notes[1]
    assert load("two.xlsx", as_xlsx(edit), split="Second").problems[0].id == "z"
    with pytest.raises(InputError, match="Unknown sheet 'Third'"):
        load("two.xlsx", as_xlsx(edit), split="Third")


def test_size_limits_hold_after_unpacking(write, tmp_path, monkeypatch):
    write("large.csv.gz", gzip.compress(b"x" * 3_000_000))
    with pytest.raises(InputError, match="limit of 2 MiB"):
        assert files.Source(tmp_path / "large.csv.gz", limit=2 * 1024**2).data
    monkeypatch.setattr("whichfacts.data.formats.workbooks.MAX_MARKUP_BYTES", 2 * 1024**2)
    with zipfile.ZipFile(tmp_path / "large.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", b"x" * 3_000_000)
    with pytest.raises(InputError, match="limit of 2 MiB"):
        load_corpus(DataSpec(str(tmp_path / "large.xlsx")))


def test_code_in_a_cell_stays_text(load, tmp_path):
    code = f"[open({str(tmp_path / 'made')!r}, 'w')]"
    corpus = load("code.csv", as_csv([HEADER, [*ROWS[0][:-1], code + " | x"]]))
    assert corpus.problems[0].facts[2].object == code
    load("code.csv", as_csv([HEADER, [*ROWS[0][:-1], code]]))
    assert not (tmp_path / "made").exists()


CELL = st.text('ab ,;|"\t\né字', min_size=1, max_size=6).map(lambda text: f"x{text}x")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(as_csv([("id", "question", "answer"), *rows], delimiter=separator).encode())
    table = read_table(path, ["id", "question"])
    assert [tuple(values) for _, values in table.rows] == rows
