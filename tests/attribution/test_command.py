"""`whichfacts explain` and its task, against a loopback model that needs the boss and a product."""

import json
from itertools import count

import pytest
from inspect_ai import eval
from inspect_ai.model import Logprob
from servers import Raw, facts_in, failure

from whichfacts import _registry
from whichfacts.attribution.log_probs import answer_part
from whichfacts.cli import main
from whichfacts.data.load import DataSpec, load_corpus

BOSS = "Ada Okafor"
NEEDED, REDUNDANT, IGNORED = "needed", "redundant", "ignored"
VERDICTS = [IGNORED, NEEDED, IGNORED, REDUNDANT, IGNORED, REDUNDANT]


def triples(n):
    return [
        [f"plant {n}", "is painted", "green"],
        [f"plant {n}", "is run by", BOSS],
        [f"plant {n}", "is painted", "beige"],
        [f"plant {n}", "makes", "zinc"],
        [f"plant {n}", "is painted", "violet"],
        [f"plant {n}", "ships", "zinc"],
    ]


def reply(prompt):
    shown = " ".join(facts_in(prompt))
    return f"{BOSS if BOSS in shown else 'Someone'} sells {'zinc' if 'zinc' in shown else 'it'}."


def give_log_probs(server, monkeypatch):
    """Answer as vLLM does: a word of the answer is likely if the model would have said it."""
    generate = server.respond

    def respond(path, body):
        response = generate(path, body)
        if "prompt_logprobs" not in body:
            return response
        prompt, answer = (message["content"] for message in body["messages"])
        tokens = [(word, -3.0) for word in prompt.split()]
        tokens += [(word, -0.1 if word in reply(prompt) else -8.0) for word in answer.split()]
        listed = [{"7": {"decoded_token": f" {word}", "logprob": p}} for word, p in tokens]
        return Raw(response.body | {"prompt_logprobs": [None, *listed]})

    monkeypatch.setattr(server, "respond", respond)


@pytest.fixture
def data(tmp_path):
    rows = (
        {"id": f"p{n}", "question": f"Who sells what at {n}?", "triples": triples(n)}
        for n in range(20)
    )
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return str(tmp_path / "rows.jsonl")


@pytest.fixture
def explain(server, data, tmp_path):
    def run(*flags, code=0):
        defaults = ["--model", "vllm/planted", "--data", data, "--limit", 2, "--out", run.out]
        assert main(["explain", *map(str, [*defaults, *flags])]) == code
        path = run.out / "explanations.jsonl"
        return [*map(json.loads, path.read_text().splitlines())] if path.exists() else None

    server.answer, run.out = reply, tmp_path / "explained"
    return run


@pytest.mark.parametrize("signal", ["text", "likelihood"])
def test_every_fact_gets_its_verdict_and_a_rerun_sends_nothing(
    explain, server, monkeypatch, signal
):
    if signal == "likelihood":
        give_log_probs(server, monkeypatch)
    lines = explain()
    for line in lines:
        assert (line["signal"], line["verdict"]) == (signal, "verified")
        assert line["kept"] in ([1, 3], [1, 5])
        assert [fact["verdict"] for fact in line["facts"]] == VERDICTS
        assert (line["facts"][3]["stand_ins"], line["facts"][5]["stand_ins"]) == ([5], [3])
    sent = len(server.requests)
    assert 0 < sent <= sum(line["calls"] for line in lines) <= 2 * 64

    pruned = load_corpus(DataSpec(str(explain.out / "pruned.jsonl"))).problems
    assert [[fact.object for fact in problem.facts] for problem in pruned] == [[BOSS, "zinc"]] * 2
    assert explain() == lines
    assert len(server.requests) == sent


def test_relations_that_are_never_used_are_named(explain, capsys):
    explain("--limit", 20, "--signal", "text", "--budget", 30)
    assert "worth not retrieving, by relation: is painted.\n" in capsys.readouterr().out


@pytest.mark.parametrize("model", ["vllm/planted", "gemini-2.5-flash"])
def test_demanding_likelihood_in_vain_is_one_message(explain, capsys, model):
    assert explain("--model", model, "--signal", "likelihood", code=2) is None
    assert "gives no prompt log-probabilities" in capsys.readouterr().err


def test_too_small_a_budget_sends_nothing_and_prunes_nothing(explain, server):
    for line in explain("--budget", 5):
        assert (line["verdict"], len(line["kept"])) == ("inconclusive", 6)
    assert server.requests == []


def test_an_explanation_that_was_stopped_resumes(explain, server, tmp_path, monkeypatch, capsys):
    undisturbed = explain("--signal", "text")
    needed, calls = len(server.requests), count()
    explain.out = tmp_path / "stopped"
    server.answer = lambda prompt: reply(prompt) if next(calls) < 20 else failure(401)
    monkeypatch.setattr("whichfacts.models.client.FAILURES_TO_HALT", 2)
    explain("--signal", "text", code=1)
    assert "the same command resumes" in capsys.readouterr().err
    server.answer = reply
    server.requests.clear()
    assert explain("--signal", "text") == undisturbed
    assert len(server.requests) == needed - 20


def test_neither_a_study_nor_the_data_is_overwritten(explain, study, capsys):
    explain("--limit", 1)
    explain("--data", explain.out / "pruned.jsonl", code=2)
    assert "would overwrite" in capsys.readouterr().err
    study("--experiment", "baseline", "--limit", 1)
    explain("--out", study.out, code=2)
    assert "holds a study" in capsys.readouterr().err
    study("--experiment", "baseline", "--out", explain.out, code=2)
    assert "holds explanations" in capsys.readouterr().err


def test_the_task_logs_every_call(server, data):
    server.answer = reply
    (log,) = eval(_registry.explain(signal="text", data=data), "vllm/planted", limit=1)
    assert log.plan.steps[0].solver.endswith("search_facts")
    (sample,) = log.samples
    scores = sample.scores["subgraph"].value
    assert (scores["verified"], scores["kept"]) == (1, 2 / 6)
    assert sum(event.event == "info" for event in sample.events) == scores["calls"]


def test_byte_tokens_are_read_as_their_bytes():
    pieces = ["[/INST]", "Wal", "nut", ".", "<0x0A>", "<0xC3>", "<0x89>", "lm", ".", "</s>"]
    tokens = [Logprob(token=piece, logprob=-i) for i, piece in enumerate(pieces)]
    assert answer_part(tokens, "Walnut.\nÉlm.") == [-i for i in range(1, 9)]


def test_the_terminal_names_the_facts_of_each_problem(explain, capsys):
    explain("--signal", "text")
    out = capsys.readouterr().out
    assert all(f"  needed     plant {n} is run by: {BOSS}\n" in out for n in (0, 1))


def test_replies_that_were_cut_off_verify_nothing(explain, server):
    generate = server.respond

    def cut_off(path, body):
        response = generate(path, body)
        response.body["choices"][0]["finish_reason"] = "length"
        return response

    server.respond = cut_off
    for line in explain("--signal", "text"):
        assert (line["verdict"], len(line["kept"])) == ("inconclusive", 6)
        assert "--max-tokens" in line["reason"]


def test_the_gold_target_names_the_fact_that_blocks_it(explain, server, write, capsys):
    rows = [{"question": "Who runs it?", "triples": triples(0), "answers": [BOSS]}]
    rows.append({"question": "Who runs that?", "triples": triples(1)})
    server.answer = lambda prompt: "Violet." if "violet" in prompt else reply(prompt)
    data = write("gold.jsonl", "\n".join(map(json.dumps, rows)))
    targeted, without_gold = explain("--data", data, "--target", "gold")
    assert (targeted["target"], targeted["kept"]) == ([BOSS], [1])
    assert (without_gold["verdict"], without_gold["calls"]) == ("inconclusive", 0)
    assert "  blocking   plant 0 is painted: violet\n" in capsys.readouterr().out
    assert "blocking" in (explain.out / "report.html").read_text()


@pytest.mark.parametrize("target", ["gold", "recorded", " "])
def test_a_target_that_no_problem_has_is_refused(explain, server, capsys, target):
    assert explain("--target", target, code=2) is None
    assert "target" in capsys.readouterr().err
    assert server.requests == []


def test_a_dry_run_bounds_the_requests_and_sends_none(explain, server, capsys):
    assert explain("--dry-run", "--budget", 40) is None
    assert "at most 80 requests for 2 problems" in capsys.readouterr().out
    assert (server.requests, explain.out.exists()) == ([], False)


def test_the_task_takes_a_target(server, data):
    server.answer = reply
    task = _registry.explain(signal="text", target="zinc", data=data)
    (log,) = eval(task, "vllm/planted", limit=1)
    assert log.samples[0].scores["subgraph"].value["kept"] == 1 / 6


def test_a_judge_decides_what_is_the_same_and_is_asked_once(explain, server, capsys):
    def answer(prompt):
        if "GRADE" in prompt:
            return f"GRADE: {'different' if 'someone' in prompt else 'same'}"
        facts = facts_in(prompt)
        return f"{'she' if BOSS in str(facts) else 'someone'} does, says {facts[:1]}"

    server.answer = answer
    flags = "--signal", "text", "--limit", 1, "--judge", "vllm/planted"
    explain(*flags, "--dry-run")
    assert "judge vllm/planted: at most 143 requests" in capsys.readouterr().out
    (line,) = explain(*flags)
    assert (line["verdict"], line["kept"]) == ("verified", [1])
    assert 0 < sum("GRADE" in prompt for prompt in server.prompts) <= 143
    server.requests.clear()
    assert (explain(*flags), server.requests) == ([line], [])


def test_max_cost_keeps_what_was_finished_and_resumes(explain, write, monkeypatch, capsys):
    entry = '[models.p]\nmodel = "vllm/planted"\nprice = { input = 1e6, output = 0 }'
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", entry))
    flags = "--model", "p", "--signal", "text", "--max-connections", 1
    explain(*flags, "--limit", 1)
    first, second = explain(*flags, "--max-cost", 200)
    assert (first["verdict"], second["verdict"]) == ("verified", "inconclusive")
    assert "--max-cost" in capsys.readouterr().out
    assert [line["verdict"] for line in explain(*flags)] == ["verified"] * 2
