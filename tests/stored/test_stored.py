"""What each release stored still opens, whole. A stored file is never edited: add the next number.

Folder 1 was written by commit 7238813, and folder 2 by 90f40a0. The replies come from a planted
model, and the ratings from a rule. Logs are kept in Inspect's JSON form, the smaller ones without
their events, and turned back into `.eval` files here.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from inspect_ai import score
from inspect_ai.log import read_eval_log, write_eval_log

import whichfacts
from whichfacts.cli import main
from whichfacts.core import upgrade
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.experiments.scorers import answer_meaning, graph_use
from whichfacts.models.journal import Journal
from whichfacts.models.registry import resolve
from whichfacts.models.requests import Decoding
from whichfacts.rating.filled import read_ratings
from whichfacts.selectors.budget_file import read_budget

HERE = Path(__file__).parent
DATA = "--data", "problems.jsonl", "--domain", "domain.toml"
PLANTED, HOSTED = ("--model", "planted", *DATA), ("--model", "gemini-2.5-flash", *DATA)
BASELINE = "--experiment", "baseline", "--encoder", "none"
ONCE = "--replicates", "1"
EXPLAINED_SINCE = {"version": 3, "target": [], "claims": [], "sentences": []}
OTTER = "The facts mention meadow and otter. The answer is otter."


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Enters a copy of a release's files, and gives the name of one of its folders."""

    def enter(place):
        release, folder = place.split("/")
        monkeypatch.chdir(shutil.copytree(HERE / release, tmp_path / release))
        shutil.copy(HERE / "selector-1.json", "mine.json")
        for path in Path(folder).glob("2*.json"):
            write_eval_log(read_eval_log(path), path.with_suffix(".eval"))
            path.unlink()
        return folder

    return enter


@pytest.fixture
def server(server, monkeypatch):
    monkeypatch.setenv("GOOGLE_BASE_URL", server.url)
    monkeypatch.setenv("GOOGLE_API_KEY", "planted")
    server.answer = lambda prompt: "New zinc."
    return server


def lines(path):
    return [*map(json.loads, Path(path).read_text().splitlines())]


def trials(folder):
    return pd.read_csv(f"{folder}/trials.csv")


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


def logs(folder):
    return {path: path.read_bytes() for path in Path(folder).glob("*.eval")}


def journal_of(folder):
    return Journal(Path(folder, "replies.jsonl"))


def remove(folder, pattern):
    for path in Path(folder).glob(pattern):
        path.unlink()


def grades(folder, metric):
    table = whichfacts.read_trials(folder).table.dropna(subset=metric)
    return table.groupby("condition")[metric].mean().to_dict()


@pytest.mark.parametrize(
    ("place", "rescored"),
    [
        *((place, []) for place in ("1/study", "1/hosted", "2/search", "2/learned")),
        ("2/study", ["correct"]),  # "Who sells what?" asks for more than the gold answer
        ("2/judged", ["answer_match"]),
        ("2/graded", ["correct", "answer_match", "trr_ref", "ktc_ref", "novel_ref"]),  # -4 is not 4
    ],
)
def test_logs_give_the_trials_that_they_gave(stored, place, rescored):
    folder = stored(place)
    before, after = trials(folder).drop(columns=rescored), whichfacts.read_trials(folder)
    table = after.table[before.columns].replace("", float("nan"))
    pd.testing.assert_frame_equal(table, before, check_dtype=False, atol=1e-5)
    assert after.notices == ()


@pytest.mark.parametrize("place", ["1/study", "2/study"])
def test_a_report_has_the_results_that_it_had_and_rewrites_no_log(stored, place):
    folder = stored(place)
    untouched = logs(folder)
    assert main(["report", folder, "--out", "again"]) == 0
    before, after = results(folder), results("again")
    assert before.keys() - {"answer_budgets", "distance_budgets"} <= after.keys()
    assert after["signature"] == before["signature"] | upgrade.SCORES.stamp
    assert logs(folder) == untouched


def test_no_grade_of_older_rules_is_kept(stored):
    folder = stored("2/graded")
    assert trials(folder).query("output == @OTTER")["correct"].tolist() == [1, 1]
    for path in logs(folder):  # as if older rules had taken every open reply for the same
        log = read_eval_log(path)
        for sample in log.samples:
            sample.scores["answer_meaning"].value["agrees"] = 1.0
        write_eval_log(log, path)
    for metric in ("correct", "agrees"):
        assert grades(folder, metric) == {"full": 1, "keep:order:1": 0, "none": 0}


def test_scoring_an_old_log_with_one_scorer_does_not_vouch_for_its_other_grades(stored):
    (path,) = Path(stored("2/graded")).glob("*keep*.eval")
    log = score(read_eval_log(path), [graph_use()], model="none/none", action="append")
    write_eval_log(log, path)
    assert grades(path, "correct") == {"keep:order:1": 0}


def test_our_scorers_read_the_first_logs(stored):
    (path,) = Path(stored("1/hosted")).glob("*custom*.eval")
    log = score(read_eval_log(path), [answer_meaning(False)], model="none/none", action="append")
    assert log.samples[0].scores["answer_meaning"].value["correct"] == 1


def test_a_judges_rulings_stay(stored):
    assert grades(stored("2/judged"), "correct") == {"full": 1, "keep:order:1": 1, "none": 1}


@pytest.mark.parametrize("lost", ["replies.jsonl", "*.eval"])
@pytest.mark.parametrize(("place", "flags"), [("1/hosted", (*HOSTED, *ONCE)), ("2/study", PLANTED)])
def test_a_study_resumes_from_its_logs_or_its_replies_alone(stored, server, place, flags, lost):
    folder = stored(place)
    before = trials(folder).query("condition in ('full', 'none')")["output"].tolist()
    remove(folder, lost)
    assert main(["study", *flags, *BASELINE, "--out", folder]) == 0
    assert trials(folder).query("condition in ('full', 'none')")["output"].tolist() == before
    assert server.requests == []
    assert set(before) == {entry[0] for entry in journal_of(folder).entries.values()}


def test_an_old_random_order_is_made_again_as_prune_makes_it(stored, server):
    folder = stored("1/hosted")
    flags = "--encoder", "none", "--condition", "keep:random:2", "--out", folder
    assert main(["study", *HOSTED, *ONCE, *flags]) == 0
    (problem,) = lines("problems.jsonl")
    kept = whichfacts.prune(problem["question"], problem["triples"], selector="random", k=2)
    (prompt,) = server.prompts
    assert [f"- {s} {r}: {o}" for s, r, o in kept] == prompt.splitlines()[1:3]
    assert trials(folder)["output"].tolist() == ["zinc", "New zinc.", "Nothing."]


@pytest.mark.parametrize("lost", ["nothing", "replies.jsonl", "*.eval"])
def test_replies_under_a_checkpoints_own_defaults_never_meet_new_ones(stored, server, lost):
    folder = stored("1/study")
    remove(folder, lost)
    for _ in range(2):
        assert main(["study", *PLANTED, *BASELINE, "--out", folder]) == 0
    assert trials(folder)["output"].tolist() == ["New zinc."] * 4
    assert [request["repetition_penalty"] for request in server.requests] == [1] * 4
    assert len(logs(f"{folder}/superseded")) == (0 if lost == "*.eval" else 2)


def test_such_logs_leave_the_results_only_if_they_are_made_again(stored, server, capsys):
    assert main(["study", *PLANTED, *BASELINE, *ONCE, "--out", stored("1/study")]) == 2
    assert "the checkpoint's own defaults" in capsys.readouterr().err
    assert server.requests == []


def test_such_logs_are_not_merged_with_later_ones(stored):
    with pytest.raises(whichfacts.InputError, match="the checkpoint's own defaults: True vs False"):
        whichfacts.read_trials(stored("1/study"), HERE / "2/study")


@pytest.mark.parametrize(
    ("model", "versions", "usable"),
    [
        ("vllm/any", (1, 2, 3), ["3"]),  # version 2 went on as the folder had begun
        ("hf/any", (1, 2, 3), ["3"]),
        ("vllm/any", (2, 3), ["2", "3"]),
        ("google/any", (1, 2, 3), ["1", "2", "3"]),
    ],
)
def test_which_lines_of_a_journal_still_answer(write, model, versions, usable):
    records = ({"format": n, "key": str(n), "value": ["text", "stop"]} for n in versions)
    journal = Journal(Path(write("replies.jsonl", "\n".join(map(json.dumps, records)))))
    assert list(Decoding.of_spec(resolve(model)).usable(journal)) == usable


def test_an_explanation_resumes_from_its_replies(stored, server):
    folder = stored("2/explained")
    (before,) = lines(f"{folder}/explanations.jsonl")
    assert main(["explain", *PLANTED, "--out", folder]) == 0
    assert lines(f"{folder}/explanations.jsonl") == [before | EXPLAINED_SINCE]
    assert server.requests == []


def test_a_first_explanation_is_made_again_with_the_replies_that_it_had(stored, server, capsys):
    folder = stored("1/hosted-explained")
    server.answer = lambda prompt: "zinc" if "zinc" in prompt else "Nothing."
    (before,) = lines(f"{folder}/explanations.jsonl")
    had = len(journal_of(folder).entries)
    assert main(["explain", *HOSTED, "--encoder", "none", "--out", folder]) == 0
    (after,) = lines(f"{folder}/explanations.jsonl")
    assert after["kept"] == before["kept"]
    assert len(journal_of(folder).entries) == had + len(server.requests)  # none was asked again
    assert ", 0 stored replies reused" not in capsys.readouterr().err


@pytest.mark.parametrize("place", ["1/explained", "2/explained"])
def test_explanations_and_pruned_graphs_open(stored, place):
    folder = stored(place)
    (line,) = lines(f"{folder}/explanations.jsonl")
    assert whichfacts.Explanation.from_json(line).to_json() == line | EXPLAINED_SINCE
    (problem,) = load_corpus(DataSpec(f"{folder}/pruned.jsonl")).problems
    assert [fact.object for fact in problem.facts] == ["Ada Okafor", "zinc"]


def test_an_explained_trace_opens_with_its_target_and_its_passage(stored):
    folder = stored("2/traced")
    (line,) = lines(f"{folder}/explanations.jsonl")
    assert whichfacts.Explanation.from_json(line).target == ("zinc",)
    (problem,) = load_corpus(DataSpec(f"{folder}/pruned.jsonl")).problems
    assert [fact.content for fact in problem.facts] == ["The plant makes zinc."]


@pytest.mark.parametrize("place", ["1/study", "2/study"])
def test_a_sheet_gives_the_ratings_that_were_stored(stored, place):
    folder = stored(place)
    before = read_ratings(folder)
    assert main(["rate", "import", folder, "sheet.csv", "--rater", "again"]) == 0
    again = [rating for rating in read_ratings(folder) if rating.rater == "again"]
    assert len(before) >= 11
    assert [rating.value for rating in again] == [rating.value for rating in before]


@pytest.mark.parametrize("flags", [(), ("--margin", "0.99")])
def test_a_search_keeps_its_verdict_and_the_margin_that_it_ran_under(stored, flags):
    folder = stored("2/search")
    assert main(["report", folder, "--out", "again", *flags]) == 0
    before, after = results(folder), results("again")
    for name in ("margin", "max_loss"):
        assert after["options"][name] == before["options"].get(name)
    (was,), (found,) = before["recommendations"], after["recommendations"]
    assert {name: found[name] for name in was} == was


def test_a_search_with_a_learned_selector_resumes(stored, server):
    folder = stored("2/learned")
    before = trials(folder)["output"].tolist()
    flags = "--encoder", "none", "--selector", "mine.json", "-k", "2", "--margin", "0.8"
    assert main(["budget", *PLANTED, *flags, "--out", folder]) == 0
    assert trials(folder)["output"].tolist() == before
    assert not Path(folder, "superseded").exists()
    assert server.requests == []


def test_a_registry_entry_may_still_say_by_name_only(write, monkeypatch):
    entry = '[models.mine]\nmodel = "vllm/mine"\nsize = 3\nby_name_only = true'
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", entry))
    assert resolve("mine").size == resolve("vllm/mine").size == 3


@pytest.mark.parametrize(
    "name", [name for name, kind in vars(upgrade).items() if isinstance(kind, upgrade.Format)]
)
def test_a_record_of_a_later_release_is_refused(name):
    kind = getattr(upgrade, name)
    assert kind.version_of(kind.stamp, "x") == kind.version
    with pytest.raises(whichfacts.InputError, match=f"^x is of version {kind.version + 1},"):
        kind.read({kind.key: kind.version + 1}, "x")


def test_a_first_budget_prunes_and_keeps_its_certificate():
    path = HERE / "budget-1.json"
    stored = read_budget(path)
    assert json.loads(json.dumps(stored.to_json())) == json.loads(path.read_text())
    texts = [f"Gate {n} of the yard is painted green." for n in range(1999)] + ["Bo lives in Oslo."]
    kept = whichfacts.prune("Where does Bo live?", texts, budget=path)
    assert texts[-1] in kept and len(kept) < len(texts) / 2
