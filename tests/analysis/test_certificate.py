"""The noise floor, recovery, budgets and selectors, on subjects whose truth is planted."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from simulated import (
    embed,
    ignores_graph,
    invented,
    make_problem,
    needs_all,
    needs_two,
    noisy,
    simulate,
)

from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import NONE, Condition
from whichfacts.report.result import context_budgets

NOVELTY = ("none", "full", "keep:novelty:1", "keep:novelty:2", "keep:novelty:8")
LAX = ReportOptions(max_loss=30)  # which 16 problems can show


@cache
def trials(subject=needs_two, conditions=NOVELTY, problems=16, **settings):
    return simulate({"m": subject}, conditions, problems, **settings)


def without_gold(n=16, **shape):
    return tuple(replace(make_problem(i, **shape), answers=()) for i in range(n))


def analysis(*arguments, options=LAX, **settings):
    return Analysis(trials(*arguments, **settings), options)


def budgets(found):
    return list(context_budgets(found.certifications["m"]))


def knows_by_all(problem, facts, rng):
    """Gives the answer only when it is shown every fact."""
    return problem.answers[0] if len(facts) == len(problem.facts) else "I do not know."


def mostly_right(problem, facts, rng):
    """One fact is enough for three problems in four."""
    knows = len(facts) > (int(problem.id[1:]) % 4 == 0)
    return problem.answers[0] if knows else "I do not know."


def knows_anyway(problem, facts, rng):
    return problem.answers[0]


def test_recovery_follows_from_distances_across_replicates():
    study = trials(noisy(needs_all))
    outputs = study.table.pivot(
        index="problem", columns=["condition", "replicate"], values="output"
    )

    def distance(condition):
        pairs = [(outputs[condition, a], outputs["full", b]) for a, b in ((1, 2), (2, 1))]
        return np.mean([1 - embed(x) @ embed(y) for p in pairs for x, y in zip(*p, strict=True)])

    floor, ceiling, kept = map(distance, ("full", "none", "keep:novelty:8"))
    found = Analysis(study, ReportOptions())
    (runs,) = found.models
    assert found.floors["m"].floor.value == pytest.approx(floor, abs=1e-5)
    assert runs.estimate("recovery", Condition.of("keep", "novelty", 8)).value == pytest.approx(
        (ceiling - kept) / (ceiling - floor), abs=1e-5
    )
    own = study.table.query("condition == 'none'").d_sem.mean()
    assert runs.mean("d_sem", NONE) == pytest.approx(own, abs=1e-5)


@pytest.mark.parametrize("encoder", [True, False])
def test_a_subject_without_noise_that_needs_two_facts_gets_two(encoder):
    found = analysis(encoder=encoder)
    tokens = found.trials.table.groupby("condition").context_tokens.mean()
    (budget,) = budgets(found)
    assert (budget.verdict, budget.k, budget.loss) == ("sufficient", 2, 0)
    assert budget.token_saving == pytest.approx(1 - tokens["keep:novelty:2"] / tokens["full"])
    # No valid bound is under Clopper and Pearson's, for a third of the error rate.
    assert 0 < budget.loss_bound - 100 * (1 - (0.05 / 3) ** (1 / 16)) < 3


@pytest.mark.parametrize(
    ("subject", "problems", "verdict", "cause"),
    [
        (knows_by_all, 16, "needs_full_graph", "short"),
        (knows_anyway, 72, "graph_unused", "no_gain"),
        (ignores_graph, 16, "inconclusive", "no_answers"),
    ],
)
def test_other_subjects_get_no_size(subject, problems, verdict, cause):
    (budget,) = budgets(analysis(subject, problems=problems, replicates=1))
    assert (budget.verdict, budget.cause) == (verdict, cause)
    assert (budget.k, budget.token_saving) == (None, None)


@pytest.mark.parametrize("subject", [needs_two, knows_anyway, ignores_graph])
@pytest.mark.parametrize("problems", [1, 7])
def test_too_few_problems_certify_nothing(subject, problems):
    (budget,) = budgets(analysis(subject, problems=problems, options=ReportOptions(max_loss=90)))
    assert (budget.verdict, budget.k, budget.loss_bound) == ("inconclusive", None, 100)
    assert budget.problems_needed >= 10


def test_more_selectors_need_more_problems_and_that_many_decide():
    conditions = ("none", "full", "keep:novelty:2", "keep:random:2", "keep:semantic:2")

    def budget(conditions, problems):
        return budgets(
            analysis(needs_two, conditions, problems, options=ReportOptions(max_loss=20))
        )[0]

    assert budget(conditions[:3], 16).verdict == "sufficient"
    needed = budget(conditions, 16).problems_needed
    assert budget(conditions, needed - 1).verdict == "inconclusive"
    assert budget(conditions, needed).verdict == "sufficient"


def test_each_size_stands_on_its_own_test():
    def confused_by_eight(problem, facts, rng):
        return needs_two(problem, [] if len(facts) == 8 else facts, rng)

    found = analysis(confused_by_eight)
    certified = [t.state == "certified" for t in found.certifications["m"].tests.values()]
    assert (certified, budgets(found)[0].k) == ([False, True, False], 2)


@pytest.mark.parametrize(
    ("limit", "k"),
    [
        ({"max_loss": 20}, 2),
        ({"max_loss": 70}, 1),
        ({"margin": 0.8}, 2),
        ({"margin": 0.3}, 1),
        ({"max_loss": 70, "margin": 0.8}, 2),
        ({"max_loss": 20, "margin": 0.3}, 2),
    ],
)
def test_a_laxer_limit_allows_a_smaller_budget_and_two_must_both_hold(limit, k):
    assert budgets(analysis(mostly_right, problems=32, options=ReportOptions(**limit)))[0].k == k


def test_a_size_that_covers_the_whole_graph_is_no_saving():
    small = tuple(make_problem(i, keywords=1) for i in range(16))
    assert budgets(analysis(knows_by_all, problems=small))[0].verdict == "needs_full_graph"
    (budget,) = budgets(analysis(knows_by_all, ("none", "full", "keep:novelty:8"), small))
    assert (budget.verdict, budget.cause) == ("inconclusive", "no_saving")


def test_a_size_whose_replies_often_fail_is_not_sufficient():
    def tongue_tied(problem, facts, rng):
        return (
            "" if len(facts) == 2 and int(problem.id[1:]) >= 16 else needs_two(problem, facts, rng)
        )

    assert budgets(analysis(tongue_tied, problems=24))[0].k == 8


def test_one_replicate_gives_no_budget_except_by_gold_answers():
    (budget,) = budgets(analysis(problems=without_gold(), replicates=1))
    assert (budget.verdict, budget.cause) == ("inconclusive", "unpaired")
    assert budgets(analysis(replicates=1))[0].k == 2


def test_a_subject_that_repeats_a_fact_amid_noise_is_not_said_to_ignore_the_graph():
    def rambles(problem, facts, rng):
        return " ".join([*invented(rng, 60), *(fact.object for fact in facts[-1:])])

    assert analysis(rambles).floors["m"].verdict != "graph_unused"


def test_a_token_budget_is_a_budget_in_tokens():
    (budget,) = budgets(analysis(needs_two, ("none", "full", "keep:novelty:150t")))
    assert (budget.unit, budget.k, budget.verdict) == ("tokens", 150, "sufficient")


def test_a_selector_that_is_not_registered_is_still_analysed():
    study = trials()
    table = study.table.assign(condition=study.table.condition.str.replace("novelty", "mine"))
    (budget,) = budgets(Analysis(replace(study, table=table), LAX))
    assert (budget.selector, budget.k) == ("mine", 2)


def test_selectors_meet_at_equal_facts_and_between_sizes_at_equal_tokens():
    found = analysis(needs_two, (*NOVELTY, "keep:semantic:2", "keep:semantic:4", "keep:semantic:8"))
    compared = {(c.basis, c.metric, c.size): c for c in found.selectors}
    means = found.trials.table.groupby("condition")[["context_tokens", "ktc_ref"]].mean()
    curve = means.loc[["none", "keep:semantic:2", "keep:semantic:4", "keep:semantic:8", "full"]]
    tokens, own = means.loc["keep:novelty:2"]

    assert compared["equal_k", "recovery", "2"].delta.value == pytest.approx(1)
    assert compared["half_k", "ktc_ref", "2"].tokens_b == means.context_tokens["keep:semantic:4"]
    between = compared["interpolated", "ktc_ref", "2"]
    assert between.tokens_b == pytest.approx(tokens)
    assert between.delta.value == pytest.approx(own - np.interp(tokens, *curve.to_numpy().T))


def test_token_budgets_replace_interpolation():
    conditions = (*NOVELTY, "keep:random:2", "keep:novelty:64t", "keep:random:64t")
    assert {c.basis for c in analysis(needs_two, conditions).selectors} == {
        "equal_k",
        "equal_tokens",
    }
