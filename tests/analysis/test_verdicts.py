"""A verdict follows what the replies say, however alike they look."""

from dataclasses import replace

import numpy as np
import pytest
from simulated import simulate
from worded import PRUNED, worded_trials

from whichfacts import write_report
from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import Condition
from whichfacts.core.facts import Fact, Problem
from whichfacts.report.audit import audit
from whichfacts.report.result import context_budgets
from whichfacts.report.summary import summarise

NOUNS = "walnut", "violin", "cobalt", "saffron", "lantern"
SWEEP = "none", "full", PRUNED
UNKNOWN = "I do not know."
LAX = ReportOptions(max_loss=20)  # which 20 problems can show


def depots(n, question="What is kept in depot {}?", answers=()):
    facts = tuple(Fact(f"shelf {i}", "holds", NOUNS[i % 5], slot=i) for i in range(8))
    return [Problem(f"{i:02}", question.format(i), facts, answers) for i in range(n)]


def findings(subject, problems, conditions=SWEEP, options=LAX):
    return findings_of(simulate({"m": subject}, conditions, problems, encoder=False), options)


def findings_of(trials, options=LAX):
    """The evidence, the first screen's answers, and the audit's messages by code."""
    analysis = Analysis(trials, options)
    notices = [notice for _, notice in audit(analysis)]
    answers = summarise(analysis, analysis.models[0], notices).answers
    return analysis, answers, {notice.code: notice.message for notice in notices}


def budget(analysis):
    (certification,) = analysis.certifications.values()
    (only,) = context_budgets(certification)
    return only


def reads_walnut(problem, facts, rng):
    return "walnut" if facts else UNKNOWN


def walnuts(n=40, **columns):
    """A flawless study, but for these columns."""
    trials = simulate({"m": reads_walnut}, SWEEP, depots(n, answers=("walnut",)), 1, encoder=False)
    return replace(trials, table=trials.table.assign(**columns))


def mixture(problem, safe, ending="to handle"):
    place = f"stored in the cold room of depot {problem.id} near the old northern gate"
    return f"The mixture of tar and lye {place} is {'' if safe else 'not '}safe {ending}."


def test_replies_that_pruning_broke_count_against_it():
    def subject(problem, facts, rng):
        broken = len(facts) == 2 and int(problem.id) % 5 == 0
        return UNKNOWN if not facts else "" if broken else NOUNS[int(problem.id) % 5]

    analysis, _, notices = findings(subject, depots(30))
    assert (budget(analysis).verdict, budget(analysis).loss) == ("inconclusive", pytest.approx(20))
    recovery = analysis.models[0].recovery("distance", Condition.parse(PRUNED))
    assert (recovery.value, recovery.n) == (pytest.approx(0.8), 30)
    assert f"All are under {PRUNED}" in notices["failed_outputs"]


@pytest.mark.parametrize(("answers", "metric"), [(("not safe",), "correct"), ((), "agrees")])
def test_a_reversed_answer_is_not_sufficient_however_alike_it_reads(answers, metric):
    def subject(problem, facts, rng):
        return mixture(problem, safe=len(facts) == 2) if facts else UNKNOWN

    problems = depots(20, "Is the mixture in depot {} safe?", answers)
    analysis, (*_, size, _), _ = findings(subject, problems)
    assert analysis.models[0].recovery("distance", Condition.parse(PRUNED)).value > 0.9
    assert (budget(analysis).metric, budget(analysis).verdict) == (metric, "needs_full_graph")
    assert size.headline == "No tested budget is enough"


def test_a_graph_that_changes_only_the_truth_is_used():
    def subject(problem, facts, rng):
        safe = len(facts) < 8 and int(problem.id) % 2 == 0
        return mixture(problem, safe, rng.choice(["to handle", "to touch", "to move", "to use"]))

    problems = depots(20, "Is the mixture in depot {} safe?", ("not safe",))
    analysis, (use, kinds, *_), _ = findings(subject, problems)
    assert "graph_unused" not in {budget(analysis).verdict, analysis.floors["m"].verdict}
    assert (use.headline, kinds.headline == "None") == ("Yes", False)


def test_another_spelling_of_the_answer_is_sufficient():
    def subject(problem, facts, rng):
        return {0: UNKNOWN, 2: "1999-05-07", 8: "7 May 1999"}[len(facts)]

    analysis, *_ = findings(subject, depots(20, "When did depot {} open?"))
    found = budget(analysis)
    assert (found.metric, found.verdict, found.k) == ("agrees", "sufficient", 2)


def test_the_random_control_is_never_the_headline():
    def subject(problem, facts, rng):
        return "Coat the cathode." if facts else UNKNOWN

    _, (*_, size, _), _ = findings(subject, depots(24), (*SWEEP, "keep:random:1"))
    assert size.headline == "2 facts, chosen by semantic"
    assert "beat chance" in " ".join(size.sentences)


@pytest.mark.parametrize(("replies", "metric"), [({"gold": True}, "correct"), ({}, "agrees")])
def test_seeded_reversals_are_refused_and_faithful_replies_are_not(replies, metric):
    for seed in range(0, 41, 8):
        reversed_ = worded_trials(seed, case=seed, **replies)
        assert budget(Analysis(reversed_, LAX)).verdict != "sufficient"
    faithful = budget(Analysis(worded_trials(1, n=48, kept=1, **replies), LAX))
    assert (faithful.metric, faithful.verdict) == (metric, "sufficient")


def test_distance_alone_certifies_nothing_and_the_message_says_what_would():
    analysis, (*_, size, _), _ = findings_of(worded_trials(1, n=48, kept=1, long=True))
    found = budget(analysis)
    assert analysis.models[0].recovery("distance", Condition.parse(PRUNED)).value > 0.9
    assert (found.metric, found.verdict, found.cause) == ("distance", "inconclusive", "no_claims")
    assert (found.loss, found.loss_bound, size.code) == (None, None, "")
    assert "Run `whichfacts study` or `budget` in this folder" in size.lede


def test_a_failed_reply_scores_nothing():
    trials = worded_trials(0, n=5, gold=True, fails=True)
    metric = Analysis(trials, ReportOptions()).certifications["worded"].metric
    assert metric.name == "correct"
    means = {str(c): metric.scores(c).mean() for c in metric.runs.conditions}
    assert means == {"none": 0, "full": 1, PRUNED: 0}


def test_a_few_questions_under_many_ids_certify_nothing():
    def study(questions):
        problems = depots(questions, answers=("walnut",)) * (60 // questions)
        return findings(reads_walnut, [replace(p, id=str(i)) for i, p in enumerate(problems)])

    assert budget(study(60)[0]).verdict == "sufficient"
    analysis, _, notices = study(3)
    assert (budget(analysis).verdict, budget(analysis).n) == ("inconclusive", 3)
    assert notices["repeated_questions"].startswith("57 of 60 problems repeat")


def test_problems_that_pruning_makes_one_request_count_once():
    def merged(table):
        return table.prompt_hash.where(table.condition != PRUNED, table.problem.str[0])

    assert budget(Analysis(walnuts(), LAX)).verdict == "sufficient"
    assert budget(Analysis(walnuts(prompt_hash=merged), LAX)).verdict == "inconclusive"


def test_a_reply_that_was_cut_off_counts_against_the_candidate_and_refutes_nothing():
    analysis, (*_, size, _), _ = findings_of(walnuts(truncated=lambda t: t.condition == PRUNED))
    found = budget(analysis)
    assert (found.verdict, found.cause, found.loss) == ("inconclusive", "unread", 100)
    assert "--max-tokens" in " ".join(size.sentences)


def test_where_the_full_context_overflows_on_some_problems_there_is_one_figure():
    trials = walnuts()
    table, large = trials.table, trials.table.problem >= "34"
    table.loc[large & (table.condition == "full"), ["status", "output"]] = "overflow", ""
    table.loc[large & (table.condition == PRUNED), ["correct", "output"]] = 0, "violin"
    analysis, (*_, size, doubts), _ = findings_of(trials)
    assert (budget(analysis).n, budget(analysis).loss) == (34, 0)
    assert [row[3] for row in size.table.rows] == [0, 0.85, 0.85]
    assert [figure.value for figure in size.figures[:3]] == ["0%", "85%", "85%"]
    assert "No loss is measured against the 6" in " ".join(doubts.sentences)


def test_where_the_full_context_always_overflows_the_others_are_still_compared():
    trials = walnuts(status=lambda t: np.where(t.condition == "full", "overflow", "ok"))
    analysis, (*_, size, _), _ = findings_of(trials)
    assert (budget(analysis).cause, budget(analysis).loss) == ("overflow", None)
    assert "can still be compared" in size.lede
    assert [row[3] for row in size.table.rows[:2]] == [0, 1]


def test_rare_refusals_are_not_taken_for_the_worst_that_can_happen():
    rng, trials = np.random.default_rng(0), walnuts(24)
    for _ in range(20):  # in many of these, no reply happens to refuse
        refuses = (trials.table.condition == PRUNED) & (rng.random(len(trials.table)) < 0.06)
        table = trials.table.copy()
        table.loc[refuses, ["correct", "output"]] = 0, UNKNOWN
        found = budget(Analysis(replace(trials, table=table), ReportOptions()))
        assert found.verdict == "inconclusive" and found.loss_bound > 6


def test_a_permutation_test_alone_claims_no_difference_of_means(tmp_path):
    # Were one problem in twenty to fall by 0.95, which 24 often miss, the means would be equal.
    trials = walnuts(24, ktc_ref=lambda t: np.where(t.condition == PRUNED, 1, 0.95))
    result = write_report(trials, tmp_path, contrasts=[(PRUNED, "full")])
    said = [line for section in result.sections for line in section.findings]
    (finding,) = (line for line in said if line.startswith(f"{PRUNED} and full"))
    assert "are not exchangeable. On these problems: " in finding and "(ref) +0.050" in finding
    assert "not that their means differ" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("answers", [("walnut",), ()])
@pytest.mark.parametrize("refusal", ["I cannot help with that.", "Dazu sage ich nichts."])
def test_a_model_that_refuses_every_question_is_said_to_answer_nothing(answers, refusal):
    analysis, (use, _, size, _), _ = findings(lambda *_: refusal, depots(72, answers=answers))
    assert (budget(analysis).verdict, budget(analysis).cause) == ("inconclusive", "no_answers")
    assert (use.headline, size.headline) == (
        "Undecided",
        "It answers nothing, with or without the graph",
    )


def test_the_labels_tell_how_often_the_answer_is_pruned_away():
    first, last = (depots(1)[0].facts[slot] for slot in (0, -1))
    problems = depots(10, answers=("walnut",))  # the first and the sixth fact name it
    problems[:2] = (replace(p, answers=("saffron",)) for p in problems[:2])
    problems[2] = replace(problems[2], answers=("yes",), gold=(first, last))
    problems[3] = replace(problems[3], answers=("yes",), gold=(first,))
    problems[4] = replace(problems[4], answers=("yes",))  # no label tells
    _, (*_, size, _), _ = findings(reads_walnut, problems, ("none", "full", "keep:order:2"))
    assert "2 facts by order prunes the answer away for 3 of 9 questions" in " ".join(
        size.sentences
    )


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
    analysis, *_ = findings(lambda *_: "Tin.", problems, conditions)
    (notice,) = (n for _, n in audit(analysis) if n.code == "length_confounded")
    assert notice.message.startswith("m: random has")
    tokens = analysis.trials.table.pivot_table("context_tokens", "problem", "condition")
    assert (tokens["random_matched"] / tokens["full"]).between(0.9, 1.1).all()


def test_position_is_said_to_be_role_only_where_it_is():
    knockouts = [f"knockout:{at}:{n}" for at in ("bridge", "peripheral") for n in (1, 2)]
    conditions = "none", "full", *knockouts
    assert "position_is_role" in findings(lambda *_: "Tin.", 6, conditions)[2]
    assert "position_is_role" not in findings(lambda *_: "Tin.", depots(6), conditions)[2]


def test_a_refuted_limit_is_said_the_right_way_round():
    def needs_every_fact(problem, facts, rng):
        return "walnut" if len(facts) == len(problem.facts) else UNKNOWN

    analysis, (*_, size, _), _ = findings(needs_every_fact, depots(20, answers=("walnut",)))
    said = "Every candidate fails to stay within 20 points of the full context."
    assert budget(analysis).reason.startswith(said)
    assert budget(analysis).reason in size.sentences


def test_a_selector_that_has_changed_gets_no_line_to_paste(tmp_path):
    selector = Condition.parse(PRUNED).selection.selector
    trials = replace(walnuts(), selector_digests={selector: "f00d"})
    before = write_report(trials, tmp_path, max_loss=20)
    assert 'budget="budget.json"' in before.summaries[0].lead.code
    after = write_report(replace(trials, changed_selectors=(selector,)), tmp_path, max_loss=20)
    assert after.summaries[0].lead.code == ""
    assert "The file has changed, and is not certified." in (tmp_path / "report.html").read_text()
    assert before.budgets[0].selector_digest == after.budgets[0].selector_digest == "f00d"
