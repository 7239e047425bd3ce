"""What a researcher brings: scorers, conditions, contrasts and experiments."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from simulated import needs_all, simulate

from whichfacts import InputError, write_report
from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import Condition, Experiment, Family, against_full
from whichfacts.report.terminal import print_summary

SCORER = "=<b>text</b> [red]"
NAMES = {"sparse": "mine", "medium": "order:semantic:last", "random": "mine+random"}


@cache
def trials():
    """Three conditions of the user's, and a scorer that counts words and skips one problem."""
    study = simulate({"m": needs_all}, ("none", "full", "keep:novelty:2", *NAMES), 12)
    table = study.table.assign(condition=study.table.condition.replace(NAMES))
    table[SCORER] = table.output.str.split().str.len().where(table.problem != "p0000")
    return replace(study, table=table)


def contrasts_of(result, family):
    return {(c.a, c.b, c.metric): c for c in result.contrasts if c.family == family}


def table_of(result, id_):
    return next(t for section in result.sections for t in section.tables if t.id == id_)


def test_own_conditions_are_tested_against_the_full_graph_on_every_score(tmp_path):
    result = write_report(trials(), tmp_path)
    own = contrasts_of(result, "own")
    assert {pair[:2] for pair in own} == {(name, "full") for name in NAMES.values()}
    words = own["mine", "full", SCORER]
    assert (words.delta, words.n, words.p) == (4 - 16, 11, 2 / 2**11)
    assert words.p < words.p_holm <= len(own) * words.p
    assert contrasts_of(result, "controls")["full", "none", SCORER].delta == 16
    assert {row[0] for row in table_of(result, "own").rows} == {"none", "full", *NAMES.values()}
    with (tmp_path / "trials.csv").open(newline="") as file:
        assert next(csv.reader(file))[-1] == f"'{SCORER}"


def test_a_scorer_reaches_the_page_and_the_terminal_as_text(open_page, tmp_path, capsys):
    table = trials().table.drop(columns=["rfs", "d_sem", "answer_match"]).assign(text=np.inf)
    print_summary(write_report(replace(trials(), table=table), tmp_path))
    assert SCORER in capsys.readouterr().out
    page = open_page(tmp_path / "report.html")
    for place in ("#table-scores", "#table-contrasts-own", "#table-contrasts-controls"):
        assert SCORER in page.locator(place).text_content()
    page.select_option("#problem", index=1)
    words = len(table.query("problem == 'p0001' and condition == 'none'").output.iloc[0].split())
    assert f"{SCORER} {words}.00" in page.locator(".output").first.inner_text()


def test_requested_contrasts_are_one_family_in_the_results_and_the_terminal(tmp_path, capsys):
    pairs = [("order:semantic:last", "mine"), ("mine + random", "keep:novelty:*")]
    result = write_report(trials(), tmp_path, contrasts=pairs)
    found = contrasts_of(result, "requested")
    assert found["order:semantic:last", "mine", SCORER].delta == 8 - 4
    assert found["mine+random", "keep:novelty:*", "distance"].n == 12
    least = min(found.values(), key=lambda test: test.p)
    assert least.p_holm == pytest.approx(least.p * len(found))
    assert len(table_of(result, "contrasts-requested").rows) == len(found)
    print_summary(result)
    assert "Contrast: order:semantic:last - mine" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("pairs", "says"),
    [
        ([("mien", "full")], "Did you mean 'mine'"),
        ([("full", "full")], "two different"),
        (("mine", "full"), "a list such as"),
    ],
)
def test_a_bad_contrast_is_refused_before_anything_is_written(tmp_path, pairs, says):
    with pytest.raises(InputError, match=says):
        write_report(trials(), tmp_path, contrasts=pairs)
    assert not list(tmp_path.iterdir())


def test_a_new_experiment_gets_a_section_from_its_declaration(tmp_path):
    mine, absent = Condition.of("mine"), Condition.of("absent")
    family = Family("fresh", against_full(mine), ["novel"])
    fresh = Experiment("fresh", "Is it new?", lambda domain: [mine, absent], (family,))
    result = write_report(replace(trials(), experiments=(fresh,)), tmp_path)
    (section,) = (section for section in result.sections if section.id == "fresh")
    assert section.intro == "Is it new?"
    assert [row[0] for row in section.tables[0].rows] == ["none", "full", "mine"]
    assert [row[1] for row in section.tables[1].rows] == ["Novel terms", SCORER]
    assert section.findings[0].startswith(
        f"mine and full are not exchangeable. On these problems: {SCORER} -12.000"
    )
    assert section.missing[0].command.endswith("--experiment fresh")
    assert ("mine", "full") not in {pair[:2] for pair in contrasts_of(result, "own")}


def test_the_stored_distance_stands_in_where_the_full_graph_was_not_run():
    table = trials().table.query("condition == 'mine' or (condition == 'full' and replicate == 1)")
    stored = table.assign(d_sem=table.d_sem.where(table.replicate == 2))
    (runs,) = Analysis(replace(trials(), table=stored), ReportOptions()).models
    expected = table.query("condition == 'mine'").d_sem.mean()
    assert runs.mean("d_sem", Condition.of("mine")) == pytest.approx(expected, abs=1e-5) != 0
