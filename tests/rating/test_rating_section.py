"""The analysis of ratings. Every rating here is planted, not a person's."""

from dataclasses import replace
from math import isnan

import pytest
from simulated import simulate

from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.ratings import CRITERIA, Rating, ordinal_alpha
from whichfacts.analysis.study import Analysis
from whichfacts.core.hashing import digest
from whichfacts.report.sections.outputs import blind_rating

TRIALS = simulate({"m": lambda *_: "text"}, ["none", "full"], problems=8)


def rating(rater, problem, conditions, question, value, text="text"):
    outputs = digest([text] * len(conditions))
    return Rating(rater, "m", f"p{problem:04}", 1, conditions, outputs, question, value)


def analysed(ratings):
    section = blind_rating(Analysis(TRIALS, ReportOptions()), ratings).build()
    return " ".join(section.findings), {table.id: table.rows for table in section.tables}


def test_alpha_is_that_of_krippendorffs_worked_example():
    # Four observers and twelve units, with gaps: "Computing Krippendorff's Alpha-Reliability".
    units = [
        "111",
        "2232",
        "3333",
        "3333",
        "2222",
        "1234",
        "4444",
        "1121",
        "2222",
        "555",
        "11",
        "3",
    ]
    assert ordinal_alpha([list(map(int, unit)) for unit in units]) == pytest.approx(0.815, abs=5e-4)
    assert isnan(ordinal_alpha([[3, 3], [3, 3], [1]]))


def test_a_problem_counts_once_however_many_rated_it():
    scores = [("a", 0, 5), ("b", 0, 5), ("c", 0, 5), ("a", 1, 1)]
    _, tables = analysed(
        [rating(who, p, ("full",), CRITERIA[0], score) for who, p, score in scores]
    )
    ((_, _, mean),) = tables["rating-means"]
    assert (mean.value, mean.n, isnan(mean.low)) == (3, 2, True)


@pytest.mark.parametrize(
    ("problems", "conclusion"), [(5, "inconclusive"), (8, "full was preferred to none in 16 of 16")]
)
def test_a_preference_needs_enough_problems_rather_than_enough_raters(problems, conclusion):
    pair = ("full", "none")
    findings, tables = analysed(
        [rating(r, p, pair, "Better", 1) for r in "ab" for p in range(problems)]
    )
    assert tables["rating-preferences"] == (
        ("m", *pair, 2 * problems, 0, 0, problems, 2 / 2**problems),
    )
    assert conclusion in findings


def test_raters_who_disagree_are_pointed_out():
    scores = [("a", 0, 1), ("b", 0, 5), ("a", 1, 5), ("b", 1, 1)]
    findings, tables = analysed([rating(r, p, ("full",), CRITERIA[0], s) for r, p, s in scores])
    assert tables["rating-agreement"] == ((CRITERIA[0], pytest.approx(-0.5), 0, 2),)
    assert "under 0.667" in findings


def test_a_rating_of_an_output_that_has_since_changed_is_left_out_and_counted():
    old = rating("a", 1, ("full",), CRITERIA[0], 1, text="an earlier output")
    findings, tables = analysed([rating("a", 0, ("full",), CRITERIA[0], 4), old])
    assert tables["rating-means"][0][2].value == 4
    assert "1 of 2 ratings" in findings and "agreement is unknown" in findings


def test_a_models_ratings_are_set_against_the_median_of_peoples():
    table = TRIALS.table.assign(model_rated_problem_alignment=4.0)
    given = [("a", 0, 5), ("b", 0, 4), ("c", 0, 1), ("a", 1, 1)]
    ratings = [rating(who, p, ("full",), CRITERIA[0], score) for who, p, score in given]
    section = blind_rating(Analysis(replace(TRIALS, table=table), ReportOptions()), ratings).build()
    ((criterion, _, within_one, bias, items),) = section.tables[-1].rows
    assert (criterion, within_one, bias, items) == (CRITERIA[0], 0.5, 1.5, 2)
    assert "cannot stand in" in section.findings[-1]
