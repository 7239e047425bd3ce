from dataclasses import replace
from math import isnan

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem
from whichfacts.metrics import catalogue as metrics
from whichfacts.metrics.catalogue import METRICS, Case, Rubric

FACTS = (
    Fact("p", "fails by", "silicon anode particle cracking", "failure"),
    Fact("f", "is met by", "elastic binder", "intervention"),
    Fact("i", "works by", "reversible hydrogen bonds", "mechanism"),
    Fact("p", "has keyword", "Elastic Binder", "concept"),
)
PROBLEM = Problem("1", "Why do silicon anodes fade?", FACTS)
CUES = {"failure": ["capacity fade"], "intervention": ["coating"], "mechanism": ["via", "because"]}
RUBRIC = Rubric("terms", CUES, ("mechanism", "intervention"))
TEXT = "Binders alleviate cracks in silicon because they bond."


def scores_given(shown):
    case = Case(TEXT, shown, PROBLEM, RUBRIC)
    return {name: metric.function(case) for name, metric in METRICS.items()}


def test_trr_counts_distinct_objects_with_half_their_terms():
    # silicon, crack: 2 of 4. binder: 1 of 2. bond: 1 of 3. The keyword repeats an object.
    assert metrics.trr(TEXT, FACTS) == pytest.approx(2 / 3)


def test_exact_trr_needs_every_word_in_order():
    assert metrics.trr(TEXT, FACTS, "exact") == 0
    assert metrics.trr("Use an ELASTIC-binder.", FACTS, "exact") == pytest.approx(1 / 3)


def test_rfs_counts_roles_with_a_cue():
    assert metrics.rfs(TEXT, FACTS, CUES) == pytest.approx(1 / 3)
    assert metrics.rfs("Coatings alleviate capacity fading.", FACTS, CUES) == pytest.approx(2 / 3)


def test_ktc_counts_the_terms_of_all_objects_together():
    assert metrics.ktc(TEXT, FACTS) == pytest.approx(4 / 9)


def test_scores_against_the_facts_shown_and_the_full_graph():
    scores = scores_given(FACTS[1:2])
    assert (scores["trr"], scores["rfs"], scores["ktc"]) == (1, 0, 1 / 2)
    assert scores["ktc_ref"] == pytest.approx(4 / 9)
    assert scores["novel_ref"] == pytest.approx(3 / 7)  # silicon and anode are in the question
    assert scores["mech_int"] == pytest.approx(2 / 5)


def test_without_facts_shown_only_the_reference_metrics_are_defined():
    scores = scores_given(())
    defined = {name for name, value in scores.items() if not isnan(value)}
    assert defined == {"trr_ref", "rfs_ref", "ktc_ref", "novel_ref", "mech_int"}


def test_a_false_fact_is_adopted_only_by_the_terms_that_it_alone_supplied():
    shown = [replace(FACTS[1], object="ceramic binder", edit="false"), FACTS[2]]
    assert metrics.adopted("Use a binder.", shown, PROBLEM) == 0
    assert metrics.adopted("Use ceramics.", shown, PROBLEM) == 1


def test_a_description_is_the_content():
    fact = Fact("Dickens", "", "A Christmas Carol", description="wrote it during 1843")
    assert metrics.trr("He wrote it in 1843.", [fact]) == 1
    assert metrics.trr("A Christmas Carol.", [fact]) == 0


def test_short_gold_answers_get_match_and_f1():
    answers = ["united_kingdom", "Britain"]
    assert metrics.quotes_answer("It is the United Kingdom.", answers) == 1
    assert metrics.quotes_answer("It is a kingdom.", answers) == 0
    assert metrics.answer_f1("It is a kingdom.", answers) == pytest.approx(2 * 1 / (4 + 2))
    assert isnan(metrics.quotes_answer("word " * 13, ["word " * 13]))


def test_an_unknown_matcher_lists_the_known():
    with pytest.raises(InputError, match="terms, exact"):
        Rubric("fuzzy")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(" ".join(f.object for f in FACTS).split())), st.data())
def test_saying_more_never_lowers_recall(words, data):
    less, more = " ".join(words[: data.draw(st.integers(0, len(words)))]), " ".join(words)
    for metric in (metrics.trr, metrics.ktc):
        assert 0 <= metric(less, FACTS) <= metric(more, FACTS) <= 1


@pytest.mark.parametrize("matcher", ["terms", "exact"])
def test_a_sign_is_part_of_what_is_recalled(matcher):
    facts = [Fact("it", "has", value) for value in ("-4", "C++", "C#", "종탑")]
    assert metrics.trr("4 in C", facts, matcher) == 0
    assert metrics.trr("At \u22124, in C#, 종탑에서.", facts, matcher) == 3 / 4
