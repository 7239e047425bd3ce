import gc
import inspect
import runpy
import subprocess
import sys
from math import isnan
from pathlib import Path

import pytest
from inspect_ai import eval, eval_retry, score
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput, ModelUsage
from servers import echo, facts_in, failure

from whichfacts import _registry as tasks
from whichfacts.core.errors import InputError
from whichfacts.experiments import scorers, solvers
from whichfacts.runs.read_logs import read_trials

ROOT = Path(__file__).parents[2]
FILES = [
    (path, module)
    for folder, module in (("tasks", tasks), ("scorers", scorers), ("solvers", solvers))
    for path in sorted((ROOT / folder).glob("*.py"))
]
DEMO = {"data": "demo", "encoder": "none"}


def run(task, **options):
    (log,) = eval(task, model="vllm/planted", limit=2, **options)
    return log


@pytest.mark.parametrize(("path", "module"), FILES, ids=lambda value: getattr(value, "stem", ""))
def test_each_file_has_the_signature_of_the_package_and_documents_it(path, module):
    wrapper = runpy.run_path(str(path))[path.stem]
    signature = inspect.signature(wrapper)
    assert signature == inspect.signature(getattr(module, path.stem))
    assert signature == inspect.signature(getattr(tasks, path.stem))
    assert all(f"{name}: " in wrapper.__doc__ for name in signature.parameters)
    if module is tasks and path.stem != "renamed":  # a battery row has no entities to rename
        assert wrapper(**DEMO).metadata["whichfacts"]["experiment"] == path.stem


@pytest.mark.parametrize(
    ("task", "parameters", "condition"),
    [
        ("baseline", {"condition": "none"}, "none"),
        ("structure", {"density": "dense", "topology": "2hop"}, "2hop+dense+t3"),
        ("controls", {"condition": "shuffled", "base": "sparse"}, "sparse+shuffled"),
        ("topk", {}, "keep:semantic:4"),
        ("topk", {"tokens": 64, "selector": "novelty", "mode": "remove"}, "remove:novelty:64t"),
        ("knockout", {"role": "mechanism"}, "knockout_role:mechanism"),
        ("contradiction", {"relevance": "low", "k": 2}, "contradiction:low:2"),
        ("heldout", {"k": 8}, "heldout:outcome+keep:semantic:8"),
        ("sampling", {"condition": "keep:semantic:4"}, "keep:semantic:4+sampled"),
    ],
)
def test_parameters_name_a_condition(task, parameters, condition):
    assert getattr(tasks, task)(**parameters, **DEMO).display_name == condition


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"k": ["1", "2"]}, "one whole number"),
        ({"k": 2, "tokens": 9}, "either as k"),
        ({"mode": "drop"}, "Choose from: keep, remove"),
        ({"selector": "best"}, "Unknown selector"),
        ({"encodr": "x"}, "Did you mean 'encoder'"),
        ({"prompt": "Only {question}"}, "lacks {facts}"),
        ({"prompt": "absent.txt"}, "absent.txt"),
    ],
)
def test_bad_parameters_fail_when_the_task_is_built(parameters, message):
    with pytest.raises(InputError, match=message):
        tasks.topk(**DEMO | parameters)


def test_one_task_yields_the_distance_and_shows_facts_and_reference(server):
    log = run(tasks.topk(k=2, data="demo"), epochs=2)
    assert len(server.prompts) == 2 * 2 * 2  # problems, replicates, and a reference for each
    assert {(r["temperature"], r["seed"], len(r["messages"])) for r in server.requests} == {
        (0, 1, 1),
        (0, 2, 1),
    }
    for sample in log.samples:
        assert len(facts_in(sample.messages[0].text)) == 2
        lexical, semantic = sample.scores["graph_use"], sample.scores["semantic_distance"]
        assert lexical.value["trr"] == 1 > lexical.value["trr_ref"]
        assert lexical.answer == sample.output.completion
        assert lexical.explanation.count("✓") == 2
        assert 0 < semantic.value["d_sem"] < 1
        reference = sample.store["whichfacts"]["reference"]["text"]
        assert reference in {echo(p) for p in server.prompts if len(facts_in(p)) > 8}
        assert "Full-graph reference" in semantic.explanation


def test_separate_runs_share_the_reference_unless_the_cache_is_off(server):
    run(tasks.topk(k=1, **DEMO))
    run(tasks.topk(k=2, **DEMO))
    assert len(server.prompts) == 6
    run(tasks.topk(k=2, cache=False, **DEMO))
    assert len(server.prompts) == 10
    run(tasks.topk(k=2, **DEMO), max_tokens=9)
    assert [request["max_tokens"] for request in server.requests[10:]] == [9] * 4


def test_a_task_file_takes_relative_paths_and_a_users_template(server, tmp_path, monkeypatch):
    (tmp_path / "rows.jsonl").write_text('{"question": "Who?", "triples": [["a", "knows", "b"]]}')
    (tmp_path / "prompt.txt").write_text("{question}\n{facts}")
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/topk.py").write_text((ROOT / "tasks/topk.py").read_text())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PWD", str(tmp_path))
    given = {"data": "rows.jsonl", "prompt": "prompt.txt", "encoder": "none"}
    assert run("tasks/topk.py", task_args=given).status == "success"
    assert server.prompts == ["Who?\n- a knows: b"]


def test_rescoring_needs_no_model_and_updates_the_signature(server, tmp_path):
    server.answer = lambda prompt: " ".join(reversed(echo(prompt).split()))
    log = read_eval_log(run(tasks.baseline(**DEMO)).location)
    asked = len(server.prompts)
    again = [scorers.graph_use("exact"), scorers.semantic_distance()]
    write_eval_log(score(log, again, action="append", model="none/none"), tmp_path / "again.eval")
    trials = read_trials(tmp_path / "again.eval")
    assert len(server.prompts) == asked
    assert trials.signature["matcher"] == "exact"
    assert (trials.table["trr"] < trials.table["ktc"]).all()
    assert (trials.table["d_sem"] == 0).all()


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("  ", "empty"),
        (("<think>the anode, or", "length"), "empty"),
        (("", "content_filter"), "blocked"),
        (failure(400, "This model's maximum context length is 8 tokens"), "overflow"),
        (failure(400, "malformed"), "error"),
    ],
)
def test_a_failed_reply_is_unscored_with_its_reason(server, answer, status):
    server.answer = lambda prompt: answer
    log = run(tasks.baseline(data="demo"))
    for result in log.samples[0].scores.values():
        assert result.reason == status
        assert all(map(isnan, result.value.values()))
    assert set(read_trials(log.location).table["status"]) == {status}


def test_a_task_leaves_the_collector_as_it_found_it(server):
    before, during = gc.get_threshold(), []
    server.answer = lambda prompt: during.append(gc.get_threshold()[0]) or "Zinc."
    run(tasks.baseline(**DEMO))
    assert (set(during), gc.get_threshold()) == ({50_000}, before)


def test_a_retry_obtains_the_replies_that_failed(server):
    server.answer = lambda prompt: failure(400) if server.prompts[1:] else echo(prompt)
    log = run(tasks.topk(**DEMO), max_connections=1)
    server.answer = echo
    (again,) = eval_retry(log)
    assert list(read_trials(again.location).table["status"]) == ["ok", "ok"]
    assert all(sample.store["whichfacts"]["reference"]["text"] for sample in again.samples)


def test_a_task_runs_end_to_end_on_inspects_mock_model():
    output = ModelOutput.from_content("mockllm/model", "Coat the cathode.")
    output.usage = ModelUsage()
    mock = {"custom_outputs": [output] * 2}
    (log,) = eval(tasks.topk(**DEMO), model="mockllm/model", model_args=mock, limit=1)
    assert list(read_trials(log.location).table["output"]) == ["Coat the cathode."]


@pytest.mark.parametrize("marked", ["<think>{}</think>", "{}\n</think>\n", "[THINK]{}[/THINK]"])
def test_reasoning_is_not_the_answer_and_truncation_is_flagged(server, marked):
    server.answer = lambda prompt: (marked.format(echo(prompt)) + " Unclear", "length")
    table = read_trials(run(tasks.baseline(**DEMO)).location).table
    assert set(zip(table["output"], table["trr"], table["truncated"], strict=True)) == {
        ("Unclear", 0, True)
    }


def test_a_failed_reference_leaves_the_distance_unscored_and_the_rest_scored(server):
    server.answer = lambda prompt: "" if len(facts_in(prompt)) > 8 else echo(prompt)
    table = read_trials(run(tasks.topk(data="demo")).location).table
    assert table["d_sem"].isna().all()
    assert (table["trr"] == 1).all()


def test_sampling_repeats_one_prompt_at_a_temperature_with_new_seeds(server):
    run(tasks.sampling(**DEMO))
    assert len(set(server.prompts)) == 2
    assert sorted((r["temperature"], r["seed"]) for r in server.requests) == [
        (0.7, seed) for seed in (1, 1, 2, 2, 3, 3)
    ]


ENTRY_POINT = """
import sys, inspect_ai
before = set(sys.modules)
import whichfacts._registry
print(*sorted(set(sys.modules) - before))
from inspect_ai._util.registry import registry_find, registry_info
ours = registry_find(lambda info: True)
print(*(registry_info(own).name for own in ours if own.__module__.startswith("whichfacts")))
"""


def test_the_entry_point_registers_everything_and_imports_next_to_nothing():
    output = subprocess.check_output([sys.executable, "-c", ENTRY_POINT], text=True)
    imported, registered = (set(line.split()) for line in output.splitlines())
    assert {name for name in imported if name.partition(".")[0] not in sys.stdlib_module_names} == {
        "whichfacts",
        "whichfacts._registry",
        "whichfacts.core",
        "whichfacts.core.errors",
    }
    in_logs = {"of_a_folder", "subgraph"}  # which `inspect eval-retry` and `inspect score` look up
    names = {name.rpartition("/")[2] for name in registered}
    assert names == {path.stem for path, _ in FILES} | in_logs
