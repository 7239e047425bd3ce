"""A line may hold the reply that production gave."""

import json

from whichfacts.core.facts import Problem

LINE = {"question": "Who knows Bo?", "triples": [["Ada", "knows", "Bo"]]}


def test_a_response_is_kept_and_identifies_nothing(load):
    bare = load("bare.jsonl", json.dumps(LINE))
    traced = load("traced.jsonl", json.dumps(LINE | {"response": "Ada does."}))
    (problem,) = traced.problems
    assert Problem.from_json(problem.to_json()).response == "Ada does."
    assert "response" not in bare.problems[0].to_json()
    assert (problem.id, traced.content_hash) == (bare.problems[0].id, bare.content_hash)


def test_a_response_survives_extraction(load, write):
    graph = write("g.csv", "subject,relation,object\nAda,knows,Bo\n")
    (problem,) = load("q.csv", "question,response\nWho knows Bo?,Ada.\n", graph=graph).problems
    assert (problem.response, len(problem.facts)) == ("Ada.", 1)
