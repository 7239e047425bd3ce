"""The test of a loss, and the course of a search, on answers whose true loss is known."""

import numpy as np
import pytest
from planted_losses import answers, searched

from whichfacts.analysis.sequential import LossTest, SearchState, negligible
from whichfacts.core.conditions import Condition
from whichfacts.core.facts import Problem
from whichfacts.core.search_plan import Candidate, Limit, Search
from whichfacts.runs.search import FAVOURITE, ranked, split
from whichfacts.selectors.recall import SelectorRecall

ZEROS, ONES = np.zeros(90), np.ones(90)
FIVE_POINTS = Limit()


def race(none, full, sure, hopeful=None, limit=FIVE_POINTS):
    """One candidate on every problem. `hopeful` counts its unsure replies as right."""
    kept, gains, losses = Condition.parse("keep:order:1"), full - none, full - sure
    search = Search((Candidate(kept, 1),), tuple(map(str, range(len(full)))), limit, 0.05)
    least = losses if hopeful is None else full - hopeful
    without = LossTest(gains, gains, gains, gains, negligible(limit), 0.05)
    own = LossTest(losses, least, losses, gains, limit, 0.05)
    return SearchState(search, without, {kept: own}, len(full))


@pytest.mark.parametrize(
    ("limit", "loss", "changing"),
    [(Limit(), 5.1, 0), (Limit(), 5.1, 0.2), (Limit(None, 0.8), 12.3, 0)],
)
def test_many_candidates_just_past_the_limit_are_seldom_certified(limit, loss, changing):
    rng = np.random.default_rng(1)
    races = [searched(answers(rng, 150, [loss] * 4, changing), limit)[0] for _ in range(60)]
    assert sum(race.verdict == "sufficient" for race in races) <= 3


def test_a_search_passes_over_bad_candidates_cheaply():
    scores = answers(np.random.default_rng(0), 300, [70, 50, 0, 0])
    ended, requests = searched(scores, Limit())
    assert ended.verdict == "sufficient"
    assert requests < scores.size / 3


def test_every_search_ends_and_asks_nothing_twice():
    rng = np.random.default_rng(2)
    for _ in range(60):
        losses = rng.choice([-10, 0, 2, 5, 8, 40], rng.integers(1, 6))
        scores = answers(rng, rng.choice([1, 9, 40, 200]), losses, rng.choice([0, 0.2]))
        limit = Limit(*[(5, None), (None, 0.8), (20, 0.5)][rng.integers(3)])
        ended, requests = searched(scores, limit)
        assert ended.wanted() == {}
        assert requests <= scores.size


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ((ZEROS, ONES, ONES), "sufficient"),
        ((ZEROS, ONES, ZEROS), "needs_full_graph"),
        ((ONES, ONES, ONES), "graph_unused"),
        ((ONES, ZEROS, ONES / 2), "graph_unused"),  # better than a harmful graph, not than none
        ((ZEROS, ONES, ZEROS, ONES), "inconclusive"),  # every reply is unsure
        ((ONES * np.nan, ONES, ONES, None, Limit(None, 0.8)), "inconclusive"),  # no gain is known
        ((ZEROS[:9], ZEROS[:9], ONES[:9]), "inconclusive"),
    ],
)
def test_each_verdict_has_to_be_shown_and_then_nothing_more_is_asked(scores, verdict):
    assert (race(*scores).verdict, race(*scores).wanted()) == (verdict, {})


def test_a_certificate_is_a_bound_within_the_limit():
    rng = np.random.default_rng(3)
    for _ in range(40):
        none, full, own = answers(rng, 200, [rng.uniform(-5, 8)], 0.1)
        (test,) = race(none, full, own).tests.values()
        assert test.loss < test.bound
        for max_loss in (max(test.bound, 0.1), 5, max(test.bound - 0.01, 0.1)):
            (again,) = race(none, full, own, limit=Limit(max_loss)).tests.values()
            assert (again.state == "certified") == (test.bound <= max_loss)


def test_the_smallest_likely_candidate_comes_first_and_the_shares_add_up():
    keeps = {("a", 1): 0.5, ("b", 1): 0.7, ("a", 2): 0.98, ("b", 2): 0.99, ("a", 4): 1.0}
    rows = [
        SelectorRecall(name, k, "facts", None, None, kept, 9 * k, 20)
        for (name, k), kept in keeps.items()
    ]
    found = ranked(rows, held_out=True)
    assert [str(c.condition)[5:] for c in found] == ["b:2", "a:2", "a:4", "b:1", "a:1"]
    assert sum(c.share for c in found) == pytest.approx(1)
    assert {c.share for c in ranked(rows, held_out=False)} == {0.2}


def test_problems_that_order_the_candidates_are_not_tested_and_file_order_is_ignored():
    problems = [Problem(str(i), "?", (), ("x",)) for i in range(96)]
    parts = split(problems, 6, Limit())
    assert (len(parts.ordering), set(parts.tested)) == (12, set(problems) - set(parts.ordering))
    assert list(parts.tested) != sorted(parts.tested, key=problems.index)
    assert split(problems[::-1], 6, Limit()) == parts
    assert not split(problems[:80], 6, Limit()).held_out  # too few would be left to certify any


@pytest.mark.parametrize(("max_loss", "needed"), [(5, 77), (2, 195), (10, 38)])
def test_a_flawless_favourite_is_always_left_the_problems_that_certify_it(max_loss, needed):
    limit, problems = Limit(max_loss), [Problem(str(i), "?", (), ("x",)) for i in range(needed + 8)]
    assert not split(problems[:-1], 6, limit).held_out
    assert len(split(problems, 6, limit).tested) == needed

    def state(n):
        flawless = np.zeros(n)
        return LossTest(flawless, flawless, flawless, flawless, limit, 0.05, FAVOURITE).state

    assert (state(needed - 1), state(needed)) == ("open", "certified")
