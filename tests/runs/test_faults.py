"""Whatever happens to a study, it ends with the results of an undisturbed one."""

import errno
import os
import signal
import threading
import time
from collections import Counter
from itertools import count
from pathlib import Path

import processes
import pytest
from servers import echo, failure

from whichfacts.runs.folder import Folder

FLAGS = "--condition", "random", "--condition", "sparse", "--max-connections", 2
REQUESTS = 3 * 4 * 2


@pytest.fixture(scope="module")
def undisturbed(first_study):
    return (first_study(*FLAGS) / "trials.csv").read_bytes()


def finish(study):
    study(*FLAGS)
    return (study.out / "trials.csv").read_bytes()


def on_request(server, actions):
    """Have the n-th request run `actions[n]`, and answer with its result if it has one."""
    counter = count(1)
    server.answer = lambda prompt: actions.get(next(counter), lambda: None)() or echo(prompt)


@pytest.mark.parametrize(
    ("sent", "at", "code", "on_ctrl_c"),
    [
        (signal.SIGKILL, 11, -9, signal.default_int_handler),
        (signal.SIGINT, 17, 130, signal.default_int_handler),
        (signal.SIGTERM, 5, 130, signal.default_int_handler),
        (signal.SIGTERM, 5, 130, signal.SIG_IGN),
    ],
    ids=["kill -9", "ctrl-c", "terminate", "terminate a script's background job"],
)
def test_an_ended_process_repeats_only_requests_in_flight(
    study, server, undisturbed, tmp_path, sent, at, code, on_ctrl_c
):
    words = f"study --model vllm/planted --data demo --limit 3 --encoder none --out {study.out}"
    stopped = threading.Event()

    def interrupt():
        os.kill(process.pid, sent)
        stopped.wait(60)

    on_request(server, {at: interrupt, at + 1: lambda: stopped.wait(60) and None})
    errors = tmp_path / "errors.txt"
    process = processes.command([*words.split(), *FLAGS], errors, on_ctrl_c)
    process.start()
    process.join(120)
    process.kill()
    stopped.set()
    assert (process.exitcode, "Traceback" in errors.read_text()) == (code, False)
    server.answer = echo
    assert finish(study) == undisturbed
    assert REQUESTS < len(server.prompts) <= REQUESTS + 2


def test_rate_limits_server_errors_and_time_outs_are_retried(study, server, undisturbed):
    on_request(server, {2: lambda: failure(429), 3: lambda: failure(500), 9: lambda: time.sleep(4)})
    study(*FLAGS, "--timeout", 3)
    assert (study.out / "trials.csv").read_bytes() == undisturbed
    assert len(server.prompts) == REQUESTS + 3


def test_a_study_waits_for_a_server_that_restarts(study, server, undisturbed):
    def restart():
        server.stop()
        threading.Timer(3, server.start).start()

    on_request(server, {7: restart})
    assert finish(study) == undisturbed
    assert len(server.prompts) <= REQUESTS + 2


def test_a_server_that_stays_down_stops_the_study_until_it_is_back(
    study, server, undisturbed, monkeypatch, capsys
):
    monkeypatch.setenv("WHICHFACTS_PATIENCE", "0")
    on_request(server, {7: server.stop})
    study(*FLAGS, code=1)
    assert "the same command resumes" in capsys.readouterr().err
    server.start()
    assert finish(study) == undisturbed
    assert len(server.prompts) <= REQUESTS + 2


@pytest.mark.parametrize("torn", ["replies.jsonl", "*.eval"])
def test_the_journal_and_the_logs_are_rebuilt_from_each_other(study, server, undisturbed, torn):
    study("--condition", "random")
    for path in study.out.glob(torn):
        os.truncate(path, path.stat().st_size // 3)
    assert finish(study) == undisturbed
    assert len(server.prompts) == REQUESTS


def test_a_full_disk_stops_the_requests_and_damages_nothing(
    study, server, undisturbed, monkeypatch, capsys
):
    real_open = Path.open

    def open_until_full(path, mode="r", *args, **kwargs):
        if mode == "ab" and len(server.prompts) > 8:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_until_full)
        study(*FLAGS, code=1)
    assert "No space left on device" in capsys.readouterr().err
    assert len(server.prompts) <= 8 + 4
    assert finish(study) == undisturbed
    assert max(Counter(server.prompts).values()) <= 3


def test_results_are_replaced_whole_or_not_at_all(study, monkeypatch, capsys):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before, files = finish(study), set(study.out.iterdir())
    monkeypatch.setattr(os, "fsync", full)
    study(*FLAGS, code=1)
    assert "No space left on device" in capsys.readouterr().err
    assert ((study.out / "trials.csv").read_bytes(), set(study.out.iterdir())) == (before, files)


def test_a_second_study_on_the_folder_is_turned_away(study, server, capsys):
    with Folder(str(study.out)).locked():
        study(*FLAGS, code=2)
    assert "Another study is running" in capsys.readouterr().err
    assert server.prompts == []
