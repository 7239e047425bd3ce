"""A verdict follows what the replies say, however alike they look."""

import pytest
from simulated import simulate
from worded import PRUNED, worded_trials

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.runs import Options
from whichfacts.core.conditions import Condition
from whichfacts.core.facts import Fact, Problem
from whichfacts.report.answers import summarise
from whichfacts.report.audit import audit

NOUNS = "walnut", "violin", "cobalt", "saffron", "lantern"
SWEEP = "none", "full", PRUNED
UNKNOWN = "I do not know."


def depots(n, question="What is kept in depot {}?", answers=()):
    facts = tuple(Fact(f"shelf {i}", "holds", NOUNS[i % 5], slot=i) for i in range(8))
    return [Problem(f"{i:02}", question.format(i), facts, answers) for i in range(n)]


def findings(subject, problems, conditions=SWEEP):
    """The evidence, the first screen's answers, and the audit's messages by code."""
    evidence = Evidence(simulate({"m": subject}, conditions, problems, encoder=False), Options())
    notices = [notice for _, notice in audit(evidence)]
    answers = summarise(evidence, evidence.models[0], notices).answers
    return evidence, answers, {notice.code: notice.message for notice in notices}


def verdicts(evidence):
    every = *evidence.budgets, *evidence.answer_budgets, *evidence.distance_budgets
    return {budget.verdict for budget in every}


def mixture(problem, safe, ending="to handle"):
    place = f"stored in the cold room of depot {problem.id} near the old northern gate"
    return f"The mixture of tar and lye {place} is {'' if safe else 'not '}safe {ending}."


def test_replies_that_pruning_broke_count_against_it():
    def subject(problem, facts, rng):
        broken = len(facts) == 2 and int(problem.id) % 5 == 0
        return UNKNOWN if not facts else "" if broken else NOUNS[int(problem.id) % 5]

    evidence, _, notices = findings(subject, depots(30))
    assert verdicts(evidence) == {"inconclusive"}
    assert evidence.budgets[0].largest_recovery.value == pytest.approx(0.8)
    recovery = evidence.models[0].recovery("distance", Condition.parse(PRUNED))
    assert (recovery.value, recovery.n) == (pytest.approx(0.8), 30)
    assert f"All are under {PRUNED}" in notices["failed_outputs"]


@pytest.mark.parametrize(("answers", "metric"), [(("not safe",), "correct"), ((), "agrees")])
def test_a_reversed_answer_is_sufficient_by_no_metric(answers, metric):
    def subject(problem, facts, rng):
        return mixture(problem, safe=len(facts) == 2) if facts else UNKNOWN

    problems = depots(20, "Is the mixture in depot {} safe?", answers)
    evidence, (*_, size, _), notices = findings(subject, problems)
    assert [(b.metric, b.verdict) for b in evidence.budgets] == [(metric, "needs_full_graph")]
    assert "sufficient" not in verdicts(evidence)
    assert size.headline == "No tested budget is enough"
    assert "distance" in notices["signals_disagree"]


def test_a_graph_that_changes_only_the_truth_is_used():
    def subject(problem, facts, rng):
        safe = len(facts) < 8 and int(problem.id) % 2 == 0
        return mixture(problem, safe, rng.choice(["to handle", "to touch", "to move", "to use"]))

    problems = depots(20, "Is the mixture in depot {} safe?", ("not safe",))
    evidence, (use, kinds, *_), _ = findings(subject, problems)
    assert "graph_unused" not in {*verdicts(evidence), evidence.floors["m"].verdict}
    assert (use.headline, kinds.headline == "None") == ("Yes", False)


def test_another_spelling_of_the_answer_is_sufficient():
    def subject(problem, facts, rng):
        return {0: UNKNOWN, 2: "1999-05-07", 8: "7 May 1999"}[len(facts)]

    evidence, *_ = findings(subject, depots(20, "When did depot {} open?"))
    assert [(b.metric, b.verdict, b.k) for b in evidence.budgets] == [("agrees", "sufficient", 2)]


def test_the_random_control_is_never_the_headline():
    def subject(problem, facts, rng):
        return "Coat the cathode." if facts else UNKNOWN

    _, (*_, size, _), _ = findings(subject, depots(24), (*SWEEP, "keep:random:1"))
    assert size.headline == "2 facts, chosen by semantic"
    assert "beat chance" in " ".join(size.sentences)


@pytest.mark.parametrize(
    ("replies", "metric"),
    [({"gold": True}, "correct"), ({}, "agrees"), ({"long": True}, "distance")],
)
def test_seeded_reversals_are_refused_and_faithful_replies_are_not(replies, metric):
    for seed in range(0, 41, 8):
        reversed_ = worded_trials(seed, case=seed, **replies)
        assert "sufficient" not in verdicts(Evidence(reversed_, Options()))
    (budget,) = Evidence(worded_trials(1, n=48, kept=1, **replies), Options()).budgets
    assert (budget.metric, budget.verdict) == (metric, "sufficient")


def test_deciding_values_count_a_failure_as_a_loss():
    deciding = Evidence(worded_trials(0, n=5, gold=True, fails=True), Options()).deciding["worded"]
    assert deciding.metric == "correct"
    means = {str(c): deciding.values(c).mean() for c in deciding.runs.conditions}
    assert means == {"none": 0, "full": 1, PRUNED: 0}


def test_a_control_of_another_length_is_flagged_and_the_matched_one_is_not():
    problems = [
        Problem(
            f"{i}",
            "What?",
            tuple(Fact(f"s{i}", "has", f"o{j} " * (1 + i % 4 * 3), slot=j) for j in range(6)),
        )
        for i in range(12)
    ]
    conditions = "none", "full", "random", "random_matched"
    evidence, *_ = findings(lambda *_: "Tin.", problems, conditions)
    (notice,) = (n for _, n in audit(evidence) if n.code == "length_confounded")
    assert notice.message.startswith("m: random has")
    tokens = evidence.trials.table.pivot_table("context_tokens", "problem", "condition")
    assert (tokens["random_matched"] / tokens["full"]).between(0.9, 1.1).all()


def test_position_is_said_to_be_role_only_where_it_is():
    knockouts = [f"knockout:{at}:{n}" for at in ("bridge", "peripheral") for n in (1, 2)]
    conditions = "none", "full", *knockouts
    assert "position_is_role" in findings(lambda *_: "Tin.", 6, conditions)[2]
    assert "position_is_role" not in findings(lambda *_: "Tin.", depots(6), conditions)[2]
