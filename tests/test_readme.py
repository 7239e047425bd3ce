"""The manual as a reader meets it: the README's commands run, and every link leads somewhere."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest
from click.testing import CliRunner
from inspect_ai._cli.main import inspect
from servers import facts_in

import whichfacts
from whichfacts.cli import COMMANDS, main
from whichfacts.data.load import DataSpec, load_corpus

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def reader(prompt):
    """Repeats the fact that has most of the question's words."""
    asked = set(re.findall(r"\w+", prompt.rpartition("Question:")[2]))
    facts = facts_in(prompt) or ["I do not know."]
    return max(facts, key=lambda fact: len(asked & set(re.findall(r"\w+", fact)))).split(": ")[-1]


def run(line):
    command, _, target = line.partition(" > ")
    program, *words = shlex.split(command.replace("smollm2-135m", "vllm/planted"), comments=True)
    if program == "make":
        subprocess.run(["make", "--dry-run", "-C", ROOT, *words], check=True)
    elif program == "inspect":  # `view` would serve until it is stopped
        done = CliRunner().invoke(inspect, ["view", "--help"] if words == ["view"] else words)
        assert done.exit_code == 0, done.output
    else:
        with Path(target or "printed.txt").open("a") as out, redirect_stdout(out):
            assert program == "whichfacts" and main(words) == 0, line


def generate_problems():
    (script, data), *_ = re.findall(r"`python (examples/\S+) (\S+)`", README)
    subprocess.run([sys.executable, ROOT / script, data], check=True)


def test_the_readme_runs_from_top_to_bottom(server, tmp_path, monkeypatch, capsys):
    server.answer = reader
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "tasks", "tasks")
    generate_problems()
    for language, code in re.findall(r"```(\w+)\n(.*?)```", README, re.DOTALL):
        if named := re.match(r"# (\S+)\n", code):
            Path(named[1]).write_text(code)
        elif language == "json":
            Path("line.jsonl").write_text(code)
            assert len(load_corpus(DataSpec("line.jsonl")).problems[0].facts) == 2
        elif language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                run(line)
    pruned = "[('the ferry', 'built by', 'Ada Okafor')]\n<doc>Ada Okafor built the ferry.</doc>\n"
    assert pruned in capsys.readouterr().out
    assert "whichfacts.prune(question, items, budget=" in Path("printed.txt").read_text()
    assert {len(p.facts) for p in load_corpus(DataSpec("pruned.jsonl")).problems} == {4}
    said = {(r["model"].split("/")[0], r["messages"][0]["role"]) for r in server.requests}
    assert {("mistralai", "user"), ("Qwen", "system"), ("Qwen", "user")} <= said


def test_a_search_prints_what_its_page_shows(server, tmp_path, monkeypatch):
    server.answer = reader
    monkeypatch.chdir(tmp_path)
    generate_problems()
    section = (ROOT / "docs/budget.md").read_text("utf-8").partition("## 1. Search")[2]
    command, shown, *_ = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    run(f"{command.strip().replace('MODEL', 'vllm/planted')} --encoder none")
    printed = " ".join(Path("printed.txt").read_text().split())
    for line in shown.splitlines():
        assert " ".join(line.split()) in printed


def test_the_sentences_of_the_manual_are_those_that_are_kept():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/selectors.md").read_text(), re.S)
    session = doctest.DocTestParser().get_doctest(example, {"whichfacts": whichfacts}, "", "", 0)
    assert doctest.DocTestRunner().run(session) == (0, 2)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_target(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w ]", "", h).replace(" ", "-") for h in headings]


def test_help_lists_each_command_under_its_job(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    groups = dict(re.findall(r"^(\w.*):\n((?:  .*\n)+)", capsys.readouterr().out, re.MULTILINE))
    for job, commands in COMMANDS.items():
        assert re.findall(r"^  (\w+)", groups[job], re.MULTILINE) == list(commands)
