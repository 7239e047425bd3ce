"""What makes the betting test valid, and its bound the test's inverse."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whichfacts.analysis.sequential import (
    below,
    is_positive,
    log_wealth,
    more_at_best,
    shown_at,
    upper_bound,
)

seeded = settings(max_examples=60, deadline=None, derandomize=True)
a_loss = st.sampled_from([-1, 0, 0, 0, 1, np.nan]) | st.floats(-1, 1)
some_losses = st.lists(a_loss, max_size=120).map(np.array)


@seeded
@given(st.floats(0.01, 3), st.floats(0.01, 1))
def test_any_fair_bet_leaves_the_expected_wealth_at_one(won, lost):
    chances = {won: lost / (won + lost), -lost: won / (won + lost)}
    wealth = sum(
        np.prod([chances[value] for value in path]) * np.exp(log_wealth(np.array(path))[-1])
        for path in product(chances, repeat=5)
    )
    assert wealth == pytest.approx(1)


@seeded
@given(some_losses, st.floats(0.001, 0.4), st.floats(-0.99, 0.99))
def test_the_test_passes_just_the_levels_from_the_bound_up(losses, alpha, level):
    bound = upper_bound(losses, alpha)
    if abs(level - bound) > 1e-4:
        assert is_positive(below(losses, level), alpha) == (level > bound)


@seeded
@given(some_losses, st.randoms(use_true_random=False))
def test_the_bound_is_over_the_mean_and_grows_with_a_loss_and_with_confidence(losses, rng):
    bound, known = upper_bound(losses, 0.05), losses[np.isfinite(losses)]
    worse = np.minimum(losses + [rng.random() for _ in losses], 1)
    assert bound == upper_bound(known, 0.05) >= (known.mean() if len(known) else 1)
    assert min(upper_bound(worse, 0.05), upper_bound(losses, 0.01)) >= bound


@pytest.mark.parametrize(
    ("values", "chances"),
    [
        ([0, 1], [0.97, 0.03]),  # most samples hold few of the losses, and some hold none
        ([-1, 0, 1], [0.1, 0.75, 0.15]),
        ([-0.05, 0.95], [0.95, 0.05]),
    ],
)
@pytest.mark.parametrize("n", [24, 300])
def test_the_bound_is_seldom_under_the_true_loss(values, chances, n):
    samples = np.random.default_rng(n).choice(values, (400, n), p=chances).astype(float)
    bounds = np.array([upper_bound(sample, 0.05) for sample in samples])
    assert np.mean(bounds < np.dot(values, chances)) <= 0.05


def test_the_forecast_at_best_is_when_the_test_then_decides():
    rng = np.random.default_rng(0)
    for n in range(12):
        seen = rng.choice([0.2, -0.8, 0, np.nan], n)
        flawless = np.concatenate([seen, np.full(400, 0.2)])
        assert shown_at(flawless, 0.01) == n + more_at_best(seen, 0.2, 0.01)
