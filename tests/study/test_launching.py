"""A vLLM server that the study starts, played by a script that is not on the `PATH`."""

import json
import sys
import sysconfig
from pathlib import Path

import pytest

from whichfacts.study.logs import read_trials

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


def test_started_servers_bind_to_loopback_and_stop_in_turn(study, vllm):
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
