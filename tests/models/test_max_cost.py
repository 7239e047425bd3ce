"""`--max-cost`, at a dollar for each word of a prompt or a reply."""

import json
import os
import signal

import anyio
import pytest
from inspect_ai.model import GenerateConfig, ModelOutput, ModelUsage, get_model
from servers import ModelServer, Raw, echo

from whichfacts.models.registry import ModelSpec
from whichfacts.models.spending import Allowance

FLAGS = "--experiment", "baseline", "--limit", 6, "--replicates", 1, "--max-tokens", 400
PRICE = {"input": 1e6, "output": 1e6}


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


@pytest.mark.parametrize(
    ("model", "cost"), [("ollama/m", 2), ("openai-api/local/m", 2), ("google/m", 1)]
)
def test_batch_prices_apply_only_where_batches_are_made(model, cost):
    spec = ModelSpec("m", model, price=PRICE).configured(batch=True)
    assert spec.cost(1, 1) == cost


def paid(specs, model, usage):
    async def send():
        return ModelOutput(usage=usage)

    allowance = Allowance(1e6, specs)
    anyio.run(allowance.pay_for, send, model, ["word"], GenerateConfig(max_tokens=1))
    return allowance.spent


def test_a_cache_write_is_paid_at_its_dearest_and_a_model_at_its_own_price():
    model = get_model("mockllm/model", base_url="http://127.0.0.1/own", memoize=False)
    own = ModelSpec("own", "mockllm/model", base_url=model.explicit_base_url, price=PRICE)
    namesake = ModelSpec("free", "mockllm/model", price={"input": 0, "output": 0})
    usage = ModelUsage(input_tokens=1, input_tokens_cache_write=10, output_tokens=5)
    assert paid([own, namesake], model, usage) == 1 + 2 * 10 + 5
    assert paid([own], model, ModelUsage()) > 0  # a count of nothing is not believed


def test_attempts_that_time_out_count_against_the_limit(priced, study, server, monkeypatch):
    async def timed_out(*args, **kwargs):
        attempts.append(args)
        raise TimeoutError

    attempts = []
    monkeypatch.setattr("whichfacts.models.client.FIRST_WAIT", 0)
    monkeypatch.setattr(type(get_model("vllm/planted").api), "generate", timed_out)
    monkeypatch.setattr(type(get_model("vllm/planted").api), "should_retry", lambda *_: True)
    study(*FLAGS, "--max-tokens", 10_000, "--max-cost", 35_000, code=1)
    assert len(attempts) == 3


class Batches(ModelServer):
    """Anthropic's batches. While `interrupts` is set, a look at one ends the run."""

    def __init__(self):
        super().__init__()
        self.batches, self.interrupts = [], True

    def serve(self, path, content):
        if content:
            self.batches.append(json.loads(content)["requests"])
        number = len(self.batches) - 1 if content else int(path.split("/")[4])
        if path.endswith("results"):
            return Raw("\n".join(map(self.result, self.batches[number])))
        ended = not (content or self.interrupts)
        if self.interrupts and not content:
            self.interrupts = False
            os.kill(os.getpid(), signal.SIGTERM)
        counts = dict.fromkeys(("succeeded", "canceled", "expired", "errored"), 0)
        return Raw(
            {
                "id": str(number),
                "processing_status": "ended" if ended else "in_progress",
                "request_counts": counts,
                "created_at": "2026-01-01T00:00:00Z",
                "results_url": f"{self.url}/v1/messages/batches/{number}/results",
            }
        )

    def result(self, request):
        message = self.respond("/messages", request["params"]).body
        result = {"type": "succeeded", "message": message}
        return json.dumps({"custom_id": request["custom_id"], "result": result})


class GeminiBatches(Batches):
    """Gemini's, which are uploaded and downloaded as files."""

    def serve(self, path, content):
        route, number = path.partition("?")[0], len(self.batches) - 1
        if route.endswith("/files"):
            return Raw({}, headers={"X-Goog-Upload-URL": f"{self.url}/content"})
        if route == "/content":
            self.batches.append([json.loads(line) for line in content.splitlines()])
            uploaded = {"file": {"name": f"files/{number + 1}"}}
            return Raw(uploaded, headers={"X-Goog-Upload-Status": "final"})
        if route.endswith(":batchGenerateContent"):
            return Raw({"name": f"batches/{number}"})
        number = int(route.rpartition("/")[2].removesuffix(":download"))
        if route.endswith(":download"):
            return Raw("\n".join(map(self.result, self.batches[number])))
        state = "RUNNING" if self.interrupts else "SUCCEEDED"
        if self.interrupts:
            self.interrupts = False
            os.kill(os.getpid(), signal.SIGTERM)
        job = {"state": f"BATCH_STATE_{state}", "output": {"responsesFile": f"files/{number}"}}
        return Raw({"name": f"batches/{number}", "metadata": job})

    def result(self, request):
        response = self.respond("", request["request"]).body
        return json.dumps({"key": request["key"], "response": response})


@pytest.mark.parametrize(
    ("model", "stand_in"),
    [("anthropic/claude-haiku-4-5", Batches), ("google/gemini-3.8-flash", GeminiBatches)],
)
def test_a_batch_that_is_pending_at_exit_is_collected_and_not_paid_again(
    study, write, monkeypatch, capsys, model, stand_in
):
    entry = (
        f'[models.b]\nmodel = "{model}"\n'
        "config = { batch = { size = 2, tick = 0.2, send_delay = 2 } }"
    )
    provider, service = stand_in(), model.partition("/")[0].upper()
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", entry))
    monkeypatch.setenv(f"{service}_BASE_URL", provider.url)
    monkeypatch.setenv(f"{service}_API_KEY", "a-dummy-key")
    flags = "--model", "b", *FLAGS, "--limit", 2
    try:
        study(*flags, code=130)
        assert provider.batches
        assert list(study(*flags)["status"]) == ["ok"] * 4
    finally:
        provider.stop()
    assert sum(map(len, provider.batches)) == 4
    printed, told = capsys.readouterr()
    assert "Created batch" in told
    assert "Created batch" not in printed
    assert "Current batches" not in printed + told
