"""Every load says what it read, stops at what it would lose, and takes `--field`."""

import csv
import io
import json
import shlex

import pytest

from whichfacts.core.errors import InputError
from whichfacts.data.load import DataSpec, read_outputs

ASKED = "Where does Bo live?"
TEXTS = ["Ada tutors Bo on Mondays.", "Bo has a home in Oslo.", "Cy sails to Bergen in May."]
ROW = {"question": ASKED, "contexts": TEXTS}
EDGES = "subject,relation,object\nBo,lives in,Oslo\n"


def texts(problem):
    return [fact.description for fact in problem.facts]


def as_csv(*rows):
    content = io.StringIO()
    writer = csv.DictWriter(content, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return content.getvalue()


@pytest.fixture
def one(load):
    return lambda row, **spec: load("q.jsonl", json.dumps(row), **spec).problems[0]


def test_the_note_names_what_was_read_and_what_was_not(load):
    row = {"input": ASKED, "target": "Oslo", "out": {"docs": TEXTS, "ms": 3}, "level": "easy"}
    note = load("q.jsonl", json.dumps(row | {"response": "Rome"})).notes[0]
    assert note.endswith(
        "q.jsonl: question=input, answers=target, passages=out.docs, response. "
        "Ignored: level, out.ms."
    )


@pytest.mark.parametrize(
    "row",
    [
        {"input": ASKED, "target": "Oslo", "context": TEXTS},
        {"input": ASKED, "target": "Oslo", "source": "quiz", "metadata": {"contexts": TEXTS}},
        {"inputs": ROW, "outputs": {"answer": "Oslo"}},
        {"inputs": ROW, "outputs": {"answer": "Rome"}, "reference_outputs": {"answer": "Oslo"}},
        {"input": {"query": ASKED, "docs": TEXTS}, "expectedOutput": {"ground_truth": "Oslo"}},
        {"input": {"anything": ASKED}, "expected_output": {"output": "Oslo"}, "docs": TEXTS},
        {"input": [{"role": "user", "content": ASKED}], "ideal": "Oslo", "docs": TEXTS},
        {"inputs.question": ASKED, "inputs.contexts": TEXTS, "outputs.answer": "Oslo"},
    ],
)
@pytest.mark.parametrize("name", ["q.jsonl", "q.csv"])
def test_known_names_are_found_one_level_down(load, name, row):
    (problem,) = load(name, as_csv(row) if name == "q.csv" else json.dumps(row)).problems
    assert (problem.question, problem.answers, texts(problem)) == (ASKED, ("Oslo",), TEXTS)
    assert problem.trace is None


@pytest.mark.parametrize(
    "field",
    [
        [
            "question=run.in.Frage",
            "context=run.hits[].{text: snippet, title: url}",
            "answer=The gold",
        ],
        {"question": "run.in.Frage", "passages": "run.hits[].snippet", "answers": '"The gold"'},
        # As Inspect splits it.
        [
            "question=run.in.Frage",
            "passages=run.hits[].{text: snippet",
            " n: url}",
            "answers=The gold",
        ],
    ],
)
def test_field_maps_any_record(load, field):
    hits = [{"snippet": words, "url": "u"} for words in TEXTS]
    row = {"run": {"in": {"Frage": ASKED}, "hits": hits}, "The gold": "Oslo", "answer": "Rome"}
    corpus = load("q.jsonl", json.dumps(row), field=field)
    (problem,) = corpus.problems
    assert (problem.question, problem.answers, texts(problem)) == (ASKED, ("Oslo",), TEXTS)
    assert corpus.notes[0].endswith("response=answer. Ignored: nothing.")


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("question", "takes NAME=PATH"),
        ("qestion=a", "Did you mean 'question'"),
        ("question=inputs.q", "has no field inputs.q. Its fields: question, contexts"),
        ("question=a[", "Nor is it JMESPath"),
        (["answers=a", "answer=b"], "answers twice"),
    ],
)
def test_a_bad_field_is_refused(one, field, message):
    with pytest.raises(InputError, match=message):
        one(ROW, field=field)


def flags_in(error):
    words = shlex.split(str(error).rpartition("To read it, add")[2].replace(". ", " ").rstrip("."))
    return [words[at + 1] for at, word in enumerate(words) if word == "--field"]


@pytest.mark.parametrize(
    ("row", "read"),
    [
        (ROW | {"label": "Oslo"}, "answers=label"),
        (ROW | {"Short Answer": "Oslo"}, "answers=Short Answer"),
        (ROW | {"output": "Oslo"}, "answers=output"),
        (ROW | {"answer": "Rome", "gtAnswer": "Oslo"}, "answers=gtAnswer"),
        (ROW | {"meta": {"qa": {"answer": "Oslo"}}}, "answers=meta.qa.answer"),
        (ROW | {"answer": "A", "candidates": ["Oslo", "Rome"]}, "options=candidates"),
        ({"question": ASKED, "triples": [["a", "r", "b"]], "evidence": TEXTS}, "passages=evidence"),
    ],
)
def test_an_ignored_field_that_looks_needed_stops_and_either_flag_settles_it(one, row, read):
    with pytest.raises(InputError, match="would be ignored") as stop:
        one(row)
    reading, leaving = flags_in(stop.value)
    assert reading == read
    assert one(row, field=reading).identity() != one(row, field=leaving).identity()


@pytest.mark.parametrize(
    "others",
    [
        {"answer_type": "city", "has_answer": True, "source": "wiki", "num_docs": 3},
        {"options": {"temperature": 0.2, "top_p": 1}, "system": "gpt-4o mini", "label": None},
        {"answer": "Oslo", "label": "geography", "long_answer": "In Oslo.", "evidence": TEXTS[1]},
    ],
)
def test_other_ignored_fields_stop_nothing(one, others):
    problem = one(ROW | others)
    assert (problem.question, texts(problem), problem.trace) == (ASKED, TEXTS, None)


@pytest.mark.parametrize(
    ("row", "flag"),
    [
        ({"question": ASKED, "n": 1, "run": {"found": TEXTS}}, "--field passages=run.found"),
        ({"Die Frage": ASKED, "contexts": TEXTS, "x": TEXTS[0]}, "--field 'question=Die Frage'"),
        ({"input": {"ask": ASKED, "lang": "en"}, "contexts": TEXTS}, "input.ask"),
        ({"question": ASKED, "contexts": [{"blurb": TEXTS[0], "n": 1}]}, "Its fields: blurb, n"),
    ],
)
def test_an_error_shows_the_files_own_fields_and_no_battery(one, row, flag):
    with pytest.raises(InputError) as stop:
        one(row)
    assert flag in str(stop.value)
    assert "battery" not in str(stop.value).rpartition(".jsonl")[2]


CITIES = ["Rome", "Oslo", "Bern"]


@pytest.mark.parametrize(
    "row",
    [
        {"options": dict(zip("ABC", CITIES, strict=True)), "answer": "B"},
        {"options": dict(zip("123", CITIES, strict=True)), "answer": "2"},
        {"choices": CITIES, "answer": 1},
        {"choices": CITIES, "target": "oslo"},
        {"choices": {"label": list("ABC"), "text": CITIES}, "answerKey": "B"},
        {"options": ["(a) Rome", "(b) Oslo", "(c) Bern"], "answer": "b"},
        {"options": "Rome|Oslo|Bern", "answer": "B"},
        {"A": "Rome", "B": "Oslo", "C": "Bern", "answer": "B"},
        {"option_1": "Rome", "option_2": "Oslo", "option_3": "Bern", "answer": 2},
        {"question": {"stem": ASKED, "choices": [{"text": c} for c in CITIES]}, "answer": "B"},
        {"question": f"{ASKED}\nA. Rome\nB. Oslo\nC. Bern", "choices": CITIES, "answer": "B"},
    ],
)
def test_options_are_asked_with_the_question_and_the_answer_is_their_letter(one, row):
    problem = one(ROW | row)
    assert (problem.question, problem.answers) == (f"{ASKED}\nA. Rome\nB. Oslo\nC. Bern", ("B",))


@pytest.mark.parametrize(("numbers", "letters"), [((0, 2), "AC"), ((1, 3), "AC"), ((1, 2), "BC")])
def test_answers_count_options_from_0_unless_they_show_otherwise(load, numbers, letters):
    corpus = load("q.json", json.dumps([ROW | {"choices": CITIES, "answer": n} for n in numbers]))
    assert "".join(problem.answers[0] for problem in corpus.problems) == letters


PRINTED = ", ".join(f"Document(id=UUID('1'), metadata={{}}, page_content={t!r})" for t in TEXTS)


@pytest.mark.parametrize(
    "context",
    [
        [TEXTS],
        [TEXTS[:2], TEXTS[2:]],
        f"[{PRINTED}]",
        f"array({TEXTS}, dtype=object)",
        [[{"page_content": words}, 0.5] for words in TEXTS],
        [["Title", words] for words in TEXTS],
        [{"node": {"text": words}, "score": 1} for words in TEXTS],
        [{"document.content": words, "document.score": 1} for words in TEXTS],
        {"passage_text": TEXTS, "url": ["a", "b", "c"], "is_selected": [0, 1, 0]},
    ],
)
def test_passages_may_be_written_in_many_ways(one, context):
    assert texts(one({"question": ASKED, "context": context})) == TEXTS


def test_a_list_of_one_triple_is_still_a_triple(one):
    (fact,) = one({"question": ASKED, "context": [["Bo", "lives in", "St. Olav's Sq."]]}).facts
    assert fact.relation == "lives in"


def test_printed_objects_that_cannot_be_parsed_are_not_one_passage(one):
    with pytest.raises(InputError, match="printed objects"):
        one({"question": ASKED, "context": "[Node(text='a', kind=<Kind.TEXT: 1>)]"})


RECORDS = {
    "entities": [{"entity_name": "Bo", "entity_type": "person", "description": "A pupil."}],
    "relationships": [{"src_id": "Bo", "tgt_id": "Oslo", "description": "His home.", "weight": 1}],
    "chunks": [{"content": TEXTS[1], "chunk_id": "c1"}],
    "references": [{"reference_id": "1", "file_path": "bo.txt"}],
}


@pytest.mark.parametrize("row", [{"context": RECORDS}, {"status": "ok", "data": RECORDS}, RECORDS])
def test_a_context_as_records_keeps_its_sections(one, row):
    problem = one({"question": ASKED, **row})
    assert [(f.section, f.subject, f.object, f.description) for f in problem.facts] == [
        ("entities", "Bo", "person", "A pupil."),
        ("relationships", "Bo", "Oslo", "His home."),
        ("chunks", "", "", TEXTS[1]),
    ]
    assert problem.anchors == ()


@pytest.mark.parametrize("repeated", [True, False])
def test_rows_that_repeat_a_question_with_a_passage_each_are_one_problem(load, repeated):
    rows = [
        {"id": f"{asked}{at}", "query": asked if repeated or not at else "", "passage": words}
        for asked in ("Who?", "Why?")
        for at, words in enumerate(TEXTS)
    ]
    problems = load("q.csv", as_csv(*rows)).problems
    assert [(p.question, texts(p)) for p in problems] == [("Who?", TEXTS), ("Why?", TEXTS)]


def test_one_question_with_different_answers_stays_apart(load):
    rows = [{"question": ASKED, "context": f"Bo is in {c}.", "answer": c} for c in CITIES]
    assert len(load("q.csv", as_csv(*rows)).problems) == 3


@pytest.mark.parametrize("named", [[["Bo", 0]], {"title": ["Bo"], "sent_id": [0]}])
def test_supporting_facts_name_the_gold_passages(one, named):
    context = [["Ada", TEXTS[:1]], ["Bo", TEXTS[1:2]]]
    problem = one({"question": ASKED, "context": context, "supporting_facts": named})
    assert [fact.description for fact in problem.gold] == TEXTS[1:2]


@pytest.mark.parametrize(
    ("name", "graph"),
    [
        ("g.csv", "town,how,person,id\nOslo,lives in,Bo,1\n"),
        ("g.json", json.dumps({"links": [{"town": "Oslo", "how": "lives in", "person": "Bo"}]})),
    ],
)
def test_field_names_the_parts_of_a_graphs_edges(load, write, name, graph):
    field = ["question=q", "subject=person", "relation=how", "object=town"]
    corpus = load("q.csv", f"q,answer\n{ASKED},Oslo\n", graph=write(name, graph), field=field)
    assert "a graph of 1 facts, such as Bo | lives in | Oslo." in corpus.notes[1]


def test_outputs_take_fields_too(write):
    row = {"kg": [["a", "r", "b"]], "gen": {"said": "A r b."}}
    path = write("o.jsonl", json.dumps(row))
    (output,), _, notes = read_outputs(path, field=["triples=kg", "text=gen.said"])
    assert (output.text, len(output.problem.facts)) == ("A r b.", 1)
    assert "triples=kg, text=gen.said" in notes[0]


def test_a_field_reaches_a_rerun_command():
    from whichfacts.experiments.task import SetupOptions

    options = SetupOptions(data="q.csv", field={"question": "a.b", "answer": None})
    assert options.flags[2:] == ("--field", "question=a.b", "--field", "answers=")
    assert DataSpec(field="question=a.b,answers=").field == options.field
