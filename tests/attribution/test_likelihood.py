"""The likelihood signal, on planted log-probabilities and on a small random transformer."""

import asyncio
import random

import numpy as np
import pytest
from inspect_ai.model import Logprob
from planted_facts import plant

from whichfacts.attribution import likelihood
from whichfacts.attribution.ablations import CallFailed
from whichfacts.attribution.log_probs import answer_part
from whichfacts.attribution.procedure import explain_problem
from whichfacts.core.facts import Fact, Problem


def explain(case, budget=64, fails=lambda: False):
    """The explanation, and the calls that it took. Each right item makes one token likely."""
    problem = Problem("p", case.question, tuple(Fact(*triple) for triple in case.triples))
    scored = []

    async def answerer(subset, replicate):
        return case.reply(subset)

    async def scorer(requests, answer):
        scored.extend(requests)
        return [
            CallFailed("down") if fails() else [-0.05 if ok else -9 for ok in case.right(subset)]
            for subset, _ in requests
        ]

    found = asyncio.run(explain_problem(problem, answerer, budget, scorer))
    return found, case.calls + len(scored)


@pytest.mark.parametrize("seed", range(8))
def test_a_minimal_set_is_found_and_needed_facts_have_an_effect(seed):
    case = plant(seed)
    found, calls = explain(case)
    assert (found.signal, found.verdict) == ("likelihood", "verified")
    assert set(found.kept) in case.minimal_sets
    assert found.calls == calls <= 64
    for finding, truth in zip(found.facts, case.verdicts, strict=True):
        assert finding.verdict in (truth, "undecided")
        assert truth != "needed" or finding.effect > 0


@pytest.mark.parametrize("budget", range(16, 50, 3))
def test_scoring_counts_against_the_budget_and_a_failure_is_no_effect(budget):
    case, rng = plant(budget, needed=2), random.Random(budget)
    found, calls = explain(case, budget, lambda: rng.random() < 0.15)
    assert found.calls == calls <= budget
    assert all(case.right(found.kept))
    pairs = zip(found.facts, case.verdicts, strict=True)
    assert all(finding.verdict in (truth, "undecided") for finding, truth in pairs)


def test_text_takes_over_when_scoring_always_fails():
    case = plant(3)
    found, _ = explain(case, fails=lambda: True)
    assert (found.signal, found.failed_calls) == ("text", 2)
    assert set(found.kept) in case.minimal_sets


@pytest.mark.parametrize("size", [1, 2, 5, 12, 20, 37])
def test_the_design_confounds_no_two_facts(size):
    signs = 2 * likelihood.ablation_masks(size) - 1
    assert (signs.T @ signs == len(signs) * np.eye(size)).all()


def test_the_screen_recovers_planted_effects():
    shown = likelihood.ablation_masks(16)
    logits = np.stack([-4 + 3 * shown[:, 2], -6 + 1 * shown[:, 9], np.full(len(shown), 2)], 1)
    planted = -np.logaddexp(0, -logits)
    expected = np.zeros(16)
    expected[[2, 9]] = np.ptp(planted[:, :2], axis=0)
    assert likelihood.fit(shown, planted).effects == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("template", "answer", "pieces", "after"),
    [
        (["Is", " it", " red", "?", "assistant"], "red", ["red"], []),
        (["assistant"], "a b", ["a", " b"], ["<end>"]),
        (["assistant"], "Li₂O é", ["Li", "\ufffd", "\ufffd", "O", " é"], []),
    ],
)
def test_the_answer_is_found_among_the_tokens_of_a_prompt(template, answer, pieces, after):
    tokens = [Logprob(token=t, logprob=-i) for i, t in enumerate([*template, *pieces, *after])]
    assert answer_part(tokens, answer) == [-len(template) - i for i in range(len(pieces))]
    assert answer_part(tokens, "absent") == []


@pytest.mark.parametrize("batch_size", [1, 3])
def test_shared_prefixes_and_padding_change_no_log_probability(batch_size):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    from whichfacts.attribution.log_probs import answer_log_probs

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=9, num_hidden_layers=2, initializer_range=0.5, **sizes)
    model, rng, answer = LlamaForCausalLM(config).eval(), random.Random(0), [4, 8, 5]
    prompts = [[1, *rng.choices([2, 3], k=rng.randrange(6))] for _ in range(20)]

    def plainly(prompt):
        logits = model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
        return logits.log_softmax(-1)[range(3), answer].tolist()

    found = answer_log_probs(model, prompts, answer, batch_size)
    np.testing.assert_allclose(found, [plainly(prompt) for prompt in prompts], atol=1e-4)
