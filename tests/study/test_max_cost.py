"""`--max-cost`, at a dollar for each word of a prompt or a reply."""

import json

import pytest
from servers import echo

FLAGS = "--experiment", "baseline", "--limit", 6, "--replicates", 1, "--max-tokens", 400


@pytest.fixture
def priced(write, monkeypatch):
    entry = '[models.p]\nmodel = "vllm/planted"\nprice = { input = 1e6, output = 1e6 }'
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", entry))


def test_a_study_stays_within_its_limit_says_so_and_resumes(priced, study, server, capsys):
    limit = 2500
    partial = study(*FLAGS, "--max-cost", limit)
    billed = sum(len(prompt.split()) + len(echo(prompt).split()) for prompt in server.prompts)
    assert 0 < billed <= limit
    assert f"(${billed} is spent)" in capsys.readouterr().err
    assert 0 < len(partial) < 12
    assert "max_cost" in [
        n["code"] for n in json.loads((study.out / "results.json").read_text())["audit"]
    ]
    assert list(study(*FLAGS)["status"]) == ["ok"] * 12
    assert len(server.prompts) == 12


def test_a_limit_that_pays_for_nothing_sends_nothing(priced, study, server, capsys):
    study(*FLAGS, "--max-cost", 1, code=1)
    assert ("--max-cost $1" in capsys.readouterr().err, server.prompts) == (True, [])


@pytest.mark.parametrize(("limit", "message"), [(5, "needs the price"), ("nan", "US dollars")])
def test_an_unknown_price_or_amount_is_refused(study, server, capsys, limit, message):
    study(*FLAGS, "--max-cost", limit, code=2)
    assert (message in capsys.readouterr().err, server.prompts) == (True, [])
