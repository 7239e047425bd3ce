import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from whichfacts.core.stats import (
    benjamini_hochberg,
    holm,
    mean_interval,
    ratio_interval,
    sign_flip_p,
)

quick = settings(max_examples=25, deadline=None, derandomize=True)


@quick
@given(st.lists(st.integers(-3, 3), min_size=2, max_size=9))
def test_small_samples_with_ties_get_scipys_exact_p(steps):
    expected = stats.permutation_test(
        (np.array(steps),), np.sum, permutation_type="samples", n_resamples=np.inf
    )
    # Tenths are not exact in binary, so these ties differ by rounding error.
    assert sign_flip_p(np.array(steps) / 10 + 0.3 - 0.3) == pytest.approx(expected.pvalue)


def test_equal_sized_differences_give_the_sign_test():
    differences = [0.1] * 26 + [-0.1] * 14 + [0.0] * 60
    assert sign_flip_p(differences) == pytest.approx(stats.binomtest(26, 40).pvalue, abs=0.01)


def test_p_is_one_without_a_difference_and_never_zero():
    assert sign_flip_p([0.0] * 30) == 1
    assert sign_flip_p([1.0] * 40) == 1 / 10_000
    assert np.isnan(sign_flip_p([np.nan]))


def test_the_seed_alone_decides_the_resamples():
    x = np.random.default_rng(0).normal(0.2, 1, 50)
    first = sign_flip_p(x), mean_interval(x)
    assert (sign_flip_p(x, seed=1), mean_interval(x, seed=1)) != first
    assert (sign_flip_p(x), mean_interval([np.nan, *x])) == first


@pytest.mark.parametrize("n", [3, 12, 100])
def test_the_bootstrap_interval_of_normal_scores_is_close_to_students(n):
    x = np.random.default_rng(n).normal(size=n)
    expected, found = stats.ttest_1samp(x, 0).confidence_interval(), mean_interval(x)
    assert (found.low, found.high) == pytest.approx(expected, abs=0.2 * stats.sem(x))
    assert found.n == n


def test_one_problem_has_a_value_and_no_interval():
    found = mean_interval([0.4, np.nan])
    assert (found.value, found.n) == (0.4, 1)
    assert np.isnan(found.low)


@pytest.mark.parametrize("p", [[0.03], [0.04, 0.001, 0.02, 0.02, 1.0, 0.3, 0.011, 0.01]])
def test_corrections_agree_with_statsmodels(p):
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])
    assert benjamini_hochberg(p) == pytest.approx(multipletests(p, method="fdr_bh")[1])


def test_fiellers_bounds_are_where_the_t_test_turns():
    rng = np.random.default_rng(0)
    wholes = rng.normal(1, 0.8, 30)
    parts = 0.6 * wholes + rng.normal(0, 0.3, 30)
    found = ratio_interval(parts, wholes)
    assert found.value == pytest.approx(parts.mean() / wholes.mean())
    for bound in (found.low, found.high):
        assert stats.ttest_1samp(parts - bound * wholes, 0).pvalue == pytest.approx(0.05)


def test_a_ratio_over_noise_or_nothing_is_undefined():
    assert np.isnan(ratio_interval([1, 1, 1, 1], [1, -1, 2, -1]).value)
    assert np.isnan(ratio_interval([1, 1], [0, 0]).value)
