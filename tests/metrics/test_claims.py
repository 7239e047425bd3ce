"""Long answers, claim by claim. The replies are model-written."""

import json
import random
from math import isnan

import pytest
from memos import MEMOS

from whichfacts.cli import main
from whichfacts.core.claim import contradicts, share_kept
from whichfacts.metrics.alignment import compare_claims
from whichfacts.metrics.claims import claims_of, is_long

QUESTION = "Is the pump safe to run?"
MEMO = [
    "The inspection found a crack in the pump housing.",
    "Vibration has doubled since March.",
    "The bearing temperature is within its limit.",
    "The repair would take about three days.",
    "Shut it down today.",
]
MARKDOWN = """## Is the pump safe to run?

Sure! Is the pump safe to run?

**Findings**

Here are the main points:

1. The inspection found a crack in the **pump housing** [1][2].
2. Vibration has doubled since March (Source: log 7).
• The bearing temperature is within its limit.

The repair would take
about three days.

### References
- [1] Inspection report, page 4.

- [2] Vibration log.

Shut it down today. Let me know if you need more.
"""


def compared(sentences, reference=MEMO, **options):
    return compare_claims(QUESTION, " ".join(reference), " ".join(sentences), **options)


def test_headings_citations_references_and_the_question_are_no_claims():
    assert claims_of(QUESTION, MARKDOWN) == tuple(MEMO)


def test_a_tables_row_is_a_claim_with_its_headings():
    table = "| Part | State |\n|---|---|\n| Seal | worn |\n| Shaft | sound |"
    assert claims_of("", table) == ("Part: Seal; State: worn", "Part: Shaft; State: sound")


def test_long_is_over_twenty_words_in_sentences_or_forty_in_one():
    assert [is_long(" ".join(MEMO[:n])) for n in (2, 5)] == [False, True]
    assert [is_long("word " * n) for n in (40, 41)] == [False, True]


@pytest.mark.parametrize(
    ("place", "sentence"),
    [
        (4, "Work may carry on."),
        (4, "Do not shut it down today."),
        (1, "Vibration has halved since March."),
        (3, "The repair would take about 30 days."),
    ],
)
def test_one_reversed_sentence_is_a_contradiction(place, sentence):
    claims = compared([*MEMO[:place], sentence, *MEMO[place + 1 :]])
    assert [claim.contradicted for claim in claims] == [i == place for i in range(5)]
    assert (claims[place].against, share_kept(claims)) == (sentence, 0.8)


def test_a_reversal_counts_even_beside_the_claim():
    assert contradicts(compared([*MEMO, "Vibration has not doubled since March."])) == 1


def test_other_words_and_another_order_keep_every_claim():
    reworded = [
        "It should be stopped today.",
        "Fixing it should need roughly 3 days.",
        "Inspectors discovered that the pump's casing is cracked.",
        "Since March, the vibration level has gone up twofold.",
        "The bearings are not running too hot.",
    ]
    claims = compared(reworded)
    assert (share_kept(claims), contradicts(claims)) == (1, 0)


@pytest.mark.parametrize("seed", range(12))
def test_a_reply_that_leaves_sentences_out_drops_just_those(seed):
    rng, memo = random.Random(seed), MEMOS[seed]
    sentences = [rng.choice(own) for own in memo.wordings]
    kept = rng.sample(sentences, rng.randint(1, 7))
    claims = compare_claims(memo.question, " ".join(sentences), " ".join(kept), neural=False)
    assert [claim.is_kept for claim in claims] == [own in kept for own in sentences]
    assert contradicts(claims) == 0


def test_without_the_models_a_new_sentence_may_hide_a_contradiction():
    assert isnan(contradicts(compared([*MEMO[:4], "Work may carry on."], neural=False)))
    assert contradicts(compared([*MEMO[:4], "Do not shut it down today."], neural=False)) == 1


def test_in_another_language_only_words_decide():
    memo = ["Das Gehäuse hat einen Riss.", "Die Reparatur dauert drei Tage.", "Sofort abschalten."]
    assert share_kept(compared(memo, memo)) == 1
    claims = compared([*memo[:2], "Der Betrieb kann weitergehen."], memo)
    assert [claim.kept for claim in claims] == [1, 1, None] and isnan(contradicts(claims))


def test_score_gives_the_claims_of_a_text_against_its_reference(write, capsys):
    lines = [(MARKDOWN, " ".join(MEMO[:4])), ("Sofort abschalten.", "Weiter betreiben.")]
    rows = ({"question": QUESTION, "reference": one, "text": other} for one, other in lines)
    assert main(["score", write("a.jsonl", "\n".join(map(json.dumps, rows))), "--json"]) == 0
    out, err = capsys.readouterr()
    english, german = map(json.loads, out.splitlines())
    assert (english["claims_kept"], english["contradicts"]) == (0.8, 0)
    assert [claim["kept"] for claim in english["claims"]] == [1, 1, 1, 1, 0]
    assert german["claims_kept"] is None and "--judge" in err
