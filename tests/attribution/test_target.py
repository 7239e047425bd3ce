"""Which answer `explain` explains, and that it never takes another for it."""

import asyncio
import random
from itertools import cycle
from types import SimpleNamespace

import pytest
from reversals import CASES, reversal

import whichfacts
from whichfacts.attribution.procedure import explain_problem
from whichfacts.core.facts import Fact, Problem
from whichfacts.metrics.referee import Referee

WHO = "Who runs the plant?"
NOISE = [(f"Depot{n}", "stores", f"crate{n}") for n in range(8)]
BOSS = ("the plant", "is run by", "Ada Okafor")
FOUNDER = ("the plant", "was founded by", "Bo Lind")
SELLER = ("the plant", "was sold by", "Cy Roth")


def explain(triples, reply, question=WHO, **options):
    async def answer(shown):
        return reply(shown)

    return asyncio.run(whichfacts.explain(question, triples, answer, encoder="none", **options))


def explain_as_problem(triples, reply, answers=(), judge=None):
    problem = Problem("p", WHO, tuple(Fact(*triple) for triple in triples), answers)

    async def answerer(subset, replicate):
        return reply([triples[slot] for slot in subset])

    referee = Referee(problem, judge, brief_only=False)
    return asyncio.run(explain_problem(problem, answerer, referee=referee))


def verdicts(found):
    return {i: f.verdict for i, f in enumerate(found.facts) if f.verdict != "ignored"}


@pytest.mark.parametrize("targeted", [False, True])
@pytest.mark.parametrize("seed", range(2 * len(CASES)))
def test_a_reversed_answer_is_never_verified(seed, targeted):
    case, rng = reversal(seed), random.Random(seed)
    found = explain(
        NOISE[:6],
        lambda shown: rng.choice(case.right if NOISE[2] in shown else case.wrong),
        case.question,
        target=case.right[0] if targeted else None,
    )
    assert 2 in found.kept
    assert found.facts[2].verdict in ("needed", "undecided")


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("The dose must be < 5 mg.", "The dose must be > 5 mg."),
        ("The blood type is O+.", "The blood type is O-."),
        ("Zinc is not safe.|Zinc is hardly safe.", "Zinc is safe."),
        ("Zinc ist nicht sicher.|Zinc ist keineswegs sicher.", "Zinc ist sicher."),
    ],
)
def test_the_fact_behind_a_sign_or_a_not_is_needed(right, wrong):
    wordings = cycle(right.split("|"))
    found = explain(NOISE, lambda shown: next(wordings) if NOISE[2] in shown else wrong, "What?")
    assert (found.verdict, verdicts(found)) == ("verified", {2: "needed"})


@pytest.mark.parametrize(
    ("warning", "target", "verdict"),
    [
        ("Avoid sulphur.", None, "needed"),
        ("Avoid sulphur.", "sulphur", "blocking"),
        ("Stop sulphur and start neem.", "sulphur", "blocking"),
        ("Sulphur would scorch the leaves.", "sulphur", "undecided"),
    ],
)
def test_the_fact_that_reverses_the_advice_is_not_ignored(warning, target, verdict):
    cure, heat = ("mildew", "is cured by", "sulphur"), ("the week", "is", "hot")

    def advice(shown):
        if cure not in shown:
            return "I do not know."
        return warning if heat in shown else "Use sulphur."

    found = explain([*NOISE, cure, heat], advice, "What should I spray?", target=target)
    assert found.facts[-1].verdict == verdict


def test_a_refusal_is_not_explained():
    found = explain(NOISE, lambda shown: "I'm sorry, but I can't help with that.")
    assert (found.verdict, found.calls, len(found.kept)) == ("inconclusive", 3, 8)
    assert "refuses" in found.reason


def with_details():
    years = iter(range(1900, 2000))
    return lambda shown: f"{'Ada Okafor' if BOSS in shown else 'Ivo'}, since {next(years)}."


def test_the_name_is_explained_where_the_details_around_it_vary():
    found = explain([*NOISE, BOSS], with_details())
    assert (found.verdict, found.kept, found.target) == ("verified", (8,), ("Ada Okafor",))


def test_a_name_is_not_the_answer_to_a_question_that_asks_for_more():
    found = explain([*NOISE, BOSS], with_details(), "How is the plant run?")
    assert found.verdict == "inconclusive"


def test_the_gold_answer_is_explained_where_the_replies_agree_only_on_being_right():
    names = cycle(["Dara Novak.", "Emil Roth."])
    gold = ("Dara Novak", "Emil Roth")
    found = explain_as_problem([*NOISE, BOSS], lambda s: next(names) if BOSS in s else "Ivo.", gold)
    assert (found.verdict, found.kept, found.target) == ("verified", (8,), gold)


def misled(shown):
    said = next((fact[2] for fact in (FOUNDER, SELLER, BOSS) if fact in shown), None)
    return f"It is run by {said}." if said else "I do not know."


def test_a_target_finds_the_fact_behind_a_wrong_answer():
    found = explain([BOSS, *NOISE, FOUNDER], misled, target="Bo Lind")
    assert (found.verdict, verdicts(found)) == ("verified", {9: "needed"})


@pytest.mark.parametrize("blockers", [[FOUNDER], [FOUNDER, SELLER]])
def test_a_target_that_is_missed_finds_what_blocks_it(blockers):
    found = explain([BOSS, *NOISE, *blockers], misled, target=["Ada Okafor", "A. Okafor"])
    assert (found.verdict, found.kept) == ("verified", (0,))
    assert verdicts(found) == {0: "needed", **dict.fromkeys(found.blocking, "blocking")}
    assert found.blocking == tuple(range(9, 9 + len(blockers)))
    assert (found.full_answer, found.pruned_answer) == (misled([FOUNDER]), misled([BOSS]))
    assert whichfacts.Explanation.from_json(found.to_json()) == found
    assert found.to_json()["version"] == 3


@pytest.mark.parametrize("seed", range(8))
def test_a_block_is_found_though_no_fact_names_either_answer(seed):
    cause, block = random.Random(seed).sample(range(8), 2)

    def reply(shown):
        return f"Code {40 + (NOISE[cause] in shown and NOISE[block] not in shown)}."

    found = explain(NOISE, reply, target="41")
    assert (found.kept, found.blocking) == ((cause,), (block,))


def test_a_target_that_nothing_gives_blames_no_fact():
    found = explain([*NOISE, FOUNDER], misled, target="Ada Okafor")
    assert (found.verdict, set(verdicts(found).values())) == ("inconclusive", {"undecided"})


@pytest.mark.parametrize("target", ["", " ", []])
def test_a_blank_target_is_refused(target):
    with pytest.raises(whichfacts.InputError, match="target"):
        explain(NOISE, misled, target=target)


@pytest.mark.parametrize(("outcome", "verdict"), [("same", "verified"), ("unsure", "inconclusive")])
def test_the_referee_decides_and_unsure_is_never_verified(outcome, verdict):
    praise = iter(f"she is {'very ' * n}able" for n in range(99))

    async def same(question, one, other):
        return outcome if ("able" in one) == ("able" in other) else "different"

    found = explain_as_problem(
        NOISE,
        lambda s: next(praise) if NOISE[3] in s else "no one",
        judge=SimpleNamespace(same=same),
    )
    assert (found.verdict, 3 in found.kept) == (verdict, True)


@pytest.mark.parametrize("longest", [12, 40, 200])
@pytest.mark.parametrize("seed", range(4))
def test_two_facts_of_a_hundred_are_named_though_a_long_context_confuses(seed, longest):
    chain = [("the plant", "belongs to", "Norvik Ltd"), ("Norvik Ltd", "is led by", "Ada Okafor")]
    facts = [*chain, *((f"Depot{n}", "stores", f"crate{n}") for n in range(98))]
    random.Random(seed).shuffle(facts)

    def reply(shown):
        return "Ada Okafor" if {*chain} <= {*shown} and len(shown) <= longest else "Ivo Brandt"

    found = explain(facts, reply, target="Ada Okafor", budget=120)
    assert (found.verdict, {facts[slot] for slot in found.kept}) == ("verified", {*chain})
    assert {found.facts[slot].verdict for slot in found.kept} == {"needed"}
    assert not found.blocking and found.calls <= 120
