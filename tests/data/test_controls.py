"""The conditions `renamed` and `distractors`."""

import pytest

from whichfacts.core.conditions import Condition
from whichfacts.core.domain import Corpus, load_domain
from whichfacts.core.errors import NotApplicable
from whichfacts.core.facts import Fact, Problem
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.experiments import steps

CURIE = Problem(
    "curie",
    "Was Marie Curie's husband born in York or a New York suburb? Ask Marie.",
    (
        Fact("marie_curie", "spouse", "Pierre Curie"),
        Fact("Pierre Curie", "born in", "New York"),
        Fact("Pierre Curie", "born", "1859"),
        Fact("York", "", "a", description="PIERRE CURIE left York, as Pierre said of Yorkshire."),
    ),
    answers=("new york",),
    anchors=("marie_curie",),
)
OTHERS = [
    Problem(f"p{i}", "?", (Fact(f"s{i}", "r", f"o{i}"), Fact(f"s{i}", "visits", "New York")))
    for i in range(9)
]
CORPUS = Corpus((CURIE, *OTHERS), load_domain("general"))
DEMO = load_corpus(DataSpec("demo"))


def apply(name, problem=CURIE, corpus=CORPUS):
    return steps.apply(Condition.parse(name), problem, corpus)


def test_renaming_reaches_facts_question_answers_and_descriptions():
    context = apply("renamed")
    marie, pierre, ny, york = map(
        context.aliases.get, ("marie_curie", "Pierre Curie", "New York", "York")
    )
    assert len({marie, pierre, ny, york}) == 4
    assert (
        context.problem.question
        == f"Was {marie}'s husband born in {york} or a {ny} suburb? Ask {marie}."
    )
    assert (context.problem.answers, context.problem.anchors) == ((ny,), (marie,))
    assert context.facts == context.problem.facts
    assert context.facts[1:3] == (Fact(pierre, "born in", ny), Fact(pierre, "born", "1859"))
    shire = context.aliases["Yorkshire"]
    assert context.facts[3].description == f"{pierre} left {york}, as {pierre} said of {shire}."
    assert context.restore_names(f"In {ny}.") == "In New York."


def test_an_entity_has_one_alias_in_every_problem_and_condition():
    alias = apply("renamed").aliases["New York"]
    assert apply("renamed", OTHERS[0]).aliases["New York"] == alias
    assert (
        apply("renamed+none").problem == apply("none+renamed").problem == apply("renamed").problem
    )


def test_names_in_an_unspaced_script_are_renamed():
    context = apply("renamed", Problem("jp", "東京の国は?", (Fact("東京", "国", "日本"),)))
    assert context.problem.question == f"{context.aliases['東京']}の国は?"


def test_table_fields_have_no_names_to_change():
    with pytest.raises(NotApplicable, match="not named entities"):
        apply("renamed", DEMO.problems[0], DEMO)


def test_distractors_are_unrelated_nested_and_leave_the_real_facts_in_order():
    few, many = apply("distractors:3").facts, apply("distractors:9").facts
    added = [fact for fact in many if fact.edit == "irrelevant"]
    assert tuple(fact for fact in many if not fact.edit) == CURIE.facts
    assert {fact.object for fact in added} == {f"o{i}" for i in range(9)}
    assert sorted(fact.slot for fact in many) == list(range(13))
    assert tuple(fact for fact in many if fact in few) == few
    assert many[:4] != CURIE.facts and many[-4:] != CURIE.facts
    with pytest.raises(NotApplicable, match="fewer than 10"):
        apply("distractors:10")


def test_another_rows_fields_are_not_said_of_this_problem():
    facts = apply("distractors:20", DEMO.problems[0], DEMO).facts
    assert sum(fact.subject.endswith("another problem") for fact in facts) == 20
