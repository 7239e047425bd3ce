"""A researcher's own conditions, in a study from Python."""

import asyncio
import json
import runpy
import sys
from pathlib import Path

import pytest
from servers import facts_in

import whichfacts
from whichfacts.core.conditions import Condition
from whichfacts.experiments.steps import apply

WORDS = ["ash", "beech", "cedar", "damson", "elm"]
ROW = {"question": "Is it elm?", "triples": [["shelf", "holds", word] for word in WORDS]}


@pytest.fixture
def shown(load):
    corpus = load("rows.jsonl", json.dumps(ROW))

    def prompt(name, replicate=1):
        context = apply(Condition.parse(name), corpus.problems[0], corpus)
        return context.prompt("{question}\n{facts}", replicate)

    return prompt


def objects(prompt):
    return [fact.rpartition(" ")[2] for fact in facts_in(prompt)]


@pytest.mark.parametrize(
    ("best", "order"), [("first", "eabcd"), ("last", "dcbae"), ("middle", "caebd")]
)
def test_an_order_holds_in_every_replicate(shown, best, order):
    for replicate in (1, 2, 3):
        assert "".join(w[0] for w in objects(shown(f"order:semantic:{best}", replicate))) == order


def test_a_verbalizer_and_a_template_are_steps(shown, write):
    template = write("terse.txt", "{facts}\nQ: {question}")
    assert shown(f"keep:semantic:1+verbalizer:entity+prompt:{template}") == "- elm\nQ: Is it elm?"


def test_a_registered_condition_chains_and_may_add_or_reorder_facts(shown):
    whichfacts.register_condition("odd")(lambda problem, rng: problem.facts[1::2])
    whichfacts.register_condition("back")(
        lambda p, rng: [*p.facts[::-1], ("shelf", "holds", "fir")]
    )
    whichfacts.register_condition("one")(lambda problem, rng: rng.sample(problem.facts, 1))
    assert objects(shown("odd+odd")) == ["damson"]
    assert objects(shown("odd", 2)) == [w for w in objects(shown("full", 2)) if w[0] in "bd"]
    assert objects(shown("odd+back", 2)) == ["damson", "beech", "fir"]
    assert shown("one") == shown("one")


def test_a_bad_condition_is_named(shown):
    with pytest.raises(whichfacts.InputError, match="built-in condition"):
        whichfacts.register_condition("full")
    whichfacts.register_condition("forgetful")(lambda problem, rng: None)
    with pytest.raises(whichfacts.InputError, match="'forgetful' gave None"):
        shown("forgetful")


def test_an_edited_plugin_leaves_no_stale_trial_under_a_running_loop(server, write, tmp_path):
    async def outputs(*conditions):
        data = write("rows.jsonl", json.dumps(ROW))
        result = whichfacts.run_study(
            model="vllm/planted",
            data=data,
            out=tmp_path / "out",
            conditions=conditions,
            replicates=1,
            encoder="none",
            verbalizer="mine",
        )
        return dict(result.trials.table[["condition", "output"]].to_numpy())

    whichfacts.register_verbalizer("mine")(lambda fact: f"it: {fact.object}")
    whichfacts.register_selector("mine")(lambda candidates: [0, 1])
    assert "ash." in asyncio.run(outputs("keep:mine:1", "keep:mine:2"))["keep:mine:1"]
    whichfacts.register_selector("mine")(lambda candidates: [4, 3])
    after = asyncio.run(outputs("keep:mine:1"))
    assert ("elm." in after["keep:mine:1"], "keep:mine:2" in after) == (True, False)
    assert len(server.prompts) == 4 + 1
    whichfacts.register_verbalizer("mine")(lambda fact: f"it: {fact.object.upper()}")
    assert "ASH" in asyncio.run(outputs("keep:mine:1"))["full"]


def test_the_example_study_runs(server, tmp_path, monkeypatch):
    script = Path(__file__).parents[2] / "examples/own_study.py"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), "vllm/planted"])
    result = runpy.run_path(str(script), run_name="__main__")["result"]
    tested = {(c.a, c.b, c.metric): c.delta for c in result.contrasts}
    assert tested["longest", "full", "length"] < 0  # the planted model repeats what it is shown
    assert ("order:novelty:first", "order:novelty:last", "length") in tested
    assert {request["messages"][0]["role"] for request in server.requests} == {"system"}
    assert "length" in (tmp_path / "logs/own-study/report.html").read_text()
