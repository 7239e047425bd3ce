"""What someone who only uses Inspect's own commands meets."""

from math import isfinite

import pytest
from inspect_ai import Task, eval, eval_retry
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from servers import echo, facts_in, failure

import whichfacts
from whichfacts import _registry as tasks
from whichfacts.core.errors import InputError

DEMO = {"data": "demo", "encoder": "none"}


def run(task, model="vllm/planted", **options):
    (log,) = eval(task, model=model, limit=2, **options)
    return log


@pytest.fixture
def entry(server, write, monkeypatch):
    """The entry `mine`, whose address, argument, settings and header only the registry knows."""
    text = f"""[models.mine]
model = "openai-api/local/real"
base_url = "{server.url}/v1"
family = "own"
size = 3
args = {{ default_headers = {{ "X-Team" = "team-secret-1" }} }}
config = {{ max_tokens = 33, temperature = 0.25 }}
"""
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", text))
    monkeypatch.setenv("LOCAL_API_KEY", "dummy")
    monkeypatch.setattr("inspect_ai.model._model._models", {})  # it keeps one for the process
    return "whichfacts/mine"


def sent(server):
    return {(r["model"], r["max_tokens"], r["temperature"]) for r in server.requests}


def test_a_registry_entry_is_a_model_with_all_of_its_settings(server, entry):
    log = run("whichfacts/topk", entry, task_args=DEMO)
    assert sent(server) == {("real", 33, 0.25)} and len(server.requests) == 4
    assert {headers["X-Team"] for headers in server.headers} == {"team-secret-1"}
    assert "team-secret-1" not in log.model_dump_json()
    assert log.plan.config.temperature == 0.25
    facts = whichfacts.read_trials(log.location).models["mine"]
    assert (facts.family, facts.size, facts.requested) == ("own", 3, "openai-api/local/real")


def test_an_entry_serves_any_task_and_the_evals_flags_win(server, entry):
    run(Task([Sample("Hello?")]), entry)
    run(Task([Sample("Hello?")]), entry, max_tokens=7)
    assert [r["max_tokens"] for r in server.requests] == [33, 7]
    run(tasks.baseline(**DEMO), entry, temperature=0.5)
    assert sent(server) == {("real", 33, 0.25), ("real", 7, 0.25), ("real", 33, 0.5)}


def test_a_retry_finds_the_entry_again(server, entry):
    server.answer = lambda prompt: failure(400) if server.prompts[1:] else echo(prompt)
    log = run(tasks.topk(**DEMO), entry, max_connections=1)
    server.answer = echo
    (again,) = eval_retry(log)
    assert list(whichfacts.read_trials(again.location).table["status"]) == ["ok", "ok"]
    assert sent(server) == {("real", 33, 0.25)}


def test_an_unknown_entry_lists_the_known_ones():
    with pytest.raises(InputError, match="Did you mean 'mistral-7b'"):
        run(tasks.baseline(**DEMO), "whichfacts/mistral-7")


@pytest.mark.parametrize(
    ("task", "parameters", "main"),
    [
        ("topk", {"data": "demo"}, "d_sem"),
        ("baseline", {**DEMO, "condition": "none"}, "ktc_ref"),
        ("necessity", {**DEMO, "condition": "relation_skeleton"}, "ktc_ref"),
        ("contradiction", DEMO, "ktc_ref"),
        ("topk", {"encoder": "none"}, "correct"),
    ],
)
def test_the_main_metric_is_first_and_each_has_a_value_and_an_error(
    server, write, task, parameters, main
):
    rows = '{"question": "Who?", "triples": [["a", "knows", "Bo"]], "answers": ["Bo"]}'
    given = {"data": write("rows.jsonl", rows), **parameters}
    server.answer = lambda prompt: "Bo" if "Who?" in prompt else echo(prompt)
    results = run(getattr(tasks, task)(**given)).results
    assert results.scores[0].name == results.headline.score == main
    assert ("adopted" in [score.name for score in results.scores]) == (task == "contradiction")
    for score in results.scores:
        assert list(score.metrics) == ["mean", "stderr"]
        assert all(isfinite(metric.value) for metric in score.metrics.values()), score.name


def test_the_log_states_the_condition_and_the_decoding_that_was_sent(server):
    log = run("whichfacts/controls", task_args=DEMO)
    assert log.eval.tags == [log.eval.metadata["condition"]] == ["medium+random"]
    assert log.plan.config.temperature == 0 and "0.7" not in log.plan.model_dump_json()
    assert sent(server) == {("planted", 256, 0)}
    metadata = log.samples[0].metadata
    assert (metadata["condition"], metadata["n_facts"]) == ("medium+random", 9)
    assert {"temperature=0.0", "max_tokens=256", "seed=1"} <= set(metadata["decoding"].split(", "))


def test_a_users_condition_is_a_task_and_a_scorer_gets_the_facts_shown(server):
    @whichfacts.register_condition("last_two")
    def last_two(problem, rng):
        return problem.facts[:-3:-1]

    @scorer(metrics=[mean()])
    def objects():
        async def score(state, target):
            shown = [fact.object for fact in whichfacts.facts_shown(state)]
            return Score(value=len(shown), answer="; ".join(shown))

        return score

    task = tasks.custom(condition="last_two+t1", **DEMO)
    task.scorer.append(objects())
    for sample in run(task).samples:
        in_the_prompt = [line.rpartition(": ")[2] for line in facts_in(sample.messages[0].text)]
        found = sample.scores["objects"]
        assert (found.value, found.answer) == (2, "; ".join(in_the_prompt))
    with pytest.raises(InputError, match="The task `custom` runs any other"):
        tasks.baseline(condition="last_two", **DEMO)
