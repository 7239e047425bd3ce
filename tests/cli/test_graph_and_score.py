import io
import json
import subprocess
import sys

import pytest

from whichfacts.cli import main


def lines(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_graph_prints_facts_and_prompts_that_do_not_depend_on_the_limit(capsys):
    everything = lines(capsys, "graph", "--data", "demo", "--condition", "random")
    assert len(everything) == 24
    assert lines(capsys, "graph", "--data", "demo", "--condition", "random", "--limit", 1) == [
        everything[0]
    ]
    first = everything[0]
    assert set(first) == {"id", "question", "facts", "prompt"}
    assert all({"subject", "relation", "object", "role"} <= set(fact) for fact in first["facts"])
    assert all(fact["object"] in first["prompt"] for fact in first["facts"])


def test_data_cannot_drive_the_terminal(capsys, tmp_path):
    row = {"question": "Who?", "triples": [["a", "knows", "\x1b[2J[bold]b"]]}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    assert main(["graph", "--data", str(tmp_path / "rows.jsonl")]) == 0
    printed = capsys.readouterr().out
    assert "[2J[bold]b" in printed
    assert "\x1b" not in printed


def test_score_gives_the_metrics_of_outputs_made_elsewhere(capsys, tmp_path):
    triples = [["Ada", "born in", "London"], ["Ada", "field", "applied mathematics"]]
    rows = [
        {"triples": triples, "text": "Ada, of London.", "reference": "Ada, of London."},
        {"triples": triples, "text": " "},
    ]
    (tmp_path / "outputs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    scored, empty = lines(capsys, "score", tmp_path / "outputs.jsonl")
    assert (scored["trr"], scored["rfs"], scored["d_sem"]) == (0.5, None, 0)
    assert scored["ktc"] == pytest.approx(1 / 3)
    assert (empty["status"], empty["trr"], empty["ktc"]) == ("empty", None, None)


def test_help_and_the_plugin_load_no_torch():
    script = (
        "import sys, whichfacts._registry, whichfacts.cli as cli\n"
        "for name in cli.MODULES: __import__(f'whichfacts.cli.{name}')\n"
        "print({'torch', 'transformers', 'datasets'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_letter_that_the_terminal_lacks_is_spelled_out(write, monkeypatch):
    data = write("q.csv", "question,context\nWho?,Müller built it.\n")
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["graph", "--data", data]) == 0
    terminal.flush()
    assert rb"M\xfcller built it." in terminal.buffer.getvalue()
