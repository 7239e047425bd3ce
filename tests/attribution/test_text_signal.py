"""`whichfacts.explain` on models whose truth is planted."""

import asyncio
import os
import random

import pytest
from planted_facts import FRAMES, plant

import whichfacts

SEEDS = range(int(os.environ.get("SEEDS", 12)))
QUESTION = "Who runs the plant, and what does it make?"
NOISE = [(f"Depot{n}", "stores", f"crate{n}") for n in range(12)]
BOSS = ("the plant", "is run by", "Ada Okafor")
OUTPUT = ("the plant", "makes", "350 tonnes")


def explain(triples, reply, question=QUESTION, **options):
    async def answer(shown):
        return reply(shown)

    return asyncio.run(
        whichfacts.explain(question, triples, answer, **{"encoder": "none"} | options)
    )


def explain_case(case, reply=None, **options):
    def planted(shown):
        return case.reply([case.triples.index(triple) for triple in shown])

    wrapped = (lambda shown: reply(planted, shown)) if reply else planted
    return explain(case.triples, wrapped, case.question, **options)


def verdicts(found):
    return [finding.verdict for finding in found.facts]


def assert_nothing_false(found, case):
    assert all(case.right(found.kept))
    pairs = zip(verdicts(found), case.verdicts, strict=True)
    assert all(ours in (true, "undecided") for ours, true in pairs)


@pytest.mark.parametrize(("varying", "budget"), [(False, 40), (True, 64)])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_minimal_set_is_found_among_duplicates_and_chains(seed, varying, budget):
    case = plant(seed, varying=varying)
    found = explain_case(case, budget=budget)
    assert found.verdict == "verified"
    assert set(found.kept) in case.minimal_sets
    assert found.calls == case.calls <= budget
    assert_nothing_false(found, case)


def test_three_facts_are_found_among_two_hundred():
    case = plant(1, size=200, needed=3)
    found = explain_case(case, budget=100)
    assert set(found.kept) in case.minimal_sets
    assert verdicts(found) == case.verdicts


def test_duplicates_name_each_other():
    copies = [BOSS, ("Ada Okafor", "manages", "the works"), ("its head", "is", "A. Okafor")]
    found = explain(
        [*copies, *NOISE], lambda shown: "Ada Okafor." if set(shown) & set(copies) else "No idea."
    )
    assert verdicts(found) == ["redundant"] * 3 + ["ignored"] * 12
    (kept,) = found.kept
    assert set(found.facts[kept].stand_ins) == {0, 1, 2} - {kept}
    assert all(kept in found.facts[other].stand_ins for other in {0, 1, 2} - {kept})
    assert [finding.effect for finding in found.facts] == [1] * 3 + [0] * 12
    assert found.exhaustive


def test_either_of_two_chains_will_do():
    routes = [set(NOISE[1:3]), set(NOISE[7:9])]
    found = explain(NOISE, lambda shown: f"Code {40 + any(r <= set(shown) for r in routes)}.")
    assert found.kept in ((1, 2), (7, 8))
    assert [i for i, verdict in enumerate(verdicts(found)) if verdict != "ignored"] == [1, 2, 7, 8]
    assert set(verdicts(found)) == {"redundant", "ignored"}
    assert not found.exhaustive


def test_a_shortcut_replaces_the_chain_that_was_found_first():
    routes = [set(NOISE[:3]), {NOISE[11]}]
    found = explain(NOISE, lambda shown: f"Code {40 + any(r <= set(shown) for r in routes)}.")
    assert found.kept == (11,)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("350 tonnes", "351 tonnes"),
        ("3.5 tonnes", "35 tonnes"),
        ("-4 degrees", "4 degrees"),
        ("goods for Lindqvist", "goods for Lindgren"),
        ("goods that are safe", "goods that are unsafe"),
        ("goods that do burn", "goods that don't burn"),
        ("option A", "option B"),
        ("5 nuts and 7 bolts", "7 nuts and 5 bolts"),
        ("bolts", "bolts and 12 nuts"),
        ("九十吨钢材", "八十吨钢材"),
    ],
)
@pytest.mark.parametrize("varying", [False, True])
def test_one_small_change_in_a_long_answer_is_noticed(right, wrong, varying):
    rng = random.Random(0)

    def reply(shown):
        boss = "Ada Okafor" if BOSS in shown else "somebody"
        made = right if NOISE[4] in shown else wrong
        sentence = f"the plant, which {boss} has run for many years with great care, makes {made}"
        return rng.choice(FRAMES if varying else FRAMES[:1]).format(sentence)

    found = explain([*NOISE, BOSS], reply)
    assert (found.verdict, found.kept) == ("verified", (4, 12))
    assert found.facts[4].verdict == "needed"
    assert found.facts[4].effect > 0


def test_a_fact_that_the_answer_has_anyway_is_known():
    asked = ("the plant", "lies in", "Tromsø")
    similar = ("the old plant", "makes", "20 tonnes")

    def reply(shown):
        return f"In Tromsø, {'Ada Okafor' if BOSS in shown else 'somebody'} makes 350 tonnes."

    found = explain([BOSS, OUTPUT, asked, similar], reply, "Who runs the plant in Tromsø?")
    assert verdicts(found) == ["needed", "known", "known", "ignored"]
    assert found.kept == (0,)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_unused_graph_is_pruned_to_nothing(seed):
    rng = random.Random(seed)
    found = explain([BOSS, *NOISE], lambda shown: rng.choice(FRAMES).format("Ada Okafor"))
    assert (found.verdict, found.kept, found.kept_tokens) == ("verified", (), 0)
    assert verdicts(found) == ["known"] + ["ignored"] * 12


def test_a_graph_that_is_needed_whole_is_kept_whole():
    found = explain(NOISE[:5], lambda shown: " ".join(sorted(fact[2] for fact in shown)) or "?")
    assert (found.verdict, verdicts(found)) == ("verified", ["needed"] * 5)


@pytest.mark.parametrize("budget", range(1, 30))
def test_a_small_budget_is_kept_and_claims_nothing_false(budget):
    case = plant(budget, needed=3, varying=budget % 2 == 1)
    found = explain_case(case, budget=budget)
    assert found.calls == case.calls <= budget
    assert_nothing_false(found, case)
    if budget < 16:
        assert (found.verdict, len(found.kept)) == ("inconclusive", 16)
        assert "at least 16 calls" in found.reason


@pytest.mark.parametrize("failure", [RuntimeError("down"), "", None])
@pytest.mark.parametrize("seed", SEEDS)
def test_failed_calls_are_counted_and_are_no_effect(seed, failure):
    case, rng, failed = plant(seed), random.Random(seed), []

    def flaky(planted, shown):
        if rng.random() > 0.2:
            return planted(shown)
        failed.append(shown)
        if isinstance(failure, Exception):
            raise failure
        return failure

    found = explain_case(case, flaky)
    assert (found.failed_calls, found.calls) == (len(failed), len(failed) + case.calls)
    assert_nothing_false(found, case)


def test_a_fact_without_which_calls_fail_is_not_needed_for_that():
    def reply(shown):
        return ("Ada Okafor" if BOSS in shown else "Nobody") if NOISE[0] in shown else ""

    found = explain([BOSS, *NOISE], reply, budget=200)
    assert verdicts(found)[:2] == ["needed", "undecided"]
    assert found.facts[1].effect is None


def test_a_model_that_always_fails_is_given_up_early():
    found = explain(NOISE, lambda shown: 1 / 0)
    assert (found.verdict, found.calls) == ("inconclusive", 9)
    assert "ZeroDivisionError" in found.reason


@pytest.mark.parametrize(
    "babble",
    [
        lambda rng, shown: f"The plant makes {rng.randrange(10**6)} tonnes.",
        lambda rng, shown: " ".join("".join(rng.choices("abcdefgh", k=6)) for _ in range(9)),
        lambda rng, shown: f"The answer is {rng.choice(shown)[2]}." if shown else "Unknown.",
    ],
)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_model_that_is_all_noise_is_inconclusive(seed, babble):
    rng = random.Random(seed)
    found = explain(NOISE, lambda shown: babble(rng, shown))
    assert found.verdict == "inconclusive"
    assert set(verdicts(found)) == {"undecided"}


@pytest.mark.parametrize("seed", SEEDS)
def test_lucky_guesses_are_not_verified(seed):
    rng = random.Random(seed)
    found = explain(
        NOISE, lambda shown: "Yes." if NOISE[9] in shown else rng.choice(["Yes.", "No."])
    )
    assert 9 in found.kept


@pytest.mark.parametrize("seed", SEEDS)
def test_occasional_slips_claim_nothing_false(seed):
    case, rng = plant(seed, varying=True), random.Random(seed)
    found = explain_case(case, lambda planted, shown: planted(shown if rng.random() > 0.1 else []))
    assert all(case.right(found.kept))


def test_a_subgraph_that_stops_working_fails_and_is_not_kept():
    seen = set()

    def reply(shown):
        first_time = frozenset(shown) not in seen
        seen.add(frozenset(shown))
        return "Ada Okafor" if BOSS in shown and (first_time or len(shown) == 13) else "Bo Lind"

    found = explain([BOSS, *NOISE], reply)
    assert (found.verdict, len(found.kept), found.kept_tokens) != ("verified", 1, 0)
    assert found.verdict != "verified" or len(found.kept) == 13


def test_triples_come_back_as_they_were_given():
    given = [dict(zip(("head", "predicate", "tail"), fact, strict=True)) for fact in NOISE]
    found = explain(given, lambda shown: str(any(fact is given[5] for fact in shown)))
    assert found.kept == (5,)
    assert whichfacts.Explanation.from_json(found.to_json()) == found


def test_bad_input_is_refused():
    with pytest.raises(whichfacts.InputError, match="triple 2"):
        explain([BOSS, ("a", "b")], str)
    with pytest.raises(whichfacts.InputError, match="budget"):
        explain([BOSS], str, budget=0)
    with pytest.raises(whichfacts.InputError, match="async def"):
        asyncio.run(whichfacts.explain(QUESTION, [BOSS], str))
    with pytest.raises(whichfacts.InputError, match="version 4"):
        whichfacts.Explanation.from_json({"version": 4})
    assert explain([], str).reason == "the problem has no facts"
