"""`study` and `explain` through each provider's real client, against a loopback stand-in."""

import pytest

from whichfacts.cli import main

PROVIDERS = {
    "ollama/planted": {"OLLAMA_BASE_URL": "{url}/v1"},
    "openai-api/local/planted": {"LOCAL_BASE_URL": "{url}/v1", "LOCAL_API_KEY": "a-dummy-key"},
}


@pytest.fixture(params=PROVIDERS)
def model(request, server, monkeypatch):
    for name, value in PROVIDERS[request.param].items():
        monkeypatch.setenv(name, value.format(url=server.url))
    return request.param


def test_a_study_ends_with_its_report(model, study, server):
    trials = study("--model", model, "--experiment", "baseline", "--limit", 1)
    assert list(trials.loc[trials["condition"] == "full", "ktc"]) == [1, 1]
    assert len(server.prompts) == 4


def test_an_explanation_ends_with_its_files(model, tmp_path):
    data = tmp_path / "rows.jsonl"
    data.write_text('{"question": "Who?", "triples": [["Ada", "knows", "Bo"]]}')
    assert main(["explain", "-m", model, "--data", str(data), "--out", str(tmp_path / "out")]) == 0
    assert '"needed"' in (tmp_path / "out/explanations.jsonl").read_text()
