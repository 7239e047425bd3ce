import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

from whichfacts.runs.search import FOR_PASSAGES, USUAL_SELECTORS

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


def test_the_small_distribution_prunes_with_only_what_it_declares(tmp_path):
    small = ROOT / "packages/whichfacts-prune"
    build = sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, small
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    script = """if True:
        import sys
        for heavy in "torch inspect_ai pandas scipy pydantic transformers rich networkx".split():
            sys.modules[heavy] = None
        import whichfacts
        assert "site" in whichfacts.__file__ and not hasattr(whichfacts, "find_budget")
        triples = [("Bo", "lives in", "Oslo"), ("Bo", "plays", "chess"), ("Cy", "keeps", "bees")]
        for name in sys.argv[1:]:
            assert len(whichfacts.prune("Bo's home?", triples, selector=name, k=1)) == 1
        prompt = "<doc>Cy keeps bees.</doc>\\n<doc>Bo lives in Oslo. It rains.</doc>"
        print(whichfacts.prune_prompt("Where does Bo live?", prompt, selector="sentences", k=1))
    """
    command = sys.executable, "-c", script, *USUAL_SELECTORS, *FOR_PASSAGES
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == "<doc>Bo lives in Oslo.</doc>\n", done.stderr

    full, own = (
        tomllib.loads((at / "pyproject.toml").read_text())["project"] for at in (ROOT, small)
    )
    assert own["version"] == full["version"]
    assert set(own["dependencies"]) < set(full["dependencies"])
