"""A selector's file or model in a condition's name, and as part of what identifies a trial."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import films
import pytest

from whichfacts import InputError, prune, read_trials
from whichfacts._registry import topk
from whichfacts.cli import main
from whichfacts.core.conditions import Budget, Condition
from whichfacts.selectors.select import fingerprints

STORED = Path(__file__).parents[1] / "stored" / "selector-1.json"


@pytest.mark.parametrize(
    "selector", ["bm25", "a/b.json", r"C:\runs\c++\a.json", "12:30+x/a.json", "rerank=own/m+1"]
)
def test_a_conditions_name_keeps_its_selector_whole(selector):
    assert Condition.parse(f"keep:{selector}:64t").selection == ("keep", selector, Budget(64, True))
    name = f"heldout:outcome+remove:order:2+keep:{selector}:8+sampled"
    assert Condition.parse(name).selectors == ["order", selector]
    assert str(Condition.parse(name)) == name


def test_a_study_follows_its_file_and_a_report_never_pools_two(study, server, write, tmp_path):
    mine = Path(write("v1:a+b/mine.json", STORED.read_text()))
    problem = next(p for p in films.chains(40) if len(p.gold) == 2 and "house" not in p.question)
    problem = replace(problem, question=f"and {problem.question}")  # one that it did not learn from
    flags = "--data", write("p.jsonl", films.lines([problem])), "--condition", f"keep:{mine}:2"

    def shown(trials):
        slots = trials.loc[trials["condition"] == flags[-1], "shown"].iloc[0].split()
        return [problem.facts[int(slot)] for slot in slots]

    before = shown(study(*flags, "--replicates", "1"))
    assert before == prune(problem.question, problem.facts, selector=mine, k=2)
    earlier = shutil.copytree(study.out, tmp_path / "earlier")
    studios = {"pairs": {"2: studio >": {"": 50}}}
    mine.write_text(json.dumps(json.loads(mine.read_text()) | studios))
    after = shown(study(*flags, "--replicates", "1"))
    assert before != after == prune(problem.question, problem.facts, selector=mine, k=2)
    with pytest.raises(InputError, match="differ in the content of the selector"):
        read_trials(earlier, study.out)


def test_the_task_takes_a_file_and_a_steered_extraction(write):
    graph = write("kb.tsv", "".join("\t".join(t) + "\n" for t in films.triples(films.graph())))
    data = write("questions.txt", "and which house goes with D1?\n")
    task = topk(selector=str(STORED), k=2, data=data, graph=graph, extract="bm25", encoder="none")
    record = task.metadata["whichfacts"]
    assert (record["condition"], record["origin"]["extract"]) == (f"keep:{STORED}:2", "bm25")


def test_a_model_in_a_folder_is_told_by_its_content(write, tmp_path, monkeypatch):
    def fingerprint(folder, weights):
        write(f"{folder}/model/weights", weights)
        monkeypatch.chdir(tmp_path / folder)
        return fingerprints(["dense=model", "dense=mpnet", "paths"])

    assert fingerprint("a", "1") == fingerprint("b", "1") != fingerprint("c", "2")


def test_no_study_or_task_tries_a_selector_on_what_it_learned_from(study, write, tmp_path, capsys):
    data, mine = write("p.jsonl", films.lines(films.chains(40)[:8])), str(tmp_path / "mine.json")
    assert main(["learn", "--data", data, "--limit", "6", "--out", mine]) == 0
    flags = "--data", data, "--condition", f"keep:{mine}:2"
    tried = study(*flags, "--limit", 8, "--replicates", 1).groupby("condition")["problem"].count()
    assert (tried["full"], tried[flags[-1]]) == (8, 2)
    assert len(topk(selector=mine, k=2, data=data, encoder="none").dataset) == 2
    capsys.readouterr()
    assert main(["graph", *flags, "--json"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 8
