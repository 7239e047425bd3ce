"""From a loopback model, through `whichfacts study` and its logs, to a verdict."""

import json
import zlib

import pytest
from servers import facts_in
from simulated import make_problem

NEEDED = ("has intervention", "has mechanism")


def objects(prompt, relations=("",)):
    lines = (line for line in facts_in(prompt) if any(name in line for name in relations))
    return [line.rpartition(": ")[2] for line in lines]


def number_for(texts):
    """A short answer that depends on each of `texts`, and not on their order."""
    return str(zlib.crc32(" ".join(sorted(texts)).encode()))


def ignores_graph(prompt):
    return number_for(line for line in prompt.splitlines() if "Why does" in line)


def needs_every_fact(prompt):
    return number_for(objects(prompt))


def needs_two_facts(prompt):
    return number_for(objects(prompt, NEEDED))


def mostly_silent(prompt):
    return "" if zlib.crc32(prompt.encode()) % 5 else needs_two_facts(prompt)


@pytest.fixture
def run(server, study, tmp_path):
    data = tmp_path / "problems.jsonl"
    rows = (
        {
            "id": problem.id,
            "question": problem.question,
            "triples": [[f.subject, f.relation, f.object] for f in problem.facts],
        }
        for problem in map(make_problem, range(70))
    )
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def run(answer, sizes, problems):
        server.answer = answer
        conditions = (f"--condition=keep:novelty:{k}" for k in sizes)
        study("--data", data, "--limit", problems, "--max-loss", 25, *conditions)
        return json.loads((study.out / "results.json").read_text())

    return run


@pytest.mark.parametrize(
    ("answer", "sizes", "problems", "verdict", "k"),
    [
        (ignores_graph, [2], 70, "graph_unused", None),
        (needs_every_fact, [8], 10, "needs_full_graph", None),
        (needs_two_facts, [2], 14, "sufficient", 2),
    ],
)
def test_a_planted_model_gets_its_verdict(run, answer, sizes, problems, verdict, k):
    (budget,) = run(answer, sizes, problems)["budgets"]
    assert (budget["verdict"], budget["k"]) == (verdict, k)


def test_a_model_that_mostly_returns_nothing_gets_the_audit_and_no_finding(run):
    result = run(mostly_silent, [2], 10)
    assert result["audit"][0]["code"] == "failed_outputs"
    assert result["budgets"][0]["verdict"] == "inconclusive"
    assert {answer["tone"] for answer in result["summaries"][0]["answers"]} == {"warning"}
    assert not any(section["findings"] for section in result["sections"])
