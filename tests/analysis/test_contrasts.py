import io

import numpy as np
import pandas as pd
import pytest
from simulated import needs_all, needs_two, noisy, simulate

from whichfacts import compare_conditions, compare_models, mean_scores
from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.study import Analysis
from whichfacts.core.errors import InputError


def table(*rows):
    return pd.DataFrame(rows, columns=["model", "problem", "condition", "replicate", "trr"])


PAIRED = table(
    *(("m", 1, "full", 1, 1.0), ("m", 1, "full", 2, 0.0), ("m", 1, "none", 1, 0.25)),
    *(("m", 2, "full", 1, 1.0), ("m", 2, "none", 1, 0.25), ("m", 3, "full", 1, 0.0)),
)


def test_replicates_are_averaged_first_and_unpaired_problems_left_out():
    (found,) = compare_conditions(PAIRED, [("full", "none")], "trr").itertuples()
    assert (found.n, found.delta, found.p) == (2, (0.25 + 0.75) / 2, 0.5)
    means = mean_scores(PAIRED, "trr").set_index("condition")
    assert (means.loc["full", "mean"], means.loc["full", "n"]) == (0.5, 3)


def test_a_failed_reply_is_left_out_even_with_a_number():
    failed = PAIRED.assign(status=["ok", "empty", "ok", "ok", "ok", "ok"])
    assert compare_conditions(failed, [("full", "none")], "trr").delta[0] == 0.75


def test_a_csv_in_any_row_order_gives_the_reports_figures():
    subjects = {"a": noisy(needs_two), "b": noisy(needs_all)}
    trials = simulate(subjects, ("none", "full", "random"), problems=16)
    reported = {
        (c.metric, c.a, c.b, c.condition): c
        for c in Analysis(trials, ReportOptions()).contrasts[::-1]
    }
    rows = pd.read_csv(io.StringIO(trials.table.sample(frac=1, random_state=0).to_csv(index=False)))

    ours = compare_conditions(rows, [("full", "random")], "ktc").iloc[0]
    theirs = reported["ktc", "full", "random", ""]
    assert (ours.delta, ours.ci_low, ours.p) == pytest.approx(
        (theirs.delta, theirs.ci_low, theirs.p)
    )
    models = compare_models(rows, "full", "trr_ref").iloc[0]
    full = rows[rows.condition == "full"].groupby("model").trr_ref.mean()
    assert (models.a, models.b, models.n) == ("a", "b", 16)
    assert models.delta == pytest.approx(full["a"] - full["b"])
    assert models.p == reported["trr_ref", "a", "b", "full"].p


def test_one_call_is_one_family():
    found = compare_conditions(PAIRED.assign(x=PAIRED.trr), [("full", "none")], ["trr", "x"])
    assert found.p_holm.tolist() == [1.0, 1.0]
    assert found.p_bh.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("rows", "pairs", "metric", "message"),
    [
        (PAIRED, [("ful", "none")], "trr", "Did you mean 'full'"),
        (PAIRED, [("full", "none")], "ktc", "Unknown column 'ktc'"),
        (PAIRED, ("full", "none"), "trr", "must be a list such as"),
        (PAIRED, [("full", "none")], "model", "holds text"),
        (pd.concat([PAIRED, PAIRED]), [("full", "none")], "trr", "the same trial"),
        (PAIRED.assign(problem=np.nan), [("full", "none")], "trr", "keep_default_na"),
    ],
)
def test_bad_input_is_named(rows, pairs, metric, message):
    with pytest.raises(InputError, match=message):
        compare_conditions(rows, pairs, metric)
