import pytest
from inspect_ai._cli.main import inspect

from whichfacts.cli import main
from whichfacts.core.errors import InputError
from whichfacts.models.registry import load_registry, resolve
from whichfacts.models.requests import Decoding
from whichfacts.runs.read_logs import read_trials


@pytest.fixture
def user_file(tmp_path, monkeypatch):
    monkeypatch.setenv("WHICHFACTS_MODELS", str(tmp_path / "models.toml"))
    return (tmp_path / "models.toml").write_text


def test_the_papers_open_models_have_a_family_and_size_and_bind_to_loopback():
    served = [spec for spec in load_registry().values() if spec.provider == "vllm"]
    assert [(spec.family, spec.size) for spec in served] == [
        *(("mistral", size) for size in (7, 12, 22)),
        *(("llama-3.1", size) for size in (8, 70)),
    ]
    assert {spec.model_args["host"] for spec in (*served, resolve("vllm/any"))} == {"127.0.0.1"}


def test_a_user_adds_entries_and_changes_built_in_ones(user_file):
    user_file("")
    before = Decoding.of_spec(resolve("llama-3.1-70b"))
    user_file(
        '[models.mine]\nmodel = "vllm/me/mine"\nsize = 3\n'
        '[models."llama-3.1-70b"]\nargs = { pipeline_parallel_size = 2 }\n'
    )
    assert (resolve("mine").model, resolve("mine").size) == ("vllm/me/mine", 3)
    llama = resolve("llama-3.1-70b")
    assert (llama.args["tensor_parallel_size"], llama.args["pipeline_parallel_size"]) == (4, 2)
    assert Decoding.of_spec(llama).settings == before.settings  # so stored replies still serve


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[models.a", "not valid TOML"),
        ("format = 2", "Upgrade"),
        ("[a]\nmodel = 'x/y'", r"\[models.NAME\]"),
        ("[models.a]\nsize = 1", "needs model"),
        ("[models.a-3.1]\nmodel = 'x/y'", "needs quotes"),
        (
            "[models.a]\nmodel = 'x/y'\nsize = 'big'",
            "toml, .models.a.: size .* number; got",
        ),
        ("[models.a]\nmodel = 'x/y'\nargs = 3", "args should be a valid dictionary"),
        ("[models.a]\nmodel = 'x/y'\nprice = { input = 'low', output = 1 }", "price should be"),
        ("[models.a]\nmodel = 'x/y'\nfamly = 'x'", "Did you mean 'family'"),
        ("[models.a]\nmodel = 'x/y'\nprice = { input = 1 }", "two numbers"),
        ("[models.a]\nmodel = 'x/y'\nargs = { api_key = 'k' }", "holds a key"),
        ("[models.a]\nmodel = 'x/y'\nconfig = { max_token = 1 }", "max_token"),
    ],
)
def test_a_bad_file_is_explained(user_file, text, message):
    user_file(text)
    with pytest.raises(InputError, match=message):
        Decoding.of_spec(resolve("a"))


def test_transformers_gets_greedy_decoding_without_a_zero_temperature():
    decoding = Decoding.of_spec(resolve("hf/any/model"))
    assert decoding.request_config(1) | {"top_k": 1, "temperature": 1} == decoding.request_config(1)
    assert decoding.request_config(2, 0.7) == {"max_tokens": 256, "temperature": 0.7, "seed": 2}


def test_models_lists_what_each_needs(capsys, monkeypatch):
    monkeypatch.setattr("whichfacts.models.registry._count_gpus", lambda: 1)
    assert main(["models"]) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    assert "GOOGLE_API_KEY" in lines["gemini-2.5-flash"]
    assert "4 GPUs (found 1)" in lines["llama-3.1-70b"]
    assert "GPU" not in lines["mistral-7b"]
    assert lines["smollm2-135m"].endswith("ready")


def test_an_entry_works_from_plain_inspect_eval(server, user_file, tmp_path, capsys):
    user_file(
        f'[models.mine]\nmodel = "openai-api/local/real"\nbase_url = "{server.url}/v1"\n'
        "config = { max_tokens = 33 }"
    )
    main(["models", "mine"])
    (tmp_path / "run.yaml").write_text(capsys.readouterr().out)
    command = "eval whichfacts/baseline -T data=demo -T encoder=none --limit 1 --run-config"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCAL_API_KEY", "dummy")
        inspect([*command.split(), f"{tmp_path}/run.yaml"], standalone_mode=False)
    assert [(r["model"], r["max_tokens"]) for r in server.requests] == [("real", 33)]
    assert set(read_trials(tmp_path / "logs").table["model"]) == {"mine"}


@pytest.mark.parametrize(
    ("model", "effort", "takes"),
    [
        ("google/gemini-3.1-flash-lite", None, True),
        ("google/gemini-3.5-flash", None, True),
        ("google/gemini-3.5-flash-lite", None, False),
        ("google/vertex/gemini-4-neon", None, False),
        ("google/gemini-flash-latest", None, False),
        ("openai/gpt-4o", None, True),
        ("openai/gpt-5.1", None, True),
        ("openai/gpt-5.1", "low", False),
        ("openai/azure/gpt-5-mini", None, False),
        ("openai/azure/gpt-4o", None, True),
        ("bedrock/us.anthropic.claude-opus-4-7", None, False),
        ("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", None, True),
        ("bedrock/meta.llama3-8b-instruct-v1:0", None, True),
        ("vllm/google/gemma-4-9b", None, True),
    ],
)
def test_which_models_take_a_temperature(model, effort, takes):
    decoding = Decoding.of_spec(resolve(model).configured(reasoning_effort=effort))
    assert ("temperature" in decoding.request_config(1)) == takes
    assert decoding.settings["temperature"] == 0  # so that its stored replies keep their keys
