"""What each release stored still opens, whole. A numbered folder is never edited: add the next.

The files come from a planted model, and the ratings from a rule. Logs are kept in Inspect's JSON
form, and turned back into `.eval` files here.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from inspect_ai.log import read_eval_log, write_eval_log

from whichfacts.cli import main
from whichfacts.core import upgrade
from whichfacts.core.explanation import Explanation
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.rating.filled import read_ratings

SETUP = "--model", "planted", "--data", "problems.jsonl", "--domain", "domain.toml"


@pytest.fixture(autouse=True, params=Path(__file__).parent.glob("[0-9]*"), ids=lambda p: p.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))
    for path in Path().glob("*/2*.json"):
        write_eval_log(read_eval_log(path), path.with_suffix(".eval"))
        path.unlink()


def lines(path):
    return [*map(json.loads, Path(path).read_text().splitlines())]


def needs(folder):
    if not Path(folder).exists():
        pytest.skip("that release could not make one")


def test_logs_give_the_trials_and_results_that_they_gave():
    assert main(["report", "study", "--out", "again"]) == 0
    before, after = (pd.read_csv(f"{folder}/trials.csv") for folder in ("study", "again"))
    pd.testing.assert_frame_equal(after[before.columns], before)
    before, after = (json.loads(Path(f, "results.json").read_text()) for f in ("study", "again"))
    assert before.keys() - {"answer_budgets", "distance_budgets"} <= after.keys()
    assert after["signature"] == before["signature"]


@pytest.mark.parametrize("lost", ["replies.jsonl", "*.eval"])
def test_a_study_resumes_from_its_logs_or_its_replies_alone(server, lost):
    outputs = pd.read_csv("study/trials.csv")["output"].tolist()
    for path in Path("study").glob(lost):
        path.unlink()
    flags = "--experiment", "baseline", "--encoder", "none", "--out", "study"
    assert main(["study", *SETUP, *flags]) == 0
    assert pd.read_csv("study/trials.csv")["output"].tolist() == outputs
    assert server.requests == []


def test_an_explanation_resumes_from_its_replies(server):
    before = lines("explained/explanations.jsonl")
    assert main(["explain", *SETUP, "--out", "explained"]) == 0
    assert lines("explained/explanations.jsonl") == before
    assert server.requests == []


def test_explanations_and_pruned_graphs_open():
    (line,) = lines("explained/explanations.jsonl")
    assert json.loads(json.dumps(Explanation.from_json(line).to_json())) == line
    (problem,) = load_corpus(DataSpec("explained/pruned.jsonl")).problems
    assert [fact.object for fact in problem.facts] == ["Ada Okafor", "zinc"]


def test_a_sheet_gives_the_ratings_that_were_stored():
    before = read_ratings("study")
    assert main(["rate", "import", "study", "sheet.csv", "--rater", "again"]) == 0
    again = [rating for rating in read_ratings("study") if rating.rater == "again"]
    assert len(before) >= 11
    assert [rating.value for rating in again] == [rating.value for rating in before]


def test_a_study_brings_old_scores_up_to_date_and_keeps_those_that_were_stored(server):
    before = {path: read_eval_log(path).samples[0].scores for path in Path("study").glob("*.eval")}
    flags = "--experiment", "baseline", "--encoder", "none", "--out", "study"
    assert main(["study", *SETUP, *flags]) == 0
    assert server.requests == []
    signature = json.loads(Path("study/results.json").read_text())["signature"]
    assert signature["metrics_version"] == upgrade.SCORES.version
    for path, stored in before.items():
        scores = read_eval_log(path).samples[0].scores
        assert repr({name: scores[name] for name in stored}) == repr(stored)


def test_a_search_gives_its_verdict_from_its_logs():
    needs("search")
    assert main(["report", "search", "--out", "again"]) == 0
    before, after = (json.loads(Path(f, "results.json").read_text()) for f in ("search", "again"))
    (stored,), (found,) = before["recommendations"], after["recommendations"]
    assert {name: found[name] for name in stored} == stored


@pytest.mark.parametrize("flags", [(), ("--margin", "0.99")])
def test_a_search_keeps_the_margin_that_it_ran_under(flags):
    needs("search")
    assert main(["report", "search", "--out", "again", *flags]) == 0
    before, after = (json.loads(Path(f, "results.json").read_text()) for f in ("search", "again"))
    for name in ("margin", "max_loss"):
        assert after["options"][name] == before["options"].get(name)
    assert after["recommendations"][0]["verdict"] == before["recommendations"][0]["verdict"]


def test_an_explained_trace_opens_with_its_target_and_its_passage():
    needs("traced")
    (line,) = lines("traced/explanations.jsonl")
    assert Explanation.from_json(line).target == ("zinc",)
    (problem,) = load_corpus(DataSpec("traced/pruned.jsonl")).problems
    assert [fact.content for fact in problem.facts] == ["The plant makes zinc."]
