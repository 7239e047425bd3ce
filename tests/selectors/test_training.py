"""`learn`, its file, and the table of `selectors`."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import films
import pytest

from whichfacts import InputError, prune
from whichfacts.cli import main
from whichfacts.core.conditions import Budget
from whichfacts.core.domain import load_domain
from whichfacts.core.explanation import Explanation, Finding
from whichfacts.core.facts import Fact, Problem
from whichfacts.selectors.learned import read_learned
from whichfacts.selectors.recall import kept_by
from whichfacts.selectors.select import seen_by
from whichfacts.selectors.training import fit, route_example

PROBLEMS = films.chains(40)
TRAIN, TEST = PROBLEMS[:30], PROBLEMS[30:]
STORED = Path(__file__).parents[1] / "stored" / "selector-1.json"


def whole_chains(selector):
    """How many of the unseen questions keep exactly their evidence, given just room for it."""
    return sum(
        set(prune(p.question, p.facts, selector=selector, k=len(p.gold))) == set(p.gold)
        for p in TEST
    )


@pytest.fixture(scope="module")
def record():
    return fit([route_example(problem, None) for problem in TRAIN]).to_json()


@pytest.fixture
def learn(write, tmp_path, capsys):
    def run(content, *flags, code=0):
        data = write("train.jsonl", content)
        assert main(["learn", "--data", data, "--out", run.out, *flags]) == code
        return "".join(capsys.readouterr())

    run.out = str(tmp_path / "mine.json")
    return run


@pytest.mark.parametrize("label", ["gold", "answers"])
def test_learning_maps_slang_to_relations(learn, label):
    printed = learn(films.lines(TRAIN, [label]), "-k", "4")
    assert whole_chains(learn.out) == len(TEST) > whole_chains("paths")
    assert "Learning helped" in printed
    assert f"from the {label.replace('gold', 'evidence')} of 30" in printed


def test_learning_from_what_explain_kept(write, tmp_path):
    def line(problem, verdict):
        kept = tuple(i for i, fact in enumerate(problem.facts) if fact in problem.gold)
        findings = tuple(map(Finding, problem.facts))
        head = problem.id, problem.question, "text", verdict, "", kept, True, findings
        return json.dumps(Explanation(*head, 1, 0, "", "", 0, 0).to_json()) + "\n"

    lines = [*(line(problem, "verified") for problem in TRAIN), line(TEST[0], "inconclusive")]
    folder = Path(write("explained/explanations.jsonl", "".join(lines))).parent
    assert main(["learn", "--data", str(folder), "--out", out := str(tmp_path / "a.json")]) == 0
    assert whole_chains(out) == len(TEST)
    shouted = Problem("new", TRAIN[0].question.upper(), ())
    assert seen_by(out, [shouted, TEST[0]]) == [shouted]


def depots(numbers, asked="What is kept in depot {}?", named="{}", extra=(), answer="crate{}"):
    """A problem for each depot, whose id is made from its row number."""
    return [
        Problem(
            named.format(row),
            asked.format(n),
            (
                *extra,
                Fact(f"depot {n}", "keeps", answer.format(n)),
                Fact(f"depot {n}", "is", "old"),
            ),
            (answer.format(n),),
        )
        for row, n in enumerate(numbers)
    ]


POLITE = "Please, what is kept in depot {}?"
MORE = (Fact("yard", "has", "gate"),)
OPAQUE = "5a8b57f2-{}c"


@pytest.mark.parametrize(
    ("trained", "tested", "seen"),
    [
        (depots(range(8)), depots(range(12), POLITE), 8),
        (depots(range(8)), depots(range(4, 12), POLITE, "other{}"), 4),
        (depots(range(8)), depots(range(12), POLITE, extra=MORE), 8),
        (
            depots(range(8), named=OPAQUE),
            depots(range(12), "Was liegt in {}?", OPAQUE, (), "K{}"),
            8,
        ),
        (depots(range(8)), depots(range(20, 32)), 0),
        (depots(range(8), named="question-{}"), depots(range(20, 32), named="question-{}"), 0),
        (depots(range(8)), depots([0, 1, *range(20, 30)], POLITE), 2),
        (
            [replace(p, answers=(), gold=p.facts[:1]) for p in depots(range(8))],
            depots(range(12), POLITE, "other{}"),
            8,
        ),
        (
            [replace(p, id=str(n), answers=()) for n, p in enumerate(TRAIN[:8])],
            [replace(p, id=str(n)) for n, p in enumerate(TEST)],
            0,
        ),
    ],
    ids=[
        *("reworded", "renamed", "retrieved anew", "translated", "row numbers", "serial ids"),
        *("two of another file", "taught by evidence", "one graph for all"),
    ],
)
def test_training_rows_are_known_again_and_no_others(write, trained, tested, seen):
    mine = write("mine.json", json.dumps(fit([route_example(p, None) for p in trained]).to_json()))
    assert seen_by(mine, tested) == tested[:seen]


def test_it_says_when_learning_did_not_help(learn):
    assert "did not help" in learn(films.lines(TRAIN[:6]), "-k", "200")


def test_learning_needs_labels_and_overwrites_only_a_selector(learn):
    assert "0 have `gold`" in learn(films.lines(TRAIN, []), code=2)
    assert "must end in .json" in learn(films.lines(TRAIN), "--out", "mine.txt", code=2)
    Path(learn.out).write_text("[1]")
    assert "is not a selector" in learn(films.lines(TRAIN), code=2)
    assert Path(learn.out).read_text() == "[1]"


def test_on_relations_that_it_never_saw_it_matches_words(record, write):
    triples = [("Ada", "spouse", "Ben"), ("Ben", "job", "printer"), ("Ada", "home", "Leeds")]
    mine = write("mine.json", json.dumps(record))
    assert prune("Where is Ada's home?", triples, selector=mine, k=1) == triples[2:]
    assert prune("The job of Ada's spouse?", triples, selector=mine, k=2) == triples[:2]
    assert prune("Whose job?", triples, selector=mine, k=1) == triples[1:2]


def test_an_edited_file_is_read_again(record, write):
    mine = write("mine.json", json.dumps(record))
    assert whole_chains(mine) == len(TEST)
    write("mine.json", json.dumps(record | {"pairs": {}}))
    assert whole_chains(mine) < len(TEST)


def test_the_first_version_of_the_file_still_selects():
    assert whole_chains(STORED) == len(TEST)
    assert seen_by(str(STORED), PROBLEMS) == TRAIN
    stored = json.loads(STORED.read_text())
    assert read_learned(str(STORED)).to_json() == stored | {"version": 2, "rows": []}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3, and this whichfacts reads up to 2. Upgrade"),
        ({"rows": [["a"]]}, "damaged"),
        ({"kind": "other"}, "is not a selector"),
        ({"signs": {}}, "damaged: it lacks 'covered'"),
        ({"pairs": {"a": {"b": "__import__('os')"}}}, "is not a weight"),
        ({"pairs": {"a": {"b": float("nan")}}}, "is not a weight"),
        ({"pairs": []}, "damaged"),
        ({"vocabulary": "abc"}, "not a list"),
        ({"encoder": 3}, "not a name"),
        (None, "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_one_message(record, write, change, message):
    content = json.dumps(record | change) if change else json.dumps(record)[:-9]
    with pytest.raises(InputError, match=f"mine.json .*{message}"):
        prune("Why?", [], selector=write("mine.json", content), k=1)


def test_light_selectors_import_no_heavy_library(write):
    data = write("test.jsonl", films.lines(TEST[:1]))
    program = f"""
import sys, whichfacts, whichfacts.cli
named = "order bm25 semantic random degree betweenness pagerank novelty"
for selector in (*named.split(), {str(STORED)!r}):
    for question in ("who is a?", "who else?"):
        assert whichfacts.prune(question, [("a", "b", "c")], selector=selector, k=1)
    assert not whichfacts.cli.main(["prune", "--data", {data!r}, "--selector", selector, "-k", "1"])
assert not {{"torch", "inspect_ai", "pandas", "pydantic"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


TABLE = [
    {"question": "a?", "triples": ["a|r|x", "a|r|y", "a|r|z"], "gold": [0, 2], "answer": "z"},
    {"question": "b?", "triples": ["b|r|x", "b|r|y"], "gold": [["B", "r", "X"]], "answer": "y"},
]


@pytest.mark.parametrize("dropped", ["", "gold"])
def test_the_table_is_the_arithmetic_of_what_is_kept(write, capsys, dropped):
    records = [{name: value for name, value in row.items() if name != dropped} for row in TABLE]
    flags = "--selector", "order", "-k", "2", "--tokens", "6", "--json"
    assert main(["selectors", "--data", write("p.json", json.dumps(records)), *flags]) == 0
    shared = {"selector": "order", "evidence": 0.75, "all_evidence": 0.5, "n": 2}
    shared |= {"evidence": None, "all_evidence": None} if dropped else {}
    assert [*map(json.loads, capsys.readouterr().out.splitlines())] == [
        shared | {"size": 2, "unit": "facts", "answer_present": 0.5, "tokens": 12},  # 6 a line
        shared | {"size": 6, "unit": "tokens", "answer_present": 0, "tokens": 6},
    ]


@pytest.mark.parametrize(
    ("answer", "present"),
    [
        ("Leeds", True),
        ("Leeds United", False),
        ("Ada was born in the city of Leeds.", True),
        ("Ada was born on a farm near Cork.", False),
    ],
)
def test_a_name_is_present_whole_and_a_sentence_by_what_it_adds(answer, present):
    problem = Problem("", "Where was Ada born?", (Fact("Ada", "birthplace", "Leeds"),), (answer,))
    assert kept_by(problem, "order", Budget(1), load_domain("general")).answer_present is present


def test_the_table_warns_of_problems_that_a_selector_learned_from(write, capsys):
    data = write("p.jsonl", films.lines([TRAIN[0], *TEST[:2]]))
    assert main(["selectors", "--data", data, "--selector", str(STORED), "-k", "8"]) == 0
    assert "learned from 1 of these 3" in capsys.readouterr().err


def test_without_data_the_selectors_are_listed(capsys):
    assert main(["selectors"]) == 0
    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines()}
    assert listed >= {"paths", "order", "bm25", "dense", "rerank", "novelty"}
