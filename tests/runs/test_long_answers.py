"""Searches, replays and explanations of long replies, by words or by a planted judge."""

import asyncio
import json
import random
import re

import pytest
from memos import MEMOS, trials_of
from servers import facts_in

import whichfacts
from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.study import Analysis
from whichfacts.cli import main
from whichfacts.core.claim import Claim

OPENING = [
    "The inspection of the pump found a crack in its housing.",
    "Vibration at the main bearing has doubled since the spring.",
    "The repair would take about three days in the workshop.",
]
STOP, GO = "Shut it down today.", "Do not shut it down today."


@pytest.fixture
def search(server, write, tmp_path):
    """Of pumps whose first fact is their state, and whose last is the rule for it."""

    def run(answer, *flags, n=12, **columns):
        triples = [["state", "is", "cracked"], ["site", "is", "north"], ["rule", "is", "stop"]]
        rows = ({"question": f"Is pump {i} safe?", "triples": triples} | columns for i in range(n))
        server.answer, data = answer, write("pumps.jsonl", "\n".join(map(json.dumps, rows)))
        paths = "--data", data, "--out", str(tmp_path / "out")
        usual = "--selector", "order", "-k", "1", "--encoder", "none", "--max-loss", "40"
        main(["budget", "--model", "vllm/planted", *paths, *usual, *flags])
        return json.loads((tmp_path / "out/results.json").read_text())

    return run


def memo(ending):
    """A model that gives `ending` where it lacks the rule, and nothing without the state."""

    def answer(prompt):
        if not facts_in(prompt):
            return "I do not know."
        number = re.search(r"pump \d+", prompt)[0]
        last = STOP if "rule is" in prompt else ending
        return " ".join([f"This is about {number}.", *OPENING, last])

    return answer


def test_a_memo_that_stays_the_same_is_certified_by_its_claims(search, server):
    (found,) = search(memo(STOP))["recommendations"]
    assert (found["verdict"], found["metric"], found["loss"]) == ("sufficient", "claims_kept", 0)
    assert {request["max_tokens"] for request in server.requests} == {2048}


def test_a_reversed_last_sentence_loses_the_answer_and_the_page_marks_it(search, tmp_path):
    (found,) = search(memo(GO))["recommendations"]
    assert (found["verdict"], found["loss"]) == ("needs_full_graph", 100)
    page = (tmp_path / "out/report.html").read_text()
    assert re.search(rf'data-claim="contradicted">.*?</small> {STOP}</mark>', page) and GO in page


def test_a_dropped_sentence_loses_its_share(search):
    (found,) = search(memo(""), "--max-loss", "5")["recommendations"]
    assert (found["verdict"], found["loss"]) == ("inconclusive", pytest.approx(20))


def test_what_words_cannot_read_is_never_certified(search):
    results = search(memo("Work may carry on."))
    assert results["recommendations"][0]["verdict"] == "inconclusive"
    assert "--judge" in json.dumps(results["summaries"])


def test_a_judge_rules_on_all_claims_in_one_call_that_is_kept(search, server):
    subject = memo("Work may carry on.")

    def answer(prompt):
        if "claim_1" not in prompt:
            return subject(prompt)
        last = "contradicted" if "carry on" in prompt else "kept"
        return f"1: kept\n2: kept\n3: kept\n4: kept\n**5:** {last}\nGRADE: different"

    (found,) = search(answer, "--judge", "vllm/judge")["recommendations"]
    assert (found["verdict"], found["loss"]) == ("needs_full_graph", 100)
    asked = [r["messages"][0]["content"] for r in server.requests if r["model"] == "judge"]
    assert len(asked) == len(set(asked)) <= 2 * 12
    server.requests.clear()
    search(answer, "--judge", "vllm/judge")
    assert not server.requests


@pytest.mark.parametrize(
    ("recorded", "differs"), [([*OPENING[:2], STOP], False), (MEMOS[0].reverses, True)]
)
def test_a_recorded_reply_is_compared_as_a_rerun_is(search, recorded, differs):
    rng = random.Random(0)

    def sampling(prompt):
        return " ".join([*rng.sample(OPENING, 2), STOP])

    audit = search(sampling, response=" ".join(recorded), answers=["stop"])["audit"]
    messages = [notice["message"] for notice in audit if notice["code"] == "replay_differs"]
    assert ["with a rerun" in message for message in messages] == [True] * differs


def test_a_contradiction_that_a_rerun_has_too_is_no_loss():
    sound, wrong = (Claim("a", 1.0), Claim("b", 1.0)), (Claim("a", 1.0), Claim("b", 0.0, True))
    pairs = [(sound, wrong), (wrong, sound), (wrong, wrong), (sound, wrong), *[(sound, sound)] * 6]
    trials = trials_of([(("full", one), ("pruned", other)) for one, other in pairs])
    (certification,) = Analysis(trials, ReportOptions()).certifications.values()
    (test,) = certification.tests.values()
    assert test.loss == pytest.approx(10)


def test_explain_names_the_fact_behind_each_claim_with_no_judge():
    said = dict(zip(("crack", "vibration", "repair"), OPENING, strict=True))
    triples = [("pump", "note", name) for name in ("paint", "crack", "site", "vibration", "repair")]

    async def answer(shown):
        return " ".join([*(said[name] for *_, name in shown if name in said), STOP])

    found = asyncio.run(whichfacts.explain("Is it safe?", triples, answer, budget=64))
    assert (found.verdict, found.kept) == ("verified", (1, 3, 4))
    behind = {claim.text: (claim.facts, claim.known) for claim in found.claims}
    assert behind == {
        **{sentence: ((slot,), False) for sentence, slot in zip(OPENING, (1, 3, 4), strict=True)},
        STOP: ((), True),
    }
