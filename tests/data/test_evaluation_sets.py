"""Questions, gold answers and contexts, as other tools save them."""

import json

import pytest

TEXTS = ["Ada tutors Bo.", "Bo has a home in Oslo."]
ASKED = "Where does Bo live?"
SETS = {
    "ragas.csv": f'user_input,retrieved_contexts,response,reference\n{ASKED},"{TEXTS}",Rome,Oslo\n',
    "pasted.csv": "user_input,retrieved_contexts,response,reference\n"
    + f'{ASKED},"{TEXTS}",Rome,Oslo\n'.replace("', '", "',\xa0'"),
    "old-ragas.json": json.dumps(
        [{"question": ASKED, "contexts": TEXTS, "answer": "Rome", "ground_truths": ["Oslo"]}]
    ),
    "deepeval.csv": "input,actual_output,expected_output,retrieval_context,context\n"
    f"{ASKED},Rome,Oslo,{'|'.join(TEXTS)},\n",
}


@pytest.mark.parametrize("name", SETS)
def test_a_run_of_an_evaluation_tool_loads_whole(load, name):
    (problem,) = load(name, SETS[name]).problems
    assert (problem.question, problem.answers, problem.response) == (ASKED, ("Oslo",), "Rome")
    assert [fact.description for fact in problem.facts if fact.is_passage] == TEXTS


@pytest.mark.parametrize(
    "row",
    [
        {"passages": TEXTS, "gold": [1]},
        {"triples": [["a", "b", "c"]], "passages": TEXTS, "gold": [2]},
        {"retrieved_contexts": TEXTS, "reference_contexts": TEXTS[1:]},
        {"paragraphs": [{"paragraph_text": t, "is_supporting": "Oslo" in t} for t in TEXTS]},
    ],
)
def test_gold_passages_are_evidence(load, row):
    (problem,) = load("q.jsonl", json.dumps({"question": ASKED, **row})).problems
    assert [fact.description for fact in problem.gold] == TEXTS[1:]


def binding(kind, value):
    return [
        {"head": {"vars": ["x"]}, "results": {"bindings": [{"x": {"type": kind, "value": value}}]}}
    ]


@pytest.mark.parametrize(
    ("row", "answers"),
    [
        ({"answers": binding("uri", "urn:x/Q585")}, ("Oslo",)),
        ({"answers": binding("uri", "urn:x/New_York")}, ("New York",)),
        ({"answers": binding("literal", "1874")}, ("1874",)),
        ({"answers": [{"head": {}, "results": {}, "boolean": False}]}, ("no",)),
        ({"answers": [{"head": {}, "results": {"bindings": []}}]}, ()),
        (
            {"answer": {"answer": [{"name": "Q1", "label": {"en": "Oslo"}}], "mention": "x"}},
            ("Oslo",),
        ),
        ({"answers": {"text": ["Oslo"], "answer_start": [3]}}, ("Oslo",)),
        ({"answer": {"value": "Oslo", "aliases": ["Kristiania"]}}, ("Oslo", "Kristiania")),
        (
            {
                "Parses": [
                    {
                        "TopicEntityName": "Bo",
                        "Answers": [{"AnswerArgument": "m.1", "EntityName": "Oslo"}],
                    }
                ]
            },
            ("Oslo",),
        ),
        ({"answer": "Oslo", "topic_entity": {"m.2": "Bo"}}, ("Oslo",)),
    ],
)
def test_an_answer_counts_by_its_name(load, write, row, answers):
    label = "<http://www.w3.org/2000/01/rdf-schema#label>"
    graph = write("g.nt", f'<urn:Bo> <urn:home> <urn:x/Q585> .\n<urn:x/Q585> {label} "Oslo" .\n')
    question = [{"language": "de", "string": "Wo?"}, {"language": "en", "string": ASKED}]
    content = json.dumps({"dataset": {"id": "d"}, "questions": [{"question": question, **row}]})
    (problem,) = load("q.json", content, graph=graph).problems
    assert (problem.question, problem.answers, problem.anchors) == (ASKED, answers, ("Bo",))
