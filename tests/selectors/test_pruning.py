"""Using a budget on new questions, with built-in selectors and with one's own."""

import json
from importlib.metadata import EntryPoint

import pytest

import whichfacts
from whichfacts.cli import main
from whichfacts.core import plugins
from whichfacts.core.conditions import Condition
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.experiments.steps import apply

TRIPLES = [
    ("aspirin", "treats", "pain"),
    {"head": "aspirin", "relation": "inhibits", "tail": "platelet thromboxane synthesis", "n": 1},
    ["aspirin", "is", "cheap"],
]
PLUGIN = """
import whichfacts

@whichfacts.register_selector("last")
def last(candidates):
    return reversed(range(len(candidates.facts)))

@whichfacts.register_verbalizer("arrows")
def arrows(fact):
    return f"{fact.subject} -> {fact.object}"
"""


def test_a_selector_cannot_take_a_built_in_name():
    with pytest.raises(whichfacts.InputError, match="'bm25' is a built-in selector"):
        whichfacts.register_selector("bm25")


def test_prune_returns_the_callers_own_objects_in_order():
    def prune(**settings):
        return whichfacts.prune("Why does aspirin ease pain?", iter(TRIPLES * 2), **settings)

    assert prune(selector="semantic", k=1) == TRIPLES[:1]
    assert prune(selector="novelty", k=1)[0] is TRIPLES[1]
    assert prune(selector="novelty", k=9) == TRIPLES
    assert prune(selector="semantic", tokens=12) == [TRIPLES[0], TRIPLES[2]]  # 6 tokens a line


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"selector": "novelty"}, "either as k"),
        ({"selector": "novelty", "k": 0}, "k must be"),
        ({"selector": "novelt", "k": 1}, "Did you mean 'novelty'"),
    ],
)
def test_prune_refuses_bad_settings_even_without_triples(settings, message):
    with pytest.raises(whichfacts.InputError, match=message):
        whichfacts.prune("Why?", [], **settings)


@pytest.mark.parametrize("selector", ["semantic", "novelty", "pagerank", "random", "paths", "bm25"])
def test_the_function_the_command_and_the_study_choose_alike(selector, capsys, write):
    demo = load_corpus(DataSpec("demo"))
    assert main(["prune", "--data", "demo", "--selector", selector, "-k", "3"]) == 0
    pruned = load_corpus(DataSpec(write("pruned.jsonl", capsys.readouterr().out)))
    assert pruned.domain == demo.domain
    for whole, kept in zip(demo.problems, pruned.problems, strict=True):
        shown = apply(Condition.parse(f"keep:{selector}:3"), whole, demo).facts
        assert (kept.id, kept.facts, kept.answers) == (whole.id, shown, whole.answers)
        assert tuple(whichfacts.prune(whole.question, whole.facts, selector=selector, k=3)) == shown


def test_a_pruned_file_of_a_later_version_is_refused(load):
    record = {"version": 4, "question": "?", "triples": [], "anchors": [], "domain": "general"}
    with pytest.raises(whichfacts.InputError, match="version 4"):
        load("pruned.jsonl", json.dumps(record))


def test_a_plugin_file_serves_the_commands(write, monkeypatch, capsys):
    monkeypatch.setenv("WHICHFACTS_PLUGINS", write("mine.py", PLUGIN))
    data = write("p.jsonl", json.dumps({"question": "Why?", "triples": TRIPLES}))
    flags = ["--condition", "keep:last:1", "--verbalizer", "arrows", "--json"]
    assert main(["graph", "--data", data, *flags]) == 0
    assert "graph:\n- aspirin -> cheap\n\n" in json.loads(capsys.readouterr().out)["prompt"]


def test_an_installed_plugin_serves_the_tasks(write, tmp_path, monkeypatch):
    from whichfacts._registry import topk

    write("installed_plugin.py", PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    entry = EntryPoint("mine", "installed_plugin", plugins.ENTRY_POINTS)
    monkeypatch.setattr(plugins, "entry_points", lambda group: [entry] * (group == entry.group))
    plugins._load_installed.cache_clear()
    task = topk(selector="last", k=1, data="demo", encoder="none")
    assert task.metadata["whichfacts"]["condition"] == "keep:last:1"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("import whichfacts; whichfacts.register_selector('random')", "built-in selector"),
        ("import whichfacts; whichfacts.register_selector('a:b')", "needs a name"),
    ],
)
def test_a_broken_plugin_is_one_message(write, monkeypatch, capsys, code, message):
    monkeypatch.setenv("WHICHFACTS_PLUGINS", write("broken.py", code))
    assert main(["graph", "--data", "demo"]) == 2
    assert message in capsys.readouterr().err
