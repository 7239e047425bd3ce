"""`study` and `explain` through each provider's real client, against a loopback stand-in."""

import logging
from itertools import count

import pytest
from inspect_ai._cli.main import inspect
from inspect_ai.log import read_eval_log
from servers import ModelServer, Raw, echo, failure

from whichfacts.cli import main
from whichfacts.models.client import PROBES

BASELINE = "--experiment", "baseline"
PROVIDERS = {
    "openai/gpt-4o-mini": ("OPENAI", "/v1"),
    "openai/gpt-5-mini": ("OPENAI", "/v1"),
    "openai-api/local/planted": ("LOCAL", "/v1"),
    "ollama/planted": ("OLLAMA", "/v1"),
    "anthropic/claude-haiku-4-5": ("ANTHROPIC", ""),
    "gemini-3.8-flash": ("GOOGLE", ""),
}


@pytest.fixture(autouse=True)
def providers(server, monkeypatch):
    for name, route in PROVIDERS.values():
        monkeypatch.setenv(f"{name}_BASE_URL", server.url + route)
        monkeypatch.setenv(f"{name}_API_KEY", "a-dummy-key")


@pytest.mark.parametrize("model", PROVIDERS)
def test_a_study_and_an_explanation_end_with_their_files(model, study, server, write, tmp_path):
    trials = study("--model", model, *BASELINE, "--limit", 1)
    assert list(trials.loc[trials["condition"] == "full", "ktc"]) == [1, 1]
    assert len(server.prompts) == 4
    data = write("rows.jsonl", '{"question": "Who?", "triples": [["Ada", "knows", "Bo"]]}')
    assert main(["explain", "-m", model, "--data", data, "--out", str(tmp_path / "out")]) == 0
    assert '"needed"' in (tmp_path / "out/explanations.jsonl").read_text()


def test_the_model_that_served_each_reply_is_kept_and_a_retired_name_warns(study, server, capsys):
    flags = "--model", "gemini-2.5-flash", *BASELINE, "--replicates", 1
    server.served = "gemini-2.5-flash"
    study(*flags, "--limit", 1)
    assert "retired it on 2026-12-01" in capsys.readouterr().err
    server.served = "gemini-3.5-flash-lite"
    study(*flags, "--limit", 2)
    for log in study.out.glob("*.eval"):
        log.unlink()  # the journal alone must know
    served = study(*flags, "--limit", 2)["served_model"].value_counts().to_dict()
    assert served == {"gemini-2.5-flash": 2, "gemini-3.5-flash-lite": 2}


def test_a_request_to_vllm_leaves_nothing_to_the_checkpoints_defaults(study, server):
    study(*BASELINE, "--limit", 1, "--replicates", 1)
    plain = {"temperature": 0, "repetition_penalty": 1, "top_p": 1, "top_k": -1, "min_p": 0}
    plain |= {"presence_penalty": 0, "frequency_penalty": 0}
    assert all(request.items() >= plain.items() for request in server.requests)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (({"content": None, "reasoning_content": "Hm"}, "length"), "raise --max-tokens"),
        (failure(400, "maximum context length is 8 tokens"), "does not fit"),
        (failure(400, "unknown parameter"), "unknown parameter"),
    ],
)
def test_a_study_with_nothing_to_score_stops_early_and_says_why(
    study, server, capsys, answer, cause
):
    server.answer = lambda prompt: answer
    study(*BASELINE, code=1)
    assert cause in capsys.readouterr().err
    assert len(server.prompts) == PROBES


def test_a_study_too_small_to_stop_early_fails_all_the_same(study, server, capsys):
    server.answer = lambda prompt: ("", "length")
    assert set(study(*BASELINE, "--limit", 1, code=1)["status"]) == {"empty"}
    assert "raise --max-tokens" in capsys.readouterr().err


def test_requests_that_keep_failing_do_not_stop_a_study_that_has_results(study, server):
    server.answer = lambda prompt: echo(prompt) if prompt.startswith("Facts") else failure(400)
    study(*BASELINE, "--limit", 1, "--replicates", 1)  # or all of the first eight might be failures
    for _ in range(2):
        statuses = study(*BASELINE, "--limit", PROBES + 1, "--replicates", 1)["status"]
        assert statuses.value_counts().to_dict() == {"ok": PROBES + 1, "error": PROBES + 1}


def test_an_aborted_reply_is_an_error_that_a_rerun_asks_again(study, server):
    flags = *BASELINE, "--limit", 1, "--replicates", 1
    server.answer = lambda p: echo(p) if p.startswith("Facts") else ("The answer is", "abort")
    assert list(study(*flags)["status"]) == ["ok", "error"]
    server.answer = echo
    assert list(study(*flags)["status"]) == ["ok", "ok"]
    assert len(server.prompts) == 3


@pytest.mark.parametrize(
    ("status", "message", "said"),
    [
        (400, "API key not valid. Please pass a valid API key.", "API key not valid"),
        (429, "Resource has been exhausted", "a rate limit or quota holds"),
    ],
)
def test_a_bad_key_or_a_lasting_limit_stops_a_study_that_had_begun_well(
    study, server, capsys, monkeypatch, status, message, said
):
    monkeypatch.setattr("whichfacts.models.serving.RETRIES", 0)
    refusal, number = Raw({"error": {"code": status, "message": message}}, status), count(1)
    server.answer = lambda prompt: echo(prompt) if next(number) <= 4 else refusal
    study("--model", "gemini-3.8-flash", *BASELINE, "--max-connections", 1, code=1)
    assert said in capsys.readouterr().err
    assert len(server.prompts) == 5


@pytest.mark.parametrize(
    ("status", "words"), [(400, "malformed"), (400, "maximum context length"), (401, "no")]
)
def test_a_key_that_the_server_quotes_reaches_no_file(
    study, server, monkeypatch, capsys, status, words
):
    key = "sk-" + "planted" * 3
    monkeypatch.setenv("VLLM_API_KEY", key)
    server.answer = lambda prompt: failure(status, f"{words}: {key}")
    traced, trace = [], logging.Handler()
    trace.emit = lambda record: traced.append(str(vars(record)))
    logger = logging.getLogger("inspect_ai")
    monkeypatch.setattr(logger, "handlers", [*logger.handlers, trace])
    study(*BASELINE, "--limit", 1, code=1)
    texts = [read_eval_log(log).model_dump_json() for log in study.out.glob("*.eval")]
    texts += [path.read_text() for path in study.out.glob("*.*") if path.suffix != ".eval"]
    assert any(f"{words}: $VLLM_API_KEY" in text for text in texts)
    assert not any(key in text for text in [*texts, *traced, *capsys.readouterr()])


@pytest.mark.parametrize(
    ("model", "table", "name"),
    [("vllm/planted", "config", "extra_headers"), ("openai/gpt-4o", "args", "default_headers")],
)
def test_a_key_in_an_entrys_headers_is_sent_and_shown_nowhere(
    study, server, write, monkeypatch, capsys, tmp_path, model, table, name
):
    key = "pass-" + "planted" * 3
    entry = (
        f'[models.mine]\nmodel = "{model}"\nbase_url = "{server.url}/v1"\n'
        f'{table} = {{ {name} = {{ X-Gate = "Bearer {key}" }} }}'
    )
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", entry))
    server.answer = lambda p: echo(p) if p.startswith("Facts") else failure(400, f"not {key}")
    trials = study("--model", "mine", *BASELINE, "--limit", 1)
    assert "not <redacted>" in trials["error"].dropna().iloc[0]
    texts = [*capsys.readouterr()]
    main(["models", "mine"])
    texts.append(capsys.readouterr().out)
    command = "eval whichfacts/baseline -T data=demo -T encoder=none --limit 1 --run-config"
    inspect([*command.split(), write("run.yaml", texts[-1])], standalone_mode=False)
    texts += [read_eval_log(log).model_dump_json() for log in tmp_path.rglob("*.eval")]
    texts += [path.read_text() for path in study.out.glob("*.*") if path.suffix != ".eval"]
    assert not any(key in text for text in texts)
    assert [headers["X-Gate"] for headers in server.headers] == [f"Bearer {key}"] * 5


@pytest.mark.parametrize(
    "model", ["anthropic/claude-haiku-4-5", "openai/gpt-5-mini", "gemini-3.8-flash"]
)
def test_a_withdrawn_temperature_is_not_sent_recorded_or_sampled_at(model, study, server, capsys):
    flags = "--model", model, *BASELINE, "--experiment", "sampling", "--limit", 1
    for _ in range(2):
        assert set(study(*flags)["condition"]) == {"none", "full"}
    assert len(server.requests) == 4
    assert "temperature" not in str(server.requests).replace("temperature ", "")
    said = capsys.readouterr().err
    assert ("takes no temperature" in said, "warning" in said) == (True, False)
    assert "takes no temperature" in (study.out / "results.json").read_text()
    for log in map(read_eval_log, study.out.glob("*.eval")):
        assert "temperature" not in log.samples[0].store["whichfacts"]["decoding"]


def test_nor_is_one_that_an_entry_sets(study, server, write, monkeypatch):
    entry = '[models."gemini-3.8-flash"]\nconfig = { temperature = 0.7, top_p = 0.5 }'
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", entry))
    study("--model", "gemini-3.8-flash", *BASELINE, "--limit", 1, "--replicates", 1)
    sent = [request["generationConfig"].keys() for request in server.requests]
    assert [names & {"temperature", "topP"} for names in sent] == [set(), set()]


def test_a_parameter_that_inspect_leaves_out_is_warned_of(study, write, monkeypatch, capsys):
    entry = '[models.mine]\nmodel = "openai/gpt-5-mini"\nconfig = { presence_penalty = 1 }'
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", entry))
    study("--model", "mine", *BASELINE, "--limit", 1)
    assert capsys.readouterr().err.count("does not support the 'presence_penalty'") == 1


def test_a_subject_and_a_judge_of_one_name_each_reach_their_own_server(
    study, server, write, monkeypatch
):
    other = ModelServer(lambda prompt: "GRADE: same")
    entry = '[models.{}]\nmodel = "vllm/planted"\nbase_url = "{}/v1"\n'
    entries = entry.format("subject", server.url) + entry.format("judge", other.url)
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", entries))
    try:
        study("--model", "subject", "--judge", "judge", *BASELINE, "--limit", 1)
    finally:
        other.stop()
    assert ["GRADE" in prompt for prompt in server.prompts] == [False] * 4
    assert {"GRADE" in prompt for prompt in other.prompts} == {True}


@pytest.mark.parametrize("model", ["ollama/planted", "vllm/planted"])
def test_a_prompt_that_the_server_cuts_is_an_overflow(model, study, server):
    server.count = lambda text: min(len(text.split()), 100)
    trials = study("--model", model, *BASELINE, "--replicates", 1)
    assert set(zip(trials["condition"], trials["status"], strict=True)) == {
        ("none", "ok"),
        ("full", "overflow"),
    }
