"""A vLLM server that the study starts, played by a script that is not on the `PATH`."""

import json
import os
import socket
import subprocess
import sys
import sysconfig
from itertools import pairwise
from pathlib import Path
from types import ModuleType

import psutil
import pytest
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import get_model

from whichfacts._registry import baseline
from whichfacts.runs.read_logs import read_trials

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="vLLM runs on Linux")

SMALL = "--limit", 2, "--experiment", "baseline"
SCRIPT = """#!{python}
import json, os, pathlib, sys, threading
sys.path.insert(0, {tests!r})
from servers import ModelServer, echo

launches = pathlib.Path({launches!r})
earlier = [json.loads(path.read_text())["pid"] for path in launches.iterdir()]
alive = [pid for pid in earlier if pathlib.Path(f"/proc/{{pid}}/exe").exists()]
record = {{"pid": os.getpid(), "words": sys.argv[1:], "others_alive": alive}}
record["key"] = os.environ.get("VLLM_API_KEY")
(launches / str(len(earlier))).write_text(json.dumps(record))
port = int(sys.argv[-1])
{body}
threading.Event().wait(120)
"""


@pytest.fixture
def vllm(server, tmp_path, monkeypatch):
    """Installs a `vllm` that runs some code, and gives the function that lists its launches."""
    launches, scripts, real = tmp_path / "launches", tmp_path / "bin", sysconfig.get_path
    launches.mkdir(), scripts.mkdir(), (tmp_path / "vllm.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("VLLM_BASE_URL")
    monkeypatch.setattr(
        sysconfig,
        "get_path",
        lambda n, *a, **k: str(scripts) if n == "scripts" else real(n, *a, **k),
    )

    def install(body):
        paths = {"python": sys.executable, "tests": str(Path(__file__).parents[1])}
        (scripts / "vllm").write_text(SCRIPT.format(launches=str(launches), body=body, **paths))
        (scripts / "vllm").chmod(0o755)
        return lambda: [json.loads(path.read_text()) for path in sorted(launches.iterdir())]

    yield install
    sys.modules.pop("vllm", None)


def is_running(launch):
    return Path(f"/proc/{launch['pid']}/exe").exists()


def test_started_servers_bind_to_loopback_and_stop_in_turn(study, vllm, monkeypatch):
    monkeypatch.setenv("PATH", "")  # Inspect stops a server with `pkill`
    launches = vllm("ModelServer(port=port)")
    for _ in range(2):  # the second run has nothing to ask, and starts nothing
        study("--model", "llama-3.1-70b", "--model", "mistral-7b", *SMALL)
    llama, mistral = launches()
    assert "--tensor-parallel-size 4" in " ".join(llama["words"])
    assert mistral["others_alive"] == []
    for launch in (llama, mistral):
        assert "--host 127.0.0.1" in " ".join(launch["words"])
        assert not is_running(launch)
    assert read_trials(study.out).models["llama-3.1-70b"].size == 70
    assert llama["key"] != mistral["key"]


@pytest.mark.parametrize("whose", ["ours", "ours, as the user says", "another's"])
def test_inspect_eval_starts_a_private_server_for_our_tasks_alone(vllm, monkeypatch, whose):
    launches, args = vllm("ModelServer(port=port)"), {}
    task = baseline(data="demo", encoder="none", cache=False)
    if whose == "another's":
        task = Task([Sample("Hello")])
        monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    elif whose != "ours":
        monkeypatch.setenv("VLLM_API_KEY", "the-users-own")
        args = {"host": "localhost"}
    # Every launch is on loopback, whichever host it is told: the stand-in ignores that flag.
    monkeypatch.setattr("inspect_ai._util.local_server.reserve_port", free_port)
    model = get_model("vllm/started", memoize=False, **args)
    try:
        (log,) = eval(task, model, limit=1)
    finally:
        for launch in filter(is_running, launches()):
            psutil.Process(launch["pid"]).kill()
        model.api.close()
    (launch,) = launches()
    words, key = " ".join(launch["words"]), launch["key"]
    assert log.status == "success"
    if whose == "ours":
        assert ("--host 127.0.0.1" in words, len(key), key in words) == (True, 48, False)
        assert key not in log.model_dump_json()
    elif whose == "another's":
        assert "--host 0.0.0.0 --api-key inspectai" in words
    else:
        assert ("--host localhost" in words, key) == (True, "the-users-own")


def test_sglang_is_started_once_and_as_privately(study, vllm, tmp_path, monkeypatch):
    launches = vllm("ModelServer(port=port)")
    (tmp_path / "bin/vllm").rename(tmp_path / "bin/python")  # it runs `python -m sglang...`
    monkeypatch.setitem(sys.modules, "sglang", ModuleType("sglang"))
    study("--model", "sglang/started", *SMALL)
    (launch,) = launches()
    flags = dict(pairwise(launch["words"]))
    assert (flags["--host"], len(flags["--api-key"])) == ("127.0.0.1", 48)
    logs = [read_eval_log(log).model_dump_json() for log in study.out.glob("*.eval")]
    assert [flags["--api-key"] in log for log in logs] == [False, False]


def free_port(host):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1], None


KILLED_RUN = """
import subprocess, sys
from whichfacts.models import watchdog
worker = "import os, time; os.fork(); os.write(1, b'%9d' % os.getpid()); time.sleep(120)"
server = subprocess.Popen([sys.executable, "-c", worker])
command = [sys.executable, "-P", watchdog.__file__, str(server.pid)]
watching = subprocess.Popen(command, stdin=subprocess.PIPE)
server.wait()
"""


def test_a_server_and_its_workers_end_with_a_run_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", KILLED_RUN], stdout=subprocess.PIPE) as run:
        family = [{"pid": int(run.stdout.read(9))} for _ in range(2)]
        while len(psutil.Process(run.pid).children()) < 2:
            continue
        run.kill()
        run.communicate(timeout=60)  # its output closes when the last of them has ended
    assert not any(map(is_running, family))


DIES = """
def answer(prompt):
    if len(running.prompts) > 3:
        print("Engine core died", file=sys.stderr, flush=True)
        os._exit(1)
    return echo(prompt)
running = ModelServer(answer, port)
"""


@pytest.mark.parametrize(
    ("body", "timeout", "said"),
    [
        (
            'sys.exit("CUDA out of memory")',
            60,
            ["did not start", "code 1", "\n  CUDA out of memory"],
        ),
        ('print("Downloading 3%", flush=True)', 3, ["vllm: Downloading 3%", "Raise `timeout`"]),
        (DIES, 60, ["server that it started died", "\n  Engine core died"]),
    ],
    ids=["fails", "never listens", "dies"],
)
def test_a_server_in_trouble_is_launched_once_and_quoted(
    study, vllm, write, monkeypatch, capsys, body, timeout, said
):
    entry = f"[models.mistral-7b]\nargs = {{ timeout = {timeout} }}"
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", entry))
    launches = vllm(body)
    study("--model", "mistral-7b", *SMALL, "--max-connections", 1, code=1)
    error = capsys.readouterr().err
    assert [words for words in said if words not in error] == []
    assert "--log-level" not in error
    assert [is_running(launch) for launch in launches()] == [False]
