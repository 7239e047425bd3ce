import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_installed_wheel_runs_outside_the_checkout(server, tmp_path):
    def run(*command):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT)
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    # The dependencies are borrowed from this environment; its editable install is not.
    (site,) = (tmp_path / "env").glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import whichfacts; print(whichfacts.__file__)").startswith(str(site))

    task = "eval whichfacts/topk --model vllm/planted --limit 1 -T data=demo -T encoder=none"
    run(python, "-m", "inspect_ai", *task.split())
    assert len(server.prompts) == 2
    study = "study --model vllm/planted --data demo --limit 2 --encoder none --experiment baseline"
    run(tmp_path / "env/bin/whichfacts", *study.split())
    assert len((tmp_path / "logs/demo/trials.csv").read_text().splitlines()) == 1 + 2 * 2 * 2
