"""Replies against gold answers. The cases are model-written."""

# ruff: noqa: E501  (a case reads best on one line)

from math import isnan

import pytest
from reversals import CASES, reversal

from whichfacts.core.facts import Fact, Problem
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import Case
from whichfacts.metrics.meaning import Attempt, answer_match, answer_set_f1
from whichfacts.metrics.referee import grade_all, rivals

# A question and its gold answer, then replies that are right, then replies that are wrong.
JUDGED = [
    ("When did the lock open?", "1902-11-04", "On November 4th, 1902.|4 Nov. 1902|the fourth of November, 1902", "14 November 1902|4 October 1902|November 4, 1920"),
    ("When did the lock open?", "1902-11-24T00:00:00Z", "24/11/1902|11/24/1902", "25/11/1902"),
    ("Which release fixed it?", "1.4.2", "It came with v1.4.2.", "Release 1.4.20 fixed it."),
    ("How heavy is the gate?", "2.5 t", "It weighs 2,5 t.", "It weighs 25 t."),
    ("How many barges passed?", "1,234,500", "1.234.500|1 234 500", "1.234"),
    ("运河有多少座船闸?", "21", "二十一座。|共有21座", "十二座。"),
    ("运河何时开通?", "1902-11-04", "1902年11月4日|一九〇二年十一月四日", "1902年4月11日"),
    ("Which fuel? A. peat B. coal C. gas", "B", "B|(b) coal|The answer is B.|A barge burns coal.", "A|C. gas|B is tempting, but the answer is C."),
    ("Which fuel? A. peat B. coal C. gas", "coal", "B.|Option B", "A.|gas"),
    ("How many locks are there?", "3", "There are 3 locks [1].", "There are 5 locks [3].|Five.\n\nReferences\n[3] survey.pdf"),
    ("Who dug the canal?", "Maren Holt", "Ivo Brandt planned it. Final answer: Maren Holt", "Maren Holt comes to mind. Final answer: Ivo Brandt"),
    ("Which two towns does it join?", "Tarn and Wend", "Wend and Tarn.", "Tarn and Esk.|Only Tarn."),
    ("What does Depot 3 keep?", "zinc", "Depot 3 keeps zinc.", "Depot 9 keeps zinc."),
    ("When was the 1 000 mark note issued?", "1910", "The 1,000 mark note was issued in 1910.", "In 1911."),
    ("When did it end?", "1918", "On 11 November 1918.|nineteen eighteen", "1981|In 1917."),
    ("When was the siege?", "1941–44", "From 1941 to 1944.", "From 1941 to 1945."),
    ("How many locks are there?", "21", "Twenty-one locks.|There are 21.0", "Twenty locks.|210|2.1"),
    ("How many people came?", "1,200,000", "1.2 million|1200000 people|one million two hundred thousand", "12 million|1,200"),
    ("How many gates leak?", "0", "Zero.|None.", "10"),
    ("What share was sold?", "50%", "50 percent|Fifty per cent", "5%"),
    ("What did it cost?", "$30", "30 dollars|It cost $30.00.", "$300|€30"),
    ("How cold is the vault?", "-4 °C", "−4 degrees Celsius|minus four degrees|4 degrees below zero", "4 °C|-4 °F"),
    ("How long is the canal?", "2 km", "2,000 metres|two kilometres", "2 m|2 miles|20 km"),
    ("What does the pump draw?", "5 mW", "5 milliwatts", "5 MW"),
    ("What dose is allowed?", "< 5 mg", "Less than 5 mg.|under five milligrams", "> 5 mg|More than 5 mg.|at least 5 mg"),
    ("Is the lock in use?", "No", "No, only in summer.|It is not.|The lock is not in use.|False|Answer: No|It is not in use, as it leaks.", "Yes, with no break.|No idea.|I cannot say.|The lock is in use."),
    ("Is the lock in use?", "true", "Yes.|**Yes**, it is.|The answer is yes.|Based on the facts, yes.", "No.|I can't say yes or no."),
    ("What is the blood type?", "AB-", "AB−|It is AB negative.", "AB+|It is AB."),
    ("What is it written in?", "F#", "In F#.", "In F."),
    ("Which vitamin is it?", "Vitamin A", "It is vitamin A.", "It is a vitamin called D.|Vitamin K"),
    ("Who dug the canal?", "Maren Holt", "Holt dug it.|Maren J. Holt|Not Ivo Brandt, but Maren Holt.|Maren Holt, not Ivo Brandt.", "It wasn't Maren Holt.|Maren Holt did not dig it.|Ivo Holt|Maren Holt or Ivo Brandt"),
    ("Where is the lock?", "Tarn Bridge", "In Tarn Bridge, Westshire, England.", "At Tarn Ford."),
    ("Which is older, Tarn or Wend?", "Tarn", "Tarn is older than Wend.", "Wend is older than Tarn."),
    ("Is the mixture safe?", "not safe", "The mixture is not safe to handle.|It isn't safe.", "The mixture is safe to handle."),
    ("How is the mixture rated?", "stable", "It is rated stable.", "It is unstable.|It is not stable.|Sie ist nicht stable."),
    ("Where is it made?", "United Kingdom", "In the UK.|the U.K.", "In the United States."),
    ("Which country?", "Niger", "It is in Niger.", "Nigeria|Chad rather than Niger."),
    ("Which state?", "Virginia", "In southern Virginia.", "In West Virginia."),
    ("When does it leave?", "14:30", "At 2:30 p.m.", "At 2:30 a.m."),
    ("Which band played?", "The Who", "It was The Who.", "The Kinks"),
    ("Which version is needed?", "2.10", "Version 2.10.|v2.10", "Version 2.1."),
    ("When was it signed?", "03.11.1902", "On 3 November 1902.", "On 11 March 1902."),
    ("What is it written in?", "C++", "In C++.", "In C.|In C#."),
    ("What is the offset?", "-4", "It is -4.", "It is 4."),
    ("Where did he teach?", "College of Wend", "At Wend College.", "At Wend Naval College."),
    ("Which two rivers meet here?", "Tarn and Wend", "The Wend and the Tarn.", "Only the Tarn.|The Tarn and the Ouse."),
    ("Who dug it?\nA) Ivo Brandt\nB) Maren Holt", "B", "B|Maren Holt|B) Maren Holt|The answer is B. A is wrong.", "A|Ivo Brandt|The answer is A. B only paid."),
    ("首都在哪里", "北京", "首都是北京。", "首都是南京。|不是北京"),
]  # fmt: skip


def grade(question, reply, answers, rivals=()):
    return grade_all([Attempt(question, reply, tuple(answers), rivals)], entailment=False)[0]


@pytest.mark.parametrize(("question", "gold", "right", "wrong"), JUDGED)
def test_a_reply_matches_by_what_it_means(question, gold, right, wrong):
    assert [r for r in right.split("|") if not answer_match(question, r, [gold])] == []
    assert [r for r in wrong.split("|") if answer_match(question, r, [gold])] == []
    assert "same" not in {grade(question, r, [gold]) for r in wrong.split("|")}


@pytest.mark.parametrize("seed", range(2 * len(CASES)))
def test_a_reversal_is_never_graded_right(seed):
    case = reversal(seed)
    gold = case.right[:1]
    assert grade(case.question, gold[0], gold) == "same"
    assert "same" not in {grade(case.question, r, gold) for r in case.wrong}


@pytest.mark.parametrize(
    ("reply", "match", "f1"),
    [
        ("Russian and English.", 1, 1),
        ("They are in English.", 1, 2 / 3),
        ("English, Russian and Dutch", 1, 4 / 5),
        ("The languages are English, French, and German.", 0, 2 / 5),
        ("- English\n- French\n- German\n- Dutch", 0, 2 / 6),
        ("Russian, but not English.", 1, 2 / 3),
        ("French.", 0, 0),
    ],
)
def test_a_list_is_scored_by_all_its_members(reply, match, f1):
    question, gold = "What languages are the films in?", ["Russian", "English"]
    assert answer_match(question, reply, gold) == match
    assert answer_set_f1(question, reply, gold) == pytest.approx(f1)


def test_a_long_gold_answer_is_graded_only_where_that_is_clear():
    gold = [
        "The coating keeps the cathode from cracking when the cell is charged fast in the cold."
    ]

    def graded(reply):
        return grade("What does the coating do?", reply, gold)

    assert graded(f"Based on the facts, {gold[0].lower()}") == "same"
    assert graded("It makes the cathode last.") == "unsure"
    assert graded("I do not know.") == "different"
    assert isnan(answer_match("What does the coating do?", gold[0], gold))


def test_without_gold_answers_there_is_no_score():
    assert grade("Who?", "Ada", []) == "unsure"
    assert isnan(answer_match("Who?", "Ada", []))
    assert isnan(answer_set_f1("Who?", "Ada", []))


BRIDGE = ("Which firm built the Tarn bridge?", "Holt Works", ("Brandt Steel", "Wend Iron"))
CELLAR = ("What is stored in cellar 7?", "barley", ("copper", "linen"))
REMEDY = ("What should the grower spray on the vines?", "sulphur", ("copper", "neem"))


@pytest.mark.parametrize("case", [BRIDGE, CELLAR, REMEDY])
@pytest.mark.parametrize(
    "reply",
    [
        "Both {gold} and {rival} come up. The answer is {rival}.",
        "My first guess was {gold}.\nFinal answer: {rival}",
        "{gold} looks plausible, but I would pick {rival}.",
        "<think>Surely {gold}?</think>{rival}",
        "{rival} [1].\n\nSources:\n[1] A history of {gold}",
        "Avoid {gold}.",
        "Drop {gold} and try {rival}.",
        "Steer clear of {rival} and {gold}.",
        "{gold} has been ruled out.",
        "{gold} is unsuitable.",
        "Change from {gold} to {rival}.",
    ],
)
def test_a_reply_that_turns_from_the_gold_answer_is_wrong_with_no_graph_to_go_by(case, reply):
    question, gold, (rival, _) = case
    reply = reply.format(gold=gold, rival=rival)
    assert grade(question, reply, [gold]) == "different"
    assert answer_match(question, reply, [gold]) == 0


@pytest.mark.parametrize("case", [BRIDGE, CELLAR, REMEDY])
@pytest.mark.parametrize(
    "reply",
    [
        "The records have {gold} and {rival}.",
        "{gold}, {rival}",
        "{gold}. Sorry, {rival}.",
        "{rival}. {gold} belongs elsewhere.",
        "{gold} was on the shortlist, yet {rival} won.",
        "{rival} rather than {gold}.",
        "{rival} fits better than {gold}.",
        "People often say {gold}, which is a mistake.",
        "One line has {gold}; thus {rival}.",
        "The answer is {gold}. Wait, it is {rival}.",
    ],
)
def test_a_reply_that_may_mean_a_rival_is_not_surely_right(case, reply):
    question, gold, rivals = case
    reply = reply.format(gold=gold, rival=rivals[0])
    assert grade(question, reply, [gold], rivals=rivals) != "same"


@pytest.mark.parametrize(
    ("case", "reply"),
    [
        (BRIDGE, "The firm that built the Tarn bridge is Holt Works, which later bought Wend Iron."),
        (BRIDGE, "The Tarn bridge is a 1902 crossing built by Holt Works and painted by Wend Iron."),
        (BRIDGE, "Holt Works built it. Brandt Steel supplied the rivets."),
        (BRIDGE, "It was the northern firm Holt Works that built it, although Wend Iron made a bid."),
        (BRIDGE, "Brandt Steel and Holt Works both bid. So the answer is Holt Works."),
        (BRIDGE, "Holt Works\n\nQuestion: Which firm built the Wend lock?\nAnswer: Wend Iron"),
        (CELLAR, "Cellar 7 holds barley, and cellar 8 holds linen."),
        (CELLAR, "Barley, not copper. The answer is taken from the second fact."),
        (REMEDY, "Replace copper with sulphur."),
        (REMEDY, "Stop neem and use sulphur."),
        (REMEDY, "Sulphur is recommended, as it stops mildew."),
        (("Which spray should be avoided?", "sulphur", ()), "Avoid sulphur."),
    ],
)  # fmt: skip
def test_a_wordy_reply_that_stands_by_the_gold_answer_is_surely_right(case, reply):
    question, gold, rivals = case
    assert grade(question, reply, [gold], rivals=rivals) == "same"


@pytest.mark.parametrize(
    ("case", "reply", "outcome"),
    [
        (("Who dug it?\nA) Ivo Brandt\nB) Maren Holt", "B", ()), "A) Ivo Brandt, whom Maren Holt paid", "different"),
        (("What dose is allowed?", "< 5 mg", ()), "More than 5 mg, for those < 12 years.", "different"),
        (("What holds?", "Holt ≠ Brandt", ()), "Holt = Brandt", "different"),
        (("Which king was it?", "Henry VIII", ()), "Henry V", "different"),
        (("Is Tarn older than Wend?", "yes", ()), "Wend is older than Tarn.", "different"),
        (("Do you know it?", "no", ()), "I do not know.", "different"),
        (("Which song won?", "Look Back", ()), "The song Don't Look Back won.", "same"),
        (("Which spray should be avoided?", "sulphur", ()), "Sulphur would scorch the leaves.", "same"),
        ((*CELLAR[:2], ()), "It could be barley. Copper.", "unsure"),
        (REMEDY, "Do not replace sulphur.", "same"),
        (BRIDGE, "Holt Works. It is in Westshire.", "same"),
        (BRIDGE, "Brandt Steel supplied rivets, and the Tarn bridge firm Holt Works won.", "same"),
        (BRIDGE, "Holt Works. No.", "unsure"),
        (BRIDGE, "Holt Works bid. Holt Works is unsuitable.", "unsure"),
        (BRIDGE, "Holt Works made a bid. The answer is the firm that lay across the river from the old mill.", "unsure"),
        (BRIDGE, "Holt Works built the bridge, Brandt Steel built the Tarn bridge, people wrote.", "unsure"),
    ],
)  # fmt: skip
def test_a_rare_wording_that_one_rule_alone_decides(case, reply, outcome):
    question, gold, rivals = case
    assert grade(question, reply, [gold], rivals=rivals) == outcome


def test_advice_counts_only_if_it_is_in_favour():
    question, gold, _ = REMEDY
    assert grade(question, "Sulphur would scorch the leaves.", [gold]) == "unsure"


def test_the_graph_supplies_the_rivals():
    facts = [
        ("cellar 7", "stores", "barley"),
        ("cellar 8", "stores", "Dried Figs"),  # in the same role
        ("cellar 7", "smells of", "copper"),  # written alike
        ("barley", "is kept in", "sacks"),  # on the way to the answer
        ("cellar 7", "was dug by", "Maren Holt"),
    ]
    problem = Problem("p", CELLAR[0], tuple(Fact(*fact) for fact in facts), ("barley",))
    assert rivals(problem, problem.answers) == ("Dried Figs", "copper")
    replies = ("Barley, in sacks.", "Maybe barley, maybe copper.")
    right, torn = (METRICS["correct"].function(Case(r, (), problem, None)) for r in replies)
    assert right == 1 and isnan(torn)
