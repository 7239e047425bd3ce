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

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.runs import Options
from whichfacts.core.conditions import NONE, Condition

NOVELTY = ("none", "full", "keep:novelty:1", "keep:novelty:2", "keep:novelty:8")


@cache
def trials(subject=needs_two, conditions=NOVELTY, problems=16, **settings):
    return simulate({"m": subject}, conditions, problems, **settings)


def without_gold(n=16, **shape):
    return tuple(replace(make_problem(i, **shape), answers=()) for i in range(n))


def evidence(*arguments, options=None, **settings):
    return Evidence(trials(*arguments, **settings), options or Options())


def test_recovery_follows_from_distances_across_replicates():
    study = trials(noisy(needs_all))
    outputs = study.table.pivot(
        index="problem", columns=["condition", "replicate"], values="output"
    )

    def distance(condition):
        pairs = [(outputs[condition, a], outputs["full", b]) for a, b in ((1, 2), (2, 1))]
        return np.mean([1 - embed(x) @ embed(y) for p in pairs for x, y in zip(*p, strict=True)])

    floor, ceiling, kept = map(distance, ("full", "none", "keep:novelty:8"))
    found = Evidence(study, Options())
    (runs,) = found.models
    assert found.floors["m"].floor.value == pytest.approx(floor, abs=1e-5)
    assert runs.estimate("recovery", Condition.of("keep", "novelty", 8)).value == pytest.approx(
        (ceiling - kept) / (ceiling - floor), abs=1e-5
    )
    own = study.table.query("condition == 'none'").d_sem.mean()
    assert runs.mean("d_sem", NONE) == pytest.approx(own, abs=1e-5)


@pytest.mark.parametrize("encoder", [True, False])
def test_a_subject_without_noise_that_needs_two_facts_gets_two(encoder):
    found = evidence(encoder=encoder)
    tokens = found.trials.table.groupby("condition").context_tokens.mean()
    for budget in (*found.budgets, found.answer_budgets[0]):
        assert (budget.verdict, budget.k) == ("sufficient", 2)
        assert budget.token_saving == pytest.approx(1 - tokens["keep:novelty:2"] / tokens["full"])
        assert budget.lower_bound == pytest.approx(0.05 ** (1 / 16), abs=0.005)


@pytest.mark.parametrize(
    ("subject", "verdict"),
    [
        (needs_all, "needs_full_graph"),
        (ignores_graph, "graph_unused"),
        (noisy(ignores_graph), "graph_unused"),
        (lambda problem, facts, rng: "No idea.", "graph_unused"),
    ],
)
def test_other_subjects_get_no_size(subject, verdict):
    (budget,) = evidence(subject, problems=without_gold()).budgets
    assert (budget.verdict, budget.k, budget.token_saving) == (verdict, None, None)


@pytest.mark.parametrize("subject", [needs_two, needs_all, ignores_graph])
@pytest.mark.parametrize("problems", [1, 7])
def test_too_few_problems_decide_nothing(subject, problems):
    (budget,) = evidence(subject, problems=problems).budgets
    assert (budget.verdict, budget.k) == ("inconclusive", None)
    assert budget.problems_needed >= 10


def test_more_selectors_need_more_problems_and_that_many_decide():
    conditions = ("none", "full", "keep:novelty:2", "keep:random:2", "keep:semantic:2")
    budget = evidence(needs_two, conditions).budgets[0]
    assert (budget.verdict, budget.problems_needed) == ("inconclusive", 19)
    assert evidence(needs_two, conditions, 19).budgets[0].verdict == "sufficient"


def test_the_search_stops_at_the_first_size_that_fails():
    def confused_by_eight(problem, facts, rng):
        return needs_two(problem, [] if len(facts) == 8 else facts, rng)

    assert evidence(confused_by_eight).budgets[0].verdict == "inconclusive"


def test_a_lower_margin_allows_a_smaller_budget():
    def mostly_right(problem, facts, rng):
        knows = facts and int(problem.id[1:]) % 4
        return needs_two(problem, problem.facts if knows else facts, rng)

    assert evidence(mostly_right).budgets[0].k == 2
    assert evidence(mostly_right, options=Options(margin=0.3)).budgets[0].k == 1


def test_a_size_that_covers_the_whole_graph_is_no_saving():
    small = without_gold(keywords=1)
    assert evidence(needs_all, problems=small).budgets[0].verdict == "needs_full_graph"
    (budget,) = evidence(needs_all, ("none", "full", "keep:novelty:8"), small).budgets
    assert (budget.verdict, budget.problems_needed) == ("inconclusive", None)


def test_a_size_whose_replies_mostly_fail_is_not_sufficient():
    def tongue_tied(problem, facts, rng):
        return (
            "" if len(facts) == 2 and int(problem.id[1:]) >= 16 else needs_two(problem, facts, rng)
        )

    assert evidence(tongue_tied, problems=24).budgets[0].k == 8


def test_one_replicate_gives_no_budget_except_by_gold_answers():
    (budget,) = evidence(problems=without_gold(), replicates=1).budgets
    assert (budget.verdict, budget.cause) == ("inconclusive", "unpaired")
    assert evidence(replicates=1).budgets[0].k == 2


def test_a_subject_that_repeats_a_fact_amid_noise_is_not_said_to_ignore_the_graph():
    def rambles(problem, facts, rng):
        return " ".join([*invented(rng, 60), *(fact.object for fact in facts[-1:])])

    assert evidence(rambles).floors["m"].verdict != "graph_unused"


def test_a_token_budget_is_a_budget_in_tokens():
    (budget,) = evidence(needs_two, ("none", "full", "keep:novelty:150t")).budgets
    assert (budget.unit, budget.k, budget.verdict) == ("tokens", 150, "sufficient")


def test_a_selector_that_is_not_registered_is_still_analysed():
    study = trials()
    table = study.table.assign(condition=study.table.condition.str.replace("novelty", "mine"))
    (budget,) = Evidence(replace(study, table=table), Options()).budgets
    assert (budget.selector, budget.k) == ("mine", 2)


def test_selectors_meet_at_equal_facts_and_between_sizes_at_equal_tokens():
    found = evidence(needs_two, (*NOVELTY, "keep:semantic:2", "keep:semantic:4", "keep:semantic:8"))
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
    assert {c.basis for c in evidence(needs_two, conditions).selectors} == {
        "equal_k",
        "equal_tokens",
    }
