"""Facts reach any solver, and any scorer's numbers reach the results."""

import json
import runpy

import pytest
from inspect_ai import eval, score
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import Score, includes, mean, scorer
from inspect_ai.solver import (
    chain,
    chain_of_thought,
    generate,
    self_critique,
    solver,
    system_message,
    use_tools,
)
from inspect_ai.tool import tool
from servers import echo, facts_in

import whichfacts
from whichfacts._registry import topk
from whichfacts.experiments.extensions import fingerprint
from whichfacts.experiments.solvers import answer_with_facts

SOLVER = """
from inspect_ai.solver import chain, generate, solver, system_message

@solver
def french():
    return chain(system_message("Reply in French."), generate())
"""
SCRIPT = """
from inspect_ai.solver import solver
LIMIT = 4
SHOTS = [{"user": "Hm"}]

def shout(text):
    return text.upper()

@solver
def loud():
    async def solve(state, generate):
        state.user_prompt.text += "".join(shout(shot["user"]) for shot in SHOTS)
        return await generate(state)
    return solve
"""
SCORER = """
from inspect_ai.scorer import Score, mean, scorer

@scorer(metrics=[mean()])
def brevity():
    async def score(state, target):
        return Score(value=len(state.output.completion))
    return score
"""


def run(own, **options):
    task = topk(k=2, data="demo", encoder="none")
    return eval(task, model="vllm/planted", solver=own, limit=1, **options)[0]


def texts(request):
    return [message["content"] for message in request["messages"]]


@pytest.fixture
def run_study(server, tmp_path):
    def run(**options):
        small = {"data": "demo", "limit": 1, "encoder": "none", "conditions": ["keep:semantic:2"]}
        return whichfacts.run_study(model="vllm/planted", out=tmp_path / "out", **small | options)

    return run


@pytest.mark.parametrize("last", [generate, answer_with_facts])
def test_a_chain_sends_what_its_log_shows(server, last):
    log = run(chain(system_message("Reply in French."), chain_of_thought(), last()))
    assert log.plan.steps[0].solver.endswith("show_facts")
    shown = [message.text for message in log.samples[0].messages[:-1]]
    assert shown in map(texts, server.requests)
    assert (shown[0], len(facts_in(shown[1]))) == ("Reply in French.", 2)
    for request in server.requests:
        assert texts(request)[0] == "Reply in French."
        assert "step-by-step" in texts(request)[1]
        assert (request["temperature"], request["seed"]) == (0, 1)
    if last is answer_with_facts:
        assert len(facts_in(texts(server.requests[-1])[1])) > 8


def test_plain_generate_gets_the_facts_and_is_comparable_with_our_solver(server, tmp_path):
    run(generate())
    assert [len(facts_in(prompt)) for prompt in server.prompts] == [2]
    run(None)
    assert list(whichfacts.read_trials(tmp_path / "logs").table["trr"]) == [1]


def test_a_solver_that_passes_the_facts_by_has_shown_none(server):
    @solver
    def question_only():
        async def solve(state, generate):
            state.user_prompt.text = state.input_text
            return await generate(state)

        return solve

    row = whichfacts.read_trials(run(question_only()).location).table.iloc[0]
    assert (row["n_facts"], row["context_tokens"], row["shown"]) == (0, 0, "")


def test_trials_of_two_solvers_are_never_pooled(run_study, tmp_path):
    run_study()
    run(chain(answer_with_facts(), self_critique()), log_dir=str(tmp_path / "out"))
    with pytest.raises(whichfacts.InputError, match=r"solver: .*self_critique"):
        whichfacts.read_trials(tmp_path / "out")


def test_a_study_runs_every_call_of_a_solver_once_for_trials_and_references(
    run_study, server, tmp_path
):
    server.answer = lambda prompt: f"{len(prompt)}" if "ritique" in prompt else echo(prompt)
    own = {
        "solver": [generate(), self_critique()],
        "conditions": ["keep:semantic:2", "keep:random:99"],
    }
    table = run_study(**own).trials.table
    sent = [json.dumps(request) for request in server.requests]
    assert len(sent) == len(set(sent)) == 3 * 2 * 3  # distinct prompts, replicates, calls
    assert table["output"].str.isdigit().all()
    full = table[table["condition"] == "full"].set_index("replicate")["output"]
    for path in (tmp_path / "out").glob("*.eval"):
        for sample in read_eval_log(path).samples:
            assert sample.store["whichfacts"]["reference"]["text"] == full[sample.epoch]
    (tmp_path / "out/replies.jsonl").unlink()
    assert len(run_study(**own, replicates=3).trials.table) == 4 * 3
    assert len(server.requests) == 3 * 3 * 3


def test_a_solver_that_samples_twice_gets_two_draws(run_study, server):
    @solver
    def twice():
        async def solve(state, generate):
            await get_model().generate(state.messages, config=GenerateConfig(temperature=1))
            return await generate(state, temperature=1)

        return solve

    run_study(solver=twice(), conditions=["full"], replicates=1)
    assert sorted((r["temperature"], r["seed"]) for r in server.requests) == [
        (1, 1),
        (1, 1),
        (1, 1001),
        (1, 1001),
    ]


def test_tool_calls_are_made_and_replayed(run_study, server, tmp_path):
    @tool
    def look_up():
        async def execute():
            """Looks it up."""
            return "walnut"

        return execute

    call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    server.answer = lambda p: "Walnut." if p == "walnut" else ({"tool_calls": [call]}, "tool_calls")
    for _ in range(2):
        result = run_study(solver=[use_tools(look_up()), generate()], replicates=1)
        assert list(result.trials.table["output"]) == ["Walnut."] * 3
        assert len(server.requests) == 3 * 2
        for log in (tmp_path / "out").glob("*.eval"):
            log.unlink()


def test_a_solver_file_resumes_and_its_edit_is_noticed(study, server, write):
    flags = "--experiment", "baseline", "--limit", 1, "--solver", write("own.py", SOLVER)
    for _ in range(2):
        study(*flags)
    write("own.py", SOLVER.replace("French", "Portuguese"))
    study(*flags)
    languages = [texts(request)[0] for request in server.requests]
    assert languages == ["Reply in French."] * 4 + ["Reply in Portuguese."] * 4


def test_a_scorer_file_is_added_without_a_request_and_its_edit_is_noticed(study, server, write):
    flags = "--experiment", "baseline", "--limit", 1
    study(*flags)
    trials = study(*flags, "--scorer", write("own.py", SCORER))
    assert list(trials["brevity"]) == list(trials["output"].str.len())
    trials = study(
        *flags, "--scorer", write("own.py", SCORER.replace("=len", "=-len")) + "@brevity"
    )
    assert list(trials["brevity"]) == list(-trials["output"].str.len())
    assert len(server.prompts) == 4


@pytest.mark.parametrize(
    ("old", "new", "noticed"),
    [("LIMIT = 4", "LIMIT = 5", False), ('"Hm"', '"Oh"', True), ("upper", "lower", True)],
    ids=["elsewhere in its script", "a list that it uses", "a function that it calls"],
)
def test_a_solver_is_known_by_what_it_uses(write, old, new, noticed):
    one, other = (
        fingerprint(runpy.run_path(write(f"{name}.py", code))["loud"]())
        for name, code in (("one", SCRIPT), ("other", SCRIPT.replace(old, new)))
    )
    assert (one != other) == noticed


def test_appended_scores_become_columns_whatever_their_shape(server):
    @scorer(metrics={"*": [mean()]})
    def shape():
        async def score(state, target):
            value = {"long": True, "half": 0.5, "grade": "P", "tone": "dry", "none": None}
            return Score(value=value, metadata={"signature": "nrefs:1"})

        return score

    log = read_eval_log(run(None).location)
    write_eval_log(score(log, [shape(), includes()], action="append", model="none/none"))
    row = whichfacts.read_trials(log.location).table.iloc[0]
    own = row.filter(regex="shape|includes").to_dict()
    assert own == {"shape_long": 1, "shape_half": 0.5, "shape_grade": 0.5, "includes": 0}
