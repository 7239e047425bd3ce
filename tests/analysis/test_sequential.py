from itertools import product

import numpy as np
import pytest
from budget_search import SUBJECTS, planned, race_on, searched

from whichfacts.analysis.betting import log_wealth, more_at_best, shown_at
from whichfacts.analysis.sequential import Race, Scores
from whichfacts.core.facts import Problem
from whichfacts.selectors.evidence import Row
from whichfacts.study.shortlist import ranked, split


def race(none, full, sure, hopeful=None, disputed=False):
    _, search = planned(np.zeros((3, len(none))))
    own = Scores(np.array(sure), np.array(sure if hopeful is None else hopeful), disputed)
    return Race(search, np.array(none), np.array(full), [own])


def test_a_fair_bet_leaves_the_expected_wealth_at_one():
    chances = {0.2: 0.8, -0.8: 0.2}
    wealth = sum(
        np.prod([chances[value] for value in path]) * np.exp(log_wealth(np.array(path))[-1])
        for path in product(chances, repeat=6)
    )
    assert wealth == pytest.approx(1)


def test_the_forecast_at_best_is_when_the_test_then_decides():
    rng = np.random.default_rng(0)
    for n in range(12):
        seen = rng.choice([0.2, -0.8, 0, np.nan], n)
        flawless = np.concatenate([seen, np.full(400, 0.2)])
        assert shown_at(flawless, 0.01) == n + more_at_best(seen, 0.2, 0.01)


@pytest.mark.parametrize("name", ["all or nothing", "independent replies, 20% to 80%"])
def test_many_candidates_under_the_margin_are_seldom_certified_whenever_one_looks(name):
    rng = np.random.default_rng(1)
    plans = [planned(SUBJECTS[name](rng, [0.79] * 4, 120), best_first=True) for _ in range(150)]
    verdicts = [race_on(scores, [120] * 6, search).verdict for scores, search in plans]
    assert verdicts.count("sufficient") <= 0.05 * len(plans)


def test_a_search_passes_over_bad_candidates_cheaply():
    scores = SUBJECTS["all or nothing"](np.random.default_rng(0), [0.1, 0.3, 1, 1], 200)
    verdict, requests = searched(*planned(scores))
    assert verdict == "sufficient"
    assert requests < scores.size / 3


ZEROS, ONES = [0.0] * 90, [1.0] * 90


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ((ZEROS, ONES, ONES), "sufficient"),
        ((ZEROS, ONES, ZEROS), "needs_full_graph"),
        ((ONES, ONES, ONES), "graph_unused"),
        ((ZEROS, ZEROS, ZEROS), "graph_unused"),
        ((ONES, ZEROS, [0.5] * 90), "graph_unused"),  # better than a harmful graph, not than none
        ((ZEROS, ONES, ZEROS, ONES), "inconclusive"),  # every reply is unsure
        ((ZEROS, ONES, ONES, ONES, True), "inconclusive"),  # a second reading disputes it
        (([np.nan] * 90, ONES, ONES), "inconclusive"),
        ((ZEROS[:9], ZEROS[:9], ONES[:9]), "inconclusive"),
    ],
)
def test_each_verdict_has_to_be_shown_and_then_nothing_more_is_asked(scores, verdict):
    assert (race(*scores).verdict, race(*scores).wanted()) == (verdict, {})


def test_the_smallest_likely_candidate_comes_first_and_the_shares_add_up():
    keeps = {("a", 1): 0.5, ("b", 1): 0.7, ("a", 2): 0.92, ("b", 2): 0.95, ("a", 4): 1.0}
    rows = [Row(name, k, "facts", None, None, kept, 9 * k, 20) for (name, k), kept in keeps.items()]
    found = ranked(rows, held_out=True)
    assert [str(c.condition)[5:] for c in found] == ["b:2", "a:2", "a:4", "b:1", "a:1"]
    assert sum(c.share for c in found) == pytest.approx(1)
    assert {c.share for c in ranked(rows, held_out=False)} == {0.2}


def test_problems_that_order_the_candidates_are_not_tested_and_file_order_is_ignored():
    problems = [Problem(str(i), "?", (), ("x",)) for i in range(80)]
    parts = split(problems, 6)
    assert (len(parts.scouts), set(parts.tested)) == (10, set(problems) - set(parts.scouts))
    assert list(parts.tested) != sorted(parts.tested, key=problems.index)
    assert split(problems[::-1], 6) == parts
