"""`whichfacts report`, and the end of `study`, on real logs."""

import csv
import json
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest
from simulated import mostly_silent, simulate

from whichfacts import write_report
from whichfacts.analysis.ratings import CRITERIA
from whichfacts.cli import main
from whichfacts.experiments.scorers import pack
from whichfacts.report.terminal import print_summary
from whichfacts.runs.read_logs import combine, list_logs, survey

FILES = ("report.html", "results.json", "trials.csv")


def strict_json(path):
    return json.loads(path.read_text("utf-8"), parse_constant=pytest.fail)


def test_report_makes_again_what_study_made_and_exports_it(study, tmp_path):
    study("--condition", "keep:semantic:2")
    out = tmp_path / "elsewhere"
    assert main(["report", str(study.out), "--out", str(out), "--export=svg", "--export=tex"]) == 0
    for name in FILES:
        assert (out / name).read_bytes() == (study.out / name).read_bytes()
    sections = strict_json(out / "results.json")["sections"]
    tables = [table for section in sections for table in section["tables"]]
    names = {path.stem for path in out.glob("tables/*.tex")}
    assert len(names) == len(tables) and {"scorecard", "table-1", "budgets"} <= names
    assert (out / "figures/figure-3.svg").exists()


def test_options_several_folders_and_damaged_logs_reach_the_results(study, tmp_path):
    study("--experiment", "baseline")
    second = tmp_path / "second"
    second.mkdir()
    log = Path(shutil.move(next(study.out.glob("*.eval")), second))
    (second / "broken.eval").write_bytes(log.read_bytes()[:200])
    assert main(["report", str(log), str(study.out), str(second), "--margin", "0.5"]) == 0
    results = strict_json(second / "results.json")
    assert results["options"]["margin"] == 0.5 and results["summaries"][0]["n_trials"] == 12
    assert any("broken.eval" in notice["message"] for notice in results["audit"])


def test_imported_ratings_join_the_report(study, tmp_path):
    study("--condition", "keep:semantic:8")
    logs, sheet = str(study.out), tmp_path / "a-script.csv"
    assert main(["rate", "export", logs, "--out", str(sheet)]) == 0
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([*r[:4], *"44444", "", ""] if r[2] in "ABC" else r for r in rows)
    assert main(["rate", "import", logs, str(sheet)]) == 0
    assert main(["report", logs, "--out", str(tmp_path / "out")]) == 0
    section = strict_json(tmp_path / "out/results.json")["sections"][-1]
    means = {row[1]: [cell["value"] for cell in row[2:]] for row in section["tables"][0]["rows"]}
    assert means == {criterion: [4, 4, 4] for criterion in CRITERIA}
    study("--condition", "keep:semantic:8")
    assert "Rated by: a-script." in (study.out / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "complaint"), [([], "No scored whichfacts log"), (["--margin", "80"], "such as 0.8")]
)
def test_bad_input_writes_nothing(tmp_path, capsys, flags, complaint):
    assert main(["report", str(tmp_path), *flags]) == 2
    assert complaint in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_results_json_is_strict_and_has_the_promised_fields(tmp_path):
    write_report(simulate({"m": mostly_silent}, problems=4), tmp_path)
    results = strict_json(tmp_path / "results.json")
    assert results["schema_version"] == 2 and results["signature"]["encoder"] == "bag-of-words"
    promised = {
        "contrasts": "model metric a b n delta ci_low ci_high p p_holm p_bh",
        "budgets": "model selector verdict k token_saving loss loss_bound",
        "candidates": "model condition state n tokens token_saving loss loss_bound",
        "replication": "id model verdict value low high paper",
        "audit": "code message",
    }
    for name, keys in promised.items():
        assert results[name] and all(set(keys.split()) <= entry.keys() for entry in results[name])
    assert results["budgets"][0]["k"] is None


def test_a_report_can_be_written_to_a_url():
    write_report(simulate(conditions=["none", "full"], problems=2), "memory://bucket/study/")
    assert fsspec.filesystem("memory").find("/bucket") == [
        f"/bucket/study/{name}" for name in FILES
    ]


def test_the_summary_has_the_means_and_cannot_be_driven_by_a_name(tmp_path, capsys):
    name = "[bold red]m[/] :smile: \x1b[2J"
    trials = simulate({name: lambda p, facts, rng: "" if facts else "word"}, ["none", "full"], 2)
    print_summary(write_report(trials, tmp_path))
    printed = capsys.readouterr().out
    assert "[bold red]m[/] :smile:" in printed and "\x1b" not in printed
    rows = {line.split()[0]: line.split()[1:4] for line in printed.splitlines() if line.strip()}
    assert rows["none"] == ["4/4", "0.0", "0"] and rows["full"][:2] == ["0/4", "16.0"]


def test_logs_get_their_distance_from_the_full_log_and_keep_other_scores(study):
    study("--experiment", "baseline")
    found = survey(list_logs(str(study.out)))
    for run in found.runs:
        for row in run.rows:
            row |= {"output": run.condition, "d_sem": np.nan, "brevity": 7}
            del row["trr"]
    vectors = {"none": [1.0, 0.0], "full": [0.6, 0.8]}
    found.runs[0].embeddings = {text: pack(np.array(v)) for text, v in vectors.items()}
    combined = combine(found, None)
    means = combined.table.groupby("condition")[["d_sem", "brevity"]].mean()
    assert means.to_numpy().ravel() == pytest.approx([0, 7, 0.4, 7], abs=1e-3)
    assert combined.scores[0] == "trr"


def test_report_takes_contrasts(study):
    study("--condition", "keep:semantic:2")
    assert main(["report", str(study.out), "--contrast", "keep:semantic:2", "none"]) == 0
    results = strict_json(study.out / "results.json")
    requested = {(c["a"], c["b"]) for c in results["contrasts"] if c["family"] == "requested"}
    assert requested == {("keep:semantic:2", "none")}
    assert main(["report", str(study.out), "--contrast", "keep:semantic:3", "none"]) == 2
