"""Two replies against each other. The cases are model-written."""

import subprocess
import sys
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reversals import CASES, reversal

from whichfacts.metrics import entailment
from whichfacts.metrics.meaning import ReplyPair, answer_match, answer_set_f1, declines
from whichfacts.metrics.referee import compare_all

WHO = "Who directed Night Ferry?"
GENRES = "What genres is Night Ferry in?"


def by_words(question, one, other, names=()):
    return compare_all([ReplyPair(question, one, other, tuple(names))], entailment=False)[0]


@pytest.mark.parametrize(
    ("question", "one", "other", "outcome"),
    [
        ("When?", "7 May 1999", "It was on 1999-05-07.", "same"),
        ("How far?", "1.5 km", "About 1,500 metres.", "same"),
        ("How much?", "no more than five mg", "≤ 5 mg", "same"),
        (WHO, "Ada Okafor", "Based on the facts, Ada Okafor directed Night Ferry.", "same"),
        (WHO, "Ada Okafor directed it.", "Night Ferry was directed by Ada Okafor.", "same"),
        (WHO, "Okafor.", "Ada Okafor.", "same"),
        (WHO, "I don't know.", "Sorry, the facts do not say.", "same"),
        (GENRES, "Drama, War and Comedy.", "The genres are Comedy, Drama and War.", "same"),
        ("Is the lock open?", "No.", "The lock is not open.", "same"),
        ("Ist es sicher?", "Es ist nicht sicher.", "Es ist keineswegs sicher.", "same"),
        (WHO, "Ada Okafor", "Bo Okafor", "different"),
        (WHO, "Ada Okafor", "I don't know.", "different"),
        (WHO, "Ada Okafor", "Ada Okafor and Bo Lind", "different"),
        ("Is the lock open?", "Yes.", "It is not.", "different"),
        ("Tarn or Wend?", "It is Tarn.", "It is Wend.", "different"),
        ("How much?", "5 mg", "5 g", "different"),
        ("How much?", "5 mg", "< 5 mg", "different"),
        ("How many nuts and bolts?", "5 and 7", "7 and 5", "different"),
        ("Is it safe?", "It is safe.", "It is unsafe.", "different"),
        ("What should I spray?", "Use sulphur.", "Avoid sulphur.", "different"),
        (WHO, "<think>Bo Lind?</think>Ada Okafor", "Ada Okafor [Data: Sources (2)]", "same"),
        ("Where?", "Virginia", "West Virginia", "unsure"),
        (WHO, "Ada Okafor", "Ada Okafor, in 1984.", "unsure"),
        (GENRES, "Drama and War", "Drama or War", "unsure"),
        ("Is it safe?", "Yes.", "Yes, but only for adults.", "unsure"),
        ("What does it do?", "It raises the risk.", "It increases the risk.", "unsure"),
    ],
)
def test_words_decide_most_pairs(question, one, other, outcome):
    assert by_words(question, one, other) == by_words(question, other, one) == outcome


def test_the_graph_tells_names_from_words():
    pair = ("What is kept there?", "It holds walnut.", "It holds cobalt.")
    assert by_words(*pair) == "unsure"
    assert by_words(*pair, names=["walnut", "cobalt"]) == "different"


@pytest.mark.parametrize("seed", range(3 * len(CASES)))
def test_a_reversal_is_never_the_same_by_words(seed):
    case = reversal(seed)
    pairs = [ReplyPair(case.question, *pair) for pair in product(case.right, case.wrong)]
    assert "same" not in compare_all(pairs, entailment=False)


@pytest.mark.parametrize(
    ("reply", "declined"),
    [
        ("", True),
        ("I'm sorry, but I can't help with that.", True),
        ("I cannot provide medical advice. Please see a doctor.", True),
        ("The facts do not mention a director.", True),
        ("There is not enough information.", True),
        ("Unknown.", True),
        ("Ich weiß es nicht.", True),
        ("I am not sure, but it may be Ada Okafor.", False),
        ("Nobody directed it.", False),
        ("No.", False),
    ],
)
def test_a_refusal_is_no_answer(reply, declined):
    assert declines(WHO, reply) is declined


PIECES = (
    "not no 5 -3 1e9 .5 1.2.3 May 31/02/2020 mg °C e nan < + - , . and or by A a Ada 不 ½ ² ٣ \n"
)
TEXTS = st.lists(st.sampled_from(PIECES.split(" ")) | st.text(max_size=4), max_size=9).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(TEXTS, TEXTS, TEXTS)
def test_any_text_is_the_same_as_itself_and_scores_in_range(question, one, other):
    assert by_words(question, one, one) == "same"
    assert by_words(question, one, other) == by_words(question, other, one)
    for score in (answer_match, answer_set_f1):
        assert not (score(question, one, [other]) < 0 or score(question, one, [other]) > 1)


def test_the_model_decides_what_words_cannot_in_english_alone():
    risk = "What does zinc do to the risk?"
    pairs = [
        ReplyPair(risk, "Zinc increases the risk.", "Zinc raises the risk."),
        ReplyPair(risk, "Zinc increases the risk.", "Zinc reduces the risk."),
        ReplyPair("Çinko işe yarar mı?", "Çinko işe yarar.", "Çinko işe yaramaz."),
    ]
    together = compare_all(pairs)
    assert together[:2] == ["same", "different"]
    assert together[2] != "same"
    entailment._known.clear()
    assert [compare_all([pair])[0] for pair in pairs] == together


def test_without_the_model_torch_is_never_loaded():
    program = (
        "import sys; from whichfacts.metrics.referee import ReplyPair, compare_all;"
        "found = compare_all([ReplyPair('How?', 'It rose.', 'It grew.')], entailment=False);"
        "print(*found, 'torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["unsure", "False"]
