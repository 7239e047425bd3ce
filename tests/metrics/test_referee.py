"""Words first, then the entailment model; a judge in place of both."""

import asyncio
from types import SimpleNamespace

import pandas as pd
import pytest

from whichfacts.analysis.model_runs import ReportOptions, by_model
from whichfacts.analysis.provenance import replay
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.trials import Trials
from whichfacts.metrics.referee import Referee

FACTS = (Fact("the shed", "holds", "walnut"), Fact("the barn", "holds", "cobalt"))
RECORDED = "It holds walnut."
PROBLEM = Problem("p", "What is kept there?", FACTS, response=RECORDED)
LONG = "It holds " + "many old " * 10 + "walnut."


@pytest.mark.parametrize(
    ("reply", "options", "outcome", "passed_on"),
    [
        ("It holds cobalt.", {}, "different", False),
        ("It stores walnut.", {}, "same", True),
        ("It stores walnut.", {"entailment": False}, "unsure", False),
        (LONG, {}, "unsure", False),
        (LONG, {"brief_only": False}, "same", True),
    ],
)
def test_only_what_words_leave_open_goes_to_the_entailment_model(
    reply, options, outcome, passed_on
):
    asked = []

    async def offload(test, case):
        asked.append(case)
        return "same"

    referee = Referee(PROBLEM, offload=offload, **options)
    assert (asyncio.run(referee.same(RECORDED, reply)), bool(asked)) == (outcome, passed_on)


def test_a_judge_takes_the_place_of_words():
    async def same(question, one, other):
        return "same"

    referee = Referee(PROBLEM, SimpleNamespace(same=same))
    assert asyncio.run(referee.same(RECORDED, "It holds cobalt.")) == "same"


def test_the_replay_knows_the_names_of_the_graph():
    row = {"model": "m", "problem": "p", "condition": "full", "replicate": 1, "status": "ok"}
    table = pd.DataFrame([row | {"output": "It holds cobalt."}])
    found = replay(by_model(table, ReportOptions())[0], Trials(table, {"p": PROBLEM}))
    assert (found.n, found.agreement, found.identical, found.unread) == (1, 0, 0, 0)
