import json
import re
from pathlib import Path

import pytest
from inspect_ai import eval_retry
from inspect_ai.log import read_eval_log
from servers import echo, facts_in, failure

from whichfacts import InputError
from whichfacts.runs.read_logs import read_trials

BASELINE = "--experiment", "baseline"
FULL_AGAIN = "--condition", "keep:random:99"  # the same prompt as `full`


def sent(server):
    """The requests since the last call."""
    requests = [json.dumps(request, sort_keys=True) for request in server.requests]
    server.requests.clear()
    return requests


def predicted(study, capsys, *flags):
    capsys.readouterr()
    study(*flags, "--dry-run")
    return sum(map(int, re.findall(r"(\d+) requests", capsys.readouterr().out)))


def test_the_quick_preset_writes_a_row_per_output(study, capsys):
    trials = study("--limit", 2, "--encoder", "minilm")
    assert len(trials) == 2 * 15 * 2
    means = trials.groupby("condition")[["trr", "ktc_ref", "d_sem"]].mean()
    assert means.loc["full"].tolist() == [1, 1, 0]
    assert means.loc["none"].isna().tolist() == [True, False, False]
    assert means.loc["random", "ktc_ref"] < 0.5
    assert "keep:novelty:4" in capsys.readouterr().out


def test_a_contrast_alone_runs_its_two_conditions_and_the_baseline(study):
    trials = study("--contrast", "keep:novelty:3", "shuffled")
    assert set(trials.condition) == {"none", "full", "keep:novelty:3", "shuffled"}


def test_the_paper_preset_sends_each_distinct_request_once_as_predicted(study, server, capsys):
    flags = "--preset", "paper", "--limit", 1, "--replicates", 1
    expected = predicted(study, capsys, *flags)
    assert not study.out.exists()
    trials = study(*flags)
    requests = sent(server)
    assert len(requests) == len(set(requests)) == expected < len(trials)
    assert trials["condition"].nunique() > 110


def test_the_replication_preset_takes_a_third_and_leads_with_the_claims(study, server, capsys):
    flags = "--preset", "replication", "--limit", 1
    expected = predicted(study, capsys, *flags)
    for replicates in (1, 2):
        both = "--replicates", replicates
        whole = predicted(study, capsys, *flags, *both, "--preset", "paper")
        assert 3 * predicted(study, capsys, *flags, *both) <= whole
    study(*flags)
    assert len(sent(server)) == expected
    assert capsys.readouterr().out.splitlines()[1].startswith("Which of the paper's claims hold?")
    results = json.loads((study.out / "results.json").read_text())
    assert "missing_trials" not in {notice["code"] for notice in results["audit"]}
    verdicts = [row["verdict"] for row in results["replication"]]
    assert verdicts == ["undecided"] * 13 + ["not_run"] * 2


def test_the_baseline_is_finished_before_anything_else_is_asked(study, server):
    study("--condition", "keep:semantic:1", "--condition", "sparse", "--max-connections", 2)
    sizes = [len(facts_in(prompt)) for prompt in server.prompts]
    assert not {1, 5} & set(sizes[:12]) and set(sizes[12:]) == {1, 5}


def test_a_temperature_is_sent_with_every_request_and_the_study_resumes(study, server):
    flags = "--condition", "full+sampled", "--temperature", 0.3, "--limit", 1
    study(*flags)
    assert [request["temperature"] for request in server.requests] == [0.3] * 7
    assert "--temperature 0.3" in " ".join(read_trials(study.out).rerun)
    sent(server)
    study(*flags)
    study("--temperature", -1, code=2)
    assert not sent(server)


@pytest.mark.parametrize(
    ("more", "new_requests"),
    [
        ((), 0),
        (FULL_AGAIN, 0),
        (("--max-connections", 2), 0),
        (("--matcher", "exact"), 0),
        (("--limit", 4), 2 * 2),
        (("--replicates", 3), 3 * 2),
        (("--experiment", "ontology"), 3 * 2 * 2),
        (("--model", "vllm/planted", "--model", "vllm/second"), 3 * 2 * 2),
        (("--max-tokens", 50), 3 * 2 * 2),
        (("--prompt", "{question}\n\n{facts}"), 3 * 2 * 2),
    ],
)
def test_a_rerun_sends_only_what_is_new(study, server, capsys, more, new_requests):
    study(*BASELINE)
    first = sent(server)
    assert predicted(study, capsys, *BASELINE, *more) == new_requests
    trials = study(*BASELINE, *more)
    second = sent(server)
    assert len(second) == new_requests
    assert not set(first) & set(second)
    assert not trials.duplicated(["model", "problem", "condition", "replicate"]).any()
    assert read_trials(study.out).notices == ()


def test_changed_data_never_meets_old_results(study, server, tmp_path):
    def run(city):
        rows = [("Ada", city), ("Alan", "Maida Vale")]
        lines = ({"id": s, "question": f"{s}?", "triples": [[s, "born in", o]]} for s, o in rows)
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return study(*BASELINE, "--data", tmp_path / "rows.jsonl", "--replicates", 1)

    run("Paris")
    sent(server)
    outputs = " ".join(run("London")["output"])
    assert "London" in outputs
    assert "Paris" not in outputs
    assert len(sent(server)) == 1
    assert "Paris" in " ".join(read_trials(study.out / "superseded").table["output"])


def test_an_error_is_retried_by_a_rerun_and_an_empty_reply_on_request(study, server):
    flags = *BASELINE, "--limit", 1, "--replicates", 1
    server.answer = lambda prompt: "" if prompt.startswith("Facts") else failure(400)
    assert list(study(*flags, code=1)["status"]) == ["empty", "error"]
    server.answer = echo
    assert list(study(*flags)["status"]) == ["empty", "ok"]
    assert list(study(*flags, "--retry-failed")["status"]) == ["ok", "ok"]
    assert len(server.prompts) == 4


def test_a_mistyped_setting_does_not_displace_results_that_it_would_not_make_again(
    study, server, capsys
):
    before = study("--condition", "sparse", "--limit", 1)
    sent(server)
    assert study(*BASELINE, "--limit", 1, "--max-tokens", 25, code=2).equals(before)
    assert "max_tokens: 256 vs 25" in capsys.readouterr().err
    assert (sent(server), list(study.out.glob("superseded"))) == ([], [])
    assert len(study(*BASELINE, "--limit", 1, "--max-tokens", 25, "--replace")) == 4
    sent(server)
    assert study("--condition", "sparse", "--limit", 1, "--max-tokens", 256).equals(before)
    assert sent(server) == []


def test_a_log_is_named_after_its_condition_and_says_how_it_is_retried(study, server):
    server.answer = lambda prompt: failure(401)
    study("--condition", "keep:novelty:4", "--limit", 1, code=1)
    logs = {read_eval_log(path).eval.task: path for path in study.out.glob("*.eval")}
    assert set(logs) == {"none", "full", "keep:novelty:4"}
    assert read_eval_log(logs["full"]).plan.steps[0].solver.endswith("trial_and_reference")
    assert "_keep-novelty-4_" in logs["keep:novelty:4"].name
    with pytest.raises(InputError, match="Run the command that made it again"):
        eval_retry(str(logs["full"]))


def test_shards_merge_into_the_results_of_one_run(study, tmp_path):
    flags = "--condition", "random", "--encoder", "minilm"
    study(*flags)
    for shard in (1, 2):
        study(*flags, "--shard", f"{shard}/2", "--out", tmp_path / f"shards/{shard}")
    whole, merged = read_trials(study.out), read_trials(tmp_path / "shards")
    assert len(read_trials(tmp_path / "shards/2").table) == 1 * 3 * 2
    assert merged.table.equals(whole.table)


def test_conditions_without_meaning_are_skipped_with_the_reason(study, tmp_path, capsys):
    (tmp_path / "rows.jsonl").write_text('{"question": "Who?", "triples": [["a", "knows", "b"]]}')
    trials = study("--experiment", "ontology", "--data", tmp_path / "rows.jsonl")
    assert set(trials["condition"]) == {"none", "full"}
    assert "skipping t1: the general domain has no coarse" in capsys.readouterr().err
    assert [notice.code for notice in read_trials(study.out).notices] == ["skipped"] * 2


def test_the_dry_run_prices_a_listed_model_without_its_key(study, capsys):
    study("--model", "gemini-2.5-flash", *BASELINE, "--limit", 24, "--dry-run")
    printed = capsys.readouterr().out
    tokens = int(re.search(r"about (\d+) input", printed)[1])
    assert f"${(tokens * 0.30 + 96 * 1280 * 2.50) / 1e6:.2f}" in printed


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--model", "mistral7b"), "Did you mean 'mistral-7b'"),
        (("--model", "vllm/planted", "--model", "nowhere/model"), "nowhere"),
        (("--model", "vllm/planted", "--model", "gemini-2.5-flash"), "GOOGLE_API_KEY"),
        (("--model", "vllm/planted", "--model", "openai-api/local/m"), "LOCAL_API_KEY"),
        (("--experiment", "top"), "Unknown experiment"),
        (("--condition", "keep:best:1"), "Unknown selector"),
        (("--solver", "absent.py"), "solver 'absent.py' cannot be loaded"),
        (("--scorer", "absent"), "scorer 'absent' cannot be loaded"),
        (("--contrast", "full", "nothing"), "Unknown condition"),
        (("--replicates", 0), "1 or more"),
        (("--limit", 0), "1 or more"),
        (("--shard", "3/2"), "I/N"),
        (("--data", "one.jsonl"), "only one"),
        (("--out", "one.jsonl"), "not a folder"),
    ],
)
def test_bad_input_is_one_message_before_any_request(
    study, server, capsys, monkeypatch, tmp_path, flags, message
):
    monkeypatch.chdir(tmp_path)
    Path("one.jsonl").write_text('{"question": "Who?", "triples": [["a", "knows", "b"]]}')
    study(*flags, code=2)
    error = capsys.readouterr().err
    assert message in error
    assert len([line for line in error.splitlines() if not line.startswith("note: ")]) == 1
    assert server.requests == []


def test_a_study_says_how_many_problems_its_limit_needs(study, capsys):
    flags = "--condition", "keep:novelty:2", "--max-loss", 10, "--limit", 1
    needs = (
        r"stay within 10 points of the full context, a candidate needs 3\d problems .* There is 1\."
    )
    study(*flags, "--dry-run")
    assert re.search(needs, capsys.readouterr().out)
    study(*flags)
    assert re.search(needs, capsys.readouterr().err)
