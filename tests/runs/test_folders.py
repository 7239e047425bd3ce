"""A folder keeps the user's files, one run at a time, and each model's replies apart."""

import json
import re
import sys
from pathlib import Path

import boto3
import pytest
from moto.server import ThreadedMotoServer
from s3fs import S3FileSystem
from servers import ModelServer

from whichfacts import InputError
from whichfacts.cli import main
from whichfacts.core.files import check_outputs
from whichfacts.models.journal import Journal
from whichfacts.models.registry import ModelSpec
from whichfacts.models.requests import Decoding, server_of
from whichfacts.runs import folder as folders
from whichfacts.runs import progress
from whichfacts.runs.folder import Folder
from whichfacts.runs.read_logs import list_logs, read_trials

STORED = Path(__file__).parents[1] / "stored"
SMALLEST = "--experiment", "baseline", "--limit", 1, "--replicates", 1
JOURNALS = "replies.jsonl", "replies.likelihood.jsonl", ".lock"
RESULTS = "trials.csv", "results.json", "report.html"
EXPLAINED = "explanations.jsonl", "pruned.jsonl", "report.html"


@pytest.fixture
def run(server, write, tmp_path):
    """Runs a command on three depots into `run.out`, and gives its exit code."""
    rows = (
        {"id": f"d{n}", "question": f"What is in depot {n}?", "answers": ["zinc"], "triples": facts}
        for n in range(3)
        for facts in [[[f"depot {n}", "keeps", "zinc"], [f"depot {n}", "is painted", "green"]]]
    )

    def command(name, *flags):
        model = [] if "--model" in flags else ["--model", "vllm/planted"]
        usual = [*model, "--data", command.data, "--encoder", "none", "--out", command.out]
        return main([name, *map(str, [*usual, *flags])])

    server.answer = lambda prompt: "zinc" if "zinc" in prompt else "I do not know."
    command.data = write("depots.jsonl", "\n".join(map(json.dumps, rows)))
    command.out = tmp_path / "out"
    return command


@pytest.fixture
def rival():
    other = ModelServer(lambda prompt: "gravel")
    yield other
    other.stop()


def counts(capsys):
    found = re.search(r"(\d+) requests sent, (\d+) stored replies reused", capsys.readouterr().err)
    return int(found[1]), int(found[2])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((command, name) for command in ("study", "budget") for name in (*RESULTS, *JOURNALS)),
        *(("explain", name) for name in (*EXPLAINED, *JOURNALS)),
    ],
)
def test_a_users_file_is_named_and_kept_before_any_request(
    run, server, write, capsys, command, name
):
    write(f"out/{name}", '{"mine": 1}\n')
    assert run(command) == 2
    assert f"{name}, which whichfacts did not write" in capsys.readouterr().err
    assert contents(run.out) == {run.out / name: b'{"mine": 1}\n'}
    assert server.requests == []


def test_what_prune_printed_is_not_taken_for_what_explain_wrote(run, write, capsys):
    main(["prune", "--data", run.data, "--selector", "order", "-k", "1"])
    write("out/pruned.jsonl", printed := capsys.readouterr().out)
    assert run("explain") == 2
    assert (run.out / "pruned.jsonl").read_text() == printed


def test_a_file_of_ours_is_kept_while_it_is_an_input_by_any_name(write, tmp_path):
    ours = write("out/trials.csv", (STORED / "2/study/trials.csv").read_bytes())
    (tmp_path / "link.csv").symlink_to(ours)
    with pytest.raises(InputError, match="an input"):
        check_outputs([ours], ["--data", str(tmp_path / "link.csv"), "no file " * 100])


def test_every_release_s_files_are_ours_and_so_is_a_journal_cut_anywhere(tmp_path):
    stored = [
        path for name in {*RESULTS, *EXPLAINED, *JOURNALS} for path in STORED.glob(f"*/*/{name}")
    ]
    assert len(stored) > 15
    check_outputs(stored)
    Journal(path := tmp_path / "replies.jsonl").put("key", ["text", "stop"])
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        check_outputs([path])


def test_a_report_replaces_only_its_own_files(tmp_path, write, capsys):
    command = ["report", str(STORED / "2/study"), "--out", str(tmp_path / "out")]
    exports = [word for format_ in ("tex", "svg") for word in ("--export", format_)]
    assert main([*command, *exports]) == main([*command, *exports]) == 0
    for pattern in ("figures/*.svg", "tables/*.tex", "results.json"):
        mine = max((tmp_path / "out").glob(pattern))
        mine.write_text("mine")
        assert main([*command, *exports]) == 2
        assert mine.name in capsys.readouterr().err
        assert mine.read_text() == "mine"


@pytest.mark.parametrize("command", ["study", "budget"])
def test_the_files_that_people_share_name_no_folder_of_the_users(run, command, tmp_path):
    flags = SMALLEST if command == "study" else ("--selector", "order", "-k", 1)
    assert run(command, *flags) == 0
    for name in RESULTS:
        assert tmp_path.name not in (run.out / name).read_text()
    assert json.loads((run.out / "results.json").read_text())["origin"]["source"] == "depots.jsonl"


def test_a_study_stays_out_of_the_folder_of_a_search(run, capsys):
    assert run("budget", "--selector", "order", "-k", 1) == 0
    before = contents(run.out)
    assert run("study", *SMALLEST) == 2
    assert "holds a budget search" in capsys.readouterr().err
    assert contents(run.out) == before


def test_a_scorers_column_is_dropped_only_on_request(study, capsys):
    study(*SMALLEST, "--scorer", "includes")
    assert "includes" in study(*SMALLEST, "--scorer", "match", code=2)
    assert "includes is no longer named" in capsys.readouterr().err
    assert "includes" not in study(*SMALLEST, "--scorer", "match", "--replace")


def test_a_selector_is_replaced_only_on_request_and_its_results_notice(run, write, capsys):
    stored = json.loads((STORED / "selector-1.json").read_text())
    selector = write("mine.json", json.dumps(stored))
    assert main(["learn", "--data", run.data, "--out", selector]) == 2
    assert "--replace" in capsys.readouterr().err

    flags = "--selector", selector, "-k", 1
    assert run("budget", *flags) == 0
    assert read_trials(run.out).notices == ()
    write("mine.json", json.dumps(stored | {"pairs": {}}))
    assert [notice.code for notice in read_trials(run.out).notices] == ["changed_selector"]
    assert run("budget", *flags) == 0
    assert read_trials(run.out).notices == ()


def test_explaining_fewer_problems_keeps_the_earlier_explanations(run, server, capsys):
    def outputs(folder):
        return [(folder / name).read_bytes() for name in EXPLAINED[:2]]

    assert run("explain", "--signal", "text") == 0
    assert counts(capsys) == (len(server.requests), 0)
    before = outputs(run.out)
    assert run("explain", "--signal", "text", "--limit", 1) == 0
    assert counts(capsys) == (0, len(server.requests) / 3)
    assert outputs(run.out) == before

    assert run("explain", "--signal", "text", "--limit", 1, "--model", "vllm/second") == 0
    assert [output.count(b"\n") for output in outputs(run.out)] == [1, 1]
    assert outputs(run.out / "superseded") == before


def test_a_check_asks_afresh_and_keeps_what_was_stored(run, server, write, monkeypatch, capsys):
    entry = '[models.cached]\nmodel = "vllm/planted"\nconfig = { cache = true }'  # Inspect's own
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", entry))
    flags = "--selector", "order", "-k", 1
    run("budget", *flags)
    asked = len(server.requests)
    assert counts(capsys) == (asked, 0)
    run("budget", *flags)
    assert counts(capsys) == (0, asked)
    stored = {path: kept for path, kept in contents(run.out).items() if path.name not in RESULTS}

    server.answer = lambda prompt: "gravel"  # another model, behind the same name and address
    assert run("budget", *flags, "--check") == 1
    assert counts(capsys) == (len(server.requests) - asked, 0) != (0, 0)
    assert "gravel" in (run.out / "trials.csv").read_text()
    assert stored.items() <= contents(run.out).items()
    assert "gravel" not in set(read_trials(run.out).table["output"])


def test_another_server_is_asked_and_the_first_one_s_replies_come_back(
    study, server, rival, monkeypatch, capsys
):
    first = study(*SMALLEST)
    (study.out / "replies.jsonl").unlink()  # as on another machine: the logs know the server too
    monkeypatch.setenv("VLLM_BASE_URL", f"{rival.url}/v1")
    capsys.readouterr()
    assert set(study(*SMALLEST)["output"]) == {"gravel"}
    assert counts(capsys) == (len(rival.requests), 0) == (2, 0)
    monkeypatch.setenv("VLLM_BASE_URL", f"{server.url}/v1")
    assert study(*SMALLEST).equals(first)
    assert counts(capsys) == (0, 2)


def test_two_entries_of_one_model_string_do_not_share_replies(
    study, server, rival, write, monkeypatch
):
    entries = (
        f'[models.{name}]\nmodel = "vllm/planted"\nbase_url = "{own.url}/v1"\n'
        for name, own in {"a": server, "b": rival}.items()
    )
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", "".join(entries)))
    trials = study(*SMALLEST, "--model", "a", "--model", "b")
    assert list(trials["output"] == "gravel") == list(trials["model"] == "b")
    assert len(server.requests) == len(rival.requests) == 2


@pytest.mark.parametrize(
    ("model", "variable", "one", "other", "changed"),
    [
        ("openai/m", "OPENAI_BASE_URL", "http://a/v1", "http://b/v1", True),
        ("openai/azure/m", "AZURE_OPENAI_ENDPOINT", "http://a", "http://b", True),
        ("openai-api/my-lab/m", "MY_LAB_BASE_URL", "http://a", "http://b", True),
        ("google/m", "INSPECT_EVAL_MODEL_BASE_URL", "http://a", "http://b", True),
        ("vllm/m", "VLLM_DEFAULT_SERVER_ARGS", "{}", '{"revision": "v2"}', True),
        ("vllm/m", "VLLM_DEFAULT_SERVER_ARGS", "", '{"port": 9, "api-key": "new"}', False),
        ("vllm/m", "VLLM_BASE_URL", "http://me:old@a/v1", "http://me:new@a/v1/", False),
        ("vllm/openai/m", "OPENAI_BASE_URL", "http://a", "http://b", False),
    ],
)
def test_what_chooses_the_model_is_seen_to_change(
    monkeypatch, model, variable, one, other, changed
):
    monkeypatch.setenv(variable, one)
    before = server_of(model, None, {})
    monkeypatch.setenv(variable, other)
    assert (server_of(model, None, {}) != before) == changed


def test_an_older_journal_serves_the_first_server_that_asks_and_no_address_is_stored(write):
    path = Path(write("replies.jsonl", (STORED / "2/study/replies.jsonl").read_bytes()))
    first, second = (
        Decoding.of_spec(ModelSpec("m", "vllm/m", base_url=f"http://{host}/v1?key=hunter2"))
        for host in "ab"
    )
    assert first.within(Journal(path)).key("?", 1) == first.key("?", 1)
    Journal(path).put_server(first.identity, first.server)
    assert first.within(Journal(path)).key("?", 1) == first.key("?", 1)
    assert second.within(Journal(path)).key("?", 1) != first.key("?", 1)
    assert "hunter2" not in path.read_text() + str(second.within(Journal(path)).settings)


STYLED = """
import importlib, string
from pathlib import Path
from inspect_ai.solver import solver

FILE = Path(__file__).with_name("house_style.py")
LOADED = {on_loading}

@solver
def styled():
    async def solve(state, generate):
        state.user_prompt.text += {on_solving}
        return await generate(state)
    return solve
"""


@pytest.mark.parametrize(
    ("on_loading", "on_solving"),
    [
        ("None", "FILE.read_text()"),
        ("string.Template(Path(FILE.name).read_text())", "LOADED.substitute()"),
        ("importlib.import_module('house_style')", "LOADED.__doc__"),
    ],
    ids=["as it solves", "as it loads", "a module"],
)
def test_an_edit_of_a_file_that_the_solver_reads_is_noticed(
    study, server, write, monkeypatch, on_loading, on_solving
):
    source = STYLED.format(on_loading=on_loading, on_solving=on_solving)
    flags = *SMALLEST, "--solver", write("styled.py", source)
    monkeypatch.syspath_prepend(Path(write("house_style.py", '" Be brief. "')).parent)
    study(*flags)
    logs = list_logs(str(study.out))
    study(*flags)
    assert (list_logs(str(study.out)), len(server.prompts)) == (logs, 2)
    write("house_style.py", '" Be thorough. "')
    sys.modules.pop("house_style", None)  # as in a new process
    study(*flags)
    assert ["Be thorough." in prompt for prompt in server.prompts[2:]] == [True] * 2


@pytest.fixture
def prefix(monkeypatch):
    store = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    store.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{store.get_host_and_port()[1]}")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "loopback-only")
    S3FileSystem.clear_instance_cache()  # each remembers its endpoint
    boto3.resource("s3").create_bucket(Bucket="locks")
    yield Folder("s3://locks/one")
    S3FileSystem.clear_instance_cache()
    store.stop()


def test_a_second_machine_is_turned_away_unless_the_first_is_dead(prefix, tmp_path, monkeypatch):
    def enters(machine):
        monkeypatch.setenv("INSPECT_CACHE_DIR", str(tmp_path / machine))
        try:
            with prefix.locked():
                return True
        except InputError as error:
            assert "Another study is running" in str(error)
            return False

    assert enters("first")
    with prefix.locked():
        assert not enters("second")
        (lease,) = S3FileSystem().find("locks/one")
    assert enters("second")

    S3FileSystem().pipe_file(lease, b"")  # as `kill -9` leaves it
    assert not enters("second")
    with monkeypatch.context() as later:
        later.setattr(folders, "LEASE_SECONDS", 0)
        assert enters("second")
    assert enters("first")


def test_a_log_gets_a_few_lines_of_progress_and_none_twice(capsys):
    with progress.status_line():
        for n in range(200):
            progress.show(f"{n // 2 + 1} problems")
    with progress.progress_bar("m", 100, "trials") as advance:
        for _ in range(100):
            advance()
    assert capsys.readouterr().err.splitlines() == [
        *(f"{2**n} problems" for n in range(7)),
        *(f"m: {n}/100 trials" for n in (25, 50, 75, 100)),
    ]


def test_a_terminal_gets_one_line_of_progress(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress.status_line():
        for n in range(20):
            progress.show(f"{n} problems [open]")
    shown = capsys.readouterr().err
    assert "19 problems [open]" in shown
    assert shown.count("\n") == 1
