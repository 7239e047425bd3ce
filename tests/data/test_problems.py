"""The shapes in which problems come."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from whichfacts.core.errors import InputError
from whichfacts.core.facts import ROOT
from whichfacts.data.load import DEMO, DataSpec, load_corpus, read_outputs

TRIPLES = [["aspirin", "inhibits", "COX-1"], ["COX-1", "makes", "thromboxane"]]


def triples(problem):
    return [[fact.subject, fact.relation, fact.object] for fact in problem.facts]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_the_demo_is_24_short_problems_marked_as_model_written():
    corpus = load_corpus(DataSpec("demo"))
    assert corpus.origin == {"source": "demo", "authorship": "model-written"}
    assert [len(problem.facts) for problem in corpus.problems] == [16] * 24
    with DEMO.open(encoding="utf-8") as file:
        for row, problem in zip(csv.DictReader(file), corpus.problems, strict=True):
            assert len(problem.question.split()) <= 35
            assert row["intervention_or_solution"] not in problem.question
            assert problem.answers == (row["hypothesis"],)


def test_the_chain_closes_over_placeholders_and_keywords_find_their_field(load):
    row = {
        "problem": "Why does it fade?",
        "material_system": "Unknown",
        "failure_mode": "oxygen loss",
        "intervention": "N/A",
        "mechanism": "pinned lattice",
        "keywords_compact": "lattice strain | Oxygen-Loss | cost | n/a",
        "hypothesis": "In a Li|Cu cell it will hold on to its O2 for a lot more of its life.",
        "reasoning_process": "secret",
    }
    (problem,) = load("row.jsonl", lines(row)).problems
    assert [(fact.subject, fact.object) for fact in problem.facts] == [
        (ROOT, "oxygen loss"),
        (ROOT, "pinned lattice"),
        ("the mechanism", "lattice strain"),
        (ROOT, "cost"),
    ]
    assert (problem.anchors, problem.answers) == ((ROOT,), (row["hypothesis"],))


@pytest.mark.parametrize(
    "written",
    [
        TRIPLES,
        [*TRIPLES, TRIPLES[0]],
        json.dumps(TRIPLES),
        repr([tuple(triple) for triple in TRIPLES]),
        [" | ".join(triple) for triple in TRIPLES],
        [dict(zip(("Head", "predicate", "tail"), triple, strict=True)) for triple in TRIPLES],
    ],
)
def test_triples_may_be_written_in_many_ways(load, written):
    corpus = load("p.jsonl", lines({"id": 7, "question": "How?", "triples": written, "answer": 3}))
    (problem,) = corpus.problems
    assert (problem.id, triples(problem), problem.answers) == ("7", TRIPLES, ("3",))
    assert corpus.domain.name == "general"


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (None, "the triples are missing"),
        ([["a", "b"]], "triple 1 is"),
        ([["a", "b", ["c", "d"]]], "triple 1 has a list"),
        ([TRIPLES[0], ["a", "b", None]], "triple 2.* has no object"),
    ],
)
def test_a_malformed_triple_is_refused_with_its_line(load, written, message):
    content = lines({"question": "Why?", "triples": TRIPLES}, {"question": "?", "triples": written})
    with pytest.raises(InputError, match=f"line 2: {message}"):
        load("p.jsonl", content)


def test_other_keys_do_not_make_a_long_table(load):
    record = {"question": "How?", "triples": TRIPLES, "source": "wiki", "target": "x"}
    assert triples(load("p.jsonl", lines(record)).problems[0]) == TRIPLES


def test_one_known_column_among_three_is_still_a_header(load, write):
    domain = write(
        "d.toml", '[columns]\nquestion = "Goal"\n[[relations]]\nlabel = "has"\ncolumns = "Limit"'
    )
    assert triples(load("t.csv", "Goal,Limit,x\nSeal,cheap,x\n", domain=domain).problems[0]) == [
        [ROOT, "has", "cheap"]
    ]
    with pytest.raises(InputError, match="Its fields: question, colour, size"):
        load("t.csv", "question,colour,size\nWhy?,red,size\n")


def test_missing_ids_come_from_content_and_repeats_are_noted(load):
    rows = [{"question": question, "triples": TRIPLES} for question in ("Why?", "How?")]
    forward, backward = load("a.jsonl", lines(*rows)), load("b.jsonl", lines(*rows[::-1], rows[0]))
    assert forward.problems == backward.problems[::-1]
    assert "line 3" in backward.notes[1]


@pytest.mark.parametrize(
    "table",
    [
        "problem_id,question,subject,relation,object\n1,Q1,a,r,b\n2,Q2,c,r,d\n1,Q1,b,s,c\n",
        "problem,question,head,predicate,tail\n1,Q1,a,r,b\n1,,b,s,c\n2,Q2,c,r,d\n",
        "problem,source,type,target\nQ1,a,r,b\n,b,s,c\nQ2,c,r,d\n",
        "id,question,subject,relation,object\n1,Q1,a,r,b\n2,Q1,b,s,c\n3,Q2,c,r,d\n",
    ],
)
def test_a_long_table_is_grouped_by_problem(load, table):
    assert [(p.question, triples(p)) for p in load("long.csv", table).problems] == [
        ("Q1", [["a", "r", "b"], ["b", "s", "c"]]),
        ("Q2", [["c", "r", "d"]]),
    ]


def test_a_long_table_may_not_give_a_problem_two_questions(load):
    with pytest.raises(InputError, match=r"line 2: .* 2 different questions"):
        load("long.csv", "id,question,subject,relation,object\n1,Q1,a,r,b\n1,Q2,b,s,c\n")


def test_a_problem_without_facts_stays_and_is_named(load):
    corpus = load("p.jsonl", lines({"id": "bare", "question": "Why?", "triples": []}))
    assert corpus.problems[0].facts == ()
    assert "no facts: bare" in corpus.notes[1]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"data": "demo", "hops": 0}, "hops must be"),
        ({"data": "demo", "max_facts": 4}, "gives each problem its own facts"),
        ({"data": "demo", "revision": "main"}, "not a hub dataset"),
        ({"data": "demo", "split": "test"}, "no sheets or splits"),
        ({"data": "demo", "domain": "batery"}, "Did you mean 'battery'"),
        ({"data": "folder/rows.csv"}, "no such file"),
        ({"data": "dmeo"}, "no such file"),
        ({"data": "s3://bucket/rows.csv"}, "is a URL"),
    ],
)
def test_settings_that_cannot_apply_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        load_corpus(DataSpec(**spec))


def test_outputs_keep_their_order_and_find_their_domain(write):
    facts = [fact.to_json() for fact in load_corpus(DataSpec("demo")).problems[0].facts]
    rows = [{"id": 1, "facts": facts, "text": "One."}, {"id": 1, "facts": facts, "text": None}]
    outputs, domain, _ = read_outputs(write("out.jsonl", lines(*rows)))
    assert [(o.line, o.text) for o in outputs] == [(1, "One."), (2, "")]
    assert domain.name == "battery"
    with pytest.raises(InputError, match="has no text"):
        read_outputs(write("bad.jsonl", lines({"triples": TRIPLES})))


def test_a_task_file_finds_paths_from_the_shells_folder(write, tmp_path, monkeypatch, server):
    from inspect_ai import eval as run

    write("mine.jsonl", lines({"id": "mine", "question": "Why?", "triples": TRIPLES}))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PWD", str(tmp_path))
    task = os.path.relpath(Path(__file__).parents[2] / "tasks/renamed.py")
    (log,) = run(task, model="vllm/planted", task_args={"data": "mine.jsonl", "encoder": "none"})
    assert [sample.id for sample in log.samples] == ["mine"]


def test_importing_the_loaders_is_light():
    heavy = "{'pandas', 'datasets', 'rdflib', 'openpyxl', 'pyarrow', 'torch', 'inspect_ai'}"
    code = f"import sys, whichfacts.data.load; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
