"""`whichfacts prune` gives back the rows that it was given, with less context."""

import json

import pytest

from whichfacts.cli import main

ASKED = "Where does Bo have a home?"
TEXTS = ["Ada tutors Cy on Mondays.", "Bo has a home in Oslo.", "Di sails to Bergen in May."]
HITS = [{"text": words, "url": f"u{at}", "meta": {"page": at}} for at, words in enumerate(TEXTS)]
TRIPLES = [{"s": "Ada", "p": "tutors", "o": "Cy"}, {"s": "Bo", "p": "home", "o": "Oslo", "w": 2}]


def documents(texts):
    return "Notes:\n" + "\n".join(f"<doc>{words}</doc>" for words in texts)


def messages(texts):
    said = [("system", documents(texts)), ("user", "Hi."), ("assistant", "Hello."), ("user", ASKED)]
    return [{"role": role, "content": words} for role, words in said]


@pytest.fixture
def pruned(write, capsys):
    def run(name, content, *flags):
        flags = ["--data", write(name, content), "--selector", "bm25", "-k", "1", *flags]
        assert main(["prune", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ({"contexts": HITS}, {"contexts": HITS[1:2]}),
        ({"out": {"docs": HITS, "ms": 3}}, {"out": {"docs": HITS[1:2], "ms": 3}}),
        ({"facts": TRIPLES}, {"facts": TRIPLES[1:]}),
        ({"sections": {"a": TEXTS[:1], "b": HITS[1:]}}, {"sections": {"a": [], "b": HITS[1:2]}}),
        (
            {"documents": [TEXTS], "distances": [[3, 1, 2]], "tags": ["a", "b", "c"]},
            {"documents": TEXTS[1:2], "distances": [1], "tags": ["a", "b", "c"]},
        ),
        ({"messages": messages(TEXTS)}, {"messages": messages(TEXTS[1:2])}),
        (
            {"system": documents(TEXTS), "passages": HITS},
            {"system": documents(TEXTS[1:2]), "passages": HITS[1:2]},
        ),
        (
            {"prompt": "{facts}\n{question}", "passages": TEXTS},
            {"prompt": "{facts}\n{question}", "passages": TEXTS[1:2]},
        ),
    ],
)
def test_columns_and_passage_fields_stay_and_the_line_loads_again(pruned, load, given, left):
    others = {"query": ASKED, "ground_truth": "Oslo", "domain": "travel", "version": "v7"}
    line = pruned("q.jsonl", json.dumps(others | given))
    assert line.items() >= (others | left).items()
    assert "Ada" not in json.dumps(line)
    (problem,) = load("pruned.jsonl", json.dumps(line)).problems
    assert (problem.id, problem.answers, problem.response) == (line["id"], ("Oslo",), "")
    assert [fact.content for fact in problem.facts] in (["Oslo"], TEXTS[1:2])


def test_an_expression_keeps_the_objects_that_it_read_from(pruned):
    hits = [{"blurb": words, "url": "u"} for words in TEXTS]
    row = json.dumps({"question": ASKED, "run": {"hits": hits}})
    line = pruned("q.jsonl", row, "--field", "passages=run.hits[].blurb")
    assert line["run"] == {"hits": hits[1:2]}


def test_a_row_for_each_passage_keeps_its_own_columns_with_it(pruned):
    rows = "".join(f"{ASKED},web,{at},{words}\n" for at, words in enumerate(TEXTS))
    line = pruned("q.csv", f"question,channel,rank,passage\n{rows}")
    assert (line["channel"], line["passage"]) == ("web", [{"rank": "1", "text": TEXTS[1]}])


def test_gold_indices_become_the_facts_that_they_counted(pruned, load):
    line = pruned("q.jsonl", json.dumps({"question": ASKED, "passages": TEXTS, "gold": [0]}))
    (problem,) = load("pruned.jsonl", json.dumps(line)).problems
    assert [fact.description for fact in problem.gold] == TEXTS[:1]
