import pytest

from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Domain, Role
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import context_tokens
from whichfacts.selectors.select import SELECTORS, select

DOMAIN = Domain("test", "{facts} {question}", roles={"mechanism": Role(boost=1.3)})


def problem(question, *objects, roles=()):
    padded = [*roles, *[""] * (len(objects) - len(roles))]
    facts = (Fact("s", "r", text, role) for text, role in zip(objects, padded, strict=True))
    return Problem("p", question, tuple(facts))


def ranking(problem, selector):
    order = []
    for k in range(1, len(problem.facts) + 1):
        order += [i for i in select(problem, selector, Budget(k), DOMAIN) if i not in order]
    return order


def test_semantic_is_the_share_of_words_in_the_question_times_the_boost():
    # 1/2, 2/5 * 1.3 = 0.52, 0, 1
    objects = "red car", "red fox in a den", "blue", "the fox"
    assert ranking(problem("the red fox", *objects, roles=("", "mechanism")), "semantic") == [
        3,
        1,
        0,
        2,
    ]


def test_structural_selectors_on_two_stars_joined_by_a_bridge():
    edges = ["ax", "ay", "ab", "bu", "bv", "bw"]
    stars = Problem("p", "?", tuple(Fact(s, "r", o) for s, o in edges))
    assert ranking(stars, "betweenness")[0] == 2  # 3 x 4 pairs cross it
    assert ranking(stars, "degree") == [2, 3, 4, 5, 0, 1]  # 7, then 5, then 4
    assert ranking(stars, "pagerank")[:3] == [3, 4, 5]  # b's leaves gather rank from a and b


def test_novelty_skips_what_the_question_or_a_chosen_fact_already_says():
    objects = "zinc anode dendrite growth", "carbon fibre host", "porous carbon fibre host", "gel"
    assert ranking(problem("zinc anode dendrite growth?", *objects), "novelty")[:2] == [2, 3]


def test_novelty_spends_tokens_on_the_richest_fact_that_fits():
    objects = "tin oxide shell on each porous grain of hard carbon", "gel", "tin oxide shell"
    kept = select(problem("?", *objects), "novelty", Budget(9, in_tokens=True), DOMAIN)
    assert kept == [2]  # the first is too long, and must not make the third look old


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize("tokens", [1, 7, 15, 1000])
def test_a_token_budget_is_never_exceeded_and_leaves_no_room(selector, tokens):
    asked = problem("q", "one two three four five six", "seven", "eight nine", "ten 11 12")
    kept = select(asked, selector, Budget(tokens, in_tokens=True), DOMAIN)
    spent = context_tokens([asked.facts[i] for i in kept])
    others = [fact for i, fact in enumerate(asked.facts) if i not in kept]
    assert spent <= tokens
    assert all(spent + context_tokens([fact]) > tokens for fact in others)


@pytest.mark.parametrize("k", [0, -1, 1.5, "two", True, ["1", "2"]])
def test_a_budget_is_one_whole_number(k):
    with pytest.raises(InputError, match="k must be one whole number, 1 or more"):
        Budget.of(k)


def test_a_selector_that_gives_something_else_is_named(monkeypatch):
    monkeypatch.setitem(SELECTORS, "broken", lambda candidates: [7])
    with pytest.raises(InputError, match="'broken' gave 7"):
        select(problem("q", "a"), "broken", Budget(1), DOMAIN)
